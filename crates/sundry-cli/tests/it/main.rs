//! Tests of the `sundry` binary, in one test binary so that it links once.
#![allow(clippy::unwrap_used, reason = "in a test's helper, a panic is the report")]

mod access;
mod blocks;
mod faults;
mod harness;
mod serving;
mod settings;
mod store_files;
mod streams;
mod tables;
mod transfer;

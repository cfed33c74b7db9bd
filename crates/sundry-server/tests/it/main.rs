//! Tests of the library and the server, in one binary so that it links once.
#![allow(clippy::unwrap_used, reason = "in a test's helper, a panic is the report")]

mod access;
mod audit;
#[cfg(feature = "aws")]
mod aws;
mod blocks;
mod conformance;
mod embedded;
mod fixture;
mod memcached;
mod postgres;
mod s3;
mod stored;
mod streams;
mod tables;
mod transfer;

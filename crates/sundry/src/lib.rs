//! Sundry.
#![allow(dead_code, unused_imports, clippy::misnamed_getters)]

pub mod audit;
mod backend;
pub mod bounds;
pub mod cache;
mod cancel;
mod catalog;
mod delimited;
mod error;
mod handle;
pub mod limit;
mod line;
pub mod lock;
pub mod names;
mod node;
mod open;
pub mod operation;
mod place;
mod port;
pub mod queue;
#[cfg(feature = "remote")]
mod remote;
pub mod stream;
pub mod table;
mod time;
pub mod token;
pub mod transfer;
mod upkeep;

#[cfg(feature = "aws")]
pub use backend::aws::{Resources as AwsResources, Stack as AwsStack};
pub use catalog::{each_operation, parse_operation};
pub use error::{Error, ErrorKind, Result};
pub use handle::Sundry;
pub use open::{DEFAULT_CACHE_SIZE, Options};
pub use operation::{Operation, Page};
pub use port::S3Settings;
pub use time::{Clock, Span, Timestamp};

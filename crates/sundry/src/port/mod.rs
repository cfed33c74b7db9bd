//! The three storage ports. Blocks stand on these and never name a back end.

mod bell;
mod broker;
mod dump;
mod files;
mod key;
#[cfg(feature = "s3")]
mod s3;
mod status;
mod store;

pub(crate) use bell::{Bells, Listener, Topic};
pub(crate) use broker::{
    Broker, DeadMessage, Delivery, Depth, NewMessage, Pushed, Receive, Received, Settlement, Unique,
};
pub(crate) use dump::{Dump, Item, Marks, Message, UniqueKey};
pub(crate) use files::Files;
pub use files::S3Settings;
pub(crate) use key::{Key, Kind, Space};
pub(crate) use status::{Receipt, State, Status};
pub(crate) use store::{Answer, Change, Moment, Record, Rule, Store, downcast, fold};

//! Queues in SQLite. Each is a header row and two [packed maps](map): one for bodies, and one for
//! statuses and their indexes.

mod broker;
mod chunk;
mod header;
mod in_memory;
mod index;
mod key;
mod map;
mod migrate;
mod open;
mod status;
#[cfg(test)]
mod tests;
mod transitions;
mod uniques;
mod varint;

pub(super) use broker::Host;
pub(crate) use in_memory::MemoryBroker;
pub(super) use index::Queue;
pub(super) use migrate::{SCHEMA, migrate};
pub(super) use open::OpenQueues;

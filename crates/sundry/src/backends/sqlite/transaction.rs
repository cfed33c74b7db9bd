//! What work inside a commit can use.

use std::time::{Duration, Instant};

use rusqlite::Connection;

use super::popularity::Popularity;
use super::queues::OpenQueues;
use crate::base::error::Result;
use crate::base::time::Clock;
use crate::ports::Topic;

/// How long a commit goes on taking new work. Writing and syncing it takes a few times that.
pub(super) const WORK_TIME: Duration = Duration::from_millis(10);

/// How long a piece of work is likely to take.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Length {
    Short,
    /// About a whole commit's time, or more.
    Long,
}

impl Length {
    pub fn long_if(is_long: bool) -> Self {
        if is_long { Self::Long } else { Self::Short }
    }
}

pub(super) struct Transaction<'a> {
    pub sql: &'a Connection,
    pub clock: &'a Clock,
    /// The keys and queues whose changes other processes are notified of.
    pub changed: Vec<Topic>,
    /// For the cache, what eviction goes by.
    pub eviction: Option<Eviction<'a>>,
    pub queues: OpenQueues,
    /// How many records are still to be checked for expiry. Each insert adds to it.
    pub sweep_debt: &'a mut i64,
    pub deadline: Instant,
}

#[derive(Clone, Copy)]
pub(super) struct Eviction<'a> {
    /// The bound on the pages in use.
    pub max_bytes: u64,
    pub popularity: &'a Popularity,
}

impl Transaction<'_> {
    /// Whether work that goes in steps should leave the rest to a later commit.
    pub fn is_out_of_time(&self) -> bool {
        Instant::now() >= self.deadline
    }
}

/// The file's pages in all, and those of them that are free.
pub(super) fn pages(sql: &Connection) -> Result<(u64, u64)> {
    let count = |pragma| sql.prepare_cached(pragma)?.query_row([], |row| row.get(0));
    Ok((count("PRAGMA page_count")?, count("PRAGMA freelist_count")?))
}

//! The port for atomic records.

use std::any::Any;
use std::sync::Weak;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Key, Listener};
use crate::base::bounds::MAX_VALUE_BYTES;
use crate::base::error::{Error, Result};
use crate::base::time::Timestamp;

/// What is stored under a key.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Record {
    pub value: Bytes,
    /// From this instant on the record reads as absent, deleted or not.
    pub expires: Option<Timestamp>,
    /// Whether [`Store::scan`] shows the record.
    pub listed: bool,
}

impl Record {
    pub fn new(value: impl Into<Bytes>, expires: Option<Timestamp>) -> Self {
        Self { value: value.into(), expires, listed: true }
    }

    pub fn unlisted(self) -> Self {
        Self { listed: false, ..self }
    }

    pub fn is_live(&self, now: Timestamp) -> bool {
        self.expires.is_none_or(|expires| now < expires)
    }
}

/// Records hold postcard, which has no field names: a stored type keeps its fields' order.
impl Record {
    pub fn encode(value: &impl Serialize, expires: Option<Timestamp>) -> Result<Self> {
        let bytes = postcard::to_extend(value, Vec::with_capacity(128)).map_err(Error::internal)?;
        Ok(Self::new(bytes, expires))
    }

    pub fn decode<T: DeserializeOwned>(&self) -> Result<T> {
        postcard::from_bytes(&self.value).map_err(damaged)
    }

    /// Decodes a record that was encoded as `(T, Added)`, or by format 1 as `T` alone.
    pub fn decode_extended<T: DeserializeOwned, Added: DeserializeOwned + Default>(
        &self,
    ) -> Result<(T, Added)> {
        match postcard::take_from_bytes(&self.value).map_err(damaged)? {
            (value, []) => Ok((value, Added::default())),
            (value, rest) => Ok((value, postcard::from_bytes(rest).map_err(damaged)?)),
        }
    }
}

fn damaged(cause: postcard::Error) -> Error {
    Error::internal(format!("a stored record is damaged: {cause}"))
}

/// A cached record, without its value.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct CachedEntry {
    pub key: Key,
    /// The length of the record's value.
    pub bytes: u64,
    pub expires: Option<Timestamp>,
}

/// How a rule ends.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Change {
    Keep,
    Put(Record),
    Delete,
}

/// The store's time when a rule runs.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Moment {
    pub now: Timestamp,
    /// No record that housekeeping has deleted expired later than this. It is ahead of `now`
    /// only when the clock has stepped back. A back end that keeps no such mark gives zero.
    pub high_water: Timestamp,
    /// How far `now` may be ahead of another node's. It is zero where they share a clock.
    pub skew: Duration,
}

impl Moment {
    pub fn at(now: Timestamp) -> Self {
        Self { now, high_water: Timestamp::default(), skew: Duration::ZERO }
    }
}

/// What a rule tells its caller. Only the caller knows the type.
pub(crate) type Answer = Box<dyn Any + Send>;

/// A pure function from the live record, if any, to a change and an answer. A back end may
/// run it again; the last run counts.
pub(crate) type Rule = Box<dyn Fn(Option<&Record>, Moment) -> (Change, Answer) + Send + Sync>;

/// A rule whose answer is a `Result<R>`. One that fails changes nothing.
pub(crate) fn erase<R: Send + 'static>(
    rule: impl Fn(Option<&Record>, Moment) -> Result<(Change, R)> + Send + Sync + 'static,
) -> Rule {
    Box::new(move |old, moment| match rule(old, moment) {
        Ok((change, reply)) => (change, Box::new(Ok::<R, Error>(reply))),
        Err(error) => (Change::Keep, Box::new(Err::<R, Error>(error))),
    })
}

/// Atomic records. A write of a durable [`Kind`](super::Kind) is synced before it returns.
#[async_trait]
pub(crate) trait Store: Send + Sync {
    /// The live record, with every write that has returned in any process applied.
    async fn get(&self, key: &Key) -> Result<Option<Record>>;

    /// Applies `rule` to one key, atomically.
    async fn update(&self, key: Key, rule: Rule) -> Result<Answer>;

    /// Adds to the big-endian `u64` that starts the record's value, which is 0 in an absent
    /// record, and returns the whole new value. After a lost reply it may add twice.
    async fn add(&self, key: Key, amount: u64) -> Result<Bytes> {
        let rule = move |old: Option<&Record>, _| -> (Change, Answer) {
            let (count, rest) = old
                .and_then(|record| record.value.split_first_chunk())
                .map_or((0, &[][..]), |(count, rest)| (u64::from_be_bytes(*count), rest));
            let sum = count.saturating_add(amount).to_be_bytes();
            let value = Bytes::from([&sum, rest].concat());
            (Change::Put(Record::new(value.clone(), None)), Box::new(value))
        };
        downcast(self.update(key, Box::new(rule)).await?)
    }

    /// Up to `limit` live, listed records of a durable kind whose keys start with `prefix` and
    /// sort after `after`, in byte order. Fewer than `limit` means that there are no more.
    async fn scan(
        &self,
        prefix: &Key,
        after: Option<&Key>,
        limit: usize,
    ) -> Result<Vec<(Key, Record)>>;

    /// Like [`scan`](Self::scan), for cached records. It does not count as a read for eviction.
    async fn list_cached(
        &self,
        prefix: &Key,
        after: Option<&Key>,
        limit: usize,
    ) -> Result<Vec<CachedEntry>>;

    /// Deletes every cached record whose key starts with `prefix`, listed or not, and counts
    /// those that were live and listed. It works in short steps, so a key that is first written
    /// during the call may stay. An error after the first step is `outcome_unknown`.
    async fn clear_cached(&self, prefix: &Key) -> Result<u64>;

    /// Subscribes to writes to `key` by any process. Meters need not be supported.
    fn listen(&self, key: &Key) -> Result<Listener>;

    /// The time by the clock that rules are given.
    async fn now(&self) -> Result<Timestamp>;

    /// Deletes expired records. Writes do a share of this as they go, so that it happens
    /// without a server too.
    async fn sweep(&self) -> Result<()>;

    /// Gives up the space that deleted records and messages took, where old bytes can be read
    /// from it.
    async fn discard_free_space(&self) -> Result<()> {
        Ok(())
    }

    /// The bound on the cache's size, where the store keeps one of its own.
    fn cache_size(&self) -> Option<u64> {
        None
    }

    /// The most bytes of a user's value that one cached record can hold.
    fn max_cached_bytes(&self) -> usize {
        self.cache_size().map_or(MAX_VALUE_BYTES, |size| MAX_VALUE_BYTES.min(size as usize / 2))
    }

    /// Runs `during` while this handle holds no lock that another process could wait for.
    fn run_paused(&self, _how: Pause, during: &mut dyn FnMut()) {
        during();
    }

    /// For a store that still commits while it is being dropped, when it cannot be called.
    fn commits(&self) -> Option<Weak<dyn Commits>> {
        None
    }
}

/// A store's commits. This outlives the store until its files are closed.
pub(crate) trait Commits: Send + Sync {
    /// Runs `during` while no commit is under way.
    fn run_between(&self, during: &mut dyn FnMut());
}

/// How far a store comes to rest for [`Store::run_paused`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Pause {
    BetweenCommits,
    /// Reads end too, and every file that can hold a lock is closed until it is next needed.
    CloseFiles,
}

/// Runs the rules that wait on one key, so that they cost one read and one write together.
pub(crate) fn fold<'a>(
    stored: Option<Record>,
    moment: Moment,
    rules: impl IntoIterator<Item = &'a Rule>,
    mut answer: impl FnMut(Answer),
) -> Change {
    let mut net = Change::Keep;
    for rule in rules {
        let current = match &net {
            Change::Keep => stored.as_ref(),
            Change::Put(record) => Some(record),
            Change::Delete => None,
        };
        let (change, reply) = rule(current.filter(|record| record.is_live(moment.now)), moment);
        answer(reply);
        if !matches!(change, Change::Keep) {
            net = change;
        }
    }
    net
}

pub(crate) fn downcast<T: 'static>(answer: Answer) -> Result<T> {
    let typed = answer.downcast().map_err(|_| Error::internal("the store mixed up two answers"))?;
    Ok(*typed)
}

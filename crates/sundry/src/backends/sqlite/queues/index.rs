//! One queue's entries, and the indexes that follow each change of a status.

use bytes::Bytes;
use rusqlite::Connection;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::chunk::damaged;
use super::header::Header;
use super::key::Key;
use super::map::Map;
use super::status;
use crate::base::error::{Error, Result};
use crate::base::time::Timestamp;
use crate::ports::{Found, JobState, Priority, Status};

// The kinds of entries, each with the rest of its key. The numbers are stored.
/// Plus a state, then `time, id`: every job, for listings and for the oldest in a state.
pub(super) const BY_STATE: u64 = 0;
/// `priority, turn`, to a group that has a ready job and room for it.
pub(super) const TURNS: u64 = 6;
/// `group, 0`, to its [`Group`]. Its ready jobs follow, so that they share its chunk: `group` and
/// a [`rank`], to the position less the id.
const GROUPS: u64 = 7;
/// `end, id`.
pub(super) const LEASES: u64 = 8;
/// `first end, block`.
pub(super) const DELAY_BLOCKS: u64 = 9;
/// `0, id`, to the unique key that the job took and the time until which it is taken.
pub(super) const UNIQUE_BY_ID: u64 = 10;
/// `hash, id`.
pub(super) const UNIQUE_BY_HASH: u64 = 11;
/// The same, for the keys of a large push until they are moved there.
pub(super) const STAGED_UNIQUE: u64 = 12;
/// `expiry, id`.
pub(super) const UNIQUE_BY_EXPIRY: u64 = 13;
/// `0, id`, to the job's [`Status`].
const JOBS: u64 = 14;
/// Plus a block, then `end, id`. With one order for all, a push of scattered delays would change
/// a chunk for each job. So the ids are sorted in blocks, and the blocks by their first ends.
pub(super) const DELAYS: u64 = 15;

const POSITION_MASK: u64 = u64::MAX >> 2;
const IDS_PER_BLOCK: u64 = 8192;
/// The work in one step, in [lookups](Map::work): some 20 ms.
const STEP: usize = 400_000;
/// How many topics share the notifications that jobs have ended.
pub(super) const JOB_TOPICS: u64 = 64;

/// It is stored while the group has a job that counts here.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
struct Group {
    running: u64,
    backing_off: u64,
    /// For each priority.
    ready: [u64; 3],
    /// For each priority, its key in `TURNS`, or 0.
    turns: [u64; 3],
}

impl Group {
    fn count_of(&mut self, status: &Status) -> &mut u64 {
        match status.state {
            JobState::Ready => &mut self.ready[status.priority as usize],
            JobState::Running => &mut self.running,
            _ => &mut self.backing_off,
        }
    }
}

/// What is in memory of a queue.
pub(super) struct Contents {
    pub header: Header,
    index: Map,
    bodies: Map,
    /// The group that was used last, which is most often the next one too.
    group: Option<(u64, Group)>,
    buffer: Vec<u8>,
    /// One bit for each of the `JOB_TOPICS` in which a job has finished or died.
    pub ended: u64,
}

impl Contents {
    pub fn new(queue: i64, header: Header) -> Self {
        let (index, bodies) = (Map::new(2 * queue), Map::new(2 * queue + 1));
        Self { header, index, bodies, group: None, buffer: Vec::new(), ended: 0 }
    }

    pub fn work(&self) -> usize {
        self.index.work + self.bodies.work
    }
}

/// A queue during one step of an operation.
pub(crate) struct Queue<'a> {
    sql: &'a Connection,
    pub(super) contents: &'a mut Contents,
    pub(super) last_id: &'a mut u64,
    step_ends: usize,
}

impl<'a> Queue<'a> {
    pub(super) fn new(
        sql: &'a Connection,
        contents: &'a mut Contents,
        last_id: &'a mut u64,
    ) -> Self {
        Self { sql, step_ends: contents.work() + STEP, contents, last_id }
    }

    pub fn header(&self) -> &Header {
        &self.contents.header
    }

    /// Whether the step may go on without keeping other writes waiting.
    pub fn has_time(&self) -> bool {
        self.contents.work() < self.step_ends
    }

    /// For work that is not done in steps: frees the memory after each step's worth of it.
    pub fn bound_memory(&mut self) -> Result<()> {
        if !self.has_time() {
            self.flush()?;
            self.contents.index.forget();
            self.contents.bodies.forget();
            self.step_ends = self.contents.work() + STEP;
        }
        Ok(())
    }

    /// Writes the entries that have changed, and returns the memory that the queue takes.
    pub(super) fn flush(&mut self) -> Result<usize> {
        self.put_group_back()?;
        let Contents { header, index, bodies, .. } = self.contents;
        header.version += u64::from(index.has_changed() || bodies.has_changed());
        Ok(index.flush(self.sql)? + bodies.flush(self.sql)?)
    }

    pub fn status(&mut self, id: u64) -> Result<Option<Status>> {
        self.contents.index.get(self.sql, [JOBS, 0, id])?.map(decode_status).transpose()
    }

    /// The status of a job that an index names.
    pub(super) fn indexed_status(&mut self, id: u64) -> Result<Status> {
        self.status(id)?.ok_or_else(damaged)
    }

    /// The first job from the id `from` on.
    pub fn next_job(&mut self, from: u64) -> Result<Option<(u64, Status)>> {
        let entry = self.contents.index.first(self.sql, [JOBS, 0, from], 1)?;
        entry.map(|([.., id], status)| Ok((id, decode_status(status)?))).transpose()
    }

    pub fn body(&mut self, id: u64) -> Result<Bytes> {
        let body = self.contents.bodies.get(self.sql, [0, 0, id])?;
        Ok(body.map(Bytes::copy_from_slice).unwrap_or_default())
    }

    pub(super) fn found(&mut self, id: u64, status: Status) -> Result<Found> {
        Ok(Found { id: id.to_string(), body: self.body(id)?, status })
    }

    pub fn add(&mut self, id: u64, status: &Status, body: &[u8]) -> Result<()> {
        self.change(id, None, Some(status))?;
        self.add_body(id, status, body)
    }

    /// Gives a job a new status. If that finishes it, `result` replaces its body.
    pub(super) fn update(
        &mut self,
        id: u64,
        old: &Status,
        new: &Status,
        result: &[u8],
    ) -> Result<()> {
        if new.state.is_finished() || new.state == JobState::Dead {
            self.contents.ended |= 1 << (id % JOB_TOPICS);
        }
        if new.is_forgotten(new.since) {
            return self.delete(id, old);
        }
        if new.state.is_finished() {
            self.remove_body(id, old)?;
            self.add_body(id, new, result)?;
        }
        self.change(id, Some(old), Some(new))
    }

    pub(super) fn delete(&mut self, id: u64, old: &Status) -> Result<()> {
        self.remove_body(id, old)?;
        self.change(id, Some(old), None)
    }

    /// Sends a group to the back of the rotation.
    pub(super) fn end_turn(&mut self, hash: u64, priority: u64) -> Result<()> {
        let last_turn = self.header().last_turn;
        let turn = &mut self.group(hash)?.turns[priority as usize % 3];
        if [0, last_turn].contains(turn) {
            return Ok(());
        }
        let turn = std::mem::take(turn);
        self.remove([TURNS, priority, turn])?;
        self.update_turns(hash)
    }

    pub(super) fn next_group(&mut self, from: u64) -> Result<Option<u64>> {
        self.put_group_back()?;
        Ok(self.first([GROUPS, from, 0], 1)?.map(|[_, hash, _]| hash))
    }

    /// The next job of a group that has a turn in this priority.
    pub(super) fn first_ready(&mut self, hash: u64, priority: u64) -> Result<u64> {
        let first = self.first_entry([GROUPS, hash, rank(priority, 0)], 2)?;
        let ([.., rank], ahead) = first.ok_or_else(damaged)?;
        Ok((rank & POSITION_MASK).wrapping_sub(ahead))
    }

    fn add_body(&mut self, id: u64, status: &Status, body: &[u8]) -> Result<()> {
        *self.size_total(status) += size(status, body.len());
        if body.is_empty() { Ok(()) } else { self.contents.bodies.put(self.sql, [0, 0, id], body) }
    }

    fn remove_body(&mut self, id: u64, status: &Status) -> Result<()> {
        let bytes = self.contents.bodies.remove(self.sql, [0, 0, id])?.unwrap_or(0);
        let total = self.size_total(status);
        *total = total.checked_sub(size(status, bytes)).ok_or_else(damaged)?;
        Ok(())
    }

    fn size_total(&mut self, status: &Status) -> &mut u64 {
        let header = &mut self.contents.header;
        if status.state.is_finished() { &mut header.outcome_bytes } else { &mut header.body_bytes }
    }

    fn change(&mut self, id: u64, old: Option<&Status>, new: Option<&Status>) -> Result<()> {
        let mut changed_group = None;
        for (status, is_added) in [(old, false), (new, true)] {
            let Some(status) = status else { continue };
            self.set_indexed(id, status, is_added)?;
            if status.is_backing_off || matches!(status.state, JobState::Ready | JobState::Running)
            {
                let hash = self.header().hash(&status.group);
                step(self.group(hash)?.count_of(status), is_added);
                changed_group = Some(hash);
            }
        }
        changed_group.map_or(Ok(()), |hash| self.update_turns(hash))?;
        let Some(new) = new else { return self.remove([JOBS, 0, id]) };
        let Contents { index, buffer, .. } = self.contents;
        buffer.clear();
        status::encode(new, buffer);
        index.put(self.sql, [JOBS, 0, id], buffer)
    }

    /// Adds a job to the indexes of its state, or removes it.
    fn set_indexed(&mut self, id: u64, status: &Status, is_added: bool) -> Result<()> {
        let (state, due) = (status.state, status.due.micros());
        step(&mut self.contents.header.counts[state as usize], is_added);
        self.set([BY_STATE + state as u64, listed_at(status).micros(), id], &(), is_added)?;
        match state {
            JobState::Ready => {
                let (priority, group) = (status.priority as u64, self.header().hash(&status.group));
                let position = status.position_or(id) & POSITION_MASK;
                let key = [GROUPS, group, rank(priority, position)];
                self.set(key, &position.wrapping_sub(id), is_added)
            }
            JobState::Running => {
                let latest = &mut self.contents.header.last_leased_at;
                *latest = if is_added { status.since.max(*latest) } else { *latest };
                self.set([LEASES, due, id], &(), is_added)
            }
            JobState::Delayed => {
                let block = id / IDS_PER_BLOCK;
                let first_end = |queue: &mut Self| -> Result<_> {
                    Ok(queue.first([DELAYS + block, 0, 0], 1)?.map(|[_, end, _]| end))
                };
                let before = first_end(self)?;
                self.set([DELAYS + block, due, id], &(), is_added)?;
                let after = first_end(self)?;
                if before != after {
                    before.map_or(Ok(()), |end| self.remove([DELAY_BLOCKS, end, block]))?;
                    after.map_or(Ok(()), |end| self.put([DELAY_BLOCKS, end, block], &()))?;
                }
                Ok(())
            }
            _ => Ok(()),
        }
    }

    #[inline]
    fn group(&mut self, hash: u64) -> Result<&mut Group> {
        if !matches!(self.contents.group, Some((last, _)) if last == hash) {
            self.switch_group(hash)?;
        }
        Ok(&mut self.contents.group.get_or_insert_with(|| (hash, Group::default())).1)
    }

    fn switch_group(&mut self, hash: u64) -> Result<()> {
        self.put_group_back()?;
        self.contents.group = self.get([GROUPS, hash, 0])?.map(|group| (hash, group));
        Ok(())
    }

    /// Gives the group a turn in each priority in which it can start a job, and in no other.
    pub(super) fn update_turns(&mut self, hash: u64) -> Result<()> {
        let Group { running, backing_off, .. } = *self.group(hash)?;
        let has_room = self.header().policy.group_has_room(running, backing_off);
        for priority in Priority::ALL.map(|priority| priority as usize) {
            let group = self.group(hash)?;
            match (has_room && group.ready[priority] > 0, group.turns[priority]) {
                (true, 0) => {
                    self.contents.header.last_turn += 1;
                    let turn = self.header().last_turn;
                    self.group(hash)?.turns[priority] = turn;
                    self.put([TURNS, priority as u64, turn], &hash)?;
                }
                (false, turn @ 1..) => {
                    group.turns[priority] = 0;
                    self.remove([TURNS, priority as u64, turn])?;
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn put_group_back(&mut self) -> Result<()> {
        let Some((hash, group)) = self.contents.group.take() else { return Ok(()) };
        self.set([GROUPS, hash, 0], &group, group != Group::default())
    }
}

/// Typed access to the entries.
impl Queue<'_> {
    #[inline]
    pub(super) fn get<T: DeserializeOwned>(&mut self, key: Key) -> Result<Option<T>> {
        self.contents.index.get(self.sql, key)?.map(decode).transpose()
    }

    /// See [`Map::first`].
    #[inline]
    pub(super) fn first(&mut self, from: Key, shared: usize) -> Result<Option<Key>> {
        Ok(self.contents.index.first(self.sql, from, shared)?.map(|(key, _)| key))
    }

    #[inline]
    pub(super) fn first_entry<T: DeserializeOwned>(
        &mut self,
        from: Key,
        shared: usize,
    ) -> Result<Option<(Key, T)>> {
        let entry = self.contents.index.first(self.sql, from, shared)?;
        entry.map(|(key, value)| Ok((key, decode(value)?))).transpose()
    }

    #[inline(always)]
    pub(super) fn put(&mut self, key: Key, value: &impl Serialize) -> Result<()> {
        let Contents { index, buffer, .. } = self.contents;
        buffer.clear();
        postcard::to_io(value, &mut *buffer).map_err(Error::internal)?;
        index.put(self.sql, key, buffer)
    }

    #[inline(always)]
    pub(super) fn remove(&mut self, key: Key) -> Result<()> {
        self.contents.index.remove(self.sql, key).map(drop)
    }

    #[inline(always)]
    fn set(&mut self, key: Key, value: &impl Serialize, is_present: bool) -> Result<()> {
        if is_present { self.put(key, value) } else { self.remove(key) }
    }
}

pub(super) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    postcard::from_bytes(bytes).map_err(|_| damaged())
}

fn decode_status(bytes: &[u8]) -> Result<Status> {
    status::decode(bytes).ok_or_else(damaged)
}

/// Orders a group's ready jobs. It is never 0.
fn rank(priority: u64, position: u64) -> u64 {
    (priority + 1) << 62 | position
}

/// A job's time in `BY_STATE`. Delayed and dead jobs have none, and so are listed by id.
fn listed_at(status: &Status) -> Timestamp {
    match status.state {
        JobState::Delayed | JobState::Dead => Timestamp::default(),
        JobState::Running => status.started_at,
        JobState::Ready | JobState::Done | JobState::Cancelled => status.due,
    }
}

/// An outcome counts whole, and any other job by its body.
fn size(status: &Status, body: usize) -> u64 {
    (body + if status.state.is_finished() { status.size() } else { 0 }) as u64
}

fn step(count: &mut u64, is_up: bool) {
    *count = if is_up { *count + 1 } else { count.saturating_sub(1) };
}

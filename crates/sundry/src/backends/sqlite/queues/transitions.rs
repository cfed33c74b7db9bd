//! Selects jobs, and applies the rule in `ports/job.rs` to them. What may be long does one step,
//! and tells whether it has finished.

use std::time::Duration;

use super::chunk::damaged;
use super::index::{BY_STATE, DELAY_BLOCKS, DELAYS, LEASES, Queue, TURNS};
use crate::base::error::Result;
use crate::base::time::{CLOCK_SLACK, Timestamp};
use crate::ports::{
    DEFAULT_KEEP, JobState, MAX_OUTCOME_BYTES, MAX_OUTCOMES, NewMessage, PolicyChange, Receipt,
    Receive, Settlement, Status, UniqueKey,
};

/// A job that has been leased: its receipt, its attempt and its body.
pub(super) type Leased = (Receipt, u32, bytes::Bytes);

impl Queue<'_> {
    /// Returns each message's id, and whether it was a duplicate.
    ///
    /// A push is one step however large it is. Hashed entries change a chunk each, so once its time
    /// is up it leaves them to `sweep` and `catch_up`.
    pub(super) fn push(
        &mut self,
        messages: Vec<NewMessage>,
        now: Timestamp,
    ) -> Result<Vec<(u64, bool)>> {
        let mut ids = Vec::with_capacity(messages.len());
        for NewMessage { body, delay, unique, priority, group } in messages {
            let id = *self.last_id + 1;
            if let Some(unique) = unique {
                // Amortized cleanup: each new key deletes two expired ones.
                for _ in 0..2 {
                    let expired = self.expired_unique(now)?.filter(|_| self.has_time());
                    expired.map_or(Ok(()), |id| self.free_unique(id))?;
                }
                let unique = UniqueKey { key: unique.key, id, expires: now + unique.window };
                if let Some(first) = self.take_unique(&unique, now)? {
                    ids.push((first, true));
                    continue;
                }
            }
            let mut status = Status::pushed(now, delay, priority, group);
            if !self.has_time() && !status.group.is_empty() {
                status.state = JobState::Delayed;
            }
            self.add(id, &status, &body)?;
            *self.last_id = id;
            ids.push((id, false));
        }
        Ok(ids)
    }

    /// Leases the next job, if the queue has room for one.
    pub(super) fn lease(
        &mut self,
        request: &Receive,
        lease: i64,
        now: Timestamp,
    ) -> Result<Option<Leased>> {
        let policy = self.header().policy;
        let has_room = policy.has_room(self.header().count(JobState::Running));
        let turn = if has_room { self.first_entry([TURNS, 0, 0], 1)? } else { None };
        let Some(([_, priority, ..], group)) = turn else { return Ok(None) };
        let id = self.first_ready(group, priority)?;
        let old = self.indexed_status(id)?;
        let new = old.clone().leased(
            now,
            request.ttl,
            policy.max_attempts,
            lease,
            request.worker.clone(),
        );
        self.update(id, &old, &new, &[])?;
        self.end_turn(group, priority)?;
        Ok(Some((Receipt { id, lease }, new.attempts, self.body(id)?)))
    }

    pub(super) fn settle(
        &mut self,
        receipt: Receipt,
        how: &Settlement,
        now: Timestamp,
    ) -> Result<bool> {
        let held = self.status(receipt.id)?.filter(|status| status.is_held_by(receipt.lease, now));
        let Some(old) = held else { return Ok(false) };
        *self.last_id += u64::from(how.moves_job());
        let new = old.clone().settled(now, how, self.keep(), *self.last_id);
        match how {
            Settlement::Ack { result } => self.finish(receipt.id, &old, &new, result, now)?,
            _ if new == old => {}
            _ => self.update(receipt.id, &old, &new, &[])?,
        }
        Ok(true)
    }

    pub(super) fn cancel(&mut self, id: u64, now: Timestamp) -> Result<bool> {
        let Some(old) = self.status(id)? else { return Ok(false) };
        let current = old.advanced(now);
        let new = current.as_ref().unwrap_or(&old).cancelled(now, self.keep());
        let Some(new) = new else { return Ok(false) };
        self.free_unique(id)?;
        self.finish(id, &old, &new, &[], now).map(|()| true)
    }

    pub(super) fn redrive(&mut self, id: u64, now: Timestamp) -> Result<bool> {
        let Some(old) = self.status(id)? else { return Ok(false) };
        let new = old.advanced(now).as_ref().unwrap_or(&old).redriven(now);
        new.map_or(Ok(false), |new| self.update(id, &old, &new, &[]).map(|()| true))
    }

    /// Tells whether it was a job, and not an outcome.
    pub(super) fn purge(&mut self, id: u64) -> Result<bool> {
        let status = self.indexed_status(id)?;
        self.delete(id, &status)?;
        if status.state.is_finished() { Ok(false) } else { self.free_unique(id).map(|()| true) }
    }

    pub(super) fn configure(&mut self, change: PolicyChange) {
        let header = &mut self.contents.header;
        let policy = header.policy.changed(change);
        if policy.group_concurrency != header.policy.group_concurrency {
            header.next_group_to_check = Some(0);
        }
        header.policy = policy;
    }

    /// The first job in `state` from a time and an id on, with its own time and id.
    pub(super) fn next_in(
        &mut self,
        state: JobState,
        (time, id): (u64, u64),
    ) -> Result<Option<(u64, u64)>> {
        if self.header().count(state) == 0 {
            return Ok(None);
        }
        Ok(self.first([BY_STATE + state as u64, time, id], 1)?.map(|[.., time, id]| (time, id)))
    }

    /// When the first delay or lease ends.
    pub(super) fn next_due(&mut self) -> Result<Option<Timestamp>> {
        let ends = [self.first_timer(LEASES)?, self.first_timer(DELAY_BLOCKS)?];
        Ok(ends.into_iter().flatten().map(|(end, _)| end).min())
    }

    /// Whether `catch_up` has anything to do.
    pub(super) fn is_behind(&mut self, now: Timestamp) -> Result<bool> {
        let header = self.header();
        let is_checking =
            header.next_lease_to_check.is_some() || header.next_group_to_check.is_some();
        Ok(is_checking
            || self.has_clock_stepped_back(now)
            || self.next_due()?.is_some_and(|due| due <= now))
    }

    /// Brings the queue up to `now`, and to its settings.
    pub(super) fn catch_up(&mut self, now: Timestamp) -> Result<bool> {
        if self.has_clock_stepped_back(now) {
            let header = &mut self.contents.header;
            (header.last_leased_at, header.next_lease_to_check) = (now, Some((0, 0)));
        }
        while self.has_time() {
            let is_due = |(end, _): &(Timestamp, u64)| *end <= now;
            if let Some(from) = self.header().next_group_to_check {
                let group = self.next_group(from)?;
                group.map_or(Ok(()), |group| self.update_turns(group))?;
                self.contents.header.next_group_to_check = group.and_then(|it| it.checked_add(1));
            } else if let Some((end, id)) = self.header().next_lease_to_check {
                let lease = self.first([LEASES, end, id], 1)?;
                lease.map(|[.., id]| self.advance(id, now)).transpose()?;
                self.contents.header.next_lease_to_check = lease.map(|[.., end, id]| (end, id + 1));
            } else if let Some((_, id)) = self.first_timer(LEASES)?.filter(is_due) {
                self.advance(id, now)?.then_some(()).ok_or_else(damaged)?;
            } else if let Some((_, block)) = self.first_timer(DELAY_BLOCKS)?.filter(is_due) {
                self.end_delays(block, now)?;
            } else {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether `sweep` has anything to do.
    pub(super) fn needs_sweep(&mut self, now: Timestamp) -> Result<bool> {
        let expired = self.surplus_outcome(now)?.or(self.expired_unique(now)?);
        Ok(expired.is_some() || self.staged_unique()?.is_some())
    }

    /// Deletes the outcomes and the unique keys that have expired, and moves staged keys.
    pub(super) fn sweep(&mut self, now: Timestamp) -> Result<bool> {
        while self.has_time() {
            match (self.surplus_outcome(now)?, self.expired_unique(now)?) {
                (Some(id), _) => _ = self.purge(id)?,
                (_, Some(id)) => self.free_unique(id)?,
                _ => match self.staged_unique()? {
                    Some(staged) => self.unstage_unique(staged)?,
                    None => return Ok(true),
                },
            }
        }
        Ok(false)
    }

    /// Amortized cleanup: each new outcome deletes two old ones, or more to make room.
    fn finish(
        &mut self,
        id: u64,
        old: &Status,
        new: &Status,
        result: &[u8],
        now: Timestamp,
    ) -> Result<()> {
        self.update(id, old, new, result)?;
        let mut deleted = 0;
        while (deleted < 2 || self.has_too_many_outcomes() && self.has_time())
            && let Some(id) = self.surplus_outcome(now)?
        {
            self.purge(id)?;
            deleted += 1;
        }
        Ok(())
    }

    /// The outcome that expires first, if it has done so or the queue keeps too many.
    fn surplus_outcome(&mut self, now: Timestamp) -> Result<Option<u64>> {
        let firsts =
            [self.next_in(JobState::Done, (0, 0))?, self.next_in(JobState::Cancelled, (0, 0))?];
        let is_surplus =
            |(expires, _): &_| *expires <= now.micros() || self.has_too_many_outcomes();
        Ok(firsts.into_iter().flatten().min().filter(is_surplus).map(|(_, id)| id))
    }

    fn has_too_many_outcomes(&self) -> bool {
        let header = self.header();
        header.count(JobState::Done) + header.count(JobState::Cancelled) > MAX_OUTCOMES
            || header.outcome_bytes > MAX_OUTCOME_BYTES
    }

    fn has_clock_stepped_back(&self, now: Timestamp) -> bool {
        self.header().last_leased_at > now + CLOCK_SLACK
    }

    fn first_timer(&mut self, kind: u64) -> Result<Option<(Timestamp, u64)>> {
        let state = if kind == LEASES { JobState::Running } else { JobState::Delayed };
        if self.header().count(state) == 0 {
            return Ok(None);
        }
        Ok(self.first([kind, 0, 0], 1)?.map(|[.., end, id]| (Timestamp::from_micros(end), id)))
    }

    /// Ends due delays in a block that has one.
    fn end_delays(&mut self, block: u64, now: Timestamp) -> Result<()> {
        let next_due = |queue: &mut Self| -> Result<_> {
            let first = queue.first([DELAYS.saturating_add(block), 0, 0], 1)?;
            Ok(first.filter(|[_, end, _]| *end <= now.micros()).map(|[.., id]| id))
        };
        // Without these errors, a damaged index would bring the caller back for ever.
        let mut id = next_due(self)?.ok_or_else(damaged)?;
        loop {
            self.advance(id, now)?.then_some(()).ok_or_else(damaged)?;
            match next_due(self)? {
                Some(next) if self.has_time() => id = next,
                _ => return Ok(()),
            }
        }
    }

    /// Tells whether the job has changed.
    fn advance(&mut self, id: u64, now: Timestamp) -> Result<bool> {
        let old = self.indexed_status(id)?;
        match old.advanced(now) {
            Some(new) => self.update(id, &old, &new, &[]).map(|()| true),
            // It stays as it is, so a further step back must notice it again.
            None => {
                let latest = &mut self.contents.header.last_leased_at;
                *latest = old.since.max(*latest);
                Ok(false)
            }
        }
    }

    fn keep(&self) -> Duration {
        self.header().policy.keep.unwrap_or(DEFAULT_KEEP)
    }
}

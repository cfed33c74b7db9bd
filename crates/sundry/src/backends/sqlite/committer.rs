//! The connection that writes, and what one commit does.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rusqlite::{Connection, ErrorCode};

use super::checkpoint::Checkpoints;
use super::counters::ChangeCounters;
use super::lock::{Activity, LOCK_TIMEOUT, WriterLock};
use super::popularity::Popularity;
use super::queues::OpenQueues;
use super::records;
use super::schema::{self, Role};
use super::transaction::{Eviction, Length, Transaction, WORK_TIME, pages};
use super::wal::Wal;
use crate::base::batcher::{self, Caller};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::time::Clock;
use crate::ports::{Answer, Key, Rule};

const MAX_BATCH: usize = 4096;
/// The longer the WAL, the less often a page that changes all the time is copied out of it.
const MAX_WAL_BYTES: u64 = 64 << 20;
/// Fewer free pages than this are left for the next writes.
const MIN_PAGES_TO_SHRINK: u64 = 256;
/// [`WORK_TIME`] for a commit on an event loop.
const BRIEF_WORK_TIME: Duration = Duration::from_millis(1);

type Work = Box<dyn FnOnce(&mut Transaction) -> Result<Answer> + Send>;
pub(super) type Leader = batcher::Leader<(), Request, Answer>;

pub(super) enum Request {
    Update(Key, Rule),
    Run(Work, Length),
}

/// What a database's readers and its writer share.
pub(super) struct Setup {
    pub path: PathBuf,
    pub role: Role,
    pub clock: Clock,
    pub counters: Arc<ChangeCounters>,
    pub activity: Arc<Activity>,
    /// Connections that nobody is using.
    pub idle: Mutex<Vec<Connection>>,
    /// For the cache: the bound on the file and its WAL, and what is read often.
    pub cache: Option<(u64, Popularity)>,
}

impl Setup {
    pub fn connection(&self) -> Result<Connection> {
        let idle = self.idle.lock().pop();
        idle.map_or_else(|| schema::connect(&self.path, self.role), Ok)
    }

    fn max_wal_bytes(&self) -> u64 {
        self.cache.as_ref().map_or(MAX_WAL_BYTES, |(max, _)| MAX_WAL_BYTES.min(max / 8))
    }
}

pub(super) struct Committer {
    lock: WriterLock,
    pub checkpoints: Checkpoints,
    session: Session,
}

struct Session {
    setup: Arc<Setup>,
    sql: Connection,
    /// For a database that syncs each commit.
    wal: Option<Wal>,
    queues: OpenQueues,
    sweep_debt: i64,
}

impl Committer {
    pub fn new(setup: Arc<Setup>) -> Result<Self> {
        let mut sql = setup.connection()?;
        // This also reads the database, which opens its WAL.
        sql.pragma_update(None, "cache_size", -16_000)?;
        let Setup { path, role, counters, .. } = &*setup;
        if *role == Role::State {
            // Zeroes deleted rows in the pages that stay, so that erased events do not linger.
            sql.pragma_update(None, "secure_delete", "FAST")?;
        }
        Ok(Self {
            lock: WriterLock::open(path, counters)?,
            checkpoints: Checkpoints::new(&mut sql, path.clone(), *role, setup.max_wal_bytes())?,
            session: Session {
                wal: (*role == Role::State).then(|| Wal::open(path)).transpose()?,
                queues: OpenQueues::default(),
                sweep_debt: 0,
                sql,
                setup,
            },
        })
    }

    /// Commits the oldest of the waiting requests, as many as a short commit can take.
    pub fn commit(&mut self, leader: &mut Leader) {
        let guard = self.lock.acquire().and_then(|guard| self.session.begin().map(|()| guard));
        match guard {
            Ok(_guard) => {
                self.session.serve(leader, WORK_TIME, true);
                self.checkpoints.after_commit();
                self.checkpoints.finish(&self.session.sql);
            }
            Err(error) => fail_all(leader, &error),
        }
    }

    /// Like [`commit`](Self::commit) for a database that is not synced, but it takes only
    /// updates of records, and does nothing if it would have to wait for the disk or a lock.
    pub fn commit_without_waiting(&mut self, leader: &mut Leader) -> Result<()> {
        if self.checkpoints.is_due() {
            return Ok(());
        }
        let Some(_guard) = self.lock.try_acquire()? else { return Ok(()) };
        self.session.sql.busy_timeout(Duration::ZERO)?;
        let served =
            self.session.begin().map(|()| self.session.serve(leader, BRIEF_WORK_TIME, false));
        self.session.sql.busy_timeout(LOCK_TIMEOUT)?;
        self.checkpoints.after_commit();
        served
    }

    /// Whether so much of the file is free that it is worth giving back.
    pub fn should_shrink(&self) -> Result<bool> {
        let (all, free) = pages(&self.session.sql)?;
        Ok(free * 4 > all && free >= MIN_PAGES_TO_SHRINK)
    }

    /// Gives some free pages back to the file system. Tells whether more are left.
    pub fn shrink_step(&mut self) -> Result<bool> {
        let guard = self.lock.acquire()?;
        self.session.begin()?;
        let has_more = self.session.run(WORK_TIME, |transaction| {
            let mut vacuum = transaction.sql.prepare_cached("PRAGMA incremental_vacuum(32)")?;
            loop {
                // It frees one page for each row that is read.
                vacuum.query_map([], |_| Ok(()))?.try_for_each(|row| row)?;
                let has_more = pages(transaction.sql)?.1 > 0;
                if !has_more || transaction.is_out_of_time() {
                    return Ok(has_more);
                }
            }
        })?;
        self.checkpoints.after_commit();
        self.checkpoints.finish(&self.session.sql);
        drop(guard);
        if !has_more {
            // The file itself shrinks in a checkpoint.
            self.checkpoints.truncate(&self.session.sql, &self.lock)?;
        }
        Ok(has_more)
    }

    pub fn close(mut self) {
        self.checkpoints.wait_for_copy();
        if self.checkpoints.is_long() {
            _ = self.checkpoints.truncate(&self.session.sql, &self.lock);
        }
    }
}

pub(super) fn fail_all(leader: &mut Leader, error: &Error) {
    leader.take(|_| false).into_iter().for_each(|(_, caller)| _ = caller.send(Err(error.clone())));
}

impl Session {
    fn begin(&self) -> Result<()> {
        self.sql.prepare_cached("BEGIN IMMEDIATE")?.execute([])?;
        Ok(())
    }

    /// Runs waiting requests in the open transaction, commits it and answers them. Updates go
    /// first, so that a lock's renewal never waits behind a line of large pushes.
    fn serve(&mut self, leader: &mut Leader, time: Duration, runs_work: bool) {
        let (mut updates, mut works, mut count) = (Vec::new(), VecDeque::new(), 0);
        for (request, caller) in leader.take(|_| {
            count += 1;
            count >= MAX_BATCH
        }) {
            match request {
                Request::Update(key, rule) => updates.push((key, rule, caller)),
                Request::Run(work, length) => works.push_back((work, length, caller)),
            }
        }
        records::group_by_key(&mut updates);

        let mut applied = updates.len();
        let mut work_callers: Vec<Caller<Answer>> = Vec::new();
        let outcome = self.run(time, |transaction| {
            let mut answers = records::apply(transaction, &updates)?;
            applied = answers.len();
            transaction.deadline = Instant::now() + time;
            while runs_work && let Some((work, length, caller)) = works.pop_front() {
                // Long work stands back once, so that requests that have just waited for one
                // long commit do not wait for another.
                if length == Length::Long && !answers.is_empty() {
                    works.push_front((work, Length::Short, caller));
                    break;
                }
                work_callers.push(caller);
                answers.push(work(transaction)?);
                if transaction.is_out_of_time() {
                    break;
                }
            }
            Ok(answers)
        });

        let rest = updates.drain(applied..).map(|(key, rule, to)| (Request::Update(key, rule), to));
        let works = works.into_iter().map(|(work, length, to)| (Request::Run(work, length), to));
        leader.put_back(rest.chain(works));
        let callers = updates.into_iter().map(|(_, _, caller)| caller).chain(work_callers);
        match outcome {
            Ok(answers) => callers.zip(answers).for_each(|(to, answer)| _ = to.send(Ok(answer))),
            Err(error) => callers.for_each(|caller| _ = caller.send(Err(error.clone()))),
        }
    }

    /// Runs `work` in the open transaction and commits it, or rolls it back if that fails.
    fn run<T>(
        &mut self,
        time: Duration,
        work: impl FnOnce(&mut Transaction) -> Result<T>,
    ) -> Result<T> {
        let Self { setup, sql, wal, queues: kept, sweep_debt } = self;
        let eviction = setup.cache.as_ref().map(|(max_bytes, popularity)| Eviction {
            max_bytes: max_bytes - setup.max_wal_bytes(),
            popularity,
        });
        let (clock, deadline) = (&setup.clock, Instant::now() + time);
        let (changed, queues) = (Vec::new(), std::mem::take(kept));
        let mut transaction =
            Transaction { sql, clock, changed, eviction, queues, sweep_debt, deadline };
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            let result = work(&mut transaction)?;
            transaction.queues.flush(sql)?;
            transaction.changed.append(&mut transaction.queues.changed);
            let commit = || match wal {
                Some(wal) => wal.commit(sql),
                None => sql.prepare_cached("COMMIT")?.execute([]).map(drop),
            };
            setup.counters.publish(&transaction.changed, commit).map_err(failed_commit)?;
            *kept = std::mem::take(&mut transaction.queues);
            Ok(result)
        }));
        let panicked = |_| Err(Error::internal("a write panicked, and was rolled back"));
        // Some failures have rolled back already.
        outcome.unwrap_or_else(panicked).inspect_err(|_| _ = sql.execute_batch("ROLLBACK"))
    }
}

/// After a failed sync the pages may be in the WAL all the same, where recovery finds them.
fn failed_commit(error: rusqlite::Error) -> Error {
    match error.sqlite_error_code() {
        Some(ErrorCode::SystemIoFailure) => {
            Error::new(ErrorKind::OutcomeUnknown, format!("the disk failed a commit: {error}"))
        }
        _ => error.into(),
    }
}

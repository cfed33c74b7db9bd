//! Copies the WAL into the database without making requests wait.
//!
//! A WAL starts over only when it is wholly copied, which a background thread never achieves
//! beside a busy writer. So that thread does the bulk, and the writer the last few pages.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use rusqlite::Connection;

use super::lock::{LOCK_TIMEOUT, WriterLock};
use super::numbers::{meta, set_meta};
use super::schema::{self, Role};
use crate::base::error::Result;

const MAX_PAGES_AT_REST: u64 = 32;
const MAX_HEADROOM_BYTES: u64 = 16 << 20;
/// How long a commit waits for the copy when writes outrun it.
const MAX_THROTTLE: Duration = Duration::from_millis(30);

/// How many of the WAL's pages are in the database.
struct Progress {
    copied: u64,
    /// Whether a reader or another process's checkpoint stood in the way.
    is_blocked: bool,
}

pub(super) struct Checkpoints {
    path: PathBuf,
    role: Role,
    /// The WAL's size after the latest commit of this connection.
    pages: Arc<AtomicU64>,
    max_pages: u64,
    /// How many pages before that limit the copy starts.
    headroom: u64,
    largest: u64,
    /// The size at which a checkpoint was last blocked. The WAL's limits count from there.
    base: u64,
    copying: Option<JoinHandle<Result<Progress>>>,
}

impl Checkpoints {
    /// Takes over the writer's checkpoints, to keep the WAL near `max_bytes`.
    pub fn new(writer: &mut Connection, path: PathBuf, role: Role, max_bytes: u64) -> Result<Self> {
        let pages = Arc::new(AtomicU64::new(0));
        let seen = pages.clone();
        // Setting a hook turns SQLite's own checkpoints off.
        writer.wal_hook(Some(move |_: &mut rusqlite::hooks::Wal, pages: i32| {
            seen.store(pages as u64, Relaxed);
            Ok(())
        }))?;
        writer.pragma_update(None, "journal_size_limit", max_bytes)?;
        let page_bytes: u64 = writer.pragma_query_value(None, "page_size", |row| row.get(0))?;
        let max_pages = max_bytes / page_bytes;
        let headroom = MAX_HEADROOM_BYTES.min(max_bytes / 2) / page_bytes;
        Ok(Self { path, role, pages, max_pages, headroom, largest: 0, base: 0, copying: None })
    }

    fn growth(&self) -> u64 {
        self.pages.load(Relaxed).saturating_sub(self.base)
    }

    /// Whether the next commit should be made by a thread that may wait for the disk.
    pub fn is_due(&self) -> bool {
        self.copying.as_ref().is_some_and(JoinHandle::is_finished)
            || self.growth() >= self.max_pages
    }

    /// Starts a background copy if the WAL is near its limit.
    pub fn after_commit(&mut self) {
        let pages = self.pages.load(Relaxed);
        self.largest = self.largest.max(pages);
        if pages < self.base {
            self.base = 0;
        }
        if self.copying.is_none() && self.growth() >= self.max_pages - self.headroom {
            let (path, role, few) = (self.path.clone(), self.role, self.headroom / 16);
            let thread = std::thread::Builder::new().name("sundry-copier".into());
            self.copying = thread.spawn(move || copy(&schema::connect(&path, role)?, few)).ok();
        }
    }

    /// Restarts the WAL if little of it is left to copy. The caller holds the writers' lock.
    pub fn finish(&mut self, writer: &Connection) {
        let deadline = Instant::now() + MAX_THROTTLE;
        while self.is_due() {
            let Some(copying) = self.copying.take_if(|copying| copying.is_finished()) else {
                // Far past its limit, the WAL's size matters more than a pause.
                let is_far_past = self.growth() >= self.max_pages + 4 * self.headroom;
                let may_grow = Instant::now() > deadline && !is_far_past;
                if may_grow || self.copying.is_none() {
                    return;
                }
                std::thread::sleep(Duration::from_micros(200));
                continue;
            };
            let pages = self.pages.load(Relaxed);
            let Ok(progress) = copying.join() else { return };
            let is_restarted = match progress {
                Ok(Progress { is_blocked: true, .. }) => Ok(false),
                Ok(Progress { copied, .. }) if pages > copied + self.headroom / 4 => {
                    self.after_commit();
                    continue;
                }
                Ok(_) => self.restart(writer, "RESTART"),
                Err(error) => Err(error),
            };
            self.base = if is_restarted == Ok(true) { 0 } else { pages };
            if let Err(error) = is_restarted {
                tracing::warn!(%error, "cannot checkpoint the store");
            }
        }
    }

    /// Waits for a background copy, which holds a lock that other processes' checkpoints need.
    pub fn wait_for_copy(&mut self) {
        self.copying.take().map(JoinHandle::join);
    }

    /// Whether the WAL is long enough to slow the next process that opens it.
    pub fn is_long(&self) -> bool {
        self.largest > MAX_PAGES_AT_REST
    }

    /// Empties the WAL, unless a reader is in the way. Most of the copying holds up no writer.
    pub fn truncate(&mut self, writer: &Connection, lock: &WriterLock) -> Result<()> {
        self.wait_for_copy();
        if !copy(writer, self.headroom / 16)?.is_blocked {
            let _guard = lock.acquire()?;
            self.restart(writer, "TRUNCATE")?;
        }
        Ok(())
    }

    /// Copies the rest of the WAL, without waiting long for readers. Tells whether it got through.
    fn restart(&self, writer: &Connection, mode: &str) -> Result<bool> {
        writer.busy_timeout(Duration::from_millis(20))?;
        let outcome = checkpoint(writer, mode);
        writer.busy_timeout(LOCK_TIMEOUT)?;
        if let (true, ..) = outcome? {
            return Ok(false);
        }
        self.pages.store(0, Relaxed);
        // The first write to a WAL syncs its header, so make it here and not on an event loop.
        if self.role == Role::Cache {
            set_meta(writer, "restarts", meta(writer, "restarts")?.unwrap_or(0) + 1)?;
        }
        Ok(true)
    }
}

/// Copies in passes, each taking what was written during the last, until one copies only `few`
/// pages.
fn copy(connection: &Connection, few: u64) -> Result<Progress> {
    let (_, mut pages, mut copied) = checkpoint(connection, "PASSIVE")?;
    for _ in 0..4 {
        let before = copied;
        let (is_busy, size, reached) = checkpoint(connection, "PASSIVE")?;
        if is_busy || reached + few < pages.min(size) {
            return Ok(Progress { copied: reached, is_blocked: true });
        }
        (pages, copied) = (size, reached);
        if copied <= before + few {
            break;
        }
    }
    Ok(Progress { copied, is_blocked: false })
}

/// Whether it met a lock, the WAL's size, and how much of that is copied.
fn checkpoint(connection: &Connection, mode: &str) -> Result<(bool, u64, u64)> {
    let (is_busy, pages, copied): (bool, i64, i64) =
        connection
            .query_row(&format!("PRAGMA wal_checkpoint({mode})"), [], |row| row.try_into())?;
    Ok((is_busy, pages.max(0) as u64, copied.max(0) as u64))
}

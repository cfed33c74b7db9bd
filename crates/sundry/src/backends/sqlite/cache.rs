//! The SQL that only `cache.db` needs: its bound, eviction, listing and clearing.

use rusqlite::{Connection, OptionalExtension};

use super::numbers::{meta, set_meta};
use super::schema::PAGE_BYTES;
use super::transaction::{Eviction, Transaction, pages};
use crate::base::error::Result;
use crate::base::time::Timestamp;
use crate::ports::{CachedEntry, Change, Key, Kind, Record, Topic};

/// The most that a commit writes before it evicts, so that eviction counts towards its time.
const EVICTION_STEP: u64 = 64 << 10;
const LARGE_VALUE_BYTES: usize = 256 << 10;

/// The bound on `cache.db`. A size that is given is kept there, for processes that give none.
#[derive(Debug, Clone, Copy)]
pub(crate) struct CacheSize {
    pub given: Option<u64>,
    pub default: u64,
}

/// The cache's size: the one given, which is then remembered, or else the remembered one.
pub(super) fn settle_size(sql: &Connection, size: CacheSize) -> Result<u64> {
    let remembered = meta(sql, "max_bytes")?;
    if let Some(given) = size.given.filter(|&given| Some(given) != remembered) {
        set_meta(sql, "max_bytes", given)?;
    }
    Ok(size.given.or(remembered).unwrap_or(size.default))
}

/// What one commit has written to the cache. In `state.db` it does nothing.
#[derive(Default)]
pub(super) struct Writes {
    first_id: Option<i64>,
    logged_bytes: u64,
    bytes_since_eviction: u64,
}

impl Writes {
    /// Counts the record that was just inserted.
    pub fn count(&mut self, transaction: &mut Transaction, key: &Key, new: &Record) -> Result<()> {
        self.first_id.get_or_insert(transaction.sql.last_insert_rowid());
        self.logged_bytes += new.value.len() as u64 + PAGE_BYTES;
        self.bytes_since_eviction += row_bytes(&key.text, new.value.len() as u64);
        if self.bytes_since_eviction >= EVICTION_STEP { self.evict(transaction) } else { Ok(()) }
    }

    /// Whether `change` should start a commit of its own: making room for a large value takes
    /// long, and the writes before it need not wait for that.
    pub fn should_wait(&self, transaction: &Transaction, change: &Change) -> bool {
        let is_large = matches!(change, Change::Put(new) if new.value.len() >= LARGE_VALUE_BYTES);
        is_large && transaction.eviction.is_some() && self.first_id.is_some()
    }

    /// Whether the commit must end, because the cache's bound covers its WAL too.
    pub fn is_full(&self, transaction: &Transaction) -> bool {
        transaction.eviction.is_some_and(|it| self.logged_bytes > it.max_bytes / 32)
    }

    /// Makes room for what was written since the last call.
    pub fn evict(&mut self, transaction: &mut Transaction) -> Result<()> {
        let written = std::mem::take(&mut self.bytes_since_eviction);
        let Some(first_id) = self.first_id.filter(|_| written > 0) else { return Ok(()) };
        evict(transaction, first_id, 2 * written + EVICTION_STEP).map(drop)
    }
}

/// About what a row and its entry in the index take.
fn row_bytes(key: &str, value_bytes: u64) -> u64 {
    2 * key.len() as u64 + value_bytes + 32
}

/// One step towards a bound that has been lowered. Tells whether there was anything to do.
pub(super) fn evict_step(transaction: &mut Transaction) -> Result<bool> {
    evict(transaction, i64::MAX, 4 * EVICTION_STEP)
}

/// Deletes up to `max_step` bytes of the oldest records before `first_id`, if the cache is
/// nearly full. A record that was read often is moved to the young end instead, once.
fn evict(transaction: &mut Transaction, first_id: i64, max_step: u64) -> Result<bool> {
    let Some(Eviction { max_bytes, popularity }) = transaction.eviction else { return Ok(false) };
    let sql = transaction.sql;
    let (all, free) = pages(sql)?;
    let used = (all - free) * PAGE_BYTES;
    // The last sixteenth is slack, so that a run of popular records can take several commits.
    let mut excess = used.saturating_sub(max_bytes - max_bytes / 16).min(max_step);
    let (mut moved, max_moved) = (0, (max_bytes / 32).min(4 * max_step));
    let had_excess = excess > 0;
    // A large value may displace thousands of small ones. What fits in the slack can wait.
    let may_wait = excess.saturating_sub(used.saturating_sub(max_bytes).max(EVICTION_STEP));
    while excess > may_wait || (excess > 0 && !transaction.is_out_of_time()) {
        let oldest: Option<(i64, String, u64)> = sql
            .prepare_cached(
                "SELECT id, key, length(value) FROM records WHERE id < ? ORDER BY id LIMIT 1",
            )?
            .query_row([first_id], |row| row.try_into())
            .optional()?;
        let Some((id, key, value_bytes)) = oldest else { return Ok(false) };
        let (topic, bytes) = (Topic::of(&key), row_bytes(&key, value_bytes));
        match (popularity.is_popular(topic), moved < max_moved) {
            (true, true) => {
                let to_end =
                    "UPDATE records SET id = (SELECT max(id) + 1 FROM records) WHERE id = ?";
                sql.prepare_cached(to_end)?.execute([id])?;
                moved += bytes;
            }
            (true, false) if used <= max_bytes => break,
            _ => {
                sql.prepare_cached("DELETE FROM records WHERE id = ?")?.execute([id])?;
                transaction.changed.push(topic);
                excess = excess.saturating_sub(bytes);
            }
        }
        popularity.reset(topic);
    }
    Ok(had_excess)
}

pub(super) fn list(
    sql: &Connection,
    prefix: &str,
    after: &str,
    now: Timestamp,
    limit: usize,
) -> Result<Vec<CachedEntry>> {
    // No UTF-8 text has the byte FF, so it ends the range.
    let mut select = sql.prepare_cached(
        "SELECT key, length(value), expires FROM records
         WHERE key >= max(?1, ?2) AND key != ?2 AND key < ?1 || x'FF'
             AND listed AND (expires IS NULL OR expires > ?3)
         ORDER BY key LIMIT ?4",
    )?;
    let entries = select.query_map((prefix, after, now.micros(), limit), |row| {
        Ok(CachedEntry {
            key: Key { kind: Kind::Cached, text: row.get(0)? },
            bytes: row.get(1)?,
            expires: row.get::<_, Option<u64>>(2)?.map(Timestamp::from_micros),
        })
    })?;
    Ok(entries.collect::<Result<_, _>>()?)
}

/// The greatest key that starts with `prefix`.
pub(super) fn last_key(sql: &Connection, prefix: &str) -> Result<Option<String>> {
    let select = "SELECT max(key) FROM records WHERE key >= ?1 AND key < ?1 || x'FF'";
    Ok(sql.prepare_cached(select)?.query_row([prefix], |row| row.get(0))?)
}

/// Deletes the records from the key `first` to `last`, for as long as the commit has time.
/// Returns how many were live and listed, and the key to go on from if some may be left.
pub(super) fn clear_step(
    transaction: &mut Transaction,
    mut first: String,
    last: &str,
) -> Result<(u64, Option<String>)> {
    let (sql, now, mut count) = (transaction.sql, transaction.clock.now().micros(), 0);
    let mut delete = sql.prepare_cached("DELETE FROM records WHERE id = ?")?;
    let mut select = sql.prepare_cached(
        "SELECT id, key, listed AND (expires IS NULL OR expires > ?) FROM records
         WHERE key BETWEEN ? AND ? ORDER BY key LIMIT 256",
    )?;
    loop {
        let rows = select.query_map((now, &first, last), |row| row.try_into())?;
        let rows: Vec<(i64, String, bool)> = rows.collect::<Result<_, _>>()?;
        if rows.is_empty() {
            return Ok((count, None));
        }
        for (id, key, is_counted) in rows {
            delete.execute([id])?;
            transaction.changed.push(Topic::of(&key));
            // The least key after this one.
            (first, count) = (key + "\0", count + u64::from(is_counted));
            if transaction.is_out_of_time() {
                return Ok((count, Some(first)));
            }
        }
    }
}

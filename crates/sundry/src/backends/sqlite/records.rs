//! The SQL for records: reading, applying rules and sweeping.

use std::time::Instant;

use hashbrown::HashMap;
use rusqlite::{Connection, OptionalExtension, Row};

use super::cache;
use super::numbers::{meta, set_meta};
use super::transaction::{Transaction, WORK_TIME};
use crate::base::error::Result;
use crate::base::time::Timestamp;
use crate::ports::{Answer, Change, Key, Moment, Record, Rule, Topic, fold};

/// The rows that one step of housekeeping looks at.
const SWEEP_STEP: u64 = 512;

/// Reads `expires, listed, value` from the columns after the first.
pub(super) fn record(row: &Row) -> rusqlite::Result<Record> {
    Ok(Record {
        expires: row.get::<_, Option<u64>>(1)?.map(Timestamp::from_micros),
        listed: row.get(2)?,
        value: row.get::<_, Vec<u8>>(3)?.into(),
    })
}

/// A key's row id and record, live or not.
pub(super) fn select(sql: &Connection, key: &str) -> Result<Option<(i64, Record)>> {
    // The index of `state.db` starts with `listed`.
    let mut select = sql.prepare_cached(
        "SELECT id, expires, listed, value FROM records WHERE listed = 1 AND key = ?1 UNION ALL
         SELECT id, expires, listed, value FROM records WHERE listed = 0 AND key = ?1",
    )?;
    Ok(select.query_row([key], |row| Ok((row.get(0)?, record(row)?))).optional()?)
}

/// Puts the updates of each key together, and otherwise keeps the order of arrival.
pub(super) fn group_by_key<T>(updates: &mut [(Key, Rule, T)]) {
    let mut first_seen = HashMap::with_capacity(updates.len());
    let positions = updates.iter().enumerate();
    let groups: Vec<_> =
        positions.map(|(at, (key, ..))| *first_seen.entry(&key.text).or_insert(at)).collect();
    drop(first_seen);
    if !groups.is_sorted() {
        let mut groups = groups.into_iter();
        updates.sort_by_cached_key(|_| groups.next());
    }
}

/// Applies updates that are grouped by key, until the commit is full, and returns the answers
/// of those that it got to. That is at least one.
pub(super) fn apply<T>(
    transaction: &mut Transaction,
    updates: &[(Key, Rule, T)],
) -> Result<Vec<Answer>> {
    let mut answers = Vec::with_capacity(updates.len());
    let Some((first, ..)) = updates.first() else { return Ok(answers) };
    let sql = transaction.sql;
    // Only lock fences need the high-water mark, and locks are durable records.
    let high_water = if first.kind.is_durable() { meta(sql, "high_water")? } else { None };
    let high_water = Timestamp::from_micros(high_water.unwrap_or(0));
    let (mut added, mut done, mut writes) = (0, 0, cache::Writes::default());
    for same_key in updates.chunk_by(|a, b| a.0.text == b.0.text) {
        let key = &same_key[0].0;
        let (id, stored) = select(sql, &key.text)?.unzip();
        let moment = Moment { high_water, ..Moment::at(transaction.clock.now()) };
        let rules = same_key.iter().enumerate();
        let rules = rules.take_while(|(at, _)| *at == 0 || !transaction.is_out_of_time());
        let change = fold(stored, moment, rules.map(|(_, it)| &it.1), |it| answers.push(it));
        if writes.should_wait(transaction, &change) {
            answers.truncate(done);
            break;
        }
        transaction.changed.extend((change != Change::Keep).then(|| Topic::of(&key.text)));
        match change {
            Change::Keep => {}
            Change::Delete => id.map_or(Ok(()), |id| delete(sql, id))?,
            Change::Put(record) => {
                added += u64::from(id.is_none() && record.expires.is_some());
                // A cached record gets a new id with each write, which is its age for eviction.
                write(sql, id.filter(|_| key.kind.is_durable()), key, &record)?;
                writes.count(transaction, key, &record)?;
            }
        }
        done += same_key.len();
        if answers.len() < done || writes.is_full(transaction) || transaction.is_out_of_time() {
            break;
        }
    }
    writes.evict(transaction)?;
    sweep_for(transaction, added)?;
    Ok(answers)
}

fn delete(sql: &Connection, id: i64) -> Result<()> {
    sql.prepare_cached("DELETE FROM records WHERE id = ?")?.execute([id])?;
    Ok(())
}

fn write(sql: &Connection, id: Option<i64>, key: &Key, record: &Record) -> Result<()> {
    let (expires, value) = (record.expires.map(Timestamp::micros), &record.value[..]);
    match id {
        Some(id) => sql
            .prepare_cached("UPDATE records SET expires = ?, listed = ?, value = ? WHERE id = ?")?
            .execute((expires, record.listed, value, id))?,
        None => sql
            .prepare_cached(
                "REPLACE INTO records (key, kind, expires, listed, value) VALUES (?, ?, ?, ?, ?)",
            )?
            .execute((&key.text, key.kind as u8, expires, record.listed, value))?,
    };
    Ok(())
}

/// Amortized cleanup: checks four old rows for expiry for each of the `added` new ones, cycling
/// through the table. Work that does not fit in this commit carries over.
fn sweep_for(transaction: &mut Transaction, added: u64) -> Result<()> {
    *transaction.sweep_debt += 4 * added as i64;
    while *transaction.sweep_debt > 0 {
        let after = meta(transaction.sql, "swept_records")?.unwrap_or(0);
        let end = sweep(transaction, after)?.unwrap_or(0);
        if end != after {
            set_meta(transaction.sql, "swept_records", end)?;
        }
        *transaction.sweep_debt -= SWEEP_STEP as i64;
        if transaction.is_out_of_time() {
            break;
        }
    }
    Ok(())
}

/// Deletes the expired rows among the next few after the id `after`. Returns where to go on,
/// or `None` at the table's end.
pub(super) fn sweep(transaction: &Transaction, after: u64) -> Result<Option<u64>> {
    let (sql, now) = (transaction.sql, transaction.clock.now().micros());
    let mut end = sql
        .prepare_cached("SELECT id FROM records WHERE id > ? ORDER BY id LIMIT 1 OFFSET ?")?
        .query_row([after, SWEEP_STEP], |row| row.get(0))
        .optional()?;
    let expired: Vec<u64> = sql
        .prepare_cached(
            "SELECT id FROM records WHERE id > ? AND id <= ? AND expires <= ? ORDER BY id",
        )?
        .query_map([after, end.unwrap_or(i64::MAX as u64), now], |row| row.get(0))?
        .collect::<Result<_, _>>()?;
    if !expired.is_empty() && meta(sql, "high_water")? < Some(now) {
        set_meta(sql, "high_water", now)?;
    }
    // One at a time, since a row may hold a megabyte.
    let started = Instant::now();
    for id in expired {
        delete(sql, id as i64)?;
        if started.elapsed() > WORK_TIME {
            end = Some(id);
            break;
        }
    }
    Ok(end)
}

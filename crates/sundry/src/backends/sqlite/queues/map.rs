//! An ordered map that packs neighbouring entries into one row, a chunk.
//!
//! A job's life changes about twenty entries, and a statement for each would dominate the cost of a
//! request. Here a chunk is read once, changed in memory, and written once a commit.

use std::collections::BTreeMap;

use rusqlite::Connection;

use super::chunk::{Chunk, damaged};
use super::key::{Key, PackedKey};
use crate::base::error::Result;

/// Work is measured in lookups. These give the cost of other work in that unit.
const LOOKUPS_PER_READ: usize = 100;
const LOOKUPS_PER_WRITE: usize = 200;
const BYTES_PER_LOOKUP: usize = 16;
/// Kinds of keys from this one on share their cursors.
const LAST_KIND: usize = 15;

/// A place in the map.
#[derive(Clone, Copy, Default)]
struct Cursor {
    chunk: usize,
    index: usize,
}

/// The part of a map that is in memory.
#[derive(Default)]
pub(super) struct Map {
    id: i64,
    chunks: Vec<Chunk>,
    /// The unused places in `chunks`.
    vacant: Vec<usize>,
    by_low: BTreeMap<PackedKey, usize>,
    /// The places of the chunks that have changed since the last flush.
    dirty: Vec<usize>,
    /// The memory that the other chunks take.
    clean_bytes: usize,
    /// For each kind of key, where the latest searches ended. Most of the next will end there too.
    recent: [[Cursor; 4]; LAST_KIND + 1],
    /// The work since the map was opened, with that of writing it back.
    pub work: usize,
}

impl Map {
    pub fn new(id: i64) -> Self {
        Self { id, ..Self::default() }
    }

    /// Whether an entry has changed since the last flush.
    pub fn has_changed(&self) -> bool {
        !self.dirty.is_empty()
    }

    #[inline(always)]
    pub fn get(&mut self, sql: &Connection, key: Key) -> Result<Option<&[u8]>> {
        let key = PackedKey::of(key);
        let Cursor { chunk, index } = self.seek(sql, key)?;
        let chunk = &self.chunks[chunk];
        Ok((chunk.key(index) == Some(key)).then(|| chunk.value(index)))
    }

    /// The first entry whose key is `from` or later, and has the same first `shared` parts: 1 or 2.
    #[inline(always)]
    pub fn first(
        &mut self,
        sql: &Connection,
        from: Key,
        shared: usize,
    ) -> Result<Option<(Key, &[u8])>> {
        let last = PackedKey::of([from[0], if shared == 1 { u64::MAX } else { from[1] }, u64::MAX]);
        let mut key = PackedKey::of(from);
        while key <= last && key < PackedKey::MAX {
            let Cursor { chunk, index } = self.seek(sql, key)?;
            if let Some(key) = self.chunks[chunk].key(index) {
                return Ok((key <= last).then(|| (key.parts(), self.chunks[chunk].value(index))));
            }
            key = self.chunks[chunk].high;
        }
        Ok(None)
    }

    #[inline(always)]
    pub fn put(&mut self, sql: &Connection, key: Key, value: &[u8]) -> Result<()> {
        let key = PackedKey::of(key);
        let Cursor { chunk, index } = self.seek(sql, key)?;
        self.work += value.len() / BYTES_PER_LOOKUP;
        self.change(chunk).put(index, key, value);
        if self.chunks[chunk].is_too_large() {
            self.split(chunk, Some(index));
        }
        Ok(())
    }

    /// Returns the size of the value that was there.
    #[inline(always)]
    pub fn remove(&mut self, sql: &Connection, key: Key) -> Result<Option<usize>> {
        let key = PackedKey::of(key);
        let Cursor { chunk, index } = self.seek(sql, key)?;
        if self.chunks[chunk].key(index) != Some(key) {
            return Ok(None);
        }
        let bytes = self.change(chunk).remove(index);
        if self.chunks[chunk].is_empty() {
            self.merge_into_previous(chunk);
        }
        Ok(Some(bytes))
    }

    /// Writes what has changed, and returns the memory that the chunks take.
    pub fn flush(&mut self, sql: &Connection) -> Result<usize> {
        let mut dirty = std::mem::take(&mut self.dirty);
        self.join_sparse(&mut dirty);
        // Deletions come first, since a new chunk may start where an emptied one did.
        for at in dirty.extract_if(.., |at| self.chunks[*at].is_empty()).collect::<Vec<_>>() {
            // The chunk before it may have been read since it was emptied.
            self.merge_into_previous(at);
            let Chunk { low, high, row, .. } = std::mem::take(&mut self.chunks[at]);
            (low != high).then(|| self.by_low.remove(&low));
            self.vacant.push(at);
            if let Some(row) = row {
                sql.prepare_cached("DELETE FROM queue_chunks WHERE id = ?")?.execute([row])?;
            }
        }
        let mut spare = Vec::new();
        for at in dirty {
            let chunk = &mut self.chunks[at];
            let (row, low, data) = (chunk.row, chunk.low.to_bytes(), chunk.encode(&mut spare));
            if let Some(row) = row {
                let update = "UPDATE queue_chunks SET data = ? WHERE id = ?";
                sql.prepare_cached(update)?.execute((data, row))?;
            } else {
                let insert = "INSERT INTO queue_chunks (map, low, data) VALUES (?, ?, ?)";
                chunk.row = Some(sql.prepare_cached(insert)?.insert((self.id, low, data))?);
            }
            chunk.is_dirty = false;
            self.clean_bytes += chunk.memory();
        }
        Ok(size_of::<Self>() + self.clean_bytes)
    }

    /// Frees the chunks, which must have been flushed.
    pub fn forget(&mut self) {
        *self = Self { work: self.work, ..Self::new(self.id) };
    }

    /// Where `key` is, or would be.
    fn seek(&mut self, sql: &Connection, key: PackedKey) -> Result<Cursor> {
        self.work += 1;
        let kind = key.kind.min(LAST_KIND as u64) as usize;
        for cursor in &mut self.recent[kind] {
            if let Some(chunk) = self.chunks.get(cursor.chunk).filter(|chunk| chunk.covers(key)) {
                cursor.index = chunk.search(key, cursor.index);
                return Ok(*cursor);
            }
        }
        let chunk = self.open(sql, key)?;
        let cursor = Cursor { chunk, index: self.chunks[chunk].search(key, 0) };
        let [first, second, third, _] = self.recent[kind];
        self.recent[kind] = [cursor, first, second, third];
        Ok(cursor)
    }

    /// The chunk that covers `key`. Before the first row, that is a new one.
    fn open(&mut self, sql: &Connection, key: PackedKey) -> Result<usize> {
        self.work += 4;
        let known = self.by_low.range(..=key).next_back().map(|(_, &at)| at);
        if let Some(at) = known.filter(|&at| self.chunks[at].covers(key)) {
            return Ok(at);
        }
        let mut select = sql.prepare_cached(
            "SELECT (SELECT min(low) FROM queue_chunks WHERE map = ?1 AND low > ?2), id, low, data
             FROM (SELECT 1) LEFT JOIN queue_chunks ON id = (
                 SELECT id FROM queue_chunks WHERE map = ?1 AND low <= ?2 ORDER BY low DESC LIMIT 1)",
        )?;
        let chunk = select.query_row((self.id, key.to_bytes()), |row| {
            let high = row.get::<_, Option<_>>(0)?.map_or(PackedKey::MAX, PackedKey::from_bytes);
            let low = row.get::<_, Option<_>>(2)?.map_or(PackedKey::MIN, PackedKey::from_bytes);
            let stored = row.get_ref(3)?.as_blob().unwrap_or_default();
            Ok(Chunk::decode(low, high, row.get(1)?, stored))
        })?;
        let chunk = chunk.ok_or_else(damaged)?;
        self.work += LOOKUPS_PER_READ + chunk.value_bytes() / BYTES_PER_LOOKUP;
        Ok(self.add(chunk))
    }

    fn add(&mut self, chunk: Chunk) -> usize {
        let at = self.vacant.pop().unwrap_or_else(|| {
            self.chunks.push(Chunk::default());
            self.chunks.len() - 1
        });
        self.by_low.insert(chunk.low, at);
        self.clean_bytes += chunk.memory();
        self.chunks[at] = chunk;
        at
    }

    fn change(&mut self, at: usize) -> &mut Chunk {
        let chunk = &mut self.chunks[at];
        if !std::mem::replace(&mut chunk.is_dirty, true) {
            self.dirty.push(at);
            self.clean_bytes -= chunk.memory();
            self.work += LOOKUPS_PER_WRITE + chunk.value_bytes() / BYTES_PER_LOOKUP;
        }
        chunk
    }

    /// Splits a chunk until all its parts fit.
    fn split(&mut self, at: usize, added: Option<usize>) {
        let right = self.chunks[at].split(added);
        for (at, added) in [(at, added), (self.add(right), None)] {
            if self.change(at).is_too_large() {
                self.split(at, added);
            }
        }
    }

    /// Makes one chunk of small neighbours that must be written anyway, so that scattered changes
    /// cost fewer rows.
    fn join_sparse(&mut self, dirty: &mut [usize]) {
        dirty.sort_unstable_by_key(|&at| self.chunks[at].low);
        let mut kept = None;
        for &at in &*dirty {
            if self.chunks[at].is_empty() {
                continue;
            }
            let pair = kept.and_then(|kept| self.chunks.get_disjoint_mut([kept, at]).ok());
            match pair.filter(|[left, right]| left.high == right.low && left.fits_with(right)) {
                Some([left, right]) => {
                    left.append(right);
                    self.merge_into_previous(at);
                }
                None => kept = Some(at),
            }
        }
    }

    /// Spares later searches a walk over an empty chunk, which then covers nothing.
    fn merge_into_previous(&mut self, at: usize) {
        let Chunk { low, high, .. } = self.chunks[at];
        let previous = self.by_low.range(..low).next_back().map(|(_, &previous)| previous);
        if let Some(previous) = previous.filter(|&it| low != high && self.chunks[it].high == low) {
            (self.chunks[previous].high, self.chunks[at].high) = (high, low);
            self.by_low.remove(&low);
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::Xoshiro256PlusPlus;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn rows_that_have_lost_most_of_their_entries_are_joined() {
        let sql = Connection::open_in_memory().unwrap();
        sql.execute_batch(crate::backends::sqlite::queues::SCHEMA).unwrap();
        let mut map = Map::new(1);
        (0..5000).for_each(|id| map.put(&sql, [0, 0, id], b"value").unwrap());
        map.flush(&sql).unwrap();
        for id in (0..5000).filter(|id| id % 100 != 0) {
            map.remove(&sql, [0, 0, id]).unwrap();
        }
        map.flush(&sql).unwrap();
        map.forget();
        assert_eq!(sql.query_row("SELECT count(*) FROM queue_chunks", [], |row| row.get(0)), Ok(1));
        assert_eq!(map.get(&sql, [0, 0, 4900]).unwrap(), Some(&b"value"[..]));
    }

    #[test]
    fn it_agrees_with_a_btree_through_splits_merges_and_flushes() {
        let sql = Connection::open_in_memory().unwrap();
        sql.execute_batch(crate::backends::sqlite::queues::SCHEMA).unwrap();
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
        let (mut map, mut model) = (Map::new(1), BTreeMap::<Key, Vec<u8>>::new());
        for step in 0..60_000 {
            let key = [rng.random_range(0..3), u64::MAX * (step % 2), rng.random_range(0..400)];
            let shared = rng.random_range(1..3);
            let next =
                model.range(key..).next().filter(|(next, _)| next[..shared] == key[..shared]);
            let next = next.map(|(key, value)| (*key, value.clone()));
            let found = map.first(&sql, key, shared).unwrap();
            assert_eq!(found.map(|(key, value)| (key, value.to_vec())), next);
            assert_eq!(map.get(&sql, key).unwrap(), model.get(&key).map(Vec::as_slice));
            // It fills and drains in turn.
            if rng.random_bool(if step / 5_000 % 2 == 0 { 0.8 } else { 0.1 }) {
                let size = if rng.random_bool(0.01) { 9000 } else { rng.random_range(0..40) };
                map.put(&sql, key, &vec![step as u8; size]).unwrap();
                model.insert(key, vec![step as u8; size]);
            } else {
                let key = next.map_or(key, |(key, _)| key);
                assert_eq!(map.remove(&sql, key).unwrap(), model.remove(&key).map(|old| old.len()));
            }
            if rng.random_bool(0.01) {
                let in_use = |chunk: &&Chunk| chunk.low != chunk.high;
                let bytes = map.flush(&sql).unwrap() - size_of::<Map>();
                assert_eq!(
                    bytes,
                    map.chunks.iter().filter(in_use).map(Chunk::memory).sum::<usize>()
                );
                rng.random_bool(0.2).then(|| map.forget());
            }
        }
        model.keys().for_each(|&key| assert!(map.remove(&sql, key).unwrap().is_some()));
        map.flush(&sql).unwrap();
        assert!(!sql.prepare("SELECT 1 FROM queue_chunks").unwrap().exists([]).unwrap());
    }
}

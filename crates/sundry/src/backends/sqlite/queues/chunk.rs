//! One row of a [packed map](super::map): its entries in memory, and their stored form.

use std::collections::VecDeque;

use super::key::PackedKey;
use super::varint;
use crate::base::error::Error;

const MAX_ENTRIES: usize = 128;
/// So that a row fits in a page. A larger value has a chunk of its own.
const MAX_BYTES: usize = 3900;
/// What an entry's key and length usually take.
const ENTRY_OVERHEAD: usize = 6;

#[derive(Clone, Copy)]
struct Entry {
    // The key's fields, whose padding would make an entry half as large again.
    kind: u64,
    rest: u128,
    start: u32,
    end: u32,
}

impl Entry {
    fn new(PackedKey { kind, rest }: PackedKey, start: usize, length: usize) -> Self {
        Self { kind, rest, start: start as u32, end: (start + length) as u32 }
    }

    fn key(&self) -> PackedKey {
        PackedKey { kind: self.kind, rest: self.rest }
    }
}

/// Holds the keys from `low` up to the next chunk's, which is `high`.
#[derive(Default)]
pub(super) struct Chunk {
    pub low: PackedKey,
    pub high: PackedKey,
    pub row: Option<i64>,
    pub is_dirty: bool,
    /// Jobs mostly leave from the front.
    entries: VecDeque<Entry>,
    /// The values, and those that they replaced.
    data: Vec<u8>,
    value_bytes: usize,
}

impl Chunk {
    pub fn covers(&self, key: PackedKey) -> bool {
        self.low <= key && key < self.high
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn value_bytes(&self) -> usize {
        self.value_bytes
    }

    pub fn memory(&self) -> usize {
        size_of::<Self>() + self.data.capacity() + self.entries.capacity() * size_of::<Entry>()
    }

    /// The index of the first entry whose key is `key` or later. It is usually `near`, or the next.
    #[inline]
    pub fn search(&self, key: PackedKey, near: usize) -> usize {
        let is_earlier = |index| self.key(index).is_some_and(|other| other < key);
        match is_earlier(near) {
            true if !is_earlier(near + 1) => near + 1,
            false if near == 0 || is_earlier(near - 1) => near,
            _ => self.entries.partition_point(|entry| entry.key() < key),
        }
    }

    pub fn key(&self, index: usize) -> Option<PackedKey> {
        self.entries.get(index).map(Entry::key)
    }

    pub fn value(&self, index: usize) -> &[u8] {
        let Entry { start, end, .. } = self.entries[index];
        &self.data[start as usize..end as usize]
    }

    /// `index` is what [`search`](Self::search) gave.
    #[inline]
    pub fn put(&mut self, index: usize, key: PackedKey, value: &[u8]) {
        let entry = Entry::new(key, self.data.len(), value.len());
        if !value.is_empty() {
            self.data.extend_from_slice(value);
        }
        self.value_bytes += value.len();
        match self.entries.get_mut(index) {
            None => self.entries.push_back(entry),
            Some(old) if old.key() == key => {
                self.value_bytes -= (old.end - old.start) as usize;
                *old = entry;
            }
            Some(_) => self.entries.insert(index, entry),
        }
    }

    /// Returns the size of the value.
    pub fn remove(&mut self, index: usize) -> usize {
        let entry = if index == 0 { self.entries.pop_front() } else { self.entries.remove(index) };
        let bytes = entry.map_or(0, |entry| (entry.end - entry.start) as usize);
        self.value_bytes -= bytes;
        bytes
    }

    pub fn is_too_large(&self) -> bool {
        let count = self.entries.len();
        count > MAX_ENTRIES || count > 1 && self.stored_bytes() > MAX_BYTES
    }

    /// Whether one chunk could hold the entries of both, with room for more.
    pub fn fits_with(&self, other: &Self) -> bool {
        self.entries.len() + other.entries.len() <= MAX_ENTRIES * 3 / 4
            && self.stored_bytes() + other.stored_bytes() <= MAX_BYTES * 3 / 4
    }

    fn stored_bytes(&self) -> usize {
        self.value_bytes + self.entries.len() * ENTRY_OVERHEAD
    }

    /// Takes all entries of the chunk that follows this one.
    pub fn append(&mut self, next: &mut Self) {
        for (from, entry) in next.entries.iter().enumerate() {
            self.put(self.entries.len(), entry.key(), next.value(from));
        }
        next.entries.clear();
        next.value_bytes = 0;
    }

    /// Moves the later entries to a new chunk. If the entry at `added` is the last of its kind,
    /// it comes to be the last of a chunk, so that appending is quick and leaves full chunks.
    pub fn split(&mut self, added: Option<usize>) -> Self {
        let (kind, count) = (|index| self.key(index).map(|key| key.kind), self.entries.len());
        let appended = added.filter(|&added| kind(added) != kind(added + 1));
        let index = appended.map_or(count / 2, |added| (added + 1).min(count - 1));
        let mut right = Self { low: self.entries[index].key(), high: self.high, ..Self::default() };
        right.entries.reserve(count);
        right.data.reserve(self.value_bytes.min(2 * MAX_BYTES));
        for from in index..count {
            right.put(from - index, self.entries[from].key(), self.value(from));
        }
        self.entries.truncate(index);
        (self.high, self.value_bytes) = (right.low, self.value_bytes - right.value_bytes);
        right
    }

    /// The stored form, which from now on also holds the values. `spare` is any buffer.
    ///
    /// An entry is [four numbers](varint) and its value. The numbers are the parts of its key, each
    /// XORed with the previous key's, and the value's length.
    pub fn encode(&mut self, spare: &mut Vec<u8>) -> &[u8] {
        spare.clear();
        spare.reserve(self.value_bytes + (self.entries.len() + 8) * ENTRY_OVERHEAD);
        let mut previous = self.low.parts();
        for entry in &mut self.entries {
            let (key, Entry { start, end, .. }) = (entry.key().parts(), entry);
            let [a, b, c] = std::array::from_fn(|part| key[part] ^ previous[part]);
            let value = &self.data[*start as usize..*end as usize];
            varint::write(spare, [a, b, c, value.len() as u64]);
            (*start, previous) = (spare.len() as u32, key);
            if !value.is_empty() {
                spare.extend_from_slice(value);
            }
            *end = spare.len() as u32;
        }
        std::mem::swap(&mut self.data, spare);
        &self.data
    }

    /// `None` if it is damaged.
    pub fn decode(
        low: PackedKey,
        high: PackedKey,
        row: Option<i64>,
        stored: &[u8],
    ) -> Option<Self> {
        let mut entries = VecDeque::with_capacity((stored.len() / 3).min(MAX_ENTRIES) + 1);
        let (mut previous, mut rest, mut value_bytes) = (low, stored, 0);
        while !rest.is_empty() {
            let numbers = varint::read(&mut rest)?;
            let key = PackedKey::of(std::array::from_fn(|n| previous.parts()[n] ^ numbers[n]));
            let is_next = if entries.is_empty() { low <= key } else { previous < key };
            if !is_next || key >= high {
                return None;
            }
            let start = stored.len() - rest.len();
            let length = rest.split_off(..numbers[3] as usize)?.len();
            entries.push_back(Entry::new(key, start, length));
            (previous, value_bytes) = (key, value_bytes + length);
        }
        Some(Self { low, high, row, is_dirty: false, entries, data: stored.into(), value_bytes })
    }
}

pub(super) fn damaged() -> Error {
    Error::internal("the store is damaged (a queue cannot be read); restore it from a backup")
}

#[cfg(test)]
mod tests {
    use rand::rngs::Xoshiro256PlusPlus;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn a_row_that_is_cut_or_changed_is_refused_or_read_without_a_panic() {
        let (mut chunk, mut rng) = (Chunk::default(), Xoshiro256PlusPlus::seed_from_u64(1));
        (0..20).for_each(|n| {
            chunk.put(n, PackedKey::of([n as u64, rng.random(), 7]), &[1; 300][..n * n / 2])
        });
        let stored = chunk.encode(&mut Vec::new()).to_vec();
        let decode = |stored: &[u8]| Chunk::decode(PackedKey::MIN, PackedKey::MAX, None, stored);
        assert_eq!(decode(&stored).unwrap().key(19), chunk.key(19));
        assert!(decode(&stored[..stored.len() - 1]).is_none());
        for _ in 0..5000 {
            let mut changed = stored[..rng.random_range(1..stored.len())].to_vec();
            let at = rng.random_range(0..changed.len());
            changed[at] = rng.random();
            let Some(chunk) = decode(&changed) else { continue };
            assert!(chunk.entries.iter().map(Entry::key).is_sorted());
            let values = (0..chunk.entries.len()).map(|index| chunk.value(index).len());
            assert_eq!(values.sum::<usize>(), chunk.value_bytes());
        }
    }
}

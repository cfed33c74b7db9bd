//! The keys of a [packed map](super::map).

/// Its first part tells the kinds of entries apart.
pub(super) type Key = [u64; 3];

/// A [`Key`] as two numbers, in the same order. These are passed in registers, where an array is
/// written in parts and read whole, which stalls the processor.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct PackedKey {
    pub kind: u64,
    pub rest: u128,
}

impl PackedKey {
    pub const MIN: Self = Self::of([0; 3]);
    pub const MAX: Self = Self::of([u64::MAX; 3]);

    pub const fn of([kind, second, third]: Key) -> Self {
        Self { kind, rest: (second as u128) << 64 | third as u128 }
    }

    pub fn parts(self) -> Key {
        [self.kind, (self.rest >> 64) as u64, self.rest as u64]
    }

    /// Big-endian, so that SQLite orders keys as Rust does.
    pub fn to_bytes(self) -> [u8; 24] {
        let parts = self.parts();
        std::array::from_fn(|at| parts[at / 8].to_be_bytes()[at % 8])
    }

    pub fn from_bytes(bytes: [u8; 24]) -> Self {
        Self::of(std::array::from_fn(|n| u64::from_be_bytes(bytes.as_chunks().0[n])))
    }
}

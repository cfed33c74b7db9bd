//! Group varints: four numbers, each little-endian with no leading zeros, after two bytes that
//! give their lengths. Unlike postcard's varints they take no branch for each byte.

#[inline(always)]
pub(super) fn write(out: &mut Vec<u8>, numbers: [u64; 4]) {
    let lengths = numbers.map(|number| 8 - number.leading_zeros() as u8 / 8);
    let (start, mut end) = (out.len(), 2);
    out.extend_from_slice(&[0; 34]);
    let group = &mut out[start..start + 34];
    group[..2].copy_from_slice(&[lengths[0] << 4 | lengths[1], lengths[2] << 4 | lengths[3]]);
    for (number, length) in numbers.into_iter().zip(lengths) {
        group[end..end + 8].copy_from_slice(&number.to_le_bytes());
        end += usize::from(length);
    }
    out.truncate(start + end);
}

/// Reads from the start of `bytes`, and moves that on. `None` if they end too soon.
#[inline(always)]
pub(super) fn read(bytes: &mut &[u8]) -> Option<[u64; 4]> {
    let (&[ab, cd], mut rest) = bytes.split_first_chunk()?;
    let mut numbers = [0; 4];
    for (number, length) in numbers.iter_mut().zip([ab >> 4, ab & 15, cd >> 4, cd & 15]) {
        let (own, next) = rest.split_at_checked(length.into())?;
        *number = match rest.first_chunk() {
            Some(eight) => u64::from_le_bytes(*eight) & ((1_u128 << (8 * length)) - 1) as u64,
            None => own.iter().rfold(0, |number, &byte| number << 8 | u64::from(byte)),
        };
        rest = next;
    }
    *bytes = rest;
    Some(numbers)
}

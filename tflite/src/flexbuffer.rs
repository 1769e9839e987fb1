//! The numbers in a FlexBuffer's map, which is how custom operators have their options.
//!
//! The `flexbuffers` crate panics on a damaged one.

/// The format's numbers for types.
const INT: u8 = 1;
const UINT: u8 = 2;
const FLOAT: u8 = 3;
const INDIRECT_INT: u8 = 6;
const INDIRECT_FLOAT: u8 = 8;
const MAP: u8 = 9;
const BOOL: u8 = 26;

/// Far more than an operator has options, and few enough to search one by one.
const MAX_KEYS: usize = 1024;

/// The number or `bool` under `key`, if the map has that key. The outer `None` says that the bytes are
/// not a map, or that the key has something else.
pub(crate) fn number(bytes: &[u8], key: &str) -> Option<Option<f64>> {
    let (&[packed, root_width], before) = bytes.split_last_chunk().map(|(before, last)| (last, before))?;
    let (MAP, width) = unpack(packed) else { return None };
    let values = follow(bytes, before.len().checked_sub(root_width.into())?, root_width.into())?;
    // Before the values are the offset of the keys, the width of each key's offset, and their count.
    let header = values.checked_sub(3 * width)?;
    let [key_width, count] =
        [1, 2].map(|field| usize::try_from(unsigned(bytes, header + field * width, width)?).ok());
    let (keys, key_width) = (follow(bytes, header, width)?, key_width.filter(|&width| width <= 8)?);
    let count = count.filter(|&count| count <= MAX_KEYS)?;
    for index in 0..count {
        let name = &bytes[follow(bytes, keys + index * key_width, key_width)?..];
        if name.strip_prefix(key.as_bytes()).is_some_and(|rest| rest.starts_with(&[0])) {
            let (at, packed) = (values + index * width, *bytes.get(values + count * width + index)?);
            return match unpack(packed) {
                (kind @ INDIRECT_INT..=INDIRECT_FLOAT, own) => {
                    scalar(bytes, kind - INDIRECT_INT + INT, follow(bytes, at, width)?, own)
                }
                (kind, _) => scalar(bytes, kind, at, width),
            }
            .map(Some);
        }
    }
    Some(None)
}

/// A type, and the width in bytes of what its offset leads to.
fn unpack(packed: u8) -> (u8, usize) {
    (packed >> 2, 1 << (packed & 3))
}

fn scalar(bytes: &[u8], kind: u8, at: usize, width: usize) -> Option<f64> {
    let (bits, spare) = (unsigned(bytes, at, width)?, 64 - 8 * width);
    match (kind, width) {
        (INT, _) => Some(((bits << spare) as i64 >> spare) as f64),
        (UINT | BOOL, _) => Some(bits as f64),
        (FLOAT, 4) => Some(f32::from_bits(bits as u32).into()),
        (FLOAT, 8) => Some(f64::from_bits(bits)),
        _ => None,
    }
}

fn unsigned(bytes: &[u8], at: usize, width: usize) -> Option<u64> {
    Some(bytes.get(at..)?.get(..width)?.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)))
}

/// Offsets lead backwards.
fn follow(bytes: &[u8], at: usize, width: usize) -> Option<usize> {
    at.checked_sub(unsigned(bytes, at, width)?.try_into().ok()?)
}

//! Reads and writes `.npy` files.

use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar, WriteOptions, WriterBuilder};

use super::{Array, byte_len};

const MAGIC: &[u8] = b"\x93NUMPY";
const ARCHIVE: &[u8] = b"PK";

/// Brackets inside brackets in a header. The parser's time doubles with each level; records need two a level.
const MAX_NESTING: i32 = 12;

impl Array {
    pub(crate) fn read(path: &Path) -> Result<Self> {
        let read = || Self::parse(std::fs::read(path)?);
        read().with_context(|| format!("cannot read {}", path.display()))
    }

    /// Whether a file starts as one of NumPy's does: an array, or an archive of them.
    pub(crate) fn is_numpy(file: &[u8]) -> bool {
        file.starts_with(MAGIC) || file.starts_with(ARCHIVE)
    }

    pub(crate) fn parse(mut bytes: Vec<u8>) -> Result<Self> {
        ensure!(!bytes.starts_with(ARCHIVE), "it is a `.npz` archive; save one array with `numpy.save`");
        ensure!(bytes.starts_with(MAGIC), "it is not a NumPy `.npy` file");
        let (text, data) = split(&bytes).context("its header is damaged, or longer than 64 KiB")?;
        ensure!(nesting(&text) <= MAX_NESTING, "its header nests more than {MAX_NESTING} brackets deep");
        // The parser takes every version for UTF-8, which only the third is.
        let third = [b"\x93NUMPY\x03\x00", &(text.len() as u32).to_le_bytes()[..], text.as_bytes()].concat();
        let header =
            NpyHeader::from_reader(&third[..]).context("its header is damaged, or gives fields titles")?;
        ensure!(!header.uses_pickled_array(), "it holds Python objects, not numbers");
        let (mut dtype, shape) = (header.dtype(), header.shape().to_vec());
        let item = dtype.num_bytes().filter(|&item| item > 0).context("its elements have no size")?;
        let len = byte_len(&shape, item).context("its shape is too large for this machine")?;
        if data.len() != len {
            bail!(
                "it has {} bytes of data, but the shape {shape:?} of {} needs {len}",
                data.len(),
                dtype.descr()
            );
        }
        bytes.drain(..bytes.len() - len);
        if header.order() == Order::Fortran {
            bytes = to_c_order(&bytes, &shape, item);
        }
        let mut swaps = Vec::new();
        make_little_endian(&mut dtype, 0, &mut swaps, len > 0)?;
        for (start, len, unit) in swaps {
            let fields = bytes.chunks_exact_mut(item).map(|item| &mut item[start..start + len]);
            fields.flat_map(|field| field.chunks_exact_mut(unit)).for_each(<[u8]>::reverse);
        }
        Ok(Self { dtype, shape, bytes })
    }

    pub(crate) fn write(&self, file: &mut dyn Write) -> io::Result<()> {
        let header = WriteOptions::new_header_only().dtype(self.dtype.clone()).shape(&self.shape);
        header.writer(file).write_header_only()?.write_all(&self.bytes)
    }
}

/// The header's text, and the data.
fn split(file: &[u8]) -> Option<(String, &[u8])> {
    let (version, len, rest) = match *file.get(6..)? {
        [1, 0, a, b, ref rest @ ..] => (1, [a, b], rest),
        [version @ (2 | 3), 0, a, b, 0, 0, ref rest @ ..] => (version, [a, b], rest),
        _ => return None,
    };
    let (header, data) = rest.split_at_checked(u16::from_le_bytes(len).into())?;
    let latin_1 = || header.iter().copied().map(char::from).collect();
    Some((if version == 3 { str::from_utf8(header).ok()?.into() } else { latin_1() }, data))
}

/// The deepest nesting of brackets outside the quoted names.
fn nesting(header: &str) -> i32 {
    let (mut chars, mut quote, mut depth, mut deepest) = (header.chars(), None, 0, 0);
    while let Some(c) = chars.next() {
        match (quote, c) {
            (Some(_), '\\') => _ = chars.next(),
            (Some(_), _) => quote = quote.filter(|&open| open != c),
            (None, '\'' | '"') => quote = Some(c),
            (None, '(' | '[' | '{') => depth += 1,
            (None, ')' | ']' | '}') => depth = (depth - 1).max(0),
            (None, _) => {}
        }
        deepest = deepest.max(depth);
    }
    deepest
}

fn to_c_order(fortran: &[u8], shape: &[u64], item: usize) -> Vec<u8> {
    let mut ordered = Vec::with_capacity(fortran.len());
    for index in 0..fortran.len() / item {
        // The last axis is the least significant digit of a C index, and the most significant of a Fortran one.
        let digits = |(rest, place): (usize, usize), &len: &u64| {
            (rest / len as usize, place * len as usize + rest % len as usize)
        };
        let (_, place) = shape.iter().rev().fold((index, 0), digits);
        ordered.extend_from_slice(&fortran[place * item..][..item]);
    }
    ordered
}

/// Lists the big-endian fields of an item at `start`, each as its offset, its length and the unit to reverse.
/// Without `has_items`, nothing bounds the sizes in `dtype`, and there is nothing to list.
fn make_little_endian(
    dtype: &mut DType,
    start: usize,
    swaps: &mut Vec<(usize, usize, usize)>,
    has_items: bool,
) -> Result<()> {
    let size = |dtype: &DType| dtype.num_bytes().unwrap_or(0);
    let len = size(dtype);
    match dtype {
        DType::Plain(plain) if plain.endianness() == Endianness::Big => {
            let unit = match plain.type_char() {
                TypeChar::Complex => len / 2,
                TypeChar::UnicodeStr => 4,
                TypeChar::ByteStr | TypeChar::RawData => 1,
                _ => len,
            };
            swaps.push((start, len, unit.max(1)));
            *plain = plain.to_string().replace('>', "<").parse()?;
        }
        DType::Plain(_) => {}
        DType::Array(count, inner) => {
            let (mut first, stride) = (Vec::new(), size(inner));
            make_little_endian(inner, start, &mut first, has_items)?;
            if has_items && len > 0 && !first.is_empty() {
                for step in (0..*count as usize).map(|n| n * stride) {
                    swaps.extend(first.iter().map(|&(at, len, unit)| (at + step, len, unit)));
                }
            }
        }
        DType::Record(fields) => {
            let mut start = start;
            for field in fields {
                make_little_endian(&mut field.dtype, start, swaps, has_items)?;
                start += size(&field.dtype);
            }
        }
    }
    Ok(())
}

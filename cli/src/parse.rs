//! Parsers for the values of flags.

use std::path::Path;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use kernlet::{Board, ElementType};

use crate::array::ELEMENTS;

/// Whether a path ends in this extension, in either case.
pub(crate) fn has_extension(path: &Path, wanted: &str) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
}

/// `KEY=VALUE`, split at the first `=`.
pub(crate) fn pair<T: From<String>>(text: &str) -> Result<(String, T), String> {
    match text.split_once('=') {
        Some((key, value)) if !key.trim().is_empty() && !value.is_empty() => {
            Ok((key.trim().into(), value.to_owned().into()))
        }
        _ => Err("it needs a name, `=` and a value".into()),
    }
}

/// The type and shape of an array of zeros.
#[derive(Clone)]
pub(crate) struct Zeros {
    pub element: ElementType,
    pub shape: Vec<u64>,
}

/// `B=f32:64x64`.
pub(crate) fn zeros(text: &str) -> Result<(String, Zeros), String> {
    let (binding, value) = pair::<String>(text)?;
    let (name, shape) = value.split_once(':').ok_or("it needs a type and a shape, as in `f32:64x64`")?;
    let element = ELEMENTS.into_iter().find(|element| element.to_string().eq_ignore_ascii_case(name.trim()));
    let known = || ELEMENTS.map(|element| element.to_string()).join(" ");
    let element = element.ok_or_else(|| format!("`{name}` is not one of the types {}", known()))?;
    Ok((binding, Zeros { element, shape: numbers(shape)? }))
}

/// `1x64x64x3`.
pub(crate) fn shape(text: &str) -> Result<Box<[usize]>, String> {
    numbers(text).map(Vec::into_boxed_slice)
}

fn numbers<T: std::str::FromStr>(text: &str) -> Result<Vec<T>, String> {
    let number = |part: &str| part.trim().parse().map_err(|_| format!("`{part}` is not a count"));
    text.split(['x', 'X', ',']).map(number).collect()
}

/// `X[,Y[,Z]]`.
pub(crate) fn groups(text: &str) -> Result<[usize; 3], String> {
    match numbers(text)?[..] {
        [x] => Ok([x, 1, 1]),
        [x, y] => Ok([x, y, 1]),
        [x, y, z] => Ok([x, y, z]),
        _ => Err("a grid has at most three axes".into()),
    }
}

/// A global invocation id: `X[,Y[,Z]]`.
pub(crate) fn invocation(text: &str) -> Result<[u32; 3], String> {
    match numbers(text.trim_matches(['(', ')']))?[..] {
        [x] => Ok([x, 0, 0]),
        [x, y] => Ok([x, y, 0]),
        [x, y, z] => Ok([x, y, z]),
        _ => Err("an invocation has at most three axes".into()),
    }
}

/// A count of bytes, perhaps with `K`, `M` or `G` for powers of 1024.
pub(crate) fn bytes(text: &str) -> Result<usize, String> {
    let (digits, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let shift = match &*unit.trim().to_ascii_lowercase() {
        "" => Some(0),
        "k" | "kib" => Some(10),
        "m" | "mib" => Some(20),
        "g" | "gib" => Some(30),
        _ => None,
    };
    let bytes =
        digits.parse::<usize>().ok().zip(shift).and_then(|(count, shift)| count.checked_mul(1 << shift));
    bytes.ok_or_else(|| "it needs a count of bytes, as in `65536`, `64K` or `16MiB`".into())
}

pub(crate) fn board() -> impl TypedValueParser<Value = Board> {
    PossibleValuesParser::new(Board::ALL.iter().map(|board| board.name))
        .try_map(|name| Board::named(&name).ok_or("no such board"))
}

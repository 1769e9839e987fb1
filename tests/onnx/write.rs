//! Writes small ONNX files, field by field.

use prost::encoding::{self, encode_varint};

pub(crate) const FLOAT: u64 = 1;
pub(crate) const INT64: u64 = 7;

pub(crate) fn field(tag: u32, body: impl AsRef<[u8]>) -> Vec<u8> {
    let mut bytes = Vec::new();
    encoding::bytes::encode(tag, &body.as_ref().to_vec(), &mut bytes);
    bytes
}

pub(crate) fn number(tag: u64, value: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    [tag << 3, value].into_iter().for_each(|number| encode_varint(number, &mut bytes));
    bytes
}

/// The field of a graph. The names of its inputs and its outputs have spaces between them.
pub(crate) fn node(operator: &str, inputs: &str, outputs: &str, attributes: &[Vec<u8>]) -> Vec<u8> {
    let names =
        |tag, list: &str| list.split_whitespace().flat_map(|name| field(tag, name)).collect::<Vec<_>>();
    field(1, [names(1, inputs), names(2, outputs), field(4, operator), attributes.concat()].concat())
}

pub(crate) fn integer(name: &str, value: i64) -> Vec<u8> {
    field(5, [field(1, name), number(3, value as u64)].concat())
}

pub(crate) fn integers(name: &str, values: &[i64]) -> Vec<u8> {
    field(5, [field(1, name), values.iter().flat_map(|&value| number(8, value as u64)).collect()].concat())
}

pub(crate) fn subgraph(name: &str, parts: &[Vec<u8>]) -> Vec<u8> {
    field(5, [field(1, name), field(6, parts.concat())].concat())
}

/// An initialiser, whose `data` is fields of its own.
pub(crate) fn stored(name: &str, data_type: u64, shape: &[usize], data: Vec<u8>) -> Vec<u8> {
    let shape = shape.iter().flat_map(|&extent| number(1, extent as u64)).collect();
    field(5, [shape, number(2, data_type), field(8, name), data].concat())
}

pub(crate) fn floats(name: &str, shape: &[usize], elements: &[f32]) -> Vec<u8> {
    stored(name, FLOAT, shape, field(9, bytemuck::cast_slice(elements)))
}

pub(crate) fn list(name: &str, elements: &[i64]) -> Vec<u8> {
    stored(name, INT64, &[elements.len()], field(9, bytemuck::cast_slice(elements)))
}

/// Its shape has numbers and names, with spaces between them.
pub(crate) fn input(name: &str, data_type: u64, shape: &str) -> Vec<u8> {
    let extent = |text: &str| field(1, text.parse().map_or(field(2, text), |extent| number(1, extent)));
    let shape: Vec<u8> = shape.split_whitespace().flat_map(extent).collect();
    field(11, [field(1, name), field(2, field(1, [number(1, data_type), field(2, shape)].concat()))].concat())
}

pub(crate) fn output(name: &str) -> Vec<u8> {
    field(12, field(1, name))
}

pub(crate) fn model(parts: &[Vec<u8>]) -> Vec<u8> {
    [number(1, 10), field(7, parts.concat()), field(8, number(2, 20))].concat()
}

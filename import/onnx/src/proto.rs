//! The fields of ONNX's messages that the importer reads.
//!
//! A message within another stays as its bytes until [`parse`] is given it. So nothing is copied, and a file of many empty
//! messages cannot swell in memory.

use std::io;

use prost::Message;
pub(crate) use prost::bytes::Bytes;
use prost::encoding::{DecodeContext, decode_key, skip_field};

use crate::Error;

/// Protobuf's own limit. Larger models keep their weights in external data.
const MAX_BYTES: u64 = i32::MAX as u64;
const MAX_FIELDS: usize = 1 << 20;

pub(crate) fn check_size(bytes: u64) -> io::Result<()> {
    if bytes > MAX_BYTES { Err(io::Error::other("an ONNX file has less than 2 GiB")) } else { Ok(()) }
}

pub(crate) fn parse<T: Message + Default>(bytes: &Bytes) -> Result<T, Error> {
    let (mut rest, damaged) = (&bytes[..], |error: prost::DecodeError| Error::Damaged(error.to_string()));
    for _ in 0..MAX_FIELDS {
        if rest.is_empty() {
            return T::decode(bytes.clone()).map_err(damaged);
        }
        let (tag, wire_type) = decode_key(&mut rest).map_err(damaged)?;
        skip_field(wire_type, tag, &mut rest, DecodeContext::default()).map_err(damaged)?;
    }
    Err(Error::Damaged(format!("a message has {MAX_FIELDS} fields or more")))
}

#[derive(Message)]
pub(crate) struct Model {
    #[prost(bytes = "bytes", optional, tag = "7")]
    pub graph: Option<Bytes>,
    #[prost(bytes = "bytes", repeated, tag = "8")]
    pub operator_sets: Vec<Bytes>,
    #[prost(bytes = "bytes", repeated, tag = "25")]
    pub functions: Vec<Bytes>,
}

#[derive(Message)]
pub(crate) struct OperatorSet {
    #[prost(string, tag = "1")]
    pub domain: String,
    #[prost(int64, tag = "2")]
    pub version: i64,
}

#[derive(Message)]
pub(crate) struct Graph {
    #[prost(bytes = "bytes", repeated, tag = "1")]
    pub nodes: Vec<Bytes>,
    #[prost(bytes = "bytes", repeated, tag = "5")]
    pub initialisers: Vec<Bytes>,
    #[prost(bytes = "bytes", repeated, tag = "11")]
    pub inputs: Vec<Bytes>,
    #[prost(bytes = "bytes", repeated, tag = "12")]
    pub outputs: Vec<Bytes>,
    #[prost(bytes = "bytes", optional, tag = "15")]
    pub sparse_initialiser: Option<Bytes>,
}

#[derive(Message)]
pub(crate) struct Function {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(string, repeated, tag = "4")]
    pub inputs: Vec<String>,
    #[prost(string, repeated, tag = "5")]
    pub outputs: Vec<String>,
    #[prost(bytes = "bytes", repeated, tag = "7")]
    pub nodes: Vec<Bytes>,
    #[prost(string, tag = "10")]
    pub domain: String,
    #[prost(bytes = "bytes", repeated, tag = "11")]
    pub defaults: Vec<Bytes>,
    #[prost(string, tag = "13")]
    pub overload: String,
}

#[derive(Message)]
pub(crate) struct Node {
    #[prost(string, repeated, tag = "1")]
    pub inputs: Vec<String>,
    #[prost(string, repeated, tag = "2")]
    pub outputs: Vec<String>,
    #[prost(string, tag = "3")]
    pub name: String,
    #[prost(string, tag = "4")]
    pub operator: String,
    #[prost(bytes = "bytes", repeated, tag = "5")]
    pub attributes: Vec<Bytes>,
    #[prost(string, tag = "7")]
    pub domain: String,
    #[prost(string, tag = "8")]
    pub overload: String,
}

#[derive(Clone, Message)]
pub(crate) struct Attribute {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(float, tag = "2")]
    pub float: f32,
    #[prost(int64, tag = "3")]
    pub integer: i64,
    #[prost(string, tag = "4")]
    pub text: String,
    #[prost(bytes = "bytes", tag = "5")]
    pub tensor: Bytes,
    #[prost(bytes = "bytes", tag = "6")]
    pub graph: Bytes,
    #[prost(float, repeated, tag = "7")]
    pub floats: Vec<f32>,
    #[prost(int64, repeated, tag = "8")]
    pub integers: Vec<i64>,
    #[prost(string, repeated, tag = "9")]
    pub texts: Vec<String>,
    /// In a function, the attribute of its caller that it stands for.
    #[prost(string, tag = "21")]
    pub reference: String,
}

#[derive(Message)]
pub(crate) struct Tensor {
    #[prost(int64, repeated, tag = "1")]
    pub shape: Vec<i64>,
    #[prost(int64, tag = "2")]
    pub data_type: i64,
    #[prost(float, repeated, tag = "4")]
    pub floats: Vec<f32>,
    /// Also narrower integers, and the bits of halves.
    #[prost(int32, repeated, tag = "5")]
    pub int32s: Vec<i32>,
    #[prost(int64, repeated, tag = "7")]
    pub int64s: Vec<i64>,
    #[prost(string, tag = "8")]
    pub name: String,
    #[prost(bytes = "bytes", optional, tag = "9")]
    pub raw: Option<Bytes>,
    #[prost(double, repeated, tag = "10")]
    pub doubles: Vec<f64>,
    /// Also `uint32`.
    #[prost(uint64, repeated, tag = "11")]
    pub uint64s: Vec<u64>,
    #[prost(bytes = "bytes", repeated, tag = "13")]
    pub external: Vec<Bytes>,
    #[prost(bool, tag = "14")]
    pub is_external: bool,
}

/// A key and a value that say where external data is.
#[derive(Message)]
pub(crate) struct Entry {
    #[prost(string, tag = "1")]
    pub key: String,
    #[prost(string, tag = "2")]
    pub value: String,
}

#[derive(Message)]
pub(crate) struct ValueInfo {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(bytes = "bytes", tag = "2")]
    pub ty: Bytes,
}

/// Sequences, maps and optionals have no `tensor`.
#[derive(Message)]
pub(crate) struct Type {
    #[prost(bytes = "bytes", tag = "1")]
    pub tensor: Bytes,
}

#[derive(Message)]
pub(crate) struct TensorType {
    #[prost(int64, tag = "1")]
    pub data_type: i64,
    #[prost(bytes = "bytes", optional, tag = "2")]
    pub shape: Option<Bytes>,
}

#[derive(Message)]
pub(crate) struct Shape {
    #[prost(bytes = "bytes", repeated, tag = "1")]
    pub dimensions: Vec<Bytes>,
}

#[derive(Message)]
pub(crate) struct Dimension {
    #[prost(int64, optional, tag = "1")]
    pub extent: Option<i64>,
    #[prost(string, tag = "2")]
    pub name: String,
}

//! What a variable or an expression holds.

use std::fmt;

use kernlet_core::bytecode::map::Scalar;
use kernlet_soft::watch::{Dispatch, printable};

use crate::f16;

/// The value of a variable or an expression. It displays as gdb would show it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Value {
    /// A truth value.
    Bool(bool),
    /// An integer of any width and sign, if an `i64` holds it.
    Int(i64),
    /// A float of any width, or a number in fixed point.
    Float(f64),
    /// A vector, an array, or the columns of a matrix.
    #[non_exhaustive]
    Array {
        /// The first elements: as many as leave the whole value with at most 1,024 scalars.
        items: Vec<Value>,
        /// How many there are.
        len: usize,
    },
    /// The members of a struct.
    Struct(Vec<(String, Value)>),
    /// A `u64` that no `i64` holds.
    Unsigned(u64),
}

impl Value {
    /// Reads the low bits of a word.
    pub(super) fn scalar(bits: u32, scalar: &Scalar, dispatch: &Dispatch) -> Self {
        let unused = 32 - u32::from(scalar.bits.clamp(1, 32));
        match (scalar.bits, scalar.encoding, dispatch.format) {
            (1, ..) => Self::Bool(bits != 0),
            (16, Some(_), _) => Self::Float(f16::from_bits(bits as u16).into()),
            (_, Some(encoding), Some(format)) if dispatch.is_fixed(encoding) => {
                Self::Float(f64::from(bits as i32) / f64::from(format.one()))
            }
            (_, Some(_), _) => Self::Float(f32::from_bits(bits).into()),
            _ if scalar.signed => Self::Int(((bits << unused) as i32 >> unused).into()),
            _ => Self::Int((bits << unused >> unused).into()),
        }
    }

    pub(super) fn vector(ids: [u32; 3]) -> Self {
        Self::Array { items: ids.map(|id| Self::Int(id.into())).into(), len: 3 }
    }
}

/// A NaN equals a NaN, since the question is whether a variable has changed.
impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Bool(a), Self::Bool(b)) => a == b,
            (Self::Int(a), Self::Int(b)) => a == b,
            (Self::Unsigned(a), Self::Unsigned(b)) => a == b,
            (Self::Float(a), Self::Float(b)) => a == b || (a.is_nan() && b.is_nan()),
            (Self::Array { items: a, len: m }, Self::Array { items: b, len: n }) => (a, m) == (b, n),
            (Self::Struct(a), Self::Struct(b)) => a == b,
            _ => false,
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts: Vec<_> = match self {
            Self::Bool(truth) => return write!(f, "{truth}"),
            Self::Int(number) => return write!(f, "{number}"),
            Self::Unsigned(number) => return write!(f, "{number}"),
            Self::Float(number) => return write!(f, "{:?}", *number as f32),
            Self::Array { items, len } => {
                let runs = items.chunk_by(|a, b| a == b).flat_map(|run| match run.len() {
                    count @ 10.. => vec![format!("{} <repeats {count} times>", run[0])],
                    _ => run.iter().map(Self::to_string).collect(),
                });
                runs.chain((items.len() < *len).then(|| format!("... <{len} in all>"))).collect()
            }
            Self::Struct(members) => {
                members.iter().map(|(name, value)| format!("{} = {value}", printable(name))).collect()
            }
        };
        write!(f, "{{{}}}", parts.join(", "))
    }
}

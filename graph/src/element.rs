//! What a tensor's elements are stored as.

use half::f16;
use kernlet_core::ElementType;

use crate::scalar::{Interval, Type};

/// What a tensor's elements are stored as.
///
/// An [`Expr`](crate::Expr) computes in `bool`, `i32`, `u32` or `f32`. It reads an element as the one of those that
/// is named here, and a narrow integer keeps only the low bits of what is stored in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Element {
    /// One byte, which is 0 for false. Read as `bool`.
    Bool,
    /// Read as `i32`.
    I8,
    /// Read as `i32`.
    U8,
    /// Read as `i32`.
    I16,
    /// Read as `i32`.
    I32,
    /// Read as `u32`.
    U32,
    /// For indices. Read as the nearest `i32`.
    I64,
    /// Read as `f32`.
    F16,
    /// Read as `f32`.
    F32,
    /// An `i32` with this many fraction bits, up to 31, as [`kernlet_core::Fixed`] holds it. Read as the nearest `f32`.
    ///
    /// What is stored is rounded to nearest and saturates. A map that only copies elements keeps all their bits.
    Fixed(u8),
}

impl Element {
    /// The type of a device's tensor that holds it.
    pub const fn stored(self) -> ElementType {
        match self {
            Self::Bool | Self::U8 => ElementType::U8,
            Self::I8 => ElementType::I8,
            Self::I16 => ElementType::I16,
            Self::I32 => ElementType::I32,
            Self::U32 => ElementType::U32,
            Self::I64 => ElementType::I64,
            Self::F16 => ElementType::F16,
            Self::F32 => ElementType::F32,
            Self::Fixed(fraction_bits) => ElementType::Fixed(fraction_bits),
        }
    }

    /// In bytes.
    pub const fn size(self) -> usize {
        self.stored().size()
    }

    /// Whether it is `F16` or `F32`.
    pub const fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::F32)
    }

    /// What a node and a formula take it for. Fixed point is converted by the expressions that load and store it.
    pub(crate) const fn raw(self) -> Self {
        if let Self::Fixed(_) = self { Self::I32 } else { self }
    }

    /// How many share a 32-bit word, and so one invocation.
    pub(crate) const fn lanes(self) -> usize {
        4usize.div_ceil(self.size())
    }

    pub(crate) const fn ty(self) -> Type {
        match self {
            Self::Bool => Type::Bool,
            Self::U32 => Type::U32,
            Self::F16 | Self::F32 | Self::Fixed(_) => Type::F32,
            _ => Type::I32,
        }
    }

    /// The element that holds any value of a type.
    pub(crate) const fn holding(ty: Type) -> Self {
        match ty {
            Type::Bool => Self::Bool,
            Type::I32 => Self::I32,
            Type::U32 => Self::U32,
            Type::F32 => Self::F32,
        }
    }

    pub(crate) fn interval(self) -> Interval {
        match self {
            Self::I8 => Interval::new(i8::MIN, i8::MAX),
            Self::U8 => Interval::new(u8::MIN, u8::MAX),
            Self::I16 => Interval::new(i16::MIN, i16::MAX),
            _ => self.ty().interval(),
        }
    }

    /// The bits of the element at `index`, as its type has them.
    pub(crate) fn load(self, bytes: &[u8], index: usize) -> u32 {
        match self {
            Self::Bool => u32::from(bytes[index] != 0),
            Self::I8 => bytes[index] as i8 as u32,
            Self::U8 => bytes[index].into(),
            Self::I16 => i16::from_le_bytes(bytes.as_chunks().0[index]) as u32,
            Self::F16 => f16::from_le_bytes(bytes.as_chunks().0[index]).to_f32().to_bits(),
            Self::I64 => {
                i64::from_le_bytes(bytes.as_chunks().0[index]).clamp(i32::MIN.into(), i32::MAX.into()) as u32
            }
            _ => u32::from_le_bytes(bytes.as_chunks().0[index]),
        }
    }

    /// Appends the element that has these bits in its type.
    pub(crate) fn store(self, bytes: &mut Vec<u8>, bits: u32) {
        match self {
            Self::F16 => bytes.extend(f16::from_f32(f32::from_bits(bits)).to_le_bytes()),
            _ => bytes.extend_from_slice(&i64::from(bits as i32).to_le_bytes()[..self.size()]),
        }
    }
}

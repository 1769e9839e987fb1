//! An element of any type, as a number that loses nothing of it.

use std::fmt;

use crate::{Element, ElementType, f16};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Number {
    Int(i128),
    /// With the type that decides how many digits tell it from its neighbours.
    Float(f64, ElementType),
}

impl Number {
    pub(super) fn of<T: Element>(element: &T) -> Self {
        let mut bytes = [0; 8];
        bytes[..size_of::<T>()].copy_from_slice(bytemuck::bytes_of(element));
        let (bits, unused) = (u64::from_le_bytes(bytes), 64 - 8 * size_of::<T>());
        let float = match T::TYPE {
            ElementType::F16 => f16::from_bits(bits as u16).into(),
            ElementType::F32 => f32::from_bits(bits as u32).into(),
            ElementType::F64 => f64::from_bits(bits),
            ElementType::Fixed(fraction) => f64::from(bits as i32) / 2f64.powi(fraction.into()),
            ElementType::U8 | ElementType::U16 | ElementType::U32 | ElementType::U64 => {
                return Self::Int(bits.into());
            }
            _ => return Self::Int(((bits << unused) as i64 >> unused).into()),
        };
        Self::Float(float, T::TYPE)
    }

    pub(super) fn real(self) -> f64 {
        match self {
            Self::Int(number) => number as f64,
            Self::Float(number, _) => number,
        }
    }

    /// The float with the fewest digits that its type rounds to this one.
    pub(super) fn shortest(self) -> f64 {
        let rounds_back = |candidate: &f64| match self {
            Self::Float(number, ElementType::F16) => f64::from(f16::from_f64(*candidate)) == number,
            Self::Float(number, ElementType::F32) => f64::from(*candidate as f32) == number,
            _ => false,
        };
        let mut candidates = (0..9).filter_map(|digits| format!("{:.digits$e}", self.real()).parse().ok());
        candidates.find(rounds_back).unwrap_or(self.real())
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(number) => write!(f, "{number}"),
            Self::Float(..) => write!(f, "{:?}", self.shortest()),
        }
    }
}

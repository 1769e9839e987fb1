//! Computes the primitives that have one exact result, for constant folding.

use half::f16;

use super::{Arithmetic, Binary, Unary};

/// The greatest `f32` values that fit an `i32` and a `u32`.
pub(crate) const SIGNED_LIMIT: f32 = 2_147_483_520.0;
pub(crate) const UNSIGNED_LIMIT: f32 = 4_294_967_040.0;

impl Unary {
    /// The result's bits, unless they depend on the backend or on the fixed-point format.
    pub(crate) fn evaluate(self, a: u32, arithmetic: Arithmetic) -> Option<u32> {
        let x = f32::from_bits(a);
        Some(match self {
            Self::Not => !a,
            Self::LeadingZeros => a.leading_zeros(),
            Self::CountOnes => a.count_ones(),
            Self::ReverseBits => a.reverse_bits(),
            Self::HalfToSingle => f16::from_bits(a as u16).to_f32().to_bits(),
            Self::SingleToHalf => f16::from_f32(x).to_bits().into(),
            Self::ToBits | Self::FromBits => a,
            _ if arithmetic == Arithmetic::Fixed => return None,
            Self::FloatToSigned => x.clamp(i32::MIN as f32, SIGNED_LIMIT) as i32 as u32,
            Self::FloatToUnsigned => x.clamp(0.0, UNSIGNED_LIMIT) as u32,
            Self::SignedToFloat => (a as i32 as f32).to_bits(),
            Self::UnsignedToFloat => (a as f32).to_bits(),
            Self::FNeg => (-x).to_bits(),
            Self::FAbs => x.abs().to_bits(),
            Self::Floor => x.floor().to_bits(),
            Self::Ceil => x.ceil().to_bits(),
            Self::Trunc => x.trunc().to_bits(),
            Self::RoundEven => x.round_ties_even().to_bits(),
            Self::Sqrt if x >= 0.0 => x.sqrt().to_bits(),
            _ => return None,
        })
    }
}

impl Binary {
    /// The result's bits, unless they depend on the backend or on the fixed-point format.
    pub(crate) fn evaluate(self, a: u32, b: u32, arithmetic: Arithmetic) -> Option<u32> {
        let (i, j) = (a as i32, b as i32);
        let (x, y) = (f32::from_bits(a), f32::from_bits(b));
        let truth = |holds| if holds { u32::MAX } else { 0 };
        // The bits of a NaN differ between hosts, and a package must not.
        let number = |result: f32| (!result.is_nan()).then_some(result.to_bits());
        let bytes = a.to_le_bytes().into_iter().zip(b.to_le_bytes());
        Some(match self {
            Self::Add => a.wrapping_add(b),
            Self::Sub => a.wrapping_sub(b),
            Self::Mul => a.wrapping_mul(b),
            Self::UMulHigh => ((u64::from(a) * u64::from(b)) >> 32) as u32,
            Self::UDiv => a.checked_div(b).unwrap_or(a),
            Self::SDiv => i.checked_div(j).unwrap_or(i) as u32,
            Self::URem => a.checked_rem(b).unwrap_or(0),
            Self::SRem => i.checked_rem(j).unwrap_or(0) as u32,
            Self::And => a & b,
            Self::Or => a | b,
            Self::Xor => a ^ b,
            Self::Shl => a.wrapping_shl(b),
            Self::UShr => a.wrapping_shr(b),
            Self::SShr => i.wrapping_shr(b) as u32,
            Self::UMin => a.min(b),
            Self::UMax => a.max(b),
            Self::SMin => i.min(j) as u32,
            Self::SMax => i.max(j) as u32,
            Self::UDot4 => bytes.map(|(p, q)| u32::from(p) * u32::from(q)).sum(),
            Self::SDot4 => bytes.map(|(p, q)| i32::from(p as i8) * i32::from(q as i8)).sum::<i32>() as u32,
            Self::Eq => truth(a == b),
            Self::Ne => truth(a != b),
            Self::ULt => truth(a < b),
            Self::ULe => truth(a <= b),
            Self::SLt => truth(i < j),
            Self::SLe => truth(i <= j),
            _ if arithmetic == Arithmetic::Fixed => return None,
            Self::FAdd => number(x + y)?,
            Self::FSub => number(x - y)?,
            Self::FMul => number(x * y)?,
            Self::FDiv => number(x / y)?,
            Self::FEq => truth(x == y),
            Self::FNe => truth(x != y),
            Self::FLt => truth(x < y),
            Self::FLe => truth(x <= y),
            Self::FRem | Self::FMin | Self::FMax | Self::Pow | Self::Atan2 | Self::Hypot => return None,
        })
    }
}

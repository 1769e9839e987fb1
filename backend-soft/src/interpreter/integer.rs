//! The operations that are the same in every arithmetic.
#![allow(unsafe_code, reason = "the lane macros call unsafe loops")]

use kernlet_core::bytecode::Opcode;

use super::isa::Isa;
use super::lanes::{Loop, called, inlined, rare};
use crate::fixed::{f16_to_f32_bits, f32_to_f16_bits};
use crate::math;

/// The loop of an integer operation. Any other opcode gets that of `Move`.
pub(super) const fn operation<I: Isa>(opcode: Opcode) -> Loop {
    match opcode {
        Opcode::Select => inlined!(I, u32, |a, b, c| if a != 0 { b } else { c }),
        Opcode::MulAdd => inlined!(I, u32, |a, b, c| a.wrapping_mul(b).wrapping_add(c)),
        Opcode::Not => rare!(I, u32, |a| !a),
        Opcode::LeadingZeros => rare!(I, u32, |a| a.leading_zeros()),
        Opcode::CountOnes => rare!(I, u32, |a| a.count_ones()),
        Opcode::ReverseBits => rare!(I, u32, |a| a.reverse_bits()),
        Opcode::HalfToSingle if I::WIDTH > 1 => inlined!(I, u32, |a| math::half_to_single(a)),
        Opcode::SingleToHalf if I::WIDTH > 1 => inlined!(I, u32, |a| math::single_to_half(a)),
        Opcode::HalfToSingle => called!(I, u32, |a| f16_to_f32_bits(a as u16)),
        Opcode::SingleToHalf => called!(I, u32, |a| u32::from(f32_to_f16_bits(a))),
        Opcode::Add => inlined!(I, u32, |a, b| a.wrapping_add(b)),
        Opcode::Sub => inlined!(I, u32, |a, b| a.wrapping_sub(b)),
        Opcode::Mul => inlined!(I, u32, |a, b| a.wrapping_mul(b)),
        Opcode::UMulHigh => rare!(I, u32, |a, b| ((u64::from(a) * u64::from(b)) >> 32) as u32),
        Opcode::UDiv => rare!(I, u32, |a, b| quotient::<I>(a, b)),
        Opcode::SDiv => rare!(I, i32, |a, b| signed_quotient::<I>(a, b)),
        Opcode::URem => {
            rare!(I, u32, |a, b| a.wrapping_sub(quotient::<I>(a, b).wrapping_mul(b | u32::from(b == 0))))
        }
        Opcode::SRem => rare!(I, i32, |a, b| {
            a.wrapping_sub(signed_quotient::<I>(a, b).wrapping_mul(b | i32::from(b == 0)))
        }),
        Opcode::And => inlined!(I, u32, |a, b| a & b),
        Opcode::Or => inlined!(I, u32, |a, b| a | b),
        Opcode::Xor => inlined!(I, u32, |a, b| a ^ b),
        Opcode::Shl => inlined!(I, u32, |a, b| a.wrapping_shl(b)),
        Opcode::UShr => inlined!(I, u32, |a, b| a.wrapping_shr(b)),
        Opcode::SShr => inlined!(I, i32, |a, b| a.wrapping_shr(b as u32)),
        Opcode::UMin => inlined!(I, u32, |a, b| a.min(b)),
        Opcode::UMax => inlined!(I, u32, |a, b| a.max(b)),
        Opcode::SMin => inlined!(I, i32, |a, b| a.min(b)),
        Opcode::SMax => inlined!(I, i32, |a, b| a.max(b)),
        Opcode::UDot4 => rare!(I, u32, |a, b| {
            let product = |shift: u32| (a >> shift & 0xff) * (b >> shift & 0xff);
            product(0) + product(8) + product(16) + product(24)
        }),
        Opcode::SDot4 => inlined!(I, i32, |a, b| {
            let product = |shift: u32| (a << shift >> 24) * (b << shift >> 24);
            product(0) + product(8) + product(16) + product(24)
        }),
        Opcode::Bound => rare!(I, u32, |a, b| a.min(b.wrapping_sub(1))),
        Opcode::Eq => inlined!(I, u32, |a, b| a == b),
        Opcode::Ne => inlined!(I, u32, |a, b| a != b),
        Opcode::ULt => inlined!(I, u32, |a, b| a < b),
        Opcode::ULe => inlined!(I, u32, |a, b| a <= b),
        Opcode::SLt => inlined!(I, i32, |a, b| a < b),
        Opcode::SLe => inlined!(I, i32, |a, b| a <= b),
        _ => inlined!(I, u32, |a| a),
    }
}

/// `a / b`, or `a` if `b` is 0.
#[inline(always)]
fn quotient<I: Isa>(a: u32, b: u32) -> u32 {
    if I::WIDTH == 1 { a.checked_div(b).unwrap_or(a) } else { crate::math::quotient(a, b) }
}

/// `a / b`, or `a` if `b` is 0 or the quotient overflows.
#[inline(always)]
fn signed_quotient<I: Isa>(a: i32, b: i32) -> i32 {
    if I::WIDTH == 1 { a.checked_div(b).unwrap_or(a) } else { crate::math::signed_quotient(a, b) }
}

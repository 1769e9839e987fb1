//! The float operations in fixed point.
#![allow(unsafe_code, reason = "the lane macros call unsafe loops")]

use kernlet_core::bytecode::Opcode;

use super::isa::Isa;
use super::lanes::{Loop, Table, called, inlined, rare, table};
use super::{Arithmetic, integer};
use crate::FixedPoint;
use crate::fixed::Format;

impl Arithmetic for FixedPoint {
    fn table<I: Isa>() -> &'static Table {
        table!(operation::<I>)
    }

    fn split(self) -> Format {
        self.0
    }
}

const fn operation<I: Isa>(opcode: Opcode) -> Loop {
    match opcode {
        // The product saturates by itself, so that fusing two instructions never changes a result.
        Opcode::FMulAdd => inlined!(I, i32, [q] | a, b, c | q.add(q.mul(a, b), c)),
        Opcode::FAdd => inlined!(I, i32, [q] | a, b | q.add(a, b)),
        Opcode::FSub => inlined!(I, i32, [q] | a, b | q.sub(a, b)),
        Opcode::FMul => inlined!(I, i32, [q] | a, b | q.mul(a, b)),
        Opcode::FDiv => called!(I, i32, [q] | a, b | q.div(a, b)),
        Opcode::FRem => called!(I, i32, [q] | a, b | q.rem(a, b)),
        Opcode::FMin => integer::operation::<I>(Opcode::SMin),
        Opcode::FMax => integer::operation::<I>(Opcode::SMax),
        Opcode::Pow => called!(I, i32, [q] | a, b | q.pow(a, b)),
        Opcode::Atan2 => called!(I, i32, [q] | a, b | q.atan2(a, b)),
        Opcode::Hypot => called!(I, i32, [q] | a, b | q.hypot(a, b)),
        Opcode::FEq => integer::operation::<I>(Opcode::Eq),
        Opcode::FNe => integer::operation::<I>(Opcode::Ne),
        Opcode::FLt => integer::operation::<I>(Opcode::SLt),
        Opcode::FLe => integer::operation::<I>(Opcode::SLe),
        Opcode::Decode => inlined!(I, u32, [q] | a | q.from_f32_bits(a)),
        Opcode::Encode => inlined!(I, i32, [q] | a | q.to_f32_bits(a)),
        Opcode::FloatToSigned => rare!(I, i32, [q] | a | q.to_i32(a)),
        Opcode::FloatToUnsigned => rare!(I, i32, [q] | a | q.to_u32(a)),
        Opcode::SignedToFloat => rare!(I, i32, [q] | a | q.from_i32(a)),
        Opcode::UnsignedToFloat => rare!(I, u32, [q] | a | q.from_u32(a)),
        Opcode::FNeg => rare!(I, i32, [q] | a | q.neg(a)),
        Opcode::FAbs => rare!(I, i32, [q] | a | q.abs(a)),
        Opcode::Floor => rare!(I, i32, [q] | a | q.floor(a)),
        Opcode::Ceil => called!(I, i32, [q] | a | q.ceil(a)),
        Opcode::Trunc => rare!(I, i32, [q] | a | q.trunc(a)),
        Opcode::RoundEven => called!(I, i32, [q] | a | q.round_even(a)),
        Opcode::Sqrt => called!(I, i32, [q] | a | q.sqrt(a)),
        Opcode::InverseSqrt => called!(I, i32, [q] | a | q.inverse_sqrt(a)),
        Opcode::Exp => called!(I, i32, [q] | a | q.exp(a)),
        Opcode::Exp2 => called!(I, i32, [q] | a | q.exp2(a)),
        Opcode::Log => called!(I, i32, [q] | a | q.log(a)),
        Opcode::Log2 => called!(I, i32, [q] | a | q.log2(a)),
        Opcode::Sin => called!(I, i32, [q] | a | q.sin(a)),
        Opcode::Cos => called!(I, i32, [q] | a | q.cos(a)),
        Opcode::Tan => called!(I, i32, [q] | a | q.tan(a)),
        Opcode::Asin => called!(I, i32, [q] | a | q.asin(a)),
        Opcode::Acos => called!(I, i32, [q] | a | q.acos(a)),
        Opcode::Atan => called!(I, i32, [q] | a | q.atan(a)),
        Opcode::Sinh => called!(I, i32, [q] | a | q.sinh(a)),
        Opcode::Cosh => called!(I, i32, [q] | a | q.cosh(a)),
        Opcode::Tanh => called!(I, i32, [q] | a | q.tanh(a)),
        Opcode::Asinh => called!(I, i32, [q] | a | q.asinh(a)),
        Opcode::Acosh => called!(I, i32, [q] | a | q.acosh(a)),
        Opcode::Atanh => called!(I, i32, [q] | a | q.atanh(a)),
        _ => integer::operation::<I>(opcode),
    }
}

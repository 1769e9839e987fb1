//! The float operations in IEEE single precision.
#![allow(unsafe_code, reason = "the lane macros call unsafe loops")]

use kernlet_core::bytecode::Opcode;

use super::isa::{Chunk, Isa};
use super::lanes::{Frame, Loop, Operands, Table, called, chunks, inlined, table};
use super::{Arithmetic, integer};
use crate::{Float, math};

impl Arithmetic for Float {
    fn table<I: Isa>() -> &'static Table {
        table!(operation::<I>)
    }
}

/// Calls a function of `math`, with fused multiply-add on vector units, all of which have it.
macro_rules! math {
    ($function:ident($($argument:expr),*)) => {
        if I::WIDTH > 1 { math::$function::<true>($($argument),*) } else { math::$function::<false>($($argument),*) }
    };
}

/// Calls the standard library's method, which becomes one instruction, or else `libm`.
macro_rules! basic {
    ($method:ident / $fallback:ident($x:expr)) => {{
        #[cfg(feature = "std")]
        let result = $x.$method();
        #[cfg(not(feature = "std"))]
        let result = libm::$fallback($x);
        result
    }};
}

const fn operation<I: Isa>(opcode: Opcode) -> Loop {
    match opcode {
        Opcode::FMulAdd => inlined!(I, f32, |a, b, c| math!(mul_add(a, b, c))),
        Opcode::FAdd => inlined!(I, f32, |a, b| a + b),
        Opcode::FSub => inlined!(I, f32, |a, b| a - b),
        Opcode::FMul => inlined!(I, f32, |a, b| a * b),
        Opcode::FDiv => inlined!(I, f32, |a, b| a / b),
        Opcode::FRem => called!(I, f32, |a, b| math::remainder(a, b)),
        Opcode::FMin => inlined!(I, f32, |a, b| a.min(b)),
        Opcode::FMax => inlined!(I, f32, |a, b| a.max(b)),
        Opcode::Pow => called!(I, f32, |a, b| libm::powf(a, b)),
        Opcode::Atan2 => called!(I, f32, |a, b| libm::atan2f(a, b)),
        Opcode::Hypot => called!(I, f32, |a, b| libm::hypotf(a, b)),
        Opcode::FEq => inlined!(I, f32, |a, b| a == b),
        Opcode::FNe => inlined!(I, f32, |a, b| a != b),
        Opcode::FLt => inlined!(I, f32, |a, b| a < b),
        Opcode::FLe => inlined!(I, f32, |a, b| a <= b),
        Opcode::FloatToSigned => inlined!(I, f32, |a| math::to_signed(a)),
        Opcode::FloatToUnsigned => inlined!(I, f32, |a| math::to_unsigned(a)),
        Opcode::SignedToFloat => inlined!(I, i32, |a| a as f32),
        Opcode::UnsignedToFloat => inlined!(I, u32, |a| a as f32),
        Opcode::FNeg => inlined!(I, f32, |a| -a),
        Opcode::FAbs => inlined!(I, f32, |a| a.abs()),
        Opcode::Floor => inlined!(I, f32, |a| basic!(floor / floorf(a))),
        Opcode::Ceil => inlined!(I, f32, |a| basic!(ceil / ceilf(a))),
        Opcode::Trunc => inlined!(I, f32, |a| basic!(trunc / truncf(a))),
        Opcode::RoundEven => inlined!(I, f32, |a| basic!(round_ties_even / rintf(a))),
        Opcode::Sqrt => inlined!(I, f32, |a| math::sqrt(a)),
        Opcode::InverseSqrt => inlined!(I, f32, |a| 1.0 / math::sqrt(a)),
        Opcode::Exp => inlined!(I, f32, |a| math!(exp(a))),
        Opcode::Exp2 => inlined!(I, f32, |a| math!(exp2(a))),
        Opcode::Log => inlined!(I, f32, |a| math!(log(a))),
        Opcode::Log2 => inlined!(I, f32, |a| math!(log2(a))),
        Opcode::Sin => trigonometric::<I, false>,
        Opcode::Cos => trigonometric::<I, true>,
        Opcode::Tan => called!(I, f32, |a| libm::tanf(a)),
        Opcode::Asin => called!(I, f32, |a| libm::asinf(a)),
        Opcode::Acos => called!(I, f32, |a| libm::acosf(a)),
        Opcode::Atan => called!(I, f32, |a| libm::atanf(a)),
        Opcode::Sinh => called!(I, f32, |a| libm::sinhf(a)),
        Opcode::Cosh => called!(I, f32, |a| libm::coshf(a)),
        Opcode::Tanh => inlined!(I, f32, |a| math!(tanh(a))),
        Opcode::Asinh => called!(I, f32, |a| libm::asinhf(a)),
        Opcode::Acosh => called!(I, f32, |a| libm::acoshf(a)),
        Opcode::Atanh => called!(I, f32, |a| libm::atanhf(a)),
        _ => integer::operation::<I>(opcode),
    }
}

/// The sine or cosine of every lane, with `libm` for the rare lanes that are too far out for the polynomial.
///
/// # Safety
///
/// As for a [`Loop`].
unsafe fn trigonometric<I: Isa, const COSINE: bool>(frame: &Frame, operands: Operands) {
    // SAFETY: the caller's promise.
    unsafe {
        chunks::<I>(
            frame,
            operands,
            #[inline(always)]
            |[angles, ..], _| {
                let angle = |lane| f32::from_bits(angles.lane(lane));
                let near = I::Chunk::build(
                    #[inline(always)]
                    |lane| if COSINE { math!(cos(angle(lane))) } else { math!(sin(angle(lane))) }.to_bits(),
                );
                let far = I::Chunk::build(|lane| (angle(lane).abs() > math::TRIGONOMETRIC_RANGE).into());
                if I::zeros(far) == (1 << I::WIDTH) - 1 {
                    return near;
                }
                mend(angles, near, if COSINE { libm::cosf } else { libm::sinf })
            },
        );
    }
}

#[cold]
#[inline(never)]
fn mend<C: Chunk>(angles: C, near: C, exact: fn(f32) -> f32) -> C {
    C::build(|lane| match f32::from_bits(angles.lane(lane)) {
        angle if angle.abs() > math::TRIGONOMETRIC_RANGE => exact(angle).to_bits(),
        _ => near.lane(lane),
    })
}

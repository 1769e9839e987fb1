//! The operations on words that `u32` lacks.

use crate::fixed::{f16_to_f32_bits, f32_to_f16_bits};

/// The nearest index that is below `length`, which is not 0.
#[inline(always)]
pub fn clamp(index: u32, length: u32) -> u32 {
    index.min(length.wrapping_sub(1))
}

/// Declares the methods of [`Word`] and implements them for `u32`.
macro_rules! methods {
    ($($name:ident($a:ident $(, $b:ident)?) -> $result:ty = $body:expr;)*) => {
        pub trait Word {
            $(fn $name(self $(, $b: Self)?) -> $result;)*
        }

        impl Word for u32 {$(
            #[inline(always)]
            fn $name(self $(, $b: Self)?) -> $result {
                let $a = self;
                $body
            }
        )*}
    };
}

methods! {
    mul_high(a, b) -> u32 = ((u64::from(a) * u64::from(b)) >> 32) as u32;
    udiv(a, b) -> u32 = a.checked_div(b).unwrap_or(a);
    sdiv(a, b) -> u32 = (a as i32).checked_div(b as i32).unwrap_or(a as i32) as u32;
    urem(a, b) -> u32 = a.checked_rem(b).unwrap_or(0);
    srem(a, b) -> u32 = (a as i32).checked_rem(b as i32).unwrap_or(0) as u32;
    signed_shr(a, b) -> u32 = (a as i32).wrapping_shr(b) as u32;
    signed_min(a, b) -> u32 = (a as i32).min(b as i32) as u32;
    signed_max(a, b) -> u32 = (a as i32).max(b as i32) as u32;
    signed_lt(a, b) -> bool = (a as i32) < b as i32;
    signed_le(a, b) -> bool = a as i32 <= b as i32;
    udot4(a, b) -> u32 = dot4::<false>(a, b);
    sdot4(a, b) -> u32 = dot4::<true>(a, b);
    half_to_single(a) -> u32 = f16_to_f32_bits(a as u16);
    single_to_half(a) -> u32 = f32_to_f16_bits(a).into();
}

#[cfg(not(arm_dsp))]
#[inline(always)]
fn dot4<const SIGNED: bool>(a: u32, b: u32) -> u32 {
    let byte = |word: u32, n: u32| match SIGNED {
        true => (word as i32) << (24 - 8 * n) >> 24,
        false => (word >> (8 * n) & 0xff) as i32,
    };
    let product = |n| byte(a, n) * byte(b, n);
    (product(0) + product(1) + product(2) + product(3)) as u32
}

/// Widens the even and the odd bytes to pairs of halfwords, and multiplies two pairs at a time.
#[cfg(arm_dsp)]
#[inline(always)]
fn dot4<const SIGNED: bool>(a: u32, b: u32) -> u32 {
    macro_rules! compute {
        ($instruction:literal, $($operand:expr),*) => {{
            let result: u32;
            // SAFETY: the processor has the instruction, which touches only registers and the sticky Q flag.
            unsafe {
                core::arch::asm!($instruction, lateout(reg) result, $(in(reg) $operand,)* options(pure, nomem, nostack))
            };
            result
        }};
    }
    let widen = |word: u32| match SIGNED {
        true => (compute!("sxtb16 {}, {}", word), compute!("sxtb16 {}, {}, ror #8", word)),
        false => (compute!("uxtb16 {}, {}", word), compute!("uxtb16 {}, {}, ror #8", word)),
    };
    let ((a_even, a_odd), (b_even, b_odd)) = (widen(a), widen(b));
    let even = compute!("smuad {}, {}, {}", a_even, b_even);
    compute!("smlad {}, {}, {}, {}", a_odd, b_odd, even)
}

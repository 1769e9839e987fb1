//! The loop that applies an operation to a block, and the elements that it widens to lanes and narrows again.
#![allow(unsafe_code, reason = "loads and stores through pointers whose bounds have been checked")]

use half::f16;
use kernlet_simd::{Simd, enabled};

/// The most inputs that an operation has.
pub(super) const MAX_INPUTS: usize = 6;

/// An operation on the lanes of vectors.
pub(super) trait Kernel {
    type Input: Element;
    type Output: Element;
    const INPUTS: usize;

    fn apply<S: Simd>(simd: S, inputs: [S::Register; MAX_INPUTS]) -> S::Register;
}

/// Applies a kernel to `count` elements. `SCALARS` has a bit for each input that is one word.
///
/// # Safety
///
/// The other inputs and `to` have `count` elements, rounded up to whole vectors.
#[inline(always)]
pub(super) unsafe fn apply<S: Simd, K: Kernel, const SCALARS: u8>(
    simd: S,
    inputs: &[*const u8; MAX_INPUTS],
    to: *mut u8,
    count: usize,
) {
    // SAFETY: the caller's promise.
    enabled!(simd, unsafe {
        // Stores cannot change copies, so those stay in registers.
        let (inputs, to, count, mut vectors) = (*inputs, to, count, [simd.splat(0); MAX_INPUTS]);
        for n in 0..K::INPUTS {
            if SCALARS >> n & 1 != 0 {
                vectors[n] = simd.splat(inputs[n].cast::<u32>().read_unaligned());
            }
        }
        let mut at = 0;
        while at < count {
            for n in 0..K::INPUTS {
                if SCALARS >> n & 1 == 0 {
                    vectors[n] = K::Input::load(simd, inputs[n].cast::<K::Input>().add(at));
                }
            }
            K::Output::store(simd, to.cast::<K::Output>().add(at), K::apply(simd, vectors));
            at += S::LANES;
        }
    })
}

/// What a lane is in memory. Each function takes one for each lane, at any alignment.
pub(super) trait Element: Sized {
    unsafe fn load<S: Simd>(simd: S, from: *const Self) -> S::Register;
    unsafe fn store<S: Simd>(simd: S, to: *mut Self, x: S::Register);
}

macro_rules! elements {
    ($simd:ident, $from:ident, $to:ident, $x:ident: $($type:ty = $load:expr, $store:expr;)*) => {$(
        impl Element for $type {
            #[inline(always)]
            unsafe fn load<S: Simd>($simd: S, $from: *const Self) -> S::Register {
                // SAFETY: the caller has one for each lane.
                unsafe { $load }
            }

            #[inline(always)]
            unsafe fn store<S: Simd>($simd: S, $to: *mut Self, $x: S::Register) {
                // SAFETY: the caller has room for each lane.
                unsafe { $store }
            }
        }
    )*};
}

elements! { simd, from, to, x:
    i8 = simd.load_i8(from), simd.store_i8(to, x);
    u8 = simd.load_u8(from), simd.store_u8(to, x);
    i16 = simd.load_i16(from), simd.store_i16(to, x);
    f16 = simd.load_f16(from), simd.store_f16(to, x);
    u32 = simd.load_first(from, S::LANES), simd.store_first(to, S::LANES, x);
    i64 = simd.build(|n| from.add(n).read_unaligned().clamp(i32::MIN.into(), i32::MAX.into()) as u32), {
        let _ = simd;
        for (n, &lane) in S::lanes(x).as_ref().iter().enumerate() {
            to.add(n).write_unaligned(lane.cast_signed().into());
        }
    };
}

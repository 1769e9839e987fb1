//! Conversions between element types, which give the same bits on every processor.
#![allow(unsafe_code, reason = "loads and stores narrow elements through pointers")]

use kernlet_simd::{F32, I32, MAX_LANES, Simd, dispatch};

use super::UNIT;
use crate::spans::Pieces;
use crate::{Output, Worker};

/// The vectors that are converted together, which share the choice of each step.
const BATCH: usize = 4;

/// How an element is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    /// `f32`.
    F32,
    /// `f16`.
    F16,
    /// `i32`, with up to 31 of its bits after the point.
    Fixed(u8),
    /// `u32`.
    U32,
    /// `i16`.
    I16,
    /// `u16`.
    U16,
    /// `i8`.
    I8,
    /// `u8`.
    U8,
}

use Encoding::{F16, Fixed, I8, I16, U8, U16, U32};

impl Encoding {
    /// Its bytes.
    pub const fn size(self) -> usize {
        match self {
            I8 | U8 => 1,
            F16 | I16 | U16 => 2,
            Self::F32 | Fixed(_) | U32 => 4,
        }
    }

    const fn is_float(self) -> bool {
        matches!(self, Self::F32 | F16)
    }

    const fn fraction(self) -> u8 {
        if let Fixed(bits) = self { bits } else { 0 }
    }

    /// The least and greatest integer that it stores.
    const fn limits(self) -> [i64; 2] {
        let count = 1 << (8 * self.size());
        if matches!(self, U8 | U16 | U32) { [0, count - 1] } else { [-count / 2, count / 2 - 1] }
    }
}

/// Converts the first `len` elements.
///
/// Floats and fixed point round to the nearest, and integers towards 0. What is too large becomes an infinity or a
/// limit. NaN becomes the plain NaN of its sign, or 0.
pub fn cast(
    [from, to]: [Encoding; 2],
    len: usize,
    x: &[u8],
    y: Output<'_, u8>,
    worker: &mut Worker<'_>,
) -> Option<()> {
    let x = x.get(..len.checked_mul(from.size())?).filter(|_| from.fraction().max(to.fraction()) < 32)?;
    let convert = |x: &[u8], y: &mut [u8]| dispatch!(worker.level, simd => batches(simd, from, to, x, y));
    for (range, y) in Pieces::new(y, len.checked_mul(to.size())?, UNIT * to.size(), UNIT, worker.parts)? {
        const STEP: usize = BATCH * MAX_LANES;
        let (x, count) = (&x[range.start / to.size() * from.size()..], y.len() / to.size());
        let (whole, rest) = (count / STEP * STEP, count % STEP);
        let (y, y_rest) = y.split_at_mut(whole * to.size());
        convert(x, y);
        if rest > 0 {
            let [mut old, mut new] = [[0; 4 * STEP]; 2];
            old[..rest * from.size()].copy_from_slice(&x[whole * from.size()..count * from.size()]);
            convert(&old, &mut new[..STEP * to.size()]);
            y_rest.copy_from_slice(&new[..y_rest.len()]);
        }
    }
    Some(())
}

/// Converts as many whole batches as both slices have.
#[inline(always)]
fn batches<S: Simd>(simd: S, from: Encoding, to: Encoding, x: &[u8], y: &mut [u8]) {
    let (from_bytes, to_bytes) = (S::LANES * from.size(), S::LANES * to.size());
    let [least, most] = to.limits();
    let (down, up) = (1.0 / (1u32 << from.fraction()) as f32, (1u32 << to.fraction()) as f32);
    for (x, y) in x.chunks_exact(BATCH * from_bytes).zip(y.chunks_exact_mut(BATCH * to_bytes)) {
        let mut batch = [I32::splat(simd, 0); BATCH];
        macro_rules! each {
            (|$value:pat_param, $n:pat_param| $new:expr) => {
                for n in 0..BATCH {
                    let ($value, $n) = (batch[n], n);
                    batch[n] = $new;
                }
            };
        }
        macro_rules! load {
            (|$at:ident| $load:expr) => {
                each!(|_, n| {
                    let $at = x.as_ptr().wrapping_add(n * from_bytes);
                    // SAFETY: `x` has a batch of this type.
                    I32(unsafe { $load }, simd)
                })
            };
        }
        match from {
            U8 => load!(|at| simd.load_u8(at)),
            I8 => load!(|at| simd.load_i8(at.cast())),
            I16 => load!(|at| simd.load_i16(at.cast())),
            U16 => load!(|at| simd.and(simd.load_i16(at.cast()), simd.splat(0xffff))),
            F16 => load!(|at| simd.load_f16(at.cast())),
            _ => load!(|at| I32::read(simd, at.cast()).0),
        }
        let float = F32::from_bits;
        match (from.is_float(), to.is_float()) {
            (true, true) => each!(|x, _| x.if_else(float(x).eq(float(x)), (x & i32::MIN) | 0x7fc0_0000)),
            (true, false) => match to {
                U32 => each!(|x, _| float_to_unsigned(float(x))),
                Fixed(1..) => each!(|x, _| float_to_signed((float(x) * up).round_ties_even(), least, most)),
                _ => each!(|x, _| float_to_signed(float(x), least, most)),
            },
            (false, true) => match (from, to) {
                (U32, _) => each!(|x, _| x
                    .shr_unsigned(16)
                    .to_f32()
                    .mul_add(65536.0, (x & 0xffff).to_f32())
                    .to_bits()),
                (Fixed(1..), F16) => each!(|x, _| (round_to_odd(x).to_f32() * down).to_bits()),
                _ => each!(|x, _| (x.to_f32() * down).to_bits()),
            },
            _ if from.fraction() != to.fraction() => {
                let mut lanes = [0; BATCH * MAX_LANES];
                (0..BATCH).for_each(|n| batch[n].store(&mut lanes[n * S::LANES..]));
                move_point(&mut lanes[..BATCH * S::LANES], from, to);
                each!(|_, n| I32::load(simd, &lanes[n * S::LANES..]));
            }
            _ if from == U32 => each!(|x, _| x.min_unsigned(most as i32)),
            _ => each!(|x, _| x.max(least as i32).min(most.min(i32::MAX.into()) as i32)),
        }
        macro_rules! store {
            (|$at:ident, $value:ident| $store:expr) => {
                for (n, $value) in batch.into_iter().enumerate() {
                    // SAFETY: `y` has room for a batch of this type.
                    unsafe {
                        let $at = y.as_mut_ptr().add(n * to_bytes);
                        $store
                    }
                }
            };
        }
        match to {
            U8 | I8 => store!(|at, x| simd.store_u8(at, x.0)),
            U16 | I16 => store!(|at, x| simd.store_i16(at.cast(), x.0)),
            F16 => store!(|at, x| simd.store_f16(at.cast(), x.0)),
            _ => store!(|at, x| x.write(at.cast())),
        }
    }
}

#[inline(always)]
fn float_to_signed<S: Simd>(x: F32<S>, least: i64, most: i64) -> I32<S> {
    let is_great = F32::splat(x.1, most as f32).le(x);
    I32::splat(x.1, most as i32).if_else(is_great, x.max(least as f32).to_i32() & x.eq(x))
}

#[inline(always)]
fn float_to_unsigned<S: Simd>(x: F32<S>) -> I32<S> {
    const HALF: f32 = (1u32 << 31) as f32;
    let upper = ((x - HALF).to_i32() | i32::MIN).if_else(x.lt(2.0 * HALF), -1);
    x.to_i32().if_else(x.lt(HALF), upper) & F32::splat(x.1, 0.0).lt(x)
}

/// Shortens an integer that `f32` would round, and marks what it lost, so that it is rounded only once, to `f16`.
#[inline(always)]
fn round_to_odd<S: Simd>(x: I32<S>) -> I32<S> {
    let is_exact = (x + (1 << 24)).shr_unsigned(25).eq(0);
    x.if_else(is_exact, (x | ((x & 0xff) + 0xff)) & !0xff)
}

/// Converts between integers and fixed point with different numbers of bits after the point.
#[inline(never)]
fn move_point(values: &mut [i32], from: Encoding, to: Encoding) {
    let [least, most] = to.limits();
    let (up, down) =
        (to.fraction().saturating_sub(from.fraction()), from.fraction().saturating_sub(to.fraction()));
    for value in values {
        let old = if from == U32 { i64::from(value.cast_unsigned()) } else { i64::from(*value) };
        let bias = match (down, to.fraction()) {
            (0, _) => 0,
            (_, 0) => (old >> 63) & ((1 << down) - 1),
            _ => (1 << (down - 1)) - 1 + ((old >> down) & 1),
        };
        *value = ((old + bias) >> down << up).clamp(least, most) as i32;
    }
}

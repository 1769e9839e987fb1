//! The sum of two quantised tensors of one shape.
#![allow(unsafe_code, reason = "loads and stores through pointers")]

use bytemuck::{Pod, Zeroable};
use kernlet_simd::{Bytes, I32, MAX_LANES, Narrowing, dispatch};

use super::levels::{Rescale, signed};
use super::{Factor, Levels, Operand};
use crate::{Output, Worker};

/// The elements of a part.
const PART: usize = 4096;
/// The bits by which each operand is widened before it is scaled.
const HEADROOM: i32 = 20;
/// The bits after the point of an [`Estimate`].
const FRACTION: i32 = 20;

/// TFLite's quantised addition: each operand less its zero point is shifted up by 20 bits and scaled, and so is their sum.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Add {
    /// The elements of each tensor.
    pub len: u32,
    /// The numbers of each operand.
    pub operands: [Operand; 2],
    /// Those of each operand, and that of the sum.
    pub factors: [Factor; 3],
    /// The result's numbers, which are bytes.
    pub result: Levels,
}

/// The result as `a × weight + b × weight + bias` in fixed point, which takes a third of the instructions.
///
/// It is never above the exact value before that is rounded down, and less than `doubt` below it. So it rounds to the
/// same integer, unless it is that near the next.
#[derive(Clone, Copy)]
struct Estimate {
    weights: [i32; 2],
    bias: i32,
    doubt: i32,
}

impl Add {
    /// Makes this worker's parts of `y`. It needs no scratch memory.
    pub fn run(&self, a: &[u8], b: &[u8], y: Output<'_, u8>, worker: &mut Worker<'_>) -> Option<()> {
        self.operands.iter().try_for_each(|operand| operand.check()).and(self.result.check())?;
        self.factors.iter().try_for_each(|factor| factor.check())?;
        let (len, narrowing, estimate) = (self.len as usize, self.result.narrowing()?, self.estimate());
        let (a, b) = (a.get(..len)?, b.get(..len)?);
        (len <= y.as_ptr().len()).then_some(())?;
        while let Some(parts) = worker.parts.next(len.div_ceil(PART), PART) {
            let range = parts.start * PART..len.min(parts.end * PART);
            let operands = [a.get(range.clone())?, b.get(range.clone())?];
            // SAFETY: the parts were dealt to this thread.
            let y = unsafe { y.range(range)? };
            dispatch!(worker.level, simd => self.make(simd, operands, estimate, narrowing, y));
        }
        Some(())
    }

    /// `None` for factors with which it might overflow, or would mostly be in doubt.
    fn estimate(&self) -> Option<Estimate> {
        let [a, b, sum] = self.factors;
        (a.shift <= 0 && b.shift <= 0 && sum.shift <= -12).then_some(())?;
        let mut weights = [0; 2];
        for (weight, factor) in weights.iter_mut().zip([a, b]) {
            let bits = 62 - HEADROOM - FRACTION - factor.shift - sum.shift;
            let product = i128::from(factor.multiplier) * i128::from(sum.multiplier);
            *weight = i32::try_from((product + (1 << (bits - 1))) >> bits).ok()?;
        }
        (i64::from(weights[0]) + i64::from(weights[1]) < 1 << (FRACTION + 3)).then_some(())?;
        // Each weight is off by a half for each of 255 steps. The roundings before the last are off by 3 units of the sum.
        let error = 256 + (3 << (FRACTION + sum.shift).max(0));
        let zeros = (0..2).map(|n| weights[n].wrapping_mul(self.operands[n].signed_zero().into()));
        let bias = zeros.fold((1 << (FRACTION - 1)) - error, i32::wrapping_sub);
        Some(Estimate { weights, bias, doubt: 2 * error + 1 })
    }

    #[inline(always)]
    fn make<S: Bytes>(
        &self,
        simd: S,
        operands: [&[u8]; 2],
        estimate: Option<Estimate>,
        narrowing: Narrowing,
        y: &mut [u8],
    ) {
        for at in (0..y.len()).step_by(S::BYTES) {
            let mut bytes = [[0; MAX_LANES]; 2];
            for n in 0..2 {
                I32(
                    simd.xor(
                        simd.load_bytes(&operands[n][at..]),
                        simd.splat_byte(self.operands[n].element.flip()),
                    ),
                    simd,
                )
                .store(&mut bytes[n]);
            }
            let (mut sums, mut sure) = ([simd.splat(0); 4], false);
            if let Some(Estimate { weights, bias, doubt }) = estimate {
                let mut nearest = I32::splat(simd, 0);
                for (part, sum) in sums.iter_mut().enumerate() {
                    let [a, b] = quarter(simd, &bytes, part);
                    let fixed = a * weights[0] + b * weights[1] + bias;
                    (*sum, nearest) = ((fixed >> FRACTION).0, nearest.max(fixed & ((1 << FRACTION) - 1)));
                }
                sure = !simd.any(I32::splat(simd, (1 << FRACTION) - doubt).lt(nearest).0);
            }
            if !sure {
                for (part, sum) in sums.iter_mut().enumerate() {
                    *sum = self.exact(quarter(simd, &bytes, part)).0;
                }
            }
            let (bytes, to) = (simd.narrow(sums, narrowing, true), &mut y[at..]);
            // SAFETY: the length is held to both sizes.
            unsafe {
                match to.len() {
                    len if len < S::BYTES => simd.store_bytes(to.as_mut_ptr(), bytes, 0, len),
                    _ => I32(bytes, simd).write(to.as_mut_ptr().cast()),
                }
            }
        }
    }

    /// Without the zero point, whose addition may wrap, and so is tried here.
    #[inline(always)]
    fn exact<S: Bytes>(&self, operands: [I32<S>; 2]) -> I32<S> {
        let simd = operands[0].1;
        let mut sum = I32::splat(simd, 0);
        for (n, operand) in operands.into_iter().enumerate() {
            let widened = (operand - i32::from(self.operands[n].signed_zero())) << HEADROOM;
            sum = sum + Rescale::splat(simd, self.factors[n]).apply(widened);
        }
        (Rescale::splat(simd, self.factors[2]).apply(sum) + self.result.zero).max(-256).min(256)
            - self.result.zero
    }
}

/// A quarter of each operand's register of signed bytes, one in each lane.
#[inline(always)]
fn quarter<S: Bytes>(simd: S, bytes: &[[i32; MAX_LANES]; 2], part: usize) -> [I32<S>; 2] {
    let [a, b]: [&[u8]; 2] = [bytemuck::cast_slice(&bytes[0]), bytemuck::cast_slice(&bytes[1])];
    [signed(simd, &a[part * S::LANES..]), signed(simd, &b[part * S::LANES..])]
}

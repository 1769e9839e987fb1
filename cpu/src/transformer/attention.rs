//! Attention over the cache. A part is a few queries of one head of keys, which share each load from the cache.
#![allow(unsafe_code, reason = "threads write their own parts of one result")]

use half::f16;
use kernlet_simd::{F32, Simd, dispatch};

use super::Attention;
use super::cache::{Run, STRIP};
use super::floats::Stored;
use crate::{Output, Scratch, Worker};

/// The queries of a part.
const QUERIES: usize = 4;

impl Attention {
    /// The memory for a [`Scratch`] that [`attend`](Self::attend) needs.
    pub fn scratch_bytes(&self) -> usize {
        Scratch::bytes_for(&self.padded().unwrap_or_default().map(|len| len.saturating_mul(4 * QUERIES)))
    }

    /// Makes this worker's parts, from a cache that has the tokens already. One that has no place there gets NaN.
    pub fn attend(&self, operands: &[&[u8]], y: Output<'_, f32>, worker: &mut Worker<'_>) -> Option<()> {
        let (operands, &[cache]) = operands.split_first_chunk()? else { return None };
        let run = self.check(operands)?;
        if self.is_half == 0 {
            self.attend_to::<f32>(&run, bytemuck::try_cast_slice(cache).ok()?, y, worker)
        } else {
            self.attend_to::<f16>(&run, bytemuck::try_cast_slice(cache).ok()?, y, worker)
        }
    }

    fn attend_to<E: Stored>(
        &self,
        run: &Run<'_>,
        cache: &[E],
        y: Output<'_, f32>,
        worker: &mut Worker<'_>,
    ) -> Option<()> {
        let (cache, [positions, size]) = (cache.get(..self.cache_len()?)?, self.padded()?);
        let (heads, group) = (self.heads as usize, self.group as usize);
        let scores = worker.scratch.take::<f32>(QUERIES.checked_mul(positions)?)?;
        let rows = worker.scratch.take::<f32>(QUERIES * size)?;
        let (queries, cost) =
            (run.count * group, (run.start.min(positions) + run.fitting).saturating_mul(2 * size));
        while let Some(parts) = worker.parts.next(heads * queries.div_ceil(QUERIES), cost) {
            for part in parts {
                let (head, first) =
                    (part / queries.div_ceil(QUERIES), part % queries.div_ceil(QUERIES) * QUERIES);
                let (keys, values) = cache[2 * head * positions * size..].split_at(positions * size);
                let fitting = QUERIES.min((run.fitting * group).saturating_sub(first));
                let place = |n: usize| ((first + n) / group, head * group + (first + n) % group);
                // How many positions each query sees.
                let seen = |n: usize| run.start + place(n).0 + 1;
                let mut factors = [f32::NAN; QUERIES];
                rows.fill(0.0);
                dispatch!(worker.level, simd => if let Some(last) = fitting.checked_sub(1) {
                    for (n, row) in rows.chunks_exact_mut(size).take(fitting).enumerate() {
                        run.rotate(place(n).0, place(n).1, row);
                    }
                    let length = seen(last).next_multiple_of(STRIP);
                    for (at, strip) in (0..length).step_by(STRIP).zip(keys.chunks_exact(STRIP * size)) {
                        multiply(simd, fitting, (rows, size), strip, (&mut scores[at..], length));
                    }
                    for (n, scores) in scores.chunks_exact_mut(length).take(fitting).enumerate() {
                        factors[n] = exponentiate(simd, scores, seen(n), self.scale).recip();
                    }
                    for (at, strip) in (0..size).step_by(STRIP).zip(values.chunks_exact(STRIP * positions)) {
                        multiply(simd, fitting, (scores, length), &strip[..STRIP * seen(last)], (&mut rows[at..], size));
                    }
                });
                for (n, row) in rows.chunks_exact(size).take(queries - first).enumerate() {
                    let start = (place(n).0 * heads * group + place(n).1) * run.size;
                    // SAFETY: no other part has this query.
                    let y = unsafe { y.range(start..start + run.size) }?;
                    y.iter_mut().zip(row).for_each(|(y, sum)| *y = sum * factors[n]);
                }
            }
        }
        Some(())
    }
}

/// Multiplies `count` rows by a strip. The rows, and those of the result, are each given with their stride.
#[inline(always)]
fn multiply<S: Simd, E: Stored>(
    simd: S,
    count: usize,
    x: (&[f32], usize),
    strip: &[E],
    y: (&mut [f32], usize),
) {
    match count {
        1 => multiply_rows::<S, E, 1>(simd, x, strip, y),
        _ => multiply_rows::<S, E, QUERIES>(simd, x, strip, y),
    }
}

#[inline(always)]
fn multiply_rows<S: Simd, E: Stored, const R: usize>(
    simd: S,
    (x, stride): (&[f32], usize),
    strip: &[E],
    (y, y_stride): (&mut [f32], usize),
) {
    let strip = strip.as_chunks::<STRIP>().0;
    let mut rows = [&x[..strip.len()]; R];
    for (n, row) in rows.iter_mut().enumerate() {
        *row = &x[n * stride..][..strip.len()];
    }
    for at in (0..STRIP / (2 * S::LANES)).map(|pass| pass * 2 * S::LANES) {
        let mut sums = [[F32::splat(simd, 0.0); 2]; R];
        for (depth, elements) in strip.iter().enumerate() {
            #[allow(clippy::needless_range_loop, reason = "it indexes each row's sums, not the rows")]
            for vector in 0..2 {
                // SAFETY: a row of the strip is whole pairs of vectors.
                let elements = unsafe { E::read(simd, elements.as_ptr().add(at + vector * S::LANES)) };
                for n in 0..R {
                    sums[n][vector] = elements.mul_add(rows[n][depth], sums[n][vector]);
                }
            }
        }
        for (n, [first, second]) in sums.into_iter().enumerate() {
            first.store(&mut y[n * y_stride + at..]);
            second.store(&mut y[n * y_stride + at + S::LANES..]);
        }
    }
}

/// Turns the scores that are `seen` into weights, and the others into zeros. Gives their sum.
#[inline(always)]
fn exponentiate<S: Simd>(simd: S, scores: &mut [f32], seen: usize, scale: f32) -> f32 {
    scores[seen..].fill(f32::NEG_INFINITY);
    let (mut most, mut sum) = (F32::splat(simd, f32::NEG_INFINITY), F32::splat(simd, 0.0));
    for scores in scores.chunks_exact(S::LANES) {
        most = most.max(F32::load(simd, scores));
    }
    let most = most.reduce(f32::max);
    for scores in scores.chunks_exact_mut(S::LANES) {
        // Weights too small to count would be subnormal in the products, which is slow.
        let power = (F32::load(simd, scores) - most) * scale;
        let weights =
            F32::splat(simd, 0.0).if_else(power.lt(-60.0), F32::splat(simd, -60.0).max(power).exp());
        weights.store(scores);
        sum = sum + weights;
    }
    sum.reduce(|a, b| a + b)
}

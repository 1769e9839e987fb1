//! Tokens by matrices of weights, with what comes just before and after that. And tokens from a matrix's rows.
#![allow(unsafe_code, reason = "threads write their own parts of one result")]

use bytemuck::{Pod, Zeroable};
use half::{bf16, f16};
use kernlet_simd::{DotProduct, F32, Simd, WithDotProduct};

use super::blocks::{self, Block, TILE};
use super::weights::{self, BLOCK, Format, PANEL};
use super::{floats, in_use};
use crate::spans::Pieces;
use crate::{Output, Scratch, Worker};

/// The most tokens that a thread prepares at once. It then reads the weights once for all of them.
const MOST_TOKENS: usize = 64;
/// It takes fewer if they would have more elements than this.
const MOST_ELEMENTS: usize = 1 << 17;

/// Looks up a row for each token. Its operands are the count, the tokens' numbers and the matrix.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Embedding {
    /// The most tokens.
    pub tokens: u32,
    /// The matrix's [`Format`].
    pub format: u32,
    /// Its columns.
    pub columns: u32,
    /// The rows of the whole table. A token's number is clamped to them.
    pub all_rows: u32,
    /// The first of those that the matrix has. Tokens of other rows are left as they are.
    pub first: u32,
    /// How many it has.
    pub rows: u32,
}

impl Embedding {
    /// Makes this worker's tokens.
    pub fn run(&self, operands: &[&[u8]], y: Output<'_, f32>, worker: &mut Worker<'_>) -> Option<()> {
        let (&[count, numbers, matrix], columns) = (operands.try_into().ok()?, self.columns as usize);
        let numbers: &[i32] = bytemuck::try_cast_slice(numbers).ok()?.get(..in_use(count, self.tokens)?)?;
        let (format, last) = (weights::format(self.format)?, self.all_rows.checked_sub(1)?);
        for (range, y) in
            Pieces::new(y, numbers.len().checked_mul(columns)?, columns, 4 * columns, worker.parts)?
        {
            for (y, &number) in y.chunks_exact_mut(columns).zip(&numbers[range.start / columns..]) {
                let row = number.max(0).cast_unsigned().min(last).wrapping_sub(self.first);
                if row < self.rows {
                    weights::decode_row(format, matrix, row as usize, y)?;
                }
            }
        }
        Some(())
    }
}

/// Its operands are the count, the tokens, the matrices, and those of the gain, the bias and the residual that it has.
///
/// A part is a panel of results for a batch of tokens.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Linear {
    /// The most tokens.
    pub tokens: u32,
    /// The matrices' [`Format`].
    pub format: u32,
    /// The elements of a token, and the columns of each matrix.
    pub columns: u32,
    /// The results that a token has.
    pub results: u32,
    /// The first of those that this step makes.
    pub first: u32,
    /// The rows of each matrix, and zeros after the last. Their results lie side by side.
    pub rows: [u32; 3],
    /// If 1, there are two matrices of `rows[0]`, and the result is `silu(first) × second`.
    pub is_gated: u32,
    /// If 1, a token is first divided by its root mean square, and multiplied by the gain.
    pub has_gain: u32,
    /// What is added to the mean square.
    pub epsilon: f32,
    /// If 1, one row is added to every token's results.
    pub has_bias: u32,
    /// If 1, so is a row of the token's own.
    pub has_residual: u32,
}

impl Linear {
    fn batch(&self) -> usize {
        (MOST_ELEMENTS / self.columns.max(1) as usize).clamp(1, MOST_TOKENS).min(self.tokens as usize).max(1)
    }

    /// The memory for a [`Scratch`] that it needs.
    pub fn scratch_bytes(&self) -> usize {
        let (batch, columns) = (self.batch(), self.columns as usize);
        let (floats, blocks) = self.prepared();
        Scratch::bytes_for(&[
            floats * columns * 4,
            blocks * size_of::<[Block; TILE]>(),
            2 * batch * PANEL * 4,
        ])
    }

    /// The tokens that are kept as floats, and the blocks of tiles.
    fn prepared(&self) -> (usize, usize) {
        match weights::format(self.format).is_some_and(weights::has_blocks) {
            true => (1, self.batch().div_ceil(TILE) * (self.columns as usize / BLOCK)),
            false => (self.batch(), 0),
        }
    }

    /// Makes this worker's parts.
    pub fn run(&self, mut operands: &[&[u8]], y: Output<'_, f32>, worker: &mut Worker<'_>) -> Option<()> {
        let (format, columns, results) =
            (weights::format(self.format)?, self.columns as usize, self.results as usize);
        let count = in_use(operands.split_off_first()?, self.tokens)?;
        let x = super::floats(operands.split_off_first()?, count, columns)?;
        let mut matrices = [[&[][..]; 2]; 3];
        for (matrices, &rows) in matrices.iter_mut().zip(&self.rows).filter(|&(_, &rows)| rows > 0) {
            for matrix in matrices.iter_mut().take(if self.is_gated == 0 { 1 } else { 2 }) {
                *matrix =
                    operands.split_off_first()?.get(..weights::bytes(format, rows as usize, columns)?)?;
            }
        }
        let mut optional = |is_there: u32, rows: usize, columns: usize| match is_there {
            0 => Some(&[][..]),
            _ => super::floats(operands.split_off_first()?, rows, columns),
        };
        let gain = optional(self.has_gain, 1, columns)?;
        let (bias, residual) =
            (optional(self.has_bias, 1, results)?, optional(self.has_residual, count, results)?);
        let end = self.rows.into_iter().try_fold(self.first, u32::checked_add)?;
        if end > self.results || y.as_ptr().len() < count.checked_mul(results)? {
            return None;
        }
        worker.level.with_dot_product(Job {
            linear: self,
            format,
            count,
            x,
            matrices,
            gain,
            bias,
            residual,
            y,
            worker,
        })
    }
}

/// Operands that are absent are empty.
struct Job<'a, 'b> {
    linear: &'a Linear,
    format: Format,
    count: usize,
    x: &'a [f32],
    matrices: [[&'a [u8]; 2]; 3],
    gain: &'a [f32],
    bias: &'a [f32],
    residual: &'a [f32],
    y: Output<'a, f32>,
    worker: &'a mut Worker<'b>,
}

impl WithDotProduct for Job<'_, '_> {
    type Output = Option<()>;

    fn run<D: DotProduct>(self, dot: D) -> Option<()> {
        let (linear, simd, bits) = (self.linear, dot.simd(), weights::bits(self.format));
        let (columns, batch, (kept, tiles)) = (linear.columns as usize, linear.batch(), linear.prepared());
        let panel_bytes = weights::bytes(self.format, PANEL, columns)?;
        let floats = self.worker.scratch.take::<f32>(kept.checked_mul(columns)?)?;
        let tiles = self.worker.scratch.take::<[Block; TILE]>(tiles)?;
        let (sums, gated) = self.worker.scratch.take::<[f32; PANEL]>(2 * batch)?.split_at_mut(batch);
        let panels = linear.rows.iter().map(|&rows| (rows as usize).div_ceil(PANEL)).sum::<usize>();
        // One token waits for the weights to come from memory.
        let cost = columns * (self.count.min(batch) + 1) / if linear.is_gated == 0 { 2 } else { 1 };
        let (parts, mut ready) = (self.count.div_ceil(batch).checked_mul(panels)?, None);
        while let Some(parts) = self.worker.parts.next(parts, cost) {
            for part in parts {
                let first = part / panels * batch;
                let tokens = batch.min(self.count - first);
                if ready.replace(first) != Some(first) {
                    dot.enabled(
                        #[inline(always)]
                        || {
                            for (n, x) in
                                self.x[first * columns..].chunks_exact(columns).take(tokens).enumerate()
                            {
                                let own = &mut floats[n % kept * columns..][..columns];
                                normalise(simd, x, self.gain, linear.epsilon, own);
                                if !tiles.is_empty() {
                                    blocks::quantise(
                                        dot,
                                        bits,
                                        own,
                                        &mut tiles[n / TILE * (columns / BLOCK)..],
                                        n % TILE,
                                    );
                                }
                            }
                        },
                    );
                }
                let (mut row, mut start, mut matrix) = (part % panels * PANEL, linear.first as usize, 0);
                while row >= linear.rows[matrix] as usize {
                    let rows = linear.rows[matrix] as usize;
                    (row, start, matrix) = (row - rows.next_multiple_of(PANEL), start + rows, matrix + 1);
                }
                for (weights, sums) in self.matrices[matrix].into_iter().zip([&mut *sums, &mut *gated]) {
                    if let Some(panel) = weights.chunks(panel_bytes).nth(row / PANEL) {
                        multiply(dot, self.format, panel, (floats, columns), tiles, &mut sums[..tokens]);
                    }
                }
                let (at, width) = (start + row, PANEL.min(linear.rows[matrix] as usize - row));
                dot.enabled(
                    #[inline(always)]
                    || {
                        for token in 0..tokens {
                            let own = (first + token) * linear.results as usize + at;
                            // SAFETY: no other part has these results of this token.
                            let y = unsafe { self.y.range(own..own + width) }?;
                            for (n, y) in (0..).step_by(D::Simd::LANES).zip(y.chunks_mut(D::Simd::LANES)) {
                                let mut sum = F32::load(simd, &sums[token][n..]);
                                if linear.is_gated != 0 {
                                    sum = sum * sum.sigmoid() * F32::load(simd, &gated[token][n..]);
                                }
                                for addends in [self.bias.get(at + n..), self.residual.get(own + n..)] {
                                    if let Some(addends @ [_, ..]) = addends {
                                        sum = sum + F32::load_first(simd, addends);
                                    }
                                }
                                sum.store_first(y);
                            }
                        }
                        Some(())
                    },
                )?;
            }
        }
        Some(())
    }
}

fn multiply<D: DotProduct>(
    dot: D,
    format: Format,
    panel: &[u8],
    x: (&[f32], usize),
    tiles: &[[Block; TILE]],
    sums: &mut [[f32; PANEL]],
) {
    let simd = dot.simd();
    match format {
        Format::F32 => kernlet_simd::enabled!(simd, floats::multiply::<_, f32>(simd, panel, x, sums)),
        Format::F16 => kernlet_simd::enabled!(simd, floats::multiply::<_, f16>(simd, panel, x, sums)),
        Format::BF16 => kernlet_simd::enabled!(simd, floats::multiply::<_, bf16>(simd, panel, x, sums)),
        Format::Q8 => dot.enabled(
            #[inline(always)]
            || blocks::multiply::<D, 8>(dot, panel, tiles, sums),
        ),
        Format::Q4 => dot.enabled(
            #[inline(always)]
            || blocks::multiply::<D, 4>(dot, panel, tiles, sums),
        ),
    }
}

/// Without a gain it only copies.
#[inline(always)]
fn normalise<S: Simd>(simd: S, x: &[f32], gain: &[f32], epsilon: f32, y: &mut [f32]) {
    if gain.is_empty() {
        return y.copy_from_slice(x);
    }
    let mut squares = F32::splat(simd, 0.0);
    for x in x.chunks_exact(S::LANES) {
        squares = F32::load(simd, x).mul_add(F32::load(simd, x), squares);
    }
    let factor = (squares.reduce(|a, b| a + b) / x.len() as f32 + epsilon).sqrt().recip();
    for ((y, x), gain) in y.iter_mut().zip(x).zip(gain) {
        *y = x * factor * gain;
    }
}

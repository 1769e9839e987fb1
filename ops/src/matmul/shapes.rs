//! From the shapes of a product's tensors to the parameters in `matmul/params.wgsl`.

use kernlet_core::{Error, Params, Result};

use super::MatMulOptions;
use crate::Activation;
use crate::launch::{extent, product, require, shape, words};

/// Elements to an operand's next matrix, next row or column of the result, and next `k`.
#[derive(Clone, Copy)]
pub(super) struct Strides {
    pub(super) matrix: usize,
    pub(super) side: usize,
    pub(super) k: usize,
}

#[derive(Clone, Copy)]
pub(super) struct Product {
    pub(super) matrices: usize,
    pub(super) m: usize,
    pub(super) n: usize,
    pub(super) k: usize,
    pub(super) a: Strides,
    pub(super) b: Strides,
}

struct Operand<'a> {
    batch: &'a [usize],
    /// Its `m` or `n`, which a vector lacks.
    side: Option<usize>,
    k: usize,
    strides: Strides,
}

impl<'a> Operand<'a> {
    fn of(shape: &'a [usize], k_last: bool) -> Result<Self> {
        let (batch, side, k, [side_stride, k_stride]) = match *shape {
            [] => return Err(Error::Operand("an operand of a matrix product has at least one axis")),
            [k] => (&shape[..0], None, k, [k, 1]),
            [ref batch @ .., side, k] if k_last => (batch, Some(side), k, [k, 1]),
            [ref batch @ .., k, side] => (batch, Some(side), k, [1, side]),
        };
        let matrix = if batch.is_empty() { 0 } else { k.saturating_mul(side.unwrap_or(1)) };
        Ok(Self { batch, side, k, strides: Strides { matrix, side: side_stride, k: k_stride } })
    }
}

impl Product {
    pub(super) fn of(a: &[usize], b: &[usize], c: &[usize], options: &MatMulOptions) -> Result<Self> {
        let (a, b) = (Operand::of(a, !options.transposed_a)?, Operand::of(b, options.transposed_b)?);
        extent("the extent of `b` along the shared axis", b.k, a.k)?;
        let batch = if a.batch.is_empty() { b.batch } else { a.batch };
        require(
            b.batch.is_empty() || b.batch == batch,
            "the operands of a matrix product have different batches",
        )?;
        let mut expected = [0; kernlet_core::MAX_RANK];
        let extents = batch.iter().copied().chain(a.side).chain(b.side);
        let rank = expected.iter_mut().zip(extents).map(|(slot, extent)| *slot = extent).count();
        shape(c, &expected[..rank])?;
        let (m, n) = (a.side.unwrap_or(1), b.side.unwrap_or(1));
        Ok(Self { matrices: product(batch), m, n, k: a.k, a: a.strides, b: b.strides })
    }

    pub(super) fn params(&self, activation: Activation, has_bias: bool, lanes: usize) -> Params<[u32; 13]> {
        let Self { matrices, m, n, k, a, b } = *self;
        let (activation, has_bias) = (activation as usize, has_bias.into());
        words([matrices, m, n, k, a.matrix, a.side, a.k, b.matrix, b.side, b.k, activation, has_bias, lanes])
    }
}

//! Shares out the lines along one axis of a tensor among workgroups, for `parts/lines.wgsl`.

use kernlet_core::backend::Backend;
use kernlet_core::{Device, Error, Grid, Kernel, Package, Params, Result, Tensor, TensorOptions};

use crate::launch::{groups, words};

/// Invocations in a workgroup.
pub(crate) const WIDTH: usize = 128;
/// Workgroups that keep the largest GPUs busy.
const BUSY: usize = 16 << 10;
/// As many for a kernel with wide loads, all of whose workgroups should run at once.
const INTERLEAVED: usize = 1 << 10;
/// Words for the results of a first pass. One core gains nothing from cutting a line into parts.
const PARTIALS: usize = if cfg!(target_os = "none") { 1 } else { 16 << 10 };

/// The lines of a tensor `[outer, len, inner]`.
#[derive(Clone, Copy)]
pub(crate) struct Lines {
    pub(crate) count: usize,
    pub(crate) len: usize,
    inner: usize,
    /// Invocations that work on one part together.
    pub(crate) lanes: usize,
    pub(crate) parts: usize,
    part_len: usize,
}

impl Lines {
    /// Whole lines, with about `each` elements for a lane.
    pub(crate) fn new(count: usize, len: usize, inner: usize, each: usize) -> Self {
        // Where lines lie side by side, a workgroup takes enough of them to use whole cache lines.
        let most = WIDTH / inner.clamp(1, 16).next_power_of_two();
        let lanes = len.div_ceil(each).clamp(1, most).next_power_of_two();
        Self { count, len, inner, lanes, parts: 1, part_len: len }
    }

    pub(crate) fn along(shape: &[usize], axis: usize, each: usize) -> Result<Self> {
        let Some((outer, [len, inner @ ..])) = shape.split_at_checked(axis) else {
            return Err(Error::Operand("the tensor has no such axis"));
        };
        let [outer, inner] = [outer, inner].map(crate::launch::product);
        Ok(Self::new(outer.saturating_mul(inner), *len, inner, each))
    }

    /// The rows of a tensor: its lines along the last axis.
    pub(crate) fn rows(shape: &[usize], each: usize) -> Result<Self> {
        Self::along(shape, shape.len().saturating_sub(1), each)
    }

    /// The same whole lines in fours of elements, if they are long and lie so.
    pub(crate) fn in_fours(self, each: usize) -> Option<Self> {
        let is_whole = self.inner == 1 && self.len.is_multiple_of(4) && self.len >= WIDTH * each;
        is_whole.then(|| Self::new(self.count, self.len / 4, 1, each))
    }

    /// Cuts lines that are few and long into parts. Neither they nor their number may be empty.
    pub(crate) fn cut(self) -> Self {
        let wanted = (BUSY * WIDTH / self.lanes).min(PARTIALS) / self.count;
        let parts = wanted.min(self.len / (self.lanes * 32));
        if parts < 2 {
            return self;
        }
        let part_len = self.len.div_ceil(parts).next_multiple_of(self.lanes * 8);
        Self { parts: self.len.div_ceil(part_len), part_len, ..self }
    }

    /// The same for parts that take pieces of a line in turn. `part_len` is then that of a piece.
    pub(crate) fn interleave(self) -> Self {
        let parts = self.cut().parts.min(INTERLEAVED.div_ceil(self.count));
        Self { parts, part_len: self.lanes * 8, ..self }
    }

    pub(crate) fn grid(&self) -> Grid {
        groups((self.count * self.parts).div_ceil(WIDTH / self.lanes))
    }

    /// The kernel's `Lines`, and then one word of its own.
    pub(crate) fn params(&self, own: usize) -> Params<[u32; 7]> {
        words([self.count, self.len, self.inner, self.lanes, self.parts, self.part_len, own])
    }
}

/// Loads a kernel of two passes, with a tensor for the results of the first.
pub(crate) fn load_passes(
    device: &Device<impl Backend>,
    package: &Package<'_>,
) -> Result<(Kernel, Tensor<u32>)> {
    let kernel = device.load(package)?;
    let partials = device.tensor_with([PARTIALS], &TensorOptions::labelled("partial results"));
    Ok((kernel, partials.inspect_err(|_| _ = device.free(kernel))?))
}

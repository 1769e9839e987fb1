//! Divides a thread's scratch memory into slices that start on cache lines.

use bytemuck::Pod;
use kernlet_soft::native::Work;

const LINE: usize = 64;
/// So that every offset into it fits a `u32`.
const MOST: usize = 1 << 30;

/// What is left of it, in whole lines.
pub(super) struct Scratch<'a>(&'a mut [u8]);

impl<'a> Scratch<'a> {
    /// Its size does not depend on its address, so all threads of a dispatch agree on whether a layer fits.
    pub(super) fn new(work: &mut Work<'a>) -> Self {
        let bytes: &mut [u8] = bytemuck::cast_slice_mut(work.take_scratch());
        let len = (bytes.len().min(MOST) / LINE).saturating_sub(1) * LINE;
        let start = bytes.as_ptr().addr().wrapping_neg() % LINE;
        Self(bytes.get_mut(start..start + len).unwrap_or_default())
    }

    /// Whether it could give slices of these sizes in bytes.
    pub(super) fn holds(&self, sizes: &[usize]) -> bool {
        sizes.iter().map(|size| size.div_ceil(LINE)).sum::<usize>() <= self.0.len() / LINE
    }

    /// `len` items of unspecified values.
    pub(super) fn take<T: Pod>(&mut self, len: usize) -> Option<&'a mut [T]> {
        let bytes = len.checked_mul(size_of::<T>())?;
        let (taken, rest) =
            core::mem::take(&mut self.0).split_at_mut_checked(bytes.checked_next_multiple_of(LINE)?)?;
        self.0 = rest;
        bytemuck::try_cast_slice_mut(taken.get_mut(..bytes)?).ok()
    }
}

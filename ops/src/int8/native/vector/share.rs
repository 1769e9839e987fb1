//! Shares a result out between threads and slices, in chunks that suit a body better than workgroups do.
#![allow(unsafe_code, reason = "gives each chunk of the result to one thread")]

use kernlet_soft::native::{Output, Work};

use crate::int8::native::dispatch::next_bytes;
use crate::int8::params::GROUP_BYTES;

/// The fewest instructions that repay the waking of another thread.
const WORTH_SHARING: usize = 1 << 20;

/// A result of `len` bytes, in chunks of `size` that each take about `cost` instructions.
pub(super) struct Chunks<'a> {
    pub(super) y: Output<'a, i8>,
    pub(super) len: usize,
    pub(super) size: usize,
    pub(super) cost: usize,
}

impl Chunks<'_> {
    /// Calls `make` with the place and the bytes of each chunk that starts in this thread's workgroups.
    pub(super) fn make(
        &self,
        work: &mut Work<'_>,
        make: &mut dyn FnMut(usize, &mut [i8]) -> Option<()>,
    ) -> Option<()> {
        let size = self.size.max(1);
        let count = self.len.div_ceil(size);
        (work.grid()[2] == 1).then_some(())?;
        let mut unreported = 0;
        while let Some(bytes) = next_bytes(work, size.div_ceil(GROUP_BYTES) as u32, self.len) {
            for chunk in bytes.start.div_ceil(size)..bytes.end.div_ceil(size) {
                let start = chunk * size;
                // SAFETY: in a grid of one layer, only one call of `next_bytes` gives a chunk's first byte.
                make(start, unsafe { self.y.range(start..self.len.min(start + size)) })?;
                unreported = self.cost.saturating_add(unreported);
                // The backend wakes its threads once enough work is reported, which must not be near the end.
                if (count - chunk - 1).saturating_mul(self.cost) >= WORTH_SHARING {
                    work.spend(core::mem::take(&mut unreported));
                }
            }
        }
        work.spend(unreported);
        Some(())
    }
}

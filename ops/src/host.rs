//! Lets a native body run a loop of `kernlet-cpu`: the dispatch's workgroups stand for equal shares of the loop's parts.
#![allow(unsafe_code, reason = "promises that no two threads get the same part")]

use core::ops::Range;

use bytemuck::Pod;
use kernlet_cpu::{Output, Parts, Scratch, Worker};
use kernlet_simd::Level;
use kernlet_soft::native::{Stop, Work};

/// The instructions that may be dealt at once, however little is left of the slice.
const LEAST: u64 = 1 << 16;

/// Calls `make` with this thread's share of the dispatch. A `None` declines it.
pub(crate) fn run(work: &mut Work<'_>, make: impl FnOnce(&mut Worker<'_>) -> Option<()>) -> Result<(), Stop> {
    let [columns, rows, 1] = work.grid() else { return Err(Stop::Decline) };
    let scratch = Scratch::new(bytemuck::cast_slice_mut(work.take_scratch()));
    let mut shares =
        Shares { work, columns: columns.into(), groups: u64::from(columns) * u64::from(rows), most: None };
    make(&mut Worker { level: Level::detect(), scratch, parts: &mut shares }).ok_or(Stop::Decline)
}

/// A binding that the loop writes.
///
/// # Safety
///
/// The body takes it once, and gives it only to the loop that it [runs](run), with arguments that all threads agree on.
pub(crate) unsafe fn output<'a, T: Pod>(work: &Work<'a>, slot: usize) -> Result<Output<'a, T>, Stop> {
    // SAFETY: no other binding has these bytes, and the caller promises the rest.
    work.output(slot).map(|output| unsafe { Output::shared(output.as_ptr()) })
}

struct Shares<'a, 'b> {
    work: &'a mut Work<'b>,
    columns: u64,
    groups: u64,
    /// How many workgroups to take at once, when the loop has stated its size.
    most: Option<u32>,
}

// SAFETY: the backend gives each workgroup once, and the shares of different workgroups do not overlap.
unsafe impl Parts for Shares<'_, '_> {
    fn next(&mut self, count: usize, cost: usize) -> Option<Range<usize>> {
        let most = *self.most.get_or_insert_with(|| {
            let total = (count as u64).saturating_mul(cost as u64);
            let most = self.work.announce(total).max(LEAST);
            if total <= most { u32::MAX } else { (most / (total / self.groups).max(1)) as u32 }
        });
        loop {
            let groups = self.work.next_groups(most)?;
            let [start, end] = [groups.x.start, groups.x.end].map(|x| {
                let group = u64::from(groups.y) * self.columns + u64::from(x);
                (u128::from(group) * count as u128).div_ceil(self.groups.into()) as usize
            });
            if start < end {
                self.work.spend((end - start).saturating_mul(cost));
                return Some(start..end);
            }
        }
    }
}

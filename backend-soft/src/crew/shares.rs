//! Divides a dispatch's workgroups, numbered row by row, into one contiguous share for each thread.
//!
//! A thread claims from the front of its own share, and then from the back of the others'. So like dispatches
//! give it the same part of a tensor, which is still in its cache, and a thread that is late or slow loses its work.

use core::ops::Range;
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::Relaxed;

use crate::engine::Run;

/// The most units that a dispatch is divided into, so that both ends of a share fit one word.
const UNITS: u64 = u16::MAX as u64;

/// The units of one thread's share that nobody has claimed.
#[derive(Default)]
pub(super) struct Share(AtomicU32);

/// How many workgroups a claim takes: half of what the share has left, within these bounds.
#[derive(Clone, Copy)]
pub(super) struct ClaimSize {
    pub(super) least: u64,
    pub(super) most: u64,
}

/// What the threads that share a dispatch agree on.
#[derive(Clone, Copy)]
pub(super) struct Division {
    pub(super) threads: usize,
    first: u64,
    end: u64,
    /// Workgroups in a unit.
    unit: u64,
    /// The bounds of a claim, in units.
    least: u32,
    most: u32,
}

impl Division {
    /// Divides `groups` equally among `shares`.
    pub(super) fn new<'a>(
        groups: Range<u64>,
        size: ClaimSize,
        shares: impl ExactSizeIterator<Item = &'a Share>,
    ) -> Self {
        let (count, threads) = (groups.end - groups.start, shares.len());
        let unit = count.div_ceil(UNITS).max(1);
        let [units, least, most] = [count, size.least.max(1), size.most.max(1)]
            .map(|groups| if unit == 1 { groups } else { groups.div_ceil(unit) }.min(UNITS) as u32);
        let mut start = 0;
        for (thread, share) in (1..).zip(shares) {
            let end = (units * thread).div_ceil(threads as u32);
            share.0.store(core::mem::replace(&mut start, end) | end << 16, Relaxed);
        }
        Self { threads, first: groups.start, end: groups.end, unit, least, most }
    }

    /// The next workgroups for the thread with the share `own`, or `None` if all are claimed.
    pub(super) fn claim<'a>(&self, own: usize, share: impl Fn(usize) -> &'a Share) -> Option<Range<u64>> {
        let mut order = (own..self.threads).chain(0..own);
        let units = order.find_map(|thread| self.take(share(thread), thread == own))?;
        let group = |unit: u32| (self.first + u64::from(unit) * self.unit).min(self.end);
        Some(group(units.start)..group(units.end))
    }

    fn take(&self, share: &Share, from_front: bool) -> Option<Range<u32>> {
        let mut taken = 0..0;
        let rest = |word: u32| {
            let (start, end) = (word & 0xffff, word >> 16);
            let left = end - start;
            let count = (left / 2).min(self.most).max(self.least);
            // A remnant is not worth a claim of its own.
            let count = if count + self.least / 2 >= left { left } else { count };
            taken = if from_front { start..start + count } else { end - count..end };
            (left != 0).then(|| if from_front { word + count } else { word - (count << 16) })
        };
        share.0.try_update(Relaxed, Relaxed, rest).ok().map(|_| taken)
    }
}

/// Takes a run of at most `most` workgroups from the front of `groups`, which lie in `grid`.
pub(super) fn take_run(groups: &mut Range<u64>, grid: [u32; 3], most: u64) -> Option<Run> {
    let ([columns, rows, _], at) = (grid.map(u64::from), groups.clone().next()?);
    let [x, y, z] =
        if at < columns { [at, 0, 0] } else { [at % columns, at / columns % rows, at / columns / rows] };
    let count = (groups.end - at).min(columns - x).min(most.clamp(1, Run::MAX.into()));
    groups.start += count;
    Some(Run { first: [x as u32, y as u32, z as u32], count: count as u32 })
}

#[cfg(test)]
mod tests {
    use std::vec::Vec;

    use super::*;

    const HALVES: ClaimSize = ClaimSize { least: 16, most: u64::MAX };

    #[test]
    fn a_thread_takes_its_own_share_in_halves_and_then_the_others_from_their_ends() {
        let shares: [Share; 2] = Default::default();
        let division = Division::new(0..256, HALVES, shares.iter());
        let claims: Vec<_> = core::iter::from_fn(|| division.claim(1, |n| &shares[n])).collect();
        assert_eq!(claims, [128..192, 192..224, 224..240, 240..256, 64..128, 32..64, 16..32, 0..16]);
    }

    #[test]
    fn threads_in_any_order_claim_every_workgroup_once() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..300 {
            let (first, count) = (rng.u64(..100), rng.u64(1..1 << 62) >> rng.u32(..62) | 1);
            let size = ClaimSize { least: rng.u64(..=count) >> rng.u32(..8), most: rng.u64(..=count) };
            let shares: Vec<_> = (0..rng.usize(1..9)).map(|_| Share::default()).collect();
            let division = Division::new(first..first + count, size, shares.iter());
            let claim = || division.claim(rng.usize(..shares.len()), |n| &shares[n]);
            let mut claims: Vec<_> = core::iter::from_fn(claim).collect();
            claims.sort_by_key(|claim| claim.start);
            let follow =
                |end, claim: &Range<u64>| (claim.start == end && !claim.is_empty()).then_some(claim.end);
            assert_eq!(claims.iter().try_fold(first, follow), Some(first + count));
        }
    }

    #[test]
    fn runs_end_with_their_rows() {
        let mut groups = 13..23;
        let runs = core::iter::from_fn(|| take_run(&mut groups, [5, 3, 2], 4));
        let runs: Vec<_> = runs.map(|run| (run.first, run.count)).collect();
        assert_eq!(runs, [([3, 2, 0], 2), ([0, 0, 1], 4), ([4, 0, 1], 1), ([0, 1, 1], 3)]);
    }
}

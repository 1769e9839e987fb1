//! The instructions through which the invocations of a subgroup see each other. The compiler builds the rest from these.
//!
//! A subgroup is lanes that follow one another in a batch, from a multiple of its size.

#![allow(unsafe_code, reason = "registers lie in scratch memory, and are reached through raw pointers")]

use kernlet_core::bytecode::{Header, Subgroup};

use super::Batch;
use super::isa::Isa;
use super::lanes::Operands;

impl Batch<'_> {
    /// # Safety
    ///
    /// The operands are those of a verified instruction, but perhaps for a spare target.
    #[inline(never)]
    pub(super) unsafe fn across_lanes<I: Isa>(&self, variant: u8, [d, a, b, _]: Operands) {
        let (size, (target, count)) = (self.job.subgroup_size() as usize, self.frame.target::<I>(d));
        let kind = Subgroup::new(variant).unwrap_or(Subgroup::Size);
        if kind == Subgroup::Size {
            // SAFETY: the target has this many words.
            return unsafe { core::slice::from_raw_parts_mut(target, count) }.fill(size as u32);
        }
        let (values, picks) = (self.frame.source::<I>(a), self.frame.source::<I>(b));
        let (start, end) = (self.frame.start, self.frame.start + count);
        for first in (start & !(size - 1)..end).step_by(size) {
            // The frame holds every active lane. One that is not active gives 0.
            let (lanes, mut seen) =
                (first.max(start)..(first + size).min(end), [0; Header::MAX_SUBGROUP as usize]);
            // SAFETY: the lanes lie in the frame. All are read before any is written, so registers may be the same.
            unsafe {
                for lane in lanes.clone().filter(|&lane| *self.word(self.layout.waits).add(lane) == 0) {
                    seen[lane - first] = values.lane(lane - start);
                }
                if kind == Subgroup::Shuffle {
                    for lane in lanes.map(|lane| lane - start) {
                        *target.add(lane) = seen[picks.lane(lane) as usize & (size - 1)];
                    }
                } else {
                    let votes = &seen[usize::from(variant - Subgroup::Ballot0 as u8) * 32..][..32];
                    let word = votes.iter().rfold(0, |word, &vote| word << 1 | u32::from(vote != 0));
                    lanes.for_each(|lane| *target.add(lane - start) = word);
                }
            }
        }
    }
}

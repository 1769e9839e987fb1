//! Which earlier accesses are ordered before those that run now.
//!
//! Time counts barriers and workgroups, never instructions, so it does not depend on how lanes interleave.
//! Everything is kept for both kinds of memory: at [`WORKGROUP`] and at [`STORAGE`].

use std::collections::{HashMap, HashSet};
use std::vec;
use std::vec::Vec;

use kernlet_core::bytecode::map::Note;
use kernlet_core::bytecode::{Grouping, Instruction, Memory, Opcode};

use super::Executed;
use crate::watch::Dispatch;

pub(super) const WORKGROUP: usize = 0;
pub(super) const STORAGE: usize = 1;

pub(super) fn is_subgroup_barrier(instruction: &Instruction) -> bool {
    (instruction.opcode, instruction.variant()) == (Opcode::Fence, 1)
}

#[derive(Default)]
pub(super) struct Order {
    pub(super) now: u32,
    /// The time of the last barrier of the whole workgroup.
    met: u32,
    /// The size of a subgroup, if the kernel has barriers for those, and the time of each one's last.
    subgroups: Option<(u32, Vec<u32>)>,
    /// Accesses before this time can be forgotten.
    pub(super) since: [u32; 2],
    /// The workgroup's writes before this time are visible to all of it.
    visible: [u32; 2],
    /// Invocations below this belong to earlier workgroups.
    pub(super) first: u32,
    /// What the next barrier orders. A fence before a barrier lends it its kinds of memory.
    pending: [bool; 2],
    /// Only if the kernel has both fences and atomics.
    flags: Option<Flags>,
}

/// Hand-overs by a fence and an atomic write that another invocation's atomic then meets, as in a lock. Which
/// release an atomic meets is not followed, so this errs towards silence.
#[derive(Default)]
struct Flags {
    invocations: u32,
    /// By seat: the time of its last fence.
    fenced: Vec<[u32; 2]>,
    /// By invocation, and by workgroup: the time up to which its accesses are released.
    released: [HashMap<u32, [u32; 2]>; 2],
    /// The words that they were released through.
    words: HashSet<(Memory, u32)>,
    /// The running invocations that have met one of those words.
    acquired: HashSet<u32>,
    /// A barrier has passed that on to the whole workgroup.
    shared: bool,
}

impl Order {
    /// The order of a dispatch that starts after the time `last`.
    pub(super) fn new(dispatch: &Dispatch, last: u32) -> Self {
        let kernel = &dispatch.kernel;
        let has = |opcode| kernel.code.iter().any(|instruction| instruction.opcode == opcode);
        let flags = Flags { invocations: kernel.invocations(), ..Flags::default() };
        let (now, flags) = (last + 1, (has(Opcode::Fence) && has(Opcode::Atomic)).then_some(flags));
        let subgroups = kernel
            .code
            .iter()
            .any(is_subgroup_barrier)
            .then(|| (dispatch.subgroup_size, vec![0; kernel.invocations() as usize]));
        Self { now, met: now, subgroups, since: [now; 2], visible: [now; 2], flags, ..Self::default() }
    }

    pub(super) fn start_workgroup(&mut self, grouping: Grouping, first: u32) {
        // Workgroups that share batches have no barrier, so no two of their invocations are ever ordered.
        if grouping != Grouping::Merged {
            (self.first, self.pending) = (first, [true, false]);
            self.barrier();
        }
        if let Some(flags) = &mut self.flags {
            flags.acquired.clear();
            flags.shared = false;
        }
    }

    pub(super) fn seat(&mut self, seats: usize) {
        if let Some(flags) = &mut self.flags {
            flags.fenced.clear();
            flags.fenced.resize(seats, [0; 2]);
        }
    }

    /// Some invocations have come to a fence or a barrier.
    pub(super) fn announce(&mut self, step: &Executed<'_>) {
        let Note { orders_workgroup, orders_storage, .. } = step.kernel.map.notes[step.at];
        for (space, _) in [orders_workgroup, orders_storage].into_iter().enumerate().filter(|(_, on)| *on) {
            self.pending[space] = true;
            if let Some(flags) = self.flags.as_mut().filter(|_| step.instruction.opcode == Opcode::Fence) {
                step.lanes.active().for_each(|lane| flags.fenced[step.seat + lane][space] = self.now);
            }
        }
    }

    /// The active lanes have met the others of their subgroups.
    pub(super) fn subgroup_barrier(&mut self, step: &Executed<'_>) {
        let Some((size, times)) = &mut self.subgroups else { return };
        self.now = self.now.saturating_add(1);
        step.lanes
            .active()
            .for_each(|lane| times[((step.lanes.number(lane) - self.first) / *size) as usize] = self.now);
    }

    /// Whether some invocations of a workgroup can be ordered while others are not.
    pub(super) fn follows_subgroups(&self) -> bool {
        self.subgroups.is_some()
    }

    pub(super) fn barrier(&mut self) {
        self.now = self.now.saturating_add(1);
        self.met = self.now;
        let pending = core::mem::take(&mut self.pending);
        (0..2).filter(|&space| pending[space]).for_each(|space| self.visible[space] = self.now);
        self.since[WORKGROUP] = self.visible[WORKGROUP];
        self.flags.iter_mut().for_each(|flags| flags.shared = !flags.acquired.is_empty());
    }

    /// Whether [`atomic`](Self::atomic) has anything to do.
    pub(super) fn follows_atomics(&self) -> bool {
        self.flags.is_some()
    }

    pub(super) fn atomic(&mut self, step: &Executed<'_>, memory: Memory, writes: bool) {
        let Some(Flags { invocations, fenced, released, words, acquired, .. }) = &mut self.flags else {
            return;
        };
        for lane in step.lanes.active() {
            let (number, word, fenced) =
                (step.lanes.number(lane), (memory, step.places[lane]), fenced[step.seat + lane]);
            if words.contains(&word) {
                acquired.insert(number);
            }
            if writes && fenced != [0; 2] {
                words.insert(word);
                // The rest of the workgroup has its part in it up to the last barrier.
                let times = released[1].entry(number / *invocations).or_default();
                *times = [0, 1].map(|space| times[space].max(fenced[space].min(self.now - 1)));
                if fenced.contains(&self.now) {
                    released[0].insert(number, fenced);
                }
            }
        }
    }

    /// Whether an access that `earlier` made at `time` is ordered before one that `later` makes now.
    ///
    /// A read has its value by the next barrier, whatever memory that names.
    #[inline]
    pub(super) fn precedes(&self, space: usize, earlier: u32, time: u32, writes: bool, later: u32) -> bool {
        let in_subgroup = |(size, times): &(u32, Vec<u32>)| {
            let [earlier, later] = [earlier, later].map(|number| (number - self.first) / size);
            earlier == later && time < times[later as usize]
        };
        let in_workgroup = time < if writes { self.visible[space] } else { self.met };
        (earlier >= self.first && (in_workgroup || self.subgroups.as_ref().is_some_and(in_subgroup)))
            || self.flags.as_ref().is_some_and(|flags| flags.hand_over(space, earlier, time, later))
    }
}

impl Flags {
    fn hand_over(&self, space: usize, earlier: u32, time: u32, later: u32) -> bool {
        let parties = [earlier, earlier / self.invocations].into_iter().zip(&self.released);
        (self.shared || self.acquired.contains(&later))
            && parties.filter_map(|(party, released)| released.get(&party)).any(|times| times[space] >= time)
    }
}

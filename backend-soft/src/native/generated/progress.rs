//! What a kernel knows of its loops: how far their indices go, and how long they have run.

use super::Stop;

/// How often a counter goes up by `step` from `first` and stays at or below `last`; `None` if it may wrap.
#[inline(always)]
pub fn later_rounds(first: u32, last: u32, step: u32) -> Option<u32> {
    last.checked_add(step)?;
    last.saturating_sub(first).checked_div(step)
}

/// Whether `lanes` elements from an index lie below `length`, in the first round and in the `later` ones.
/// The index is `first` in the first round and `second` in the next, and goes on in equal steps.
#[inline(always)]
pub fn stays_below(length: u32, lanes: u32, [first, second]: [u32; 2], later: Option<u32>) -> bool {
    let end = || second.wrapping_sub(first).checked_mul(later?)?.checked_add(first)?.checked_add(lanes);
    end().is_some_and(|end| end <= length)
}

/// Counts the steps of one workgroup's slowest batch of invocations.
#[derive(Debug)]
pub struct Budget {
    limit: u64,
    spent: u64,
    /// What was spent when the batches started their turns, and the most that one has reached since.
    before: u64,
    most: u64,
}

impl Budget {
    #[inline(always)]
    pub fn new(work: &super::Work<'_>) -> Self {
        Self { limit: work.job.max_steps, spent: 0, before: 0, most: 0 }
    }

    /// Counts one round of the loop at a source line.
    #[inline(always)]
    pub fn spend(&mut self, steps: u64, line: u32) -> Result<(), Stop> {
        self.spent = self.spent.saturating_add(steps);
        if self.spent > self.limit { Err(Stop::OverBudget(line)) } else { Ok(()) }
    }

    /// Batches are about to take turns.
    #[inline(always)]
    pub fn fork(&mut self) {
        self.before = self.spent;
    }

    /// One has ended its turn.
    #[inline(always)]
    pub fn end_turn(&mut self) {
        self.most = self.most.max(core::mem::replace(&mut self.spent, self.before));
    }

    /// All have.
    #[inline(always)]
    pub fn join(&mut self) {
        self.spent = self.most;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_index_stays_below_a_length_only_if_its_last_lane_does_in_the_last_round() {
        let later = later_rounds(2, 11, 3);
        assert_eq!(later, Some(3));
        assert!(stays_below(43, 8, [5, 15], later) && !stays_below(42, 8, [5, 15], later));
    }

    #[test]
    fn counters_and_indices_that_may_wrap_prove_nothing() {
        assert_eq!(later_rounds(0, u32::MAX - 1, 2), None);
        assert!(!stays_below(100, 1, [0, 1], None));
        assert!(!stays_below(100, 1, [0, 1 << 31], Some(2)));
        assert!(!stays_below(100, 1, [1, 0], Some(2)));
        assert!(!stays_below(100, 8, [u32::MAX - 3, u32::MAX - 3], Some(0)));
    }
}

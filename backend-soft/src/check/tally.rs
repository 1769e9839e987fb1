//! Counts the problems of one dispatch, and keeps for each the case of the lowest invocation.

use std::collections::BTreeMap;
use std::vec::Vec;

use kernlet_core::bytecode::Opcode;

use super::{Finding, Problem, Severity};
use crate::watch::Dispatch;

struct Entry {
    kind: &'static str,
    count: u64,
    invocation: u32,
    problem: Problem,
}

/// The entries of each instruction.
pub(super) struct Tally(Vec<Vec<Entry>>);

impl Tally {
    pub(super) fn new(instructions: usize) -> Self {
        Self((0..instructions).map(|_| Vec::new()).collect())
    }

    /// Counts one case of the [`Problem::kind`] `kind`. Of one invocation's cases the first is kept, so which is
    /// shown does not depend on how invocations interleave.
    #[inline]
    pub(super) fn add(
        &mut self,
        at: usize,
        kind: &'static str,
        invocation: u32,
        make: impl FnOnce() -> Problem,
    ) {
        match self.0[at].iter_mut().find(|entry| entry.kind == kind) {
            Some(entry) => {
                entry.count += 1;
                if invocation < entry.invocation {
                    (entry.invocation, entry.problem) = (invocation, make());
                }
            }
            None => self.0[at].push(Entry { kind, count: 1, invocation, problem: make() }),
        }
    }

    /// One finding for each kind of problem that a line has with a variable.
    pub(super) fn fold(self, dispatch: &Dispatch) -> impl Iterator<Item = Finding> {
        let (kernel, lines) = (&dispatch.kernel, dispatch.kernel.lines());
        let mut folded = BTreeMap::new();
        for (at, entry) in
            self.0.into_iter().enumerate().flat_map(|(at, all)| all.into_iter().map(move |e| (at, e)))
        {
            let instruction = kernel.code[at];
            let variable = match entry.problem {
                Problem::DivergentBarrier { .. } | Problem::SubgroupSize { .. } => None,
                Problem::OutOfBounds { .. } => kernel.accessed(at),
                Problem::Uninitialised { .. } => {
                    kernel.accessed(at).or(kernel.held(instruction.a).map(|held| held.0))
                }
                // A conversion belongs to the load before it.
                _ if matches!(instruction.opcode, Opcode::Recode | Opcode::Decode) && at > 0 => {
                    kernel.accessed(at - 1).or_else(|| kernel.destination(at))
                }
                _ => kernel.destination(at),
            };
            let (count, first) =
                folded.entry((lines[at], entry.kind, variable.map(|v| &v.name))).or_insert((0, None));
            *count += entry.count;
            if first.as_ref().is_none_or(|(_, old): &(usize, Entry)| entry.invocation < old.invocation) {
                *first = Some((at, entry));
            }
        }
        folded.into_iter().filter_map(move |((.., variable), (count, first))| {
            let (at, Entry { problem, invocation, .. }) = first?;
            let severity = match problem {
                Problem::NotFinite { .. } | Problem::DivisionByZero | Problem::Underflow { .. } => {
                    Severity::Warning
                }
                // The optimiser may have moved the read out of its guard.
                Problem::OutOfBounds { .. } if kernel.code[at].opcode == Opcode::Load => Severity::Warning,
                _ => Severity::Error,
            };
            let (invocation, site) = (dispatch.invocation(invocation), kernel.site(at));
            Some(Finding {
                severity,
                problem,
                kernel: kernel.name.clone(),
                variable: variable.cloned(),
                invocation,
                site,
                count,
            })
        })
    }
}

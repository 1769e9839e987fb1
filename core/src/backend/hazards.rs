//! Derives a GPU's barriers from the byte ranges that commands touch.

use super::{Backend, Command, Contents, Groups, Span};
use crate::package::BindingKind;
use crate::{Access, Usage};

const WRITES: Usage = Usage::STORAGE_WRITE.union(Usage::COPY_DST);
/// Ranges kept apart. Past this many, one full barrier clears them all.
const CAPACITY: usize = 64;

/// What a GPU must finish before it goes on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Barrier {
    /// The earlier uses to wait for.
    pub from: Usage,
    /// The later uses that must wait, and see what was written.
    pub to: Usage,
}

#[derive(Clone, Copy, Debug)]
struct Touch {
    /// `None` stands for all memory.
    span: Option<Span>,
    usage: Usage,
    /// The uses that a barrier has ordered after it.
    ordered: Usage,
}

/// The ranges touched since the GPU was last known to be idle.
#[derive(Clone, Debug, Default)]
pub struct Hazards {
    touches: heapless::Vec<Touch, CAPACITY>,
}

impl Hazards {
    /// The barrier that must come before `command`, if any. A replay is taken to touch everything.
    pub fn before<B: Backend>(&mut self, command: &Command<'_, B>) -> Option<Barrier> {
        self.before_with(command, None)
    }

    /// Like [`Hazards::before`], for a dispatch that takes its grid from the backend's own `checked` counts.
    pub fn before_with<B: Backend>(
        &mut self,
        command: &Command<'_, B>,
        checked: Option<Span>,
    ) -> Option<Barrier> {
        match *command {
            Command::Copy { from, to } => {
                self.before_uses([(Some(from), Usage::COPY_SRC), (Some(to), Usage::COPY_DST)].into_iter())
            }
            Command::Fill { to, .. } => self.before_uses([(Some(to), Usage::COPY_DST)].into_iter()),
            Command::Dispatch { bindings, groups, .. } => {
                let bound = bindings.iter().filter_map(|bound| {
                    let Contents::Span(span) = bound.contents else { return None };
                    Some((Some(span), Usage::of(bound.kind, bound.access)))
                });
                // A GPU checks the counts in a kernel of its own, which reads them as storage.
                let counts = match groups {
                    Groups::Indirect { counts, .. } => Some((Some(counts), Usage::STORAGE_READ)),
                    Groups::Direct(_) => None,
                };
                self.before_uses(bound.chain(counts).chain(checked.map(|span| (Some(span), Usage::INDIRECT))))
            }
            Command::Replay(_) => self.before_uses([(None, Usage::all())].into_iter()),
            Command::ResetQueries(_) | Command::Timestamp { .. } => None,
        }
    }

    /// The barrier that must come before one step that uses these ranges; `None` stands for all memory.
    pub fn before_uses(
        &mut self,
        uses: impl Iterator<Item = (Option<Span>, Usage)> + Clone,
    ) -> Option<Barrier> {
        let mut barrier = Barrier { from: Usage::empty(), to: Usage::empty() };
        for (span, usage) in uses.clone() {
            for touch in &self.touches {
                let overlaps = touch.span.zip(span).is_none_or(|(a, b)| a.overlaps(&b));
                if overlaps && (touch.usage | usage).intersects(WRITES) && !touch.ordered.contains(usage) {
                    barrier.from |= touch.usage;
                    barrier.to |= usage;
                }
            }
        }
        if self.touches.len() + uses.clone().count() > CAPACITY {
            barrier = Barrier { from: self.pending(), to: Usage::all() };
        }
        // A barrier covers all memory, so it also orders the touches that did not call for it.
        self.touches.retain_mut(|touch| {
            if barrier.from.contains(touch.usage) {
                touch.ordered |= barrier.to;
            }
            !touch.ordered.is_all()
        });
        for (span, usage) in uses {
            let touch = Touch { span, usage, ordered: Usage::empty() };
            match self.touches.iter_mut().find(|old| old.span == span && old.usage == usage) {
                Some(old) => *old = touch,
                // There is room: a step has fewer ranges than `CAPACITY`, and a full table was cleared above.
                None => _ = self.touches.push(touch),
            }
        }
        (!barrier.from.is_empty()).then_some(barrier)
    }

    /// Every use that a barrier might still have to wait for.
    pub fn pending(&self) -> Usage {
        self.touches.iter().fold(Usage::empty(), |all, touch| all | touch.usage)
    }

    /// Forgets everything, once the GPU has finished all of it.
    pub fn clear(&mut self) {
        self.touches.clear();
    }
}

impl Usage {
    /// What a binding of this kind and access does to its tensor.
    pub(crate) fn of(kind: BindingKind, access: Access) -> Self {
        if kind != BindingKind::Storage {
            return Self::UNIFORM;
        }
        let mut usage = Self::empty();
        usage.set(Self::STORAGE_READ, access.contains(Access::READ));
        usage.set(Self::STORAGE_WRITE, access.contains(Access::WRITE));
        usage
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::Space;

    const READ: Usage = Usage::STORAGE_READ;
    const WRITE: Usage = Usage::STORAGE_WRITE;

    fn step(hazards: &mut Hazards, offset: usize, len: usize, usage: Usage) -> Option<(Usage, Usage)> {
        let span = Span { space: Space::Pool, offset, len };
        hazards.before_uses([(Some(span), usage)].into_iter()).map(|barrier| (barrier.from, barrier.to))
    }

    #[test]
    fn only_overlapping_ranges_with_a_write_need_a_barrier() {
        let mut hazards = Hazards::default();
        assert_eq!(step(&mut hazards, 0, 16, WRITE), None);
        assert_eq!(step(&mut hazards, 16, 16, READ), None);
        assert_eq!(step(&mut hazards, 16, 16, Usage::COPY_SRC), None);
        assert_eq!(step(&mut hazards, 12, 4, READ), Some((WRITE, READ)));
        assert_eq!(step(&mut hazards, 0, 4, READ), None);
        assert_eq!(
            step(&mut hazards, 31, 1, Usage::COPY_DST),
            Some((READ | Usage::COPY_SRC, Usage::COPY_DST))
        );
    }

    #[test]
    fn each_new_kind_of_use_gets_its_own_barrier() {
        let mut hazards = Hazards::default();
        step(&mut hazards, 0, 16, WRITE);
        for next in [READ, Usage::UNIFORM, Usage::COPY_SRC] {
            assert_eq!(step(&mut hazards, 0, 16, next), Some((WRITE, next)));
        }
    }

    #[test]
    fn every_conflict_in_a_random_sequence_has_a_barrier_between() {
        let mut rng = fastrand::Rng::with_seed(7);
        let mut hazards = Hazards::default();
        let mut history = std::vec::Vec::<(usize, usize, Usage, Usage)>::new();
        for _ in 0..2000 {
            let (offset, len) = (rng.usize(..4000), rng.usize(1..40));
            let usage = rng.choice([READ, WRITE, READ | WRITE, Usage::UNIFORM, Usage::COPY_DST]).unwrap();
            let barrier = step(&mut hazards, offset, len, usage);
            for (start, end, earlier, ordered) in &mut history {
                if let Some((_, to)) = barrier.filter(|(from, _)| from.contains(*earlier)) {
                    *ordered |= to;
                }
                let conflict =
                    *start < offset + len && offset < *end && (*earlier | usage).intersects(WRITES);
                assert!(!conflict || ordered.contains(usage), "{earlier} then {usage} is unordered");
            }
            history.push((offset, offset + len, usage, Usage::empty()));
        }
    }
}

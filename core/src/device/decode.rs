//! Turns a stored command into what a backend takes, and hands it over with the lock released.

use super::Device;
use super::ops::{CHUNK, Head, Link, Op};
use super::state::{Body, State};
use crate::backend::{Backend, Bound, Command, Contents, Groups, LoadedKernel};
use crate::package::Interface;
use crate::sync::{Guard, Lock};
use crate::tensor::Part;
use crate::{ElementType, MAX_BINDINGS, MAX_PARAMS_BYTES};

type Bindings<'a> = heapless::Vec<Bound<'a>, MAX_BINDINGS>;

impl<B: Backend> Device<B> {
    /// Calls `take` on the command at `at`, unless it has nothing to do, and moves `at` to the next command.
    ///
    /// Objects are found by index, since one that was freed lives until the queue has passed it. A command that
    /// `is_queued` may be cancelled by an interrupt while it is read, and then has nothing to do.
    pub(super) fn with_command<'g, R>(
        &'g self,
        mut guard: Guard<'g, State<B>>,
        at: &mut Link,
        is_queued: bool,
        take: impl FnOnce(&Command<'_, B>) -> R,
    ) -> Option<R> {
        let (mut body, mut params, mut bindings) = (None, [0; MAX_PARAMS_BYTES / 4], Bindings::new());
        let command = self.decode((&mut guard, is_queued), at, &mut body, &mut params, &mut bindings);
        drop(guard);
        command.as_ref().map(take)
    }

    /// Builds the command in the storage that it is lent. It is a call of its own, so that its frame is off the
    /// stack before a kernel runs.
    #[inline(never)]
    fn decode<'g, 'a, 'p: 'a>(
        &'g self,
        (state, is_queued): (&mut Guard<'g, State<B>>, bool),
        at: &mut Link,
        body: &'a mut Option<Body<B>>,
        params: &'p mut [u32],
        bindings: &'a mut Bindings<'p>,
    ) -> Option<Command<'a, B>> {
        let Op::Head(head) = *state.ops.next(at)? else { return None };
        *body = head
            .object()
            .and_then(|(key, _)| state.objects.at(key.index()))
            .map(|object| object.body.clone());
        self.state.let_interrupts_in(state);
        let mut operands = Operands { lock: &self.state, state, is_queued, at };
        match (head, &*body) {
            (Head::Copy, _) => {
                let from = operands.part()?.span();
                Some(Command::Copy { from, to: operands.part()?.span() }).filter(|_| from.len > 0)
            }
            (Head::Fill(word), _) => {
                let to = operands.part()?.words();
                Some(Command::Fill { to, word }).filter(|_| to.len > 0)
            }
            (Head::Dispatch(..) | Head::Indirect(_), Some(Body::Kernel(kernel))) => {
                let groups = match head {
                    Head::Dispatch(_, counts) => Groups::Direct(counts),
                    _ => Groups::Indirect {
                        counts: operands.part()?.span(),
                        max: self.capabilities.limits.workgroups,
                    },
                };
                bind(&mut operands, &kernel.interface(), params, bindings)?;
                let is_empty = matches!(groups, Groups::Direct([0, _, _] | [_, 0, _] | [_, _, 0]));
                (!is_empty).then_some(Command::Dispatch { kernel, bindings, groups })
            }
            (Head::ResetQueries(_), Some(Body::QuerySet(set))) => Some(Command::ResetQueries(set)),
            (Head::Timestamp(_, index), Some(Body::QuerySet(set))) => Some(Command::Timestamp { set, index }),
            (Head::Replay(_), Some(Body::Bundle(_, Some(recorded)))) => Some(Command::Replay(recorded)),
            _ => {
                while operands.next().is_some() {}
                None
            }
        }
    }
}

/// Walks a command's operands, and lets interrupts in before each.
struct Operands<'a, 'g, B: Backend> {
    lock: &'g Lock<State<B>>,
    state: &'a mut Guard<'g, State<B>>,
    is_queued: bool,
    at: &'a mut Link,
}

impl<B: Backend> Operands<'_, '_, B> {
    #[cfg_attr(feature = "std", inline)]
    fn next(&mut self) -> Option<&Op> {
        self.lock.let_interrupts_in(self.state);
        let is_cancelled = cfg!(target_os = "none") && self.is_queued && self.state.queue.aborted;
        if is_cancelled { None } else { self.state.ops.operand(self.at) }
    }

    fn part(&mut self) -> Option<&Part> {
        if let Op::Tensor(part) = self.next()? { Some(part) } else { None }
    }
}

/// Reads a dispatch's arguments. Validation saw to it that they match the interface and fit the arrays.
fn bind<'a>(
    operands: &mut Operands<'_, '_, impl Backend>,
    interface: &Interface<'_>,
    mut spare: &'a mut [u32],
    bindings: &mut Bindings<'a>,
) -> Option<()> {
    for binding in interface.bindings() {
        let (contents, fixed_point) = match *operands.next()? {
            Op::Params(mut chunk, len) => {
                let words;
                (words, spare) = spare.split_at_mut_checked(usize::from(len).next_multiple_of(CHUNK) / 4)?;
                for (n, word) in words.iter_mut().enumerate() {
                    if n > 0 && n % chunk.len() == 0 {
                        let Op::Params(next, _) = *operands.next()? else { return None };
                        chunk = next;
                    }
                    *word = chunk[n % chunk.len()];
                }
                let words = words.get(..(binding.min_size as usize).div_ceil(4))?;
                (Contents::Bytes(bytemuck::cast_slice(words)), false)
            }
            Op::Tensor(ref part) => {
                (Contents::Span(part.words()), matches!(part.element, ElementType::Fixed(_)))
            }
            Op::Head(_) => return None,
        };
        bindings.push(Bound { contents, kind: binding.kind, access: binding.access, fixed_point }).ok()?;
    }
    Some(())
}

impl<B: Backend> Clone for Body<B> {
    fn clone(&self) -> Self {
        match self {
            Self::Kernel(kernel) => Self::Kernel(kernel.clone()),
            Self::Bundle(list, recorded) => Self::Bundle(*list, recorded.clone()),
            Self::QuerySet(set) => Self::QuerySet(set.clone()),
        }
    }
}

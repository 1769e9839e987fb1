//! Turns a stored command into what a backend takes, and hands it over with the lock released.

use super::ops::{CHUNK, Head, Link, Op, Ops};
use super::state::{Body, State};
use crate::backend::{Backend, Bound, Command, Contents, Groups, LoadedKernel};
use crate::package::Interface;
use crate::sync::Guard;
use crate::{ElementType, MAX_BINDINGS, MAX_PARAMS_BYTES};

type Bindings<'a> = heapless::Vec<Bound<'a>, MAX_BINDINGS>;

/// Calls `take` on the command at `at`, unless it has nothing to do, and moves `at` to the next command.
///
/// Objects are found by index, since one that was freed lives until the queue has passed it.
pub(super) fn with_command<B: Backend, R>(
    mut guard: Guard<'_, State<B>>,
    at: &mut Link,
    max_groups: &[u32; 3],
    take: impl FnOnce(&Command<'_, B>) -> R,
) -> Option<R> {
    let (mut body, mut params, mut bindings) = (None, [0; MAX_PARAMS_BYTES], Bindings::new());
    let command = decode(&mut guard, at, max_groups, &mut body, &mut params, &mut bindings);
    drop(guard);
    command.as_ref().map(take)
}

/// Builds the command in the storage that it is lent. It is a call of its own, so that its frame is off the
/// stack before a kernel runs.
#[inline(never)]
fn decode<'a, 'p: 'a, B: Backend>(
    state: &mut State<B>,
    at: &mut Link,
    max_groups: &[u32; 3],
    body: &'a mut Option<Body<B>>,
    params: &'p mut [u8; MAX_PARAMS_BYTES],
    bindings: &'a mut Bindings<'p>,
) -> Option<Command<'a, B>> {
    let Op::Head(head) = *state.ops.next(at)? else { return None };
    let mut operands = *at;
    while state.ops.operand(at).is_some() {}
    *body =
        head.object().and_then(|(key, _)| state.objects.at(key.index())).map(|object| object.body.clone());
    let ops = &state.ops;
    match (head, &*body) {
        (Head::Copy, _) => {
            let from = ops.part(&mut operands)?.span();
            Some(Command::Copy { from, to: ops.part(&mut operands)?.span() }).filter(|_| from.len > 0)
        }
        (Head::Fill(word), _) => {
            let to = ops.part(&mut operands)?.words();
            Some(Command::Fill { to, word }).filter(|_| to.len > 0)
        }
        (Head::Dispatch(_, counts), _) if counts.contains(&0) => None,
        (Head::Dispatch(..) | Head::Indirect(_), Some(Body::Kernel(kernel))) => {
            let groups = match head {
                Head::Dispatch(_, counts) => Groups::Direct(counts),
                _ => Groups::Indirect { counts: ops.part(&mut operands)?.span(), max: *max_groups },
            };
            bind(ops, operands, &kernel.interface(), params, bindings)?;
            Some(Command::Dispatch { kernel, bindings, groups })
        }
        (Head::ResetQueries(_), Some(Body::QuerySet(set))) => Some(Command::ResetQueries(set)),
        (Head::Timestamp(_, index), Some(Body::QuerySet(set))) => Some(Command::Timestamp { set, index }),
        (Head::Replay(_), Some(Body::Bundle(_, Some(recorded)))) => Some(Command::Replay(recorded)),
        _ => None,
    }
}

/// Reads a dispatch's arguments. Validation saw to it that they match the interface and fit the arrays.
fn bind<'a>(
    ops: &Ops,
    mut at: Link,
    interface: &Interface<'_>,
    mut spare: &'a mut [u8],
    bindings: &mut Bindings<'a>,
) -> Option<()> {
    for binding in interface.bindings() {
        let mut fixed_point = false;
        let contents = match *ops.operand(&mut { at })? {
            Op::Params(_, len) => {
                let bytes;
                (bytes, spare) = spare.split_at_mut_checked(usize::from(len).next_multiple_of(CHUNK))?;
                for to in bytes.as_chunks_mut::<CHUNK>().0 {
                    if let Op::Params(chunk, _) = ops.operand(&mut at)? {
                        to.copy_from_slice(chunk);
                    }
                }
                Contents::Bytes(bytes.get(..(binding.min_size as usize + 3) & !3)?)
            }
            _ => {
                let part = ops.part(&mut at)?;
                fixed_point = matches!(part.element, ElementType::Fixed(_));
                Contents::Span(part.words())
            }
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

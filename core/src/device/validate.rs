//! The rules that a stored command must meet, whatever the state of the queue.
//!
//! `docs/validation.md` lists them. They run when a command is queued or recorded, and again when a replay
//! changes it.

use super::Device;
use super::ops::{CHUNK, Head, Link, Op, Ops};
use super::state::{Body, State};
use crate::backend::{Backend, Capabilities, LoadedKernel, Space};
use crate::package::{Binding, BindingKind, Interface};
use crate::pool::Pool;
use crate::table::Key;
use crate::tensor::{Part, Traits, aligned};
use crate::{
    Access, BindingProblem, ElementType, Error, Features, Label, Limit, MAX_PARAMS_BYTES, Resource, Result,
    Usage,
};

/// Three `u32` counts.
pub(super) const INDIRECT_BYTES: usize = 12;

impl<B: Backend> Device<B> {
    pub(super) fn require(&self, features: Features) -> Result<()> {
        let missing = features - self.capabilities.features;
        if missing.is_empty() { Ok(()) } else { Err(Error::MissingFeature(missing)) }
    }

    /// Checks each command from `at` on.
    #[inline(never)]
    pub(super) fn validate(&self, state: &mut State<B>, mut at: Link) -> Result<()> {
        while let Some(&op) = state.ops.next(&mut at) {
            match op {
                Op::Head(Head::Copy) => {
                    let mut operands = at;
                    if let Some((from, to)) = state.ops.part(&mut operands).zip(state.ops.part(&mut operands))
                        && from.span().overlaps(&to.span())
                    {
                        return Err(Error::CopyOverlap);
                    }
                }
                Op::Head(Head::Fill(_)) => {
                    if let Some(to) = state.ops.part(&mut { at }) {
                        aligned(to.offset - base(&state.pool, to), 4)?;
                        aligned(if to.splits_word() { to.len } else { 0 }, 4)?;
                    }
                }
                Op::Head(head @ (Head::Dispatch(key, _) | Head::Indirect(key))) => {
                    let counts = if let Head::Indirect(_) = head { state.ops.part(&mut at) } else { None };
                    let interface = kernel::<B>(&mut state.objects, key)?.interface();
                    let rules =
                        Rules { capabilities: &self.capabilities, pool: &state.pool, ops: &state.ops };
                    rules.dispatch(&interface, counts, &mut at)?;
                }
                Op::Tensor(part) => part.require(part.used)?,
                Op::Head(_) | Op::Params(..) => {}
            }
        }
        Ok(())
    }
}

pub(super) fn kernel<B: Backend>(
    objects: &mut crate::table::Table<super::state::Object<B>>,
    key: Key,
) -> Result<&B::Kernel> {
    match objects.get(key).map(|object| &object.body) {
        Some(Body::Kernel(kernel)) => Ok(kernel),
        _ => Err(Error::StaleHandle(Resource::Kernel)),
    }
}

pub(super) fn binding_error(slot: usize, binding: &Binding<'_>, problem: BindingProblem) -> Error {
    Error::Binding { slot: slot as u8, name: Label::from_bytes(binding.name), problem }
}

/// Checks the size of parameters. Padding up to a multiple of 16 is allowed, since WGSL structs often have it.
pub(super) fn params_size(binding: &Binding<'_>, size: usize) -> Result<(), BindingProblem> {
    let (min, max) = (binding.min_size, binding.min_size.saturating_add(15) & !15);
    if binding.kind == BindingKind::Storage {
        Err(BindingProblem::NeedsTensor)
    } else if size < min as usize {
        Err(BindingProblem::TooSmall { size, min })
    } else if size > max as usize {
        Err(BindingProblem::TooLarge { size, max })
    } else {
        Ok(())
    }
}

/// Adds one more argument's parameters to a dispatch's total.
pub(super) fn count_params(interface: &Interface<'_>, total: &mut u32, size: usize) -> Result<()> {
    *total = total.saturating_add(size.next_multiple_of(CHUNK) as u32);
    Limit::ParamsSize.check(interface.label(), *total, MAX_PARAMS_BYTES as u32)
}

/// Where a part's tensor starts, so that errors give the offset that the caller knows.
fn base(pool: &Pool, part: &Part) -> usize {
    if part.space == Space::Pool { pool.block(part.key.index()).0.min(part.offset) } else { 0 }
}

struct Rules<'a> {
    capabilities: &'a Capabilities,
    pool: &'a Pool,
    ops: &'a Ops,
}

impl Rules<'_> {
    /// Checks the bindings at `at`, and moves past them.
    fn dispatch(&self, interface: &Interface<'_>, counts: Option<&Part>, at: &mut Link) -> Result<()> {
        if let Some(counts) = counts {
            counts.require(Usage::INDIRECT)?;
        }
        let first = *at;
        for (slot, binding) in interface.bindings().enumerate() {
            let Some(part) = self.argument(at) else { continue };
            let checked = self.tensor(&binding, part).and_then(|()| self.alone(part, slot, first, counts));
            checked.map_err(|problem| binding_error(slot, &binding, problem))?;
        }
        Ok(())
    }

    /// Moves past one argument, and returns it if it is a tensor.
    fn argument(&self, at: &mut Link) -> Option<&Part> {
        loop {
            match self.ops.operand(at)? {
                Op::Tensor(part) => return Some(part),
                Op::Params(_, left) if usize::from(*left) > CHUNK => {}
                _ => return None,
            }
        }
    }

    fn tensor(&self, binding: &Binding<'_>, part: &Part) -> Result<(), BindingProblem> {
        let limits = &self.capabilities.limits;
        let (max, alignment) = match binding.kind {
            BindingKind::Storage => (limits.storage_range, limits.storage_alignment),
            BindingKind::Uniform => (limits.uniform_range, limits.uniform_alignment),
            BindingKind::Immediate => return Err(BindingProblem::NeedsParams),
        };
        let (size, min, alignment) = (part.words().len, binding.min_size, alignment.max(4));
        // Borrowed bytes start on a word, which is all that the software backend needs.
        let offset = part.offset - base(self.pool, part);
        let mask = if part.space == Space::Borrowed { 3 } else { alignment as usize - 1 };
        if !part.allowed.contains(part.used) {
            Err(BindingProblem::MissingUsage(part.used - part.allowed))
        } else if size < min as usize {
            Err(BindingProblem::TooSmall { size: part.len, min })
        } else if size > max as usize {
            Err(BindingProblem::TooLarge { size, max })
        } else if offset & mask != 0 {
            Err(BindingProblem::Unaligned { offset, alignment })
        } else if part.splits_word() && binding.access.contains(Access::WRITE) {
            Err(BindingProblem::SplitsWord { size: part.len })
        } else {
            self.element(binding, part.element)
        }
    }

    fn element(&self, binding: &Binding<'_>, given: ElementType) -> Result<(), BindingProblem> {
        match (given, binding.element) {
            (ElementType::Fixed(bits), Some(ElementType::F32))
                if self.capabilities.fraction_bits == Some(bits) =>
            {
                Ok(())
            }
            (ElementType::Fixed(_), _) => Err(BindingProblem::FixedPoint(given)),
            (_, Some(ElementType::U32 | ElementType::I32)) if given.size() < 4 => Ok(()),
            (_, Some(expected)) if expected != given => Err(BindingProblem::WrongElement { given, expected }),
            _ => Ok(()),
        }
    }

    /// Checks that nothing else in the dispatch overlaps a part that it writes.
    fn alone(
        &self,
        part: &Part,
        slot: usize,
        mut at: Link,
        counts: Option<&Part>,
    ) -> Result<(), BindingProblem> {
        if !part.used.contains(Usage::STORAGE_WRITE) {
            return Ok(());
        }
        if counts.is_some_and(|counts| counts.span().overlaps(&part.words())) {
            return Err(BindingProblem::ConflictsWithGrid);
        }
        let mut other = 0;
        while self.ops.operand(&mut { at }).is_some() {
            if let Some(second) =
                self.argument(&mut at).filter(|second| second.words().overlaps(&part.words()))
            {
                let asked = (part.traits | second.traits).contains(Traits::IN_PLACE);
                let in_place = asked && second.span() == part.span() && second.used != Usage::UNIFORM;
                if other != slot && !in_place {
                    return Err(BindingProblem::Conflict { other: other as u8 });
                }
            }
            other += 1;
        }
        Ok(())
    }
}

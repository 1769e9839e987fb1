//! The rules that a stored command must meet, whatever the state of the queue.
//!
//! They run when a command is queued or recorded, and again when a replay changes it. A refused call changes nothing.
//!
//! [`Error`] and [`BindingProblem`] state every rule of a device, and `tests/suite` trips each. These stand for the
//! checks of wgpu-core 31:
//!
//! | Ours | wgpu's |
//! |---|---|
//! | `StaleHandle`, `ForeignHandle` | `DestroyedResource`, `InvalidResource`, `DeviceMismatch` |
//! | `OutOfMemory`, `SizeOverflow` | `MaxBufferSize`, `OutOfMemory`, `OffsetPlusSizeExceeds64BitBounds` |
//! | `BadUsage`, `MissingUsage` | `InvalidUsage`, `MissingBufferUsage` |
//! | `OutOfBounds`, `LengthMismatch` | The overruns of buffers, maps, indirect counts and queries; `BindingRangeTooLarge` |
//! | `Unaligned`, `SplitsWord` | The unaligned fills, offsets and binding sizes |
//! | `PitchTooSmall`, `CopyOverlap` | `InvalidBytesPerRow`, `SameSourceDestinationBuffer` |
//! | `Leased` | `BufferStillMapped`, `AlreadyMapped`, `BufferNotAvailable` |
//! | `KernelOverLimit` | `InvalidWorkgroupSize`, `WorkgroupStorageSizeLimitExceeded`, `TooManyBindings`, `ImmediateRangeTooLarge` |
//! | `MissingFeature`, `Package` | `MissingFeatures`, `MissingDownlevelFlags`, `NotCompiledForBackend` |
//! | `Missing`, `Repeated`, `ArgumentCount` | `BindingsNumMismatch`, `DuplicateBinding`, `IncompatibleBindGroup`, `MissingImmediateData` |
//! | `UnknownBinding`, `NeedsTensor` and its kin | `MissingBindingDeclaration`, `WrongBindingType` |
//! | `TooSmall`, `TooLarge` | `BindingZeroSize`, `BindingSizeTooSmall`, `WrongBufferSize`, `BufferRangeTooLarge`, `EndOffsetBeyondLimit` |
//! | `Conflict`, `ConflictsWithGrid`, `Sampled` | `ResourceUsageCompatibility` |
//! | `TextureAxes`, `SampleType`, `TextureFormat` | `InvalidTextureDimension`, `InvalidTextureSampleType`, `InvalidStorageTextureFormat` |
//! | `GridTooLarge` | `InvalidGroupSize`. wgpu drops an indirect dispatch that is too large; ours fails |
//! | `QueryCount` | `ZeroCount`, `TooManyQueries` |
//!
//! Layouts come from the kernel, a dispatch is one call, and a fence borrows its device. So wgpu's checks of layouts,
//! passes and foreign fences have no counterpart.

use super::Device;
use super::ops::{CHUNK, Head, Link, Op};
use super::state::{Body, Object, State};
use crate::backend::{Backend, Capabilities, LoadedKernel, Space};
use crate::package::{Binding, BindingKind, Interface};
use crate::pool::Pool;
use crate::sync::Guard;
use crate::table::{Key, Table};
use crate::tensor::{Part, Traits, aligned};
use crate::{Access, BindingProblem, Error, Features, Limit, MAX_PARAMS_BYTES, Resource, Result, Usage};

/// Three `u32` counts.
pub(super) const INDIRECT_BYTES: usize = 12;

impl<B: Backend> Device<B> {
    pub(super) fn require(&self, features: Features) -> Result<()> {
        let missing = features - self.capabilities.features;
        if missing.is_empty() { Ok(()) } else { Err(Error::MissingFeature(missing)) }
    }

    /// Checks each command from `at` on.
    #[inline(never)]
    pub(super) fn validate<'a>(&'a self, state: &mut Guard<'a, State<B>>, mut at: Link) -> Result<()> {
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
                    let counts =
                        if let Head::Indirect(_) = head { state.ops.part(&mut at).copied() } else { None };
                    self.validate_dispatch(state, key, counts.as_ref(), &mut at)?;
                }
                Op::Tensor(part) => part.require(part.used)?,
                Op::Head(_) | Op::Params(..) => {}
            }
        }
        Ok(())
    }
}

#[cfg_attr(target_os = "none", inline(never))]
pub(super) fn interface<B: Backend>(objects: &mut Table<Object<B>>, key: Key) -> Result<Interface<'_>> {
    match objects.get(key).map(|object| &object.body) {
        Some(Body::Kernel(kernel)) => Ok(kernel.interface()),
        _ => Err(Error::StaleHandle(Resource::Kernel)),
    }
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

impl<B: Backend> Device<B> {
    /// Checks the bindings at `at`, and moves past them.
    fn validate_dispatch<'a>(
        &'a self,
        state: &mut Guard<'a, State<B>>,
        key: Key,
        counts: Option<&Part>,
        at: &mut Link,
    ) -> Result<()> {
        if let Some(counts) = counts {
            counts.require(Usage::INDIRECT)?;
        }
        let (first, mut slot) = (*at, 0);
        while let Some(argument) = state.ops.argument(at) {
            if let Some(&part) = argument {
                let alone = self.check_alone(state, &part, slot, first, counts);
                let State { objects, pool, .. } = &mut **state;
                let binding = interface::<B>(objects, key)?.declaration(slot);
                let checked = check_tensor(&self.capabilities, pool, &binding, &part).and(alone);
                checked.map_err(|problem| binding.error(slot, problem))?;
            }
            self.state.let_interrupts_in(state);
            slot += 1;
        }
        Ok(())
    }

    /// Checks that nothing else in the dispatch overlaps a part that it writes.
    fn check_alone<'a>(
        &'a self,
        state: &mut Guard<'a, State<B>>,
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
        for other in 0.. {
            let Some(argument) = state.ops.argument(&mut at) else { break };
            if let Some(second) = argument.filter(|second| second.words().overlaps(&part.words())) {
                #[cfg(feature = "textures")]
                if second.traits.contains(Traits::SAMPLED) {
                    return Err(BindingProblem::Sampled { other: other as u8 });
                }
                let asked = (part.traits | second.traits).contains(Traits::IN_PLACE);
                let in_place = asked && second.span() == part.span() && second.used != Usage::UNIFORM;
                if other != slot && !in_place {
                    return Err(BindingProblem::Conflict { other: other as u8 });
                }
            }
            if other % 3 == 2 {
                self.state.let_interrupts_in(state);
            }
        }
        self.state.let_interrupts_in(state);
        Ok(())
    }
}

fn check_tensor(
    capabilities: &Capabilities,
    pool: &Pool,
    binding: &Binding<'_>,
    part: &Part,
) -> Result<(), BindingProblem> {
    let limits = &capabilities.limits;
    let (max, alignment) = match binding.kind {
        BindingKind::Storage => (limits.storage_range, limits.storage_alignment),
        BindingKind::Uniform => (limits.uniform_range, limits.uniform_alignment),
        BindingKind::Immediate => return Err(BindingProblem::NeedsParams),
    };
    let (size, min, alignment) = (part.words().len, binding.min_size, alignment.max(4));
    // Borrowed bytes start on a word, which is all that the software backend needs. A GPU's start on a page.
    let offset = part.offset - base(pool, part);
    let is_in_place = part.space == Space::Borrowed && (capabilities.software || !cfg!(feature = "std"));
    let mask = if is_in_place { 3 } else { alignment as usize - 1 };
    let offset = if cfg!(feature = "std") && part.space == Space::Borrowed { offset & mask } else { offset };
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
        binding.check_element(part.element, capabilities.fraction_bits)
    }
}

//! Turns calls into stored commands, for the queue or for a bundle.

use core::cell::Cell;

use super::Device;
use super::deadline::{Attempt, Deadline};
use super::ops::{Head, List, Op};
use super::state::State;
use super::validate::{INDIRECT_BYTES, count_params, interface, params_size};
use crate::args::Value;
use crate::backend::{Backend, Ticket};
use crate::grid::Extent;
use crate::package::Binding;
use crate::sync::Guard;
use crate::table::Key;
use crate::tensor::{Part, Traits, View};
use crate::{
    Arg, Args, BindingProblem, Element, Error, Features, Grid, Kernel, Label, QuerySet, Resource, Result,
    Tensor, Usage,
};

/// Writes the ops of one or more commands into a list.
pub(super) type Build<'a, 'g, B> = &'a dyn Fn(&mut Guard<'g, State<B>>, &mut List) -> Result<()>;

/// Takes commands: for the queue if it came from [`Device::encoder`], or for a bundle in [`Device::record`].
///
/// Code that takes an encoder works in both.
pub struct Encoder<'a, B: Backend> {
    device: &'a Device<B>,
    bundle: Option<&'a Cell<List>>,
    blocking: bool,
}

impl<'a, B: Backend> Encoder<'a, B> {
    pub(super) const fn new(device: &'a Device<B>, bundle: Option<&'a Cell<List>>) -> Self {
        Self { device, bundle, blocking: true }
    }

    /// The device that it belongs to.
    pub const fn device(&self) -> &'a Device<B> {
        self.device
    }

    /// An encoder that never waits for room in the queue, and gives [`Error::Full`] instead.
    #[must_use]
    pub const fn non_blocking(&self) -> Self {
        Self { blocking: false, ..*self }
    }

    /// Adds a dispatch of `kernel`, with one argument for each binding that it uses.
    pub fn run(&self, kernel: Kernel, args: impl Args, grid: Grid) -> Result<()> {
        args.with_args(|args| {
            self.add(&|state, list| self.device.build_dispatch(state, list, &kernel, args, &grid))
        })
    }

    /// Adds a copy between tensors of one length.
    pub fn copy<T: Element>(&self, from: Tensor<T>, to: Tensor<T>) -> Result<()> {
        if from.len() != to.len() {
            return Err(Error::LengthMismatch { given: from.len(), expected: to.len() });
        }
        let (from, to) = (self.device.part(&from.view)?, self.device.part(&to.view)?);
        self.add(&|state, list| state.build_copy(list, from, to))
    }

    /// Adds a fill of every element. A view of 8- or 16-bit elements must start and end on a 4-byte word.
    ///
    /// A GPU repeats one word, so the halves of a 64-bit value must be equal.
    pub fn fill<T: Element>(&self, tensor: Tensor<T>, value: T) -> Result<()> {
        let mut pattern = [0; 8];
        pattern.iter_mut().zip(bytemuck::bytes_of(&value).iter().cycle()).for_each(|(to, from)| *to = *from);
        let [word, second]: [u32; 2] = bytemuck::cast(pattern);
        if word != second {
            return Err(Error::WideFill);
        }
        let to = self.device.part(&tensor.view)?;
        self.add(&|state, list| state.build_fill(list, to, word))
    }

    /// Adds a timestamp, which is taken when all earlier commands have finished.
    pub fn timestamp(&self, set: QuerySet, index: usize) -> Result<()> {
        let key = self.device.key(set.id, Resource::QuerySet)?;
        set.check_range(index, 1)?;
        self.add(&|state, list| state.ops.push(list, Op::Head(Head::Timestamp(key, index as u32))))
    }

    fn add(&self, build: Build<'_, 'a, B>) -> Result<()> {
        self.device.add(self.bundle, self.blocking, build).map(drop)
    }
}

impl<B: Backend> State<B> {
    pub(super) fn build_copy(&mut self, list: &mut List, from: &Part, to: &Part) -> Result<()> {
        self.ops.push(list, Op::Head(Head::Copy))?;
        self.ops.push(list, Op::Tensor(from.used_as(Usage::COPY_SRC)))?;
        self.ops.push(list, Op::Tensor(to.used_as(Usage::COPY_DST)))
    }

    pub(super) fn build_fill(&mut self, list: &mut List, to: &Part, word: u32) -> Result<()> {
        self.ops.push(list, Op::Head(Head::Fill(word)))?;
        self.ops.push(list, Op::Tensor(to.used_as(Usage::COPY_DST)))
    }
}

impl<B: Backend> Device<B> {
    /// Builds and validates commands, and adds them to `bundle` or else to the queue.
    pub(super) fn add<'g>(
        &'g self,
        bundle: Option<&Cell<List>>,
        blocking: bool,
        build: Build<'_, 'g, B>,
    ) -> Result<Ticket> {
        let mut deadline = Deadline::new(blocking);
        loop {
            let mut list = List::EMPTY;
            let mut state = self.state.lock();
            let attempt = build(&mut state, &mut list).and_then(|()| self.place(&mut state, list, bundle));
            #[cfg(feature = "std")]
            let attempt = match attempt {
                Ok(Attempt::After(_)) if state.trust_repeat(list) => self.admit(&mut state, list),
                attempt => attempt,
            };
            #[cfg(feature = "std")]
            if let Ok(Attempt::After(_)) = attempt
                && let Some(step) = state.recovery_step(list)
            {
                match self.recover(state, step, list)? {
                    Some(ticket) => return Ok(ticket),
                    None => continue,
                }
            }
            if !matches!(attempt, Ok(Attempt::Ready(_))) {
                state.ops.release(list);
            }
            let goal = match attempt {
                Ok(Attempt::Ready(ticket)) => return Ok(ticket),
                Ok(Attempt::After(ticket)) => ticket,
                Err(Error::Full { .. }) if blocking && state.queue.handed < state.queue.issued => {
                    state.queue.issued
                }
                Err(error) => return Err(error),
            };
            drop(state);
            deadline.advance(self, goal)?;
        }
    }

    fn place<'g>(
        &'g self,
        state: &mut Guard<'g, State<B>>,
        list: List,
        bundle: Option<&Cell<List>>,
    ) -> Result<Attempt<Ticket>> {
        self.state.let_interrupts_in(state);
        self.validate(state, list.first)?;
        let Some(bundle) = bundle else { return self.admit(state, list) };
        state.check(list.first, false)?;
        let mut recorded = bundle.get();
        state.ops.append(&mut recorded, list);
        bundle.set(recorded);
        Ok(Attempt::Ready(0))
    }

    #[inline(never)]
    fn build_dispatch<'g>(
        &'g self,
        state: &mut Guard<'g, State<B>>,
        list: &mut List,
        handle: &Kernel,
        args: &[Arg<'_>],
        grid: &Grid,
    ) -> Result<()> {
        let key = self.key(handle.0, Resource::Kernel)?;
        let kernel = interface::<B>(&mut state.objects, key)?;
        let (size, slots, mut runs) = (kernel.workgroup_size(), kernel.bindings().len(), false);
        self.state.let_interrupts_in(state);
        let mut direct = |extents: &[usize; 3], per_group: [u32; 3]| {
            let groups = self.groups(extents, per_group)?;
            runs = !groups.contains(&0);
            state.ops.push(list, Op::Head(Head::Dispatch(key, groups)))
        };
        match &grid.0 {
            Extent::Invocations(extents) => direct(extents, size)?,
            Extent::Groups(extents) => direct(extents, [1; 3])?,
            Extent::Indirect(counts) => {
                let counts = self.counts(counts)?;
                state.ops.push(list, Op::Head(Head::Indirect(key)))?;
                state.ops.push(list, Op::Tensor(counts))?;
            }
        }
        self.check_names(state, key, args)?;
        let mut positional = args.iter().filter(|arg| arg.name.is_none());
        let mut params = 0;
        #[cfg(feature = "textures")]
        let mut textures = super::textures::Textures::default();
        for slot in 0..slots {
            self.state.let_interrupts_in(state);
            let kernel = interface::<B>(&mut state.objects, key)?;
            let binding = kernel.declaration(slot);
            let fail = |problem| binding.error(slot, problem);
            let mut next = || {
                let mut named = args.iter().filter(|arg| arg.names(&binding));
                let arg = named.next().or_else(|| positional.next()).ok_or(BindingProblem::Missing)?;
                if named.next().is_some() { Err(BindingProblem::Repeated) } else { Ok(arg.value) }
            };
            #[cfg(feature = "textures")]
            let value = textures.lower(&binding, &mut next);
            #[cfg(not(feature = "textures"))]
            let value = next();
            match value.map_err(fail)? {
                #[cfg(feature = "textures")]
                Value::Texture(_) | Value::Sampler(_) => return Err(fail(BindingProblem::NeedsTensor)),
                Value::Tensor(view) => {
                    let mut part = self.part(view)?.used_as(Usage::of(binding.kind, binding.access));
                    // With `std`, `recovery` finds out what a dispatch has rewritten. Without, it is trusted.
                    let trusted = !cfg!(feature = "std") || part.traits.contains(Traits::SCRATCH);
                    if !(runs && trusted) {
                        part.traits |= Traits::SPARSE;
                    }
                    self.state.let_interrupts_in(state);
                    state.ops.push(list, Op::Tensor(part))?;
                }
                Value::Bytes(bytes) => {
                    params_size(&binding, bytes.len()).map_err(fail)?;
                    count_params(&kernel, &mut params, bytes.len())?;
                    for op in Op::params(bytes) {
                        self.state.let_interrupts_in(state);
                        state.ops.push(list, op)?;
                    }
                }
            }
        }
        if positional.next().is_some() {
            let kernel = interface::<B>(&mut state.objects, key)?;
            #[cfg(feature = "textures")]
            let slots = kernel.bindings().filter(Binding::takes_argument).count();
            return Err(Error::ArgumentCount { kernel: kernel.label(), given: args.len(), expected: slots });
        }
        Ok(())
    }

    /// Every name must be declared. One that the entry point never uses is then ignored.
    fn check_names<'g>(&'g self, state: &mut Guard<'g, State<B>>, key: Key, args: &[Arg<'_>]) -> Result<()> {
        for arg in args {
            let Some(name) = arg.name else { continue };
            for index in 0.. {
                self.state.let_interrupts_in(state);
                let kernel = interface::<B>(&mut state.objects, key)?;
                if index >= kernel.declarations().len() {
                    return Err(Error::UnknownBinding(Label::new(name)));
                } else if arg.names(&kernel.declaration(index)) {
                    break;
                }
            }
        }
        Ok(())
    }

    fn groups(&self, extents: &[usize; 3], per_group: [u32; 3]) -> Result<[u32; 3]> {
        let mut counts = self.capabilities.limits.workgroups;
        for (((count, extent), size), axis) in
            counts.iter_mut().zip(extents).zip(per_group).zip(['x', 'y', 'z'])
        {
            let groups = extent.div_ceil((size as usize).max(1));
            if groups > *count as usize {
                return Err(Error::GridTooLarge { axis, groups, max: *count });
            }
            *count = groups as u32;
        }
        Ok(counts)
    }

    fn counts(&self, view: &View) -> Result<Part> {
        self.require(Features::INDIRECT)?;
        let part = self.part(view)?;
        if part.len < INDIRECT_BYTES {
            return Err(Error::LengthMismatch { given: part.len / 4, expected: 3 });
        }
        Ok(part.narrow(0, INDIRECT_BYTES).used_as(Usage::INDIRECT))
    }
}

impl Arg<'_> {
    pub(super) fn names(&self, binding: &Binding<'_>) -> bool {
        self.name.is_some_and(|name| name.as_bytes() == binding.name)
    }
}

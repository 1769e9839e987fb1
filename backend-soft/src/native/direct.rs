//! Runs a native kernel on borrowed slices, with no device, queue or lock.

use core::marker::PhantomData;
use core::ptr::NonNull;
use core::task::Poll;

use kernlet_core::backend::Step;
use kernlet_core::package::{Binding, BindingKind, Interface, PackageError};
use kernlet_core::{
    Access, BindingProblem, Element, ElementType, Error, Grid, Limit, Package, Result, Usage,
};

use super::work::fuel_for;
use super::{DECLINED, Native};
use crate::Options;
use crate::engine::{Cursor, Engine, Job, Region, Run, catch_panic};
use crate::fixed::Format;
use crate::kernel::Parts;

/// An argument of a [`Dispatch`]. A kernel reaches whole words, so a slice starts and ends at a multiple of 4 bytes.
#[derive(Debug)]
pub struct Buffer<'a> {
    start: *mut u8,
    bytes: usize,
    /// Parameters have none.
    element: Option<ElementType>,
    is_writable: bool,
    borrow: PhantomData<&'a mut [u8]>,
}

impl<'a> Buffer<'a> {
    /// For a binding that the kernel only reads.
    pub const fn read<T: Element>(elements: &'a [T]) -> Self {
        // SAFETY: they are borrowed, and not written.
        unsafe { Self::raw(elements.as_ptr().cast_mut().cast(), size_of_val(elements), false) }.of::<T>()
    }

    /// For one that it writes, and may read.
    pub const fn write<T: Element>(elements: &'a mut [T]) -> Self {
        // SAFETY: they are borrowed alone, and any bits are an element.
        unsafe { Self::raw(elements.as_mut_ptr().cast(), size_of_val(elements), true) }.of::<T>()
    }

    /// For a uniform or an immediate block, whose layout it must have.
    pub const fn params<T: bytemuck::NoUninit>(params: &'a T) -> Self {
        // SAFETY: all its bytes are initialised and borrowed, and they are not written.
        unsafe { Self::raw(core::ptr::from_ref(params).cast_mut().cast(), size_of::<T>(), false) }
    }

    /// Bytes of any type, which may overlap those of other arguments.
    ///
    /// # Safety
    ///
    /// They are initialised. While it lives nothing but the dispatch writes them, or reads them if it `is_writable`.
    #[doc(hidden)]
    pub const unsafe fn raw(start: *mut u8, bytes: usize, is_writable: bool) -> Self {
        Self { start, bytes, element: None, is_writable, borrow: PhantomData }
    }

    const fn of<T: Element>(self) -> Self {
        Self { element: Some(T::TYPE), ..self }
    }
}

/// How far a dispatch has come.
#[derive(Clone, Copy, Debug)]
pub struct Progress(Cursor, Run);

impl Progress {
    /// That of no dispatch.
    pub const NONE: Self = Self(Cursor::new([0; 3]), Run::EMPTY);
}

/// One run of a [native](super) kernel, which the caller drives. It gives the bytes that a device gives.
///
/// ```text
/// let buffers = &mut [Buffer::read(&input), Buffer::write(&mut output), Buffer::params(&1.5f32)];
/// Dispatch::new(FixedPoint::default(), &kernels::scale()?, buffers, Grid::cover(4), &mut [])?.run()?;
/// ```
#[derive(Debug)]
pub struct Dispatch<'a> {
    interface: Interface<'a>,
    native: &'static Native,
    format: Option<Format>,
    buffers: &'a [Buffer<'a>],
    scratch: &'a mut [u32],
    progress: Progress,
    has_failed: bool,
}

impl<'a> Dispatch<'a> {
    /// Checks the arguments, which are in the order of the kernel's bindings. `engine` only names the arithmetic.
    #[inline(always)]
    pub fn new(
        engine: impl Engine,
        package: &Package<'a>,
        buffers: &'a mut [Buffer<'_>],
        grid: Grid,
        scratch: &'a mut [u32],
    ) -> Result<Self> {
        let groups = grid.direct(package.interface().workgroup_size());
        let groups = groups.ok_or(Error::Operand("an indirect grid needs a device"))?;
        let fraction_bits = engine.format().map(|format| format.fraction_bits() as u8);
        let check_element = |binding: &Binding<'_>, element| binding.check_element(element, fraction_bits);
        Self::checked((engine.format(), check_element), package, buffers, groups, scratch)
    }

    /// The same in the arithmetic that the kernel was compiled for, with [raw](Buffer::raw) buffers.
    #[doc(hidden)]
    #[inline(always)]
    pub fn as_compiled(
        package: &Package<'a>,
        buffers: &'a mut [Buffer<'_>],
        groups: [usize; 3],
        scratch: &'a mut [u32],
    ) -> Result<Self> {
        let format = package.native().and_then(|native| native.downcast_ref::<Native>()?.first_format());
        Self::checked((format, |_: &Binding<'_>, _| Ok(())), package, buffers, groups, scratch)
    }

    #[inline(always)]
    fn checked(
        (format, check_element): (
            Option<Format>,
            impl Fn(&Binding<'_>, ElementType) -> Result<(), BindingProblem>,
        ),
        package: &Package<'a>,
        buffers: &'a mut [Buffer<'_>],
        [x, y, z]: [usize; 3],
        scratch: &'a mut [u32],
    ) -> Result<Self> {
        let count = |groups: usize, axis: char| match i32::try_from(groups) {
            Ok(count) => Ok(count as u32),
            Err(_) => Err(Error::GridTooLarge { axis, groups, max: i32::MAX as u32 }),
        };
        let grid = [count(x, 'x')?, count(y, 'y')?, count(if x == 0 || y == 0 { 0 } else { z }, 'z')?];
        let (interface, words) = (package.interface(), scratch.len().min(i32::MAX as usize / 4));
        let native = Native::of(package, format).ok_or(PackageError::MissingNative)?;
        native.check_interface(&interface)?;
        Limit::Scratch.check(interface.label(), native.least_scratch(format), 4 * words as u32)?;
        check_buffers(&interface, buffers, check_element)?;
        let (scratch, progress) = (scratch.split_at_mut(words).0, Progress(Cursor::new(grid), Run::EMPTY));
        Ok(Self { interface, native, format, buffers, scratch, progress, has_failed: false })
    }

    /// Runs workgroups for about so many instructions, and at least one. It says whether all have run.
    ///
    /// After an error, each step gives [`Error::Poisoned`].
    pub fn step(&mut self, instructions: u32) -> Result<bool> {
        if core::mem::replace(&mut self.has_failed, true) {
            return Err(Error::Poisoned);
        }
        // SAFETY: the package's bytes are borrowed for as long as the dispatch lives.
        let kernel = unsafe { Parts::without_code(self.interface).in_place() };
        let Progress(cursor, run) = &mut self.progress;
        let mut job = Job::new(&kernel, cursor.grid, Options::new().max_steps);
        for (slot, buffer) in self.buffers.iter().enumerate() {
            let (start, bytes) = (buffer.start, buffer.bytes as u32);
            let region =
                if buffer.is_writable { Region::pooled(start, bytes) } else { Region::frozen(start, bytes) };
            let is_fixed = matches!(buffer.element, Some(ElementType::Fixed(_)));
            let is_written = cfg!(feature = "std") && self.interface.writes().nth(slot) == Some(true);
            job.bind(slot, region, is_fixed, is_written);
        }
        let (seat, mut fuel) =
            ((NonNull::from_mut(self.scratch), run), fuel_for(instructions as usize).max(1));
        let step = catch_panic(&job, || {
            // SAFETY: the bodies belong to the interface, which the bindings meet, and their memory is borrowed.
            unsafe { self.native.run(self.format, &job, seat, cursor, &mut fuel) }.unwrap_or(Err(DECLINED))
        })?;
        self.has_failed = false;
        Ok(step == Step::Done)
    }

    /// Runs it to its end.
    pub fn run(&mut self) -> Result<()> {
        while !self.step(u32::MAX)? {}
        Ok(())
    }

    /// The same on any executor, which runs its other tasks after each [`step`](Self::step).
    pub async fn run_async(&mut self, instructions: u32) -> Result<()> {
        in_slices(|| self.step(instructions)).await
    }

    /// Takes a step from where a like dispatch stopped, or from the start. Only one that is not the last leaves any progress.
    #[doc(hidden)]
    #[inline(always)]
    pub fn step_from(&mut self, progress: &mut Progress, instructions: u32) -> Result<Step> {
        if progress.0.grid.iter().eq(&self.progress.0.grid) {
            self.progress = *progress;
        }
        let is_done = self.step(instructions)?;
        *progress = if is_done { Progress::NONE } else { self.progress };
        Ok(if is_done { Step::Done } else { Step::Again })
    }
}

fn check_buffers(
    interface: &Interface<'_>,
    buffers: &[Buffer<'_>],
    check_element: impl Fn(&Binding<'_>, ElementType) -> Result<(), BindingProblem>,
) -> Result<()> {
    let (given, expected) = (buffers.len(), interface.bindings().len());
    if given != expected || given > const { crate::backend::limits(0).storage_bindings as usize } {
        return Err(Error::ArgumentCount { kernel: interface.label(), given, expected });
    }
    for (slot, (binding, buffer)) in interface.bindings().zip(buffers).enumerate() {
        let (size, offset, min) = (buffer.bytes, buffer.start.addr() % 4, binding.min_size);
        let needs_words = binding.kind == BindingKind::Storage || buffer.is_writable;
        let checked = match buffer.element {
            _ if binding.access.contains(Access::WRITE) && !buffer.is_writable => {
                Err(BindingProblem::MissingUsage(Usage::STORAGE_WRITE))
            }
            _ if size < min as usize => Err(BindingProblem::TooSmall { size, min }),
            _ if size > u32::MAX as usize => Err(BindingProblem::TooLarge { size, max: u32::MAX }),
            _ if needs_words && offset != 0 => Err(BindingProblem::Unaligned { offset, alignment: 4 }),
            _ if size % 4 != 0 => return Err(Error::Unaligned { value: size, alignment: 4 }),
            Some(element) => check_element(&binding, element),
            None => Ok(()),
        };
        checked.map_err(|problem| binding.error(slot, problem))?;
    }
    Ok(())
}

/// Takes one step at each poll, until one says that it was the last.
pub fn in_slices(mut step: impl FnMut() -> Result<bool>) -> impl Future<Output = Result<()>> {
    core::future::poll_fn(move |context| {
        if step()? {
            return Poll::Ready(Ok(()));
        }
        context.waker().wake_by_ref();
        Poll::Pending
    })
}

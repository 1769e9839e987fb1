//! The seam between the backend, which owns memory and threads, and whatever runs a kernel's code.
#![allow(unsafe_code, reason = "declares what an engine requires of the backend")]

use core::ptr::NonNull;

use kernlet_core::backend::Step;
use kernlet_core::package::{Form, FormKind, PackageError};
use kernlet_core::{MAX_BINDINGS, Package, Result};

use crate::fixed::Format;
use crate::interpreter::{self, Unobserved};
pub use crate::kernel::Kernel;
use crate::native;
pub use crate::region::Region;

/// How a [`Software`](crate::Software) backend computes: [`Float`] or [`FixedPoint`], perhaps as
/// [`NativeOnly`](crate::NativeOnly).
///
/// Firmware links only the engine that it names. The members are not part of the stable API, so the trait is for
/// bounds, and not to be implemented elsewhere.
pub trait Engine: Send + Sync + 'static {
    /// The format in which it computes `f32`, if it computes in fixed point.
    #[doc(hidden)]
    fn format(&self) -> Option<Format>;

    /// The kind of form that it runs.
    #[doc(hidden)]
    fn kind(&self) -> FormKind {
        if self.format().is_some() { FormKind::FixedBytecode } else { FormKind::Bytecode }
    }

    /// That form of `package`.
    #[doc(hidden)]
    fn form<'a>(&self, package: &Package<'a>) -> Result<Form<'a>> {
        bytecode(self, package)
    }

    /// Checks that form before it is loaded.
    #[doc(hidden)]
    fn verify(&self, package: &Package<'_>, form: &Form<'_>) -> Result<()> {
        verify_bytecode(package, form)
    }

    /// Runs the seat's workgroups, then those that `claim` gives, until there are no more or `fuel` is spent.
    ///
    /// It makes some progress on any fuel above 0. After [`Step::Again`] the seat comes back, perhaps on another
    /// thread; after [`Step::Done`] its run is empty.
    ///
    /// # Safety
    ///
    /// [`verify`](Self::verify) accepted the job's kernel, and its bindings are as `Command::Dispatch`
    /// promises. The seat has the scratch that the form asks for, and was [cleared](Seat::clear) since it last
    /// served another dispatch.
    #[doc(hidden)]
    unsafe fn run(&self, job: &Job<'_>, seat: &mut Seat, claim: Claim<'_>, fuel: &mut Fuel) -> Result<Step>;
}

/// Runs a slice of `job`, and turns a panic into the dispatch's error. A seat that it leaves half way is cleared
/// before the next dispatch, like that of any other that fails.
#[cfg(feature = "std")]
pub(crate) fn catch_panic(job: &Job<'_>, run: impl FnOnce() -> Result<Step>) -> Result<Step> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(run)).unwrap_or_else(|_| {
        let kernel = kernlet_core::backend::LoadedKernel::interface(job.kernel).label();
        Err(kernlet_core::Error::KernelPanic { kernel })
    })
}

#[cfg(not(feature = "std"))]
#[inline(always)]
pub(crate) fn catch_panic(_: &Job<'_>, run: impl FnOnce() -> Result<Step>) -> Result<Step> {
    run()
}

fn bytecode<'a>(engine: &(impl Engine + ?Sized), package: &Package<'a>) -> Result<Form<'a>> {
    let device = engine.format().map_or(0, |format| format.fraction_bits() as u8);
    let kind = engine.kind();
    let form = package.form(kind).ok_or(PackageError::MissingForm(kind))?;
    if form.fraction_bits != device {
        return Err(PackageError::FractionBits { package: form.fraction_bits, device }.into());
    }
    Ok(form)
}

pub(crate) fn verify_bytecode(package: &Package<'_>, form: &Form<'_>) -> Result<()> {
    Ok(kernlet_core::bytecode::verify(form, &package.interface())?)
}

/// Runs kernels in IEEE single precision.
#[derive(Clone, Copy, Debug, Default)]
pub struct Float;

/// Runs kernels in fixed point, with this format, on integer instructions alone.
#[derive(Clone, Copy, Debug, Default)]
pub struct FixedPoint(pub Format);

/// The members of an engine that runs a kernel's native code if it has any, and else its bytecode.
macro_rules! native_or_interpreted {
    () => {
        fn form<'a>(&self, package: &Package<'a>) -> Result<Form<'a>> {
            native::form(self, package, bytecode(self, package))
        }

        fn verify(&self, package: &Package<'_>, form: &Form<'_>) -> Result<()> {
            native::verify(self.format(), package, form)
        }

        unsafe fn run(
            &self,
            job: &Job<'_>,
            seat: &mut Seat,
            claim: Claim<'_>,
            fuel: &mut Fuel,
        ) -> Result<Step> {
            // SAFETY: the caller's promises are the same, and native code leaves only verified bytecode to run.
            unsafe {
                native::run(self.format(), job, seat, claim, fuel)
                    .unwrap_or_else(|| interpreter::run(*self, &mut Unobserved, job, seat, claim, fuel))
            }
        }
    };
}

// Neither `run` is generic, so the interpreter is compiled once, here, and not in each crate that uses it.
impl Engine for Float {
    fn format(&self) -> Option<Format> {
        None
    }

    native_or_interpreted!();
}

impl Engine for FixedPoint {
    fn format(&self) -> Option<Format> {
        Some(self.0)
    }

    native_or_interpreted!();
}

/// What is left of a slice, counted in instructions of one invocation. Spent at 0 or below.
pub type Fuel = i32;

/// Where one thread gets its workgroups.
pub trait Claims {
    /// The next that no thread has taken.
    fn next(&mut self) -> Option<Run>;

    /// Learns the work of the whole dispatch, and may add to the `fuel` that the engine was given.
    #[cfg(feature = "std")]
    fn announce(&mut self, _work: u64, _fuel: &mut Fuel) {}
}

/// An engine's borrow of its thread's [`Claims`].
pub type Claim<'a> = &'a mut dyn Claims;

/// The sizes that a subgroup can have.
#[cfg(feature = "std")]
pub(crate) const SUBGROUP_SIZES: [u32; 6] = [4, 8, 16, 32, 64, 128];
/// The size that it has unless the options give one.
pub(crate) const SUBGROUP_SIZE: u32 = 32;

/// One dispatch, as all of its threads see it.
#[derive(Clone, Debug)]
pub struct Job<'a> {
    /// What to run.
    pub kernel: &'a Kernel,
    /// The bindings, by slot. Their addresses may change from one slice to the next.
    pub bindings: [Region; MAX_BINDINGS],
    /// A bit for each slot whose tensor holds fixed-point numbers.
    pub fixed_slots: u32,
    /// How many slots there are, and a bit for each that the kernel writes.
    #[cfg(feature = "std")]
    pub(crate) slots: (usize, u32),
    /// Workgroups along each axis, none of them 0.
    pub grid: [u32; 3],
    /// The step budget.
    pub max_steps: u64,
    #[cfg(feature = "std")]
    pub(crate) subgroup_size: u32,
}

impl<'a> Job<'a> {
    /// With no bindings yet.
    #[inline(always)]
    pub(crate) fn new(kernel: &'a Kernel, grid: [u32; 3], max_steps: u64) -> Self {
        Self {
            kernel,
            bindings: const { [Region::EMPTY; MAX_BINDINGS] },
            fixed_slots: 0,
            #[cfg(feature = "std")]
            slots: (0, 0),
            grid,
            max_steps,
            #[cfg(feature = "std")]
            subgroup_size: SUBGROUP_SIZE,
        }
    }

    /// The invocations in a subgroup.
    #[inline(always)]
    pub fn subgroup_size(&self) -> u32 {
        #[cfg(feature = "std")]
        return self.subgroup_size;
        #[cfg(not(feature = "std"))]
        SUBGROUP_SIZE
    }

    /// Gives the next slot its memory.
    #[cfg_attr(
        not(feature = "std"),
        allow(unused_variables, reason = "firmware asks the interface what is written")
    )]
    #[inline(always)]
    pub(crate) fn bind(&mut self, slot: usize, region: Region, is_fixed: bool, is_written: bool) {
        let Some(own) = self.bindings.get_mut(slot) else { return };
        *own = region;
        self.fixed_slots |= u32::from(is_fixed) << slot;
        #[cfg(feature = "std")]
        {
            self.slots = (slot + 1, self.slots.1 | u32::from(is_written) << slot);
        }
    }
}

/// Workgroups that follow one another along x.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Run {
    /// The position of the first.
    pub first: [u32; 3],
    /// How many there are: at most [`Run::MAX`].
    pub count: u32,
}

impl Run {
    /// Few enough that their invocations can be counted in a word.
    pub const MAX: u32 = 1 << 16;
    pub(crate) const EMPTY: Self = Self { first: [0; 3], count: 0 };

    /// Drops the first `count` workgroups, which have finished.
    pub fn advance(&mut self, count: u32) {
        self.first[0] += count;
        self.count -= count;
    }
}

/// Hands out a grid's workgroups in order, each once.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cursor {
    pub(crate) grid: [u32; 3],
    next: [u32; 3],
}

impl Cursor {
    pub(crate) const fn new(grid: [u32; 3]) -> Self {
        Self { grid, next: [0; 3] }
    }
}

impl Claims for Cursor {
    fn next(&mut self) -> Option<Run> {
        let [x, y, z] = self.next;
        if z >= self.grid[2] {
            return None;
        }
        let count = (self.grid[0] - x).min(Run::MAX);
        self.next = match (x + count < self.grid[0], y + 1 < self.grid[1]) {
            (true, _) => [x + count, y, z],
            (false, true) => [0, y + 1, z],
            (false, false) => [0, 0, z + 1],
        };
        Some(Run { first: [x, y, z], count })
    }
}

/// One thread's scratch memory, and how far it has come.
#[derive(Debug)]
pub struct Seat {
    /// Initialised words that nothing else touches. They keep their contents between slices.
    pub scratch: NonNull<[u32]>,
    /// The workgroups that it has claimed and not finished.
    pub run: Run,
    pub(crate) progress: interpreter::Progress,
    /// The kernel's native code has declined the dispatch.
    pub(crate) interpreting: bool,
}

// SAFETY: a seat is the only way to its scratch memory.
unsafe impl Send for Seat {}

impl Seat {
    pub(crate) const fn new(scratch: NonNull<[u32]>) -> Self {
        Self { scratch, run: Run::EMPTY, progress: interpreter::Progress::NEW, interpreting: false }
    }

    /// Forgets the dispatch that it served.
    pub fn clear(&mut self) {
        *self = Self::new(self.scratch);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cursor_gives_every_workgroup_once_and_in_order() {
        for width in [5, Run::MAX, Run::MAX + 1] {
            let mut cursor = Cursor::new([width, 3, 2]);
            let runs = core::iter::from_fn(|| cursor.next()).inspect(|run| assert!(run.count <= Run::MAX));
            let flat = |Run { first: [x, y, z], count }| (0..count).map(move |i| (z * 3 + y) * width + x + i);
            assert!(runs.flat_map(flat).eq(0..6 * width));
        }
    }
}

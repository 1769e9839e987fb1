//! Native kernels: Rust functions that run in place of a package's bytecode.
//!
//! The build helper of `kernlet-compiler` writes them from WGSL. A library may also write one by hand, and
//! attach it to the package of the kernel whose results it gives:
//!
#![doc = concat!("```\n", include_str!("example.rs"), "```")]
//!
//! A dispatch runs the first body that has the device's arithmetic and does not decline it, and else the bytecode. A
//! body that returns without asking for a workgroup has declined. It can be given any parameters and any grid, so it
//! must either give each workgroup elements of its own or decline. With `std`, a body that panics fails its dispatch
//! with [`Error::KernelPanic`].
#![allow(unsafe_code, reason = "calls generated code, which relies on its kernel's interface")]

mod direct;
#[doc(hidden)]
pub mod generated;
mod work;

use core::ptr::NonNull;
pub use direct::{Buffer, Dispatch};
#[doc(hidden)]
pub use direct::{Progress, in_slices};

use kernlet_core::backend::Step;
use kernlet_core::package::{Form, Interface, PackageError};
use kernlet_core::{Error, Package, Result};
pub use work::{Groups, Output, Work};

use crate::engine::{self, Claim, Engine, Fuel, Job, Run, Seat};
use crate::fixed::Format;

/// The native code of one kernel, for [`Package::with_native`].
#[derive(Debug)]
pub struct Native(&'static [Body]);

impl Native {
    /// A dispatch runs the first of these that has the device's arithmetic, fits its scratch memory and does
    /// not decline. If there is none, it runs the package's bytecode.
    pub const fn new(bodies: &'static [Body]) -> Self {
        Self(bodies)
    }

    /// The arithmetic of the first body that has one, where that is fixed point.
    fn first_format(&self) -> Option<Format> {
        Format::new(self.0.iter().find(|body| body.fraction_bits != Body::ANY)?.fraction_bits.into())
    }

    /// What is attached to `package`, if it has a body for this arithmetic.
    pub(crate) fn of(package: &Package<'_>, format: Option<Format>) -> Option<&'static Self> {
        package.native()?.downcast_ref::<Self>().filter(|native| native.serving(format).next().is_some())
    }

    fn least_scratch(&self, format: Option<Format>) -> u32 {
        // `min` would divide to count the bodies, for which a small processor needs a routine.
        let mut least = u32::MAX;
        for body in self.serving(format) {
            least = least.min(body.scratch);
        }
        least
    }

    /// Checks that its generated bodies were made for this interface.
    fn check_interface(&self, interface: &Interface<'_>) -> Result<()> {
        let is_foreign =
            |body: &Body| !body.interface.is_empty() && !body.interface.iter().eq(interface.bytes());
        if self.0.iter().any(is_foreign) { Err(PackageError::ForeignNative.into()) } else { Ok(()) }
    }

    fn serving(&self, format: Option<Format>) -> impl Iterator<Item = &'static Body> + use<> {
        let fraction_bits = format.map_or(Body::FLOAT, |format| format.fraction_bits() as u8);
        self.0
            .iter()
            .filter(move |body| body.fraction_bits == fraction_bits || body.fraction_bits == Body::ANY)
    }
}

/// Why a body ended before its workgroups did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stop {
    /// It leaves this dispatch to the next body. Allowed only before it takes a workgroup.
    Decline,
    /// A loop at this source line ran past the device's step budget.
    OverBudget(u32),
    /// Only some invocations reached the barrier at this source line.
    DivergentBarrier(u32),
}

/// A function that runs workgroups for as long as [`Work`] gives them. Several threads may call it at once.
#[derive(Clone, Copy, Debug)]
pub struct Body {
    run: unsafe fn(&mut Work<'_>) -> Result<(), Stop>,
    /// The only interface that `run` is sound for; empty if it is a safe function.
    interface: &'static [u8],
    scratch: u32,
    fraction_bits: u8,
}

impl Body {
    const FLOAT: u8 = 0;
    const ANY: u8 = u8::MAX;

    /// For devices that compute in floats.
    pub const fn float(run: fn(&mut Work<'_>) -> Result<(), Stop>) -> Self {
        Self { run, interface: &[], scratch: 0, fraction_bits: Self::FLOAT }
    }

    /// For devices that compute in fixed point with this format.
    pub const fn fixed(format: Format, run: fn(&mut Work<'_>) -> Result<(), Stop>) -> Self {
        Self { fraction_bits: format.fraction_bits() as u8, ..Self::float(run) }
    }

    /// For every device: it has no floats, or asks [`Work::format`].
    pub const fn any(run: fn(&mut Work<'_>) -> Result<(), Stop>) -> Self {
        Self { fraction_bits: Self::ANY, ..Self::float(run) }
    }

    /// The same body, needing this many bytes of [scratch memory](Work::take_scratch).
    #[must_use]
    pub const fn with_scratch(self, bytes: u32) -> Self {
        Self { scratch: bytes, ..self }
    }

    /// A body that the compiler wrote. `fraction_bits` is 0 for floats and 255 for any arithmetic.
    ///
    /// # Safety
    ///
    /// `run` is sound on bindings that meet `interface`, with `scratch` bytes of scratch memory.
    #[doc(hidden)]
    pub const unsafe fn generated(
        run: unsafe fn(&mut Work<'_>) -> Result<(), Stop>,
        interface: &'static [u8],
        fraction_bits: u8,
        scratch: u32,
    ) -> Self {
        Self { run, interface, scratch, fraction_bits }
    }
}

/// Runs native kernels alone, in the arithmetic of [`Float`](crate::Float) or
/// [`FixedPoint`](crate::FixedPoint), so that firmware links no interpreter and no verifier.
#[derive(Clone, Copy, Debug, Default)]
pub struct NativeOnly<E>(pub E);

impl<E: Engine> Engine for NativeOnly<E> {
    fn format(&self) -> Option<Format> {
        self.0.format()
    }

    fn form<'a>(&self, package: &Package<'a>) -> Result<Form<'a>> {
        form(self, package, Err(PackageError::MissingNative.into()))
    }

    fn verify(&self, package: &Package<'_>, _: &Form<'_>) -> Result<()> {
        verify_bodies(self.format(), package).map(drop)
    }

    unsafe fn run(&self, job: &Job<'_>, seat: &mut Seat, claim: Claim<'_>, fuel: &mut Fuel) -> Result<Step> {
        // SAFETY: the caller's promises are the same.
        unsafe { run(self.format(), job, seat, claim, fuel) }.unwrap_or(Err(DECLINED))
    }
}

const DECLINED: Error = Error::Unavailable("the kernel's native code declined the dispatch");

/// The form for an engine that runs native code, given the bytecode that it would fall back on. A form with
/// no bytes stands for native code alone.
pub(crate) fn form<'a>(
    engine: &impl Engine,
    package: &Package<'a>,
    bytecode: Result<Form<'a>>,
) -> Result<Form<'a>> {
    let format = engine.format();
    let Some(native) = Native::of(package, format) else { return bytecode };
    let mut form = bytecode.unwrap_or(Form::new(engine.kind(), kernlet_core::Features::empty(), &[]));
    form.fraction_bits = format.map_or(0, |format| format.fraction_bits() as u8);
    form.scratch = form.scratch.max(native.least_scratch(format));
    Ok(form)
}

/// Checks what [`form`] chose, for an engine that also interprets.
pub(crate) fn verify(format: Option<Format>, package: &Package<'_>, form: &Form<'_>) -> Result<()> {
    if verify_bodies(format, package)? && form.bytes.is_empty() {
        return Ok(());
    }
    engine::verify_bytecode(package, form)
}

/// Checks that generated bodies belong to this package, and says whether there are any bodies.
fn verify_bodies(format: Option<Format>, package: &Package<'_>) -> Result<bool> {
    let Some(native) = Native::of(package, format) else { return Ok(false) };
    native.check_interface(&package.interface()).map(|()| true)
}

/// Runs a slice of the job natively, or gives `None` to have it interpreted.
///
/// # Safety
///
/// As for [`Engine::run`].
#[inline(never)]
pub(crate) unsafe fn run(
    format: Option<Format>,
    job: &Job<'_>,
    seat: &mut Seat,
    claim: Claim<'_>,
    fuel: &mut Fuel,
) -> Option<Result<Step>> {
    let native = job.kernel.native().filter(|_| !seat.interpreting)?;
    // SAFETY: the caller's promise.
    let outcome = unsafe { native.run(format, job, (seat.scratch, &mut seat.run), claim, fuel) };
    // The interpreter may stop inside a workgroup, which no body could then finish.
    outcome.or_else(|| {
        seat.interpreting = true;
        job.kernel.code().is_empty().then_some(Err(DECLINED))
    })
}

impl Native {
    /// Runs a slice with the first body that takes the job, if any does.
    ///
    /// # Safety
    ///
    /// The job's bindings meet the interface that the bodies were made for. Nothing else touches `scratch`.
    #[inline(always)]
    unsafe fn run(
        &self,
        format: Option<Format>,
        job: &Job<'_>,
        (scratch, run): (NonNull<[u32]>, &mut Run),
        claim: Claim<'_>,
        fuel: &mut Fuel,
    ) -> Option<Result<Step>> {
        let room = scratch.len() * 4;
        for body in self.serving(format).filter(|body| body.scratch as usize <= room) {
            let mut work = Work::new(job, format, scratch, run, claim, fuel);
            // SAFETY: the bindings meet the kernel's interface, which is the body's, and the scratch memory suffices.
            let outcome = unsafe { (body.run)(&mut work) };
            let kernel = || kernlet_core::backend::LoadedKernel::interface(job.kernel).label();
            return Some(match outcome {
                // A body that asks for no workgroup would otherwise be called for ever.
                Ok(()) | Err(Stop::Decline) if work.is_untouched() => continue,
                Ok(()) => Ok(work.step()),
                Err(Stop::Decline) => Err(DECLINED),
                Err(Stop::OverBudget(line)) => {
                    Err(Error::StepBudget { kernel: kernel(), steps: job.max_steps, line })
                }
                Err(Stop::DivergentBarrier(line)) => Err(Error::DivergentBarrier { kernel: kernel(), line }),
            });
        }
        None
    }
}

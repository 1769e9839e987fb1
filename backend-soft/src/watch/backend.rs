//! The backend that watchers look into.
#![allow(unsafe_code, reason = "passes the backend contract on to the software backend")]

use core::convert::Infallible;
use core::ops::ControlFlow;
use core::ptr::NonNull;
use std::boxed::Box;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::vec::Vec;

use kernlet_core::backend::{Backend, Capabilities, Command, Fault, LoadedKernel, Span, Step, Ticket};
use kernlet_core::bytecode::{Instruction, Lines};
use kernlet_core::package::{Form, Interface, PackageWriter};
use kernlet_core::{Error, Limit, Package, Result};

use super::sizes::{self, Contents};
use super::{Dispatch, Lanes, Mapped, Tensors, Watcher, flatten};
use crate::engine::{Claim, Engine, Fuel, Job, Kernel, Seat};
use crate::fixed::Format;
use crate::interpreter::{self, Batch, Observer};
use crate::timestamps::QuerySet;
use crate::{FixedPoint, Float, Options, Software};

/// The software backend on one thread, under the eyes of its watchers.
pub struct Watched(Software<Watching>);

/// A kernel of a [`Watched`] backend.
#[derive(Clone, Debug)]
pub struct WatchedKernel(Kernel, Arc<Mapped>);

struct Watching {
    format: Option<Format>,
    /// The options leave the size of a subgroup open.
    any_subgroup_size: bool,
    audience: Mutex<Audience>,
}

#[derive(Default)]
struct Audience {
    watchers: Vec<Box<dyn Watcher>>,
    /// The kernel of the command that is being executed.
    kernel: Option<Arc<Mapped>>,
    /// That command's ticket.
    ticket: Ticket,
    /// Whether the watchers have been told of that dispatch, which will come again.
    running: bool,
    cancelled: bool,
    /// As in [`Lanes`].
    base: u32,
    at: usize,
    /// The instructions that the dispatch has run, in all of its batches.
    steps: u64,
    /// What its outputs held before it, if it is to be run with other sizes of subgroup.
    before: Option<Contents>,
}

impl Watched {
    /// A backend with no watcher yet, in fixed point if it is given a `format`.
    pub fn new(format: Option<Format>, pool: usize, options: Options) -> Result<Self> {
        let engine = Watching {
            format,
            any_subgroup_size: options.subgroup_size.is_none(),
            audience: Mutex::default(),
        };
        Software::new(engine, pool, Options { threads: 1, ..options }).map(Self)
    }

    /// Lends the list of watchers, between slices. One that is added sees the next dispatch that starts, so the
    /// device must be idle then.
    pub fn watchers<R>(&self, visit: impl FnOnce(&mut Vec<Box<dyn Watcher>>) -> R) -> R {
        visit(&mut self.0.engine().audience().watchers)
    }
}

impl Watching {
    fn audience(&self) -> MutexGuard<'_, Audience> {
        self.audience.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn dispatch(&self, job: &Job<'_>, kernel: Arc<Mapped>) -> Result<Dispatch> {
        if job.grid.iter().try_fold(kernel.invocations(), |all, &axis| all.checked_mul(axis)).is_none() {
            return Err(Error::Unavailable(
                "a dispatch that is checked or traced has under 2^32 invocations",
            ));
        }
        let regions = &job.bindings[..job.kernel.interface().bindings().len().min(job.bindings.len())];
        let bindings = regions.iter().enumerate().map(|(slot, region)| {
            let same = regions.iter().position(|other| (other.base, other.len) == (region.base, region.len));
            (same.unwrap_or(slot), region.len)
        });
        let (grid, format, fixed_slots) = (job.grid, self.format, job.fixed_slots);
        Ok(Dispatch {
            kernel,
            grid,
            format,
            fixed_slots,
            subgroup_size: job.subgroup_size,
            bindings: bindings.collect(),
        })
    }
}

/// # Safety
///
/// As for [`Engine::run`].
pub(super) unsafe fn interpret(
    format: Option<Format>,
    observer: &mut impl Observer,
    job: &Job<'_>,
    seat: &mut Seat,
    claim: Claim<'_>,
    fuel: &mut Fuel,
) -> Result<Step> {
    // SAFETY: the caller's promises are the same.
    unsafe {
        match format {
            Some(format) => interpreter::run(FixedPoint(format), observer, job, seat, claim, fuel),
            None => interpreter::run(Float, observer, job, seat, claim, fuel),
        }
    }
}

impl Engine for Watching {
    fn format(&self) -> Option<Format> {
        self.format
    }

    unsafe fn run(&self, job: &Job<'_>, seat: &mut Seat, claim: Claim<'_>, fuel: &mut Fuel) -> Result<Step> {
        let audience = &mut *self.audience();
        if let Some(kernel) = audience.kernel.take().filter(|_| !audience.running) {
            let dispatch = self.dispatch(job, kernel)?;
            audience.watchers.iter_mut().try_for_each(|watcher| watcher.begin(&dispatch))?;
            let compares = self.any_subgroup_size
                && dispatch.kernel.header.subgroups
                && audience.watchers.iter().any(|watcher| watcher.compares_subgroup_sizes());
            // SAFETY: the job's regions are live.
            (audience.steps, audience.before) = (0, compares.then(|| unsafe { Contents::of(job) }));
        }
        // SAFETY: the caller's promises are the same.
        let mut step = unsafe { interpret(self.format, audience, job, seat, claim, fuel) };
        if core::mem::take(&mut audience.cancelled) {
            step = Err(Error::Cancelled);
        }
        audience.running = step == Ok(Step::Again);
        if let Some(before) = audience.before.take_if(|_| step == Ok(Step::Done))
// SAFETY: the caller's promises are the same.
&& let Some(difference) = unsafe { sizes::compare(self.format, job, seat, &before, audience.steps) }
        {
            audience.watchers.iter_mut().for_each(|watcher| watcher.subgroup_size_matters(&difference));
        }
        if !audience.running {
            audience.watchers.iter_mut().for_each(|watcher| watcher.end(Tensors(job), step.err()));
        }
        step
    }
}

impl Observer for Audience {
    const MERGES: bool = true;

    fn workgroup(&mut self, batch: &Batch<'_>) {
        self.base = flatten(batch.workgroup(), batch.job().grid) * batch.job().kernel.invocations();
        let lanes = Lanes { batch, base: self.base };
        self.watchers.iter_mut().for_each(|watcher| watcher.workgroup(&lanes));
    }

    #[inline]
    fn before(&mut self, batch: &Batch<'_>, instruction: Instruction) -> ControlFlow<()> {
        let (lanes, at) = (Lanes { batch, base: self.base }, batch.next());
        let flow = self.watchers.iter_mut().try_for_each(|watcher| watcher.before(&lanes, at, instruction));
        (self.at, self.steps, self.cancelled) = (at, self.steps + 1, flow.is_break());
        flow
    }

    #[inline]
    fn after(&mut self, batch: &Batch<'_>, instruction: Instruction) {
        let lanes = Lanes { batch, base: self.base };
        self.watchers.iter_mut().for_each(|watcher| watcher.after(&lanes, self.at, instruction));
    }

    fn barrier(&mut self, _: &Batch<'_>) {
        self.watchers.iter_mut().for_each(|watcher| watcher.barrier());
    }
}

impl LoadedKernel for WatchedKernel {
    fn interface(&self) -> Interface<'_> {
        self.0.interface()
    }
}

// SAFETY: the software backend inside makes the promises.
unsafe impl Backend for Watched {
    type Kernel = WatchedKernel;
    type Bundle = Infallible;
    type QuerySet = QuerySet;

    const MAY_STAGE: bool = false;

    fn name(&self) -> &str {
        self.0.name()
    }

    fn capabilities(&self) -> Capabilities {
        let mut capabilities = self.0.capabilities();
        capabilities.native = false;
        capabilities
    }

    fn form<'a>(&self, package: &Package<'a>) -> Result<Form<'a>> {
        self.0.form(package)
    }

    unsafe fn load(&self, package: &Package<'_>, home: Span) -> Result<WatchedKernel> {
        let (mut form, interface) = (self.form(package)?, package.interface());
        let mapped = Mapped::new(package, &form)?;
        (form.bytes, form.scratch) = (&mapped.map.code, mapped.header.scratch(mapped.invocations()));
        // The device has checked only what the optimised program needs.
        Limit::Scratch.check(interface.label(), form.scratch, self.capabilities().limits.scratch)?;
        let declarations: Vec<_> = interface.declarations().collect();
        let lines: Vec<_> = Lines::chunk(form.kind, mapped.map.notes.iter().map(|note| note.line)).collect();
        let (size, memory) = (interface.workgroup_size(), interface.workgroup_memory());
        let bytes = PackageWriter::new(interface.name(), size, memory, &declarations)
            .form(form)
            .debug(&lines)
            .finish();
        // SAFETY: this package has the interface that the device checked, and loading verifies its program.
        let kernel = unsafe { self.0.load(&Package::parse(&bytes)?, home) }?;
        Ok(WatchedKernel(kernel, Arc::new(mapped)))
    }

    unsafe fn query_set(&self, count: u32, home: Span) -> Result<QuerySet> {
        // SAFETY: the caller's promises are the same.
        unsafe { self.0.query_set(count, home) }
    }

    unsafe fn timestamps(&self, set: &QuerySet, first: u32, nanos: &mut [u64]) -> Result<()> {
        // SAFETY: the caller's promises are the same.
        unsafe { self.0.timestamps(set, first, nanos) }
    }

    unsafe fn write(&self, to: Span, bytes: &[u8]) -> Result<()> {
        // SAFETY: the caller's promises are the same.
        unsafe { self.0.write(to, bytes) }
    }

    unsafe fn read(&self, from: Span, bytes: &mut [u8]) -> Result<()> {
        // SAFETY: the caller's promises are the same.
        unsafe { self.0.read(from, bytes) }
    }

    unsafe fn lease(&self, span: Span) -> Result<NonNull<u8>> {
        // SAFETY: the caller's promises are the same.
        unsafe { self.0.lease(span) }
    }

    unsafe fn execute(&self, command: &Command<'_, Self>, ticket: Ticket) -> Result<Step, Fault> {
        let command = match *command {
            Command::Copy { from, to } => Command::Copy { from, to },
            Command::Fill { to, word } => Command::Fill { to, word },
            Command::Dispatch { kernel: WatchedKernel(kernel, mapped), bindings, groups } => {
                let mut audience = self.0.engine().audience();
                audience.running &= core::mem::replace(&mut audience.ticket, ticket) == ticket;
                audience.kernel = Some(Arc::clone(mapped));
                Command::Dispatch { kernel, bindings, groups }
            }
            Command::ResetQueries(set) => Command::ResetQueries(set),
            Command::Timestamp { set, index } => Command::Timestamp { set, index },
            Command::Replay(never) => match *never {},
            _ => return Err(Fault { from: ticket, error: kernlet_core::backend::UNKNOWN_COMMAND }),
        };
        // SAFETY: the caller's promises are the same.
        unsafe { self.0.execute(&command, ticket) }
    }

    fn flush(&self, through: Ticket) -> Result<(), Fault> {
        self.0.flush(through)
    }

    fn poll(&self) -> Result<Ticket, Fault> {
        self.0.poll()
    }

    fn now(&self) -> Option<u64> {
        self.0.now()
    }
}

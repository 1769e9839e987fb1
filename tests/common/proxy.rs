//! Stands between a device and a real backend, to make that seem old, fail, or pause.
#![allow(unsafe_code, reason = "forwards the backend contract")]
#![allow(dead_code, reason = "each test program uses a part of this")]

use std::ptr::NonNull;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use kernlet::backend::{Backend, Capabilities, Command, Fault, GpuOptions, Span, Step, Ticket, Walk};
use kernlet::package::Form;
use kernlet::soft::{FixedPoint, Float, Software};
use kernlet::{BackendKind, Device, DeviceError, Options, Package, gles, vulkan};

type Result<T, E = DeviceError> = std::result::Result<T, E>;

struct Proxy<B> {
    inner: B,
    /// The backend sees every ticket as this much more than it is.
    age: Ticket,
    /// How many more dispatches succeed, and what the rest give.
    doom: Option<(AtomicUsize, DeviceError)>,
    /// Called after each walk of a bundle's commands, and before timestamps are read.
    pause: Box<dyn Fn() + Send + Sync>,
}

/// A device that calls `pause` at the moments when the backend works on its objects with no lock held.
pub(crate) fn pausing(inner: impl Backend, pause: impl Fn() + Send + Sync + 'static) -> Result<Device> {
    Device::new(Proxy { pause: Box::new(pause), ..Proxy::new(inner) }, &Options::default())
}

/// A device whose backend seems to have run `age` commands already.
pub(crate) fn aged(kind: BackendKind, gpu: GpuOptions, age: Ticket) -> Result<Device> {
    fn open(inner: impl Backend, age: Ticket) -> Result<Device> {
        Device::new(Proxy { age, ..Proxy::new(inner) }, &Options::default())
    }
    match kind {
        BackendKind::Vulkan => {
            let mut options = vulkan::Options::default();
            options.gpu = gpu;
            open(vulkan::Vulkan::open(&options)?, age)
        }
        BackendKind::Gles => {
            let mut options = gles::Options::default();
            options.gpu = gpu;
            open(gles::Gles::open(&options)?, age)
        }
        BackendKind::Fixed => open(Software::new(FixedPoint::default(), gpu.pool, Default::default())?, age),
        _ => open(Software::new(Float, gpu.pool, Default::default())?, age),
    }
}

/// A software device that gives `error` after this many dispatches.
pub(crate) fn doomed(options: &Options, dispatches: usize, error: DeviceError) -> kernlet::Result<Device> {
    let inner = Software::new(Float, options.pool, Default::default())?;
    Ok(Device::new(Proxy { doom: Some((dispatches.into(), error)), ..Proxy::new(inner) }, options)?)
}

impl<B: Backend> Proxy<B> {
    fn new(inner: B) -> Self {
        Self { inner, age: 0, doom: None, pause: Box::new(|| {}) }
    }

    fn young(&self, fault: Fault) -> Fault {
        Fault { from: fault.from - self.age, ..fault }
    }

    fn inward<'a>(command: &Command<'a, Self>) -> Command<'a, B> {
        match *command {
            Command::Copy { from, to } => Command::Copy { from, to },
            Command::Fill { to, word } => Command::Fill { to, word },
            Command::Dispatch { kernel, bindings, groups } => Command::Dispatch { kernel, bindings, groups },
            Command::ResetQueries(set) => Command::ResetQueries(set),
            Command::Timestamp { set, index } => Command::Timestamp { set, index },
            Command::Replay(bundle) => Command::Replay(bundle),
            _ => unreachable!("a new command needs its line here"),
        }
    }
}

/// Methods that pass their arguments on as they came.
macro_rules! forward {
    ($(fn $name:ident($($arg:ident: $type:ty),*) -> $result:ty;)+) => {$(
        fn $name(&self, $($arg: $type),*) -> $result {
            self.inner.$name($($arg),*)
        }
    )+};
    ($(unsafe fn $name:ident($($arg:ident: $type:ty),*) -> $result:ty;)+) => {$(
        unsafe fn $name(&self, $($arg: $type),*) -> $result {
            // SAFETY: the caller's promise.
            unsafe { self.inner.$name($($arg),*) }
        }
    )+};
}

// SAFETY: the backend inside makes the promises, and is given the callers' own.
unsafe impl<B: Backend> Backend for Proxy<B> {
    type Kernel = B::Kernel;
    type Bundle = B::Bundle;
    type QuerySet = B::QuerySet;

    const MAY_STAGE: bool = B::MAY_STAGE;
    const ALWAYS_SOFTWARE: bool = B::ALWAYS_SOFTWARE;

    unsafe fn execute(&self, command: &Command<'_, Self>, ticket: Ticket) -> Result<Step, Fault> {
        if let (Command::Dispatch { .. }, Some((left, error))) = (command, &self.doom) {
            let left = left.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1));
            left.map_err(|_| Fault { from: ticket, error: *error })?;
        }
        // SAFETY: the caller's promise.
        unsafe { self.inner.execute(&Self::inward(command), ticket + self.age) }
            .map_err(|fault| self.young(fault))
    }

    fn enter<R>(&self, goal: Ticket, nanos: u64, work: impl FnOnce() -> R) -> Result<R> {
        self.inner.enter(goal.saturating_add(self.age), nanos, work)
    }

    fn flush(&self, through: Ticket) -> Result<(), Fault> {
        self.inner.flush(through + self.age).map_err(|fault| self.young(fault))
    }

    fn poll(&self) -> Result<Ticket, Fault> {
        self.inner.poll().map(|done| done.saturating_sub(self.age)).map_err(|fault| self.young(fault))
    }

    unsafe fn take_fault(&self) -> Option<Fault> {
        // SAFETY: the caller's promise.
        unsafe { self.inner.take_fault() }.map(|fault| self.young(fault))
    }

    fn wait(&self, goal: Ticket, nanos: u64) {
        self.inner.wait(goal.saturating_add(self.age), nanos);
    }

    unsafe fn record(&self, commands: Walk<'_, Self>) -> Result<Option<B::Bundle>> {
        // SAFETY: the caller's promise.
        unsafe {
            self.inner.record(&|visit| {
                commands(&mut |command| visit(&Self::inward(command))).inspect(|()| (self.pause)())
            })
        }
    }

    unsafe fn timestamps(&self, set: &B::QuerySet, first: u32, nanos: &mut [u64]) -> Result<()> {
        (self.pause)();
        // SAFETY: the caller's promise.
        unsafe { self.inner.timestamps(set, first, nanos) }
    }

    fn shut_down(&mut self) {
        self.inner.shut_down();
    }

    fn form<'a>(&self, package: &Package<'a>) -> Result<Form<'a>> {
        self.inner.form(package)
    }

    forward! {
        fn name() -> &str;
        fn capabilities() -> Capabilities;
        fn kernel_home(package: &Package<'_>) -> usize;
        fn query_set_home(count: u32) -> usize;
        fn abandon() -> ();
        fn now() -> Option<u64>;
    }

    forward! {
        unsafe fn load(package: &Package<'_>, home: Span) -> Result<B::Kernel>;
        unsafe fn query_set(count: u32, home: Span) -> Result<B::QuerySet>;
        unsafe fn write(to: Span, bytes: &[u8]) -> Result<()>;
        unsafe fn read(from: Span, bytes: &mut [u8]) -> Result<()>;
        unsafe fn lease(span: Span) -> Result<NonNull<u8>>;
        unsafe fn end_lease(span: Span) -> Result<()>;
    }
}

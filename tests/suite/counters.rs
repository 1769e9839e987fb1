//! A backend whose tickets start just below the values at which a narrower counter would wrap.
#![allow(unsafe_code, reason = "forwards the backend contract")]

use kernlet::backend::{Backend, Capabilities, Command, Fault, Span, Step, Ticket};
use kernlet::package::Form;
use kernlet::soft::{FixedPoint, Float, Software};
use kernlet::{BackendKind, Device, DeviceError, Grid, Options, Package, Params};

use crate::common::{Target, on_every_backend};
use crate::kernels::{AFFINE, zeros};

on_every_backend!(tickets_cross_32_and_63_bits);

type Result<T, E = DeviceError> = std::result::Result<T, E>;

/// Shows a backend every ticket as `age` more than it is.
struct Aged<B> {
    inner: B,
    age: Ticket,
}

impl<B> Aged<B> {
    fn young(&self, fault: Fault) -> Fault {
        Fault { from: fault.from - self.age, ..fault }
    }
}

// SAFETY: the backend inside makes the promises, and is given the callers' own.
unsafe impl<B: Backend> Backend for Aged<B> {
    type Kernel = B::Kernel;
    type Bundle = ();
    type QuerySet = ();

    fn name(&self) -> &str {
        self.inner.name()
    }

    fn capabilities(&self) -> Capabilities {
        self.inner.capabilities()
    }

    fn form<'a>(&self, package: &Package<'a>) -> Result<Form<'a>> {
        self.inner.form(package)
    }

    unsafe fn load(&self, package: &Package<'_>, home: Span) -> Result<B::Kernel> {
        // SAFETY: the caller's promise.
        unsafe { self.inner.load(package, home) }
    }

    unsafe fn query_set(&self, _: u32, _: Span) -> Result<()> {
        unreachable!("the test takes no timestamps")
    }

    unsafe fn timestamps(&self, (): &(), _: u32, _: &mut [u64]) -> Result<()> {
        unreachable!("the test takes no timestamps")
    }

    unsafe fn write(&self, to: Span, bytes: &[u8]) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.inner.write(to, bytes) }
    }

    unsafe fn read(&self, from: Span, bytes: &mut [u8]) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.inner.read(from, bytes) }
    }

    fn enter<R>(&self, goal: Ticket, nanos: u64, work: impl FnOnce() -> R) -> Result<R> {
        self.inner.enter(goal + self.age, nanos, work)
    }

    unsafe fn execute(&self, command: &Command<'_, Self>, ticket: Ticket) -> Result<Step, Fault> {
        let command = match *command {
            Command::Copy { from, to } => Command::Copy { from, to },
            Command::Fill { to, word } => Command::Fill { to, word },
            Command::Dispatch { kernel, bindings, groups } => Command::Dispatch { kernel, bindings, groups },
            _ => unreachable!("the test has no other command"),
        };
        // SAFETY: the caller's promise.
        unsafe { self.inner.execute(&command, ticket + self.age) }.map_err(|fault| self.young(fault))
    }

    fn flush(&self, through: Ticket) -> Result<(), Fault> {
        self.inner.flush(through + self.age).map_err(|fault| self.young(fault))
    }

    fn poll(&self) -> Result<Ticket, Fault> {
        self.inner.poll().map(|done| done.saturating_sub(self.age)).map_err(|fault| self.young(fault))
    }

    fn wait(&self, goal: Ticket, nanos: u64) {
        self.inner.wait(goal + self.age, nanos);
    }

    fn shut_down(&mut self) {
        self.inner.shut_down();
    }
}

fn open(target: &Target, age: Ticket) -> Result<Device> {
    fn aged(inner: impl Backend, age: Ticket) -> Result<Device> {
        Device::new(Aged { inner, age }, &Options::default())
    }
    let (mut options, soft) = (Options::default(), kernlet::soft::Options::new());
    options.pool = 4096;
    match target.kind {
        BackendKind::Vulkan => aged(target.vulkan(&options)?, age),
        BackendKind::Gles => aged(target.gles(&options)?, age),
        BackendKind::Soft => aged(Software::new(Float, options.pool, soft)?, age),
        _ => aged(Software::new(FixedPoint::default(), options.pool, soft)?, age),
    }
}

fn tickets_cross_32_and_63_bits(target: &Target) {
    // The edge falls inside the submission that fails, and then among those that succeed.
    for age in [(1 << 32) - 5, (1 << 32) - 15, (1 << 63) - 15] {
        let device = open(target, age).unwrap();
        let (affine, x, spoilt) = (device.compile(AFFINE).unwrap(), zeros(&device, 1), zeros(&device, 1));
        let counts = device.tensor_from(&[1, u32::MAX, 1]).unwrap();
        let step = |x, plus: u32, grid| device.run(affine, (x, Params([2, plus])), grid).unwrap();
        (0..3).for_each(|_| step(x, 0, Grid::groups(1)));
        step(spoilt, 1, Grid::indirect(counts));
        assert!(matches!(device.finish(), Err(DeviceError::GridTooLarge { .. })));
        assert_eq!(device.to_vec(spoilt), Err(DeviceError::Poisoned));
        for round in 1..20 {
            step(x, 1, Grid::groups(1));
            assert_eq!(device.to_vec(x).unwrap(), [(1 << round) - 1]);
        }
    }
}

//! A software backend whose device is lost part of the way through its work.
#![allow(unsafe_code, reason = "forwards the backend contract unchanged")]

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use kernlet::backend::{Backend, Capabilities, Command, Fault, Span, Step, Ticket};
use kernlet::package::Form;
use kernlet::soft::{Float, Software};
use kernlet::{Device, DeviceError, Options, Package};

type Result<T, E = DeviceError> = std::result::Result<T, E>;

struct Mortal {
    inner: Software,
    dispatches_left: AtomicUsize,
    error: DeviceError,
}

/// A device that is lost after this many dispatches.
pub(crate) fn open(options: &Options, dispatches: usize) -> kernlet::Result<Device> {
    failing(options, dispatches, DeviceError::DeviceLost)
}

/// A device that gives `error` after this many dispatches.
pub(crate) fn failing(options: &Options, dispatches: usize, error: DeviceError) -> kernlet::Result<Device> {
    let inner = Software::new(Float, options.pool, Default::default())?;
    Ok(Device::new(Mortal { inner, dispatches_left: dispatches.into(), error }, options)?)
}

// SAFETY: the backend inside makes the promises.
unsafe impl Backend for Mortal {
    type Kernel = <Software as Backend>::Kernel;
    type Bundle = <Software as Backend>::Bundle;
    type QuerySet = <Software as Backend>::QuerySet;

    unsafe fn execute(&self, command: &Command<'_, Self>, ticket: Ticket) -> Result<Step, Fault> {
        let command = match *command {
            Command::Fill { to, word } => Command::Fill { to, word },
            Command::Dispatch { kernel, bindings, groups } => {
                let left = self.dispatches_left.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1));
                left.map_err(|_| Fault { from: ticket, error: self.error })?;
                Command::Dispatch { kernel, bindings, groups }
            }
            _ => unreachable!("the kiosk only fills and dispatches"),
        };
        // SAFETY: the caller's promise.
        unsafe { self.inner.execute(&command, ticket) }
    }

    fn name(&self) -> &str {
        "Mortal"
    }

    fn capabilities(&self) -> Capabilities {
        self.inner.capabilities()
    }

    fn form<'a>(&self, package: &Package<'a>) -> Result<Form<'a>> {
        self.inner.form(package)
    }

    unsafe fn load(&self, package: &Package<'_>, home: Span) -> Result<Self::Kernel> {
        // SAFETY: the caller's promise.
        unsafe { self.inner.load(package, home) }
    }

    unsafe fn query_set(&self, _: u32, _: Span) -> Result<Self::QuerySet> {
        unreachable!("the kiosk takes no timestamps")
    }

    unsafe fn timestamps(&self, _: &Self::QuerySet, _: u32, _: &mut [u64]) -> Result<()> {
        unreachable!("the kiosk takes no timestamps")
    }

    unsafe fn write(&self, to: Span, bytes: &[u8]) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.inner.write(to, bytes) }
    }

    unsafe fn read(&self, from: Span, bytes: &mut [u8]) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.inner.read(from, bytes) }
    }

    fn flush(&self, through: Ticket) -> Result<(), Fault> {
        self.inner.flush(through)
    }

    fn poll(&self) -> Result<Ticket, Fault> {
        self.inner.poll()
    }
}

//! The contract between a device and what carries out its work. Only the author of a backend needs this.
//!
//! The device validates, allocates and queues. It then *feeds* the backend, from one thread at a time and
//! with none of its locks held: [`execute`](Backend::execute) for each command in order, then
//! [`flush`](Backend::flush), then [`poll`](Backend::poll). Every other method may be called from any
//! thread at any time.
//!
//! [`Device::backend`](crate::Device::backend) lends the backend to any code, so each safe method must be sound
//! for any argument at any moment. A backend trusts only what its unsafe methods are told.
#![allow(
    unsafe_code,
    reason = "declares what backends promise and require; nothing here does anything unsafe"
)]

#[cfg(feature = "std")]
mod adapter;
#[cfg(feature = "std")]
mod cache;
mod command;
#[cfg(feature = "std")]
mod external;
mod hazards;
#[cfg(feature = "std")]
mod lifecycle;
#[cfg(feature = "std")]
mod loop_report;
#[cfg(feature = "std")]
mod options;
#[cfg(feature = "std")]
mod pacer;
mod ticks;
#[cfg(feature = "std")]
mod witness;

use core::ptr::NonNull;

#[cfg(feature = "std")]
pub use adapter::{AdapterInfo, AdapterKind};
#[cfg(feature = "std")]
pub use cache::DiskCache;
pub use command::{Bound, Command, Contents, Groups, Space, Span, UNKNOWN_COMMAND, Walk, is_in_place};
#[cfg(feature = "std")]
pub use external::{External, Imports, Route};
pub use hazards::{Barrier, Hazards};
#[cfg(feature = "std")]
#[doc(hidden)]
pub use lifecycle::with_lifecycle_lock;
#[cfg(feature = "std")]
pub use loop_report::LoopReport;
#[cfg(feature = "std")]
pub use options::GpuOptions;
#[cfg(feature = "std")]
#[doc(hidden)]
pub use pacer::{Divisible, Pacer, Piece, Submitter};
pub use ticks::ticks_to_nanos;
#[cfg(feature = "std")]
#[doc(hidden)]
pub use witness::Witness;

use crate::package::{Form, FormKind, Interface, Package};
use crate::{Error, Features, Limits, Result};

/// A command's place in the queue. The first is 1, and 64 bits never wrap.
pub type Ticket = u64;

/// What a backend offers. A device reads it once.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Capabilities {
    /// The form of kernel that it runs.
    pub form: FormKind,
    /// Its limits.
    pub limits: Limits,
    /// Its features.
    pub features: Features,
    /// Bytes in its pool.
    pub pool: usize,
    /// Bytes in its staging ring, or 0 if the host reads and writes the pool in place.
    pub staging: usize,
    /// No two tensors or transfers share a block of this many bytes. A power of two, such as the atom
    /// of non-coherent memory.
    pub granule: usize,
    /// The format in which it computes `f32`, if it computes in fixed point.
    pub fraction_bits: Option<u8>,
    /// Commands run inside `execute`, on the host's processor, and may use [`Space::Borrowed`].
    pub software: bool,
    /// It is a host's software that prefers native code to bytecode, so a graph may become native steps.
    #[cfg(feature = "std")]
    #[doc(hidden)]
    pub native: bool,
}

impl Capabilities {
    /// A GPU that runs SPIR-V, computes in floats, and whose pool is read and written in place.
    pub const fn new(limits: Limits, features: Features, pool: usize) -> Self {
        Self {
            form: FormKind::Spirv,
            limits,
            features,
            pool,
            staging: 0,
            granule: 4,
            fraction_bits: None,
            software: false,
            #[cfg(feature = "std")]
            native: false,
        }
    }
}

/// How far [`Backend::execute`] got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Step {
    /// The command has run, or is recorded.
    Done,
    /// The slice is spent or there is no room. The same command comes again, after a `flush` and a `poll`.
    Again,
}

/// Work that failed. The device cancels everything queued behind it.
#[derive(Clone, Copy, Debug)]
pub struct Fault {
    /// The first command whose effects cannot be relied on.
    pub from: Ticket,
    /// Why.
    pub error: Error,
}

impl Fault {
    /// Adds it to the one fault that `kept` holds for [`Backend::take_fault`], and gives it back.
    #[doc(hidden)]
    pub fn keep_in(self, kept: &mut Option<Self>) -> Self {
        let kept = kept.get_or_insert(self);
        kept.from = kept.from.min(self.from);
        if matches!(self.error, Error::DeviceLost) {
            kept.error = self.error;
        }
        self
    }
}

/// A kernel that a backend has loaded. Clones are cheap and share it.
pub trait LoadedKernel: Clone + Send + Sync + 'static {
    /// The interface of the package that it came from.
    fn interface(&self) -> Interface<'_>;
}

/// Carries out a device's commands.
///
/// The device keeps a clone of each kernel, bundle and query set until the work that uses it has finished,
/// and drops it with none of its locks held.
///
/// # Safety
///
/// [`lease`](Self::lease) returns memory that is valid as it says, and [`poll`](Self::poll) never reports a
/// command that [`execute`](Self::execute) has taken as finished while it can still touch memory, whatever
/// [`flush`](Self::flush) was told.
pub unsafe trait Backend: Sized + Send + Sync + 'static {
    /// A loaded kernel.
    type Kernel: LoadedKernel;
    /// Pre-recorded commands. `core::convert::Infallible` if it never records.
    type Bundle: Clone + Send + Sync + 'static;
    /// A set of timestamps.
    type QuerySet: Clone + Send + Sync + 'static;

    /// Whether it can ever have a staging ring. `false` keeps that code out of firmware.
    const MAY_STAGE: bool = true;
    /// Whether its [`Capabilities::software`] is always set. `true` keeps the waiting for a GPU out of firmware.
    const ALWAYS_SOFTWARE: bool = false;

    /// The adapter's name.
    fn name(&self) -> &str;

    /// What it offers.
    fn capabilities(&self) -> Capabilities;

    /// The form of `package` that it would run, for the device to check against its features and limits.
    fn form<'a>(&self, package: &Package<'a>) -> Result<Form<'a>>;

    /// Bytes of the pool that it needs to keep `package` in, if it has nowhere else.
    fn kernel_home(&self, _package: &Package<'_>) -> usize {
        0
    }

    /// Makes a kernel.
    ///
    /// # Safety
    ///
    /// [`form`](Self::form) accepted the package, and it fits the limits and features. `home` has the size
    /// that was asked for, and nothing else touches it while a clone of the kernel is used.
    unsafe fn load(&self, package: &Package<'_>, home: Span) -> Result<Self::Kernel>;

    /// Bytes of the pool that it needs to keep `count` timestamps in, if it has nowhere else.
    fn query_set_home(&self, _count: u32) -> usize {
        0
    }

    /// Makes a set of `count` timestamps.
    ///
    /// # Safety
    ///
    /// It offers timestamps, `count` is from 1 to 4096, and `home` is as in [`load`](Self::load).
    unsafe fn query_set(&self, count: u32, home: Span) -> Result<Self::QuerySet>;

    /// Reads timestamps from `first` on, as nanoseconds since the earliest of them: see [`ticks_to_nanos`].
    /// One that is not written is [`Error::TimestampUnwritten`].
    ///
    /// # Safety
    ///
    /// The range lies in the set and is not empty, and no unfinished command uses the set.
    unsafe fn timestamps(&self, set: &Self::QuerySet, first: u32, nanos: &mut [u64]) -> Result<()>;

    /// Pre-records a bundle. With `None`, the device feeds its commands one by one at each replay.
    ///
    /// # Safety
    ///
    /// The commands are valid, as [`Command`] describes them, and what they refer to lives until this returns.
    unsafe fn record(&self, _commands: Walk<'_, Self>) -> Result<Option<Self::Bundle>> {
        Ok(None)
    }

    /// Copies `bytes` to `to`, which is in the staging ring if there is one and in the pool if not.
    ///
    /// # Safety
    ///
    /// `to` is as long as `bytes`, and no unfinished command or other thread uses its granules.
    unsafe fn write(&self, to: Span, bytes: &[u8]) -> Result<()>;

    /// Copies `from` to `bytes`. It is in the staging ring if there is one, and in any other space if not.
    ///
    /// # Safety
    ///
    /// `from` is as long as `bytes`, and no unfinished command or other thread writes its granules.
    unsafe fn read(&self, from: Span, bytes: &mut [u8]) -> Result<()>;

    /// The address of a range of the pool, up to date, and valid for reads and writes until
    /// [`end_lease`](Self::end_lease). The pool starts at a multiple of 4.
    ///
    /// # Safety
    ///
    /// It offers leases, and no unfinished command or other thread uses the range's granules.
    unsafe fn lease(&self, _span: Span) -> Result<NonNull<u8>> {
        Err(Error::MissingFeature(Features::LEASES))
    }

    /// Makes what the host wrote to a leased range visible to later commands.
    ///
    /// # Safety
    ///
    /// The range is leased.
    unsafe fn end_lease(&self, _span: Span) -> Result<()> {
        Ok(())
    }

    /// Makes commands able to read `memory` as [`Space::Borrowed`], or says why they cannot. With
    /// [`Route::DeviceCopy`], the only such command is a copy of all its words to the pool.
    ///
    /// # Safety
    ///
    /// The memory is not empty, and starts on a word.
    #[cfg(feature = "std")]
    #[doc(hidden)]
    unsafe fn import(&self, _memory: &std::sync::Arc<dyn External>) -> Route {
        if self.capabilities().software {
            Route::InPlace
        } else {
            Route::HostCopy("the backend imports nothing")
        }
    }

    /// Undoes an [`import`](Self::import) that worked.
    ///
    /// # Safety
    ///
    /// No unfinished or later command uses the memory.
    #[cfg(feature = "std")]
    #[doc(hidden)]
    unsafe fn forget(&self, _memory: &std::sync::Arc<dyn External>) {}

    /// Runs `work`, which feeds the backend, once this thread may reach the driver.
    ///
    /// A thread becomes the feeder only inside `work`, so a feeder never waits for a lock that an
    /// application holds. After an error `work` has not run and no command is lost; it is
    /// [`Error::WouldBlock`] if `nanos` ran out, or if another thread has seen `goal` finish meanwhile.
    /// [`wait`](Self::wait) may be called inside `work` too, and must not keep other threads out there.
    fn enter<R>(&self, _goal: Ticket, _nanos: u64, work: impl FnOnce() -> R) -> Result<R> {
        Ok(work())
    }

    /// Runs a command, or a slice of it, or records it. All commands of an unrecorded bundle have one ticket.
    ///
    /// # Safety
    ///
    /// The command is valid, as [`Command`] describes it. Until it has finished, what it refers to stays
    /// alive, the host does not write what it reads, and the host does not touch what it writes. After
    /// [`Step::Again`], the next command has another ticket unless it is the same command.
    unsafe fn execute(&self, command: &Command<'_, Self>, ticket: Ticket) -> Result<Step, Fault>;

    /// A hint that the command that last gave [`Step::Again`] will not come again.
    fn abandon(&self) {}

    /// Starts all recorded work without waiting for it, and ends the current slice.
    ///
    /// No command up to `through` is still to come. So once the work so far has finished, `poll` must
    /// report `through`, even if nothing was recorded or this call fails.
    fn flush(&self, through: Ticket) -> Result<(), Fault>;

    /// The greatest `through` whose work has finished, without waiting. Each fault is reported once, before
    /// its work is reported as finished.
    fn poll(&self) -> Result<Ticket, Fault>;

    /// One fault that covers all that `flush` and `poll` have reported to anybody since the last call, so that
    /// the device hears of a fault that another caller met first. A backend that wraps another passes this on.
    ///
    /// # Safety
    ///
    /// The caller is the one that feeds the backend.
    unsafe fn take_fault(&self) -> Option<Fault> {
        None
    }

    /// Blocks for at most `nanos`, until the oldest work in flight has finished. It returns at once if `poll`
    /// has reported `goal` or nothing is in flight, and it may return early.
    fn wait(&self, _goal: Ticket, _nanos: u64) {}

    /// Nanoseconds on a steady clock, for timeouts where there is no `std`.
    fn now(&self) -> Option<u64> {
        None
    }

    /// The device is being dropped, and its kernels, bundles and query sets are next. Waits a bounded time
    /// for work in flight; if that is not enough, the backend must leak whatever the work uses.
    fn shut_down(&mut self) {}
}

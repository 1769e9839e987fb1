//! The device: everything that stands between a caller and a backend.
//!
//! A call becomes stored ops (`encoder`), which are checked (`validate`, `admit`), queued, and later turned
//! into commands (`decode`) for the backend (`feed`). All that changes is in `state`, behind one short lock.

mod admit;
mod bundles;
mod deadline;
mod decode;
mod encoder;
mod failures;
mod feed;
mod fence;
#[cfg(feature = "std")]
mod imports;
mod in_place;
mod objects;
mod ops;
mod queries;
#[cfg(feature = "std")]
mod recovery;
#[cfg(feature = "std")]
mod repeat;
mod staged;
mod staging;
mod state;
mod tables;
mod tensors;
#[cfg(feature = "textures")]
mod textures;
mod transfer;
mod validate;
#[cfg(feature = "std")]
mod waiter;
#[cfg(all(test, feature = "std"))]
mod wrap_tests;

use core::time::Duration;

pub use bundles::Change;
pub use encoder::Encoder;
pub use fence::{Fence, FenceFuture};
#[cfg(feature = "std")]
pub use imports::Imported;
pub use in_place::Lease;
#[cfg(feature = "std")]
pub use tables::Capacities;
pub use tables::Tables;
pub use tensors::LiveTensor;
#[cfg(feature = "std")]
pub use waiter::Hosted;

use crate::backend::{Backend, Capabilities};
use crate::sync::{Lock, Signal};
use crate::table::{Id, Key};
use crate::tensor::{Part, View};
use crate::{
    Args, Board, Element, Error, Features, Grid, Handle, Kernel, Limits, QuerySet, Resource, Result, Tensor,
};

/// The settings of a device that do not depend on its backend.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Config<'a> {
    /// A profile whose limits, features and memory are enforced on top of the backend's.
    pub board: Option<&'a Board>,
    /// How long a blocking call waits while a GPU finishes nothing. The default is one minute.
    /// Software has a step budget instead.
    pub timeout: Option<Duration>,
}

impl Config<'_> {
    /// The defaults.
    pub const DEFAULT: Self = Self { board: None, timeout: Some(Duration::from_secs(60)) };
}

impl Default for Config<'_> {
    fn default() -> Self {
        Self::DEFAULT
    }
}

/// A backend, its pool, and one ordered queue of work.
///
/// Commands wait in the queue until [`submit`](Self::submit), or until a call needs their results. Every
/// method takes `&self`, so threads and cores can share a device. Dropping it releases everything.
pub struct Device<B: Backend> {
    /// Declared before the backend, so that the backend's objects are dropped before it is.
    state: Lock<state::State<B>>,
    backend: B,
    capabilities: Capabilities,
    /// In nanoseconds; `u64::MAX` for none.
    timeout: u64,
    id: usize,
    /// No thread is feeding the backend any more.
    feed_free: Signal,
    /// The waiter thread has something to do.
    #[cfg(feature = "std")]
    wake_waiter: Signal,
    #[cfg(feature = "std")]
    opened: std::time::Instant,
}

/// How many devices this program has made.
static DEVICES: Lock<usize> = Lock::new(0);

impl<B: Backend> Device<B> {
    /// A device that keeps its state in `tables`, and never uses a heap.
    pub fn new<const T: usize, const O: usize, const C: usize, const X: usize>(
        backend: B,
        tables: &'static mut Tables<B, T, O, C, X>,
        config: &Config<'_>,
    ) -> Result<Self> {
        Self::assemble(backend, tables.stores(), config)
    }

    /// A device whose tables are allocated now, once.
    #[cfg(feature = "std")]
    pub fn with_capacities(backend: B, capacities: &Capacities, config: &Config<'_>) -> Result<Self> {
        Self::assemble(backend, capacities.stores()?, config)
    }

    #[inline(always)]
    fn assemble(backend: B, stores: tables::Stores<B>, config: &Config<'_>) -> Result<Self> {
        let mut capabilities = backend.capabilities();
        // To a backend they are buffers.
        #[cfg(feature = "textures")]
        capabilities.features.insert(Features::TEXTURES);
        if let Some(board) = config.board {
            capabilities.limits = capabilities.limits.intersect(&board.limits);
            capabilities.features &= board.features;
            capabilities.pool = capabilities.pool.min(board.memory);
        }
        let limits = &capabilities.limits;
        for alignment in
            [limits.storage_alignment as usize, limits.uniform_alignment as usize, capabilities.granule]
        {
            if !alignment.is_power_of_two() {
                return Err(Error::BadAlignment(alignment));
            }
        }
        let id = {
            let mut count = DEVICES.lock();
            *count = count.checked_add(1).ok_or(Error::Unavailable("too many devices have been opened"))?;
            *count
        };
        let has_clock = cfg!(feature = "std") || backend.now().is_some();
        let timeout = config.timeout.filter(|_| has_clock && !capabilities.software);
        Ok(Self {
            state: Lock::new(state::State::new(stores, &capabilities, alignment(&capabilities))),
            backend,
            capabilities,
            timeout: timeout.map_or(u64::MAX, deadline::nanos),
            id,
            feed_free: Signal::default(),
            #[cfg(feature = "std")]
            wake_waiter: Signal::default(),
            #[cfg(feature = "std")]
            opened: std::time::Instant::now(),
        })
    }

    /// The adapter's name.
    pub fn name(&self) -> &str {
        self.backend.name()
    }

    /// The backend, for what is particular to it.
    pub const fn backend(&self) -> &B {
        &self.backend
    }

    /// The limits that are enforced.
    pub const fn limits(&self) -> &Limits {
        &self.capabilities.limits
    }

    /// The features that may be used.
    pub const fn features(&self) -> Features {
        self.capabilities.features
    }

    /// The format in which `f32` is computed, if this device computes in fixed point.
    pub const fn fraction_bits(&self) -> Option<u8> {
        self.capabilities.fraction_bits
    }

    /// What every tensor's offset and size are rounded to, in bytes. A view at a multiple of it can be bound.
    pub fn alignment(&self) -> usize {
        alignment(&self.capabilities)
    }

    /// An encoder whose commands go to the queue. If that is full, it waits for room.
    pub const fn encoder(&self) -> Encoder<'_, B> {
        Encoder::new(self, None)
    }

    /// Queues a dispatch: see [`Encoder::run`].
    pub fn run(&self, kernel: Kernel, args: impl Args, grid: Grid) -> Result<()> {
        self.encoder().run(kernel, args, grid)
    }

    /// Queues a copy: see [`Encoder::copy`].
    pub fn copy<T: Element>(&self, from: Tensor<T>, to: Tensor<T>) -> Result<()> {
        self.encoder().copy(from, to)
    }

    /// Queues a fill: see [`Encoder::fill`].
    pub fn fill<T: Element>(&self, tensor: Tensor<T>, value: T) -> Result<()> {
        self.encoder().fill(tensor, value)
    }

    /// Queues a timestamp: see [`Encoder::timestamp`].
    pub fn timestamp(&self, set: QuerySet, index: usize) -> Result<()> {
        self.encoder().timestamp(set, index)
    }

    /// Frees a tensor, kernel, bundle or query set, without waiting. Queued work that uses it still runs.
    pub fn free(&self, handle: impl Handle) -> Result<()> {
        handle.free_on(self)
    }

    /// Whether it runs on the processor, where static tensors take nothing of the pool.
    pub const fn is_software(&self) -> bool {
        B::ALWAYS_SOFTWARE || self.capabilities.software
    }

    fn key(&self, id: Id, resource: Resource) -> Result<Key> {
        if id.device == self.id { Ok(id.key) } else { Err(Error::ForeignHandle(resource)) }
    }

    fn part<'v>(&self, view: &'v View) -> Result<&'v Part> {
        if view.device == self.id { Ok(&view.part) } else { Err(Error::ForeignHandle(Resource::Tensor)) }
    }
}

fn alignment(capabilities: &Capabilities) -> usize {
    let limits = &capabilities.limits;
    (limits.storage_alignment.max(limits.uniform_alignment) as usize).max(capabilities.granule).max(4)
}

impl<B: Backend> Drop for Device<B> {
    fn drop(&mut self) {
        self.backend.shut_down();
    }
}

impl<B: Backend> core::fmt::Debug for Device<B> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.debug_struct("Device")
            .field("name", &self.name())
            .field("pool", &self.pool_stats())
            .finish_non_exhaustive()
    }
}

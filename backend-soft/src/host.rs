//! What a backend owns where there is an operating system: its memory and its threads.
#![allow(unsafe_code, reason = "allocates memory that is reached through raw pointers")]

use core::ptr::NonNull;
use std::alloc::{Layout, alloc_zeroed, dealloc};
use std::sync::LazyLock;
use std::time::Instant;
use std::vec::Vec;

use kernlet_core::backend::{AdapterInfo, AdapterKind};
use kernlet_core::{Error, Features, Result};

use crate::Options;
use crate::cluster::Cluster;
use crate::crew::Crew;

const CACHE_LINE: usize = 64;
const MAX_THREADS: usize = 1024;
const MAX_SCRATCH: usize = 1 << 30;

/// Describes the backend that [`Software::new`](crate::Software::new) makes with the default options.
pub fn adapter(fixed_point: bool) -> AdapterInfo {
    let driver = std::format!("Kernlet {}, {}", env!("CARGO_PKG_VERSION"), crate::interpreter::vector_unit());
    let limits = crate::backend::limits(Options::new().scratch as u32);
    let features = crate::backend::FEATURES | Features::TIMESTAMPS;
    AdapterInfo::new(crate::name(fixed_point).into(), driver, AdapterKind::Software, limits, features)
}

pub(crate) fn system_clock() -> u64 {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed().as_nanos() as u64
}

pub(crate) struct Host {
    /// First, so that the threads end before their scratch memory is freed.
    crew: Option<Crew>,
    pool: Block,
    scratch: Block,
    _helpers_scratch: Vec<Block>,
}

impl Host {
    pub(crate) fn new(pool: usize, options: &Options) -> Result<Self> {
        let cluster = (options.threads != 1).then(Cluster::fastest).flatten();
        let threads = match options.threads {
            // That count respects the affinity mask and the cgroup's quota.
            0 => std::thread::available_parallelism()
                .map_or(1, usize::from)
                .min(cluster.as_ref().map_or(usize::MAX, Cluster::len)),
            threads => threads,
        };
        let cluster = cluster.filter(|cluster| threads <= cluster.len());
        let scratch = || {
            Block::new(options.scratch.min(MAX_SCRATCH))
                .ok_or(Error::Unavailable("the system has no memory for the `scratch` of every thread"))
        };
        let pool =
            Block::new(pool).ok_or(Error::Unavailable("the system has no memory for a `pool` this large"))?;
        #[cfg(all(target_os = "linux", not(miri)))]
        pool.ask_for_huge_pages();
        let helpers = (1..threads.min(MAX_THREADS)).map(|_| scratch()).collect::<Result<Vec<_>>>()?;
        let scratch = scratch()?;
        let crew = (!helpers.is_empty())
            .then(|| Crew::new(helpers.iter().map(Block::words), cluster))
            .transpose()?;
        Ok(Self { crew, pool, scratch, _helpers_scratch: helpers })
    }

    pub(crate) fn pool(&self) -> NonNull<[u32]> {
        self.pool.words()
    }

    /// The scratch memory of the thread that feeds the backend.
    pub(crate) fn scratch(&self) -> NonNull<[u32]> {
        self.scratch.words()
    }

    pub(crate) fn crew(&self) -> Option<&Crew> {
        self.crew.as_ref()
    }
}

/// Zeroed words that start on a cache line.
struct Block {
    start: NonNull<u8>,
    layout: Layout,
}

impl Block {
    fn new(bytes: usize) -> Option<Self> {
        // Asking for the alignment would make the allocator write the zeros, and so commit every page.
        let layout = Layout::array::<u8>(bytes.checked_add(CACHE_LINE)?).ok()?;
        // SAFETY: the size is not zero.
        Some(Self { start: NonNull::new(unsafe { alloc_zeroed(layout) })?, layout })
    }

    /// Large tensors then cost far fewer misses of the TLB. The start is left out, so that a small program stays small.
    #[cfg(all(target_os = "linux", not(miri)))]
    fn ask_for_huge_pages(&self) {
        const HUGE_PAGE: usize = 2 << 20;
        let skipped = self.start.align_offset(HUGE_PAGE).saturating_add(HUGE_PAGE);
        if let Some(len) = self.layout.size().checked_sub(skipped) {
            // SAFETY: the range lies in the block, and the advice changes no byte. A refusal does no harm.
            unsafe {
                libc::madvise(
                    self.start.add(skipped).as_ptr().cast(),
                    len - len % HUGE_PAGE,
                    libc::MADV_HUGEPAGE,
                )
            };
        }
    }

    fn words(&self) -> NonNull<[u32]> {
        // SAFETY: the block has a cache line to spare.
        let first = unsafe { self.start.add(self.start.addr().get().wrapping_neg() % CACHE_LINE) };
        NonNull::slice_from_raw_parts(first.cast(), (self.layout.size() - CACHE_LINE) / 4)
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        // SAFETY: it was allocated with this layout.
        unsafe { dealloc(self.start.as_ptr(), self.layout) }
    }
}

//! The backend: its memory, and each command but the running of a kernel's code.
#![allow(unsafe_code, reason = "implements the backend contract over raw memory")]

use core::cell::UnsafeCell;
use core::convert::Infallible;
use core::fmt;
use core::ptr::{self, NonNull};
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicU32};

use kernlet_core::backend::{
    Backend, Bound, Capabilities, Command, Contents, Fault, Groups, Space, Span, Step, Ticket,
};
use kernlet_core::package::Form;
use kernlet_core::{Access, Error, Features, Limits, MAX_BINDINGS, Package, Result};

use crate::Options;
#[cfg(feature = "std")]
use crate::crew::Plan;
use crate::engine::{Cursor, Engine, Float, Fuel, Job, Seat, catch_panic};
#[cfg(feature = "std")]
use crate::host::Host;
use crate::kernel::{Kernel, Parts};
use crate::native::Native;
use crate::region::Region;
use crate::timestamps::QuerySet;

/// Runs kernels on the processor, in the arithmetic of its [`Engine`].
pub struct Software<E: Engine = Float> {
    engine: E,
    options: Options,
    pool: NonNull<[u8]>,
    /// Bytes in each seat's scratch memory.
    scratch: u32,
    feed: UnsafeCell<Feed>,
    /// Whether a slice has ended since the last command.
    refuel: AtomicBool,
    /// The last finished ticket, in halves because small cores have no wider atomics.
    finished: [AtomicU32; 2],
    #[cfg(feature = "std")]
    host: Option<Host>,
}

/// A ticket that no device lasts long enough to give.
const NO_TICKET: Ticket = Ticket::MAX;

/// What only the thread inside `execute` touches.
struct Feed {
    seat: Seat,
    cursor: Cursor,
    #[cfg(feature = "std")]
    plan: Plan,
    fuel: Fuel,
    /// The ticket of the last dispatch, if that stopped part of the way.
    unfinished: Ticket,
}

// SAFETY: the pool and the scratch memory belong to the backend alone.
unsafe impl<E: Engine> Send for Software<E> {}
// SAFETY: the pool and `feed` are reached only in unsafe calls, whose contracts order the accesses.
unsafe impl<E: Engine> Sync for Software<E> {}

impl<E: Engine> Software<E> {
    /// A backend that keeps tensors in `pool` and runs kernels in `scratch`, on the thread that drives it.
    ///
    /// It never allocates. Neither range needs to be zeroed. A package states the least scratch that it needs
    /// ([`Form::scratch`]); more lets more invocations share each decoded instruction.
    pub const fn borrowing(
        engine: E,
        pool: &'static mut [u32],
        scratch: &'static mut [u32],
        options: Options,
    ) -> Self {
        Self::over(engine, NonNull::from_mut(pool), NonNull::from_mut(scratch), options)
    }

    /// A backend that owns a pool of `pool` bytes, and the threads and scratch memory of `options`.
    #[cfg(feature = "std")]
    pub fn new(engine: E, pool: usize, mut options: Options) -> Result<Self> {
        options.check()?;
        let host = Host::new(pool, &options)?;
        options.clock.get_or_insert(crate::host::system_clock);
        let backend = Self::over(engine, host.pool(), host.scratch(), options);
        Ok(Self { host: Some(host), ..backend })
    }

    const fn over(engine: E, pool: NonNull<[u32]>, scratch: NonNull<[u32]>, options: Options) -> Self {
        const MOST_WORDS: usize = (i32::MAX / 4) as usize;
        let words = if scratch.len() < MOST_WORDS { scratch.len() } else { MOST_WORDS };
        let seat = Seat::new(NonNull::slice_from_raw_parts(scratch.cast(), words));
        Self {
            engine,
            options,
            pool: NonNull::slice_from_raw_parts(pool.cast(), pool.len() * 4),
            scratch: words as u32 * 4,
            feed: UnsafeCell::new(Feed {
                seat,
                cursor: Cursor::new([0; 3]),
                #[cfg(feature = "std")]
                plan: Plan::NEW,
                fuel: 0,
                unfinished: NO_TICKET,
            }),
            refuel: AtomicBool::new(true),
            finished: [const { AtomicU32::new(0) }; 2],
            #[cfg(feature = "std")]
            host: None,
        }
    }

    /// What it computes with.
    pub const fn engine(&self) -> &E {
        &self.engine
    }

    const fn owns_memory(&self) -> bool {
        #[cfg(feature = "std")]
        return self.host.is_some();
        #[cfg(not(feature = "std"))]
        false
    }

    fn address(&self, span: Span) -> *mut u8 {
        match span.space {
            Space::Borrowed => ptr::with_exposed_provenance_mut(span.offset),
            Space::Pool | Space::Staging => self.pool.cast::<u8>().as_ptr().wrapping_add(span.offset),
        }
    }

    fn region(&self, contents: Contents<'_>) -> Region {
        match contents {
            Contents::Bytes(bytes) => Region::frozen(bytes.as_ptr(), bytes.len() as u32),
            Contents::Span(span) if span.space == Space::Borrowed => {
                Region::frozen(self.address(span), span.len as u32)
            }
            Contents::Span(span) => Region::pooled(self.address(span), span.len as u32),
        }
    }

    /// # Safety
    ///
    /// The groups are those of a valid command.
    unsafe fn grid(&self, groups: Groups) -> Result<[u32; 3]> {
        match groups {
            Groups::Direct(grid) => Ok(grid),
            Groups::Indirect { counts, max } => {
                // SAFETY: the span has 12 bytes, and no earlier command is still running.
                let grid = unsafe { self.address(counts).cast::<[u32; 3]>().read_unaligned() };
                match (0..3).find(|&n| grid[n] > max[n]) {
                    Some(n @ 0..3) => Err(Error::GridTooLarge {
                        axis: ['x', 'y', 'z'][n],
                        groups: grid[n] as usize,
                        max: max[n],
                    }),
                    _ => Ok(grid),
                }
            }
        }
    }

    /// Runs a dispatch until it ends or the slice does.
    ///
    /// # Safety
    ///
    /// As for [`Backend::execute`].
    #[inline(never)]
    unsafe fn dispatch(
        &self,
        kernel: &Kernel,
        bindings: &[Bound<'_>],
        groups: &Groups,
        ticket: &Ticket,
    ) -> Result<Step> {
        // SAFETY: one thread feeds the backend at a time.
        let feed = unsafe { &mut *self.feed.get() };
        if self.refuel.load(Relaxed) {
            self.refuel.store(false, Relaxed);
            feed.fuel = self.options.slice.clamp(1, Fuel::MAX as u32) as Fuel;
        } else if feed.fuel <= 0 {
            return Ok(Step::Again);
        }
        let fresh = core::mem::replace(&mut feed.unfinished, NO_TICKET) != *ticket;
        if fresh {
            // SAFETY: the caller's promise.
            let grid = unsafe { self.grid(*groups) }?;
            if grid.contains(&0) {
                return Ok(Step::Done);
            }
            feed.cursor = Cursor::new(grid);
            feed.seat.clear();
        }
        let mut job = Job::new(kernel, feed.cursor.grid, self.options.max_steps);
        #[cfg(feature = "std")]
        if let Some(size) = self.options.subgroup_size {
            job.subgroup_size = size;
        }
        for (slot, bound) in bindings.iter().enumerate() {
            job.bind(
                slot,
                self.region(bound.contents),
                bound.fixed_point,
                bound.access.contains(Access::WRITE),
            );
        }
        // SAFETY: the kernel was verified and found to fit when it was loaded, the bindings are the command's,
        // and every seat is cleared when a dispatch is fresh.
        let step = unsafe { self.run(&job, feed, fresh) };
        if let Ok(Step::Again) = step {
            feed.unfinished = *ticket;
        }
        step
    }

    /// # Safety
    ///
    /// As for [`Engine::run`]. `fresh` says that this is the dispatch's first slice.
    #[cfg_attr(
        not(feature = "std"),
        allow(unused_variables, reason = "only helper threads have more to clear")
    )]
    unsafe fn run(&self, job: &Job<'_>, feed: &mut Feed, fresh: bool) -> Result<Step> {
        #[cfg(feature = "std")]
        if let Some(crew) = self.host.as_ref().and_then(Host::crew).filter(|_| job.grid != [1; 3]) {
            // SAFETY: the caller's promise.
            return unsafe {
                crew.run(&self.engine, job, (&mut feed.seat, &mut feed.plan), &mut feed.fuel, fresh)
            };
        }
        // SAFETY: the caller's promise.
        catch_panic(job, || unsafe { self.engine.run(job, &mut feed.seat, &mut feed.cursor, &mut feed.fuel) })
    }
}

/// What a software backend with `scratch` bytes for each thread allows.
pub(crate) const fn limits(scratch: u32) -> Limits {
    let mut limits = Limits::PORTABLE;
    limits.workgroup_size = [1024, 1024, 64];
    limits.invocations = 1024;
    limits.workgroup_memory = 64 << 10;
    limits.workgroups = [i32::MAX as u32, 65_535, 65_535];
    // A package can name 31 slots as holding fixed-point numbers.
    limits.storage_bindings = if MAX_BINDINGS < 31 { MAX_BINDINGS as u32 } else { 31 };
    limits.uniform_bindings = limits.storage_bindings;
    limits.storage_range = u32::MAX - 3;
    limits.uniform_range = 64 << 10;
    limits.immediate_size = 256;
    limits.scratch = scratch;
    limits.storage_alignment = 4;
    limits.uniform_alignment = 4;
    limits
}

/// What every software backend offers. Timestamps need a clock besides.
pub(crate) const FEATURES: Features = Features::F16
    .union(Features::INT8)
    .union(Features::INT16)
    .union(Features::INT64)
    .union(if cfg!(feature = "std") { Features::ALL_SUBGROUPS } else { Features::empty() })
    .union(Features::STORAGE_8BIT)
    .union(Features::STORAGE_16BIT)
    .union(Features::UNIFORM_8BIT)
    .union(Features::UNIFORM_16BIT)
    .union(Features::DOT_PRODUCT)
    .union(Features::MEMORY_MODEL)
    .union(Features::SCALAR_LAYOUT)
    .union(Features::IMMEDIATES)
    .union(Features::INDIRECT)
    .union(Features::LEASES);

// SAFETY: leases point into the pool, which lives as long as the backend. Commands touch memory only inside
// `execute`, so all that it has taken have finished.
unsafe impl<E: Engine> Backend for Software<E> {
    type Kernel = Kernel;
    type Bundle = Infallible;
    type QuerySet = QuerySet;

    const MAY_STAGE: bool = false;
    const ALWAYS_SOFTWARE: bool = true;

    fn name(&self) -> &str {
        crate::name(self.engine.format().is_some())
    }

    fn capabilities(&self) -> Capabilities {
        let mut capabilities = Capabilities::new(limits(self.scratch), FEATURES, self.pool.len());
        capabilities.features.set(Features::TIMESTAMPS, self.options.clock.is_some());
        // On a host, tensors start on cache lines, so that no vector access straddles two. A pool that is not
        // whole lines was sized to the byte, and aligns only as far as wastes none of it.
        capabilities.granule =
            if self.owns_memory() { 1 << (self.pool.len() | 64).trailing_zeros() } else { 4 };
        capabilities.fraction_bits = self.engine.format().map(|format| format.fraction_bits() as u8);
        capabilities.form = self.engine.kind();
        capabilities.software = true;
        #[cfg(feature = "std")]
        {
            capabilities.native = !self.options.interpret;
        }
        capabilities
    }

    fn form<'a>(&self, package: &Package<'a>) -> Result<Form<'a>> {
        self.engine.form(package)
    }

    #[inline(never)]
    fn kernel_home(&self, package: &Package<'_>) -> usize {
        if self.owns_memory() || package.static_bytes().is_some() {
            return 0;
        }
        self.form(package).map_or(0, |form| Parts::of(package, &form).len())
    }

    #[inline(never)]
    unsafe fn load(&self, package: &Package<'_>, home: Span) -> Result<Kernel> {
        let form = self.form(package)?;
        #[cfg(feature = "std")]
        self.options.check()?;
        self.engine.verify(package, &form)?;
        let (parts, native) = (Parts::of(package, &form), Native::of(package, self.engine.format()));
        #[cfg(feature = "std")]
        let native = native.filter(|_| !self.options.interpret || form.bytes.is_empty());
        if package.static_bytes().is_some() {
            // SAFETY: the parts lie in the package's bytes, which are static.
            return Ok(unsafe { parts.in_place() }.with_native(native));
        }
        #[cfg(feature = "std")]
        if self.owns_memory() {
            return Ok(parts.on_heap().with_native(native));
        }
        // SAFETY: `home` has the size that `kernel_home` asked for, and is the kernel's alone.
        Ok(unsafe { parts.copied_to(self.address(home)) }.with_native(native))
    }

    fn query_set_home(&self, count: u32) -> usize {
        if self.owns_memory() { 0 } else { QuerySet::bytes(count) }
    }

    unsafe fn query_set(&self, count: u32, home: Span) -> Result<QuerySet> {
        #[cfg(feature = "std")]
        if self.owns_memory() {
            return Ok(QuerySet::on_heap(count));
        }
        // SAFETY: `home` lies in the pool, has the size that `query_set_home` asked for, and is the set's alone.
        unsafe {
            let set = QuerySet::at(self.pool.cast().add(home.offset), count);
            set.reset();
            Ok(set)
        }
    }

    unsafe fn timestamps(&self, set: &QuerySet, first: u32, nanos: &mut [u64]) -> Result<()> {
        // SAFETY: the caller's promises are the same.
        unsafe { set.read(first, nanos) }
    }

    unsafe fn write(&self, to: Span, bytes: &[u8]) -> Result<()> {
        // SAFETY: the span is as long as `bytes`, and nothing else uses it.
        unsafe { self.address(to).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        Ok(())
    }

    unsafe fn read(&self, from: Span, bytes: &mut [u8]) -> Result<()> {
        // SAFETY: the span is as long as `bytes`, and nothing writes it.
        unsafe { self.address(from).copy_to_nonoverlapping(bytes.as_mut_ptr(), bytes.len()) };
        Ok(())
    }

    unsafe fn lease(&self, span: Span) -> Result<NonNull<u8>> {
        // SAFETY: the span lies in the pool.
        Ok(unsafe { self.pool.cast().add(span.offset) })
    }

    unsafe fn execute(&self, command: &Command<'_, Self>, ticket: Ticket) -> Result<Step, Fault> {
        // SAFETY: the command is valid, so its spans lie in their spaces, and nothing else uses what it writes.
        unsafe {
            match *command {
                Command::Copy { from, to } => {
                    self.address(to).copy_from_nonoverlapping(self.address(from), to.len)
                }
                Command::Fill { to, word } => {
                    core::slice::from_raw_parts_mut(self.address(to).cast(), to.len / 4).fill(word);
                }
                Command::Dispatch { kernel, bindings, ref groups } => {
                    return self
                        .dispatch(kernel, bindings, groups, &ticket)
                        .map_err(|error| Fault { from: ticket, error });
                }
                Command::ResetQueries(set) => set.reset(),
                Command::Timestamp { set, index } => {
                    set.write(index, self.now().ok_or(Fault { from: ticket, error: Error::NoClock })?);
                }
                Command::Replay(never) => match *never {},
                _ => return Err(Fault { from: ticket, error: kernlet_core::backend::UNKNOWN_COMMAND }),
            }
        }
        Ok(Step::Done)
    }

    fn flush(&self, through: Ticket) -> Result<(), Fault> {
        self.refuel.store(true, Relaxed);
        self.finished[0].store(through as u32, Release);
        self.finished[1].store((through >> 32) as u32, Release);
        Ok(())
    }

    fn poll(&self) -> Result<Ticket, Fault> {
        // The high half is written last and read first, so a torn value is never too great.
        let high = self.finished[1].load(Acquire);
        Ok(u64::from(high) << 32 | u64::from(self.finished[0].load(Acquire)))
    }

    fn now(&self) -> Option<u64> {
        self.options.clock.map(|clock| clock())
    }
}

impl<E: Engine> fmt::Debug for Software<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Software")
            .field("format", &self.engine.format())
            .field("pool", &self.pool.len())
            .field("scratch", &self.scratch)
            .finish_non_exhaustive()
    }
}

//! Opens a Vulkan device, and fulfils the backend contract with it.
#![allow(unsafe_code, reason = "implements the backend contract, and passes its promises on")]

use std::fmt;
use std::ptr::NonNull;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use ash::vk;
use kernlet_core::backend::{
    AdapterInfo, Backend, Capabilities, Command, DiskCache, Divisible, External, Fault, Imports,
    LoadedKernel, Pacer, Piece, Route, Space, Span, Step, Submitter, Ticket, Walk,
};
use kernlet_core::package::{Form, FormKind, PackageError};
use kernlet_core::{Error, Features, Package, Resource, Result};

use crate::Options;
use crate::bundle::Bundle;
use crate::context::Context;
use crate::imports::Import;
use crate::indirect::GridGuard;
use crate::kernel::Kernel;
use crate::memory::{Buffer, Purpose};
use crate::queries::QuerySet;
use crate::queue::Queue;
use crate::script::Place;

/// How long a wait polls by default. Sleeping adds some 25 µs to a round trip.
const SPIN: Duration = Duration::from_micros(250);

/// What commands refer to.
pub(crate) struct Resources {
    pub(crate) context: Arc<Context>,
    pub(crate) pool: Buffer,
    staging: Option<Buffer>,
    pub(crate) imports: Imports<Import>,
    pub(crate) guard: GridGuard,
    pub(crate) uniform_alignment: usize,
}

impl Resources {
    /// Where a span of a valid command lies.
    pub(crate) fn place(&self, span: Span) -> Result<Place> {
        if span.space != Space::Borrowed {
            return Ok((self.buffer(span.space).raw(), span.offset));
        }
        self.imports
            .find(span, |import, offset| (import.buffer.raw, offset))
            .ok_or(Error::StaleHandle(Resource::Tensor))
    }

    fn buffer(&self, space: Space) -> &Buffer {
        self.staging.as_ref().filter(|_| space == Space::Staging).unwrap_or(&self.pool)
    }
}

/// An open Vulkan device, for [`kernlet_core::Device`] to drive.
pub struct Vulkan {
    queue: Queue,
    /// Under a watchdog. It is locked before the queue.
    pacer: Option<Mutex<Pacer>>,
    resources: Resources,
    info: AdapterInfo,
    capabilities: Capabilities,
    cache: Option<DiskCache>,
    timestamp_bits: u32,
    /// The newest SPIR-V that it takes, as a module's header gives it.
    spirv_version: u32,
    subgroup_size: u32,
}

impl Vulkan {
    /// Opens the best adapter that the options allow, and allocates all of its memory.
    pub fn open(options: &Options) -> Result<Self> {
        let (context, adapter) = Context::open(options)?;
        let largest_heap =
            adapter.memory.memory_heaps_as_slice().iter().map(|heap| heap.size).max().unwrap_or(0);
        let max = usize::try_from(adapter.max_buffer.min(largest_heap)).unwrap_or(usize::MAX);
        options.gpu.check(max)?;
        let mut info = adapter.info.clone();
        let in_place = info.features.contains(Features::LEASES) && !options.gpu.force_staging;
        info.features.set(Features::LEASES, in_place);

        let buffer = |size, purpose| Buffer::new(&context, size, purpose, options.force_non_coherent);
        let pool = buffer(options.gpu.pool, if in_place { Purpose::Unified } else { Purpose::Private })?;
        let mut capabilities = Capabilities::new(info.limits, info.features, options.gpu.pool);
        let mut staging = None;
        if !in_place {
            capabilities.staging = options.gpu.staging;
            staging = Some(buffer(options.gpu.staging, Purpose::Staging)?);
        }
        capabilities.granule = staging.as_ref().unwrap_or(&pool).granule();

        let cache = options.gpu.cache.as_deref().map(|folder| DiskCache::new(folder, &adapter.identity()));
        let guard = GridGuard::new(&context, cache.as_ref())?;
        let uniform_alignment = info.limits.uniform_alignment as usize;
        let resources =
            Resources { context, pool, staging, imports: Imports::default(), guard, uniform_alignment };
        let pacer = options.gpu.watchdog_on(&info).map(Pacer::new).map(Mutex::new);
        let queue =
            Queue::new(&resources, options.gpu.in_flight, options.gpu.spin.unwrap_or(SPIN), pacer.is_some())?;
        let spirv_minor = [0, 3, 5, 6][vk::api_version_minor(adapter.version).min(3) as usize];
        log::info!(
            "opened {} ({}), with transfers {}",
            info.name,
            info.driver,
            if in_place { "in place" } else { "staged" }
        );
        let (timestamp_bits, spirv_version) = (adapter.timestamp_bits, 1 << 16 | spirv_minor << 8);
        Ok(Self {
            queue,
            pacer,
            resources,
            info,
            capabilities,
            cache,
            timestamp_bits,
            spirv_version,
            subgroup_size: adapter.subgroup_size,
        })
    }

    /// The adapter that it opened.
    pub fn info(&self) -> &AdapterInfo {
        &self.info
    }

    fn pacer(&self) -> Option<MutexGuard<'_, Pacer>> {
        self.pacer.as_ref().map(|pacer| pacer.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

/// A valid dispatch that the pacer is feeding.
struct Paced<'a> {
    backend: &'a Vulkan,
    command: &'a Command<'a, Vulkan>,
    ticket: Ticket,
}

impl Submitter for Paced<'_> {
    fn encode(&mut self, piece: Option<Piece>) -> Result<Step, Fault> {
        // SAFETY: the command is valid, and the pacer cuts only the grid of a watched kernel.
        unsafe { self.backend.queue.execute(&self.backend.resources, self.command, piece, self.ticket) }
    }

    fn submit(&mut self) -> Result<(), Fault> {
        self.backend.queue.submit_open(&self.backend.resources)
    }

    fn drain(&mut self, timeout: Duration) -> bool {
        self.backend.queue.drain(&self.backend.resources, timeout)
    }
}

impl fmt::Debug for Vulkan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Vulkan").field(&self.info.name).finish()
    }
}

// SAFETY: a lease points into the mapped pool, which lives as long as the backend, and `poll` reports only
// the work whose fence has signalled.
unsafe impl Backend for Vulkan {
    type Kernel = Kernel;
    type Bundle = Bundle;
    type QuerySet = QuerySet;

    fn name(&self) -> &str {
        &self.info.name
    }

    fn capabilities(&self) -> Capabilities {
        self.capabilities
    }

    fn form<'a>(&self, package: &Package<'a>) -> Result<Form<'a>> {
        let (form, interface) = (package.trusted_form(FormKind::Spirv)?, package.interface());
        let ([width, ..], subgroup) = (interface.workgroup_size(), self.subgroup_size);
        // The device refuses a missing feature by name.
        if (form.features & self.info.features).contains(Features::COOPERATIVE_MATRIX)
            && !width.is_multiple_of(subgroup)
        {
            return Err(Error::PartialSubgroup { kernel: interface.label(), width, subgroup });
        }
        Ok(form)
    }

    unsafe fn load(&self, package: &Package<'_>, _home: Span) -> Result<Kernel> {
        let form = self.form(package)?;
        let spirv: Vec<u32> = form.bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect();
        let version = *spirv.get(1).ok_or(PackageError::BadForm { form: FormKind::Spirv, offset: 0 })?;
        if version > self.spirv_version {
            return Err(Error::SpirvVersion {
                minor: (version >> 8) as u8,
                max_minor: (self.spirv_version >> 8) as u8,
            });
        }
        // SAFETY: the package is trusted, and the device has checked its features and limits.
        unsafe {
            Kernel::new(
                &self.resources.context,
                &spirv,
                package.interface(),
                form.features,
                self.pacer.as_ref().map(|_| &self.info.limits),
                self.cache.as_ref(),
            )
        }
    }

    unsafe fn query_set(&self, count: u32, _home: Span) -> Result<QuerySet> {
        QuerySet::new(&self.resources.context, count)
    }

    unsafe fn timestamps(&self, set: &QuerySet, first: u32, nanos: &mut [u64]) -> Result<()> {
        // SAFETY: the caller's promise, and the device resets every set that it makes.
        unsafe { set.read(first, nanos, self.timestamp_bits) }
    }

    unsafe fn record(&self, commands: Walk<'_, Self>) -> Result<Option<Bundle>> {
        // SAFETY: the caller's promise. The pacer must see each dispatch, so under a watchdog nothing is recorded.
        self.pacer.is_none().then(|| unsafe { Bundle::record(&self.resources, commands) }).transpose()
    }

    unsafe fn write(&self, to: Span, bytes: &[u8]) -> Result<()> {
        // SAFETY: the caller's promise; the space that it names is the mapped one.
        unsafe { self.resources.buffer(to.space).write(to.offset, bytes) }
    }

    unsafe fn read(&self, from: Span, bytes: &mut [u8]) -> Result<()> {
        if from.space == Space::Borrowed {
            let start = std::ptr::with_exposed_provenance(from.offset);
            // SAFETY: imported memory is mapped at this address, and only read.
            bytes.copy_from_slice(unsafe { std::slice::from_raw_parts(start, from.len) });
            return Ok(());
        }
        // SAFETY: as for `write`.
        unsafe { self.resources.buffer(from.space).read(from.offset, bytes) }
    }

    unsafe fn lease(&self, span: Span) -> Result<NonNull<u8>> {
        // SAFETY: the caller's promise; leases are offered only with a mapped pool.
        unsafe { self.resources.pool.acquire(span.offset, span.len) }
    }

    unsafe fn end_lease(&self, span: Span) -> Result<()> {
        // SAFETY: as for `lease`.
        unsafe { self.resources.pool.publish(span.offset, span.len) }
    }

    unsafe fn import(&self, memory: &Arc<dyn External>) -> Route {
        let Resources { context, imports, .. } = &self.resources;
        imports.add(memory, Route::InPlace, || context.importer.import(context, memory))
    }

    unsafe fn forget(&self, memory: &Arc<dyn External>) {
        self.resources.imports.remove(memory.bytes().addr().get());
    }

    unsafe fn execute(&self, command: &Command<'_, Self>, ticket: Ticket) -> Result<Step, Fault> {
        if let (&Command::Dispatch { kernel, bindings, groups }, Some(mut pacer)) = (command, self.pacer()) {
            let dispatch = Divisible::of(kernel.watched(), &kernel.interface(), bindings, groups);
            return pacer.dispatch(dispatch, ticket, &mut Paced { backend: self, command, ticket });
        }
        // SAFETY: the caller's promise.
        unsafe { self.queue.execute(&self.resources, command, None, ticket) }
    }

    fn abandon(&self) {
        self.pacer().into_iter().for_each(|mut pacer| pacer.forget());
    }

    fn flush(&self, through: Ticket) -> Result<(), Fault> {
        self.pacer().into_iter().for_each(|mut pacer| pacer.flushed());
        self.queue.flush(&self.resources, through)
    }

    fn poll(&self) -> Result<Ticket, Fault> {
        self.queue.poll(&self.resources)
    }

    unsafe fn take_fault(&self) -> Option<Fault> {
        self.queue.take_fault()
    }

    fn wait(&self, goal: Ticket, nanos: u64) {
        self.queue.wait(&self.resources, goal, Duration::from_nanos(nanos));
    }

    fn shut_down(&mut self) {
        self.queue.shut_down(&self.resources);
    }
}

impl Drop for Vulkan {
    fn drop(&mut self) {
        self.shut_down();
    }
}

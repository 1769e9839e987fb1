//! Opens a GLES device, and fulfils the backend contract with it.

use std::convert::Infallible;
use std::fmt;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use kernlet_core::backend::{
    AdapterInfo, AdapterKind, Backend, Capabilities, Command, Divisible, External, Fault, Imports,
    LoadedKernel, Pacer, Piece, Route, Span, Step, Submitter, Ticket, with_lifecycle_lock,
};
use kernlet_core::package::{Form, FormKind, PackageError};
use kernlet_core::{Error, Features, Package, Result};

use crate::adapter::Adapter;
use crate::context::{Context, Gl};
use crate::encoder::{Encoder, Target};
use crate::fill::Filler;
use crate::imports::{self, Texture};
use crate::kernel::{Kernel, Linker};
use crate::loader::{Direct, Layer, Loader};
use crate::lock::Mutex;
use crate::memory::Memory;
use crate::queries::{Clock, QuerySet};
use crate::queue::{Batch, Queue};
use crate::{AdapterContext, Options};

/// Offsets reach the driver as `i32`, and the pool is padded.
const MAX_BYTES: usize = (1 << 31) - 256;
/// How long a wait polls by default.
const SPIN: Duration = Duration::from_micros(500);
/// How long a drop waits for the GPU.
const SHUT_DOWN: Duration = Duration::from_secs(5);

/// An open GLES device, for [`kernlet_core::Device`] to drive.
pub struct Gles {
    context: Arc<Context>,
    info: AdapterInfo,
    capabilities: Capabilities,
    linker: Linker,
    clock: Clock,
    imports: Imports<(Texture, Filler)>,
    queue: Queue,
    /// Under a watchdog. It is locked after the context, and before `feed`.
    pacer: Option<Mutex<Pacer>>,
    /// With the open batch. A thread that needs the context too takes that first.
    feed: Mutex<(Encoder, Option<Batch>)>,
}

impl Gles {
    /// Opens an adapter, and allocates all of its memory.
    pub fn open(options: &Options) -> Result<Self> {
        Self::open_through(&Direct, options)
    }

    pub(crate) fn open_through(layer: &'static dyn Layer, options: &Options) -> Result<Self> {
        options.gpu.check(MAX_BYTES)?;
        let Adapter { context, info } =
            with_lifecycle_lock(|| Adapter::choose(Loader::new(layer)?, options))?;
        let context = Arc::new(context);
        let mut capabilities = Capabilities::new(info.limits, info.features, options.gpu.pool);
        capabilities.form = FormKind::Glsl;
        if !info.features.contains(Features::LEASES) {
            capabilities.staging = options.gpu.staging;
        }
        let _current = context.enter()?;
        let memory = Memory::new(
            &context,
            options.gpu.pool,
            capabilities.staging,
            info.kind == AdapterKind::Discrete,
        )?;
        let linker = Linker::new(&context, options.gpu.cache.as_deref())?;
        let pacer = options.gpu.watchdog_on(&info).map(Pacer::new).map(Mutex::new);
        let feed = Mutex::new((Encoder::new(&linker, &info.limits, pacer.is_some())?, None));
        let (spin, watchdog) = (options.gpu.spin.unwrap_or(SPIN), pacer.as_ref().map(|_| &info.limits));
        let queue = Queue::new(&context, memory, options.gpu.in_flight, spin, watchdog)?;
        Ok(Self {
            context: context.clone(),
            info,
            capabilities,
            linker,
            clock: Clock::default(),
            imports: Imports::default(),
            queue,
            pacer,
            feed,
        })
    }

    /// The adapter that was opened.
    pub fn info(&self) -> &AdapterInfo {
        &self.info
    }

    /// The context that all of its work runs in.
    pub fn context(&self) -> AdapterContext {
        AdapterContext(self.context.clone())
    }

    fn submit_open(&self) -> Result<(), Fault> {
        if self.feed.lock().1.is_none() {
            return Ok(());
        }
        let gl = self.context.enter();
        // This is held until the batch is in flight, so that the next does not get the same buffer.
        let (encoder, open) = &mut *self.feed.lock();
        open.take()
            .map_or(Ok(()), |batch| self.queue.submit(gl.inspect(|gl| encoder.finish(gl, &batch)), batch))
    }
}

/// A valid command on its way to the driver.
struct Feeder<'a> {
    backend: &'a Gles,
    gl: &'a Gl<'a>,
    command: &'a Command<'a, Gles>,
    ticket: Ticket,
}

impl Submitter for Feeder<'_> {
    fn encode(&mut self, piece: Option<Piece>) -> Result<Step, Fault> {
        let Gles { queue, clock, imports, feed, .. } = self.backend;
        let (encoder, open) = &mut *feed.lock();
        *open = open.or_else(|| queue.open(self.ticket));
        let Some(batch) = open else { return Ok(Step::Again) };
        let target = Target {
            gl: self.gl,
            memory: &queue.memory,
            clock,
            imports,
            buffer: queue.buffer(batch),
            reply: queue.reply(batch),
            witnesses: queue.witnesses(batch),
        };
        // SAFETY: the command is valid, and the pacer cuts only the grid of a watched kernel.
        let encoded = unsafe { encoder.encode(&target, batch, self.command, piece, self.ticket) };
        // GL does not say which call raised an error, so any command of the batch may have failed.
        encoded.map_err(|error| Fault { from: batch.first, error })
    }

    fn submit(&mut self) -> Result<(), Fault> {
        self.backend.submit_open()
    }

    fn drain(&mut self, timeout: Duration) -> bool {
        self.backend.queue.drain(timeout)
    }
}

impl fmt::Debug for Gles {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Gles").field(&self.info.name).finish()
    }
}

// SAFETY: a lease is part of a persistent map, which lives as long as the backend. A batch is reported as
// finished only after its fence, `glFinish`, or the loss of the context.
unsafe impl Backend for Gles {
    type Kernel = Kernel;
    /// GL has no command buffers.
    type Bundle = Infallible;
    type QuerySet = QuerySet;

    fn name(&self) -> &str {
        &self.info.name
    }

    fn capabilities(&self) -> Capabilities {
        self.capabilities
    }

    fn form<'a>(&self, package: &Package<'a>) -> Result<Form<'a>> {
        Ok(package.trusted_form(FormKind::Glsl)?)
    }

    unsafe fn load(&self, package: &Package<'_>, _home: Span) -> Result<Kernel> {
        let form = self.form(package)?;
        let source = str::from_utf8(form.bytes)
            .map_err(|error| PackageError::BadForm { form: FormKind::Glsl, offset: error.valid_up_to() })?;
        let watchdog = self.pacer.as_ref().map(|_| &self.info.limits);
        // SAFETY: the package is trusted.
        unsafe { Kernel::new(&self.linker, source, package.interface(), form.features, watchdog) }
    }

    unsafe fn query_set(&self, count: u32, _home: Span) -> Result<QuerySet> {
        QuerySet::new(&self.context, count)
    }

    unsafe fn timestamps(&self, set: &QuerySet, first: u32, nanos: &mut [u64]) -> Result<()> {
        set.read(&self.clock, first as usize, nanos)
    }

    unsafe fn write(&self, to: Span, bytes: &[u8]) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.queue.memory.host(to)?.as_mut() }.copy_from_slice(bytes);
        Ok(())
    }

    unsafe fn read(&self, from: Span, bytes: &mut [u8]) -> Result<()> {
        // SAFETY: the caller's promise.
        bytes.copy_from_slice(unsafe { self.queue.memory.host(from)?.as_ref() });
        Ok(())
    }

    unsafe fn lease(&self, span: Span) -> Result<NonNull<u8>> {
        self.queue.memory.host(span).map(NonNull::cast)
    }

    unsafe fn import(&self, memory: &Arc<dyn External>) -> Route {
        self.imports.add(memory, Route::DeviceCopy, || {
            let texture = Texture::import(&self.context, &**memory)?;
            let alignment = self.info.limits.storage_alignment as usize;
            let copier = Filler::new(&self.linker, imports::COPY, alignment, self.pacer.is_some());
            Ok((texture, copier.or(Err("the GLES driver refused the kernel that copies it"))?))
        })
    }

    unsafe fn forget(&self, memory: &Arc<dyn External>) {
        self.imports.remove(memory.bytes().addr().get());
    }

    fn enter<R>(&self, goal: Ticket, nanos: u64, work: impl FnOnce() -> R) -> Result<R> {
        // The lock's holder may be waiting for room that this thread frees once its own work is done.
        let entered =
            self.context.enter_unless(Duration::from_nanos(nanos), &|| self.queue.has_reported(goal));
        match entered {
            // A lost context is fed all the same, so that the device learns of the loss and fails its work.
            Ok(_) | Err(Error::DeviceLost) => Ok(work()),
            Err(error) => Err(error),
        }
    }

    unsafe fn execute(&self, command: &Command<'_, Self>, ticket: Ticket) -> Result<Step, Fault> {
        let fault = |error| Fault { from: ticket, error };
        if self.context.is_lost() {
            return Err(fault(Error::DeviceLost));
        }
        let gl = self.context.enter().map_err(fault)?;
        let mut feeder = Feeder { backend: self, gl: &gl, command, ticket };
        if let (&Command::Dispatch { kernel, bindings, groups }, Some(pacer)) = (command, &self.pacer) {
            let dispatch = Divisible::of(kernel.watched(), &kernel.interface(), bindings, groups);
            return pacer.lock().dispatch(dispatch, ticket, &mut feeder);
        }
        feeder.encode(None)
    }

    fn abandon(&self) {
        self.pacer.iter().for_each(|pacer| pacer.lock().forget());
    }

    fn flush(&self, through: Ticket) -> Result<(), Fault> {
        self.pacer.iter().for_each(|pacer| pacer.lock().flushed());
        self.queue.extend(through);
        self.submit_open()
    }

    fn poll(&self) -> Result<Ticket, Fault> {
        self.queue.poll()
    }

    unsafe fn take_fault(&self) -> Option<Fault> {
        self.queue.take_fault()
    }

    fn wait(&self, goal: Ticket, nanos: u64) {
        self.queue.wait(goal, Duration::from_nanos(nanos));
    }

    fn shut_down(&mut self) {
        // With the context taken, the work cannot be seen to end; but GL keeps what unfinished work uses.
        if self.context.try_enter().is_ok() && !self.queue.drain(SHUT_DOWN) {
            log::warn!("work did not finish in {SHUT_DOWN:?}, so the context and its memory are leaked");
            self.context.leaked.store(true, Relaxed);
        }
    }
}

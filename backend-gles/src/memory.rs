//! Buffers: the pool, the staging ring, and the ways in which the host reaches them.

use std::ptr::{NonNull, copy_nonoverlapping};
use std::sync::Arc;
use std::sync::atomic::AtomicU8;

use glow::HasContext as _;
use kernlet_core::backend::{Space, Span};
use kernlet_core::{Error, Features, Result};

use crate::bindings::{Point, Range};
use crate::context::{Context, Gl, Object};

const TARGET: u32 = glow::COPY_WRITE_BUFFER;
const PERSISTENT: u32 =
    glow::MAP_READ_BIT | glow::MAP_WRITE_BIT | glow::MAP_PERSISTENT_BIT | glow::MAP_COHERENT_BIT;
/// Up to this many bytes, a discrete GPU takes an upload in its command stream sooner than by a copy.
const INLINE_UPLOAD: usize = 4096;

/// Who needs to reach a buffer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reach {
    Gpu,
    Host,
}

/// A buffer, with its persistent map if it has one.
pub(crate) struct Buffer {
    context: Arc<Context>,
    pub(crate) name: glow::Buffer,
    map: Option<NonNull<u8>>,
}

// SAFETY: a persistent map is plain memory, and callers keep their ranges apart.
unsafe impl Send for Buffer {}
// SAFETY: as above.
unsafe impl Sync for Buffer {}

impl Buffer {
    /// `len` fits an `i32`.
    pub(crate) fn new(context: &Arc<Context>, len: usize, reach: Reach) -> Result<Self> {
        let gl = context.enter()?;
        // SAFETY: the context is current, and no memory of ours is passed.
        unsafe {
            let name = gl.create_buffer().map_err(|_| gl.failure("glGenBuffers"))?;
            let mut buffer = Self { context: context.clone(), name, map: None };
            gl.bind(Point::CopyWrite, Range::whole(name.0));
            gl.check("glBindBuffer")?;
            if reach == Reach::Host && context.functions.persistent_maps {
                gl.buffer_storage(TARGET, len as i32, None, PERSISTENT | glow::CLIENT_STORAGE_BIT);
                gl.check("glBufferStorageEXT")?;
                buffer.map = Some(buffer.map_range(&gl, 0, len, PERSISTENT)?);
            } else {
                let usage = if reach == Reach::Host { glow::STREAM_READ } else { glow::STATIC_COPY };
                gl.buffer_data_size(TARGET, len as i32, usage);
                gl.check("glBufferData")?;
            }
            Ok(buffer)
        }
    }

    /// Where byte `offset` is in the persistent map.
    fn address(&self, offset: usize) -> Option<NonNull<u8>> {
        self.map.and_then(|map| NonNull::new(map.as_ptr().wrapping_add(offset)))
    }

    /// # Safety
    ///
    /// The range lies in the buffer, and no unfinished command or other thread uses it.
    pub(crate) unsafe fn write(&self, offset: usize, bytes: &[u8]) -> Result<()> {
        let access = glow::MAP_WRITE_BIT | glow::MAP_INVALIDATE_RANGE_BIT | glow::MAP_UNSYNCHRONIZED_BIT;
        // SAFETY: the caller's promise.
        self.with(offset, bytes.len(), access, |to| unsafe {
            copy_nonoverlapping(bytes.as_ptr(), to, bytes.len())
        })
    }

    /// # Safety
    ///
    /// The range lies in the buffer, and no unfinished command or other thread writes it.
    pub(crate) unsafe fn read(&self, offset: usize, bytes: &mut [u8]) -> Result<()> {
        let (to, len) = (bytes.as_mut_ptr(), bytes.len());
        // SAFETY: the caller's promise.
        self.with(offset, len, glow::MAP_READ_BIT, |from| unsafe { copy_nonoverlapping(from, to, len) })
    }

    /// Has the GPU copy a range of this buffer to `offset` in `target`.
    ///
    /// # Safety
    ///
    /// Both ranges lie in their buffers, and do not overlap.
    pub(crate) unsafe fn copy_to(&self, gl: &Gl<'_>, from: Span, target: &Self, offset: usize) -> Result<()> {
        gl.bind(Point::CopyRead, Range::whole(self.name.0));
        gl.bind(Point::CopyWrite, Range::whole(target.name.0));
        gl.ready()?;
        let [from, to, len] = [from.offset, offset, from.len].map(|n| n as i32);
        // SAFETY: the caller's promise, and the context is current.
        unsafe { gl.copy_buffer_sub_data(glow::COPY_READ_BUFFER, TARGET, from, to, len) };
        Ok(())
    }

    /// Lends `visit` the address of a range. Only a plain map needs the context.
    fn with(&self, offset: usize, len: usize, access: u32, visit: impl FnOnce(*mut u8)) -> Result<()> {
        if let Some(address) = self.address(offset) {
            visit(address.as_ptr());
        } else {
            let gl = self.context.enter()?;
            visit(self.map_range(&gl, offset, len, access)?.as_ptr());
            // SAFETY: the context is current, and the address is not used again.
            if unsafe { (self.context.functions.unmap)(TARGET) } == 0 {
                return Err(gl.failure("glUnmapBuffer"));
            }
        }
        Ok(())
    }

    fn map_range(&self, gl: &Gl<'_>, offset: usize, len: usize, access: u32) -> Result<NonNull<u8>> {
        gl.bind(Point::CopyWrite, Range::whole(self.name.0));
        gl.ready()?;
        // SAFETY: the context is current, and the driver checks the range.
        let address = unsafe { gl.map_buffer_range(TARGET, offset as i32, len as i32, access) };
        NonNull::new(address).ok_or_else(|| gl.failure("glMapBufferRange"))
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        self.context.dispose([Object::Buffer(self.name)]);
    }
}

/// The pool, and the staging ring if the host cannot reach the pool.
pub(crate) struct Memory {
    pub(crate) pool: Buffer,
    staging: Option<Buffer>,
    /// The host's side of a ring that has no persistent map. Only the feeder then maps the ring, so no thread
    /// holds a part of it while it waits for the context.
    shadow: Option<Vec<AtomicU8>>,
    inline_uploads: bool,
}

impl Memory {
    /// With no `staging`, the context must have persistent maps.
    pub(crate) fn new(context: &Arc<Context>, pool: usize, staging: usize, discrete: bool) -> Result<Self> {
        // A uniform range is rounded up to 16 bytes, also at the pool's end.
        let pool = Buffer::new(context, pool + 16, if staging == 0 { Reach::Host } else { Reach::Gpu })?;
        let ring = (staging > 0).then(|| Buffer::new(context, staging, Reach::Host)).transpose()?;
        let mut shadow = None;
        if !context.functions.persistent_maps {
            let bytes = shadow.insert(Vec::new());
            bytes
                .try_reserve_exact(staging)
                .or(Err(Error::Unavailable("the host has no room for the `staging` ring")))?;
            bytes.resize_with(staging, AtomicU8::default);
        }
        Ok(Self { pool, staging: ring, shadow, inline_uploads: discrete })
    }

    fn buffer(&self, space: Space) -> &Buffer {
        self.staging.as_ref().filter(|_| space == Space::Staging).unwrap_or(&self.pool)
    }

    pub(crate) fn is_shadowed(&self, span: Span) -> bool {
        span.space == Space::Staging && self.shadow.is_some()
    }

    /// Where the host reads and writes a span, which it can do with no context.
    pub(crate) fn host(&self, span: Span) -> Result<NonNull<[u8]>> {
        if self.pool.context.is_lost() {
            return Err(Error::DeviceLost);
        }
        let start = match self.shadow.as_ref().filter(|_| span.space == Space::Staging) {
            Some(shadow) => shadow.get(span.offset..span.end()).map(|bytes| NonNull::from(bytes).cast()),
            None => self.buffer(span.space).address(span.offset),
        };
        Ok(NonNull::slice_from_raw_parts(start.ok_or(Error::MissingFeature(Features::LEASES))?, span.len))
    }

    /// Brings a download into the shadow.
    ///
    /// # Safety
    ///
    /// The copy that wrote it has finished, and no other thread uses the span.
    pub(crate) unsafe fn fetch(&self, span: Span) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.buffer(span.space).read(span.offset, self.host(span)?.as_mut()) }
    }

    /// # Safety
    ///
    /// The spans are those of a valid copy.
    pub(crate) unsafe fn copy(&self, gl: &Gl<'_>, from: Span, to: Span) -> Result<()> {
        let (source, target) = (self.buffer(from.space), self.buffer(to.space));
        // SAFETY: the context is current. Only the host writes the part of the ring that an upload reads,
        // and it has finished.
        unsafe {
            if self.inline_uploads && from.space == Space::Staging && from.len <= INLINE_UPLOAD {
                gl.bind(Point::CopyWrite, Range::whole(target.name.0));
                gl.ready()?;
                gl.buffer_sub_data_u8_slice(TARGET, to.offset as i32, self.host(from)?.as_ref());
                return Ok(());
            }
            if self.is_shadowed(from) {
                source.write(from.offset, self.host(from)?.as_ref())?;
            }
            source.copy_to(gl, from, target, to.offset)
        }
    }

    /// Binds the pool from the last multiple of `alignment` up to the end of `span`, for a kernel of the
    /// backend's own. Returns how many words come before the span.
    pub(crate) fn bind_around(&self, gl: &Gl<'_>, index: u32, span: Span, alignment: usize) -> u32 {
        let skipped = span.offset % alignment;
        gl.bind(
            Point::Storage(index),
            Range::part(self.pool.name, span.offset - skipped, skipped + span.len),
        );
        (skipped / 4) as u32
    }
}

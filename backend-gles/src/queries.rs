//! Timestamps, from timer queries.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use glow::HasContext as _;
use kernlet_core::backend::ticks_to_nanos;
use kernlet_core::{Error, Result};

use crate::context::{Context, Gl, Object};

const GPU_DISJOINT_EXT: u32 = 0x8fbb;
const UNWRITTEN: u64 = 0;

/// Counts the stretches in which the GPU's clock ran evenly. Samples compare only within one.
#[derive(Default)]
pub(crate) struct Clock {
    disjoint_events: AtomicU64,
}

impl Clock {
    /// The present stretch, from 1 on. Reading the driver's flag clears it, so events are counted here.
    fn stretch(&self, gl: &Gl<'_>) -> u64 {
        // SAFETY: the context is current, and has the extension.
        let event = u64::from(unsafe { gl.get_parameter_i32(GPU_DISJOINT_EXT) } != 0);
        self.disjoint_events.fetch_add(event, Relaxed) + event + 1
    }
}

/// A set of timestamps of [`Gles`](crate::Gles).
#[derive(Clone)]
pub struct QuerySet(Arc<Queries>);

struct Queries {
    context: Arc<Context>,
    /// Each with the clock's stretch in which it was written.
    queries: Vec<(glow::Query, AtomicU64)>,
}

impl QuerySet {
    pub(crate) fn new(context: &Arc<Context>, count: u32) -> Result<Self> {
        let gl = context.enter()?;
        let mut set = Queries { context: context.clone(), queries: Vec::with_capacity(count as usize) };
        for _ in 0..count {
            // SAFETY: the context is current.
            let query = unsafe { gl.create_query() }.map_err(|_| gl.failure("glGenQueries"))?;
            set.queries.push((query, AtomicU64::new(UNWRITTEN)));
        }
        Ok(Self(Arc::new(set)))
    }

    pub(crate) fn reset(&self) {
        self.0.queries.iter().for_each(|(_, stretch)| stretch.store(UNWRITTEN, Relaxed));
    }

    pub(crate) fn stamp(&self, gl: &Gl<'_>, clock: &Clock, index: u32) {
        let (query, stretch) = &self.0.queries[index as usize];
        stretch.store(clock.stretch(gl), Relaxed);
        // SAFETY: the context is current, and has the extension.
        unsafe { gl.query_counter(*query, glow::TIMESTAMP) };
    }

    /// The work that writes these has finished, so it does not wait.
    pub(crate) fn read(&self, clock: &Clock, first: usize, nanos: &mut [u64]) -> Result<()> {
        let gl = self.0.context.enter()?;
        let now = clock.stretch(&gl);
        for ((index, (query, stretch)), reading) in
            self.0.queries.iter().enumerate().skip(first).zip(&mut *nanos)
        {
            *reading = match stretch.load(Relaxed) {
                UNWRITTEN => return Err(Error::TimestampUnwritten(index)),
                // SAFETY: the context is current, and has the extension.
                then if then == now => unsafe { gl.get_query_parameter_u64(*query, glow::QUERY_RESULT) },
                _ => {
                    let result = "a disjoint event, which voids the sample: measure again";
                    return Err(Error::Driver { call: "timer", result });
                }
            };
        }
        gl.check("glGetQueryObjectui64vEXT")?;
        gl.check_reset()?;
        ticks_to_nanos(nanos, self.0.context.functions.timer_bits, 1000);
        Ok(())
    }
}

impl Drop for Queries {
    fn drop(&mut self) {
        self.context.dispose(self.queries.iter().map(|(query, _)| Object::Query(*query)));
    }
}

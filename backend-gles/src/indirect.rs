//! Checks an indirect grid on the GPU, so that an oversize one never reaches the driver.

use glow::HasContext as _;
use kernlet_core::Result;
use kernlet_core::backend::Span;

use crate::bindings::{Point, Range};
use crate::context::Gl;
use crate::kernel::{Linker, Program};
use crate::memory::{Buffer, Memory};

/// Copies the counts, or zeros in their place, and keeps the first refusal of a batch in its reply.
const SOURCE: &str = "#version 310 es
layout(local_size_x = 1) in;
layout(std430, binding = 0) readonly buffer Given { uint given[]; };
layout(std430, binding = 1) buffer Batch { uvec4 batch[]; };
layout(std430, binding = 2) buffer Reply { uvec4 loop_report[3]; uvec4 first_verdict; };
layout(location = 0) uniform uvec4 job; // first word, where the copy goes, command
layout(location = 1) uniform uvec4 most;
void main() {
    uvec3 counts = uvec3(given[job.x], given[job.x + 1u], given[job.x + 2u]);
    uvec4 verdict = uvec4(0u);
    if (counts.z > most.z) verdict = uvec4(3u, counts.z, most.z, job.z);
    if (counts.y > most.y) verdict = uvec4(2u, counts.y, most.y, job.z);
    if (counts.x > most.x) verdict = uvec4(1u, counts.x, most.x, job.z);
    batch[job.y] = verdict.x == 0u ? uvec4(counts, 0u) : uvec4(0u);
    if (verdict.x != 0u && first_verdict.x == 0u) first_verdict = verdict;
}
";

/// The size of a checked grid in a batch's buffer.
pub(crate) const RECORD: usize = 16;

/// One indirect dispatch.
pub(crate) struct Grid {
    pub(crate) counts: Span,
    pub(crate) max: [u32; 3],
    /// Where the checked counts go in the batch's buffer: a multiple of [`RECORD`].
    pub(crate) checked: usize,
    /// The dispatch's ticket, less the first of its batch.
    pub(crate) command: u32,
}

pub(crate) struct GridGuard {
    program: Program,
    alignment: usize,
}

impl GridGuard {
    pub(crate) fn new(linker: &Linker, alignment: usize) -> Result<Self> {
        // SAFETY: the source is ours.
        Ok(Self { program: unsafe { linker.link(SOURCE) }?, alignment })
    }

    /// Checks a grid, and binds the result for `glDispatchComputeIndirect`.
    ///
    /// # Safety
    ///
    /// The counts lie in the pool, and `checked` lies in `batch`.
    pub(crate) unsafe fn check(
        &self,
        gl: &Gl<'_>,
        memory: &Memory,
        batch: &Buffer,
        reply: &Buffer,
        grid: &Grid,
    ) -> Result<()> {
        let first = memory.bind_around(gl, 0, grid.counts, self.alignment);
        gl.bind(Point::Storage(1), Range::whole(batch.name.0));
        gl.bind(Point::Storage(2), Range::whole(reply.name.0));
        let [x, y, z] = grid.max;
        self.program.bind_with(gl, &[[first, (grid.checked / RECORD) as u32, grid.command, 0], [x, y, z, 0]]);
        gl.ready()?;
        // SAFETY: the caller's promise.
        unsafe {
            gl.dispatch_compute(1, 1, 1);
            // The next check reads the verdict, and a plain map of the buffer may come first.
            let next = glow::SHADER_STORAGE_BARRIER_BIT | glow::BUFFER_UPDATE_BARRIER_BIT;
            gl.memory_barrier(glow::COMMAND_BARRIER_BIT | next);
        }
        gl.bind(Point::Indirect, Range::whole(batch.name.0));
        Ok(())
    }
}

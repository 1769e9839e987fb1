//! Fills a range of the pool with a kernel, since ES cannot clear a buffer.

use glow::HasContext as _;
use kernlet_core::Result;
use kernlet_core::backend::Span;

use crate::context::Gl;
use crate::kernel::{Linker, Program};
use crate::memory::Memory;

const SOURCE: &str = "#version 310 es
layout(local_size_x = 128) in;
layout(std430, binding = 0) writeonly buffer Target { uint words[]; };
layout(location = 0) uniform uvec4 job; // first word, count, pattern
void main() {
    for (uint row = 0u; row < 8u; row++) {
        uint at = gl_WorkGroupID.x * 1024u + row * 128u + gl_LocalInvocationID.x;
        if (at < job.y) words[job.x + at] = job.z;
    }
}
";
const WORDS_PER_GROUP: usize = 1024;
/// Bytes per dispatch: within every device's storage range and grid.
const PIECE: usize = 64 << 20;

pub(crate) struct Filler {
    program: Program,
    alignment: usize,
}

impl Filler {
    pub(crate) fn new(linker: &Linker, alignment: usize) -> Result<Self> {
        // SAFETY: the source is ours.
        Ok(Self { program: unsafe { linker.link(SOURCE) }?, alignment })
    }

    /// # Safety
    ///
    /// The span is that of a valid fill.
    pub(crate) unsafe fn fill(&self, gl: &Gl<'_>, memory: &Memory, to: Span, word: u32) -> Result<()> {
        for offset in (to.offset..to.end()).step_by(PIECE) {
            let piece = Span { offset, len: PIECE.min(to.end() - offset), ..to };
            let (first, words) = (memory.bind_around(gl, 0, piece, self.alignment), piece.len / 4);
            self.program.bind_with(gl, &[[first, words as u32, word, 0]]);
            gl.ready()?;
            // SAFETY: the kernel stays inside the piece.
            unsafe { gl.dispatch_compute(words.div_ceil(WORDS_PER_GROUP) as u32, 1, 1) };
        }
        Ok(())
    }
}

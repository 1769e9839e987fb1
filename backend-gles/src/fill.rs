//! Fills a range of the pool with a kernel, since ES cannot clear a buffer.

use glow::HasContext as _;
use kernlet_core::Result;
use kernlet_core::backend::{Piece, Span, Ticket, Witness};

use crate::bindings::Point;
use crate::encoder::Target;
use crate::kernel::{Linker, Program};
use crate::queue::Batch;
use crate::watched::watch;

/// The declarations and the stored value of a plain fill.
pub(crate) const PATTERN: [&str; 2] = ["", "job.z"];
const WORDS_PER_GROUP: usize = 1024;
/// Bytes per dispatch: within every device's storage range and grid.
pub(crate) const PIECE: usize = 64 << 20;

pub(crate) struct Filler {
    program: Program,
    alignment: usize,
}

impl Filler {
    /// `value` is the GLSL for the word numbered `at`.
    pub(crate) fn new(
        linker: &Linker,
        [declarations, value]: [&str; 2],
        alignment: usize,
        is_watched: bool,
    ) -> Result<Self> {
        let source = format!(
            "#version 310 es
layout(local_size_x = 128) in;
layout(std430, binding = 0) writeonly buffer Target {{ uint words[]; }};
layout(location = 0) uniform uvec4 job; // first word, count, pattern
{declarations}
void main() {{
    for (uint row = 0u; row < 8u; row++) {{
        uint at = gl_WorkGroupID.x * 1024u + row * 128u + gl_LocalInvocationID.x;
        if (at < job.y) words[job.x + at] = {value};
    }}
}}
"
        );
        let watched = is_watched.then(|| watch(&source, 1)).flatten();
        // SAFETY: the source is ours.
        Ok(Self { program: unsafe { linker.link(&watched.unwrap_or(source)) }?, alignment })
    }

    /// How many dispatches a fill takes.
    pub(crate) fn dispatches(to: Span) -> usize {
        to.len.div_ceil(PIECE)
    }

    /// # Safety
    ///
    /// The span is that of a valid fill, and the open `batch` has room for a witness of each of its dispatches.
    pub(crate) unsafe fn fill(
        &self,
        target: &Target<'_>,
        batch: &mut Batch,
        (to, word): (Span, u32),
        ticket: Ticket,
    ) -> Result<()> {
        let Target { gl, memory, witnesses, .. } = *target;
        for offset in (to.offset..to.end()).step_by(PIECE) {
            let piece = Span { offset, len: PIECE.min(to.end() - offset), ..to };
            let (first, words) = (memory.bind_around(gl, 0, piece, self.alignment), piece.len / 4);
            let whole = [words.div_ceil(WORDS_PER_GROUP) as u32, 1, 1];
            if let Some(witnesses) = witnesses {
                let witness =
                    Witness::new("fill", [1; 3], Some(Piece { first: [0; 3], counts: whole, whole }), ticket);
                // SAFETY: the caller's promise.
                gl.bind(Point::Storage(1), witnesses.range(unsafe { witnesses.add(batch, &witness) }?));
            }
            self.program.bind_with(gl, &[[first, words as u32, word, 0]]);
            gl.ready()?;
            // SAFETY: the kernel stays inside the piece.
            unsafe { gl.dispatch_compute(whole[0], 1, 1) };
        }
        Ok(())
    }
}

//! Maps, as words that an interpreter runs on blocks of elements: one vector loop for each instruction.
//!
//! A block has rows and columns, and lies in a register with no gap between its rows. A register is a slice of
//! scratch memory, or a view of an operand where that holds the block in the same way. A comparison gives a word of
//! ones or of zeros.
//!
//! The result is a list of slabs of one size, and a part is a run of slabs. All instructions run for each range of
//! parts that is dealt, and may write only to its slabs. Words may be forged: whatever would leave a slice, or take
//! more trips of loops than the header states, declines.
//!
//! # The words
//!
//! A [`Header`] comes first, and instructions fill the rest. An instruction starts with a word whose bytes, lowest
//! first, are its [`Opcode`] and up to three settings. The opcodes list what follows, in these terms:
//!
//! | Term | Words |
//! |---|---|
//! | shape | One: the rows in its low half and the columns in its high half. For 0, those of the loop's tile. |
//! | address | An element's index: a constant, the signed steps to the next row and to the next column, and a count of terms. Each term is a register and a factor of its first word. The sum wraps. |
//! | source, target | What its [`Place`] lists. |
//! | body | A count of words, and instructions that fill them. |

mod copy;
mod fold;
mod lanes;
mod machine;
mod operations;
mod words;

use kernlet_simd::{Bytes, Level};

use self::machine::Machine;
pub use self::operations::{FUSIONS, Operation};
pub use self::words::{Axis, Header, MAX_BLOCK, Opcode, Place};
use crate::{Output, Scratch, Worker};

/// The bytes of scratch memory that [`run`] needs.
pub fn scratch_bytes(words: &[u32]) -> usize {
    Header::split(words).map_or(0, |(header, _)| Scratch::bytes_for(&machine::scratch_sizes(header)))
}

/// Makes this worker's parts of `y`. Operands and `y` may have any alignment, and bytes to spare.
pub fn run(words: &[u32], operands: &[&[u8]], y: Output<'_, u8>, worker: &mut Worker<'_>) -> Option<()> {
    // Only the loops over a block use the instruction set, so the rest is not `enabled`.
    match worker.level {
        #[cfg(target_arch = "x86_64")]
        Level::Avx512(simd, _) => run_with(simd, words, operands, y, worker),
        #[cfg(target_arch = "x86_64")]
        Level::Avx2(simd, _) => run_with(simd, words, operands, y, worker),
        #[cfg(target_arch = "aarch64")]
        Level::Neon(simd, _) => run_with(simd, words, operands, y, worker),
        Level::Portable(simd) => run_with(simd, words, operands, y, worker),
    }
}

fn run_with<S: Bytes>(
    simd: S,
    words: &[u32],
    operands: &[&[u8]],
    y: Output<'_, u8>,
    worker: &mut Worker<'_>,
) -> Option<()> {
    let (header, code) = Header::split(words)?;
    let count = (header.grain > 0).then(|| header.slabs.div_ceil(header.grain))?;
    let mut machine = Machine::new(simd, header, operands, y, &mut worker.scratch)?;
    while let Some(parts) = worker.parts.next(count as usize, header.cost.max(header.trips) as usize) {
        machine.run_parts(code, parts)?;
    }
    Some(())
}

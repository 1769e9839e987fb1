//! Emits bytecode for the interpreter from the IR. Only `listing` is public, and it is no part of the stable API.
//!
//! `select` flattens the IR to steps on unlimited registers, `fuse` merges steps, `registers` assigns real ones,
//! and `assemble` writes the bytes that `kernlet_core::bytecode` specifies.

mod assemble;
mod builtins;
mod code;
mod form;
mod fuse;
mod listing;
mod map;
mod registers;
mod select;

pub(crate) use form::make;
use kernlet_core::bytecode::Register;
pub use listing::listing;

use crate::Error;
use crate::ir::{Kernel, MemoryId, Origin, Value};

/// How to emit a kernel.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Settings {
    /// The format of a kernel that was lowered for fixed point.
    pub fraction_bits: u8,
    /// Whether to fuse instructions and reuse every register.
    ///
    /// Without this, each index is clamped by a `Bound` instruction of its own, and each value with a source
    /// name keeps a register to itself, which inactive lanes never disturb.
    pub optimise: bool,
}

/// A program, and how it relates to the IR that it came from.
#[derive(Clone, Debug)]
pub(crate) struct Bytecode {
    /// The stored form.
    pub bytes: Vec<u8>,
    /// The least scratch memory that runs it, in bytes.
    pub scratch: u32,
    /// One for each instruction.
    pub notes: Vec<Note>,
    /// The register of each IR value that has one. With optimisation it holds other values at other times.
    pub registers: Vec<Option<Register>>,
    /// Where each IR memory starts, in bytes, within the workgroup, private or table memory; 0 for a binding.
    pub offsets: Vec<u32>,
    /// Each use of a constant that the fixed-point format cannot hold, and what it becomes.
    pub misfits: Vec<Misfit>,
}

/// What an instruction came from.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Note {
    /// Its statement's place in the source.
    pub origin: Origin,
    /// The memory that its statement accesses.
    pub memory: Option<MemoryId>,
    /// The value that its statement defines or sets.
    pub value: Option<Value>,
}

/// A constant that saturates, or that is not zero and becomes zero.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Misfit {
    /// The statement that uses it.
    pub origin: Origin,
    /// The instruction that uses it, if nothing was fused.
    pub instruction: usize,
    /// What the source says.
    pub written: f32,
    /// What the kernel computes with.
    pub used: f64,
}

/// Emits a kernel. It fails only if the kernel is too large for the format.
pub(crate) fn emit(kernel: &Kernel, settings: Settings) -> Result<Bytecode, Error> {
    let mut code = select::select(kernel, settings)?;
    if settings.optimise {
        fuse::fuse(&mut code);
    }
    assemble::assemble(code, kernel.workgroup_size.iter().product())
}

/// Converts a count to its field in the format.
fn fit<T: TryFrom<u64>>(count: u64, most: u64, what: &str) -> Result<T, Error> {
    let too_many =
        || Error::new(format!("the kernel needs {count} {what}, but bytecode holds at most {most}"));
    count.try_into().ok().filter(|_| count <= most).ok_or_else(too_many)
}

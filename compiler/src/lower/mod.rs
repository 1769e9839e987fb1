//! Lowers a shader's SPIR-V to the IR.
//!
//! A composite value becomes the flat list of its scalars. Every local starts in private memory, and the
//! IR's passes move into variables whatever is not indexed dynamically.

mod blocks;
mod control;
mod extended;
mod float;
mod instruction;
mod integer;
mod memory;
mod packing;
mod shapes;
mod subgroups;
#[cfg(test)]
mod tests;
mod types;
mod values;
mod wide;

use std::fmt::Display;
use std::rc::Rc;

use rspirv::spirv::Word;
use rustc_hash::FxHashMap;

use crate::error::{Error, Result};
use crate::ir::pass::{self, Symbols};
use crate::ir::{Arithmetic, Builder, Kernel, MemoryId, Stmt, Value};
use crate::limits::FIXED_BINDINGS;
use crate::shader::Shader;
use crate::source::Position;
use crate::spirv::{InstructionExt, malformed, size};
use control::{Code, Frame};
use memory::Pointer;
pub(crate) use shapes::Shapes;
pub(crate) use types::{Place, Types};

/// Scalars in a value that keeps its name when optimised, so that printed code reads well.
const NAMED_SCALARS: u32 = 16;

/// What to lower for.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Options {
    pub arithmetic: Arithmetic,
    /// Off, every source operation, name and index stays, for the checker and the debugger.
    pub optimise: bool,
    /// Words that each iteration stores, in a loop that zeroes a large variable.
    pub zeros_per_iteration: u32,
    /// A driver forms the subgroups. Otherwise they are invocations whose local indices follow one another.
    pub driver_subgroups: bool,
}

impl Options {
    /// For the smallest code.
    pub(crate) const fn new(arithmetic: Arithmetic, optimise: bool) -> Self {
        Self { arithmetic, optimise, zeros_per_iteration: 1, driver_subgroups: false }
    }
}

/// The scalars of a value, in the order of its members and columns.
type Scalars = Rc<[Value]>;

struct Lowering<'a> {
    shader: &'a Shader,
    options: Options,
    b: Builder,
    types: Types<'a>,
    code: Code<'a>,
    frame: Frame,
    /// Constants and global variables, made when they are first used.
    constants: FxHashMap<Word, Scalars>,
    globals: FxHashMap<Word, Pointer>,
    /// Initialises the global variables.
    prologue: Vec<Stmt>,
    symbols: Symbols,
    position: Option<Position>,
    work: usize,
    depth: usize,
    /// The memory of the workgroup blocks, made when one is first used.
    blocks: Option<MemoryId>,
}

/// Lowers the entry point, or names the first thing in it that the IR cannot express.
pub(crate) fn lower(shader: &Shader, options: Options) -> Result<Kernel> {
    let count = shader.bindings.len();
    if options.arithmetic == Arithmetic::Fixed && count > FIXED_BINDINGS {
        let message = format!("the kernel uses {count} bindings, but fixed point allows {FIXED_BINDINGS}");
        return Err(shader.error(shader.position, message));
    }
    let mut lowering = Lowering {
        shader,
        options,
        b: Builder::new(Kernel {
            workgroup_size: shader.workgroup_size,
            arithmetic: options.arithmetic,
            memories: memory::bindings(shader),
            ..Kernel::default()
        }),
        types: Types::new(shader),
        code: Code::new(&shader.module),
        frame: Frame::default(),
        constants: FxHashMap::default(),
        globals: FxHashMap::default(),
        prologue: Vec::new(),
        symbols: Symbols::default(),
        position: None,
        work: 0,
        depth: 0,
        blocks: None,
    };
    if let Err(error) = lowering.inline(shader.entry, Vec::new()) {
        return Err(error.at(shader.sources.locate(lowering.position)));
    }
    let Lowering { b, mut prologue, symbols, .. } = lowering;
    prologue.extend(b.list);
    let mut kernel = Kernel { body: prologue, ..b.kernel };
    pass::normalise(&mut kernel);
    if let Some(stmt) = kernel.first_fault() {
        let mut code = shader.module.functions.iter().flat_map(crate::spirv::positioned);
        let culprit = (stmt.origin.instruction as usize).checked_sub(1).and_then(|n| code.nth(n));
        let name =
            culprit.map_or("a variable".into(), |(instruction, _)| format!("an Op{:?}", instruction.op()));
        let at = shader.sources.locate(culprit.and_then(|(_, at)| at));
        return Err(malformed(format!("the operands of {name} do not fit it")).at(at));
    }
    pass::finish(&mut kernel, &symbols, options.optimise);
    pass::seal(&mut kernel, options.optimise, !shader.is_precise());
    debug_assert!(kernel.first_fault().is_none(), "{:?} breaks the rules in\n{kernel}", kernel.first_fault());
    Ok(kernel)
}

/// The error for a feature that only Vulkan runs.
fn unsupported(what: impl Display) -> Error {
    Error::new(format!("{what} is not supported in software or on GLES"))
}

impl Lowering<'_> {
    fn spend(&mut self, work: usize) -> Result<()> {
        self.work += work;
        size::check_work(self.work + self.b.pushed)
    }

    /// The statements that `fill` writes, as a list of their own.
    fn collect(&mut self, fill: impl FnOnce(&mut Self) -> Result<()>) -> Result<Vec<Stmt>> {
        let (outer, origin) = (std::mem::take(&mut self.b.list), self.b.origin);
        fill(self)?;
        self.b.origin = origin;
        Ok(std::mem::replace(&mut self.b.list, outer))
    }
}

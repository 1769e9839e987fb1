//! The limits on how large a kernel becomes once its calls are inlined and its values split into scalars.
//!
//! Lowering meets them as it does that. A Vulkan driver does the same with no limit, and runs out of memory.

use rspirv::dr::{Function, Instruction};
use rspirv::spirv::{Op, StorageClass, Word};
use rustc_hash::FxHashMap;

use super::{Constant, InstructionExt, positioned};
use crate::error::{Error, Result};
use crate::limits::{VALUE_SCALARS, VARIABLE_SCALARS, WORK};
use crate::shader::Shader;

/// Scalars that each iteration stores where a GPU zeroes a large variable. Mesa 22 takes seconds to compile
/// hundreds of stores in a row, and silently ends all loops once an invocation has run 65,535 iterations.
pub(crate) const ZEROS_PER_ITERATION: u32 = 32;

pub(crate) fn check_variable(scalars: u32) -> Result<()> {
    if scalars > VARIABLE_SCALARS {
        return Err(Error::new(format!(
            "a variable holds {scalars} scalars, but the limit is {VARIABLE_SCALARS}"
        )));
    }
    Ok(())
}

pub(crate) fn check_value(scalars: u32) -> Result<()> {
    if scalars > VALUE_SCALARS {
        let message =
            format!("a value of {scalars} scalars is copied whole, but the limit is {VALUE_SCALARS}");
        return Err(Error::new(message));
    }
    Ok(())
}

pub(crate) fn check_work(operations: usize) -> Result<()> {
    if operations > WORK {
        let message = format!("with its calls inlined, the kernel exceeds the limit of {WORK} operations");
        return Err(Error::new(message));
    }
    Ok(())
}

/// Holds a kernel to these limits without inlining it: each function is measured once.
pub(crate) fn check(shader: &Shader) -> Result<()> {
    let functions = shader.module.functions.iter().filter_map(|f| Some((f.def_id()?, f))).collect();
    let mut meter = Meter { shader, functions, known: FxHashMap::default() };
    for variable in shader.module.types_global_values.iter().filter(|global| global.op() == Op::Variable) {
        meter.instruction(variable)?;
    }
    meter.function(shader.entry).map(drop)
}

struct Meter<'a> {
    shader: &'a Shader,
    functions: FxHashMap<Word, &'a Function>,
    /// The operations of each function that has been measured.
    known: FxHashMap<Word, usize>,
}

impl Meter<'_> {
    fn function(&mut self, id: Word) -> Result<usize> {
        if let Some(&known) = self.known.get(&id) {
            return Ok(known);
        }
        let mut total = 0;
        for (instruction, at) in positioned(self.functions[&id]) {
            let here = |error: Error| error.at(self.shader.sources.locate(at));
            total += self.instruction(instruction).map_err(here)?;
            if instruction.op() == Op::FunctionCall {
                total += self.function(instruction.arg(0))?;
            }
            check_work(total).map_err(|error| error.at(self.shader.sources.locate(at)))?;
        }
        self.known.insert(id, total);
        Ok(total)
    }

    /// As lowering counts: the instruction, each scalar that it takes or gives, and a statement for each result.
    fn instruction(&self, instruction: &Instruction) -> Result<usize> {
        let (index, op) = (&self.shader.index, instruction.op());
        let pointee = |id| index.pointee(id).map_or(0, |(_, ty)| index.scalars(ty));
        if op == Op::Variable && instruction.operands[0] != StorageClass::Workgroup.into() {
            check_variable(if self.shader.slot_of(instruction.id()).is_none() {
                pointee(instruction.id())
            } else {
                0
            })?;
        }
        // Large runs of zeros are stored by a loop.
        let is_filled =
            |id| matches!(op, Op::Store | Op::Variable) && index.constant(id) == Some(&Constant::Null);
        let values = instruction.args().filter(|&id| !is_filled(id)).chain(instruction.result_id);
        let copied = (op == Op::CopyMemory).then(|| pointee(instruction.arg(0)));
        let mut total = 1 + index.scalars(instruction.ty()) as usize;
        for scalars in values.map(|id| index.scalars(index.type_of(id))).chain(copied) {
            check_value(scalars)?;
            total += scalars as usize;
        }
        // Picking one part of a table does not copy the rest.
        Ok(if op == Op::CompositeExtract { 1 + index.scalars(instruction.ty()) as usize } else { total })
    }
}

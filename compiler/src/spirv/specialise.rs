//! Turns specialisation constants into plain ones, and settles the workgroup size.

use rspirv::dr::{Instruction, Module, Operand};
use rspirv::spirv::{BuiltIn, Decoration, ExecutionMode, Op, Word};
use rustc_hash::FxHashMap;

use super::fold::{Folder, float_bits};
use super::{Constant, Index, InstructionExt, malformed};
use crate::error::{Error, Result, quoted};
use crate::value::{Number, Scalar, Value};

/// The caller's value for each specialisation constant that has one, with the key that it came under.
pub(crate) type Settings<'a> = FxHashMap<Word, (&'a str, &'a Value)>;

/// Finds the constants that the caller's keys mean: a specialisation id, or else a name.
pub(crate) fn settings<'a>(
    module: &Module,
    index: &Index,
    values: impl IntoIterator<Item = (&'a String, &'a Value)>,
) -> Result<Settings<'a>> {
    let constants: Vec<(Word, u32)> = (module.types_global_values.iter())
        .filter_map(|global| Some((global.id(), index.decoration(global.id(), Decoration::SpecId)?)))
        .collect();
    let mut settings = Settings::default();
    for (key, value) in values {
        let named = constants.iter().find(|&&(id, _)| index.name(id) == Some(key));
        let number = named.map(|&(_, number)| number).or(key.parse().ok());
        // glslang declares a constant twice under one id when it is also a workgroup size.
        let mut meant = constants.iter().filter(|&&(_, other)| Some(other) == number).peekable();
        if meant.peek().is_none() {
            let known = constants.iter().map(|&(id, n)| index.name(id).map_or(n.to_string(), str::to_owned));
            let known = if constants.is_empty() { "none".into() } else { quoted(known) };
            return Err(Error::new(format!(
                "there is no specialisation constant `{key}`; the kernel has {known}"
            )));
        }
        for &(id, _) in meant {
            if let Some((other, _)) = settings.insert(id, (key, value)) {
                return Err(Error::new(format!(
                    "`{other}` and `{key}` set the same specialisation constant"
                )));
            }
        }
    }
    Ok(settings)
}

/// Folds the constants, and fills `index` with every type and value on the way.
pub(crate) fn specialise(module: &mut Module, index: &mut Index, settings: &Settings<'_>) -> Result<()> {
    let header = module.header.as_mut().ok_or_else(|| malformed("there is no header"))?;
    let mut folder = Folder { index, globals: Vec::new(), bound: header.bound, parts: 0 };
    for global in std::mem::take(&mut module.types_global_values) {
        let (ty, id) = (global.ty(), global.id());
        if let (Some((key, value)), Some(scalar)) = (settings.get(&id), folder.index.scalar(ty)) {
            let bits = match (value.fit(scalar), scalar) {
                (Ok(Number::Float(value)), Scalar::Float { bits }) => float_bits(value, bits),
                (Ok(Number::Int(value)), _) => value as u64,
                (Ok(Number::Float(value)), _) => value as u64,
                (Err(why), _) => {
                    return Err(Error::new(format!("`{key}` cannot be set to `{value}`: {why}")));
                }
            };
            folder.define(ty, id, Constant::Scalar(bits))?;
            continue;
        }
        let plain = |op| Instruction::new(op, Some(ty), Some(id), global.operands.clone());
        match global.op() {
            Op::SpecConstantOp => folder.fold(&global)?,
            Op::SpecConstant => folder.push(plain(Op::Constant))?,
            Op::SpecConstantTrue => folder.push(plain(Op::ConstantTrue))?,
            Op::SpecConstantFalse => folder.push(plain(Op::ConstantFalse))?,
            Op::SpecConstantComposite => folder.push(plain(Op::ConstantComposite))?,
            // Zero is as good a value as any, and is the same on every backend.
            Op::Undef => folder.define(ty, id, Constant::Null)?,
            Op::TypeArray if folder.index.integer(global.arg(1)).is_some_and(|len| len as i32 <= 0) => {
                let len = folder.index.integer(global.arg(1)).unwrap_or(0) as i32;
                return Err(Error::new(format!("an array's length must be positive, but one is {len}")));
            }
            _ => folder.push(global)?,
        }
    }
    (module.types_global_values, header.bound) = (folder.globals, folder.bound);
    module.annotations.retain(|annotation| !annotation.operands.contains(&Decoration::SpecId.into()));
    module
        .functions
        .iter()
        .flat_map(|function| function.all_inst_iter())
        .try_for_each(|local| index.declare(local))
}

/// Finds the workgroup size in any of its three spellings, and leaves only `LocalSize`.
pub(crate) fn settle_workgroup_size(module: &mut Module, index: &Index, entry: Word) -> Result<[u32; 3]> {
    let mut size: Option<Vec<u64>> = None;
    for mode in &module.execution_modes {
        match mode.operands[1] {
            Operand::ExecutionMode(ExecutionMode::LocalSize) => {
                size = (2..5).map(|n| mode.literal(n).map(u64::from)).collect();
            }
            Operand::ExecutionMode(ExecutionMode::LocalSizeId) => {
                size = (2..5).map(|n| index.integer(mode.arg(n))).collect();
            }
            ref other => return Err(Error::new(format!("the execution mode {other} is not supported"))),
        }
    }
    let is_size = |annotation: &Instruction| annotation.operands.contains(&BuiltIn::WorkgroupSize.into());
    if let Some(annotation) = module.annotations.iter().find(|annotation| is_size(annotation)) {
        size = index.components(annotation.arg(0));
    }
    let Some(&[x, y, z]) = size.as_deref() else { return Err(malformed("the workgroup size is missing")) };
    let size = [x, y, z].map(|len| u32::try_from(len).unwrap_or(u32::MAX));
    module.annotations.retain(|annotation| !is_size(annotation));
    let mode = [Operand::IdRef(entry), ExecutionMode::LocalSize.into()];
    let operands = mode.into_iter().chain(size.map(Operand::LiteralBit32)).collect();
    module.execution_modes = vec![Instruction::new(Op::ExecutionMode, None, None, operands)];
    Ok(size)
}

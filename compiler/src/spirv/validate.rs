//! Checks the structure of a module: what its ids refer to, and who calls whom.

use rspirv::dr::{Function, Instruction, Module};
use rspirv::spirv::{Capability, Op, Word};
use rustc_hash::FxHashMap;

use super::{InstructionExt, capability, malformed};
use crate::error::{Error, Result};
use crate::limits;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Type,
    Value,
    Label,
    Function,
    String,
    InstructionSet,
}

#[derive(Clone, Copy)]
struct Definition {
    kind: Kind,
    /// The function that it is local to, or 0.
    owner: Word,
    /// Its place in the module.
    order: usize,
}

/// Every id is defined once, and is used after its definition, within its function, as what it is.
pub(crate) fn check_ids(module: &Module) -> Result<()> {
    let bound = module.header.as_ref().map_or(0, |header| header.bound);
    let owned = || {
        let locals = module.functions.iter().flat_map(|function| {
            function.all_inst_iter().map(|local| (local, function.def_id().unwrap_or(0)))
        });
        module.global_inst_iter().map(|global| (global, 0)).chain(locals).enumerate()
    };
    let mut definitions = FxHashMap::default();
    for (order, (instruction, owner)) in owned() {
        let Some(id) = instruction.result_id else { continue };
        let (kind, owner) = match instruction.op() {
            Op::Function => (Kind::Function, 0),
            Op::Label => (Kind::Label, owner),
            Op::String => (Kind::String, owner),
            Op::ExtInstImport => (Kind::InstructionSet, owner),
            _ if instruction.class.opname.starts_with("Type") => (Kind::Type, owner),
            _ => (Kind::Value, owner),
        };
        if id == 0 || id >= bound {
            return Err(malformed(format!("id {id} is outside the bound of {bound}")));
        }
        if definitions.insert(id, Definition { kind, owner, order }).is_some() {
            return Err(malformed(format!("%{id} is defined twice")));
        }
    }
    for (order, (instruction, owner)) in owned() {
        let op = instruction.op();
        if op == Op::TypeForwardPointer {
            return Err(Error::new("physical pointers (buffer references) are not supported"));
        }
        // These stand before everything that they speak of.
        let ahead = op.is_annotation()
            || matches!(op, Op::Name | Op::MemberName | Op::EntryPoint | Op::ExecutionMode | Op::Phi);
        let operands = instruction.args().enumerate().map(|(n, id)| (id, expected(instruction, n)));
        for (id, kind) in instruction.result_type.map(|ty| (ty, Some(Kind::Type))).into_iter().chain(operands)
        {
            let fits = definitions.get(&id).is_some_and(|found| {
                kind.is_none_or(|kind| kind == found.kind)
                    && (kind.is_none() || found.owner == 0 || found.owner == owner)
                    && (found.order < order || ahead || matches!(found.kind, Kind::Label | Kind::Function))
            });
            // A name may be left over from something that an optimiser, or loading, removed.
            if !fits && !matches!(op, Op::Name | Op::MemberName) {
                return Err(malformed(format!(
                    "Op{op:?} cannot use %{id}, which is undefined there or of the wrong kind"
                )));
            }
        }
    }
    if module.memory_model.is_none() {
        return Err(malformed("there is no OpMemoryModel"));
    }
    let links = module.capabilities.iter().any(|declared| declared.operands[0] == Capability::Linkage.into());
    if links && module.functions.iter().any(|function| function.blocks.is_empty()) {
        return Err(Error::new("imported functions (linkage) are not supported"));
    }
    module.functions.iter().try_for_each(check_blocks)
}

/// What the `n`th id among the operands must be; `None` allows anything.
fn expected(instruction: &Instruction, n: usize) -> Option<Kind> {
    Some(match (instruction.op(), n) {
        (Op::Name | Op::SpecConstantOp, _) | (Op::Decorate, 0) => return None,
        // It is refused by name if the entry point reaches it.
        _ if capability(instruction).is_none() => return None,
        (Op::EntryPoint | Op::ExecutionMode | Op::FunctionCall, 0) => Kind::Function,
        (Op::Line, _) => Kind::String,
        (Op::ExtInst, 0) => Kind::InstructionSet,
        (Op::Branch | Op::SelectionMerge | Op::LoopMerge, _) | (Op::BranchConditional | Op::Switch, 1..) => {
            Kind::Label
        }
        (Op::Phi, _) if n % 2 == 1 => Kind::Label,
        (Op::TypeArray | Op::TypeCooperativeMatrixKHR, 1..) => Kind::Value,
        (Op::MemberName | Op::MemberDecorate | Op::Function, _) => Kind::Type,
        (Op::CooperativeMatrixLengthKHR, _) => Kind::Type,
        (op, _) if op.is_type() => Kind::Type,
        _ => Kind::Value,
    })
}

fn check_blocks(function: &Function) -> Result<()> {
    let id = function.def_id().unwrap_or(0);
    let Some(first) = function.blocks.first().and_then(|block| block.label_id()) else {
        return Err(malformed(format!("function %{id} has no body")));
    };
    for (number, block) in function.blocks.iter().enumerate() {
        let code: Vec<_> =
            block.instructions.iter().filter(|i| !matches!(i.op(), Op::Line | Op::NoLine)).collect();
        for (n, instruction) in code.iter().enumerate() {
            let op = instruction.op();
            let in_place = match op {
                Op::Variable => number == 0,
                Op::Phi => number != 0 && (n == 0 || code[n - 1].op() == Op::Phi),
                Op::SelectionMerge => code
                    .get(n + 1)
                    .is_some_and(|next| matches!(next.op(), Op::BranchConditional | Op::Switch)),
                Op::LoopMerge => code
                    .get(n + 1)
                    .is_some_and(|next| matches!(next.op(), Op::BranchConditional | Op::Branch)),
                Op::Branch | Op::BranchConditional | Op::Switch => {
                    instruction.args().all(|target| target != first)
                }
                _ => true,
            };
            if !in_place {
                return Err(malformed(format!("an Op{op:?} is out of place in function %{id}")));
            }
        }
    }
    Ok(())
}

/// No function reaches itself, and calls nest within the limit.
pub(crate) fn check_calls(module: &Module, entry: Word) -> Result<()> {
    let functions =
        module.functions.iter().filter_map(|function| Some((function.def_id()?, function))).collect();
    height(&functions, &mut FxHashMap::default(), entry, 0).map(drop)
}

/// The longest chain of calls below `id`. In `known`, `None` marks the functions being visited.
fn height(
    functions: &FxHashMap<Word, &Function>,
    known: &mut FxHashMap<Word, Option<usize>>,
    id: Word,
    depth: usize,
) -> Result<usize> {
    let too_deep = || Error::new(format!("calls nest deeper than the limit of {}", limits::CALL_DEPTH));
    match known.get(&id) {
        Some(None) => return Err(Error::new("recursion is not supported")),
        Some(&Some(height)) if depth + height <= limits::CALL_DEPTH => return Ok(height),
        None if depth <= limits::CALL_DEPTH => known.insert(id, None),
        _ => return Err(too_deep()),
    };
    let mut tallest = 0;
    for call in functions[&id].all_inst_iter().filter(|instruction| instruction.op() == Op::FunctionCall) {
        tallest = tallest.max(1 + height(functions, known, call.arg(0), depth + 1)?);
    }
    known.insert(id, Some(tallest));
    Ok(tallest)
}

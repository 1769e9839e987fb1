//! Removes whatever the module's one entry point cannot reach.

use rspirv::dr::{Instruction, Module, Operand};
use rspirv::spirv::{BuiltIn, Op, Word};
use rustc_hash::{FxHashMap, FxHashSet};

use super::InstructionExt;

pub(crate) fn prune(module: &mut Module) {
    let live = reachable(module);
    let alive = |id| live.contains(&id);
    module.functions.retain(|function| function.def_id().is_some_and(alive));
    for section in
        [&mut module.types_global_values, &mut module.ext_inst_imports, &mut module.debug_string_source]
    {
        section.retain(|instruction| alive(instruction.id()));
    }
    for section in [&mut module.debug_names, &mut module.annotations] {
        section.retain(|instruction| alive(instruction.arg(0)));
    }
    for entry in &mut module.entry_points {
        entry.operands.retain(|operand| operand.id_ref_any().is_none_or(alive));
    }
}

fn reachable(module: &Module) -> FxHashSet<Word> {
    let globals: FxHashMap<Word, &Instruction> =
        module.types_global_values.iter().map(|i| (i.id(), i)).collect();
    let functions: FxHashMap<_, _> = module.functions.iter().map(|f| (f.def_id().unwrap_or(0), f)).collect();
    // A constant that is the workgroup size counts even if no instruction reads it.
    let sizes = module.annotations.iter().filter(|annotation| {
        annotation.op() == Op::Decorate
            && annotation.operands.contains(&Operand::BuiltIn(BuiltIn::WorkgroupSize))
    });
    let mut pending: Vec<Word> = module.execution_modes.iter().flat_map(|mode| mode.args()).collect();
    pending.extend(module.entry_points.iter().map(|entry| entry.arg(1)).chain(sizes.map(|size| size.arg(0))));
    let mut live = FxHashSet::default();
    while let Some(id) = pending.pop() {
        if !live.insert(id) {
            continue;
        }
        let body = functions.get(&id).into_iter().flat_map(|function| function.all_inst_iter());
        for instruction in body.chain(globals.get(&id).copied()) {
            pending.extend(instruction.args().chain(instruction.result_type).chain(instruction.result_id));
        }
    }
    live
}

//! Takes out the two guards that naga cannot be told to omit, so that the checker sees what the author wrote.

use rspirv::dr::{Function, Module};
use rspirv::spirv::{GlslStd450Op, Op, Word};

use crate::spirv::{InstructionExt, instruction};

pub(super) fn unguard(module: &mut Module) {
    let remainders: Vec<Word> =
        module.functions.iter().filter(|f| is_remainder(f)).filter_map(Function::def_id).collect();
    for block in module.functions.iter_mut().flat_map(|function| &mut function.blocks) {
        for mut next in std::mem::take(&mut block.instructions) {
            match next.op() {
                Op::FunctionCall if remainders.contains(&next.arg(0)) => {
                    next =
                        instruction(Op::SRem, next.result_type, next.result_id, &[next.arg(1), next.arg(2)]);
                }
                Op::ConvertFToS | Op::ConvertFToU => {
                    let clamp = block
                        .instructions
                        .pop_if(|last| last.id() == next.arg(0) && last.glsl() == Some(GlslStd450Op::FClamp));
                    if let Some(clamp) = clamp {
                        next.operands[0] = clamp.operands[2].clone();
                    }
                }
                _ => {}
            }
            block.instructions.push(next);
        }
    }
}

/// naga's helper for signed `%`. The same code from the author would have an `OpLine` in it.
fn is_remainder(function: &Function) -> bool {
    let code: Vec<Op> =
        function.blocks.iter().flat_map(|block| &block.instructions).map(InstructionExt::op).collect();
    code.ends_with(&[Op::SDiv, Op::IMul, Op::ISub, Op::ReturnValue]) && !code.contains(&Op::Line)
}

//! Makes the Vulkan form: SPIR-V in which no index, shift, division or conversion is undefined.

mod arithmetic;
mod blocks;
mod bounds;
mod downgrade;
mod editor;
mod flow;
mod length;
mod loops;
mod memory_model;
mod range;
mod target;
mod workgroup;
mod zero;

use kernlet_core::Features;
use rspirv::binary::Assemble;
use rspirv::dr::Instruction;
use rspirv::spirv::Op;

use crate::compile::Made;
use crate::error::Result;
use crate::shader::Shader;
use crate::source::Position;
use crate::spirv::{InstructionExt, size};
use blocks::Blocks;
use bounds::Bounds;
use editor::Editor;
pub(crate) use loops::bound_loops;
use range::Ranges;
use workgroup::Twins;

pub(crate) fn harden(shader: &Shader, has_dot_product: bool) -> Result<Made> {
    let mut added = Features::empty();
    let mut editor = Editor::new(shader);
    let mut twins = Twins::new(&mut editor, shader);
    let mut blocks = Blocks::new(&mut editor, shader);
    let mut ranges = Ranges::new(shader);
    let mut functions = std::mem::take(&mut editor.module.functions);
    for function in &mut functions {
        let mut bounds = Bounds::default();
        let mut at = None;
        for block in &mut function.blocks {
            for instruction in std::mem::take(&mut block.instructions) {
                if matches!(instruction.op(), Op::Line | Op::NoLine) {
                    at = Position::of(&instruction);
                    continue;
                }
                ranges.note(&shader.index, &instruction);
                if has_dot_product && downgrade::is_packed_dot(&editor, &instruction) {
                    added |= Features::DOT_PRODUCT;
                    editor.code.push(instruction);
                    continue;
                }
                twins
                    .retype(&mut editor, instruction)
                    .and_then(|instruction| {
                        guard(&mut editor, &ranges, &mut bounds, blocks.as_mut(), instruction)
                    })
                    .and_then(|()| editor.check_growth())
                    .map_err(|error| error.at(shader.sources.locate(at)))?;
            }
            block.instructions = std::mem::take(&mut editor.code);
        }
        editor::prepend(function, bounds.prologue);
    }
    editor.module.functions = functions;
    size::check(shader)?;
    zero::zero_workgroup_memory(&mut editor, shader);
    zero::zero_large_values(&mut editor, shader);
    editor.check_growth()?;
    memory_model::mend(&mut editor, shader);
    added |= blocks.map_or(Features::empty(), |blocks| blocks.features);
    let features = target::finish(&mut editor, shader, added)?;
    length::measure_in_words(&mut editor);
    let bytes = editor.module.assemble().into_iter().flat_map(u32::to_le_bytes).collect();
    Ok(Made::new(bytes, features))
}

fn guard(
    editor: &mut Editor,
    ranges: &Ranges,
    bounds: &mut Bounds,
    blocks: Option<&mut Blocks<'_>>,
    instruction: Instruction,
) -> Result<()> {
    let instruction = bounds.guard(editor, ranges, instruction)?;
    let rest = match blocks {
        Some(blocks) => blocks.rewrite(editor, instruction)?,
        None => Some(instruction),
    };
    let Some(instruction) = rest else { return Ok(()) };
    arithmetic::guard(editor, ranges, instruction)?.map_or(Ok(()), |rest| downgrade::rewrite(editor, rest))
}

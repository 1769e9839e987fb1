//! Bounds a kernel's loops, for both GPU forms.
//!
//! Each loop counts its back edges, and leaves for its merge block when it has taken too many. The count starts
//! afresh each time that the loop is entered, so it is as uniform as the loop itself, and no cut parts the
//! invocations at a barrier. An invocation that was cut says so as it ends, in a buffer that the backend binds.

use std::borrow::Cow;
use std::mem::take;

use kernlet_core::backend::LoopReport;
use kernlet_core::package::BindingKind;
use kernlet_core::{Access, Features};
use rspirv::dr::{Block, Function, Instruction, Operand};
use rspirv::spirv::{Decoration, Op, Scope, SelectionControl, StorageClass, Word};

use super::editor::Editor;
use super::flow::{Flow, end_of_code, restore_dominance};
use crate::Options;
use crate::error::{Error, Result};
use crate::reflect::{Binding, Need};
use crate::shader::Shader;
use crate::source::Position;
use crate::spirv::{Constant, Index, InstructionExt, Layouts, Type, instruction, malformed};

/// What the kernel's variable holds until a loop is cut. After that it holds the loop's line.
const UNCUT: u32 = u32::MAX;

/// The shader with the bound that the options ask for, if any.
pub(crate) fn bound_loops<'a>(shader: &'a Shader, options: &Options) -> Result<Cow<'a, Shader>> {
    let has = |op| shader.module.all_inst_iter().any(|instruction| instruction.op() == op);
    let bound = match options.loop_bound {
        Some(0) => return Err(Error::new("the loop bound must be at least 1")),
        Some(bound) if has(Op::LoopMerge) => bound,
        _ => return Ok(Cow::Borrowed(shader)),
    };
    let storage = shader.bindings.iter().filter(|binding| binding.kind == BindingKind::Storage).count();
    if let Some(board) = options.board.filter(|board| storage >= board.limits.storage_bindings as usize) {
        let (name, board, max) = (&shader.name, board.name, board.limits.storage_bindings);
        let message = format!(
            "kernel `{name}` needs {} storage bindings with its loop bound, but {board} allows {max}",
            storage + 1
        );
        return Err(shader.error(shader.position, message));
    }

    let mut editor = Editor::new(shader);
    let (u32_type, uncut) = (editor.u32_type(), editor.u32(UNCUT));
    let cut_line = editor.variable(StorageClass::Private, u32_type, Some(uncut));
    let mut bounder = Bounder { editor, bound, cut_line, has_barriers: has(Op::ControlBarrier) };
    let (buffer, report) = bounder.report_procedure(shader);
    let mut functions = take(&mut bounder.editor.module.functions);
    for function in &mut functions {
        bounder.function(function, (function.def_id() == Some(shader.entry)).then_some(report))?;
    }
    let mut module = bounder.editor.module;
    module.functions = functions;

    let mut index = Index::of_annotations(&module);
    module.all_inst_iter().try_for_each(|instruction| index.declare(instruction))?;
    let mut bounded = Shader { layouts: Layouts::new(&module, &index), module, index, ..shader.clone() };
    let slot = bounded.bindings.iter().filter(|binding| binding.kind != BindingKind::Immediate).count();
    let binding = Binding {
        access: Access::READ | Access::WRITE,
        min_size: LoopReport::BYTES as u32,
        variables: vec![buffer],
        ..Binding::unused("report", BindingKind::Storage, (0, 0))
    };
    bounded.bindings.insert(slot, binding);
    bounded.needs.push(Need { feature: Features::LOOP_BOUND, position: shader.position });
    Ok(Cow::Owned(bounded))
}

struct Bounder {
    editor: Editor,
    bound: u32,
    /// The invocation's variable that names the first loop to be cut.
    cut_line: Word,
    has_barriers: bool,
}

impl Bounder {
    /// Declares the report's buffer, and the function that fills it in if this invocation is the first to be cut.
    fn report_procedure(&mut self, shader: &Shader) -> (Word, Word) {
        let editor = &mut self.editor;
        let (u32_type, len) = (editor.u32_type(), editor.u32(LoopReport::BYTES as u32 / 4));
        let words = editor.aggregate_type(Op::TypeArray, &[u32_type, len]);
        let block = editor.aggregate_type(Op::TypeStruct, &[words]);
        editor.decorate(words, Decoration::ArrayStride, Some(4u32.into()));
        editor.decorate(block, Decoration::Block, None);
        let offset = vec![Operand::IdRef(block), 0u32.into(), Decoration::Offset.into(), 0u32.into()];
        editor.module.annotations.push(Instruction::new(Op::MemberDecorate, None, None, offset));
        let buffer = editor.variable(StorageClass::StorageBuffer, block, None);
        let word_pointer = editor.pointer_type(StorageClass::StorageBuffer, u32_type);
        let [zero, uncut, bound, device] =
            [0, UNCUT, self.bound, Scope::Device as u32].map(|n| editor.u32(n));
        let [start, claim, write, written, end] = [(); 5].map(|()| editor.fresh());
        let only_if = |editor: &mut Editor, label, condition, then, merge| {
            let operands = vec![Operand::IdRef(merge), SelectionControl::NONE.into()];
            editor.code.push(Instruction::new(Op::SelectionMerge, None, None, operands));
            editor.statement(Op::BranchConditional, &[condition, then, merge]);
            editor.take_block(label)
        };

        let line = editor.emit(Op::Load, u32_type, &[self.cut_line]);
        let was_cut = editor.test(Op::INotEqual, &[line, uncut]);
        let mut blocks = vec![only_if(editor, start, was_cut, claim, end)];
        let first_word = editor.emit(Op::AccessChain, word_pointer, &[buffer, zero, zero]);
        let operands = [Operand::IdRef(first_word), Operand::IdScope(device)].into_iter();
        let operands = operands
            .chain([zero; 2].map(Operand::IdMemorySemantics))
            .chain([bound, zero].map(Operand::IdRef));
        let earlier = editor.emit_with(Op::AtomicCompareExchange, u32_type, operands.collect());
        let is_first = editor.test(Op::IEqual, &[earlier, zero]);
        blocks.push(only_if(editor, claim, is_first, write, written));
        let name = LoopReport::name_words(&shader.name).map(|word| editor.u32(word));
        for (value, n) in [line].into_iter().chain(name).zip(1..) {
            let n = editor.u32(n);
            let word = editor.emit(Op::AccessChain, word_pointer, &[buffer, zero, n]);
            editor.statement(Op::Store, &[word, value]);
        }
        for (label, op, args) in
            [(write, Op::Branch, &[written][..]), (written, Op::Branch, &[end]), (end, Op::Return, &[])]
        {
            editor.statement(op, args);
            blocks.push(editor.take_block(label));
        }
        (buffer, editor.add_procedure(shader.entry, blocks))
    }

    /// Bounds each loop of a function, and calls `report` before it returns.
    fn function(&mut self, function: &mut Function, report: Option<Word>) -> Result<()> {
        let (flow, returns) = (Flow::new(function), function.def.as_ref().map_or(0, InstructionExt::ty));
        let mut position = None;
        for at in 0..function.blocks.len() {
            let code = &function.blocks[at].instructions;
            let line = code.iter().find_map(Position::of).or(position).map_or(0, |position| position.line);
            position = code.iter().rev().find_map(Position::of).or(position);
            if let Some(merge) = code.iter().find(|instruction| instruction.op() == Op::LoopMerge) {
                let merge = merge.arg(0);
                self.bound_loop(&mut function.blocks, &flow, at, merge, line.min(UNCUT - 1))?;
            }
        }
        for block in &mut function.blocks {
            let Some(mut last) = block.instructions.pop() else { continue };
            // What follows a loop that had no way out can be reached.
            if last.op() == Op::Unreachable {
                last = match self.editor.index.ty(returns) {
                    Type::Void => instruction(Op::Return, None, None, &[]),
                    _ => instruction(
                        Op::ReturnValue,
                        None,
                        None,
                        &[self.editor.constant(returns, Constant::Null)],
                    ),
                };
            }
            if let (Op::Return, Some(report)) = (last.op(), report) {
                self.editor.emit(Op::FunctionCall, returns, &[report]);
            }
            block.instructions.extend(self.editor.code.drain(..).chain([last]));
        }
        restore_dominance(&mut self.editor, function);
        Ok(())
    }

    /// Makes the back edge to the block at `header` depend on a count.
    fn bound_loop(
        &mut self,
        blocks: &mut [Block],
        flow: &Flow,
        header: usize,
        merge: Word,
        line: u32,
    ) -> Result<()> {
        let (editor, sources) = (&mut self.editor, &flow.sources[header]);
        let label = |at: usize| blocks[at].label_id().unwrap_or(0);
        let mut backwards = sources
            .iter()
            .copied()
            .filter(|&from| (flow.ranks[header]..usize::MAX).contains(&flow.ranks[from]));
        let unstructured = || malformed("its control flow is not structured");
        let (latch, None) = (backwards.next(), backwards.next()) else { return Err(unstructured()) };
        let Some(latch) = latch else { return Ok(()) };
        let (start, latch_label) = (label(header), label(latch));
        let (u32_type, next) = (editor.u32_type(), editor.fresh());
        let [zero, one, bound, uncut, line] = [0, 1, self.bound, UNCUT, line].map(|n| editor.u32(n));
        let incoming =
            sources.iter().flat_map(|&from| [if from == latch { next } else { zero }, label(from)]);
        let count = editor.emit(Op::Phi, u32_type, &incoming.collect::<Vec<_>>());
        blocks[header].instructions.splice(0..0, editor.code.drain(..));

        let (last, bool_type) = (blocks[latch].instructions.len() - 1, editor.bool_type(u32_type));
        let branch = &blocks[latch].instructions[last];
        let repeats = match (branch.op(), [branch.arg(1), branch.arg(2)]) {
            (Op::BranchConditional, targets) if targets == [start, merge] => branch.arg(0),
            (Op::BranchConditional, targets) if targets == [merge, start] => {
                editor.test(Op::LogicalNot, &[branch.arg(0)])
            }
            (op, targets) if op == Op::Branch || op == Op::BranchConditional && targets == [start; 2] => {
                for phi in
                    blocks[flow.position(merge)].instructions.iter_mut().filter(|phi| phi.op() == Op::Phi)
                {
                    phi.operands
                        .extend([editor.constant(phi.ty(), Constant::Null), latch_label].map(Operand::IdRef));
                }
                editor.constant(bool_type, Constant::Scalar(1))
            }
            _ => return Err(unstructured()),
        };
        editor.emit(Op::IAdd, u32_type, &[count, one]);
        editor.yields(next);
        let earlier = editor.emit(Op::Load, u32_type, &[self.cut_line]);
        let (within, is_uncut) =
            (editor.test(Op::ULessThan, &[count, bound]), editor.test(Op::IEqual, &[earlier, uncut]));
        // Where no barrier can miss it, an invocation that was cut leaves its other loops at once.
        let allowed =
            if self.has_barriers { within } else { editor.test(Op::LogicalAnd, &[within, is_uncut]) };
        let goes_on = editor.test(Op::LogicalAnd, &[repeats, allowed]);
        let is_cut = editor.test(Op::LogicalNotEqual, &[repeats, goes_on]);
        let is_first = editor.test(Op::LogicalAnd, &[is_cut, is_uncut]);
        let noted = editor.emit(Op::Select, u32_type, &[is_first, line, earlier]);
        editor.statement(Op::Store, &[self.cut_line, noted]);
        blocks[latch].instructions[last] =
            instruction(Op::BranchConditional, None, None, &[goes_on, start, merge]);
        let end = end_of_code(&blocks[latch]);
        blocks[latch].instructions.splice(end..end, editor.code.drain(..));
        Ok(())
    }
}

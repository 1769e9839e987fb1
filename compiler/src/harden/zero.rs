//! Zeroes memory with loops: workgroup memory at the start of a kernel, and any large variable.
//!
//! Each iteration stores 32 scalars, since Mesa 22 compiles a long row of stores slowly, and also cuts long loops
//! short.

use std::mem::{replace, take};

use rspirv::dr::{Block, Function, Instruction, Operand};
use rspirv::spirv::{BuiltIn, Decoration, LoopControl, MemorySemantics, Op, Scope, StorageClass, Word};
use rustc_hash::FxHashMap;

use super::editor::{Editor, prepend};
use crate::shader::{Language, Shader};
use crate::spirv::size::ZEROS_PER_ITERATION;
use crate::spirv::{Constant, Index, InstructionExt, Type};

/// Up to this many scalars, a driver compiles one store of a null constant faster than a loop.
const STORED_WHOLE: u32 = 128;

/// A step from a variable towards the vectors and scalars in it.
#[derive(Clone, Copy)]
enum Descent {
    Member(u32),
    /// Each element of an array of this length.
    Each(u32),
}

/// Has the invocations zero workgroup memory between them.
pub(super) fn zero_workgroup_memory(editor: &mut Editor, shader: &Shader) {
    let mut variables = Vec::new();
    for global in editor.module.types_global_values.iter_mut().filter(|global| global.op() == Op::Variable) {
        if let Some((StorageClass::Workgroup, _)) = editor.index.pointee(global.id())
            && (shader.language == Language::Wgsl || global.operands.len() > 1)
        {
            // Vulkan takes an initialiser here only with an optional feature.
            global.operands.truncate(1);
            variables.push(global.id());
        }
    }
    if variables.is_empty() {
        return;
    }
    let (label, first) = (editor.fresh(), local_index(editor));
    let team = Some(Team { first, invocations: shader.workgroup_size.iter().product() });
    let mut zeroer = Zeroer { editor, blocks: Vec::new(), label, team };
    variables.into_iter().for_each(|variable| zeroer.zero(variable));
    let semantics = MemorySemantics::ACQUIRE_RELEASE | MemorySemantics::WORKGROUP_MEMORY;
    let [scope, semantics] =
        [Scope::Workgroup as u32, semantics.bits()].map(|value| zeroer.editor.u32(value));
    let operands =
        vec![Operand::IdScope(scope), Operand::IdScope(scope), Operand::IdMemorySemantics(semantics)];
    zeroer.editor.code.push(Instruction::new(Op::ControlBarrier, None, None, operands));
    zeroer.end_block(Op::Return, &[], 0);

    let blocks = zeroer.blocks;
    let procedure = editor.add_procedure(shader.entry, blocks);
    let mut functions = take(&mut editor.module.functions);
    for main in functions.iter_mut().filter(|function| function.def_id() == Some(shader.entry)) {
        editor.emit(Op::FunctionCall, main.def.as_ref().map_or(0, InstructionExt::ty), &[procedure]);
        prepend(main, take(&mut editor.code));
    }
    editor.module.functions = functions;
}

/// Loads the invocation's index, through the kernel's own variable if it has one: Vulkan allows only one.
fn local_index(editor: &mut Editor) -> Word {
    let u32_type = editor.u32_type();
    let mut globals = editor.module.types_global_values.iter().map(InstructionExt::id);
    if let Some(variable) =
        globals.find(|&id| editor.index.built_in(id) == Some(BuiltIn::LocalInvocationIndex))
        && let Some((StorageClass::Input, ty)) = editor.index.pointee(variable)
    {
        let value = editor.emit(Op::Load, ty, &[variable]);
        return editor.bitcast(u32_type, value);
    }
    let id = editor.variable(StorageClass::Input, u32_type, None);
    editor.decorate(id, Decoration::BuiltIn, Some(BuiltIn::LocalInvocationIndex.into()));
    editor.emit(Op::Load, u32_type, &[id])
}

fn is_large_zero(index: &Index, value: Word) -> bool {
    index.constant(value) == Some(&Constant::Null) && index.scalars(index.type_of(value)) > STORED_WHOLE
}

/// Replaces large null initialisers and stores, which a driver would spell out scalar by scalar.
pub(super) fn zero_large_values(editor: &mut Editor, shader: &Shader) {
    let mut functions = take(&mut editor.module.functions);
    for function in &mut functions {
        let is_entry = function.def_id() == Some(shader.entry);
        let globals = if is_entry { &mut editor.module.types_global_values[..] } else { &mut [] };
        let large = (globals.iter_mut().chain(&mut function.blocks[0].instructions)).filter(|variable| {
            variable.op() == Op::Variable && is_large_zero(&editor.index, variable.arg(1))
        });
        let stores: Vec<_> = large
            .map(|variable| {
                let zero = variable.operands.split_off(1);
                Instruction::new(Op::Store, None, None, [vec![Operand::IdRef(variable.id())], zero].concat())
            })
            .collect();
        prepend(function, stores);
        loop_stores(editor, function);
    }
    editor.module.functions = functions;
}

/// Splits each block round its large null stores, with a loop in place of each.
fn loop_stores(editor: &mut Editor, function: &mut Function) {
    let mut zeroer = Zeroer { editor, blocks: Vec::new(), label: 0, team: None };
    let mut last_parts = FxHashMap::default();
    for block in take(&mut function.blocks) {
        let label = block.label_id().unwrap_or(0);
        // A back edge must reach the block that declares the loop, so a loop's header stays whole.
        let is_header = block.instructions.iter().any(|instruction| instruction.op() == Op::LoopMerge);
        zeroer.label = label;
        for instruction in block.instructions {
            if instruction.op() == Op::Store
                && !is_header
                && is_large_zero(&zeroer.editor.index, instruction.arg(1))
            {
                zeroer.zero(instruction.arg(0));
            } else {
                zeroer.editor.code.push(instruction);
            }
        }
        last_parts.insert(label, zeroer.label);
        zeroer.blocks.push(zeroer.editor.take_block(zeroer.label));
    }
    function.blocks = zeroer.blocks;
    // The phis of the new loops name the right blocks already.
    let old_blocks =
        function.blocks.iter_mut().filter(|block| last_parts.contains_key(&block.label_id().unwrap_or(0)));
    for phi in old_blocks.flat_map(|block| &mut block.instructions).filter(|phi| phi.op() == Op::Phi) {
        for from in phi.operands.iter_mut().filter_map(Operand::id_ref_any_mut) {
            *from = last_parts.get(from).copied().unwrap_or(*from);
        }
    }
}

/// Invocations that share the work.
#[derive(Clone, Copy)]
struct Team {
    /// This invocation's index.
    first: Word,
    invocations: u32,
}

/// The values of one type at the end of a path from a pointer, counted as one flat list.
struct Items<'a> {
    pointer: Word,
    path: &'a [Descent],
    ty: Word,
    count: u32,
}

struct Zeroer<'a> {
    editor: &'a mut Editor,
    blocks: Vec<Block>,
    /// The label of the block being written.
    label: Word,
    /// `None` if one invocation zeroes everything.
    team: Option<Team>,
}

impl Zeroer<'_> {
    fn end_block(&mut self, op: Op, args: &[Word], next: Word) {
        self.editor.statement(op, args);
        self.blocks.push(self.editor.take_block(replace(&mut self.label, next)));
    }

    /// Whether an array lies anywhere in `ty`. What has none is small enough for one store.
    fn has_array(&self, ty: Word) -> bool {
        match self.editor.index.ty(ty) {
            Type::Struct { members } => members.iter().any(|&member| self.has_array(member)),
            other => matches!(other, Type::Array { .. }),
        }
    }

    fn zero(&mut self, pointer: Word) {
        self.visit(pointer, self.editor.index.pointee(pointer).map_or(0, |(_, ty)| ty), &mut Vec::new());
    }

    fn visit(&mut self, pointer: Word, ty: Word, path: &mut Vec<Descent>) {
        let steps = match self.editor.index.ty(ty) {
            &Type::Array { of, len } => vec![(Descent::Each(len), of)],
            Type::Struct { members } if self.has_array(ty) => {
                (0..).map(Descent::Member).zip(members.clone()).collect()
            }
            _ => {
                let count =
                    path.iter().map(|step| if let Descent::Each(len) = step { *len } else { 1 }).product();
                let items = Items { pointer, path, ty, count };
                return match self.team {
                    Some(team) => self.share_out(&items, team),
                    None => self.in_batches(&items),
                };
            }
        };
        for (step, part) in steps {
            path.push(step);
            self.visit(pointer, part, path);
            path.pop();
        }
    }

    /// The invocations take the items in turn.
    fn share_out(&mut self, items: &Items<'_>, Team { first, invocations }: Team) {
        // Whole rounds need no test, and a few of them need no loop.
        if items.count.is_multiple_of(invocations) && items.count / invocations <= 8 {
            (0..items.count / invocations).for_each(|round| self.store(items, first, round * invocations));
        } else {
            self.repeat(first, items.count, invocations, |this, item| this.store(items, item, 0));
        }
    }

    fn in_batches(&mut self, items: &Items<'_>) {
        let batch = (ZEROS_PER_ITERATION / self.editor.index.scalars(items.ty)).max(1);
        let (first, looped) = (self.editor.u32(0), items.count - items.count % batch);
        if looped > 0 {
            self.repeat(first, looped, batch, |this, item| {
                (0..batch).for_each(|n| this.store(items, item, n))
            });
        }
        (looped..items.count).for_each(|n| self.store(items, first, n));
    }

    /// Writes `for (item = first; item < limit; item += stride) body(item)`.
    fn repeat(&mut self, first: Word, limit: u32, stride: u32, body: impl FnOnce(&mut Self, Word)) {
        let u32_type = self.editor.u32_type();
        let [header, inside, again, after, next] = [(); 5].map(|()| self.editor.fresh());
        let [limit, stride] = [limit, stride].map(|value| self.editor.u32(value));
        let before = self.label;
        self.end_block(Op::Branch, &[header], header);
        let item = self.editor.emit(Op::Phi, u32_type, &[first, before, next, again]);
        let more = self.editor.test(Op::ULessThan, &[item, limit]);
        // Unrolled, one invocation's loop would be the long row of stores that it replaces.
        let control = if self.team.is_some() { LoopControl::NONE } else { LoopControl::DONT_UNROLL };
        let merge = vec![Operand::IdRef(after), Operand::IdRef(again), control.into()];
        self.editor.code.push(Instruction::new(Op::LoopMerge, None, None, merge));
        self.end_block(Op::BranchConditional, &[more, inside, after], inside);
        body(self, item);
        self.end_block(Op::Branch, &[again], again);
        self.editor.emit(Op::IAdd, u32_type, &[item, stride]);
        self.editor.yields(next);
        self.end_block(Op::Branch, &[header], after);
    }

    /// Zeroes the item whose number is the value `base`, plus `ahead`.
    fn store(&mut self, items: &Items<'_>, base: Word, ahead: u32) {
        let editor = &mut *self.editor;
        let (u32_type, ahead, mut inner) = (editor.u32_type(), editor.u32(ahead), items.count);
        let item = editor.emit(Op::IAdd, u32_type, &[base, ahead]);
        let mut chain = vec![items.pointer];
        for step in items.path {
            chain.push(match *step {
                Descent::Member(member) => editor.u32(member),
                Descent::Each(len) => {
                    let outermost = inner == items.count;
                    inner /= len;
                    let [divisor, modulus] = [inner, len].map(|value| editor.u32(value));
                    let index =
                        if inner == 1 { item } else { editor.emit(Op::UDiv, u32_type, &[item, divisor]) };
                    if outermost { index } else { editor.emit(Op::UMod, u32_type, &[index, modulus]) }
                }
            });
        }
        let class = editor.index.pointee(items.pointer).map_or(StorageClass::Function, |(class, _)| class);
        let pointer_type = editor.pointer_type(class, items.ty);
        let pointer = if items.path.is_empty() {
            items.pointer
        } else {
            editor.emit(Op::AccessChain, pointer_type, &chain)
        };
        let zero = editor.constant(items.ty, Constant::Null);
        editor.statement(Op::Store, &[pointer, zero]);
    }
}

//! Zeroes workgroup memory at the start of a kernel, with every invocation taking a share.

use rspirv::dr::{Block, Function, Instruction, Operand};
use rspirv::spirv::{
    BuiltIn, Decoration, FunctionControl, LoopControl, MemorySemantics, Op, Scope, StorageClass, Word,
};

use super::editor::{Editor, prepend};
use crate::shader::{Language, Shader};
use crate::spirv::{Constant, InstructionExt, Type, instruction};

/// A step from a variable towards the vectors and scalars in it.
#[derive(Clone, Copy)]
enum Step {
    Member(u32),
    /// Each element of an array of this length.
    Each(u32),
}

pub(super) fn zero_workgroup_memory(editor: &mut Editor, shader: &Shader) {
    let mut variables = Vec::new();
    for global in editor.module.types_global_values.iter_mut().filter(|global| global.op() == Op::Variable) {
        if let Some((StorageClass::Workgroup, ty)) = editor.index.pointee(global.id())
            && (shader.language == Language::Wgsl || global.operands.len() > 1)
        {
            // Vulkan takes an initialiser here only with an optional feature.
            global.operands.truncate(1);
            variables.push((global.id(), ty));
        }
    }
    let main = editor.module.functions.iter().position(|function| function.def_id() == Some(shader.entry));
    let (Some(main), false) = (main, variables.is_empty()) else { return };
    let Some((void, signature)) =
        editor.module.functions[main].def.as_ref().map(|def| (def.ty(), def.arg(1)))
    else {
        return;
    };

    let (id, label) = (editor.fresh(), editor.fresh());
    let first = local_index(editor);
    let invocations = shader.workgroup_size.iter().product();
    let mut zeroer = Zeroer { editor, blocks: Vec::new(), label, first, invocations };
    for (variable, ty) in variables {
        zeroer.visit(variable, ty, &mut Vec::new());
    }
    let semantics = MemorySemantics::ACQUIRE_RELEASE | MemorySemantics::WORKGROUP_MEMORY;
    let [scope, semantics] =
        [Scope::Workgroup as u32, semantics.bits()].map(|value| zeroer.editor.u32(value));
    let operands =
        vec![Operand::IdScope(scope), Operand::IdScope(scope), Operand::IdMemorySemantics(semantics)];
    zeroer.editor.code.push(Instruction::new(Op::ControlBarrier, None, None, operands));
    zeroer.end_block(Op::Return, &[], 0);

    let blocks = zeroer.blocks;
    let def = Instruction::new(
        Op::Function,
        Some(void),
        Some(id),
        vec![FunctionControl::INLINE.into(), Operand::IdRef(signature)],
    );
    let end = instruction(Op::FunctionEnd, None, None, &[]);
    editor.module.functions.push(Function { def: Some(def), end: Some(end), parameters: Vec::new(), blocks });
    editor.emit(Op::FunctionCall, void, &[id]);
    prepend(&mut editor.module.functions[main], std::mem::take(&mut editor.code));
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
        return if ty == u32_type { value } else { editor.emit(Op::Bitcast, u32_type, &[value]) };
    }
    let (pointer, id) = (editor.pointer_type(StorageClass::Input, u32_type), editor.fresh());
    editor.declare(Instruction::new(Op::Variable, Some(pointer), Some(id), vec![StorageClass::Input.into()]));
    editor.decorate(id, Decoration::BuiltIn, Some(BuiltIn::LocalInvocationIndex.into()));
    editor.emit(Op::Load, u32_type, &[id])
}

struct Zeroer<'a> {
    editor: &'a mut Editor,
    blocks: Vec<Block>,
    /// The label of the block being written.
    label: Word,
    /// The invocation's index.
    first: Word,
    invocations: u32,
}

impl Zeroer<'_> {
    fn end_block(&mut self, op: Op, args: &[Word], next: Word) {
        self.editor.statement(op, args);
        let label = instruction(Op::Label, None, Some(std::mem::replace(&mut self.label, next)), &[]);
        self.blocks.push(Block { label: Some(label), instructions: std::mem::take(&mut self.editor.code) });
    }

    /// Whether an array lies anywhere in `ty`. What has none is small enough for one store.
    fn has_array(&self, ty: Word) -> bool {
        match self.editor.index.ty(ty) {
            Type::Struct { members } => members.iter().any(|&member| self.has_array(member)),
            other => matches!(other, Type::Array { .. }),
        }
    }

    fn visit(&mut self, variable: Word, ty: Word, path: &mut Vec<Step>) {
        let steps = match self.editor.index.ty(ty) {
            &Type::Array { of, len } => vec![(Step::Each(len), of)],
            Type::Struct { members } if self.has_array(ty) => {
                (0..).map(Step::Member).zip(members.clone()).collect()
            }
            _ => return self.share_out(variable, ty, path),
        };
        for (step, part) in steps {
            path.push(step);
            self.visit(variable, part, path);
            path.pop();
        }
    }

    /// Zeroes the `ty`s at the end of `path`, counted as one flat list that the invocations take in turn.
    fn share_out(&mut self, variable: Word, ty: Word, path: &[Step]) {
        let count: u32 = path.iter().map(|step| if let Step::Each(len) = step { *len } else { 1 }).product();
        let u32_type = self.editor.u32_type();
        // Whole rounds need no test, and a few of them need no loop.
        if count.is_multiple_of(self.invocations) && count / self.invocations <= 8 {
            for round in 0..count / self.invocations {
                let done = self.editor.u32(round * self.invocations);
                let item = self.editor.emit(Op::IAdd, u32_type, &[self.first, done]);
                self.store(variable, ty, path, item, count);
            }
            return;
        }
        let [header, body, again, after, next] = [(); 5].map(|()| self.editor.fresh());
        let [limit, stride] = [count, self.invocations].map(|value| self.editor.u32(value));
        let before = self.label;
        self.end_block(Op::Branch, &[header], header);
        let item = self.editor.emit(Op::Phi, u32_type, &[self.first, before, next, again]);
        let more = self.editor.test(Op::ULessThan, &[item, limit]);
        let merge = vec![Operand::IdRef(after), Operand::IdRef(again), LoopControl::NONE.into()];
        self.editor.code.push(Instruction::new(Op::LoopMerge, None, None, merge));
        self.end_block(Op::BranchConditional, &[more, body, after], body);
        self.store(variable, ty, path, item, count);
        self.end_block(Op::Branch, &[again], again);
        self.editor.emit(Op::IAdd, u32_type, &[item, stride]);
        self.editor.yields(next);
        self.end_block(Op::Branch, &[header], after);
    }

    fn store(&mut self, variable: Word, ty: Word, path: &[Step], item: Word, count: u32) {
        let editor = &mut *self.editor;
        let (u32_type, mut inner) = (editor.u32_type(), count);
        let mut chain = vec![variable];
        for step in path {
            chain.push(match *step {
                Step::Member(member) => editor.u32(member),
                Step::Each(len) => {
                    let outermost = inner == count;
                    inner /= len;
                    let [divisor, modulus] = [inner, len].map(|value| editor.u32(value));
                    let index =
                        if inner == 1 { item } else { editor.emit(Op::UDiv, u32_type, &[item, divisor]) };
                    if outermost { index } else { editor.emit(Op::UMod, u32_type, &[index, modulus]) }
                }
            });
        }
        let pointer_type = editor.pointer_type(StorageClass::Workgroup, ty);
        let pointer =
            if path.is_empty() { variable } else { editor.emit(Op::AccessChain, pointer_type, &chain) };
        let zero = editor.constant(ty, Constant::Null);
        editor.statement(Op::Store, &[pointer, zero]);
    }
}

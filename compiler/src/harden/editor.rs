//! Adds types, constants and instructions to a copy of a shader's module.

use rspirv::dr::{Block, Function, Instruction, Module, Operand};
use rspirv::spirv::{Decoration, FunctionControl, GlslStd450Op, Op, StorageClass, Word};
use rustc_hash::FxHashMap;

use crate::error::{Error, Result};
use crate::limits::HARDENING;
use crate::shader::Shader;
use crate::spirv::{Constant, Index, InstructionExt, Type, constant, instruction};

pub(super) struct Editor {
    pub module: Module,
    /// Knows what is added here too.
    pub index: Index,
    /// The instructions of the block being rebuilt.
    pub code: Vec<Instruction>,
    /// Ids that have been handed out.
    added: u32,
    types: FxHashMap<Type, Word>,
    constants: FxHashMap<(Word, Constant), Word>,
}

impl Editor {
    pub(super) fn new(shader: &Shader) -> Self {
        let (module, index) = (shader.module.clone(), shader.index.clone());
        let (mut types, mut constants) = (FxHashMap::default(), FxHashMap::default());
        for global in &module.types_global_values {
            if global.op().is_type() {
                types.insert(index.ty(global.id()).clone(), global.id());
            } else if let Some(value) = index.constant(global.id())
                // A scalar `OpConstantNull` is 0, but cannot pick a struct's member.
                && (global.op() != Op::ConstantNull || *value == Constant::Null)
            {
                constants.insert((global.ty(), value.clone()), global.id());
            }
        }
        Self { module, index, code: Vec::new(), added: 0, types, constants }
    }

    pub(super) fn fresh(&mut self) -> Word {
        let header = self.module.header.get_or_insert_with(|| rspirv::dr::ModuleHeader::new(1));
        header.bound += 1;
        self.added += 1;
        header.bound - 1
    }

    /// One instruction may be spelt out as thousands.
    pub(super) fn check_growth(&self) -> Result<()> {
        if self.added > HARDENING {
            return Err(Error::new(format!(
                "guards and copies add more values than the limit of {HARDENING}"
            )));
        }
        Ok(())
    }

    pub(super) fn declare(&mut self, global: Instruction) -> Word {
        let declared = self.index.declare(&global);
        debug_assert!(declared.is_ok(), "{declared:?}");
        let id = global.id();
        self.module.types_global_values.push(global);
        id
    }

    pub(super) fn decorate(&mut self, id: Word, decoration: Decoration, value: Option<Operand>) {
        let operands = [Operand::IdRef(id), decoration.into()].into_iter().chain(value).collect();
        self.module.annotations.push(Instruction::new(Op::Decorate, None, None, operands));
    }

    /// SPIR-V allows most types to be declared only once.
    fn intern(&mut self, ty: Type, op: Op, operands: Vec<Operand>) -> Word {
        if let Some(&id) = self.types.get(&ty) {
            return id;
        }
        let id = self.fresh();
        self.types.insert(ty, id);
        self.declare(Instruction::new(op, None, Some(id), operands))
    }

    pub(super) fn int_type(&mut self, bits: u32, signed: bool) -> Word {
        self.intern(Type::Int { bits, signed }, Op::TypeInt, vec![bits.into(), u32::from(signed).into()])
    }

    pub(super) fn u32_type(&mut self) -> Word {
        self.int_type(32, false)
    }

    /// The boolean type with as many components as `like` has.
    pub(super) fn bool_type(&mut self, like: Word) -> Word {
        let of = self.intern(Type::Bool, Op::TypeBool, Vec::new());
        self.shaped_like(like, of)
    }

    /// The scalar type `of`, or a vector of it with as many components as `like` has.
    pub(super) fn shaped_like(&mut self, like: Word, of: Word) -> Word {
        match *self.index.ty(like) {
            Type::Vector { len, .. } => self.vector_type(of, len),
            _ => of,
        }
    }

    pub(super) fn vector_type(&mut self, of: Word, len: u32) -> Word {
        self.intern(Type::Vector { of, len }, Op::TypeVector, vec![Operand::IdRef(of), len.into()])
    }

    pub(super) fn pointer_type(&mut self, class: StorageClass, to: Word) -> Word {
        self.intern(Type::Pointer { class, to }, Op::TypePointer, vec![class.into(), Operand::IdRef(to)])
    }

    pub(super) fn constant(&mut self, ty: Word, value: Constant) -> Word {
        if let Some(&id) = self.constants.get(&(ty, value.clone())) {
            return id;
        }
        let id = self.fresh();
        self.constants.insert((ty, value.clone()), id);
        self.declare(constant(&self.index, ty, id, value))
    }

    /// A scalar with these bits, or a vector of them.
    pub(super) fn splat(&mut self, ty: Word, bits: u64) -> Word {
        let value = match *self.index.ty(ty) {
            Type::Vector { of, len } => Constant::Composite(vec![self.splat(of, bits); len as usize]),
            _ => Constant::Scalar(bits),
        };
        self.constant(ty, value)
    }

    pub(super) fn u32(&mut self, value: u32) -> Word {
        let ty = self.u32_type();
        self.splat(ty, value.into())
    }

    pub(super) fn emit_with(&mut self, op: Op, ty: Word, operands: Vec<Operand>) -> Word {
        let id = self.fresh();
        self.index.set_type(id, ty);
        self.code.push(Instruction::new(op, Some(ty), Some(id), operands));
        id
    }

    pub(super) fn emit(&mut self, op: Op, ty: Word, args: &[Word]) -> Word {
        self.emit_with(op, ty, args.iter().copied().map(Operand::IdRef).collect())
    }

    /// Part `n` of `whole`, which is a `ty`.
    pub(super) fn extract(&mut self, ty: Word, whole: Word, n: u32) -> Word {
        self.emit_with(Op::CompositeExtract, ty, vec![Operand::IdRef(whole), n.into()])
    }

    /// `value` with its bits taken as a `ty`.
    pub(super) fn bitcast(&mut self, ty: Word, value: Word) -> Word {
        if self.index.type_of(value) == ty { value } else { self.emit(Op::Bitcast, ty, &[value]) }
    }

    /// Declares a global variable that holds a `ty`.
    pub(super) fn variable(&mut self, class: StorageClass, ty: Word, initial: Option<Word>) -> Word {
        let (pointer, id) = (self.pointer_type(class, ty), self.fresh());
        let operands = [class.into()].into_iter().chain(initial.map(Operand::IdRef)).collect();
        self.declare(Instruction::new(Op::Variable, Some(pointer), Some(id), operands))
    }

    /// Declares a struct or array type that is no other's, so that it can have decorations of its own.
    pub(super) fn aggregate_type(&mut self, op: Op, args: &[Word]) -> Word {
        let id = self.fresh();
        self.declare(instruction(op, None, Some(id), args))
    }

    /// Ends the block that is being written with `code`, and gives it this label.
    pub(super) fn take_block(&mut self, label: Word) -> Block {
        let label = instruction(Op::Label, None, Some(label), &[]);
        Block { label: Some(label), instructions: std::mem::take(&mut self.code) }
    }

    /// Adds a function that has the entry point's signature, and gives its id.
    pub(super) fn add_procedure(&mut self, entry: Word, blocks: Vec<Block>) -> Word {
        let mut definitions = self.module.functions.iter().filter_map(|function| function.def.as_ref());
        let (void, signature) =
            definitions.find(|def| def.id() == entry).map_or((0, 0), |def| (def.ty(), def.arg(1)));
        let id = self.fresh();
        let operands = vec![FunctionControl::INLINE.into(), Operand::IdRef(signature)];
        let def = Some(Instruction::new(Op::Function, Some(void), Some(id), operands));
        let end = Some(instruction(Op::FunctionEnd, None, None, &[]));
        self.module.functions.push(Function { def, end, parameters: Vec::new(), blocks });
        id
    }

    /// An instruction that has no result.
    pub(super) fn statement(&mut self, op: Op, args: &[Word]) {
        self.code.push(instruction(op, None, None, args));
    }

    /// A comparison or test, component by component.
    pub(super) fn test(&mut self, op: Op, args: &[Word]) -> Word {
        let ty = self.bool_type(self.index.type_of(args[0]));
        self.emit(op, ty, args)
    }

    pub(super) fn glsl(&mut self, op: GlslStd450Op, ty: Word, args: &[Word]) -> Word {
        if self.module.ext_inst_imports.is_empty() {
            let import =
                Instruction::new(Op::ExtInstImport, None, Some(self.fresh()), vec!["GLSL.std.450".into()]);
            self.module.ext_inst_imports.push(import);
        }
        let head =
            [Operand::IdRef(self.module.ext_inst_imports[0].id()), Operand::LiteralExtInstInteger(op as u32)];
        self.emit_with(
            Op::ExtInst,
            ty,
            head.into_iter().chain(args.iter().copied().map(Operand::IdRef)).collect(),
        )
    }

    /// Makes the last instruction define `id`, in place of the one that is being rewritten.
    pub(super) fn yields(&mut self, id: Word) {
        if let Some(last) = self.code.last_mut() {
            last.result_id = Some(id);
        }
    }
}

/// Puts `code` at the start of `function`, after its variables.
pub(super) fn prepend(function: &mut Function, code: Vec<Instruction>) {
    let first = &mut function.blocks[0].instructions;
    let start = first.iter().rposition(|local| local.op() == Op::Variable).map_or(0, |last| last + 1);
    first.splice(start..start, code);
}

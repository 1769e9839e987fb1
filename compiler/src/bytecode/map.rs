//! Makes the unoptimised program that the checker and the debugger run, and the map from it to the source.

use kernlet_core::bytecode::map::{Home, Map, Note, Part, Scalar, Variable};
use kernlet_core::bytecode::{Instruction, Memory, Opcode, Program};
use rspirv::binary::Disassemble;
use rspirv::dr;
use rspirv::spirv::{Op, Word};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Bytecode, Settings, emit};
use crate::error::Result;
use crate::ir::{self, Arithmetic, Def, Encoding, Kernel, Space, StmtKind};
use crate::lower::{self, Shapes};
use crate::shader::{Language, Shader};
use crate::source::Position;
use crate::spirv::{self, InstructionExt};

/// Characters of a SPIR-V instruction that are kept. Each of its scalars has a copy.
const TEXT: usize = 120;

struct Mapper<'a> {
    shader: &'a Shader,
    kernel: &'a Kernel,
    bytecode: &'a Bytecode,
    /// The SPIR-V instructions as an origin counts them, each with its function.
    code: Vec<(&'a dr::Instruction, Option<Position>, u32)>,
    /// The function that defines each id.
    owners: FxHashMap<Word, u32>,
    shapes: Shapes<'a>,
}

pub(super) fn make(shader: &Shader, arithmetic: Arithmetic, fraction_bits: u8) -> Result<Map> {
    let kernel = lower::lower(shader, lower::Options::new(arithmetic, false))?;
    let bytecode = emit(&kernel, Settings { fraction_bits, optimise: false })?;
    let (mut code, mut owners, mut functions) = (Vec::new(), FxHashMap::default(), Vec::new());
    for (function, n) in shader.module.functions.iter().zip(0..) {
        code.extend(spirv::positioned(function).map(|(instruction, at)| (instruction, at, n)));
        owners.extend(function.all_inst_iter().map(|instruction| (instruction.id(), n)));
        let id = function.def_id().unwrap_or(0);
        // glslang appends the types of the parameters.
        let name = shader.index.name(id).and_then(|name| name.split('(').next());
        functions.push(name.map_or_else(|| format!("%{id}"), Into::into));
    }
    let mut mapper =
        Mapper { shader, kernel: &kernel, bytecode: &bytecode, code, owners, shapes: Shapes::new(shader) };
    let variables = mapper.variables()?;
    let registers = kernel.values.iter().zip(&bytecode.registers);
    let undefined =
        registers.filter(|(info, _)| info.def == Def::Variable && shader.language != Language::Wgsl);
    Ok(Map {
        notes: mapper.notes(),
        variables,
        shapes: mapper.shapes.list,
        functions,
        entry: mapper.owners.get(&shader.entry).copied().unwrap_or(0),
        undefined: undefined.filter_map(|(_, register)| Some(register.as_ref()?.0)).collect(),
        code: bytecode.bytes,
    })
}

impl Mapper<'_> {
    /// One for each memory, in order, and then those in registers.
    fn variables(&mut self) -> Result<Vec<Variable>> {
        let mut variables = Vec::new();
        let undefined = self.shader.language != Language::Wgsl;
        for (memory, &offset) in self.kernel.memories.iter().zip(&self.bytecode.offsets) {
            let (place, undefined) = match memory.space {
                Space::Storage { slot, .. } | Space::Uniform { slot } => (Memory::Binding(slot as u8), false),
                Space::Workgroup { zeroed } => (Memory::Workgroup, !zeroed),
                Space::Private => (Memory::Private, undefined),
                Space::Constant(_) => (Memory::Tables, false),
            };
            let mut variable = self.variable(memory.id, &memory.name, matches!(place, Memory::Binding(_)))?;
            let encoding = memory.encoding.0;
            variable.home =
                Some(Home { memory: place.code(), offset, size: memory.size, encoding, undefined });
            variables.push(variable);
        }
        let mut places = FxHashMap::default();
        for (info, register) in self.kernel.values.iter().zip(&self.bytecode.registers) {
            let (Some(symbol), Some(register)) = (&info.symbol, register) else { continue };
            let place = *places.entry(symbol.id).or_insert(variables.len());
            if place == variables.len() {
                let name = self.shader.index.name(symbol.id).unwrap_or_default();
                variables.push(self.variable(symbol.id, name, false)?);
            }
            variables[place].parts.push(Part {
                offset: symbol.part * 4,
                register: register.0,
                encoding: self.encoding(info).unwrap_or(Encoding::IEEE.0),
                temporary: info.def == Def::Temporary,
            });
        }
        Ok(variables)
    }

    fn variable(&mut self, id: Word, name: &str, in_binding: bool) -> Result<Variable> {
        let index = &self.shader.index;
        let is_block = self.shader.workgroup_blocks.iter().any(|blocks| blocks.variables.contains(&id));
        let ty = index.pointee(id).map_or(index.type_of(id), |(_, ty)| ty);
        let mut shape = self.shapes.of(ty, in_binding || is_block)?;
        // The block round a binding's only member is no part of its name.
        if let [only] = &self.shapes.list[shape as usize].members[..]
            && in_binding
            && only.offset == 0
            && (only.name == name || only.name == "0")
        {
            shape = only.shape;
        }
        let name = if name.is_empty() { format!("%{id}") } else { name.into() };
        Ok(Variable { name, shape, function: self.owners.get(&id).copied(), ..Variable::default() })
    }

    fn encoding(&self, info: &ir::ValueInfo) -> Option<u32> {
        let number =
            if self.kernel.arithmetic == Arithmetic::Fixed { Encoding::NUMBER } else { Encoding::IEEE };
        if info.ty == ir::Type::Float { Some(number.0) } else { info.encoding.map(|encoding| encoding.0) }
    }

    fn notes(&self) -> Vec<Note> {
        let mut orders = FxHashMap::default();
        ir::walk(&self.kernel.body, &mut |stmt| {
            if let StmtKind::Barrier(ordered) | StmtKind::Fence(ordered) = stmt.kind {
                orders.insert(stmt.origin.instruction, ordered);
            }
        });
        let mut notes: Vec<Note> = Vec::new();
        let (mut picked, mut texts) = (FxHashSet::default(), FxHashMap::<u32, String>::default());
        let files: FxHashMap<_, _> = self.shader.sources.files.iter().map(|file| file.id).zip(0..).collect();
        let code = Program::parse(&self.bytecode.bytes).map_or(&[][..], |program| program.code);
        for (from, instruction) in self.bytecode.notes.iter().zip(code.iter().filter_map(Instruction::decode))
        {
            let number = from.origin.instruction;
            let mut note =
                Note { line: from.origin.line, origin: number, initialises: true, ..Note::default() };
            let source = (number as usize).checked_sub(1).and_then(|n| self.code.get(n));
            if let Some(&(source, at, function)) = source {
                note.file = at.and_then(|at| files.get(&at.file)).copied().unwrap_or(0);
                (note.function, note.initialises) = (Some(function), source.op() == Op::Variable);
                if self.shader.language != Language::Wgsl {
                    let text = || source.disassemble().replace("  ", " ").chars().take(TEXT).collect();
                    note.spirv = Some(texts.entry(number).or_insert_with(text).clone());
                }
                // Of the instructions that pick a component, the first reads the index as it was written.
                let picks = match source.op() {
                    Op::VectorExtractDynamic => instruction.opcode == Opcode::Eq,
                    Op::VectorInsertDynamic => instruction.opcode == Opcode::UMin,
                    _ => {
                        picked.clear();
                        false
                    }
                };
                if picks && picked.insert(number) {
                    let index = &self.shader.index;
                    note.components = index.parts(index.type_of(source.arg(0))).map(|len| len as u8);
                }
            }
            if let (Opcode::Barrier | Opcode::Fence, Some(ordered)) =
                (instruction.opcode, orders.get(&number))
            {
                (note.orders_workgroup, note.orders_storage) = (ordered.workgroup, ordered.storage);
            }
            note.variable = from.memory.map(|memory| memory.0);
            if let Some(&(source, _, function)) = source {
                self.hide_textures(&mut note, (source, function), notes.last());
            }
            note.result = self.result(from, instruction, source.map(|source| source.0));
            notes.push(note);
        }
        for misfit in self.bytecode.misfits.iter().filter(|misfit| !misfit.written.is_nan()) {
            let larger = |note: &&mut Note| note.misfit.is_none_or(|old| old.abs() < misfit.written.abs());
            if let Some(note) = notes.get_mut(misfit.instruction).filter(larger) {
                note.misfit = Some(misfit.written);
            }
        }
        notes
    }

    /// Makes the code of a texture count as the instruction that it stands for, which is the `last` to have had a note.
    fn hide_textures(
        &self,
        note: &mut Note,
        (source, function): (&dr::Instruction, u32),
        last: Option<&Note>,
    ) {
        let Shader { module, textures, .. } = self.shader;
        if module.functions[function as usize].def_id().is_some_and(|id| textures.library.contains(&id)) {
            (note.file, note.function, note.spirv) =
                last.map_or((0, None, None), |last| (last.file, last.function, last.spirv.clone()));
        }
        if let Some(slot) =
            textures.bounds.get(&source.id()).and_then(|&variable| self.shader.slot_of(variable))
        {
            (note.components, note.variable) = (Some(0), Some(slot as u32));
        }
    }

    /// How to read what an instruction gives or stores.
    fn result(
        &self,
        from: &super::Note,
        instruction: Instruction,
        source: Option<&dr::Instruction>,
    ) -> Scalar {
        let (index, word) = (&self.shader.index, Scalar { bits: 32, signed: false, encoding: None });
        if from.memory.is_some() && !instruction.opcode.accesses() {
            return word;
        }
        let ty = source
            .map(|source| if source.op() == Op::Store { index.type_of(source.arg(1)) } else { source.ty() });
        let declared = ty.and_then(|ty| index.shape(ty)).map(|(scalar, _)| Shapes::scalar(scalar));
        let info = from.value.map(|value| &self.kernel[value]);
        let moves = matches!(instruction.opcode, Opcode::Move | Opcode::Select | Opcode::SingleToHalf);
        match (info.and_then(|info| self.encoding(info)), declared) {
            _ if info.is_some_and(|info| info.ty == ir::Type::Bool) => Scalar { bits: 1, ..word },
            (encoding @ Some(_), _) => Scalar { encoding, ..word },
            (None, Some(Scalar { bits: 32, encoding: Some(_), .. })) => {
                Scalar { encoding: from.memory.map(|memory| self.kernel[memory].encoding.0), ..word }
            }
            (None, Some(declared)) if moves || from.memory.is_some() => declared,
            (None, declared) => Scalar { signed: declared.is_some_and(|scalar| scalar.signed), ..word },
        }
    }
}

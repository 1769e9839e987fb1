//! Adds to a module that has not been checked yet: copies of the library and of functions, types and constants.

use rspirv::binary::Assemble;
use rspirv::dr::{Function, Instruction, Module, ModuleHeader, Operand};
use rspirv::spirv::{Decoration, Op, Word};
use rustc_hash::FxHashMap;

use crate::spirv::InstructionExt;

/// The ids that one copy of the library has in the module.
pub(super) struct Linked {
    names: FxHashMap<String, Word>,
    functions: Vec<Word>,
}

impl Linked {
    pub(super) fn functions(&self) -> impl Iterator<Item = Word> {
        self.functions.iter().copied()
    }
}

/// A function or a variable, by its name in the library.
impl std::ops::Index<&str> for Linked {
    type Output = Word;

    fn index(&self, name: &str) -> &Word {
        &self.names[name]
    }
}

pub(super) struct Linker<'a> {
    pub module: &'a mut Module,
    /// The position of each global in the module.
    globals: FxHashMap<Word, usize>,
    /// The types and constants that are declared only once, by their words.
    unique: FxHashMap<Vec<u32>, Word>,
    /// The library's structs and arrays, which its copies share, by their words.
    aggregates: FxHashMap<Vec<u32>, Word>,
    value_types: FxHashMap<Word, Word>,
}

fn is_aggregate(global: &Instruction) -> bool {
    matches!(global.op(), Op::TypeStruct | Op::TypeArray | Op::TypeRuntimeArray)
}

fn words(global: &Instruction) -> Vec<u32> {
    Instruction { result_id: None, ..global.clone() }.assemble()
}

/// A source's aggregates may differ in their decorations alone, so they are not shared.
fn key(global: &Instruction) -> Option<Vec<u32>> {
    (global.op().is_type() && !is_aggregate(global) || global.op() == Op::Constant).then(|| words(global))
}

fn rename(instruction: &mut Instruction, ids: &FxHashMap<Word, Word>) {
    let operands = instruction.operands.iter_mut().filter_map(Operand::id_ref_any_mut);
    for id in operands.chain(&mut instruction.result_id).chain(&mut instruction.result_type) {
        *id = ids.get(id).copied().unwrap_or(*id);
    }
}

impl<'a> Linker<'a> {
    pub(super) fn new(module: &'a mut Module) -> Self {
        let globals =
            module.types_global_values.iter().enumerate().map(|(n, global)| (global.id(), n)).collect();
        let unique = module
            .types_global_values
            .iter()
            .filter_map(|global| Some((key(global)?, global.id())))
            .collect();
        let value_types =
            module.all_inst_iter().filter_map(|value| value.result_id.zip(value.result_type)).collect();
        Self { module, globals, unique, aggregates: FxHashMap::default(), value_types }
    }

    pub(super) fn global(&self, id: Word) -> Option<&Instruction> {
        self.globals.get(&id).map(|&n| &self.module.types_global_values[n])
    }

    /// 0 for what is no value.
    pub(super) fn type_of(&self, value: Word) -> Word {
        self.value_types.get(&value).copied().unwrap_or(0)
    }

    /// A new id, for a value of this type unless that is 0.
    pub(super) fn fresh(&mut self, ty: Word) -> Word {
        let header = self.module.header.get_or_insert_with(|| ModuleHeader::new(1));
        header.bound += 1;
        self.value_types.insert(header.bound - 1, ty);
        header.bound - 1
    }

    /// Adds a global, or finds its equal.
    pub(super) fn declare(&mut self, op: Op, ty: Option<Word>, operands: Vec<Operand>) -> Word {
        let mut global = Instruction::new(op, ty, None, operands);
        let key = key(&global);
        if let Some(&known) = key.as_ref().and_then(|key| self.unique.get(key)) {
            return known;
        }
        let id = *global.result_id.insert(self.fresh(ty.unwrap_or(0)));
        self.unique.extend(key.map(|key| (key, id)));
        self.globals.insert(id, self.module.types_global_values.len());
        self.module.types_global_values.push(global);
        id
    }

    pub(super) fn decorate(&mut self, id: Word, decoration: Decoration, value: Option<u32>) {
        let operands = [Operand::IdRef(id), decoration.into()].into_iter().chain(value.map(Operand::from));
        self.module.annotations.push(Instruction::new(Op::Decorate, None, None, operands.collect()));
    }

    pub(super) fn bind(&mut self, variable: Word, name: &str, (group, binding): (u32, u32)) {
        self.decorate(variable, Decoration::DescriptorSet, Some(group));
        self.decorate(variable, Decoration::Binding, Some(binding));
        self.module.debug_names.push(Instruction::new(
            Op::Name,
            None,
            None,
            vec![Operand::IdRef(variable), name.into()],
        ));
    }

    /// The results of a function's instructions of one kind.
    pub(super) fn results_of(&self, function: Word, op: Op) -> impl Iterator<Item = Word> {
        let found = self.module.functions.iter().filter(move |other| other.def_id() == Some(function));
        found.flat_map(Function::all_inst_iter).filter(move |code| code.op() == op).map(InstructionExt::id)
    }

    /// Gives every result in some functions a new id, and adds those to `ids`.
    fn renumber(&mut self, functions: &mut [Function], ids: &mut FxHashMap<Word, Word>) {
        for code in functions.iter().flat_map(Function::all_inst_iter).filter(|code| code.result_id.is_some())
        {
            ids.insert(code.id(), self.fresh(ids.get(&code.ty()).copied().unwrap_or(code.ty())));
        }
        functions.iter_mut().flat_map(Function::all_inst_iter_mut).for_each(|code| rename(code, ids));
    }

    /// A function with new ids, which have the names and the decorations of the old.
    pub(super) fn copy(
        &mut self,
        function: &Function,
        notes: &FxHashMap<Word, Vec<Instruction>>,
    ) -> Function {
        let (mut copy, mut ids) = (function.clone(), FxHashMap::default());
        self.renumber(std::slice::from_mut(&mut copy), &mut ids);
        for mut note in function.all_inst_iter().filter_map(|code| notes.get(&code.id())).flatten().cloned() {
            rename(&mut note, &ids);
            if note.op() == Op::Name { &mut self.module.debug_names } else { &mut self.module.annotations }
                .push(note);
        }
        copy
    }

    /// Adds the library, without its names and lines. It shares the block `sizes` with the earlier copies.
    pub(super) fn link(&mut self, mut library: Module, sizes: Option<Word>) -> Linked {
        let is_global = |id| {
            library.types_global_values.iter().any(|global| global.id() == id)
                || library.functions.iter().any(|f| f.def_id() == Some(id))
        };
        let mut names: FxHashMap<String, Word> = (library.debug_names.iter())
            .filter_map(|name| match &name.operands[..] {
                [Operand::IdRef(id), Operand::LiteralString(name)] if is_global(*id) => {
                    Some((name.clone(), *id))
                }
                _ => None,
            })
            .collect();
        if self.module.ext_inst_imports.is_empty() {
            let import =
                Instruction { result_id: Some(self.fresh(0)), ..library.ext_inst_imports[0].clone() };
            self.module.ext_inst_imports.push(import);
        }
        let mut ids = FxHashMap::default();
        ids.insert(library.ext_inst_imports[0].id(), self.module.ext_inst_imports[0].id());
        for mut global in library.types_global_values {
            let old = global.id();
            rename(&mut global, &ids);
            let shared = if old == names["shared_words"] {
                Some(ids[&names["words"]])
            } else {
                sizes.filter(|_| old == names["textures"])
            };
            let shared = shared.or_else(|| self.aggregates.get(&words(&global)).copied());
            let new = shared
                .unwrap_or_else(|| self.declare(global.op(), global.result_type, global.operands.clone()));
            ids.insert(old, new);
            if is_aggregate(&global) && self.aggregates.insert(words(&global), new).is_none() {
                for mut layout in library.annotations.extract_if(.., |note| note.arg(0) == old) {
                    rename(&mut layout, &ids);
                    self.module.annotations.push(layout);
                }
            }
        }
        for block in library.functions.iter_mut().flat_map(|function| &mut function.blocks) {
            block.instructions.retain(|code| !matches!(code.op(), Op::Line | Op::NoLine));
        }
        self.renumber(&mut library.functions, &mut ids);
        names.values_mut().for_each(|id| *id = ids[id]);
        let functions = library.functions.iter().filter_map(Function::def_id).collect();
        self.module.functions.append(&mut library.functions);
        Linked { names, functions }
    }
}

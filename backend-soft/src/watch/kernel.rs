//! A kernel's program beside its map, and the questions that watchers ask of the two.

use std::collections::HashMap;
use std::string::String;
use std::vec::Vec;
use std::{format, vec};

use kernlet_core::bytecode::map::{File, Home, Map, Member, Note, Scalar, Shape, Variable};
use kernlet_core::bytecode::{Access, Header, Instruction, Lines, Memory, Opcode, Program, Register};
use kernlet_core::package::{Form, Interface, PackageError};
use kernlet_core::{Package, Result};

use super::Site;

/// A program that can be traced back to its source.
#[derive(Debug)]
pub struct Mapped {
    /// The name of its entry point.
    pub name: String,
    /// Invocations along each axis of a workgroup.
    pub workgroup_size: [u32; 3],
    /// Its needs.
    pub header: Header,
    /// Its instructions.
    pub code: Vec<Instruction>,
    /// What they stand for.
    pub map: Map,
    /// Its sources.
    pub files: Vec<File>,
    /// The package had no map. The program is the optimised one, and only bindings have names.
    pub optimised: bool,
    constants: Vec<u32>,
    accesses: Vec<Access>,
    /// The variable and the offset in it that a register holds.
    named: HashMap<Register, (usize, u32)>,
}

impl Mapped {
    pub(super) fn new(package: &Package<'_>, form: &Form<'_>) -> Result<Self> {
        let (debug, interface) = (package.debug().unwrap_or_default(), package.interface());
        let (stored, bad) =
            (Map::find(debug, form.kind), PackageError::BadForm { form: form.kind, offset: 0 });
        let map = stored.map_or_else(|| outline(&interface, form, Lines::find(debug, form.kind)), Map::parse);
        let map = map.ok_or(bad)?;
        let program = Program::parse(&map.code).ok_or(bad)?;
        let parts = map.variables.iter().enumerate().flat_map(|(n, variable)| {
            variable.parts.iter().map(move |part| (Register(part.register), (n, part.offset)))
        });
        Ok(Self {
            name: interface.name().into(),
            workgroup_size: interface.workgroup_size(),
            header: program.header,
            code: program.code.iter().map(Instruction::decode).collect::<Option<_>>().ok_or(bad)?,
            constants: program.constants.iter().copied().map(u32::from_le_bytes).collect(),
            accesses: program.accesses.iter().map(Access::decode).collect(),
            named: parts.collect(),
            files: File::all(debug),
            optimised: stored.is_none(),
            map,
        })
    }

    /// The invocations in one of its workgroups.
    pub fn invocations(&self) -> u32 {
        self.workgroup_size.into_iter().fold(1, u32::saturating_mul)
    }

    /// What a register holds, if it is a constant.
    pub fn constant(&self, register: Register) -> Option<u32> {
        self.constants.get(usize::from(register.0)).copied()
    }

    /// The record of a load, a store or an atomic.
    #[inline]
    pub fn access(&self, instruction: Instruction) -> Option<&Access> {
        self.accesses.get(usize::from(instruction.c.0)).filter(|_| instruction.opcode.accesses())
    }

    /// Where an instruction came from.
    pub fn site(&self, at: usize) -> Site {
        let note = &self.map.notes[at];
        let (line, file) = (Some(note.line).filter(|&line| line != 0), self.files.get(note.file as usize));
        let text = line.zip(file).and_then(|(line, file)| file.text.lines().nth(line as usize - 1));
        let file = line.and(file).map(|file| file.name.clone());
        Site { position: at as u32, file, line, text: text.map(Into::into), spirv: note.spirv.clone() }
    }

    /// For each instruction, the first that shares its line, or its SPIR-V instruction if it has no line.
    pub fn lines(&self) -> Vec<usize> {
        let mut first = HashMap::new();
        let keys = self.map.notes.iter().enumerate().map(|(at, note)| match (note.line, &note.spirv) {
            (0, None) => (at, 0, None),
            (0, Some(spirv)) => (0, 0, Some(spirv)),
            (line, _) => (note.file as usize, line, None),
        });
        keys.enumerate().map(|(at, key)| *first.entry(key).or_insert(at)).collect()
    }

    /// The variable that a register holds a scalar of, and that scalar's offset in it.
    pub fn held(&self, register: Register) -> Option<(&Variable, u32)> {
        self.named.get(&register).map(|&(variable, offset)| (&self.map.variables[variable], offset))
    }

    /// The variable whose memory an instruction accesses or indexes.
    pub fn accessed(&self, at: usize) -> Option<&Variable> {
        self.map.notes[at].variable.map(|variable| &self.map.variables[variable as usize])
    }

    /// The variable that the line of an instruction goes on to write.
    pub(crate) fn destination(&self, at: usize) -> Option<&Variable> {
        let rest = (at..self.code.len()).take_while(|&n| self.map.notes[n].line == self.map.notes[at].line);
        rest.map(|n| (n, self.code[n])).find_map(|(n, instruction)| match instruction.opcode {
            Opcode::Store => self.accessed(n),
            opcode => self.held(instruction.d).filter(|_| opcode.writes()).map(|(variable, _)| variable),
        })
    }

    /// The scalar at an offset in a variable's memory or registers, as the source would write it.
    pub fn path(&self, variable: &Variable, offset: u32) -> String {
        let mut offset = offset.saturating_sub(variable.home.as_ref().map_or(0, |home| home.offset));
        let (mut path, mut shape) = (variable.name.clone(), &self.map.shapes[variable.shape as usize]);
        while let Some(member) = shape.members.iter().filter(|m| m.offset <= offset).max_by_key(|m| m.offset)
        {
            offset -= member.offset;
            let inner = &self.map.shapes[member.shape as usize];
            // The columns of a row-major matrix interleave.
            let rest = if inner.stride > shape.stride { offset % inner.stride } else { offset };
            let index = rest.checked_div(shape.stride);
            path += &match index {
                Some(index @ 0..4) if shape.vector => format!(".{}", ["x", "y", "z", "w"][index as usize]),
                Some(index) => format!("[{index}]"),
                None => format!(".{}", member.name),
            };
            (offset, shape) = (offset - index.unwrap_or(0) * shape.stride, inner);
        }
        path
    }
}

/// What can be said of an optimised program: its memories are arrays of words, and barriers order them all.
fn outline(interface: &Interface<'_>, form: &Form<'_>, lines: Lines<'_>) -> Option<Map> {
    let program = Program::parse(form.bytes)?;
    let word = Scalar { bits: 32, ..Scalar::default() };
    let shapes = vec![
        Shape { scalar: Some(word.clone()), ..Shape::default() },
        Shape { members: vec![Member::default()], stride: 4, ..Shape::default() },
    ];
    let bindings = interface.bindings().zip(0..).map(|(binding, slot)| match binding.name() {
        "" => (Memory::Binding(slot), format!("binding {}", binding.binding), 0),
        name => (Memory::Binding(slot), name.into(), 0),
    });
    let shared = (Memory::Workgroup, "workgroup".into(), program.header.shared.saturating_mul(4));
    let (memories, variables): (Vec<_>, _) = (bindings.chain([shared]))
        .map(|(memory, name, size)| {
            let home = Some(Home { memory: memory.code(), size, ..Home::default() });
            (memory, Variable { name, shape: 1, home, ..Variable::default() })
        })
        .unzip();
    let note = |(at, bytes)| {
        let instruction = Instruction::decode(bytes)?;
        let access = program.access(instruction).filter(|_| instruction.opcode.accesses());
        let variable = access.and_then(|access| memories.iter().position(|&memory| memory == access.memory));
        Some(Note {
            line: lines.line(at),
            variable: variable.map(|variable| variable as u32),
            result: word.clone(),
            orders_workgroup: true,
            orders_storage: true,
            ..Note::default()
        })
    };
    let notes = program.code.iter().enumerate().map(note).collect::<Option<_>>()?;
    Some(Map { code: form.bytes.into(), notes, variables, shapes, ..Map::default() })
}

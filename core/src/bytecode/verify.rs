//! Proves, once, everything that the interpreter relies on to stay inside its memory.
//!
//! A program that passes may compute nonsense or never end. In the scratch memory it may see what earlier kernels left.

use super::{Access, Atomic, Comparison, Grouping, Header, Instruction, Memory, Opcode, Program, Register};
use crate::package::{Binding, Form, Interface, PackageError};

/// Checks a bytecode form against its package's interface.
///
/// After this, every register, jump and access record that an instruction names exists; the first element of
/// every access lies in its memory, given bindings of their least size; only bindings that the interface
/// declares written are written; and [`Form::scratch`] is enough.
pub fn verify(form: &Form<'_>, interface: &Interface<'_>) -> Result<(), PackageError> {
    let bad = |offset| PackageError::BadForm { form: form.kind, offset };
    let program = Program::parse(form.bytes).ok_or(bad(0))?;
    let [x, y, z] = interface.workgroup_size();
    if !is_sound(&program.header, x.saturating_mul(y).saturating_mul(z), form.scratch) {
        return Err(bad(0));
    }
    let verifier = Verifier { program: &program, interface };
    for (at, bytes) in program.code.iter().enumerate() {
        if !Instruction::decode(bytes).is_some_and(|instruction| verifier.allows(at, instruction)) {
            return Err(bad(form.bytes.len() - (program.code.len() - at) * Instruction::BYTES));
        }
    }
    Ok(())
}

fn is_sound(header: &Header, invocations: u32, scratch: u32) -> bool {
    (1..=Register::VECTOR).contains(&header.scalars)
        && header.instructions != 0
        && header.tables < 1 << 30
        && header.vectors <= Header::MAX_VECTORS
        && header.constants <= header.scalars
        && header.kept <= header.vectors
        && (header.grouping != Grouping::Merged || header.shared == 0 && !header.has_subgroups())
        && (1..=1 << 15).contains(&invocations)
        && (header.scratch(invocations)..u32::MAX).contains(&scratch)
}

struct Verifier<'a> {
    program: &'a Program<'a>,
    interface: &'a Interface<'a>,
}

impl Verifier<'_> {
    fn allows(&self, at: usize, instruction: Instruction) -> bool {
        let Instruction { opcode, d, a, b, c, .. } = instruction;
        let header = &self.program.header;
        let uniform = opcode.writes() && !d.is_vector();
        let source = |index: usize, register: Register| {
            if index < opcode.sources() {
                self.exists(register) && !(uniform && register.is_vector())
            } else {
                register.0 == 0
            }
        };
        let target = if opcode.writes() { self.exists(d) && d.0 >= header.constants } else { d.0 == 0 };
        let third = match opcode {
            _ if opcode.jumps() => c.0 <= header.instructions,
            _ if opcode.accesses() => {
                self.program.access(instruction).is_some_and(|x| self.may(instruction, &x))
            }
            _ => source(2, c),
        };
        let variant = instruction.variant();
        let particular = match opcode {
            // Lanes wait only ahead of those that run.
            Opcode::Branch => variant <= 1 && usize::from(c.0) > at,
            Opcode::BranchCompare => Comparison::new(variant).is_some() && !a.is_vector() && !b.is_vector(),
            Opcode::Barrier => variant == 0 && header.grouping == Grouping::Barriers,
            Opcode::Load => variant <= 1,
            Opcode::Atomic => Atomic::new(variant).is_some() && !uniform,
            Opcode::Position => variant == 0 && !uniform,
            Opcode::Group | Opcode::GroupCount => variant < 3,
            Opcode::Size => self.binding(variant).is_some(),
            Opcode::Recode => variant == 0 && !b.is_vector() && !c.is_vector(),
            #[cfg(feature = "std")]
            Opcode::Fence => variant <= u8::from(header.subgroups),
            #[cfg(feature = "std")]
            Opcode::Subgroup => super::Subgroup::new(variant)
                .is_some_and(|kind| header.subgroups && (!uniform || kind == super::Subgroup::Size)),
            _ => variant == 0,
        };
        target
            && source(0, a)
            && source(1, b)
            && third
            && particular
            && (d.is_vector() || !instruction.is_masked())
    }

    fn may(&self, instruction: Instruction, access: &Access) -> bool {
        let header = &self.program.header;
        let (opcode, variant) = (instruction.opcode, instruction.variant());
        let atomic = opcode == Opcode::Atomic;
        let writes = opcode == Opcode::Store || (atomic && variant != Atomic::Load as u8);
        let whole = access.width == 4;
        let plain = whole && (opcode != Opcode::Load || variant == 0);
        let size = match access.memory {
            Memory::Binding(slot) => match self.binding(slot) {
                Some(binding) if !writes || binding.access.contains(crate::Access::WRITE) => binding.min_size,
                _ => 0,
            },
            Memory::Workgroup if plain => header.shared.saturating_mul(4),
            Memory::Private if plain && !atomic && (writes || instruction.d.is_vector()) => {
                header.private.saturating_mul(4)
            }
            Memory::Tables if plain && opcode == Opcode::Load => header.tables.saturating_mul(4),
            _ => 0,
        };
        let width = u32::from(access.width);
        (whole || (matches!(width, 1 | 2) && !atomic))
            && (access.offset | access.stride) & (width - 1) == 0
            && access.stride != 0
            && access.offset.checked_add(width).is_some_and(|end| end <= size)
            && access.addend.0 < header.scalars
            && access.length.0 < header.scalars
            && self.exists(access.expected)
    }

    fn exists(&self, register: Register) -> bool {
        let header = &self.program.header;
        register.index() < usize::from(if register.is_vector() { header.vectors } else { header.scalars })
    }

    fn binding(&self, slot: u8) -> Option<Binding<'_>> {
        self.interface.bindings().nth(slot.into())
    }
}

//! Shows bytecode as text.

use kernlet_core::bytecode::{
    Atomic, Comparison, Header, Instruction, Memory, Opcode, Program, Register, Subgroup,
};

/// Disassembles a bytecode form, one instruction to a line. `None` if it is malformed.
///
/// Vectors are `v0`, `v1`, …, scalars are `s0`, `s1`, …, constants show their bits, and `?=` is a masked write.
pub fn listing(bytes: &[u8]) -> Option<String> {
    let program = Program::parse(bytes)?;
    let Header { grouping, scalars, vectors, kept, shared, private, tables, .. } = program.header;
    let mut text = format!(
        "; {grouping:?}: {scalars} scalars, {vectors} vectors ({kept} kept); \
         {shared} workgroup, {private} private and {tables} table words\n"
    );
    for (at, bytes) in program.code.iter().enumerate() {
        text += &format!("{at:4}  {}\n", line(&program, Instruction::decode(bytes)?)?);
    }
    Some(text)
}

fn line(program: &Program<'_>, instruction: Instruction) -> Option<String> {
    let Instruction { opcode, d, a, b, c, .. } = instruction;
    let name = |register: Register| match program.constants.get(usize::from(register.0)) {
        Some(&bits) if u32::from_le_bytes(bits) < 1 << 12 => u32::from_le_bytes(bits).to_string(),
        Some(&bits) => format!("{:#x}", u32::from_le_bytes(bits)),
        None => format!("{}{}", if register.is_vector() { 'v' } else { 's' }, register.index()),
    };
    let variant = match (opcode, instruction.variant()) {
        (Opcode::Branch, 1) => ".Unless".into(),
        (Opcode::Fence, 1) => ".Subgroup".into(),
        (Opcode::Subgroup, variant) => format!(".{:?}", Subgroup::new(variant)?),
        (Opcode::Load, 1) => ".Decode".into(),
        (Opcode::BranchCompare, variant) => format!(".{:?}", Comparison::new(variant)?),
        (Opcode::Atomic, variant) => format!(".{:?}", Atomic::new(variant)?),
        (Opcode::Group | Opcode::GroupCount | Opcode::Size, variant) => format!(".{variant}"),
        _ => String::new(),
    };
    let mut operands: Vec<_> = [a, b, c].into_iter().take(opcode.sources()).map(name).collect();
    if opcode.jumps() {
        operands.push(format!("to {}", c.0));
    }
    if opcode.accesses() {
        let access = program.access(instruction)?;
        let memory = match access.memory {
            Memory::Binding(slot) => format!("slot{slot}"),
            memory => format!("{memory:?}").to_lowercase(),
        };
        let part =
            |sign, register| Some(format!(" {sign} {}", name(register))).filter(|_| name(register) != "0");
        let [addend, length] =
            [part('+', access.addend), part('<', access.length)].map(Option::unwrap_or_default);
        let (offset, stride, bits) = (access.offset, access.stride, u32::from(access.width) * 8);
        operands[0] = format!("{memory}.{bits}[{offset} + {stride} * ({}{addend}{length})]", name(a));
        if opcode == Opcode::Atomic && instruction.variant() == Atomic::CompareExchange as u8 {
            operands.push(format!("if {}", name(access.expected)));
        }
    }
    let sign = if instruction.is_masked() { "?=" } else { "=" };
    let result = if opcode.writes() { format!("{} {sign} ", name(d)) } else { String::new() };
    Some(format!("{result}{opcode:?}{variant} {}", operands.join(", ")).trim_end().into())
}

//! Writes a program's bytes.

use std::collections::HashMap;

use kernlet_core::bytecode::{Access, Header, Instruction, Opcode, Register};

use super::code::{Code, Reg};
use super::{Bytecode, fit, registers};
use crate::error::Result;

pub(super) fn assemble(mut code: Code, invocations: u32) -> Result<Bytecode> {
    if code.steps.is_empty() {
        // A program has an instruction, so that every batch uses some of its slice.
        code.push(Opcode::Jump, 0, &[]).target = Some(1);
    }
    let instructions = fit(code.steps.len() as u64, u16::MAX.into(), "instructions")?;
    let assignment = registers::assign(&code)?;
    let real = |register: Reg| assignment.registers[register.0].unwrap_or_default();

    let (mut numbers, mut records, mut text) = (HashMap::new(), Vec::new(), Vec::new());
    for (step, &masked) in code.steps.iter().zip(&assignment.masked) {
        let [a, b, mut c] = [0, 1, 2].map(|n| step.sources.get(n).copied().map(real).unwrap_or_default());
        if let Some(target) = step.target {
            c = Register(target as u16);
        }
        if let Some(place) = step.place {
            let access = Access {
                memory: place.memory,
                width: place.width,
                addend: real(place.addend),
                length: real(place.length),
                expected: real(place.expected),
                offset: place.offset,
                stride: place.stride,
            };
            let next = Register(numbers.len() as u16);
            c = *numbers.entry(access).or_insert_with(|| {
                records.extend(access.encode());
                next
            });
        }
        let d = step.result.map(real).unwrap_or_default();
        let mode = step.variant | if masked && d.is_vector() { Instruction::MASKED } else { 0 };
        text.extend(Instruction { opcode: step.opcode, mode, d, a, b, c }.encode());
    }

    let header = Header {
        scalars: assignment.scalars,
        vectors: assignment.vectors,
        kept: assignment.kept,
        constants: assignment.constants.len() as u16,
        accesses: numbers.len() as u16,
        instructions,
        ..code.header
    };
    let words = assignment.constants.iter().chain(&code.tables).flat_map(|word| word.to_le_bytes());
    Ok(Bytecode {
        bytes: header.encode().chain(words).chain(records).chain(text).collect(),
        scratch: header.scratch(invocations),
        notes: code.steps.iter().map(|step| step.note).collect(),
        registers: code.values.iter().map(|register| assignment.registers[(*register)?.0]).collect(),
        offsets: code.offsets,
        misfits: code.misfits,
    })
}

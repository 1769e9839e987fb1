//! Finds divisions by zero, and the operations that first make a NaN or an infinity.

use std::format;
use std::vec::Vec;

use kernlet_core::bytecode::Opcode::{self, *};

use super::tally::Tally;
use super::{Executed, Problem};
use crate::watch::Values;

/// The sources of a step, which its result may have overwritten.
#[derive(Default)]
pub(super) struct Operands(Vec<u32>);

impl Operands {
    /// Call it before the step runs.
    #[inline]
    pub(super) fn keep(&mut self, step: &Executed<'_>) {
        if step.sources().any(|source| source == step.instruction.d) {
            self.0.clear();
            self.0.extend_from_slice(step.lanes.values(step.instruction.d).0);
        }
    }

    /// What the sources held.
    pub(super) fn of<'a>(&'a self, step: &Executed<'a>) -> [Values<'a>; 3] {
        let mut sources = step.sources();
        [(); 3].map(|()| match sources.next() {
            Some(source) if source == step.instruction.d => Values(&self.0),
            Some(source) => step.lanes.values(source),
            None => Values(&[]),
        })
    }
}

/// Whether an operation can give a NaN or an infinity for finite floats.
pub(super) fn can_overflow(opcode: Opcode) -> bool {
    matches!(opcode, FMulAdd | FAdd | FSub | FMul | FDiv | FRem | Pow | Sqrt | InverseSqrt | SingleToHalf)
        || matches!(opcode, Exp | Exp2 | Log | Log2 | Tan | Asin | Acos | Sinh | Cosh | Acosh | Atanh)
}

/// Call it before a division or a remainder runs.
pub(super) fn check_divisor(step: &Executed<'_>, tally: &mut Tally) {
    let divisors = step.lanes.values(step.instruction.b);
    if divisors.any(step.lanes.waits(), |divisor| divisor == 0) {
        for lane in step.lanes.active().filter(|&lane| divisors.at(lane) == 0) {
            tally.add(step.at, "division_by_zero", step.lanes.number(lane), || Problem::DivisionByZero);
        }
    }
}

/// Call it after an operation on IEEE floats has run.
#[inline]
pub(super) fn check_finite(step: &Executed<'_>, operands: &Operands, tally: &mut Tally) {
    let (opcode, results) = (step.instruction.opcode, step.lanes.values(step.instruction.d));
    let exponent = if opcode == SingleToHalf { 0x7c00 } else { f32::INFINITY.to_bits() };
    if !results.any(step.lanes.waits(), |bits| bits & exponent == exponent) {
        return;
    }
    let sources = operands.of(step);
    for lane in step.lanes.active().filter(|&lane| results.at(lane) & exponent == exponent) {
        let operands = sources.map(|source| f32::from_bits(source.at(lane)));
        if operands.iter().all(|operand| operand.is_finite()) {
            let nan = f32::from_bits(results.at(lane)).is_nan();
            tally.add(step.at, "not_finite", step.lanes.number(lane), || not_finite(opcode, operands, nan));
        }
    }
}

pub(super) fn not_finite(opcode: Opcode, operands: [f32; 3], nan: bool) -> Problem {
    Problem::NotFinite {
        operation: format!("{opcode:?}"),
        operands: operands[..opcode.sources()].into(),
        nan,
    }
}

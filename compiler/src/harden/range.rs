//! Bounds the values of integers, so that guards which can never act are left out.
//!
//! One pass in program order that ignores conditions, and knows nothing of phis, parameters or memory.

use rspirv::dr::Instruction;
use rspirv::spirv::{BuiltIn, GlslStd450Op as Glsl, Op, Word};
use rustc_hash::FxHashMap;

use crate::shader::Shader;
use crate::spirv::{Index, InstructionExt};
use crate::value::Scalar;

/// The least and greatest value of an integer's bits, read as unsigned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Range {
    pub min: u64,
    pub max: u64,
}

impl Range {
    const fn up_to(max: u64) -> Self {
        Self { min: 0, max }
    }

    fn hull(self, other: Self) -> Self {
        Self { min: self.min.min(other.min), max: self.max.max(other.max) }
    }
}

/// The range of each component of a value. A pointer to a built-in has the ranges of what it points at.
pub(super) struct Ranges(FxHashMap<Word, Vec<Range>>);

impl Ranges {
    pub(super) fn new(shader: &Shader) -> Self {
        let below = |len: u32| Range::up_to(u64::from(len) - 1);
        let known = |global: &Instruction| {
            let id = global.id();
            let ranges = match shader.index.built_in(id).filter(|_| global.op() == Op::Variable) {
                Some(BuiltIn::LocalInvocationId) => shader.workgroup_size.map(below).to_vec(),
                Some(BuiltIn::LocalInvocationIndex) => vec![below(shader.workgroup_size.iter().product())],
                _ => shader
                    .index
                    .components(id)?
                    .into_iter()
                    .map(|bits| Range { min: bits, max: bits })
                    .collect(),
            };
            Some((id, ranges))
        };
        Self(shader.module.types_global_values.iter().filter_map(known).collect())
    }

    fn lanes(&self, index: &Index, value: Word) -> Option<Vec<Range>> {
        let (Scalar::Int { bits, .. }, len) = index.shape(index.type_of(value))? else { return None };
        Some(
            self.0
                .get(&value)
                .cloned()
                .unwrap_or_else(|| vec![Range::up_to(u64::MAX >> (64 - bits)); len as usize]),
        )
    }

    /// A range that holds every component of `value`.
    pub(super) fn of(&self, index: &Index, value: Word) -> Range {
        self.lanes(index, value).into_iter().flatten().reduce(Range::hull).unwrap_or(Range::up_to(u64::MAX))
    }

    /// Works out the range that `instruction` has once it is guarded.
    pub(super) fn note(&mut self, index: &Index, instruction: &Instruction) {
        if let Some(ranges) = self.work_out(index, instruction) {
            self.0.insert(instruction.id(), ranges);
        }
    }

    fn work_out(&self, index: &Index, instruction: &Instruction) -> Option<Vec<Range>> {
        let lanes = |n| self.lanes(index, instruction.arg(n));
        let known = || self.0.get(&instruction.arg(0));
        if matches!(instruction.op(), Op::AccessChain | Op::InBoundsAccessChain) {
            return Some(vec![*known()?.get(usize::try_from(index.integer(instruction.arg(1))?).ok()?)?]);
        }
        let (Scalar::Int { bits, .. }, len) = index.shape(instruction.ty())? else { return None };
        let pairwise = |a: Vec<Range>, b: Vec<Range>, each: &dyn Fn(Range, Range) -> Option<Range>| {
            a.into_iter().zip(b).map(|(a, b)| each(a, b)).collect()
        };
        match instruction.op() {
            Op::Load | Op::CopyObject => known().cloned(),
            Op::Bitcast => lanes(0).filter(|ranges| ranges.len() == len as usize),
            Op::CompositeExtract => Some(vec![*known()?.get(instruction.literal(1)? as usize)?]),
            Op::CompositeConstruct => {
                Some((0..instruction.operands.len()).map(lanes).collect::<Option<Vec<_>>>()?.concat())
            }
            Op::VectorShuffle => {
                let both = [lanes(0)?, lanes(1)?].concat();
                (2..instruction.operands.len())
                    .map(|n| both.get(instruction.literal(n)? as usize).copied())
                    .collect()
            }
            Op::Select => pairwise(lanes(1)?, lanes(2)?, &|a, b| Some(a.hull(b))),
            Op::ExtInst => pairwise(lanes(2)?, lanes(3)?, &|a, b| extreme(instruction.glsl()?, a, b, bits)),
            op => pairwise(lanes(0)?, lanes(1)?, &|a, b| binary(op, a, b, bits)),
        }
    }
}

/// The largest value of `bits` bits that is not negative.
pub(super) const fn signed_max(bits: u32) -> u64 {
    u64::MAX >> (65 - bits)
}

fn binary(op: Op, a: Range, b: Range, bits: u32) -> Option<Range> {
    let (a_positive, b_positive) = (a.max <= signed_max(bits), b.max <= signed_max(bits));
    let counts = if b.max < bits.into() { b } else { Range::up_to(u64::from(bits) - 1) };
    let range = match op {
        Op::IAdd => Range { min: a.min.checked_add(b.min)?, max: a.max.checked_add(b.max)? },
        Op::ISub => Range { min: a.min.checked_sub(b.max)?, max: a.max - b.min },
        Op::IMul => Range { min: a.min.checked_mul(b.min)?, max: a.max.checked_mul(b.max)? },
        Op::UDiv => Range { min: a.min / b.max.max(1), max: a.max / b.min.max(1) },
        Op::UMod => Range::up_to(a.max.min(b.max.max(1) - 1)),
        Op::SDiv if a_positive && b_positive => return binary(Op::UDiv, a, b, bits),
        Op::SRem | Op::SMod if a_positive && b_positive => return binary(Op::UMod, a, b, bits),
        Op::SMod if b_positive => Range::up_to(b.max.max(1) - 1),
        Op::BitwiseAnd => Range::up_to(a.max.min(b.max)),
        Op::BitwiseOr | Op::BitwiseXor => {
            Range::up_to(u64::MAX.unbounded_shr((a.max | b.max).leading_zeros()))
        }
        Op::ShiftLeftLogical => {
            return binary(Op::IMul, a, Range { min: 1 << counts.min, max: 1 << counts.max }, bits);
        }
        Op::ShiftRightLogical => Range { min: a.min >> counts.max, max: a.max >> counts.min },
        Op::ShiftRightArithmetic if a_positive => return binary(Op::ShiftRightLogical, a, b, bits),
        _ => return None,
    };
    (range.max <= u64::MAX >> (64 - bits)).then_some(range)
}

fn extreme(op: Glsl, a: Range, b: Range, bits: u32) -> Option<Range> {
    let positive = [a, b].map(|range| range.max <= signed_max(bits));
    Some(match (op, positive) {
        (Glsl::UMin, _) | (Glsl::SMin, [true, true]) => {
            Range { min: a.min.min(b.min), max: a.max.min(b.max) }
        }
        (Glsl::UMax, _) | (Glsl::SMax, [true, true]) => {
            Range { min: a.min.max(b.min), max: a.max.max(b.max) }
        }
        (Glsl::SMax, [true, _] | [_, true]) => Range::up_to(signed_max(bits)),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::spirv::evaluate;

    #[test]
    fn a_range_holds_every_value_that_the_operation_can_give() {
        use Op::*;
        let ops = [IAdd, ISub, IMul, UDiv, UMod, SDiv, SRem, SMod, BitwiseAnd, BitwiseOr, BitwiseXor];
        let ops = [&ops[..], &[ShiftLeftLogical, ShiftRightLogical, ShiftRightArithmetic]].concat();
        let mut random = fastrand::Rng::with_seed(1);
        let mut range = || {
            let [a, b] = [(); 2].map(|()| random.u64(..256) >> random.u32(..8));
            Range { min: a.min(b), max: a.max(b) }
        };
        let mut narrowed = 0;
        for _ in 0..200 {
            let (a, b) = (range(), range());
            let pairs = || (a.min..=a.max).flat_map(|x| (b.min..=b.max).map(move |y| (x, y)));
            for &op in &ops {
                let Some(result) = binary(op, a, b, 8) else { continue };
                narrowed += usize::from(result.max < 255);
                let holds = |(x, y)| {
                    (result.min..=result.max).contains(&(evaluate(op, &[x, y], 8, 8).unwrap() & 255))
                };
                assert!(pairs().all(holds), "{op:?} of {a:?} and {b:?} is not in {result:?}");
            }
            for op in [Glsl::UMin, Glsl::UMax, Glsl::SMin, Glsl::SMax] {
                let Some(result) = extreme(op, a, b, 8) else { continue };
                let value = |(x, y): (u64, u64)| match op {
                    Glsl::UMin => x.min(y),
                    Glsl::UMax => x.max(y),
                    Glsl::SMin => u64::from((x as i8).min(y as i8) as u8),
                    _ => u64::from((x as i8).max(y as i8) as u8),
                };
                assert!(pairs().map(value).all(|value| (result.min..=result.max).contains(&value)), "{op:?}");
            }
        }
        assert!(narrowed > 1000, "{narrowed}");
    }
}

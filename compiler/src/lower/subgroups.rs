//! Subgroup instructions and built-ins, all in terms of ballots and shuffles.

use rspirv::dr::{Instruction, Operand};
use rspirv::spirv::{BuiltIn, GroupOperation, Op, Scope, Word};

use super::Lowering;
use super::values::Sign::{Signed, Unsigned};
use super::values::misfit;
use crate::error::Result;
use crate::ir::Binary::{self, *};
use crate::ir::{self, Builder, Builtin, Lanes, Stmt, StmtKind, Subgroup, Type, Unary, Value};
use crate::spirv::{InstructionExt, malformed};

/// A bit for each lane of the largest subgroup.
type Mask = [Value; 4];

/// The position that is found in an empty mask.
const NONE: u32 = u32::MAX;

/// What a reduction or a scan combines its values with.
fn operation(op: Op) -> Option<Binary> {
    Some(match op {
        Op::GroupNonUniformIAdd => Add,
        Op::GroupNonUniformIMul => Mul,
        Op::GroupNonUniformUMin => UMin,
        Op::GroupNonUniformUMax => UMax,
        Op::GroupNonUniformSMin => SMin,
        Op::GroupNonUniformSMax => SMax,
        Op::GroupNonUniformFAdd => FAdd,
        Op::GroupNonUniformFMul => FMul,
        Op::GroupNonUniformFMin => FMin,
        Op::GroupNonUniformFMax => FMax,
        Op::GroupNonUniformBitwiseAnd | Op::GroupNonUniformLogicalAnd => And,
        Op::GroupNonUniformBitwiseOr | Op::GroupNonUniformLogicalOr => Or,
        Op::GroupNonUniformBitwiseXor | Op::GroupNonUniformLogicalXor => Xor,
        _ => return None,
    })
}

/// The bits of the value of `bits` bits that `op` leaves every other as it is.
fn identity(op: Binary, bits: u32) -> u64 {
    let (ones, float) = (u64::MAX >> (64 - bits), |number: f32| number.to_bits().into());
    match op {
        Mul => 1,
        And | UMin => ones,
        SMin => ones >> 1,
        SMax => !(ones >> 1),
        FMul => float(1.0),
        FMin => float(f32::INFINITY),
        FMax => float(f32::NEG_INFINITY),
        _ => 0,
    }
}

fn lanes_of(instruction: &Instruction) -> Lanes {
    match instruction.operands.get(1) {
        Some(Operand::GroupOperation(GroupOperation::InclusiveScan)) => Lanes::Inclusive,
        Some(Operand::GroupOperation(GroupOperation::ExclusiveScan)) => Lanes::Exclusive,
        _ => Lanes::All,
    }
}

impl Builder {
    fn builtin(&mut self, builtin: Builtin) -> Value {
        self.op(Type::Word, ir::Op::Builtin(builtin))
    }

    fn ballot(&mut self, condition: Value) -> Mask {
        [0, 1, 2, 3].map(|word| self.op(Type::Word, ir::Op::Subgroup(Subgroup::Ballot(word, condition))))
    }

    fn active(&mut self) -> Mask {
        let always = self.bool(true);
        self.ballot(always)
    }

    fn in_any(&mut self, condition: Value) -> Value {
        let votes = self.ballot(condition);
        let any = self.reduce(Or, &votes);
        self.with_word(Ne, any, 0)
    }

    fn in_all(&mut self, condition: Value) -> Value {
        let fails = self.unary(Unary::Not, condition);
        let any = self.in_any(fails);
        self.unary(Unary::Not, any)
    }

    fn shuffle(&mut self, values: &[Value], lane: Value) -> Vec<Value> {
        let each = |&value: &Value| match self.kernel[value].ty {
            Type::Bool => {
                let [no, yes] = [0, 1].map(|bits| self.word(bits));
                let word = self.select(value, yes, no);
                let word = self.op(Type::Word, ir::Op::Subgroup(Subgroup::Shuffle(word, lane)));
                self.binary(Ne, word, no)
            }
            ty => self.op(ty, ir::Op::Subgroup(Subgroup::Shuffle(value, lane))),
        };
        values.iter().map(each).collect()
    }

    /// The bits of a mask from lane `start` to before lane `end`.
    fn between(&mut self, mask: Mask, start: Value, end: Value) -> Mask {
        let [before, within]: [Mask; 2] = [start, end].map(|count| self.ones_below(count));
        [0, 1, 2, 3].map(|n| {
            let after = self.unary(Unary::Not, before[n]);
            self.reduce(And, &[mask[n], after, within[n]])
        })
    }

    fn has_bit(&mut self, mask: Mask, lane: Value) -> Value {
        let next = self.with_word(Add, lane, 1);
        let bit = self.between(mask, lane, next);
        let bit = self.reduce(Or, &bit);
        self.with_word(Ne, bit, 0)
    }

    /// `x OP y` for each component, which has one word or two.
    fn combine(&mut self, op: Binary, words: usize, x: &[Value], y: &[Value]) -> Vec<Value> {
        let each = |(x, y): (&[Value], &[Value])| match (x, y, op) {
            (&[a, b], &[c, d], _) => self.on_pairs(op, [a, b], [c, d]).into(),
            (_, _, FMin | FMax) => vec![self.ignoring_nan(op, x[0], y[0])],
            _ => vec![self.binary(op, x[0], y[0])],
        };
        x.chunks(words).zip(y.chunks(words)).flat_map(each).collect()
    }
}

impl Lowering<'_> {
    fn lane(&mut self) -> Value {
        if self.options.driver_subgroups {
            return self.b.builtin(Builtin::SubgroupLane);
        }
        let (index, size) = (self.b.builtin(Builtin::LocalIndex), self.b.builtin(Builtin::SubgroupSize));
        let last = self.b.with_word(Sub, size, 1);
        self.b.binary(And, index, last)
    }

    pub(super) fn subgroup_built_in(&mut self, built_in: BuiltIn) -> Result<Vec<Value>> {
        let (lane, is_drivers, b) = (self.lane(), self.options.driver_subgroups, &mut self.b);
        let (size, zero, next) = (b.builtin(Builtin::SubgroupSize), b.word(0), b.with_word(Add, lane, 1));
        let (start, end) = match built_in {
            BuiltIn::SubgroupSize => return Ok(vec![size]),
            BuiltIn::SubgroupLocalInvocationId => return Ok(vec![lane]),
            BuiltIn::SubgroupId if is_drivers => return Ok(vec![b.builtin(Builtin::SubgroupId)]),
            BuiltIn::NumSubgroups if is_drivers => return Ok(vec![b.builtin(Builtin::SubgroupCount)]),
            BuiltIn::SubgroupId | BuiltIn::NumSubgroups => {
                let invocations = match built_in {
                    BuiltIn::SubgroupId => b.builtin(Builtin::LocalIndex),
                    _ => b.with_word(Add, size, self.shader.workgroup_size.iter().product::<u32>() - 1),
                };
                let shift = b.highest_one(size);
                return Ok(vec![b.binary(UShr, invocations, shift)]);
            }
            BuiltIn::SubgroupEqMask => (lane, next),
            BuiltIn::SubgroupGeMask => (lane, size),
            BuiltIn::SubgroupGtMask => (next, size),
            BuiltIn::SubgroupLeMask => (zero, next),
            BuiltIn::SubgroupLtMask => (zero, lane),
            _ => return Err(misfit()),
        };
        let all = [b.word(u32::MAX); 4];
        Ok(b.between(all, start, end).into())
    }

    fn mask(&mut self, id: Word) -> Result<Mask> {
        Mask::try_from(&*self.data(id)?).map_err(|_| misfit())
    }

    pub(super) fn subgroup(&mut self, i: &Instruction) -> Result<()> {
        if self.shader.index.integer(i.arg(0)) != Some(Scope::Subgroup as u64) {
            return Err(malformed(format!("an Op{:?} has another scope than the subgroup", i.op())));
        }
        if let Some(op) = operation(i.op()) {
            return self.scan(i, op);
        }
        let results = match i.op() {
            Op::GroupNonUniformElect => {
                let (lane, active) = (self.lane(), self.b.active());
                let first = self.b.lowest_of(&active);
                vec![self.b.binary(Eq, lane, first)]
            }
            op @ (Op::GroupNonUniformAll | Op::GroupNonUniformAny | Op::GroupNonUniformBallot) => {
                let condition = self.scalar(i.arg(1))?;
                match op {
                    Op::GroupNonUniformAll => vec![self.b.in_all(condition)],
                    Op::GroupNonUniformAny => vec![self.b.in_any(condition)],
                    _ => self.b.ballot(condition).into(),
                }
            }
            Op::GroupNonUniformAllEqual => {
                let (own, b) = (self.numbers(i.arg(1), Unsigned)?, &mut self.b);
                let active = b.active();
                let first = b.lowest_of(&active);
                let firsts = b.shuffle(&own, first);
                let compare = |(own, first): (Value, Value)| match b.kernel[own].ty {
                    Type::Bool => b.not(Xor, own, first),
                    Type::Word => b.binary(Eq, own, first),
                    Type::Float => b.binary(FEq, own, first),
                };
                let same: Vec<_> = own.into_iter().zip(firsts).map(compare).collect();
                let same = b.reduce(And, &same);
                vec![b.in_all(same)]
            }
            Op::GroupNonUniformInverseBallot => {
                let (mask, lane) = (self.mask(i.arg(1))?, self.lane());
                vec![self.b.has_bit(mask, lane)]
            }
            Op::GroupNonUniformBallotBitExtract => {
                let (mask, lane) = (self.mask(i.arg(1))?, self.index_operand(i.arg(2))?);
                vec![self.b.has_bit(mask, lane)]
            }
            Op::GroupNonUniformBallotBitCount
            | Op::GroupNonUniformBallotFindLSB
            | Op::GroupNonUniformBallotFindMSB => {
                vec![self.measure_mask(i)?]
            }
            _ => {
                let (values, source) = (self.data(i.arg(1))?, self.source_lane(i)?);
                self.b.shuffle(&values, source)
            }
        };
        self.define(i, results)
    }

    /// The lane that a broadcast, a shuffle or an operation on quads reads.
    fn source_lane(&mut self, i: &Instruction) -> Result<Value> {
        if i.op() == Op::GroupNonUniformBroadcastFirst {
            let active = self.b.active();
            return Ok(self.b.lowest_of(&active));
        }
        let (given, lane, b) = (self.index_operand(i.arg(2))?, self.lane(), &mut self.b);
        Ok(match i.op() {
            Op::GroupNonUniformShuffleXor => b.binary(Xor, lane, given),
            Op::GroupNonUniformShuffleUp => b.binary(Sub, lane, given),
            Op::GroupNonUniformShuffleDown => b.binary(Add, lane, given),
            Op::GroupNonUniformQuadBroadcast => {
                let first = b.with_word(And, lane, !3);
                b.binary(Add, first, given)
            }
            Op::GroupNonUniformQuadSwap => {
                let flips = b.with_word(Add, given, 1);
                b.binary(Xor, lane, flips)
            }
            _ => given,
        })
    }

    /// Counts or finds the bits of a mask that stand for lanes of the subgroup.
    fn measure_mask(&mut self, i: &Instruction) -> Result<Value> {
        let (mask, lane, b) = (self.mask(i.arg(i.operands.len() - 1))?, self.lane(), &mut self.b);
        let end = match lanes_of(i) {
            Lanes::All => b.builtin(Builtin::SubgroupSize),
            Lanes::Inclusive => b.with_word(Add, lane, 1),
            Lanes::Exclusive => lane,
        };
        let zero = b.word(0);
        let mask = b.between(mask, zero, end);
        Ok(match i.op() {
            Op::GroupNonUniformBallotFindLSB => b.lowest_of(&mask),
            Op::GroupNonUniformBallotFindMSB => b.highest_of(&mask),
            _ => {
                let counts = mask.map(|word| b.unary(Unary::CountOnes, word));
                b.reduce(Add, &counts)
            }
        })
    }

    /// A reduction or a scan, which reads only active lanes.
    fn scan(&mut self, i: &Instruction, op: Binary) -> Result<()> {
        let (lanes, bits, words) = (lanes_of(i), self.bits_of(i.arg(2))?, self.words_of(i.arg(2)));
        let values = self.numbers(i.arg(2), if matches!(op, SMin | SMax) { Signed } else { Unsigned })?;
        let cluster = (i.arg(3) != 0)
            .then(|| self.shader.index.integer(i.arg(3)).filter(|size| size.is_power_of_two()));
        let cluster = cluster
            .unwrap_or(Some(128))
            .ok_or_else(|| malformed("a cluster's size is no constant power of two"))?;
        let ty = self.b.kernel[values[0]].ty;
        if self.options.driver_subgroups && cluster >= 128 && bits == 32 && ty != Type::Bool {
            let each = |value| self.b.op(ty, ir::Op::Subgroup(Subgroup::Combine(lanes, op, value)));
            let results: Vec<_> = values.into_iter().map(each).collect();
            return self.define(i, results);
        }
        let neutral = |n| self.b.constant(ty, (identity(op, bits) >> (32 * (n % words))) as u32);
        let neutral: Vec<_> = (0..values.len()).map(neutral).collect();
        let (lane, cluster, b) = (self.lane(), cluster.min(128) as u32, &mut self.b);
        let (active, start) = (b.active(), b.with_word(And, lane, !(cluster - 1)));
        let earlier = b.between(active, start, lane);
        let previous = b.highest_of(&earlier);
        let sums = self.inclusive_scan((op, words), [&values, &neutral], [lane, previous], cluster)?;
        let b = &mut self.b;
        let results = match lanes {
            Lanes::Inclusive => sums,
            Lanes::Exclusive => {
                let is_first = b.with_word(Eq, previous, NONE);
                let source = b.select(is_first, lane, previous);
                let before = b.shuffle(&sums, source);
                b.select_all(is_first, &neutral, &before)
            }
            Lanes::All => {
                let end = b.with_word(Add, start, cluster);
                let members = b.between(active, start, end);
                let last = b.highest_of(&members);
                b.shuffle(&sums, last)
            }
        };
        self.define_numbers(i, &results)
    }

    /// Each lane takes in the sum of the active lane that it points at, and then points where that one did. Its
    /// reach so doubles in each round.
    fn inclusive_scan(
        &mut self,
        (op, words): (Binary, usize),
        [values, neutral]: [&[Value]; 2],
        [lane, previous]: [Value; 2],
        cluster: u32,
    ) -> Result<Vec<Value>> {
        let (size, one, label) = (self.b.builtin(Builtin::SubgroupSize), self.b.word(1), self.b.label());
        let limit = self.b.with_word(UMin, size, cluster);
        let mut start = |value: Value| {
            let variable = self.b.variable(self.b.kernel[value].ty);
            self.b.push(StmtKind::Set(variable, value));
            variable
        };
        let (reach, pointer, sums) =
            (start(one), start(previous), values.iter().copied().map(start).collect::<Vec<_>>());
        let body = self.collect(|Lowering { b, .. }| {
            let done = b.binary(ULe, limit, reach);
            b.push(StmtKind::If(
                done,
                vec![Stmt { kind: StmtKind::Break(label), origin: b.origin }],
                Vec::new(),
            ));
            let has_all = b.with_word(Eq, pointer, NONE);
            let source = b.select(has_all, lane, pointer);
            let (mut others, further) = (b.shuffle(&sums, source), b.shuffle(&[pointer], source));
            // A lane that has all has read its own sum, which changes no extreme.
            if matches!(op, Add | Mul | Xor | FAdd | FMul) {
                others = b.select_all(has_all, neutral, &others);
            }
            let (new, doubled) = (b.combine(op, words, &others, &sums), b.binary(Add, reach, reach));
            let updates = sums.iter().copied().zip(new).chain([(pointer, further[0]), (reach, doubled)]);
            updates.for_each(|(variable, value)| b.push(StmtKind::Set(variable, value)));
            Ok(())
        })?;
        self.b.push(StmtKind::Loop(label, body));
        Ok(sums.into_iter().map(|sum| self.b.copy(sum)).collect())
    }
}

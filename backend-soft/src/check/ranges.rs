//! Finds what fixed point loses, and the range of each instruction's values.
//!
//! A value that saturates is tagged with what it should have been, and so is all that is computed from it. The
//! ranges are therefore those of the true values, and the format that they suggest does fit. A saturated value is
//! reported once it is used: one that a `select`, a `min` or a `max` drops, or that compares as the true value
//! would, has done no harm.

use std::vec;
use std::vec::Vec;

use kernlet_core::bytecode::Opcode::{self, *};
use kernlet_core::bytecode::{Instruction, Memory, Register};

use super::numbers::{Operands, not_finite};
use super::tags::Tags;
use super::tally::Tally;
use super::{Executed, Problem, Report};
use crate::fixed::{Binary, Format, Loss, Unary};
use crate::watch::{Dispatch, Mapped};

#[derive(Clone, Copy, Default, PartialEq)]
struct Tag {
    /// The true value, if the register's is not it. Never NaN.
    truth: Option<f32>,
    /// The instruction and the invocation that saturated it, until it has been used.
    blame: Option<(u16, u32)>,
}

pub(super) struct Ranges {
    format: Format,
    tags: Tags<Tag>,
    /// The least and greatest value of each instruction.
    extents: Vec<(f32, f32)>,
    /// For each instruction, what it amounts to with this dispatch's bindings.
    opcodes: Vec<Opcode>,
}

impl Ranges {
    pub(super) fn new(dispatch: &Dispatch) -> Option<Self> {
        let (kernel, format) = (&dispatch.kernel, dispatch.format?);
        let is_fixed = |register| kernel.constant(register).is_some_and(|slots| dispatch.is_fixed(slots));
        let opcodes = kernel.code.iter().map(|instruction| match instruction.opcode {
            Recode if !is_fixed(instruction.b) && is_fixed(instruction.c) => Decode,
            Recode | Encode => Move,
            opcode => opcode,
        });
        let extents = vec![(f32::INFINITY, f32::NEG_INFINITY); kernel.code.len()];
        Some(Self { format, tags: Tags::new(kernel.header), extents, opcodes: opcodes.collect() })
    }

    pub(super) fn start_workgroup(&mut self) {
        self.tags.start_workgroup();
    }

    pub(super) fn seat(&mut self, seats: usize) {
        self.tags.seat(seats);
    }

    /// Whether [`follow`](Self::follow) needs the operands of an operation.
    pub(super) fn reads(opcode: Opcode) -> bool {
        (FMulAdd as u8..=Atanh as u8).contains(&(opcode as u8)) || matches!(opcode, Recode | Select)
    }

    /// Follows a step that has run.
    #[inline]
    pub(super) fn follow(&mut self, step: &Executed<'_>, operands: &Operands, tally: &mut Tally) {
        let misfit = step.kernel.map.notes[step.at].misfit;
        let Some(written) = misfit else { return self.run(step, operands, tally) };
        let fraction_bits = self.format.fraction_bits() as u8;
        if written.abs() < 1.0 {
            for number in step.lanes.active().map(|lane| step.lanes.number(lane)) {
                tally.add(step.at, "underflow", number, || Problem::Underflow {
                    value: written,
                    fraction_bits,
                });
            }
            return self.run(step, operands, tally);
        }
        // Other instructions may mean something else by the same constant, so it has its tag for this step alone.
        let sign = |register| match step.kernel.constant(register)? as i32 {
            i32::MAX => Some((register, 1.0)),
            i32::MIN => Some((register, -1.0)),
            _ => None,
        };
        for (register, sign) in step.sources().filter_map(sign) {
            let blame = Some((step.at as u16, CURRENT));
            self.tags.fill(register, Tag { truth: Some(written.copysign(sign)), blame });
        }
        self.run(step, operands, tally);
        step.sources().filter_map(sign).for_each(|(register, _)| self.tags.forget(register));
    }

    #[inline]
    fn run(&mut self, step: &Executed<'_>, operands: &Operands, tally: &mut Tally) {
        let (instruction, opcode) = (step.instruction, self.opcodes[step.at]);
        if let Some(access) = step.kernel.access(instruction) {
            return self.access(step, access.memory, tally);
        }
        if !opcode.writes() {
            return;
        }
        if opcode == Subgroup {
            // A value that another invocation may take counts as used.
            if self.tags.is_tagged(instruction.a) {
                let mut ledger = Ledger { format: self.format, extents: &mut self.extents, tally };
                step.lanes.active().for_each(|lane| ledger.used(tag(&self.tags, instruction.a, step, lane)));
            }
            return self.tags.clear(step);
        }
        if self.tags.reach(instruction) || (computes(opcode) && !self.is_plain(step, opcode)) {
            return self.examine(step, opcode, operands, tally);
        }
        self.tags.clear(step);
    }

    fn access(&mut self, step: &Executed<'_>, memory: Memory, tally: &mut Tally) {
        let Instruction { opcode, b, .. } = step.instruction;
        match (opcode, memory) {
            (Store, Memory::Binding(_)) if self.tags.is_tagged(b) => {
                let mut ledger = Ledger { format: self.format, extents: &mut self.extents, tally };
                step.lanes.active().for_each(|lane| ledger.used(tag(&self.tags, b, step, lane)));
            }
            (Store, Memory::Binding(_)) => {}
            (Store, _) => self.tags.store(memory, step),
            (Load, _) if self.tags.holds(memory) => {
                self.tags.set(step, |tags, lane| tags.load(memory, step, lane))
            }
            _ => self.tags.clear(step),
        }
    }

    /// Widens the step's range, unless a result may have lost something.
    #[inline]
    fn is_plain(&mut self, step: &Executed<'_>, opcode: Opcode) -> bool {
        let (results, waits) = (step.lanes.values(step.instruction.d), step.lanes.waits());
        let (mut low, mut high) = (i32::MAX, i32::MIN);
        if let &[only] = results.0 {
            (low, high) = (only as i32, only as i32);
        }
        for (&result, &wait) in results.0.iter().zip(waits) {
            low = low.min(if wait == 0 { result as i32 } else { i32::MAX });
            high = high.max(if wait == 0 { result as i32 } else { i32::MIN });
        }
        let plain = low != i32::MIN
            && high != i32::MAX
            && !matches!(opcode, Asin | Acos)
            && (low > 0
                || high < 0
                || matches!(opcode, FAdd | FSub)
                || !results.any(waits, |result| result == 0));
        if plain {
            [low, high].into_iter().for_each(|raw| widen(&mut self.extents[step.at], real(self.format, raw)));
        }
        plain
    }

    /// Looks at the step lane by lane.
    fn examine(&mut self, step: &Executed<'_>, opcode: Opcode, operands: &Operands, tally: &mut Tally) {
        let (Instruction { a, b, c, d, .. }, format) = (step.instruction, self.format);
        let (sources, results) = (operands.of(step), step.lanes.values(d));
        let mut ledger = Ledger { format, extents: &mut self.extents, tally };
        let tagged = self.tags.reach(step.instruction);
        self.tags.set(step, |tags, lane| {
            let mut given = [Tag::default(); 3];
            if tagged {
                for (given, source) in given.iter_mut().zip([a, b, c]).take(opcode.sources()) {
                    *given = tag(tags, source, step, lane);
                }
            }
            let (raw, result) = (sources.map(|source| source.at(lane) as i32), results.at(lane) as i32);
            let truths = || {
                [0, 1, 2].map(|n| match opcode {
                    Decode => f32::from_bits(raw[n] as u32),
                    SignedToFloat => raw[n] as f32,
                    UnsignedToFloat => raw[n] as u32 as f32,
                    _ => given[n].truth.unwrap_or(real(format, raw[n])),
                })
            };
            match opcode {
                Move => return given[0],
                Select => return given[if raw[0] != 0 { 1 } else { 2 }],
                FMin | FMax => {
                    let first = |[x, y]: [f32; 2]| (x < y) == (opcode == FMin);
                    let chosen = usize::from(!first([truths()[0], truths()[1]]));
                    if raw[chosen] == result {
                        return given[chosen];
                    }
                }
                FEq | FNe | FLt | FLe if (exact(opcode, truths()) != 0.0) == (result != 0) => {
                    return Tag::default();
                }
                _ => {}
            }
            given.into_iter().for_each(|tag| ledger.used(tag));
            if !computes(opcode) {
                return Tag::default();
            }
            let suspect = matches!(result, i32::MIN | 0 | i32::MAX) || matches!(opcode, Asin | Acos);
            let lost = if suspect { loss(format, opcode, raw) } else { None };
            if lost.is_none() && given.iter().all(|tag| tag.truth.is_none()) {
                widen(&mut ledger.extents[step.at], real(format, result));
                return Tag::default();
            }
            ledger.judge(step, lane, opcode, lost, truths())
        });
    }

    pub(super) fn report(self, kernel: &Mapped, report: &mut Report) {
        let (mut extents, lines) = (self.extents, kernel.lines());
        for (at, &line) in lines.iter().enumerate() {
            extents[line] = (extents[line].0.min(extents[at].0), extents[line].1.max(extents[at].1));
        }
        let mut firsts: Vec<_> =
            (0..lines.len()).filter(|&at| lines[at] == at && extents[at].0 <= extents[at].1).collect();
        firsts.sort_by_key(|&at| (kernel.map.notes[at].file, kernel.map.notes[at].line));
        firsts
            .into_iter()
            .for_each(|at| report.cover(&kernel.name, kernel.site(at), extents[at].0, extents[at].1));
    }
}

/// In a blame: whichever invocation reads it.
const CURRENT: u32 = u32::MAX;

fn tag(tags: &Tags<Tag>, register: Register, step: &Executed<'_>, lane: usize) -> Tag {
    let mut tag = tags.get(register, step.seat + lane);
    if let Some((_, invocation @ CURRENT)) = &mut tag.blame {
        *invocation = step.lanes.number(lane);
    }
    tag
}

struct Ledger<'a> {
    format: Format,
    extents: &'a mut [(f32, f32)],
    tally: &'a mut Tally,
}

impl Ledger<'_> {
    #[inline]
    fn used(&mut self, tag: Tag) {
        if let Tag { truth: Some(value), blame: Some((at, invocation)) } = tag {
            let (at, fraction_bits) = (usize::from(at), self.format.fraction_bits() as u8);
            widen(&mut self.extents[at], value);
            self.tally.add(at, "saturation", invocation, || Problem::Saturation { value, fraction_bits });
        }
    }

    /// The tag of a result that has lost something, or whose operands had.
    fn judge(
        &mut self,
        step: &Executed<'_>,
        lane: usize,
        opcode: Opcode,
        lost: Option<Loss>,
        truths: [f32; 3],
    ) -> Tag {
        let (value, number) = (exact(opcode, truths), step.lanes.number(lane));
        let fraction_bits = self.format.fraction_bits() as u8;
        match lost {
            Some(Loss::Saturated) if !value.is_nan() => {
                return Tag { truth: Some(value), blame: Some((step.at as u16, number)) };
            }
            Some(Loss::Underflowed) => {
                self.tally.add(step.at, "underflow", number, || Problem::Underflow { value, fraction_bits });
            }
            Some(_) => self.tally.add(step.at, "not_finite", number, || not_finite(opcode, truths, true)),
            None => {}
        }
        widen(&mut self.extents[step.at], value);
        Tag { truth: Some(value).filter(|value| lost.is_none() && !value.is_nan()), blame: None }
    }
}

fn widen(extent: &mut (f32, f32), value: f32) {
    *extent = (extent.0.min(value), extent.1.max(value));
}

fn real(format: Format, raw: i32) -> f32 {
    raw as f32 / format.one() as f32
}

/// Whether an operation makes a new number.
fn computes(opcode: Opcode) -> bool {
    opcode as u8 >= FMulAdd as u8
        && !matches!(opcode, FMin | FMax | FEq | FNe | FLt | FLe | Encode | FloatToSigned | FloatToUnsigned)
}

/// Declares, for each operation, what it loses in fixed point and what it should give.
macro_rules! operations {
    (|$x:ident, $y:ident| $($unary:ident $one:ident = $of_one:expr,)* ; $($binary:ident $two:ident = $of_two:expr,)*) => {
        fn loss(format: Format, opcode: Opcode, [a, b, c]: [i32; 3]) -> Option<Loss> {
            match opcode {
                $($unary => format.unary_loss(Unary::$one, a),)*
                $($binary => format.binary_loss(Binary::$two, a, b),)*
                FMulAdd => loss(format, FMul, [a, b, 0]).or(loss(format, FAdd, [format.mul(a, b), c, 0])),
                UnsignedToFloat if a < 0 => Some(Loss::Saturated),
                UnsignedToFloat => format.unary_loss(Unary::FromI32, a),
                Decode => format.f32_bits_loss(a as u32),
                _ => None,
            }
        }

        fn exact(opcode: Opcode, [$x, $y, z]: [f32; 3]) -> f32 {
            match opcode {
                $($unary => $of_one,)*
                $($binary => $of_two,)*
                FMulAdd => $x * $y + z,
                FEq => ($x == $y).into(),
                FNe => ($x != $y).into(),
                FLt => ($x < $y).into(),
                FLe => ($x <= $y).into(),
                _ => $x,
            }
        }
    };
}

operations! { |x, y|
    FNeg Neg = -x, FAbs Abs = x.abs(), SignedToFloat FromI32 = x,
    Floor Floor = x.floor(), Ceil Ceil = x.ceil(), Trunc Trunc = x.trunc(), RoundEven RoundEven = x.round_ties_even(),
    Sqrt Sqrt = x.sqrt(), InverseSqrt InverseSqrt = x.sqrt().recip(),
    Exp Exp = x.exp(), Exp2 Exp2 = x.exp2(), Log Log = x.ln(), Log2 Log2 = x.log2(),
    Sin Sin = x.sin(), Cos Cos = x.cos(), Tan Tan = x.tan(),
    Asin Asin = x.asin(), Acos Acos = x.acos(), Atan Atan = x.atan(),
    Sinh Sinh = x.sinh(), Cosh Cosh = x.cosh(), Tanh Tanh = x.tanh(),
    Asinh Asinh = x.asinh(), Acosh Acosh = x.acosh(), Atanh Atanh = x.atanh(),
    ;
    FAdd Add = x + y, FSub Sub = x - y, FMul Mul = x * y, FDiv Div = x / y, FRem Rem = x % y,
    Pow Pow = x.powf(y), Atan2 Atan2 = x.atan2(y), Hypot Hypot = x.hypot(y),
}

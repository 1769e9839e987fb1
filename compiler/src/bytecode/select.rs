//! Flattens the IR into steps and jumps.

use kernlet_core::bytecode::{self, Grouping, Opcode};

use super::code::{Code, Kind, Place, Reg};
use super::{Misfit, Note, Settings, fit};
use crate::error::Result;
use crate::ir::{
    self, Address, Arithmetic, Atomic, Binary, Builtin, Def, Encoding, Kernel, Op, Space, Stmt, StmtKind,
    Subgroup, Type, Unary, Value, leaves,
};

/// A workgroup smaller than this gains more from sharing batches than from scalar registers.
const SMALL_WORKGROUP: u32 = 32;

struct Selector<'a> {
    kernel: &'a Kernel,
    settings: Settings,
    code: Code,
    /// Whether variables that are uniform in a workgroup may differ within a batch.
    variables_vary: bool,
    /// The jumps that wait for the end of each block or loop.
    breaks: Vec<Vec<usize>>,
}

pub(super) fn select(kernel: &Kernel, settings: Settings) -> Result<Code> {
    let mut code = Code::default();
    code.fixed_point = kernel.arithmetic == Arithmetic::Fixed;
    code.values = vec![None; kernel.values.len()];
    lay_out(kernel, &mut code)?;

    let (mut barriers, mut needs_group) = (false, false);
    ir::walk(&kernel.body, &mut |stmt| match stmt.kind {
        StmtKind::Barrier(_) => barriers = true,
        StmtKind::Let(value, Op::Builtin(Builtin::GroupId(0) | Builtin::GlobalId(0))) => {
            needs_group |= kernel[value].uniform;
        }
        _ => {}
    });
    let small = kernel.workgroup_size.iter().product::<u32>() < SMALL_WORKGROUP;
    code.header.subgroups = kernel.has_subgroups();
    code.header.grouping = match () {
        () if barriers => Grouping::Barriers,
        () if code.header.shared != 0 || code.header.subgroups || (needs_group && !small) => {
            Grouping::Separate
        }
        () => Grouping::Merged,
    };
    let variables_vary = needs_group && small;
    let breaks = vec![Vec::new(); kernel.labels as usize];
    let mut selector = Selector { kernel, settings, code, variables_vary, breaks };
    selector.list(&kernel.body);
    Ok(selector.code)
}

/// Places each variable in the workgroup, private or table memory.
fn lay_out(kernel: &Kernel, code: &mut Code) -> Result<()> {
    let [mut shared, mut private, mut tables] = [0u64; 3];
    for memory in &kernel.memories {
        let (used, words) = match &memory.space {
            Space::Storage { .. } | Space::Uniform { .. } => (&mut 0, 0),
            Space::Workgroup { .. } => (&mut shared, memory.size.div_ceil(4).into()),
            Space::Private => (&mut private, memory.size.div_ceil(4).into()),
            Space::Constant(words) => {
                code.tables.extend(words);
                (&mut tables, words.len() as u64)
            }
        };
        code.offsets.push(*used as u32 * 4);
        *used += words;
        fit::<u32>(*used * 4, 1 << 30, "bytes in one kind of memory")?;
    }
    (code.header.shared, code.header.private, code.header.tables) =
        (shared as u32, private as u32, tables as u32);
    Ok(())
}

/// The member of `$to` that has the name of a member of `$from`, with further arms for the rest.
macro_rules! namesake {
    ($value:expr, $from:ident => $($to:ident)::+: $($name:ident)*; $($rest:tt)*) => {{
        use $($to)::+ as To;
        match $value {
            $($from::$name => To::$name,)*
            $($rest)*
        }
    }};
}

impl Selector<'_> {
    fn list(&mut self, list: &[Stmt]) {
        list.iter().for_each(|stmt| self.statement(stmt));
    }

    fn statement(&mut self, Stmt { kind, origin }: &Stmt) {
        let value =
            if let StmtKind::Let(value, _) | StmtKind::Set(value, _) = *kind { Some(value) } else { None };
        let note = Note { origin: *origin, memory: kind.address().map(|address| address.memory), value };
        self.code.note = note;
        match kind {
            StmtKind::Let(value, op) => {
                let result = self.operation(op);
                self.name(*value, result);
            }
            StmtKind::Set(variable, value) => {
                let [variable, value] = [*variable, *value].map(|value| self.operand(value));
                self.code.push(Opcode::Move, 0, &[value]).result = Some(variable);
            }
            StmtKind::Store(address, value) => {
                let (value, (index, place)) = (self.operand(*value), self.address(address));
                self.code.push(Opcode::Store, 0, &[index, value]).place = Some(place);
            }
            StmtKind::If(condition, then, otherwise) => self.conditional(*condition, then, otherwise),
            StmtKind::Block(label, body) | StmtKind::Loop(label, body) => {
                let start = self.code.steps.len();
                self.list(body);
                if matches!(kind, StmtKind::Loop(..)) && !leaves(body) {
                    // The loop's own line may be unknown, and an endless one is reported here.
                    self.code.note =
                        if origin.line == 0 { Note { origin: self.code.note.origin, ..note } } else { note };
                    self.code.push(Opcode::Jump, 0, &[]).target = Some(start);
                }
                std::mem::take(&mut self.breaks[label.0 as usize])
                    .into_iter()
                    .for_each(|jump| self.land(jump));
            }
            StmtKind::Break(label) => {
                let jump = self.jump(None);
                self.breaks[label.0 as usize].push(jump);
            }
            StmtKind::Barrier(_) => _ = self.code.push(Opcode::Barrier, 0, &[]),
            // The lanes of a subgroup run in lockstep.
            StmtKind::SubgroupBarrier => _ = self.code.push(Opcode::Fence, 1, &[]),
            // A workgroup runs on one thread, so only storage needs ordering. The checker follows them all.
            StmtKind::Fence(ordered) if ordered.storage || !self.settings.optimise => {
                _ = self.code.push(Opcode::Fence, 0, &[])
            }
            StmtKind::Fence(_) => {}
        }
    }

    fn conditional(&mut self, condition: Value, then: &[Stmt], otherwise: &[Stmt]) {
        let (condition, note) = (self.operand(condition), self.code.note);
        for (arm, other, truth) in [(then, otherwise, true), (otherwise, then, false)] {
            if let [Stmt { kind: StmtKind::Break(label), .. }] = arm {
                let jump = self.jump(Some((condition, truth)));
                self.breaks[label.0 as usize].push(jump);
                return self.list(other);
            }
        }
        let (first, second, skips) =
            if then.is_empty() { (otherwise, then, true) } else { (then, otherwise, false) };
        let skip = self.jump(Some((condition, skips)));
        self.list(first);
        self.code.note = note;
        let over = (!second.is_empty() && !leaves(first)).then(|| self.jump(None));
        self.land(skip);
        self.list(second);
        over.into_iter().for_each(|jump| self.land(jump));
    }

    /// Adds a jump, taken always or if a register has a truth, and gives its position.
    fn jump(&mut self, condition: Option<(Reg, bool)>) -> usize {
        match condition {
            Some((register, truth)) => self.code.push(Opcode::Branch, u8::from(!truth), &[register]),
            None => self.code.push(Opcode::Jump, 0, &[]),
        };
        self.code.steps.len() - 1
    }

    /// Makes a jump go to the step that is added next.
    fn land(&mut self, jump: usize) {
        self.code.steps[jump].target = Some(self.code.steps.len());
    }

    fn name(&mut self, value: Value, register: Reg) {
        self.code.values[value.0 as usize] = Some(register);
        if !self.settings.optimise && self.kernel[value].symbol.is_some() {
            self.code.pinned.push(register);
        }
    }

    fn operand(&mut self, value: Value) -> Reg {
        let info = &self.kernel[value];
        let register = match (info.def, self.code.values[value.0 as usize]) {
            (Def::Const(bits), _) if info.ty == Type::Float && self.code.fixed_point => {
                self.fixed_constant(bits)
            }
            (_, Some(register)) => return register,
            (Def::Const(bits), _) => self.code.constant(bits),
            _ => self.code.register(if info.uniform && !self.variables_vary {
                Kind::Scalar
            } else {
                Kind::Vector
            }),
        };
        self.name(value, register);
        register
    }

    fn fixed_constant(&mut self, bits: u32) -> Reg {
        let (written, one) = (f32::from_bits(bits), f64::from(1 << self.settings.fraction_bits));
        let nearest = (f64::from(written) * one).round();
        let raw = nearest as i32;
        if f64::from(raw) != nearest || (raw == 0 && written != 0.0) {
            self.code.misfits.push(Misfit {
                origin: self.code.note.origin,
                instruction: self.code.steps.len(),
                written,
                used: f64::from(raw) / one,
            });
        }
        self.code.constant(raw as u32)
    }

    fn compute<const N: usize>(&mut self, opcode: Opcode, operands: [Value; N]) -> Reg {
        let sources = operands.map(|value| self.operand(value));
        self.code.compute(opcode, &sources)
    }

    fn operation(&mut self, op: &Op) -> Reg {
        match *op {
            Op::Copy(a) | Op::Unary(Unary::ToBits | Unary::FromBits, a)
                if self.settings.optimise && self.kernel[a].def != Def::Variable =>
            {
                self.operand(a)
            }
            Op::Copy(a) => self.compute(Opcode::Move, [a]),
            Op::Unary(op, a) => self.compute(unary(op), [a]),
            Op::Binary(op, a, b) => self.compute(binary(op), [a, b]),
            Op::Select(a, b, c) => self.compute(Opcode::Select, [a, b, c]),
            Op::MulAdd(a, b, c) => self.compute(Opcode::FMulAdd, [a, b, c]),
            Op::Recode(Encoding::IEEE, Encoding::NUMBER, a) => self.compute(Opcode::Decode, [a]),
            Op::Recode(Encoding::NUMBER, Encoding::IEEE, a) => self.compute(Opcode::Encode, [a]),
            Op::Recode(from, to, a) => {
                let sources = [self.operand(a), self.code.constant(from.0), self.code.constant(to.0)];
                self.code.compute(Opcode::Recode, &sources)
            }
            Op::Subgroup(operation) => {
                let (variant, operands) = match operation {
                    Subgroup::Ballot(word, vote) => (bytecode::Subgroup::Ballot0 as u8 + word, [vote; 2]),
                    Subgroup::Shuffle(value, lane) => (bytecode::Subgroup::Shuffle as u8, [value, lane]),
                    Subgroup::Combine(..) => unreachable!("only a driver has {operation:?}"),
                };
                let sources = operands.map(|value| self.operand(value));
                self.code.define(Opcode::Subgroup, variant, &sources, true)
            }
            Op::Builtin(builtin) => self.code.builtin(builtin, self.kernel.workgroup_size),
            Op::Size(memory) => match self.kernel[memory].space {
                Space::Storage { slot, .. } | Space::Uniform { slot } => {
                    self.code.define(Opcode::Size, slot as u8, &[], false)
                }
                _ => self.code.constant(self.kernel[memory].size),
            },
            Op::Load(ref address) => {
                let (index, place) = self.address(address);
                self.access(Opcode::Load, 0, &[index], place, place.memory == bytecode::Memory::Private)
            }
            Op::Atomic(atomic, ref address) => {
                let (index, mut place) = self.address(address);
                let (variant, value) = match atomic {
                    Atomic::Load => (bytecode::Atomic::Load, self.code.constant(0)),
                    Atomic::Exchange(value) => (bytecode::Atomic::Exchange, self.operand(value)),
                    Atomic::CompareExchange(expected, value) => {
                        place.expected = self.operand(expected);
                        (bytecode::Atomic::CompareExchange, self.operand(value))
                    }
                    Atomic::Update(op, value) => (update(op), self.operand(value)),
                };
                self.access(Opcode::Atomic, variant as u8, &[index, value], place, true)
            }
        }
    }

    fn access(&mut self, opcode: Opcode, variant: u8, sources: &[Reg], place: Place, varies: bool) -> Reg {
        let result = self.code.define(opcode, variant, sources, varies);
        self.code.steps.last_mut().into_iter().for_each(|step| step.place = Some(place));
        result
    }

    /// The index register and the record of an access.
    fn address(&mut self, address: &Address) -> (Reg, Place) {
        let memory = match self.kernel[address.memory].space {
            Space::Storage { slot, .. } | Space::Uniform { slot } => bytecode::Memory::Binding(slot as u8),
            Space::Workgroup { .. } => bytecode::Memory::Workgroup,
            Space::Private => bytecode::Memory::Private,
            Space::Constant(_) => bytecode::Memory::Tables,
        };
        let offset = self.code.offsets[address.memory.0 as usize] + address.offset;
        // A length of 0 leaves only the size of the memory as the bound.
        let (zero, width) = (self.code.constant(0), address.width);
        let place =
            Place { memory, width, offset, stride: width.into(), addend: zero, length: zero, expected: zero };
        let mut sum = zero;
        for term in address.terms.iter().filter(|term| term.stride != 0) {
            let (mut index, length) =
                (self.operand(term.index), term.length.map(|length| self.operand(length)));
            if self.settings.optimise
                && address.terms.len() == 1
                && !self.code.is_vector(length.unwrap_or(zero))
            {
                return (index, Place { stride: term.stride, length: length.unwrap_or(zero), ..place });
            }
            if let Some(length) = length {
                index = self.code.compute(Opcode::Bound, &[index, length]);
            }
            let scale = self.code.constant(term.stride / place.stride);
            sum = if sum == zero && term.stride == place.stride {
                index
            } else {
                self.code.compute(Opcode::MulAdd, &[index, scale, sum])
            };
        }
        (sum, place)
    }
}

fn unary(op: Unary) -> Opcode {
    namesake! { op, Unary => Opcode:
        Not LeadingZeros CountOnes ReverseBits HalfToSingle SingleToHalf FloatToSigned FloatToUnsigned SignedToFloat
        UnsignedToFloat FNeg FAbs Floor Ceil Trunc RoundEven Sqrt InverseSqrt Exp Exp2 Log Log2 Sin Cos Tan Asin Acos
        Atan Sinh Cosh Tanh Asinh Acosh Atanh;
        Unary::ToBits | Unary::FromBits => Opcode::Move,
    }
}

fn binary(op: Binary) -> Opcode {
    namesake! { op, Binary => Opcode:
        Add Sub Mul UMulHigh UDiv SDiv URem SRem And Or Xor Shl UShr SShr UMin UMax SMin SMax UDot4 SDot4 Eq Ne ULt ULe
        SLt SLe FAdd FSub FMul FDiv FRem FMin FMax Pow Atan2 Hypot FEq FNe FLt FLe;
    }
}

fn update(op: Binary) -> bytecode::Atomic {
    namesake! { op, Binary => bytecode::Atomic:
        Add And Or Xor UMin UMax SMin SMax;
        _ => unreachable!("the IR has no atomic {op:?}"),
    }
}

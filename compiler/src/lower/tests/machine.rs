//! Runs one workgroup of float IR in lockstep, and panics if the IR breaks a promise on the way.

use crate::ir::{Address, Arithmetic, Atomic, Builtin, Def, Kernel, Label, Op, Space, Stmt, StmtKind, Value};

/// One bit for each invocation.
type Mask = u64;

struct Machine<'a> {
    kernel: &'a Kernel,
    lanes: usize,
    /// Each value in each lane. A uniform one is written in all lanes, as an interpreter would.
    registers: Vec<Vec<u32>>,
    /// For each memory its one copy, or a copy for each lane.
    memories: Vec<Vec<Vec<u8>>>,
    /// The lanes that wait at each label.
    waiting: Vec<Mask>,
}

/// Runs a kernel on bindings in slot order, and gives them back.
pub(super) fn run(kernel: &Kernel, bindings: &[Vec<u32>]) -> Vec<Vec<u32>> {
    let lanes = kernel.workgroup_size.iter().product::<u32>() as usize;
    let bytes = |words: &[u32]| words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>();
    let memories = kernel.memories.iter().map(|memory| match memory.space {
        Space::Storage { slot, .. } | Space::Uniform { slot } => vec![bytes(&bindings[slot as usize])],
        Space::Constant(ref words) => vec![bytes(words)],
        Space::Workgroup { zeroed } => vec![vec![if zeroed { 0 } else { 0xdd }; memory.size as usize]],
        Space::Private => vec![vec![0xdd; memory.size as usize]; lanes],
    });
    let start = |def| if let Def::Const(bits) = def { bits } else { 0xdddd_dddd };
    let mut machine = Machine {
        kernel,
        lanes,
        registers: kernel.values.iter().map(|info| vec![start(info.def); lanes]).collect(),
        memories: memories.collect(),
        waiting: vec![0; kernel.labels as usize],
    };
    machine.list(&kernel.body, Mask::MAX >> (64 - lanes));
    let words = |copies: &Vec<Vec<u8>>| {
        copies[0].as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect()
    };
    machine.memories[..bindings.len()].iter().map(words).collect()
}

impl Machine<'_> {
    fn get(&self, value: Value, lane: usize) -> u32 {
        self.registers[value.index()][lane]
    }

    fn active(&self, mask: Mask) -> impl Iterator<Item = usize> + use<> {
        (0..self.lanes).filter(move |lane| mask >> lane & 1 != 0)
    }

    /// Gives the lanes that run off the end.
    fn list(&mut self, list: &[Stmt], mut mask: Mask) -> Mask {
        for Stmt { kind, .. } in list {
            match kind {
                _ if mask == 0 => break,
                StmtKind::Let(value, op) => self.assign(*value, op, mask),
                StmtKind::Set(variable, value) => self.assign(*variable, &Op::Copy(*value), mask),
                StmtKind::Store(to, value) => {
                    self.active(mask).for_each(|lane| self.store(to, lane, self.get(*value, lane)))
                }
                StmtKind::If(condition, then, otherwise) => {
                    let taken = self
                        .active(mask)
                        .filter(|&lane| self.get(*condition, lane) != 0)
                        .map(|lane| 1 << lane)
                        .sum();
                    mask = self.list(then, taken) | self.list(otherwise, mask & !taken);
                }
                StmtKind::Block(label, body) => mask = self.list(body, mask) | self.arrived(*label),
                StmtKind::Loop(label, body) => {
                    let ends = (0..10_000).any(|_| {
                        mask = self.list(body, mask);
                        mask == 0
                    });
                    assert!(ends, "an endless loop in\n{}", self.kernel);
                    mask = self.arrived(*label);
                }
                StmtKind::Break(label) => self.waiting[label.0 as usize] |= std::mem::take(&mut mask),
                StmtKind::Barrier(_) => {
                    assert_eq!(mask.count_ones() as usize, self.lanes, "a divergent barrier")
                }
                StmtKind::Fence(_) | StmtKind::SubgroupBarrier => {}
            }
        }
        mask
    }

    fn arrived(&mut self, label: Label) -> Mask {
        std::mem::take(&mut self.waiting[label.0 as usize])
    }

    fn assign(&mut self, value: Value, op: &Op, mask: Mask) {
        let results: Vec<_> = self.active(mask).map(|lane| (lane, self.compute(op, lane))).collect();
        let (info, register) = (&self.kernel[value], &mut self.registers[value.index()]);
        if info.uniform {
            op.operands(&mut |operand| assert!(self.kernel[operand].uniform));
            register.fill(results[0].1);
        } else if info.def == Def::Temporary {
            register.fill(0xdddd_dddd);
        }
        for (lane, bits) in results {
            assert!(!info.uniform || register[lane] == bits, "{value:?} is not uniform in\n{}", self.kernel);
            register[lane] = bits;
        }
    }

    fn compute(&mut self, op: &Op, lane: usize) -> u32 {
        let get = |value: &Value| self.get(*value, lane);
        let float = |value| f32::from_bits(get(value));
        let [width, height, _] = self.kernel.workgroup_size;
        let id = lane as u32;
        match op {
            Op::Copy(a) => get(a),
            Op::Unary(op, a) => op.evaluate(get(a), Arithmetic::Float).unwrap(),
            Op::Binary(op, a, b) => op.evaluate(get(a), get(b), Arithmetic::Float).unwrap(),
            Op::Select(condition, yes, no) => get(if get(condition) != 0 { yes } else { no }),
            Op::MulAdd(a, b, c) => (float(a) * float(b) + float(c)).to_bits(),
            Op::Recode(..) => panic!("only fixed point recodes"),
            Op::Builtin(Builtin::LocalIndex) => id,
            Op::Builtin(Builtin::LocalId(axis) | Builtin::GlobalId(axis)) => {
                [id % width, id / width % height, id / width / height][usize::from(*axis)]
            }
            Op::Builtin(Builtin::GroupId(_)) => 0,
            Op::Builtin(Builtin::GroupCount(_)) => 1,
            Op::Builtin(_) | Op::Subgroup(_) => panic!("this machine has no subgroups"),
            Op::Size(memory) => self.memories[memory.0 as usize][0].len() as u32,
            Op::Load(address) => self.load(address, lane),
            Op::Atomic(atomic, address) => {
                let old = self.load(address, lane);
                let new = match *atomic {
                    Atomic::Exchange(new) => self.get(new, lane),
                    Atomic::CompareExchange(expected, new) if old == self.get(expected, lane) => {
                        self.get(new, lane)
                    }
                    Atomic::Update(op, x) => op.evaluate(old, self.get(x, lane), Arithmetic::Float).unwrap(),
                    _ => old,
                };
                self.store(address, lane, new);
                old
            }
        }
    }

    fn bytes(&mut self, address: &Address, lane: usize) -> &mut [u8] {
        let mut at = address.offset as usize;
        for term in &address.terms {
            let last = term.length.map_or(u32::MAX, |length| self.get(length, lane) - 1);
            at += self.get(term.index, lane).min(last) as usize * term.stride as usize;
        }
        let copies = &mut self.memories[address.memory.0 as usize];
        let copy = lane % copies.len();
        let bytes = copies[copy].get_mut(at..at + usize::from(address.width));
        bytes.unwrap_or_else(|| panic!("{address:?} reaches byte {at} in\n{}", self.kernel))
    }

    fn load(&mut self, address: &Address, lane: usize) -> u32 {
        self.bytes(address, lane).iter().rev().fold(0, |word, &byte| word << 8 | u32::from(byte))
    }

    fn store(&mut self, address: &Address, lane: usize, word: u32) {
        self.bytes(address, lane).copy_from_slice(&word.to_le_bytes()[..address.width.into()]);
    }
}

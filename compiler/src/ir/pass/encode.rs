//! Decides, for fixed point, which floats are numbers and which stay the bits that they were loaded as.
//!
//! Floats are *moved* by copies, selects, variables, and private and workgroup memory. Each of those holds
//! one encoding throughout. It keeps bits if they can reach a binding or a bitcast, unless it also takes
//! computed values and feeds arithmetic, as an accumulator does. `Recode` goes wherever encodings meet.

use crate::ir::{Builder, Def, Encoding, Kernel, MemoryId, Op, Space, StmtKind, Type, Unary, Value, walk};

// What can flow into a float. The low half is the union of the encodings that it was loaded in.
const COMPUTED: u64 = 1 << 32;
/// A constant that the default format cannot hold.
const LARGE: u64 = 1 << 33;
// What a float can flow into.
const ARITHMETIC: u64 = 1;
const BITS: u64 = 2;

/// The encoding of a memory that the kernel does not choose.
fn given(space: &Space) -> Option<Encoding> {
    match *space {
        Space::Storage { slot, .. } | Space::Uniform { slot } => Some(Encoding(1 << slot.min(31))),
        Space::Constant(_) => Some(Encoding::IEEE),
        Space::Workgroup { .. } | Space::Private => None,
    }
}

/// Spreads flags along edges until nothing changes. A node changes at most once for each flag.
fn spread(flags: &mut [u64], edges: impl Iterator<Item = (usize, usize)>) {
    let mut targets = vec![Vec::new(); flags.len()];
    edges.for_each(|(from, to)| targets[from].push(to));
    let mut pending: Vec<usize> = (0..flags.len()).collect();
    while let Some(from) = pending.pop() {
        for &to in &targets[from] {
            if flags[from] & !flags[to] != 0 {
                flags[to] |= flags[from];
                pending.push(to);
            }
        }
    }
}

/// The encoding of each value, then of each memory.
fn choose(kernel: &Kernel) -> Vec<Encoding> {
    let node = |memory: MemoryId| kernel.values.len() + memory.0 as usize;
    let nodes = kernel.values.len() + kernel.memories.len();
    let (mut sources, mut sinks, mut moves) = (vec![0; nodes], vec![0; nodes], Vec::new());
    let mut forced = vec![None; kernel.values.len()];
    forced.extend(kernel.memories.iter().map(|memory| given(&memory.space)));
    for (info, source) in kernel.values.iter().zip(&mut sources) {
        if matches!(info.def, Def::Const(bits) if bits << 1 >= 32768_f32.to_bits() << 1) {
            *source = LARGE;
        }
    }
    walk(&kernel.body, &mut |stmt| {
        let float = |value: &Value| kernel[*value].ty == Type::Float;
        match &stmt.kind {
            StmtKind::Let(to, Op::Copy(from)) | StmtKind::Set(to, from) => {
                moves.push((from.index(), to.index()))
            }
            StmtKind::Let(to, Op::Select(_, a, b)) => {
                moves.extend([a, b].map(|from| (from.index(), to.index())))
            }
            StmtKind::Let(to, Op::Load(address)) if float(to) => match forced[node(address.memory)] {
                Some(encoding) => sources[to.index()] = encoding.0.into(),
                None => moves.push((node(address.memory), to.index())),
            },
            StmtKind::Store(address, from) if float(from) => match forced[node(address.memory)] {
                Some(_) => sinks[from.index()] |= BITS,
                None => moves.push((from.index(), node(address.memory))),
            },
            StmtKind::Let(to, Op::Unary(Unary::FromBits, _)) => sources[to.index()] = Encoding::IEEE.0.into(),
            StmtKind::Let(_, Op::Unary(Unary::ToBits, from)) => sinks[from.index()] |= BITS,
            StmtKind::Let(to, op) => {
                sources[to.index()] = COMPUTED;
                forced[to.index()] = Some(Encoding::NUMBER);
                op.operands(&mut |from| sinks[from.index()] |= ARITHMETIC);
            }
            _ => {}
        }
    });
    let flows = |moves: &[(usize, usize)], mut sources: Vec<u64>, mut sinks: Vec<u64>| {
        spread(&mut sources, moves.iter().copied());
        spread(&mut sinks, moves.iter().map(|&(from, to)| (to, from)));
        sources.into_iter().zip(sinks)
    };
    let is_number =
        |(source, sink): (u64, u64)| source == COMPUTED || source & COMPUTED != 0 && sink & ARITHMETIC != 0;
    // What goes into an accumulator is computed on, and what comes out has been computed.
    let numbers: Vec<bool> = flows(&moves, sources.clone(), sinks.clone()).map(is_number).collect();
    for (from, to) in moves.extract_if(.., |&mut (_, to)| numbers[to]) {
        sinks[from] |= ARITHMETIC;
        sources[to] = COMPUTED;
    }
    let choice = |(source, sink): (u64, u64)| match source as u32 {
        _ if is_number((source, sink)) || sink == ARITHMETIC => Encoding::NUMBER,
        0 => Encoding::IEEE,
        slots => Encoding(slots),
    };
    let chosen = flows(&moves, sources, sinks).map(choice);
    chosen.zip(forced).map(|(chosen, forced)| forced.unwrap_or(chosen)).collect()
}

fn carrier(encoding: Encoding) -> Type {
    if encoding == Encoding::NUMBER { Type::Float } else { Type::Word }
}

pub(super) fn run(kernel: &mut Kernel) {
    let encodings = choose(kernel);
    let floats: Vec<bool> = kernel.values.iter().map(|info| info.ty == Type::Float).collect();
    for (info, &encoding) in kernel.values.iter_mut().zip(&encodings) {
        if info.ty == Type::Float && !matches!(info.def, Def::Const(_)) {
            (info.ty, info.encoding) = (carrier(encoding), Some(encoding));
        }
    }
    for (memory, &encoding) in kernel.memories.iter_mut().zip(&encodings[floats.len()..]) {
        memory.encoding = encoding;
    }
    let of_memory = |memory: MemoryId| encodings[floats.len() + memory.0 as usize];
    // An operand in the encoding that its user wants.
    let read = |b: &mut Builder, value: Value, to: Encoding| {
        if !floats[value.index()] {
            return value;
        }
        let (value, from) = match b.kernel.constant(value) {
            Some(_) if to == Encoding::NUMBER => return value,
            Some(0) => return b.word(0),
            Some(bits) => (b.word(bits), Encoding::IEEE),
            None => (value, encodings[value.index()]),
        };
        if from == to { value } else { b.op(carrier(to), Op::Recode(from, to, value)) }
    };
    Builder::rewrite(kernel, |b, mut kind| {
        match &mut kind {
            StmtKind::Set(to, from) | StmtKind::Let(to, Op::Copy(from)) => {
                *from = read(b, *from, encodings[to.index()])
            }
            StmtKind::Store(address, from) => *from = read(b, *from, of_memory(address.memory)),
            StmtKind::Let(to, op) => {
                let wanted = encodings[to.index()];
                match op {
                    Op::Select(..) => op.operands_mut(&mut |from| *from = read(b, *from, wanted)),
                    Op::Load(address) if floats[to.index()] && of_memory(address.memory) != wanted => {
                        let held = of_memory(address.memory);
                        *op = Op::Recode(held, wanted, b.op(carrier(held), op.clone()));
                    }
                    Op::Unary(Unary::ToBits, from) => *op = Op::Copy(read(b, *from, Encoding::IEEE)),
                    Op::Unary(Unary::FromBits, from) if wanted == Encoding::IEEE => *op = Op::Copy(*from),
                    Op::Unary(Unary::FromBits, from) => *op = Op::Recode(Encoding::IEEE, wanted, *from),
                    _ => op.operands_mut(&mut |from| *from = read(b, *from, Encoding::NUMBER)),
                }
            }
            _ => {}
        }
        b.push(kind);
    });
}

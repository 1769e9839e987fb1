//! Assigns real registers, reusing each as soon as no lane needs its value.
//!
//! Liveness is that of one invocation, with one addition. An instruction may overwrite its result in lanes that
//! are not active, so a value that waiting lanes need counts as live wherever the others may run meanwhile, and
//! writes to it there are masked.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use kernlet_core::bytecode::{Header, Opcode, Register};

use super::code::{Code, Kind};
use super::fit;
use crate::error::Result;

pub(super) struct Assignment {
    /// By register of the code. `None` if nothing uses it.
    pub registers: Vec<Option<Register>>,
    /// By step.
    pub masked: Vec<bool>,
    pub constants: Vec<u32>,
    pub scalars: u16,
    pub vectors: u16,
    pub kept: u16,
}

/// When a value needs its register. Operation `n` reads at time `2n` and writes at `2n + 1`.
#[derive(Clone, Copy, Debug)]
struct Life {
    first: usize,
    last: usize,
    /// Whether it crosses a barrier.
    kept: bool,
}

impl Life {
    fn cover(&mut self, time: usize) {
        (self.first, self.last) = (self.first.min(time), self.last.max(time));
    }
}

pub(super) fn assign(code: &Code) -> Result<Assignment> {
    let (lives, masked) = lives(code);
    let used =
        |kind| (0..lives.len()).filter(move |&r| code.kinds[r] == kind).filter_map(|r| Some((r, lives[r]?)));
    let (mut numbers, mut constants) = (vec![None; lives.len()], Vec::new());
    for (register, kind) in code.kinds.iter().enumerate() {
        if let (Kind::Constant(bits), Some(_)) = (kind, lives[register]) {
            numbers[register] = Some(constants.len());
            constants.push(*bits);
        }
    }
    let (scalars, _) = scan(used(Kind::Scalar).collect(), constants.len(), &mut numbers);
    let (vectors, kept) = scan(used(Kind::Vector).collect(), 0, &mut numbers);
    let most = Register::VECTOR.into();
    // The interpreter locates unused operands too, which name scalar 0.
    let scalars =
        fit((constants.len() + scalars).max(1) as u64, most, "constants and uniform values at once")?;
    let vectors = fit(vectors as u64, Header::MAX_VECTORS.into(), "values at once")?;
    let real = |(number, kind): (Option<usize>, &Kind)| {
        Some(Register(number? as u16 | if *kind == Kind::Vector { Register::VECTOR } else { 0 }))
    };
    let registers = numbers.into_iter().zip(&code.kinds).map(real).collect();
    Ok(Assignment { registers, masked, constants, scalars, vectors, kept: kept as u16 })
}

/// For each step, the steps that may run while some lanes wait at it.
fn waits(code: &Code) -> Vec<Range<usize>> {
    let jumps = || code.steps.iter().enumerate().filter_map(|(at, step)| Some((at, step.target?)));
    let loops: Vec<_> = jumps().filter(|(at, target)| target <= at).map(|(at, head)| head..at + 1).collect();
    let mut forward: Vec<_> = jumps().filter(|(at, target)| target > at).collect();
    forward.sort_by_key(|&(_, target)| target);
    let mut waits: Vec<_> = (0..=code.steps.len()).map(|at| at..at).collect();
    // The earliest place at which lanes may be waiting while each step runs.
    let mut earliest = vec![usize::MAX; code.steps.len()];
    for (at, target) in forward {
        // A jump that all active lanes take makes them wait only if it passes other lanes.
        if code.steps[at].sources.iter().any(|&source| code.is_vector(source)) || earliest[at] < target {
            // The loops are in the order of their ends. The jump leaves those of these that started before it.
            let ending = |by| loops.partition_point(|span| span.end <= by);
            let from =
                loops[ending(at)..ending(target)].iter().fold(at + 1, |from, span| from.min(span.start));
            for step in earliest.iter_mut().take(waits[target].start).skip(from) {
                *step = target.min(*step);
            }
            waits[target].start = waits[target].start.min(from);
        }
    }
    waits
}

/// The life of each register that is used, and whether each step's write is masked.
fn lives(code: &Code) -> (Vec<Option<Life>>, Vec<bool>) {
    let (steps, leaders, waits) = (&code.steps, code.leaders(), waits(code));
    // A block is named by its first step.
    let blocks: Vec<usize> = (0..steps.len())
        .scan(0, |block, at| {
            *block = if leaders[at] { at } else { *block };
            Some(*block)
        })
        .collect();
    let mut arrivals = vec![Vec::new(); steps.len() + 1];
    let (mut reads, mut writes) = (vec![Vec::new(); code.kinds.len()], vec![Vec::new(); code.kinds.len()]);
    for (at, step) in steps.iter().enumerate() {
        step.target.iter().for_each(|&target| arrivals[target].push(at));
        if leaders[at + 1] && step.opcode != Opcode::Jump {
            arrivals[at + 1].push(at);
        }
        step.reads().for_each(|register| reads[register.0].push(at));
        step.result.iter().for_each(|register| writes[register.0].push(at));
    }

    let (mut lives, mut masked) = (Vec::new(), vec![false; steps.len()]);
    let mut live_into = vec![usize::MAX; steps.len()];
    for (register, (reads, writes)) in reads.iter().zip(&writes).enumerate() {
        let mut life = Life { first: usize::MAX, last: 0, kept: false };
        reads.iter().for_each(|at| life.cover(2 * at));
        writes.iter().for_each(|at| life.cover(2 * at + 1));
        let written = |span: Range<usize>| {
            &writes
                [writes.partition_point(|&at| at < span.start)..writes.partition_point(|&at| at < span.end)]
        };
        let exposed = reads.iter().filter(|&&at| written(blocks[at]..at).is_empty());
        let constant = matches!(code.kinds[register], Kind::Constant(_));
        let mut pending: Vec<usize> = exposed.map(|&at| blocks[at]).filter(|_| !constant).collect();
        while let Some(block) = pending.pop() {
            if std::mem::replace(&mut live_into[block], register) == register {
                continue;
            }
            life.kept |= steps[block].opcode == Opcode::Barrier;
            life.cover(2 * block);
            life.cover(2 * waits[block].start);
            written(waits[block].clone()).iter().for_each(|&at| masked[at] = true);
            for &from in &arrivals[block] {
                life.cover(2 * from + 1);
                if written(blocks[from]..from + 1).is_empty() {
                    pending.push(blocks[from]);
                }
            }
        }
        lives.push((life.first != usize::MAX).then_some(life));
    }
    for register in &code.pinned {
        lives[register.0] = Some(Life { first: 0, last: usize::MAX, kept: true });
        writes[register.0].iter().for_each(|&at| masked[at] = true);
    }
    (lives, masked)
}

/// Numbers values from `base` so that those that live at once differ, and those that cross barriers share as few
/// numbers as they can, the lowest. Gives how many numbers there are, and how many of them are kept.
fn scan(mut values: Vec<(usize, Life)>, base: usize, numbers: &mut [Option<usize>]) -> (usize, usize) {
    values.sort_by_key(|(_, life)| life.first);
    let (mut busy, mut free) = (BinaryHeap::<Reverse<(usize, usize)>>::new(), [Vec::new(), Vec::new()]);
    let (mut kept, mut chosen) = (Vec::<bool>::new(), Vec::new());
    for (_, life) in &values {
        while let Some(&Reverse((last, register))) = busy.peek()
            && last < life.first
        {
            busy.pop();
            free[usize::from(kept[register])].push(register);
        }
        let wanted = usize::from(life.kept);
        let register = free[wanted].pop().or_else(|| free[1 - wanted].pop()).unwrap_or_else(|| {
            kept.push(false);
            kept.len() - 1
        });
        kept[register] |= life.kept;
        busy.push(Reverse((life.last, register)));
        chosen.push(register);
    }
    let count = kept.iter().filter(|&&kept| kept).count();
    let mut next = [base + count, base];
    let number = |&kept: &bool| {
        next[usize::from(kept)] += 1;
        next[usize::from(kept)] - 1
    };
    let order: Vec<usize> = kept.iter().map(number).collect();
    values.iter().zip(chosen).for_each(|(&(value, _), register)| numbers[value] = Some(order[register]));
    (kept.len(), count)
}

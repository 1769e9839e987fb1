//! The passes between lowering and the printers, and their order.
//!
//! Each takes time proportional to the kernel's size times its nesting depth, which lowering limits.
//!
//! None reorders float arithmetic. All storage bindings are taken to overlap, so a tensor may be bound twice. Without
//! optimisation, every operation, name and level of an index stays as the source has it.

mod address;
mod coalesce;
mod dead;
mod effects;
mod encode;
mod flow;
mod fold;
mod forward;
mod hoist;
mod ladder;
mod live;
mod number;
mod promote;
mod range;
mod scope;
mod sink;
mod uniform;
mod unroll;

use super::{Arithmetic, Builder, Kernel, StmtKind, Value};

pub(crate) use promote::Symbols;
pub(crate) use scope::widen;
pub(crate) use uniform::Divergence;

/// How much each round of simplification may unroll. The first shrinks loops to their true size and proves
/// things of their counters; each of the others can unroll one level.
const ROUNDS: [usize; 3] = [0, unroll::GROWTH, unroll::GROWTH];

/// Turns what lowering wrote into IR that keeps the rules, without changing what a debugger would see.
pub(crate) fn normalise(kernel: &mut Kernel) {
    flow::simplify(kernel);
    ladder::flatten(kernel);
    scope::widen(kernel);
}

/// Finishes a normalised kernel that is known to be well typed.
pub(crate) fn finish(kernel: &mut Kernel, symbols: &Symbols, optimise: bool) {
    promote::to_variables(kernel, symbols);
    if optimise {
        zero_variables(kernel, 0);
        let mut natural = Vec::new();
        for room in ROUNDS {
            simplify(kernel, &mut natural, room);
            let known = kernel.values.len();
            promote::to_tables(kernel);
            promote::to_variables(kernel, &Symbols::default());
            zero_variables(kernel, known);
            flow::to_selects(kernel);
        }
        if kernel.arithmetic == Arithmetic::Fixed {
            simplify(kernel, &mut natural, 0);
            encode::run(kernel);
        }
        simplify(kernel, &mut natural, 0);
        sink::run(kernel);
    } else if kernel.arithmetic == Arithmetic::Fixed {
        forward::floats(kernel);
        encode::run(kernel);
    }
}

/// The last steps, after which operands may name variables and no pass may move a statement.
pub(crate) fn seal(kernel: &mut Kernel, optimise: bool, contract: bool) {
    if optimise && contract && kernel.arithmetic == Arithmetic::Float {
        coalesce::multiply_adds(kernel);
    }
    if optimise {
        coalesce::copies(kernel);
    }
    dead::compact(kernel);
    if optimise {
        uniform::mark(kernel);
    }
}

fn simplify(kernel: &mut Kernel, natural: &mut Vec<bool>, room: usize) {
    number::run(kernel, natural, room);
    flow::simplify(kernel);
    dead::remove(kernel);
    hoist::run(kernel);
}

/// Range analysis may only reason about variables that are set before they are read. Nearly all of
/// these statements turn out dead.
fn zero_variables(kernel: &mut Kernel, first: usize) {
    let mut b = Builder::new(std::mem::take(kernel));
    for variable in (first as u32..b.kernel.values.len() as u32).map(Value) {
        if b.kernel.is_variable(variable) {
            let zero = b.constant(b.kernel[variable].ty, 0);
            b.push(StmtKind::Set(variable, zero));
        }
    }
    b.list.append(&mut b.kernel.body);
    *kernel = Kernel { body: b.list, ..b.kernel };
}

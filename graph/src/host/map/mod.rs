//! Translates a formula to the words of [`kernlet_cpu::map`].
//!
//! `split` recovers the map's axes, and cuts them into boxes in which comparisons of coordinates are decided. `piece`
//! simplifies the formula for each box. `layout` chooses the counters that run along a block's rows and columns,
//! `lower` and `arithmetic` make a `plan` of instructions for that choice, and `emit` gives them registers and words.

mod arithmetic;
mod emit;
mod layout;
mod lower;
mod piece;
mod plan;
mod split;
#[cfg(test)]
mod tests;

use kernlet_cpu::map::Header;

use self::emit::Emitter;
use crate::Element;
use crate::formula::{Formula, INDEX, Loops};
use crate::graph::NodeId;

/// A map of at most this many scalar operations is one part, which spares it the loops that keep to parts.
const ONE_PART: u64 = 1 << 15;

/// A map as [`kernlet_cpu::map::run`] takes it.
pub(crate) struct Translated {
    pub words: Vec<u32>,
    /// The nodes that it reads, each once.
    pub operands: Vec<NodeId>,
    /// About how many vector instructions it takes.
    pub cost: u64,
}

/// Translates the formula of a map whose result is stored as `element`.
pub(crate) fn translate(formula: &Formula, element: Element) -> Translated {
    let (loops, element) = (Loops::of(formula), element.raw());
    let is_dealt = loops.work() > ONE_PART;
    let (slabs, pieces) = split::pieces(formula, &loops);
    let plans: Vec<_> = pieces.iter().map(|piece| layout::cheapest(piece, element, is_dealt)).collect();
    let grain =
        if is_dealt { plans.iter().map(plan::Plan::grain).fold(1, u32::max).min(slabs) } else { slabs };
    let cost = plans.iter().map(plan::Plan::cost).sum::<f64>();
    let mut emitter = Emitter::new(Header {
        registers: 1,
        slabs,
        slab_bytes: formula.extent(INDEX) as u32 / slabs * element.size() as u32,
        grain,
        cost: (cost * f64::from(grain) / f64::from(slabs)) as u32,
        ..Header::default()
    });
    plans.iter().for_each(|plan| emitter.piece(plan));
    let (words, operands) = emitter.finish();
    Translated { words, operands, cost: cost as u64 }
}

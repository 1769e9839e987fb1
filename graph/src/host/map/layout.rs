//! Chooses which counters of a piece run along the rows and the columns of a block, and how large a block is.

use std::collections::BTreeSet;

use kernlet_cpu::map::{Axis, MAX_BLOCK};

use super::lower::lower;
use super::piece::Piece;
use super::plan::{Loop, Plan, Shape, TOP};
use crate::Element;
use crate::formula::{INDEX, Id, Op};

/// The elements in a block while layouts are compared.
const USUAL_BLOCK: u32 = 1024;
/// The words that the live registers should fit, to stay in the first cache.
const CACHE_WORDS: u32 = 8192;
/// The columns of a block that is read or written across its rows.
const TRANSPOSED_COLUMNS: u32 = 64;

#[derive(Clone, Copy, PartialEq)]
struct Layout {
    /// The axes along the rows and the columns, or [`INDEX`].
    shape: Shape,
    /// Whether those two are the outermost loops, so that what depends only on them is computed once.
    is_block_outermost: bool,
    /// The most elements in a block.
    block: u32,
}

/// What layouts of a piece are made from.
struct Nest<'a> {
    piece: &'a Piece,
    live: Vec<Id>,
    /// Each reduction, outermost first.
    reductions: Vec<Nested>,
    /// The axes along which some load or store does not step by 0 or 1.
    strided: BTreeSet<Id>,
    is_dealt: bool,
}

struct Nested {
    counter: Id,
    /// The counters that its value depends on.
    outer: BTreeSet<Id>,
}

/// Tries the likely layouts.
pub(super) fn cheapest(piece: &Piece, element: Element, is_dealt: bool) -> Plan {
    let nest = Nest::new(piece, is_dealt);
    let plan = |layout: Layout| lower(piece, &nest.live, element, nest.plan(layout));
    let tried = nest.layouts().into_iter().map(|layout| {
        let plan = plan(layout);
        // Memory is best read in order, which the cost does not count.
        (plan.cost() * if layout.is_block_outermost { 1.15 } else { 1.0 }, layout, plan)
    });
    let (_, layout, best) = tried.min_by(|a, b| a.0.total_cmp(&b.0)).expect("there is a layout");
    let block = match best.live_blocks() {
        0 => MAX_BLOCK as u32,
        live => 1 << (CACHE_WORDS / live).clamp(USUAL_BLOCK / 4, 2 * USUAL_BLOCK).ilog2(),
    };
    if block == layout.block {
        return best;
    }
    // Whether a gather needs a register depends on the tiles.
    Some(plan(Layout { block, ..layout }))
        .filter(|plan| block < MAX_BLOCK as u32 || plan.live_blocks() == 0)
        .unwrap_or(best)
}

impl<'a> Nest<'a> {
    fn new(piece: &'a Piece, is_dealt: bool) -> Self {
        let (ops, live) = (&piece.builder.ops, piece.live());
        let (mut counters, mut reductions) = (vec![BTreeSet::new(); ops.len()], Vec::new());
        let mut indices: Vec<Id> = piece.stores.iter().map(|store| store[0]).collect();
        for &id in &live {
            let mut own = BTreeSet::new();
            ops[id].map(|&operand| own.extend(&counters[operand]));
            match ops[id] {
                Op::Counter(_) => _ = own.insert(id),
                Op::Load(_, _, index) => indices.push(index),
                Op::Reduce(_, counter, _) => {
                    own.remove(&counter);
                    reductions.push(Nested { counter, outer: own.clone() });
                }
                _ => {}
            }
            counters[id] = own;
        }
        reductions.sort_by_key(|nested| nested.counter);
        let terms = |index: Id| if let Op::Sum(_, terms) = &ops[index] { &terms[..] } else { &[] };
        let strided =
            indices.into_iter().flat_map(terms).filter(|term| term.1 != 1).map(|term| term.0).collect();
        Self { piece, live, reductions, strided, is_dealt }
    }

    fn layouts(&self) -> Vec<Layout> {
        let axes = &self.piece.axes;
        // The innermost and the longest.
        let likely = |taken: Id| {
            let others = axes.iter().copied().filter(|&axis| axis != taken);
            [others.clone().next_back(), others.max_by_key(|&axis| self.piece.extent(axis))]
                .map(|axis| axis.unwrap_or(INDEX))
        };
        let mut shapes = Vec::new();
        for columns in likely(INDEX) {
            shapes.extend(likely(columns).map(|rows| [rows, columns]));
            if !self.reductions.is_empty() {
                shapes.extend([[INDEX, columns], [columns, INDEX]]);
            }
        }
        let mut layouts = Vec::new();
        for shape in shapes {
            for is_block_outermost in [false, axes.iter().any(|axis| !shape.contains(axis))] {
                let layout = Layout { shape, is_block_outermost, block: USUAL_BLOCK };
                if !layouts.contains(&layout) {
                    layouts.push(layout);
                }
            }
        }
        layouts
    }

    /// A plan with its loops, and no nodes yet.
    fn plan(&self, Layout { shape, is_block_outermost, block }: Layout) -> Plan {
        let (piece, tile) = (self.piece, |counter, most| self.tile(counter, most));
        let [rows, columns] = shape.map(|counter| piece.extent(counter) as u32);
        let widest =
            if self.strided.contains(&shape[1]) { TRANSPOSED_COLUMNS.max(block / rows) } else { block };
        let width = match self.reductions.iter().map(|nested| piece.extent(nested.counter) as u32).max() {
            Some(terms) if columns == 1 => terms.min(block / 4),
            _ => tile(shape[1], widest),
        };
        let mut plan = Plan::new(piece, shape, self.is_dealt);
        let mut axes = piece.axes.clone();
        if is_block_outermost {
            axes.sort_by_key(|axis| !shape.contains(axis));
        }
        let mut outer = TOP;
        for counter in axes {
            let (axis, tile) = match shape.iter().position(|&own| own == counter) {
                Some(0) => (Axis::Rows, tile(counter, block / width)),
                Some(_) => (Axis::Columns, width),
                None => (Axis::Neither, 1),
            };
            let scale = if self.is_dealt && piece.dealt.0 == counter { piece.dealt.1 as u32 } else { 0 };
            outer = plan
                .add_loop(counter, Loop { axis, extent: piece.extent(counter) as u32, tile, scale, outer });
        }
        plan.innermost = outer;
        // A reduction takes whichever axis of the block its value does not have. One inside it has the first choice.
        for &Nested { counter, ref outer } in &self.reductions {
            let taken = |axis| {
                outer.iter().map(|&own| plan.loop_of(own)).find(|own| own.axis == axis).map(|own| own.tile)
            };
            let inner = self.reductions.iter().find(|nested| nested.outer.contains(&counter));
            let (axis, tile) = match (taken(Axis::Rows), taken(Axis::Columns), inner) {
                (rows, None, None) => (Axis::Columns, tile(counter, block / rows.unwrap_or(1))),
                (None, Some(columns), _) => (Axis::Rows, tile(counter, block / columns)),
                (None, None, Some(inner)) => (Axis::Rows, tile(counter, block / tile(inner.counter, block))),
                _ => (Axis::Neither, 1),
            };
            let outer = outer.iter().map(|&own| plan.home_of(own)).fold(TOP, usize::max);
            plan.add_loop(
                counter,
                Loop { axis, extent: piece.extent(counter) as u32, tile, scale: 0, outer },
            );
        }
        plan
    }

    /// At most `most` counts. Unless that is all of them, it is what tends to fill whole vectors.
    fn tile(&self, counter: Id, most: u32) -> u32 {
        match self.piece.extent(counter) as u32 {
            extent if extent <= most => extent,
            _ if most >= 16 => most / 16 * 16,
            _ => 1 << most.max(1).ilog2(),
        }
    }
}

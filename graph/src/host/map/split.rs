//! Recovers a map's axes, and cuts them where a comparison of a coordinate changes.
//!
//! So a pad or a concatenation becomes plain copies, and the inside of a window loses its clamps.

use super::piece::{Piece, Span, decide, difference};
use crate::formula::{Formula, INDEX, Loops, Op};
use crate::scalar::{Binary, Interval};

/// Cutting stops when pieces of this many operations have been tried, which bounds its time and its words.
const MAX_OPS: usize = 40_000;
/// An inner axis of at most this extent is unrolled instead of cut, so that its elements share their work.
const SHORT: i32 = 5;
/// The most elements that one pass over a piece makes by that.
const MAX_UNROLLED: i32 = 10;

/// The extent of the first axis, and pieces that cover the map.
pub(super) fn pieces(formula: &Formula, loops: &Loops) -> (u32, Vec<Piece>) {
    let whole = axes(formula);
    let (slabs, mut pending, mut pieces, mut ops) = (whole[0].extent as u32, vec![whole], Vec::new(), 0);
    while let Some(mut spans) = pending.pop() {
        let mut piece = Piece::new(formula, loops, &spans);
        ops += formula.ops.len().max(piece.builder.ops.len());
        let Some((axis, at)) = (ops < MAX_OPS).then(|| cut(&mut piece)).flatten() else {
            piece.merge_counters();
            pieces.push(piece);
            continue;
        };
        let (span, unrolled) = (spans[axis], spans.iter().filter(|span| span.is_unrolled));
        if axis > 0
            && span.extent <= SHORT.min(MAX_UNROLLED / unrolled.map(|span| span.extent).product::<i32>())
        {
            spans[axis].is_unrolled = true;
        } else {
            spans[axis] = Span { first: span.first + at, extent: span.extent - at, ..span };
            pending.push(spans.clone());
            spans[axis] = Span { extent: at, ..span };
        }
        pending.push(spans);
    }
    (slabs, pieces)
}

/// The axes whose coordinates the formula takes from its index, outermost first. There is at least one.
fn axes(formula: &Formula) -> Vec<Span> {
    let (len, mut units) = (formula.extent(INDEX), Vec::new());
    for op in &formula.ops {
        if let Op::Digit { x: INDEX, unit, base } = *op {
            units.extend([unit, unit.saturating_mul(base)]);
        }
    }
    units.sort_unstable();
    let mut strides = vec![1];
    for unit in units {
        let last = strides[strides.len() - 1];
        if last < unit && unit < len && unit % last == 0 && len % unit == 0 {
            strides.push(unit);
        }
    }
    strides.push(len);
    let span =
        |pair: &[i32]| Span { first: 0, extent: pair[1] / pair[0], stride: pair[0], is_unrolled: false };
    strides.windows(2).rev().map(span).collect()
}

/// An axis, and a place along it on one side of which a comparison, a least or a greatest is decided.
fn cut(piece: &mut Piece) -> Option<(usize, i32)> {
    let mut cuts = Vec::new();
    for id in piece.live() {
        let Op::Binary(operation, a, b) = piece.builder.ops[id] else { continue };
        let Some(gap) = difference(&mut piece.builder, operation, a, b) else { continue };
        let ops = &piece.builder.ops;
        let (constant, terms) =
            if let Op::Sum(own, terms) = &ops[gap] { (*own, &terms[..]) } else { (0, &[(gap, 1)][..]) };
        let mut coordinates = terms.iter().filter_map(|(x, _)| piece.axes.iter().position(|axis| axis == x));
        let (Some(axis), None) = (coordinates.next(), coordinates.next()) else { continue };
        if !terms.iter().all(|&(x, _)| matches!(ops[x], Op::Counter(_))) {
            continue;
        }
        let is_decided = |first: i32, end: i32| {
            let mut gap = Interval::new(constant, constant);
            for &(x, by) in terms {
                let ends = if x == piece.axes[axis] { [first, end - 1] } else { [0, piece.extent(x) - 1] };
                let [a, b] = ends.map(|end| i64::from(end) * i64::from(by));
                gap = Interval { min: gap.min + a.min(b), max: gap.max + a.max(b) };
            }
            decide(operation, gap).is_some()
        };
        let extent = piece.extent(piece.axes[axis]);
        let before = longest(extent, |len| is_decided(0, len));
        let after = longest(extent, |len| is_decided(extent - len, extent));
        if before.max(after) > 0 {
            // A clamp has a choice of two places, and the comparison that goes with it has one of them.
            let is_clamp = matches!(operation, Binary::Min | Binary::Max);
            cuts.push((is_clamp, axis, if before >= after { before } else { extent - after }));
        }
    }
    cuts.into_iter().min().map(|(_, axis, at)| (axis, at))
}

/// The greatest length below `extent` that `holds`, or 0. What holds of a length holds of those below it.
fn longest(extent: i32, holds: impl Fn(i32) -> bool) -> i32 {
    let (mut low, mut high) = (0, extent);
    while high - low > 1 {
        let middle = low.midpoint(high);
        *(if holds(middle) { &mut low } else { &mut high }) = middle;
    }
    low
}

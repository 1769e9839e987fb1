//! The instructions of a piece before they have registers: a graph of nodes, each at home in one loop.

use std::ops::Range;

use kernlet_cpu::map::{Axis, Operation, Place};

use super::piece::Piece;
use crate::formula::Id;
use crate::graph::NodeId;

/// A node's place in its plan. Inputs come before their users.
pub(super) type Value = usize;

/// A loop's place in its plan. A loop comes before those inside it.
pub(super) type LoopId = usize;

/// The loop of one trip that has all others in it.
pub(super) const TOP: LoopId = 0;

/// The counters that a value changes with along the rows and the columns of a block. `INDEX` is none.
pub(super) type Shape = [Id; 2];

/// The instructions that it takes to start one of the interpreter's.
const DISPATCH: f64 = 25.0;
/// The lanes that costs are counted for.
const LANES: f64 = 16.0;

#[derive(Clone, Copy)]
pub(super) struct Loop {
    pub axis: Axis,
    pub extent: u32,
    pub tile: u32,
    /// How many counts make a slab, or 0 if it does not keep to those that were dealt.
    pub scale: u32,
    /// The innermost that it is in.
    pub outer: LoopId,
}

impl Loop {
    /// Whether it is one block of a known size, and so needs no instruction.
    pub(super) fn is_single(&self) -> bool {
        self.extent == self.tile && self.scale == 0
    }
}

/// An index that is linear in the block's rows and columns, and in scalars.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Address {
    pub constant: i32,
    pub steps: [i32; 2],
    pub terms: Vec<(Value, i32)>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Kind {
    /// It has no instruction.
    Literal(u32),
    /// The first count of a loop's tile. The loop sets it.
    Counter,
    /// The input, if there is one, has the indices.
    Load(NodeId, Place, Address),
    /// The entries of a table of 256 bytes, for its input's bytes.
    LookUp(NodeId),
    /// Its input, repeated along the axes that it lacks. Along those that are flagged, it fills the largest tile.
    Spread([bool; 2]),
    /// The start of the reduction of this loop: its input, repeated. The loop follows it.
    Totals(LoopId),
    Ramp(Address),
    /// With a bit for each input that is a scalar.
    Compute(Operation, u8),
    /// With the bits of the term that changes nothing.
    Fold(Operation, Axis, u32),
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Target {
    Own,
    /// The register of a node of `Kind::Totals`.
    Totals(Value),
    Result(Address),
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Node {
    pub kind: Kind,
    pub inputs: Vec<Value>,
    pub target: Target,
    pub shape: Shape,
    pub home: LoopId,
    /// The bytes in an element.
    pub size: u8,
}

impl Node {
    /// The values that it needs: its inputs, and the scalars of its addresses.
    pub(super) fn reads(&self) -> impl Iterator<Item = Value> {
        let from =
            if let Kind::Load(_, _, from) | Kind::Ramp(from) = &self.kind { &from.terms[..] } else { &[] };
        let to = if let Target::Result(to) = &self.target { &to.terms[..] } else { &[] };
        self.inputs.iter().copied().chain(from.iter().chain(to).map(|term| term.0))
    }
}

pub(super) struct Plan {
    pub slabs: Range<i32>,
    /// Whether some runs leave out some of those.
    pub is_dealt: bool,
    /// Of what is stored.
    pub shape: Shape,
    pub loops: Vec<Loop>,
    /// Where the stores are. It and the loops before it are those of the axes.
    pub innermost: LoopId,
    /// The loop of each counter.
    loop_ids: Vec<LoopId>,
    pub nodes: Vec<Node>,
    /// The nodes that have an instruction, in order.
    pub live: Vec<Value>,
}

impl Plan {
    pub(super) fn new(piece: &Piece, shape: Shape, is_dealt: bool) -> Self {
        let loops = vec![Loop { axis: Axis::Neither, extent: 1, tile: 1, scale: 0, outer: TOP }];
        let (slabs, loop_ids) = (piece.slabs.clone(), vec![TOP; piece.builder.ops.len()]);
        Self { slabs, is_dealt, shape, loops, innermost: TOP, loop_ids, nodes: Vec::new(), live: Vec::new() }
    }

    /// Returns the home of what depends on the counter, and on the loops around it.
    pub(super) fn add_loop(&mut self, counter: Id, added: Loop) -> LoopId {
        self.loop_ids[counter] = self.loops.len();
        self.loops.push(added);
        self.home_of(counter).max(added.outer)
    }

    pub(super) fn loop_id(&self, counter: Id) -> LoopId {
        self.loop_ids[counter]
    }

    pub(super) fn loop_of(&self, counter: Id) -> Loop {
        self.loops[self.loop_ids[counter]]
    }

    /// The outermost loop in which a counter has its values.
    pub(super) fn home_of(&self, counter: Id) -> LoopId {
        if self.loop_of(counter).is_single() { TOP } else { self.loop_ids[counter] }
    }

    /// The fewest slabs that are worth dealing: a whole tile, and enough to repay what is computed around them.
    pub(super) fn grain(&self) -> u32 {
        let grain = |own: &Loop| own.tile.div_ceil(own.scale) * if own.outer == TOP { 1 } else { 8 };
        self.loops.iter().find(|own| own.scale > 0).map_or(1, grain)
    }

    /// How often the body of each loop runs for this many slabs, at most.
    pub(super) fn trips(&self, slabs: u32) -> Vec<f64> {
        let mut trips = vec![1.0];
        for own in &self.loops[1..] {
            let extent =
                if own.scale > 0 { own.extent.min(slabs.saturating_mul(own.scale)) } else { own.extent };
            trips.push(trips[own.outer] * f64::from(extent.div_ceil(own.tile)));
        }
        trips
    }

    /// About how many instructions it takes.
    pub(super) fn cost(&self) -> f64 {
        let trips = self.trips(u32::MAX);
        let each = self.live.iter().map(|&value| &self.nodes[value]);
        each.map(|node| trips[node.home] * (DISPATCH + self.work(node))).sum()
    }

    /// The instructions of one block of a node.
    fn work(&self, node: &Node) -> f64 {
        let [down, across] = node.shape.map(|counter| self.loop_of(counter));
        let [rows, columns] =
            [down, across].map(|own| f64::from(own.extent) / f64::from(own.extent.div_ceil(own.tile)));
        let (vectors, size) = ((rows * columns / LANES).ceil(), f64::from(node.size));
        let runs = |rows: f64, columns: f64| rows * (2.0 + columns * size / (4.0 * LANES));
        // What a tensor adds to a copy, and whether a block is dense in it.
        let access = |steps: [i32; 2]| {
            let ([rows, columns], steps) =
                if across.extent == 1 { ([1.0, rows], [0, steps[0]]) } else { ([rows, columns], steps) };
            match steps[1] {
                1 if rows == 1.0 || (steps[0] as u32 == across.tile && across.tile == across.extent) => 0.0,
                0 | 1 => runs(rows, columns),
                step => rows * columns * if f64::from(step).abs() * size > 4.0 * LANES { 1.5 } else { 1.0 },
            }
        };
        let made = match &node.kind {
            Kind::Load(_, Place::Tensor, from) => access(from.steps),
            Kind::Load(_, Place::IndexedRows, from) if across.extent > 1 => access([0, from.steps[1]]) + rows,
            Kind::Load(..) => rows * columns * 1.5,
            Kind::Compute(operation, _) => vectors * f64::from(operation.cost()),
            Kind::LookUp(_) => 3.0 * vectors,
            Kind::Fold(..) => runs(rows, columns) * 1.5,
            _ if across.extent == 1 => vectors,
            _ => runs(rows, columns),
        };
        match (&node.target, &node.kind) {
            (Target::Result(to), Kind::Compute(..)) => made + access(to.steps),
            (Target::Result(to), _) => made.max(access(to.steps)).max(runs(1.0, rows * columns)),
            _ => made,
        }
    }

    /// The most registers with more than a scalar that are in use at once, roughly.
    pub(super) fn live_blocks(&self) -> u32 {
        let (mut is_needed, mut count, mut most) = (vec![false; self.nodes.len()], 0, 0);
        for &value in self.live.iter().rev() {
            let node = &self.nodes[value];
            // What a loop reads from outside stays in use.
            count -= u32::from(is_needed[value] && node.home >= self.innermost);
            for input in node.reads().filter(|&input| self.nodes[input].shape != Shape::default()) {
                count += u32::from(!std::mem::replace(&mut is_needed[input], true));
            }
            // A block on its way to the result may wait in a register.
            most = most.max(count).max(matches!(node.kind, Kind::Compute(..)).into());
        }
        most
    }
}

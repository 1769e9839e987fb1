//! Computes a map inside the maps that read it, where that repeats no real work.
//!
//! So a chain of maps is one kernel, a bias and an activation follow their sum in its registers, and a pad, a slice
//! or a transpose becomes index arithmetic in its reader.

use std::collections::BTreeSet;

use super::add_folded;
use crate::Graph;
use crate::formula::{Builder, Formula, INDEX, Id, Loops, Op};
use crate::graph::{Kind, Node, NodeId};
use crate::scalar::Type;

/// Fusing makes no formula longer than this, which bounds a kernel's compile time and its registers.
const MAX_OPS: usize = 600;
/// The most operations that an element may take once work is repeated in it.
const MAX_REPEATED_WORK: u64 = 400;
/// A fused step's label names no more nodes once it has this many bytes.
const MAX_LABEL: usize = 100;

pub(crate) fn fuse(graph: &mut Graph) {
    fuse_each(graph, fuse_into_readers);
}

/// For a GPU, where a dispatch takes as long as hundreds of operations and `spare` invocations would be idle. It repeats
/// a short computation in every small map that reads it, so that the stages of a short softmax are one step.
pub(crate) fn fuse_small(graph: &mut Graph, spare: usize) {
    fuse_each(graph, |graph, id, readers| {
        let Kind::Map(formula) = &graph.nodes[id].kind else { return Vec::new() };
        let each = Loops::of(formula).work() / graph.nodes[id].value.len() as u64;
        let has_room = |&reader: &NodeId| {
            let Node { kind: Kind::Map(outer), value, .. } = &graph.nodes[reader] else { return false };
            let (loops, loads) = (Loops::of(outer), loads_of(outer, id));
            let work = loads.iter().fold(loops.work(), |work, &load| {
                work.saturating_add(loops.count(load).saturating_mul(each))
            });
            value.len() <= spare
                && fits(outer, &loads, formula)
                && work / value.len() as u64 <= MAX_REPEATED_WORK
        };
        if !readers.iter().all(has_room) {
            return Vec::new();
        }
        for &reader in readers {
            splice(graph, id, reader);
            // Only one reader counts its multiply-adds.
            graph.nodes[id].macs = 0;
        }
        readers.iter().copied().collect()
    });
}

/// Offers `fuse` each node that need not be stored, with its readers. That gives those which have taken it in.
fn fuse_each(graph: &mut Graph, fuse: impl Fn(&mut Graph, NodeId, &BTreeSet<NodeId>) -> Vec<NodeId>) {
    let mut is_stored = vec![false; graph.nodes.len()];
    graph.roots().for_each(|root| is_stored[root] = true);
    // Readers come first, so each is whole by the time that its operands are looked at.
    let mut readers = vec![BTreeSet::<NodeId>::new(); graph.nodes.len()];
    for id in graph.order().into_iter().rev() {
        let (own, operands) = (std::mem::take(&mut readers[id]), graph.nodes[id].operands());
        let fused = if is_stored[id] { Vec::new() } else { fuse(graph, id, &own) };
        let stays = is_stored[id] || fused.len() < own.len();
        for operand in operands {
            readers[operand].extend(fused.iter().copied().chain(stays.then_some(id)));
        }
    }
}

/// Returns the readers that compute the node themselves from now on.
pub(crate) fn fuse_into_readers(graph: &mut Graph, id: NodeId, readers: &BTreeSet<NodeId>) -> Vec<NodeId> {
    let node = graph.nodes[id].clone();
    let Kind::Map(formula) = &node.kind else { return Vec::new() };
    let is_movement = is_movement(formula);
    let mut fused = Vec::new();
    for &reader in readers {
        let Kind::Map(outer) = &graph.nodes[reader].kind else { continue };
        let loads = loads_of(outer, id);
        let is_computed_once = || {
            let (loops, &[load]) = (Loops::of(outer), &loads[..]) else { return false };
            // A sum that is fused into another loop would be spread over fewer invocations.
            readers.len() == 1
                && loops.count(load) <= node.value.len() as u64
                && !(formula.has_loop() && outer.has_loop())
        };
        if fits(outer, &loads, formula) && (is_movement || is_computed_once()) {
            splice(graph, id, reader);
            fused.push(reader);
        }
    }
    fused
}

fn loads_of(formula: &Formula, id: NodeId) -> Vec<Id> {
    formula.loads().filter(|&(_, from)| from == id).map(|(load, _)| load).collect()
}

/// Whether `outer` has room for `inner` at each of these loads.
fn fits(outer: &Formula, loads: &[Id], inner: &Formula) -> bool {
    outer.ops.len() + loads.len() * inner.ops.len() <= MAX_OPS
}

/// Has one map compute another where it loaded that.
fn splice(graph: &mut Graph, id: NodeId, reader: NodeId) {
    let (Kind::Map(formula), Kind::Map(outer)) = (&graph.nodes[id].kind, &graph.nodes[reader].kind) else {
        unreachable!("only maps are fused")
    };
    let mut builder = Builder::new(graph.nodes[reader].value.len());
    let root = builder.splice(outer, (outer.root, INDEX), |builder, _, op| match op {
        Op::Load(from, _, index) if from == id => {
            builder.splice(formula, (formula.root, index), |builder, _, op| add_folded(graph, builder, op))
        }
        op => add_folded(graph, builder, op),
    });
    graph.nodes[reader].kind = Kind::Map(builder.finish(root));
    inherit(graph, id, reader);
}

/// Gives `reader` the name and the multiply-adds of a node whose work it has taken over.
pub(crate) fn inherit(graph: &mut Graph, id: NodeId, reader: NodeId) {
    let (label, macs) = (graph.nodes[id].label.clone(), graph.nodes[id].macs);
    let outer = &mut graph.nodes[reader];
    outer.macs = outer.macs.saturating_add(macs);
    if !outer.label.split(" + ").any(|own| *own == *label) && (outer.label.len() < MAX_LABEL || macs > 0) {
        outer.label = format!("{label} + {}", outer.label).into();
    }
}

/// Whether it only picks elements of one tensor, or a literal, by integer arithmetic on their places.
pub(crate) fn is_movement(formula: &Formula) -> bool {
    let mut is_data = Vec::new();
    formula.loads().count() <= 1
        && formula.ops.iter().zip(&formula.types).all(|(op, &ty)| {
            let uses_data = op.operands().into_iter().any(|operand| is_data[operand]);
            is_data.push(uses_data || matches!(op, Op::Load(..)));
            match op {
                Op::Literal(..) | Op::Load(..) | Op::Select(..) => true,
                Op::Reduce(..) => false,
                _ => !uses_data && ty != Type::F32,
            }
        })
}

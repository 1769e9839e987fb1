//! Lays out a program's constants, and picks the parts of them that a kernel binds.

use std::collections::HashMap;
use std::ops::Range;

use crate::Graph;
use crate::graph::NodeId;
use crate::wgsl::Reach;

/// Appends the constants among `nodes` to `block`, and gives where each starts. Equal ones are stored once.
pub(super) fn store(
    graph: &Graph,
    nodes: impl Iterator<Item = NodeId>,
    block: &mut Vec<u8>,
    alignment: usize,
) -> HashMap<NodeId, usize> {
    let (mut starts, mut stored) = (HashMap::new(), HashMap::new());
    for (node, bytes) in nodes.filter_map(|node| Some((node, graph.constant_bytes(node)?))) {
        starts.entry(node).or_insert_with(|| {
            *stored.entry(bytes).or_insert_with(|| {
                let start = block.len();
                block.extend_from_slice(bytes);
                block.resize(block.len().next_multiple_of(alignment), 0);
                start
            })
        });
    }
    starts
}

/// The ranges of a block of `len` bytes that a kernel binds to read `tensors`. Each has at most `most` bytes.
///
/// A tensor lies within one range if it can. A larger one runs through several, each of which has exactly `most`
/// bytes and starts where the one before ends, until the last.
pub(super) fn bindings(mut tensors: Vec<Range<usize>>, len: usize, most: usize) -> Vec<Range<usize>> {
    if len <= most {
        return Vec::from_iter((!tensors.is_empty()).then_some(0..len));
    }
    tensors.sort_unstable_by_key(|tensor| tensor.start);
    tensors.dedup();
    let mut ranges: Vec<Range<usize>> = Vec::new();
    for tensor in tensors {
        if ranges.last().is_none_or(|last| last.end < tensor.end) {
            ranges.extend(tensor.step_by(most).map(|start| start..len.min(start + most)));
        }
    }
    ranges
}

/// Which of the `ranges` that [`bindings`] gave hold a tensor.
pub(super) fn reach(ranges: &[Range<usize>], tensor: &Range<usize>) -> Reach {
    let first = ranges.partition_point(|range| range.start <= tensor.start) - 1;
    let last = ranges.partition_point(|range| range.end < tensor.end).max(first);
    Reach { bindings: first..last + 1, first: ranges[first].clone() }
}

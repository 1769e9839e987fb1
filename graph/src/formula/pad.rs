//! Recognises a map that puts a border round a tensor, however it was written.

use std::ops::Range;

use super::{Builder, Formula, Id, Op};
use crate::graph::NodeId;

/// A map that is the whole of `source` inside a box, and one number outside it.
#[derive(Debug)]
pub(crate) struct Pad {
    pub source: NodeId,
    /// The box, along each axis.
    pub inside: Vec<Range<usize>>,
    /// The bits of the number.
    pub border: u32,
}

impl Formula {
    /// What it pads, when it is seen in this shape. `len` gives the number of elements in a node.
    pub(crate) fn as_pad(&self, shape: &[usize], len: impl Fn(NodeId) -> usize) -> Option<Pad> {
        let (Op::Select(..), &[(_, source)]) = (&self.ops[self.root], &self.loads().collect::<Vec<_>>()[..])
        else {
            return None;
        };
        let (mut inside, mut border) = (shape.iter().map(|&extent| 0..extent).collect::<Vec<_>>(), None);
        for (axis, &extent) in shape.iter().enumerate() {
            let mut is_border = |slab: Range<usize>| {
                let mut part = inside.clone();
                part[axis] = slab;
                let (builder, root, _) = self.over(shape, &part);
                builder.literal(root).is_some_and(|bits| *border.get_or_insert(bits) == bits)
            };
            let before = greatest(extent - 1, |count| is_border(0..count));
            let after = greatest(extent - 1 - before, |count| is_border(extent - count..extent));
            inside[axis] = before..extent - after;
        }
        let (builder, root, index) = self.over(shape, &inside);
        let is_copy = matches!(builder.ops[root], Op::Load(_, _, at) if at == index);
        (is_copy && inside.iter().map(Range::len).product::<usize>() == len(source)).then_some(Pad {
            source,
            inside,
            border: border?,
        })
    }

    /// Its value within a box, simplified, and the row-major index of the box's own elements.
    fn over(&self, shape: &[usize], part: &[Range<usize>]) -> (Builder, Id, Id) {
        let mut builder = Builder::new(1);
        let counters: Vec<Id> =
            part.iter().map(|range| builder.add(Op::Counter(range.len() as i32))).collect();
        let (mut start, mut outer, mut inner, mut strides) = (0, Vec::new(), Vec::new(), [1, 1]);
        for axis in (0..shape.len()).rev() {
            start += (part[axis].start * strides[0]) as i32;
            outer.push((counters[axis], strides[0] as i32));
            inner.push((counters[axis], strides[1] as i32));
            strides = [strides[0] * shape[axis], strides[1] * part[axis].len()];
        }
        let (outer, inner) = (builder.add(Op::Sum(start, outer)), builder.add(Op::Sum(0, inner)));
        let root = builder.splice(self, (self.root, outer), |builder, _, op| builder.add(op));
        (builder, root, inner)
    }
}

/// A count up to `most` that `holds`, or 0. It is the greatest, if all below that hold too.
fn greatest(most: usize, mut holds: impl FnMut(usize) -> bool) -> usize {
    let (mut good, mut bad) = (0, most + 1);
    while good + 1 < bad {
        let middle = good.midpoint(bad);
        *(if holds(middle) { &mut good } else { &mut bad }) = middle;
    }
    good
}

//! Follows a product's result through the maps that read it, for as long as its loop can do their work.

use std::collections::BTreeSet;

use crate::error::Result;
use crate::formula::{Builder, Formula, INDEX, Id, Loops, Op};
use crate::graph::{Kind, NodeId};
use crate::{Element, Graph, passes};

/// Who reads each node.
pub(crate) struct Chains {
    readers: Vec<BTreeSet<NodeId>>,
    /// Outputs and states, which must be stored.
    is_root: Vec<bool>,
    /// Maps that an epilogue has taken.
    is_taken: Vec<bool>,
}

/// The only map that reads a result, and reads each element at its own place.
pub(crate) struct Link {
    pub reader: NodeId,
    /// What the map stores.
    pub element: Element,
    pub formula: Formula,
    pub load: Id,
    /// Whether each operation depends on the result.
    pub follows: Vec<bool>,
    /// The product's number of channels.
    pub channels: usize,
}

impl Chains {
    pub(crate) fn of(graph: &Graph) -> Self {
        let len = graph.nodes.len();
        let mut chains = Self {
            readers: vec![BTreeSet::new(); len],
            is_root: vec![false; len],
            is_taken: vec![false; len],
        };
        graph.roots().for_each(|root| chains.is_root[root] = true);
        for id in graph.order() {
            graph.nodes[id].operands().into_iter().for_each(|operand| _ = chains.readers[operand].insert(id));
        }
        chains
    }

    /// The map that follows `last`, if that need not be stored.
    pub(crate) fn link(&mut self, graph: &mut Graph, last: NodeId, channels: usize) -> Option<Link> {
        if self.is_root[last] {
            return None;
        }
        self.close_diamond(graph, last);
        let reader = *self.readers[last].first().filter(|_| self.readers[last].len() == 1)?;
        let node = &graph.nodes[reader];
        let Kind::Map(formula) = &node.kind else { return None };
        let &[(load, _)] = &formula.loads().filter(|&(_, from)| from == last).collect::<Vec<_>>()[..] else {
            return None;
        };
        let is_elementwise = node.value.len() == graph.nodes[last].value.len()
            && (formula.ops[load].operands() == [INDEX] || node.value.len() == 1);
        if self.is_taken[reader] || !is_elementwise || formula.has_loop() {
            return None;
        }
        let mut follows = Vec::new();
        for (id, op) in formula.ops.iter().enumerate() {
            follows.push(id == load || op.operands().into_iter().any(|operand| follows[operand]));
        }
        Some(Link {
            reader,
            element: node.value.element(),
            formula: formula.clone(),
            load,
            follows,
            channels,
        })
    }

    /// Makes one map of two readers, where the second alone reads the first, as in `x × sigmoid(x)`.
    fn close_diamond(&mut self, graph: &mut Graph, last: NodeId) {
        let [first, second] = self.readers[last].iter().copied().take(3).collect::<Vec<_>>()[..] else {
            return;
        };
        let is_diamond = self.readers[first] == [second].into() && graph.nodes[first].operands() == [last];
        let is_free = !(self.is_root[first] || self.is_taken[first] || self.is_taken[second]);
        if is_diamond && is_free && passes::fuse_into_readers(graph, first, &self.readers[first]) == [second]
        {
            self.readers[last].remove(&first);
        }
    }

    /// Takes the whole of a link's map, which it returns, and which stands for the result from now on.
    pub(crate) fn take(&mut self, graph: &mut Graph, last: NodeId, link: &Link) -> NodeId {
        passes::inherit(graph, last, link.reader);
        self.mark_taken(link)
    }

    /// The same, where the caller has already given the map its name and its multiply-adds.
    pub(crate) fn mark_taken(&mut self, link: &Link) -> NodeId {
        self.is_taken[link.reader] = true;
        link.reader
    }
}

impl Link {
    /// Whether the rest of the map needs the result only through this operation.
    pub(crate) fn is_cut(&self, cut: Id) -> bool {
        let mut needs = Vec::new();
        for (id, op) in self.formula.ops.iter().enumerate() {
            needs.push(
                id != cut && (id == self.load || op.operands().into_iter().any(|operand| needs[operand])),
            );
        }
        !needs[self.formula.root]
    }

    /// Makes `last` hold the operation `cut`, and the map read that.
    pub(crate) fn cut(&self, graph: &mut Graph, last: NodeId, cut: Id, element: Element) -> Result<()> {
        let mut value = graph.describe(element, graph.nodes[last].value.shape())?;
        value.node = last;
        graph.nodes[last].value = value;
        let mut builder = Builder::new(value.len());
        let root = builder.splice(&self.formula, (self.formula.root, INDEX), |builder, id, op| {
            builder.add(if id == cut { Op::Load(last, element, INDEX) } else { op })
        });
        graph.nodes[self.reader].kind = Kind::Map(builder.finish(root));
        Ok(())
    }

    /// Whether an operation is the same for all elements of a channel.
    pub(crate) fn is_per_channel(&self, id: Id) -> bool {
        let is_one_pixel = self.formula.extent(INDEX) as usize == self.channels;
        let mut varies = Vec::new();
        for op in &self.formula.ops[..=id] {
            varies.push(match *op {
                Op::Counter(_) => !is_one_pixel,
                Op::Digit { x: INDEX, unit, base }
                    if self.channels.is_multiple_of(unit as usize * base as usize) =>
                {
                    false
                }
                _ => op.operands().into_iter().any(|operand| varies[operand]),
            });
        }
        !varies[id] && !self.follows[id]
    }

    /// Adds a node with an operation's value for each channel, where the result is 0. It is a constant if it can be.
    pub(crate) fn per_channel(&self, graph: &mut Graph, id: Id) -> Result<NodeId> {
        let value = graph.describe(Element::holding(self.formula.types[id]), &[self.channels])?;
        let mut builder = Builder::new(self.channels);
        let root = builder.splice(&self.formula, (id, INDEX), |builder, at, op| {
            builder.add(if at == self.load { Op::Literal(self.formula.types[at], 0) } else { op })
        });
        let formula = builder.finish(root);
        Ok(match formula.ops[formula.root] {
            Op::Load(node, element, INDEX)
                if element == value.element() && graph.nodes[node].value.len() == self.channels =>
            {
                node
            }
            _ => {
                let folded = passes::fold(graph, &value, &formula, &Loops::of(&formula));
                graph.push(value, folded.map_or(Kind::Map(formula), Kind::Constant), 0).node
            }
        })
    }
}

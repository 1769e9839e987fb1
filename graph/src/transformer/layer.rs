//! The node that the tuned parts of a transformer add. It is a native loop on a host, and a kernel elsewhere.

use std::ops::Range;
use std::sync::Arc;

use kernlet_cpu::recipe::Loop;
use kernlet_cpu::transformer::{Attention, Embedding, Linear};

use super::Weights;
use crate::graph::{Kind, NodeId};
use crate::host::NativeStep;
use crate::{Element, Graph, Result, Value};

/// A matrix is cut at multiples of this many rows, which start at a multiple of every device's alignment.
const CUT: usize = 128;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Form {
    Embedding(Embedding),
    Linear(Linear),
    /// It is the cache's next value, and is always written in the cache's place. Only as a native loop is it a
    /// step of its own: the kernel of attention does this too.
    Append(Attention),
    Attention(Attention),
}

#[derive(Clone, Debug)]
pub(crate) struct Layer {
    pub form: Form,
    /// The count and the tokens.
    pub first: [NodeId; 2],
    pub matrices: Vec<Weights>,
    /// The other operands, in the order of its loop.
    pub rest: Vec<NodeId>,
    /// The bytes that it reads of each matrix, unless that is all of them.
    pub part: Option<Range<usize>>,
}

impl Layer {
    pub(super) fn new(form: Form, first: [Value; 2], matrices: &[Weights], rest: &[Value]) -> Self {
        let (first, rest) = (first.map(|x| x.node), rest.iter().map(|x| x.node).collect());
        Self { form, first, matrices: matrices.into(), rest, part: None }
    }

    pub(super) fn add(
        self,
        graph: &mut Graph,
        element: Element,
        shape: &[usize],
        macs: usize,
    ) -> Result<Value> {
        self.matrices.iter().try_for_each(|matrix| graph.check_own(&matrix.bytes))?;
        Ok(graph.push(graph.describe(element, shape)?, Kind::Layer(Arc::new(self)), macs as u64))
    }

    pub(crate) fn operands(&self) -> Vec<NodeId> {
        let matrices = self.matrices.iter().map(|matrix| matrix.bytes.node);
        self.first.into_iter().chain(matrices).chain(self.rest.iter().copied()).collect()
    }

    /// The operand whose bytes it changes.
    pub(crate) fn cache(&self) -> Option<NodeId> {
        self.rest.last().copied().filter(|_| matches!(self.form, Form::Append(_)))
    }

    pub(crate) fn native(&self) -> NativeStep {
        use bytemuck::bytes_of;
        let (call, arguments, scratch_bytes) = match &self.form {
            Form::Embedding(embedding) => (Loop::Embedding, bytes_of(embedding), 0),
            Form::Linear(linear) => (Loop::Linear, bytes_of(linear), linear.scratch_bytes()),
            // It asks for as much, so that both are native or neither is.
            Form::Append(attention) => (Loop::Append, bytes_of(attention), attention.scratch_bytes()),
            Form::Attention(attention) => (Loop::Attention, bytes_of(attention), attention.scratch_bytes()),
        };
        let operands = self.operands().into_iter().filter(|&id| Some(id) != self.cache()).collect();
        // The loop tells at each run whether it has work for more than one thread.
        NativeStep {
            call,
            arguments: bytemuck::pod_collect_to_vec(arguments),
            operands,
            scratch_bytes,
            cost: u64::MAX,
        }
    }

    /// The steps that make its result, if each may bind only so many matrices, and so many bytes of one.
    pub(crate) fn steps(&self, most_matrices: usize, most_bytes: usize) -> Vec<Self> {
        let fit = self.matrices.iter().all(|matrix| matrix.bytes.len() <= most_bytes);
        if fit && self.matrices.len() <= most_matrices {
            return vec![self.clone()];
        }
        let is_gated = matches!(self.form, Form::Linear(linear) if linear.is_gated != 0);
        let (mut steps, mut before) = (Vec::new(), 0);
        for matrices in self.matrices.chunks(if is_gated { 2 } else { 1 }) {
            let matrix = matrices[0];
            let each = (most_bytes / matrix.offset(CUT)).max(1) * CUT;
            for row in (0..matrix.rows).step_by(each) {
                let (first, rows) = ((before + row) as u32, each.min(matrix.rows - row));
                let form = match self.form {
                    Form::Embedding(whole) => {
                        Form::Embedding(Embedding { first, rows: rows as u32, ..whole })
                    }
                    Form::Linear(whole) => Form::Linear(Linear { first, rows: [rows as u32, 0, 0], ..whole }),
                    other => other,
                };
                let part = Some(matrix.offset(row)..matrix.offset(row + rows));
                steps.push(Self { form, matrices: matrices.into(), part, ..self.clone() });
            }
            before += matrix.rows;
        }
        steps
    }
}

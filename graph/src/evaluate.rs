//! The reference evaluator, which passes and backends are compared with. It also folds constants.

use std::borrow::Cow;

use crate::error::{Error, Result};
use crate::formula::{Formula, INDEX, Id, Loops, Op};
use crate::graph::{Kind, NodeId};
use crate::host::NativeStep;
use crate::{Element, Graph};

/// Runs a graph on the host, one element at a time. It is plain and slow, and is for tests.
#[derive(Debug)]
pub struct Evaluator<'a> {
    graph: &'a Graph,
    /// The bytes of each node, as far as they are known.
    tensors: Vec<Cow<'a, [u8]>>,
}

impl Graph {
    /// An evaluator whose states have their first values.
    pub fn evaluator(&self) -> Evaluator<'_> {
        let initial = |node: NodeId| match self.nodes[node].kind {
            Kind::State(constant) => self.constant_bytes(constant),
            _ => self.constant_bytes(node),
        };
        let tensors = (0..self.nodes.len()).map(|node| initial(node).unwrap_or_default().into()).collect();
        Evaluator { graph: self, tensors }
    }
}

impl Evaluator<'_> {
    /// Takes the little-endian bytes of each input, and gives those of each output.
    pub fn run(&mut self, inputs: &[&[u8]]) -> Result<Vec<Vec<u8>>> {
        let graph = self.graph;
        let needed: Vec<usize> = graph.inputs.iter().map(|(_, value)| value.byte_len()).collect();
        let given: Vec<usize> = inputs.iter().map(|bytes| bytes.len()).collect();
        if given != needed {
            return Err(Error::new("", format!("the inputs have {given:?} bytes, but need {needed:?}")));
        }
        for ((_, value), bytes) in graph.inputs.iter().zip(inputs) {
            self.tensors[value.node] = bytes.to_vec().into();
        }
        for id in graph.order() {
            let (node, tensor) = (&graph.nodes[id], |node: NodeId| &*self.tensors[node]);
            let (element, shape) = (node.value.element(), node.value.shape());
            let run = |step: &NativeStep, before: &[u8]| {
                let operands: Vec<&[u8]> = step.operands.iter().copied().map(tensor).collect();
                step.evaluate(&operands, before, node.value.byte_len())
            };
            self.tensors[id] = match &node.kind {
                Kind::Map(formula) => map(formula, &Loops::of(formula), element, tensor).into(),
                Kind::Product(product) => {
                    let (operands, mut bytes) =
                        ([product.input.node, product.filters.node].map(tensor), Vec::new());
                    for index in 0..node.value.len() {
                        let at = std::array::from_fn(|n| {
                            index / shape[n + 1..].iter().product::<usize>() % shape[n]
                        });
                        element.store(&mut bytes, product.sum(operands, at));
                    }
                    bytes.into()
                }
                Kind::Layer(layer) => {
                    let bytes = run(&layer.native(), layer.cache().map_or(&[], tensor));
                    bytes.ok_or_else(|| node.error("its loop cannot run"))?.into()
                }
                Kind::Result(_) => {
                    let bytes = node.host_offer.as_deref().and_then(|step| run(step, &[]));
                    bytes.ok_or_else(|| node.error("the evaluator cannot run WGSL"))?.into()
                }
                Kind::Native(_) | Kind::Gpu(_) => unreachable!("only a graph that is being compiled has one"),
                Kind::Input | Kind::Constant(_) | Kind::State(_) | Kind::Call(_) => continue,
            };
        }
        let outputs = graph.outputs.iter().map(|(_, value)| self.tensors[value.node].to_vec()).collect();
        let updates: Vec<_> =
            graph.updates.iter().map(|&(state, next)| (state, self.tensors[next].clone())).collect();
        for (state, next) in updates {
            self.tensors[state] = next;
        }
        Ok(outputs)
    }
}

/// The bytes of a map. `tensor` gives those of each node that it loads from.
pub(crate) fn map<'a>(
    formula: &Formula,
    loops: &Loops,
    element: Element,
    tensor: impl Fn(NodeId) -> &'a [u8],
) -> Vec<u8> {
    let mut sources: Vec<&[u8]> = vec![&[]; formula.ops.len()];
    formula.loads().for_each(|(id, node)| sources[id] = tensor(node));
    let mut machine = Machine { formula, loops, sources, values: vec![0; formula.ops.len()] };
    let len = loops.trips[INDEX] as usize;
    let mut bytes = Vec::with_capacity(len * element.size());
    for index in 0..len {
        machine.run(INDEX, index as u32);
        element.store(&mut bytes, machine.values[formula.root]);
    }
    bytes
}

struct Machine<'a> {
    formula: &'a Formula,
    loops: &'a Loops,
    /// What each load reads.
    sources: Vec<&'a [u8]>,
    /// The bits of each operation's latest value.
    values: Vec<u32>,
}

impl Machine<'_> {
    /// One trip of a loop.
    fn run(&mut self, counter: Id, trip: u32) {
        let (Formula { ops, types, .. }, loops) = (self.formula, self.loops);
        self.values[counter] = trip;
        for &id in &loops.bodies[counter] {
            let values = &self.values;
            self.values[id] = match ops[id] {
                Op::Literal(_, bits) => bits,
                Op::Counter(_) => continue,
                Op::Load(_, element, index) => element.load(self.sources[id], values[index] as usize),
                Op::Unary(operation, x) => operation.apply(types[x], values[x]),
                Op::Binary(operation, a, b) => operation.apply(types[a], values[a], values[b]),
                Op::Select(condition, yes, no) => values[if values[condition] != 0 { yes } else { no }],
                Op::Sum(constant, ref terms) => terms.iter().fold(constant as u32, |sum, &(x, by)| {
                    sum.wrapping_add(values[x].wrapping_mul(by as u32))
                }),
                Op::Digit { x, unit, base } => values[x] / unit as u32 % base as u32,
                Op::Reduce(reduction, inner, term) => (0..self.formula.extent(inner) as u32).fold(
                    reduction.identity(types[id]),
                    |total, trip| {
                        self.run(inner, trip);
                        reduction.step().apply(types[id], total, self.values[term])
                    },
                ),
            };
        }
    }
}

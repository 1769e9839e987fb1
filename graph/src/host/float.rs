//! Products of floats: their weights are packed, and the arithmetic after them becomes stages of their loop.

use std::sync::LazyLock;

use kernlet_cpu::Window;
use kernlet_cpu::float::{Convolution, Operand, Stage};
use kernlet_cpu::recipe::Loop;

use super::{NativeStep, packed};
use crate::error::Result;
use crate::formula::{Formula, INDEX, Id, Op};
use crate::graph::{Kind, NodeId};
use crate::passes::{Chains, Link};
use crate::product::Product;
use crate::scalar::{Binary, Type};
use crate::{Element, Expr, Graph, Value};

/// A stage, before its operand has a node.
#[derive(Clone, Copy)]
enum Found {
    Whole(Stage),
    Add(Source),
    With(fn(Operand) -> Stage, Source),
}

#[derive(Clone, Copy)]
enum Source {
    Number(f32),
    Channels(Id),
    /// A node, and the channels that it has.
    Tensor(NodeId, u32),
}

/// A product with the stages that it has so far.
#[derive(Clone)]
struct Layer {
    convolution: Convolution,
    has_stages: bool,
    /// A constant that is added before any stage.
    bias: Option<NodeId>,
    operands: Vec<NodeId>,
}

pub(super) fn lower(
    graph: &mut Graph,
    chains: &mut Chains,
    (id, product, window): (NodeId, Product, Window),
    most_scratch: usize,
) -> Result<()> {
    let (input, filters) = (single(graph, product.input)?, single(graph, product.filters)?);
    let is_constant = graph.constant_bytes(filters).is_some();
    let mut layer =
        Layer { convolution: Convolution::new(window), has_stages: false, bias: None, operands: Vec::new() };
    let scratch_bytes =
        if is_constant { Convolution::scratch_bytes } else { Convolution::plain_scratch_bytes };
    if scratch_bytes(&layer.convolution) > most_scratch {
        return Ok(());
    }
    let (mut last, macs) = (id, graph.nodes[id].macs);
    while let Some(link) = chains.link(graph, last, window.results as usize) {
        if (link.formula.root, link.element) == (link.load, Element::F32) {
            last = chains.take(graph, last, &link);
            continue;
        }
        let Some((cut, longer)) = layer.extended(graph, &link, is_constant)? else { break };
        layer = longer;
        if cut != link.formula.root || link.element != Element::F32 {
            link.cut(graph, last, cut, Element::F32)?;
            break;
        }
        last = chains.take(graph, last, &link);
    }
    let Layer { convolution, bias, operands, .. } = layer;
    let floats = |node: NodeId| graph.constant_bytes(node).map(bytemuck::pod_collect_to_vec::<u8, f32>);
    let (call, weights) = match floats(filters) {
        Some(filters) => {
            let weights = convolution.pack(&filters, bias.and_then(floats).as_deref());
            (
                Loop::Float,
                packed(graph, &weights.ok_or_else(|| graph.error("its weights cannot be packed"))?)?,
            )
        }
        None => (Loop::FloatUnpacked, filters),
    };
    let step = NativeStep {
        call,
        arguments: bytemuck::cast_slice(&[convolution]).into(),
        operands: [input, weights].into_iter().chain(operands).collect(),
        scratch_bytes: scratch_bytes(&convolution),
        cost: (macs + 4 * graph.nodes[id].value.len() as u64) / 16,
    };
    super::finish(graph, last, step);
    Ok(())
}

/// A node with the same floats in `F32`.
fn single(graph: &mut Graph, x: Value) -> Result<NodeId> {
    Ok(if x.element() == Element::F32 { x } else { graph.map(Element::F32, x.shape(), |at| x.at(at))? }.node)
}

impl Layer {
    /// With the most stages that it can take from a link's map, and the operation that they end with.
    fn extended(&self, graph: &mut Graph, link: &Link, takes_bias: bool) -> Result<Option<(Id, Self)>> {
        // For each operation that is stages of the result alone: the last of those, and the operation before it.
        let mut ends: Vec<Option<(Id, Found)>> = vec![None; link.formula.ops.len()];
        let mut reached = vec![link.load];
        for id in (link.load + 1..ends.len()).filter(|&id| link.follows[id]) {
            ends[id] = reached.iter().find_map(|&x| Some((x, stage(graph, link, x, id)?)));
            reached.extend(ends[id].map(|_| id));
        }
        'cuts: for &cut in reached[1..].iter().rev().filter(|&&cut| link.is_cut(cut)) {
            let stages: Vec<_> = std::iter::successors(ends[cut], |&(before, _)| ends[before]).collect();
            let mut layer = self.clone();
            for &(_, found) in stages.iter().rev() {
                if !layer.add(graph, link, found, takes_bias)? {
                    continue 'cuts;
                }
            }
            return Ok(Some((cut, layer)));
        }
        Ok(None)
    }

    /// Says whether there was room.
    fn add(&mut self, graph: &mut Graph, link: &Link, found: Found, takes_bias: bool) -> Result<bool> {
        let stage = match found {
            Found::Whole(stage) => stage,
            Found::With(stage, source) => stage(self.operand(graph, link, source)?),
            Found::Add(source) => {
                if takes_bias && !self.has_stages && self.bias.is_none() {
                    self.bias =
                        constant_channels(graph, self.convolution.window.results as usize, link, source)?;
                    if self.bias.is_some() {
                        return Ok(true);
                    }
                }
                Stage::add(self.operand(graph, link, source)?)
            }
        };
        self.has_stages = true;
        Ok(self.convolution.then(stage).map(|longer| self.convolution = longer).is_some())
    }

    fn operand(&mut self, graph: &mut Graph, link: &Link, source: Source) -> Result<Operand> {
        let index = self.operands.len() as u32;
        let (operand, node) = match source {
            Source::Number(number) => return Ok(Operand::Number(number)),
            Source::Channels(id) => (Operand::Channels { index }, link.per_channel(graph, id)?),
            Source::Tensor(node, channels) => (Operand::Tensor { index, channels }, node),
        };
        self.operands.push(node);
        Ok(operand)
    }
}

/// A constant with the source's number for each of `len` channels, if it is one.
fn constant_channels(graph: &mut Graph, len: usize, link: &Link, source: Source) -> Result<Option<NodeId>> {
    let node = match source {
        Source::Number(number) => graph.constant_from(&[len], &vec![number; len])?.node,
        Source::Channels(id) => link.per_channel(graph, id)?,
        Source::Tensor(..) => return Ok(None),
    };
    Ok(graph.constant_bytes(node).map(|_| node))
}

/// The stage that makes the operation `id` of the operation `x`, if one does.
fn stage(graph: &Graph, link: &Link, x: Id, id: Id) -> Option<Found> {
    let ops = &link.formula.ops;
    if let Some((stage, _)) =
        FUNCTIONS.iter().find(|(_, function)| is_call(&link.formula, id, (function, function.root), x))
    {
        return Some(Found::Whole(*stage));
    }
    let other = |a: Id, b: Id| source(graph, link, if a == x { b } else { Some(a).filter(|_| b == x)? });
    let is_zero = |id: Id| ops[id] == Op::Literal(Type::F32, 0);
    Some(match ops[id] {
        Op::Binary(operation, a, b) => match (operation, other(a, b)?) {
            (Binary::Add, source) => Found::Add(source),
            (Binary::Subtract, Source::Number(number)) if a == x => Found::Add(Source::Number(-number)),
            (Binary::Multiply, source) => Found::With(Stage::multiply, source),
            (Binary::Max, Source::Number(least)) => Found::Whole(Stage::max(least)),
            (Binary::Min, Source::Number(most)) => Found::Whole(Stage::min(most)),
            _ => return None,
        },
        Op::Select(condition, above, below) => match (&ops[condition], &ops[below]) {
            (
                &Op::Binary(Binary::Less | Binary::LessOrEqual, zero, tested),
                &Op::Binary(Binary::Multiply, a, b),
            ) if is_zero(zero) && tested == x && above == x => Found::With(Stage::prelu, other(a, b)?),
            _ => return None,
        },
        _ => return None,
    })
}

/// How a stage could read an operation.
fn source(graph: &Graph, link: &Link, id: Id) -> Option<Source> {
    let (len, channels) = (link.formula.extent(INDEX) as usize, link.channels);
    match link.formula.ops[id] {
        Op::Literal(_, bits) => Some(Source::Number(f32::from_bits(bits))),
        _ if link.is_per_channel(id) => Some(Source::Channels(id)),
        Op::Load(node, Element::F32, INDEX) if !link.follows[id] && graph.nodes[node].value.len() == len => {
            let pad = match &graph.nodes[node].kind {
                Kind::Map(formula) => {
                    formula.as_pad(&[len / channels, channels], |node| graph.nodes[node].value.len())
                }
                _ => None,
            };
            let adds_zero_channels = |pad: &crate::formula::Pad| {
                (pad.border, pad.inside[0].len(), pad.inside[1].start) == (0, len / channels, 0)
                    && graph.nodes[pad.source].value.element() == Element::F32
            };
            Some(match pad.filter(adds_zero_channels) {
                Some(pad) => Source::Tensor(pad.source, pad.inside[1].end as u32),
                None => Source::Tensor(node, channels as u32),
            })
        }
        _ => None,
    }
}

/// The stages that are functions of one float, each with its formula of one load.
static FUNCTIONS: LazyLock<Vec<(Stage, Formula)>> = LazyLock::new(|| {
    type Function = fn(&Expr) -> Expr;
    let functions: [(Stage, Function); 5] = [
        (Stage::HARD_SWISH, Expr::hard_swish),
        (Stage::SILU, |x| x * x.sigmoid()),
        (Stage::SILU, |x| x.sigmoid() * x),
        (Stage::SIGMOID, Expr::sigmoid),
        (Stage::TANH, Expr::tanh),
    ];
    let mut graph = Graph::new();
    let x = graph.input("x", Element::F32, &[1]).expect("the shape is valid");
    let formula = |function: Function| graph.formula(&x, |at| function(&x.at(at))).expect("it takes a float");
    functions.map(|(stage, function)| (stage, formula(function))).into()
});

/// Whether the operation `id` is the operation `at` of a function, with `x` for its load.
fn is_call(formula: &Formula, id: Id, (function, at): (&Formula, Id), x: Id) -> bool {
    let (op, wanted) = (&formula.ops[id], &function.ops[at]);
    if let Op::Load(..) = wanted {
        return id == x;
    }
    op.map(|_| ()) == wanted.map(|_| ())
        && op
            .operands()
            .into_iter()
            .zip(wanted.operands())
            .all(|(id, at)| is_call(formula, id, (function, at), x))
}

//! Products of bytes, with their requantisation, and the quantised sum of two tensors.

use kernlet_cpu::Window;
use kernlet_cpu::integer::{self, Add, Convolution, Factor, Levels, Operand};
use kernlet_cpu::recipe::Loop;

use super::{NativeStep, packed};
use crate::error::Result;
use crate::formula::{Formula, INDEX, Id, Op};
use crate::graph::{Kind, NodeId};
use crate::passes::{Chains, Link};
use crate::product::Product;
use crate::scalar::{Binary, Interval};
use crate::{Element, Graph};

/// The bits that TFLite puts below the bytes that it adds.
const ADD_BITS: u32 = 20;

/// `((x << left) × multiplier) >> right`, with both roundings. A shift of 0 has no operation.
struct Rescaling {
    x: Id,
    left: Option<Id>,
    multiplier: Id,
    right: Option<Id>,
}

/// `clamp(rescaling + zero, low, high)`.
struct Requantisation {
    rescaling: Rescaling,
    zero: i32,
    range: [i32; 2],
}

/// What follows a product's sums, as `Convolution::pack` takes it.
struct Epilogue {
    /// The operation that it ends with, and what that is stored as.
    cut: (Id, Element),
    result: Levels,
    /// The bias, the multipliers and the shifts.
    heads: [Vec<i32>; 3],
}

/// Makes two products of bytes out of each whose input has 16 bits, and a map that joins their sums.
pub(super) fn split_wide_inputs(graph: &mut Graph) -> Result<()> {
    for id in graph.order() {
        let Kind::Product(Product { input, filters, how }) = graph.nodes[id].kind else { continue };
        if (input.element(), filters.element().size(), how.input_zero) != (Element::I16, 1, 0) {
            continue;
        }
        graph.set_label(&graph.nodes[id].label.clone());
        let low = graph.map(Element::U8, input.shape(), |at| input.at(at) & 0xff)?;
        let high = graph.map(Element::I8, input.shape(), |at| input.at(at) >> 8)?;
        let (low, high) = (graph.convolve(low, filters, &how)?, graph.convolve(high, filters, &how)?);
        let joined =
            graph.formula(&low, |at| (high.at(at) << 8) + low.at(at)).map_err(|why| graph.error(why))?;
        (graph.nodes[id].kind, graph.nodes[id].macs) = (Kind::Map(joined), 0);
    }
    Ok(())
}

pub(super) fn lower(
    graph: &mut Graph,
    chains: &mut Chains,
    (id, Product { input, filters, how }, window): (NodeId, Product, Window),
    most_scratch: usize,
) -> Result<()> {
    let (Some(input_bytes), Some(filter_bytes)) =
        (operand(input.element(), how.input_zero), operand(filters.element(), how.filter_zero))
    else {
        return Ok(());
    };
    let link = chains.link(graph, id, window.results as usize);
    let epilogue = link.as_ref().and_then(|link| epilogue_of(graph, link));
    let zeros = graph.constant_bytes(filters.node).is_none().then(|| vec![0; filters.len()]);
    let pack = |result: Levels, heads: [Vec<i32>; 3]| {
        let convolution = Convolution { window, input: input_bytes, filters: filter_bytes, result };
        let scratch_bytes = convolution.scratch_bytes().filter(|&bytes| bytes <= most_scratch)?;
        let bytes = graph.constant_bytes(filters.node).or(zeros.as_deref())?;
        Some((convolution, scratch_bytes, convolution.pack(bytes, &heads[0], &heads[1], &heads[2])?, heads))
    };
    let requantised = epilogue
        .and_then(|Epilogue { cut, result, heads }| Some((pack(result, heads)?, link.zip(Some(cut)))));
    let Some(((convolution, scratch_bytes, weights, heads), taken)) =
        requantised.or_else(|| Some((pack(Levels::SUMS, [vec![0], vec![0], vec![0]])?, None)))
    else {
        return Ok(());
    };
    let (arguments, weights) = (bytemuck::cast_slice(&[convolution]).to_vec(), packed(graph, &weights)?);
    // Filters that change are packed in each run. The zeros have shown that they can be, and in how many bytes.
    if zeros.is_some() {
        let mut operands = vec![filters.node];
        for head in heads {
            operands.push(packed(graph, &head)?);
        }
        let cost = filters.len() as u64 / 4;
        let step = NativeStep {
            call: Loop::IntegerPack,
            arguments: arguments.clone(),
            operands,
            scratch_bytes: 0,
            cost,
        };
        super::finish(graph, weights, step);
    }
    let per_instruction = if filters.shape()[2] == 1 { 16 } else { 64 };
    let step = NativeStep {
        call: Loop::Integer,
        arguments,
        operands: vec![input.node, weights],
        scratch_bytes,
        cost: graph.nodes[id].macs / per_instruction + graph.nodes[id].value.len() as u64,
    };
    let last = match taken {
        Some((link, cut)) if cut == (link.formula.root, link.element) => chains.take(graph, id, &link),
        Some((link, (cut, element))) => link.cut(graph, id, cut, element).map(|()| id)?,
        None => id,
    };
    super::finish(graph, last, step);
    Ok(())
}

/// The step for a map that is TFLite's sum of two quantised tensors of one shape.
pub(super) fn add(formula: &Formula, element: Element) -> Option<NativeStep> {
    let Requantisation { rescaling: total, zero, range: [low, high] } =
        requantisation(formula, formula.root)?;
    let Op::Sum(0, ref terms) = formula.ops[total.x] else { return None };
    let &[(a, 1), (b, 1)] = &terms[..] else { return None };
    let factor = |by: &Rescaling| {
        let right = by.right.map_or(Some(0), |right| literal(formula, right))?;
        let multiplier = literal(formula, by.multiplier)?;
        ((0..32).contains(&right) && multiplier >= 0).then_some(Factor { multiplier, shift: -right })
    };
    let term = |id: Id| {
        let by = rescaling(formula, id)
            .filter(|by| by.left.and_then(|left| literal(formula, left)) == Some(ADD_BITS as i32))?;
        let (load, offset) = offset(formula, by.x);
        let Op::Load(node, element, INDEX) = formula.ops[load] else { return None };
        Some((node, operand(element, offset.checked_neg()?)?, factor(&by)?))
    };
    let ([a, b], stored) = ([term(a)?, term(b)?], operand(element, zero)?);
    let len = formula.extent(INDEX) as u32;
    let result = Levels { element: stored.element, zero, low, high };
    let add = Add { len, operands: [a.1, b.1], factors: [a.2, b.2, factor(&total)?], result };
    (total.left.is_none() && Interval::new(low, high).is_within(element.interval())).then(|| NativeStep {
        call: Loop::IntegerAdd,
        arguments: bytemuck::cast_slice(&[add]).into(),
        operands: vec![a.0, b.0],
        scratch_bytes: 0,
        cost: len.into(),
    })
}

fn operand(element: Element, zero: i32) -> Option<Operand> {
    let stored = stored(element).filter(|_| element.size() == 1)?;
    Interval::new(zero, zero).is_within(element.interval()).then_some(Operand { element: stored, zero })
}

fn stored(element: Element) -> Option<integer::Element> {
    Some(match element {
        Element::I8 => integer::Element::I8,
        Element::U8 => integer::Element::U8,
        Element::I16 => integer::Element::I16,
        _ => return None,
    })
}

/// The requantisation with which a link's map starts, if it has constants for each channel.
fn epilogue_of(graph: &mut Graph, link: &Link) -> Option<Epilogue> {
    let formula = &link.formula;
    let is_biased_sum = |x: Id| match &formula.ops[x] {
        Op::Sum(_, terms) => terms.iter().all(|&term| term == (link.load, 1) || link.is_per_channel(term.0)),
        _ => x == link.load,
    };
    let (cut, Requantisation { rescaling, zero, range: [low, high] }) = (link.load..formula.ops.len())
        .find_map(|id| {
            let found = requantisation(formula, id).filter(|found| link.follows[found.rescaling.x])?;
            (is_biased_sum(found.rescaling.x) && link.is_cut(id)).then_some((id, found))
        })?;
    let holds = |element: &Element| Interval::new(low, high).is_within(element.interval());
    let element = [link.element, Element::I8, Element::U8, Element::I16]
        .into_iter()
        .filter(holds)
        .find(|&e| stored(e).is_some())?;
    let mut table = |id: Option<Id>| {
        let Some(id) = id else { return Some(vec![0; link.channels]) };
        let node = link.per_channel(graph, id).ok()?;
        graph.constant_bytes(node).map(bytemuck::pod_collect_to_vec::<u8, i32>)
    };
    let Rescaling { x, left, multiplier, right } = rescaling;
    if ![left, Some(multiplier), right].into_iter().flatten().all(|id| link.is_per_channel(id)) {
        return None;
    }
    let shift = |(left, right): (i32, i32)| (left.min(right) == 0).then_some(left - right);
    Some(Epilogue {
        cut: (cut, element),
        result: Levels { element: stored(element)?, zero, low, high },
        heads: [
            table(Some(x))?,
            table(Some(multiplier))?,
            table(left)?.into_iter().zip(table(right)?).map(shift).collect::<Option<_>>()?,
        ],
    })
}

fn requantisation(formula: &Formula, id: Id) -> Option<Requantisation> {
    let (raised, high) = binary(formula, Binary::Min, id)?;
    let (level, low) = binary(formula, Binary::Max, raised)?;
    let (scaled, zero) = offset(formula, level);
    let range = [literal(formula, low)?, literal(formula, high)?];
    Some(Requantisation { rescaling: rescaling(formula, scaled).filter(|_| range.is_sorted())?, zero, range })
}

fn rescaling(formula: &Formula, id: Id) -> Option<Rescaling> {
    let shifted =
        |shift: Binary, id: Id| binary(formula, shift, id).map_or((id, None), |(x, count)| (x, Some(count)));
    let (product, right) = shifted(Binary::RoundingShift, id);
    let (raised, multiplier) = binary(formula, Binary::HighProduct, product)?;
    let (x, left) = shifted(Binary::ShiftLeft, raised);
    Some(Rescaling { x, left, multiplier, right })
}

/// An operation as another plus a number.
fn offset(formula: &Formula, id: Id) -> (Id, i32) {
    match &formula.ops[id] {
        Op::Sum(constant, terms) if terms.len() == 1 && terms[0].1 == 1 => (terms[0].0, *constant),
        _ => (id, 0),
    }
}

fn binary(formula: &Formula, wanted: Binary, id: Id) -> Option<(Id, Id)> {
    match formula.ops[id] {
        Op::Binary(operation, a, b) if operation == wanted => Some((a, b)),
        _ => None,
    }
}

fn literal(formula: &Formula, id: Id) -> Option<i32> {
    if let Op::Literal(_, bits) = formula.ops[id] { Some(bits as i32) } else { None }
}

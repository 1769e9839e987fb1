//! Makes a table of any byte that a map computes from one other byte, however many operators that took.

use crate::error::Result;
use crate::formula::{Builder, Formula, INDEX, Id, Loops, Op};
use crate::graph::{Kind, NodeId};
use crate::scalar::{Binary, Interval, Type};
use crate::{Element, Graph, passes};

/// A look-up takes about as long as this many operations.
const LOOK_UP: u32 = 5;

/// An operation as a function of one byte of data.
#[derive(Clone, Copy)]
struct Function {
    byte: Id,
    /// The operations that it takes. One that it uses twice counts twice.
    cost: u32,
}

pub(super) fn tabulate(graph: &mut Graph) -> Result<()> {
    for id in graph.order() {
        if let Kind::Map(formula) = &graph.nodes[id].kind
            && formula.ops.iter().any(|op| matches!(op, Op::Load(_, element, _) if element.size() == 1))
        {
            graph.nodes[id].kind = Kind::Map(with_tables(graph, &formula.clone())?);
        }
    }
    Ok(())
}

fn with_tables(graph: &mut Graph, formula: &Formula) -> Result<Formula> {
    let len = formula.extent(INDEX) as usize;
    let (mut builder, mut intervals) = (Builder::new(len), vec![Type::I32.interval(); formula.ops.len()]);
    builder.splice(formula, (formula.root, INDEX), |builder, id, op| {
        let new = builder.intern(op);
        intervals[id] = builder.intervals[new];
        new
    });
    let functions = functions(graph, formula, &intervals);
    // From the root down, so that each table takes in all that it can.
    let (mut is_needed, mut tables) = (vec![false; formula.ops.len()], vec![None; formula.ops.len()]);
    is_needed[formula.root] = true;
    for id in (0..=formula.root).rev() {
        let function = functions[id].filter(|function| is_needed[id] && function.cost > LOOK_UP);
        if let Some((Function { byte, .. }, element)) = function.zip(holding(formula, &intervals, id)) {
            tables[id] = table(graph, formula, [byte, id], intervals[byte], element)?
                .map(|table| (table, element, byte));
        }
        match tables[id] {
            Some((.., byte)) => is_needed[byte] = true,
            None if is_needed[id] => {
                formula.ops[id].operands().into_iter().for_each(|operand| is_needed[operand] = true)
            }
            None => {}
        }
    }
    let (mut builder, mut ids) = (Builder::new(len), vec![INDEX; formula.ops.len()]);
    let root = builder.splice(formula, (formula.root, INDEX), |builder, id, op| {
        ids[id] = match tables[id] {
            Some((table, element, byte)) => {
                let index = match builder.ops[ids[byte]] {
                    Op::Load(node, stored, at) if stored.size() == 1 => Op::Load(node, Element::U8, at),
                    _ => Op::Binary(Binary::And, ids[byte], builder.integer(0xff)),
                };
                let index = builder.intern(index);
                builder.intern(Op::Load(table, element, index))
            }
            None => builder.intern(op),
        };
        ids[id]
    });
    Ok(builder.finish(root))
}

/// The byte that holds an operation, if one does.
fn holding(formula: &Formula, intervals: &[Interval], id: Id) -> Option<Element> {
    let holds =
        |element: &Element| formula.types[id] == Type::I32 && intervals[id].is_within(element.interval());
    [Element::I8, Element::U8].into_iter().find(holds)
}

/// Each operation as a function of the earliest byte that decides it. Coordinates are not data.
fn functions(graph: &Graph, formula: &Formula, intervals: &[Interval]) -> Vec<Option<Function>> {
    let (mut functions, mut is_data) = (Vec::<Option<Function>>::new(), Vec::new());
    for (id, op) in formula.ops.iter().enumerate() {
        let mut operands = op.operands();
        operands.retain(|&operand| !matches!(formula.ops[operand], Op::Literal(..)));
        let reads_data = matches!(*op, Op::Load(node, ..) if graph.constant_bytes(node).is_none());
        is_data.push(reads_data || operands.iter().any(|&operand| is_data[operand]));
        let first = operands.first().and_then(|&first| functions[first]).filter(|_| !reads_data);
        let own = first.and_then(|Function { byte, .. }| {
            let add = |cost: u32, &operand: &Id| {
                functions[operand]
                    .filter(|other| other.byte == byte)
                    .map(|other| cost.saturating_add(other.cost))
            };
            let cost =
                operands.iter().try_fold(if matches!(op, Op::Load(..)) { LOOK_UP + 1 } else { 1 }, add)?;
            Some(Function { byte, cost })
        });
        let is_byte = is_data[id] && holding(formula, intervals, id).is_some();
        functions.push(own.or(is_byte.then_some(Function { byte: id, cost: 0 })));
    }
    functions
}

/// A constant with the operation `id` for each pattern of the bits of `byte`, which lies in `range`.
fn table(
    graph: &mut Graph,
    formula: &Formula,
    [byte, id]: [Id; 2],
    range: Interval,
    element: Element,
) -> Result<Option<NodeId>> {
    let mut builder = Builder::new(256);
    let mut level = builder.narrow(INDEX, if range.min < 0 { Element::I8 } else { Element::U8 });
    // The formula may rely on the range to keep a load inside its tensor.
    for (bound, end) in [(Binary::Max, range.min), (Binary::Min, range.max)] {
        let end = builder.integer(end as i32);
        level = builder.add(Op::Binary(bound, level, end));
    }
    let root = builder.splice(
        formula,
        (id, INDEX),
        |builder, at, op| if at == byte { level } else { builder.intern(op) },
    );
    let (entries, value) = (builder.finish(root), graph.describe(element, &[256])?);
    let bytes = passes::fold(graph, &value, &entries, &Loops::of(&entries));
    Ok(bytes.map(|bytes| graph.push(value, Kind::Constant(bytes), 0).node))
}

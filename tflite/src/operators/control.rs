//! Variables, branches, loops and calls.

use super::*;
use crate::importer::Slot;
use crate::schema::{CallOnceOptions, IfOptions, StableHLOCompositeOptions, VarHandleOptions, WhileOptions};

pub(super) const OPERATORS: &[Entry] = &[
    (Code::ASSIGN_VARIABLE, |op| {
        let next = op.stored_input(1)?;
        op.assign(0, next)
    }),
    (Code::CALL_ONCE, |op| {
        op.call_once(size(op.options::<CallOnceOptions>()?.init_subgraph_index, "subgraph")?)
    }),
    (Code::IF, branch),
    (Code::READ_VARIABLE, |op| {
        let value = op.read_resource(0)?;
        op.give(value)
    }),
    (Code::STABLEHLO_COMPOSITE, |op| {
        let parts =
            size(op.options::<StableHLOCompositeOptions<'_>>()?.decomposition_subgraph_index, "subgraph")?;
        let arguments = arguments(op, 0)?;
        op.call(parts, arguments)?.into_iter().try_for_each(|result| op.give_slot(result))
    }),
    (Code::VAR_HANDLE, |op| {
        let VarHandleOptions { container, shared_name } = op.options()?;
        op.give_resource(container.bytes, shared_name.bytes)
    }),
    (Code::WHILE, unroll),
];

/// The inputs from `first` on.
fn arguments<'a>(op: &mut Op<'_, 'a>, first: usize) -> Result<Vec<Slot<'a>>> {
    (first..op.input_count()).map(|n| op.slot(n)).collect()
}

/// Imports the body once for each trip, which the limit on a model's operators bounds.
fn unroll(op: &mut Op<'_, '_>) -> Result<()> {
    let options: WhileOptions = op.options()?;
    let (test, body) =
        (size(options.cond_subgraph_index, "subgraph")?, size(options.body_subgraph_index, "subgraph")?);
    let mut values = arguments(op, 0)?;
    loop {
        let goes_on = match op.call(test, values.clone())?[..] {
            [Slot::Value(truth)] if (truth.element(), truth.len()) == (Element::Bool, 1) => {
                op.graph().bytes(truth).map(|bytes| bytes != [0])
            }
            [Slot::Unknown] => None,
            _ => return malformed("its condition must give one `BOOL`"),
        };
        if goes_on == Some(false) {
            return values.into_iter().try_for_each(|value| op.give_slot(value));
        }
        values = op.call(body, values)?;
        if goes_on.is_none() {
            return unsupported("whose number of trips is computed at each run");
        }
    }
}

/// Unless the condition is a constant, both branches are computed, and the results of one are selected.
fn branch(op: &mut Op<'_, '_>) -> Result<()> {
    let options: IfOptions = op.options()?;
    let (then, otherwise) =
        (size(options.then_subgraph_index, "subgraph")?, size(options.else_subgraph_index, "subgraph")?);
    let condition = op.input_of(0, &[Element::Bool])?;
    ensure!(condition.len() == 1, "its condition has the shape {:?}", condition.shape());
    let arguments = arguments(op, 1)?;
    if op.is_constant(0)? {
        let taken = if op.integer(0, "condition")? != 0 { then } else { otherwise };
        return op.call(taken, arguments)?.into_iter().try_for_each(|result| op.give_slot(result));
    }
    let holds = condition.at_index(0);
    let (yes, no) =
        (op.call_if(holds.clone(), then, arguments.clone())?, op.call_if(!&holds, otherwise, arguments)?);
    ensure!(yes.len() == no.len(), "its branches have {} and {} outputs", yes.len(), no.len());
    for results in yes.into_iter().zip(no) {
        match results {
            (Slot::Value(yes), Slot::Value(no)) if yes.shape() == no.shape() => {
                op.give_map(yes.shape(), |at| holds.select(yes.at(at), no.at(at)))?;
            }
            (Slot::Empty(yes), Slot::Empty(no)) if yes == no => op.give_slot(Slot::Empty(yes))?,
            (Slot::Resource(yes), Slot::Resource(no)) if yes == no => op.give_slot(Slot::Resource(yes))?,
            (Slot::Unknown, _) | (_, Slot::Unknown) => return Err(Fault::Blocked),
            _ => return unsupported("whose branches give different shapes"),
        }
    }
    Ok(())
}

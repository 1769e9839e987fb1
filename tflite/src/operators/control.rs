//! Variables and branches.

use super::*;
use crate::importer::Slot;
use crate::schema::{CallOnceOptions, IfOptions, VarHandleOptions};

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
    (Code::VAR_HANDLE, |op| {
        let VarHandleOptions { container, shared_name } = op.options()?;
        op.give_resource(container.bytes, shared_name.bytes)
    }),
];

/// Unless the condition is a constant, both branches are computed, and the results of one are selected.
fn branch(op: &mut Op<'_, '_>) -> Result<()> {
    let options: IfOptions = op.options()?;
    let (then, otherwise) =
        (size(options.then_subgraph_index, "subgraph")?, size(options.else_subgraph_index, "subgraph")?);
    let condition = op.input_of(0, &[Element::Bool])?;
    ensure!(condition.len() == 1, "its condition has the shape {:?}", condition.shape());
    let arguments = (1..op.input_count()).map(|n| op.slot(n)).collect::<Result<Vec<_>>>()?;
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

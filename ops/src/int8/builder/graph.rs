//! What a graph needs of a builder beyond the prebuilt ops: tensors of any type, state, and layers of its own making.

use std::sync::Arc;
use std::vec::Vec;

use kernlet_core::{ElementType, Result};

use super::{Builder, Value, command_slots, outline, word};
use crate::int8::commands::{Buffer, Command, Commands, Generated, Sources};
use crate::int8::parts::{COMMAND, Dispatch, NOTHING, WEIGHTS};
use crate::int8::{Layer, Model, Quantisation};

/// The type, the shape and the quantisation of a tensor.
pub type Description<'a> = (ElementType, &'a [usize], Quantisation);

#[doc(hidden)]
impl Builder {
    pub fn any_input(&mut self, tensor: Description<'_>) -> Result<Value> {
        let value = self.place(outline(tensor)?, 0)?;
        self.inputs.push(value.port);
        Ok(value)
    }

    /// It starts at a multiple of `alignment` bytes, and of 16.
    pub fn any_constant(&mut self, tensor: Description<'_>, bytes: &[u8], alignment: usize) -> Result<Value> {
        self.weights.resize(self.weights.len().next_multiple_of(alignment.div_ceil(4)), 0);
        let at = self.store(bytes.len().div_ceil(4), bytemuck::cast_slice(bytes).chunks(4).map(word))?;
        Ok(Value { builder: self.number, port: outline(tensor)?, at: at * 4 })
    }

    /// A tensor that lasts from run to run.
    pub fn state(&mut self, tensor: Description<'_>) -> Result<Value> {
        let value = self.place(outline(tensor)?, 0)?;
        self.keep(value.port.slot, u32::MAX);
        Ok(value)
    }

    /// A tensor for the next layer to write.
    pub fn result(&mut self, tensor: Description<'_>) -> Result<Value> {
        self.place(outline(tensor)?, self.layers.len() as u32)
    }

    /// The same bytes as another tensor, which is no larger.
    pub fn view(&self, mut x: Value, tensor: Description<'_>) -> Result<Value> {
        x.port = super::Port { slot: x.port.slot, ..outline(tensor)? };
        Ok(x)
    }

    /// Adds a layer that is the model's command of this number.
    pub fn command(
        &mut self,
        (name, macs): (&'static str, u64),
        number: usize,
        reads: &[Value],
        result: Value,
    ) {
        let now = self.layers.len() as u32;
        reads.iter().for_each(|value| self.keep(value.port.slot, now));
        let reads = [0, 1].map(|n| reads.get(n).map_or(NOTHING, |value| value.port.slot));
        let dispatch = Dispatch { reads, groups: number as u32, params: [0; 2] };
        self.layers.push(Layer { name, op: &COMMAND, macs, result: result.port, dispatch });
    }
}

#[doc(hidden)]
impl Model {
    /// Where a value of its builder lies in a plan.
    pub fn buffer(&self, plan: usize, value: &Value) -> Buffer {
        let Value { port, at, .. } = *value;
        let in_weights = port.slot == WEIGHTS;
        let start = if in_weights { at } else { self.slots[port.slot()].offsets[plan] };
        let bytes = (port.elements() * port.element.size()).next_multiple_of(4) as u32;
        Buffer { in_weights, element: ElementType::U32, start, bytes }
    }

    /// The whole arena of a plan, and all the weights.
    pub fn whole_buffers(&self, plan: usize) -> [Buffer; 2] {
        let whole = |in_weights, bytes| Buffer { in_weights, element: ElementType::U32, start: 0, bytes };
        [whole(false, self.arena[plan]), whole(true, self.weights.len() as u32)]
    }

    /// Gives it the commands of each plan. Those of the first must use the kernels with the lowest numbers.
    #[must_use]
    pub fn with_commands(mut self, plans: Vec<Commands>, kernels: Arc<dyn Sources>) -> Self {
        let slots = |command: &Command| match command {
            Command::Run { buffers, params, .. } => command_slots(buffers.len(), params.len()),
            _ => command_slots(2, 0),
        };
        let all = plans.iter().flat_map(|plan| plan.layers.iter().chain(plan.resets.iter()));
        self.command_slots = all.map(slots).fold(self.command_slots, u8::max);
        // A table with no room would be taken for none at all.
        self.kernel_count += kernels.count().max(1) as u16;
        Self { commands: plans.into(), generated: Generated::Sources(kernels), ..self }
    }

    /// Whether all its layers are prebuilt, and it has no state.
    pub fn is_prebuilt(&self) -> bool {
        self.commands.is_empty()
    }
}

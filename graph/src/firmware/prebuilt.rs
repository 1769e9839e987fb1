//! Nodes that a prebuilt int8 layer can compute, in place of the kernels of their expressions.

use std::collections::BTreeMap;
use std::fmt;
use std::panic::RefUnwindSafe;
use std::sync::Arc;

use kernlet_ops::int8::{self, Builder};

use crate::graph::{Kind, NodeId};
use crate::kernel::Call;
use crate::{Graph, UserKernel, Value};

type Outcome = kernlet_core::Result<int8::Value>;
type Add = dyn Fn(&mut Builder, &[int8::Value], &Graph) -> Outcome + Send + Sync + RefUnwindSafe;

/// A prebuilt layer that gives the same bytes as its node.
pub(crate) struct Offer {
    operands: Vec<Value>,
    add: Box<Add>,
}

pub(super) type Offers = BTreeMap<NodeId, Arc<Offer>>;

impl Offer {
    pub(super) fn operands(&self) -> impl Iterator<Item = NodeId> {
        self.operands.iter().map(|operand| operand.node)
    }

    /// Adds the layer, given the tensor of each operand in any shape. `graph` has not been through a pass.
    pub(super) fn add(&self, builder: &mut Builder, tensors: &[int8::Value], graph: &Graph) -> Outcome {
        let as_read = |(&tensor, x): (_, &Value)| builder.reshape(tensor, x.shape(), x.quantisation());
        let operands = tensors.iter().zip(&self.operands).map(as_read).collect::<Result<Vec<_>, _>>()?;
        (self.add)(builder, &operands, graph)
    }
}

impl fmt::Debug for Offer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Offer").field("operands", &self.operands).finish_non_exhaustive()
    }
}

impl Graph {
    /// For importers: says that the layer which `add` makes of `operands` gives the bytes of `result`.
    ///
    /// `add` may read the graph's constants. If it fails, the node stays an expression.
    #[doc(hidden)]
    pub fn offer(
        &mut self,
        result: Value,
        operands: &[Value],
        add: impl Fn(&mut Builder, &[int8::Value], &Self) -> Outcome + Send + Sync + RefUnwindSafe + 'static,
    ) {
        self.nodes[result.node].offer =
            Some(Arc::new(Offer { operands: operands.into(), add: Box::new(add) }));
    }

    /// Whether a layer has been [offered](Self::offer) for it.
    #[doc(hidden)]
    pub fn has_offer(&self, value: Value) -> bool {
        self.nodes[value.node].offer.is_some()
    }

    pub(super) fn offered(&self) -> Offers {
        self.nodes.iter().enumerate().filter_map(|(id, node)| Some((id, node.offer.clone()?))).collect()
    }

    /// Makes a node the result of a kernel.
    pub(super) fn replace_with_call(&mut self, id: NodeId, kernel: UserKernel, inputs: Vec<NodeId>) {
        let call = Call { kernel, inputs, results: vec![id] };
        let call = self.push(self.nodes[id].value, Kind::Call(Arc::new(call)), 0).node;
        self.nodes[call].label = self.nodes[id].label.clone();
        self.nodes[id].kind = Kind::Result(call);
    }
}

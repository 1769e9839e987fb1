//! The reading of a model whose layers are all prebuilt, in which the file's shapes rule as they do in TFLite Micro.
//!
//! Such a model's ports have the shapes that it declares, and the operators that only compute a shape are left out.

use super::{Op, Slot};
use crate::Error;
use crate::fault::Result;
use crate::file::Operator;
use crate::operators::may_be_prebuilt;
use crate::schema::BuiltinOperator as Code;
use crate::tensor::product;

/// Which models an import takes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reading {
    /// Any, with the shapes that follow from its inputs'.
    Any,
    /// It stops at the first operator that has no prebuilt layer, or whose declared shape is stale.
    Prebuilt,
}

pub(crate) fn not_prebuilt() -> Error {
    Error::Unsupported(vec!["a layer that is not prebuilt".into()])
}

pub(super) fn is_reshape(operator: &Operator<'_>) -> bool {
    matches!(operator.code, Code::RESHAPE | Code::SQUEEZE | Code::EXPAND_DIMS)
}

impl Op<'_, '_> {
    /// Offers a prebuilt layer for the result that the operator's entry has given, where there is one.
    pub(super) fn offer(&mut self) -> Result<()> {
        let code = self.operator.code;
        match self.operator.outputs.first().and_then(|number| self.scope.slots.get(number)) {
            Some(&Slot::Value(y)) if may_be_prebuilt(code) => crate::operators::offer(self, code, y),
            _ => Ok(()),
        }
    }

    /// Gives the result its declared shape, and refuses one that would need a generated kernel.
    pub(super) fn take_as_declared(&mut self) -> Result<()> {
        let (tensor, graph) = (self.declared_output(0)?, &self.importer.graph);
        let Some(Slot::Value(y)) = self.scope.slots.get_mut(&tensor.number) else {
            return Err(not_prebuilt().into());
        };
        // A file may keep or drop axes of 1, and may unfold the rows of a fully connected layer.
        let is_free = is_reshape(self.operator) || self.operator.code == Code::FULLY_CONNECTED;
        let wide = |shape: &[usize]| shape.iter().copied().filter(|&extent| extent != 1).collect::<Vec<_>>();
        let suits =
            |shape: &Vec<usize>| product(shape) == y.len() && (is_free || wide(shape) == wide(y.shape()));
        let needs_no_kernel = is_reshape(self.operator) || graph.has_offer(*y) || graph.bytes(*y).is_some();
        match tensor.shape_for(y.shape()).filter(suits) {
            Some(shape) if needs_no_kernel => *y = y.reshape(&shape)?,
            _ => return Err(not_prebuilt().into()),
        }
        Ok(())
    }
}

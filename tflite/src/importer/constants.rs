//! Puts the file's constants in the graph, dense and of a type that it holds.

use std::borrow::Cow;
use std::collections::HashMap;

use kernlet_graph::{Element, Graph, Value};

use super::{sparse, types};
use crate::fault::{Fault, Result, ensure, unsupported};
use crate::schema::TensorType;
use crate::tensor::{Tensor, product};

/// What a small file may unfold to, by sparse weights, buffers that overlap and variables that start as zeros.
const SPARE_BYTES: usize = 256 << 20;

pub(super) struct Constants {
    /// By their bytes and type, so that those which several tensors share are stored once.
    stored: HashMap<(*const [u8], TensorType), Value>,
    spare: usize,
}

impl Constants {
    pub(super) fn new(file_bytes: usize) -> Self {
        Self { stored: HashMap::new(), spare: SPARE_BYTES.saturating_add(file_bytes.saturating_mul(2)) }
    }

    pub(super) fn load(&mut self, graph: &mut Graph, tensor: &Tensor<'_>) -> Result<Value> {
        let is_packed = tensor.element == TensorType::INT4;
        let Some(element) = types::element(tensor.element).or(is_packed.then_some(Element::I8)) else {
            return unsupported(format!("on {}", tensor.element));
        };
        // Old files write a scalar's shape as [0].
        let shape = if tensor.shape == [0] { Vec::new() } else { types::shape(tensor)? };
        let (shape, quantisation) = (types::stored_shape(tensor, shape), types::quantisation(tensor)?);
        let (key, len) = ((&raw const *tensor.data, tensor.element), product(&shape));
        if let Some(value) =
            self.stored.get(&key).filter(|value| value.len() == len && tensor.sparsity.is_none())
        {
            return Ok(value.reshape(&shape)?.with_quantisation(quantisation));
        }
        let needed = len.saturating_mul(element.size());
        if tensor.sparsity.is_none() {
            let (given, needed) = (tensor.data.len(), if is_packed { len.div_ceil(2) } else { needed });
            ensure!(
                given == needed,
                "tensor {} has {given} bytes, and its shape needs {needed}",
                tensor.number
            );
        }
        self.reserve(needed)?;
        let mut bytes = Cow::from(tensor.data);
        if is_packed {
            // The low half of a byte comes first.
            let halves = |&byte: &u8| [(byte << 4) as i8 >> 4, byte as i8 >> 4].map(i8::cast_unsigned);
            bytes = bytes.iter().flat_map(halves).take(len).collect();
        }
        if let Some(sparsity) = &tensor.sparsity {
            bytes = sparse::densify(sparsity, &shape, &bytes, element.size())?.into();
        }
        let value = graph.constant(element, &shape, &bytes)?;
        if tensor.sparsity.is_none() {
            self.stored.insert(key, value);
        }
        Ok(value.with_quantisation(quantisation))
    }

    /// A constant whose bytes are all `byte`.
    pub(super) fn filled(
        &mut self,
        graph: &mut Graph,
        element: Element,
        shape: &[usize],
        byte: u8,
    ) -> Result<Value> {
        let bytes = product(shape).saturating_mul(element.size());
        self.reserve(bytes)?;
        Ok(graph.constant(element, shape, &vec![byte; bytes])?)
    }

    fn reserve(&mut self, bytes: usize) -> Result<()> {
        let cause = "a model's constants and variables must take at most 256 MiB more than twice its file";
        self.spare = self.spare.checked_sub(bytes).ok_or_else(|| Fault::Refused(cause.into()))?;
        Ok(())
    }
}

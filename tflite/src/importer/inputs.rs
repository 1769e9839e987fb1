//! An operator's inputs, as values of the graph or as numbers that are known at import.

use kernlet_graph::{Element, Value};

use super::types::{Channels, channels};
use super::{Op, Slot, types};
use crate::fault::{Fault, Result, ensure, malformed, unsupported};
use crate::schema::TensorType;
use crate::tensor::Tensor;

impl<'a> Op<'_, 'a> {
    /// How many inputs it lists, with those that are left out.
    pub(crate) fn input_count(&self) -> usize {
        self.operator.inputs.len()
    }

    /// Whether input `n` is there, and has elements.
    pub(crate) fn has_input(&mut self, n: usize) -> Result<bool> {
        Ok(self.operator.input(n).is_some() && !matches!(self.slot(n)?, Slot::Empty(_)))
    }

    /// Input `n`, with its quantisation, or that of its first channel.
    ///
    /// A sparse constant comes dense, one of `INT4` as `I8`, and a variable tensor with its value so far.
    pub(crate) fn input(&mut self, n: usize) -> Result<Value> {
        let declared = self.input_type(n)?;
        if types::is_pair(declared) {
            let Some(half) = self.half else { return unsupported(format!("on {declared}")) };
            let (pairs, shape) = (self.stored_input(n)?, self.input_shape(n)?);
            return Ok(self
                .graph()
                .map(pairs.element(), &shape, |at| pairs.at(&[at, &[half.into()]].concat()))?);
        }
        let value = self.stored_input(n)?;
        let wide =
            self.importer.graph.bytes(value).filter(|_| value.element() == Element::I64).unwrap_or_default();
        if wide.as_chunks().0.iter().any(|&bytes| i32::try_from(i64::from_le_bytes(bytes)).is_err()) {
            return unsupported("on INT64 beyond 32 bits");
        }
        Ok(value)
    }

    /// The same, and unsupported unless it has one of these elements.
    pub(crate) fn input_of(&mut self, n: usize, elements: &[Element]) -> Result<Value> {
        let value = self.input(n)?;
        if elements.contains(&value.element()) {
            Ok(value)
        } else {
            unsupported(format!("on {}", self.input_type(n)?))
        }
    }

    pub(crate) fn optional_input(&mut self, n: usize) -> Result<Option<Value>> {
        self.has_input(n)?.then(|| self.input(n)).transpose()
    }

    /// Input `n`, even of `COMPLEX64` or `UINT64`. Those are `F32` and `U32` with one more axis, of 2: the real
    /// and imaginary parts, or the low and high words. They are given in the same way.
    pub(crate) fn stored_input(&mut self, n: usize) -> Result<Value> {
        match (self.slot(n)?, self.input_type(n)?) {
            (Slot::Value(value), _) => Ok(value),
            (Slot::Empty(_), _) => unsupported("on an empty tensor"),
            (_, declared) if types::element(declared).is_none() => unsupported(format!("on {declared}")),
            _ => Err(Fault::Blocked),
        }
    }

    /// The shape of input `n`, which may be empty. It has no axis for the halves of a pair.
    pub(crate) fn input_shape(&mut self, n: usize) -> Result<Vec<usize>> {
        if let Slot::Empty(shape) = self.slot(n)? {
            return Ok(shape);
        }
        let (value, is_pair) = (self.stored_input(n)?, types::is_pair(self.input_type(n)?));
        Ok(value.shape()[..value.shape().len() - usize::from(is_pair)].into())
    }

    pub(crate) fn input_type(&self, n: usize) -> Result<TensorType> {
        Ok(self.declared_input(n)?.element)
    }

    /// Whether input `n` is known at import: stored in the file, or computed from what is.
    pub(crate) fn is_constant(&mut self, n: usize) -> Result<bool> {
        Ok(match self.slot(n)? {
            Slot::Value(value) => self.importer.graph.bytes(value).is_some(),
            slot => matches!(slot, Slot::Empty(_)),
        })
    }

    /// The stored integers of constant input `n`, whole even in 64 bits. `what` names it if it is no constant: "axes".
    pub(crate) fn integers(&mut self, n: usize, what: &str) -> Result<Vec<i64>> {
        let Some((element, bytes)) = self.constant_bytes(n, what)? else { return Ok(Vec::new()) };
        ensure!(!element.is_float(), "its {what} must be integers");
        let (is_signed, spare) = (!matches!(element, Element::U8 | Element::U32), 64 - 8 * element.size());
        let integer = |bytes: &[u8]| {
            let bits = bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | i64::from(byte));
            if is_signed { bits << spare >> spare } else { bits }
        };
        Ok(bytes.chunks(element.size()).map(integer).collect())
    }

    /// The same, for an input with one element.
    pub(crate) fn integer(&mut self, n: usize, what: &str) -> Result<i64> {
        match self.integers(n, what)?[..] {
            [integer] => Ok(integer),
            _ => malformed(format!("its {what} must be one number")),
        }
    }

    /// The same, for integers from 0 to `i32::MAX`.
    pub(crate) fn sizes(&mut self, n: usize, what: &str) -> Result<Vec<usize>> {
        self.integers(n, what)?.into_iter().map(|value| crate::operators::size(value, what)).collect()
    }

    /// The elements of constant input `n`, which holds floats.
    pub(crate) fn floats(&mut self, n: usize, what: &str) -> Result<Vec<f32>> {
        Ok(match self.constant_bytes(n, what)? {
            None => Vec::new(),
            Some((Element::F32, bytes)) => {
                bytes.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect()
            }
            Some((Element::F16, bytes)) => {
                bytes.as_chunks().0.iter().map(|&bytes| half::f16::from_le_bytes(bytes).to_f32()).collect()
            }
            Some(_) => return malformed(format!("its {what} must be floats")),
        })
    }

    /// The scales and zero points of input `n`.
    pub(crate) fn channels(&mut self, n: usize) -> Result<Channels> {
        let (tensor, shape) = (self.declared_input(n)?, self.input_shape(n)?);
        channels(&tensor, &shape)
    }

    /// The scales and zero points of output `n`, if it is to have this shape.
    pub(crate) fn output_channels(&self, n: usize, shape: &[usize]) -> Result<Channels> {
        channels(&self.declared_output(n)?, shape)
    }

    pub(crate) fn slot(&mut self, n: usize) -> Result<Slot<'a>> {
        let number = self.input_number(n)?;
        self.importer.slot(self.scope, number)
    }

    /// Input `n` as the file declares it.
    pub(crate) fn declared_input(&self, n: usize) -> Result<Tensor<'a>> {
        Ok(self.scope.subgraph.tensor(self.input_number(n)?)?)
    }

    fn input_number(&self, n: usize) -> Result<usize> {
        self.operator.input(n).map_or_else(|| malformed(format!("input {n} is missing")), Ok)
    }

    /// Gives `None` for an empty tensor.
    fn constant_bytes(&mut self, n: usize, what: &str) -> Result<Option<(Element, &[u8])>> {
        if let Slot::Empty(_) = self.slot(n)? {
            return Ok(None);
        }
        let value = self.stored_input(n)?;
        match self.importer.graph.bytes(value) {
            Some(bytes) => Ok(Some((value.element(), bytes))),
            None if self.scope.doubtful.contains(&self.input_number(n)?) => Err(Fault::Blocked),
            None => unsupported(format!("with computed {what}")),
        }
    }
}

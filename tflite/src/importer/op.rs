//! What an operator's entry is given: its inputs and options, and a way to give its outputs.

use kernlet_graph::{Element, Expr, Graph, Quantisation, Value};

use super::{Importer, Scope, Slot, types};
use crate::fault::{Fault, Result, ensure, malformed, unsupported};
use crate::file::Operator;
use crate::schema::TensorType;
use crate::table::Record;
use crate::tensor::Tensor;

/// One operator of the model, as it is imported.
///
/// An entry reads its inputs, works out the shapes of its outputs, and gives each in turn. The file's shapes for
/// them are not checked, since they are stale or missing in many files.
pub(crate) struct Op<'i, 'a> {
    pub(super) importer: &'i mut Importer<'a>,
    pub(super) scope: &'i mut Scope<'a>,
    operator: &'i Operator<'a>,
    place: &'i str,
    /// How many outputs it has given.
    given: usize,
}

/// The quantisation of a tensor, which may have one for each step along an axis.
pub(crate) struct Channels {
    /// One for the whole tensor, or as many as the axis has steps.
    pub(crate) each: Vec<Quantisation>,
    pub(crate) axis: usize,
}

/// Inputs.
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
            return unsupported(format!("on {declared}"));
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

    /// The quantisation of each of the operator's intermediate tensors, as an integer LSTM has them.
    pub(crate) fn intermediates(&self) -> Result<Vec<Quantisation>> {
        const MOST: usize = 64;
        let scales = |number: i32| {
            let tensor = self.scope.subgraph.tensor(number as usize)?;
            // Their types are not kept up.
            types::quantisation(&Tensor { element: TensorType::INT32, ..tensor })
        };
        self.operator.table.intermediates.iter().take(MOST).map(scales).collect()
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

/// Options.
impl<'a> Op<'_, 'a> {
    /// Its table of options, such as `op.options::<SoftmaxOptions>()?.beta`.
    pub(crate) fn options<T: Record<'a>>(&self) -> Result<T> {
        Ok(self.operator.options()?)
    }

    /// The bytes of a custom operator's options.
    pub(crate) fn custom_bytes(&self) -> Result<&'a [u8]> {
        let table = &self.operator.table;
        Ok(self
            .importer
            .file
            .beyond(table.large_custom_options_offset, table.large_custom_options_size)?
            .unwrap_or(table.custom_options.bytes))
    }

    /// A number or a `bool` among a custom operator's options, when those are a FlexBuffer's map.
    pub(crate) fn custom_number(&self, key: &str) -> Result<Option<f64>> {
        let bytes = self.custom_bytes()?;
        if bytes.is_empty() {
            return Ok(None);
        }
        crate::flexbuffer::number(bytes, key)
            .map_or_else(|| malformed(format!("cannot read its option `{key}` as a number")), Ok)
    }

    /// The same, for an integer that must be there.
    pub(crate) fn custom_integer(&self, key: &str) -> Result<i64> {
        self.custom_number(key)?
            .map_or_else(|| malformed(format!("it lacks the option `{key}`")), |number| Ok(number as i64))
    }
}

/// Outputs.
impl<'i, 'a> Op<'i, 'a> {
    pub(super) fn new(
        importer: &'i mut Importer<'a>,
        scope: &'i mut Scope<'a>,
        operator: &'i Operator<'a>,
        place: &'i str,
    ) -> Self {
        Self { importer, scope, operator, place, given: 0 }
    }

    pub(crate) fn graph(&mut self) -> &mut Graph {
        &mut self.importer.graph
    }

    pub(crate) fn output_count(&self) -> usize {
        self.operator.outputs.len()
    }

    pub(crate) fn output_type(&self, n: usize) -> Result<TensorType> {
        Ok(self.declared_output(n)?.element)
    }

    pub(crate) fn output_element(&self, n: usize) -> Result<Element> {
        let declared = self.output_type(n)?;
        types::element(declared).map_or_else(|| unsupported(format!("giving {declared}")), Ok)
    }

    pub(crate) fn output_quantisation(&self, n: usize) -> Result<Quantisation> {
        types::quantisation(&self.declared_output(n)?)
    }

    /// The file's shape for output `n`, for an operator that has no other way to know it.
    pub(crate) fn declared_shape(&self, n: usize) -> Result<Vec<usize>> {
        types::shape(&self.declared_output(n)?)
    }

    pub(crate) fn declared_output(&self, n: usize) -> Result<Tensor<'a>> {
        let Some(&number) = self.operator.outputs.get(n) else {
            return malformed(format!("output {n} is missing"));
        };
        Ok(self.scope.subgraph.tensor(number)?)
    }

    /// Gives the next output. It must have the declared type, and takes the declared quantisation.
    pub(crate) fn give(&mut self, value: Value) -> Result<()> {
        self.give_slot(Slot::Value(value))
    }

    /// Gives a map as the next output, with the declared type.
    pub(crate) fn give_map(
        &mut self,
        shape: &[usize],
        element_at: impl FnOnce(&[Expr]) -> Expr,
    ) -> Result<()> {
        if shape.contains(&0) {
            return self.give_slot(Slot::Empty(shape.into()));
        }
        let element = self.output_element(self.given)?;
        let value = self.graph().map(element, shape, element_at)?;
        self.give(value)
    }

    pub(crate) fn give_slot(&mut self, slot: Slot<'a>) -> Result<()> {
        let tensor = self.declared_output(self.given)?;
        if matches!(&slot, Slot::Empty(shape) if shape.len() >= kernlet_core::MAX_RANK) {
            return unsupported("giving too many axes");
        }
        self.given += 1;
        self.scope.define(tensor.number, types::declared_as(slot, &tensor)?)
    }

    /// Notes something that Kernlet lacks, as [`unsupported`] does, and lets the entry go on to find more.
    pub(crate) fn lack(&mut self, what: impl std::fmt::Display) {
        self.importer.lacks.insert(format!("{} {what}", self.operator.name()));
    }

    /// Imports a subgraph, and gives its outputs.
    pub(crate) fn call(&mut self, subgraph: usize, arguments: Vec<Slot<'a>>) -> Result<Vec<Slot<'a>>> {
        let is_doubtful =
            self.operator.inputs.iter().flatten().any(|input| self.scope.doubtful.contains(input));
        let outputs = self.importer.call(subgraph, arguments, is_doubtful);
        self.importer.graph.set_label(self.place);
        outputs
    }

    pub(super) fn finish(self) -> Result<()> {
        ensure!(
            self.given == self.output_count(),
            "it has {} outputs, but makes {}",
            self.output_count(),
            self.given
        );
        Ok(())
    }
}

fn channels(tensor: &Tensor<'_>, shape: &[usize]) -> Result<Channels> {
    let (whole, count, number) = (types::quantisation(tensor)?, tensor.scales.len(), tensor.number);
    if count <= 1 {
        return Ok(Channels { each: vec![whole], axis: 0 });
    }
    // Old files give a bias the axis of its weights.
    let axis = if shape.len() == 1 { 0 } else { tensor.axis as usize };
    ensure!(
        shape.get(axis) == Some(&count),
        "tensor {number} of shape {shape:?} has {count} scales along axis {}",
        tensor.axis
    );
    let channel = |(index, scale): (usize, f32)| {
        let zero_point = tensor.zero_points.get(index).unwrap_or(whole.zero_point.into());
        ensure!(scale >= 0.0 && scale.is_finite(), "tensor {number} has the scale {scale}");
        ensure!(i16::try_from(zero_point).is_ok(), "tensor {number} has the zero point {zero_point}");
        Ok(Quantisation::new(scale, zero_point as i32))
    };
    Ok(Channels { each: tensor.scales.iter().enumerate().map(channel).collect::<Result<_>>()?, axis })
}

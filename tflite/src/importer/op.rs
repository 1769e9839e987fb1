//! What an operator's entry is given: its inputs and options, and a way to give its outputs.

use kernlet_graph::{Element, Expr, Graph, Quantisation, Value};

use super::{Importer, Scope, Slot, types};
use crate::fault::{Fault, Result, malformed, unsupported};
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
    pub(super) operator: &'i Operator<'a>,
    place: &'i str,
    /// How many outputs it has given.
    given: usize,
    /// While pairs are moved, which half of each is read and given.
    pub(super) half: Option<usize>,
    /// The first half of each output.
    first_halves: Vec<Slot<'a>>,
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
        Self { importer, scope, operator, place, given: 0, half: None, first_halves: Vec::new() }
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

    pub(crate) fn give_slot(&mut self, mut slot: Slot<'a>) -> Result<()> {
        let tensor = self.declared_output(self.given)?;
        if matches!(&slot, Slot::Empty(shape) if shape.len() >= kernlet_core::MAX_RANK) {
            return unsupported("giving too many axes");
        }
        self.given += 1;
        match (self.half, self.first_halves.get(self.given - 1), &slot) {
            (Some(0), ..) => {
                self.first_halves.push(slot);
                return Ok(());
            }
            (Some(_), Some(&Slot::Value(first)), &Slot::Value(second)) => {
                let (shape, rank) = ([first.shape(), &[2]].concat(), first.shape().len());
                let pair = |at: &[Expr]| at[rank].eq(0).select(first.at(&at[..rank]), second.at(&at[..rank]));
                slot = Slot::Value(self.graph().map(first.element(), &shape, pair)?);
            }
            _ => {}
        }
        self.scope.define(tensor.number, types::declared_as(slot, &tensor)?)
    }

    /// Runs an entry that only moves elements. If those are pairs, it runs once for each half.
    pub(crate) fn move_with(&mut self, entry: fn(&mut Op<'_, '_>) -> Result<()>) -> Result<()> {
        if !types::is_pair(self.output_type(0)?) {
            return entry(self);
        }
        (0..2).try_for_each(|half| {
            (self.half, self.given) = (Some(half), 0);
            entry(self)
        })
    }

    /// Notes something that Kernlet lacks, as [`unsupported`] does, and lets the entry go on to find more.
    pub(crate) fn lack(&mut self, what: impl std::fmt::Display) {
        self.importer.lacks.insert(format!("{} {what}", self.operator.name()));
    }

    /// Counts the steps of a loop that is to be unrolled towards the most operators that a model may have.
    pub(crate) fn count_steps(&mut self, steps: usize) -> Result<()> {
        Ok(self.importer.count(steps.saturating_sub(1))?)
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
        let (listed, given) = (self.output_count(), self.given);
        if listed == given {
            Ok(())
        } else {
            Err(Fault::Miswired(format!("it has {listed} outputs, but makes {given}")))
        }
    }
}

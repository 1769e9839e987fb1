//! What an operator's entry is given: its inputs and attributes, and the graph.

use std::cell::Cell;
use std::ops::{Deref, DerefMut};

use kernlet_graph::Element;

use crate::error::{Result, ensure, refused, unsupported};
use crate::importer::{Importer, Scope};
use crate::operators::{self, Convert};
use crate::proto::{Attribute, parse};
use crate::tensor::{Builder, Tensor, plain_order};

/// Attributes that change nothing here: they are for training, for 8-bit floats, or for the precision of sums.
const IGNORED: &[&str] = &[
    "momentum",
    "precision",
    "ratio",
    "round_mode",
    "saturate",
    "seed",
    "softmax_precision",
    "sorted",
    "stash_type",
];
/// The most numbers that an operator reads from a constant.
const MAX_LIST: usize = 1 << 16;

/// One node of the model, as it is imported.
pub(crate) struct Op<'a> {
    importer: &'a mut Importer,
    scope: &'a Scope<'a>,
    inputs: Vec<Option<Tensor>>,
    /// With whether each has been read. One that has not might change the result, so the node is then refused.
    attributes: Vec<(Attribute, Cell<bool>)>,
    pub output_count: usize,
    /// Its outputs after the first.
    pub others: Vec<Tensor>,
}

impl Deref for Op<'_> {
    type Target = Builder;

    fn deref(&self) -> &Builder {
        &self.importer.builder
    }
}

impl DerefMut for Op<'_> {
    fn deref_mut(&mut self) -> &mut Builder {
        &mut self.importer.builder
    }
}

impl<'a> Op<'a> {
    pub(crate) fn run(
        importer: &'a mut Importer,
        scope: &'a Scope<'a>,
        inputs: Vec<Option<Tensor>>,
        attributes: Vec<Attribute>,
        output_count: usize,
        convert: Convert,
    ) -> Result<Vec<Tensor>> {
        let attributes = attributes.into_iter().map(|attribute| (attribute, Cell::new(false))).collect();
        let mut op = Self { importer, scope, inputs, attributes, output_count, others: Vec::new() };
        let first = convert(&mut op)?;
        match op
            .attributes
            .iter()
            .find(|(attribute, is_read)| !is_read.get() && !IGNORED.contains(&&*attribute.name))
        {
            Some((attribute, _)) => unsupported(format!("with the attribute `{}`", attribute.name)),
            None => Ok([first].into_iter().chain(op.others).collect()),
        }
    }

    /// That of the model's operator set.
    pub(crate) fn version(&self) -> i64 {
        self.importer.version
    }

    pub(crate) fn attribute(&self, name: &str) -> Option<&Attribute> {
        let (attribute, is_read) = self.attributes.iter().find(|(attribute, _)| attribute.name == name)?;
        is_read.set(true);
        Some(attribute)
    }

    pub(crate) fn integer(&self, name: &str, default: i64) -> i64 {
        self.attribute(name).map_or(default, |attribute| attribute.integer)
    }

    pub(crate) fn flag(&self, name: &str, default: bool) -> bool {
        self.integer(name, default.into()) != 0
    }

    pub(crate) fn float(&self, name: &str, default: f32) -> f32 {
        self.attribute(name).map_or(default, |attribute| attribute.float)
    }

    /// Which of these words an attribute is. The first is its default.
    pub(crate) fn choice(&self, name: &str, words: &[&'static str]) -> Result<&'static str> {
        let Some(Attribute { text, .. }) = self.attribute(name) else { return Ok(words[0]) };
        words
            .iter()
            .copied()
            .find(|word| word == text)
            .map_or_else(|| unsupported(format!("with the {name} `{text}`")), Ok)
    }

    /// The attribute `axis`, as one of `rank` axes.
    pub(crate) fn axis(&self, default: i64, rank: usize) -> Result<usize> {
        operators::axis(self.integer("axis", default), rank)
    }

    pub(crate) fn tensor(&mut self, name: &str) -> Result<Option<Tensor>> {
        let Some(stored) = self.attribute(name).map(|attribute| parse(&attribute.tensor)).transpose()? else {
            return Ok(None);
        };
        self.importer.folder.load(&mut self.importer.builder, &stored).map(Some)
    }

    /// Imports the graph that an attribute holds, and gives its outputs.
    pub(crate) fn branch(&mut self, name: &str) -> Result<Vec<Tensor>> {
        let Some(graph) = self.attribute(name).map(|attribute| attribute.graph.clone()) else {
            return refused(format!("it lacks its {name}"));
        };
        self.importer.branch(&graph, self.scope)
    }

    pub(crate) fn optional(&self, n: usize) -> Option<Tensor> {
        self.inputs.get(n).cloned().flatten()
    }

    pub(crate) fn input(&self, n: usize) -> Result<Tensor> {
        self.optional(n).map_or_else(|| refused(format!("its input {n} is missing")), Ok)
    }

    /// All of them, which are at least one.
    pub(crate) fn inputs(&self) -> Result<Vec<Tensor>> {
        (0..self.inputs.len().max(1)).map(|n| self.input(n)).collect()
    }

    /// Input `n`, which must have `rank` axes.
    pub(crate) fn ranked(&self, n: usize, rank: impl std::ops::RangeBounds<usize>) -> Result<Tensor> {
        let x = self.input(n)?;
        ensure!(rank.contains(&x.rank()), "its input {n} cannot have the shape {:?}", x.shape);
        Ok(x)
    }

    /// The integers of an attribute or else of a constant input, since many have moved from the one to the other.
    pub(crate) fn integers(&mut self, name: &str, n: impl Into<Option<usize>>) -> Result<Option<Vec<i64>>> {
        if let Some(attribute) = self.attribute(name) {
            ensure!(attribute.integers.len() <= MAX_LIST, "its `{name}` has over {MAX_LIST} numbers");
            return Ok(Some(attribute.integers.clone()));
        }
        n.into().and_then(|n| self.optional(n)).map(|x| self.known(&x, Element::I64, name)).transpose()
    }

    /// The same, where it may not be left out.
    pub(crate) fn required(&mut self, name: &str, n: impl Into<Option<usize>>) -> Result<Vec<i64>> {
        self.integers(name, n)?.map_or_else(|| refused(format!("it lacks its `{name}`")), Ok)
    }

    /// Input `n`, which is one constant integer. Older versions may have it as an attribute.
    pub(crate) fn count(&mut self, name: &str, n: usize) -> Result<i64> {
        if let Some(attribute) = self.attribute(name) {
            return Ok(attribute.integer);
        }
        match self.required(name, n)?[..] {
            [count] => Ok(count),
            _ => refused(format!("its `{name}` must be one number")),
        }
    }

    /// The elements of a constant, as `I64` or `F32`. `name` is what the operator calls it.
    pub(crate) fn known<T: bytemuck::Pod>(
        &mut self,
        x: &Tensor,
        element: Element,
        name: &str,
    ) -> Result<Vec<T>> {
        ensure!(x.len() <= MAX_LIST, "its `{name}` has over {MAX_LIST} numbers");
        let x = operators::cast(self, x, element)?;
        let x = self.arranged(&x, &plain_order(x.rank()))?;
        self.bytes(&x)
            .map(bytemuck::pod_collect_to_vec)
            .map_or_else(|| unsupported(format!("whose `{name}` is computed at run time")), Ok)
    }
}

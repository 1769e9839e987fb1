//! How to import a model.

use std::collections::BTreeMap;

/// How to import a model. A graph's shapes are fixed, so these settle what the file leaves open.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Options {
    pub(crate) dimensions: BTreeMap<String, usize>,
    pub(crate) input_shapes: BTreeMap<String, Vec<usize>>,
    pub(crate) constants: BTreeMap<String, Vec<f64>>,
}

impl Options {
    /// With the file's own shapes.
    pub fn new() -> Self {
        Self::default()
    }

    /// Gives this extent to every axis of the inputs that has this name.
    pub fn dimension(mut self, name: &str, extent: usize) -> Self {
        self.dimensions.insert(name.into(), extent);
        self
    }

    /// Gives the input of this name a shape, which must agree with the extents that the file fixes.
    pub fn input_shape(mut self, input: &str, shape: &[usize]) -> Self {
        self.input_shapes.insert(input.into(), shape.into());
        self
    }

    /// Makes an input a constant with these elements, so that it can decide a shape or a branch. The graph then lacks
    /// that input.
    pub fn constant(mut self, input: &str, elements: &[f64]) -> Self {
        self.constants.insert(input.into(), elements.into());
        self
    }
}

//! How to import a model, and the operators that a user supplies.

use std::collections::BTreeMap;
use std::fmt;
use std::panic::RefUnwindSafe;
use std::sync::Arc;

use kernlet_graph::{Element, Graph, Value};

type Outcome = Result<Vec<Value>, Box<dyn std::error::Error>>;
type Build = dyn Fn(&mut Graph, &CustomOperator<'_>) -> Outcome + Send + Sync + RefUnwindSafe;

/// How to import a model.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Options {
    pub(crate) reuse_input: bool,
    pub(crate) fraction_bits: Option<u8>,
    pub(crate) activation_limit: Option<usize>,
    pub(crate) signature: Option<String>,
    pub(crate) input_shapes: BTreeMap<usize, Vec<usize>>,
    pub(crate) custom: BTreeMap<Vec<u8>, Supplied>,
}

#[derive(Clone)]
pub(crate) struct Supplied(pub(crate) Arc<Build>);

/// One use of a custom operator in a model. See [`Options::custom`].
#[derive(Debug)]
#[non_exhaustive]
pub struct CustomOperator<'a> {
    /// Its inputs, with their quantisation. Any that the file leaves out are skipped.
    pub inputs: Vec<Value>,
    /// The type and the shape that the file declares for each of its outputs.
    pub outputs: Vec<(Element, Vec<usize>)>,
    /// Its options, which are most often a FlexBuffer.
    pub options: &'a [u8],
}

impl Options {
    /// The model's main subgraph, with the file's shapes. The inputs keep their values through a run.
    pub fn new() -> Self {
        Self::default()
    }

    /// Lets the activations of a [`Model`](kernlet_ops::int8::Model) overwrite its inputs, which takes the least memory.
    /// A graph gets [`reuse_inputs`](kernlet_graph::Graph::reuse_inputs).
    ///
    /// The model then runs only through [`feed_and_run`](kernlet_ops::int8::Network::feed_and_run).
    pub fn reuse_input(mut self, on: bool) -> Self {
        self.reuse_input = on;
        self
    }

    /// Makes a [`Model`](kernlet_ops::int8::Model) compute its floats on a fixed-point device with this many fraction
    /// bits, from 8 to 24. Its tensors stay `f32`.
    pub fn fixed_point(mut self, fraction_bits: u8) -> Self {
        self.fraction_bits = Some(fraction_bits);
        self
    }

    /// Fits a [`Model`](kernlet_ops::int8::Model)'s activations in so many bytes, with the same outputs, as
    /// [`Builder::activation_limit`](kernlet_ops::int8::Builder::activation_limit) does.
    pub fn activation_limit(mut self, bytes: usize) -> Self {
        self.activation_limit = Some(bytes);
        self
    }

    /// Imports the signature with this name, in place of the main subgraph.
    pub fn signature(mut self, name: &str) -> Self {
        self.signature = Some(name.into());
        self
    }

    /// Gives an input this shape, in place of the file's. The shapes of all other tensors follow.
    pub fn input_shape(mut self, index: usize, shape: &[usize]) -> Self {
        self.input_shapes.insert(index, shape.into());
        self
    }

    /// Supplies a custom operator of this name, in place of any that Kernlet has.
    ///
    /// At each use, `build` adds nodes to the graph and gives a value for each output, of the type that the file declares.
    pub fn custom(
        mut self,
        name: &str,
        build: impl Fn(&mut Graph, &CustomOperator<'_>) -> Result<Vec<Value>, Box<dyn std::error::Error>>
        + Send
        + Sync
        + RefUnwindSafe
        + 'static,
    ) -> Self {
        self.custom.insert(name.into(), Supplied(Arc::new(build)));
        self
    }
}

impl fmt::Debug for Supplied {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Supplied").finish_non_exhaustive()
    }
}

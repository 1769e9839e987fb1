//! From a graph to a [`Model`], which firmware includes as constants and native code.
//!
//! A node with a `prebuilt` layer becomes that layer, and the others are fused as for a program. `layers` puts them all
//! in order, `commands` prints the kernels that are not prebuilt, and `sources` compiles those when they are needed.

mod commands;
mod layers;
mod prebuilt;
mod sources;

use kernlet_ops::int8::Model;

use self::layers::Layers;
pub(crate) use self::prebuilt::Offer;
use crate::error::Result;
use crate::graph::Kind;
use crate::{Graph, UserKernel, passes};

/// How [`Graph::model`] makes a model.
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct ModelOptions {
    reuses_input: bool,
    fraction_bits: Option<u8>,
    activation_limit: Option<usize>,
}

impl ModelOptions {
    /// The inputs keep their values through a run, and floats are computed in `f32`.
    pub fn new() -> Self {
        Self::default()
    }

    /// Lets activations overwrite the inputs, which takes the least memory.
    pub const fn reuse_input(self, on: bool) -> Self {
        Self { reuses_input: on, ..self }
    }

    /// Fits the activations in so many bytes, as [`Builder::activation_limit`](kernlet_ops::int8::Builder::activation_limit) does.
    pub const fn activation_limit(self, bytes: usize) -> Self {
        Self { activation_limit: Some(bytes), ..self }
    }

    /// Computes floats for a fixed-point device with this many fraction bits, from 8 to 24. Tensors stay `f32`.
    pub const fn fixed_point(self, fraction_bits: u8) -> Self {
        Self { fraction_bits: Some(fraction_bits), ..self }
    }
}

impl Graph {
    /// The graph as a model, which any device loads as a [`Network`](kernlet_ops::int8::Network), and which a build
    /// script [saves](Model::save) for firmware. Its kernels are compiled only when it is loaded or saved.
    ///
    /// On a host, a [program](Self::compile) is faster.
    pub fn model(&self, options: &ModelOptions) -> Result<Model> {
        if let Some(layer) =
            self.order().into_iter().find(|&id| matches!(self.nodes[id].kind, Kind::Layer(_)))
        {
            return Err(
                self.nodes[layer].error("a transformer's layers need a program, and cannot be in a model")
            );
        }
        let mut offered = self.offered();
        loop {
            let mut graph = self.duplicate();
            // A call is neither fused nor split, so each stands for its layer through the passes.
            for (&node, offer) in &offered {
                graph.replace_with_call(node, UserKernel::new("", [0; 3]), offer.operands().collect());
            }
            passes::lower(&mut graph)?;
            let mut layers = Layers::new(self, &graph, &offered);
            layers.add_all()?;
            if layers.refused.is_empty() {
                return layers.finish(options);
            }
            // Those nodes are expressions again, which changes what is fused.
            for node in layers.refused {
                offered.remove(&node);
            }
        }
    }
}

//! A model's graph as a [`Model`].

use kernlet_graph::{Graph, ModelOptions};
use kernlet_ops::int8::Model;

use crate::Options;
use crate::error::{Error, Result};
use crate::file::File;
use crate::importer::{self, Reading};

pub(crate) fn import(bytes: &[u8], options: &Options) -> Result<Model> {
    prebuilt(bytes, options).or_else(|first| {
        match importer::graph(File::read(bytes)?, options, Reading::Any)
            .and_then(|graph| lower(&graph, options))
        {
            Err(_) if matches!(first, Error::Refused { .. }) => Err(first),
            outcome => outcome,
        }
    })
}

/// Refuses a model at its first layer that is not prebuilt.
pub(crate) fn prebuilt(bytes: &[u8], options: &Options) -> Result<Model> {
    let model = lower(&importer::graph(File::read(bytes)?, options, Reading::Prebuilt)?, options)?;
    if model.is_prebuilt() { Ok(model) } else { Err(importer::not_prebuilt()) }
}

fn lower(graph: &Graph, options: &Options) -> Result<Model> {
    let settings = ModelOptions::new().reuse_input(options.reuse_input);
    let settings = options.activation_limit.into_iter().fold(settings, ModelOptions::activation_limit);
    graph.model(&options.fraction_bits.into_iter().fold(settings, ModelOptions::fixed_point)).map_err(
        |error| {
            let place = if error.node().is_empty() { "the model" } else { error.node() }.into();
            match error.rule() {
                Some(cause) => Error::Refused { place, cause },
                None => Error::Graph { place, cause: error.cause().into() },
            }
        },
    )
}

//! Imports int8 TensorFlow Lite models, which then give TFLite Micro's bytes on every device.
//!
//! A host calls [`read`] or [`import`], and loads the [`Model`] as a [`Network`](kernlet_ops::int8::Network).
//! Firmware does it while it builds, and names the model in [`include_model!`](kernlet_ops::include_model):
//!
//! ```no_run
//! // build.rs
//! use kernlet_tflite::{Error, Options};
//!
//! fn main() -> Result<(), Error> {
//!     kernlet_tflite::build("models/kws.tflite", "keywords", &Options::new().reuse_input(true))
//! }
//! ```

mod convert;
mod error;
mod fault;
mod fold;
mod graph;
mod names;
mod support;
mod table;
mod tensor;

use std::path::Path;

pub use error::Error;
use kernlet_ops::int8::Model;

use crate::graph::Graph;

/// How to import a model.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Options {
    reuse_input: bool,
}

impl Options {
    /// The inputs keep their values through a run.
    pub fn new() -> Self {
        Self::default()
    }

    /// Lets activations overwrite the inputs, which takes the least memory.
    ///
    /// The model then runs only through [`feed_and_run`](kernlet_ops::int8::Network::feed_and_run).
    pub fn reuse_input(mut self, on: bool) -> Self {
        self.reuse_input = on;
        self
    }
}

/// Imports the bytes of a `.tflite` file, which may lie at any address.
pub fn import(bytes: &[u8], options: &Options) -> Result<Model, Error> {
    let mut graph = Graph::read(bytes)?;
    fold::constants(&mut graph)?;
    support::check(&graph)?;
    convert::model(&graph, options)
}

/// Imports a `.tflite` file.
pub fn read(path: impl AsRef<Path>, options: &Options) -> Result<Model, Error> {
    let path = path.as_ref();
    import(&std::fs::read(path).map_err(|cause| Error::Read { path: path.into(), cause })?, options)
}

/// In a build script, imports a file and saves it for [`include_model!`](kernlet_ops::include_model) under `name`.
pub fn build(path: impl AsRef<Path>, name: &str, options: &Options) -> Result<(), Error> {
    println!("cargo::rerun-if-changed={}", path.as_ref().display());
    read(path, options)?.save(name).map_err(Error::Save)
}

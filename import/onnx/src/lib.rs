//! Imports ONNX models.
//!
//! [`read`] makes a [`Graph`] of a file, which compiles to a program for a device or a board. Firmware does it while it
//! builds, and names the model in `kernlet_ops::include_model!`:
//!
//! ```no_run
//! // build.rs
//! use kernlet_graph::ModelOptions;
//! use kernlet_onnx::{Error, Options};
//!
//! fn main() -> Result<(), Error> {
//!     let options = Options::new().dimension("batch", 1);
//!     kernlet_onnx::build("models/kws.onnx", "keywords", &options, &ModelOptions::new())
//! }
//! ```

mod error;
mod importer;
mod initialisers;
mod op;
mod operators;
mod options;
mod proto;
mod tensor;

use std::path::Path;

pub use error::Error;
#[doc(hidden)]
pub use importer::{Declared, Extent, declared_inputs};
use kernlet_graph::{Graph, ModelOptions};
pub use options::Options;

/// Imports a `.onnx` file. Its external data is read from the file's folder.
///
/// The graph's inputs and outputs have the model's names, order and layout.
pub fn read(path: impl AsRef<Path>, options: &Options) -> Result<Graph, Error> {
    let path = path.as_ref();
    let read = || {
        proto::check_size(std::fs::metadata(path)?.len())?;
        std::fs::read(path)
    };
    let bytes = read().map_err(|cause| Error::Read { path: path.into(), cause })?;
    importer::import(bytes.into(), path.parent(), options)
}

/// Imports the bytes of a `.onnx` file that has no external data.
pub fn import(bytes: &[u8], options: &Options) -> Result<Graph, Error> {
    importer::import(bytes.to_vec().into(), None, options)
}

/// In a build script, imports a file and saves it for `kernlet_ops::include_model!` under `name`.
pub fn build(
    path: impl AsRef<Path>,
    name: &str,
    options: &Options,
    firmware: &ModelOptions,
) -> Result<(), Error> {
    println!("cargo::rerun-if-changed={}", path.as_ref().display());
    let model = read(path, options)?.model(firmware);
    model
        .map_err(|error| Error::Refused { place: "the model".into(), cause: error.to_string() })?
        .save(name)
        .map_err(Error::Save)
}

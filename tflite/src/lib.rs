//! Imports TensorFlow Lite models.
//!
//! [`import_graph`] makes a [`Graph`](kernlet_graph::Graph) of a model, which compiles to a program for a device or a board.
//!
//! That graph can also become a [`Model`], which suits every device, and whose int8 layers have prebuilt kernels.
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

mod describe;
mod error;
mod fault;
mod file;
mod flexbuffer;
mod importer;
mod metadata;
mod network;
mod operators;
mod options;
mod schema;
mod table;
mod tensor;

use std::path::Path;

#[doc(hidden)]
pub use describe::{Declared, Description, describe};
pub use error::Error;
pub use importer::Imported;
use kernlet_ops::int8::Model;
pub use metadata::{Metadata, Normalisation};
pub use options::{CustomOperator, Options};

/// Imports the bytes of a `.tflite` file as a graph. They may lie at any address.
pub fn import_graph(bytes: &[u8], options: &Options) -> Result<Imported, Error> {
    importer::import(bytes, options)
}

/// Imports the bytes of a `.tflite` file as a model. They may lie at any address.
pub fn import(bytes: &[u8], options: &Options) -> Result<Model, Error> {
    network::import(bytes, options)
}

/// The same, if all its layers are prebuilt. Any other model costs little time.
#[doc(hidden)]
pub fn import_prebuilt(bytes: &[u8], options: &Options) -> Option<Model> {
    network::prebuilt(bytes, options).ok()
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

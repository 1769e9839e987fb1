//! Holds int8 models to TFLite Micro's bytes, and to their planned memory, on every backend.
//!
//! `record.py` records more cases. The recorded outputs are those of the `tflite-micro` package, version
//! 0.dev20261023182759.

#[path = "../common/mod.rs"]
mod common;

mod bands;
mod cases;
mod exact;
mod import;
mod long;
mod memory;
mod public;
mod rig;
mod stepping;
mod writer;

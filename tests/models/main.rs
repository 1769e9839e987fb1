//! Holds int8 models to TFLite Micro's bytes, and to their planned memory, on every backend.

#[path = "../common/mod.rs"]
mod common;

mod public;
mod rig;

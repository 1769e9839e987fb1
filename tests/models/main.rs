//! Holds int8 models to TFLite Micro's bytes, and to their planned memory, on every backend.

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

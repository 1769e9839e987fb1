//! A Llama-family language model. `llama.rs` is the model itself, and the rest reads its files and runs it.

mod checkpoint;
mod config;
mod llama;
mod model;
mod text;

pub use model::{Model, Settings};
pub use text::{Message, Text};

/// Parses one of a model's JSON files.
fn read_json<T: serde::de::DeserializeOwned>(path: &std::path::Path) -> anyhow::Result<T> {
    let read = || anyhow::Ok(serde_json::from_slice(&std::fs::read(path)?)?);
    anyhow::Context::with_context(read(), || format!("cannot read {}", path.display()))
}

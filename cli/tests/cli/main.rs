//! The `kernlet` binary, run as a user runs it.

mod arrays;
mod bench;
mod checking;
mod commands;
#[cfg(unix)]
mod completions;
mod guards;
mod guide;
mod harness;
#[path = "../../../tests/native/hostile.rs"]
mod hostile;
mod infer;
mod layouts;
mod library;
mod limits;
mod names;
mod onnx;
#[cfg(unix)]
mod outputs;
mod selftest;
mod textures;
mod timeout;
#[allow(dead_code, reason = "shared with the compiler's tests, which use the rest")]
#[path = "../../../compiler/tests/compiler/tools.rs"]
mod tools;

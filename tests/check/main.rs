//! The checker, the debugger and the helpers for users' tests. Cases in GLSL need `glslangValidator`.

#[path = "../common/mod.rs"]
mod common;

mod arithmetic;
mod debugger;
mod guide;
mod harness;
mod helpers;
mod memory;
mod races;
mod subgroups;
mod textures;

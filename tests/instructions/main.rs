//! Conformance of every instruction, on every backend present, against values worked out in Rust.
//!
//! Kernels in GLSL and SPIR-V assembly need `glslangValidator` and the SPIR-V tools. Without them those
//! are skipped, unless `KERNLET_REQUIRE` contains `tools`.
#![allow(unreachable_pub, reason = "nothing is outside a test program")]

#[path = "../common/mod.rs"]
mod common;

mod atomics;
mod control_flow;
mod fixed_point;
mod form;
mod in_place;
mod large;
mod layout;
mod loop_bound;
mod refusals;
mod rounding;
mod run;
mod specialisation;
#[path = "../common/starved.rs"]
mod starved;
mod storage;
mod subgroups;
mod table;
mod textures;
mod wide;
mod workgroup_blocks;

//! WGSL's constant and override expressions have the values that its specification gives them.
//!
//! `KERNLET_RANDOM_COUNT` sets how many kernels of random expressions it writes.
#![allow(unreachable_pub, reason = "the modules are private to this test")]

#[path = "../common/mod.rs"]
mod common;
mod generator;
mod random;
mod refusals;
mod values;

/// A kernel that writes `out`. `declarations` are its first line, and `body` its fourth.
fn kernel(declarations: &str, body: &str) -> String {
    format!(
        "{declarations}\n@group(0) @binding(0) var<storage, read_write> out: array<f32>;\n\
         @compute @workgroup_size(1) fn main() {{\n{body}\n}}"
    )
}

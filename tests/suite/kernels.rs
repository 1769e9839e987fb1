//! Kernels and small helpers that several modules of the suite use.

use kernlet::compiler::{Compiled, Options, Source, compile};
use kernlet::{BindingProblem, Device, DeviceError, Tensor};

/// `y = x + 1`.
pub(crate) const SUCCESSOR: &str = "
@group(0) @binding(0) var<storage, read_write> x: array<u32>;
@group(0) @binding(1) var<storage, read_write> y: array<u32>;
@compute @workgroup_size(64) fn successor(@builtin(global_invocation_id) id: vec3u) {
    if id.x < arrayLength(&y) { y[id.x] = x[id.x] + 1u; }
}";

/// `x = x * step.times + step.plus`, whose result shows the order in which dispatches ran.
pub(crate) const AFFINE: &str = "
struct Step { times: u32, plus: u32 }
@group(0) @binding(0) var<storage, read_write> x: array<u32>;
@group(0) @binding(1) var<uniform> step: Step;
@compute @workgroup_size(64) fn affine(@builtin(global_invocation_id) id: vec3u) {
    if id.x < arrayLength(&x) { x[id.x] = x[id.x] * step.times + step.plus; }
}";

/// `AFFINE`, with its step in an immediate block.
pub(crate) fn affine_immediate() -> String {
    AFFINE.replace("@group(0) @binding(1) var<uniform>", "var<immediate>")
}

/// Counts its workgroups, and reports the grid.
pub(crate) const CENSUS: &str = "
@group(0) @binding(0) var<storage, read_write> out: array<atomic<u32>, 4>;
@compute @workgroup_size(1) fn census(@builtin(num_workgroups) n: vec3u) {
    atomicAdd(&out[0], 1u);
    atomicMax(&out[1], n.x);
    atomicMax(&out[2], n.y);
    atomicMax(&out[3], n.z);
}";

pub(crate) fn counting(len: u32) -> Vec<u32> {
    (0..len).collect()
}

pub(crate) fn zeros(device: &Device, len: usize) -> Tensor<u32> {
    device.tensor([len]).unwrap()
}

/// A package with every form that can be made.
pub(crate) fn precompiled(wgsl: &str) -> Compiled {
    compile(Source::wgsl(wgsl), &Options::new()).unwrap()
}

/// The slot and the problem of a refused argument.
#[track_caller]
pub(crate) fn problem(result: Result<(), DeviceError>) -> (u8, BindingProblem) {
    match result {
        Err(DeviceError::Binding { slot, problem, .. }) => (slot, problem),
        other => panic!("expected a binding to be refused, but got {other:?}"),
    }
}

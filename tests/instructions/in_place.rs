//! One range, bound twice: each binding sees what the same invocation wrote through the other.

use kernlet::compiler::Options;
use kernlet::{Change, Grid};

use crate::form::Form;
use crate::run::{compile, devices};

/// A driver that takes `given` for memory that never changes may read it only once.
const WGSL: &str = "
    @group(0) @binding(0) var<storage> given: array<u32>;
    @group(0) @binding(1) var<storage, read_write> made: array<u32>;
    @compute @workgroup_size(4) fn main(@builtin(global_invocation_id) id: vec3u) {
        made[id.x] = given[id.x] + 1u;
        made[id.x] = given[id.x] * 10u;
    }";

const GLSL: &str = "#version 450
    layout(local_size_x = 4) in;
    layout(binding = 0) readonly restrict buffer Given { uint given[]; };
    layout(binding = 1) writeonly restrict buffer Made { uint made[]; };
    void main() { uint i = gl_GlobalInvocationID.x; made[i] = given[i] + 1; made[i] = given[i] * 10; }";

#[test]
fn one_kernel_runs_both_apart_and_in_place() {
    for form in [Form::wgsl(WGSL)].into_iter().chain(Form::glsl(GLSL, "1.3")) {
        for device in devices() {
            let kernel = compile(&device, &form, &Options::new()).unwrap();
            let (x, y) = (device.tensor_from(&[1u32, 2, 3, 4]).unwrap(), device.tensor::<u32>([4]).unwrap());
            let label = format!("{} on {}", form.label, device.kind());
            device.run(kernel, (x, y), Grid::groups(1)).unwrap();
            assert_eq!(device.to_vec(y).unwrap(), [10, 20, 30, 40], "{label}");
            device.run(kernel, (y.in_place(), y), Grid::groups(1)).unwrap();
            assert_eq!(device.to_vec(y).unwrap(), [110, 210, 310, 410], "{label}");
            let bundle =
                device.record(|encoder| encoder.run(kernel, (x, x.in_place()), Grid::groups(1))).unwrap();
            device.replay(bundle).unwrap();
            device.replay_with(bundle, &[Change::tensor(x, y)]).unwrap();
            assert_eq!(device.to_vec(x).unwrap(), [20, 30, 40, 50], "{label}");
            assert_eq!(device.to_vec(y).unwrap(), [1110, 2110, 3110, 4110], "{label}");
        }
    }
    assert_eq!(kernlet::vulkan::validation_messages(), 0);
}

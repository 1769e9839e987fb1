//! A kernel reaches nothing but its own bindings, and its integers mean the same everywhere.

use kernlet::{Grid, Params};

use crate::common::{Target, on_every_target};
use crate::kernels::{counting, zeros};

on_every_target!(stray_indices_are_clamped, workgroup_memory_starts_as_zeros, integer_edge_cases_follow_wgsl);

fn stray_indices_are_clamped(target: &Target) {
    let device = target.open();
    let kernel = "
        @group(0) @binding(0) var<storage, read_write> x: array<u32>;
        @group(0) @binding(1) var<storage, read_write> seen: array<u32, 4>;
        @group(0) @binding(2) var<uniform> i: u32;
        var<workgroup> tile: array<u32, 3>;
        @compute @workgroup_size(1) fn main() {
            var local = array(1u, 2u, 3u);
            tile[i] = 8u;
            seen = array(x[i], local[i], tile[2], vec3u(4u, 5u, 6u)[i]);
            x[i] = 999u;
        }";
    let kernel = device.compile(kernel).unwrap();
    for index in [10, 64, 1 << 30, 1 << 31, u32::MAX] {
        let (all, seen) = (device.tensor_from(&counting(192)).unwrap(), zeros(&device, 4));
        device.run(kernel, (all.slice(64..74).unwrap(), seen, Params(index)), Grid::groups(1)).unwrap();
        assert_eq!(device.to_vec(seen).unwrap(), [73, 3, 8, 6]);
        let mut expected = counting(192);
        expected[73] = 999;
        assert_eq!(device.to_vec(all).unwrap(), expected);
    }
}

fn workgroup_memory_starts_as_zeros(target: &Target) {
    let device = target.open();
    let kernel = "
        @group(0) @binding(0) var<storage, read_write> found: atomic<u32>;
        var<workgroup> tile: array<u32, 1000>;
        @compute @workgroup_size(32) fn main(@builtin(local_invocation_index) i: u32) {
            for (var at = i; at < 1000u; at += 32u) { atomicAdd(&found, tile[at] + 1u); }
            workgroupBarrier();
            for (var at = i; at < 1000u; at += 32u) { tile[999u - at] = 5u; }
        }";
    let (kernel, found) = (device.compile(kernel).unwrap(), zeros(&device, 1));
    for _ in 0..3 {
        device.run(kernel, found, Grid::groups(20)).unwrap();
    }
    assert_eq!(device.to_vec(found).unwrap(), [3 * 20 * 1000]);
}

fn integer_edge_cases_follow_wgsl(target: &Target) {
    let device = target.open();
    let kernel = "
        @group(0) @binding(0) var<storage, read> pairs: array<vec2i>;
        @group(0) @binding(1) var<storage, read_write> out: array<array<i32, 6>>;
        @compute @workgroup_size(1) fn main(@builtin(global_invocation_id) id: vec3u) {
            let a = pairs[id.x].x; let b = pairs[id.x].y;
            out[id.x] = array(a / b, a % b, i32(u32(a) / u32(b)), i32(u32(a) % u32(b)), a << u32(b), a >> u32(b));
        }";
    let pairs = [[7, 0], [i32::MIN, -1], [-7, 2], [7, -2], [-64, 33], [1, 32]];
    let expected = pairs.map(|[a, b]: [i32; 2]| {
        let (x, y) = (a as u32, b as u32);
        let unsigned =
            [x.checked_div(y).unwrap_or(x), x.checked_rem(y).unwrap_or(0)].map(|value| value as i32);
        [
            a.checked_div(b).unwrap_or(a),
            a.checked_rem(b).unwrap_or(0),
            unsigned[0],
            unsigned[1],
            a.wrapping_shl(y),
            a.wrapping_shr(y),
        ]
    });
    let (input, out) =
        (device.tensor_from(pairs.as_flattened()).unwrap(), device.tensor::<i32>([6, 6]).unwrap());
    device.run(device.compile(kernel).unwrap(), (input, out), Grid::cover(6)).unwrap();
    assert_eq!(device.to_vec(out).unwrap(), expected.as_flattened());
}

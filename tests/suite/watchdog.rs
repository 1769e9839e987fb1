//! Dispatches that are cut into pieces for a GPU's watchdog.

use std::time::Duration;

use kernlet::{Board, Grid};

use crate::common::{Target, on_targets};

on_targets!(every_piece_sees_the_built_in_values_of_the_whole_dispatch: vulkan, vulkan_1_0, gles, gles_plain);
on_targets!(a_kernel_with_every_binding_of_a_board_still_runs: vulkan, gles);

/// Some invocations return early, which must not keep their workgroup from being counted.
const BUILT_INS: &str = "
@group(0) @binding(0) var<storage, read_write> seen: array<array<u32, 10>>;
@compute @workgroup_size(3, 2, 2) fn main(
    @builtin(global_invocation_id) id: vec3u,
    @builtin(workgroup_id) group: vec3u,
    @builtin(num_workgroups) groups: vec3u,
) {
    if id.x % 3u == 1u { return; }
    let n = (id.z * groups.y * 2u + id.y) * groups.x * 3u + id.x;
    seen[n] = array(id.x, id.y, id.z, group.x, group.y, group.z, groups.x, groups.y, groups.z, seen[n][9] + 1u);
}";

fn every_piece_sees_the_built_in_values_of_the_whole_dispatch(target: &Target) {
    let [x, y, z] = [7, 5, 4];
    let seen_at = |n: u32| {
        let id = [n % (3 * x), n / (3 * x) % (2 * y), n / (6 * x * y)];
        let all = [id[0], id[1], id[2], id[0] / 3, id[1] / 2, id[2] / 2, x, y, z, 1];
        if id[0] % 3 == 1 { [0; 10] } else { all }
    };
    let expected: Vec<u32> = (0..12 * x * y * z).flat_map(seen_at).collect();
    // The first leaves time for one workgroup at once, and the second for rows and planes.
    for watchdog in [Duration::from_nanos(1), Duration::from_secs(10)] {
        let device = target.open_with(|options| options.watchdog = Some(watchdog));
        let (kernel, counts) = (device.compile(BUILT_INS).unwrap(), device.tensor_from(&[x, y, z]).unwrap());
        let grid = Grid::groups([x, y, z].map(|n| n as usize));
        for grid in [grid, grid, Grid::indirect(counts)] {
            let seen = device.tensor::<u32>([expected.len()]).unwrap();
            device.run(kernel, seen, grid).unwrap();
            assert!(device.to_vec(seen).unwrap() == expected, "{watchdog:?}, {grid:?}");
        }
    }
}

fn a_kernel_with_every_binding_of_a_board_still_runs(target: &Target) {
    let device = target.open_with(|options| options.board = Board::named("raspberry-pi-4"));
    let declare = |n| format!("@group(0) @binding({n}) var<storage, read_write> x{n}: u32;\n");
    let source = (0..8).map(declare).collect::<String>()
        + "@compute @workgroup_size(1) fn main() { x0 += x1 + x2 + x3 + x4 + x5 + x6 + x7; }";
    let [a, b, c, d, e, f, g, h] = [1u32, 2, 3, 4, 5, 6, 7, 8].map(|n| device.tensor_from(&[n]).unwrap());
    device.run(device.compile(&source).unwrap(), (a, b, c, d, e, f, g, h), Grid::groups(1)).unwrap();
    assert_eq!(device.to_vec(a).unwrap(), [36]);
}

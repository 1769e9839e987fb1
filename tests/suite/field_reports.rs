//! Wrong answers that users of other runtimes have met on real drivers.

use kernlet::{Board, Grid};

use crate::common::{Target, on_every_backend, on_every_target};
use crate::kernels::{AFFINE, CENSUS, SUCCESSOR, zeros};

on_every_backend!(
    barriers_and_workgroup_atomics_work,
    every_element_is_computed_in_place,
    gelu_is_right_far_from_zero
);
on_every_target!(
    a_copy_feeds_a_uniform_and_a_grid,
    a_tensor_smaller_than_an_atom_leaves_its_neighbours_alone
);

fn barriers_and_workgroup_atomics_work(target: &Target) {
    let device = target.open();
    let kernel = "
        @group(0) @binding(0) var<storage, read_write> out: array<u32, 2>;
        var<workgroup> count: atomic<u32>;
        var<workgroup> sums: array<u32, 64>;
        @compute @workgroup_size(64) fn main(@builtin(local_invocation_index) i: u32) {
            if i % 4u == 0u { atomicAdd(&count, 1u); }
            sums[i] = i + 1u;
            for (var half = 32u; half > 0u; half /= 2u) {
                workgroupBarrier();
                if i < half { sums[i] += sums[i + half]; }
            }
            if i == 0u { out = array(atomicLoad(&count), sums[0]); }
        }";
    let out = zeros(&device, 2);
    device.run(device.compile(kernel).unwrap(), out, Grid::groups(1)).unwrap();
    assert_eq!(device.to_vec(out).unwrap(), [16, 2080]);
}

fn every_element_is_computed_in_place(target: &Target) {
    let device = target.open();
    let collatz = "
        @group(0) @binding(0) var<storage, read_write> x: array<u32>;
        @compute @workgroup_size(1) fn main(@builtin(global_invocation_id) id: vec3u) {
            var steps = 0u;
            for (var n = x[id.x]; n > 1u; steps++) { n = select(3u * n + 1u, n / 2u, n % 2u == 0u); }
            x[id.x] = steps;
        }";
    let x = device.tensor_from(&[1u32, 2, 3, 4, 27]).unwrap();
    device.run(device.compile(collatz).unwrap(), x, Grid::cover(5)).unwrap();
    assert_eq!(device.to_vec(x).unwrap(), [0, 1, 7, 2, 111]);
}

fn gelu_is_right_far_from_zero(target: &Target) {
    let device = target.open_with(|options| options.board = Some(Board::PORTABLE));
    let input = [-100.0f32, -20.0, -13.24, -4.9, -1.0, 0.0, 0.5, 4.9, 13.24, 20.0, 100.0];
    let (x, y) = (device.tensor_from(&input).unwrap(), device.tensor::<f32>([input.len()]).unwrap());
    device
        .run(
            device.compile(include_str!("../../examples/gelu.wgsl")).unwrap(),
            (x, y),
            Grid::cover(input.len()),
        )
        .unwrap();
    for (x, y) in input.map(f64::from).into_iter().zip(device.to_vec(y).unwrap()) {
        let exact =
            0.5 * x * (1.0 + ((2.0 / std::f64::consts::PI).sqrt() * (x + 0.044715 * x.powi(3))).tanh());
        assert!((f64::from(y) - exact).abs() < 2e-4, "GELU({x}) gave {y}, not {exact}");
    }
}

fn a_copy_feeds_a_uniform_and_a_grid(target: &Target) {
    let device = target.open();
    let [successor, affine, census] = [SUCCESSOR, AFFINE, CENSUS].map(|wgsl| device.compile(wgsl).unwrap());
    let (written, computed, copied) =
        (device.tensor_from(&[1u32, 2, 3]).unwrap(), zeros(&device, 3), zeros(&device, 3));
    let out = zeros(&device, 4);
    device.run(successor, (written, computed), Grid::cover(3)).and(device.copy(computed, copied)).unwrap();
    device.run(census, out, Grid::indirect(copied)).unwrap();
    device.run(affine, (out, copied), Grid::cover(4)).unwrap();
    assert_eq!(device.to_vec(out).unwrap(), [24, 2, 3, 4].map(|value| value * 2 + 3));
}

fn a_tensor_smaller_than_an_atom_leaves_its_neighbours_alone(target: &Target) {
    let device = target.open();
    let successor = device.compile(SUCCESSOR).unwrap();
    let [before, middle, after] = [1u32, 2, 3].map(|value| device.tensor_from(&[value; 15]).unwrap());
    device.run(successor, (before, after), Grid::cover(15)).unwrap();
    device.submit();
    device.write(middle, &[7; 15]).and(device.write(middle.slice(3..4).unwrap(), &[7])).unwrap();
    assert_eq!(
        [before, middle, after].map(|tensor| device.to_vec(tensor).unwrap()),
        [[1; 15], [7; 15], [2; 15]]
    );
}

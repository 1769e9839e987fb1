//! How arguments reach their bindings, and each way in which one can be refused.

use kernlet::BindingProblem::{self, Conflict, MissingUsage, TooLarge, TooSmall};
use kernlet::{
    Arg, AsArg, Board, DeviceError, ElementType, Fixed, Grid, Label, Named, Params, TensorOptions, Usage,
};

use crate::common::{Target, on_every_backend, on_every_target};
use crate::kernels::{AFFINE, SUCCESSOR, affine_immediate, counting, problem, zeros};

on_every_target!(parameters_reach_uniforms_and_immediates, every_dispatch_keeps_its_own_parameters);
on_every_backend!(
    positions_follow_group_then_binding_and_skip_the_unused,
    names_may_come_in_any_order,
    the_list_must_match_the_kernel,
    parameters_must_match_their_block,
    tensors_must_match_their_binding,
    bound_views_meet_the_alignment,
    conflicts_follow_real_accesses_and_ranges,
    narrow_tensors_of_any_length_bind_to_words,
);

const SCATTERED: &str = "
@group(2) @binding(0) var<storage, read_write> out: array<u32>;
@group(0) @binding(7) var<storage, read> tens: array<u32>;
@group(0) @binding(5) var<storage, read_write> unused: array<f32>;
@group(0) @binding(1) var<storage, read> hundreds: array<u32>;
@group(1) @binding(0) var<uniform> ones: u32;
@compute @workgroup_size(1) fn digits() { out[0] = hundreds[0] * 100u + tens[0] * 10u + ones; }";

fn positions_follow_group_then_binding_and_skip_the_unused(target: &Target) {
    let device = target.open();
    let [a, b, out] = [1u32, 2, 0].map(|value| device.tensor_from(&[value]).unwrap());
    device.run(device.compile(SCATTERED).unwrap(), (a, b, Params(3u32), out), Grid::groups(1)).unwrap();
    assert_eq!(device.to_vec(out).unwrap(), [123]);
}

fn names_may_come_in_any_order(target: &Target) {
    let device = target.open();
    let kernel = device.compile(SCATTERED).unwrap();
    let [a, b, out] = [1u32, 2, 0].map(|value| device.tensor_from(&[value]).unwrap());
    let args = (Named("ones", Params(3u32)), Named("unused", out), b, Named("tens", a), out);
    device.run(kernel, args, Grid::groups(1)).unwrap();
    assert_eq!(device.to_vec(out).unwrap(), [213]);
    let nine = 9u32.to_ne_bytes();
    let list = [out.as_arg().named("out"), a.as_arg(), a.as_arg(), Arg::bytes(&nine)];
    device.run(kernel, &list[..], Grid::groups(1)).unwrap();
    assert_eq!(device.to_vec(out).unwrap(), [119]);
}

fn the_list_must_match_the_kernel(target: &Target) {
    let device = target.open();
    let kernel = device.compile(SUCCESSOR).unwrap();
    let (x, y, grid) = (zeros(&device, 4), zeros(&device, 4), Grid::cover(4));
    assert_eq!(
        device.run(kernel, x, grid).unwrap_err().to_string(),
        "binding `y` (argument 1) was given no argument"
    );
    assert_eq!(
        device.run(kernel, (x, y, y), grid).unwrap_err().to_string(),
        "kernel `successor` takes 2 arguments, but 3 were given"
    );
    assert_eq!(
        device.run(kernel, (x, Named("z", y)), grid),
        Err(DeviceError::UnknownBinding(Label::new("z")))
    );
    assert_eq!(
        problem(device.run(kernel, (Named("x", x), Named("x", y)), grid)),
        (0, BindingProblem::Repeated)
    );
    assert_eq!(problem(device.run(kernel, (Params(1u32), y), grid)), (0, BindingProblem::NeedsTensor));
}

fn parameters_reach_uniforms_and_immediates(target: &Target) {
    #[derive(Clone, Copy, bytemuck::NoUninit)]
    #[repr(C)]
    struct Step {
        times: u32,
        plus: u32,
    }
    let device = target.open();
    let (uniform, immediate) =
        (device.compile(AFFINE).unwrap(), device.compile(&affine_immediate()).unwrap());
    let x = device.tensor_from(&[1u32, 2]).unwrap();
    device.run(uniform, (x, Params(Step { times: 10, plus: 3 })), Grid::cover(2)).unwrap();
    device.run(immediate, (x, Params([10u32, 4, 0, 0])), Grid::cover(2)).unwrap();
    device.run(uniform, (x, device.tensor_from(&[10u32, 5]).unwrap()), Grid::cover(2)).unwrap();
    assert_eq!(device.to_vec(x).unwrap(), [1345, 2345]);
}

/// More dispatches than one submission holds, and more submissions than can be in flight.
fn every_dispatch_keeps_its_own_parameters(target: &Target) {
    let device = target.open_with(|options| options.in_flight = Some(2));
    let kernels = [device.compile(AFFINE).unwrap(), device.compile(&affine_immediate()).unwrap()];
    let x = zeros(&device, 1);
    let mut expected = 0u32;
    for step in 0..1300 {
        device.run(kernels[step as usize % 3 / 2], (x, Params([3, step])), Grid::groups(1)).unwrap();
        expected = expected.wrapping_mul(3).wrapping_add(step);
    }
    assert_eq!(device.to_vec(x).unwrap(), [expected]);
}

fn parameters_must_match_their_block(target: &Target) {
    let device = target.open();
    let (kernel, x, grid) = (device.compile(&affine_immediate()).unwrap(), zeros(&device, 4), Grid::cover(4));
    assert_eq!(problem(device.run(kernel, (x, Params(1u32)), grid)), (1, TooSmall { size: 4, min: 8 }));
    assert_eq!(
        problem(device.run(kernel, (x, Params([1u32; 5])), grid)),
        (1, TooLarge { size: 20, max: 16 })
    );
    assert_eq!(problem(device.run(kernel, (x, zeros(&device, 2)), grid)), (1, BindingProblem::NeedsParams));

    let wide = "@group(0) @binding(0) var<storage, read_write> x: array<u32>;
        @group(0) @binding(1) var<uniform> table: array<vec4u, 17>;
        @compute @workgroup_size(1) fn wide() { x[0] = table[16].w; }";
    let wide = device.compile(wide).unwrap();
    let error = device.run(wide, (x, Arg::bytes(&[0; 272])), grid).unwrap_err();
    assert_eq!(error.to_string(), "kernel `wide` needs 272 bytes of parameters, but the device allows 256");
    device.run(wide, (x, device.tensor_from(&counting(68)).unwrap()), Grid::groups(1)).unwrap();
    assert_eq!(device.to_vec(x).unwrap(), [67, 0, 0, 0]);
}

fn tensors_must_match_their_binding(target: &Target) {
    let mut board = Board::PORTABLE;
    (board.limits.storage_range, board.limits.uniform_range) = (1024, 512);
    let device = target.open_with(|options| options.board = Some(board));
    let kernel = device.compile(AFFINE).unwrap();
    let (x, step, grid) = (zeros(&device, 4), zeros(&device, 2), Grid::cover(4));
    assert_eq!(problem(device.run(kernel, (x, zeros(&device, 1)), grid)), (1, TooSmall { size: 4, min: 8 }));
    assert_eq!(
        problem(device.run(kernel, (zeros(&device, 257), step), grid)),
        (0, TooLarge { size: 1028, max: 1024 })
    );
    assert_eq!(
        problem(device.run(kernel, (x, zeros(&device, 129)), grid)),
        (1, TooLarge { size: 516, max: 512 })
    );
    let wrong = BindingProblem::WrongElement { given: ElementType::F32, expected: ElementType::U32 };
    assert_eq!(problem(device.run(kernel, (x.cast::<f32>().unwrap(), step), grid)), (0, wrong));
    let fixed = BindingProblem::FixedPoint(ElementType::Fixed(16));
    assert_eq!(problem(device.run(kernel, (x.cast::<Fixed>().unwrap(), step), grid)), (0, fixed));
    let limited =
        device.tensor_with::<u32>([4], &TensorOptions::default().usage(Usage::STORAGE_READ)).unwrap();
    assert_eq!(problem(device.run(kernel, (limited, step), grid)), (0, MissingUsage(Usage::STORAGE_WRITE)));
    assert_eq!(problem(device.run(kernel, (x, limited), grid)), (1, MissingUsage(Usage::UNIFORM)));

    let floats = device.compile(&SUCCESSOR.replace("u32>", "f32>").replace("1u", "1.0")).unwrap();
    let (a, b) =
        (device.tensor_from(&[Fixed::<16>::from_f64(0.25)]).unwrap(), device.tensor::<f32>([1]).unwrap());
    if device.fraction_bits().is_some() {
        device.run(floats, (a, b), grid).unwrap();
        assert_eq!(device.to_vec(b).unwrap(), [1.25]);
    } else {
        assert_eq!(problem(device.run(floats, (a, b), grid)), (0, fixed));
    }
}

fn bound_views_meet_the_alignment(target: &Target) {
    let device = target.open_with(|options| options.board = Some(Board::PORTABLE));
    let kernel = device.compile(SUCCESSOR).unwrap();
    let (y, x) = (zeros(&device, 2), device.tensor_from(&counting(200)).unwrap());
    let error = device.run(kernel, (x.slice(3..).unwrap(), y), Grid::cover(2)).unwrap_err();
    assert_eq!(
        error.to_string(),
        "binding `x` (argument 0) was given a view at offset 12, but the device needs a multiple of 256"
    );
    device.run(kernel, (x.slice(64..).unwrap(), y), Grid::cover(2)).unwrap();
    assert_eq!(device.to_vec(y).unwrap(), [65, 66]);
}

fn conflicts_follow_real_accesses_and_ranges(target: &Target) {
    let device = target.open();
    let (kernel, grid) = (device.compile(SUCCESSOR).unwrap(), Grid::cover(64));
    let x = device.tensor_from(&counting(192)).unwrap();
    let part = |range: std::ops::Range<usize>| x.slice(range).unwrap();
    assert_eq!(problem(device.run(kernel, (x, x), grid)), (1, Conflict { other: 0 }));
    assert_eq!(problem(device.run(kernel, (part(0..65), part(64..128)), grid)), (1, Conflict { other: 0 }));
    assert_eq!(
        problem(device.run(kernel, (x.in_place(), part(64..128).in_place()), grid)),
        (1, Conflict { other: 0 })
    );
    assert_eq!(
        problem(device.run(device.compile(AFFINE).unwrap(), (x, part(0..2)), grid)),
        (0, Conflict { other: 1 })
    );
    device.run(kernel, (part(0..64), part(64..128)), grid).unwrap();
    device.run(kernel, (part(128..192), part(128..192).in_place()), grid).unwrap();
    assert_eq!(device.to_vec(x).unwrap(), (0..64).chain(1..65).chain(129..193).collect::<Vec<u32>>());

    // Both inputs are declared `read_write`, and only read.
    let sum = SCATTERED.replace("storage, read>", "storage, read_write>");
    let (input, out) = (device.tensor_from(&[4u32]).unwrap(), zeros(&device, 1));
    device.run(device.compile(&sum).unwrap(), (input, input, input, out), Grid::groups(1)).unwrap();
    assert_eq!(device.to_vec(out).unwrap(), [444]);
}

fn narrow_tensors_of_any_length_bind_to_words(target: &Target) {
    let device = target.open();
    let kernel = device.compile(SUCCESSOR).unwrap();
    let (x, y) = (device.tensor_from(&[1u8, 2, 3, 4, 5]).unwrap(), device.tensor::<u16>([3]).unwrap());
    device.run(kernel, (x, y), Grid::cover(2)).unwrap();
    assert_eq!(device.to_vec(y).unwrap(), [0x0202, 0x0403, 6]);
    assert_eq!(
        problem(device.run(kernel, (y, x.slice(..3).unwrap()), Grid::cover(1))),
        (1, BindingProblem::SplitsWord { size: 3 })
    );
}

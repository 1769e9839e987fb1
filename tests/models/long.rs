//! Layers whose sums are longer than llvmpipe lets one invocation loop, and the longest that an op's usual kernel
//! takes. Each must give the bytes of the software backend, which counts no iterations.

use kernlet::ops::int8::{Builder, Filters, Fused, Model, Network, Quantisation, Value, Window};
use kernlet::{Device, DeviceError, ElementType};

use crate::common::{Target, on_targets};
use crate::rig::infer;

on_targets!(means_sum_every_element: vulkan, gles);
on_targets!(pools_reach_every_tap: vulkan, gles);
on_targets!(filters_sum_every_weight: vulkan, gles);
on_targets!(softmax_takes_whole_rows: vulkan, gles);
on_targets!(a_mean_may_fill_a_binding: vulkan, gles);

const INPUT: Quantisation = Quantisation::new(0.25, -3);

fn model(shape: &[usize], layer: impl FnOnce(&mut Builder, Value) -> Result<Value, DeviceError>) -> Model {
    let mut builder = Builder::new();
    let x = builder.input(ElementType::I8, shape, INPUT).unwrap();
    let y = layer(&mut builder, x).unwrap();
    builder.finish(&[y]).unwrap()
}

fn run(device: &Device, model: &Model, input: &[u8]) -> Vec<u8> {
    let network = Network::load(device, model).unwrap();
    let output = infer(device, &network, input);
    network.free(device).unwrap();
    output
}

#[track_caller]
fn assert_like_software(device: &Device, model: &Model, input: &[u8]) {
    let (got, expected) = (run(device, model, input), run(&Target::named("soft").open(), model, input));
    let shape = model.inputs()[0].shape();
    assert!(expected.iter().any(|&byte| byte != expected[0]), "{shape:?} gives only {}", expected[0]);
    let wrong = got.iter().zip(&expected).enumerate().find(|(_, (got, expected))| got != expected);
    assert_eq!(wrong, None, "{shape:?}");
}

/// Noise on a slope, so that a sum or a maximum needs the last elements too.
fn rising(shape: &[usize]) -> Vec<u8> {
    let (len, mut random) = (shape.iter().product::<usize>(), fastrand::Rng::with_seed(3));
    let level =
        |at: usize| (at as u64 * 150 / len as u64) as u8 + (at % shape[shape.len() - 1] % 5) as u8 * 9;
    (0..len).map(|at| (level(at) + random.u8(..60)) ^ 0x80).collect()
}

fn means_sum_every_element(target: &Target) {
    let device = target.open();
    let cases: [(&[usize], &[usize]); 5] = [
        (&[1, 14_900, 4], &[1]),
        (&[1, 17_000, 4], &[1]),
        (&[3, 70_001], &[1]),
        (&[70, 2, 70, 3, 2], &[0, 2, 4]),
        (&[40, 2, 41, 3, 42], &[0, 2, 4]),
    ];
    for (shape, axes) in cases {
        let model = model(shape, |builder, x| builder.mean(x, axes, Quantisation::new(0.2, 5)));
        assert_like_software(&device, &model, &rising(shape));
    }
}

fn pools_reach_every_tap(target: &Target) {
    let device = target.open();
    for pool in [Builder::average_pool, Builder::max_pool] {
        for (shape, size, window) in [
            ([1, 243, 243, 4], [243, 243], Window::VALID),
            ([1, 300, 300, 4], [300, 300], Window::VALID),
            ([2, 121, 122, 1], [121, 121], Window::VALID),
            ([2, 200, 190, 3], [170, 180], Window::SAME.stride([90, 100])),
            ([1, 9000, 1, 3], [8990, 1], Window::VALID),
        ] {
            let model = model(&shape, |builder, x| pool(builder, x, size, window, Fused::None));
            assert_like_software(&device, &model, &rising(&shape));
        }
    }
}

fn filters_sum_every_weight(target: &Target) {
    let (device, mut random) = (target.open(), fastrand::Rng::with_seed(5));
    let weights: Vec<i8> = (0..1_500_000).map(|_| random.i8(-100..=100)).collect();
    let (scales, biases) = ([0.011, 0.007, 0.013, 0.009, 0.01, 0.012], [90_000, -70_000, 0, 50_000, 1, -9]);
    let (to, sparse) = (Quantisation::new(100.0, 2), Window::SAME.stride([150, 170]).dilation([1, 2]));
    // The picture, the filters, and their number; fully connected layers have filters of two axes.
    let cases: [(&[usize], &[usize], usize, Window); 9] = [
        (&[1, 239_000], &[4, 239_000], 4, Window::VALID),
        (&[1, 270_001], &[4, 270_001], 4, Window::VALID),
        (&[4, 59_000], &[1, 59_000], 1, Window::VALID),
        (&[3, 70_001], &[5, 70_001], 5, Window::VALID),
        (&[1, 140, 140, 2], &[4, 140, 140, 2], 4, Window::VALID),
        (&[2, 160, 200, 3], &[5, 120, 90, 3], 5, sparse),
        (&[1, 243, 243, 4], &[1, 243, 243, 4], 4, Window::VALID),
        (&[1, 270, 270, 4], &[1, 270, 270, 4], 4, Window::VALID),
        (&[2, 200, 220, 3], &[1, 190, 180, 6], 6, sparse),
    ];
    for (shape, size, count, window) in cases {
        let filters =
            Filters::new(size, &weights[..size.iter().product()], &scales[..count]).bias(&biases[..count]);
        let model = model(shape, |builder, x| match size {
            [_, _] => builder.fully_connected(x, &filters, Fused::None, to),
            [1, ..] => builder.depthwise_conv(x, &filters, window, Fused::None, to),
            _ => builder.conv(x, &filters, window, Fused::None, to),
        });
        assert_like_software(&device, &model, &rising(shape));
    }
}

fn softmax_takes_whole_rows(target: &Target) {
    let device = target.open();
    for shape @ [rows, len] in [[2, 19_900], [5, 6601], [2, 32_000], [5, 30_001]] {
        // A few peaks stand far above the rest, so that their shares do not round to nothing. The last row has none.
        let mut input: Vec<_> = rising(&shape).into_iter().map(|byte| (byte % 64) ^ 0x80).collect();
        for row in input.chunks_mut(len).take(rows - 1) {
            [(0, 120), (len / 2, 117), (len - 2, 125), (len - 1, 122)]
                .into_iter()
                .for_each(|(at, peak)| row[at] = peak);
        }
        assert_like_software(&device, &model(&shape, |builder, x| builder.softmax(x, 1.0)), &input);
    }
}

fn a_mean_may_fill_a_binding(target: &Target) {
    const LEN: usize = 1 << 27;
    let device = target.open_with(|options| options.pool = LEN + (1 << 20));
    // Only the last sixteenth is away from the zero point, so the sum fits 32 bits.
    let mut input = vec![INPUT.zero_point as u8; LEN];
    input[LEN - LEN / 16..].copy_from_slice(&vec![93; LEN / 16]);
    let model = model(&[LEN], |builder, x| builder.mean(x, &[0], Quantisation::new(1.0 / 32.0, 0)));
    assert_eq!(run(&device, &model, &input), [(93 + 3) / 16 * 8]);
}

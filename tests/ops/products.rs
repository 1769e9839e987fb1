//! Matrix products and convolutions.

use kernlet::ops::{Activation, Conv2d, Conv2dOptions, MatMul, MatMulOptions};
use kernlet::{Element, f16};

use crate::common::{Target, on_targets};
use crate::rig::{Rig, activated, assert_within, on_every_rig};

on_every_rig!(
    products_of_f32_are_right_in_every_form,
    products_of_f16_are_right_in_every_form,
    vectors_lose_their_axis,
    convolutions_stride_dilate_and_pad,
);

on_targets!(large_products_are_right: vulkan, gles);

/// `[batch, m, n, k]`: for the thin kernel, the tiled one, and the fast ones.
const SIZES: [[usize; 4]; 7] = [
    [1, 1, 1, 1],
    [1, 1, 71, 301],
    [3, 45, 2, 130],
    [2, 67, 9, 19],
    [1, 13, 1030, 3],
    [1, 9, 17, 270],
    [2, 132, 260, 36],
];

/// Checks the first `forms` of the four ways to transpose the operands.
fn products<T: Element + Into<f64>>(
    rig: &Rig,
    from: fn(f64) -> T,
    error: f64,
    sizes: &[[usize; 4]],
    forms: usize,
) {
    use Activation::*;
    let cases = [(false, false, Identity), (false, true, Gelu), (true, false, Relu), (true, true, Tanh)];
    for (case, (transposed_a, transposed_b, activation)) in cases.into_iter().take(forms).enumerate() {
        let mut options = MatMulOptions::default();
        (options.transposed_a, options.transposed_b, options.activation) =
            (transposed_a, transposed_b, activation);
        let op = MatMul::<T>::load_with(rig, &options).unwrap();
        let input = |shape: &[usize]| {
            let values = rig.values(shape.iter().product(), 1);
            (rig.shaped(&values.iter().map(|&x| from(x)).collect::<Vec<_>>(), shape), values)
        };
        for &size @ [batch, m, n, k] in sizes {
            let (shared_b, has_bias) = (case == 1, case != 0);
            let (a, lefts) = input(&if transposed_a { [batch, k, m] } else { [batch, m, k] });
            let (b, rights) =
                input(&if transposed_b { [batch, n, k] } else { [batch, k, n] }[shared_b.into()..]);
            let ((bias, biases), (c, _)) = (input(&[n]), input(&[batch, m, n]));
            op.run(&rig.queue(), a, b, has_bias.then_some(bias), c).unwrap();
            let each = |at: usize| {
                let (matrix, row, column) = (at / n / m, at / n % m, at % n);
                let (left, right) =
                    (&lefts[matrix * m * k..], &rights[if shared_b { 0 } else { matrix * k * n }..]);
                let mut sum = if has_bias { biases[column] } else { 0.0 };
                for i in 0..k {
                    sum += left[if transposed_a { i * m + row } else { row * k + i }]
                        * right[if transposed_b { column * k + i } else { i * n + column }];
                }
                activated(activation, sum)
            };
            let expected: Vec<_> = (0..c.len()).map(each).collect();
            assert_within(&rig.to_vec(c).unwrap(), &expected, error, (options, size));
        }
        op.free(rig).unwrap();
    }
}

fn products_of_f32_are_right_in_every_form(rig: &Rig) {
    products(rig, |x| x as f32, if rig.is_fixed() { 1e-4 } else { 3e-6 }, &SIZES, 4);
}

fn products_of_f16_are_right_in_every_form(rig: &Rig) {
    products(rig, f16::from_f64, 1e-3, &SIZES, 4);
}

/// `k` is a whole number of stages here, and the second size has enough tiles for the widest kernel.
fn large_products_are_right(target: &Target) {
    let rig = &Rig::open(target);
    products(rig, |x| x as f32, 3e-6, &[[1, 260, 260, 64], [256, 65, 132, 24]], 1);
    products(rig, f16::from_f64, 1e-3, &[[1, 132, 516, 96]], 2);
}

fn vectors_lose_their_axis(rig: &Rig) {
    let op = MatMul::load(rig).unwrap();
    let matrix = rig.floats(&[1.0, 2.0, 3.0, 4.0, 5.0, 6.0], &[2, 3]);
    let (two, three) = (rig.floats(&[1.0, -2.0], &[2]), rig.floats(&[1.0, 0.5, -1.0], &[3]));
    let cases: [(_, _, &[usize], &[f64]); 3] = [
        (matrix, three, &[2], &[-1.0, 0.5]),
        (two, matrix, &[3], &[-7.0, -8.0, -9.0]),
        (three, three, &[], &[2.25]),
    ];
    for (a, b, shape, expected) in cases {
        let c = rig.output(shape);
        op.run(&rig.queue(), a, b, None, c).unwrap();
        rig.assert_close(c, expected, 0.0, shape);
    }
}

fn convolutions_stride_dilate_and_pad(rig: &Rig) {
    let cases = [
        ([1, 1, 1, 1], [1, 1, 1], [[1, 1], [1, 1], [0, 0]], [1, 1]),
        ([2, 9, 12, 3], [5, 3, 3], [[1, 1], [1, 1], [1, 1]], [9, 12]),
        ([1, 17, 14, 2], [8, 2, 5], [[3, 2], [2, 1], [0, 3]], [5, 8]),
    ];
    for (case, (picture, [count, rows, columns], [stride, dilation, padding], size)) in
        cases.into_iter().enumerate()
    {
        let [batch, height, width, channels] = picture;
        let mut options = Conv2dOptions::default();
        (options.stride, options.dilation, options.padding) = (stride, dilation, padding);
        options.activation = [Activation::Identity, Activation::Sigmoid, Activation::Relu][case];
        let ((x, xs), (filters, weights)) =
            (rig.input(&picture, 1), rig.input(&[count, rows, columns, channels], 1));
        let ((bias, biases), y) = (rig.input(&[count], 1), rig.output(&[batch, size[0], size[1], count]));
        let bias = Some(bias).filter(|_| case > 0);
        Conv2d::load_with(rig, &options).unwrap().run(&rig.queue(), x, filters, bias, y).unwrap();
        let each = |at: usize| {
            let (filter, pixel) = (at % count, at / count);
            let mut sum = bias.map_or(0.0, |_| biases[filter]);
            let taps = rows * columns * channels;
            for tap in 0..taps {
                let row = (pixel / size[1] % size[0] * stride[0] + tap / channels / columns * dilation[0])
                    .wrapping_sub(padding[0]);
                let column = (pixel % size[1] * stride[1] + tap / channels % columns * dilation[1])
                    .wrapping_sub(padding[1]);
                if row < height && column < width {
                    let first = ((pixel / size[1] / size[0] * height + row) * width + column) * channels;
                    sum += xs[first + tap % channels] * weights[filter * taps + tap];
                }
            }
            activated(options.activation, sum)
        };
        rig.assert_close(y, &(0..y.len()).map(each).collect::<Vec<_>>(), 4.0, picture);
    }
}

#[test]
fn a_replay_with_parameters_that_fit_no_product_runs_as_its_bytecode_does() {
    use kernlet::soft::{Float, Options, Software};
    use kernlet::{Change, Device, Params};

    let outputs = [false, true].map(|interpret| {
        let mut options = Options::new();
        (options.interpret, options.threads) = (interpret, 1);
        let device =
            Device::new(Software::new(Float, 1 << 20, options).unwrap(), &Default::default()).unwrap();
        let product = MatMul::<f32>::load(&device).unwrap();
        let (a, c) = (device.tensor::<f32>([16, 16]).unwrap(), device.tensor::<f32>([16, 16]).unwrap());
        device.fill(a, 1.0).unwrap();
        let bundle = device.record(|encoder| product.run(encoder, a, a, None, c)).unwrap();
        let fitting = [1, 16, 16, 16, 0, 16, 1, 0, 1, 16, 0, 0, 1u32];
        let spoilt = [(0, 0), (1, 17), (2, 17), (3, 0), (3, 17), (5, u32::MAX), (6, 0), (8, 0), (9, 99)].map(
            |(at, word)| {
                let mut words = fitting;
                words[at] = word;
                words
            },
        );
        let replay = |words| {
            device.fill(c, -1.0)?;
            device.replay_with(bundle, &[Change::params(0, &Params(words))])?;
            device.to_vec(c)
        };
        assert_eq!(replay(fitting), Ok(vec![16.0; 256]));
        spoilt.into_iter().chain([[0; 13]]).map(|words| replay(words).unwrap()).collect::<Vec<_>>()
    });
    assert_eq!(outputs[0], outputs[1]);
}

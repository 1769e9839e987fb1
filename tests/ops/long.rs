//! Sums that are longer than llvmpipe lets one invocation loop, and the longest that an op's usual kernel takes.

use std::f64::consts::TAU;

use kernlet::ops::{
    Activation, ArgMax, Conv2d, Conv2dOptions, Direction, Fft, Fir, LayerNorm, MatMul, MatMulOptions,
    PrefixSum, Reduce, Reduction, Resize, Sampling, Softmax,
};
use kernlet::{Element, Tensor, f16};

use crate::common::Target;
use crate::rig::{Rig, assert_within};

/// Software counts no iterations, and would take minutes over these.
macro_rules! on_every_gpu {
    ($($(#[$attribute:meta])* $test:ident),* $(,)?) => {$(
        mod $test {
            #[test]
            $(#[$attribute])*
            fn vulkan() {
                super::Target::named("vulkan").check(|target| super::$test(&super::Rig::large(target)));
            }

            #[test]
            $(#[$attribute])*
            fn gles() {
                super::Target::named("gles").check(|target| super::$test(&super::Rig::large(target)));
            }
        }
    )*};
}

on_every_gpu!(
    products_sum_all_of_k,
    convolutions_sum_every_tap,
    filters_sum_every_tap,
    areas_average_every_pixel,
    rows_as_long_as_a_binding_are_normalised,
    lines_as_long_as_a_binding_are_reduced,
    #[ignore = "takes minutes on llvmpipe"]
    a_large_prime_length_is_transformed,
);

/// The most floats that llvmpipe binds.
const MOST: usize = 1 << 25;

/// Small whole numbers, whose sums are exact in any order. They lean to one side, so that a lost term shows.
fn digits(rig: &Rig, shape: &[usize]) -> Vec<f64> {
    rig.bytes(shape.iter().product()).into_iter().map(|byte| f64::from(byte % 4) - 1.0).collect()
}

/// A line that repeats `period`.
fn repeating<T: Element>(rig: &Rig, period: &[T], len: usize) -> Tensor<T> {
    rig.tensor_from(&period.repeat(len.div_ceil(period.len()))[..len]).unwrap()
}

/// Checks some thousands of elements from end to end, since an unoptimised test is slow over millions.
#[track_caller]
fn assert_sampled(rig: &Rig, tensor: Tensor<f32>, expected: impl Fn(usize) -> f64, error: f64) {
    let places = (0..tensor.len()).rev().step_by(4099).chain([0]);
    let all = rig.to_vec(tensor).unwrap();
    let (got, expected): (Vec<_>, Vec<_>) = places.map(|at| (all[at], expected(at))).unzip();
    assert_within(&got, &expected, error, tensor.len());
}

fn products<T: Element + Into<f64>>(rig: &Rig, from: fn(f64) -> T, error: f64) {
    let mut options = MatMulOptions::default();
    options.activation = Activation::Relu;
    let op = MatMul::<T>::load_with(rig, &options).unwrap();
    // For the tiled kernel and for the thin one, on either side of the switch.
    for size @ [batch, m, n, k] in
        [[1, 8, 8, 45_700], [2, 8, 9, 52_001], [1, 1, 9, 479_000], [1, 1, 9, 600_000]]
    {
        let input = |shape: &[usize]| {
            let values: Vec<_> = digits(rig, shape).into_iter().map(|digit| digit / 2.0).collect();
            (rig.shaped(&values.iter().map(|&x| from(x)).collect::<Vec<_>>(), shape), values)
        };
        let ((a, lefts), (b, rights)) = (input(&[batch, m, k]), input(&[k, n]));
        let ((bias, biases), (c, _)) = (input(&[n]), input(&[batch, m, n]));
        op.run(&rig.queue(), a, b, Some(bias), c).unwrap();
        let each = |at: usize| {
            (0..k).fold(biases[at % n], |sum, i| sum + lefts[at / n * k + i] * rights[i * n + at % n])
        };
        assert_within(&rig.to_vec(c).unwrap(), &(0..c.len()).map(each).collect::<Vec<_>>(), error, size);
    }
    op.free(rig).unwrap();
}

fn products_sum_all_of_k(rig: &Rig) {
    products(rig, |x| x as f32, 0.0);
    products(rig, f16::from_f64, 1e-3);
}

fn convolutions_sum_every_tap(rig: &Rig) {
    let mut options = Conv2dOptions::default();
    (options.stride, options.dilation, options.padding) = ([2, 1], [1, 2], [1, 1]);
    let op = Conv2d::load_with(rig, &options).unwrap();
    for size @ [rows, columns, channels] in [[3, 3, 6600], [3, 3, 9000], [140, 140, 1], [170, 170, 1]] {
        let (height, width) = (rows, 2 * columns - 2);
        let (picture, taps) = ([2, height, width, channels], rows * columns * channels);
        let (xs, weights, biases) = (digits(rig, &picture), digits(rig, &[3, taps]), digits(rig, &[3]));
        let (filters, y) = (rig.floats(&weights, &[3, rows, columns, channels]), rig.output(&[2, 2, 2, 3]));
        op.run(&rig.queue(), rig.floats(&xs, &picture), filters, Some(rig.floats(&biases, &[3])), y).unwrap();
        let term = |at: usize, tap: usize| {
            let row =
                (at / 6 % 2 * 2 + tap / channels / columns).checked_sub(1).filter(|&row| row < height)?;
            let column = (at / 3 % 2 + tap / channels % columns * 2).checked_sub(1).filter(|&x| x < width)?;
            Some(
                xs[((at / 12 * height + row) * width + column) * channels + tap % channels]
                    * weights[at % 3 * taps + tap],
            )
        };
        let each = |at| biases[at % 3] + (0..taps).filter_map(|tap| term(at, tap)).sum::<f64>();
        rig.assert_close(y, &(0..y.len()).map(each).collect::<Vec<_>>(), 0.0, size);
    }
}

fn filters_sum_every_tap(rig: &Rig) {
    let op = Fir::load(rig).unwrap();
    for count in [59_990, 70_001] {
        let (xs, taps, y) = (digits(rig, &[2, count + 2]), digits(rig, &[count]), rig.output(&[2, 5]));
        op.run(&rig.queue(), rig.floats(&xs, &[2, count + 2]), rig.floats(&taps, &[count]), y).unwrap();
        let each = |at: usize| {
            let past = &xs[at / 5 * (count + 2)..][..count - 2 + at % 5];
            past.iter().rev().zip(&taps).map(|(x, tap)| x * tap).sum()
        };
        rig.assert_close(y, &(0..10).map(each).collect::<Vec<_>>(), 0.0, count);
    }
}

fn areas_average_every_pixel(rig: &Rig) {
    let op = Resize::load(rig, Sampling::Area).unwrap();
    for side in [118, 300] {
        // Each half of the picture is one pixel of the result, and grows lighter towards its foot.
        let level =
            |at: usize| (at / 3 / side % side * 200 / side + at % 3 * 9 + at / 3 / side / side * 30) as u8;
        let (bytes, to) =
            ((0..2 * side * side * 3).map(level).collect::<Vec<_>>(), rig.tensor([2, 1, 3]).unwrap());
        op.run(&rig.queue(), rig.shaped(&bytes, &[2 * side, side, 3]), to).unwrap();
        let each = |at: usize| {
            let pixels = bytes[at / 3 * side * side * 3 + at % 3..].iter().step_by(3).take(side * side);
            ((pixels.map(|&byte| usize::from(byte)).sum::<usize>() + side * side / 2) / (side * side)) as u8
        };
        assert_eq!(rig.to_vec(to).unwrap(), (0..6).map(each).collect::<Vec<_>>(), "{side}");
    }
}

fn rows_as_long_as_a_binding_are_normalised(rig: &Rig) {
    const PERIOD: [f32; 4] = [1.0, -1.0, 3.0, 5.0];
    let (softmax, norm) = (Softmax::load(rig).unwrap(), LayerNorm::load(rig, 0.0).unwrap());
    for [rows, len] in [[2, 10_200_000], [1, MOST]] {
        let flat = repeating(rig, &PERIOD, rows * len);
        let x = flat.reshape([rows, len]).unwrap();
        let scale = repeating(rig, &[2.0f32, 3.0], len);
        norm.run(&rig.queue(), x, scale, scale, x.in_place()).unwrap();
        let normal =
            |at: usize| ((f64::from(PERIOD[at % 4]) - 2.0) / 5f64.sqrt() + 1.0) * (2 + at % 2) as f64;
        assert_sampled(rig, x, normal, 1e-3);

        softmax.run(&rig.queue(), x, x.in_place()).unwrap();
        let total = (0..4).map(|at| normal(at).exp()).sum::<f64>() * (len / 4) as f64;
        let (got, places) = (rig.to_vec(x).unwrap(), (0..x.len()).rev().step_by(4099));
        for at in places {
            assert!(
                (f64::from(got[at]) * total / normal(at).exp() - 1.0).abs() < 0.01,
                "{at} of {len}: {}",
                got[at]
            );
        }
        rig.free(flat).and(rig.free(scale)).unwrap();
    }
}

fn lines_as_long_as_a_binding_are_reduced(rig: &Rig) {
    let (sum, best) = (Reduce::load(rig, Reduction::Sum).unwrap(), ArgMax::load(rig).unwrap());
    let (running, x) = (PrefixSum::<f32>::load(rig).unwrap(), rig.tensor::<f32>([MOST]).unwrap());
    // Lines side by side get the fewest lanes, and this many get one part each.
    for lines in [16, 8193] {
        let len = MOST / lines;
        let x = x.view(0, [len, lines]).unwrap();
        let (sums, places) = (rig.output(&[lines]), rig.tensor::<u32>([lines]).unwrap());
        rig.fill(x, 1.0).unwrap();
        sum.run(&rig.queue(), x, 0, sums).unwrap();
        rig.assert_close(sums, &vec![len as f64; lines], 0.0, lines);
        running.run(&rig.queue(), x, 0, x.in_place()).unwrap();
        assert_sampled(rig, x, |at| (at / lines + 1) as f64, 0.0);
        best.run(&rig.queue(), x, 0, places).unwrap();
        assert_eq!(rig.to_vec(places).unwrap(), vec![len as u32 - 1; lines]);
    }
}

fn a_large_prime_length_is_transformed(rig: &Rig) {
    const LEN: usize = 65_539;
    let ((x, xs), spare, y) = (rig.input(&[LEN, 2], 1), rig.output(&[LEN, 2]), rig.output(&[LEN, 2]));
    Fft::load(rig, Direction::Forward).unwrap().run(&rig.queue(), x, spare, y).unwrap();
    let got = rig.to_vec(y).unwrap();
    for at in (0..LEN).rev().step_by(4099) {
        let term = |(n, number): (usize, &[f64])| {
            let (sin, cos) = (-TAU * n as f64 * at as f64 / LEN as f64).sin_cos();
            number[0] * cos - number[1] * sin
        };
        let real: f64 = xs.chunks(2).enumerate().map(term).sum();
        assert!((f64::from(got[2 * at]) - real).abs() < 0.01, "number {at} is {}, not {real}", got[2 * at]);
    }
}

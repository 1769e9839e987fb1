//! The elementwise loops against plain ones.

use half::f16;

use super::*;
use crate::testing::{assert_close, assert_equal, bytes, floats, refuses, results};

#[test]
fn activations_match_their_definitions_apart_and_in_place() {
    fastrand::seed(1);
    let gelu = |x: f64| 0.5 * x * (1.0 + (0.797_884_560_8 * (x + 0.044715 * x.powi(3))).tanh());
    type Definition = fn(f64) -> f64;
    let definitions: [(_, Definition); 5] = [
        (Activation::Identity, |x| x),
        (Activation::Relu, |x| x.max(0.0)),
        (Activation::Gelu, gelu),
        (Activation::Sigmoid, |x| 1.0 / (1.0 + (-x).exp())),
        (Activation::Tanh, f64::tanh),
    ];
    for (activation, definition) in definitions {
        for len in [0, 3, 10, 1500] {
            let x = [floats(len), vec![9.5, -9.5, 100.0, -100.0, 1e30, -1e30]].concat();
            let expected: Vec<_> = x.iter().map(|&x| definition(x.into())).collect();
            for (start, input) in [(&floats(x.len()), Some(&x[..])), (&x, None)] {
                let got = results(start, |y, worker| activate(activation, x.len(), input, y, worker));
                assert_close(got, &expected, 3e-7, activation);
            }
        }
    }
}

#[test]
fn arithmetic_broadcasts_along_any_axes() {
    use Operator::*;
    fastrand::seed(2);
    for case in 0..120 {
        let (mut lens, mut len) = ([1; 2], 1);
        let axis = |depth| {
            let extent = fastrand::usize(1..if depth == 0 { [5, 40, 700][case % 3] } else { 5 });
            let strides = lens
                .each_mut()
                .map(|len| if fastrand::u8(..3) == 0 { 0 } else { core::mem::replace(len, *len * extent) });
            len *= extent;
            Axis { extent, strides }
        };
        let axes: Vec<_> = (0..fastrand::usize(1..5)).map(axis).collect();
        let operator = fastrand::choice([Add, Subtract, Multiply, Divide, Min, Max]).unwrap();
        let operands = lens.map(|len| floats(len).iter().map(|x| x + 0.01).collect::<Vec<_>>());
        let element = |at: usize| {
            let [a, b] = [0, 1].map(|n| {
                let step = |(index, rest), axis: &Axis| {
                    (index + rest % axis.extent * axis.strides[n], rest / axis.extent)
                };
                operands[n][axes.iter().fold((0, at), step).0]
            });
            [a + b, a - b, a * b, a / b, a.min(b), a.max(b)][operator as usize]
        };
        let expected: Vec<_> = (0..len).map(element).collect();
        let in_place = (0..2).find(|&n| lens[n] == len && fastrand::bool());
        let inputs = [0, 1].map(|n| (in_place != Some(n)).then_some(&operands[n][..]));
        let start = in_place.map_or(floats(len), |n| operands[n].clone());
        let got = results(&start, |y, worker| arithmetic(operator, &axes, inputs, y, worker));
        assert_equal(got, &expected, (operator, &axes));
    }
}

/// The number that an element's bytes stand for.
fn decode(encoding: Encoding, bytes: &[u8]) -> f64 {
    let word = bytes.iter().rev().fold(0, |word, &byte| word << 8 | u32::from(byte));
    match encoding {
        Encoding::F32 => f32::from_bits(word).into(),
        Encoding::F16 => f16::from_bits(word as u16).to_f64(),
        Encoding::Fixed(fraction) => f64::from(word as i32) / 2f64.powi(fraction.into()),
        Encoding::I16 => (word as i16).into(),
        Encoding::I8 => (word as i8).into(),
        _ => word.into(),
    }
}

fn encode(encoding: Encoding, x: f64) -> Vec<u8> {
    let sign = u32::from(x.is_sign_negative());
    let word = match encoding {
        Encoding::F32 if x.is_nan() => sign << 31 | 0x7fc0_0000,
        Encoding::F16 if x.is_nan() => sign << 15 | 0x7e00,
        Encoding::F32 => (x as f32).to_bits(),
        Encoding::F16 => {
            let unit = 2f64.powi(x.abs().log2().floor().clamp(-14.0, 20.0) as i32 - 10);
            f16::from_f64((x / unit).round_ties_even() * unit).to_bits().into()
        }
        Encoding::Fixed(0) => x as i32 as u32,
        Encoding::Fixed(fraction) => (x * 2f64.powi(fraction.into())).round_ties_even() as i32 as u32,
        Encoding::U32 => x as u32,
        Encoding::I16 => x as i16 as u32,
        Encoding::U16 => (x as u16).into(),
        Encoding::I8 => x as i8 as u32,
        Encoding::U8 => (x as u8).into(),
    };
    word.to_le_bytes()[..encoding.size()].to_vec()
}

#[test]
fn casts_between_all_types_round_once_and_saturate() {
    use Encoding::*;
    fastrand::seed(3);
    let all = [F32, F16, Fixed(0), Fixed(1), Fixed(16), Fixed(31), U32, I16, U16, I8, U8];
    for from in all {
        let mut x = bytes(601 * from.size());
        // Each side of the limits, and of the halfway points of `f16` and of integers.
        for power in -26..34 {
            for near in [
                1.0,
                1.5,
                1.0 - 1e-7,
                1.0 + 2f64.powi(-11),
                1.0 + 2f64.powi(-11) + 2f64.powi(-28),
                f64::INFINITY,
            ] {
                x.extend([near, -near].iter().flat_map(|near| encode(from, near * 2f64.powi(power))));
            }
        }
        for to in all {
            let expected: Vec<_> = x.chunks(from.size()).flat_map(|x| encode(to, decode(from, x))).collect();
            let len = x.len() / from.size();
            let got = results(&bytes(expected.len()), |y, worker| cast([from, to], len, &x, y, worker));
            assert_equal(got, &expected, (from, to));
        }
    }
}

#[test]
fn operands_and_results_that_are_too_short_are_refused() {
    let x = Some(&[0.0; 6][..]);
    assert!(refuses(7, |y, worker| activate(Activation::Relu, 7, x, y, worker)));
    assert!(refuses(5, |y, worker| activate(Activation::Relu, 6, x, y, worker)));
    assert!(refuses(8, |y, worker| cast([Encoding::F32, Encoding::U8], 2, &[0; 7], y, worker)));
    assert!(refuses(8, |y, worker| cast([Encoding::U8, Encoding::Fixed(32)], 2, &[0; 7], y, worker)));
    let refuses_axis = |extent, strides, a| {
        let axes = [Axis { extent: 3, strides: [1, 0] }, Axis { extent, strides }];
        refuses(9, |y, worker| arithmetic(Operator::Add, &axes, [a, x], y, worker))
    };
    assert!(!refuses_axis(2, [3, 5], x) && !refuses_axis(2, [3, 5], None));
    assert!(refuses_axis(3, [3, 0], x) && refuses_axis(2, [3, 6], x) && refuses_axis(0, [0, 0], x));
    assert!(refuses_axis(2, [0, 0], None), "an operand in place cannot be broadcast");
}

//! Activations, arithmetic, casts and transposes.

use kernlet::ops::{Activate, Activation, Arithmetic, Cast, Operator, Transpose};
use kernlet::{Element, Fixed, f16};

use crate::rig::{Rig, activated, assert_within, on_every_rig};

on_every_rig!(
    activations_are_right_near_and_far_from_zero,
    arithmetic_broadcasts,
    ops_replay_from_a_bundle_in_place,
    casts_give_what_rust_gives,
    transposes_keep_every_bit,
    more_workgroups_than_one_axis_holds_all_run,
);

fn activations_are_right_near_and_far_from_zero(rig: &Rig) {
    use Activation::*;
    for activation in [Identity, Relu, Gelu, Sigmoid, Tanh] {
        let op = Activate::load(rig, activation).unwrap();
        let far = vec![13.24, -13.24, 20.0, -20.0, 100.0, -100.0, 30_000.0, -30_000.0, 0.0];
        for values in [far, vec![], vec![0.75], rig.values(2051, 6)] {
            let (x, y) = (rig.floats(&values, &[values.len()]), rig.output(&[values.len()]));
            op.run(&rig.queue(), x, y).unwrap();
            let expected: Vec<_> = values.iter().map(|&x| activated(activation, x)).collect();
            rig.assert_close(y, &expected, 6.0, activation);
        }
    }
}

/// The element of `shape` that broadcasting puts at `at` of `whole`.
fn source(shape: &[usize], whole: &[usize], mut at: usize) -> usize {
    let (mut index, mut stride) = (0, 1);
    for (&own, &extent) in shape.iter().rev().zip(whole.iter().rev()) {
        index += at % extent % own * stride;
        (at, stride) = (at / extent, stride * own);
    }
    index
}

fn arithmetic_broadcasts(rig: &Rig) {
    let shapes: [[&[usize]; 3]; 7] = [
        [&[], &[1], &[1]],
        [&[3, 401], &[3, 401], &[3, 401]],
        [&[5, 7, 33], &[33], &[5, 7, 33]],
        [&[37, 1], &[1, 19], &[37, 19]],
        [&[], &[4, 1, 3], &[2, 4, 5, 3]],
        [&[0, 3], &[3], &[0, 3]],
        [&[2, 1, 2, 1, 3, 1, 2, 1], &[1, 3, 1, 2, 1, 2, 1, 3], &[2, 3, 2, 2, 3, 2, 2, 3]],
    ];
    let references: [fn(f64, f64) -> f64; 6] =
        [|a, b| a + b, |a, b| a - b, |a, b| a * b, |a, b| a / b, f64::min, f64::max];
    use Operator::*;
    for (operator, reference) in [Add, Subtract, Multiply, Divide, Min, Max].into_iter().zip(references) {
        let op = Arithmetic::load(rig, operator).unwrap();
        for [left, right, whole] in shapes {
            let (a, lefts) = rig.input(left, 4);
            let rights: Vec<_> =
                rig.values(right.iter().product(), 4).iter().map(|b| b + 0.5f64.copysign(*b)).collect();
            let y = rig.output(whole);
            op.run(&rig.queue(), a, rig.floats(&rights, right), y).unwrap();
            let each = |at| reference(lefts[source(left, whole, at)], rights[source(right, whole, at)]);
            rig.assert_close(y, &(0..y.len()).map(each).collect::<Vec<_>>(), 1.0, (operator, whole));
        }
    }
}

fn ops_replay_from_a_bundle_in_place(rig: &Rig) {
    let (add, relu) =
        (Arithmetic::load(rig, Operator::Add).unwrap(), Activate::load(rig, Activation::Relu).unwrap());
    let ((x, xs), (step, steps)) = (rig.input(&[1500], 2), rig.input(&[1500], 2));
    let bundle = rig.record(|e| add.run(e, x, step, x.in_place()).and(relu.run(e, x, x.in_place()))).unwrap();
    (0..3).for_each(|_| rig.replay(bundle).unwrap());
    let thrice = |(x, step): (&f64, &f64)| (0..3).fold(*x, |x, _| (x + step).max(0.0));
    rig.assert_close(x, &xs.iter().zip(&steps).map(thrice).collect::<Vec<_>>(), 0.0, "replayed");
}

fn casts_give_what_rust_gives(rig: &Rig) {
    #[track_caller]
    fn check<T: Element + std::fmt::Debug, U: Element + std::fmt::Debug>(
        rig: &Rig,
        values: &[T],
        reference: fn(T) -> U,
    ) {
        let (op, y) = (Cast::load(rig).unwrap(), rig.tensor::<U>([values.len()]).unwrap());
        op.run(&rig.queue(), rig.tensor_from(values).unwrap(), y).unwrap();
        for (&value, got) in values.iter().zip(rig.to_vec(y).unwrap()) {
            // As text, so that every NaN is alike and the zeros differ.
            assert_eq!(format!("{got:?}"), format!("{:?}", reference(value)), "from {value:?}");
        }
        op.free(rig).unwrap();
    }
    let mut words: Vec<u32> = rig.bytes(4000).chunks(4).map(bytemuck::pod_read_unaligned).collect();
    words.extend((0..32).flat_map(|bit| [1 << bit, (1 << bit) - 1, u32::MAX << bit]));
    let mut floats: Vec<_> = words.iter().map(|&bits| f32::from_bits(bits)).collect();
    floats.extend(words.iter().map(|&bits| f32::from_bits(bits & 0x8fff_f000 | 0x3000_0000)));
    floats.extend(rig.values(301, 70_000).iter().chain(&rig.values(300, 300)).map(|&value| value as f32));
    floats.extend([65_519.9, 65_520.0, f32::NAN, f32::INFINITY, -2_147_483_648.0, 4_294_967_296.0]);
    let (halves, signed): (&[f16], &[i32]) = (bytemuck::cast_slice(&words), bytemuck::cast_slice(&words));
    check(rig, &floats, f16::from_f32);
    check(rig, &floats, |x| x);
    check(rig, &floats, |x| x as i32);
    check(rig, &floats, |x| x as u32);
    check(rig, &floats, |x| x as u8);
    check(rig, &floats, |x| x as i16);
    check(rig, &floats, |x| Fixed::<16>::from_bits((f64::from(x) * 65536.0).round_ties_even() as i32));
    check(rig, halves, f16::to_f32);
    check(rig, &words, |x| x as f32);
    check(rig, signed, |x| x as f32);
    check(rig, signed, |x| x.clamp(0, 65_535) as u16);
    check(rig, bytemuck::cast_slice(&words), |x: Fixed<16>| x.to_f64() as f32);
    check(rig, &rig.bytes(1), f32::from);
    check(rig, bytemuck::cast_slice(&rig.bytes(603)), |x: i8| f16::from(x));
}

fn transposes_keep_every_bit(rig: &Rig) {
    let op = Transpose::load(rig).unwrap();
    for [batch, rows, columns] in
        [[1, 1, 1], [1, 64, 32], [3, 33, 70], [2, 1, 100], [1, 100, 1], [2, 0, 3], [3, 68, 132]]
    {
        let words: Vec<u32> =
            (0..batch * rows * columns).map(|n| (n as u32).wrapping_mul(0x9e37_79b9)).collect();
        let (x, y) = (rig.shaped(&words, &[batch, rows, columns]), rig.output(&[batch, columns, rows]));
        op.run(&rig.queue(), x.cast().unwrap(), y).unwrap();
        let each = |at| words[(at / (rows * columns) * rows + at % rows) * columns + at / rows % columns];
        let expected: Vec<_> = (0..y.len()).map(each).collect();
        assert_eq!(rig.to_vec(y.cast::<u32>().unwrap()).unwrap(), expected, "{rows}×{columns}");
    }
}

/// Every op folds its grid in the same way. A transpose needs the fewest elements to show it.
fn more_workgroups_than_one_axis_holds_all_run(rig: &Rig) {
    let (x, values) = rig.input(&[65_537, 1, 1], 8);
    let y = rig.output(x.shape());
    Transpose::load(rig).unwrap().run(&rig.queue(), x, y).unwrap();
    assert_within(&rig.to_vec(y).unwrap(), &values, 0.0, "folded");
}

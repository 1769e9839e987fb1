//! Ops along an axis: reductions, running sums, softmax and layer normalisation.

use kernlet::Fixed;
use kernlet::ops::{ArgMax, LayerNorm, PrefixSum, Reduce, Reduction, Softmax};

use crate::rig::{Rig, assert_within, on_every_rig};

on_every_rig!(
    lines_are_reduced,
    argmax_takes_the_first_of_equals,
    prefix_sums_run_along_any_axis,
    softmax_is_right_near_and_far_from_zero,
    layer_norm_survives_a_large_mean,
    tensors_of_fixed_point_need_a_device_of_it,
);

/// `[outer, len, inner]`: short lines, ragged ones, ones that are cut into parts, and ones of whole vectors.
const SHAPES: [[usize; 3]; 10] = [
    [1, 1, 1],
    [300, 5, 1],
    [3, 131, 1],
    [2, 37, 45],
    [5, 1, 3],
    [1, 20_011, 1],
    [3, 9001, 1],
    [2, 2500, 3],
    [7, 1028, 1],
    [2, 33_004, 1],
];

/// The indices of each line.
fn lines([outer, len, inner]: [usize; 3]) -> impl Iterator<Item = Vec<usize>> {
    (0..outer * inner)
        .map(move |line| (0..len).map(|n| (line / inner * len + n) * inner + line % inner).collect())
}

fn lines_are_reduced(rig: &Rig) {
    // Each with an offset that keeps 0, a tempting first value, from being the answer.
    let references: [fn(f64, f64) -> f64; 3] = [|a, b| a + b, f64::min, f64::max];
    for ((reduction, offset), reference) in
        [(Reduction::Sum, 0.0), (Reduction::Min, 900.0), (Reduction::Max, -900.0)].into_iter().zip(references)
    {
        let op = Reduce::load(rig, reduction).unwrap();
        for shape in SHAPES {
            let most = if reduction == Reduction::Sum { 4 } else { 800 };
            let values: Vec<_> =
                rig.values(shape.iter().product(), most).iter().map(|x| x + offset).collect();
            let y = rig.output(&[shape[0], shape[2]]);
            op.run(&rig.queue(), rig.floats(&values, &shape), 1, y).unwrap();
            let each = |line: Vec<usize>| line.iter().map(|&at| values[at]).reduce(reference).unwrap();
            rig.assert_close(y, &lines(shape).map(each).collect::<Vec<_>>(), 0.0, (reduction, shape));
        }
    }
    let y = rig.output(&[3]);
    Reduce::load(rig, Reduction::Sum).unwrap().run(&rig.queue(), rig.output(&[3, 0]), 1, y).unwrap();
    rig.assert_close(y, &[0.0; 3], 0.0, "empty");
}

fn argmax_takes_the_first_of_equals(rig: &Rig) {
    let op = ArgMax::load(rig).unwrap();
    for (shape, most) in SHAPES.into_iter().flat_map(|shape| [(shape, 1), (shape, 800)]) {
        let values: Vec<_> = rig.values(shape.iter().product(), most).iter().map(|x| x - 900.0).collect();
        let y = rig.tensor([shape[0], 1, shape[2]]).unwrap();
        rig.fill(y, u32::MAX).unwrap();
        op.run(&rig.queue(), rig.floats(&values, &shape), 1, y).unwrap();
        let each = |line: Vec<usize>| {
            (0..line.len()).rev().max_by(|&a, &b| values[line[a]].total_cmp(&values[line[b]])).unwrap() as u32
        };
        assert_eq!(rig.to_vec(y).unwrap(), lines(shape).map(each).collect::<Vec<_>>(), "{shape:?}");
    }
}

fn prefix_sums_run_along_any_axis(rig: &Rig) {
    let (reals, integers) = (PrefixSum::load(rig).unwrap(), PrefixSum::load(rig).unwrap());
    for shape in SHAPES {
        let ((x, mut sums), y) = (rig.input(&shape, 4), rig.output(&shape));
        // Large enough to wrap.
        let scaled =
            |values: &[f64]| values.iter().map(|x| ((x * 256.0) as i32).wrapping_mul(1_000_003)).collect();
        let whole: Vec<i32> = scaled(&sums);
        let counts = rig.shaped(&whole, &shape);
        reals.run(&rig.queue(), x, 1, y).unwrap();
        integers.run(&rig.queue(), counts, 1, counts.in_place()).unwrap();
        lines(shape).for_each(|line| line.windows(2).for_each(|pair| sums[pair[1]] += sums[pair[0]]));
        rig.assert_close(y, &sums, 0.0, shape);
        assert_eq!(rig.to_vec(counts).unwrap(), scaled(&sums), "{shape:?}");
    }
}

/// From one lane for a row, to rows too long for registers.
const ROWS: [[usize; 2]; 6] = [[1, 1], [200, 10], [7, 33], [5, 1000], [2, 4096], [3, 5003]];

fn softmax_is_right_near_and_far_from_zero(rig: &Rig) {
    let op = Softmax::load(rig).unwrap();
    let far = [13.24, -13.24, 20.0, -20.0, 100.0, -100.0, -100.0, -99.0, 20.0, 13.24, 0.0, f64::NEG_INFINITY];
    let random = ROWS.map(|shape| (shape, rig.values(shape[0] * shape[1], 4)));
    for (shape, mut values) in random.into_iter().chain([([6, 2], far.to_vec())]) {
        if shape[1] > 4096 {
            values[shape[1] - 1] = 100.0;
        }
        let x = rig.floats(&values, &shape);
        op.run(&rig.queue(), x, x.in_place()).unwrap();
        let each = |row: &[f64]| {
            let total: f64 = row.iter().map(|x| x.exp()).sum();
            row.iter().map(|x| x.exp() / total).collect::<Vec<_>>()
        };
        rig.assert_close(x, &values.chunks(shape[1]).flat_map(each).collect::<Vec<_>>(), 1.5, shape);
    }
}

fn layer_norm_survives_a_large_mean(rig: &Rig) {
    let op = LayerNorm::load(rig, 1.0 / 1024.0).unwrap();
    for shape @ [rows, len] in ROWS {
        let values: Vec<_> = rig.values(rows * len, 2).iter().map(|x| x + 100.0).collect();
        let ((scale, scales), (shift, shifts), y) =
            (rig.input(&[len], 2), rig.input(&[len], 2), rig.output(&shape));
        op.run(&rig.queue(), rig.floats(&values, &shape), scale, shift, y).unwrap();
        let each = |row: &[f64]| {
            let mean = row.iter().sum::<f64>() / len as f64;
            let spread =
                (row.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / len as f64 + 1.0 / 1024.0).sqrt();
            (0..len).map(|n| (row[n] - mean) / spread * scales[n] + shifts[n]).collect::<Vec<_>>()
        };
        assert_within(
            &rig.to_vec(y).unwrap(),
            &values.chunks(len).flat_map(each).collect::<Vec<_>>(),
            1e-4,
            shape,
        );
    }
}

fn tensors_of_fixed_point_need_a_device_of_it(rig: &Rig) {
    let x = rig.tensor_from(&vec![Fixed::<16>::from_bits(100_001); 9000]).unwrap();
    let y = rig.tensor([1]).unwrap();
    let result = Reduce::load(rig, Reduction::Sum).unwrap().run(&rig.queue(), x, 0, y);
    assert_eq!(result.is_ok(), rig.is_fixed());
    if rig.is_fixed() {
        assert_eq!(rig.to_vec(y).unwrap(), [Fixed::from_bits(900_009_000)]);
    }
}

#[test]
fn ops_with_partial_results_recover_from_a_failure_by_running_again() {
    let rig = Rig::open(&crate::common::Target::named("soft"));
    let (sum, argmax) = (Reduce::load(&rig, Reduction::Sum).unwrap(), ArgMax::load(&rig).unwrap());
    let scan = PrefixSum::<u32>::load(&rig).unwrap();
    let (x, ones) = (rig.tensor::<f32>([100_000]).unwrap(), rig.tensor::<u32>([100_000]).unwrap());
    let (total, place) = (rig.tensor::<f32>([0; 0]).unwrap(), rig.tensor::<u32>([0; 0]).unwrap());
    let sums = rig.tensor::<u32>([100_000]).unwrap();
    let frame = || {
        rig.fill(x, 0.25)?;
        rig.fill(x.slice(70_000..70_001)?, 1.25)?;
        rig.fill(ones, 1)?;
        sum.run(&rig.queue(), x, 0, total)?;
        argmax.run(&rig.queue(), x, 0, place)?;
        scan.run(&rig.queue(), ones, 0, sums)
    };
    frame().unwrap();
    rig.cancel();
    frame().unwrap();
    assert_eq!((rig.to_vec(total), rig.to_vec(place)), (Ok(vec![25_001.0]), Ok(vec![70_000])));
    assert!(rig.to_vec(sums).unwrap().windows(2).all(|pair| pair[1] == pair[0] + 1));
}

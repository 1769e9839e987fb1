//! The loops along an axis against plain ones.

use super::*;
use crate::testing::{assert_close, assert_equal, floats, refuses, results};

/// Lines of many shapes, each with its elements and the indices of each line.
fn cases() -> impl Iterator<Item = (Lines, Vec<f32>, Vec<Vec<usize>>)> {
    fastrand::seed(4);
    let random = (0..60).map(|n| {
        let inner = if n % 2 == 0 { 1 } else { fastrand::usize(2..40) };
        let len = fastrand::usize(1..if inner == 1 { 200 } else { 30 });
        [fastrand::usize(1..5), len, inner, fastrand::usize(1..=2 * len)]
    });
    random.chain([[2, 9001, 1, 9001], [1, 5000, 1, 512], [2, 19, 2 * STRIP + 3, 10]]).map(
        |[outer, len, inner, segment_len]| {
            let line =
                |line: usize| (0..len).map(|n| (line / inner * len + n) * inner + line % inner).collect();
            let lines = Lines::new(outer * inner, len, inner, segment_len).unwrap();
            (lines, floats(outer * len * inner), (0..outer * inner).map(line).collect())
        },
    )
}

/// `combine` over each segment, as `[segments, count]`.
fn reduced(lines: &Lines, x: &[f32], indices: &[Vec<usize>], combine: fn(f32, f32) -> f32) -> Vec<f32> {
    let each = |at: usize| {
        let segment = indices[at % lines.count].chunks(lines.segment_len).nth(at / lines.count).unwrap();
        segment.iter().map(|&at| x[at]).reduce(combine).unwrap()
    };
    (0..lines.results()).map(each).collect()
}

#[test]
fn each_segment_is_reduced() {
    // Each with an offset that keeps 0 from being the answer.
    let kinds = [(Reduction::Sum, 0.0), (Reduction::Min, 9.0), (Reduction::Max, -9.0)];
    for (lines, x, indices) in cases() {
        for ((reduction, offset), combine) in kinds.into_iter().zip([|a, b| a + b, f32::min, f32::max]) {
            let x: Vec<_> = x.iter().map(|x| x + offset).collect();
            let got = results(&floats(lines.results()), |y, worker| lines.reduce(reduction, &x, y, worker));
            assert_equal(got, &reduced(&lines, &x, &indices, combine), (reduction, lines));
        }
    }
}

#[test]
fn a_long_sum_keeps_its_small_terms() {
    let (x, lines) = (vec![0.1; 1 << 21], Lines::new(1, 1 << 21, 1, 1 << 21).unwrap());
    let got = results(&[0.0], |y, worker| lines.reduce(Reduction::Sum, &x, y, worker));
    assert_close(got, &[0.1 * f64::from(1 << 21)], 1e-5, "sum");
}

#[test]
fn argmax_finds_the_first_of_equals_in_one_pass_or_two() {
    for (lines, x, indices) in cases() {
        let x: Vec<_> = x.iter().map(|x| x - 9.0).collect();
        let first = |line: &Vec<usize>| {
            (0..line.len()).rev().max_by(|&a, &b| x[line[a]].total_cmp(&x[line[b]])).unwrap() as u32
        };
        let expected: Vec<_> = indices.iter().map(first).collect();
        for (_, candidates) in
            results(&vec![u32::MAX; lines.results()], |y, worker| lines.argmax(&x, y, worker))
        {
            assert!(lines.segments > 1 || candidates == expected, "{lines:?}");
            let got =
                results(&vec![u32::MAX; lines.count], |y, worker| lines.best_of(&x, &candidates, y, worker));
            assert_equal(got, &expected, lines);
        }
    }
}

#[test]
fn argmax_of_nan_or_infinity_is_a_position_in_the_line() {
    for (len, value) in [1, 5, 200].into_iter().flat_map(|len| [(len, f32::NAN), (len, f32::NEG_INFINITY)]) {
        let (x, lines) = (vec![value; len], Lines::new(1, len, 1, len).unwrap());
        assert_equal(results(&[7], |y, worker| lines.argmax(&x, y, worker)), &[0], (len, value));
    }
}

#[test]
fn running_sums_carry_across_segments_apart_and_in_place() {
    let wrapping = |a: f32, b: f32| f32::from_bits(a.to_bits().wrapping_add(b.to_bits()));
    let bits = |values: Vec<f32>| values.into_iter().map(f32::to_bits).collect::<Vec<_>>();
    for (lines, x, indices) in cases() {
        for (sum, add) in [Reduction::Sum, Reduction::WrappingSum].into_iter().zip([|a, b| a + b, wrapping]) {
            let totals = results(&floats(lines.results()), |y, worker| lines.reduce(sum, &x, y, worker))
                .swap_remove(0)
                .1;
            let mut expected = x.clone();
            for pair in indices.iter().flat_map(|line| line.windows(2)) {
                expected[pair[1]] = add(expected[pair[0]], x[pair[1]]);
            }
            for (start, input) in [(&floats(x.len()), Some(&x[..])), (&x, None)] {
                let wraps = matches!(sum, Reduction::WrappingSum);
                let got = results(start, |y, worker| lines.scan(wraps, input, &totals, y, worker));
                let got = got.into_iter().map(|(level, y)| (level, bits(y))).collect();
                assert_equal(got, &bits(expected.clone()), (sum, lines));
            }
        }
    }
}

#[test]
fn rows_are_normalised_apart_and_in_place() {
    fastrand::seed(5);
    for len in (1..70).chain([1000, 5003]) {
        let mut x: Vec<_> = floats(3 * len).iter().map(|x| x - 200.0).collect();
        x[0] = -500.0;
        let (scale, shift) = (floats(len), floats(len));
        let (mut shares, mut normals) = (Vec::new(), Vec::new());
        for row in x.chunks(len).map(|row| row.iter().map(|&x| f64::from(x))) {
            let total: f64 = row.clone().map(f64::exp).sum();
            shares.extend(row.clone().map(|x| x.exp() / total));
            let mean = row.clone().sum::<f64>() / len as f64;
            let spread = (row.clone().map(|x| (x - mean).powi(2)).sum::<f64>() / len as f64 + 0.25).sqrt();
            normals.extend(
                row.enumerate().map(|(n, x)| (x - mean) / spread * f64::from(scale[n]) + f64::from(shift[n])),
            );
        }
        for (start, input) in [(&floats(x.len()), Some(&x[..])), (&x, None)] {
            assert_close(results(start, |y, worker| softmax([3, len], input, y, worker)), &shares, 2e-7, len);
            let got = results(start, |y, worker| layer_norm(3, 0.25, input, [&scale, &shift], y, worker));
            assert_close(got, &normals, 1e-4, len);
        }
    }
}

#[test]
fn sizes_that_do_not_suit_are_refused() {
    for [count, len, inner, segment_len] in
        [[0, 1, 1, 1], [1, 0, 1, 1], [1, 1, 0, 1], [1, 1, 1, 0], [3, 1, 2, 1]]
    {
        assert!(Lines::new(count, len, inner, segment_len).is_none());
    }
    let (lines, x) = (Lines::new(2, 4, 1, 2).unwrap(), [0.0; 8]);
    assert!(refuses(3, |y, worker| lines.reduce(Reduction::Sum, &x, y, worker)));
    assert!(refuses(4, |y, worker| lines.argmax(&x[1..], y, worker)));
    assert!(refuses(8, |y, worker| lines.scan(false, None, &[0.0], y, worker)));
    assert!(refuses(8, |y, worker| softmax([2, 0], None, y, worker)));
    assert!(refuses(8, |y, worker| layer_norm(1, 0.0, None, [&x, &x[1..]], y, worker)));
}

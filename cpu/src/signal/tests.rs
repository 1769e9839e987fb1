//! Filters and passes of FFTs against their definitions.

use core::f64::consts::TAU;

use super::*;
use crate::testing::{assert_close, floats, refuses, results};

#[test]
fn filters_are_causal_for_any_taps_and_history() {
    fastrand::seed(6);
    for case in 0..60 {
        let [len, history, count] =
            [[9, 3, 9], [300, 40, 40], [200, 700, 600]][case % 3].map(|most| fastrand::usize(..most));
        let fir = Fir { rows: fastrand::usize(1..4), len: len + 1, history };
        let (x, taps) = (floats(fir.rows * (history + fir.len)), floats(count + 1));
        let each = |at: usize| {
            let past = &x[at / fir.len * (history + fir.len)..][..=history + at % fir.len];
            past.iter().rev().zip(&taps).map(|(x, tap)| f64::from(x * tap)).sum()
        };
        let expected: Vec<_> = (0..fir.rows * fir.len).map(each).collect();
        assert_close(
            results(&floats(expected.len()), |y, worker| fir.run(&x, &taps, y, worker)),
            &expected,
            0.0,
            fir,
        );
    }
}

fn assert_pass(pass: Pass) {
    let Pass { signals, len, done, radix, inverse } = pass;
    let (x, span) = (floats(2 * signals * len), done * radix);
    let (sign, scale) = if inverse { (1.0, 1.0 / radix as f64) } else { (-1.0, 1.0) };
    let turns: Vec<_> = (0..span).map(|n| (sign * TAU * n as f64 / span as f64).sin_cos()).collect();
    let number = |at: usize| {
        let first = at / len * len + at % len / span * done + at % done;
        (0..radix).fold([0.0; 2], |sum, term| {
            let (sin, cos) = turns[term * (at % span) % span];
            let [re, im] = [0, 1].map(|part| scale * f64::from(x[2 * (first + term * (len / radix)) + part]));
            [sum[0] + re * cos - im * sin, sum[1] + re * sin + im * cos]
        })
    };
    let expected: Vec<_> = (0..signals * len).flat_map(number).collect();
    let got = results(floats(x.len()).as_chunks().0, |y, worker| pass.run(x.as_chunks().0, y, worker));
    let got = got.into_iter().map(|(level, y)| (level, y.into_flattened())).collect();
    assert_close(got, &expected, 4e-6 * scale * (radix as f64).sqrt(), pass);
}

#[test]
fn passes_of_small_radices_match_the_definition() {
    fastrand::seed(7);
    for radix in [2, 3, 4, 5, 7, 31] {
        for (done, later) in [(1, 1), (1, 37), (2, 16), (4, 1), (4, 300), (7, 5), (16, 3), (20, 7), (2100, 2)]
        {
            let (signals, len) = (fastrand::usize(1..4), done * radix * later);
            assert_pass(Pass { signals, len, done, radix, inverse: fastrand::bool() });
        }
    }
}

#[test]
fn passes_of_large_radices_match_the_definition() {
    fastrand::seed(8);
    for (signals, done, radix) in
        [(1, 1, 97), (1, 3, 101), (3, 6, 131), (2, 1, 257), (2, 5, 307), (1, 2, 1009)]
    {
        for inverse in [false, true] {
            assert_pass(Pass { signals, len: done * radix, done, radix, inverse });
        }
    }
}

#[test]
fn sizes_that_do_not_suit_are_refused() {
    let x = [[0.0; 2]; 12];
    for [signals, len, done, radix] in
        [[2, 12, 1, 2], [1, 12, 1, 6], [1, 12, 5, 2], [1, 12, 0, 2], [1, 12, 1, 0], [1, 0, 1, 2]]
    {
        let pass = Pass { signals, len, done, radix, inverse: false };
        assert!(refuses(24, |y, worker| pass.run(&x, y, worker)), "{pass:?}");
    }
    for (outputs, history) in [(9, 0), (10, 8), (10, usize::MAX)] {
        let fir = Fir { rows: 2, len: 5, history };
        assert!(refuses(outputs, |y, worker| fir.run(x.as_flattened(), &[1.0], y, worker)));
    }
}

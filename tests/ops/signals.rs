//! FIR filters and Fourier transforms.

use std::f64::consts::TAU;

use kernlet::ops::{Direction, Fft, Fir};

use crate::rig::{Rig, on_every_rig};

on_every_rig!(filters_are_causal_and_take_history, transforms_of_any_length_match_the_definition);

fn filters_are_causal_and_take_history(rig: &Rig) {
    let op = Fir::load(rig).unwrap();
    for size @ [rows, len, count, history] in [[1, 1, 1, 0], [3, 131, 17, 0], [2, 200, 31, 30], [2, 5, 9, 2]]
    {
        let ((x, xs), (taps, weights)) = (rig.input(&[rows, history + len], 1), rig.input(&[count], 1));
        let y = rig.output(&[rows, len]);
        op.run(&rig.queue(), x, taps, y).unwrap();
        let each = |at: usize| {
            let past = &xs[at / len * (history + len)..][..=history + at % len];
            past.iter().rev().zip(&weights).map(|(x, weight)| x * weight).sum()
        };
        rig.assert_close(y, &(0..y.len()).map(each).collect::<Vec<_>>(), 0.0, size);
    }
}

fn transforms_of_any_length_match_the_definition(rig: &Rig) {
    let [forward, inverse] = [Direction::Forward, Direction::Inverse].map(|way| Fft::load(rig, way).unwrap());
    // The longest has angles that need all 64 bits of the step.
    for [signals, len] in [[2, 1], [1, 2], [3, 8], [2, 256], [2, 360], [1, 97], [1, 3 << 15]] {
        let shape = [signals, len, 2];
        let ((x, xs), spare, y, back) =
            (rig.input(&shape, 1), rig.output(&shape), rig.output(&shape), rig.output(&shape));
        forward.run(&rig.queue(), x, spare, y).unwrap();
        inverse.run(&rig.queue(), y, spare, back).unwrap();
        rig.assert_close(back, &xs, 16.0, len);
        let got = rig.to_vec(y).unwrap();
        let error = (len as f64).sqrt() * if rig.is_fixed() { 2e-4 } else { 3e-6 };
        for at in (0..signals * len).rev().step_by(if len > 1000 { 12_007 } else { 1 }) {
            let (mut real, mut imaginary) = (0.0, 0.0);
            for (n, number) in xs[at / len * len * 2..].chunks(2).take(len).enumerate() {
                let (sin, cos) = (-TAU * (n as f64 * (at % len) as f64 / len as f64)).sin_cos();
                real += number[0] * cos - number[1] * sin;
                imaginary += number[0] * sin + number[1] * cos;
            }
            let off = (f64::from(got[2 * at]) - real).hypot(f64::from(got[2 * at + 1]) - imaginary);
            assert!(off <= error, "number {at} of length {len} is off by {off}");
        }
    }
}

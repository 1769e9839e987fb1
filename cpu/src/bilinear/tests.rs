//! Bilinear resizing against its definition.

use super::{Bilinear, Numbers, Tap};
use crate::testing::{assert_equal, bytes, floats, refuses, results};

/// Taps anywhere in `len` pixels, with shares in eighths.
fn taps(count: u32, len: u32, numbers: Numbers) -> Vec<Tap> {
    let share =
        |eighths: u32| if numbers == Numbers::I8 { eighths * 128 } else { (eighths as f32 / 8.0).to_bits() };
    (0..count).map(|_| [fastrand::u32(..len), fastrand::u32(..len), share(fastrand::u32(..8))]).collect()
}

#[test]
fn any_taps_give_the_weighted_sum_of_four_pixels() {
    fastrand::seed(1);
    for numbers in [Numbers::F32, Numbers::U8, Numbers::I8].repeat(30) {
        let [batch, height, width, rows, columns, channels] =
            [2, 4, 5, 6, 7, 40].map(|most| fastrand::u32(1..=most));
        let resize = Bilinear { batch, input: [height, width], result: [rows, columns], channels, numbers };
        let (down, across, len) = (
            taps(rows, height, numbers),
            taps(columns, width, numbers),
            (batch * height * width * channels) as usize,
        );
        let (reals, levels) = (floats(len), bytes(len));
        let number = |at: u32| match numbers {
            Numbers::F32 => f64::from(reals[at as usize]),
            Numbers::U8 => levels[at as usize].into(),
            _ => (levels[at as usize] as i8).into(),
        };
        let weighted = |[first, second, share]: Tap| {
            let share =
                if numbers == Numbers::I8 { f64::from(share) / 1024.0 } else { f32::from_bits(share).into() };
            [(first, 1.0 - share), (second, share)]
        };
        let mut expected = Vec::new();
        for at in 0..batch * rows * columns * channels {
            let (pixel, mut sum) = (at / channels, 0.0);
            for (y, a) in weighted(down[(pixel / columns % rows) as usize]) {
                for (x, b) in weighted(across[(pixel % columns) as usize]) {
                    sum += a
                        * b
                        * number(
                            ((pixel / columns / rows * height + y) * width + x) * channels + at % channels,
                        );
                }
            }
            match numbers {
                Numbers::F32 => expected.push(sum as f32),
                _ => expected.push(sum.round() as f32),
            }
        }
        let taps = [down, across].concat();
        if numbers == Numbers::F32 {
            let got = results(&vec![0f32; expected.len()], |y, worker| {
                resize.run(&taps, bytemuck::cast_slice(&reals), y.into_bytes(), worker)
            });
            assert_equal(got, &expected, resize);
        } else {
            let expected: Vec<u8> = expected.into_iter().map(|level| level as i32 as u8).collect();
            assert_equal(
                results(&vec![0; expected.len()], |y, worker| resize.run(&taps, &levels, y, worker)),
                &expected,
                resize,
            );
        }
    }
}

#[test]
fn a_tap_outside_the_picture_or_a_short_tensor_is_refused() {
    let resize = Bilinear { batch: 1, input: [2, 3], result: [1, 1], channels: 2, numbers: Numbers::U8 };
    let refused = |taps: &[Tap], given: usize, len: usize| {
        refuses(len, |y, worker| resize.run(taps, &vec![0; given], y, worker))
    };
    let good = [[0, 1, 0], [1, 2, 0]];
    assert!(!refused(&good, 12, 2));
    assert!(refused(&[[0, 2, 0], good[1]], 12, 2) && refused(&[good[0], [3, 0, 0]], 12, 2));
    assert!(refused(&good[..1], 12, 2) && refused(&good, 11, 2) && refused(&good, 12, 1));
}

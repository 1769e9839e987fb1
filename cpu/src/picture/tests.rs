//! The loops on pictures against a pixel at a time.

use super::*;
use crate::testing::{assert_equal, bytes, refuses, results};

#[test]
fn frames_become_their_luma() {
    fastrand::seed(9);
    for pixel in [Pixel::Luma, Pixel::LumaChroma, Pixel::Rgb] {
        for len in [1, 63, 3001] {
            let frame = bytes(len * pixel as usize);
            let luma = |pixel: &[u8]| match *pixel {
                [r, g, b] => ((77 * u32::from(r) + 150 * u32::from(g) + 29 * u32::from(b) + 128) / 256) as u8,
                _ => pixel[0],
            };
            let expected: Vec<_> = frame.chunks(pixel as usize).map(luma).collect();
            assert_equal(results(&bytes(len), |y, worker| grey(pixel, &frame, y, worker)), &expected, pixel);
        }
    }
}

/// The old pixels along an axis that make one, with their weights.
fn taps(sampling: Sampling, at: usize, old: usize, new: usize) -> Vec<(usize, usize)> {
    if sampling == Sampling::Area {
        return (at * old / new..((at + 1) * old).div_ceil(new)).map(|pixel| (pixel, 1)).collect();
    }
    let centre = ((2 * at + 1) * old).saturating_sub(new);
    let (near, weight) = (centre / (2 * new), (centre % (2 * new) * 2048 + new) / (2 * new));
    vec![(near, 2048 - weight), ((near + 1).min(old - 1), weight)]
}

fn assert_resizes(from: [usize; 2], to: [usize; 2], channels: usize) {
    let x = bytes(from[0] * from[1] * channels);
    for sampling in [Sampling::Bilinear, Sampling::Area] {
        let byte = |at: usize| {
            let (mut sum, mut total) = (0, 0);
            for (row, down) in taps(sampling, at / channels / to[0], from[1], to[1]) {
                for (column, across) in taps(sampling, at / channels % to[0], from[0], to[0]) {
                    sum +=
                        down * across * usize::from(x[(row * from[0] + column) * channels + at % channels]);
                    total += down * across;
                }
            }
            ((sum + total / 2) / total) as u8
        };
        let expected: Vec<_> = (0..to[0] * to[1] * channels).map(byte).collect();
        let resize = Resize { from, to, channels, sampling };
        assert_equal(
            results(&bytes(expected.len()), |y, worker| resize.run(&x, y, worker)),
            &expected,
            resize,
        );
    }
}

#[test]
fn pictures_of_any_sides_and_channels_are_resized_exactly() {
    fastrand::seed(10);
    for _ in 0..200 {
        let size = || [fastrand::choice([4, 30, 200]).unwrap(), 9].map(|most| fastrand::usize(1..most));
        assert_resizes(size(), size(), fastrand::choice([1, 1, 2, 3, 3, 4, 5, 13, 17, 40]).unwrap());
    }
}

#[test]
fn whole_ratios_and_long_rows_are_resized_exactly() {
    fastrand::seed(11);
    for channels in 1..6 {
        for (old, new) in [(1, 1), (2, 1), (1, 2), (3, 2), (3, 1), (4, 1)] {
            assert_resizes([old * 67, old * 3], [new * 67, new * 3], channels);
        }
    }
    assert_resizes([32_768, 1], [32_767, 2], 1);
    assert_resizes([1, 32_767], [1, 32_768], 1);
    assert_resizes([900, 5], [1500, 4], 3);
}

#[test]
fn the_mean_of_the_most_pixels_does_not_overflow() {
    let resize = Resize { from: [4096, 4096], to: [1, 1], channels: 1, sampling: Sampling::Area };
    let x = vec![255; 1 << 24];
    assert_equal(results(&[0], |y, worker| resize.run(&x, y, worker)), &[255], resize);
}

#[test]
fn sizes_that_do_not_suit_are_refused() {
    let x = [0; 40_000];
    for (from, to, channels) in [
        ([0, 1], [1, 1], 1),
        ([1, 1], [1, 1], 0),
        ([32_769, 1], [1, 1], 1),
        ([201, 200], [1, 1], 1),
        ([2, 2], [3, 3], 1),
    ] {
        let resize = Resize { from, to, channels, sampling: Sampling::Bilinear };
        assert!(refuses(8, |y, worker| resize.run(&x, y, worker)), "{resize:?}");
    }
    assert!(refuses(8, |y, worker| grey(Pixel::Rgb, &x[..27], y, worker)));
}

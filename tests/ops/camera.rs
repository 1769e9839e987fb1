//! Frames to grey, and resizing.

use kernlet::ops::{Grey, Pixels, Resize, Sampling};

use crate::rig::{Rig, on_every_rig};

on_every_rig!(frames_become_their_luma, pictures_shrink_and_grow);

#[track_caller]
fn assert_levels(got: &[u8], expected: impl Fn(usize) -> f64, error: f64) {
    for (at, &got) in got.iter().enumerate() {
        assert!((f64::from(got) - expected(at)).abs() <= error, "byte {at} is {got}, not {}", expected(at));
    }
}

fn frames_become_their_luma(rig: &Rig) {
    for pixels in [Pixels::Rgb, Pixels::Yuyv, Pixels::Nv12] {
        let op = Grey::load(rig, pixels).unwrap();
        for [height, width] in [[1, 1], [3, 7], [1, 2], [31, 46]] {
            if pixels == Pixels::Yuyv && width % 2 == 1 {
                continue;
            }
            let (frame, grey) =
                (rig.bytes(pixels.frame_len(width, height)), rig.tensor([height, width]).unwrap());
            op.run(&rig.queue(), rig.tensor_from(&frame).unwrap(), grey).unwrap();
            let (got, level) = (rig.to_vec(grey).unwrap(), |at: usize| f64::from(frame[at]));
            let luma = |at| 0.299 * level(3 * at) + 0.587 * level(3 * at + 1) + 0.114 * level(3 * at + 2);
            match pixels {
                Pixels::Rgb => assert_levels(&got, luma, 1.0),
                Pixels::Yuyv => assert_levels(&got, |at| level(2 * at), 0.0),
                _ => assert_levels(&got, level, 0.0),
            }
        }
    }
}

/// The pixels along one axis that make pixel `at`, with their weights.
fn taps(sampling: Sampling, at: usize, old: usize, new: usize) -> Vec<(usize, f64)> {
    if sampling == Sampling::Area {
        let touched = at * old / new..((at + 1) * old).div_ceil(new);
        return touched.clone().map(|pixel| (pixel, 1.0 / touched.len() as f64)).collect();
    }
    let centre = ((at as f64 + 0.5) * old as f64 / new as f64 - 0.5).max(0.0);
    vec![(centre as usize, 1.0 - centre.fract()), ((centre as usize + 1).min(old - 1), centre.fract())]
}

fn pictures_shrink_and_grow(rig: &Rig) {
    let sizes =
        [([1, 1, 1], [3, 5]), ([48, 64, 1], [9, 13]), ([7, 5, 3], [20, 11]), ([1, 32_768, 1], [1, 32_767])];
    for sampling in [Sampling::Bilinear, Sampling::Area] {
        let op = Resize::load(rig, sampling).unwrap();
        for (old @ [old_height, old_width, channels], [height, width]) in sizes {
            let (bytes, to) =
                (rig.bytes(old.iter().product()), rig.tensor([height, width, channels]).unwrap());
            op.run(&rig.queue(), rig.shaped(&bytes, &old), to).unwrap();
            let each = |at: usize| {
                let mut sum = 0.0;
                for (y, down) in taps(sampling, at / channels / width, old_height, height) {
                    for (x, across) in taps(sampling, at / channels % width, old_width, width) {
                        sum +=
                            down * across * f64::from(bytes[(y * old_width + x) * channels + at % channels]);
                    }
                }
                sum
            };
            assert_levels(&rig.to_vec(to).unwrap(), each, 0.63);
        }
    }
}

//! The loops for processors that multiply one pair at a time. They are unrolled by hand, to be fast at any `opt-level`.
//!
//! Each has the contract of its method of [`Loops`](super::Loops).
#![allow(clippy::missing_safety_doc, reason = "the module says where the contracts are")]

#[cfg(arm_baseline)]
use super::baseline::{add_products, add_taps, store_usual};
use super::{Layer, Stretch, requantise};
use crate::int8::params::{HEAD_WORDS, Scaling};

macro_rules! each_of_four {
    ($name:ident, $body:expr) => {{
        each_of_four!(@ $name, $body, 0 1 2 3);
    }};
    (@ $name:ident, $body:expr, $($value:literal)*) => {$({
        let $name: usize = $value;
        $body;
    })*};
}

/// The sums of the four channels of a quad.
type Sums = [i32; 4];

#[cfg(not(arm_baseline))]
#[inline(always)]
unsafe fn byte(bytes: *const i8, at: usize) -> i32 {
    // SAFETY: the caller's promise.
    unsafe { (*bytes.add(at)).into() }
}

/// Calls `add` with the filters of each quad and the biases of `PIXELS` pixels, and stores what it makes of those.
#[inline(always)]
unsafe fn each_quad<const PIXELS: usize>(
    layer: &Layer<'_>,
    mut y: *mut i8,
    mut add: impl FnMut(*const i8, Sums) -> [Sums; PIXELS],
) {
    let (mut head, mut left) = (layer.weights, layer.channels);
    while head != layer.weights_end {
        // SAFETY: `head` is that of one of the layer's quads, and `y` has the channels that are left.
        unsafe {
            let sums = add(head.add(HEAD_WORDS).cast(), [*head, *head.add(1), *head.add(2), *head.add(3)]);
            for (pixel, sums) in sums.iter().enumerate() {
                let (y, zero) = (y.add(pixel * layer.channels), layer.rounding >> 1);
                #[cfg(arm_baseline)]
                if left >= 4 && store_usual(sums, head, y, zero) {
                    continue;
                }
                store(sums, head, y, left.min(4), zero);
            }
            (head, y, left) = (head.byte_add(layer.quad_bytes), y.wrapping_add(4), left.wrapping_sub(4));
        }
    }
}

/// Requantises the first `count` sums of the quad at `head`.
#[inline(never)]
unsafe fn store(sums: &Sums, head: *const i32, y: *mut i8, count: usize, zero: i32) {
    each_of_four!(lane, {
        if lane == count {
            return;
        }
        // SAFETY: a quad's multipliers and shifts follow its four biases, and `y` has `count` bytes.
        unsafe {
            let scaling = Scaling { zero, multiplier: *head.add(4 + lane), shift: *head.add(8 + lane) };
            *y.add(lane) = requantise(sums[lane], &scaling);
        }
    });
}

pub(super) unsafe fn one_pixel(layer: &Layer<'_>, x: *const i8, y: *mut i8) {
    // SAFETY: the caller's promise. A quad has 16 bytes of filters for each step.
    unsafe {
        each_quad(layer, y, |filters, mut sums| {
            add_products(x, filters, x.add(4 * layer.steps), &mut sums);
            [sums]
        });
    }
}

#[cfg(not(arm_baseline))]
#[inline(always)]
unsafe fn add_products(mut x: *const i8, mut filters: *const i8, end: *const i8, sums: &mut Sums) {
    while x != end {
        // SAFETY: the caller's promise.
        unsafe {
            each_of_four!(k, {
                let value = byte(x, k);
                each_of_four!(
                    lane,
                    sums[lane] = sums[lane].wrapping_add(value * byte(filters, 4 * lane + k))
                );
            });
            (x, filters) = (x.add(4), filters.add(16));
        }
    }
}

/// The bytes stay bytes.
pub(super) unsafe fn spread(to: *mut u32, from: *const i8, words: usize) {
    for word in 0..words {
        // SAFETY: the caller's promise.
        unsafe { each_of_four!(k, *to.add(6 * word).cast::<i8>().add(k) = *from.add(4 * word + k)) }
    }
}

#[cfg_attr(not(riscv_mul), allow(unused_variables, reason = "`takes_threes` says that it is not called"))]
pub(super) unsafe fn three_pixels(layer: &Layer<'_>, x: *const u32, y: *mut i8) {
    // SAFETY: the caller's promise. A quad has 16 bytes of filters for each step.
    #[cfg(riscv_mul)]
    unsafe {
        each_quad(layer, y, |filters, biases| {
            let mut sums = [biases, biases, biases];
            super::riscv::add_products_of_three(x.cast(), filters, x.add(6 * layer.steps).cast(), &mut sums);
            sums
        });
    }
}

pub(super) unsafe fn filter(layer: &Layer<'_>, mut x: *const i8, y: *mut i8, stretch: &Stretch) {
    let taps = [stretch.taps, stretch.taps.wrapping_add(layer.steps)];
    for pixel in 0..stretch.pixels {
        // SAFETY: the caller's promise. A quad has a word of weights for each tap.
        unsafe {
            each_quad(layer, y.add(pixel * layer.channels), |weights, mut sums| {
                add_taps(x, weights, &taps, &mut sums);
                x = x.wrapping_add(4);
                [sums]
            });
        }
        x = x.wrapping_add(stretch.skip);
    }
}

#[cfg(not(arm_baseline))]
#[inline(always)]
unsafe fn add_taps(x: *const i8, mut weights: *const i8, &[mut tap, end]: &[*const u32; 2], sums: &mut Sums) {
    while tap != end {
        // SAFETY: the caller's promise. A tap may lie in scratch memory, whose address has been exposed.
        unsafe {
            let values =
                core::ptr::with_exposed_provenance(x.expose_provenance().wrapping_add(*tap as usize));
            each_of_four!(
                lane,
                sums[lane] = sums[lane].wrapping_add(byte(values, lane) * byte(weights, lane))
            );
            (tap, weights) = (tap.add(1), weights.add(4));
        }
    }
}

/// Copies `rows` rows of `bytes`, and after each skips some bytes on either side.
///
/// # Safety
///
/// Every row lies in memory that may be read or written.
#[cfg(not(arm_dsp))]
pub(in crate::int8::native::mcu) unsafe fn copy_rows(
    mut to: *mut i8,
    mut from: *const i8,
    bytes: usize,
    rows: usize,
    to_skip: usize,
    from_skip: usize,
) {
    for _ in 0..rows {
        // SAFETY: the caller's promise.
        unsafe { to.copy_from_nonoverlapping(from, bytes) };
        (to, from) = (to.wrapping_add(bytes + to_skip), from.wrapping_add(bytes.wrapping_add(from_skip)));
    }
}

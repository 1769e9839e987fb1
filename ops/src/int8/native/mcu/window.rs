//! Where a pixel's window lies in the picture.

use core::ops::Range;

use crate::int8::params::WindowParams;

/// A window's first tap. In the padding, its numbers have wrapped below zero.
///
/// The parameters are those of a `Windowed`, so nothing is divided by 0, and every position fits an `i32`.
pub(super) struct Corner {
    pub(super) y: u32,
    pub(super) x: u32,
    /// Its first byte in the input.
    pub(super) at: usize,
    /// How many pixels of the result's row there are from this one on.
    in_row: u32,
}

impl Corner {
    #[inline(always)]
    pub(super) fn of(p: &WindowParams, pixel: usize) -> Self {
        let row = quotient(pixel as u32, p.out_width);
        let (picture, column) = (quotient(row, p.out_height), pixel as u32 - row * p.out_width);
        let y = ((row - picture * p.out_height) * p.stride_y).wrapping_sub(p.top);
        let x = (column * p.stride_x).wrapping_sub(p.left);
        let at = (picture * p.height).wrapping_add(y).wrapping_mul(p.width).wrapping_add(x);
        Self { y, x, at: at.wrapping_mul(p.channels) as usize, in_row: p.out_width - column }
    }

    /// Whether every tap is in the picture.
    #[inline(always)]
    pub(super) fn is_whole(&self, p: &WindowParams) -> bool {
        let fits = |first: u32, taps: u32, dilation: u32, size: u32| {
            first < size && first + (taps - 1) * dilation < size
        };
        fits(self.y, p.rows, p.dilation_y, p.height) && fits(self.x, p.columns, p.dilation_x, p.width)
    }

    /// How many windows of this row are whole, from this one on.
    pub(super) fn whole_windows(&self, p: &WindowParams) -> usize {
        if !self.is_whole(p) {
            return 0;
        }
        let room = p.width - 1 - (self.x + (p.columns - 1) * p.dilation_x);
        (quotient(room, p.stride_x) + 1).min(self.in_row) as usize
    }

    /// Gives `visit` the first byte of each tap in order, or `None` for one in the padding.
    #[inline(always)]
    pub(super) fn each_tap(&self, p: &WindowParams, mut visit: impl FnMut(Option<usize>)) {
        let (mut y, mut first) = (self.y, self.at);
        for _ in 0..p.rows {
            let (mut x, mut at) = (self.x, first);
            let width = if y < p.height { p.width } else { 0 };
            for _ in 0..p.columns {
                visit((x < width).then_some(at));
                (x, at) = (x.wrapping_add(p.dilation_x), at.wrapping_add(column_step(p)));
            }
            (y, first) = (y.wrapping_add(p.dilation_y), first.wrapping_add(row_step(p)));
        }
    }
}

/// The bytes from one tap to the next. It wraps only if no two are in the picture.
#[inline(always)]
pub(super) fn column_step(p: &WindowParams) -> usize {
    p.dilation_x.wrapping_mul(p.channels) as usize
}

/// The same from one row of taps to the next.
#[inline(always)]
pub(super) fn row_step(p: &WindowParams) -> usize {
    p.dilation_y.wrapping_mul(p.width * p.channels) as usize
}

/// The taps along an axis of `size` that are in the picture, for a window that starts at `first`.
pub(super) fn inside(first: u32, taps: u32, dilation: u32, size: u32) -> Range<usize> {
    let before = |position: u32| {
        let distance = (i64::from(position) - i64::from(first as i32)).max(0) as u32;
        distance.checked_sub(1).map_or(0, |last| quotient(last, dilation) + 1).min(taps) as usize
    };
    before(0)..before(size)
}

#[inline(always)]
fn quotient(a: u32, b: u32) -> u32 {
    a.checked_div(b).unwrap_or(0)
}

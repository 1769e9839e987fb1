//! Finds the terms of each pixel's window. They are read in place where they lie together, and gathered where they do
//! not: at the edges, and between dilated or grouped taps.
#![allow(unsafe_code, reason = "reads a table that the caller keeps")]

use core::ops::Range;
use core::ptr;

use bytemuck::{Pod, Zeroable};

use super::blocks::Terms;
use super::layout::Shape;
use crate::Window;

/// Where a pixel's terms are.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Cursor {
    /// An exposed address, since the table lives in plain scratch memory.
    first: usize,
    /// The step to its next run.
    step: usize,
}

/// The terms of a band of pixels. Each has `runs` of `run` numbers that lie together.
#[derive(Clone, Copy)]
pub(super) struct Inputs {
    /// One for each pixel, or null if each has one run, and those start at `first`, `pitch` apart.
    cursors: *const Cursor,
    first: *const f32,
    pitch: usize,
    pub(super) runs: usize,
    pub(super) run: usize,
}

impl Inputs {
    pub(super) fn spaced(first: *const f32, pitch: usize, run: usize) -> Self {
        Self { cursors: ptr::null(), first, pitch, runs: 1, run }
    }

    /// The first run of each of `ROWS` pixels from `pixel` on. Those past `last` repeat it.
    ///
    /// # Safety
    ///
    /// The band has those pixels, and its cursors are still there.
    #[inline(always)]
    pub(super) unsafe fn starts<const ROWS: usize>(
        &self,
        pixel: usize,
        last: Option<usize>,
    ) -> [*const f32; ROWS] {
        let mut starts = [self.first; ROWS];
        // SAFETY: the caller's promise.
        unsafe {
            if self.cursors.is_null() {
                for (row, start) in starts.iter_mut().enumerate() {
                    *start = start.add(held(pixel + row, last) * self.pitch);
                }
            } else {
                for (row, start) in starts.iter_mut().enumerate() {
                    *start = ptr::with_exposed_provenance((*self.cursors.add(held(pixel + row, last))).first);
                }
            }
        }
        starts
    }

    /// Moves what [`starts`](Self::starts) gave to the next run.
    ///
    /// # Safety
    ///
    /// As for that, and there is a next run.
    #[inline(always)]
    pub(super) unsafe fn advance(&self, starts: &mut [*const f32], pixel: usize, last: Option<usize>) {
        for (row, start) in starts.iter_mut().enumerate() {
            // SAFETY: the caller's promise. Only pixels with cursors have several runs.
            *start = unsafe { start.add((*self.cursors.add(held(pixel + row, last))).step) };
        }
    }

    /// For `pixels` of the pictures in `x`, which starts at the group's first channel. Each pixel has a cursor, and
    /// `pitch` numbers of `spare`.
    pub(super) fn of_windows(
        shape: &Shape,
        x: &[f32],
        pixels: Range<usize>,
        terms: &Terms,
        (cursors, spare, pitch): (&mut [Cursor], &mut [f32], usize),
    ) -> Self {
        let Window { input, result, taps, stride, dilation, padding, channels, groups, .. } = shape.window;
        // No position overflows an `i32`. One in the padding before the picture wraps round to a large number.
        let [[height, width], [down, across], taps, stride, dilation, padding] =
            [input, result, taps, stride, dilation, padding].map(|pair| pair.map(|n| n as usize));
        let (channels, run) = (channels as usize, terms.run.len());
        let lie_together = taps[1] == 1 || (dilation[1] == 1 && groups == 1);
        let reach = [(terms.rows.len() - 1) * dilation[0], (taps[1] - 1) * dilation[1]];
        let step = dilation[0].wrapping_mul(width * channels);
        let (line, mut column) = (pixels.start / across, pixels.start % across);
        let (mut picture, mut row) = (line / down, line % down);
        let (mut left_over, mut spare) = (&mut cursors[..pixels.len()], spare);
        let origin = x.as_ptr().expose_provenance();
        while !left_over.is_empty() {
            let count = left_over.len().min(across - column);
            let top = (row * stride[0] + terms.rows.start * dilation[0]).wrapping_sub(padding[0]);
            let is_inside = lie_together && top < height.saturating_sub(reach[0]);
            let inner = if is_inside { width.saturating_sub(reach[1]) } else { 0 };
            let start =
                if is_inside { (picture * height + top) * width * channels + terms.run.start } else { 0 };
            let mut left = (column * stride[1]).wrapping_sub(padding[1]);
            for cursor in left_over.split_off_mut(..count).unwrap_or_default() {
                *cursor = if left < inner {
                    Cursor { first: origin + 4 * (start + left * channels), step }
                } else {
                    let to = spare.split_off_mut(..pitch).expect("each pixel has room");
                    for (n, to) in to.chunks_exact_mut(run).take(terms.rows.len()).enumerate() {
                        match top.wrapping_add(n * dilation[0]) {
                            y if y >= height => to.fill(0.0),
                            y => gather(
                                shape,
                                &x[(picture * height + y) * width * channels..],
                                left,
                                terms,
                                to,
                            ),
                        }
                    }
                    Cursor { first: to.as_ptr().expose_provenance(), step: run }
                };
                left = left.wrapping_add(stride[1]);
            }
            column = 0;
            (picture, row) = if row + 1 == down { (picture + 1, 0) } else { (picture, row + 1) };
        }
        Self { cursors: cursors.as_ptr(), first: ptr::null(), pitch: 0, runs: terms.rows.len(), run }
    }
}

#[inline(always)]
fn held(pixel: usize, last: Option<usize>) -> usize {
    last.map_or(pixel, |last| pixel.min(last))
}

/// Copies one run of a window that starts at column `left` of `row`.
fn gather(shape: &Shape, row: &[f32], left: usize, terms: &Terms, mut to: &mut [f32]) {
    let Window { input, taps, dilation, channels, groups, .. } = shape.window;
    let [width, taps, dilation, channels] = [input[1], taps[1], dilation[1], channels].map(|n| n as usize);
    let (mut tap, mut skipped) = match terms.run.start {
        0 => (0, 0),
        start => (start / shape.depth, start % shape.depth),
    };
    while !to.is_empty() {
        let column = left.wrapping_add(tap * dilation);
        let together =
            if column < width && dilation == 1 && groups == 1 { (width - column).min(taps - tap) } else { 1 };
        let part = to.split_off_mut(..to.len().min(together * shape.depth - skipped)).unwrap_or_default();
        if column < width {
            part.copy_from_slice(&row[column * channels + skipped..][..part.len()]);
        } else {
            part.fill(0.0);
        }
        (tap, skipped) = (tap + together, 0);
    }
}

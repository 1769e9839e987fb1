//! Finds the terms of each pixel's window. They are read in place where they lie together, and gathered where they do
//! not: at the edges, and between dilated or grouped taps.
#![allow(unsafe_code, reason = "reads a table that the caller keeps")]

use core::ops::Range;
use core::ptr;

use bytemuck::{Pod, Zeroable};
use kernlet_simd::opaque;

use super::blocks::Terms;
use super::layout::{Axis, Shape};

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
                let mut next = self.first.add(pixel * self.pitch);
                for (row, start) in starts.iter_mut().enumerate() {
                    *start = opaque(next);
                    next = start.wrapping_add(if last.is_none_or(|last| pixel + row < last) {
                        self.pitch
                    } else {
                        0
                    });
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
        let Shape { down, across, .. } = shape;
        let (channels, run, rows) = (shape.channels(), terms.run.len(), terms.rows.len());
        let lie_together = across.taps == 1 || (across.dilation == 1 && shape.groups == 1);
        // Windows that start before these positions end within the picture.
        let low = if lie_together { down.input.saturating_sub((rows - 1) * down.dilation) } else { 0 };
        let right = across.input.saturating_sub((across.taps - 1) * across.dilation);
        let inner = across.padding.div_ceil(across.stride)..(right + across.padding).div_ceil(across.stride);
        let (line, origin) = (across.input * channels, x.as_ptr().expose_provenance());
        let (step, hop) =
            (down.dilation.wrapping_mul(line), across.stride.wrapping_mul(channels).wrapping_mul(4));
        let (mut row, mut column) = (pixels.start / across.result, pixels.start % across.result);
        let mut picture = row / down.result;
        row %= down.result;
        let (mut left_over, mut spare) = (&mut cursors[..pixels.len()], spare);
        while !left_over.is_empty() {
            let (top, left) = (down.position(row, terms.rows.start), across.position(column, 0));
            let is_inside = top < low && inner.contains(&column);
            let count =
                if is_inside { left_over.len().min(inner.end.min(across.result) - column) } else { 1 };
            let cursors = left_over.split_off_mut(..count).unwrap_or_default();
            if is_inside {
                let mut first =
                    origin + 4 * ((picture * down.input + top) * line + left * channels + terms.run.start);
                for cursor in cursors {
                    (*cursor, first) = (Cursor { first, step }, first.wrapping_add(hop));
                }
            } else {
                let to = spare.split_off_mut(..pitch).expect("each pixel has room");
                for n in 0..rows {
                    let to = &mut to[n * run..][..run];
                    match top.wrapping_add(n * down.dilation) {
                        y if y >= down.input => to.fill(0.0),
                        y => gather(shape, &x[(picture * down.input + y) * line..], left, terms, to),
                    }
                }
                cursors[0] = Cursor { first: to.as_ptr().expose_provenance(), step: run };
            }
            column += count;
            if column == across.result {
                (picture, row, column) =
                    if row + 1 == down.result { (picture + 1, 0, 0) } else { (picture, row + 1, 0) };
            }
        }
        Self { cursors: cursors.as_ptr(), first: ptr::null(), pitch: 0, runs: rows, run }
    }
}

#[inline(always)]
fn held(pixel: usize, last: Option<usize>) -> usize {
    last.map_or(pixel, |last| pixel.min(last))
}

/// Copies one run of a window that starts at column `left` of `row`.
fn gather(shape: &Shape, row: &[f32], left: usize, terms: &Terms, mut to: &mut [f32]) {
    let Axis { input: width, taps, dilation, .. } = shape.across;
    let (channels, groups) = (shape.channels(), shape.groups);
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

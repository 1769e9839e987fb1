//! A band: some rows of a convolution's result, whose input is staged in scratch memory together.

use core::ops::Range;

use bytemuck::Pod;
use kernlet_soft::native::Work;

use super::isa::{Isa, Levels, MAX_LANES};
use super::scratch::Scratch;
use super::share::Chunks;
use super::tiles::{MAX_PIXELS, Tiles};
use crate::int8::native::dispatch::Windowed;

/// The staged bytes that stay in the first cache.
const CACHED: usize = 24 << 10;
/// The fewest pixels that repay the packing of the weights, which each band does anew.
const PIXELS: usize = 96;
/// A vector may be read at the last staged byte.
const SLACK: usize = MAX_LANES * 4;

/// How a window moves along one axis. Every position fits an `i32`.
#[derive(Clone, Copy)]
pub(super) struct Axis {
    pub(super) len: usize,
    pub(super) windows: usize,
    pub(super) taps: usize,
    pub(super) stride: usize,
    pub(super) dilation: usize,
    pub(super) padding: usize,
}

impl Axis {
    /// Down, then across.
    pub(super) fn both(Windowed { p, .. }: &Windowed<'_>) -> [Self; 2] {
        let axis = |values: [u32; 6]| {
            let [len, windows, taps, stride, dilation, padding] = values.map(|value| value as usize);
            Self { len, windows, taps, stride, dilation, padding }
        };
        [
            axis([p.height, p.out_height, p.rows, p.stride_y, p.dilation_y, p.top]),
            axis([p.width, p.out_width, p.columns, p.stride_x, p.dilation_x, p.left]),
        ]
    }

    /// From a window's first tap to its last, both included.
    pub(super) fn reach(&self) -> usize {
        (self.taps - 1) * self.dilation + 1
    }

    /// From the first window's first tap to the last one's last.
    pub(super) fn padded(&self) -> usize {
        (self.windows - 1) * self.stride + self.reach()
    }

    /// Fills the padding in a padded `line` of pixels of `channels`, and gives the rest.
    #[inline(always)]
    pub(super) fn pad<'a, T: Pod>(&self, line: &'a mut [T], channels: usize, zero: T) -> Option<&'a mut [T]> {
        let (before, rest) = line.split_at_mut_checked((self.padding * channels).min(line.len()))?;
        let (inside, after) = rest.split_at_mut_checked((self.len * channels).min(rest.len()))?;
        before.fill(zero);
        after.fill(zero);
        Some(inside)
    }

    /// Row `padded` of a picture with its padding, unless that is padding.
    #[inline(always)]
    pub(super) fn row<'a>(&self, job: &Windowed<'a>, picture: usize, padded: usize) -> Option<&'a [i8]> {
        let row = padded.checked_sub(self.padding).filter(|&row| row < self.len)?;
        let bytes = job.p.width as usize * job.p.channels as usize;
        job.x.get((picture * self.len + row) * bytes..)?.get(..bytes)
    }
}

/// How a kind of convolution stages its input, and which columns it makes of that.
pub(super) trait Convolution {
    /// From the source of a pixel to that of the next.
    fn pixel_bytes(&self) -> usize;

    /// The neighbouring pixels that a tile takes as one.
    fn pixels_together(&self) -> usize;

    /// Whether each row is one pixel, whose source follows that of the row before.
    fn is_flat(&self) -> bool {
        false
    }

    /// The most bytes that so many rows take when they are staged.
    fn staged_bytes(&self, rows: usize) -> usize;

    /// Where the first pixel of `row` has its source, in the band that starts at row `first`.
    fn source(&self, first: usize, row: usize) -> usize;

    fn stage(&self, rows: Range<usize>, staged: &mut [u8]) -> Option<()>;

    fn sweep(&mut self, tiles: &mut Tiles<'_>) -> Option<()>;
}

/// Makes this thread's bands. If even one row is too much for the scratch memory, it takes no workgroup.
pub(super) fn make<I: Isa>(
    isa: I,
    (work, mut scratch): (&mut Work<'_>, Scratch<'_>),
    job: &Windowed<'_>,
    kind: &mut impl Convolution,
    taps: &[u32],
) -> Option<()> {
    let (width, channels) = (job.p.out_width as usize, job.p.out_channels as usize);
    let (all_rows, row_bytes) = (job.p.pixels as usize / width, width * channels);
    let per_row = width.div_ceil(kind.pixels_together());
    let sizes = |rows: usize| [kind.staged_bytes(rows).saturating_add(SLACK), rows * per_row + MAX_PIXELS];
    let growth = (kind.staged_bytes(2) - kind.staged_bytes(1)).max(1);
    let mut rows = all_rows.div_ceil((all_rows / (CACHED / growth).max(PIXELS.div_ceil(width))).max(1));
    while let [staged, table] = sizes(rows)
        && !scratch.holds(&[staged, table * 4, table * 4])
    {
        rows = (rows > 1).then_some(rows / 2)?;
    }
    let [staged, table] = sizes(rows);
    let (staged, sources, targets) = (scratch.take(staged)?, scratch.take(table)?, scratch.take(table)?);

    let levels = Levels::new(job.p.out_zero, job.p.low, job.p.high);
    let cost = (rows * per_row * channels.div_ceil(I::LANES)).saturating_mul(2 * taps.len() + 12);
    let chunks = Chunks { y: job.y, len: all_rows * row_bytes, size: rows * row_bytes, cost };
    chunks.make(work, &mut |start, out| {
        let rows = start / row_bytes..(start + out.len()) / row_bytes;
        kind.stage(rows.clone(), staged)?;
        let mut tiles = isa.enabled(
            #[inline(always)]
            || {
                let (together, joined) =
                    (kind.pixels_together(), if kind.is_flat() { rows.len() } else { 1 });
                let (width, entries) = (width * joined, per_row * joined);
                let tables = sources.chunks_exact_mut(entries).zip(targets.chunks_exact_mut(entries));
                for (row, (sources, targets)) in rows.clone().step_by(joined).zip(tables) {
                    // Pixels that are left over go together with some that have been made already.
                    let pixel =
                        |n: usize| (n as u32).wrapping_mul(together as u32).min((width - together) as u32);
                    let (source, target) = (kind.source(rows.start, row), (row - rows.start) * row_bytes);
                    count_up(sources, source, kind.pixel_bytes(), pixel);
                    count_up(targets, target, channels, pixel);
                }
                Tiles::new(
                    (&*staged, taps),
                    [&mut *sources, &mut *targets],
                    rows.len() * per_row,
                    (out, levels),
                )
            },
        )?;
        kind.sweep(&mut tiles)
    })
}

#[inline(always)]
fn count_up(table: &mut [u32], first: usize, step: usize, pixel: impl Fn(usize) -> u32) {
    for (n, entry) in table.iter_mut().enumerate() {
        *entry = pixel(n).wrapping_mul(step as u32).wrapping_add(first as u32);
    }
}

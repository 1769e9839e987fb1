//! Convolution and fully connected layers: lays windows out in scratch memory, and runs the loops over them.

use kernlet_soft::native::{Stop, Work};

use super::layer::{Layer, groups_at_once};
use super::loops::{Loops, copy_rows};
use super::window::{Corner, column_step, inside, row_step};
use crate::int8::native::dispatch::Windowed;
use crate::int8::params::HEAD_WORDS;

pub(super) fn run(work: &mut Work<'_>) -> Result<(), Stop> {
    let job = Windowed::conv(work)?;
    let (p, words) = (job.p, (job.quad_words - HEAD_WORDS) / 4);
    let layer = Layer::new(&job, words)?;
    let copied = if p.windows_in_place() { 0 } else { words };
    let (copy, wide) = work.take_scratch().split_at_mut_checked(copied).ok_or(Stop::Decline)?;
    let mut windows = Windows::new(&job, words, copy)?;
    // With too little scratch memory for three, pixels go one by one.
    let loops = Loops::of_this_processor();
    let threes = loops.takes_threes() && wide.len() / 6 >= words;
    let per_result = loops.cost(4 * words + 12);
    while let Some(pixels) = job.next_pixels(work, groups_at_once(per_result)) {
        // Threes go to the workgroup that they start in, so only the layer's last pixels are left over.
        let whole =
            |pixel: usize| if threes { pixel.next_multiple_of(3).min(p.pixels as usize) } else { pixel };
        let (mut pixel, end) = (whole(pixels.start), whole(pixels.end));
        // SAFETY: no other call gives these pixels.
        let y = unsafe { job.y.range(pixel * layer.channels..end * layer.channels) };
        let mut to = y.as_mut_ptr();
        while threes && end - pixel >= 3 {
            // SAFETY: `wide` has six words for each of a window's, and `y` has these pixels.
            unsafe {
                for n in 0..3 {
                    windows.widen(loops, pixel + n, wide.as_mut_ptr().add(2 * n));
                }
                loops.three_pixels(&layer, wide.as_ptr(), to);
            }
            (pixel, to) = (pixel + 3, to.wrapping_add(3 * layer.channels));
        }
        for pixel in pixel..end {
            // SAFETY: the window has the layer's words, and `y` has this pixel.
            unsafe { loops.one_pixel(&layer, windows.of(pixel), to) };
            to = to.wrapping_add(layer.channels);
        }
        loops.clamp(y, p.low, p.high);
        work.spend(y.len().saturating_mul(per_result));
    }
    Ok(())
}

/// Finds each pixel's window as a run of whole words. The weights of the bytes that pad it are 0.
struct Windows<'a> {
    job: &'a Windowed<'a>,
    words: usize,
    /// Room for one window, or none if each is a run in the input.
    copy: &'a mut [u32],
    /// Each pixel's window is the same pixel of the input.
    pointwise: bool,
    /// The words in each row of a whole window, if that is a run of them; else 0.
    row_words: usize,
}

impl<'a> Windows<'a> {
    fn new(job: &'a Windowed<'a>, words: usize, copy: &'a mut [u32]) -> Result<Self, Stop> {
        let p = job.p;
        // The last window lies last, and its padding must be in the input too.
        if copy.is_empty() && Corner::of(p, p.pixels as usize - 1).at + 4 * words > job.x.len() {
            return Err(Stop::Decline);
        }
        let pointwise = copy.is_empty() && p.out_height == p.height && p.out_width == p.width;
        let row = (p.columns * p.channels) as usize;
        let row_words =
            if row.is_multiple_of(4) && (p.dilation_x == 1 || p.columns == 1) { row / 4 } else { 0 };
        Ok(Self { job, words, copy, pointwise, row_words })
    }

    /// Lays a pixel's window out for [`Loops::three_pixels`].
    ///
    /// # Safety
    ///
    /// The pixel is one of the result's, and `to` is as [`Loops::widen`] needs for the window's words.
    #[inline(always)]
    unsafe fn widen(&mut self, loops: Loops, pixel: usize, mut to: *mut u32) {
        let (p, x) = (self.job.p, self.job.x.as_ptr());
        // SAFETY: what is read is a window's words, or the rows of one that lies in the picture.
        unsafe {
            if self.pointwise {
                return loops.widen(to, x.add(pixel * p.channels as usize), self.words);
            }
            let corner = Corner::of(p, pixel);
            if self.row_words == 0 || !corner.is_whole(p) {
                return loops.widen(to, self.bytes(&corner), self.words);
            }
            let mut from = x.add(corner.at);
            for _ in 0..p.rows {
                loops.widen(to, from, self.row_words);
                (to, from) = (to.wrapping_add(6 * self.row_words), from.wrapping_add(row_step(p)));
            }
        }
    }

    /// The words of a pixel's window, which last until the next call.
    #[inline(always)]
    fn of(&mut self, pixel: usize) -> *const i8 {
        let p = self.job.p;
        if self.pointwise {
            return self.job.x.as_ptr().wrapping_add(pixel * p.channels as usize);
        }
        self.bytes(&Corner::of(p, pixel))
    }

    /// The words of the window at `corner`, which last until the next call.
    fn bytes(&mut self, corner: &Corner) -> *const i8 {
        let (p, x) = (self.job.p, self.job.x.as_ptr());
        if self.copy.is_empty() {
            return x.wrapping_add(corner.at);
        }
        let (mut rows, mut columns) = (0..p.rows as usize, 0..p.columns as usize);
        let (channels, row) = (p.channels as usize, (p.columns * p.channels) as usize);
        if !corner.is_whole(p) {
            self.copy.fill(u32::from(p.in_zero as u8) * 0x0101_0101);
            rows = inside(corner.y, p.rows, p.dilation_y, p.height);
            columns = inside(corner.x, p.columns, p.dilation_x, p.width);
        }
        let copy = self.copy.as_mut_ptr().cast::<i8>();
        let run = if p.dilation_x == 1 { columns.len() } else { 1 };
        while !columns.is_empty() && !rows.is_empty() {
            let down = corner.at.wrapping_add(rows.start.wrapping_mul(row_step(p)));
            let from = x.wrapping_add(down.wrapping_add(columns.start.wrapping_mul(column_step(p))));
            let (to, bytes) =
                (copy.wrapping_add(rows.start * row + columns.start * channels), run * channels);
            // SAFETY: these taps are in the picture, and the copy has room for every tap.
            unsafe { copy_rows(to, from, bytes, rows.len(), row - bytes, row_step(p).wrapping_sub(bytes)) };
            columns.start += run;
        }
        copy
    }
}

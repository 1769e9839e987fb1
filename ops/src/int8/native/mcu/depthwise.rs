//! Depthwise convolution, which finds each tap through a table of distances in scratch memory.

use core::ops::Range;

use kernlet_soft::native::{Stop, Work};

use super::layer::{Layer, Stretch, groups_at_once};
use super::loops::Loops;
use super::window::Corner;
use crate::int8::native::dispatch::Windowed;
use crate::int8::params::HEAD_WORDS;

pub(super) fn run(work: &mut Work<'_>) -> Result<(), Stop> {
    let job = Windowed::depthwise(work)?;
    let (p, taps) = (job.p, job.quad_words - HEAD_WORDS);
    let layer = Layer::new(&job, taps)?;
    let scratch = work.take_scratch().get_mut(..p.depthwise_scratch_words()).ok_or(Stop::Decline)?;
    let (table, rest) = scratch.split_at_mut_checked(taps).ok_or(Stop::Decline)?;
    let in_place = p.quads_in_place();
    if in_place {
        rest.fill(u32::from(p.in_zero as u8) * 0x0101_0101);
    }
    let loops = Loops::of_this_processor();
    let per_result = loops.cost(taps * if in_place { 3 } else { 12 } + 12);
    while let Some(mut pixels) = job.next_pixels(work, groups_at_once(per_result)) {
        // SAFETY: no other call gives these pixels.
        let y = unsafe { job.y.range(pixels.start * layer.channels..pixels.end * layer.channels) };
        let mut to = y.as_mut_ptr();
        while !pixels.is_empty() {
            let corner = Corner::of(p, pixels.start);
            let (x, count) = match in_place {
                true => point(&job, &corner, &pixels, table, rest),
                false => (spread(&job, &corner, table, bytemuck::cast_slice_mut(rest)), 1),
            };
            let skip = (p.stride_x as usize - 1).wrapping_mul(p.channels as usize);
            // SAFETY: each tap has a pixel's quads, in the picture or in scratch memory, and `y` has these pixels.
            unsafe { loops.filter(&layer, x, to, &Stretch { taps: table.as_ptr(), skip, pixels: count }) };
            pixels.start += count;
            to = to.wrapping_add(count * layer.channels);
        }
        loops.clamp(y, p.low, p.high);
        work.spend(y.len().saturating_mul(per_result));
    }
    Ok(())
}

/// Points the table at a window's taps where they lie, and at `padding` for those outside the picture.
///
/// It gives the address that the distances are from, and how many of `pixels` they hold for.
fn point(
    job: &Windowed<'_>,
    corner: &Corner,
    pixels: &Range<usize>,
    table: &mut [u32],
    padding: &[u32],
) -> (*const i8, usize) {
    let (p, x) = (job.p, job.x.as_ptr());
    let outside = padding.as_ptr().expose_provenance().wrapping_sub(x.addr());
    let mut table = table.iter_mut();
    corner.each_tap(p, |at| table.next().into_iter().for_each(|tap| *tap = at.unwrap_or(outside) as u32));
    (x, corner.whole_windows(p).clamp(1, pixels.len().max(1)))
}

/// Copies a window to `copy`, with a byte for each tap and channel of the result, and points the table there.
fn spread(job: &Windowed<'_>, corner: &Corner, table: &mut [u32], copy: &mut [i8]) -> *const i8 {
    let p = job.p;
    let multiplier = p.out_channels.checked_div(p.channels).unwrap_or(1).max(1) as usize;
    let (len, mut table, mut start) = (p.out_channels as usize, table.iter_mut(), 0);
    corner.each_tap(p, |at| {
        let to = copy.get_mut(start..start + len).unwrap_or_default();
        let from = at.and_then(|at| job.x.get(at..)).unwrap_or_default();
        for (channel, to) in to.iter_mut().enumerate() {
            *to = from.get(channel / multiplier).copied().unwrap_or(p.in_zero as i8);
        }
        table.next().into_iter().for_each(|tap| *tap = start as u32);
        start += len.next_multiple_of(4);
    });
    copy.as_ptr()
}

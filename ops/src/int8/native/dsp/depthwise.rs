//! Depthwise convolution, which finds each tap through a table of distances in scratch memory.

use core::arch::naked_asm;
use core::ops::Range;

use kernlet_soft::native::{Stop, Work};

use super::layer::{Layer, clamp, finish_slowly, groups_at_once};
use super::window::Corner;
use crate::int8::native::dispatch::Windowed;
use crate::int8::params::HEAD_WORDS;

pub(super) fn run(work: &mut Work<'_>) -> Result<(), Stop> {
    let job = Windowed::depthwise(work)?;
    let (p, taps) = (&job.p, job.quad_words - HEAD_WORDS);
    let layer = Layer::new(&job, taps)?;
    let scratch = work.take_scratch().get_mut(..p.depthwise_scratch_words()).ok_or(Stop::Decline)?;
    let (table, rest) = scratch.split_at_mut_checked(taps).ok_or(Stop::Decline)?;
    let in_place = p.quads_in_place();
    if in_place {
        rest.fill(u32::from(p.in_zero as u8) * 0x0101_0101);
    }
    let per_result = if in_place { 3 } else { 12 } * taps + 12;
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
            unsafe { filter(&layer, x, to, &Stretch { taps: table.as_ptr(), skip, pixels: count }) };
            pixels.start += count;
            to = to.wrapping_add(count * layer.channels);
        }
        clamp(y, p.low, p.high);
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
    let (p, x) = (&job.p, job.x.as_ptr());
    let outside = padding.as_ptr().expose_provenance().wrapping_sub(x.addr());
    let mut table = table.iter_mut();
    corner.each_tap(p, |at| table.next().into_iter().for_each(|tap| *tap = at.unwrap_or(outside) as u32));
    (x, corner.whole_windows(p).clamp(1, pixels.len().max(1)))
}

/// Copies a window to `copy`, with a byte for each tap and channel of the result, and points the table there.
fn spread(job: &Windowed<'_>, corner: &Corner, table: &mut [u32], copy: &mut [i8]) -> *const i8 {
    let p = &job.p;
    let multiplier = p.out_channels.checked_div(p.channels).unwrap_or(1).max(1) as usize;
    let (len, mut table, mut start) = (p.out_channels as usize, table.iter_mut(), 0);
    corner.each_tap(p, |at| {
        let to = copy.get_mut(start..start + len).unwrap_or_default();
        match at.and_then(|at| job.x.get(at..)) {
            Some(from) => {
                for (channel, to) in to.iter_mut().enumerate() {
                    *to = from.get(channel / multiplier).copied().unwrap_or(0);
                }
            }
            None => to.fill(p.in_zero as i8),
        }
        table.next().into_iter().for_each(|tap| *tap = start as u32);
        start += len.next_multiple_of(4);
    });
    copy.as_ptr()
}

/// Pixels in a row whose taps lie alike.
#[repr(C)]
struct Stretch {
    /// For each of the layer's steps, the distance from a pixel's `x` to that tap's first channel, which may wrap.
    taps: *const u32,
    /// The bytes from the end of one pixel's channels in `x` to the start of the next one's.
    skip: usize,
    /// At least 1, and no more unless the channels fill their quads.
    pixels: usize,
}

/// Adds the products of four channels' inputs and weights to `r4` to `r7`.
macro_rules! tap {
    ($x:literal, $weights:literal) => {
        lines!(
            ["sxtb16 r12, ", $x]
            ["sxtb16 lr, ", $weights]
            ["smlabb r4, r12, lr, r4"]
            ["smlatt r6, r12, lr, r6"]
            ["sxtb16 r12, ", $x, ", ror #8"]
            ["sxtb16 lr, ", $weights, ", ror #8"]
            ["smlabb r5, r12, lr, r5"]
            ["smlatt r7, r12, lr, r7"]
        )
    };
}

/// Filters each channel of some pixels by itself, in 10 instructions for 4 products if the window has nine taps.
///
/// # Safety
///
/// Every tap of every pixel has four bytes for each quad, at any alignment. `y` has the channels of the pixels.
#[unsafe(naked)]
unsafe extern "C" fn filter(layer: &Layer<'_>, x: *const i8, y: *mut i8, stretch: &Stretch) {
    naked_asm!(
        enter!(),
        // 0: the taps. 4: the skip. 8: the pixels that are left.
        "ldm r3, {{r4-r6}}
         push {{r4-r6}}
         mov r8, r1
         mov r1, r2
      2: ldr r9, [sp]
         ldr r11, [sp, #12 + 12]
         ldm r0, {{r4-r7}}
         adds r0, #48
         cmp r11, #9
         bne 3f
         .rept 4
         ldrd r2, r3, [r9], #8
         ldrd r10, r11, [r0], #8
         ldr r2, [r8, r2]
         ldr r3, [r8, r3]",
        tap!("r2", "r10"),
        tap!("r3", "r11"),
        ".endr
         mov r11, #1
      3: ldr r2, [r9], #4
         ldr r10, [r0], #4
         ldr r2, [r8, r2]",
        tap!("r2", "r10"),
        "subs r11, r11, #1
         bne 3b
         add r8, r8, #4
         ldrd r11, r2, [sp, #12 + 4]
         sub r9, r0, r2",
        quad!(),
        "ldr r2, [sp, #12 + 20]
         cmp r0, r2
         bne 2b
         ldrd r2, r3, [sp, #4]
         ldr r0, [sp, #12 + 16]
         add r8, r2
         subs r3, #1
         str r3, [sp, #8]
         bne 2b",
        leave!(12),
        quad_slowly!("16 + 12"),
        slowly = sym finish_slowly::<1>,
    )
}

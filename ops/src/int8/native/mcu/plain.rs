//! Both convolutions a product at a time, for a device that is short of scratch memory.
//!
//! The compiler's bodies would do, but every image would then carry 3 KB that it hardly ever runs.

use kernlet_soft::native::{Stop, Work};

use super::layer::requantise;
use super::window::Corner;
use crate::int8::native::dispatch::{Windowed, next_bytes};
use crate::int8::params::{HEAD_WORDS, Scaling};

const PER_PRODUCT: usize = 24;

pub(super) fn conv(work: &mut Work<'_>) -> Result<(), Stop> {
    run(&Windowed::conv(work)?, work, false)
}

pub(super) fn depthwise(work: &mut Work<'_>) -> Result<(), Stop> {
    run(&Windowed::depthwise(work)?, work, true)
}

fn run(job: &Windowed<'_>, work: &mut Work<'_>, depthwise: bool) -> Result<(), Stop> {
    let p = job.p;
    let channels = (p.out_channels as usize).max(1);
    while let Some(bytes) = next_bytes(work, 1, p.pixels as usize * channels) {
        // SAFETY: no other call gives these bytes.
        let y = unsafe { job.y.range(bytes.clone()) };
        for (index, y) in bytes.zip(&mut *y) {
            let value = result(job, &Corner::of(p, index / channels), index % channels, depthwise);
            *y = value.unwrap_or(0).max(p.low as i8).min(p.high as i8);
        }
        work.spend((y.len() * PER_PRODUCT).saturating_mul(job.quad_words - HEAD_WORDS));
    }
    Ok(())
}

/// One channel of one pixel. A `Windowed` has all that this reads, so it is never `None`.
fn result(job: &Windowed<'_>, corner: &Corner, channel: usize, depthwise: bool) -> Option<i8> {
    let (p, lane) = (job.p, channel % 4);
    let (head, filters) =
        job.weights.get(channel / 4 * job.quad_words..)?.split_first_chunk::<HEAD_WORDS>()?;
    let filters: &[i8] = bytemuck::cast_slice(filters);
    let source = channel.checked_div(p.out_channels.checked_div(p.channels)? as usize).unwrap_or(0);
    let sources = if depthwise { source..source + 1 } else { 0..p.channels as usize };
    let (mut sum, mut k) = (head[lane], 0);
    corner.each_tap(p, |at| {
        for source in sources.clone() {
            let x = at.and_then(|at| job.x.get(at + source)).map_or(p.in_zero, |&x| x.into());
            let weight = filters.get(if depthwise { k * 4 + lane } else { k / 4 * 16 + lane * 4 + k % 4 });
            (sum, k) = (sum.wrapping_add(weight.map_or(0, |&weight| x * i32::from(weight))), k + 1);
        }
    });
    Some(requantise(sum, &Scaling { zero: p.out_zero, multiplier: head[4 + lane], shift: head[8 + lane] }))
}

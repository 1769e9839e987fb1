//! The mean of each window. It takes less flash than the compiler's body.

use kernlet_soft::native::{Stop, Work};

use super::window::{Corner, inside};
use crate::int8::native::dispatch::{Windowed, next_bytes};

const PER_TAP: usize = 12;

pub(super) fn run(work: &mut Work<'_>) -> Result<(), Stop> {
    let job = Windowed::pool(work)?;
    let (p, channels) = (job.p, (job.p.channels as usize).max(1));
    while let Some(bytes) = next_bytes(work, 1, p.pixels as usize * channels) {
        // SAFETY: no other call gives these bytes.
        let y = unsafe { job.y.range(bytes.clone()) };
        for (index, y) in bytes.zip(&mut *y) {
            let (x, mut sum, mut count) = (job.x.get(index % channels..).unwrap_or_default(), 0i32, 0);
            let corner = Corner::of(p, index / channels);
            let columns = inside(corner.x, p.columns, 1, p.width);
            for row in inside(corner.y, p.rows, 1, p.height) {
                let first =
                    row.wrapping_mul(p.width as usize).wrapping_add(columns.start).wrapping_mul(channels);
                let (mut at, mut left) = (corner.at.wrapping_add(first), columns.len());
                count += left as u32;
                while let (1.., Some(&value)) = (left, x.get(at)) {
                    (sum, at, left) = (sum.wrapping_add(value.into()), at + channels, left - 1);
                }
            }
            let mean = (sum.unsigned_abs() + count / 2).checked_div(count).unwrap_or(0) as i32;
            *y = (if sum < 0 { -mean } else { mean }).max(p.low).min(p.high) as i8;
        }
        work.spend((y.len() * PER_TAP).saturating_mul(p.rows as usize).saturating_mul(p.columns as usize));
    }
    Ok(())
}

//! The luma of a frame.

use kernlet_simd::dispatch;

use crate::spans::Pieces;
use crate::{Output, Worker};

/// The pixels in a part.
const UNIT: usize = 1024;

/// What a frame has for each pixel. Its value is its size in bytes.
#[derive(Clone, Copy, Debug)]
pub enum Pixel {
    /// Its luma.
    Luma = 1,
    /// Its luma, and then a byte of colour.
    LumaChroma = 2,
    /// Red, green and blue.
    Rgb = 3,
}

/// Makes the luma of each pixel of `frame`, by BT.601's weights in 256ths.
pub fn grey(pixel: Pixel, frame: &[u8], y: Output<'_, u8>, worker: &mut Worker<'_>) -> Option<()> {
    let size = pixel as usize;
    for (range, y) in Pieces::new(y, frame.len() / size, UNIT, size * size * UNIT / 16, worker.parts)? {
        let x = &frame[range.start * size..];
        // The compiler finds each set's instructions for loads with a stride.
        match pixel {
            Pixel::Luma => y.copy_from_slice(&x[..y.len()]),
            Pixel::LumaChroma => {
                dispatch!(worker.level, _simd => for (y, &pair) in y.iter_mut().zip(x.as_chunks().0) {
                    *y = u16::from_le_bytes(pair) as u8;
                })
            }
            Pixel::Rgb => {
                dispatch!(worker.level, _simd => for (y, &[r, g, b]) in y.iter_mut().zip(x.as_chunks().0) {
                    *y = ((77 * u16::from(r) + 150 * u16::from(g) + 29 * u16::from(b) + 128) >> 8) as u8;
                })
            }
        }
    }
    Some(())
}

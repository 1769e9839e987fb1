//! Puts a border round a tensor of bytes.

use crate::spans::Pieces;
use crate::{Output, Worker};

/// Each array is along four axes, the last first.
#[derive(Clone, Copy, Debug)]
pub struct Pad {
    /// The shape of the result.
    pub result: [u32; 4],
    /// The border before the input.
    pub before: [u32; 4],
    /// The shape of the input.
    pub input: [u32; 4],
    /// What fills the border.
    pub border: u8,
}

impl Pad {
    /// Makes this worker's parts of `y`, which are rows.
    pub fn run(&self, x: &[u8], y: Output<'_, u8>, worker: &mut Worker<'_>) -> Option<()> {
        let len = |shape: [u32; 4]| shape.into_iter().try_fold(1, u32::checked_mul).map(|len| len as usize);
        let fits = (0..4)
            .all(|n| self.before[n].checked_add(self.input[n]).is_some_and(|end| end <= self.result[n]));
        (fits && len(self.input)? <= x.len()).then_some(())?;
        let [result, before, input] =
            [self.result, self.before, self.input].map(|axes| axes.map(|n| n as usize));
        for (range, y) in Pieces::new(y, len(self.result)?, result[0], 20 + result[0] / 16, worker.parts)? {
            for (row, y) in (range.start / result[0]..).zip(y.chunks_exact_mut(result[0])) {
                let place = [row % result[1], row / result[1] % result[2], row / result[1] / result[2]];
                let source = (1..4).rev().try_fold(0, |row, n| {
                    place[n - 1]
                        .checked_sub(before[n])
                        .filter(|&at| at < input[n])
                        .map(|at| row * input[n] + at)
                });
                y.fill(self.border);
                if let Some(source) = source {
                    y[before[0]..][..input[0]].copy_from_slice(&x[source * input[0]..][..input[0]]);
                }
            }
        }
        Some(())
    }
}

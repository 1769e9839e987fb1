//! Rounds of non-maximum suppression, as `suppress.wgsl` in the graph crate has them. A row of scores is a part.

use bytemuck::{Pod, Zeroable, try_cast_slice_mut};

use crate::spans::Pieces;
use crate::{Output, Scratch, Worker};

/// The key of a box that is out of the running.
pub const DROPPED: i32 = i32::MIN;

/// A box's least corner, its greatest corner and its class.
pub type Corners = [f32; 5];

/// A row of the state has a key for each box, and then a list of the boxes that have been kept, with -1 in its free places.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Suppression {
    /// Rows of the state.
    pub rows: u32,
    /// Keys in a row.
    pub boxes: u32,
    /// Places in a row's list.
    pub places: u32,
    /// The first place that these rounds fill, and the one after their last.
    pub rounds: [u32; 2],
}

impl Suppression {
    /// The memory for a [`Scratch`] that it needs.
    pub fn scratch_bytes(&self) -> usize {
        Scratch::bytes_for(&[(self.boxes as usize).saturating_mul(4)])
    }

    /// Makes this worker's rows of the next state. A round keeps the best box, and drops those of its class whose
    /// intersection over union with it is above `limit`.
    pub fn run(
        &self,
        boxes: &[Corners],
        limit: f32,
        state: &[i32],
        y: Output<'_, u8>,
        worker: &mut Worker<'_>,
    ) -> Option<()> {
        let (boxes, row) = (boxes.get(..self.boxes as usize)?, self.boxes.checked_add(self.places)? as usize);
        let state: &[u8] = bytemuck::cast_slice(state.get(..row.checked_mul(self.rows as usize)?)?);
        let running = worker.scratch.take::<u32>(boxes.len())?;
        for (range, y) in Pieces::new(y, state.len(), row.checked_mul(4)?, boxes.len(), worker.parts)? {
            y.copy_from_slice(&state[range]);
            for row in try_cast_slice_mut::<_, i32>(y).ok()?.chunks_exact_mut(row) {
                let (keys, kept) = row.split_at_mut(boxes.len());
                // Few boxes score well enough to run, so only those are visited again.
                let mut count = 0;
                for (n, &key) in keys.iter().enumerate() {
                    running[count] = n as u32;
                    count += usize::from(key != DROPPED);
                }
                for place in kept.get_mut(self.rounds[0] as usize..self.rounds[1] as usize)? {
                    let Some(&best) = running[..count].iter().rev().max_by_key(|&&n| keys[n as usize]) else {
                        break;
                    };
                    *place = best as i32;
                    for at in 0..core::mem::take(&mut count) {
                        let n = running[at];
                        if n == best || overlaps(&boxes[best as usize], &boxes[n as usize], limit) {
                            keys[n as usize] = DROPPED;
                        } else {
                            running[count] = n;
                            count += 1;
                        }
                    }
                }
            }
        }
        Some(())
    }
}

fn overlaps(a: &Corners, b: &Corners, limit: f32) -> bool {
    let side = |axis: usize| (a[axis + 2].min(b[axis + 2]) - a[axis].max(b[axis])).max(0.0);
    let (area, shared) = (|of: &Corners| (of[2] - of[0]) * (of[3] - of[1]), side(0) * side(1));
    a[4] == b[4] && shared > 0.0 && shared / (area(a) + area(b) - shared) > limit
}

//! Makes and uploads the next block of a signal while the device works on the last, with `async` fences.

use std::collections::VecDeque;
use std::time::Instant;

use kernlet::ops::{ArgMax, Fir};
use kernlet::{Device, Tensor};

const BLOCKS: usize = 16;
const SAMPLES: usize = 1 << 15;

/// Where the pulse in a block ends.
fn hidden_at(block: usize) -> usize {
    1000 + block * 1777
}

/// Finds a known pulse in each block of noise, with at most `depth` blocks on their way at once.
async fn search(device: &Device, depth: usize) -> kernlet::Result<()> {
    let mut random = fastrand::Rng::with_seed(1);
    let pulse: Vec<f32> = (0..128).map(|_| if random.bool() { 1.0 } else { -1.0 }).collect();
    let (filter, peak, taps) = (Fir::load(device)?, ArgMax::load(device)?, device.tensor_from(&pulse)?);
    let matches = device.tensor([SAMPLES])?;
    // A write waits for the work that uses its tensor, so each block on its way has tensors of its own.
    let mut slots: Vec<(Tensor<f32>, Tensor<u32>)> = Vec::new();
    for _ in 0..depth {
        slots.push((device.tensor([SAMPLES])?, device.tensor([1])?));
    }

    let (start, mut pending) = (Instant::now(), VecDeque::new());
    for block in 0..BLOCKS {
        let mut samples: Vec<f32> = (0..SAMPLES).map(|_| random.f32() * 3.0 - 1.5).collect();
        pulse.iter().enumerate().for_each(|(n, level)| samples[hidden_at(block) - n] += level);
        let (signal, found) = slots[block % depth];
        device.write(signal, &samples)?;
        filter.run(&device.encoder(), signal, taps, matches)?;
        peak.run(&device.encoder(), matches, 0, found)?;
        pending.push_back((block, found, device.submit()));

        let keep = if block + 1 < BLOCKS { depth - 1 } else { 0 };
        while pending.len() > keep
            && let Some((block, found, fence)) = pending.pop_front()
        {
            fence.await?;
            assert_eq!(device.to_vec(found)?, [hidden_at(block) as u32]);
        }
    }
    println!("{depth} on their way: found all {BLOCKS} pulses in {:.1?}", start.elapsed());
    Ok(())
}

fn main() -> kernlet::Result<()> {
    let device = kernlet::open()?;
    // Any executor will do.
    [1, 3].into_iter().try_for_each(|depth| pollster::block_on(search(&device, depth)))
}

//! Awaits a fence under embassy. The kernel runs a slice at each poll, so other tasks go on meanwhile.
#![no_std]
#![no_main]

use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::Relaxed;

use embassy_executor::Spawner;
use kernlet_core::{Grid, Result};

static HEARTBEATS: AtomicU32 = AtomicU32::new(0);

/// Stands for the rest of an application.
#[embassy_executor::task]
async fn heartbeat() {
    for beats in 1.. {
        HEARTBEATS.store(beats, Relaxed);
        embassy_futures::yield_now().await;
    }
}

async fn count_primes() -> Result<()> {
    let device = examples::open()?;
    let kernel = device.load(&examples::kernels::primes()?)?;
    let count = device.tensor::<u32>([1])?;
    device.run(kernel, count, Grid::cover(1000))?;
    device.submit().await?;

    let mut primes = [0];
    device.read(count, &mut primes)?;
    let beats = HEARTBEATS.load(Relaxed);
    defmt::info!("{} primes below 1000, while another task ran {} times", primes[0], beats);
    defmt::assert!(beats > 10);
    Ok(())
}

#[embassy_executor::main]
async fn main(spawner: Spawner) {
    spawner.spawn(heartbeat().expect("the task's first start"));
    examples::exit(count_primes().await)
}

//! The workloads of the measured images, for any backend.
#![no_std]

use core::hint::black_box;

use kernlet_core::backend::Backend;
use kernlet_core::{Device, Grid, Package, Params, Result};

/// The kernels of `build.rs`.
pub mod kernels {
    kernlet_core::include_kernels!();
}

/// What the `scale` kernel is given.
pub const INPUT: [f32; 4] = [1.0, -2.0, 0.25, 100.0];
/// What it multiplies by.
pub const GAIN: f32 = 1.5;

/// What a small product does with the `scale` kernel: load, make tensors, write, run and read.
///
/// The package is opaque to the optimiser, so that it drops nothing that another kernel would need.
#[inline(always)]
pub fn scale_once<B: Backend>(device: &Device<B>, package: &Package<'_>) -> Result<bool> {
    let kernel = device.load(black_box(package))?;
    let (input, output) = (device.tensor::<f32>([4])?, device.tensor::<f32>([4])?);
    device.write(input, black_box(&INPUT))?;
    device.run(kernel, (input, output, Params(GAIN)), Grid::cover(4))?;
    let mut values = [0.0; 4];
    device.read(output, &mut values)?;
    Ok(is_scaled(&values))
}

/// Whether these are [`INPUT`] times [`GAIN`].
#[inline(always)]
pub fn is_scaled(values: &[f32; 4]) -> bool {
    values.iter().zip(&[1.5f32, -3.0, 0.375, 150.0]).all(|(value, right)| value.to_bits() == right.to_bits())
}

/// Multiplies two 64×64 matrices of Q16.16 numbers with the `matmul` kernel, checks every element against plain
/// Rust, and reports the instructions from the dispatch to its end. It needs a pool of 48 KiB.
#[cfg(feature = "report")]
pub fn count_matmul<B: Backend>(device: &Device<B>, package: &Package<'_>) -> Result<bool> {
    use kernlet_core::Fixed;

    const N: usize = 64;
    let kernel = device.load(package)?;
    let matrix = || device.tensor::<Fixed>([N, N]);
    let (a, b, c) = (matrix()?, matrix()?, matrix()?);
    for (tensor, seed) in [(a, 0x9e37_79b9u32), (b, 0x85eb_ca6b)] {
        for (value, i) in device.lease(tensor)?.iter_mut().zip(1u32..) {
            *value = Fixed::from_bits(seed.wrapping_mul(i * i).cast_signed() >> 13);
        }
    }
    device.finish()?;
    let (outcome, instructions) = rig::instructions(|| {
        device.run(kernel, (a, b, c), Grid::cover([N, N]))?;
        device.finish()
    });
    outcome?;
    rig::figure("instructions", instructions);
    let (a, b, c) = (device.lease(a)?, device.lease(b)?, device.lease(c)?);
    let product = |x: Fixed, y: Fixed| (i64::from(x.to_bits()) * i64::from(y.to_bits()) + 0x8000) >> 16;
    let element = |at: usize| (0..N).map(|k| product(a[at / N * N + k], b[k * N + at % N])).sum::<i64>();
    Ok(c.iter().enumerate().all(|(at, value)| i64::from(value.to_bits()) == element(at)))
}

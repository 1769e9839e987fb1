//! The least firmware with a native kernel, and no device. Its flash is measured.
#![no_std]
#![no_main]

use core::hint::black_box;

use kernlet_core::{Grid, Result};
use kernlet_soft::FixedPoint;
use kernlet_soft::native::{Buffer, Dispatch};

rig::main!(run);

fn run() -> Result<bool> {
    let (package, mut output) = (budgets::kernels::native_scale()?, [0.0; 4]);
    let buffers = &mut [
        Buffer::read(black_box(&budgets::INPUT)),
        Buffer::write(&mut output),
        Buffer::params(&budgets::GAIN),
    ];
    Dispatch::new(FixedPoint::default(), black_box(&package), buffers, Grid::groups(1), &mut [])?.run()?;
    Ok(budgets::is_scaled(&output))
}

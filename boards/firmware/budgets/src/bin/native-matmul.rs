//! Counts the instructions of a native matrix product, and of native packed dot products.
#![no_std]
#![no_main]

use budgets::kernels::native_dot;
use kernlet_core::backend::Backend;
use kernlet_core::{Device, Grid, Result};
use kernlet_soft::{FixedPoint, NativeOnly};

rig::device!(NativeOnly<FixedPoint>, pool: 52 << 10, scratch: 0, tables: [8, 2, 8]);
rig::main!(run);

fn run() -> Result<bool> {
    let device = open()?;
    Ok(budgets::count_matmul(device, &budgets::kernels::native_matmul()?)? && count_dot_products(device)?)
}

fn count_dot_products<B: Backend>(device: &Device<B>) -> Result<bool> {
    let bytes =
        |seed: u32| core::array::from_fn::<u8, 1024, _>(|n| (seed.wrapping_mul((n * n) as u32) >> 24) as u8);
    let (x, y) = (bytes(0x9e37_79b9), bytes(0x85eb_ca6b));
    let (kernel, sums) = (device.load(&native_dot()?)?, device.tensor::<u32>([2])?);
    let bindings = native_dot::Bindings { a: device.tensor_from(&x)?, b: device.tensor_from(&y)?, sums };
    device.finish()?;
    let (outcome, instructions) = rig::instructions(|| {
        device.run(kernel, bindings, Grid::groups(4))?;
        device.finish()
    });
    outcome?;
    rig::figure("dot", instructions);
    let dot = |widen: fn(u8) -> i32| x.iter().zip(y).map(|(&x, y)| widen(x) * widen(y)).sum::<i32>() as u32;
    Ok(*device.lease(sums)? == [dot(|byte| byte.cast_signed().into()), dot(i32::from)])
}

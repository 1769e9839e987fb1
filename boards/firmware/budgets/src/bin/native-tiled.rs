//! Counts the instructions of the benchmark's tiled matrix product, which has barriers, as native code.
#![no_std]
#![no_main]

use kernlet_core::Result;
use kernlet_soft::{FixedPoint, NativeOnly};

rig::device!(NativeOnly<FixedPoint>, pool: 48 << 10, scratch: 3072, tables: [4, 2, 8]);
rig::main!(run);

fn run() -> Result<bool> {
    budgets::count_matmul(open()?, &budgets::kernels::native_tiled()?)
}

//! Counts the instructions of an interpreted matrix product.
#![no_std]
#![no_main]

use kernlet_core::Result;
use kernlet_soft::FixedPoint;

rig::device!(FixedPoint, pool: 48 << 10, scratch: 4096, tables: [4, 2, 8]);
rig::main!(run);

fn run() -> Result<bool> {
    budgets::count_matmul(open()?, &budgets::kernels::matmul()?)
}

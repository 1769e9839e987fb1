//! The least firmware with the fixed-point interpreter. Its flash and its RAM are measured.
#![no_std]
#![no_main]

use kernlet_core::Result;
use kernlet_soft::FixedPoint;

// Four tensors, one kernel, and a dispatch that binds all four.
rig::device!(FixedPoint, pool: 1024, scratch: 1024, tables: [4, 1, 5]);
rig::main!(run);

fn run() -> Result<bool> {
    budgets::scale_once(open()?, &budgets::kernels::scale()?)
}

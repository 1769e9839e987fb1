//! The least firmware with a native kernel, and no interpreter. Its flash is measured.
#![no_std]
#![no_main]

use kernlet_core::Result;
use kernlet_soft::{FixedPoint, NativeOnly};

rig::device!(NativeOnly<FixedPoint>, pool: 1024, scratch: 0, tables: [4, 2, 8]);
rig::main!(run);

fn run() -> Result<bool> {
    budgets::scale_once(open()?, &budgets::kernels::native_scale()?)
}

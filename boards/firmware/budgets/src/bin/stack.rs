//! Runs the self-test over a large pool, and reports the deepest that the stack has been since reset.
#![no_std]
#![no_main]

use kernlet_core::Result;
use kernlet_soft::FixedPoint;

rig::device!(FixedPoint, pool: 10 << 10, scratch: 1024, tables: [4, 2, 8]);
rig::main!(run);

fn run() -> Result<bool> {
    let passed = selftest::fixed_point(open()?)?;
    rig::figure("stack", rig::stack_depth());
    Ok(passed)
}

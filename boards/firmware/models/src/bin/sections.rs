//! Times the critical sections of every op: from opening a device to reading an output, and with no device.
#![no_std]
#![no_main]

use kernlet_core::Result;
use models::{Case, Memory, words_for};

static CASES: &[Case] = include!(concat!(env!("OUT_DIR"), "/own.rs"));

rig::main!(run);

fn run() -> Result<bool> {
    let mut memory = [0; words_for(CASES)];
    let mut all_right = |check: fn(&Case, Memory<'_>) -> Result<models::Outcome>| {
        CASES.iter().try_fold(true, |right, case| Ok(right & check(case, Memory(&mut memory))?.right))
    };
    let (on_device, longest): (Result<bool>, _) =
        rig::longest_section(|| all_right(|case, memory| case.check(memory, case.model.scratch_bytes())));
    rig::figure("device", longest);
    let (directly, longest) = rig::longest_section(|| all_right(Case::check_directly));
    rig::figure("direct", longest);
    Ok(on_device? && directly?)
}

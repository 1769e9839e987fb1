//! The keyword model alone, with no device. It has no log and cannot panic, and its flash is measured.
#![no_std]
#![no_main]

use kernlet_core::Result;
use models::Case;

static CASE: Case = include!(concat!(env!("OUT_DIR"), "/kws_ref_model.rs"));

rig::main!(run);

fn run() -> Result<bool> {
    let (mut arena, mut scratch) =
        ([0; CASE.model.activation_bytes() / 4], [0; CASE.model.scratch_bytes() / 4]);
    Ok(CASE.run_directly(&mut arena, &mut scratch, u32::MAX)?.right)
}

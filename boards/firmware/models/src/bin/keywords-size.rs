//! The keyword model alone. One image gives both its flash and its instructions.
#![no_std]
#![no_main]

use kernlet_core::Result;
use kernlet_ops::int8::Network;
use kernlet_soft::{FixedPoint, NativeOnly};
use models::Case;

static CASE: Case = include!(concat!(env!("OUT_DIR"), "/kws_ref_model.rs"));

rig::device!(
    NativeOnly<FixedPoint>,
    pool: CASE.model.activation_bytes(),
    scratch: CASE.model.scratch_bytes(),
    tables: [2, CASE.model.kernel_count(), CASE.model.command_slots()]
);
rig::main!(run);

fn run() -> Result<bool> {
    let device = open()?;
    let network = Network::load(device, &CASE.model)?;
    let outcome = CASE.run(device, &network, &[network.input(0)?], &[network.output(0)?])?;
    rig::figure("instructions", outcome.instructions);
    rig::figure("data", (CASE.model.weight_bytes() + CASE.inputs.len() + CASE.outputs.len()) as u64);
    #[cfg(target_arch = "arm")]
    rig::figure("stack", rig::stack_depth());
    Ok(outcome.right)
}

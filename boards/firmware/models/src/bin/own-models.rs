//! Runs small models that have every op in awkward shapes, and compares them with TFLite Micro or the WGSL.
#![no_std]
#![no_main]

use kernlet_core::Result;
use models::{Case, Memory, words_for};

static CASES: &[Case] = include!(concat!(env!("OUT_DIR"), "/own.rs"));

rig::main!(run);

fn run() -> Result<bool> {
    let mut memory = [0; words_for(CASES)];
    let mut wrong = 0;
    #[cfg(all(feature = "report", target_abi = "eabihf"))]
    defmt::info!("DSP extension: {}", rig::has_dsp());
    for case in CASES {
        let wanted = case.model.scratch_bytes();
        let outcome = case.check(Memory(&mut memory), wanted)?;
        wrong += u32::from(!outcome.right) + u32::from(!case.check_directly(Memory(&mut memory))?.right);
        #[cfg(feature = "report")]
        if case.name.starts_with("classifier") {
            rig::figure("instructions", outcome.instructions);
            rig::figure("without scratch", case.check(Memory(&mut memory), 0)?.instructions);
        }
        // A hand-written body that is short of scratch memory takes another path, or declines.
        for scratch in [wanted.saturating_sub(4), 0].into_iter().filter(|&scratch| scratch < wanted) {
            wrong += u32::from(!case.check(Memory(&mut memory), scratch)?.right);
        }
    }
    #[cfg(feature = "report")]
    defmt::info!("{} models, and {} runs were wrong", CASES.len(), wrong);
    Ok(wrong == 0)
}

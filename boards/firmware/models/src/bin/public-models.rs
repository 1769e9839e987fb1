//! Runs the five public models on all of their inputs, compares them with TFLite Micro, and counts instructions.
#![no_std]
#![no_main]

use kernlet_core::Result;
use models::{Case, Memory, words_for};

static CASES: &[Case] = include!(concat!(env!("OUT_DIR"), "/public.rs"));

rig::main!(run);

fn run() -> Result<bool> {
    let mut memory = [0; words_for(CASES)];
    let (mut right, mut longest) = (true, 0);
    for case @ Case { name, model, count, .. } in CASES {
        let outcome = case.check(Memory(&mut memory), model.scratch_bytes())?;
        let slice = case.longest_slice(Memory(&mut memory))?;
        defmt::info!(
            "{=str}: {} inputs, {} bytes of pool, {} of scratch and {} of weights, slices up to {} instructions",
            name,
            count,
            model.activation_bytes(),
            model.scratch_bytes(),
            model.weight_bytes(),
            slice,
        );
        rig::figure(name, outcome.instructions);
        if name.ends_with("in_bands") {
            rig::figure("activations in bands", model.activation_bytes() as u64);
        }
        (right, longest) = (right && outcome.right, longest.max(slice));
    }
    rig::figure("slice", longest);
    Ok(right)
}

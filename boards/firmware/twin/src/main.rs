//! Runs a model on the inputs that `bindings/c/firmware` gives it, and prints what that prints.
#![no_std]
#![no_main]

use kernlet_core::Result;
use kernlet_ops::int8::{Model, Runner};
use semihosting::{print, println};

static MODEL: Model = kernlet_ops::include_model!("model");

rig::main!(run);

fn run() -> Result<bool> {
    let (mut arena, mut scratch) = ([0; MODEL.activation_bytes() / 4], [0; MODEL.scratch_bytes() / 4]);
    let (mut runner, mut most) = (Runner::new(&MODEL, &mut arena, &mut scratch)?, 0);
    for run in 0..8 {
        (0..)
            .zip(runner.input_bytes(0)?)
            .for_each(|(n, byte): (u32, _)| *byte = (n * n / 64 + 37 * run) as u8);
        let (result, instructions) = rig::instructions(|| runner.run());
        most = result.map(|()| instructions.max(most))?;
        runner.output_bytes(0)?.iter().for_each(|byte| print!("{byte:02x}"));
        println!();
    }
    println!("instructions {most}");
    Ok(true)
}

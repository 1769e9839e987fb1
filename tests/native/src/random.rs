//! Random programs give the interpreter's bits: those of even seeds in floats, and the others in fixed point.

use kernlet::{Grid, Named, Params};

use crate::compare::{BOTH, compare};
use crate::generator::generate;
use crate::{SEEDS, built};

#[test]
fn random_programs_give_the_interpreters_bits() {
    assert!(SEEDS.count() > 0, "KERNLET_NATIVE_COUNT is 0");
    for seed in SEEDS {
        let program = generate(seed);
        compare(built(&format!("random_{seed}")), BOTH[seed as usize % 2], |device, kernel| {
            let input = Named("input", device.tensor_from(&program.input)?);
            let output = device.tensor::<u32>([program.output_words])?;
            let totals = device.tensor::<u32>([program.total_words])?;
            let settings = Named("settings", Params(program.settings));
            let grid = Grid::groups(program.groups.map(|count| count as usize));
            device.run(kernel, (input, settings, Named("output", output), Named("totals", totals)), grid)?;
            Ok([device.to_vec(output)?, device.to_vec(totals)?].concat())
        });
    }
}

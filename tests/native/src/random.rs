//! Random programs give the interpreter's bits: those of even seeds in floats, and the others in fixed point.

use crate::compare::{BOTH, compare};
use crate::generator::{extensions_for_native, generate_with};
use crate::run::run;
use crate::{SEEDS, built};

#[test]
fn random_programs_give_the_interpreters_bits() {
    assert!(SEEDS.count() > 0, "KERNLET_NATIVE_COUNT is 0");
    for seed in SEEDS {
        let program = generate_with(seed, extensions_for_native(seed));
        compare(built(&format!("random_{seed}")), BOTH[seed as usize % 2], |device, kernel| {
            run(device, kernel, &program)
        });
    }
}

#[test]
fn subgroups_of_every_size_give_the_interpreters_bits() {
    for (n, size) in [4, 8, 16, 32, 64, 128].into_iter().enumerate() {
        let mut soft = kernlet::soft::Options::new();
        soft.subgroup_size = Some(size);
        let [interpreted, native @ ..] =
            crate::compare::ways(built("subgroups"), BOTH[n % 2], soft).map(|(_, device, kernel)| {
                let found = device.tensor::<u32>([2 * 150]).unwrap();
                device.run(kernel, found, kernlet::Grid::groups(2)).unwrap();
                device.to_vec(found).unwrap()
            });
        assert!(native.iter().all(|words| *words == interpreted), "in subgroups of {size}");
        assert!(interpreted.iter().all(|&word| word != 0));
    }
}

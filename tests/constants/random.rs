//! Random expressions must fold to what the software backend computes for them at run time.
//!
//! `KERNLET_RANDOM_COUNT` sets how many kernels run, and `KERNLET_RANDOM_SEED` the seed of the first.

use kernlet::compiler::{FormKind, Options, compile};
use kernlet::{Device, Grid};

use crate::common::{Target, setting};
use crate::generator::{EXPRESSIONS, Kernel, generate};

/// The first expression that differs from its twin, or why the kernel did not run.
fn check(device: &Device, kernel: &Kernel) -> anyhow::Result<()> {
    let options = Options::new().forms(&[FormKind::Spirv, FormKind::Bytecode]);
    let options = kernel.settings.iter().fold(options, |options, (name, value)| options.set(name, &**value));
    let compiled = compile(&kernel.source, &options)?;
    anyhow::ensure!(compiled.warnings().is_empty(), "{:?}", compiled.warnings());
    let loaded = device.load(&compiled.package())?;
    let (folded, computed) =
        (device.tensor::<u32>([4 * EXPRESSIONS])?, device.tensor::<u32>([4 * EXPRESSIONS])?);
    device.run(loaded, (folded, computed), Grid::groups(1))?;
    let words = device.to_vec(folded)?.into_iter().zip(device.to_vec(computed)?);
    device.free(loaded)?;
    for (n, (folded, computed)) in words.enumerate() {
        let (text, is_float) = &kernel.expressions[n / 4];
        let is_same = folded == computed || *is_float && f32::from_bits(folded) == f32::from_bits(computed);
        anyhow::ensure!(
            is_same,
            "component {} of {text} is {folded:#x}, but {computed:#x} at run time",
            n % 4
        );
    }
    Ok(())
}

#[test]
fn folding_gives_what_running_gives() {
    let device = Target::named("soft").open();
    let first = setting("KERNLET_RANDOM_SEED", 0);
    let failures: Vec<String> = (first..first + setting("KERNLET_RANDOM_COUNT", 40))
        .filter_map(|seed| {
            Some(format!("KERNLET_RANDOM_SEED={seed}: {}", check(&device, &generate(seed)).err()?))
        })
        .collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn the_generator_calls_every_const_function() {
    let functions = "abs acos acosh all any asin asinh atan atan2 atanh bitcast ceil clamp cos cosh countLeadingZeros
        countOneBits countTrailingZeros cross degrees determinant distance dot dot4I8Packed dot4U8Packed exp exp2
        extractBits faceForward firstLeadingBit firstTrailingBit floor fma fract frexp insertBits inverseSqrt ldexp
        length log log2 max min mix modf normalize pack2x16float pack2x16snorm pack2x16unorm pack4x8snorm pack4x8unorm
        pack4xI8 pack4xI8Clamp pack4xU8 pack4xU8Clamp pow quantizeToF16 radians reflect refract reverseBits round
        saturate select sign sin sinh smoothstep sqrt step tan tanh transpose trunc unpack2x16float unpack2x16snorm
        unpack2x16unorm unpack4x8snorm unpack4x8unorm unpack4xI8 unpack4xU8";
    let sources: Vec<String> = (0..40).map(|seed| generate(seed).source).collect();
    let constants = sources
        .iter()
        .flat_map(|source| source.lines())
        .filter(|line| ["const", "override", "var<"].iter().any(|start| line.starts_with(start)));
    let words: Vec<&str> = constants.flat_map(|line| line.split(|c: char| !c.is_alphanumeric())).collect();
    let unused: Vec<&str> =
        functions.split_whitespace().filter(|function| !words.contains(function)).collect();
    assert!(unused.is_empty(), "nothing that must be folded calls {unused:?}");
}

//! Runs models that have generated kernels, each with no interpreter and in exactly the memory that it asks for.
#![no_std]
#![no_main]

use kernlet_core::backend::Backend;
use kernlet_core::{Device, Kernel, Result};
use kernlet_ops::int8::{Model, Network, Runner};
use kernlet_soft::NativeOnly;

/// Whether the model of this name gives outputs that are the `$same` as those which the build script saved.
macro_rules! check {
    ($name:literal, $arithmetic:ty, $same:expr) => {{
        static MODEL: Model = kernlet_ops::include_model!($name);
        rig::device!(
            NativeOnly<$arithmetic>,
            pool: MODEL.activation_bytes(),
            scratch: MODEL.scratch_bytes(),
            tables: [2, MODEL.kernel_count(), MODEL.command_slots()]
        );
        let device = open()?;
        let network = Network::load_in(device, &MODEL, [None; MODEL.kernel_count()])?;
        let inputs = include_bytes!(concat!(env!("OUT_DIR"), "/", $name, ".in"));
        let outputs = include_bytes!(concat!(env!("OUT_DIR"), "/", $name, ".out"));
        let pass = || infer_all(device, &network, [inputs, outputs], $same);
        let first = pass()?;
        network.reset(&device.encoder())?;
        #[cfg(feature = "report")]
        let pass = || {
            let (right, instructions) = rig::instructions(pass);
            rig::figure($name, instructions / (inputs.len() / network.input_bytes(0)?.len()) as u64);
            right
        };
        let arena = &mut [0; MODEL.activation_bytes() / 4];
        first && pass()? && infer_all_directly(&MODEL, arena, [inputs, outputs], $same)?
    }};
}

rig::main!(run);

#[cfg(not(feature = "float"))]
fn run() -> Result<bool> {
    use kernlet_soft::FixedPoint;
    Ok(check!("wake-word", FixedPoint, <[u8]>::eq) & check!("fixed", FixedPoint, <[u8]>::eq))
}

#[cfg(feature = "float")]
fn run() -> Result<bool> {
    let is_close = |got: &[u8], wanted: &[u8]| {
        let mut pairs = got.as_chunks().0.iter().zip(wanted.as_chunks().0);
        pairs.all(|(&a, &b)| (f32::from_le_bytes(a) - f32::from_le_bytes(b)).abs() < 1e-5)
    };
    Ok(check!("float", kernlet_soft::Float, is_close))
}

fn infer_all<const KERNELS: usize>(
    device: &Device<impl Backend>,
    network: &Network<[Option<Kernel>; KERNELS]>,
    [mut inputs, mut outputs]: [&[u8]; 2],
    same: impl Fn(&[u8], &[u8]) -> bool,
) -> Result<bool> {
    let (x, y, mut right) = (network.input_bytes(0)?, network.output_bytes(0)?, true);
    while let (Some(input), Some(wanted)) = (inputs.split_off(..x.len()), outputs.split_off(..y.len())) {
        network.feed_and_run(&device.encoder(), || device.write(x, input))?;
        right &= same(&device.lease(y)?, wanted);
    }
    Ok(right && inputs.is_empty() && outputs.is_empty())
}

fn infer_all_directly(
    model: &Model,
    arena: &mut [u32],
    [inputs, mut outputs]: [&[u8]; 2],
    same: impl Fn(&[u8], &[u8]) -> bool,
) -> Result<bool> {
    let (mut runner, mut inputs, mut right) = (Runner::new(model, arena, &mut [])?, inputs.iter(), true);
    while inputs.len() > 0 {
        runner.input_bytes(0)?.iter_mut().zip(&mut inputs).for_each(|(to, from)| *to = *from);
        while !runner.step(1)? {}
        let y = runner.output_bytes(0)?;
        right &= outputs.split_off(..y.len()).is_some_and(|wanted| same(y, wanted));
    }
    Ok(right && outputs.is_empty())
}

//! Models that are fitted to a limit on their activations give the same bytes.

use fastrand::Rng;
use kernlet::ops::int8::{Builder, Filters, Fused, Model, Network, Quantisation, Value, Window};
use kernlet::{DeviceError, ElementType};

use crate::common::Target;
use crate::rig::infer;

/// Random layers that move windows, with some shortcuts, and an input for them. Most overwrite that input.
pub(crate) fn chain(seed: u64, limit: Option<usize>) -> Result<(Model, Vec<u8>), DeviceError> {
    let (rng, mut builder, scale) = (&mut Rng::with_seed(seed), Builder::new(), Quantisation::new(0.1, -3));
    builder.reuse_input(seed % 5 != 4);
    limit.into_iter().for_each(|bytes| builder.activation_limit(bytes));
    let shape = [1, rng.usize(20..40), rng.usize(5..12), [1, 3, 4][rng.usize(..3)]];
    let mut x = builder.input(ElementType::I8, &shape, scale)?;
    let mut shortcut: Option<Value> = None;
    for layer in 0..7 {
        let &[_, height, _, depth] = x.port().shape() else { unreachable!() };
        let (taps, count) = ([rng.usize(1..=4), 1], rng.usize(1..=12));
        let padding = if height > 12 && rng.u8(..4) == 0 { Window::VALID } else { Window::SAME };
        let window = padding.stride([if height > 8 && rng.u8(..4) == 0 { rng.usize(2..=3) } else { 1 }, 1]);
        let dilated = window.dilation([rng.usize(1..=2), 1]);
        let weights: Vec<i8> = (0..taps[0] * 3 * depth * count).map(|_| rng.i8(..)).collect();
        let scales = [0.02 / (weights.len() as f32 / count as f32).sqrt()];
        let (dense, own) = ([count, taps[0], 3, depth], [1, taps[0], 1, depth]);
        let y = match rng.u8(..5) {
            _ if layer == 0 => {
                builder.conv(x, &Filters::new(&dense, &weights, &scales), Window::SAME, Fused::None, scale)
            }
            0 => builder.average_pool(x, taps, window, Fused::None),
            1 => builder.max_pool(x, taps, window, Fused::None),
            2 => {
                let filters = Filters::new(&own, &weights[..taps[0] * depth], &[0.01]);
                builder.depthwise_conv(x, &filters, dilated, Fused::None, scale)
            }
            _ => {
                let shape = [count, taps[0], 1, depth];
                let filters = Filters::new(&shape, &weights[..weights.len() / 3], &scales);
                builder.conv(x, &filters, dilated, Fused::None, scale)
            }
        }?;
        x = match shortcut.filter(|other| other.port().shape() == y.port().shape()) {
            Some(other) => builder.add(other, y, Fused::None, scale)?,
            None => y,
        };
        shortcut = (rng.u8(..6) == 0).then_some(x);
    }
    Ok((builder.finish(&[x])?, (0..shape.iter().product()).map(|_: usize| rng.u8(..)).collect()))
}

#[test]
fn the_least_limit_that_an_error_names_fits_and_gives_the_same_bytes() {
    let (device, mut shares) = (Target::named("soft").open(), Vec::new());
    for seed in 0..40 {
        let (plain, input) = chain(seed, None).unwrap();
        let Err(DeviceError::OperandExtent { given: 8, expected: least, .. }) = chain(seed, Some(8)) else {
            panic!("seed {seed} names no limit")
        };
        let run = |model: &Model| {
            let network = Network::load(&device, model).unwrap();
            (infer(&device, &network, &input), network.free(&device).unwrap())
        };
        for limit in [least, least.midpoint(plain.activation_bytes())] {
            let Ok((fitted, _)) = chain(seed, Some(limit)) else {
                assert!(limit > least, "seed {seed}");
                continue;
            };
            assert!(fitted.activation_bytes() <= limit, "seed {seed}");
            assert_eq!(run(&fitted), run(&plain), "seed {seed} in {limit} bytes");
        }
        shares.push(least as f32 / plain.activation_bytes() as f32);
    }
    assert!(shares.iter().sum::<f32>() < 0.8 * shares.len() as f32, "{shares:?}");
}

#[test]
fn a_device_that_aligns_its_bindings_refuses_bands() {
    let device = Target::named("soft").open_with(|options| options.board = Some(kernlet::Board::PORTABLE));
    let limit = chain(1, None).unwrap().0.activation_bytes() - 4;
    let error = Network::load(&device, &chain(1, Some(limit)).unwrap().0).unwrap_err();
    assert!(error.to_string().contains("in bands"), "{error}");
}

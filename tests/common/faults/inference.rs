//! Counts the driver's calls while an int8 model runs.

use std::path::Path;

use kernlet_core::backend::Backend;
use kernlet_core::{Device, ElementType, Result};
use kernlet_ops::int8::{Builder, Filters, Fused, Model, Network, Quantisation, Window};
use kernlet_soft::{Float, Software};

use super::driver;

/// Twenty separable convolutions with residuals, and a classifier.
fn deep() -> Result<Model> {
    let (mut builder, quantisation) = (Builder::new(), Quantisation::new(0.125, 0));
    let weights: Vec<_> = (0..64).map(|n: i32| (n * 37 % 23 - 11) as i8).collect();
    let spatial = Filters::new(&[1, 3, 3, 4], &weights[..36], &[0.03]);
    let pointwise = Filters::new(&[4, 1, 1, 4], &weights[36..52], &[0.01]);
    let mut x = builder.input(ElementType::I8, &[1, 6, 6, 4], quantisation)?;
    for _ in 0..20 {
        let y = builder.depthwise_conv(x, &spatial, Window::SAME, Fused::None, quantisation)?;
        let y = builder.conv(y, &pointwise, Window::VALID, Fused::None, quantisation)?;
        x = builder.add(x, y, Fused::None, quantisation)?;
    }
    let x = builder.mean(x, &[1, 2], quantisation)?;
    let x =
        builder.fully_connected(x, &Filters::new(&[16, 4], &weights, &[0.05]), Fused::None, quantisation)?;
    let x = builder.softmax(x, 1.0)?;
    builder.finish(&[x])
}

fn person_detector() -> Option<Model> {
    let Some(folder) = std::env::var_os("KERNLET_MODELS").filter(|folder| !folder.is_empty()) else {
        super::skip("KERNLET_MODELS names no folder, so only a generated model runs");
        return None;
    };
    Some(kernlet_tflite::read(Path::new(&folder).join("person_detect.tflite"), &Default::default()).unwrap())
}

/// Writes, replays and reads twice. Gives the outputs, and the driver's calls for each.
fn infer<B: Backend>(device: &Device<B>, model: &Model) -> Result<[(Vec<i8>, Vec<&'static str>); 2]> {
    let network = Network::load(device, model)?;
    let (input, output) = (network.input::<i8>(0)?, network.output::<i8>(0)?);
    let bundle = device.record(|encoder| network.run(encoder))?;
    device.finish()?;
    let round = |period: usize| -> Result<_> {
        let values: Vec<_> = (0..input.len()).map(|n| (n * 29 % period) as i8).collect();
        let before = driver::calls().len();
        device.write(input, &values)?;
        device.replay(bundle)?;
        Ok((device.to_vec(output)?, driver::calls().split_off(before)))
    };
    Ok([round(7)?, round(251)?])
}

/// Checks that an inference makes each of these calls once, and gives the software backend's bytes.
pub(crate) fn calls_each_once<B: Backend>(device: &Device<B>, names: &[&str]) {
    let software = super::device(Software::new(Float, 1 << 20, Default::default()).unwrap());
    for model in [deep().unwrap()].into_iter().chain(person_detector()) {
        let expected = infer(&software, &model).unwrap().map(|(output, _)| output);
        assert_ne!(expected[0], expected[1], "a stale output would pass");
        for ((output, calls), expected) in infer(device, &model).unwrap().into_iter().zip(expected) {
            assert_eq!(output, expected);
            for name in names {
                assert_eq!(calls.iter().filter(|call| *call == name).count(), 1, "{name}");
            }
        }
    }
}

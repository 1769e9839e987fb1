//! What ops refuse, and that they leave nothing behind.

use kernlet::ops::*;
use kernlet::{DeviceError, f16};

use crate::common::Target;
use crate::rig::Rig;

#[track_caller]
fn refused<T: std::fmt::Debug>(result: Result<T, DeviceError>, words: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(words), "{message}");
}

#[test]
fn shapes_that_do_not_fit_are_refused_with_the_reason() -> Result<(), DeviceError> {
    let rig = &Rig::open(&Target::named("fixed"));
    let (e, t) = (&rig.queue(), |shape: &[usize]| rig.output(shape));
    let bytes = |shape: &[usize]| rig.tensor::<u8>(shape).unwrap();
    refused(Activate::load(rig, Activation::Relu)?.run(e, t(&[3]), t(&[4])), "result is 4, but must be 3");
    let add = Arithmetic::load(rig, Operator::Add)?;
    refused(add.run(e, t(&[2, 3]), t(&[2]), t(&[2, 3])), "is 2, but must be 3");
    refused(add.run(e, t(&[2, 3]), t(&[3]), t(&[3])), "more axes");
    refused(Cast::load(rig)?.run(e, t(&[1]), rig.tensor::<f64>([1])?), "at most 32 bits");
    let max = Reduce::load(rig, Reduction::Max)?;
    refused(max.run(e, t(&[2, 3]), 2, t(&[2])), "no such axis");
    refused(max.run(e, t(&[2, 3, 4]), 1, t(&[4, 2])), "without the axis");
    refused(max.run(e, t(&[2, 0]), 1, t(&[2])), "an empty axis");
    refused(PrefixSum::<f16>::load(rig), "takes f32");
    refused(Softmax::load(rig)?.run(e, t(&[32_768]), t(&[32_768])), "the format can hold");
    refused(LayerNorm::load(rig, f32::NAN), "epsilon");
    refused(
        Transpose::load(rig)?.run(e, t(&[2, 3]), t(&[2, 3])),
        "rows of the transpose is 2, but must be 3",
    );
    let product = MatMul::load(rig)?;
    refused(product.run(e, t(&[2, 3]), t(&[4, 5]), None, t(&[2, 5])), "shared axis is 4, but must be 3");
    refused(product.run(e, t(&[2, 2, 3]), t(&[3, 3, 5]), None, t(&[2, 2, 5])), "different batches");
    refused(product.run(e, t(&[2, 3]), t(&[3, 5]), Some(t(&[2])), t(&[2, 5])), "bias is 2, but must be 5");
    let conv = Conv2d::load(rig)?;
    refused(conv.run(e, t(&[1, 2, 2, 1]), t(&[1, 3, 3, 1]), None, t(&[1, 1, 1, 1])), "must fit");
    refused(Fir::load(rig)?.run(e, t(&[3]), t(&[2]), t(&[4])), "more samples");
    refused(Fft::load(rig, Direction::Forward)?.run(e, t(&[8]), t(&[8]), t(&[8])), "length, 2]");
    refused(Grey::load(rig, Pixels::Nv12)?.run(e, bytes(&[16]), bytes(&[4, 4])), "is 16, but must be 24");
    refused(Resize::load(rig, Sampling::Area)?.run(e, bytes(&[0, 4]), bytes(&[4, 4])), "from 1 to 32,768");
    Ok(())
}

#[test]
fn freeing_an_op_gives_back_its_kernels_and_its_memory() -> Result<(), DeviceError> {
    let device = &Target::named("soft").open_with(|options| options.capacities.objects = 2);
    for _ in 0..3 {
        MatMul::<f32>::load(device)?.free(device)?;
        let sum = Reduce::load(device, Reduction::Sum)?;
        refused(MatMul::<f32>::load(device), "`objects`");
        PrefixSum::<u32>::load(device)?.free(device)?;
        sum.free(device)?;
    }
    device.finish()?;
    assert_eq!(device.live_tensors().count(), 0);
    Ok(())
}

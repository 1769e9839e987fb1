//! A damaged model is refused, or gives the same bytes in native code as in the interpreter.

use fastrand::Rng;
use kernlet::ops::int8::{Layer, Model, Network};
use kernlet::soft::{Float, Software};
use kernlet::tflite::{Options, import, import_graph};
use kernlet::{DeviceError, Tensor};
use kernlet_core::{Config, Device};

use crate::cases::{FAMILIES, draft};
use crate::driver::{changed, damage, fuzz, pick};
use crate::exercise::{assert_inert, small_tables};
use crate::writer::*;

const POOL: usize = 64 << 10;
/// A valid model may take any time, so one with more multiply-adds is only loaded.
const MAX_MACS: u64 = 1 << 19;
const SCALES: [f32; 10] = [0.0, -1.0, 1e-45, f32::MIN_POSITIVE, 1e-20, 1e-9, 1.0, 1e9, f32::MAX, f32::NAN];

#[test]
fn a_damaged_model_is_refused_or_runs() {
    fuzz("models", 1000, |rng| {
        let (mut writer, _) = draft(pick(rng, FAMILIES).0, rng.u64(..1000));
        let (options, in_bytes) = (Options::new().reuse_input(rng.bool()), rng.u8(..3) == 0);
        let changes = 1 + (rng.usize(..6) >> rng.u32(..3));
        let imported = if in_bytes {
            let mut bytes = writer.bytes();
            (0..changes).for_each(|_| damage(rng, &mut bytes));
            let len = if rng.u8(..16) == 0 { rng.usize(..bytes.len()) } else { bytes.len() };
            _ = import_graph(&bytes[..len], &options).inspect_err(|error| assert_inert(&error.to_string()));
            import(&bytes[..len], &options)
        } else {
            (0..changes).for_each(|_| _ = mutate(rng, &mut writer));
            import(&writer.bytes(), &options)
        };
        let Ok(model) = imported.inspect_err(|error| assert_inert(&error.to_string())) else { return false };
        let seed = rng.u64(..);
        assert!(infer(&model, false, seed) == infer(&model, true, seed), "native code and bytecode differ");
        true
    });
}

/// Changes one thing, and leaves the file well formed.
fn mutate(rng: &mut Rng, writer: &mut Writer) -> Option<()> {
    const CODES: [Code; 12] = [
        ADD,
        AVERAGE_POOL,
        MAX_POOL,
        CONV,
        DEPTHWISE,
        DEQUANTISE,
        FULLY_CONNECTED,
        RESHAPE,
        SOFTMAX,
        PAD_WITH,
        MEAN,
        QUANTISE,
    ];
    let other = rng.i32(-1..writer.tensors.len() as i32);
    let (tensor, operator) = (rng.choice(&mut writer.tensors)?, rng.choice(&mut writer.operators)?);
    match rng.u8(..24) {
        0..4 => {
            let extent = rng.choice(&mut tensor.shape)?;
            *extent = changed(rng, *extent as u32) as usize;
        }
        4 => tensor.shape.insert(rng.usize(..=tensor.shape.len()), 1),
        5 => _ = tensor.shape.remove(rng.choice(0..tensor.shape.len())?),
        6 => rng.shuffle(&mut tensor.shape),
        7 => *rng.choice(&mut tensor.scales)? = pick(rng, &SCALES),
        8 | 9 => *rng.choice(&mut tensor.scales)? *= 2f32.powi(rng.i32(-40..40)),
        10 => tensor.scales.resize(rng.usize(..4), 0.01),
        11 => tensor.zero_point = pick(rng, &[-129, -128, 0, 127, 128, 255, 256, i64::MIN]),
        12 => {
            (tensor.element, tensor.axis) = (pick(rng, &[FLOAT32, INT32, UINT8, INT64, INT8]), rng.i32(-1..5))
        }
        13 | 14 => damage(rng, &mut tensor.data),
        15 => tensor.data.resize(pick(rng, &[0, 1, 4, 8, 32]), pick(rng, &[0, 1, 0x7f, 0x80])),
        16..20 => {
            let option = rng.choice(&mut operator.options)?;
            *option = changed(rng, *option as u32) as i32;
        }
        20 => operator.code = pick(rng, &CODES),
        21 => {
            *rng.choice(operator.inputs.iter_mut().chain(&mut operator.outputs).collect::<Vec<_>>())? = other
        }
        22 => _ = operator.inputs.pop(),
        _ if rng.bool() => writer.inputs.push(other),
        _ => writer.outputs.push(other),
    }
    Some(())
}

/// The bytes of the outputs for random inputs, unless the model is too large to run.
fn infer(model: &Model, interpret: bool, seed: u64) -> Option<Vec<Vec<u8>>> {
    let (mut options, mut tables) = (kernlet::soft::Options::new(), small_tables());
    (options.interpret, options.threads, options.scratch, tables.objects) = (interpret, 1, POOL, 16);
    let backend = Software::new(Float, POOL, options).unwrap();
    let device = Device::with_capacities(backend, &tables, &Config::DEFAULT).unwrap();
    let network = match Network::load(&device, model) {
        Err(DeviceError::OutOfMemory { .. }) => return None,
        loaded => loaded.unwrap(),
    };
    // Pooling counts no multiply-adds, though each of its results may read the whole input.
    let pools_much = |layer: &Layer| layer.name().ends_with("pool") && layer.result().elements() > 1024;
    if model.layers().iter().any(|layer| layer.macs() > MAX_MACS || pools_much(layer)) {
        return None;
    }
    let mut rng = Rng::with_seed(seed);
    let mut feed =
        |input: Tensor<u8>| device.write(input, &(0..input.len()).map(|_| rng.u8(..)).collect::<Vec<_>>());
    network
        .feed_and_run(&device.encoder(), || {
            (0..model.inputs().len()).try_for_each(|n| feed(network.input_bytes(n)?))
        })
        .unwrap();
    Some(
        (0..model.outputs().len())
            .map(|n| device.to_vec(network.output_bytes(n).unwrap()).unwrap())
            .collect(),
    )
}

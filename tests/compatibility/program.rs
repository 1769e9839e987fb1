//! Programs that were written against the first release: one for a host, and one as firmware has it.

use std::time::Duration;

use kernlet::compiler::{self, FormKind, Source};
use kernlet::ops::int8::{Builder, Filters, Fused, Network, Quantisation};
use kernlet::ops::{Activate, Activation, MatMul};
use kernlet::{
    BackendKind, Board, Change, Device, DeviceError, ElementType, Error, Features, Fixed, Grid, Named,
    Options, Package, Params, Planned, Resource, Result, TensorOptions, plan, tflite,
};

const SCALE: &str = "
    alias T = u32;
    override bias = 0;
    @group(0) @binding(0) var<storage> x: array<T>;
    @group(0) @binding(1) var<storage, read_write> y: array<T>;
    @group(0) @binding(2) var<uniform> gain: T;
    @compute @workgroup_size(8) fn scale(@builtin(global_invocation_id) id: vec3u) {
        if id.x < arrayLength(&y) { y[id.x] = x[id.x] * gain + T(bias); }
    }";

fn open() -> Result<Device> {
    let mut options = Options::default();
    options.backend = Some(BackendKind::Soft);
    options.pool = 1 << 20;
    options.capacities.tensors = 16;
    options.board = Board::named("raspberry-pi-5");
    kernlet::open_with(&options)
}

#[test]
fn kernels_bundles_and_fences() -> Result<()> {
    let device = open()?;
    assert!(device.features().contains(Features::TIMESTAMPS) && device.limits().invocations == 256);
    let scale = device.compile(SCALE)?;
    let x = device.tensor_from(&[1u32, 2, 3, 4])?;
    let y = device.tensor_with::<u32>([2, 2], &TensorOptions::labelled("y"))?;
    device.run(scale, (Named("gain", Params(2u32)), x, y), Grid::cover(x.len()))?;
    assert_eq!(device.to_vec(y.slice(1..)?)?, [6, 8]);

    let times = device.query_set(2)?;
    let frame = device.record(|encoder| {
        encoder.run(scale, (x, y, Params(3u32)), Grid::groups(1))?;
        encoder.copy(y.reshape([4])?, x)
    })?;
    device.timestamp(times, 0)?;
    device.replay(frame)?;
    device.replay_with(frame, &[Change::params(0, &Params(10u32))])?;
    device.timestamp(times, 1)?;
    let fence = device.submit();
    fence.wait_timeout(Duration::from_secs(60))?;
    pollster::block_on(fence.into_future())?;
    assert!(fence.poll()?);
    let (mut numbers, mut nanos) = ([0; 4], [0; 2]);
    device.read(x, &mut numbers)?;
    device.read_timestamps(times, 0, &mut nanos)?;
    assert!(numbers == [30, 60, 90, 120] && nanos[0] <= nanos[1]);

    device.free(frame)?;
    device.free(x)?;
    assert_eq!(device.fill(x, 0), Err(DeviceError::StaleHandle(Resource::Tensor)));
    assert!(device.live_tensors().all(|tensor| tensor.label.as_str() == "y"));
    assert!(device.pool_stats().used < device.pool_stats().peak);
    assert!(matches!(device.compile("fn"), Err(Error::Compile(_))));
    Ok(())
}

#[test]
fn planned_memory_ops_and_models() -> Result<()> {
    let device = open()?;
    let mut tensors = [Planned::new(8, 0..=0), Planned::new(8, 0..=1)];
    let arena = device.tensor::<u8>([plan(&mut tensors, device.alignment())?])?;
    let (x, y) = (arena.place::<f32>(tensors[0].offset(), [2])?, arena.place(tensors[1].offset(), [2])?);
    device.write(x, &[1.0, 2.0])?;
    let weights = device.tensor_static(&[1.0f32, -1.0, 2.0, -2.0])?.reshape([2, 2])?;
    MatMul::load(&device)?.run(&device.encoder(), x, weights, None, y)?;
    Activate::load(&device, Activation::Relu)?.run(&device.encoder(), y, y.in_place())?;
    assert_eq!(device.to_vec(y)?, [5.0, 0.0]);

    let (mut builder, unit) = (Builder::new(), Quantisation::new(1.0, 0));
    let input = builder.input(ElementType::I8, &[1, 2], unit)?;
    let filters = Filters::new(&[2, 2], &[1, 2, 3, -4], &[1.0]).bias(&[10, 0]);
    let output = builder.fully_connected(input, &filters, Fused::None, unit)?;
    let network = Network::load(&device, &builder.finish(&[output])?)?;
    device.write(network.input::<i8>(0)?, &[5, 6])?;
    network.run(&device.encoder())?;
    assert_eq!(device.to_vec(network.output::<i8>(0)?)?, [27, -9]);
    assert!(tflite::import(b"no model", &tflite::Options::new().reuse_input(true)).is_err());
    Ok(())
}

#[test]
fn a_package_on_static_memory() -> Result<()> {
    use kernlet_core::{Config, Device, Tables};
    use kernlet_soft::{FixedPoint, Options, Software};

    let options = compiler::Options::new().entry("scale").define_type("T", "f32").set("bias", 1);
    let compiled = compiler::compile(Source::wgsl(SCALE), &options.forms(&[FormKind::FixedBytecode]))?;

    let tables: &mut Tables<Software<FixedPoint>, 4, 2, 8> = Box::leak(Box::new(Tables::new()));
    let (pool, scratch) = (vec![0; 256].leak(), vec![0; 256].leak());
    let backend = Software::borrowing(FixedPoint::default(), pool, scratch, Options::new());
    let device = Device::new(backend, tables, &Config::DEFAULT)?;
    let scale = device.load(&Package::parse(compiled.bytes())?)?;
    let (x, y) = (device.tensor::<Fixed>([1])?, device.tensor::<f32>([1])?);
    device.lease(x)?[0] = Fixed::from_f64(1.5);
    device.run(scale, (x, y, Params(0.5f32)), Grid::cover(1))?;
    device.finish()?;
    let mut result = [0.0];
    device.try_read(y, &mut result)?;
    assert_eq!(result, [1.75]);
    Ok(())
}

//! A model's memory is known ahead and exact, its input survives a run, and its work comes in slices.

use kernlet::ops::int8::{Builder, Filters, Fused, Model, Network, Quantisation, Window};
use kernlet::soft::{Float, Software};
use kernlet::tflite::{Options, import};
use kernlet::{Device, DeviceError, ElementType};

use crate::cases::Case;
use crate::common::{Target, on_every_target};
use crate::exact::recorded;
use crate::rig::{infer, on_every_device};

fn sample(reuse_input: bool) -> (Model, Case, Vec<u8>) {
    let (case, expected) = recorded("network").swap_remove(1);
    (import(&case.model, &Options::new().reuse_input(reuse_input)).unwrap(), case, expected)
}

fn floats(bytes: &[u8]) -> Vec<f32> {
    bytemuck::pod_collect_to_vec(bytes)
}

on_every_target!(the_stated_pool_works_and_a_smaller_one_names_it);

fn the_stated_pool_works_and_a_smaller_one_names_it(target: &Target) {
    let (model, case, expected) = sample(true);
    for model in [model.clone(), model.leak()] {
        let least = model.pool_bytes(&target.open()).unwrap();
        let device = target.open_with(|options| options.pool = least);
        assert_eq!(infer(&device, &Network::load(&device, &model).unwrap(), &case.input), expected);
        assert_eq!(device.pool_stats().used, least);

        let sizes =
            if target.is_gpu() { vec![least - 1, least / 2] } else { (4..least).step_by(7).collect() };
        for pool in sizes.into_iter().chain([least - 1]) {
            let device = target.open_with(|options| (options.pool, options.threads) = (pool, Some(1)));
            let error = Network::load(&device, &model).unwrap_err();
            assert!(
                matches!(error, DeviceError::OutOfMemory { asked, .. } if asked == least),
                "{pool}: {error}"
            );
            assert_eq!(device.live_tensors().count(), 0);
        }
    }
}

#[test]
fn static_weights_take_none_of_a_software_pool() {
    let (device, model) = (Target::named("soft").open(), sample(true).0);
    assert_eq!(model.pool_bytes(&device), Ok(model.activation_bytes() + model.weight_bytes()));
    assert_eq!(model.clone().leak().pool_bytes(&device), Ok(model.activation_bytes()));
    assert!(model.activation_bytes() < sample(false).0.activation_bytes());
}

#[test]
fn a_load_that_fails_late_takes_nothing() {
    let device = Target::named("soft").open_with(|options| options.capacities.objects = 3);
    let error = Network::load(&device, &sample(false).0).unwrap_err();
    assert!(matches!(error, DeviceError::Full { capacity: 3, .. }), "{error}");
    assert_eq!(device.live_tensors().count(), 0);
    (0..3).for_each(|_| _ = device.record(|_| Ok::<(), DeviceError>(())).unwrap());
}

on_every_device!(an_input_that_is_written_once_serves_every_run, a_reused_input_is_fed_for_every_run);

/// Leaves no zeros in the bytes that the next tensors take.
fn soil(device: &Device) {
    let all = device.tensor::<u8>([device.pool_stats().largest_gap.min(1 << 20)]).unwrap();
    device.fill(all, 0xa5).and(device.free(all)).unwrap();
}

fn an_input_that_is_written_once_serves_every_run(device: &Device) {
    let (model, case, expected) = sample(false);
    soil(device);
    let network = Network::load(device, &model).unwrap();
    let (input, output) = (network.input::<f32>(0).unwrap(), network.output::<f32>(0).unwrap());
    let bundle = device.record(|encoder| network.run(encoder)).unwrap();
    device.write(input, &floats(&case.input)).unwrap();
    for round in 0..4 {
        device.fill(output, -1.0).unwrap();
        if round % 2 == 0 { network.run(&device.encoder()) } else { device.replay(bundle) }.unwrap();
        assert_eq!(device.to_vec(output).unwrap(), floats(&expected[..20]));
    }
    assert_eq!(device.to_vec(input).unwrap(), floats(&case.input));
}

fn a_reused_input_is_fed_for_every_run(device: &Device) {
    let (model, case, expected) = sample(true);
    soil(device);
    let network = Network::load(device, &model).unwrap();
    let error = network.run(&device.encoder()).unwrap_err();
    assert!(error.to_string().contains("overwrites its input"), "{error}");

    let (input, frame) =
        (network.input::<f32>(0).unwrap(), device.tensor_from(&floats(&case.input)).unwrap());
    let bundle =
        device.record(|encoder| network.feed_and_run(encoder, || encoder.copy(frame, input))).unwrap();
    for _ in 0..2 {
        device.replay(bundle).unwrap();
        assert_eq!(device.to_vec(network.output::<f32>(0).unwrap()).unwrap(), floats(&expected[..20]));
    }
}

/// With no waiter thread, its work advances only inside polls, a short slice at a time.
fn polled_device() -> kernlet_core::Device<Software<Float>> {
    let mut options = kernlet::soft::Options::new();
    (options.slice, options.threads) = (100, 1);
    let backend = Software::new(Float, 1 << 20, options).unwrap();
    kernlet_core::Device::with_capacities(backend, &Default::default(), &Default::default()).unwrap()
}

#[test]
fn a_large_layer_takes_many_slices() {
    let (mut builder, unit) = (Builder::new(), Quantisation::new(1.0, 0));
    let x = builder.input(ElementType::I8, &[1, 128, 128, 16], unit).unwrap();
    let filters = Filters::new(&[16, 5, 5, 16], &[1; 6400], &[0.001]);
    let y = builder.conv(x, &filters, Window::SAME, Fused::None, unit).unwrap();
    let (device, model) = (polled_device(), builder.finish(&[y]).unwrap());
    let network = Network::load(&device, &model).unwrap();
    device.finish().and_then(|()| network.run(&device.encoder())).unwrap();
    let fence = device.submit();
    let polls = (1..).find(|_| fence.poll().unwrap()).unwrap();
    assert!(polls > 4, "{polls} polls");
}

#[test]
fn work_comes_in_slices_and_a_cancelled_network_can_be_reset() {
    let device = polled_device();
    let (model, case, expected) = sample(false);
    let network = Network::load(&device, &model).unwrap();
    let (input, output) = (network.input::<f32>(0).unwrap(), network.output::<f32>(0).unwrap());
    let start = || {
        device.write(input, &floats(&case.input)).and(network.run(&device.encoder())).unwrap();
        device.submit()
    };

    let fence = start();
    assert!(!fence.poll().unwrap());
    device.cancel();
    assert_eq!(fence.wait(), Err(DeviceError::Cancelled));
    assert!(matches!(device.to_vec(output), Err(DeviceError::Poisoned)));

    network.reset(&device.encoder()).unwrap();
    let fence = start();
    let polls = (1..).find(|_| fence.poll().unwrap()).unwrap();
    // Vector bodies make a layer this small in one piece.
    assert!(polls >= model.layers().len(), "{polls} polls");
    assert_eq!(device.to_vec(output).unwrap(), floats(&expected[..20]));
}

#[test]
fn the_wrong_input_is_named() {
    let device = Target::named("soft").open();
    let network = Network::load(&device, &sample(false).0).unwrap();
    assert_eq!(network.input::<i8>(0).unwrap_err().to_string(), "the elements are i8, but must be f32");
    assert!(matches!(network.output::<i8>(2), Err(DeviceError::OutOfBounds { start: 2, len: 2, .. })));
}

#[test]
fn a_layer_that_runs_past_its_budget_is_named() {
    let mut options = kernlet::soft::Options::new();
    (options.interpret, options.max_steps) = (true, 1);
    let backend = Software::new(Float, 1 << 20, options).unwrap();
    let device = Device::new(backend, &kernlet::Options::default()).unwrap();
    let model = import(&recorded("conv")[0].0.model, &Options::new()).unwrap();
    let network = Network::load(&device, &model).unwrap();
    let error = network.run(&device.encoder()).and_then(|()| device.finish()).unwrap_err();
    assert!(error.to_string().contains("`int8_conv`"), "{error}");
}

//! Models that the caller drives: with no device at all, and on one without blocking.

use kernlet::ops::int8::{Model, Network, Runner};
use kernlet::tflite::{Options, import};
use kernlet::{Device, DeviceError};

use crate::bands::chain;
use crate::cases::FAMILIES;
use crate::common::Target;
use crate::exact::recorded;
use crate::rig::{byte_len, infer, on_every_device};

fn feed(runner: &mut Runner<'_>, model: &Model, mut bytes: &[u8]) {
    for (n, port) in model.inputs().iter().enumerate() {
        runner.input_bytes(n).unwrap().copy_from_slice(bytes.split_off(..byte_len(port)).unwrap());
    }
}

fn outputs(runner: &Runner<'_>, model: &Model) -> Vec<u8> {
    (0..model.outputs().len()).flat_map(|n| runner.output_bytes(n).unwrap().to_vec()).collect()
}

#[test]
fn a_runner_gives_tflite_micros_bytes_with_or_without_scratch_memory() {
    let mut scratch = vec![0; 1 << 18];
    for (n, (case, expected)) in FAMILIES.iter().flat_map(|(family, _)| recorded(family)).enumerate() {
        let model = import(&case.model, &Options::new().reuse_input(n % 2 == 0)).unwrap();
        let mut arena = vec![!0; model.activation_bytes() / 4];
        let mut runner = Runner::new(&model, &mut arena, &mut scratch[..(n % 3 % 2) << 18]).unwrap();
        feed(&mut runner, &model, &case.input);
        pollster::block_on(runner.run_async(1)).unwrap();
        assert_eq!(outputs(&runner, &model), expected, "{}", case.name);
    }
}

#[test]
fn runners_take_turns_in_slices() {
    let (device, cases) = (Target::named("soft").open(), [chain(1, None).unwrap(), chain(2, None).unwrap()]);
    let mut arenas = cases.each_ref().map(|(model, _)| vec![0; model.activation_bytes() / 4]);
    let mut runners = Vec::new();
    for ((model, input), arena) in cases.iter().zip(&mut arenas) {
        runners.push((Runner::new(model, arena, &mut []).unwrap(), 0, false));
        feed(&mut runners.last_mut().unwrap().0, model, input);
    }
    while runners.iter().any(|&(.., is_done)| !is_done) {
        for (runner, steps, is_done) in runners.iter_mut().filter(|runner| !runner.2) {
            (*is_done, *steps) = (runner.step(100).unwrap(), *steps + 1);
        }
    }
    for ((model, input), (runner, steps, _)) in cases.iter().zip(&runners) {
        assert!(*steps > model.layers().len(), "no layer was cut into slices");
        assert_eq!(outputs(runner, model), infer(&device, &Network::load(&device, model).unwrap(), input));
    }
}

#[test]
fn a_runner_refuses_what_would_give_a_wrong_answer() {
    let (model, input) = chain(1, None).unwrap();
    let (asked, why) = (model.activation_bytes(), |error: DeviceError| error.to_string());
    let mut arena = vec![0; asked / 4];
    let error = Runner::new(&model, &mut arena[1..], &mut []).unwrap_err();
    assert_eq!(error, DeviceError::OutOfMemory { asked, free: asked - 4, largest_gap: asked - 4 });

    let mut runner = Runner::new(&model, &mut arena, &mut []).unwrap();
    assert!(
        matches!(runner.input::<f32>(0), Err(DeviceError::WrongElement { .. }))
            && runner.input::<i8>(1).is_err()
    );
    assert!(why(runner.output::<i8>(0).unwrap_err()).contains("finished inference"));
    feed(&mut runner, &model, &input);
    assert_eq!(runner.step(1), Ok(false));
    assert!(why(runner.input::<i8>(0).unwrap_err()).contains("under way") && runner.output::<i8>(0).is_err());
    runner.run().unwrap();
    let first = outputs(&runner, &model);
    assert!(why(runner.run().unwrap_err()).contains("overwrites its inputs"));

    feed(&mut runner, &model, &input);
    assert_eq!(runner.step(1), Ok(false));
    runner.reset().unwrap();
    feed(&mut runner, &model, &input);
    runner.run().unwrap();
    assert_eq!(outputs(&runner, &model), first);
}

on_every_device!(an_awaited_inference_gives_the_same_bytes);

fn an_awaited_inference_gives_the_same_bytes(device: &Device) {
    let (model, input) = chain(3, None).unwrap();
    let network = Network::load(device, &model).unwrap();
    let inference = network.start(device, || device.write(network.input_bytes(0)?, &input)).unwrap();
    pollster::block_on(inference.finish()).unwrap();
    assert_eq!(device.to_vec(network.output_bytes(0).unwrap()).unwrap(), infer(device, &network, &input));
}

#[test]
fn inferences_share_a_queue_with_room_for_one_layer() {
    let (model, input) = chain(3, None).unwrap();
    let open = |commands| Target::named("soft").open_with(|options| options.capacities.commands = commands);
    let device = open(model.command_slots());
    let networks = [(); 2].map(|()| Network::load(&device, &model).unwrap());
    let mut inferences = networks
        .each_ref()
        .map(|network| network.start(&device, || device.write(network.input_bytes(0)?, &input)).unwrap());
    while inferences.each_mut().map(|inference| inference.poll().unwrap()) != [true; 2] {}
    let got = networks.each_ref().map(|network| device.to_vec(network.output_bytes(0).unwrap()).unwrap());
    assert_eq!(got, [(); 2].map(|()| infer(&device, &networks[0], &input)));

    let device = open(model.command_slots() - 1);
    let network = Network::load(&device, &model).unwrap();
    let outcome = pollster::block_on(network.start(&device, || Ok(())).unwrap().finish());
    assert!(matches!(outcome, Err(DeviceError::Full { .. })), "{outcome:?}");
}

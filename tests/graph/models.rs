//! Graphs as models, which is how firmware runs them.

use kernlet::Device;
use kernlet::graph::{Element, Graph, ModelOptions, UserKernel};
use kernlet::ops::int8::{Layer, Model, Network};

use crate::common::{self, on_targets};
use crate::generator::generate;
use crate::programs::{Bytes, RUNNING_SUM, evaluate, with_kernel, with_plain_zeros};

on_targets!(random_models_give_what_the_evaluator_gives: vulkan, gles, soft, fixed);
on_targets!(a_model_runs_a_users_kernel: vulkan, gles, soft, fixed);
on_targets!(states_that_swap_or_are_outputs_keep_their_old_values: vulkan, soft);

/// The outputs of each run. The network is then reset, and must give them again.
fn run(device: &Device, model: &Model, runs: &[Bytes]) -> Vec<Bytes> {
    let network = Network::load(device, model).unwrap();
    let once = |inputs: &Bytes| -> Bytes {
        let feed = || (0..inputs.len()).try_for_each(|n| device.write(network.input_bytes(n)?, &inputs[n]));
        network.feed_and_run(&device.encoder(), feed).unwrap();
        (0..model.outputs().len()).map(|n| device.to_vec(network.output_bytes(n).unwrap()).unwrap()).collect()
    };
    let outputs: Vec<Bytes> = runs.iter().map(once).collect();
    network.reset(&device.encoder()).unwrap();
    assert_eq!(once(&runs[0]), outputs[0], "after a reset");
    network.free(device).unwrap();
    outputs
}

fn names(model: &Model) -> Vec<&'static str> {
    model.layers().iter().map(Layer::name).collect()
}

fn random_models_give_what_the_evaluator_gives(target: &common::Target) {
    // The portable board aligns bindings to 256 bytes.
    let device = target
        .open_with(|options| options.board = (target.name == "vulkan").then_some(kernlet::Board::PORTABLE));
    for seed in 0..common::setting("KERNLET_RANDOM_COUNT", if target.name == "soft" { 24 } else { 6 }) {
        let (graph, runs) = generate(seed);
        let options = ModelOptions::new().reuse_input(seed % 2 == 0);
        let model = graph.model(&device.fraction_bits().into_iter().fold(options, ModelOptions::fixed_point));
        let got = with_plain_zeros(&graph, run(&device, &model.unwrap(), &runs));
        assert_eq!(got, evaluate(&graph, &runs), "seed {seed}");
    }
}

fn a_model_runs_a_users_kernel(target: &common::Target) {
    let model =
        with_kernel(&UserKernel::new(RUNNING_SUM, [1; 3]).params(&[7])).model(&ModelOptions::new()).unwrap();
    assert_eq!(names(&model), ["map", "kernel", "map"]);
    let outputs = run(&target.open(), &model, &[vec![vec![1, 2, 3]]]);
    assert_eq!(outputs[0][0], bytemuck::cast_slice::<i16, u8>(&[640, 600, 0]));

    let error = with_kernel(&UserKernel::new(RUNNING_SUM, [1; 3])).model(&ModelOptions::new()).unwrap_err();
    assert_eq!(error.to_string(), "running sum: the kernel takes 4 bytes of parameters, not 0");
}

fn states_that_swap_or_are_outputs_keep_their_old_values(target: &common::Target) {
    let mut graph = Graph::new();
    let [a, b] = [[1u8, 2, 3], [9, 9, 9]].map(|first| {
        let first = graph.constant_from(&[3], &first).unwrap();
        graph.state(first).unwrap()
    });
    graph.update(a, b).and(graph.update(b, a)).and(graph.output("a", a)).unwrap();
    let outputs = run(&target.open(), &graph.model(&ModelOptions::new()).unwrap(), &[vec![], vec![], vec![]]);
    assert_eq!(outputs, [[[1, 2, 3]], [[9, 9, 9]], [[1, 2, 3]]]);
}

/// The last four samples, of which each run brings one. It gives their halves.
fn stream() -> Graph {
    let mut graph = Graph::new();
    let (x, zeros) =
        (graph.input("x", Element::F32, &[1]).unwrap(), graph.constant_from(&[3], &[0f32; 3]).unwrap());
    let past = graph.state(zeros).unwrap();
    let window = graph.map(Element::F32, &[4], |at| at[0].lt(3).select(past.at(at), x.at(at))).unwrap();
    let next = graph.map(Element::F32, &[3], |at| window.at(&[&at[0] + 1])).unwrap();
    let halves = graph.map(Element::F32, &[4], |at| window.at(at) * 0.5).unwrap();
    graph.update(past, next).and(graph.output("halves", halves)).unwrap();
    graph
}

#[test]
fn a_state_that_is_no_longer_read_is_written_with_no_copy() {
    let model = stream().model(&ModelOptions::new().reuse_input(true)).unwrap();
    assert_eq!((names(&model), model.activation_bytes()), (vec!["map"; 3], 4 * (3 + 4 + 4)));
}

#[test]
fn the_stated_memory_suffices_and_a_short_table_is_named() {
    let (graph, runs) = (stream(), [vec![2f32.to_le_bytes().to_vec()], vec![4f32.to_le_bytes().to_vec()]]);
    let model = graph.model(&ModelOptions::new()).unwrap();
    let soft = common::Target::named("soft");
    let device = soft.open_with(|options| {
        options.pool = model.pool_bytes(&soft.open()).unwrap();
        (options.capacities.objects, options.capacities.commands) =
            (model.kernel_count(), model.command_slots());
    });
    assert_eq!(run(&device, &model, &runs), evaluate(&graph, &runs));
    let error = Network::load_in(&device, &model, [None; 2]).unwrap_err();
    assert_eq!(error.to_string(), "the length of the table of kernels is 2, but must be 3");
}

#[test]
fn a_fixed_point_device_refuses_floats_that_were_meant_for_another_arithmetic() {
    let device = common::Target::named("fixed").open();
    for options in [ModelOptions::new(), ModelOptions::new().fixed_point(20)] {
        let error = Network::load(&device, &stream().model(&options).unwrap()).unwrap_err();
        assert!(error.to_string().contains("`fixed_point`"), "{error}");
        assert_eq!(device.live_tensors().count(), 0);
    }
    let error = stream().model(&ModelOptions::new().fixed_point(25)).unwrap_err();
    assert_eq!(error.cause(), "fixed point takes 8 to 24 fraction bits, not 25");
}

//! Compiled graphs on devices.

use kernlet::graph::{Element, Expr, Graph, Reduction, Target, UserKernel};
use kernlet::ops::program::Session;
use kernlet::{Board, Device};

use crate::common::{self, on_targets};
use crate::generator::generate;

on_targets!(random_graphs_give_what_the_evaluator_gives: vulkan, gles, soft, fixed);
on_targets!(float_functions_are_close_to_the_hosts: vulkan, gles, soft, fixed);
on_targets!(long_reductions_are_whole: vulkan, gles, soft, fixed);
on_targets!(a_users_kernel_runs_between_maps: vulkan, gles, soft, fixed);

pub type Bytes = Vec<Vec<u8>>;

/// The outputs of each run. The session is then reset, and must give them again.
pub fn run(device: &Device, graph: &Graph, target: &Target, runs: &[Bytes]) -> Vec<Bytes> {
    let compiled = graph.compile(target).unwrap();
    let session = Session::load(device, &compiled.program()).unwrap();
    let once = |inputs: &Bytes| -> Bytes {
        for (n, bytes) in inputs.iter().enumerate() {
            device.write(session.input_bytes(n).unwrap(), bytes).unwrap();
        }
        session.run(&device.encoder()).unwrap();
        (0..graph.outputs().len()).map(|n| device.to_vec(session.output_bytes(n).unwrap()).unwrap()).collect()
    };
    let outputs: Vec<Bytes> = runs.iter().map(once).collect();
    session.reset(&device.encoder()).unwrap();
    assert_eq!(once(&runs[0]), outputs[0], "after a reset");
    session.free(device).unwrap();
    outputs
}

pub fn evaluate(graph: &Graph, runs: &[Bytes]) -> Vec<Bytes> {
    let mut evaluator = graph.evaluator();
    runs.iter()
        .map(|inputs| evaluator.run(&inputs.iter().map(Vec::as_slice).collect::<Vec<_>>()).unwrap())
        .collect()
}

/// Makes each -0 a 0. WGSL lets a driver ignore that sign, and Mesa turns `f32(-n)` into `-f32(n)`.
pub fn with_plain_zeros(graph: &Graph, mut runs: Vec<Bytes>) -> Vec<Bytes> {
    for (bytes, (_, output)) in runs.iter_mut().flat_map(|run| run.iter_mut().zip(graph.outputs())) {
        for number in bytes.chunks_mut(output.element().size()) {
            if matches!(
                (output.element(), &*number),
                (Element::F16, [0, 0x80]) | (Element::F32, [0, 0, 0, 0x80])
            ) {
                number.fill(0);
            }
        }
    }
    runs
}

pub fn floats(bytes: &[u8]) -> Vec<f32> {
    bytemuck::pod_collect_to_vec(bytes)
}

fn random_graphs_give_what_the_evaluator_gives(target: &common::Target) {
    let device = target.open();
    for seed in 0..common::setting("KERNLET_RANDOM_COUNT", 24) {
        let (graph, runs) = generate(seed);
        // The portable board aligns bindings to 256 bytes.
        let target = if seed % 8 == 0 { Target::board(Board::PORTABLE) } else { Target::device(&device) };
        let got = with_plain_zeros(&graph, run(&device, &graph, &target, &runs));
        assert_eq!(got, evaluate(&graph, &runs), "seed {seed}");
    }
}

fn float_functions_are_close_to_the_hosts(target: &common::Target) {
    type Function = (fn(&Expr) -> Expr, fn(f32) -> f32);
    let functions: [Function; 10] = [
        (Expr::exp, f32::exp),
        (Expr::sin, f32::sin),
        (Expr::cos, f32::cos),
        (Expr::ceil, f32::ceil),
        (Expr::round_ties_even, f32::round_ties_even),
        (|x| (x * 100).tanh(), |x| (x * 100.0).tanh()),
        (|x| x.abs().sqrt().ln(), |x| x.abs().sqrt().ln()),
        (|x| x.abs().powf(x), |x| x.abs().powf(x)),
        (|x| x.atan2(-x % 0.7), |x| x.atan2(-x % 0.7)),
        (|x| (x.to_bits() ^ 1u32 << 31).bits_to_f32().min(f32::INFINITY), |x| -x),
    ];
    let (device, mut graph, inputs) = (target.open(), Graph::new(), [-2.5f32, -0.01, 0.3, 1.5, 3.0]);
    let x = graph.input("x", Element::F32, &[inputs.len()]).unwrap();
    for (function, _) in functions {
        let y = graph.map(Element::F32, x.shape(), |at| function(&x.at(at))).unwrap();
        graph.output("y", y).unwrap();
    }
    let runs = [vec![bytemuck::cast_slice(&inputs).to_vec()]];
    for outputs in [run(&device, &graph, &Target::device(&device), &runs), evaluate(&graph, &runs)] {
        for (n, ((_, function), bytes)) in functions.iter().zip(&outputs[0]).enumerate() {
            for (got, wanted) in floats(bytes).into_iter().zip(inputs.map(function)) {
                assert!(
                    (got - wanted).abs() <= 1e-3 * wanted.abs().max(1.0),
                    "function {n}: {got}, not {wanted}"
                );
            }
        }
    }
}

fn long_reductions_are_whole(target: &common::Target) {
    let (device, mut graph) = (target.open(), Graph::new());
    let x = graph.input("x", Element::U8, &[70_001, 4]).unwrap();
    let means = graph.map(Element::U8, &[4], |at| {
        Expr::reduce(Reduction::Sum, &[70_001], |row| x.at(&[&row[0], &at[0]])) / 70_001
    });
    graph.output("means", means.unwrap()).unwrap();
    let runs = [vec![[100, 101, 102, 255].repeat(70_001)]];
    assert_eq!(run(&device, &graph, &Target::device(&device), &runs), [[[100, 101, 102, 255]]]);
}

pub const RUNNING_SUM: &str = "
    @group(0) @binding(0) var<storage> x: array<i32>;
    @group(0) @binding(1) var<storage> weights: array<i32>;
    @group(0) @binding(2) var<storage, read_write> sums: array<i32>;
    @group(0) @binding(3) var<storage, read_write> total: i32;
    var<immediate> start: i32;
    @compute @workgroup_size(1) fn main() {
        total = start;
        for (var n = 0u; n < arrayLength(&x); n++) { total += x[n] * weights[n]; sums[n] = total; }
    }";

pub fn with_kernel(kernel: &UserKernel) -> Graph {
    let mut graph = Graph::new();
    let x = graph.input("x", Element::I8, &[3]).unwrap();
    let doubled = graph.map(Element::I32, &[3], |at| x.at(at) * 2).unwrap();
    let weights = graph.constant_from(&[3], &[1, 10, 100]).unwrap();
    graph.set_label("running sum");
    let results =
        graph.kernel(kernel, &[doubled, weights], &[(Element::I32, &[3]), (Element::I32, &[])]).unwrap();
    let left = graph.map(Element::I16, &[3], |at| results[1].at(at) - results[0].at(at)).unwrap();
    graph.output("left", left).unwrap();
    graph
}

fn a_users_kernel_runs_between_maps(target: &common::Target) {
    let (device, graph) = (target.open(), with_kernel(&UserKernel::new(RUNNING_SUM, [1; 3]).params(&[7])));
    for target in [Target::device(&device), Target::board(Board::PORTABLE)] {
        let outputs = run(&device, &graph, &target, &[vec![vec![1, 2, 3]]]);
        assert_eq!(outputs[0][0], bytemuck::cast_slice::<i16, u8>(&[640, 600, 0]));
    }
}

#[test]
fn a_kernel_that_does_not_suit_its_operands_is_refused() {
    let kernel = |from: &str, to: &str| UserKernel::new(RUNNING_SUM.replace(from, to), [1; 3]).params(&[7]);
    for (kernel, words) in [
        (kernel(" * weights[n]", ""), "must use 4 storage buffers"),
        (UserKernel::new(RUNNING_SUM, [1; 3]), "4 bytes of parameters, not 0"),
        (kernel("total = start", "total = nothing"), "nothing"),
    ] {
        let error = with_kernel(&kernel).compile(&Target::board(Board::PORTABLE)).unwrap_err();
        assert!(error.node() == "running sum" && error.cause().contains(words), "{error}");
    }
}

#[test]
fn a_chain_of_maps_is_one_step_in_the_memory_of_its_ends() {
    let mut graph = Graph::new();
    let mut x = graph.input("x", Element::F32, &[1024]).unwrap();
    for n in 0..100 {
        x = graph.map(Element::F32, &[1024], |at| (x.at(at) + n).sin()).unwrap();
    }
    graph.output("y", x).unwrap();
    let compiled = graph.compile(&Target::board(Board::PORTABLE)).unwrap();
    assert_eq!((compiled.program().steps().len(), compiled.program().arena_bytes()), (1, 8192));
    assert_eq!(compiled.bytes(), graph.compile(&Target::board(Board::PORTABLE)).unwrap().bytes());
}

//! What the planner saves, on graphs whose least memory can be worked out by hand.

use kernlet::Board;
use kernlet::graph::{Element, Expr, Graph, Reduction, Target, Value};

use crate::common::{self, on_targets};
use crate::programs::{evaluate, run};

on_targets!(constants_beyond_one_binding_are_bound_in_parts: vulkan, gles, soft, fixed);

/// The steps and the arena on a board that aligns to 8 bytes. Its outputs must be the evaluator's.
fn cost(graph: &Graph) -> (usize, usize) {
    let (target, mut rng) = (Target::board(Board::named("microbit").unwrap()), fastrand::Rng::with_seed(1));
    let mut bytes =
        |(_, x): &(String, Value)| (0..x.len() * x.element().size()).map(|_| rng.u8(..9)).collect();
    let runs: Vec<_> = (0..3).map(|_| graph.inputs().iter().map(&mut bytes).collect()).collect();
    assert_eq!(run(&common::Target::named("soft").open(), graph, &target, &runs), evaluate(graph, &runs));
    let compiled = graph.compile(&target).unwrap();
    (compiled.program().steps().len(), compiled.program().arena_bytes())
}

/// A layer that cannot join its neighbours, nor work in place.
fn mix(graph: &mut Graph, x: Value, shape: &[usize]) -> Value {
    let sum = |at: &[Expr]| Expr::reduce(Reduction::Sum, &[2], |k| x.at_index(&at[at.len() - 1] + &k[0]));
    graph.map(x.element(), shape, sum).unwrap()
}

fn joined(graph: &mut Graph, parts: &[Value], axis: usize) -> Value {
    let mut shape = parts[0].shape().to_vec();
    shape[axis] = parts.iter().map(|part| part.shape()[axis]).sum();
    graph.map(parts[0].element(), &shape, |at| crate::generator::concatenation(parts, axis, at)).unwrap()
}

#[test]
fn a_map_overwrites_an_operand_that_dies_and_inputs_may_be_reused() {
    let mut graph = Graph::new();
    let x = graph.input("x", Element::I8, &[64]).unwrap();
    let a = mix(&mut graph, x, &[64]);
    let greatest = graph.map(Element::I8, &[], |_| Expr::reduce(Reduction::Max, &[64], |k| a.at(k))).unwrap();
    let y = graph.map(Element::U8, &[64], |at| greatest.at(at) - a.at(at)).unwrap();
    graph.output("y", y).unwrap();
    assert_eq!(cost(&graph), (3, 64 + 64 + 8));
    graph.reuse_inputs(true);
    assert_eq!(cost(&graph), (3, 64 + 64));
}

#[test]
fn a_concatenation_is_where_its_inputs_are_written() {
    // Only whole words that lie end to end can be written in place.
    for (element, columns, axis, steps) in
        [(Element::I8, 8, 1, 3), (Element::F16, 4, 1, 3), (Element::I8, 7, 1, 4), (Element::I8, 8, 2, 4)]
    {
        let mut graph = Graph::new();
        let x = graph.input("x", element, &[8]).unwrap();
        let rows = if axis == 1 { [3, 2, 1] } else { [2; 3] };
        let parts = rows.map(|rows| mix(&mut graph, x, &[1, rows, columns]));
        let y = joined(&mut graph, &parts, axis);
        graph.output("y", y).unwrap();
        let (got, arena) = cost(&graph);
        assert_eq!(got, steps, "{element:?}, {columns} columns, axis {axis}");
        assert!(steps > 3 || arena == 8 * element.size() + 48, "{arena}");
    }
}

#[test]
fn a_streaming_window_copies_only_its_old_samples_and_updates_its_state_in_place() {
    let mut graph = Graph::new();
    let (x, zeros) =
        (graph.input("x", Element::I8, &[8]).unwrap(), graph.constant_from(&[24], &[0i8; 24]).unwrap());
    let (state, new) = (graph.state(zeros).unwrap(), mix(&mut graph, x, &[8]));
    let window = joined(&mut graph, &[state, new], 0);
    let (y, next) =
        (mix(&mut graph, window, &[32]), graph.map(Element::I8, &[24], |at| window.at(&[&at[0] + 8])));
    graph.update(state, next.unwrap()).unwrap();
    graph.output("y", y).unwrap();
    assert_eq!(cost(&graph), (4, 8 + 24 + 32 + 32));
}

#[test]
fn a_state_that_is_read_after_its_next_value_is_made_keeps_the_old_one() {
    let mut graph = Graph::new();
    let (x, ones) =
        (graph.input("x", Element::I8, &[8]).unwrap(), graph.constant_from(&[8], &[1i8; 8]).unwrap());
    let (state, next) = (graph.state(ones).unwrap(), mix(&mut graph, x, &[8]));
    let y = graph.map(Element::I8, &[8], |at| next.at_index(-&at[0] + 7) - state.at(at)).unwrap();
    graph.update(state, next).unwrap();
    graph.output("y", y).unwrap();
    assert_eq!(cost(&graph), (3, 32));
}

#[test]
fn equal_constants_are_stored_once() {
    let mut graph = Graph::new();
    let x = graph.input("x", Element::U8, &[4]).unwrap();
    let tables = [7u8, 7, 8].map(|byte| graph.constant_from(&[256], &[byte; 256]).unwrap());
    let y =
        graph.map(Element::U8, &[4], |at| tables.iter().fold(x.at(at), |x, table| table.at_index(&x) + x));
    graph.output("y", y.unwrap()).unwrap();
    cost(&graph);
    let compiled = graph.compile(&Target::board(Board::named("microbit").unwrap())).unwrap();
    assert_eq!(compiled.program().constant_bytes(), 512);
}

fn constants_beyond_one_binding_are_bound_in_parts(target: &common::Target) {
    let (mut board, mut rng, mut graph) = (Board::PORTABLE, fastrand::Rng::with_seed(1), Graph::new());
    board.limits.storage_range = 4100;
    let device = target.open_with(|options| options.board = Some(board));
    let x = graph.input("x", Element::I32, &[64]).unwrap();
    for (element, bytes) in
        [(Element::I8, 9000), (Element::I16, 3000), (Element::I64, 8192), (Element::I32, 4000)]
    {
        let data: Vec<u8> = (0..bytes).map(|n| if n % 8 < 3 { rng.u8(..) } else { 0 }).collect();
        let table = graph.constant(element, &[bytes / element.size()], &data).unwrap();
        let bias = graph.constant_from(&[64], &[rng.i32(..); 64]).unwrap();
        let y = graph.map(Element::I32, &[64], |at| table.at_index(x.at(at) / element.size()) + bias.at(at));
        graph.output("y", y.unwrap()).unwrap();
    }
    let mut places = vec![0, 4088, 4095, 4096, 8191, 8192, 8999];
    places.resize_with(64, || rng.i32(0..9000));
    let runs = [vec![bytemuck::cast_slice(&places).to_vec()]];
    for target in [Target::device(&device), Target::board(board)] {
        assert_eq!(run(&device, &graph, &target, &runs), evaluate(&graph, &runs));
    }

    graph.input("large", Element::U8, &[5000]).unwrap();
    let error = graph.compile(&Target::board(board)).unwrap_err();
    assert!(error.cause().contains("activations") && error.cause().contains("4096"), "{error}");
}

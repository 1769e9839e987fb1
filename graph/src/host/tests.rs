//! Which steps a graph becomes on a host. The backends' tests compare their results with the evaluator's.

use kernlet_cpu::recipe::Loop;

use crate::formula::Op;
use crate::graph::Kind;
use crate::{Convolution, Element, Expr, Graph, Value};

/// The loop of each step.
fn loops(graph: &mut Graph, y: Value) -> Vec<Loop> {
    graph.output("y", y).unwrap();
    super::lower(graph, 8 << 20).unwrap();
    let call = |id: usize| match &graph.nodes[id].kind {
        Kind::Native(step) => Some(step.call),
        Kind::Map(_) => Some(Loop::Map),
        _ => None,
    };
    graph.order().into_iter().filter_map(call).collect()
}

fn padded(graph: &mut Graph, x: Value, sides: [[usize; 2]; 4], border: impl Into<Expr>) -> Value {
    let shape: Vec<_> =
        x.shape().iter().zip(sides).map(|(extent, side)| extent + side[0] + side[1]).collect();
    let y = graph.map(x.element(), &shape, |at| {
        let inner: Vec<_> = at.iter().zip(sides).map(|(at, side)| at - side[0]).collect();
        let axes = inner.iter().zip(x.shape());
        axes.fold(Expr::from(true), |all, (at, &extent)| all & at.ge(0) & at.lt(extent))
            .select(x.at(&inner), border)
    });
    y.unwrap()
}

#[test]
fn a_pad_a_bias_a_padded_residual_and_an_activation_join_their_convolution() {
    let activations: [fn(Expr) -> Expr; 5] = [
        |x| x.clamp(0, 6),
        |x| x.hard_swish(),
        |x| x.ge(0).select(&x, &x * 0.25),
        |x| x.sigmoid(),
        |x| x.tanh(),
    ];
    for activation in activations {
        let mut graph = Graph::new();
        let x = graph.input("x", Element::F32, &[1, 5, 6, 3]).unwrap();
        let filters = graph.constant_from(&[3, 3, 3, 4], &[1f32; 108]).unwrap();
        let bias = graph.constant_from(&[4], &[1f32, 2.0, 3.0, 4.0]).unwrap();
        let wide = padded(&mut graph, x, [[0, 0], [2, 0], [1, 1], [0, 0]], 0);
        let deep = padded(&mut graph, x, [[0, 0], [0, 0], [0, 0], [0, 1]], 0);
        let sums = graph.convolve(wide, filters, &Convolution::default()).unwrap();
        let biased = graph.map(Element::F32, sums.shape(), |at| sums.at(at) + bias.at(at)).unwrap();
        let y = graph.map(Element::F32, sums.shape(), |at| activation(deep.at(at) + biased.at(at))).unwrap();
        assert_eq!(loops(&mut graph, y), [Loop::Float]);
    }
}

#[test]
fn a_sigmoid_that_gates_its_own_input_joins_the_convolution() {
    let mut graph = Graph::new();
    let x = graph.input("x", Element::F32, &[1, 2, 2, 3]).unwrap();
    let filters = graph.input("filters", Element::F32, &[1, 1, 3, 2]).unwrap();
    let sums = graph.convolve(x, filters, &Convolution::default()).unwrap();
    let gate = graph.map(Element::F32, sums.shape(), |at| sums.at(at).sigmoid()).unwrap();
    let y = graph.map(Element::F32, sums.shape(), |at| sums.at(at) * gate.at(at)).unwrap();
    assert_eq!(loops(&mut graph, y), [Loop::FloatUnpacked]);
}

#[test]
fn only_a_border_of_the_zero_point_joins_a_quantised_convolution() {
    for (border, expected) in [(-3, &[Loop::Integer][..]), (0, &[Loop::Map, Loop::Integer])] {
        let mut graph = Graph::new();
        let x = graph.input("x", Element::I8, &[1, 4, 4, 2]).unwrap();
        let filters = graph.constant_from(&[2, 2, 2, 2], &[1i8; 16]).unwrap();
        let shifts = graph.constant_from(&[2], &[3, 4]).unwrap();
        let wide = padded(&mut graph, x, [[0, 0], [1, 0], [0, 1], [0, 0]], border);
        let sums =
            graph.convolve(wide, filters, &Convolution { input_zero: -3, ..Default::default() }).unwrap();
        let y = graph.map(Element::I8, sums.shape(), |at| {
            ((sums.at(at) + 7).high_product(1 << 30).rounding_shift(shifts.at(at)) + 5).clamp(-128, 127)
        });
        assert_eq!(loops(&mut graph, y.unwrap()), expected);
    }
}

#[test]
fn a_quantised_sum_has_a_loop_of_its_own() {
    let mut graph = Graph::new();
    let [a, b] = ["a", "b"].map(|name| graph.input(name, Element::U8, &[9]).unwrap());
    let y = graph.map(Element::U8, &[9], |at| {
        let sum = ((a.at(at) - 3) << 20).high_product(1 << 30)
            + (b.at(at) << 20).high_product(5 << 28).rounding_shift(1);
        sum.high_product(3 << 29).rounding_shift(19).clamp(0, 255)
    });
    assert_eq!(loops(&mut graph, y.unwrap()), [Loop::IntegerAdd]);
}

#[test]
fn a_chain_of_functions_of_a_byte_is_one_table() {
    let mut graph = Graph::new();
    let x = graph.input("x", Element::I8, &[256]).unwrap();
    let gate =
        graph.map(Element::U8, &[256], |at| ((x.at(at).to_f32() / 16).sigmoid() * 255).to_i32()).unwrap();
    let y = graph
        .map(Element::I8, &[256], |at| (x.at(at) * gate.at(at)).rounding_shift(7).clamp(-100, 127))
        .unwrap();
    graph.output("gated", y).unwrap();
    let every: Vec<u8> = (0..=255).collect();
    let expected = graph.evaluator().run(&[&every]).unwrap().remove(0);
    assert_eq!(loops(&mut graph, y), [Loop::Map]);
    let Kind::Map(formula) = &graph.nodes[y.node].kind else { unreachable!() };
    let [Op::Counter(_), Op::Load(_, Element::U8, 0), Op::Load(table, Element::I8, 1)] = formula.ops[..]
    else {
        panic!("{:?}", formula.ops)
    };
    assert_eq!(graph.constant_bytes(table), Some(&expected[..]));
}

#[test]
fn integer_products_stay_native_with_wide_inputs_and_with_filters_that_change() {
    use Loop::{Integer, IntegerPack, Map};
    for (input, expected) in
        [(Element::I16, &[Map, Integer, Map, Integer, Map][..]), (Element::I8, &[IntegerPack, Integer])]
    {
        let mut graph = Graph::new();
        let x = graph.input("x", input, &[1, 2, 2, 3]).unwrap();
        let filters = match input {
            Element::I8 => graph.input("filters", Element::I8, &[1, 1, 3, 2]),
            _ => graph.constant_from(&[1, 1, 3, 2], &[1i8; 6]),
        };
        let sums = graph.convolve(x, filters.unwrap(), &Convolution::default()).unwrap();
        assert_eq!(loops(&mut graph, sums), expected);
    }
}

//! The evaluator against plain Rust, which holds the simplifier and constant folding to the truth.

use fastrand::Rng;
use kernlet::graph::{Convolution, Element, Expr, Graph, Reduction};

/// A random expression of the coordinates `at`, and its value at each of `places`.
fn twins(rng: &mut Rng, at: &[Expr], places: &[[i32; 3]], depth: u32) -> (Expr, Vec<i32>) {
    if depth == 0 {
        let axis = rng.usize(..3);
        return (at[axis].clone(), places.iter().map(|place| place[axis]).collect());
    }
    let (a, left) = twins(rng, at, places, depth - 1);
    let number = [rng.i32(0..13), rng.i32(1..7), rng.i32(-9..40), rng.i32(..)][rng.usize(..7) / 2];
    let (b, right) = match rng.u8(..3) {
        0 => twins(rng, at, places, depth - 1),
        _ => (number.into(), vec![number; places.len()]),
    };
    let (expr, value): (Expr, fn(i32, i32) -> i32) = match rng.u8(..16) {
        0..4 => (a + b, i32::wrapping_add),
        4 => (a - b, i32::wrapping_sub),
        5..8 => (a * b, i32::wrapping_mul),
        8 | 9 => (a / b, |a, b| if b == 0 { a } else { a.wrapping_div(b) }),
        10 | 11 => (a % b, |a, b| if b == 0 { 0 } else { a.wrapping_rem(b) }),
        12 => (a.min(b), i32::min),
        13 => (a.lt(&b).select(&a & &b, a.max(&b)), |a, b| if a < b { a & b } else { a }),
        14 => (a >> b, |a, b| a.wrapping_shr(b as u32)),
        _ => (a.eq(&b).to_i32() + a.ge(&b).to_i32(), |a, b| i32::from(a == b) + i32::from(a >= b)),
    };
    (expr, left.into_iter().zip(right).map(|(a, b)| value(a, b)).collect())
}

#[test]
fn random_index_arithmetic_has_its_value() {
    for seed in 0..4000 {
        let mut rng = Rng::with_seed(seed);
        let [a, b, c] = [(); 3].map(|()| rng.i32(1..7));
        let places: Vec<_> = (0..a * b * c).map(|n| [n / (b * c), n / c % b, n % c]).collect();
        let (mut graph, mut expected) = (Graph::new(), Vec::new());
        let value = graph.map(Element::I32, &[a, b, c].map(|extent| extent as usize), |at| {
            let (expr, values) = twins(&mut rng, at, &places, 1 + seed as u32 % 5);
            expected = values;
            expr
        });
        assert_eq!(
            graph.bytes(value.unwrap()).unwrap(),
            bytemuck::cast_slice::<i32, u8>(&expected),
            "seed {seed}"
        );
    }
}

#[test]
fn a_strided_padded_convolution_has_its_sums() {
    let mut graph = Graph::new();
    let x = graph.input("x", Element::U8, &[1, 1, 4, 2]).unwrap();
    let filters = graph.constant_from(&[1, 2, 1, 2], &[1i8, 10, 2, 20]).unwrap();
    let mut how = Convolution::default();
    (how.stride, how.padding, how.input_zero) = ([1, 2], [[0, 0], [1, 1]], 1);
    let sums = graph.convolve(x, filters, &how).unwrap();
    graph.output("sums", sums).unwrap();
    let outputs = graph.evaluator().run(&[&[2, 3, 4, 5, 6, 7, 8, 9]]).unwrap();
    assert_eq!(outputs[0], bytemuck::cast_slice::<i32, u8>(&[2, 40, 13, 160, 7, 80]));
}

#[test]
fn mistakes_name_their_node() {
    let (mut graph, mut other) = (Graph::new(), Graph::new());
    let x = graph.input("x", Element::F32, &[2, 3]).unwrap();
    let foreign = other.input("x", Element::F32, &[2, 3]).unwrap();
    let mut escaped = Expr::from(0);
    let keep = |at: &[Expr]| {
        escaped = at[0].clone();
        x.at_index(&at[0])
    };
    graph.map(Element::F32, &[2], keep).unwrap();
    graph.set_label("the layer");
    let deep = |at: &[Expr]| (0..2000).fold(x.at(at), |sum, _| sum + 1.0);
    type ElementAt<'a> = &'a dyn Fn(&[Expr]) -> Expr;
    let cases: [(ElementAt<'_>, &str); 8] = [
        (&|at| x.at(at) + &at[0], "Add does not take `f32` and `i32`"),
        (&|at| at[0].clone(), "takes `f32`, not `i32`"),
        (&|at| x.at(&at[1..]), "read with 1 coordinates"),
        (&|at| x.at_index(x.at(at)), "must be an `i32`"),
        (&|at| foreign.at(at), "another graph"),
        (&|_| x.at_index(&escaped), "outside the map"),
        (&|at| Expr::reduce(Reduction::Sum, &[0], |_| x.at(at)), "0 terms"),
        (&deep, "deeper than 1000"),
    ];
    for (element_at, words) in cases {
        let error = graph.map(Element::F32, &[2, 3], element_at).unwrap_err();
        assert!(error.node() == "the layer" && error.cause().contains(words), "{error}");
    }
    for (error, words) in [
        (graph.input("y", Element::F32, &[1 << 20, 1 << 20]).unwrap_err(), "must take 1 to"),
        (graph.constant(Element::I16, &[2], &[0; 3]).unwrap_err(), "needs 4"),
        (graph.state(x).unwrap_err(), "constant"),
        (graph.update(x, x).unwrap_err(), "only a state"),
        (graph.convolve(x, x, &Convolution::default()).unwrap_err(), "4 axes"),
        (x.reshape(&[5]).unwrap_err(), "cannot become [5]"),
    ] {
        assert!(error.cause().contains(words), "{error}");
    }
}

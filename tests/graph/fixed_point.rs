//! Fixed point as an element on every backend, and floats on the backend that computes in it.

use kernlet::graph::{Convolution, Element, Expr, Graph, Reduction, Target};
use kernlet::ops::program::Session;
use kernlet::{Board, Fixed};

use crate::common::{self, on_targets};
use crate::programs::{evaluate, floats, run};

on_targets!(fixed_point_elements_round_and_saturate_alike: vulkan, gles, soft, fixed);
on_targets!(fixed_point_ports_are_typed_and_can_be_convolved: vulkan, gles, soft, fixed);

fn bytes<T: bytemuck::Pod>(elements: &[T]) -> Vec<u8> {
    bytemuck::cast_slice(elements).into()
}

fn fixed_point_elements_round_and_saturate_alike(target: &common::Target) {
    let (device, mut rng) = (target.open(), fastrand::Rng::with_seed(1));
    for bits in [0, 16, 31] {
        let unit = 0.5f64.powi(bits.into());
        let mut reals = vec![0.0, f32::NAN, f32::INFINITY, f32::NEG_INFINITY, 1e-40, -1e30];
        let edges = [0.499, 0.5, 1.5, 2_147_483_520.0, 2_147_483_648.0];
        reals.extend(edges.into_iter().flat_map(|units| [units, -units]).map(|units| (units * unit) as f32));
        reals.extend((0..200).map(|_| ((rng.f64() - 0.5) * 2f64.powi(rng.i32(0..34)) * unit) as f32));
        let mut stored = vec![0, i32::MIN, i32::MAX, 0x100_0001, 0x100_0003];
        stored.extend((0..200).map(|_| rng.i32(..) >> rng.u8(..32)));

        let mut graph = Graph::new();
        let x = graph.input("x", Element::F32, &[reals.len()]).unwrap();
        let q = graph.input("q", Element::Fixed(bits), &[stored.len()]).unwrap();
        for (element, from) in [(Element::Fixed(bits), x), (Element::F32, q), (Element::Fixed(bits), q)] {
            let y = graph.map(element, from.shape(), |at| from.at(at)).unwrap();
            graph.output("y", y).unwrap();
        }
        let encoded: Vec<_> = reals.iter().map(|&x| (f64::from(x) / unit).round() as i32).collect();
        let decoded: Vec<_> = stored.iter().map(|&q| (f64::from(q) * unit) as f32).collect();
        let expected = [[bytes(&encoded), bytes(&decoded), bytes(&stored)]];
        let runs = [vec![bytes(&reals), bytes(&stored)]];
        assert_eq!(evaluate(&graph, &runs), expected, "{bits} bits");
        assert_eq!(run(&device, &graph, &Target::device(&device), &runs), expected, "{bits} bits");
    }
}

fn fixed_point_ports_are_typed_and_can_be_convolved(target: &common::Target) {
    let (device, mut graph) = (target.open(), Graph::new());
    let x = graph.input("x", Element::Fixed(16), &[1, 1, 1, 2]).unwrap();
    let weights = graph.constant_from(&[1, 1, 2, 1], &[0.5, -2.0].map(Fixed::<24>::from_f64)).unwrap();
    let sums = graph.convolve(x, weights, &Convolution::default()).unwrap();
    let y = graph.map(Element::Fixed(8), &[1], |at| sums.at(at)).unwrap();
    graph.output("y", y).unwrap();
    let compiled = graph.compile(&Target::board(Board::PORTABLE)).unwrap();
    let session = Session::load(&device, &compiled.program()).unwrap();
    assert!(session.input::<Fixed<8>>(0).is_err() && session.input::<i32>(0).is_err());
    device.write(session.input(0).unwrap(), &[3.0, 0.125].map(Fixed::<16>::from_f64)).unwrap();
    session.run(&device.encoder()).unwrap();
    assert_eq!(device.to_vec(session.output::<Fixed<8>>(0).unwrap()).unwrap(), [Fixed::from_f64(1.25)]);

    let error = graph.input("z", Element::Fixed(32), &[1]).unwrap_err();
    assert!(error.cause().contains("32 fraction bits"), "{error}");
}

#[test]
fn integers_and_constants_of_any_size_work_on_a_fixed_point_device() {
    type Function = fn(Expr, Expr) -> Expr;
    let functions: [Function; 10] = [
        |n, _| n.to_f32(),
        |n, _| n.to_u32().to_f32() * 1e-9,
        |n, x| n.to_f32() * (x * 3e-6) + 1,
        |n, _| n.to_f32() / 65_536.0 - 1,
        |_, x| x * 1000 / 100_000.0,
        |_, x| (x * 1e5).clamp(-9, 9),
        |_, x| &x / (&x * &x + 1e-12).sqrt(),
        |_, x| (x.abs().max(1e-20).ln() * 0.5).exp(),
        |_, x| (x.lt(1e-9) & x.gt(-1e-9) & !x.ge(1e-9) & !x.le(-1e-9) & x.ne(1e-9)).to_f32(),
        |n, x| Expr::reduce(Reduction::Max, &[2], |k| k[0].lt(n).select(x, f32::NEG_INFINITY)).max(-7),
    ];
    let (device, mut graph) = (common::Target::named("fixed").open(), Graph::new());
    let (n, x) =
        (graph.input("n", Element::I32, &[4]).unwrap(), graph.input("x", Element::F32, &[4]).unwrap());
    for function in functions {
        let y = graph.map(Element::F32, &[4], |at| function(n.at(at), x.at(at))).unwrap();
        graph.output("y", y).unwrap();
    }
    let runs = [vec![bytes(&[0, 70_001, -2_000_000_000, 123_456_789]), bytes(&[0.0f32, -3.5, 0.25, 20.0])]];
    let (expected, board) = (evaluate(&graph, &runs), Target::board(Board::named("microbit").unwrap()));
    for target in [Target::device(&device), board.clone(), board.fixed_point(16)] {
        for (n, (got, wanted)) in run(&device, &graph, &target, &runs)[0].iter().zip(&expected[0]).enumerate()
        {
            for (got, wanted) in floats(got).into_iter().zip(floats(wanted)) {
                // The root of one unit is 2^-8.
                let slack = if n == 7 { 4e-3 } else { 2e-4 * wanted.abs().max(1.0) };
                assert!((got - wanted).abs() <= slack, "function {n}: {got}, not {wanted}");
            }
        }
    }
}

#[test]
fn a_constant_beyond_the_split_is_refused_with_one_that_holds_it() {
    let (device, mut graph) = (common::Target::named("fixed").open(), Graph::new());
    let x = graph.input("x", Element::F32, &[1]).unwrap();
    graph.set_label("offset");
    let y = graph.map(Element::F32, &[1], |at| x.at(at) + 100_000).unwrap();
    graph.output("y", y).unwrap();
    let error = graph.compile(&Target::device(&device)).unwrap_err();
    assert_eq!(
        error.to_string(),
        "offset: the constant 100000.0 does not fit Q16.16 fixed point; Q18.14 would hold it"
    );
    let board = Target::board(Board::PORTABLE);
    assert!(graph.compile(&board.clone().fixed_point(14)).is_ok());
    assert!(Session::load(&device, &graph.compile(&board).unwrap().program()).is_err());
}

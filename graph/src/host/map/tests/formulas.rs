//! Formulas that the random graphs lack: every scalar operation, and layers of many blocks and parts.

use super::*;

/// A random layer, of a size that takes several blocks.
pub(super) fn layer(seed: u64) -> Graph {
    let (mut rng, mut graph) = (Rng::with_seed(seed), Graph::new());
    let element = [Element::I8, Element::U8, Element::I16, Element::I32, Element::F32][rng.usize(..5)];
    let mut shape = [1, 2, 3, 7, 16, 21, 40, 70, 300, 2500].map(|extent| (rng.u32(..), extent));
    shape.sort_unstable();
    let mut room = 30_000;
    let shape = [0, 1, 2].map(|n| {
        let extent = shape[n].1.min(room);
        room /= extent;
        extent
    });
    let x = graph.input("x", element, &shape).unwrap();
    let [a, b] = [0, 1].map(|_| rng.usize(..3));
    let along = graph.input("along", element, &[shape[a]]).unwrap();
    let (few, reduction) =
        (rng.usize(1..4), [Reduction::Sum, Reduction::Min, Reduction::Max][rng.usize(..3)]);
    let with =
        |at: &[Expr], axis: usize, coordinate: Expr| [&at[..axis], &[coordinate], &at[axis + 1..]].concat();
    let mut result = shape;
    let y = match seed / 2 % 10 {
        0 => graph.map(element, &shape, |at| (x.at(at) * along.at_index(&at[a]) + 1).clamp(-50, 60)),
        1 => {
            result.swap(a, 2);
            graph.map(element, &result, |at| x.at(&with(&with(at, a, at[2].clone()), 2, at[a].clone())))
        }
        2 => {
            [a, b].into_iter().for_each(|axis| result[axis] += 2 * few);
            graph.map(element, &result, |at| {
                let inner: Vec<_> = (0..3).map(|n| &at[n] - (result[n] - shape[n]) / 2).collect();
                let is_inside =
                    (0..3).fold(Expr::from(true), |is, n| is & inner[n].ge(0) & inner[n].lt(shape[n]));
                is_inside.select(x.at(&inner), 3)
            })
        }
        3 => {
            result[b] = 2 * shape[b] + few;
            graph.map(element, &result, |at| {
                let mirrored = x.at(&with(at, b, -&at[b] + 2 * shape[b]));
                at[b]
                    .lt(shape[b])
                    .select(x.at(at), at[b].le(2 * shape[b]).select(mirrored, along.at_index(&at[a])))
            })
        }
        4 => graph.map(element, &shape, |at| x.at(&with(at, b, along.at_index(&at[a]).to_i32() & 15))),
        5 => {
            [a, b].into_iter().for_each(|axis| result[axis] = 1);
            let extents = [shape[a], if a == b { 1 } else { shape[b] }];
            graph.map(element, &result, |at| {
                Expr::reduce(reduction, &extents, |k| {
                    x.at(&with(&with(at, b, k[1].clone()), a, k[0].clone()))
                })
            })
        }
        6 => {
            [a, b].into_iter().for_each(|axis| result[axis] = shape[axis].div_ceil(2 * few));
            graph.map(element, &result, |at| {
                let place = |axis: usize, tap: &Expr| &at[axis] * (2 * few) + tap - 1;
                Expr::reduce(reduction, &[few + 1, 2 * few + 1], |k| {
                    x.at(&with(&with(at, a, place(a, &k[0])), b, place(b, &k[1])))
                })
            })
        }
        7 => {
            result[a] = shape[a].min(3);
            graph.map(element, &result, |at| {
                let term = |k: &[Expr]| x.at(&with(at, a, k[0].clone()));
                let greatest = Expr::reduce(Reduction::Max, &[shape[a]], term);
                x.at(at) - Expr::reduce(Reduction::Sum, &[shape[a]], |k| (term(k) - greatest) * along.at(k))
            })
        }
        8 => {
            result[a] *= 2;
            graph.map(element, &result, |at| x.at(&with(&with(at, b, &at[b] % 5), a, (&at[a] + few) / 3)))
        }
        _ => graph.map(element, &[shape[0], shape[1], few + 1], |at| {
            let [first, second] = [0, 1].map(|n| x.at(&with(at, 2, n.into())));
            at[2].eq(0).select(&first + &second, at[2].eq(1).select(first - second, 7))
        }),
    };
    graph.output("y", y.unwrap()).unwrap();
    graph
}

#[test]
fn layers_of_many_blocks_match_the_evaluator() {
    (0..300).for_each(|seed| check(&layer(seed), &format!("layer {seed}")));
}

/// Gives each function two tensors, a tensor and a scalar each way round, and two scalars.
fn graph_of(from: Element, to: Element, functions: &[fn(Expr, Expr) -> Expr]) -> Graph {
    let mut graph = Graph::new();
    let [a, b] = [0, 1].map(|_| graph.input("x", from, &[1001]).unwrap());
    for (function, form) in functions.iter().flat_map(|function| (0..4).map(move |form| (function, form))) {
        let y = graph.map(to, &[1001], |at| {
            function(a.at_index(&at[0] * (form & 1)), b.at_index(&at[0] * (form >> 1)))
        });
        graph.output("y", y.unwrap()).unwrap();
    }
    graph
}

#[test]
fn integer_operations_have_the_evaluators_bits() {
    let of_both: &[fn(Expr, Expr) -> Expr] = &[
        |a, b| &a * &b + a,
        |a, b| (&a - &b) * 3 - !b,
        |a, b| a / b,
        |a, b| a % b,
        |a, b| a.min(&b) ^ a.max(b) >> 1,
        |a, b| (&a << &b) | (&a >> &b) & a.leading_zeros(),
        |a, b| (a.lt(&b) ^ a.le(&b).eq(a.to_bool())).select(a, b),
        |a, b| a.eq(&b).select(5, a.gt(b).select(a, 9)).clamp(3, 1000),
    ];
    for element in [Element::I32, Element::U32, Element::I64, Element::I16, Element::U8] {
        check(&graph_of(element, element, of_both), "either sign");
    }
    let of_signed: &[fn(Expr, Expr) -> Expr] = &[
        |a, b| a.high_product(b),
        |a, b| a.rounding_shift(b),
        |a, b| (a << 3).high_product(1_518_500_250).rounding_shift(7).clamp(-99, 99) + b.abs(),
        |a, b| (a.to_f32() * b.to_u32().to_f32()).to_i32(),
        |a, b| (a.bits_to_f32().to_u32() ^ b.bits_to_f32().to_i32().to_u32()).to_i32(),
        |a, b| a.bits_to_f32().to_bool().to_i32() + b.lt(0).to_f32().to_i32(),
    ];
    check(&graph_of(Element::I32, Element::I32, of_signed), "signed");
    check(&graph_of(Element::Bool, Element::Bool, &[|a, _| a, |a, b| !a & b | false]), "truths");
}

#[test]
fn float_operations_are_near_the_evaluators() {
    let functions: &[fn(Expr, Expr) -> Expr] = &[
        |a, b| (-&a * &b + a.abs()).clamp(-20, 30) / (b + 0.5),
        |a, b| a % (b + 0.25),
        |a, b| (a / 4).floor() + (&b / 4).ceil() * 8 + (b / 2).round_ties_even() * 64,
        |a, b| a.abs().sqrt() + (b.abs() + 1).ln(),
        |a, b| a.exp().max(b.tanh()),
        |a, b| a.sin().min(b.cos()),
        |a, b| (a.abs() + 1).powf(b),
        |a, b| a.atan2(b),
        |a, b| (a.lt(&b) | a.eq(1)).select(&a, a.ge(0).select(&b, &b * 0.25)),
    ];
    for (element, tolerance) in [(Element::F32, 1e-6), (Element::F16, 1e-3)] {
        check_with(&graph_of(element, element, functions), "floats", |a, b| {
            let [a, b] = [a, b].map(f32::from_bits);
            a == b || (a - b).abs() <= tolerance * b.abs()
        });
    }
}

//! Each pass keeps what the evaluator gives, and does its job.
#![allow(unreachable_pub, reason = "the generator is also a module of the backends' tests")]

#[path = "../../../tests/graph/generator.rs"]
pub(crate) mod generator;

use super::{expand_products, fuse, split};
use crate::formula::{INDEX, Loops, Op};
use crate::graph::Kind;
use crate::{Convolution, Element, Expr, Graph, Reduction, Value};

pub(crate) fn outputs(graph: &Graph, runs: &[Vec<Vec<u8>>]) -> Vec<Vec<Vec<u8>>> {
    let mut evaluator = graph.evaluator();
    runs.iter()
        .map(|inputs| evaluator.run(&inputs.iter().map(Vec::as_slice).collect::<Vec<_>>()).unwrap())
        .collect()
}

fn maps(graph: &Graph) -> Vec<crate::formula::Formula> {
    let formula =
        |id: usize| if let Kind::Map(formula) = &graph.nodes[id].kind { Some(formula.clone()) } else { None };
    graph.order().into_iter().filter_map(formula).collect()
}

#[test]
fn expanding_and_fusing_keep_the_outputs_of_random_graphs() {
    let (mut before, mut after) = (0, 0);
    for seed in 0..300 {
        let (mut graph, runs) = generator::generate(seed);
        let expected = outputs(&graph, &runs);
        expand_products(&mut graph).unwrap();
        assert_eq!(outputs(&graph, &runs), expected, "expanded, seed {seed}");
        before += maps(&graph).len();
        fuse::fuse(&mut graph);
        assert_eq!(outputs(&graph, &runs), expected, "fused, seed {seed}");
        after += maps(&graph).len();
    }
    assert!(after * 5 < before * 4, "{before} maps became {after}");
}

#[test]
fn splitting_keeps_long_reductions_and_bounds_their_loops() {
    let mut rng = fastrand::Rng::with_seed(1);
    for reduction in [Reduction::Sum, Reduction::Product, Reduction::Min, Reduction::Max] {
        for extents in [[1, 60_001], [3, 17_000], [14_001, 2], [2, 70_003]] {
            let mut graph = Graph::new();
            let x = graph.input("x", Element::I8, &[extents[0], extents[1]]).unwrap();
            let y = graph.map(Element::I16, &[2], |at| {
                Expr::reduce(reduction, &extents, |k| x.at(k) | 1 | &at[0] << 3)
            });
            graph.output("y", y.unwrap()).unwrap();
            let runs = [vec![(0..x.len()).map(|_| rng.u8(..)).collect()]];
            let expected = outputs(&graph, &runs);
            split::split(&mut graph).unwrap();
            assert_eq!(outputs(&graph, &runs), expected, "{reduction:?} of {extents:?}");
            assert!(maps(&graph).len() > 1);
            for formula in maps(&graph) {
                let loops = split::outermost(&formula, &Loops::of(&formula), INDEX);
                assert!(
                    loops.iter().map(|(_, iterations)| iterations).sum::<u64>() <= split::MAX_ITERATIONS / 2
                );
            }
        }
    }
}

#[test]
fn a_transpose_and_its_inverse_leave_no_arithmetic() {
    let mut graph = Graph::new();
    let x = graph.input("x", Element::F32, &[2, 3, 4, 5]).unwrap();
    let there = graph.map(Element::F32, &[2, 5, 3, 4], |at| x.at(&[&at[0], &at[2], &at[3], &at[1]])).unwrap();
    let flat = there.reshape(&[2, 5, 12]).unwrap();
    let back = graph.map(Element::F32, &[2, 12, 5], |at| flat.at(&[&at[0], &at[2], &at[1]])).unwrap();
    graph.output("y", back).unwrap();
    fuse::fuse(&mut graph);
    let [only] = &maps(&graph)[..] else { panic!("it is not one map") };
    assert_eq!(only.ops, [Op::Counter(120), Op::Load(x.node, Element::F32, INDEX)]);
}

#[test]
fn arithmetic_that_a_window_would_repeat_is_not_fused() {
    let mut graph = Graph::new();
    let x = graph.input("x", Element::F32, &[1, 6, 6, 2]).unwrap();
    let filters = graph.constant_from(&[3, 3, 2, 2], &[1f32; 36]).unwrap();
    let costly = graph.map(Element::F32, x.shape(), |at| x.at(at).exp()).unwrap();
    let sums = graph.convolve(costly, filters, &Convolution::default()).unwrap();
    let y = graph.map(Element::F32, sums.shape(), |at| sums.at(at).max(0)).unwrap();
    graph.output("y", y).unwrap();
    super::lower(&mut graph).unwrap();
    assert_eq!(maps(&graph).iter().map(|formula| formula.has_loop()).collect::<Vec<_>>(), [false, true]);
}

#[test]
fn a_slice_of_a_transpose_divides_only_its_own_index() {
    let mut graph = Graph::new();
    let x = graph.input("x", Element::F32, &[7, 9]).unwrap();
    let turned = graph.map(Element::F32, &[9, 7], |at| x.at(&[&at[1], &at[0]])).unwrap();
    let y = graph.map(Element::F32, &[5, 7], |at| turned.at(&[&(&at[0] + 3), &at[1]])).unwrap();
    graph.output("y", y).unwrap();
    fuse::fuse(&mut graph);
    let [only] = &maps(&graph)[..] else { panic!("it is not one map") };
    let digits = only.ops.iter().filter(|op| matches!(op, Op::Digit { .. }));
    assert_eq!(digits.map(Op::operands).collect::<Vec<_>>(), [[INDEX]; 2]);
}

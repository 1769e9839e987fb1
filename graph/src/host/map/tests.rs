//! Translated maps give what the evaluator does, on every instruction set, and forged ones do no harm.
#![allow(unreachable_pub, reason = "the generator is also a module of the backends' tests")]

mod formulas;
#[path = "../../../../tests/graph/generator.rs"]
#[expect(clippy::duplicate_mod, reason = "the passes' tests have it too")]
mod generator;

use fastrand::Rng;
use kernlet_cpu::{Alone, Scratch, Worker, map};
use kernlet_simd::Level;

use super::{Translated, translate};
use crate::formula::{Formula, Loops};
use crate::graph::Kind;
use crate::{Convolution, Element, Expr, Graph, Reduction, Value, evaluate, passes};

/// Floats are small whole numbers, so that sums of them are exact in any order.
fn random_bytes(rng: &mut Rng, value: &Value) -> Vec<u8> {
    let mut bytes = Vec::new();
    for _ in 0..value.len() {
        let bits = match rng.u8(..8) {
            _ if value.element().is_float() => f32::from(rng.i8(-9..=9)).to_bits(),
            0 => [0, 1, u32::MAX, 1 << 31, u32::MAX >> 1][rng.usize(..5)],
            _ => (rng.i32(..) >> rng.u8(..32)) as u32,
        };
        value.element().store(&mut bytes, bits);
    }
    bytes
}

/// Runs words with `most` parts dealt at a time. The result starts full of one byte.
fn run(words: &[u32], operands: &[&[u8]], len: usize, level: Level, most: usize) -> Option<Vec<u8>> {
    let (mut y, mut scratch) = (vec![0xa5; len], vec![0x5a; map::scratch_bytes(words).min(1 << 20)]);
    let mut worker = Worker { level, scratch: Scratch::new(&mut scratch), parts: &mut Alone::new(most) };
    map::run(words, operands, y.as_mut_slice().into(), &mut worker).map(|()| y)
}

/// Each map of a graph, with random bytes for every node that is not a constant.
fn maps(graph: &Graph, rng: &mut Rng) -> (Vec<(Formula, Value)>, Vec<Vec<u8>>) {
    let map = |id: usize| match &graph.nodes[id].kind {
        Kind::Map(formula) => Some((formula.clone(), graph.nodes[id].value)),
        _ => None,
    };
    let bytes =
        |id| graph.constant_bytes(id).map_or_else(|| random_bytes(rng, &graph.nodes[id].value), Vec::from);
    (graph.order().into_iter().filter_map(map).collect(), (0..graph.nodes.len()).map(bytes).collect())
}

/// Compares each map with the evaluator. `agree` takes the bits of an element of each.
fn check_with(graph: &Graph, name: &str, agree: impl Fn(u32, u32) -> bool) {
    let (maps, tensors) = maps(graph, &mut Rng::with_seed(1));
    for (formula, value) in maps {
        let (element, Translated { words, operands, cost }) =
            (value.element(), translate(&formula, value.element()));
        let expected = evaluate::map(&formula, &Loops::of(&formula), element, |node| &tensors[node]);
        let operands: Vec<&[u8]> = operands.iter().map(|&node| &tensors[node][..]).collect();
        assert!(cost > 0);
        for (level, most) in Level::all().into_iter().flat_map(|level| [(level, 1), (level, usize::MAX)]) {
            let case = || format!("{name}, {element:?} on {}: {:?}", level.name(), formula.ops);
            let got = run(&words, &operands, expected.len(), level, most)
                .unwrap_or_else(|| panic!("declined {}", case()));
            if got != expected {
                let differs = |&n: &usize| !agree(element.load(&got, n), element.load(&expected, n));
                assert_eq!((0..value.len()).find(differs), None, "{}", case());
                assert!(element.is_float(), "{}", case());
            }
        }
    }
}

fn check(graph: &Graph, name: &str) {
    check_with(graph, name, |a, b| a == b);
}

#[test]
fn the_maps_of_random_graphs_match_the_evaluator() {
    for seed in 0..200 {
        let (mut graph, _) = generator::generate(seed);
        check(&graph, &format!("seed {seed}"));
        passes::lower(&mut graph).unwrap();
        check(&graph, &format!("fused, seed {seed}"));
    }
}

#[test]
fn forged_words_decline_or_stay_inside_their_slices() {
    let (mut rng, mut outcomes) = (Rng::with_seed(2), [0; 2]);
    for seed in 0..60 {
        let mut graph = if seed % 2 == 0 { generator::generate(seed).0 } else { formulas::layer(seed) };
        passes::lower(&mut graph).unwrap();
        let (maps, tensors) = maps(&graph, &mut rng);
        for (formula, value) in maps {
            let Translated { words, operands, .. } = translate(&formula, value.element());
            let operands: Vec<&[u8]> = operands.iter().map(|&node| &tensors[node][..]).collect();
            for level in Level::all().repeat(10) {
                let (mut forged, at) = (words.clone(), rng.usize(..words.len()));
                forged[at] = match rng.u8(..4) {
                    0 => rng.u32(..) >> rng.u8(..32),
                    1 => words[at] ^ 1 << rng.u8(..32),
                    2 => words[at].wrapping_add_signed(rng.i32(-3..=3)),
                    _ => words[rng.usize(..words.len())],
                };
                outcomes[usize::from(run(&forged, &operands, value.byte_len(), level, 3).is_some())] += 1;
            }
        }
    }
    assert!(outcomes.iter().all(|&count| count > 500), "{outcomes:?} declined and ran");
}

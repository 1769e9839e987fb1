//! The steps that a GPU gets: products in tiles, with their epilogues, and reductions in teams.

use fastrand::Rng;
use kernlet::Board;
use kernlet::graph::{Convolution, Element, Expr, Graph, Reduction, Target};

use crate::common::{self, on_targets};
use crate::native::{Layers, layer};
use crate::programs::{Bytes, evaluate, run, with_plain_zeros};

on_targets!(epilogues_give_what_the_evaluator_gives: vulkan, gles);
on_targets!(products_of_every_shape_give_what_the_evaluator_gives: vulkan, gles);
on_targets!(reductions_in_teams_give_what_the_evaluator_gives: vulkan, gles);
on_targets!(whole_pictures_are_reduced_as_the_evaluator_does: vulkan, gles);
on_targets!(repeated_work_gives_what_the_evaluator_gives: vulkan, gles);

/// Compares each case on the device's own target, or on that of a large GPU.
fn compare(target: &common::Target, count: u64, case: fn(u64) -> (Graph, Bytes)) {
    let device = target.open();
    let mut large = Board::named("jetson-orin").unwrap();
    large.limits.storage_alignment = device.limits().storage_alignment;
    let targets = [Target::device(&device), Target::board(large)];
    for seed in 0..common::setting("KERNLET_RANDOM_COUNT", count) {
        let (graph, inputs) = case(seed);
        let (runs, target) = ([inputs], &targets[usize::from(seed % 3 == 2)]);
        let got = run(&device, &graph, target, &runs);
        assert!(
            with_plain_zeros(&graph, got) == with_plain_zeros(&graph, evaluate(&graph, &runs)),
            "seed {seed}"
        );
    }
}

fn epilogues_give_what_the_evaluator_gives(target: &common::Target) {
    compare(target, 30, layer);
}

fn products_of_every_shape_give_what_the_evaluator_gives(target: &common::Target) {
    compare(target, 70, product);
}

fn reductions_in_teams_give_what_the_evaluator_gives(target: &common::Target) {
    compare(target, 20, reduction);
}

fn whole_pictures_are_reduced_as_the_evaluator_does(target: &common::Target) {
    compare(target, 9, pooling);
}

fn repeated_work_gives_what_the_evaluator_gives(target: &common::Target) {
    compare(target, 6, |seed| centred(seed, 2 + seed as usize * 3));
}

/// Two products side by side in one tensor, so that the second may start at any word.
fn product(seed: u64) -> (Graph, Bytes) {
    let mut layers = Layers::new(seed);
    let mut rng = Rng::with_seed(!seed);
    let element =
        [Element::F32, Element::I8, Element::F32, Element::I8, Element::U8, Element::F16, Element::I16]
            [seed as usize % 7];
    let mut count = |most: usize| rng.usize(1..=most) * if rng.bool() { 4 } else { 1 };
    let (groups, depth, each) = match seed / 7 % 4 {
        0 => (count(9), 1, 1),
        1 => (3, count(3), count(3)),
        2 => (1, count(12), count(6)),
        _ => (1, 4 * count(6), count(9)),
    };
    let mut how = Convolution::default();
    let mut pair = |least: usize, most: usize| [(); 2].map(|()| rng.usize(least..=most));
    let (taps, [height, width], [batch, _]) = (pair(1, 3), pair(5, 19), pair(1, 2));
    (how.stride, how.dilation, how.padding) = (pair(1, 2), pair(1, 2), [pair(0, 2), pair(0, 2)]);
    let taps = if rng.u8(..3) == 0 {
        how = Convolution::default();
        [1, 1]
    } else {
        taps
    };
    if rng.u8(..3) == 0 {
        how.padding = [[0; 2]; 2];
    }
    if !element.is_float() {
        (how.input_zero, how.filter_zero) =
            (rng.i32(-100..140), if element == Element::U8 { 121 } else { 0 });
    }
    let x = layers.tensor(element, &[batch, height, width, groups * depth], true);
    let [first, second] = [(); 2].map(|()| {
        let filters = layers.tensor(element, &[taps[0], taps[1], depth, groups * each], rng.u8(..6) == 0);
        let sums = layers.graph.convolve(x, filters, &how).unwrap();
        let kept = if rng.bool() { element } else { sums.element() };
        layers.graph.map(kept, sums.shape(), |at| sums.at(at) + 1).unwrap()
    });
    let both = layers.graph.map(first.element(), &[first.len() + second.len()], |at| {
        at[0].lt(first.len()).select(first.at_index(&at[0]), second.at_index(&at[0] - first.len()))
    });
    layers.graph.output("y", both.unwrap()).unwrap();
    (layers.graph, layers.inputs)
}

/// The sum and the greatest of a few long lines, which run along either axis.
fn reduction(seed: u64) -> (Graph, Bytes) {
    let mut layers = Layers::new(seed);
    let mut rng = Rng::with_seed(!seed);
    let element = [Element::F32, Element::I8, Element::I32, Element::F16][seed as usize % 4];
    let (lines, len, is_across) = (rng.usize(1..70), rng.usize(40..700), rng.bool());
    let x = layers.tensor(element, &if is_across { [lines, len] } else { [len, lines] }, true);
    let y = layers.graph.map(element, &[lines], |line| {
        let term = |n: &[Expr]| x.at(&if is_across { [&line[0], &n[0]] } else { [&n[0], &line[0]] });
        let greatest = Expr::reduce(Reduction::Max, &[len], term);
        Expr::reduce(Reduction::Sum, &[len], |n| term(n) - &greatest)
    });
    layers.graph.output("y", y.unwrap()).unwrap();
    (layers.graph, layers.inputs)
}

/// One reduction over the rows and the columns of each channel. The larger pictures are too long for one team.
fn pooling(seed: u64) -> (Graph, Bytes) {
    let mut layers = Layers::new(seed);
    let mut rng = Rng::with_seed(!seed);
    let (element, reduction) =
        [(Element::F32, Reduction::Sum), (Element::I8, Reduction::Max)][seed as usize % 2];
    let sides = [rng.usize(1..9), rng.usize(1..9)]
        .map(|side| side + [5, 5, 5, 70, 70, 70, 70, 9, 70][seed as usize % 9]);
    let channels = rng.usize(1..6);
    let x = layers.tensor(element, &[sides[0], sides[1], channels], true);
    let y = layers
        .graph
        .map(element, &[channels], |at| Expr::reduce(reduction, &sides, |n| x.at(&[&n[0], &n[1], &at[0]])));
    layers.graph.output("y", y.unwrap()).unwrap();
    (layers.graph, layers.inputs)
}

/// The stages of a softmax, in whole numbers: each row's greatest has two readers, and its sum has one for each column.
fn centred(seed: u64, len: usize) -> (Graph, Bytes) {
    let mut layers = Layers::new(seed);
    let x = layers.tensor(Element::I8, &[3, len], true);
    let graph = &mut layers.graph;
    let greatest = graph
        .map(Element::I8, &[3, 1], |at| Expr::reduce(Reduction::Max, &[len], |n| x.at(&[&at[0], &n[0]])));
    let greatest = greatest.unwrap();
    // It wraps, which repeating it must not change.
    let sums = graph.map(Element::I8, &[3, 1], |at| {
        Expr::reduce(Reduction::Sum, &[len], |n| x.at(&[&at[0], &n[0]]) - greatest.at(at))
    });
    let sums = sums.unwrap();
    let y = graph.map(Element::I32, &[3, len], |at| (x.at(at) - greatest.at(at)) * sums.at(at)).unwrap();
    graph.output("y", y).unwrap();
    (layers.graph, layers.inputs)
}

fn steps(graph: &Graph) -> usize {
    graph.compile(&Target::board(Board::PORTABLE)).unwrap().program().steps().len()
}

#[test]
fn only_short_stages_are_repeated_to_save_steps() {
    assert_eq!([8, 900].map(|len| steps(&centred(0, len).0)), [1, 3]);
}

#[test]
fn only_a_long_reduction_of_few_elements_is_split() {
    assert_eq!([0, 3].map(|seed| steps(&pooling(seed).0)), [1, 2]);
}

#[test]
fn a_layer_and_all_that_follows_it_are_one_step() {
    let mut layers = Layers::new(0);
    let x = layers.tensor(Element::F32, &[1, 14, 14, 32], true);
    let [filters, bias] = [&[1, 1, 32, 32][..], &[32]].map(|shape| layers.tensor(Element::F32, shape, false));
    let mut y = layers.graph.convolve(x, filters, &Convolution::default()).unwrap();
    for n in 0..10 {
        y = layers
            .graph
            .map(Element::F32, x.shape(), |at| (y.at(at) + [bias, x][n % 2].at(at)).max(0))
            .unwrap();
    }
    layers.graph.output("y", y).unwrap();
    assert_eq!(steps(&layers.graph), 1);
}

/// A race or a stray index can give the right bytes on one driver and not on the next.
#[cfg(feature = "check")]
#[test]
fn the_checker_finds_no_fault_in_them() {
    use kernlet::check::{Checker, Finding, Problem};

    let device = Checker::open().unwrap();
    for seed in 0..common::setting("KERNLET_RANDOM_COUNT", 28) {
        let target = Target::board(Board::named(["rk3399", "jetson-orin"][seed as usize % 2]).unwrap());
        for (graph, inputs) in [product(seed), reduction(seed)] {
            let runs = [inputs];
            let got = with_plain_zeros(&graph, run(&device, &graph, &target, &runs));
            assert!(got == with_plain_zeros(&graph, evaluate(&graph, &runs)), "seed {seed}");
            let report = device.report().unwrap();
            let is_harmless = |finding: &Finding| matches!(finding.problem, Problem::NoDebugData);
            assert!(report.findings.iter().all(is_harmless), "seed {seed}: {report}");
        }
    }
}

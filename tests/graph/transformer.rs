//! The parts of a transformer, beside plain loops in `f64`.

use kernlet::Board;
use kernlet::graph::transformer::{
    Attention, Format, Linear, Weights, attention, embed, layer_norm, rms_norm, rotary, rotary_table,
};
use kernlet::graph::{Element, Graph, ModelOptions, Target, Value};
use kernlet::ops::program::Session;

use crate::common::{self, on_targets};
use crate::programs::{Bytes, evaluate, floats, run};

on_targets!(products_and_lookups_read_every_format: vulkan, gles, soft);
on_targets!(attention_sees_what_earlier_runs_left: vulkan, gles, soft);
on_targets!(norms_and_rotations_are_maps: vulkan, gles, soft);
on_targets!(weights_may_be_larger_than_a_binding: vulkan, gles, soft);

const FORMATS: [Format; 5] = [Format::F32, Format::F16, Format::BF16, Format::Q8, Format::Q4];

fn bytes<T: bytemuck::Pod>(elements: &[T]) -> Vec<u8> {
    bytemuck::cast_slice(elements).into()
}

/// Numbers that every format holds exactly, since each block of 32 has a −1 and the rest are eighths.
fn exact(len: usize, seed: u64) -> Vec<f32> {
    let mut rng = fastrand::Rng::with_seed(seed);
    (0..len).map(|n| if n % 32 == 5 { -1.0 } else { f32::from(rng.i8(-7..8)) / 8.0 }).collect()
}

fn matrix(graph: &mut Graph, format: Format, weights: &[f32], columns: usize) -> Weights {
    let encoded = Weights::encode(format, weights, columns).unwrap();
    Weights::constant(graph, format, [weights.len() / columns, columns], &encoded).unwrap()
}

fn dot(a: &[f32], b: &[f32]) -> f64 {
    a.iter().zip(b).map(|(&a, &b)| f64::from(a) * f64::from(b)).sum()
}

/// Compares the start of `got`, within a share of the greatest number.
#[track_caller]
fn assert_near(got: &[u8], wanted: &[f64], share: f64, what: impl std::fmt::Debug) {
    let (got, most) = (floats(got), wanted.iter().fold(1.0, |most, x| x.abs().max(most)));
    for (n, wanted) in wanted.iter().enumerate() {
        let is_near =
            (f64::from(got[n]) - wanted).abs() <= share * most || (got[n].is_nan() && wanted.is_nan());
        assert!(is_near, "{what:?}: element {n} is {}, not {wanted}", got[n]);
    }
}

/// The outputs of each run: by the evaluator, as compiled for the device, and as compiled for any board.
fn every_way(
    target: &common::Target,
    mut graph: Graph,
    results: &[Value],
    runs: &[Bytes],
) -> [Vec<Bytes>; 3] {
    results.iter().for_each(|&result| graph.output("", result).unwrap());
    let device = target.open();
    let [own, portable] = [Target::device(&device), Target::board(Board::PORTABLE)];
    [evaluate(&graph, runs), run(&device, &graph, &own, runs), run(&device, &graph, &portable, runs)]
}

fn products_and_lookups_read_every_format(target: &common::Target) {
    for (format, columns) in FORMATS.into_iter().zip([32, 2144, 96, 576, 160]) {
        let [a, b, c] = [(21, 1), (21, 2), (3, 3)].map(|(rows, seed)| exact(rows * columns, seed));
        // A processor rounds each 32 elements of a token to 8 bits for block weights, which keeps these as they are.
        let tokens = Vec::from_iter(exact(6 * columns, 4).iter().map(|&x| x.max(-127.0 / 128.0)));
        let gain =
            Vec::from_iter((0..).zip(exact(columns, 5)).map(|(n, x)| x.signum() / (1 + n / 32 % 3) as f32));
        let (bias, residual) = (exact(45, 6), exact(270, 7));
        let mut graph = Graph::new();
        let count = graph.input("count", Element::I32, &[]).unwrap();
        let x = graph.input("x", Element::F32, &[6, columns]).unwrap();
        let matrices = [&a, &b, &c].map(|weights| matrix(&mut graph, format, weights, columns));
        let [g, s, r] = [&gain, &bias, &residual].map(|x| graph.constant_from(&[x.len()], x).unwrap());
        let numbers = graph.constant_from(&[6], &[20, 0, -4, 17, 99, 3]).unwrap();
        let results = [
            Linear::new(&matrices).bias(s).residual(r).count(count).apply(&mut graph, x),
            Linear::gated(matrices[0], matrices[1]).rms_norm(g, 0.1).count(count).apply(&mut graph, x),
            Linear::new(&matrices[2..]).apply(&mut graph, x),
            embed(&mut graph, matrices[1], numbers, Some(count)),
        ];
        let mut wanted: [Vec<f64>; 4] = Default::default();
        for (token, x) in tokens.chunks(columns).enumerate() {
            let rows = [&a, &b, &c].into_iter().flat_map(|weights| weights.chunks(columns));
            wanted[0].extend(
                rows.enumerate().map(|(n, row)| dot(row, x) + f64::from(bias[n] + residual[token * 45 + n])),
            );
            let root = (dot(x, x) / columns as f64 + 0.1).sqrt() as f32;
            let normed = Vec::from_iter(x.iter().zip(&gain).map(|(x, gain)| x / root * gain));
            let pairs =
                a.chunks(columns).zip(b.chunks(columns)).map(|(a, b)| (dot(a, &normed), dot(b, &normed)));
            wanted[1].extend(pairs.map(|(gate, up)| gate / (1.0 + (-gate).exp()) * up));
            wanted[2].extend(c.chunks(columns).map(|row| dot(row, x)));
            wanted[3]
                .extend(b[[20, 0, 0, 17, 20, 3][token] * columns..][..columns].iter().map(|&x| f64::from(x)));
        }
        let counts = [1, 5, 0, 6, 7];
        let runs = counts.map(|count: i32| vec![bytes(&[count]), bytes(&tokens)]);

        for outputs in every_way(target, graph, &results.map(Result::unwrap), &runs) {
            for (got, count) in outputs.iter().zip(counts) {
                for (n, (got, wanted)) in got.iter().zip(&wanted).enumerate() {
                    let rows = if n == 2 { 6 } else { count.min(6) as usize };
                    let share = if n == 3 { 0.0 } else { 2e-5 };
                    assert_near(got, &wanted[..wanted.len() / 6 * rows], share, (format, count, n));
                }
            }
        }
    }
}

fn turned(head: &[f32], frequencies: &[f32], position: usize) -> Vec<f32> {
    let mut head = head.to_vec();
    for (n, frequency) in frequencies.iter().enumerate() {
        let ((sine, cosine), other) = ((position as f32 * frequency).sin_cos(), n + frequencies.len());
        (head[n], head[other]) =
            (head[n] * cosine - head[other] * sine, head[other] * cosine + head[n] * sine);
    }
    head
}

fn attention_sees_what_earlier_runs_left(target: &common::Target) {
    for (heads, key_heads, size, pairs, cache) in
        [(3, 1, 32, 16, Element::F16), (4, 2, 10, 3, Element::F32), (1, 1, 136, 0, Element::F32)]
    {
        let (batch, capacity, width) = (150, 301, (heads + 2 * key_heads) * size);
        let frequencies = Vec::from_iter((0..pairs).map(|n| 0.7f32.powi(n)));
        let mut graph = Graph::new();
        let [start, count] = ["start", "count"].map(|name| graph.input(name, Element::I32, &[]).unwrap());
        let x = graph.input("x", Element::F32, &[batch, width]).unwrap();
        let mut how = Attention::new(heads, key_heads, size, capacity);
        how.cache = cache;
        how.rotary = (pairs > 0).then(|| rotary_table(&mut graph, &frequencies, capacity).unwrap());
        let y = attention(&mut graph, x, start, Some(count), &how).unwrap();

        // It fills the cache and passes its end, forgets a part, starts anew, and starts before the cache.
        let steps = [(0, 150), (150, 1), (151, 147), (298, 5), (40, 3), (0, 1), (-1, 2)];
        let (mut kept, mut runs, mut wanted) = (Vec::<Vec<Vec<f32>>>::new(), Vec::new(), Vec::new());
        for (seed, (start, count)) in (0..).zip(steps) {
            let (tokens, mut results) = (exact(batch * width, seed), Vec::new());
            for (position, token) in (start..start + count).zip(tokens.chunks(width)) {
                if start < 0 || position as usize >= capacity {
                    results.extend(vec![f64::NAN; heads * size]);
                    continue;
                }
                let own = |n: usize| if n < heads + key_heads { &frequencies[..] } else { &[] };
                kept.truncate(position as usize);
                kept.push(
                    (0..)
                        .zip(token.chunks(size))
                        .map(|(n, x)| turned(x, own(n), position as usize))
                        .collect(),
                );
                for head in 0..heads {
                    let (query, key) = (&kept[position as usize][head], heads + head / (heads / key_heads));
                    let weights = Vec::from_iter(
                        kept.iter().map(|x| (dot(query, &x[key]) / (size as f64).sqrt()).exp()),
                    );
                    let mixed = |n: usize| {
                        kept.iter()
                            .zip(&weights)
                            .map(|(x, w)| w * f64::from(x[key + key_heads][n]))
                            .sum::<f64>()
                    };
                    let total = weights.iter().sum::<f64>();
                    results.extend((0..size).map(|n| mixed(n) / total));
                }
            }
            runs.push(vec![bytes(&[start]), bytes(&[count]), bytes(&tokens)]);
            wanted.push(results);
        }
        for outputs in every_way(target, graph, &[y], &runs) {
            for ((got, wanted), step) in outputs.iter().zip(&wanted).zip(steps) {
                assert_near(&got[0], wanted, if cache == Element::F16 { 1e-3 } else { 1e-5 }, (size, step));
            }
        }
    }
}

fn norms_and_rotations_are_maps(target: &common::Target) {
    let (tokens, gain, bias, frequencies) = (exact(60, 1), exact(10, 2), exact(10, 3), [1.0, 0.1, 0.01]);
    let mut graph = Graph::new();
    let x = graph.input("x", Element::F32, &[3, 2, 10]).unwrap();
    let [g, b] = [&gain, &bias].map(|x| graph.constant_from(&[10], x).unwrap());
    let (table, start) =
        (rotary_table(&mut graph, &frequencies, 9).unwrap(), graph.constant_from(&[], &[4]).unwrap());
    let results = [
        rms_norm(&mut graph, x, g, 0.01),
        layer_norm(&mut graph, x, g, b, 0.01),
        rotary(&mut graph, x, table, start),
    ];
    let mut wanted: [Vec<f64>; 3] = Default::default();
    for (row, x) in tokens.chunks(10).enumerate() {
        let mean = x.iter().sum::<f32>() / 10.0;
        for (wanted, (mean, bias)) in wanted.iter_mut().zip([(0.0, &[0.0; 10][..]), (mean, &bias)]) {
            let x = Vec::from_iter(x.iter().map(|x| x - mean));
            let root = (dot(&x, &x) / 10.0 + 0.01).sqrt();
            wanted.extend((0..10).map(|n| f64::from(x[n] * gain[n]) / root + f64::from(bias[n])));
        }
        wanted[2].extend(turned(x, &frequencies, 4 + row / 2).into_iter().map(f64::from));
    }
    for outputs in every_way(target, graph, &results.map(Result::unwrap), &[vec![bytes(&tokens)]]) {
        outputs[0].iter().zip(&wanted).for_each(|(got, wanted)| assert_near(got, wanted, 1e-5, "a map"));
    }
}

fn weights_may_be_larger_than_a_binding(target: &common::Target) {
    let (rows, columns, mut board) = (700, 128, Board::PORTABLE);
    board.limits.storage_range = 32 << 10;
    let (weights, device) = (exact(rows * columns, 1), target.open());
    for format in [Format::BF16, Format::Q8, Format::Q4] {
        let mut graph = Graph::new();
        let table = Weights::bound(&mut graph, "table", format, [rows, columns]).unwrap();
        let (copy, numbers) = (matrix(&mut graph, format, &weights, columns), [699, 130]);
        let given = graph.constant_from(&[2], &numbers.map(|n| n as i32)).unwrap();
        let x = embed(&mut graph, table, given, None).unwrap();
        let y = Linear::new(&[table, copy]).apply(&mut graph, x).unwrap();
        graph.output("y", y).unwrap();
        let compiled = graph.compile(&Target::board(board)).unwrap();
        assert!(compiled.program().steps().len() >= 6);
        let mut session = Session::load(&device, &compiled.program()).unwrap();
        session
            .bind(0, device.tensor_from(&Weights::encode(format, &weights, columns).unwrap()).unwrap())
            .unwrap();
        session.run(&device.encoder()).unwrap();
        let twice = weights.repeat(2);
        let wanted = numbers
            .map(|n| Vec::from_iter(twice.chunks(columns).map(|row| dot(row, &weights[n * columns..]))));
        assert_near(
            &device.to_vec(session.output_bytes(0).unwrap()).unwrap(),
            &wanted.concat(),
            0.01,
            format,
        );
    }
}

#[test]
fn mistakes_are_named() {
    let mut graph = Graph::new();
    let graph = &mut graph;
    let (x, one) =
        (graph.input("x", Element::F32, &[2, 64]).unwrap(), graph.constant_from(&[], &[1]).unwrap());
    let [narrow, wide] = [32, 64].map(|columns| matrix(graph, Format::Q8, &exact(4 * columns, 1), columns));
    let errors = [
        (Weights::bound(graph, "w", Format::F16, [4, 40]).err(), "a multiple of 32 columns"),
        (Weights::constant(graph, Format::F16, [1, 32], &[0; 60]).err(), "60"),
        (Weights::encode(Format::Q4, &[f32::NAN; 32], 32).err(), "a weight is NaN"),
        (Weights::encode(Format::F16, &[1e5; 32], 32).err(), "F16 cannot hold"),
        (Weights::encode(Format::F32, &[0.0; 33], 32).err(), "not whole rows"),
        (Linear::new(&[]).apply(graph, x).err(), "1 to 3 matrices"),
        (Linear::new(&[wide, narrow]).apply(graph, x).err(), "Q8 [4, 64] and Q8 [4, 32]"),
        (Linear::new(&[wide]).bias(x).apply(graph, x).err(), "the bias must have 4 elements"),
        (embed(graph, wide, x, None).err(), "must be read as `i32`"),
        (attention(graph, x, one, None, &Attention::new(3, 2, 8, 4)).err(), "3 heads cannot share 2"),
        (attention(graph, x, one, None, &Attention::new(2, 0, 8, 4)).err(), "2 heads cannot share 0"),
        (attention(graph, x, one, None, &Attention::new(2, 2, 8, 4)).err(), "need 48"),
        (attention(graph, x, one, None, &Attention::new(4, 2, 8, 0)).err(), "a cache of 0 positions"),
        (attention(graph, x, one, None, &Attention::new(4, 2, 8, usize::MAX)).err(), "a cache of"),
    ];
    for (error, words) in errors {
        assert!(error.as_ref().is_some_and(|error| error.to_string().contains(words)), "{words}: {error:?}");
    }
    let y = Linear::new(&[wide]).apply(graph, x).unwrap();
    graph.output("y", y).unwrap();
    let fixed = common::Target::named("fixed").open();
    assert!(graph.compile(&Target::device(&fixed)).unwrap_err().to_string().contains("fixed point"));
    assert!(graph.model(&ModelOptions::new()).unwrap_err().to_string().contains("need a program"));
}

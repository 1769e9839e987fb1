//! Every instruction set against plain loops. The numbers are small integers, so sums are exact in any order.

use bytemuck::Zeroable;
use fastrand::Rng;
use half::f16;
use kernlet_simd::Level;

use super::stage::Operation;
use super::{Convolution, Floats, Operand, Results, Stage, Strided, Weights};
use crate::{Alone, Scratch, Window, Worker};

fn numbers(random: &mut Rng, len: usize) -> Vec<f32> {
    (0..len).map(|_| random.i8(-3..=3).into()).collect()
}

fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

/// Calls `run` as one thread, with scratch memory full of NaNs, and with `most` parts at a time.
fn alone<T>(level: Level, scratch: usize, most: usize, run: impl FnOnce(&mut Worker<'_>) -> T) -> T {
    run(&mut Worker { level, scratch: Scratch::new(&mut vec![0xff; scratch]), parts: &mut Alone::new(most) })
}

/// A convolution with random stages, and all that it reads.
struct Case {
    convolution: Convolution,
    x: Vec<f32>,
    /// `[sets, terms, results]`, with one set or one for each picture.
    filters: Vec<f32>,
    sets: usize,
    bias: Option<Vec<f32>>,
    operands: Vec<Vec<f32>>,
}

impl Case {
    fn new(random: &mut Rng, window: Window, sets: usize) -> Self {
        let [x, filters, y] = window.lens().unwrap();
        let (mut convolution, mut operands) = (Convolution::new(window), Vec::new());
        // In the order that tiles apply them, or in any.
        let mut kinds: Vec<_> = (0..random.usize(..=5)).map(|_| random.usize(..10)).collect();
        if random.bool() {
            kinds = (0..5).filter(|_| random.bool()).collect();
        }
        for kind in kinds {
            let (index, some) = (operands.len() as u32, random.u32(1..=window.results));
            let channels = pick(random, &[some, window.results]);
            let all =
                [Operand::Number(-0.5), Operand::Channels { index }, Operand::Tensor { index, channels }];
            let operand = pick(random, &all);
            let len = if operand == all[2] {
                y / window.results as usize * channels as usize
            } else {
                window.results as usize
            };
            operands.push(numbers(random, len));
            #[rustfmt::skip]
            let stages = [
                Stage::add(operand), Stage::prelu(operand), Stage::max(-9.0), Stage::min(20.0), Stage::HARD_SWISH,
                Stage::multiply(operand), Stage::SIGMOID, Stage::SILU, Stage::GELU, Stage::TANH,
            ];
            convolution = convolution.then(stages[kind]).unwrap();
        }
        let bias = random.bool().then(|| numbers(random, window.results as usize));
        Self {
            convolution,
            x: numbers(random, x),
            filters: numbers(random, sets * filters),
            sets,
            bias,
            operands,
        }
    }

    fn operands(&self) -> Vec<&[f32]> {
        self.operands.iter().map(Vec::as_slice).collect()
    }

    fn expected(&self) -> Vec<f32> {
        let w = self.convolution.window;
        let (depth, results) = (w.channels / w.groups, w.results as usize);
        let mut y = Vec::new();
        for pixel in 0..w.batch * w.result[0] * w.result[1] {
            let (line, column) = (pixel / w.result[1], pixel % w.result[1]);
            let (picture, at) = (line / w.result[0], [line % w.result[0], column]);
            let filters = &self.filters[picture as usize % self.sets * self.filters.len() / self.sets..];
            let mut sums = self.bias.clone().unwrap_or(vec![0.0; results]);
            for tap in 0..w.taps[0] * w.taps[1] {
                let offset = [tap / w.taps[1], tap % w.taps[1]];
                let [row, column] = [0, 1]
                    .map(|n| (at[n] * w.stride[n] + offset[n] * w.dilation[n]).wrapping_sub(w.padding[n]));
                for channel in (0..w.channels).filter(|_| row < w.input[0] && column < w.input[1]) {
                    let x = self.x[(((picture * w.input[0] + row) * w.input[1] + column) * w.channels
                        + channel) as usize];
                    let (each, term) =
                        (results / w.groups as usize, (tap * depth + channel % depth) as usize);
                    let first = (channel / depth) as usize * each;
                    let weights = &filters[term * results + first..][..each];
                    sums[first..].iter_mut().zip(weights).for_each(|(sum, weight)| *sum += x * weight);
                }
            }
            y.extend(
                sums.iter().enumerate().map(|(channel, &sum)| self.staged(sum, pixel as usize, channel)),
            );
        }
        y
    }

    fn staged(&self, sum: f32, pixel: usize, channel: usize) -> f32 {
        let stage = |x: f64, stage: &Stage| {
            let (operation, operand) = stage.decode().unwrap();
            let other = f64::from(match operand {
                Operand::Number(number) => number,
                Operand::Channels { index } => self.operands[index as usize][channel],
                Operand::Tensor { channels, .. } if channel >= channels as usize => 0.0,
                Operand::Tensor { index, channels } => {
                    self.operands[index as usize][pixel * channels as usize + channel]
                }
            });
            match operation {
                Operation::Add => x + other,
                Operation::Multiply => x * other,
                Operation::Max => x.max(other),
                Operation::Min => x.min(other),
                Operation::Prelu => x.max(0.0) + other * x.min(0.0),
                Operation::HardSwish => x * (x + 3.0).clamp(0.0, 6.0) / 6.0,
                Operation::Sigmoid => 1.0 / (1.0 + (-x).exp()),
                Operation::Silu => x / (1.0 + (-x).exp()),
                Operation::Gelu => x / 2.0 * (1.0 + (0.797_884_56 * (x + 0.044_715 * x.powi(3))).tanh()),
                Operation::Tanh => x.tanh(),
            }
        };
        self.convolution.stages().iter().fold(sum.into(), stage) as f32
    }

    #[track_caller]
    fn compare(&self, got: &[f32], expected: &[f32], tolerance: f32, how: &str) {
        let is_near =
            |(got, expected): (&f32, &f32)| (got - expected).abs() <= tolerance * expected.abs().max(1.0);
        if let Some(at) = got.iter().zip(expected).position(|pair| !is_near(pair)) {
            panic!("{how}: element {at} is {}, not {}, in {:?}", got[at], expected[at], self.convolution);
        }
    }
}

/// The numbers behind a [`Strided`].
struct Stored {
    floats: Vec<f32>,
    halves: Option<Vec<f16>>,
    steps: [usize; 3],
}

impl Stored {
    /// `at(matrix, side, term)` for a `size` of those, in a random order and width, and sometimes with gaps.
    fn new(random: &mut Rng, size: [usize; 3], at: impl Fn(usize, usize, usize) -> f32) -> Self {
        let [matrices, sides, terms] = size;
        let [side, depth] =
            pick(random, &[[terms, 1], [1, sides], [terms + 3, 1], [1, sides + 1], [2 * terms, 2]]);
        let len = (sides - 1) * side + (terms - 1) * depth + 1;
        let mut floats = vec![f32::NAN; matrices * len];
        for n in 0..matrices * sides * terms {
            let [m, s, t] = [n / terms / sides, n / terms % sides, n % terms];
            floats[m * len + s * side + t * depth] = at(m, s, t);
        }
        let halves = random.bool().then(|| floats.iter().copied().map(f16::from_f32).collect());
        Self { floats, halves, steps: [if matrices == 1 { 0 } else { len }, side, depth] }
    }

    fn filters(random: &mut Rng, case: &Case) -> Self {
        let results = case.convolution.window.results as usize;
        let terms = case.filters.len() / case.sets / results;
        Self::new(random, [case.sets, results, terms], |m, s, t| case.filters[(m * terms + t) * results + s])
    }

    fn strided(&self) -> Strided<'_> {
        let [matrix, side, depth] = self.steps;
        let elements = self.halves.as_deref().map_or(Floats::F32(&self.floats), Floats::F16);
        Strided { elements, matrix, side, depth }
    }
}

/// With packed weights and with plain ones.
fn check(random: &mut Rng, window: Window) {
    let sets = pick(random, &[1, 1, window.batch as usize]);
    let case = Case::new(random, window, sets);
    let (convolution, expected) = (case.convolution, case.expected());
    let (packed, plain) =
        (convolution.pack(&case.filters, case.bias.as_deref()).unwrap(), Stored::filters(random, &case));
    let plain = Weights::Plain { filters: plain.strided(), bias: case.bias.as_deref().map(Floats::F32) };
    let forms =
        [(plain, convolution.plain_scratch_bytes()), (Weights::Packed(&packed), convolution.scratch_bytes())];
    for level in Level::all() {
        for &(weights, scratch) in &forms[..if sets == 1 { 2 } else { 1 }] {
            let (mut y, most) = (vec![f32::NAN; expected.len()], pick(random, &[1, 2, 5, usize::MAX]));
            let run = |worker: &mut Worker<'_>| {
                convolution.run(&case.x, weights, &case.operands(), y[..].as_mut().into(), worker)
            };
            assert_eq!(alone(level, scratch, most, run), Some(()), "{window:?}");
            case.compare(&y, &expected, 2e-5, level.name());
        }
    }
}

fn window(random: &mut Rng, channels: u32, results: u32, groups: u32) -> Window {
    let mut window =
        Window { batch: pick(random, &[1, 1, 2]), groups, ..Window::matrix(1, channels, results) };
    for axis in 0..2 {
        let (input, taps) = (pick(random, &[1, 2, 3, 7, 8, 12, 21]), pick(random, &[1, 2, 3, 3, 3, 5, 5, 7]));
        let (stride, dilation) = (pick(random, &[1, 1, 1, 2, 2, 3]), pick(random, &[1, 1, 1, 1, 2]));
        (window.input[axis], window.taps[axis]) = (input, taps);
        (window.stride[axis], window.dilation[axis]) = (stride, dilation);
        window.padding[axis] = pick(random, &[0, (taps - 1) / 2, taps / 2, taps / 2, taps + 1]);
        window.result[axis] = input.div_ceil(stride) + pick(random, &[0, 0, 0, 3]);
    }
    window
}

#[test]
fn plain_and_grouped_convolutions_agree_with_loops() {
    let random = &mut Rng::with_seed(1);
    for _ in 0..300 {
        let (groups, depth) = (pick(random, &[1, 1, 1, 2, 3]), pick(random, &[1, 3, 8, 13]));
        let results = pick(random, &[1, 2, 3, 6, 8, 12, 16, 24, 36, 42, 64, 101]);
        let window = window(random, groups * depth, groups * results, groups);
        check(random, window);
    }
}

#[test]
fn depthwise_convolutions_agree_with_loops() {
    let random = &mut Rng::with_seed(2);
    for _ in 0..400 {
        let (channels, multiplier) =
            (pick(random, &[2, 3, 4, 8, 11, 16, 24, 42]), pick(random, &[1, 1, 1, 1, 1, 2, 3, 15]));
        let window = window(random, channels, channels * multiplier, channels);
        check(random, window);
    }
    let long = Window { groups: 16, taps: [3, 1], padding: [1, 0], ..Window::matrix(600, 16, 16) };
    check(random, long);
}

#[test]
fn sums_that_span_blocks_agree_with_loops() {
    let random = &mut Rng::with_seed(3);
    for [channels, results] in [[100, 20], [500, 3], [450, 100], [1300, 17], [1300, 2]].repeat(3) {
        let window = window(random, channels, results, 1);
        check(random, Window { result: window.result.map(|side| side.min(9)), ..window });
    }
}

#[test]
fn strided_products_of_either_width_agree_with_loops() {
    let random = &mut Rng::with_seed(4);
    let large = [[700, 20, 130], [70, 1200, 200], [3, 9, 5000], [90, 3, 1600]];
    for round in 0..250 {
        let rows = pick(random, &[1, 1, 2, 3, 7, 8, 9, 17, 47, 100]);
        let small =
            [rows, pick(random, &[1, 5, 16, 37, 70, 1201]), pick(random, &[1, 2, 4, 7, 16, 23, 50, 113])];
        let [rows, depth, results] = large.get(round / 4).copied().unwrap_or(small);
        let window = Window { batch: random.u32(1..3), ..Window::matrix(rows, depth, results) };
        let [batch, rows, depth] = [window.batch, rows, depth].map(|n| n as usize);
        let sets = pick(random, &[1, batch]);
        let case = Case::new(random, window, sets);
        let x = Stored::new(random, [batch, rows, depth], |m, s, t| case.x[(m * rows + s) * depth + t]);
        let (filters, expected) = (Stored::filters(random, &case), case.expected());
        let weights =
            Weights::Plain { filters: filters.strided(), bias: case.bias.as_deref().map(Floats::F32) };
        for level in Level::all() {
            let (mut y, mut halves) = (vec![f32::NAN; expected.len()], vec![f16::NAN; expected.len()]);
            let is_half = random.bool();
            let to = if is_half {
                Results::F16(halves[..].as_mut().into())
            } else {
                Results::F32(y[..].as_mut().into())
            };
            let run = |worker: &mut Worker<'_>| {
                case.convolution.multiply(x.strided(), weights, &case.operands(), to, worker)
            };
            let most = pick(random, &[1, 3, usize::MAX]);
            assert_eq!(alone(level, case.convolution.plain_scratch_bytes(), most, run), Some(()));
            let y = if is_half { halves.into_iter().map(f32::from).collect() } else { y };
            case.compare(&y, &expected, if is_half { 1e-3 } else { 2e-5 }, level.name());
        }
    }
}

#[test]
fn short_arrays_are_declined() {
    let window =
        Window { input: [4, 5], result: [4, 5], taps: [3; 2], padding: [1; 2], ..Window::matrix(1, 3, 20) };
    let residual = Stage::add(Operand::Tensor { index: 0, channels: 20 });
    let convolution = Convolution::new(window).then(residual).unwrap();
    let lens = [60, convolution.packed_len().unwrap(), 400, 400];
    let run = |lens: [usize; 4], scratch: usize| {
        let [x, packed, residual, mut y] = lens.map(|len| vec![0.0; len]);
        alone(Level::detect(), scratch, 1, |worker| {
            convolution.run(&x, Weights::Packed(&packed), &[&residual], y[..].as_mut().into(), worker)
        })
    };
    assert_eq!([run(lens, convolution.scratch_bytes()), run(lens, 128)], [Some(()), None]);
    for short in 0..4 {
        assert_eq!(run(core::array::from_fn(|n| lens[n] - usize::from(n == short)), 1 << 20), None);
    }
    assert_eq!(convolution.pack(&[0.0; 539], None), None);
    assert_eq!(convolution.pack(&[0.0; 540], Some(&[0.0; 19])), None);
}

#[test]
fn forged_parameters_are_run_or_declined() {
    let random = &mut Rng::with_seed(5);
    let (numbers, mut outcomes) = (numbers(random, 1 << 15), [0; 2]);
    for _ in 0..2000 {
        let groups = pick(random, &[1, 8]);
        let mut convolution = Convolution { window: window(random, 8, 8, groups), ..Zeroable::zeroed() };
        let words: &mut [u32] = bytemuck::cast_slice_mut(bytemuck::bytes_of_mut(&mut convolution));
        for _ in 0..2 {
            words[random.usize(..22)] =
                pick(random, &[0, 1, 2, 0x2_0001, 1 << 26, (1 << 30) - 1, i32::MAX as u32, u32::MAX]);
        }
        let mut y = vec![0.0; 1 << 12];
        let outcome = alone(Level::detect(), convolution.scratch_bytes(), 3, |worker| {
            convolution.run(&numbers, Weights::Packed(&numbers), &[&numbers], y[..].as_mut().into(), worker)
        });
        outcomes[usize::from(outcome.is_some())] += 1;
    }
    assert!(outcomes.iter().all(|&count| count > 200), "{outcomes:?}");
}

#[test]
fn scratch_memory_stays_small_for_any_size() {
    let window = Window { input: [400; 2], result: [400; 2], taps: [7; 2], ..Window::matrix(1, 4096, 4096) };
    for window in [window, Window::matrix(9000, 9000, 9000), Window::matrix(64, 1152, 9000)] {
        let convolution = Convolution::new(window);
        assert!((1..400 << 10).contains(&convolution.scratch_bytes()));
        assert!((1..1 << 20).contains(&convolution.plain_scratch_bytes()));
    }
}

//! Holds every level to plain loops, on seeded shapes and numbers that no model would have.

use fastrand::Rng;
use kernlet_simd::Level;

use super::{Add, Convolution, Element, Factor, Levels, Operand, Pool, Pooling};
use crate::{Alone, Output, Parts, Scratch, Window, Worker};

/// What fills a result beforehand, and must stay in the bytes after it.
const UNTOUCHED: u8 = 0xa5;

fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

/// Sometimes they are all at the ends of the ranges, where products of pairs overflow 16 bits.
fn bytes(random: &mut Rng, len: usize) -> Vec<u8> {
    let extreme = random.u8(..5) == 0;
    (0..len)
        .map(|_| if extreme { pick(random, &[0x80, 0x80, 0x7f, 0, 0xff]) } else { random.u8(..) })
        .collect()
}

fn value(element: Element, byte: u8) -> i32 {
    if element == Element::U8 { byte.into() } else { (byte as i8).into() }
}

fn operand(random: &mut Rng) -> Operand {
    let (element, any) = (pick(random, &[Element::I8, Element::U8]), random.u8(..));
    Operand { element, zero: value(element, pick(random, &[0, 0, 0x80, any, any])) }
}

fn byte_levels(random: &mut Rng) -> Levels {
    let Operand { element, zero } = operand(random);
    let least = if element == Element::U8 { 0 } else { -128 };
    let any = random.i32(least..least + 99);
    let low = pick(random, &[least, least, zero, any]);
    Levels { element, zero, low, high: (least + 255 - random.i32(0..2) * random.i32(0..99)).max(low) }
}

fn rescale(value: i32, Factor { multiplier, shift }: Factor) -> i32 {
    let product = (i64::from(value << shift.max(0)) * i64::from(multiplier) + (1 << 30)) >> 31;
    let bits = (-shift).max(0);
    (((product.abs() + (1 << bits >> 1)) >> bits) * product.signum()) as i32
}

fn push(y: &mut Vec<u8>, levels: Levels, scaled: i32) {
    let value = scaled.wrapping_add(levels.zero).clamp(levels.low, levels.high);
    y.extend(&value.to_le_bytes()[..levels.element.bytes()]);
}

/// Ends a call after each few parts, as a slice of a dispatch does.
struct Sliced(Alone, bool);

// SAFETY: it deals only what `Alone` does.
#[allow(unsafe_code, reason = "deals parts")]
unsafe impl Parts for Sliced {
    fn next(&mut self, count: usize, cost: usize) -> Option<core::ops::Range<usize>> {
        self.1 = !self.1;
        let parts = if self.1 { self.0.next(count, cost) } else { return None };
        self.1 = parts.is_some();
        parts
    }
}

type Loop<'a> = &'a dyn Fn(Output<'_, u8>, &mut Worker<'_>) -> Option<()>;

fn once(level: Level, scratch: &mut [u8], parts: &mut dyn Parts, y: &mut [u8], run: Loop<'_>) -> Option<()> {
    run(y.into(), &mut Worker { level, scratch: Scratch::new(scratch), parts })
}

/// At every level, in one call and in several.
#[track_caller]
fn compare(about: &dyn core::fmt::Debug, scratch: usize, expected: &[u8], run: Loop<'_>) {
    let expected = [expected, &[UNTOUCHED; 70]].concat();
    for (level, sliced) in Level::all().into_iter().flat_map(|level| [(level, false), (level, true)]) {
        let (mut y, mut scratch) = (vec![UNTOUCHED; expected.len()], vec![0xc3; scratch]);
        let mut parts = Sliced(Alone::new(2), false);
        for _ in 0..if sliced { 3 } else { 0 } {
            once(level, &mut scratch, &mut parts, &mut y, run);
        }
        let outcome = once(level, &mut scratch, &mut parts.0, &mut y, run);
        let wrong = y.iter().zip(&expected).enumerate().find(|(_, (got, expected))| got != expected);
        assert_eq!((outcome, wrong), (Some(()), None), "{}: {about:?}", level.name());
    }
}

/// With at most `side` pixels each way, and no channels yet.
fn shape(random: &mut Rng, side: u32, dilates: bool) -> Window {
    let mut window = Window { batch: pick(random, &[1, 1, 1, 2, 3]), ..Window::matrix(1, 1, 1) };
    let pointwise = random.u8(..5) == 0;
    for axis in 0..2 {
        let len = random.u32(1..=side);
        (window.input[axis], window.result[axis]) = (len, len);
        if !pointwise {
            window.taps[axis] = pick(random, &[1, 2, 3, 3, 3, 4, 5, 7]);
            window.stride[axis] = pick(random, &[1, 1, 1, 1, 2, 2, 3, 30]);
            window.dilation[axis] = if dilates { pick(random, &[1, 1, 1, 1, 2, 3, 40]) } else { 1 };
            window.padding[axis] = random.u32(..window.taps[axis] * window.dilation[axis] / 2 + 2);
            window.result[axis] = len.div_ceil(window.stride[axis]) + random.u32(..2);
        }
    }
    window
}

/// For each pixel of the result: each tap that is not padding, and the first element of its pixel of the input.
fn windows(w: &Window) -> impl Iterator<Item = Vec<(usize, usize)>> {
    (0..w.batch * w.result[0] * w.result[1]).map(move |pixel| {
        let (line, column) = (pixel / w.result[1], pixel % w.result[1]);
        let place = |axis: usize, window: u32, tap: u32| {
            let at = (window * w.stride[axis] + tap * w.dilation[axis]).checked_sub(w.padding[axis]);
            at.filter(|&at| at < w.input[axis])
        };
        let tap = |tap: u32| {
            let row = line / w.result[0] * w.input[0] + place(0, line % w.result[0], tap / w.taps[1])?;
            Some((
                tap as usize,
                ((row * w.input[1] + place(1, column, tap % w.taps[1])?) * w.channels) as usize,
            ))
        };
        (0..w.taps[0] * w.taps[1]).filter_map(tap).collect()
    })
}

struct Layer {
    convolution: Convolution,
    x: Vec<u8>,
    filters: Vec<u8>,
    /// Each channel's bias, multiplier and shift.
    heads: Vec<[i32; 3]>,
}

impl Layer {
    fn new(random: &mut Rng, window: Window) -> Self {
        let result = match random.u8(..8) {
            0 => Levels::SUMS,
            1 => Levels { element: Element::I16, zero: random.i32(-99..99), low: -30_000, high: 32_767 },
            _ => byte_levels(random),
        };
        let convolution = Convolution { window, input: operand(random), filters: operand(random), result };
        let ([x, filters, _], kinds) = (window.lens().unwrap(), pick(random, &[6, 6, 9, 12]));
        let usual = (-7 - (filters / window.results as usize).ilog2() as i32 / 2).max(-15);
        let head = |_| {
            let multiplier = random.i32(1 << 30..);
            let limit = pick(random, &[i32::MIN, i32::MAX]).wrapping_add(random.i32(-9999..9999));
            match random.u8(..kinds) {
                0 => [random.i32(..), 0, random.i32(-31..31)],
                // Both roundings meet ties.
                1 => [0, 1 << 30, -6],
                2 => [random.i32(..) >> random.u32(..9), multiplier, -15],
                6 => [limit, pick(random, &[multiplier, i32::MAX]), random.i32(-31..-23)],
                7 => [random.i32(..), random.i32(0..), random.i32(-31..0)],
                8 => [0, random.i32(1..1 << 23), -1],
                9 => [limit, i32::MAX, 0],
                10 => [random.i32(-99..99), random.i32(1..1 << 16), random.i32(0..8)],
                11 => [random.i32(..), random.i32(0..200), random.i32(0..31)],
                _ => [random.i32(-9999..9999), multiplier, usual],
            }
        };
        let heads = (0..window.results).map(head).collect();
        Self { convolution, x: bytes(random, x), filters: bytes(random, filters), heads }
    }

    fn expected(&self) -> Vec<u8> {
        let Convolution { window, input, filters, result } = self.convolution;
        let (results, depth) = (window.results as usize, (window.channels / window.groups) as usize);
        let mut y = Vec::new();
        for taps in windows(&window) {
            for (channel, &[mut sum, multiplier, shift]) in self.heads.iter().enumerate() {
                let first = channel / (results / window.groups as usize) * depth;
                for (&(tap, pixel), n) in taps.iter().flat_map(|tap| (0..depth).map(move |n| (tap, n))) {
                    let x = value(input.element, self.x[pixel + first + n]) - input.zero;
                    let weight = value(filters.element, self.filters[(tap * depth + n) * results + channel]);
                    sum = sum.wrapping_add(x * (weight - filters.zero));
                }
                let factor = Factor { multiplier, shift };
                push(&mut y, result, if result == Levels::SUMS { sum } else { rescale(sum, factor) });
            }
        }
        y
    }

    fn pack(&self) -> Option<Vec<i32>> {
        let [bias, multipliers, shifts] =
            [0, 1, 2].map(|n| self.heads.iter().map(|head| head[n]).collect::<Vec<_>>());
        self.convolution.pack(&self.filters, &bias, &multipliers, &shifts)
    }

    fn check(&self, scratch: Option<usize>) {
        let (convolution, packed) = (&self.convolution, self.pack().unwrap());
        assert_eq!(convolution.packed_words(), Some(packed.len()));
        let scratch = scratch.or(convolution.scratch_bytes()).unwrap();
        compare(convolution, scratch, &self.expected(), &|y, worker| {
            convolution.run(&self.x, &packed, y, worker)
        });
    }

    /// With the filters as a network has them.
    fn check_quads(mut self, depthwise: bool) {
        self.convolution.filters = Operand { element: Element::I8, zero: 0 };
        self.convolution.input =
            Operand { element: Element::I8, zero: self.convolution.input.signed_zero().into() };
        let (results, mut quads) = (self.heads.len(), Vec::new());
        let len = self.filters.len() / results;
        let weight =
            |at: usize, channel: usize| if at < len { self.filters[at * results + channel] } else { 99 };
        for first in (0..results).step_by(4) {
            let channels = [0, 1, 2, 3].map(|n| (first + n).min(results - 1));
            quads.extend(channels.map(|channel| {
                let total: i32 = (0..len).map(|at| value(Element::I8, weight(at, channel))).sum();
                self.heads[channel][0].wrapping_sub(total * self.convolution.input.zero)
            }));
            quads.extend([1, 2].into_iter().flat_map(|n| channels.map(|channel| self.heads[channel][n])));
            for at in (0..len).step_by(if depthwise { 1 } else { 4 }) {
                match depthwise {
                    true => quads.push(i32::from_le_bytes(channels.map(|channel| weight(at, channel)))),
                    false => quads.extend(
                        channels.map(|c| i32::from_le_bytes([0, 1, 2, 3].map(|n| weight(at + n, c)))),
                    ),
                }
            }
        }
        compare(&self.convolution, 1 << 20, &self.expected(), &|y, worker| {
            self.convolution.run_quads(&self.x, (&quads, depthwise), y, worker)
        });
    }
}

const FEW: &[u32] = &[1, 2, 3, 4, 5, 7, 8, 12, 16, 19];
const MANY: &[u32] = &[1, 2, 3, 4, 6, 8, 9, 15, 16, 24, 32, 37, 48, 64, 83, 112];

/// `channels` gives the input's, the result's and the groups.
fn layers(count: u64, side: u32, channels: fn(&mut Rng) -> [u32; 3]) -> impl Iterator<Item = Layer> {
    (0..count).map(Rng::with_seed).map(move |mut random| {
        let [channels, results, groups] = channels(&mut random);
        let window = Window { channels, results, groups, ..shape(&mut random, side, true) };
        Layer::new(&mut random, window)
    })
}

fn plain(random: &mut Rng) -> [u32; 3] {
    [pick(random, FEW), pick(random, MANY), 1]
}

fn deep(random: &mut Rng) -> [u32; 3] {
    [pick(random, &[64, 130, 257]), pick(random, MANY), 1]
}

fn grouped(random: &mut Rng) -> [u32; 3] {
    let groups = random.u32(2..5);
    [pick(random, FEW) * groups, pick(random, &[1, 2, 5, 16, 20, 70]) * groups, groups]
}

fn depthwise(random: &mut Rng) -> [u32; 3] {
    let (few, many) = (pick(random, FEW), pick(random, MANY));
    match random.u8(..8) {
        0 | 1 => [few, few * pick(random, &[2, 3, 4, 8, 21]), few],
        2 => [many + 192; 3],
        _ => [many; 3],
    }
}

#[test]
fn convolutions_of_any_shape_equal_plain_loops() {
    layers(250, 7, plain).chain(layers(40, 3, deep)).for_each(|layer| layer.check(None));
}

#[test]
fn dense_layers_and_windows_of_the_whole_input_equal_plain_loops() {
    let random = &mut Rng::with_seed(1);
    for _ in 0..100 {
        let (taps, [channels, results, _]) =
            ([random.u32(1..4), random.u32(1..3)], pick(random, &[plain, deep])(random));
        let layer =
            Layer::new(random, Window { input: taps, taps, ..Window::matrix(1, channels, results * 2) });
        layer.check(None);
        layer.check_quads(false);
    }
}

#[test]
fn grouped_convolutions_equal_plain_loops() {
    layers(60, 5, grouped).for_each(|layer| layer.check(None));
}

#[test]
fn depthwise_convolutions_of_any_shape_equal_plain_loops() {
    layers(300, 8, depthwise).for_each(|layer| layer.check(None));
}

#[test]
fn the_quads_of_a_network_give_the_same_results() {
    layers(150, 5, plain).chain(layers(40, 2, deep)).for_each(|layer| layer.check_quads(false));
    layers(150, 6, depthwise).for_each(|layer| layer.check_quads(true));
}

#[test]
fn large_pictures_and_small_scratch_memory_make_many_bands() {
    let kinds: [fn(&mut Rng) -> [u32; 3]; 2] = [|_| [3, 5, 1], |_| [6; 3]];
    for layer in kinds.into_iter().flat_map(|channels| layers(20, 40, channels)) {
        layer.check(None);
        layer.check(Some(20_000));
    }
    for (channels, results, groups) in [(2, 70, 1), (8, 8, 8), (200, 200, 200)] {
        let (input, result, taps, padding) = ([2, 700], [2, 700], [2, 3], [1; 2]);
        let window = Window { input, result, taps, padding, groups, ..Window::matrix(1, channels, results) };
        Layer::new(&mut Rng::with_seed(1), window).check(None);
    }
}

#[test]
fn filters_that_are_too_many_to_keep_converted_equal_plain_loops() {
    for (rows, depth, results) in [(7, 5000, 40), (300, 400, 400)] {
        let layer = Layer::new(&mut Rng::with_seed(2), Window::matrix(rows, depth, results));
        layer.check(None);
        layer.check_quads(false);
    }
}

#[test]
fn sums_on_both_sides_of_every_level_are_rounded_as_tflite_micro_does() {
    let random = &mut Rng::with_seed(1);
    for (shift, zero) in (-16..0).flat_map(|shift| [(shift, -128), (shift, 0), (shift, 127)]) {
        let mut layer = Layer::new(random, Window::matrix(8, 1, 4096));
        let signed = Operand { element: Element::I8, zero: 0 };
        let result = Levels { element: Element::I8, zero, low: -128, high: 127 };
        layer.convolution = Convolution { input: signed, filters: signed, result, ..layer.convolution };
        (layer.x, layer.filters) = ((-4..4).map(|x: i8| x as u8).collect(), vec![1; 4096]);
        for head in &mut layer.heads {
            // A multiplier that brings a sum as near as it can to where a level starts.
            let level = i64::from(random.i32(-128..128) - zero);
            let edge = ((2 * level + 1) << (30 - shift)) + if level < 0 { 1 << 30 } else { -1 << 30 };
            let sum = edge / random.i64(1 << 30..1 << 31) + edge.signum();
            let multiplier = (edge / sum + random.i64(-1..2)).clamp(1 << 30, i32::MAX.into());
            *head = [sum as i32, multiplier as i32, shift];
        }
        layer.check(None);
    }
}

#[test]
fn scratch_memory_stays_small_for_large_layers() {
    let mut convolution = Layer::new(&mut Rng::with_seed(1), Window::matrix(1, 1, 1)).convolution;
    for (side, channels, groups, dilation) in [(2000, 64, 1, 1), (65, 2048, 1, 36), (1000, 512, 512, 4)] {
        let (input, result, dilation) = ([side; 2], [side; 2], [dilation; 2]);
        convolution.window =
            Window { input, result, taps: [3; 2], dilation, groups, ..Window::matrix(1, channels, 512) };
        assert!(convolution.scratch_bytes().unwrap() < 2 << 20, "{convolution:?}");
    }
}

fn addition(random: &mut Rng, len: u32) -> Add {
    let [a, b, any] = [(); 3].map(|()| {
        let (other, wild) =
            ((random.i32(1 << 30..), random.i32(-4..0)), (random.i32(0..), random.i32(-31..31)));
        let (multiplier, shift) =
            pick(random, &[(1 << 30, 0), (1 << 30, -21), (0, 0), other, other, other, wild]);
        Factor { multiplier, shift }
    });
    let sum = Factor { shift: pick(random, &[any.shift, -13, -17, -18, -19, -19, -20, -31]), ..any };
    Add {
        len,
        operands: [operand(random), operand(random)],
        factors: [a, b, sum],
        result: byte_levels(random),
    }
}

#[test]
fn additions_of_any_length_and_every_pair_of_bytes_equal_plain_loops() {
    let random = &mut Rng::with_seed(1);
    for len in (0..70).chain([1 << 16; 60]) {
        let add = addition(random, len);
        let (a, b): (Vec<_>, Vec<_>) = (0..len).map(|n| ((n * 77) as u8, (n / 256 + n * 3) as u8)).unzip();
        let mut expected = Vec::new();
        for bytes in a.iter().zip(&b) {
            let [a, b] = [(0, *bytes.0), (1, *bytes.1)].map(|(n, byte)| {
                rescale((value(add.operands[n].element, byte) - add.operands[n].zero) << 20, add.factors[n])
            });
            push(&mut expected, add.result, rescale(a.wrapping_add(b), add.factors[2]));
        }
        compare(&add, 0, &expected, &|y, worker| add.run(&a, &b, y, worker));
    }
}

fn pooling(random: &mut Rng) -> Pool {
    let channels = pick(random, &[1, 3, 16, 37, 64, 133]);
    let (kind, result) = (pick(random, &[Pooling::MAX, Pooling::AVERAGE, Pooling::SUM]), byte_levels(random));
    Pool {
        window: Window { channels, results: channels, groups: channels, ..shape(random, 7, false) },
        kind,
        input: if kind == Pooling::MAX { result.element } else { operand(random).element },
        bias: random.i32(-999..999),
        factor: Factor { multiplier: random.i32(0..), shift: random.i32(-4..2) },
        result: Levels { zero: if kind == Pooling::MAX { 0 } else { result.zero }, ..result },
    }
}

#[test]
fn pools_of_any_shape_equal_plain_loops() {
    let random = &mut Rng::with_seed(1);
    let mut pools: Vec<_> = (0..120).map(|_| pooling(random)).collect();
    let window = Window { input: [300; 2], taps: [300; 2], groups: 2, ..Window::matrix(1, 2, 2) };
    pools.push(Pool { window, kind: Pooling::AVERAGE, ..pools[0] });
    for pool in pools {
        let (x, mut expected) = (bytes(random, pool.window.lens().unwrap()[0]), Vec::new());
        for taps in windows(&pool.window) {
            for channel in 0..pool.window.channels as usize {
                let values = taps.iter().map(|(_, pixel)| value(pool.input, x[pixel + channel]));
                let (sum, count) = (values.clone().sum::<i32>(), taps.len().max(1) as i32);
                let made = match pool.kind {
                    Pooling::MAX => values.max().unwrap_or(value(pool.input, pool.input.flip() ^ 0x80)),
                    Pooling::AVERAGE => (sum.abs() + count / 2) / count * sum.signum(),
                    _ => rescale(sum + pool.bias, pool.factor),
                };
                push(&mut expected, pool.result, made);
            }
        }
        compare(&pool, 0, &expected, &|y, worker| pool.run(&x, y, worker));
    }
}

/// With one word changed.
fn forged<T: bytemuck::Pod>(random: &mut Rng, mut parameters: T) -> T {
    let words: &mut [u32] = bytemuck::cast_slice_mut(core::slice::from_mut(&mut parameters));
    let values = [0, 1, 2, 1 << 10, 1 << 16, 1 << 28, (1 << 31) - 2, 1 << 31, u32::MAX];
    words[random.usize(..words.len())] = pick(random, &values);
    parameters
}

#[test]
fn forged_parameters_and_filters_never_panic_or_write_past_the_result() {
    let (random, mut scratch) = (&mut Rng::with_seed(1), vec![0; 1 << 20]);
    for layer in layers(300, 4, plain).chain(layers(300, 4, depthwise)).chain(layers(100, 4, grouped)) {
        let (convolution, pool, add) = (layer.convolution, pooling(random), addition(random, 50));
        let (convolution, pool, add) =
            (forged(random, convolution), forged(random, pool), forged(random, add));
        let packed: Vec<_> = (0..layer.convolution.packed_words().unwrap()).map(|_| random.i32(..)).collect();
        let (len, x, depthwise) = (layer.convolution.window.lens().unwrap()[2] * 4, &layer.x, random.bool());
        let _ = convolution.scratch_bytes();
        let runs: [Loop<'_>; 4] = [
            &|y, worker| convolution.run(x, &packed, y, worker),
            &|y, worker| convolution.run_quads(x, (&packed, depthwise), y, worker),
            &|y, worker| pool.run(x, y, worker),
            &|y, worker| add.run(x, x, y, worker),
        ];
        for (level, run) in Level::all().into_iter().flat_map(|level| runs.map(|run| (level, run))) {
            let mut y = vec![UNTOUCHED; len + 256];
            once(level, &mut scratch, &mut Alone::new(3), &mut y[..len], run);
            assert_eq!(y[len..], [UNTOUCHED; 256], "{convolution:?} {pool:?} {add:?}");
        }
    }
}

#[test]
fn short_slices_and_unsound_factors_are_declined() {
    let mut layer = Layer::new(&mut Rng::with_seed(1), Window::matrix(5, 9, 3));
    let (packed, len) = (layer.pack().unwrap(), layer.expected().len());
    let run = |x: usize, words: usize, y: usize, scratch: usize| {
        let run: Loop<'_> = &|y, worker| layer.convolution.run(&layer.x[x..], &packed[words..], y, worker);
        once(Level::detect(), &mut vec![0; scratch], &mut Alone::new(1), &mut vec![0; len - y], run)
    };
    assert_eq!(run(0, 0, 0, 9999), Some(()));
    assert_eq!([run(1, 0, 0, 9999), run(0, 1, 0, 9999), run(0, 0, 1, 9999), run(0, 0, 0, 99)], [None; 4]);
    for head in [[0, -1, 0], [0, 1, 31], [0, 1, -32]] {
        layer.heads[1] = head;
        assert_eq!(layer.pack(), None);
    }
}

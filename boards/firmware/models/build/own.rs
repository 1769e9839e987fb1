//! Small models that between them have every op, and reach every path of the hand-written bodies.

use kernlet_core::{ElementType, Result};
use kernlet_ops::int8::{Fused, Model, Quantisation, Value, Window};

use crate::draw::{Draw, Filtered, Kind, SCALE, Sums};

pub(crate) struct Sample {
    pub(crate) name: String,
    pub(crate) model: Model,
    pub(crate) input: Vec<u8>,
}

/// Adds the ops of one model of a family, given its number there, and gives its output.
type Family = fn(&mut Draw, usize) -> Result<Value>;

/// All of them must fit in the micro:bit's flash.
const FAMILIES: [(&str, usize, Family); 10] = [
    ("conv", 42, |draw, n| windowed(draw, n, Kind::Conv)),
    ("depthwise", 42, |draw, n| windowed(draw, n, Kind::Depthwise)),
    ("pointwise", 12, pointwise),
    ("fully-connected", 12, fully_connected),
    ("add", 8, add),
    ("pool", 10, pool),
    ("mean-of-padded", 2, mean_of_padded),
    ("floats", 1, floats),
    ("classifier", 1, classifier),
    ("bands", 1, bands),
];

pub(crate) fn all() -> Result<Vec<Sample>> {
    let members =
        FAMILIES.iter().flat_map(|&(name, count, family)| (0..count).map(move |n| (name, n, family)));
    let sample = |(seed, (name, n, family)): (u64, (&str, usize, Family))| {
        let mut draw = Draw::new(seed);
        let output = family(&mut draw, n)?;
        Ok(Sample { name: format!("{name}-{n}"), model: draw.builder.finish(&[output])?, input: draw.input })
    };
    (1..).zip(members).map(sample).collect()
}

/// A layer of one tap. Its number picks its sums and its activation.
fn layer(kind: Kind, channels: usize, n: usize) -> Filtered {
    let sums = [Sums::Usual, Sums::Small, Sums::Usual, Sums::Extreme, Sums::Usual][n % 5];
    let fused = [Fused::None, Fused::None, Fused::Relu6, Fused::None][n % 4];
    Filtered { kind, taps: [1, 1], channels, window: Window::VALID, fused, sums }
}

fn windowed(draw: &mut Draw, n: usize, kind: Kind) -> Result<Value> {
    let mut pair = |choices: &[usize]| [(); 2].map(|()| choices[draw.random.usize(..choices.len())]);
    let (stride, dilation, [height, width]) =
        (pair(&[1, 1, 2, 3]), pair(&[1, 1, 1, 2]), pair(&[1, 3, 4, 5, 7]));
    let taps = if n.is_multiple_of(2) { [3, 3] } else { pair(&[1, 2, 3, 5]) };
    let depth = [4, 3, 8, 1, 4, 6, 8][n % 7];
    let channels = match kind {
        Kind::Depthwise => depth * [1, 1, 2, 1, 1, 3][n % 6],
        _ => draw.random.usize(1..10),
    };
    let (window, grown) = match n % 3 {
        0 => (Window::VALID, [0, 1].map(|axis| (taps[axis] - 1) * dilation[axis])),
        _ => (Window::SAME, [0, 1]),
    };
    let layer =
        Filtered { taps, window: window.stride(stride).dilation(dilation), ..layer(kind, channels, n) };
    let batch = 1 + usize::from(n % 8 == 5);
    let x = draw.input(&[batch, height + grown[0], width + grown[1], depth], layer.sums)?;
    draw.filter(x, layer)
}

/// The widest has more channels than a workgroup has bytes.
fn pointwise(draw: &mut Draw, n: usize) -> Result<Value> {
    let (channels, side) = if n == 0 { (262, 2) } else { (n + 3, 3 + n % 4) };
    let window = Window::SAME.stride([1 + n % 3 / 2, 1 + n % 4 / 3]);
    let layer = Filtered { window, ..layer(Kind::Conv, channels, n) };
    let x = draw.input(&[1 + n % 2, side, side, [4, 8, 12, 16, 20, 5][n % 6]], layer.sums)?;
    draw.filter(x, layer)
}

fn fully_connected(draw: &mut Draw, n: usize) -> Result<Value> {
    let layer = layer(Kind::FullyConnected, 13 - n, n);
    let x = draw.input(&[[1, 2, 4][n % 3], [1, 7, 16, 37][n % 4]], layer.sums)?;
    draw.filter(x, layer)
}

/// With equal scales, with either the coarser, with one that rounds to nothing, and last with broadcasting.
fn add(draw: &mut Draw, n: usize) -> Result<Value> {
    let shape = [3, [1, 99, 100][(n + 1) % 3]];
    let a = draw.input(&shape, Sums::Usual)?;
    let ratio = [1.0, 0.37, 2.9, 1.0, 0.5, 1e-4, 1e-12, 0.8][n];
    let shape = if n == 7 { &shape[1..] } else { &shape };
    let (bytes, zero) = (draw.bytes(shape.iter().product()), draw.random.i32(-128..128));
    let b = draw.builder.constant(shape, &bytes, Quantisation::new(SCALE * ratio, zero))?;
    let result = Quantisation::new(SCALE * 2.0 * ratio.max(1.0), draw.random.i32(-20..20));
    draw.builder.add(a, b, if n % 3 == 1 { Fused::Relu } else { Fused::None }, result)
}

fn pool(draw: &mut Draw, n: usize) -> Result<Value> {
    let x = draw.input(&[1 + n / 8, 6, 7, [4, 3, 8, 5, 12][n % 5]], Sums::Usual)?;
    let size = [[2, 2], [3, 3], [6, 7], [1, 4]][n % 4];
    let window = if n.is_multiple_of(3) { Window::SAME } else { Window::VALID }.stride([1 + n % 2, 2]);
    let fused = if n == 4 { Fused::Relu } else { Fused::None };
    match n % 7 {
        1 | 2 => draw.builder.max_pool(x, size, window, fused),
        _ => draw.builder.average_pool(x, size, window, fused),
    }
}

fn mean_of_padded(draw: &mut Draw, n: usize) -> Result<Value> {
    let x = draw.input(&[2, 3, 4, 5], Sums::Usual)?;
    let x = draw.builder.pad(x, &[[0, 0], [1, 2], [0, 1], [n, 0]], -7)?;
    let result = draw.quantisation();
    draw.builder.mean(x, [&[1, 2][..], &[3]][n], result)
}

/// Floats to unsigned bytes, to signed ones, and back.
fn floats(draw: &mut Draw, _: usize) -> Result<Value> {
    draw.input = (0..37).flat_map(|_| (draw.random.f32() * 20.0 - 10.0).to_le_bytes()).collect();
    let x = draw.builder.input(ElementType::F32, &[37], Quantisation::NONE)?;
    let x = draw.builder.quantise(x, ElementType::U8, Quantisation::new(SCALE, 120))?;
    let x = draw.builder.quantise(x, ElementType::I8, Quantisation::new(0.07, 3))?;
    draw.builder.dequantise(x)
}

/// A separable block with a shortcut, as in the public models.
fn classifier(draw: &mut Draw, _: usize) -> Result<Value> {
    draw.builder.reuse_input(true);
    let wide = |kind| Filtered { taps: [3, 3], window: Window::SAME, ..layer(kind, 16, 0) };
    let x = draw.input(&[1, 10, 10, 3], Sums::Usual)?;
    let shortcut = draw.filter(x, wide(Kind::Conv))?;
    let x = draw.filter(shortcut, wide(Kind::Depthwise))?;
    let x = draw.filter(x, layer(Kind::Conv, 16, 0))?;
    let result = draw.quantisation();
    let x = draw.builder.add(x, shortcut, Fused::None, result)?;
    let x = draw.builder.average_pool(x, [5, 5], Window::VALID.stride([5, 5]), Fused::None)?;
    let x = draw.filter(x, layer(Kind::FullyConnected, 10, 0))?;
    draw.builder.softmax(x, 1.0)
}

/// A wide tensor between two narrow ones, in less memory than it would take whole.
fn bands(draw: &mut Draw, _: usize) -> Result<Value> {
    draw.builder.reuse_input(true);
    draw.builder.activation_limit(1000);
    let x = draw.input(&[1, 16, 6, 4], Sums::Usual)?;
    let x = draw.filter(x, layer(Kind::Conv, 16, 0))?;
    let window = Window::SAME.stride([2, 2]);
    draw.filter(x, Filtered { taps: [3, 3], window, ..layer(Kind::Depthwise, 16, 0) })
}

//! Small seeded models for each operator, with inputs. `expected.txt` has what TFLite Micro makes of them.

use crate::writer::*;

pub(crate) struct Case {
    pub(crate) name: String,
    pub(crate) model: Vec<u8>,
    /// The bytes of every input, one after another.
    pub(crate) input: Vec<u8>,
}

type Family = (&'static str, fn(&mut Maker));

pub(crate) const FAMILIES: &[Family] = &[
    ("conv", conv),
    ("depthwise", depthwise),
    ("fully_connected", fully_connected),
    ("limits", limits),
    ("add", add),
    ("average_pool", |maker| pool(maker, AVERAGE_POOL)),
    ("max_pool", |maker| pool(maker, MAX_POOL)),
    ("mean", mean),
    ("pad", pad),
    ("softmax", softmax),
    ("quantise", quantise),
    ("requantise", requantise),
    ("dequantise", dequantise),
    ("network", network),
];

pub(crate) fn case(family: &str, seed: u64) -> Case {
    let (writer, input) = draft(family, seed);
    Case { name: format!("{family}-{seed}"), model: writer.bytes(), input }
}

/// A case's model before it is written, and its input.
pub(crate) fn draft(family: &str, seed: u64) -> (Writer, Vec<u8>) {
    let state = family.bytes().fold(seed, |state, byte| state.wrapping_mul(257).wrapping_add(byte.into()));
    let mut maker = Maker { state, seed, writer: Writer::default(), input: Vec::new() };
    FAMILIES.iter().find(|known| known.0 == family).unwrap().1(&mut maker);
    (maker.writer, maker.input)
}

pub(crate) struct Maker {
    /// The generator is ours, and scales need no library function, since the recorded outputs depend on every bit.
    state: u64,
    seed: u64,
    writer: Writer,
    input: Vec<u8>,
}

impl Maker {
    fn bits(&mut self) -> u32 {
        self.state =
            self.state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        ((self.state ^ self.state >> 29) >> 24) as u32
    }

    fn between(&mut self, low: usize, high: usize) -> usize {
        low + self.bits() as usize % (high - low + 1)
    }

    fn signed(&mut self, most: usize) -> i32 {
        self.between(0, 2 * most) as i32 - most as i32
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.between(0, choices.len() - 1)]
    }

    /// Each choice in turn, so that a few seeds meet them all.
    fn rota<T: Copy>(&self, choices: &[T]) -> T {
        choices[self.seed as usize % choices.len()]
    }

    /// From half of `middle` to twice it.
    fn near(&mut self, middle: f32) -> f32 {
        middle * (0.5 + self.between(0, 1 << 20) as f32 * 1.5 / (1 << 20) as f32)
    }

    fn bytes(&mut self, len: usize) -> Vec<i8> {
        (0..len)
            .map(|_| if self.bits().is_multiple_of(16) { self.pick(&[-128, 127]) } else { self.bits() as i8 })
            .collect()
    }

    fn shape(&mut self, rank: usize, most: usize) -> Vec<usize> {
        (0..rank).map(|_| self.between(1, most)).collect()
    }

    fn tensor(&mut self, shape: &[usize], scale: f32) -> Tensor {
        let zero_points = [-128, 127, 0, self.signed(100), self.signed(60), self.signed(20)];
        Tensor::int8(shape, self.near(scale), self.pick(&zero_points).into())
    }

    fn feed(&mut self, tensor: Tensor) -> i32 {
        let bytes = self.bytes(tensor.shape.iter().product());
        self.input.extend(bytes.iter().map(|&byte| byte as u8));
        self.writer.input(tensor)
    }

    fn fed(&mut self, shape: &[usize]) -> i32 {
        let tensor = self.tensor(shape, 0.05);
        self.feed(tensor)
    }

    fn of(&self, number: i32) -> Tensor {
        self.writer.tensors[number as usize].clone()
    }

    fn like(&self, number: i32, shape: &[usize]) -> Tensor {
        Tensor { shape: shape.into(), ..self.of(number) }
    }

    fn activation(&mut self) -> i32 {
        self.pick(&[0, 0, 0, 1, 2, 3])
    }

    /// Weights whose sums spread over the range of a result with a scale near 0.05, and perhaps a bias.
    fn filters(&mut self, x: i32, shape: &[usize], axis: usize) -> [i32; 3] {
        let (count, len) = (shape[axis], shape.iter().product::<usize>());
        let scale = 0.005 / (len / count).isqrt() as f32;
        let scales: Vec<_> = (0..self.pick(&[1, count, count])).map(|_| self.near(scale)).collect();
        let weights = Tensor { axis: axis as i32, ..Tensor::weights(shape, &scales, &self.bytes(len)) };
        let bias: Vec<_> = (0..count).map(|_| self.signed(5000)).collect();
        let scales = scales.iter().map(|scale| scale * self.of(x).scales[0]).collect();
        let bias = Tensor { scales, ..Tensor::integers(&[count], &bias) };
        [
            x,
            self.writer.tensor(weights),
            if self.bits().is_multiple_of(4) { -1 } else { self.writer.tensor(bias) },
        ]
    }

    /// A picture and a window that fits it: the input, the taps, the windows, and padding, strides and dilations.
    fn window(&mut self, channels: usize, dilates: bool) -> (i32, [usize; 2], [usize; 3], [i32; 5]) {
        let (valid, batch) = (self.between(0, 1), self.pick(&[1, 1, 2]));
        let [down, across] = [(); 2].map(|()| {
            let (taps, stride) = (self.pick(&[1, 2, 3, 3, 5]), self.pick(&[1, 1, 2, 3]));
            let dilation = if dilates { self.pick(&[1, 1, 2, 3]) } else { 1 };
            let free = self.between(1, 6);
            [free + valid * (taps - 1) * dilation, taps, free.div_ceil(stride), stride, dilation]
        });
        let x = self.fed(&[batch, down[0], across[0], channels]);
        let options = [valid, across[3], down[3], across[4], down[4]].map(|option| option as i32);
        (x, [down[1], across[1]], [batch, down[2], across[2]], options)
    }
}

fn conv(m: &mut Maker) {
    let (depth, groups) =
        m.rota(&[(1, 1), (3, 1), (4, 1), (5, 1), (8, 1), (2, 1), (16, 1), (2, 3), (7, 1), (4, 2)]);
    let count = m.pick(&[1, 2, 3, 4, 6, 8, 16]) * groups;
    let (x, [rows, columns], [batch, height, width], [valid, sx, sy, dx, dy]) =
        m.window(depth * groups, true);
    let (inputs, activation) = (m.filters(x, &[count, rows, columns, depth], 0), m.activation());
    let y = m.tensor(&[batch, height, width, count], 0.05);
    m.writer.operator(CONV, present(&inputs), &[valid, sx, sy, activation, dx, dy], y);
}

/// Leaves out a missing bias, which TFLite Micro's convolutions do not take as -1.
fn present(inputs: &[i32; 3]) -> &[i32] {
    inputs.strip_suffix(&[-1]).unwrap_or(inputs)
}

fn depthwise(m: &mut Maker) {
    let (channels, multiplier) =
        m.rota(&[(4, 1), (1, 8), (3, 1), (3, 2), (8, 1), (2, 3), (5, 1), (4, 4), (1, 1), (16, 1)]);
    let (x, [rows, columns], [batch, height, width], [valid, sx, sy, dx, dy]) = m.window(channels, true);
    let (inputs, activation) = (m.filters(x, &[1, rows, columns, channels * multiplier], 3), m.activation());
    let y = m.tensor(&[batch, height, width, channels * multiplier], 0.05);
    m.writer.operator(
        DEPTHWISE,
        present(&inputs),
        &[valid, sx, sy, multiplier as i32, activation, dx, dy],
        y,
    );
}

fn fully_connected(m: &mut Maker) {
    let (rows, k, count) = (m.between(1, 5), m.rota(&[1, 3, 4, 17, 64, 250]), m.pick(&[1, 2, 5, 8, 13, 32]));
    let x = m.fed(&[rows, k]);
    let (inputs, activation) = (m.filters(x, &[count, k], 0), m.activation());
    let y = m.tensor(&[rows, count], 0.05);
    m.writer.operator(FULLY_CONNECTED, &inputs, &[activation], y);
}

/// Sums that are set by the bias: at the ends of `i32`, and next to where a result rounds the other way.
fn limits(m: &mut Maker) {
    const COUNT: usize = 96;
    // The first, with its input's scale, makes the multiplier 1583594044 and the shift -9.
    let factors =
        [12_371_768.0 / 2f32.powi(33), 2f32.powi(-24), 1.0, 0.999_999_94, 3.0, 2f32.powi(-31), 0.5, 1e-11];
    let factor = if m.seed < 8 { m.rota(&factors) } else { m.pick(&[1e-7, 1e-4, 0.3, 40.0]) };
    let (from, to) = match m.seed {
        0 => (8_388_649.0 / 2f32.powi(23), 1.0),
        1..8 => (1.0, 1.0),
        _ => (m.near(1.0), m.near(1.0)),
    };
    let mut bias = vec![7984, -7984, i32::MAX, i32::MIN, i32::MAX - 1, i32::MIN + 1, 1 << 30, -(1 << 30)];
    while bias.len() < COUNT {
        let edge = (f64::from(m.signed(120)) + 0.5) * f64::from(to) / f64::from(from) / f64::from(factor);
        bias.extend((-3..5).map(|step| (edge as i32).saturating_add(step)));
    }
    m.input.push(0);
    let x = m.writer.input(Tensor::int8(&[1, 1, 1, 1], from, 0));
    let dense = m.seed % 3 == 2;
    let shape = if dense { &[COUNT, 1][..] } else { &[COUNT, 1, 1, 1] };
    let weights = m.writer.tensor(Tensor::weights(shape, &[factor], &[1; COUNT]));
    let bias = m.writer.tensor(Tensor { scales: vec![from * factor], ..Tensor::integers(&[COUNT], &bias) });
    let y = Tensor::int8(&[1, 1, 1, COUNT], to, m.signed(5).into());
    let (code, options) = if dense { (FULLY_CONNECTED, &[0][..]) } else { (CONV, &[1, 1, 1, 0][..]) };
    m.writer.operator(code, &[x, weights, bias], options, y);
}

fn add(m: &mut Maker) {
    let rank = m.rota(&[4, 2, 3, 4, 1]);
    let shape = m.shape(rank, if rank > 2 { 5 } else { 19 });
    let (mut left, mut right) = (shape.clone(), shape.clone());
    if !m.seed.is_multiple_of(3) {
        for axis in 0..rank {
            match m.between(0, 2) {
                0 => left[axis] = 1,
                1 => right[axis] = 1,
                _ => {}
            }
        }
        right.drain(..right.iter().take_while(|&&extent| extent == 1).count().min(rank - 1));
    }
    let a = m.fed(&left);
    let b = if m.seed % 4 == 1 {
        let data = m.bytes(right.iter().product()).iter().map(|&byte| byte as u8).collect();
        let constant = Tensor { data, ..m.tensor(&right, 0.02) };
        m.writer.tensor(constant)
    } else {
        m.fed(&right)
    };
    let (y, activation) = (m.tensor(&shape, 0.08), m.activation());
    m.writer.operator(ADD, &[a, b], &[activation], y);
}

fn pool(m: &mut Maker, code: Code) {
    let channels = m.rota(&[4, 1, 3, 8, 6]);
    let (x, [rows, columns], [batch, height, width], [valid, sx, sy, ..]) = m.window(channels, false);
    let (y, activation) = (m.like(x, &[batch, height, width, channels]), m.activation());
    m.writer.operator(code, &[x], &[valid, sx, sy, columns as i32, rows as i32, activation], y);
}

fn mean(m: &mut Maker) {
    let (rank, axes): (usize, &[i32]) = m.rota(&[
        (4, &[1, 2][..]),
        (4, &[-1]),
        (2, &[0]),
        (4, &[0, 2]),
        (3, &[1]),
        (4, &[2, 1]),
        (3, &[0, 1, 2]),
    ]);
    let (shape, keep) = (m.shape(rank, 7), m.between(0, 1));
    let summed = |axis: usize| axes.iter().any(|&given| given.rem_euclid(rank as i32) == axis as i32);
    let left: Vec<_> = (0..rank)
        .filter_map(|axis| if summed(axis) { (keep == 1).then_some(1) } else { Some(shape[axis]) })
        .collect();
    let x = m.fed(&shape);
    let y = if m.seed.is_multiple_of(3) { m.like(x, &left) } else { m.tensor(&left, 0.04) };
    let axes = m.writer.tensor(Tensor::integers(&[axes.len()], axes));
    m.writer.operator(MEAN, &[x, axes], &[keep as i32], y);
}

fn pad(m: &mut Maker) {
    let rank = m.rota(&[4, 1, 2, 3, 4]);
    let shape = m.shape(rank, 4);
    let sides: Vec<i32> = (0..rank).flat_map(|_| m.pick(&[[0, 0], [0, 0], [1, 1], [0, 2], [3, 0]])).collect();
    let padded: Vec<_> =
        (0..rank).map(|axis| shape[axis] + (sides[2 * axis] + sides[2 * axis + 1]) as usize).collect();
    let (x, sides) = (m.fed(&shape), m.writer.tensor(Tensor::integers(&[rank, 2], &sides)));
    let y = m.like(x, &padded);
    if m.seed.is_multiple_of(2) {
        m.writer.operator(PAD, &[x, sides], &[], y);
    } else {
        let value = Tensor { data: vec![m.bits() as u8], ..m.like(x, &[1]) };
        let value = m.writer.tensor(value);
        m.writer.operator(PAD_WITH, &[x, sides, value], &[], y);
    }
}

fn softmax(m: &mut Maker) {
    let row = m.rota(&[2, 10, 1, 3, 12, 101, 7, 300]);
    let shape = [m.between(1, 1 + 100 / row), row];
    let (scale, beta) = (m.pick(&[0.004, 0.03, 0.03, 0.1, 0.6, 40.0]), m.pick(&[1.0f32, 1.0, 0.4, 2.5]));
    let x = m.tensor(&shape, scale);
    let x = m.feed(x);
    m.writer.operator(SOFTMAX, &[x], &[beta.to_bits() as i32], Tensor::int8(&shape, 1.0 / 256.0, -128));
}

/// Floats on both sides of the halves between levels, and beyond the range.
fn quantise(m: &mut Maker) {
    let len = m.between(90, 99);
    let y = m.tensor(&[len], m.rota(&[0.01, 1.0, 1e-6, 300.0]));
    for _ in 0..len {
        let half = ((m.signed(140) - y.zero_point as i32) as f32 + 0.5) * y.scales[0];
        let choices = [half, half, half.next_up(), half.next_down(), m.near(half), 0.0, -0.0, half * 1000.0];
        let value = m.pick(&choices);
        m.input.extend(value.to_le_bytes());
    }
    let x = m.writer.input(Tensor::floats(&[len]));
    m.writer.operator(QUANTISE, &[x], &[], y);
}

fn of_type(m: &mut Maker, element: i8, len: usize) -> Tensor {
    let tensor = m.tensor(&[len], 0.05);
    Tensor { element, zero_point: tensor.zero_point + if element == UINT8 { 128 } else { 0 }, ..tensor }
}

fn requantise(m: &mut Maker) {
    let (len, (from, to)) = (m.between(60, 70), m.rota(&[(INT8, INT8), (UINT8, INT8), (INT8, UINT8)]));
    let (x, mut y) = (of_type(m, from, len), of_type(m, to, len));
    if m.seed % 2 == 1 {
        y.scales.clone_from(&x.scales);
    }
    let x = m.feed(x);
    m.writer.operator(QUANTISE, &[x], &[], y);
}

fn dequantise(m: &mut Maker) {
    let len = m.between(1, 70);
    let x = of_type(m, m.rota(&[INT8, UINT8]), len);
    let x = m.feed(x);
    m.writer.operator(DEQUANTISE, &[x], &[], Tensor::floats(&[len]));
}

/// Most ops in one graph, with a branch that is joined again, floats at both ends, and a second output.
fn network(m: &mut Maker) {
    let (side, channels) = (m.between(3, 5) * 2, m.pick(&[4, 6, 8]));
    for _ in 0..side * side * 3 {
        let value = m.signed(1000) as f32 / 200.0;
        m.input.extend(value.to_le_bytes());
    }
    let then = |m: &mut Maker, code, inputs: &[i32], options: &[i32], shape: &[usize]| {
        let y = Tensor::int8(shape, m.near(0.04), m.signed(30).into());
        m.writer.operator(code, inputs, options, y)
    };
    let x = m.writer.input(Tensor::floats(&[1, side, side, 3]));
    let x = then(m, QUANTISE, &[x], &[], &[1, side, side, 3]);
    let sides = m.writer.tensor(Tensor::integers(&[4, 2], &[0, 0, 1, 1, 1, 1, 0, 0]));
    let x = m.writer.operator(PAD, &[x, sides], &[], m.like(x, &[1, side + 2, side + 2, 3]));
    let wide = [1, side, side, channels];
    let inputs = m.filters(x, &[channels, 3, 3, 3], 0);
    let trunk = then(m, CONV, present(&inputs), &[1, 1, 1, 3], &wide);
    let inputs = m.filters(trunk, &[1, 3, 3, channels], 3);
    let x = then(m, DEPTHWISE, present(&inputs), &[0, 1, 1, 1, 0], &wide);
    let x = then(m, ADD, &[x, trunk], &[0], &wide);
    let x =
        m.writer.operator(MAX_POOL, &[x], &[1, 2, 2, 2, 2, 0], m.like(x, &[1, side / 2, side / 2, channels]));
    let axes = m.writer.tensor(Tensor::integers(&[2], &[1, 2]));
    let features = then(m, MEAN, &[x, axes], &[1], &[1, 1, 1, channels]);
    let x = m.writer.operator(RESHAPE, &[features], &[], m.like(features, &[1, channels]));
    let inputs = m.filters(x, &[5, channels], 0);
    let x = then(m, FULLY_CONNECTED, &inputs, &[0], &[1, 5]);
    let x =
        m.writer.operator(SOFTMAX, &[x], &[1f32.to_bits() as i32], Tensor::int8(&[1, 5], 1.0 / 256.0, -128));
    let shares = m.writer.operator(DEQUANTISE, &[x], &[], Tensor::floats(&[1, 5]));
    m.writer.outputs = vec![shares, features];
}

//! Builds one case: a small model with seeded inputs and weights.

use std::ops::RangeInclusive;

use super::*;
use crate::writer::Operator;

pub(crate) const NO_OPTIONS: Table = Table { name: "NONE", fields: Vec::new() };

/// The runtime whose outputs are recorded.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Reference {
    /// TFLite Micro: the default where an input or a result is `INT8` or `INT16`.
    Micro,
    /// LiteRT's reference kernels: the default otherwise.
    LiteRt,
    /// LiteRT as it runs by default, with XNNPACK, which alone has some custom operators.
    Xnnpack,
}

/// A tensor of this type and shape. If it is `INT8`, `UINT8` or `INT16` and is given no scale, it gets a random one.
pub(crate) fn tensor(element: i8, shape: &[usize]) -> Tensor {
    Tensor { element, shape: shape.into(), ..Tensor::default() }
}

/// A result whose shape the file leaves out. For TFLite Micro, `record.py` fills in the one that LiteRT infers,
/// so use [`tensor`] for an operator that LiteRT lacks.
pub(crate) fn result(element: i8) -> Tensor {
    tensor(element, &[])
}

/// What the schema calls a type, for the names of cases.
pub(crate) fn name(element: i8) -> String {
    schema::TensorType::NAMES.iter().find(|known| known.1 == element).unwrap().0.to_lowercase()
}

impl Tensor {
    pub(crate) fn quantised(self, scale: f32, zero_point: i64) -> Self {
        Self { scales: vec![scale], zero_point, ..self }
    }

    /// With a scale for each step along an axis, and zero points of 0.
    pub(crate) fn per_channel(self, axis: i32, scales: &[f32]) -> Self {
        Self { scales: scales.into(), zero_point: 0, axis, ..self }
    }

    pub(crate) fn shaped(self, shape: &[usize]) -> Self {
        Self { shape: shape.into(), ..self }
    }

    pub(crate) fn len(&self) -> usize {
        self.shape.iter().product()
    }
}

enum Feed {
    Random(RangeInclusive<f64>),
    /// Taken in turn, from run to run, and then from the start again.
    Values(Vec<f64>),
}

/// Numbers for quantised tensors are the stored integers, and not what those stand for.
pub(crate) struct Maker {
    /// The generator is ours, and needs no library function, since the records depend on every bit.
    state: u64,
    pub(crate) writer: Writer,
    /// How many times the model runs, on new inputs, with its state kept.
    pub(crate) runs: usize,
    pub(crate) reference: Option<Reference>,
    /// By how much an integer may differ. Leave it 0, unless the reference computes integers through floats.
    pub(crate) tolerance: i64,
    /// If set, the model is not recorded, and must be refused with these words.
    pub(crate) refusal: Option<&'static str>,
    feeds: Vec<Feed>,
    /// For each run, the bytes of each input.
    pub(crate) inputs: Vec<Vec<Vec<u8>>>,
}

impl Maker {
    pub(crate) fn new(name: &str) -> Self {
        let state = name.bytes().fold(1u64, |state, byte| state.wrapping_mul(257).wrapping_add(byte.into()));
        let (writer, feeds, inputs) = Default::default();
        Self { state, writer, runs: 1, reference: None, tolerance: 0, refusal: None, feeds, inputs }
    }

    /// Evenly spread over the range.
    pub(crate) fn random(&mut self, range: RangeInclusive<f64>) -> f64 {
        self.state =
            self.state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        let share = f64::from(((self.state ^ self.state >> 29) >> 24) as u32) / 4_294_967_296.0;
        range.start() + share * (range.end() - range.start())
    }

    /// Scales from half of `middle` to twice it.
    pub(crate) fn scales(&mut self, count: usize, middle: f32) -> Vec<f32> {
        (0..count).map(|_| middle * self.random(0.5..=2.0) as f32).collect()
    }

    /// An input over the whole of a narrow type, to ±1,000 in a wide one, or to ±2 in floats.
    pub(crate) fn input(&mut self, tensor: Tensor) -> i32 {
        let range = usual_range(tensor.element);
        self.input_in(tensor, range)
    }

    pub(crate) fn input_in(&mut self, tensor: Tensor, range: RangeInclusive<f64>) -> i32 {
        self.feed(tensor, Feed::Random(range))
    }

    pub(crate) fn input_of(&mut self, tensor: Tensor, values: &[impl Into<f64> + Copy]) -> i32 {
        self.feed(tensor, Feed::Values(values.iter().map(|&value| value.into()).collect()))
    }

    /// A constant over the same range as [`input`](Self::input).
    pub(crate) fn constant(&mut self, tensor: Tensor) -> i32 {
        let range = usual_range(tensor.element);
        self.constant_in(tensor, range)
    }

    pub(crate) fn constant_in(&mut self, tensor: Tensor, range: RangeInclusive<f64>) -> i32 {
        let values = self.draw(&tensor, &Feed::Random(range), 0);
        self.constant_of(tensor, &values)
    }

    pub(crate) fn constant_of(&mut self, tensor: Tensor, values: &[impl Into<f64> + Copy]) -> i32 {
        let data = encode(tensor.element, values.iter().map(|&value| value.into()));
        self.declare(Tensor { data, ..tensor })
    }

    /// A constant list of `INT32`.
    pub(crate) fn ints(&mut self, values: &[i32]) -> i32 {
        self.constant_of(tensor(INT32, &[values.len()]), values)
    }

    /// A constant `INT32` with no axes.
    pub(crate) fn int(&mut self, value: i32) -> i32 {
        self.constant_of(tensor(INT32, &[]), &[value])
    }

    /// A tensor that keeps its value between runs, as the state of an LSTM does.
    pub(crate) fn variable(&mut self, tensor: Tensor) -> i32 {
        self.declare(Tensor { more: table!(Tensor { is_variable: true }), ..tensor })
    }

    /// Adds a tensor that is neither fed nor constant.
    pub(crate) fn declare(&mut self, mut tensor: Tensor) -> i32 {
        if tensor.scales.is_empty() {
            let (scale, zero_point) = (self.scales(1, 0.03)[0], self.random(-30.0..=30.0) as i64);
            tensor = match tensor.element {
                INT8 => tensor.quantised(scale, zero_point),
                UINT8 => tensor.quantised(scale, zero_point + 128),
                INT16 => tensor.quantised(scale / 256.0, 0),
                _ => tensor,
            };
        }
        self.writer.tensor(tensor)
    }

    /// A [`result`] with the type and quantisation of another tensor.
    pub(crate) fn like(&self, number: i32) -> Tensor {
        let Tensor { element, scales, zero_point, axis, .. } = self.writer.tensors[number as usize].clone();
        Tensor { scales, zero_point, axis, ..result(element) }
    }

    /// The scale that a tensor was given.
    pub(crate) fn scale(&self, number: i32) -> f32 {
        self.writer.tensors[number as usize].scales[0]
    }

    /// Adds an operator. Unless `writer.outputs` is set, the model gives every result that no operator reads.
    pub(crate) fn op(&mut self, code: i32, inputs: &[i32], options: Table, result: Tensor) -> i32 {
        self.op_with_results(code, inputs, options, vec![result])[0]
    }

    pub(crate) fn op_with_results(
        &mut self,
        code: i32,
        inputs: &[i32],
        options: Table,
        results: Vec<Tensor>,
    ) -> Vec<i32> {
        let outputs: Vec<_> = results.into_iter().map(|result| self.declare(result)).collect();
        let kind =
            schema::BuiltinOptions::NAMES.iter().find(|known| known.0 == options.name).expect(options.name);
        self.writer.operators.push(Operator {
            code: (code, kind.1),
            inputs: inputs.into(),
            outputs: outputs.clone(),
            more: table!(Operator { builtin_options: options }),
            ..Operator::default()
        });
        outputs
    }

    /// Adds a custom operator. [`flexbuffer`] makes the options of most.
    pub(crate) fn custom(
        &mut self,
        name: &'static str,
        inputs: &[i32],
        options: &[u8],
        results: Vec<Tensor>,
    ) -> Vec<i32> {
        let outputs = self.op_with_results(CUSTOM, inputs, NO_OPTIONS, results);
        self.writer.operators.last_mut().unwrap().custom = name;
        self.amend(table!(Operator { custom_options: options }));
        outputs
    }

    /// Sets more fields of the last operator, such as its `intermediates`.
    pub(crate) fn amend(&mut self, fields: Table) {
        let operator = self.writer.operators.last_mut().unwrap();
        operator.more = operator.more.clone().and(&fields);
    }

    /// Adds a subgraph, and gives its number.
    pub(crate) fn subgraph(&mut self, make: impl FnOnce(&mut Self)) -> usize {
        let mut inner = Self::new(&self.random(0.0..=1.0).to_string());
        make(&mut inner);
        inner.finish();
        self.writer.subgraphs.push(inner.writer);
        self.writer.subgraphs.len()
    }

    pub(crate) fn finish(&mut self) {
        let Writer { tensors, operators, inputs, outputs, .. } = &mut self.writer;
        let results = operators.iter().flat_map(|operator| &operator.outputs);
        if outputs.is_empty() {
            outputs.extend(
                results.clone().filter(|result| !operators.iter().any(|op| op.inputs.contains(result))),
            );
        }
        let signed =
            inputs.iter().chain(results).any(|&n| matches!(tensors[n as usize].element, INT8 | INT16));
        self.reference.get_or_insert(if signed { Reference::Micro } else { Reference::LiteRt });
        let fed: Vec<_> = inputs
            .iter()
            .map(|&n| tensors[n as usize].clone())
            .zip(std::mem::take(&mut self.feeds))
            .collect();
        for run in 0..self.runs {
            let bytes = fed
                .iter()
                .map(|(tensor, feed)| encode(tensor.element, self.draw(tensor, feed, run)))
                .collect();
            self.inputs.push(bytes);
        }
    }

    fn feed(&mut self, tensor: Tensor, feed: Feed) -> i32 {
        let number = self.declare(tensor);
        self.writer.inputs.push(number);
        self.feeds.push(feed);
        number
    }

    fn draw(&mut self, tensor: &Tensor, feed: &Feed, run: usize) -> Vec<f64> {
        let len = tensor.len() * if tensor.element == COMPLEX64 { 2 } else { 1 };
        match feed {
            Feed::Values(values) => values.iter().copied().cycle().skip(run * len).take(len).collect(),
            Feed::Random(range) if matches!(tensor.element, FLOAT32 | FLOAT16 | COMPLEX64) => {
                (0..len).map(|_| self.random(range.clone())).collect()
            }
            Feed::Random(range) => {
                (0..len).map(|_| self.random(*range.start()..=range.end() + 1.0).floor()).collect()
            }
        }
    }
}

fn usual_range(element: i8) -> RangeInclusive<f64> {
    match element {
        BOOL => 0.0..=1.0,
        INT4 => -7.0..=7.0,
        INT8 => -128.0..=127.0,
        UINT8 => 0.0..=255.0,
        INT16 => -32768.0..=32767.0,
        INT32 | INT64 => -1000.0..=1000.0,
        UINT32 | UINT64 => 0.0..=1000.0,
        _ => -2.0..=2.0,
    }
}

fn encode(element: i8, values: impl IntoIterator<Item = f64>) -> Vec<u8> {
    let bytes = |value: f64| match element {
        FLOAT32 | COMPLEX64 => (value as f32).to_le_bytes().to_vec(),
        FLOAT16 => half::f16::from_f32(value as f32).to_le_bytes().to_vec(),
        _ => (value as i64).to_le_bytes()[..size(element)].to_vec(),
    };
    let all: Vec<_> = values.into_iter().flat_map(bytes).collect();
    if element != INT4 {
        return all;
    }
    all.chunks(2).map(|pair| pair[0] & 15 | pair.get(1).unwrap_or(&0) << 4).collect()
}

/// The bytes of an element, or of half of a complex one.
pub(super) fn size(element: i8) -> usize {
    match element {
        BOOL | INT4 | INT8 | UINT8 => 1,
        INT16 | FLOAT16 => 2,
        INT64 | UINT64 => 8,
        _ => 4,
    }
}

//! Writes small `.tflite` files, so that tests need no model from elsewhere.
#![allow(dead_code, reason = "each test program uses a part of this")]

use flatbuffers::{FlatBufferBuilder, TableFinishedWIPOffset, UnionWIPOffset, WIPOffset};

/// Is written as the extent -1.
pub(crate) const UNKNOWN: usize = usize::MAX;

pub(crate) const FLOAT32: i8 = 0;
pub(crate) const INT32: i8 = 2;
pub(crate) const UINT8: i8 = 3;
pub(crate) const INT64: i8 = 4;
pub(crate) const INT16: i8 = 7;
pub(crate) const INT8: i8 = 9;

/// An operator's number in the schema, and that of its table of options.
pub(crate) type Code = (i32, u8);

/// Options: the activation.
pub(crate) const ADD: Code = (0, 11);
/// Options: padding (0 same, 1 valid), stride across and down, size across and down, activation.
pub(crate) const AVERAGE_POOL: Code = (1, 5);
pub(crate) const MAX_POOL: Code = (17, 5);
/// Options: padding, stride across and down, activation, dilation across and down.
pub(crate) const CONV: Code = (3, 1);
/// Options: padding, stride across and down, depth multiplier, activation, dilation across and down.
pub(crate) const DEPTHWISE: Code = (4, 2);
pub(crate) const DEQUANTISE: Code = (6, 0);
/// Options: the activation.
pub(crate) const FULLY_CONNECTED: Code = (9, 8);
pub(crate) const RESHAPE: Code = (22, 0);
/// Options: the bits of beta.
pub(crate) const SOFTMAX: Code = (25, 9);
pub(crate) const PAD: Code = (34, 0);
pub(crate) const PAD_WITH: Code = (60, 0);
/// Options: whether axes are kept.
pub(crate) const MEAN: Code = (40, 27);
pub(crate) const QUANTISE: Code = (114, 0);

#[derive(Clone, Debug, Default)]
pub(crate) struct Tensor {
    pub(crate) element: i8,
    pub(crate) shape: Vec<usize>,
    pub(crate) scales: Vec<f32>,
    pub(crate) zero_point: i64,
    pub(crate) axis: i32,
    pub(crate) data: Vec<u8>,
}

impl Tensor {
    pub(crate) fn int8(shape: &[usize], scale: f32, zero_point: i64) -> Self {
        Self { element: INT8, shape: shape.into(), scales: vec![scale], zero_point, ..Self::default() }
    }

    pub(crate) fn floats(shape: &[usize]) -> Self {
        Self { element: FLOAT32, shape: shape.into(), ..Self::default() }
    }

    pub(crate) fn weights(shape: &[usize], scales: &[f32], values: &[i8]) -> Self {
        let data = values.iter().map(|&value| value as u8).collect();
        Self { scales: scales.into(), data, ..Self::int8(shape, 1.0, 0) }
    }

    pub(crate) fn integers(shape: &[usize], values: &[i32]) -> Self {
        let data = values.iter().flat_map(|value| value.to_le_bytes()).collect();
        Self { element: INT32, shape: shape.into(), data, ..Self::default() }
    }

    pub(crate) fn of(self, element: i8) -> Self {
        Self { element, ..self }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Operator {
    pub(crate) code: Code,
    pub(crate) inputs: Vec<i32>,
    pub(crate) output: i32,
    /// Each field is written as a word, whose first byte serves where the schema has a byte.
    pub(crate) options: Vec<i32>,
}

/// A model. Unless `outputs` is set, it gives the result of its last operator.
#[derive(Clone, Debug, Default)]
pub(crate) struct Writer {
    pub(crate) tensors: Vec<Tensor>,
    pub(crate) operators: Vec<Operator>,
    pub(crate) inputs: Vec<i32>,
    pub(crate) outputs: Vec<i32>,
    /// Puts zero points and constants this many bytes off their alignment.
    pub(crate) skew: usize,
}

enum Field {
    Word(i32),
    Offset(WIPOffset<UnionWIPOffset>),
}

fn to<T>(offset: WIPOffset<T>) -> Field {
    Field::Offset(offset.as_union_value())
}

fn table(out: &mut FlatBufferBuilder<'_>, fields: Vec<(u16, Field)>) -> WIPOffset<TableFinishedWIPOffset> {
    let start = out.start_table();
    for (field, value) in fields {
        match value {
            Field::Word(word) => out.push_slot_always(4 + 2 * field, word),
            Field::Offset(offset) => out.push_slot_always(4 + 2 * field, offset),
        }
    }
    out.end_table(start)
}

/// A vector of `len` items, whose bytes start `skew` before a multiple of 8. TFLite Micro reads constants in place.
fn vector(out: &mut FlatBufferBuilder<'_>, bytes: &[u8], len: usize, skew: usize) -> Field {
    out.push(0u64);
    (bytes.len()..bytes.len().next_multiple_of(8) + skew).for_each(|_| _ = out.push(0u8));
    // The builder would align the length, so it goes in as bytes, and the last of them marks the vector.
    let all = [&(len as u32).to_le_bytes(), bytes].concat();
    to(all.iter().rev().fold(WIPOffset::new(0), |_, &byte| out.push(byte)))
}

impl Writer {
    pub(crate) fn tensor(&mut self, tensor: Tensor) -> i32 {
        self.tensors.push(tensor);
        self.tensors.len() as i32 - 1
    }

    pub(crate) fn input(&mut self, tensor: Tensor) -> i32 {
        let number = self.tensor(tensor);
        self.inputs.push(number);
        number
    }

    pub(crate) fn operator(&mut self, code: Code, inputs: &[i32], options: &[i32], result: Tensor) -> i32 {
        let output = self.tensor(result);
        self.operators.push(Operator { code, inputs: inputs.into(), output, options: options.into() });
        output
    }

    pub(crate) fn bytes(&self) -> Vec<u8> {
        use Field::Word;
        let out = &mut FlatBufferBuilder::new();
        let (mut tensors, mut buffers) = (vec![], vec![table(out, vec![])]);
        for tensor in &self.tensors {
            let mut buffer = 0;
            if !tensor.data.is_empty() {
                let data = vector(out, &tensor.data, tensor.data.len(), self.skew);
                buffer = buffers.len() as i32;
                buffers.push(table(out, vec![(0, data)]));
            }
            let scales = to(out.create_vector(&tensor.scales));
            let zero_points = tensor.zero_point.to_le_bytes().repeat(tensor.scales.len());
            let zero_points = vector(out, &zero_points, tensor.scales.len(), self.skew);
            let quantisation = to(table(out, vec![(2, scales), (3, zero_points), (6, Word(tensor.axis))]));
            let shape = to(out.create_vector_from_iter(tensor.shape.iter().map(|&extent| extent as i32)));
            let fields =
                vec![(0, shape), (1, Word(tensor.element.into())), (2, Word(buffer)), (4, quantisation)];
            tensors.push(table(out, fields));
        }
        let (mut codes, mut operators) = (vec![], vec![]);
        for (n, Operator { code, inputs, output, options }) in self.operators.iter().enumerate() {
            codes.push(table(out, vec![(0, Word(code.0.min(127))), (2, Word(1)), (3, Word(code.0))]));
            let options = to(table(out, (0..).zip(options.iter().map(|&word| Word(word))).collect()));
            let (inputs, outputs) = (to(out.create_vector(inputs)), to(out.create_vector(&[*output])));
            let fields =
                vec![(0, Word(n as i32)), (1, inputs), (2, outputs), (3, Word(code.1.into())), (4, options)];
            operators.push(table(out, fields));
        }
        let last: Vec<_> = self.operators.last().map(|operator| operator.output).into_iter().collect();
        let outputs = to(out.create_vector(if self.outputs.is_empty() { &last } else { &self.outputs }));
        let (tensors, inputs) = (to(out.create_vector(&tensors)), to(out.create_vector(&self.inputs)));
        let operators = to(out.create_vector(&operators));
        let graph = table(out, vec![(0, tensors), (1, inputs), (2, outputs), (3, operators)]);
        let (codes, graphs) = (to(out.create_vector(&codes)), to(out.create_vector(&[graph])));
        let buffers = to(out.create_vector(&buffers));
        let model = table(out, vec![(0, Word(3)), (1, codes), (2, graphs), (4, buffers)]);
        out.finish(model, Some("TFL3"));
        out.finished_data().to_vec()
    }
}

//! Writes small `.tflite` files, so that tests need no model from elsewhere.
#![allow(dead_code, reason = "each test program uses a part of this")]

#[path = "schema.rs"]
pub(crate) mod schema;

pub(crate) use schema::TensorType::*;
use schema::{BuiltinOperator as Op, BuiltinOptions as Options, Field, Table, table};

/// Is written as the extent -1.
pub(crate) const UNKNOWN: usize = usize::MAX;

/// An operator's number in the schema, and that of its table of options.
pub(crate) type Code = (i32, u8);

/// Options: the activation.
pub(crate) const ADD: Code = (Op::ADD, Options::AddOptions);
/// Options: padding (0 same, 1 valid), stride across and down, size across and down, activation.
pub(crate) const AVERAGE_POOL: Code = (Op::AVERAGE_POOL_2D, Options::Pool2DOptions);
pub(crate) const MAX_POOL: Code = (Op::MAX_POOL_2D, Options::Pool2DOptions);
/// Options: padding, stride across and down, activation, dilation across and down.
pub(crate) const CONV: Code = (Op::CONV_2D, Options::Conv2DOptions);
/// Options: padding, stride across and down, depth multiplier, activation, dilation across and down.
pub(crate) const DEPTHWISE: Code = (Op::DEPTHWISE_CONV_2D, Options::DepthwiseConv2DOptions);
pub(crate) const DEQUANTISE: Code = (Op::DEQUANTIZE, Options::NONE);
/// Options: the activation.
pub(crate) const FULLY_CONNECTED: Code = (Op::FULLY_CONNECTED, Options::FullyConnectedOptions);
pub(crate) const RESHAPE: Code = (Op::RESHAPE, Options::NONE);
/// Options: the bits of beta.
pub(crate) const SOFTMAX: Code = (Op::SOFTMAX, Options::SoftmaxOptions);
pub(crate) const PAD: Code = (Op::PAD, Options::NONE);
pub(crate) const PAD_WITH: Code = (Op::PADV2, Options::NONE);
/// Options: whether axes are kept.
pub(crate) const MEAN: Code = (Op::MEAN, Options::ReducerOptions);
pub(crate) const QUANTISE: Code = (Op::QUANTIZE, Options::NONE);

#[derive(Clone, Debug, Default)]
pub(crate) struct Tensor {
    pub(crate) element: i8,
    pub(crate) shape: Vec<usize>,
    pub(crate) scales: Vec<f32>,
    pub(crate) zero_point: i64,
    pub(crate) axis: i32,
    pub(crate) data: Vec<u8>,
    /// Any other fields of the schema's `Tensor`.
    pub(crate) more: Table,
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

#[derive(Clone, Debug, Default)]
pub(crate) struct Operator {
    pub(crate) code: Code,
    /// The name of a custom operator.
    pub(crate) custom: &'static str,
    pub(crate) inputs: Vec<i32>,
    pub(crate) outputs: Vec<i32>,
    /// Each field is written as a word, whose first byte serves where the schema has a byte.
    pub(crate) options: Vec<i32>,
    /// Any other fields of the schema's `Operator`, which override those above.
    pub(crate) more: Table,
}

/// A model. Unless `outputs` is set, it gives the results of its last operator.
#[derive(Clone, Debug, Default)]
pub(crate) struct Writer {
    pub(crate) tensors: Vec<Tensor>,
    pub(crate) operators: Vec<Operator>,
    pub(crate) inputs: Vec<i32>,
    pub(crate) outputs: Vec<i32>,
    /// Puts zero points and constants this many bytes off their alignment.
    pub(crate) skew: usize,
    /// Those that follow the main one.
    pub(crate) subgraphs: Vec<Writer>,
    /// Names and their bytes.
    pub(crate) metadata: Vec<(&'static str, Vec<u8>)>,
    /// Any other fields of the schema's `Model`.
    pub(crate) more: Table,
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
        let (inputs, outputs, options) = (inputs.into(), vec![output], options.into());
        self.operators.push(Operator { code, inputs, outputs, options, ..Operator::default() });
        output
    }

    pub(crate) fn bytes(&self) -> Vec<u8> {
        let (mut codes, mut buffers) = (vec![], vec![table!(Buffer {})]);
        let all = [self].into_iter().chain(&self.subgraphs);
        let subgraphs: Vec<_> = all.map(|each| each.subgraph(&mut codes, &mut buffers)).collect();
        let entry = |(name, data): &(&str, Vec<u8>)| {
            table!(Metadata { name: *name, buffer: self.buffer(data, &mut buffers) })
        };
        let metadata: Vec<_> = self.metadata.iter().map(entry).collect();
        table!(Model { version: 3, operator_codes: codes, subgraphs: subgraphs, buffers: buffers })
            .with("metadata", metadata)
            .and(&self.more)
            .finish("TFL3")
    }

    pub(crate) fn results(&self) -> &[i32] {
        match self.operators.last() {
            Some(last) if self.outputs.is_empty() => &last.outputs,
            _ => &self.outputs,
        }
    }

    fn buffer(&self, data: &[u8], buffers: &mut Vec<Table>) -> usize {
        if data.is_empty() {
            return 0;
        }
        buffers.push(table!(Buffer {
            data: Field::Vector { bytes: data.into(), len: data.len(), skew: self.skew }
        }));
        buffers.len() - 1
    }

    fn subgraph(&self, codes: &mut Vec<Table>, buffers: &mut Vec<Table>) -> Table {
        let tensor = |tensor: &Tensor| {
            let len = tensor.scales.len();
            let quantisation = table!(QuantizationParameters {
                scale: &tensor.scales[..],
                zero_point: Field::Vector {
                    bytes: tensor.zero_point.to_le_bytes().repeat(len),
                    len,
                    skew: self.skew
                },
                quantized_dimension: tensor.axis,
            });
            let shape: Vec<_> = tensor.shape.iter().map(|&extent| extent as i32).collect();
            let buffer = self.buffer(&tensor.data, buffers);
            table!(Tensor {
                shape: &shape[..],
                r#type: tensor.element,
                buffer: buffer,
                quantization: quantisation
            })
            .and(&tensor.more)
        };
        let operator =
            |Operator { code: (code, kind), custom, inputs, outputs, options, more }: &Operator| {
                codes.push(table!(OperatorCode {
                    deprecated_builtin_code: (*code).min(Op::PLACEHOLDER_FOR_GREATER_OP_CODES),
                    builtin_code: *code,
                    // LiteRT has no first version of this one.
                    version: if *code == Op::BROADCAST_TO { 2 } else { 1 },
                }));
                if !custom.is_empty() {
                    let entry = codes.pop().unwrap();
                    codes.push(entry.with("custom_code", *custom));
                }
                let fields = (0..).zip(options.iter().map(|&word| Field::Word(word))).collect();
                table!(Operator {
                    opcode_index: codes.len() - 1,
                    inputs: &inputs[..],
                    outputs: &outputs[..],
                    builtin_options_type: *kind,
                    builtin_options: Table { fields, ..Table::default() },
                })
                .and(more)
            };
        table!(SubGraph {
            tensors: self.tensors.iter().map(tensor).collect::<Vec<_>>(),
            operators: self.operators.iter().map(operator).collect::<Vec<_>>(),
            inputs: &self.inputs[..],
            outputs: self.results(),
        })
    }
}

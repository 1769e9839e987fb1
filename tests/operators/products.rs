//! Cases for matrix products and convolutions.

use crate::rig::*;

family!(cases);

/// The types of a layer's activations, weights and bias.
#[derive(Clone, Copy)]
struct Types {
    name: &'static str,
    input: i8,
    weights: i8,
    bias: Option<i8>,
    is_per_channel: bool,
}

const fn types(name: &'static str, input: i8, weights: i8, bias: Option<i8>, is_per_channel: bool) -> Types {
    Types { name, input, weights, bias, is_per_channel }
}

const FLOAT: Types = types("float", FLOAT32, FLOAT32, Some(FLOAT32), false);
const SIGNED: Types = types("int8", INT8, INT8, Some(INT32), true);
const UNSIGNED: Types = types("uint8", UINT8, UINT8, Some(INT32), false);
const WIDE: Types = types("int16", INT16, INT8, Some(INT64), true);
const DYNAMIC: Types = types("dynamic", FLOAT32, INT8, Some(FLOAT32), true);
const USUAL: [Types; 5] = [FLOAT, SIGNED, UNSIGNED, WIDE, DYNAMIC];
const ONE_SCALE: Types = types("int8-one-scale", INT8, INT8, Some(INT32), false);
const NO_BIAS: Types = types("int8-no-bias", INT8, INT8, None, true);
const NIBBLES: Types = types("int4", INT8, INT4, Some(INT32), false);
const NARROW_BIAS: Types = types("int16-bias32", INT16, INT8, Some(INT32), false);
const WIDE_NO_BIAS: Types = types("int16-no-bias", INT16, INT8, None, true);
const DYNAMIC_ONE_SCALE: Types = types("dynamic-one-scale", FLOAT32, INT8, Some(FLOAT32), false);

impl Types {
    /// The input, the weights and any bias, and a result whose scale spreads the sums over its range.
    fn operands(self, m: &mut Maker, input: &[usize], weights: &[usize], axis: usize) -> (Vec<i32>, Tensor) {
        let (results, x) = (weights[axis], m.input(tensor(self.input, input)));
        let scales = m.scales(if self.is_per_channel { results } else { 1 }, 0.004);
        let plain = tensor(self.weights, weights);
        let terms = plain.len() / results;
        let w = match self.weights {
            FLOAT32 => m.constant(plain),
            UINT8 => m.constant(plain.quantised(scales[0], 119)),
            INT4 => m.constant(plain.per_channel(axis as i32, &scales)),
            _ => m.constant_in(plain.per_channel(axis as i32, &scales), -127.0..=127.0),
        };
        let step = if self.input == FLOAT32 { 0.0 } else { m.scale(x) };
        let steps: Vec<f32> = scales.iter().map(|scale| scale * step).collect();
        let bias = self.bias.map(|element| match (element, self.input) {
            (FLOAT32, _) => m.constant(tensor(element, &[results])),
            (_, INT16) => m.constant_in(tensor(element, &[results]).per_channel(0, &steps), -2e6..=2e6),
            _ => m.constant(tensor(element, &[results]).per_channel(0, &steps)),
        });
        let scale = steps[0] * (terms as f32).sqrt() * if self.weights == INT4 { 7.0 } else { 130.0 };
        let y = match self.input {
            FLOAT32 => result(FLOAT32),
            INT16 => result(INT16).quantised(scale, 0),
            element => result(element).quantised(scale, if element == UINT8 { 110 } else { -9 }),
        };
        ([x, w].into_iter().chain(bias).collect(), y)
    }
}

/// A name, the padding, the strides and the dilations down and across, and the activation.
type Geometry = (&'static str, i8, [i32; 2], [i32; 2], i8);

const GEOMETRIES: [Geometry; 3] = [
    ("same", Padding::SAME, [1, 1], [1, 1], Activation::NONE),
    ("strided", Padding::SAME, [2, 3], [1, 1], Activation::RELU6),
    ("dilated", Padding::VALID, [1, 2], [2, 1], Activation::RELU_N1_TO_1),
];

fn window(name: &'static str, (_, padding, stride, dilation, activation): Geometry) -> Table {
    let table = Table::new(name).with("padding", padding).with("fused_activation_function", activation);
    let table = table.with("stride_h", stride[0]).with("stride_w", stride[1]);
    table.with("dilation_h_factor", dilation[0]).with("dilation_w_factor", dilation[1])
}

fn cases(all: &mut Cases) {
    convolutions(all);
    transposed(all);
    fully_connected(all);
    batch_matmul(all);
    refusals(all);
}

fn convolutions(all: &mut Cases) {
    let mut conv = |name: &str, types: Types, geometry: Geometry, input: &[usize], weights: &[usize]| {
        all.add(format!("conv-{name}-{}", types.name), |m| {
            let (inputs, y) = types.operands(m, input, weights, 0);
            m.op(
                CONV_2D,
                &inputs,
                window("Conv2DOptions", geometry),
                y.shaped(&shape(geometry, input, weights, 0)),
            );
        });
    };
    for types in USUAL {
        for geometry in GEOMETRIES {
            conv(geometry.0, types, geometry, &[2, 6, 4, 3], &[3, 3, 2, 3]);
        }
        conv("groups", types, GEOMETRIES[0], &[1, 3, 3, 6], &[6, 2, 2, 2]);
    }
    for types in [ONE_SCALE, NO_BIAS, NIBBLES, NARROW_BIAS, WIDE_NO_BIAS, DYNAMIC_ONE_SCALE] {
        conv("same", types, GEOMETRIES[0], &[2, 4, 4, 3], &[4, 3, 3, 3]);
    }
    conv("deep", WIDE, GEOMETRIES[0], &[1, 3, 3, 70], &[3, 3, 3, 70]);
    for types in USUAL.into_iter().chain([ONE_SCALE, NO_BIAS, NIBBLES, WIDE_NO_BIAS]) {
        for (geometry, multiplier) in GEOMETRIES.into_iter().zip([1, 2, 3]) {
            all.add(format!("depthwise-{}-{}", geometry.0, types.name), |m| {
                let (input, weights) = ([2, 6, 4, 2], [1, 3, 2, 2 * multiplier]);
                let (inputs, y) = types.operands(m, &input, &weights, 3);
                let options =
                    window("DepthwiseConv2DOptions", geometry).with("depth_multiplier", multiplier as i32);
                m.op(DEPTHWISE_CONV_2D, &inputs, options, y.shaped(&shape(geometry, &input, &weights, 3)));
            });
        }
    }
    all.add("conv-int16-sums-named-as-32-bits", |m| {
        let (inputs, y) = WIDE_NO_BIAS.operands(m, &[1, 4, 4, 3], &[4, 3, 3, 3], 0);
        let options = window("Conv2DOptions", GEOMETRIES[0]).with("quantized_bias_type", INT32);
        m.op(CONV_2D, &inputs, options, y.shaped(&[1, 4, 4, 4]));
    });
    all.add("conv-computed-weights", |m| {
        let inputs = [&[1, 4, 4, 2][..], &[3, 2, 2, 2], &[3]].map(|shape| m.input(tensor(FLOAT32, shape)));
        m.op(CONV_2D, &inputs, window("Conv2DOptions", GEOMETRIES[0]), result(FLOAT32));
    });
    for geometry in GEOMETRIES {
        all.add(format!("conv-3d-{}", geometry.0), |m| {
            let (inputs, y) = FLOAT.operands(m, &[2, 5, 5, 3, 2], &[3, 2, 2, 2, 2], 4);
            let options = window("Conv3DOptions", geometry).with("stride_d", geometry.2[0]);
            m.op(CONV_3D, &inputs, options.with("dilation_d_factor", geometry.3[0]), y);
        });
    }
}

/// A convolution's result. LiteRT cannot tell TFLite Micro all of these, since it refuses some of the types.
fn shape(
    (_, padding, stride, dilation, _): Geometry,
    input: &[usize],
    weights: &[usize],
    axis: usize,
) -> [usize; 4] {
    let [rows, columns] = [0, 1].map(|n| {
        let lost = if padding == Padding::SAME { 0 } else { (weights[1 + n] - 1) * dilation[n] as usize };
        (input[1 + n] - lost).div_ceil(stride[n] as usize)
    });
    [input[0], rows, columns, weights[axis]]
}

fn transposed(all: &mut Cases) {
    let layouts = [
        ("doubling", Padding::SAME, [2, 2], [4, 3], [6, 4], Activation::NONE),
        ("odd", Padding::SAME, [2, 1], [3, 3], [5, 2], Activation::RELU),
        ("valid", Padding::VALID, [2, 3], [3, 2], [8, 5], Activation::NONE),
    ];
    for (name, padding, stride, taps, size, activation) in layouts {
        let (input, weights, shape) = ([2, 3, 2, 3], [2, taps[0], taps[1], 3], [2, size[0], size[1], 2]);
        for types in USUAL.into_iter().chain([NO_BIAS]) {
            all.add(format!("transposed-{name}-{}", types.name), |m| {
                let (mut inputs, y) = types.operands(m, &input, &weights, 0);
                inputs.swap(0, 1);
                inputs.insert(0, m.ints(&shape.map(|extent| extent as i32)));
                let options = table!(TransposeConvOptions {
                    padding: padding,
                    stride_h: stride[0],
                    stride_w: stride[1],
                    fused_activation_function: activation,
                });
                m.op(TRANSPOSE_CONV, &inputs, options, y.shaped(&shape));
            });
        }
        all.add(format!("mediapipe-{name}"), |m| {
            let (inputs, y) = FLOAT.operands(m, &input, &weights, 0);
            let options = [i32::from(padding) + 1, stride[1], stride[0]].map(i32::to_le_bytes).concat();
            m.custom("Convolution2DTransposeBias", &inputs, &options, vec![y.shaped(&shape)]);
            m.reference = Some(Reference::Xnnpack);
        });
    }
}

fn fully_connected(all: &mut Cases) {
    for types in
        USUAL.into_iter().chain([ONE_SCALE, NO_BIAS, NIBBLES, NARROW_BIAS, WIDE_NO_BIAS, DYNAMIC_ONE_SCALE])
    {
        for (keep, input, shape) in [(false, [3, 2, 7], &[3, 9][..]), (true, [2, 3, 14], &[2, 3, 9])] {
            all.add(format!("fully-connected-{}-{keep}", types.name), |m| {
                let (inputs, y) = types.operands(m, &input, &[9, 14], 0);
                let options = table!(FullyConnectedOptions {
                    keep_num_dims: keep,
                    asymmetric_quantize_inputs: keep,
                    fused_activation_function: if keep { Activation::NONE } else { Activation::RELU },
                });
                m.op(FULLY_CONNECTED, &inputs, options, y.shaped(shape));
            });
        }
    }
    all.add("fully-connected-sums-beyond-32-bits", |m| {
        let x = m.input_in(tensor(INT16, &[2, 900]).quantised(0.001, 0), -32768.0..=-20000.0);
        let w = m.constant_in(tensor(INT8, &[4, 900]).quantised(0.01, 0), 100.0..=127.0);
        let bias = m.constant_of(tensor(INT64, &[4]).quantised(0.00001, 0), &[0.0, 9e9, -5e9, 2.7e9]);
        let y = tensor(INT16, &[2, 4]).quantised(2.7, 0);
        m.op(FULLY_CONNECTED, &[x, w, bias], table!(FullyConnectedOptions {}), y);
    });
    all.add("fully-connected-dynamic-zeros", |m| {
        let x = m.input_of(tensor(FLOAT32, &[2, 3]), &[0.0, 0.0, 0.0, 0.3, 0.8, 1.9]);
        let w = m.constant(tensor(INT8, &[4, 3]).quantised(0.01, 0));
        for is_asymmetric in [false, true] {
            let options = table!(FullyConnectedOptions { asymmetric_quantize_inputs: is_asymmetric });
            m.op(FULLY_CONNECTED, &[x, w, ABSENT], options, result(FLOAT32));
        }
    });
}

fn batch_matmul(all: &mut Cases) {
    let layouts: [(_, &[usize], &[usize], _, _); 4] = [
        ("shared", &[2, 3, 5], &[5, 4], false, false),
        ("paired", &[2, 5, 3], &[2, 5, 4], true, false),
        ("broadcast", &[2, 1, 3, 5], &[3, 2, 5], false, true),
        ("both-transposed", &[5, 3], &[2, 4, 5], true, true),
    ];
    for (layout, left, right, adj_x, adj_y) in layouts {
        let options =
            table!(BatchMatMulOptions { adj_x: adj_x, adj_y: adj_y, asymmetric_quantize_inputs: adj_y });
        for element in [FLOAT32, INT8, INT16] {
            all.add(format!("batch-matmul-{layout}-{}", name(element)), |m| {
                let inputs = [left, right].map(|shape| m.input(tensor(element, shape)));
                let y = match element {
                    FLOAT32 => result(element),
                    INT8 => result(element).quantised(m.scale(inputs[0]) * m.scale(inputs[1]) * 250.0, 7),
                    _ => result(element).quantised(m.scale(inputs[0]) * m.scale(inputs[1]) * 70_000.0, 0),
                };
                m.op(BATCH_MATMUL, &inputs, options.clone(), y);
            });
        }
        all.add(format!("batch-matmul-{layout}-dynamic"), |m| {
            let inputs = [m.input(tensor(FLOAT32, left)), m.constant(tensor(INT8, right).quantised(0.01, 0))];
            m.op(BATCH_MATMUL, &inputs, options.clone(), result(FLOAT32));
        });
    }
}

fn refusals(all: &mut Cases) {
    let mut refuse = |words: &'static str, weights: Tensor, bias: usize, stride: i32| {
        all.add(format!("refused-{words}"), |m| {
            let inputs = [
                m.input(tensor(INT8, &[1, 4, 4, 4])),
                m.constant(weights),
                m.constant(tensor(INT32, &[bias])),
            ];
            let options =
                window("Conv2DOptions", ("", Padding::VALID, [stride, 1], [1, 1], Activation::NONE));
            m.op(CONV_2D, &inputs, options, result(INT8));
            m.refusal = Some(words);
        });
    };
    let weights = |shape: &[usize]| tensor(INT8, shape).quantised(0.01, 0);
    refuse("its stride cannot be 0", weights(&[2, 1, 1, 4]), 2, 0);
    refuse("its bias has 3 elements", weights(&[2, 1, 1, 4]), 3, 1);
    refuse("do not make whole groups", weights(&[2, 1, 1, 3]), 2, 1);
    refuse("larger than its input", weights(&[2, 5, 1, 4]), 2, 1);
    refuse("must have 4 axes", weights(&[2, 4]), 2, 1);
    refuse("weights that have a zero point", weights(&[2, 1, 1, 4]).quantised(0.01, 3), 2, 1);
    refuse("scales along axis 3", weights(&[2, 1, 1, 4]).per_channel(3, &[0.1, 0.2, 0.3, 0.4]), 2, 1);
    refuse("with weights of FLOAT32", tensor(FLOAT32, &[2, 1, 1, 4]), 2, 1);
}

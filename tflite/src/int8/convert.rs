//! Turns a graph whose operators and types are all supported into calls on a builder.

use std::collections::HashMap;

use kernlet_core::Error as Rule;
use kernlet_ops::int8::{Builder, Filters, Fused, Model, Quantisation, Value, Window};

use super::{Kind, Layers, activation};
use crate::fault::{Fault, Result, count, require};
use crate::file::Operator;
use crate::schema::{
    ActivationFunctionType as Activation, Conv2DOptions, DepthwiseConv2DOptions, Padding, Pool2DOptions,
    SoftmaxOptions, TensorType,
};
use crate::tensor::Tensor;
use crate::{Error, Options};

struct Converter<'a> {
    layers: &'a Layers<'a>,
    builder: Builder,
    /// By the tensor's number.
    values: HashMap<usize, Value>,
    /// By their bytes and type, so that those which several tensors share are stored once.
    constants: HashMap<(*const [u8], TensorType), Value>,
}

pub(super) fn model(layers: &Layers<'_>, options: &Options) -> std::result::Result<Model, Error> {
    let mut converter =
        Converter { layers, builder: Builder::new(), values: HashMap::new(), constants: HashMap::new() };
    converter.builder.reuse_input(options.reuse_input);
    for (n, &number) in layers.main.inputs.iter().enumerate() {
        converter.input(number).map_err(|fault| fault.at(format!("input {n}")))?;
    }
    for operator in &layers.operators {
        converter.operator(operator).map_err(|fault| fault.at(operator.place()))?;
    }
    converter.finish().map_err(|fault| fault.at("the model's outputs".into()))
}

impl<'a> Converter<'a> {
    fn input(&mut self, number: usize) -> Result<()> {
        let tensor = self.layers.tensor(number)?;
        let value = self.builder.input(tensor.element()?, &tensor.shape()?, tensor.quantisation(0)?)?;
        self.define(number, value)
    }

    fn finish(mut self) -> Result<Model> {
        let outputs =
            self.layers.main.outputs.iter().map(|&number| self.value(number)).collect::<Result<Vec<_>>>()?;
        Ok(self.builder.finish(&outputs)?)
    }

    fn define(&mut self, number: usize, value: Value) -> Result<()> {
        match self.values.insert(number, value) {
            Some(_) => Err(Error::Damaged(format!("tensor {number} is written twice")).into()),
            None => Ok(()),
        }
    }

    fn value(&mut self, number: usize) -> Result<Value> {
        if let Some(&value) = self.values.get(&number) {
            return Ok(value);
        }
        let tensor = self.layers.tensor(number)?;
        if tensor.data.is_empty() {
            return Err(Error::Damaged(format!("tensor {number} is read before it is written")).into());
        }
        let (element, shape, quantisation) = (tensor.element()?, tensor.shape()?, tensor.quantisation(0)?);
        let value = match self.constants.get(&(&raw const *tensor.data, tensor.element)) {
            Some(&stored) => self.builder.reshape(stored, &shape, quantisation)?,
            None => self.builder.typed_constant(element, &shape, &tensor.data, quantisation)?,
        };
        self.constants.insert((&raw const *tensor.data, tensor.element), value);
        self.define(number, value).map(|()| value)
    }

    fn operator(&mut self, operator: &Operator<'_>) -> Result<()> {
        let layers = self.layers;
        let number = |n: usize| operator.input(n).ok_or(Rule::Operand("an input is missing"));
        let tensor = |n: usize| Ok::<_, Fault>(layers.tensor(number(n)?)?);
        let result = layers.tensor(operator.outputs[0])?;
        let (x, to) = (self.value(number(0)?)?, result.quantisation(0)?);
        let fused = match activation(operator)? {
            Activation::RELU => Fused::Relu,
            Activation::RELU_N1_TO_1 => Fused::Unit,
            Activation::RELU6 => Fused::Relu6,
            _ => Fused::None,
        };
        let kind = Kind::of(operator).ok_or(Rule::Operand("the operator is unknown"))?;
        let y = match kind {
            Kind::Conv | Kind::Depthwise | Kind::FullyConnected => {
                let bias = operator.input(2).map(|_| tensor(2)).transpose()?;
                self.filtered(operator, (x, &tensor(1)?, bias.as_ref()), fused, to)?
            }
            Kind::AveragePool | Kind::MaxPool => {
                // As in TFLite Micro, the bytes are not rescaled, and the activation is in the result's terms.
                let x = self.builder.reshape(x, x.port().shape(), to)?;
                let pool = if kind == Kind::MaxPool { Builder::max_pool } else { Builder::average_pool };
                let Pool2DOptions { padding, stride_h, stride_w, filter_height, filter_width, .. } =
                    operator.options()?;
                let window = window(padding, [stride_h, stride_w], [1, 1])?;
                pool(&mut self.builder, x, pair([filter_height, filter_width])?, window, fused)?
            }
            Kind::Add => {
                let other = self.value(number(1)?)?;
                self.builder.add(x, other, fused, to)?
            }
            Kind::Mean => {
                let rank = x.port().shape().len() as i64;
                let from_first = |axis: i64| count(if axis < 0 { axis + rank } else { axis });
                let axes = tensor(1)?.integers()?.into_iter().map(from_first).collect::<Result<Vec<_>>>()?;
                self.builder.mean(x, &axes, to)?
            }
            Kind::Pad => {
                let sides = tensor(1)?.integers()?.into_iter().map(count).collect::<Result<Vec<_>>>()?;
                let (padding, odd) = sides.as_chunks();
                require(odd.is_empty(), "padding must come in pairs")?;
                let value = operator.input(2).map(|_| tensor(2)).transpose()?;
                let value = match value.as_ref().map(|value| &*value.data) {
                    None => to.zero_point as i8,
                    Some(&[byte]) => byte as i8,
                    Some(_) => return Err(Rule::Operand("the value to pad with must be one number").into()),
                };
                self.builder.pad(x, padding, value)?
            }
            Kind::Softmax => {
                let in_256ths = to.zero_point == -128 && (to.scale * 256.0 - 1.0).abs() < 0.001;
                require(in_256ths, "a softmax's result must have the scale 1/256 and the zero point -128")?;
                self.builder.softmax(x, operator.options::<SoftmaxOptions>()?.beta)?
            }
            Kind::Quantise => self.builder.quantise(x, result.element()?, to)?,
            Kind::Dequantise => self.builder.dequantise(x)?,
            Kind::Reshape => x,
        };
        require(y.port().element() == result.element()?, "a reshape cannot change the type")?;
        let declared = result.shape_for(y.port().shape())?;
        // A file may keep or drop axes of 1, and may unfold the rows of a fully connected layer.
        let wide = |shape: &[usize]| shape.iter().copied().filter(|&extent| extent != 1).collect::<Vec<_>>();
        if !matches!(kind, Kind::Reshape | Kind::FullyConnected) && wide(y.port().shape()) != wide(&declared)
        {
            let (place, made) = (operator.place(), y.port().shape());
            let text = format!("{place} makes the shape {made:?}, but declares {declared:?}");
            return Err(Error::Damaged(text).into());
        }
        let y = self.builder.reshape(y, &declared, to)?;
        self.define(result.number, y)
    }

    fn filtered(
        &mut self,
        operator: &Operator<'_>,
        (x, weights, bias): (Value, &Tensor<'_>, Option<&Tensor<'_>>),
        fused: Fused,
        to: Quantisation,
    ) -> Result<Value> {
        let (shape, scales) = (weights.shape()?, weights.scales.iter().collect::<Vec<_>>());
        let axis = if Kind::of(operator) == Some(Kind::Depthwise) { 3 } else { 0 };
        require(
            scales.len() == 1 || weights.axis == axis,
            "the weights' scales must follow the output channels",
        )?;
        let bias = bias.map(Tensor::integers).transpose()?.unwrap_or_default();
        let bias: Vec<_> = bias.into_iter().map(|bias| bias as i32).collect();
        let filters = Filters::new(&shape, bytemuck::cast_slice(&weights.data), &scales);
        let filters = if bias.is_empty() { filters } else { filters.bias(&bias) };
        Ok(match Kind::of(operator) {
            Some(Kind::Conv) => {
                let options: Conv2DOptions = operator.options()?;
                let dilation = [options.dilation_h_factor, options.dilation_w_factor];
                let window = window(options.padding, [options.stride_h, options.stride_w], dilation)?;
                self.builder.conv(x, &filters, window, fused, to)
            }
            Some(Kind::Depthwise) => {
                let options: DepthwiseConv2DOptions = operator.options()?;
                let dilation = [options.dilation_h_factor, options.dilation_w_factor];
                let window = window(options.padding, [options.stride_h, options.stride_w], dilation)?;
                self.builder.depthwise_conv(x, &filters, window, fused, to)
            }
            _ => self.builder.fully_connected(x, &filters, fused, to),
        }?)
    }
}

fn window(padding: Padding, stride: [i32; 2], dilation: [i32; 2]) -> Result<Window> {
    let window = match padding {
        Padding::SAME => Window::SAME,
        Padding::VALID => Window::VALID,
        _ => return Err(Rule::Operand("the padding must be SAME or VALID").into()),
    };
    Ok(window.stride(pair(stride)?).dilation(pair(dilation)?))
}

fn pair([height, width]: [i32; 2]) -> Result<[usize; 2]> {
    Ok([count(height.into())?, count(width.into())?])
}

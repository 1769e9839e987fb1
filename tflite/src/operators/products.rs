//! Matrix products and convolutions. Each lays out its weights for [`Graph::convolve`], and a [`Layer`] does the rest.

mod dynamic;
mod layer;
mod matrices;
mod transposed;
mod wide;

use kernlet_graph::{Convolution, Graph};

use self::layer::Zeros;
pub(super) use self::layer::{Layer, Rules};
use super::quantised::fused;
use super::windows::{Span, picture};
use super::*;
use crate::schema::{ActivationFunctionType as Activation, Padding, TensorType};

pub(super) const OPERATORS: &[Entry] = &[
    (Code::CONV_2D, conv),
    (Code::DEPTHWISE_CONV_2D, depthwise),
    (Code::CONV_3D, conv_3d),
    (Code::TRANSPOSE_CONV, transposed::builtin),
    (Code::FULLY_CONNECTED, matrices::fully_connected),
    (Code::BATCH_MATMUL, matrices::batch_matmul),
];

pub(super) const CUSTOM: &[CustomEntry] = &[("Convolution2DTransposeBias", transposed::mediapipe)];

/// What the activations of a product may be.
const ELEMENTS: &[Element] = &[Element::F32, Element::I8, Element::U8, Element::I16];

fn conv(op: &mut Op<'_, '_>) -> Result<()> {
    let options: schema::Conv2DOptions = op.options()?;
    let (x, weights) = (op.input_of(0, ELEMENTS)?, op.input(1)?);
    let ([.., channels], [results, rows, columns, depth]) =
        (picture(x, "input")?, picture(weights, "filters")?);
    let filters = op.graph().map(weights.element(), &[rows, columns, depth, results], |at| {
        weights.at(&[&at[3], &at[0], &at[1], &at[2]])
    })?;
    let (stride, dilation) =
        ([options.stride_h, options.stride_w], [options.dilation_h_factor, options.dilation_w_factor]);
    let how = geometry(x, filters, options.padding, stride, dilation)?;
    let scales = op.channels(1)?.each;
    let rules = Rules {
        is_asymmetric: depth != channels || scales.iter().any(|each| each.scale != scales[0].scale),
        is_wide: has_wide_bias(op, options.quantized_bias_type)?,
        ..Rules::convolution(results)
    };
    let y = layer::output(op, x, filters, &rules, options.fused_activation_function, &layer::plain(how))?;
    op.give(y)
}

/// The shapes give the multiplier of the depth, since old files have a wrong one in their options.
fn depthwise(op: &mut Op<'_, '_>) -> Result<()> {
    let options: schema::DepthwiseConv2DOptions = op.options()?;
    let (x, weights) = (op.input_of(0, ELEMENTS)?, op.input(1)?);
    let [count, rows, columns, results] = picture(weights, "filters")?;
    ensure!(count == 1, "its filters have the shape {:?}, which must start with 1", weights.shape());
    let filters = weights.reshape(&[rows, columns, 1, results])?;
    let (stride, dilation) =
        ([options.stride_h, options.stride_w], [options.dilation_h_factor, options.dilation_w_factor]);
    let how = geometry(x, filters, options.padding, stride, dilation)?;
    let rules = Rules { axis: 3, ..Rules::convolution(results) };
    let y = layer::output(op, x, filters, &rules, options.fused_activation_function, &layer::plain(how))?;
    op.give(y)
}

/// The planes under a window are stacked as the channels of one picture.
fn conv_3d(op: &mut Op<'_, '_>) -> Result<()> {
    let options: schema::Conv3DOptions = op.options()?;
    let (x, weights) = (op.input_of(0, &[Element::F32])?, op.input_of(1, &[Element::F32])?);
    let (&[batch, planes, height, width, channels], &[taps, rows, columns, depth, results]) =
        (x.shape(), weights.shape())
    else {
        return malformed("its input and its filters must have 5 axes");
    };
    ensure!(depth == channels, "its filters take {depth} channels, but its input has {channels}");
    let span = Span::new(planes, taps, options.padding, options.stride_d, options.dilation_d_factor)?;
    let stacked = op.graph().map(Element::F32, &[batch, span.count, height, width, taps, depth], |at| {
        let plane = span.start(&at[1]) + &at[4] * span.dilation;
        (plane.ge(0) & plane.lt(planes)).select(x.at(&[&at[0], &plane, &at[2], &at[3], &at[5]]), 0)
    })?;
    let stacked = stacked.reshape(&[batch * span.count, height, width, taps * depth])?;
    let filters = op.graph().map(Element::F32, &[rows, columns, taps, depth, results], |at| {
        weights.at(&[&at[2], &at[0], &at[1], &at[3], &at[4]])
    })?;
    let filters = filters.reshape(&[rows, columns, taps * depth, results])?;
    let (stride, dilation) =
        ([options.stride_h, options.stride_w], [options.dilation_h_factor, options.dilation_w_factor]);
    let how = layer::plain(geometry(stacked, filters, options.padding, stride, dilation)?);
    let y = layer::output(
        op,
        stacked,
        filters,
        &Rules::convolution(results),
        options.fused_activation_function,
        &how,
    )?;
    op.give(y.reshape(&[&[batch, span.count], &y.shape()[1..]].concat())?)
}

fn geometry(
    x: Value,
    filters: Value,
    padding: Padding,
    stride: [i32; 2],
    dilation: [i32; 2],
) -> Result<Convolution> {
    let (shape, mut how) = (picture(x, "input")?, Convolution::default());
    for n in 0..2 {
        let span = Span::new(shape[1 + n], filters.shape()[n], padding, stride[n], dilation[n])?;
        (how.stride[n], how.dilation[n], how.padding[n]) = (span.stride, span.dilation, span.padding);
    }
    Ok(how)
}

/// Whether input 2 is a bias of 64 bits. Where there is none, the options may name its type.
fn has_wide_bias(op: &mut Op<'_, '_>, named: TensorType) -> Result<bool> {
    Ok(if op.has_input(2)? { op.input_type(2)? } else { named } != TensorType::INT32)
}

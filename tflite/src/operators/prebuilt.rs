//! The operators that a prebuilt int8 layer can compute. Each offers that layer for the result that its entry has made.
//!
//! The entry has checked the operator, so an offer only asks whether the types suit.

use kernlet_ops::int8::{self, Builder, Filters, Window};

use super::quantised::activation;
use super::*;
use crate::schema::{
    AddOptions, Conv2DOptions, DepthwiseConv2DOptions, FullyConnectedOptions, Padding, Pool2DOptions,
    SoftmaxOptions, TensorType,
};

type Outcome = kernlet_core::Result<int8::Value>;
/// It is given the operator's first input and its result.
type Offer = fn(&mut Op<'_, '_>, Value, Value) -> Result<()>;

const ON_INT8: &[(Code, Offer)] = &[
    (Code::ADD, |op, x, y| {
        let (other, fused) =
            (op.input(1)?, activation(op.options::<AddOptions>()?.fused_activation_function)?);
        op.graph()
            .offer(y, &[x, other], move |builder, x, _| builder.add(x[0], x[1], fused, y.quantisation()));
        Ok(())
    }),
    (Code::AVERAGE_POOL_2D, |op, x, y| pool(op, x, y, Builder::average_pool)),
    (Code::MAX_POOL_2D, |op, x, y| pool(op, x, y, Builder::max_pool)),
    (Code::CONV_2D, |op, x, y| {
        let o: Conv2DOptions = op.options()?;
        let window = window(o.padding, [o.stride_h, o.stride_w], [o.dilation_h_factor, o.dilation_w_factor]);
        let fused = activation(o.fused_activation_function)?;
        filter(op, x, y, move |builder, x, filters| builder.conv(x, filters, window, fused, y.quantisation()))
    }),
    (Code::DEPTHWISE_CONV_2D, |op, x, y| {
        let o: DepthwiseConv2DOptions = op.options()?;
        let window = window(o.padding, [o.stride_h, o.stride_w], [o.dilation_h_factor, o.dilation_w_factor]);
        let fused = activation(o.fused_activation_function)?;
        filter(op, x, y, move |builder, x, filters| {
            builder.depthwise_conv(x, filters, window, fused, y.quantisation())
        })
    }),
    (Code::FULLY_CONNECTED, |op, x, y| {
        let fused = activation(op.options::<FullyConnectedOptions<'_>>()?.fused_activation_function)?;
        filter(op, x, y, move |builder, x, filters| {
            builder.fully_connected(x, filters, fused, y.quantisation())
        })
    }),
    (Code::MEAN, |op, x, y| {
        let axes = op.integers(1, "axes")?.into_iter().map(|named| axis(named, x.shape().len()));
        if let Ok(axes) = axes.collect::<Result<Vec<_>>>() {
            op.graph().offer(y, &[x], move |builder, x, _| builder.mean(x[0], &axes, y.quantisation()));
        }
        Ok(())
    }),
    (Code::PAD, pad),
    (Code::PADV2, pad),
    (Code::SOFTMAX, |op, x, y| {
        let beta = op.options::<SoftmaxOptions>()?.beta;
        op.graph().offer(y, &[x], move |builder, x, _| builder.softmax(x[0], beta));
        Ok(())
    }),
];

/// Whether an operator of this kind may have a prebuilt layer.
pub(crate) fn may_be_prebuilt(code: Code) -> bool {
    matches!(code, Code::QUANTIZE | Code::DEQUANTIZE) || ON_INT8.iter().any(|entry| entry.0 == code)
}

/// Offers a layer for the result `y`, if there is one.
pub(crate) fn offer(op: &mut Op<'_, '_>, code: Code, y: Value) -> Result<()> {
    use Element::{F32, I8, U8};
    let x = op.stored_input(0)?;
    if let Some((_, offer)) = ON_INT8.iter().find(|entry| entry.0 == code) {
        return if (x.element(), y.element()) == (I8, I8) { offer(op, x, y) } else { Ok(()) };
    }
    // The conversion of a constant is a constant, which may serve as weights.
    let is_folded = op.graph().bytes(y).is_some() && !op.graph().has_offer(x);
    let bytes = if code == Code::QUANTIZE { op.declared_output(0)? } else { op.declared_input(0)? };
    if is_folded || bytes.scales.len() > 1 {
        return Ok(());
    }
    match (code, x.element(), y.element()) {
        (Code::QUANTIZE, F32 | I8 | U8, to @ (I8 | U8)) => {
            op.graph()
                .offer(y, &[x], move |builder, x, _| builder.quantise(x[0], to.stored(), y.quantisation()));
        }
        (Code::DEQUANTIZE, I8 | U8, F32) => {
            op.graph().offer(y, &[x], |builder, x, _| builder.dequantise(x[0]))
        }
        _ => {}
    }
    Ok(())
}

fn filter(
    op: &mut Op<'_, '_>,
    x: Value,
    y: Value,
    add: impl Fn(&mut Builder, int8::Value, &Filters<'_>) -> Outcome
    + Copy
    + Send
    + Sync
    + std::panic::RefUnwindSafe
    + 'static,
) -> Result<()> {
    let (weights, channels, has_bias) = (op.input(1)?, op.channels(1)?.each, op.has_input(2)?);
    if !op.is_constant(1)?
        || has_bias && !op.is_constant(2)?
        || channels.iter().any(|each| each.zero_point != 0)
    {
        return Ok(());
    }
    let scales: Vec<f32> = channels.iter().map(|each| each.scale).collect();
    let bias = has_bias.then(|| op.integers(2, "bias")).transpose()?;
    let bias: Option<Vec<i32>> = bias.map(|bias| bias.into_iter().map(|term| term as i32).collect());
    op.graph().offer(y, &[x], move |builder, x, graph| {
        let bytes = bytemuck::cast_slice(graph.bytes(weights).unwrap_or_default());
        let filters = Filters::new(weights.shape(), bytes, &scales);
        add(builder, x[0], &bias.iter().fold(filters, |filters, bias| filters.bias(bias)))
    });
    Ok(())
}

fn pool(
    op: &mut Op<'_, '_>,
    x: Value,
    y: Value,
    add: fn(&mut Builder, int8::Value, [usize; 2], Window, int8::Fused) -> Outcome,
) -> Result<()> {
    let o: Pool2DOptions = op.options()?;
    let (size, window) =
        (pair([o.filter_height, o.filter_width]), window(o.padding, [o.stride_h, o.stride_w], [1; 2]));
    let fused = activation(o.fused_activation_function)?;
    // The bytes are not rescaled, and the activation is in the result's terms.
    let x = x.with_quantisation(y.quantisation());
    op.graph().offer(y, &[x], move |builder, x, _| add(builder, x[0], size, window, fused));
    Ok(())
}

fn pad(op: &mut Op<'_, '_>, x: Value, y: Value) -> Result<()> {
    let border = match op.has_input(2)? {
        false => y.quantisation().zero_point as i8,
        true if op.is_constant(2)? && op.input_type(2)? == TensorType::INT8 => op.integer(2, "value")? as i8,
        true => return Ok(()),
    };
    let sides = op.sizes(1, "borders")?;
    op.graph().offer(y, &[x], move |builder, x, _| builder.pad(x[0], sides.as_chunks().0, border));
    Ok(())
}

fn window(padding: Padding, stride: [i32; 2], dilation: [i32; 2]) -> Window {
    let window = if padding == Padding::SAME { Window::SAME } else { Window::VALID };
    window.stride(pair(stride)).dilation(pair(dilation))
}

fn pair(positive: [i32; 2]) -> [usize; 2] {
    positive.map(|count| count as usize)
}

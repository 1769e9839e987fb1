//! Transposed convolutions.
//!
//! Results that lie alike within a stride take the same taps. So one plain convolution gives every such phase as
//! channels of its own, with no products of zeros between the input's pixels, and a map then interleaves them.

use super::*;

pub(super) fn builtin(op: &mut Op<'_, '_>) -> Result<()> {
    let options: schema::TransposeConvOptions = op.options()?;
    let (x, weights, shape) = (op.input_of(2, ELEMENTS)?, op.input(1)?, op.sizes(0, "output shape")?);
    let ([batch, ..], [results, ..]) = (picture(x, "input")?, picture(weights, "filters")?);
    ensure!(
        matches!(shape[..], [count, (1..), (1..), channels] if (count, channels) == (batch, results)),
        "a batch of {batch} with {results} results cannot have the shape {shape:?}"
    );
    let rules = Rules { bias: Some(3), ..Rules::convolution(results) };
    let (size, stride) = ([shape[1], shape[2]], [options.stride_h, options.stride_w]);
    transposed(op, x, size, (options.padding, stride), &rules, options.fused_activation_function)
}

/// Its options are the words of a C struct: the padding, and the strides across and down.
pub(super) fn mediapipe(op: &mut Op<'_, '_>) -> Result<()> {
    let words: Vec<i32> =
        op.custom_bytes()?.as_chunks().0.iter().take(4).map(|&word| i32::from_le_bytes(word)).collect();
    let (padding, stride) = match words[..] {
        [_, _, _, (1..)] => return unsupported("with an activation"),
        [1, across, down, ..] => (Padding::SAME, [down, across]),
        [2, across, down, ..] => (Padding::VALID, [down, across]),
        _ => return malformed("its options must be a padding and two strides"),
    };
    let (x, weights, declared) = (op.input_of(0, &[Element::F32])?, op.input(1)?, op.declared_shape(0)?);
    let (from, filters, mut size) = (picture(x, "input")?, picture(weights, "filters")?, [0; 2]);
    for n in 0..2 {
        let (len, taps, step) = (from[1 + n], filters[1 + n], positive(stride[n], "stride")?);
        // Several sizes suit one input. XNNPACK takes the file's, and MediaPipe's own kernel works out this one.
        let suits =
            |size: &usize| Span::new(*size, taps, padding, stride[n], 1).is_ok_and(|span| span.count == len);
        let last = if padding == Padding::SAME { taps.min((len - 1) % step + 1) } else { taps };
        size[n] = declared
            .get(1 + n)
            .copied()
            .filter(suits)
            .unwrap_or((len - 1).saturating_mul(step).saturating_add(last));
    }
    transposed(op, x, size, (padding, stride), &Rules::convolution(filters[0]), Activation::NONE)
}

fn transposed(
    op: &mut Op<'_, '_>,
    x: Value,
    size: [usize; 2],
    (padding, stride): (Padding, [i32; 2]),
    rules: &Rules,
    activation: Activation,
) -> Result<()> {
    let weights = op.input(1)?;
    let (from, taps) = (picture(x, "input")?, picture(weights, "filters")?);
    let (results, depth) = (taps[0], taps[3]);
    ensure!(depth == from[3], "its filters take {depth} channels, but its input has {}", from[3]);
    // The padding is that of the convolution which this one transposes.
    let span = |n: usize| Span::new(size[n], taps[1 + n], padding, stride[n], 1);
    let (spans, mut how) = ([span(0)?, span(1)?], Convolution::default());
    let reach = [0, 1].map(|n| taps[1 + n].div_ceil(spans[n].stride));
    for (n, span) in spans.iter().enumerate() {
        how.padding[n] =
            [reach[n] - 1, (size[n] + span.padding[0]).div_ceil(span.stride).saturating_sub(from[1 + n])];
    }
    let phases = [spans[0].stride, spans[1].stride, results];
    let filters = op.graph().map(weights.element(), &[&reach[..], &[depth], &phases].concat(), |at| {
        let [row, column] = [0, 1].map(|n| (Expr::from(reach[n] - 1) - &at[n]) * phases[n] + &at[3 + n]);
        let weight = weights.at(&[&at[5], &row, &column, &at[2]]);
        (row.lt(taps[1]) & column.lt(taps[2])).select(weight, weights.quantisation().zero_point)
    })?;
    let filters = filters.reshape(&[reach[0], reach[1], depth, product(&phases)])?;
    let sums = |graph: &mut Graph, x: Value, filters: Value, zeros: Zeros| {
        let sums = layer::plain(how)(graph, x, filters, zeros)?;
        let sums = sums.reshape(&[&sums.shape()[..3], &phases].concat())?;
        Ok(graph.map(sums.element(), &[from[0], size[0], size[1], results], |at| {
            let [y, x] = [0, 1].map(|n| &at[1 + n] + spans[n].padding[0]);
            sums.at(&[
                &at[0],
                &(&y / phases[0]),
                &(&x / phases[1]),
                &(&y % phases[0]),
                &(&x % phases[1]),
                &at[3],
            ])
        })?)
    };
    let y = layer::output(op, x, filters, rules, activation, &sums)?;
    op.give(y)
}

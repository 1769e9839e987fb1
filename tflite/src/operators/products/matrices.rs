//! Products of matrices, as convolutions of one row and one column.

use super::*;
use crate::schema::FullyConnectedOptionsWeightsFormat as WeightsFormat;

pub(super) fn fully_connected(op: &mut Op<'_, '_>) -> Result<()> {
    let options: schema::FullyConnectedOptions<'_> = op.options()?;
    if options.weights_format != WeightsFormat::DEFAULT {
        return unsupported(format!("with weights in the format {}", options.weights_format));
    }
    if !options.quant_spec.bytes.is_empty() {
        return unsupported("with a quant_spec");
    }
    let (x, weights) = (op.input_of(0, ELEMENTS)?, op.input(1)?);
    let &[results, depth] = weights.shape() else { return malformed("its weights must have 2 axes") };
    let fits = if options.keep_num_dims { x.shape().last() == Some(&depth) } else { x.len() % depth == 0 };
    ensure!(fits, "its input of shape {:?} is not made of rows of {depth}", x.shape());
    let rows = [x.len() / depth];
    let filters =
        op.graph().map(weights.element(), &[1, 1, depth, results], |at| weights.at(&[&at[3], &at[2]]))?;
    let rules = Rules {
        is_wide: has_wide_bias(op, options.quantized_bias_type)?,
        ..Rules::matrix(results, options.asymmetric_quantize_inputs)
    };
    let (flat, sums) = (x.reshape(&[rows[0], 1, 1, depth])?, layer::plain(Convolution::default()));
    let y = layer::output(op, flat, filters, &rules, options.fused_activation_function, &sums)?;
    let leading = if options.keep_num_dims { &x.shape()[..x.shape().len() - 1] } else { &rows };
    op.give(y.reshape(&[leading, &[results]].concat())?)
}

/// Where there are several matrices on the right, each is one group of the convolution.
pub(super) fn batch_matmul(op: &mut Op<'_, '_>) -> Result<()> {
    let options: schema::BatchMatMulOptions = op.options()?;
    let (left, right) = (op.input_of(0, ELEMENTS)?, op.input(1)?);
    let (left_batch, [rows, depth]) = matrices(&left, options.adj_x)?;
    let (right_batch, [other_depth, columns]) = matrices(&right, options.adj_y)?;
    ensure!(depth == other_depth, "it multiplies rows of {depth} by columns of {other_depth}");
    let batch = broadcast(left_batch, right_batch)?;
    let spread = |graph: &mut Graph, x: Value, batch: &[usize], matrix: [usize; 2], is_transposed: bool| {
        graph.map(x.element(), &[batch, &matrix].concat(), |at| {
            let mut at = at.to_vec();
            if is_transposed {
                at.swap(batch.len(), batch.len() + 1);
            }
            x.at(&at)
        })
    };
    let x = spread(op.graph(), left, &batch, [rows, depth], options.adj_x)?
        .with_quantisation(left.quantisation());
    let group_batch = if product(right_batch) == 1 { &[][..] } else { &batch };
    let weights = spread(op.graph(), right, group_batch, [depth, columns], options.adj_y)?;
    let (groups, count) = (product(group_batch), x.len() / depth);
    let filters =
        exchange(op.graph(), weights, [groups, depth, columns])?.reshape(&[1, 1, depth, groups * columns])?;
    let sums = |graph: &mut Graph, x: Value, filters: Value, zeros: Zeros| {
        // The groups of one row come from different slices.
        let (x, zeros) = match zeros {
            Zeros::Dynamic(zeros) if groups > 1 => {
                (graph.map(Element::I16, x.shape(), |at| x.at(at) - zeros.at(&at[..1]))?, Zeros::NONE)
            }
            _ => (x, zeros),
        };
        let x = exchange(graph, x, [groups, count / groups, depth])?.reshape(&[
            count / groups,
            1,
            1,
            groups * depth,
        ])?;
        let sums = layer::plain(Convolution::default())(graph, x, filters, zeros)?;
        Ok(exchange(graph, sums, [count / groups, groups, columns])?.reshape(&[count, columns])?)
    };
    let axis = right_batch.len() + usize::from(!options.adj_y);
    let rules = Rules { bias: None, axis, ..Rules::matrix(columns, options.asymmetric_quantize_inputs) };
    let y = layer::output(op, x.reshape(&[count, depth])?, filters, &rules, Activation::NONE, &sums)?;
    op.give(y.reshape(&[&batch[..], &[rows, columns]].concat())?)
}

/// The axes of a batch, and the rows and columns of each matrix in it.
fn matrices(x: &Value, is_transposed: bool) -> Result<(&[usize], [usize; 2])> {
    match x.shape().split_last_chunk() {
        Some((batch, &[a, b])) => Ok((batch, if is_transposed { [b, a] } else { [a, b] })),
        None => malformed(format!("a tensor of shape {:?} is no matrix", x.shape())),
    }
}

/// Exchanges the first two axes that `x` has when it is seen in this shape.
fn exchange(graph: &mut Graph, x: Value, [a, b, c]: [usize; 3]) -> Result<Value> {
    let x = x.reshape(&[a, b, c])?;
    if a == 1 || b == 1 {
        return Ok(x.reshape(&[b, a, c])?);
    }
    Ok(graph.map(x.element(), &[b, a, c], |at| x.at(&[&at[1], &at[0], &at[2]]))?)
}

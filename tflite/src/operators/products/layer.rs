//! The arithmetic around the sums of a product, for each pair of types: zero points, the bias and the scales.

use super::*;
use crate::operators::quantised::{Multiplier, Wide, rescale};

/// Where an operator has its weights, and what the references do differently from one operator to the next.
#[derive(Clone, Copy)]
pub(crate) struct Rules {
    /// The number of the input that holds the weights.
    pub(crate) weights: usize,
    /// The number of the input that holds the bias, unless it is left out.
    pub(crate) bias: Option<usize>,
    /// The axis of the weights that has the results, and so may have a scale for each.
    pub(crate) axis: usize,
    pub(crate) results: usize,
    /// A matrix with one scale may have a zero point even if it is signed, and its sums of `UINT8` are rounded once.
    pub(crate) is_matrix: bool,
    /// Whether floats get a zero point when they are quantised to meet 8-bit weights.
    pub(crate) is_asymmetric: bool,
    /// Whether sums of `INT16` have 64 bits.
    pub(crate) is_wide: bool,
}

impl Rules {
    pub(crate) fn convolution(results: usize) -> Self {
        Self {
            weights: 1,
            bias: Some(2),
            axis: 0,
            results,
            is_matrix: false,
            is_asymmetric: true,
            is_wide: true,
        }
    }

    pub(crate) fn matrix(results: usize, is_asymmetric: bool) -> Self {
        Self { is_matrix: true, is_asymmetric, ..Self::convolution(results) }
    }
}

/// The zero points of a product's operands.
#[derive(Clone, Copy)]
pub(super) enum Zeros {
    /// The input's, and the filters'.
    Fixed([i32; 2]),
    /// One for each slice along the input's first axis, which a run works out. The filters have none.
    Dynamic(Value),
}

impl Zeros {
    pub(super) const NONE: Self = Self::Fixed([0; 2]);
}

/// Adds the sums of an input and filters. They keep the input's first axis, and have the results along their last.
pub(super) type Sums<'a> = dyn Fn(&mut Graph, Value, Value, Zeros) -> Result<Value> + 'a;

pub(super) fn plain(how: Convolution) -> impl Fn(&mut Graph, Value, Value, Zeros) -> Result<Value> {
    move |graph, x, filters, zeros| match zeros {
        Zeros::Fixed(zeros) => {
            let mut how = how;
            [how.input_zero, how.filter_zero] = zeros;
            Ok(graph.convolve(x, filters, &how)?)
        }
        Zeros::Dynamic(zeros) => dynamic::convolve(graph, [x, zeros], filters, how),
    }
}

/// Weights with their bias and scales, ready for any number of inputs of one type and quantisation.
pub(crate) struct Layer {
    filters: Value,
    arithmetic: Arithmetic,
}

enum Arithmetic {
    Float {
        bias: Option<Value>,
    },
    /// Floats that are quantised at each run, to meet 8-bit weights.
    Dynamic {
        bias: Option<Value>,
        scales: Value,
        is_asymmetric: bool,
    },
    Narrow {
        bias: Option<Value>,
        zeros: [i32; 2],
        mantissas: Value,
        shifts: Value,
        rescale: fn(Expr, Expr, Expr) -> Expr,
    },
    Wide(wide::WideLayer),
}

impl Layer {
    /// For inputs like `x`, and integer results in steps of `step`. `filters` are the weights as a convolution takes them.
    pub(super) fn new(
        op: &mut Op<'_, '_>,
        x: Value,
        filters: Value,
        rules: &Rules,
        step: f32,
    ) -> Result<Self> {
        use Element::{F16, F32, I8, I16, I32, U8};
        let channels = op.channels(rules.weights)?;
        let each = channels.each;
        if each.len() > 1 && channels.axis != rules.axis {
            return unsupported(format!("with weights that have scales along axis {}", channels.axis));
        }
        let takes_zero = each.len() == 1 && (rules.is_matrix || x.element() == U8);
        let is_wide = x.element() == I16 && (rules.is_wide || filters.element() == I16);
        let zeros = [x.quantisation().zero_point, each[0].zero_point];
        if (!takes_zero || is_wide || x.element() == F32) && each.iter().any(|each| each.zero_point != 0) {
            return unsupported("with weights that have a zero point");
        }
        if x.element() == I16 && zeros[0] != 0 {
            return unsupported("on INT16 that has a zero point");
        }
        let multiplier = |by: &Quantisation| {
            Multiplier::new(f64::from(x.quantisation().scale) * f64::from(by.scale) / f64::from(step))
        };
        let multipliers = || each.iter().map(multiplier).collect::<Result<Vec<_>>>();
        let arithmetic = match (x.element(), filters.element()) {
            (F32, F32 | F16) => Arithmetic::Float { bias: bias(op, rules, &[F32, F16])? },
            (F32, I8) => {
                let scales: Vec<f32> = each.iter().map(|each| each.scale).collect();
                let scales = op.graph().constant_from(&[scales.len()], &scales)?;
                Arithmetic::Dynamic {
                    bias: bias(op, rules, &[F32])?,
                    scales,
                    is_asymmetric: rules.is_asymmetric,
                }
            }
            (I16, I8 | I16) if is_wide => {
                let bias = bias(op, rules, &[I16, I32, Element::I64])?.and(rules.bias);
                let bias = bias.map_or(Ok(vec![0]), |n| op.integers(n, "bias"))?;
                Arithmetic::Wide(wide::WideLayer::new(op.graph(), filters, &bias, &multipliers()?)?)
            }
            (I8 | I16, I8) | (U8, U8) => {
                let (mantissas, shifts): (Vec<i32>, Vec<i32>) =
                    multipliers()?.iter().map(|by| (by.mantissa, by.shift)).unzip();
                let mantissas = op.graph().constant_from(&[each.len()], &mantissas)?;
                let shifts = op.graph().constant_from(&[each.len()], &shifts)?;
                let rescale = if rules.is_matrix && x.element() == U8 { rescale_once } else { rescale };
                Arithmetic::Narrow { bias: bias(op, rules, &[I32])?, zeros, mantissas, shifts, rescale }
            }
            (x, _) => {
                return unsupported(format!("on {x:?} with weights of {}", op.input_type(rules.weights)?));
            }
        };
        Ok(Self { filters, arithmetic })
    }

    /// The same, for a matrix with a row for each result.
    pub(crate) fn dense(op: &mut Op<'_, '_>, x: Value, rules: &Rules, step: f32) -> Result<Self> {
        let (weights, depth) = (op.input(rules.weights)?, x.shape().last().copied().unwrap_or(1));
        let (shape, needed) = (weights.shape(), [rules.results, depth]);
        ensure!(shape == needed, "input {} has the shape {shape:?}, not {needed:?}", rules.weights);
        let filters = op
            .graph()
            .map(weights.element(), &[1, 1, depth, rules.results], |at| weights.at(&[&at[3], &at[2]]))?;
        Self::new(op, x, filters, rules, step)
    }

    /// Multiplies each row along the last axis of `x` by a [dense](Self::dense) layer. See [`apply`](Self::apply).
    pub(crate) fn multiply(
        &self,
        graph: &mut Graph,
        x: Value,
        element: Element,
        finish: impl Fn(Expr) -> Expr,
    ) -> Result<Value> {
        let (depth, results) = (self.filters.shape()[2], self.filters.shape()[3]);
        let rows = x.reshape(&[x.len() / depth, 1, 1, depth])?;
        let y = self.apply(graph, rows, &plain(Convolution::default()), element, finish)?;
        Ok(y.reshape(&[&x.shape()[..x.shape().len().saturating_sub(1)], &[results]].concat())?)
    }

    /// Adds a map of `finish`, which is given each result as a float, or in steps with no zero point.
    fn apply(
        &self,
        graph: &mut Graph,
        x: Value,
        sums: &Sums<'_>,
        element: Element,
        finish: impl Fn(Expr) -> Expr,
    ) -> Result<Value> {
        let biased = |sum: Expr, bias: &Option<Value>, at: &[Expr]| {
            bias.iter().fold(sum, |sum, bias| sum + bias.at(at))
        };
        Ok(match &self.arithmetic {
            Arithmetic::Float { bias } => {
                let sums = sums(graph, x, self.filters, Zeros::NONE)?;
                graph.map(element, sums.shape(), |at| finish(biased(sums.at(at), bias, at)))?
            }
            Arithmetic::Dynamic { bias, scales, is_asymmetric } => {
                let (levels, steps, zeros) = dynamic::quantise(graph, x, *is_asymmetric)?;
                let sums = sums(graph, levels, self.filters, zeros.map_or(Zeros::NONE, Zeros::Dynamic))?;
                graph.map(element, sums.shape(), |at| {
                    finish(biased(sums.at(at).to_f32() * (steps.at(&at[..1]) * scales.at(at)), bias, at))
                })?
            }
            Arithmetic::Narrow { bias, zeros, mantissas, shifts, rescale } => {
                let sums = sums(graph, x, self.filters, Zeros::Fixed(*zeros))?;
                graph.map(element, sums.shape(), |at| {
                    finish(rescale(biased(sums.at(at), bias, at), mantissas.at(at), shifts.at(at)))
                })?
            }
            Arithmetic::Wide(wide) => wide.apply(graph, x, sums, element, finish)?,
        })
    }
}

/// The operator's output 0, which is one layer and a fused activation.
pub(super) fn output(
    op: &mut Op<'_, '_>,
    x: Value,
    filters: Value,
    rules: &Rules,
    activation: Activation,
    sums: &Sums<'_>,
) -> Result<Value> {
    let (element, to, activate) = (op.output_element(0)?, op.output_quantisation(0)?, fused(op, activation)?);
    if element != x.element() && (element, x.element().size()) != (Element::I16, 1) {
        return unsupported(format!("on {:?} giving {}", x.element(), op.output_type(0)?));
    }
    let layer = Layer::new(op, x, filters, rules, to.scale)?;
    layer.apply(op.graph(), x, sums, element, |y| {
        activate(if element.is_float() { y } else { y + to.zero_point })
    })
}

fn bias(op: &mut Op<'_, '_>, rules: &Rules, elements: &[Element]) -> Result<Option<Value>> {
    let Some(n) = rules.bias else { return Ok(None) };
    if !op.has_input(n)? {
        return Ok(None);
    }
    let bias = op.stored_input(n)?;
    if !elements.contains(&bias.element()) {
        return unsupported(format!("with a bias of {}", op.input_type(n)?));
    }
    ensure!(
        bias.len() == rules.results,
        "its bias has {} elements, but it has {} results",
        bias.len(),
        rules.results
    );
    Ok(Some(bias.reshape(&[bias.len()])?))
}

/// An `i32` times a [`Multiplier`], with halves rounded away from zero, as LiteRT's products of matrices have it.
fn rescale_once(x: Expr, mantissa: Expr, shift: Expr) -> Expr {
    let Wide { high, low } = Wide::from(x.abs() << shift.max(0)) * mantissa;
    let twice = ((high.to_u32() << 2) | (low >> 30)) >> (-shift).max(0);
    let magnitude = ((&twice >> 1) + (twice & 1)).to_i32();
    x.lt(0).select(-&magnitude, magnitude)
}

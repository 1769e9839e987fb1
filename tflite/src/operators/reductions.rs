//! Reductions along axes.

use kernlet_graph::Reduction;

use super::arithmetic::Total;
use super::elementwise::*;
use super::quantised::{Multiplier, Wide};
use super::*;
use crate::schema::{CumsumOptions, ReducerOptions};

pub(super) const OPERATORS: &[Entry] = &[
    (Code::MEAN, |op| sum(op, true)),
    (Code::SUM, |op| sum(op, false)),
    (Code::REDUCE_PROD, reduce_product),
    (Code::REDUCE_MAX, |op| extreme(op, Reduction::Max)),
    (Code::REDUCE_MIN, |op| extreme(op, Reduction::Min)),
    (Code::REDUCE_ANY, |op| truth(op, Reduction::Max)),
    (Code::REDUCE_ALL, |op| truth(op, Reduction::Min)),
    (Code::ARG_MAX, |op| place_of(op, Reduction::Max)),
    (Code::ARG_MIN, |op| place_of(op, Reduction::Min)),
    (Code::CUMSUM, running_sum),
];

/// A tensor, and the axes along which it is reduced.
struct Reduced {
    x: Value,
    /// In order, and each once.
    axes: Vec<usize>,
    keeps_axes: bool,
}

impl Reduced {
    fn new(op: &mut Op<'_, '_>, elements: &[Element]) -> Result<Self> {
        let x = operand(op, elements)?;
        let (listed, rank) = (op.integers(1, "axes")?, x.shape().len());
        // The references let a scalar be reduced along any axis.
        let listed =
            listed.into_iter().filter(|_| rank > 0).map(|n| axis(n, rank)).collect::<Result<Vec<_>>>()?;
        let axes = (0..rank).filter(|axis| listed.contains(axis)).collect();
        Ok(Self { x, axes, keeps_axes: op.options::<ReducerOptions>()?.keep_dims })
    }

    /// That of the result.
    fn shape(&self) -> Vec<usize> {
        let extent = |(axis, &extent)| {
            if self.axes.contains(&axis) { self.keeps_axes.then_some(1) } else { Some(extent) }
        };
        self.x.shape().iter().enumerate().filter_map(extent).collect()
    }

    fn extents(&self) -> Vec<usize> {
        self.axes.iter().map(|&axis| self.x.shape()[axis]).collect()
    }

    /// How many terms each element of the result has.
    fn count(&self) -> usize {
        self.extents().iter().product()
    }

    /// The term that is at `along` the reduced axes, for the result's element `at`.
    fn term(&self, at: &[Expr], along: &[Expr]) -> Expr {
        let mut place = at.to_vec();
        for (&axis, coordinate) in self.axes.iter().zip(along) {
            place.splice(axis..axis + usize::from(self.keeps_axes), [coordinate.clone()]);
        }
        self.x.at(&place)
    }

    fn reduce(&self, reduction: Reduction, at: &[Expr]) -> Expr {
        Expr::reduce(reduction, &self.extents(), |along| self.number(at, along))
    }

    /// A term, with a `bool` as 0 or 1.
    fn number(&self, at: &[Expr], along: &[Expr]) -> Expr {
        let term = self.term(at, along);
        if self.x.element() == Element::Bool { term.to_i32() } else { term }
    }
}

fn sum(op: &mut Op<'_, '_>, is_mean: bool) -> Result<()> {
    let reduced = Reduced::new(op, NUMBERS)?;
    let (x, count) = (reduced.x, reduced.count());
    let divisor = if is_mean { count } else { 1 };
    if !is_quantised(x) {
        return op.give_map(&reduced.shape(), |at| match reduced.reduce(Reduction::Sum, at) {
            sum if is_mean => sum / count,
            sum => sum,
        });
    }
    let multiplier = Multiplier(to_output_scale(op, x)?.over(divisor));
    let (level, zeros) = (output_level(op)?, x.quantisation().zero_point.wrapping_mul(count as i32));
    op.give_map(&reduced.shape(), |at| level(multiplier.apply(reduced.reduce(Reduction::Sum, at) - zeros)))
}

fn reduce_product(op: &mut Op<'_, '_>) -> Result<()> {
    /// A quantised product is rounded after each factor, so each is a node of the graph.
    const MOST_FACTORS: usize = 1024;
    let reduced = Reduced::new(op, NUMBERS)?;
    let (x, shape, count) = (reduced.x, reduced.shape(), reduced.count());
    if !is_quantised(x) || x.quantisation() == Quantisation::NONE {
        return op.give_map(&shape, |at| reduced.reduce(Reduction::Product, at));
    }
    if count > MOST_FACTORS {
        return unsupported(format!("of more than {MOST_FACTORS} quantised factors"));
    }
    let (from, to) = (x.quantisation(), op.output_quantisation(0)?);
    let multiplier = Multiplier::new(f64::from(from.scale) / f64::from(to.scale).powf(1.0 / count as f64))?;
    if multiplier.shift > 7 {
        return unsupported("with scales that grow by 128 or more for each factor");
    }
    let scaled = |x: Wide| x.rescale(multiplier.mantissa.into(), multiplier.shift.into());
    let factor = |at: &[Expr], n: usize| {
        let mut stride = count;
        let coordinate = |extent: usize| {
            stride /= extent;
            Expr::from(n / stride % extent)
        };
        reduced.term(at, &reduced.extents().into_iter().map(coordinate).collect::<Vec<_>>()) - from.zero_point
    };
    let mut product = op.graph().map(Element::I32, &shape, |at| factor(at, 0))?;
    for n in 1..count {
        product =
            op.graph().map(Element::I32, &shape, |at| scaled(Wide::from(product.at(at)) * factor(at, n)))?;
    }
    give_steps(op, product, |product| scaled(product.into()))
}

fn extreme(op: &mut Op<'_, '_>, reduction: Reduction) -> Result<()> {
    let reduced = Reduced::new(op, NUMBERS)?;
    if is_quantised(reduced.x) && reduced.x.quantisation() != op.output_quantisation(0)? {
        return unsupported("with a change of scale");
    }
    op.give_map(&reduced.shape(), |at| reduced.reduce(reduction, at))
}

fn truth(op: &mut Op<'_, '_>, reduction: Reduction) -> Result<()> {
    let reduced = Reduced::new(op, &[Element::Bool])?;
    op.give_map(&reduced.shape(), |at| reduced.reduce(reduction, at).to_bool())
}

/// The first place of the least or the greatest.
fn place_of(op: &mut Op<'_, '_>, reduction: Reduction) -> Result<()> {
    let x = op.input(0)?;
    let axes = vec![axis(op.integer(1, "axis")?, x.shape().len())?];
    if !matches!(op.output_element(0)?, Element::I32 | Element::I64) {
        return unsupported_conversion(op);
    }
    let reduced = Reduced { x, axes, keeps_axes: false };
    let (shape, count) = (reduced.shape(), reduced.count());
    // Where a term and its place fit one word, one pass finds both.
    if x.element().size() <= 2 && !x.element().is_float() && count <= 1 << 15 {
        let ranked = |place: Expr| if reduction == Reduction::Max { -place + 0x7fff } else { place };
        return op.give_map(&shape, |at| {
            let key = |along: &[Expr]| reduced.number(at, along) * 0x8000 + ranked(along[0].clone());
            ranked(Expr::reduce(reduction, &[count], key) & 0x7fff)
        });
    }
    let element = if x.element().size() == 1 { Element::I32 } else { x.element() };
    let best = op.graph().map(element, &shape, |at| reduced.reduce(reduction, at))?;
    op.give_map(&shape, |at| {
        let place = |along: &[Expr]| reduced.number(at, along).eq(best.at(at)).select(&along[0], count - 1);
        Expr::reduce(Reduction::Min, &[count], place)
    })
}

/// Each pass makes an element the sum of `RADIX` times as many terms as it had.
fn running_sum(op: &mut Op<'_, '_>) -> Result<()> {
    const RADIX: usize = 8;
    let x = operand(op, &[Element::F32, Element::I8, Element::I32, Element::I64])?;
    let (axis, options) = (axis(op.integer(1, "axis")?, x.shape().len())?, op.options::<CumsumOptions>()?);
    let (total, extent) = (Total::new(x), x.shape()[axis]);
    let earlier = |terms: Value, at: &[Expr], distance: Expr| {
        let mut place = at.to_vec();
        place[axis] = if options.reverse { &at[axis] + distance } else { &at[axis] - distance };
        (place[axis].ge(0) & place[axis].lt(extent)).select(terms.at(&place), 0)
    };
    let mut sums = op.graph().map(total.element, x.shape(), |at| total.term(x.at(at)))?;
    if options.exclusive {
        sums = op.graph().map(total.element, x.shape(), |at| earlier(sums, at, 1.into()))?;
    }
    for stride in std::iter::successors(Some(1), |stride: &usize| stride.checked_mul(RADIX))
        .take_while(|&stride| stride < extent)
    {
        let count = extent.div_ceil(stride).min(RADIX);
        let pass =
            |at: &[Expr]| Expr::reduce(Reduction::Sum, &[count], |n| earlier(sums, at, &n[0] * stride));
        sums = op.graph().map(total.element, x.shape(), pass)?;
    }
    total.give(op, sums)
}

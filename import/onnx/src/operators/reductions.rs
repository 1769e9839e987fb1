//! Reductions along axes, running sums, and the places of the greatest.

use Reduction::{Max, Min, Product, Sum};

use super::*;

pub(super) const OPERATORS: &[Entry] = &[
    ("ArgMax", |op| place_of(op, Max)),
    ("ArgMin", |op| place_of(op, Min)),
    ("CumProd", |op| running(op, Product, 1)),
    ("CumSum", |op| running(op, Sum, 0)),
    ("Hardmax", |op| {
        let (x, axes) = normalisations::rows(op)?;
        let &[axis] = &axes[..] else { return unsupported("over several axes") };
        let first = places(op, &x, axis, Max, false)?;
        op.like(&x, |at| at[axis].eq(first.at(at)).to_f32())
    }),
    ("ReduceL1", |op| reduce(op, Sum, Expr::abs, |sum, _| sum)),
    ("ReduceL2", |op| reduce(op, Sum, |x| x * x, |sum, _| sum.sqrt())),
    ("ReduceLogSum", |op| reduce(op, Sum, Expr::clone, |sum, _| sum.ln())),
    ("ReduceLogSumExp", |op| {
        let (x, axes) = reduced_axes(op)?;
        let greatest = reduced(op, &x, &axes, Max, Expr::clone, |most, _| most.clamp(f32::MIN, f32::MAX))?;
        let shifted = op.like(&x, |at| x.at(at) - greatest.at(at))?;
        let logarithms = reduced(op, &shifted, &axes, Sum, Expr::exp, |sum, _| sum.ln())?;
        let y = op.like(&logarithms, |at| logarithms.at(at) + greatest.at(at))?;
        without(op, &y, &axes)
    }),
    ("ReduceMax", |op| reduce(op, Max, Expr::clone, |most, _| most)),
    ("ReduceMean", |op| reduce(op, Sum, Expr::clone, |sum, count| sum / count)),
    ("ReduceMin", |op| reduce(op, Min, Expr::clone, |least, _| least)),
    ("ReduceProd", |op| reduce(op, Product, Expr::clone, |product, _| product)),
    ("ReduceSum", |op| reduce(op, Sum, Expr::clone, |sum, _| sum)),
    ("ReduceSumSquare", |op| reduce(op, Sum, |x| x * x, |sum, _| sum)),
    ("TopK", top_k),
];

fn reduced_axes(op: &mut Op<'_>) -> Result<(Tensor, Vec<usize>)> {
    let (x, keeps_none) = (op.input(0)?, op.flag("noop_with_empty_axes", false));
    let axes = axes(
        op.integers("axes", 1)?.filter(|named| !named.is_empty()).or(keeps_none.then(Vec::new)),
        x.rank(),
    )?;
    Ok((x, axes))
}

fn reduce(
    op: &mut Op<'_>,
    how: Reduction,
    term: fn(&Expr) -> Expr,
    finish: fn(Expr, usize) -> Expr,
) -> Result<Tensor> {
    let (x, axes) = reduced_axes(op)?;
    let y = reduced(op, &x, &axes, how, term, finish)?;
    without(op, &y, &axes)
}

/// Reduces `term` of each element, and keeps the axes as 1. `finish` is also given the number of terms.
pub(super) fn reduced(
    builder: &mut Builder,
    x: &Tensor,
    axes: &[usize],
    how: Reduction,
    term: fn(&Expr) -> Expr,
    finish: fn(Expr, usize) -> Expr,
) -> Result<Tensor> {
    let count = product(&axes.iter().map(|&axis| x.shape[axis]).collect::<Vec<_>>());
    if count == 0 && matches!(how, Min | Max) && !x.element.is_float() && x.element != Element::Bool {
        return unsupported("of no integers");
    }
    builder.map(x.element, &resized(&x.shape, axes, 1), &x.order, |at| match (x.element, count, how) {
        (Element::Bool, 0, _) => (how == Min).into(),
        (Element::Bool, ..) => x.reduce(how, axes, at, |at| x.at(at).to_i32()).to_bool(),
        (element, 0, Sum) => finish(number(element, 0.0), 0),
        (element, 0, Product) => number(element, 1.0),
        (element, 0, _) => {
            finish(number(element, if how == Min { f64::INFINITY } else { f64::NEG_INFINITY }), 0)
        }
        _ => finish(x.reduce(how, axes, at, |at| term(&x.at(at))), count),
    })
}

/// Drops the axes that were reduced, unless the operator keeps them.
fn without(op: &mut Op<'_>, y: &Tensor, axes: &[usize]) -> Result<Tensor> {
    if op.flag("keepdims", true) {
        return Ok(y.clone());
    }
    op.reshape(
        y,
        &(0..y.rank()).filter(|axis| !axes.contains(axis)).map(|axis| y.shape[axis]).collect::<Vec<_>>(),
    )
}

fn place_of(op: &mut Op<'_>, how: Reduction) -> Result<Tensor> {
    let x = op.input(0)?;
    let (axis, takes_last) = (op.axis(0, x.rank())?, op.flag("select_last_index", false));
    let y = places(op, &x, axis, how, takes_last)?;
    without(op, &y, &[axis])
}

fn places(
    builder: &mut Builder,
    x: &Tensor,
    axis: usize,
    how: Reduction,
    takes_last: bool,
) -> Result<Tensor> {
    let best = reduced(builder, x, &[axis], how, Expr::clone, |best, _| best)?;
    let (pick, otherwise) = if takes_last { (Max, 0) } else { (Min, x.shape[axis].saturating_sub(1)) };
    builder.map(Element::I64, &best.shape, &x.order, |row| {
        x.reduce(pick, &[axis], row, |at| x.at(at).eq(best.at(row)).select(&at[axis], otherwise))
    })
}

/// Each pass gives an element `RADIX` times as many terms as it had.
fn running(op: &mut Op<'_>, how: Reduction, nothing: i32) -> Result<Tensor> {
    const RADIX: usize = 8;
    let mut y = op.input(0)?;
    let (axis, direction) =
        (axis(op.count("axis", 1)?, y.rank())?, if op.flag("reverse", false) { 1 } else { -1 });
    let earlier = |y: &Tensor, at: &[Expr], distance: Expr| {
        let place = &at[axis] + distance * direction;
        is_inside(&place, y.shape[axis]).select(y.at(&moved(at, axis, &place)), nothing)
    };
    if op.flag("exclusive", false) {
        y = op.like(&y, |at| earlier(&y, at, 1.into()))?;
    }
    let mut stride = 1;
    while stride < y.shape[axis] {
        let count = y.shape[axis].div_ceil(stride).min(RADIX);
        y = op.like(&y, |at| Expr::reduce(how, &[count], |n| earlier(&y, at, &n[0] * stride)))?;
        stride = stride.saturating_mul(RADIX);
    }
    Ok(y)
}

fn top_k(op: &mut Op<'_>) -> Result<Tensor> {
    let (x, k) = (op.input(0)?, size(op.count("k", 1)?, "k")?);
    let axis = op.axis(-1, x.rank())?;
    let order: Vec<_> = x.order.iter().copied().filter(|&other| other != axis).chain([axis]).collect();
    let keys = match (op.flag("largest", true), x.element.is_float()) {
        (true, _) => x.clone(),
        (false, is_float) => op.like(&x, |at| if is_float { -x.at(at) } else { !x.at(at) })?,
    };
    let keys = op.value(&keys, &order, &[x.len() / x.shape[axis].max(1), x.shape[axis]])?;
    let [_, places] = kernlet_graph::detect::top_k(&mut op.graph, keys, k)?;
    let places = Tensor::of(places, &resized(&x.shape, &[axis], k), order)?;
    op.others = vec![cast(op, &places, Element::I64)?];
    op.map(x.element, &places.shape, &x.order, |at| x.at(&moved(at, axis, places.at(at))))
}

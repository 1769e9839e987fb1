//! How a window moves over a picture, and pooling.

use Reduction::{Max, Sum};

use super::reductions::reduced;
use super::*;

pub(super) const OPERATORS: &[Entry] = &[
    ("AveragePool", |op| {
        let ((x, spans), counts_padding) = (window(op)?, op.flag("count_include_pad", false));
        let count = |span: &Span, at: &Expr| {
            let [first, end] = if counts_padding {
                [-(span.padding[0] as i32), (span.len + span.padding[1]) as i32]
            } else {
                [0, span.len as i32]
            };
            let taps_before = |place: i32| {
                ((Expr::from(place) - span.place(at, &0.into()) + (span.dilation - 1)) / span.dilation)
                    .clamp(0, span.taps)
            };
            taps_before(end) - taps_before(first)
        };
        op.map(x.element, &pooled(&x, &spans), &x.order, |at| {
            let count =
                spans.iter().zip(&at[2..]).fold(Expr::from(1), |all, (span, at)| all * count(span, at));
            over(&spans, Sum, at, |from, is_inside| is_inside.select(x.at(from), 0)) / count.to_f32()
        })
    }),
    ("GlobalAveragePool", |op| {
        op.ranked(0, 2..).and_then(|x| {
            reduced(op, &x, &plain_order(x.rank())[2..], Sum, Expr::clone, |sum, count| sum / count)
        })
    }),
    ("GlobalMaxPool", |op| {
        op.ranked(0, 2..)
            .and_then(|x| reduced(op, &x, &plain_order(x.rank())[2..], Max, Expr::clone, |most, _| most))
    }),
    ("LpPool", |op| {
        let ((x, spans), p) = (window(op)?, op.integer("p", 2) as f32);
        let power = |x: Expr, p: f32| x.gt(0).select(x.powf(p), 0);
        op.map(x.element, &pooled(&x, &spans), &x.order, |at| {
            power(
                over(&spans, Sum, at, |from, is_inside| is_inside.select(power(x.at(from).abs(), p), 0)),
                1.0 / p,
            )
        })
    }),
    ("MaxPool", max_pool),
];

/// How a window moves along one axis.
#[derive(Clone, Copy)]
pub(super) struct Span {
    /// Of the axis.
    pub len: usize,
    pub taps: usize,
    pub stride: usize,
    pub dilation: usize,
    /// How far it may reach before the axis, and after it.
    pub padding: [usize; 2],
    /// How many places it takes.
    pub count: usize,
}

impl Span {
    /// That of an axis which a picture lacks.
    pub(super) const NONE: Self = Self { len: 1, taps: 1, stride: 1, dilation: 1, padding: [0; 2], count: 1 };

    pub(super) fn reach(&self) -> usize {
        (self.taps - 1).saturating_mul(self.dilation).saturating_add(1)
    }

    /// Where a tap of one result's window lies.
    pub(super) fn place(&self, result: &Expr, tap: &Expr) -> Expr {
        result * self.stride + tap * self.dilation - self.padding[0]
    }
}

/// An attribute that has `count` sizes.
pub(super) fn per_axis(op: &mut Op<'_>, name: &str, count: usize, default: usize) -> Result<Vec<usize>> {
    let listed = op.integers(name, None)?.map_or(Ok(vec![default; count]), |listed| sizes(&listed, name))?;
    ensure!(
        listed.len() == count && listed.iter().all(|size| (default..1 << 20).contains(size)),
        "its `{name}` cannot be {listed:?}"
    );
    Ok(listed)
}

/// The operator's `auto_pad`, and its window along axes of these extents, with the padding that it states and no count yet.
pub(super) fn stated(op: &mut Op<'_>, lens: &[usize], taps: &[usize]) -> Result<(&'static str, Vec<Span>)> {
    let rank = lens.len();
    let (strides, dilations, pads) = (
        per_axis(op, "strides", rank, 1)?,
        per_axis(op, "dilations", rank, 1)?,
        per_axis(op, "pads", 2 * rank, 0)?,
    );
    let span = |n: usize| Span {
        len: lens[n],
        taps: taps[n],
        stride: strides[n],
        dilation: dilations[n],
        padding: [pads[n], pads[rank + n]],
        count: 0,
    };
    ensure!(
        taps.len() == rank && (0..rank).all(|n| lens[n] > 0 && taps[n] > 0 && span(n).reach() < 1 << 30),
        "a window of {taps:?} cannot move over {lens:?}"
    );
    Ok((
        op.choice("auto_pad", &["NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"])?,
        (0..rank).map(span).collect(),
    ))
}

pub(super) fn spans(op: &mut Op<'_>, lens: &[usize], taps: &[usize]) -> Result<Vec<Span>> {
    let ((auto, mut spans), rounds_up) = (stated(op, lens, taps)?, op.flag("ceil_mode", false));
    for span in &mut spans {
        let total = ((span.len - 1) / span.stride * span.stride + span.reach()).saturating_sub(span.len);
        span.padding = match auto {
            "SAME_UPPER" => [total / 2, total.div_ceil(2)],
            "SAME_LOWER" => [total.div_ceil(2), total / 2],
            _ => span.padding,
        };
        let [before, after] = span.padding;
        let slack = if rounds_up && auto == "NOTSET" { span.stride - 1 } else { 0 };
        let Some(room) = (span.len + before + after + slack).checked_sub(span.reach()) else {
            return refused(format!("a window of {taps:?} does not fit a picture of {lens:?}"));
        };
        // Rounding up adds no window that starts in the padding.
        span.count = room / span.stride
            + usize::from(slack == 0 || room / span.stride * span.stride < span.len + before);
    }
    Ok(spans)
}

fn window(op: &mut Op<'_>) -> Result<(Tensor, Vec<Span>)> {
    let (x, taps) = (op.ranked(0, 3..)?, sizes(&op.required("kernel_shape", None)?, "kernel_shape")?);
    let spans = spans(op, &x.shape[2..], &taps)?;
    Ok((x, spans))
}

fn pooled(x: &Tensor, spans: &[Span]) -> Vec<usize> {
    x.shape[..2].iter().copied().chain(spans.iter().map(|span| span.count)).collect()
}

/// Reduces `term` of each place in the window of `at`, and of whether that is in the picture.
fn over(spans: &[Span], how: Reduction, at: &[Expr], term: impl FnOnce(&[Expr], Expr) -> Expr) -> Expr {
    Expr::reduce(how, &spans.iter().map(|span| span.taps).collect::<Vec<_>>(), |taps| {
        let places: Vec<_> =
            spans.iter().zip(&at[2..]).zip(taps).map(|((span, at), tap)| span.place(at, tap)).collect();
        let is_inside = places
            .iter()
            .zip(spans)
            .fold(Expr::from(true), |all, (place, span)| all & is_inside(place, span.len));
        term(&[&at[..2], &places].concat(), is_inside)
    })
}

fn max_pool(op: &mut Op<'_>) -> Result<Tensor> {
    let ((x, spans), is_by_column) = (window(op)?, op.flag("storage_order", false));
    // A tap outside reads the pixel at the edge, which is in the window too unless that has gaps.
    let is_dense = spans.iter().all(|span| span.dilation == 1);
    let least = number(x.element, f64::NEG_INFINITY);
    let y = op.map(x.element, &pooled(&x, &spans), &x.order, |at| {
        over(
            &spans,
            Max,
            at,
            |from, is_inside| if is_dense { x.at(from) } else { is_inside.select(x.at(from), least) },
        )
    })?;
    if op.output_count > 1 {
        let first = op.map(Element::I32, &y.shape, &y.order, |at| {
            over(&spans, Reduction::Min, at, |from, is_inside| {
                (is_inside & x.at(from).eq(y.at(at))).select(
                    from.iter().zip(&x.shape).fold(Expr::from(0), |index, (at, &extent)| index * extent + at),
                    i32::MAX,
                )
            })
        })?;
        let coordinate =
            |at: &[Expr], axis: usize| first.at(at) / product(&x.shape[axis + 1..]) % x.shape[axis];
        let by_column = |at: &[Expr]| {
            [0, 1]
                .into_iter()
                .chain((2..x.rank()).rev())
                .fold(Expr::from(0), |index, axis| index * x.shape[axis] + coordinate(at, axis))
        };
        op.others = vec![op.map(Element::I64, &y.shape, &y.order, |at| {
            if is_by_column { by_column(at) } else { first.at(at) }
        })?];
    }
    Ok(y)
}

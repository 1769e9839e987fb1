//! The operators that take their places from a tensor. An index outside its axis is clamped.

use super::*;

pub(super) const OPERATORS: &[Entry] = &[
    ("Gather", |op| {
        let (x, indices) = (op.input(0)?, op.input(1)?);
        let (axis, rank) = (op.axis(0, x.rank())?, indices.rank());
        check_indices(op, &indices, x.shape[axis])?;
        op.map(
            x.element,
            &[&x.shape[..axis], &indices.shape, &x.shape[axis + 1..]].concat(),
            &x.order,
            |at| {
                x.at(&[
                    &at[..axis],
                    &[wrapped(indices.at(&at[axis..axis + rank]), x.shape[axis])],
                    &at[axis + rank..],
                ]
                .concat())
            },
        )
    }),
    ("GatherElements", |op| {
        let x = op.input(0)?;
        let (indices, axis) = (op.ranked(1, x.rank()..=x.rank())?, op.axis(0, x.rank())?);
        check_indices(op, &indices, x.shape[axis])?;
        op.map(x.element, &indices.shape, &indices.order, |at| {
            x.at(&moved(at, axis, wrapped(indices.at(at), x.shape[axis])))
        })
    }),
    ("GatherND", |op| {
        let (x, indices, batch) =
            (op.input(0)?, op.ranked(1, 1..)?, size(op.integer("batch_dims", 0), "batch_dims")?);
        let (outer, depth) = tuples(&x, &indices, batch)?;
        op.map(x.element, &[outer, &x.shape[batch + depth..]].concat(), &[], |at| {
            let (tuple, inner) = at.split_at(outer.len());
            x.at(&[&at[..batch], &place(&indices, tuple, &x.shape[batch..][..depth]), inner].concat())
        })
    }),
    ("NegativeLogLikelihoodLoss", |op| op.ranked(0, 2..).and_then(|x| loss(op, &x))),
    ("OneHot", |op| {
        let (indices, depth, values) =
            (op.input(0)?, size(op.count("depth", 1)?, "depth")?, within(op.input(2)?, &[2])?);
        let axis = op.axis(-1, indices.rank() + 1)?;
        op.map(
            values.element,
            &[&indices.shape[..axis], &[depth], &indices.shape[axis..]].concat(),
            &[],
            |at| {
                let index = indices.at(&[&at[..axis], &at[axis + 1..]].concat()).to_i32();
                values.at(&[wrapped(index, depth).eq(&at[axis]).to_i32()])
            },
        )
    }),
    ("Scatter", scatter_elements),
    ("ScatterElements", scatter_elements),
    ("ScatterND", |op| {
        let (x, indices) = (op.input(0)?, op.ranked(1, 1..)?);
        let (outer, depth) = tuples(&x, &indices, 0)?;
        let (count, updates) = (product(outer), within(op.input(2)?, &[outer, &x.shape[depth..]].concat())?);
        let (indices, updates) = (
            op.reshape(&indices, &[count, depth])?,
            op.reshape(&updates, &[&[count], &x.shape[depth..]].concat())?,
        );
        let hits = |at: &[Expr], n: &Expr| {
            place(&indices, std::slice::from_ref(n), &x.shape[..depth])
                .iter()
                .zip(at)
                .fold(Expr::from(true), |all, (index, at)| all & index.eq(at))
        };
        let searched = resized(&x.shape, &plain_order(x.rank())[depth..], 1);
        scatter(op, &x, (count, &searched), hits, |at, n| {
            updates.at(&[std::slice::from_ref(n), &at[depth..]].concat())
        })
    }),
    ("SoftmaxCrossEntropyLoss", |op| {
        let x = op.ranked(0, 2..)?;
        let logarithms = normalisations::softmax(op, &x, &[1], true)?;
        op.others.push(logarithms.clone());
        loss(op, &logarithms)
    }),
];

/// A negative index counts from the end.
fn wrapped(index: Expr, extent: usize) -> Expr {
    index.lt(0).select(&index + extent, &index)
}

/// Refuses a constant index that is outside its axis.
fn check_indices(op: &mut Op<'_>, indices: &Tensor, extent: usize) -> Result<()> {
    if op.bytes(indices).is_some() && indices.len() <= 1 << 16 {
        let stray = op
            .known::<i64>(indices, Element::I64, "indices")?
            .into_iter()
            .find(|index| !(-(extent as i64)..extent as i64).contains(index));
        ensure!(stray.is_none(), "its index {} is outside an axis of {extent}", stray.unwrap_or_default());
    }
    Ok(())
}

/// The shape that a tensor's tuples of indices lie in, and how many axes of `x` each has.
fn tuples<'a>(x: &Tensor, indices: &'a Tensor, batch: usize) -> Result<(&'a [usize], usize)> {
    match indices.shape.split_last() {
        Some((&depth, outer)) if batch <= outer.len() && batch + depth <= x.rank() => Ok((outer, depth)),
        _ => refused(format!("indices of shape {:?} do not suit the shape {:?}", indices.shape, x.shape)),
    }
}

/// The coordinates that one tuple holds, for axes with these extents.
fn place(indices: &Tensor, tuple: &[Expr], extents: &[usize]) -> Vec<Expr> {
    extents
        .iter()
        .enumerate()
        .map(|(n, &extent)| wrapped(indices.at(&[tuple, &[n.into()]].concat()), extent))
        .collect()
}

fn scatter_elements(op: &mut Op<'_>) -> Result<Tensor> {
    let x = op.input(0)?;
    let (indices, axis) = (op.ranked(1, x.rank()..=x.rank())?, op.axis(0, x.rank())?);
    let updates = within(op.input(2)?, &indices.shape)?;
    let hits = |at: &[Expr], n: &Expr| {
        let from = moved(at, axis, n);
        from.iter()
            .zip(&indices.shape)
            .fold(wrapped(indices.at(&from), x.shape[axis]).eq(&at[axis]), |all, (at, &extent)| {
                all & at.lt(extent)
            })
    };
    scatter(op, &x, (if indices.len() == 0 { 0 } else { indices.shape[axis] }, &x.shape), hits, |at, n| {
        updates.at(&moved(at, axis, n))
    })
}

/// Each element looks through `count` updates for those that hit it. Which do is the same along the axes of 1 in `searched`.
fn scatter(
    op: &mut Op<'_>,
    x: &Tensor,
    (count, searched): (usize, &[usize]),
    hits: impl Fn(&[Expr], &Expr) -> Expr,
    update: impl Fn(&[Expr], &Expr) -> Expr,
) -> Result<Tensor> {
    let reduce = |how: Reduction, at: &[Expr], nothing: Expr| {
        Expr::reduce(how, &[count], |n| hits(at, &n[0]).select(update(at, &n[0]), nothing))
    };
    match op.choice("reduction", &["none", "add", "mul", "min", "max"])? {
        _ if count == 0 => Ok(x.clone()),
        "add" => op.like(x, |at| x.at(at) + reduce(Reduction::Sum, at, 0.into())),
        "mul" => op.like(x, |at| x.at(at) * reduce(Reduction::Product, at, 1.into())),
        "min" => op.like(x, |at| x.at(at).min(reduce(Reduction::Min, at, x.at(at)))),
        "max" => op.like(x, |at| x.at(at).max(reduce(Reduction::Max, at, x.at(at)))),
        _ => {
            let last = op.map(Element::I32, searched, &x.order, |at| {
                Expr::reduce(Reduction::Max, &[count], |n| hits(at, &n[0]).select(&n[0], -1))
            })?;
            op.like(x, |at| last.at(at).lt(0).select(x.at(at), update(at, &last.at(at))))
        }
    }
}

/// The negative log-likelihood of the classes that input 1 holds. They lie along axis 1 of `x`.
fn loss(op: &mut Op<'_>, x: &Tensor) -> Result<Tensor> {
    let (classes, weights) =
        (within(op.input(1)?, &[&x.shape[..1], &x.shape[2..]].concat())?, op.optional(2));
    let ignored = op.integer("ignore_index", i32::MIN.into()).clamp(i32::MIN.into(), i32::MAX.into()) as i32;
    let is_counted = |at: &[Expr]| classes.at(at).ne(ignored);
    let weight = |at: &[Expr]| {
        is_counted(at).select(weights.as_ref().map_or(1.0.into(), |weights| weights.at(&[classes.at(at)])), 0)
    };
    let each = |at: &[Expr]| {
        is_counted(at).select(-x.at(&[&at[..1], &[classes.at(at)], &at[1..]].concat()) * weight(at), 0)
    };
    let sum = |term: &dyn Fn(&[Expr]) -> Expr| Expr::reduce(Reduction::Sum, &classes.shape, term);
    ensure!(classes.rank() + 1 == x.rank(), "its classes cannot have the shape {:?}", classes.shape);
    match op.choice("reduction", &["mean", "sum", "none"])? {
        "mean" => op.map(x.element, &[], &[], |_| sum(&each) / sum(&weight)),
        "sum" => op.map(x.element, &[], &[], |_| sum(&each)),
        _ => op.map(x.element, &classes.shape, &[], each),
    }
}

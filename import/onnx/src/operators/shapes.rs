//! The operators that make constants, and those that read or change only shapes.

use super::*;
use crate::proto::Attribute;

pub(super) const OPERATORS: &[Entry] = &[
    ("Constant", constant),
    ("ConstantOfShape", |op| {
        let (shape, value) = (sizes(&op.required("shape", 0)?, "extent")?, op.tensor("value")?);
        let (element, value) =
            value.map_or((Element::F32, 0.0.into()), |value| (value.element, value.at(&[])));
        op.map(element, &shape, &[], |_| value)
    }),
    ("Dropout", |op| {
        if op.optional(2).is_some() && op.count("training_mode", 2)? != 0 {
            return unsupported("in training");
        }
        let x = op.input(0)?;
        op.others = vec![op.map(Element::Bool, &x.shape, &[], |_| true.into())?];
        Ok(x)
    }),
    ("EyeLike", |op| {
        let (x, k) = (op.ranked(0, 2..=2)?, op.integer("k", 0).clamp(-1 << 30, 1 << 30) as i32);
        let to = op.attribute("dtype").map_or(Ok(x.element), |named| element(named.integer))?;
        op.map(to, &x.shape, &[], |at| (&at[1] - &at[0]).eq(k).select(number(to, 1.0), number(to, 0.0)))
    }),
    ("Flatten", |op| {
        let (x, named) = (op.input(0)?, op.integer("axis", 1));
        let (outer, inner) =
            x.shape.split_at(if named == x.rank() as i64 { x.rank() } else { axis(named, x.rank())? });
        op.reshape(&x, &[product(outer), product(inner)])
    }),
    ("Identity", |op| op.input(0)),
    ("Range", range),
    ("Reshape", reshape),
    ("Shape", |op| {
        let shape = op.input(0)?.shape;
        let rank = shape.len() as i64;
        let [start, end] = [op.integer("start", 0), op.integer("end", rank)]
            .map(|end| (if end < 0 { end + rank } else { end }).clamp(0, rank) as usize);
        op.list(
            Element::I64,
            &shape[start..end.max(start)].iter().map(|&extent| extent as i64).collect::<Vec<_>>(),
        )
    }),
    ("Size", |op| {
        let len = op.input(0)?.len() as i64;
        op.constant(Element::I64, &[], &len.to_le_bytes())
    }),
    ("Squeeze", |op| {
        let x = op.input(0)?;
        let named = op.integers("axes", 1)?.filter(|named| !named.is_empty());
        let (takes_all, axes) = (named.is_none(), axes(named, x.rank())?);
        let kept = (0..x.rank()).filter(|axis| !axes.contains(axis) || takes_all && x.shape[*axis] != 1);
        op.reshape(&x, &kept.map(|axis| x.shape[axis]).collect::<Vec<_>>())
    }),
    ("Unsqueeze", |op| {
        let (x, named) = (op.input(0)?, op.required("axes", 1)?);
        ensure!(named.len() <= 16, "it adds {} axes", named.len());
        let rank = x.rank() + named.len();
        let (new, mut old) = (axes(Some(named), rank)?, x.shape.iter().copied());
        let shape: Vec<_> =
            (0..rank).filter_map(|axis| if new.contains(&axis) { Some(1) } else { old.next() }).collect();
        op.reshape(&x, &shape)
    }),
];

fn constant(op: &mut Op<'_>) -> Result<Tensor> {
    let [float, floats, integer, integers] =
        ["value_float", "value_floats", "value_int", "value_ints"].map(|name| op.attribute(name).cloned());
    match (op.tensor("value")?, float, floats, integer, integers) {
        (Some(tensor), ..) => Ok(tensor),
        (_, Some(Attribute { float, .. }), ..) => op.constant(Element::F32, &[], &float.to_le_bytes()),
        (_, _, Some(Attribute { floats, .. }), ..) => op.list(Element::F32, &floats),
        (.., Some(Attribute { integer, .. }), _) => op.constant(Element::I64, &[], &integer.to_le_bytes()),
        (.., Some(Attribute { integers, .. })) => op.list(Element::I64, &integers),
        _ => unsupported("of strings, or sparse"),
    }
}

fn range(op: &mut Op<'_>) -> Result<Tensor> {
    let (element, mut numbers) = (op.input(0)?.element, [0.0; 3]);
    for (n, name) in ["start", "limit", "delta"].into_iter().enumerate() {
        let given = within(op.input(n)?, &[1])?;
        elementwise::check_narrow(op, &given)?;
        numbers[n] = if element.is_float() {
            op.known::<f32>(&given, Element::F32, name)?[0].into()
        } else {
            op.count(name, n)? as f64
        };
    }
    let [start, limit, delta] = numbers;
    ensure!(delta != 0.0, "its `delta` cannot be 0");
    let len = if element.is_float() {
        f64::from((limit as f32 - start as f32) / delta as f32)
    } else {
        (limit - start) / delta
    };
    op.map(element, &[len.ceil() as usize], &[], |at| {
        let step = if element.is_float() { at[0].to_f32() } else { at[0].clone() };
        step * number(element, delta) + number(element, start)
    })
}

fn reshape(op: &mut Op<'_>) -> Result<Tensor> {
    let (x, named, keeps_zero) = (op.input(0)?, op.required("shape", 1)?, op.flag("allowzero", false));
    let extent = |(axis, &extent): (usize, &i64)| match (extent, x.shape.get(axis)) {
        (0, Some(&own)) if !keeps_zero => Ok(own),
        (-1, _) => Ok(1),
        _ => size(extent, "extent"),
    };
    let mut shape = named.iter().enumerate().map(extent).collect::<Result<Vec<_>>>()?;
    if let Some(open) = named.iter().position(|&extent| extent == -1) {
        shape[open] = x.len() / product(&shape).max(1);
    }
    op.reshape(&x, &shape)
}

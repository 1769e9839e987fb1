//! Works out the conversions and reshapes of constants at import, so that their results are constants too.

use std::rc::Rc;

use kernlet_core::ElementType;
use kernlet_ops::int8::{Builder, Quantisation};

use super::{Kind, Layers};
use crate::fault::{Result, require};
use crate::file::Operator;
use crate::tensor::{Data, Tensor, product};

/// As much as a model's weights may take. Many operators can share one buffer, so the file's size is no bound.
const MAX_BYTES: usize = 256 << 20;

/// Takes those operators out of the list.
pub(super) fn constants(layers: &mut Layers<'_>) -> crate::error::Result<()> {
    let mut spare = MAX_BYTES;
    for operator in std::mem::take(&mut layers.operators) {
        match fold(layers, &operator, &mut spare).map_err(|fault| fault.at(operator.place()))? {
            Some(constant) => _ = layers.folded.insert(constant.number, constant),
            None => layers.operators.push(operator),
        }
    }
    Ok(())
}

/// The operator's result, if that is a constant. What is not supported is left for the check that lists it all.
fn fold<'a>(layers: &Layers<'a>, operator: &Operator<'_>, spare: &mut usize) -> Result<Option<Tensor<'a>>> {
    let (Some(kind @ (Kind::Quantise | Kind::Dequantise | Kind::Reshape)), &[Some(x)], &[y]) =
        (Kind::of(operator), &operator.inputs[..], &operator.outputs[..])
    else {
        return Ok(None);
    };
    let (x, y) = (layers.tensor(x)?, layers.tensor(y)?);
    let from_float = x.edge_type().map(|element| element == ElementType::F32);
    let to_float = y.edge_type().map(|element| element == ElementType::F32);
    let supported = match kind {
        Kind::Reshape => x.element == y.element,
        Kind::Quantise => from_float.is_some() && to_float == Some(false),
        _ => from_float == Some(false) && to_float == Some(true),
    };
    if !supported
        || x.data.is_empty()
        || x.sparsity.is_some()
        || x.variable
        || layers.main.inputs.contains(&x.number)
    {
        return Ok(None);
    }
    let (old_shape, shape) = (x.shape()?, y.shape_for(&x.shape()?)?);
    require(product(&shape) == product(&old_shape), "the result must have as many elements as the input")?;
    let shape = shape.into_iter().map(|extent| extent.try_into().unwrap_or(i32::MAX)).collect();
    if kind == Kind::Reshape {
        return Ok(Some(Tensor { shape, data: x.data, ..y }));
    }
    let (from, to) = (x.element()?, y.element()?);
    x.check_len(from.size())?;
    let bytes = (x.data.len() / from.size()).saturating_mul(to.size());
    require(bytes <= *spare, "a model's converted constants must take at most 256 MiB")?;
    *spare -= bytes;
    let y = Tensor { shape, ..y };
    let (old, new) = (Channels::of(&x)?, Channels::of(&y)?);
    let mut data = Vec::with_capacity(bytes);
    for (at, element) in x.data.chunks(from.size()).enumerate() {
        Builder::convert_element(element, (from, old.at(at)), (to, new.at(at)), &mut data)?;
    }
    Ok(Some(Tensor { data: Data::Folded(Rc::from(data)), ..y }))
}

/// The quantisation of each element of a tensor, which may have one for each step along an axis.
struct Channels {
    each: Vec<Quantisation>,
    /// The elements from one step to the next.
    stride: usize,
}

impl Channels {
    fn of(tensor: &Tensor<'_>) -> Result<Self> {
        if tensor.scales.len() <= 1 || tensor.element()? == ElementType::F32 {
            return Ok(Self { each: vec![tensor.quantisation(0)?], stride: 1 });
        }
        let shape = tensor.shape()?;
        let inner =
            shape.get(tensor.axis as usize..).and_then(|axes| axes.strip_prefix(&[tensor.scales.len()]));
        require(inner.is_some(), "a tensor must have one scale, or one for each step along its axis")?;
        let each =
            (0..tensor.scales.len()).map(|channel| tensor.quantisation(channel)).collect::<Result<_>>()?;
        Ok(Self { each, stride: product(inner.unwrap_or_default()).max(1) })
    }

    fn at(&self, index: usize) -> Quantisation {
        self.each[index / self.stride % self.each.len()]
    }
}

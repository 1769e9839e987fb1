//! A model's tensors, as the graph holds them.
//!
//! A tensor keeps ONNX's axes, and knows in which order they are stored. A transpose only changes that order, and each operator
//! keeps the order of its input. So a channels-first model runs channels-last from its first convolution on.

use std::rc::Rc;

use kernlet_graph::{Element, Expr, Graph, Reduction, Value};

use crate::error::{Result, ensure, unsupported};

const MAX_AXES: usize = 16;
/// What a small file may unfold to, as its constants are computed from one another.
const SPARE_BYTES: usize = 256 << 20;
/// Weights are widened and laid out again, so they may take so many times their bytes in the file.
const GROWTH: usize = 12;
const MAX_NODES: usize = 1 << 18;

#[derive(Clone)]
pub(crate) struct Tensor {
    pub element: Element,
    pub shape: Vec<usize>,
    /// Its axes as they are stored, from the outermost.
    pub order: Vec<usize>,
    /// It lacks the axes of 1. An empty tensor has none.
    value: Option<Value>,
    /// What it was dequantised from, so that a product can multiply those integers.
    pub levels: Option<Rc<Levels>>,
}

/// `(x - zero) × scale`, where the last two broadcast.
pub(crate) struct Levels {
    pub x: Tensor,
    pub scale: Tensor,
    pub zero: Tensor,
}

pub(crate) fn product(shape: &[usize]) -> usize {
    shape.iter().fold(1, |count, &extent| count.saturating_mul(extent))
}

pub(crate) fn plain_order(rank: usize) -> Vec<usize> {
    (0..rank).collect()
}

/// A number, in the type that an element is read as.
pub(crate) fn number(element: Element, number: f64) -> Expr {
    match element {
        Element::Bool => (number != 0.0).into(),
        Element::U32 => (number as u32).into(),
        Element::F16 | Element::F32 => (number as f32).into(),
        _ => (number as i32).into(),
    }
}

/// The same coordinates, with another on one axis.
pub(crate) fn moved(at: &[Expr], axis: usize, to: impl Into<Expr>) -> Vec<Expr> {
    [&at[..axis], &[to.into()], &at[axis + 1..]].concat()
}

impl Tensor {
    /// `value` has its elements in this order of its axes.
    pub(crate) fn of(value: Value, shape: &[usize], order: Vec<usize>) -> Result<Self> {
        let mut tensor = Self::empty(value.element(), shape, order)?;
        tensor.value = Some(value.reshape(&tensor.wide_axes().map(|axis| shape[axis]).collect::<Vec<_>>())?);
        Ok(tensor)
    }

    pub(crate) fn empty(element: Element, shape: &[usize], order: Vec<usize>) -> Result<Self> {
        ensure!(shape.len() <= MAX_AXES, "a tensor has {} axes, but the limit is {MAX_AXES}", shape.len());
        ensure!(
            shape.iter().all(|&extent| i32::try_from(extent).is_ok()),
            "the shape {shape:?} is too large"
        );
        Ok(Self { element, shape: shape.into(), order, value: None, levels: None })
    }

    pub(crate) fn rank(&self) -> usize {
        self.shape.len()
    }

    pub(crate) fn len(&self) -> usize {
        product(&self.shape)
    }

    /// The axes that are not 1, as they are stored.
    fn wide_axes(&self) -> impl Iterator<Item = usize> {
        self.order.iter().copied().filter(|&axis| self.shape[axis] != 1)
    }

    /// The element at these coordinates, which are clamped. It broadcasts.
    pub(crate) fn at(&self, at: &[Expr]) -> Expr {
        let coordinate = |axis: usize| at.get((axis + at.len()).checked_sub(self.rank())?);
        self.value.map_or_else(
            || number(self.element, 0.0),
            |value| value.at(&self.wide_axes().filter_map(coordinate).collect::<Vec<_>>()),
        )
    }

    /// Reduces `term` over the places that differ from `at` only on these axes.
    pub(crate) fn reduce(
        &self,
        how: Reduction,
        axes: &[usize],
        at: &[Expr],
        term: impl FnOnce(&[Expr]) -> Expr,
    ) -> Expr {
        let axes: Vec<_> = self.wide_axes().filter(|axis| axes.contains(axis)).collect();
        Expr::reduce(how, &axes.iter().map(|&axis| self.shape[axis]).collect::<Vec<_>>(), |along| {
            term(&axes.iter().zip(along).fold(at.to_vec(), |at, (&axis, to)| moved(&at, axis, to)))
        })
    }

    /// Its axis `n` is this one's axis `axes[n]`.
    pub(crate) fn transposed(&self, axes: &[usize]) -> Self {
        let place = |axis: &usize| axes.iter().position(|other| other == axis);
        let (shape, order) = (
            axes.iter().map(|&axis| self.shape[axis]).collect(),
            self.order.iter().filter_map(place).collect(),
        );
        let levels = self.levels.as_deref().map(|Levels { x, scale, zero }| {
            Rc::new(Levels {
                x: x.transposed(axes),
                scale: scale.transposed(axes),
                zero: zero.transposed(axes),
            })
        });
        Self { shape, order, levels, ..*self }
    }

    /// The order in which its bytes already hold this shape, if they do: axes that merge must be stored together.
    fn order_for(&self, shape: &[usize]) -> Option<Vec<usize>> {
        let stored: Vec<_> = self.wide_axes().collect();
        let (mut old, mut places) = ((0..self.rank()).filter(|&axis| self.shape[axis] != 1), Vec::new());
        // What is left of the old axes that have been opened, and the place of the last of those.
        let (mut left, mut place) = (1usize, 0);
        for &extent in shape {
            while !left.is_multiple_of(extent) {
                let axis = old.next()?;
                let next = stored
                    .iter()
                    .position(|&other| other == axis)
                    .filter(|&next| left == 1 || next == place + 1)?;
                (left, place) = (left * self.shape[axis], next);
            }
            left /= extent;
            places.push(place);
        }
        let mut order = plain_order(shape.len());
        order.sort_by_key(|&axis| places[axis]);
        Some(order)
    }
}

/// The graph that is being made, and how much more it may take.
pub(crate) struct Builder {
    pub graph: Graph,
    spare_bytes: usize,
    nodes: usize,
}

impl Builder {
    pub(crate) fn new() -> Self {
        Self { graph: Graph::new(), spare_bytes: SPARE_BYTES, nodes: 0 }
    }

    /// Allows for so many bytes of a file.
    pub(crate) fn allow(&mut self, bytes: usize) {
        self.spare_bytes = self.spare_bytes.saturating_add(bytes.saturating_mul(GROWTH));
    }

    /// Counts one node, with so many bytes of constants.
    pub(crate) fn spend(&mut self, bytes: usize) -> Result<()> {
        ensure!(
            bytes <= self.spare_bytes,
            "a model's constants must take at most 256 MiB more than {GROWTH} times its files"
        );
        ensure!(self.nodes < MAX_NODES, "a model may unfold to at most {MAX_NODES} operators and tensors");
        (self.spare_bytes, self.nodes) = (self.spare_bytes - bytes, self.nodes + 1);
        Ok(())
    }

    pub(crate) fn constant(&mut self, element: Element, shape: &[usize], bytes: &[u8]) -> Result<Tensor> {
        self.spend(bytes.len())?;
        let needed = product(shape).saturating_mul(element.size());
        ensure!(
            bytes.len() == needed,
            "a constant has {} bytes, but its shape {shape:?} needs {needed}",
            bytes.len()
        );
        if needed == 0 {
            return Tensor::empty(element, shape, plain_order(shape.len()));
        }
        Tensor::of(self.graph.constant(element, &[product(shape)], bytes)?, shape, plain_order(shape.len()))
    }

    pub(crate) fn list<T: bytemuck::Pod>(&mut self, element: Element, items: &[T]) -> Result<Tensor> {
        self.constant(element, &[items.len()], bytemuck::cast_slice(items))
    }

    /// A tensor with `element_at` of each place. It is stored in `order`, if that has as many axes.
    pub(crate) fn map(
        &mut self,
        element: Element,
        shape: &[usize],
        order: &[usize],
        element_at: impl FnOnce(&[Expr]) -> Expr,
    ) -> Result<Tensor> {
        let order = if order.len() == shape.len() { order.into() } else { plain_order(shape.len()) };
        let mut tensor = Tensor::empty(element, shape, order)?;
        if tensor.len() > 0 {
            let axes: Vec<_> = tensor.wide_axes().collect();
            let value = self.graph.map(
                element,
                &axes.iter().map(|&axis| shape[axis]).collect::<Vec<_>>(),
                |stored| {
                    let mut at = vec![Expr::from(0); shape.len()];
                    axes.iter().zip(stored).for_each(|(&axis, coordinate)| at[axis] = coordinate.clone());
                    element_at(&at)
                },
            )?;
            self.spend(self.graph.bytes(value).map_or(0, <[u8]>::len))?;
            tensor.value = Some(value);
        }
        Ok(tensor)
    }

    /// A map with the element, the shape and the order of `x`.
    pub(crate) fn like(&mut self, x: &Tensor, element_at: impl FnOnce(&[Expr]) -> Expr) -> Result<Tensor> {
        self.map(x.element, &x.shape, &x.order, element_at)
    }

    /// The same tensor, stored in this order.
    pub(crate) fn arranged(&mut self, x: &Tensor, order: &[usize]) -> Result<Tensor> {
        if x.wide_axes().eq(order.iter().copied().filter(|&axis| x.shape[axis] != 1)) {
            return Ok(Tensor { order: order.into(), ..x.clone() });
        }
        self.map(x.element, &x.shape, order, |at| x.at(at))
    }

    /// Its elements with the axes in this order, as a value of this shape.
    pub(crate) fn value(&mut self, x: &Tensor, order: &[usize], shape: &[usize]) -> Result<Value> {
        let Some(value) = self.arranged(x, order)?.value else { return unsupported("with no elements") };
        Ok(value.reshape(shape)?)
    }

    pub(crate) fn reshape(&mut self, x: &Tensor, shape: &[usize]) -> Result<Tensor> {
        ensure!(product(shape) == x.len(), "the shape {:?} cannot become {shape:?}", x.shape);
        let Some(value) = x.value else { return Tensor::empty(x.element, shape, plain_order(shape.len())) };
        match x.order_for(shape) {
            Some(order) => Tensor::of(value, shape, order),
            None => Tensor::of(
                self.value(x, &plain_order(x.rank()), &[x.len()])?,
                shape,
                plain_order(shape.len()),
            ),
        }
    }

    /// Its elements as they are stored, if they are known at import.
    pub(crate) fn bytes(&self, x: &Tensor) -> Option<&[u8]> {
        x.value.map_or(Some(&[]), |value| self.graph.bytes(value))
    }
}

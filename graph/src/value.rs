//! A tensor of a graph, as its user holds it.

use std::borrow::Borrow;

use crate::error::{Error, Result};
use crate::graph::NodeId;
use crate::{Element, Expr, Quantisation};

const MAX_RANK: usize = 6;
/// Indices and offsets are `i32` in the kernels.
const MAX_BYTES: usize = 1 << 30;

/// A tensor of a [`Graph`](crate::Graph). Its elements lie in row-major order.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Value {
    pub(crate) graph: u32,
    pub(crate) node: NodeId,
    element: Element,
    rank: usize,
    extents: [usize; MAX_RANK],
    quantisation: Quantisation,
}

impl Value {
    /// Gives the cause if no tensor may have this shape.
    pub(crate) fn new(graph: u32, node: NodeId, element: Element, shape: &[usize]) -> Result<Self, String> {
        if shape.len() > MAX_RANK {
            return Err(format!("a tensor has {} axes, but the limit is {MAX_RANK}", shape.len()));
        }
        if let Element::Fixed(bits @ 32..) = element {
            return Err(format!("a fixed-point element has {bits} fraction bits, but the limit is 31"));
        }
        let bytes = shape.iter().fold(element.size(), |bytes, &extent| bytes.saturating_mul(extent));
        if !(1..=MAX_BYTES).contains(&bytes) {
            return Err(format!(
                "a tensor of shape {shape:?} takes {bytes} bytes, but must take 1 to {MAX_BYTES}"
            ));
        }
        let extents = std::array::from_fn(|axis| shape.get(axis).copied().unwrap_or(1));
        Ok(Self { graph, node, element, rank: shape.len(), extents, quantisation: Quantisation::NONE })
    }

    /// What its elements are stored as.
    pub const fn element(&self) -> Element {
        self.element
    }

    /// Its extent along each axis. A scalar has no axes.
    pub fn shape(&self) -> &[usize] {
        &self.extents[..self.rank]
    }

    /// How many elements it has.
    #[expect(clippy::len_without_is_empty, reason = "no tensor is empty")]
    pub fn len(&self) -> usize {
        self.extents.iter().product()
    }

    /// The same bytes, as [`Element::raw`].
    pub(crate) const fn raw(self) -> Self {
        Self { element: self.element.raw(), ..self }
    }

    /// Its element and its shape, for an error.
    pub(crate) fn outline(&self) -> String {
        format!("{:?} {:?}", self.element, self.shape())
    }

    pub(crate) fn byte_len(&self) -> usize {
        self.len() * self.element.size()
    }

    /// What its integers stand for. The graph only passes this on to a program's inputs and outputs.
    pub const fn quantisation(&self) -> Quantisation {
        self.quantisation
    }

    /// The same elements, standing for other numbers.
    #[must_use]
    pub const fn with_quantisation(self, quantisation: Quantisation) -> Self {
        Self { quantisation, ..self }
    }

    /// The same elements in another shape. It takes no memory and no time.
    pub fn reshape(&self, shape: &[usize]) -> Result<Self> {
        let reshaped =
            Self::new(self.graph, self.node, self.element, shape).map_err(|why| Error::new("", why))?;
        if reshaped.len() != self.len() {
            return Err(Error::new("", format!("the shape {:?} cannot become {shape:?}", self.shape())));
        }
        Ok(reshaped.with_quantisation(self.quantisation))
    }

    /// The element at these `i32` coordinates, each clamped to its axis.
    ///
    /// The last coordinate goes to the last axis, and any that are left over at the start are ignored. So
    /// `x.at(at)` broadcasts `x` as NumPy does.
    pub fn at(&self, coordinates: &[impl Borrow<Expr>]) -> Expr {
        let leading = self.rank.saturating_sub(coordinates.len());
        if self.shape()[..leading].iter().any(|&extent| extent > 1) {
            let (shape, count) = (self.shape(), coordinates.len());
            return Expr::invalid(format!("a tensor of shape {shape:?} is read with {count} coordinates"));
        }
        let (mut index, mut stride) = (Expr::from(0), 1);
        for (&extent, coordinate) in self.shape().iter().rev().zip(coordinates.iter().rev()) {
            index = index + coordinate.borrow().clamp(0, extent - 1) * stride;
            stride *= extent;
        }
        Expr::load(*self, index)
    }

    /// The element at this place in row-major order, which is clamped to the tensor.
    pub fn at_index(&self, index: impl Into<Expr>) -> Expr {
        Expr::load(*self, index.into().clamp(0, self.len() - 1))
    }
}

//! Makes one step of a product and the maps that follow it.

use std::sync::Arc;

use kernlet_core::Features;

use super::tile::Tile;
use super::{Form, Gpu, GpuStep};
use crate::error::Result;
use crate::formula::{Builder, Formula, INDEX, Op};
use crate::graph::{Kind, NodeId};
use crate::passes::{self, Chains, MAX_ITERATIONS};
use crate::product::Product;
use crate::scalar::Binary;
use crate::{Convolution, Element, Expr, Graph, Reduction, Value};

/// A kernel holds an epilogue once for each sum of a tile, so a longer one is left to a step of its own.
const MAX_EPILOGUE_OPS: usize = 120;
/// With a longer stride, the places of a tile's spare pixels might not fit an `i32`.
const MAX_STRIDE: usize = 1 << 16;

/// What one step of the innermost loop multiplies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Inner {
    /// One channel of each pixel, by four weights.
    Scalars,
    /// Four channels, by sixteen.
    Quads,
    /// The same as words of four signed bytes, by the device's dot product. The filters have been packed for it.
    Dots,
    /// Four channels, each by its own weight.
    Depthwise,
    /// The same as a word of signed bytes. Each weight has a word of its own, which is zero but for its channel's byte.
    DepthwiseDots,
}

impl Inner {
    pub(crate) fn has_dots(self) -> bool {
        matches!(self, Self::Dots | Self::DepthwiseDots)
    }

    /// How much of a filter's depth it takes.
    pub(crate) fn depth(self) -> usize {
        if matches!(self, Self::Quads | Self::Dots) { 4 } else { 1 }
    }
}

/// A product's sizes. Each pair is for rows, then for columns.
#[derive(Debug)]
pub(crate) struct Shape {
    pub input: [usize; 2],
    pub channels: usize,
    pub taps: [usize; 2],
    pub depth: usize,
    /// The result has `lines` of `across` pixels, and each picture has `down` of those lines.
    pub lines: usize,
    pub down: usize,
    pub across: usize,
    pub results: usize,
    pub how: Convolution,
    pub is_float: bool,
}

impl Shape {
    fn of(Product { input, filters, how }: &Product, sums: &Value) -> Option<Self> {
        let (&[_, height, width, channels], &[rows, columns, depth, _], &[batch, down, across, results]) =
            (input.shape(), filters.shape(), sums.shape())
        else {
            return None;
        };
        let (is_float, taps) = (input.element().is_float(), [rows, columns]);
        let shape = Self {
            input: [height, width],
            channels,
            taps,
            depth,
            lines: batch * down,
            down,
            across,
            results,
            how: *how,
            is_float,
        };
        if taps == [1, 1] && how.stride == [1, 1] && !shape.has_padding() {
            // Its pixels have no neighbours, so they are all one line.
            let across = batch * down * across;
            return Some(Self { input: [1, across], lines: 1, down: 1, across, ..shape });
        }
        how.stride.iter().chain(&how.dilation).all(|&step| step <= MAX_STRIDE).then_some(shape)
    }

    /// The columns of the table of tiles.
    pub(crate) fn columns(&self) -> usize {
        self.results.div_ceil(4)
    }

    pub(crate) fn has_padding(&self) -> bool {
        self.how.padding != [[0; 2]; 2]
    }

    /// Gives `None` where four results that lie together do not read the same channels, or one each.
    fn inner(&self) -> Option<Inner> {
        let groups = self.channels / self.depth;
        if groups > 1 && self.depth == 1 && self.results == groups {
            return Some(Inner::Depthwise);
        }
        let is_shared = groups == 1 || (self.results / groups).is_multiple_of(4);
        is_shared.then_some(if self.depth.is_multiple_of(4) { Inner::Quads } else { Inner::Scalars })
    }
}

#[derive(Debug)]
pub(crate) struct Tiled {
    pub product: Product,
    /// The node that the epilogue loads in place of a sum. It is never stored.
    pub sums: NodeId,
    pub shape: Shape,
    pub inner: Inner,
    pub tile: Tile,
    /// Whether the epilogue may multiply in 64 bits.
    pub has_wide_products: bool,
}

pub(super) fn lower(
    graph: &mut Graph,
    chains: &mut Chains,
    (sums, mut product): (NodeId, Product),
    gpu: Gpu,
) -> Result<()> {
    let value = graph.nodes[sums].value;
    let Some((mut inner, shape)) =
        Shape::of(&product, &value).and_then(|shape| Some((shape.inner()?, shape)))
    else {
        return Ok(());
    };
    let is_signed = [product.input, product.filters].iter().all(|operand| operand.element() == Element::I8);
    let suits_dots =
        is_signed && product.how.filter_zero == 0 && i8::try_from(product.how.input_zero).is_ok();
    if gpu.features.contains(Features::DOT_PRODUCT) && suits_dots && graph.bytes(product.filters).is_some() {
        inner = match inner {
            Inner::Quads => Inner::Dots,
            Inner::Depthwise if shape.channels.is_multiple_of(4) => Inner::DepthwiseDots,
            other => other,
        };
    }
    let tile = Tile::choose(&shape, inner, gpu);
    if tile.iterations(&shape, inner) > MAX_ITERATIONS {
        return Ok(());
    }
    graph.set_label(&graph.nodes[sums].label.clone());
    let mut correction = None;
    if inner.has_dots() {
        correction = (product.how.input_zero != 0).then(|| zero_correction(graph, &product)).transpose()?;
        product.filters = packed(graph, product.filters, inner)?;
    }
    let last = take_epilogue(graph, chains, sums, &shape);
    let own = match &graph.nodes[last].kind {
        Kind::Map(formula) => formula.clone(),
        _ => graph.formula(&value, |at| value.at(at)).map_err(|why| graph.nodes[sums].error(why))?,
    };
    let formula = by_pixel_and_channel(&own, value, correction);
    let has_wide_products = gpu.unrolls && gpu.features.contains(Features::INT64);
    let form = Form::Product(Box::new(Tiled { product, sums, shape, inner, tile, has_wide_products }));
    graph.nodes[last].kind = Kind::Gpu(Arc::new(GpuStep { formula, form }));
    Ok(())
}

/// Fuses the maps that follow the sums into the last of them, which it returns.
fn take_epilogue(graph: &mut Graph, chains: &mut Chains, sums: NodeId, shape: &Shape) -> NodeId {
    let (mut last, mut ops) = (sums, 0);
    while let Some(link) = chains.link(graph, last, shape.results) {
        ops += link.formula.ops.len();
        // No two invocations may share a word.
        let is_whole = shape.results.is_multiple_of(link.element.lanes()) || shape.lines * shape.across == 1;
        if !is_whole || link.element == Element::I64 || ops > MAX_EPILOGUE_OPS {
            break;
        }
        if last == sums {
            passes::inherit(graph, sums, link.reader);
        } else if passes::fuse_into_readers(graph, last, &[link.reader].into()).is_empty() {
            break;
        }
        last = chains.mark_taken(&link);
    }
    // A pad or a slice of a residual becomes index arithmetic.
    for operand in graph.nodes[last].operands() {
        if matches!(&graph.nodes[operand].kind, Kind::Map(formula) if passes::is_movement(formula)) {
            passes::fuse_into_readers(graph, operand, &[last].into());
        }
    }
    last
}

/// The same epilogue for a pixel and a channel, so that what depends only on the channel is plainly the same for a
/// tile's pixels. `correction` is added to each channel's sums.
fn by_pixel_and_channel(epilogue: &Formula, sums: Value, correction: Option<Value>) -> Formula {
    let results = sums.shape()[3];
    let mut builder = Builder::new(sums.len() / results);
    let channel = builder.intern(Op::Counter(results as i32));
    let index = builder.add(Op::Sum(0, vec![(INDEX, results as i32), (channel, 1)]));
    let root = builder.splice(epilogue, (epilogue.root, index), |builder, _, op| match op {
        Op::Load(node, element, _) if node == sums.node => {
            let sum = builder.intern(Op::Load(node, element, INDEX));
            correction.map_or(sum, |correction| {
                let own = builder.add(Op::Load(correction.node, Element::I32, channel));
                builder.add(Op::Binary(Binary::Add, sum, own))
            })
        }
        op => builder.add(op),
    });
    builder.finish(root)
}

/// Filters of bytes as the words that `inner` takes.
fn packed(graph: &mut Graph, filters: Value, inner: Inner) -> Result<Value> {
    let results = filters.shape()[3];
    let filters = filters.reshape(&[filters.len() / results, results])?;
    if inner == Inner::DepthwiseDots {
        return graph.map(Element::I32, filters.shape(), |at| (filters.at(at) & 0xff) << ((&at[1] & 3) * 8));
    }
    graph.map(Element::I32, &[filters.shape()[0] / 4, results], |at| {
        let byte = |n: i32| (filters.at(&[&(&at[0] * 4 + n), &at[1]]) & 0xff) << (8 * n);
        byte(0) | byte(1) | byte(2) | byte(3)
    })
}

/// For each result, what subtracting the input's zero point from every term would have added to its sum.
fn zero_correction(graph: &mut Graph, Product { filters, how, .. }: &Product) -> Result<Value> {
    let results = filters.shape()[3];
    let filters = filters.reshape(&[filters.len() / results, results])?;
    graph.map(Element::I32, &[results], |at| {
        Expr::reduce(Reduction::Sum, &filters.shape()[..1], |row| filters.at(&[&row[0], &at[0]]))
            * -how.input_zero
    })
}

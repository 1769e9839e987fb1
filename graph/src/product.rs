//! Convolution. It stays a node of its own until a graph is lowered, so that a tuned kernel can take it.

use crate::error::Result;
use crate::graph::Kind;
use crate::scalar::Type;
use crate::{Element, Expr, Graph, Reduction, Value};

/// How [`Graph::convolve`] moves its filters. Each pair is for rows, then for columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Convolution {
    /// The step from one result's window to the next.
    pub stride: [usize; 2],
    /// The step from one tap to the next.
    pub dilation: [usize; 2],
    /// How far the windows may reach before the picture, and after it. Taps there add nothing.
    pub padding: [[usize; 2]; 2],
    /// What is subtracted from each integer of the input.
    pub input_zero: i32,
    /// What is subtracted from each integer of the filters.
    pub filter_zero: i32,
}

impl Default for Convolution {
    /// Steps of 1, with no padding and no zero points.
    fn default() -> Self {
        Self { stride: [1; 2], dilation: [1; 2], padding: [[0; 2]; 2], input_zero: 0, filter_zero: 0 }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Product {
    pub input: Value,
    pub filters: Value,
    pub how: Convolution,
}

impl Graph {
    /// Adds the sums of a convolution: `F32` if both operands are read as floats, and `I32` if both are read as `i32`.
    ///
    /// `input` is `[batch, height, width, channels]`, and so is the result. `filters` is `[rows, columns, depth,
    /// results]`. A depth below the input's channels splits both those and the results into groups, and a depth of 1 is
    /// a depthwise convolution. A matrix product is a convolution of one row and one column.
    ///
    /// A bias, an activation or a requantisation is a [map](Self::map) of the sums, and joins their kernel.
    pub fn convolve(&mut self, input: Value, filters: Value, how: &Convolution) -> Result<Value> {
        self.check_own(&input).and(self.check_own(&filters))?;
        let (&[batch, height, width, channels], &[rows, columns, depth, results]) =
            (input.shape(), filters.shape())
        else {
            let shapes = format!("{:?} and {:?}", input.shape(), filters.shape());
            return Err(self.error(format!("a convolution takes two tensors of 4 axes, not {shapes}")));
        };
        let element = match (input.element().ty(), filters.element().ty()) {
            (Type::F32, Type::F32) if (how.input_zero, how.filter_zero) == (0, 0) => Element::F32,
            (Type::F32, Type::F32) => return Err(self.error("floats have no zero point")),
            (Type::I32, Type::I32) => Element::I32,
            _ => {
                let (input, filters) = (input.element(), filters.element());
                return Err(self.error(format!("{input:?} cannot be convolved with {filters:?}")));
            }
        };
        if channels % depth != 0 || results % (channels / depth) != 0 {
            let sizes = format!("{channels} channels, a depth of {depth} and {results} results");
            return Err(self.error(format!("{sizes} do not make whole groups")));
        }
        let extent = |axis: usize, len: usize, taps: usize| {
            let [before, after] = how.padding[axis];
            let padded =
                len.checked_add(before)?.checked_add(after).filter(|&len| i32::try_from(len).is_ok())?;
            let reach = (taps - 1).checked_mul(how.dilation[axis]).filter(|_| how.dilation[axis] > 0)?;
            Some((padded - 1).checked_sub(reach)?.checked_div(how.stride[axis])? + 1)
        };
        let (Some(down), Some(across)) = (extent(0, height, rows), extent(1, width, columns)) else {
            let sizes = format!("{rows}×{columns} does not fit a picture of {height}×{width}");
            return Err(self.error(format!("a window of {sizes}, with {how:?}")));
        };
        let value = self.describe(element, &[batch, down, across, results])?;
        let mut as_floats = |x: Value| match x.element() {
            Element::Fixed(_) => self.map(Element::F32, x.shape(), |at| x.at(at)),
            _ => Ok(x),
        };
        let (input, filters) = (as_floats(input)?, as_floats(filters)?);
        let macs = value.len() as u64 * (rows * columns * depth) as u64;
        Ok(self.push(value, Kind::Product(Product { input, filters, how: *how }), macs))
    }
}

impl Product {
    /// The sum at these coordinates of the result, as a plain expression.
    pub(crate) fn expression(&self, at: &[Expr]) -> Expr {
        let Self { input, filters, how } = self;
        let (picture, taps) = (input.shape(), filters.shape());
        let results_per_group = taps[3] / (picture[3] / taps[2]);
        let first_channel = &at[3] / results_per_group * taps[2];
        let centred = |x: Expr, zero: i32| if zero == 0 { x } else { x - zero };
        Expr::reduce(Reduction::Sum, &taps[..2], |tap| {
            let [y, x] =
                [0, 1].map(|n| &at[1 + n] * how.stride[n] + &tap[n] * how.dilation[n] - how.padding[n][0]);
            let sum = Expr::reduce(Reduction::Sum, &taps[2..3], |depth| {
                centred(input.at(&[&at[0], &y, &x, &(&first_channel + &depth[0])]), how.input_zero)
                    * centred(filters.at(&[&tap[0], &tap[1], &depth[0], &at[3]]), how.filter_zero)
            });
            (y.ge(0) & y.lt(picture[1]) & x.ge(0) & x.lt(picture[2])).select(sum, 0)
        })
    }

    /// The bits of the sum at these coordinates, by plain loops.
    pub(crate) fn sum(&self, [input, filters]: [&[u8]; 2], [batch, down, across, result]: [usize; 4]) -> u32 {
        let (picture, taps, how) = (self.input.shape(), self.filters.shape(), &self.how);
        let first_channel = result / (taps[3] / (picture[3] / taps[2])) * taps[2];
        let (mut float, mut integer) = (0.0, 0i32);
        for tap in 0..taps[0] * taps[1] {
            let place = |n: usize, at: usize, tap: usize| {
                (at * how.stride[n] + tap * how.dilation[n])
                    .checked_sub(how.padding[n][0])
                    .filter(|&at| at < picture[1 + n])
            };
            let (Some(y), Some(x)) = (place(0, down, tap / taps[1]), place(1, across, tap % taps[1])) else {
                continue;
            };
            let pixel = ((batch * picture[1] + y) * picture[2] + x) * picture[3];
            for depth in 0..taps[2] {
                let a = self.input.element().load(input, pixel + first_channel + depth);
                let b = self.filters.element().load(filters, (tap * taps[2] + depth) * taps[3] + result);
                float += f64::from(f32::from_bits(a)) * f64::from(f32::from_bits(b));
                let (a, b) =
                    ((a as i32).wrapping_sub(how.input_zero), (b as i32).wrapping_sub(how.filter_zero));
                integer = integer.wrapping_add(a.wrapping_mul(b));
            }
        }
        if self.input.element().is_float() { (float as f32).to_bits() } else { integer as u32 }
    }
}

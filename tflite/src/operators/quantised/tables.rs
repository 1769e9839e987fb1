//! Functions of narrow integers, as tables that are worked out at import.

use kernlet_graph::{Element, Expr, Graph, Quantisation, Value};

use super::levels;
use crate::fault::Result;

/// A function of the elements of `from`. For 8 bits it becomes a table of `to`, and is one load.
pub(crate) fn tabulated<F: Fn(Expr) -> Expr>(
    graph: &mut Graph,
    (from, to): (Element, Element),
    function: F,
) -> Result<impl Fn(Expr) -> Expr + use<F>> {
    let least = *levels(from).start();
    let table =
        (from.size() == 1).then(|| graph.map(to, &[256], |at| function(&at[0] + least))).transpose()?;
    Ok(move |x: Expr| table.map_or_else(|| function(x.clone()), |table| table.at_index(&x - least)))
}

/// A function from int16 to int16, as 512 straight pieces.
#[derive(Clone, Copy)]
pub(crate) struct Interpolated(Value);

impl Interpolated {
    /// Each knot moves by half of the error in the middle of its piece. As in the references, all is in `f32`, and
    /// the zero point of `to` is not added.
    pub(crate) fn new(
        graph: &mut Graph,
        from: Quantisation,
        to: Quantisation,
        function: impl Fn(f32) -> f32,
    ) -> Result<Self> {
        let ends = |of: Quantisation| {
            [i16::MIN, i16::MAX].map(|end| of.scale * (i32::from(end) - of.zero_point) as f32)
        };
        let ([first, last], [least, most]) = (ends(from), ends(to));
        let (step, gain) = ((last - first) / 512.0, 65536.0 / (most - least));
        let level = |x: f32| function(x) * gain;
        let knot = |index: u16| {
            let [start, end] = [index, index + 1].map(|index| first + f32::from(index) * step);
            let here = level(start).round();
            let error = ((level(end) + here) / 2.0).round() - level(start + step / 2.0).round();
            here - (error / 2.0).round()
        };
        let knots: Vec<i16> =
            (0..512).map(knot).chain([level(last).round()]).map(|knot| knot as i16).collect();
        Ok(Self(graph.constant_from(&[513], &knots)?))
    }

    pub(crate) fn at(self, x: Expr) -> Expr {
        let [start, end] = [256, 257].map(|middle| self.0.at_index((&x >> 7) + middle));
        let narrow = |x: Expr| x << 16 >> 16;
        narrow(((narrow(end - &start) * (x & 127) + 64) >> 7) + start)
    }
}

/// The logistic function and the hyperbolic tangent of int16, which share one table.
///
/// Both take `x` in steps of `1 / (3 × 4096)`, and give steps of `1 / 32768`.
#[derive(Clone, Copy)]
pub(crate) struct Sigmoid(Value);

impl Sigmoid {
    /// The knots are 1/24 apart. Each moves by half of the error in the middle of its piece, and the last is full.
    pub(crate) fn new(graph: &mut Graph) -> Result<Self> {
        let curve = |steps: f64| 65536.0 / (1.0 + (-steps / 24.0).exp());
        let knot = |at: f64| curve(at) + (curve(at + 0.5) - curve(at).midpoint(curve(at + 1.0))) / 2.0;
        let knots: Vec<i32> =
            (0..255).map(|index| knot(index.into()).round() as i32).chain([0xffff]).collect();
        Ok(Self(graph.constant_from(&[256], &knots)?))
    }

    pub(crate) fn logistic(self, x: Expr) -> Expr {
        let above = self.interpolate(x.abs(), 9, 0x7fff << 10);
        (x.lt(0).select(-&above + ((1 << 25) - 1), above) + (1 << 9)) >> 10
    }

    pub(crate) fn tanh(self, x: Expr) -> Expr {
        let above = self.interpolate(x.abs(), 8, 0xffff << 8) - (1 << 23);
        (x.lt(0).select(-&above - 1, above) + (1 << 7)) >> 8
    }

    /// The low `bits` of `x` are between two knots, and the result has as many more.
    fn interpolate(self, x: Expr, bits: i32, beyond: i32) -> Expr {
        let piece = &x >> bits;
        let [start, end] = [0, 1].map(|next| self.0.at_index(&piece + next));
        piece.lt(255).select((&start << bits) + (end - start) * (x & ((1 << bits) - 1)), beyond)
    }
}

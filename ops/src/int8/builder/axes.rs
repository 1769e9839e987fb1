//! The ops that work along a tensor's axes: addition, mean, padding and softmax.

use std::vec::Vec;

use kernlet_core::{ElementType, Error, Result};

use super::arithmetic::{Multiplier, exponentials, multiplier};
use super::{Builder, Fused, NewLayer, Value, describe, signed};
use crate::int8::params::{AddParams, Scaling};
use crate::int8::parts::{ADD, MEAN, NOTHING, PAD, SOFTMAX, WEIGHTS};
use crate::int8::{Port, Quantisation};
use crate::launch::{extent, product, require};

const TOO_MANY: Error =
    Error::Operand("an op takes at most 4 axes, once neighbours that it treats alike are merged");

/// Up to four axes, the last first, with the bytes that a step along each takes in `N` tensors.
struct Walk<const N: usize> {
    extents: [u32; 4],
    strides: [[u32; 4]; N],
}

impl<const N: usize> Walk<N> {
    /// From each axis's extent and strides, the last first. Those that continue one another become one.
    fn new(axes: impl Iterator<Item = (usize, [usize; N])>) -> Result<Self> {
        let mut merged: Vec<(usize, [usize; N])> = Vec::new();
        for (extent, strides) in axes.filter(|axis| axis.0 > 1) {
            match merged.last_mut() {
                Some((inner, steps)) if steps.map(|step| step * *inner) == strides => *inner *= extent,
                _ => merged.push((extent, strides)),
            }
        }
        if merged.len() > 4 {
            return Err(TOO_MANY);
        }
        merged.resize(4, (1, [0; N]));
        Ok(Self {
            extents: core::array::from_fn(|axis| merged[axis].0 as u32),
            strides: core::array::from_fn(|n| core::array::from_fn(|axis| merged[axis].1[n] as u32)),
        })
    }
}

/// The extent and the stride of the axis that is `back` from the last. Where it broadcasts, the stride is 0.
fn from_last(port: &Port, back: usize) -> (usize, usize) {
    match port.shape().len().checked_sub(back + 1) {
        Some(axis) if port.extents[axis] > 1 => (port.extents[axis], product(&port.shape()[axis + 1..])),
        _ => (1, 0),
    }
}

impl Builder {
    /// The sum, with NumPy's broadcasting. Either operand may be a [constant](Self::constant).
    pub fn add(&mut self, a: Value, b: Value, fused: Fused, quantisation: Quantisation) -> Result<Value> {
        let ports = [signed(self.own(&a)?)?, signed(self.own(&b)?)?];
        let mut axes = Vec::new();
        for back in 0..usize::from(ports[0].rank.max(ports[1].rank)) {
            let [(left, a_stride), (right, b_stride)] = ports.map(|port| from_last(&port, back));
            if left != 1 && right != 1 {
                extent("an extent of the second operand", right, left)?;
            }
            axes.push((left.max(right), [a_stride, b_stride]));
        }
        let shape: Vec<_> = axes.iter().rev().map(|axis| axis.0).collect();
        let result = describe(ElementType::I8, &shape, quantisation)?;
        let Walk { extents, strides } = Walk::new(axes.into_iter())?;
        // Both are scaled to twice the larger step, with 20 bits below it.
        let common = 2.0 * f64::from(ports[0].quantisation.scale.max(ports[1].quantisation.scale));
        let scaling = |port: Port| {
            Scaling::new(f64::from(port.quantisation.scale) / common, port.quantisation.zero_point)
        };
        let factor = common / (f64::from(1 << 20) * f64::from(quantisation.scale));
        require(factor < 1.0, "a sum's scale must be above 2^-19 of its operands'")?;
        let [low, high] = fused.range(quantisation);
        let params = AddParams {
            extents,
            strides,
            len: result.elements() as u32,
            at: [a.at, b.at],
            operands: [scaling(ports[0])?, scaling(ports[1])?],
            result: Scaling::new(factor, quantisation.zero_point)?,
            low,
            high,
        };
        self.push(NewLayer::new("add", &ADD, ports.map(|port| port.slot), &params), result)
    }

    /// The mean over `axes`, whose extents become 1.
    pub fn mean(&mut self, x: Value, axes: &[usize], quantisation: Quantisation) -> Result<Value> {
        let x = self.operand(&x)?;
        let rank = x.shape().len();
        require(axes.iter().all(|&axis| axis < rank), "a mean's axis must be one of its input's")?;
        let shape: Vec<_> =
            (0..rank).map(|axis| if axes.contains(&axis) { 1 } else { x.extents[axis] }).collect();
        let result = describe(ElementType::I8, &shape, quantisation)?;
        let walk = |summed: bool| {
            let backs = (0..rank).filter(|back| axes.contains(&(rank - 1 - back)) == summed);
            Walk::new(backs.map(|back| from_last(&x, back)).map(|(extent, stride)| (extent, [stride])))
        };
        // Six axes make at most three runs of summed ones, which is what the kernel walks.
        let (kept, summed) = (walk(false)?, walk(true)?);
        let count = x.elements() / result.elements();
        let factor = f64::from(x.quantisation.scale) / f64::from(quantisation.scale);
        let Multiplier { mantissa, shift } = multiplier(factor)?.over(count);
        let bias = x.quantisation.zero_point.wrapping_mul(-(count as i32));
        let scalars = [result.elements() as i32, bias, mantissa, shift].map(|value| value as u32);
        let zero = [quantisation.zero_point as u32, 0, 0, 0];
        let params = [kept.extents, kept.strides[0], summed.extents, summed.strides[0], scalars, zero];
        self.push(NewLayer::new("mean", &MEAN, [x.slot, NOTHING], &params), result)
    }

    /// Puts so many of `value` before and after each axis. It keeps the quantisation.
    pub fn pad(&mut self, x: Value, padding: &[[usize; 2]], value: i8) -> Result<Value> {
        let x = self.operand(&x)?;
        extent("the number of axes that are padded", padding.len(), x.shape().len())?;
        let padded = |(&old, &[before, after]): (&usize, &[usize; 2])| {
            [old.saturating_add(before).saturating_add(after), before, old]
        };
        let axes: Vec<_> = x.shape().iter().zip(padding).map(padded).collect();
        let shape: Vec<_> = axes.iter().map(|axis| axis[0]).collect();
        let result = describe(ElementType::I8, &shape, x.quantisation)?;
        let mut merged: Vec<[usize; 3]> = Vec::new();
        for axis in axes.into_iter().rev().filter(|axis| axis[0] > 1) {
            match merged.last_mut() {
                Some(inner) if inner[0] == inner[2] => *inner = axis.map(|steps| steps * inner[0]),
                _ => merged.push(axis),
            }
        }
        if merged.len() > 4 {
            return Err(TOO_MANY);
        }
        merged.resize(4, [1, 0, 1]);
        let [extents, before, old] = [0, 1, 2].map(|part| [0, 1, 2, 3].map(|axis| merged[axis][part] as u32));
        let params = [extents, before, old, [result.elements() as u32, value as u32, 0, 0]];
        self.push(NewLayer::new("pad", &PAD, [x.slot, NOTHING], &params), result)
    }

    /// The softmax of `beta × x` along the last axis, in 256ths from -128.
    pub fn softmax(&mut self, x: Value, beta: f32) -> Result<Value> {
        let x = self.operand(&x)?;
        let result = describe(ElementType::I8, x.shape(), Quantisation::new(1.0 / 256.0, -128))?;
        let [_, powers] = exponentials(f64::from(beta) * f64::from(x.quantisation.scale))?;
        let table_at = self.store(256, powers)?;
        let row = x.shape().last().copied().unwrap_or(1);
        let params = [x.elements() as u32, row as u32, table_at];
        let group_bytes = row.next_multiple_of(4).saturating_mul(64);
        self.push(
            NewLayer { group_bytes, ..NewLayer::new("softmax", &SOFTMAX, [x.slot, WEIGHTS], &params) },
            result,
        )
    }
}

//! The ops that have filters, and how those are packed into quads of four output channels.

use std::vec::Vec;

use kernlet_core::{ElementType, Result};

use super::{Builder, Fused, MAX_WEIGHT_WORDS, NewLayer, TOO_HEAVY, Value, Window, describe, word};
use crate::int8::params::{HEAD_WORDS, Scaling, WindowParams};
use crate::int8::parts::{CONV, DEPTHWISE, Op, WEIGHTS};
use crate::int8::{Port, Quantisation};
use crate::launch::{axes, extent, product, require};

/// The weights of a layer, whose zero point is 0.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Filters<'a> {
    shape: &'a [usize],
    weights: &'a [i8],
    scales: &'a [f32],
    bias: Option<&'a [i32]>,
}

impl<'a> Filters<'a> {
    /// With one scale, or one for each output channel. The op says what the axes are.
    pub const fn new(shape: &'a [usize], weights: &'a [i8], scales: &'a [f32]) -> Self {
        Self { shape, weights, scales, bias: None }
    }

    /// Adds a bias for each output channel, in units of the input's scale times the channel's.
    pub const fn bias(self, bias: &'a [i32]) -> Self {
        Self { bias: Some(bias), ..self }
    }

    fn axes<const N: usize>(&self) -> Result<[usize; N]> {
        axes("the number of the filters' axes", self.shape)
    }

    fn check(&self, count: usize) -> Result<()> {
        extent("the number of weights", self.weights.len(), product(self.shape))?;
        require(!self.weights.is_empty(), "a filter is empty")?;
        if self.scales.len() != 1 {
            extent("the number of the filters' scales", self.scales.len(), count)?;
        }
        let sane = self.scales.iter().all(|scale| scale.is_finite() && *scale >= 0.0);
        require(sane, "a filter's scale must be finite and not negative")?;
        extent("the length of the bias", self.bias.map_or(count, <[i32]>::len), count)
    }

    /// The real value of one step of a channel's sum.
    fn step(&self, x: &Port, channel: usize) -> f64 {
        f64::from(x.quantisation.scale) * f64::from(self.scales[channel % self.scales.len()])
    }
}

/// A layer whose shapes have been checked.
struct Filtered<'a> {
    name: &'static str,
    op: &'static Op,
    x: Port,
    params: WindowParams,
    result: Port,
    bias: Option<&'a [i32]>,
    step: &'a dyn Fn(usize) -> f64,
    /// How many weights an output channel has, and each of them.
    len: usize,
    weight: &'a dyn Fn(usize, usize) -> i8,
}

impl Builder {
    /// Convolution with filters of `[count, height, width, channels]`.
    ///
    /// Filters with a fraction of the picture's channels work on it in groups, at the cost of whole ones.
    pub fn conv(
        &mut self,
        x: Value,
        filters: &Filters<'_>,
        window: Window,
        fused: Fused,
        quantisation: Quantisation,
    ) -> Result<Value> {
        let x = self.operand(&x)?;
        let [count, rows, columns, depth] = filters.axes()?;
        filters.check(count)?;
        let (params, result) = window.over(&x, [rows, columns], (count, fused, quantisation))?;
        let (channels, taps) = (x.extents[3], rows * columns);
        if !channels.is_multiple_of(depth) || !count.is_multiple_of(channels / depth) {
            extent("the filters' number of channels", depth, channels)?;
        }
        let in_group = count / (channels / depth);
        let weight = |filter: usize, k: usize| match k % channels {
            channel if channel / depth != filter / in_group => 0,
            channel => filters.weights[(filter * taps + k / channels) * depth + channel % depth],
        };
        let (step, len) = (|channel| filters.step(&x, channel), taps.saturating_mul(channels));
        let (name, op, bias) = ("conv", &CONV, filters.bias);
        self.filter(Filtered { name, op, x, params, result, bias, step: &step, len, weight: &weight })
    }

    /// Depthwise convolution with filters of `[1, height, width, channels × multiplier]`.
    pub fn depthwise_conv(
        &mut self,
        x: Value,
        filters: &Filters<'_>,
        window: Window,
        fused: Fused,
        quantisation: Quantisation,
    ) -> Result<Value> {
        let x = self.operand(&x)?;
        let [one, rows, columns, count] = filters.axes()?;
        extent("the first extent of depthwise filters", one, 1)?;
        filters.check(count)?;
        let (params, result) = window.over(&x, [rows, columns], (count, fused, quantisation))?;
        require(count.is_multiple_of(x.extents[3]), "depthwise filters must be a multiple of the channels")?;
        let weight = |channel: usize, tap: usize| filters.weights[tap * count + channel];
        let (step, len) = (|channel| filters.step(&x, channel), rows * columns);
        // On one channel it is a plain convolution, which sums four taps at a time.
        let op = if x.extents[3] == 1 { &CONV } else { &DEPTHWISE };
        let (name, bias) = ("depthwise conv", filters.bias);
        self.filter(Filtered { name, op, x, params, result, bias, step: &step, len, weight: &weight })
    }

    /// A fully connected layer with filters of `[count, k]`. It takes `x` as rows of `k`, and gives `[rows, count]`.
    pub fn fully_connected(
        &mut self,
        x: Value,
        filters: &Filters<'_>,
        fused: Fused,
        quantisation: Quantisation,
    ) -> Result<Value> {
        let x = self.operand(&x)?;
        let [count, len] = filters.axes()?;
        filters.check(count)?;
        require(x.elements().is_multiple_of(len), "a fully connected layer's input must be whole rows")?;
        let rows = x.elements() / len;
        let picture = describe(ElementType::I8, &[1, 1, rows, len], x.quantisation)?;
        let (params, _) = Window::VALID.over(&picture, [1, 1], (count, fused, quantisation))?;
        let result = describe(ElementType::I8, &[rows, count], quantisation)?;
        let step = |channel| filters.step(&x, channel);
        let weight = |filter: usize, k: usize| filters.weights[filter * len + k];
        let (name, op, bias) = ("fully connected", &CONV, filters.bias);
        self.filter(Filtered { name, op, x, params, result, bias, step: &step, len, weight: &weight })
    }

    fn filter(&mut self, layer: Filtered<'_>) -> Result<Value> {
        let Filtered { name, op, x, mut params, result, len, .. } = layer;
        let words = layer.quads()?;
        params.weights_at = self.store(words.len(), words)?;
        let depthwise = core::ptr::eq(op, &DEPTHWISE);
        let scratch = if depthwise { params.depthwise_scratch_words() } else { params.conv_scratch_words() };
        self.scratch_words = self.scratch_words.max(scratch);
        let macs = result.elements() as u64 * len as u64;
        self.push(NewLayer { macs, ..NewLayer::new(name, op, [x.slot, WEIGHTS], &params) }, result)
    }
}

impl Filtered<'_> {
    /// The weights as `conv.wgsl` or `depthwise.wgsl` reads them.
    fn quads(&self) -> Result<Vec<i32>> {
        let count = self.params.out_channels as usize;
        let depthwise = core::ptr::eq(self.op, &DEPTHWISE);
        let fits = self.len.saturating_add(HEAD_WORDS).saturating_mul(count.div_ceil(4)) <= MAX_WEIGHT_WORDS;
        require(fits, TOO_HEAVY)?;
        let mut words = Vec::new();
        for first in (0..count).step_by(4) {
            let mut head = [[0; 4]; 3];
            let mut filters = [(); 4].map(|()| Vec::new());
            for (lane, channel) in (first..count.min(first + 4)).enumerate() {
                filters[lane] = (0..self.len).map(|k| (self.weight)(channel, k)).collect();
                let total =
                    filters[lane].iter().fold(0i32, |total, &weight| total.wrapping_add(weight.into()));
                let bias = self.bias.map_or(0, |bias| bias[channel]);
                let scaling =
                    Scaling::new((self.step)(channel) / f64::from(self.result.quantisation.scale), 0)?;
                head[0][lane] = bias.wrapping_sub(total.wrapping_mul(self.params.in_zero));
                (head[1][lane], head[2][lane]) = (scaling.multiplier, scaling.shift);
            }
            words.extend(head.as_flattened());
            let weight = |lane: usize, k: usize| filters[lane].get(k).copied().unwrap_or(0);
            if depthwise {
                words.extend((0..self.len).map(|tap| word(&[0, 1, 2, 3].map(|lane| weight(lane, tap)))));
            } else {
                for k in (0..self.len).step_by(4) {
                    words.extend((0..4).map(|lane| word(&[0, 1, 2, 3].map(|n| weight(lane, k + n)))));
                }
            }
        }
        Ok(words)
    }
}

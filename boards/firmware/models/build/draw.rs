//! Draws a model's weights, scales and input from a seeded generator.

use fastrand::Rng;
use kernlet_core::{ElementType, Result};
use kernlet_ops::int8::{Builder, Filters, Fused, Quantisation, Value, Window};

/// The scale of every activation, so that the factor which requantises a channel is its filter's scale.
pub(crate) const SCALE: f32 = 1.0 / 16.0;

/// The ops that have filters.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Conv,
    Depthwise,
    FullyConnected,
}

/// What a layer's sums and scales are like.
#[derive(Clone, Copy)]
pub(crate) enum Sums {
    /// As in a trained model.
    Usual,
    /// Small, with factors from 1/8 to 2: shifts of either sign, and many halves to round.
    Small,
    /// Near an `i32`'s limits, where they may wrap, with factors from 0 to 2^20.
    Extreme,
}

/// A layer with filters.
#[derive(Clone, Copy)]
pub(crate) struct Filtered {
    pub(crate) kind: Kind,
    pub(crate) taps: [usize; 2],
    /// Of the result.
    pub(crate) channels: usize,
    pub(crate) window: Window,
    pub(crate) fused: Fused,
    pub(crate) sums: Sums,
}

/// A model in the making.
pub(crate) struct Draw {
    pub(crate) builder: Builder,
    pub(crate) random: Rng,
    pub(crate) input: Vec<u8>,
}

impl Draw {
    pub(crate) fn new(seed: u64) -> Self {
        Self { builder: Builder::new(), random: Rng::with_seed(seed), input: Vec::new() }
    }

    pub(crate) fn quantisation(&mut self) -> Quantisation {
        Quantisation::new(SCALE, self.random.i32(-60..60))
    }

    pub(crate) fn bytes(&mut self, len: usize) -> Vec<i8> {
        (0..len).map(|_| self.random.i8(..)).collect()
    }

    /// The model's input. For `Sums::Small`, its bytes are near its zero point.
    pub(crate) fn input(&mut self, shape: &[usize], sums: Sums) -> Result<Value> {
        let zero = [-128, 127, self.random.i8(..), self.random.i8(-20..20)][self.random.usize(..4)];
        let near = |byte: i8| if matches!(sums, Sums::Small) { zero.saturating_add(byte % 12) } else { byte };
        self.input = self.bytes(shape.iter().product()).into_iter().map(|byte| near(byte) as u8).collect();
        self.builder.input(ElementType::I8, shape, Quantisation::new(SCALE, zero.into()))
    }

    pub(crate) fn filter(&mut self, x: Value, layer: Filtered) -> Result<Value> {
        let Filtered { kind, taps: [rows, columns], channels, window, fused, sums } = layer;
        let depth = x.port().shape().last().copied().unwrap_or(1);
        let shape = match kind {
            Kind::Conv => vec![channels, rows, columns, depth],
            Kind::Depthwise => vec![1, rows, columns, channels],
            Kind::FullyConnected => vec![channels, depth],
        };
        let mut weights = self.bytes(shape.iter().product());
        if matches!(sums, Sums::Small) {
            weights.iter_mut().for_each(|weight| *weight %= 3);
        }
        let len = weights.len() / channels;
        let (bias, scales): (Vec<_>, Vec<_>) = (0..channels).map(|_| self.channel(sums, len)).unzip();
        let (filters, result) = (Filters::new(&shape, &weights, &scales).bias(&bias), self.quantisation());
        match kind {
            Kind::Conv => self.builder.conv(x, &filters, window, fused, result),
            Kind::Depthwise => self.builder.depthwise_conv(x, &filters, window, fused, result),
            Kind::FullyConnected => self.builder.fully_connected(x, &filters, fused, result),
        }
    }

    /// The bias and the scale of a channel that sums `len` products.
    fn channel(&mut self, sums: Sums, len: usize) -> (i32, f32) {
        let random = &mut self.random;
        let fraction = if random.bool() { 1.0 } else { 1.0 + random.f32() };
        match sums {
            Sums::Usual => (random.i32(-5000..5000), fraction / (300.0 * (len as f32).sqrt())),
            Sums::Small => (random.i32(-20..20), fraction * 2f32.powi(random.i32(-3..1))),
            Sums::Extreme => {
                let bias = [i32::MAX, i32::MIN, 1 << 30, -1 << 30][random.usize(..4)];
                // A power of -40 makes a multiplier of 0.
                let power = [-40, -32, -31, -27, -25, -25, -24, -2, -1, 0, 20][random.usize(..11)];
                (bias.wrapping_add(random.i32(-999..999)), fraction * 2f32.powi(power))
            }
        }
    }
}

//! How a window moves over a picture, and the ops that need nothing more: pooling.

use kernlet_core::{ElementType, Result};

use super::{Builder, Fused, NewLayer, Value, describe};
use crate::int8::params::WindowParams;
use crate::int8::parts::{AVERAGE_POOL, MAX_POOL, NOTHING, Op};
use crate::int8::{Port, Quantisation};
use crate::launch::{axes, require};

/// The most pixels in a window's stride or reach along one axis.
const MAX_STEP: usize = 1 << 24;

/// How a window moves over a picture. Each pair is along the height, then along the width.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Window {
    padded: bool,
    stride: [usize; 2],
    dilation: [usize; 2],
}

impl Window {
    /// It stays inside the picture.
    pub const VALID: Self = Self { padded: false, stride: [1; 2], dilation: [1; 2] };
    /// The picture is padded, so that there is a window for each stride. Odd padding is larger at the end.
    pub const SAME: Self = Self { padded: true, ..Self::VALID };

    /// Sets the pixels from one window to the next; 1 by default.
    pub const fn stride(self, stride: [usize; 2]) -> Self {
        Self { stride, ..self }
    }

    /// Sets the pixels from one tap of a filter to the next; 1 by default.
    pub const fn dilation(self, dilation: [usize; 2]) -> Self {
        Self { dilation, ..self }
    }

    /// How many windows there are along `axis`, and the padding before the first.
    fn along(&self, axis: usize, pixels: usize, taps: usize) -> Result<(usize, usize)> {
        let (stride, dilation) = (self.stride[axis], self.dilation[axis]);
        let sane = [stride, taps.saturating_mul(dilation)].iter().all(|step| (1..=MAX_STEP).contains(step));
        require(sane, "a window's stride and its dilated size must be from 1 to 16,777,216")?;
        let reach = (taps - 1) * dilation + 1;
        require(self.padded || reach <= pixels, "a window that is not padded must fit in the picture")?;
        let windows = if self.padded { pixels } else { pixels + 1 - reach }.div_ceil(stride);
        Ok((windows, ((windows - 1) * stride + reach).saturating_sub(pixels) / 2))
    }

    /// The parameters, but for where the weights are, and the result of `taps` moving over `x`.
    pub(super) fn over(
        &self,
        x: &Port,
        taps: [usize; 2],
        (out_channels, fused, quantisation): (usize, Fused, Quantisation),
    ) -> Result<(WindowParams, Port)> {
        let [batch, height, width, channels] = axes("the number of a picture's axes", x.shape())?;
        let ((out_height, top), (out_width, left)) =
            (self.along(0, height, taps[0])?, self.along(1, width, taps[1])?);
        let result = describe(ElementType::I8, &[batch, out_height, out_width, out_channels], quantisation)?;
        let [low, high] = fused.range(quantisation);
        let params = WindowParams {
            height: height as u32,
            width: width as u32,
            channels: channels as u32,
            out_height: out_height as u32,
            out_width: out_width as u32,
            out_channels: out_channels as u32,
            rows: taps[0] as u32,
            columns: taps[1] as u32,
            stride_y: self.stride[0] as u32,
            stride_x: self.stride[1] as u32,
            dilation_y: self.dilation[0] as u32,
            dilation_x: self.dilation[1] as u32,
            top: top as u32,
            left: left as u32,
            pixels: (batch * out_height * out_width) as u32,
            in_zero: x.quantisation.zero_point,
            out_zero: quantisation.zero_point,
            low,
            high,
            weights_at: 0,
        };
        Ok((params, result))
    }
}

impl Builder {
    /// The mean of each window of `size`, leaving out the padding. It keeps the quantisation.
    pub fn average_pool(
        &mut self,
        x: Value,
        size: [usize; 2],
        window: Window,
        fused: Fused,
    ) -> Result<Value> {
        self.pool(("average pool", &AVERAGE_POOL), x, size, window, fused)
    }

    /// The greatest of each window of `size`. It keeps the quantisation.
    pub fn max_pool(&mut self, x: Value, size: [usize; 2], window: Window, fused: Fused) -> Result<Value> {
        self.pool(("max pool", &MAX_POOL), x, size, window, fused)
    }

    fn pool(
        &mut self,
        (name, op): (&'static str, &'static Op),
        x: Value,
        size: [usize; 2],
        window: Window,
        fused: Fused,
    ) -> Result<Value> {
        let x = self.operand(&x)?;
        require(window.dilation == [1; 2], "pooling has no dilation")?;
        let (params, result) = window.over(&x, size, (x.extents[3], fused, x.quantisation))?;
        self.push(NewLayer::new(name, op, [x.slot, NOTHING], &params), result)
    }
}

//! 2D convolution of pictures whose channels are their last axis.

use kernlet_core::backend::Backend;
use kernlet_core::{Device, Encoder, Kernel, Result, Tensor};

use crate::launch::{axes, extent, frees, groups, package, require, words};
use crate::long::{LongForm, load_long};
use crate::{Activation, Real};

/// How a [`Conv2d`] moves its window. Each pair is along the height, then along the width.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Conv2dOptions {
    /// Pixels from one window to the next; 1 by default.
    pub stride: [usize; 2],
    /// Pixels from one tap of a filter to the next; 1 by default.
    pub dilation: [usize; 2],
    /// Zeros on each side of the picture; none by default.
    pub padding: [usize; 2],
    /// Applied after the bias.
    pub activation: Activation,
}

impl Default for Conv2dOptions {
    fn default() -> Self {
        Self { stride: [1; 2], dilation: [1; 2], padding: [0; 2], activation: Activation::Identity }
    }
}

impl Conv2dOptions {
    /// How many windows of `taps` fit along `axis` of a picture.
    fn windows(&self, axis: usize, pixels: usize, taps: usize) -> Result<usize> {
        let padded = pixels.saturating_add(self.padding[axis].saturating_mul(2));
        require(padded <= i32::MAX as usize, "a padded picture's sides must be below 2^31")?;
        let reach = (taps - 1).saturating_mul(self.dilation[axis]);
        require(reach < padded, "a filter must fit in the padded picture")?;
        Ok((padded - reach - 1) / self.stride[axis] + 1)
    }
}

/// 2D convolution as neural networks mean it, with filters that are not flipped.
#[derive(Debug)]
pub struct Conv2d {
    kernel: Kernel,
    long: LongForm,
    options: Conv2dOptions,
}

impl Conv2d {
    /// Loads it with a stride of 1, and no padding or activation.
    pub fn load(device: &Device<impl Backend>) -> Result<Self> {
        Self::load_with(device, &Conv2dOptions::default())
    }

    /// Loads it with strides, dilation, padding or an activation.
    pub fn load_with(device: &Device<impl Backend>, options: &Conv2dOptions) -> Result<Self> {
        let moves = !options.stride.contains(&0) && !options.dilation.contains(&0);
        require(moves, "strides and dilations must be at least 1")?;
        let kernel = device.load(&package!(conv2d))?;
        Ok(Self { kernel, long: load_long!(device, conv2d_long, [kernel])?, options: *options })
    }

    /// `x` is `[batch, height, width, channels]`, `filters` is `[count, height, width, channels]`, `bias` is
    /// `[count]`, and `y` is `[batch, height, width, count]` with a pixel for each window.
    pub fn run<T: Real>(
        &self,
        encoder: &Encoder<'_, impl Backend>,
        x: Tensor<T>,
        filters: Tensor<T>,
        bias: Option<Tensor<T>>,
        y: Tensor<T>,
    ) -> Result<()> {
        let [batch, height, width, channels] = four(&x)?;
        let [count, rows, columns, depth] = four(&filters)?;
        let [out_batch, out_height, out_width, out_channels] = four(&y)?;
        require(![height, width, rows, columns, depth].contains(&0), "a picture or a filter is empty")?;
        extent("the filters' number of channels", depth, channels)?;
        extent("the length of the bias", bias.map_or(count, |bias| bias.len()), count)?;
        extent("the result's batch", out_batch, batch)?;
        extent("the result's height", out_height, self.options.windows(0, height, rows)?)?;
        extent("the result's width", out_width, self.options.windows(1, width, columns)?)?;
        extent("the result's number of channels", out_channels, count)?;
        if y.is_empty() {
            return Ok(());
        }
        let Conv2dOptions { stride, dilation, padding, activation } = self.options;
        let pixels = y.len() / count;
        #[rustfmt::skip]
        let params = words([
            width, height, columns, rows, out_width, out_height,
            stride[1], stride[0], dilation[1], dilation[0], padding[1], padding[0],
            pixels, channels, count, activation as usize, bias.is_some().into(), 0,
        ]);
        let args = (x, filters, bias.unwrap_or(filters), y, params);
        let (kernel, count) = match self.long.replacing(&[rows, columns, channels]) {
            Some(long) => (long, y.len()),
            None => (self.kernel, workgroups(pixels, count)),
        };
        encoder.run(kernel, args, groups(count))
    }
}

frees!(Conv2d: kernel; long);

/// An invocation makes four of a pixel's `results`.
pub(crate) fn workgroups(pixels: usize, results: usize) -> usize {
    (pixels * results.div_ceil(4)).div_ceil(64)
}

fn four<T: Real>(tensor: &Tensor<T>) -> Result<[usize; 4]> {
    axes("the number of axes of a convolution's tensor", tensor.shape())
}

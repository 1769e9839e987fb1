//! Camera frames: to grey, and to another size. Both work in integers, so every device gives the same bytes.

use kernlet_core::backend::Backend;
use kernlet_core::{Device, Encoder, Error, Kernel, Result, Tensor};

use crate::launch::{extent, frees, groups, package, require, words};
use crate::long::{LongForm, load_long};

/// The bytes that a workgroup of either kernel writes.
pub(crate) const GROUP_BYTES: usize = 256;

/// How a frame's bytes are laid out. Rows have no padding: `Device::write_pitched` drops it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Pixels {
    /// Red, green and blue for each pixel.
    Rgb,
    /// Y, U, Y, V for each two pixels, so the width is even.
    Yuyv,
    /// A plane of Y, then U and V for each square of four pixels.
    Nv12,
}

impl Pixels {
    /// The bytes in a frame of this size.
    pub const fn frame_len(self, width: usize, height: usize) -> usize {
        let pixels = width.saturating_mul(height);
        match self {
            Self::Rgb => pixels.saturating_mul(3),
            Self::Yuyv => pixels.saturating_mul(2),
            Self::Nv12 => {
                let squares = width.div_ceil(2).saturating_mul(height.div_ceil(2));
                pixels.saturating_add(squares.saturating_mul(2))
            }
        }
    }
}

/// Makes a frame grey: BT.601's luma of RGB, or the Y of the other layouts as it is.
#[derive(Debug)]
pub struct Grey {
    kernel: Kernel,
    pixels: Pixels,
}

impl Grey {
    /// Loads it for frames of one layout.
    pub fn load(device: &Device<impl Backend>, pixels: Pixels) -> Result<Self> {
        Ok(Self { kernel: device.load(&package!(grey))?, pixels })
    }

    /// `grey` is `[height, width]`, and `frame` has [`Pixels::frame_len`] bytes in any shape.
    pub fn run(
        &self,
        encoder: &Encoder<'_, impl Backend>,
        frame: Tensor<u8>,
        grey: Tensor<u8>,
    ) -> Result<()> {
        let (&[height, width] | &[height, width, 1]) = grey.shape() else {
            return Err(Error::Operand("a grey picture has the shape [height, width]"));
        };
        require(self.pixels != Pixels::Yuyv || width % 2 == 0, "a YUYV frame has an even width")?;
        extent("the frame's length in bytes", frame.len(), self.pixels.frame_len(width, height))?;
        if grey.is_empty() {
            return Ok(());
        }
        let pixel_bytes = match self.pixels {
            Pixels::Rgb => 3,
            Pixels::Yuyv => 2,
            Pixels::Nv12 => 1,
        };
        let params = words([grey.len().div_ceil(4), pixel_bytes]);
        encoder.run(self.kernel, (frame, grey, params), groups(grey.len().div_ceil(GROUP_BYTES)))
    }
}

frees!(Grey: kernel);

/// How [`Resize`] finds a pixel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Sampling {
    /// Between the four pixels round its centre.
    Bilinear,
    /// The mean of all the pixels that it touches, which does not alias when a picture shrinks a lot.
    Area,
}

/// Resizes a picture of bytes.
#[derive(Debug)]
pub struct Resize {
    kernel: Kernel,
    long: LongForm,
    sampling: Sampling,
}

impl Resize {
    /// Loads it for one way of sampling.
    pub fn load(device: &Device<impl Backend>, sampling: Sampling) -> Result<Self> {
        let kernel = device.load(&package!(resize))?;
        let long = match sampling {
            Sampling::Area => load_long!(device, resize_long, [kernel])?,
            Sampling::Bilinear => LongForm::default(),
        };
        Ok(Self { kernel, long, sampling })
    }

    /// Both are `[height, width]` or `[height, width, channels]`, with sides of 1 to 32,768 pixels.
    pub fn run(&self, encoder: &Encoder<'_, impl Backend>, from: Tensor<u8>, to: Tensor<u8>) -> Result<()> {
        let ([old_height, old_width, old_channels], [height, width, channels]) = (sides(&from)?, sides(&to)?);
        extent("the resized picture's number of channels", channels, old_channels)?;
        let area = self.sampling == Sampling::Area;
        // The kernel sums bytes in 32 bits.
        let (rows, columns) = (old_height / height + 2, old_width / width + 2);
        require(
            !area || rows * columns <= 1 << 24,
            "area sampling takes the mean of at most 16,777,216 pixels",
        )?;
        if to.is_empty() {
            return Ok(());
        }
        let params = words([old_width, old_height, width, height, channels, area.into()]);
        let (kernel, bytes) =
            self.long.replacing(&[4, rows, columns]).map_or((self.kernel, GROUP_BYTES), |long| (long, 4));
        encoder.run(kernel, (from, to, params), groups(to.len().div_ceil(bytes)))
    }
}

frees!(Resize: kernel; long);

fn sides(picture: &Tensor<u8>) -> Result<[usize; 3]> {
    let [height, width, channels] = match *picture.shape() {
        [height, width] => [height, width, 1],
        [height, width, channels] => [height, width, channels],
        _ => return Err(Error::Operand("a picture is [height, width] or [height, width, channels]")),
    };
    let fit = [height, width].iter().all(|side| (1..=1 << 15).contains(side));
    require(fit, "a picture's sides are from 1 to 32,768 pixels")?;
    Ok([height, width, channels])
}

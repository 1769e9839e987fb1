//! Reads a picture, and gives it a model's size and channels.

use anyhow::{Result, bail};
use image::imageops::{self, FilterType};
use image::{DynamicImage, GenericImageView, Rgb, RgbImage};

/// The most pixels that resizing may hold between its two passes, at 16 bytes each, before it swaps those.
const MAX_HALFWAY: u64 = 1 << 22;

/// An upright picture.
pub(crate) struct Picture(DynamicImage);

/// A picture as opaque colours of 8 bits a channel. It is no copy, since a picture may be large.
#[derive(Clone, Copy)]
struct View<'a> {
    picture: &'a DynamicImage,
    /// Adds 128 to each channel.
    signed: bool,
    transposed: bool,
}

impl GenericImageView for View<'_> {
    type Pixel = Rgb<u8>;

    fn dimensions(&self) -> (u32, u32) {
        let (width, height) = self.picture.dimensions();
        if self.transposed { (height, width) } else { (width, height) }
    }

    fn get_pixel(&self, x: u32, y: u32) -> Rgb<u8> {
        let (x, y) = if self.transposed { (y, x) } else { (x, y) };
        let [red, green, blue, alpha] = self.picture.get_pixel(x, y).0;
        // On white, as a viewer shows it: the colour of a clear pixel means nothing.
        let (alpha, sign) = (u32::from(alpha), u8::from(self.signed) << 7);
        let shown = |colour: u8| ((u32::from(colour) * alpha + 255 * (255 - alpha) + 127) / 255) as u8 ^ sign;
        Rgb([shown(red), shown(green), shown(blue)])
    }
}

/// The picture that a model takes.
#[derive(Clone, Copy)]
pub(super) struct Size {
    width: u32,
    height: u32,
    grey: bool,
    /// Whether each channel is a plane of its own, as in models from PyTorch.
    channels_first: bool,
}

impl Size {
    pub(super) fn sides(self) -> [usize; 2] {
        [self.width, self.height].map(|side| side as usize)
    }

    pub(super) fn channels(self) -> usize {
        if self.grey { 1 } else { 3 }
    }

    /// The channel of the input's element at `index`.
    pub(super) fn channel_at(self, index: usize) -> usize {
        let plane = self.width as usize * self.height as usize;
        if self.channels_first { index / plane } else { index % self.channels() }
    }
}

/// The picture that an input of this shape is.
pub(super) fn size_of(shape: &[usize]) -> Result<Size> {
    let (height @ 1.., width @ 1.., channels, channels_first) = (match *shape {
        [1, height, width, channels @ (1 | 3)] => (height, width, channels, false),
        [1, height, width] => (height, width, 1, false),
        [height, width, channels @ (1 | 3)] => (height, width, channels, false),
        [1, channels @ (1 | 3), height, width] | [channels @ 3, height, width] => {
            (height, width, channels, true)
        }
        _ => (0, 0, 0, false),
    }) else {
        bail!(
            "the model takes {shape:?}, but a picture is [1, height, width, 1 or 3], or has its channels first"
        )
    };
    Ok(Size { width: width as u32, height: height as u32, grey: channels == 1, channels_first })
}

impl Picture {
    pub(super) fn decode(file: &[u8]) -> Result<Self> {
        super::decode::decode(file).map(Self)
    }

    /// Its width and its height.
    pub(super) fn sides(&self) -> [usize; 2] {
        [self.0.width(), self.0.height()].map(|side| side as usize)
    }

    pub(super) fn to_rgb(&self) -> RgbImage {
        RgbImage::from_fn(self.0.width(), self.0.height(), |x, y| self.view().get_pixel(x, y))
    }

    fn view(&self) -> View<'_> {
        View { picture: &self.0, signed: false, transposed: false }
    }

    /// Whether it is a model's input, with each int8 value saved as a pixel, as TFLite Micro's `person.bmp` is.
    ///
    /// Zero then lies between 255 and 0, so smooth shades run across that seam and never from 127 to 128. The hard
    /// edges of a drawing cross the seam too, but most of a drawing is near black or white.
    pub(super) fn holds_int8(&self, size: Size) -> bool {
        if self.0.dimensions() != (size.width, size.height) {
            return false;
        }
        let bytes: Vec<u8> = self.view().pixels().flat_map(|(.., pixel)| pixel.0).collect();
        let rows = bytes.chunks_exact(size.width as usize * 3);
        let mut neighbours = rows.flat_map(|row| row.iter().zip(&row[3..]));
        let seams = neighbours.clone().filter(|&(a, b)| a.abs_diff(*b) >= 224).count();
        let shades = bytes.iter().filter(|byte| (32..224).contains(*byte)).count();
        seams >= size.height as usize
            && shades > bytes.len() / 2
            && !neighbours.any(|(a, b)| (a ^ b) >= 128 && a.abs_diff(*b) <= 32)
    }

    /// Its pixels, stretched to `size`, from 0 for black to 255 for white. If `signed`, it holds -128 to 127.
    pub(super) fn pixels(&self, size: Size, signed: bool) -> Vec<u8> {
        // Resizing changes the height first, which would make a very wide picture huge.
        let halfway = |side: u32, other: u32| u64::from(side) * u64::from(other);
        let transposed =
            halfway(self.0.width(), size.height) > halfway(self.0.height(), size.width).max(MAX_HALFWAY);
        let view = View { signed, transposed, ..self.view() };
        let picture = if transposed {
            let turned = imageops::resize(&view, size.height, size.width, FilterType::Triangle);
            RgbImage::from_fn(size.width, size.height, |x, y| turned[(y, x)])
        } else {
            imageops::resize(&view, size.width, size.height, FilterType::Triangle)
        };
        // BT.601's weights, as in the `Grey` op.
        let luma = |pixel: &Rgb<u8>| {
            let [red, green, blue] = pixel.0.map(u32::from);
            ((77 * red + 150 * green + 29 * blue + 128) >> 8) as u8
        };
        let plane = |channel: usize| picture.pixels().map(move |pixel| pixel[channel]);
        match size {
            Size { grey: true, .. } => picture.pixels().map(luma).collect(),
            Size { channels_first: true, .. } => (0..3).flat_map(plane).collect(),
            _ => picture.into_raw(),
        }
    }
}

//! Reads a picture, and gives it a model's size and channels.

use std::path::Path;

use anyhow::{Context, Result, bail};
use image::imageops::{self, FilterType};
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, Rgb, RgbImage};

/// An upright, opaque picture of 8 bits a channel.
pub(super) struct Picture(RgbImage);

/// The picture that a model takes.
#[derive(Clone, Copy)]
pub(super) struct Size {
    width: u32,
    height: u32,
    grey: bool,
}

/// Whether the file has a picture's extension.
pub(super) fn is_named(path: &Path) -> bool {
    ImageFormat::from_path(path).is_ok()
}

/// The picture that an input of this shape is.
pub(super) fn size_of(shape: &[usize]) -> Result<Size> {
    let (height, width, channels) = match *shape {
        [1, height, width, channels @ (1 | 3)] => (height, width, channels),
        [1, height, width] => (height, width, 1),
        [height, width, channels @ (1 | 3)] => (height, width, channels),
        _ => bail!("the model takes {shape:?}, but a picture is [1, height, width, 1 or 3]"),
    };
    Ok(Size { width: width as u32, height: height as u32, grey: channels == 1 })
}

impl Picture {
    pub(super) fn read(path: &Path) -> Result<Self> {
        let decoded =
            decode(path).with_context(|| format!("cannot read {} as PNG, JPEG or BMP", path.display()))?;
        let decoded = decoded.into_rgba8();
        Ok(Self(RgbImage::from_fn(decoded.width(), decoded.height(), |x, y| {
            let [red, green, blue, alpha] = decoded[(x, y)].0.map(u32::from);
            // On white, as a viewer shows it: the colour of a clear pixel means nothing.
            Rgb([red, green, blue].map(|colour| ((colour * alpha + 255 * (255 - alpha) + 127) / 255) as u8))
        })))
    }

    /// Whether it is a model's input, with each int8 value saved as a pixel, as TFLite Micro's `person.bmp` is.
    ///
    /// Zero then lies between 255 and 0, so smooth shades run across that seam and never from 127 to 128. The hard
    /// edges of a drawing cross the seam too, but most of a drawing is near black or white.
    pub(super) fn holds_int8(&self, size: Size) -> bool {
        if self.0.dimensions() != (size.width, size.height) {
            return false;
        }
        let rows = self.0.chunks_exact(size.width as usize * 3);
        let mut neighbours = rows.flat_map(|row| row.iter().zip(&row[3..]));
        let seams = neighbours.clone().filter(|&(a, b)| a.abs_diff(*b) >= 224).count();
        let shades = self.0.iter().filter(|byte| (32..224).contains(*byte)).count();
        seams >= size.height as usize
            && shades > self.0.len() / 2
            && !neighbours.any(|(a, b)| (a ^ b) >= 128 && a.abs_diff(*b) <= 32)
    }

    /// Its pixels, stretched to `size`, from 0 for black to 255 for white. If `signed`, it holds -128 to 127.
    pub(super) fn pixels(&self, size: Size, signed: bool) -> Vec<u8> {
        let mut picture = self.0.clone();
        if signed {
            picture.iter_mut().for_each(|byte| *byte ^= 0x80);
        }
        let picture = imageops::resize(&picture, size.width, size.height, FilterType::Triangle);
        // BT.601's weights, as in the `Grey` op.
        let luma = |pixel: &Rgb<u8>| {
            let [red, green, blue] = pixel.0.map(u32::from);
            ((77 * red + 150 * green + 29 * blue + 128) >> 8) as u8
        };
        if size.grey { picture.pixels().map(luma).collect() } else { picture.into_raw() }
    }
}

fn decode(path: &Path) -> image::ImageResult<DynamicImage> {
    let mut decoder = ImageReader::open(path)?.with_guessed_format()?.into_decoder()?;
    // A damaged header could otherwise ask for more memory than there is.
    image::Limits::default().reserve(decoder.total_bytes())?;
    let orientation = decoder.orientation()?;
    let mut decoded = DynamicImage::from_decoder(decoder)?;
    decoded.apply_orientation(orientation);
    Ok(decoded)
}

//! Makes textures of arrays and pictures, and pictures of textures.

use std::io::{self, Cursor, Write};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use image::{ColorType, ImageFormat};
use kernlet::package::TextureType;
use kernlet::{AddressMode, ElementType, Sampler, TextureFormat, f16};

use crate::array::{self, Array};
use crate::commands::infer::decode::decode;
use crate::parse::has_extension;

/// The data of a texture.
pub(crate) struct Texels {
    /// In the shape that it was given in, which may lack the axis of channels.
    pub array: Array,
    /// As a texture has it.
    pub shape: Vec<usize>,
    pub format: TextureFormat,
}

/// `B=nearest,repeat`: a filter, then one address mode for every axis or one for each.
pub(crate) fn sampler(text: &str) -> Result<(String, Sampler), String> {
    let (binding, value) = crate::parse::pair::<String>(text)?;
    let (mut sampler, mut modes) = (Sampler::LINEAR, Vec::new());
    for word in value.split(',') {
        match word.trim() {
            "linear" => sampler = Sampler::LINEAR,
            "nearest" => sampler = Sampler::NEAREST,
            "clamp" => modes.push(AddressMode::ClampToEdge),
            "repeat" => modes.push(AddressMode::Repeat),
            "mirror" => modes.push(AddressMode::MirrorRepeat),
            other => {
                return Err(format!("`{other}` is not one of linear, nearest, clamp, repeat and mirror"));
            }
        }
    }
    let mode = |axis: usize| modes.get(axis).or(modes.last()).copied().unwrap_or(AddressMode::ClampToEdge);
    Ok((binding, sampler.address([0, 1, 2].map(mode))))
}

/// `B=rgba8unorm-srgb`.
pub(crate) fn format(text: &str) -> Result<(String, TextureFormat), String> {
    let (binding, name) = crate::parse::pair::<String>(text)?;
    let format =
        TextureFormat::ALL.iter().find(|format| format.to_string().eq_ignore_ascii_case(name.trim()));
    Ok((binding, *format.ok_or_else(|| format!("`{name}` is no texture format, as `rgba8unorm` is"))?))
}

pub(crate) fn is_png(path: &Path) -> bool {
    has_extension(path, "png")
}

/// The value of a channel that stands for white.
fn white(format: TextureFormat) -> f64 {
    match format.element() {
        ElementType::F16 | ElementType::F32 => 1.0,
        ElementType::I8 => i8::MAX.into(),
        ElementType::I16 if format.sample_type() == ElementType::F32 => i16::MAX.into(),
        ElementType::U16 if format.sample_type() == ElementType::F32 => u16::MAX.into(),
        _ => u8::MAX.into(),
    }
}

/// Where red, green, blue and alpha lie in a texel.
fn order(format: TextureFormat) -> [usize; 4] {
    if matches!(format, TextureFormat::Bgra8Unorm | TextureFormat::Bgra8UnormSrgb) {
        [2, 1, 0, 3]
    } else {
        [0, 1, 2, 3]
    }
}

impl Texels {
    /// Reads an array or a picture. `asked` is the format that a flag or the kernel states.
    pub(crate) fn read(path: &Path, ty: TextureType, asked: Option<TextureFormat>) -> Result<Self> {
        let read = || {
            let file = std::fs::read(path)?;
            if Array::is_numpy(&file) {
                Self::of_array(Array::parse(file)?, ty, asked)
            } else {
                Self::of_picture(&file, ty, asked)
            }
        };
        read().with_context(|| format!("cannot read {}", path.display()))
    }

    /// Its type and its channels give the format, unless one is asked for.
    pub(crate) fn of_array(array: Array, ty: TextureType, asked: Option<TextureFormat>) -> Result<Self> {
        let mut shape: Vec<usize> = array.shape().iter().map(|&extent| extent as usize).collect();
        if shape.len() == usize::from(ty.axes) {
            shape.push(1);
        }
        let (channels, names) =
            (shape.last().copied().unwrap_or(0), &["layers", "height", "width"][3 - usize::from(ty.axes)..]);
        ensure!(
            shape.len() == names.len() + 1 && [1, 2, 4].contains(&channels),
            "the texture takes [{}, channels], with 1, 2 or 4 channels, but the shape is {:?}",
            names.join(", "),
            array.shape()
        );
        // NumPy's own types are wider than any texel.
        let element = match array.element().context("a texture holds plain numbers")? {
            ElementType::F64 => ElementType::F32,
            ElementType::I64 | ElementType::U64 => ty.sample_type,
            element => element,
        };
        let suits = |format: &TextureFormat| {
            (format.element(), format.channels(), format.sample_type()) == (element, channels, ty.sample_type)
        };
        let format = asked.or_else(|| TextureFormat::ALL.iter().copied().find(suits));
        let format = format.with_context(|| {
            format!("the texture has texels of {}, and no format of {element} gives those", ty.sample_type)
        })?;
        ensure!(
            format.channels() == channels,
            "the format {format} has {} channels, but the array has {channels}",
            format.channels()
        );
        let is_normalised = |element| {
            format.sample_type() == ElementType::F32
                && !matches!(element, ElementType::F16 | ElementType::F32)
        };
        ensure!(
            element == format.element() || !is_normalised(element) && !is_normalised(format.element()),
            "the format {format} takes an array of {}, but this one has {element}",
            format.element()
        );
        Ok(Self { array: array.convert(format.element(), false)?, shape, format })
    }

    /// A picture has four channels of 8 bits, unless another format is asked for.
    fn of_picture(file: &[u8], ty: TextureType, asked: Option<TextureFormat>) -> Result<Self> {
        let picture = decode(file)?.into_rgba32f();
        let format = asked.unwrap_or(match ty.sample_type {
            ElementType::F32 => TextureFormat::Rgba8Unorm,
            ElementType::U32 => TextureFormat::Rgba8Uint,
            _ => TextureFormat::Rgba16Sint,
        });
        let mut shape = vec![1, picture.height() as u64, picture.width() as u64, format.channels() as u64];
        let dropped: Vec<_> = shape.drain(..3 - usize::from(ty.axes)).collect();
        ensure!(
            dropped.iter().all(|&extent| extent == 1),
            "the texture has one row, but the picture has {}",
            picture.height()
        );
        let mut array = Array::zeros(format.element(), &shape)?;
        let values = picture
            .pixels()
            .flat_map(|pixel| order(format).map(|n| pixel[n]).into_iter().take(format.channels()));
        for (place, value) in array.bytes.chunks_exact_mut(format.element().size()).zip(values) {
            let bits = match format.element() {
                ElementType::F32 => value.to_bits(),
                ElementType::F16 => f16::from_f32(value).to_bits().into(),
                _ => (f64::from(value) * white(format)).round() as u32,
            };
            place.copy_from_slice(&bits.to_le_bytes()[..place.len()]);
        }
        Ok(Self { array, shape: shape.into_iter().map(|extent| extent as usize).collect(), format })
    }

    /// Whether it can be saved as a picture.
    pub(crate) fn check_picture(&self) -> Result<()> {
        match self.shape[..] {
            [layers, _, _, _] if layers > 1 => {
                bail!("it has {layers} layers, and a PNG holds one; save it as `.npy`")
            }
            _ => Ok(()),
        }
    }

    /// Writes a PNG of 8 bits a channel. One channel is grey, and two are red and green.
    pub(crate) fn write_png(&self, file: &mut dyn Write) -> io::Result<()> {
        let (format, width) = (self.format, self.shape[self.shape.len() - 2]);
        let (size, channels) = (format.element().size(), format.channels());
        let (colour, stored) =
            [(ColorType::L8, 1), (ColorType::Rgb8, 3), (ColorType::Rgba8, 4)][channels / 2];
        let level = |texel: &[u8], n: usize| {
            let value =
                texel.get(n * size..(n + 1) * size).map_or(0.0, |item| array::value(format.element(), item));
            (value / white(format) * 255.0).round() as u8
        };
        let texels = self.array.bytes.chunks_exact(size * channels);
        let pixels: Vec<u8> = texels
            .flat_map(|texel| order(format).map(|n| level(texel, n)).into_iter().take(stored))
            .collect();
        let (mut png, height) = (Cursor::new(Vec::new()), pixels.len() / stored / width);
        image::write_buffer_with_format(
            &mut png,
            &pixels,
            width as u32,
            height as u32,
            colour,
            ImageFormat::Png,
        )
        .map_err(io::Error::other)?;
        file.write_all(png.get_ref())
    }
}

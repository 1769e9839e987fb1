//! Where frames come from: a generated scene, a stream of raw frames, or a folder of pictures.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use image::imageops::{self, FilterType};
use image::{ImageFormat, ImageReader, RgbImage};
use kernlet::ops::Pixels;

/// The size and layout that every frame of a source has.
#[derive(Clone, Copy)]
pub(crate) struct Format {
    pub width: usize,
    pub height: usize,
    pub pixels: Pixels,
}

impl Format {
    pub(crate) fn frame_len(self) -> usize {
        self.pixels.frame_len(self.width, self.height)
    }
}

pub(crate) struct Frames {
    pub format: Format,
    source: Source,
}

enum Source {
    Scene,
    Stream(Box<dyn Read>),
    Folder(Vec<PathBuf>),
}

const SCENE_FRAMES: usize = 12;

impl Frames {
    /// A room that is empty until frame 3, when a bright square crosses it. The square stops at frame 8.
    pub(crate) fn scene() -> Self {
        Self { format: Format { width: 320, height: 240, pixels: Pixels::Rgb }, source: Source::Scene }
    }

    /// Frames with no header, one after another.
    pub(crate) fn stream(reader: impl Read + 'static, format: Format) -> Self {
        Self { format, source: Source::Stream(Box::new(reader)) }
    }

    /// The pictures in a folder, in the order of their names, at the size of the first.
    pub(crate) fn folder(folder: &Path) -> Result<Self> {
        let list = || folder.read_dir()?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>();
        let mut paths = list().with_context(|| format!("cannot list {}", folder.display()))?;
        paths.retain(|path| ImageFormat::from_path(path).is_ok());
        paths.sort();
        let first = paths.first().with_context(|| format!("{} holds no picture", folder.display()))?;
        let (width, height) = decode(first)?.dimensions();
        let format = Format { width: width as usize, height: height as usize, pixels: Pixels::Rgb };
        Ok(Self { format, source: Source::Folder(paths) })
    }

    /// Fills `frame` with the next one, whose number is `n`, or gives `false` at the end.
    pub(crate) fn read(&mut self, n: usize, frame: &mut [u8]) -> Result<bool> {
        let Format { width, height, .. } = self.format;
        match &mut self.source {
            Source::Scene if n < SCENE_FRAMES => draw(n, width, frame),
            Source::Scene => return Ok(false),
            Source::Stream(reader) => {
                let len = frame.len() as u64;
                let got = io::copy(&mut reader.take(len), &mut &mut *frame).context("cannot read a frame")?;
                ensure!(
                    got == len || got == 0,
                    "frame {n} ends after {got} of its {len} bytes: are the size and `--pixels` right?"
                );
                return Ok(got == len);
            }
            // The decoders allocate, so this is the one source that uses the heap for each frame.
            Source::Folder(paths) => {
                let Some(path) = paths.get(n) else { return Ok(false) };
                let picture =
                    imageops::resize(&decode(path)?, width as u32, height as u32, FilterType::Triangle);
                frame.copy_from_slice(&picture);
            }
        }
        Ok(true)
    }
}

fn draw(n: usize, width: usize, frame: &mut [u8]) {
    let left = 40 * (n.clamp(3, 8) - 2);
    let mut noise = fastrand::Rng::with_seed(n as u64);
    for (at, pixel) in frame.chunks_exact_mut(3).enumerate() {
        let (x, y) = (at % width, at / width);
        let on_square = n >= 3 && (left..left + 40).contains(&x) && (100..140).contains(&y);
        pixel.fill(if on_square { 230 } else { 40 + (y / 4) as u8 } + noise.u8(..16));
    }
}

fn decode(path: &Path) -> Result<RgbImage> {
    let read = || ImageReader::open(path)?.with_guessed_format()?.decode();
    let mut picture = read().with_context(|| format!("cannot read {}", path.display()))?.into_rgb8();
    if holds_int8(&picture) {
        picture.iter_mut().for_each(|byte| *byte ^= 0x80);
    }
    Ok(picture)
}

/// Whether a model's input was saved as this picture, as in TFLite Micro's `person.bmp`. Its smooth shades then
/// run from 255 on to 0, and never from 127 to 128.
fn holds_int8(picture: &RgbImage) -> bool {
    let rows = picture.chunks_exact(picture.width().max(1) as usize * 3);
    let pairs = rows.flat_map(|row| row.iter().zip(&row[3..]));
    let wraps = pairs.clone().filter(|&(a, b)| a.abs_diff(*b) >= 224).count();
    let crosses = pairs.into_iter().any(|(a, b)| (a ^ b) >= 128 && a.abs_diff(*b) <= 32);
    let shades = picture.iter().filter(|byte| (32..224).contains(*byte)).count();
    wraps >= 96 && !crosses && shades > picture.len() / 2
}

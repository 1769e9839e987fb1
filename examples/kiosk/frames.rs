//! Where frames come from: a generated scene, a stream of raw frames, or a folder of pictures.
#![allow(unsafe_code, reason = "lends the frame's memory to the device")]

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::ptr::NonNull;

use anyhow::{Context, Result, ensure};
use image::imageops::{self, FilterType};
use image::{ImageFormat, ImageReader, RgbImage};
use kernlet::graph::camera::{Frame, PixelFormat};
use kernlet::{DeviceError, Mapping};
use memmap2::MmapMut;

/// Something that fills buffers with frames.
pub(crate) trait Source {
    /// Gets ready, and gives the layout of its frames and its buffers. They are dropped before it is called again.
    fn connect(&mut self) -> Result<Connection>;

    /// Waits for the frame numbered `n`, and has `look` read the buffer that holds it.
    fn next(&mut self, n: usize, look: &mut dyn FnMut(usize) -> Result<(), DeviceError>) -> Result<Arrival>;
}

#[cfg_attr(
    not(all(target_os = "linux", target_pointer_width = "64")),
    allow(dead_code, reason = "only a camera can be absent")
)]
pub(crate) enum Connection {
    Ready(Frame, Vec<Mapping>),
    /// It is not there yet.
    Absent(io::Error),
}

#[cfg_attr(
    not(all(target_os = "linux", target_pointer_width = "64")),
    allow(dead_code, reason = "only a camera loses frames")
)]
pub(crate) enum Arrival {
    /// With what `look` gave.
    Seen(Result<(), DeviceError>),
    /// A frame came damaged, or with only this many bytes.
    Short(usize),
    /// The source must be connected again.
    Lost(io::Error),
    End,
}

/// A source that the processor fills one buffer for.
pub(crate) struct Frames {
    frame: Frame,
    origin: Origin,
    /// Whole pages, so that a GPU too can read it in place.
    buffer: MmapMut,
    /// The buffer holds a frame that no device has got through yet.
    is_unseen: bool,
}

enum Origin {
    Scene { repeats: bool },
    Stream(Box<dyn Read>),
    Folder(Vec<PathBuf>),
}

const SCENE_FRAMES: usize = 12;
/// No system's pages are larger.
const PAGE: usize = 64 << 10;

impl Frames {
    fn new(frame: Frame, origin: Origin) -> Result<Self> {
        let buffer = MmapMut::map_anon(frame.bytes().next_multiple_of(PAGE))
            .context("there is no memory for a frame")?;
        Ok(Self { frame, origin, buffer, is_unseen: false })
    }

    /// A room that is empty until frame 3, when a bright square crosses it. The square stops at frame 8.
    pub(crate) fn scene(repeats: bool) -> Result<Self> {
        Self::new(Frame::new(PixelFormat::Rgb, [320, 240]), Origin::Scene { repeats })
    }

    /// Frames with no header, one after another.
    pub(crate) fn stream(reader: impl Read + 'static, frame: Frame) -> Result<Self> {
        Self::new(frame, Origin::Stream(Box::new(reader)))
    }

    /// The pictures in a folder, in the order of their names, at the size of the first.
    pub(crate) fn folder(folder: &Path) -> Result<Self> {
        let list = || folder.read_dir()?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>();
        let mut paths = list().with_context(|| format!("cannot list {}", folder.display()))?;
        paths.retain(|path| ImageFormat::from_path(path).is_ok());
        paths.sort();
        let first = paths.first().with_context(|| format!("{} holds no picture", folder.display()))?;
        let (width, height) = decode(first)?.dimensions();
        Self::new(Frame::new(PixelFormat::Rgb, [width as usize, height as usize]), Origin::Folder(paths))
    }

    /// Fills the buffer with the frame numbered `n`, or gives `false` at the end.
    fn read(&mut self, n: usize) -> Result<bool> {
        let ([width, height], frame) = (self.frame.size, &mut self.buffer[..self.frame.bytes()]);
        match &mut self.origin {
            Origin::Scene { repeats } if *repeats || n < SCENE_FRAMES => draw(n % SCENE_FRAMES, width, frame),
            Origin::Scene { .. } => return Ok(false),
            Origin::Stream(reader) => {
                let len = frame.len() as u64;
                let got = io::copy(&mut reader.take(len), &mut &mut *frame).context("cannot read a frame")?;
                ensure!(
                    got == len || got == 0,
                    "frame {n} ends after {got} of its {len} bytes: are the size and `--pixels` right?"
                );
                return Ok(got == len);
            }
            // The decoders allocate, so this is the one source that uses the heap for each frame.
            Origin::Folder(paths) => {
                let Some(path) = paths.get(n) else { return Ok(false) };
                let picture =
                    imageops::resize(&decode(path)?, width as u32, height as u32, FilterType::Triangle);
                frame.copy_from_slice(&picture);
            }
        }
        Ok(true)
    }
}

impl Source for Frames {
    fn connect(&mut self) -> Result<Connection> {
        let words = NonNull::from_mut(bytemuck::cast_slice_mut(&mut self.buffer));
        // SAFETY: the buffer is written only between calls of `look`, and `watch` drops each device before its source.
        Ok(Connection::Ready(self.frame, vec![unsafe { Mapping::of_memory(words) }]))
    }

    fn next(&mut self, n: usize, look: &mut dyn FnMut(usize) -> Result<(), DeviceError>) -> Result<Arrival> {
        if !self.is_unseen && !self.read(n)? {
            return Ok(Arrival::End);
        }
        let outcome = look(0);
        self.is_unseen = outcome.is_err();
        Ok(Arrival::Seen(outcome))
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

//! Makes a model's input from a camera's frame, in one step.

mod affine;
mod frame;

pub use affine::Affine;
pub use frame::{Encoding, Frame, PixelFormat};

use kernlet_cpu::bilinear::Numbers;
use kernlet_cpu::recipe::Loop;
use kernlet_cpu::warp::{Sample, Warp};

use crate::host::NativeStep;
use crate::{Element, Expr, Graph, Quantisation, Result, Value};

/// The channels of a picture.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Channels {
    /// Red, green and blue.
    Rgb,
    /// Blue, green and red.
    Bgr,
    /// Their brightness, by the weights of the frame's encoding.
    Grey,
}

/// What a model takes. A level from 0 to 255 becomes `(level - mean) / deviation`, and is then quantised.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Picture {
    /// Its width and its height.
    pub size: [usize; 2],
    /// Its channels.
    pub channels: Channels,
    /// Whether its shape is `[1, channels, height, width]`, and not `[1, height, width, channels]`.
    pub is_planar: bool,
    /// A float, `I8`, `U8` or `I16`.
    pub element: Element,
    /// What its integers stand for. With none, they are the numbers themselves.
    pub quantisation: Quantisation,
    /// For each channel.
    pub mean: [f32; 3],
    /// For each channel.
    pub deviation: [f32; 3],
    /// For each channel, the level of a pixel whose centre lies outside the frame.
    pub border: [u8; 3],
}

impl Picture {
    /// RGB levels from 0 to 255, with a black border.
    pub fn new(element: Element, size: [usize; 2]) -> Self {
        let (channels, quantisation) = (Channels::Rgb, Quantisation::NONE);
        Self {
            size,
            channels,
            is_planar: false,
            element,
            quantisation,
            mean: [0.0; 3],
            deviation: [1.0; 3],
            border: [0; 3],
        }
    }

    /// What an input of a model takes, going by its shape and its element. Gives `None` if it is no picture.
    ///
    /// Black and white become the ends of an integer's range, or 0 and 1. Set `mean` and `deviation` for any other model.
    pub fn for_input(input: Value) -> Option<Self> {
        let (size, channels, is_planar) = match *input.shape() {
            [1, height, width, channels @ (1 | 3)] => ([width, height], channels, false),
            [1, channels @ (1 | 3), height, width] => ([width, height], channels, true),
            _ => return None,
        };
        let (element, quantisation) = (input.element(), input.quantisation());
        let (mean, deviation) = match element {
            Element::I8 | Element::U8 | Element::I16 => {
                let levels = element.interval();
                let gain = (levels.max - levels.min) as f32 / 255.0;
                (
                    (quantisation.zero_point as f32 - levels.min as f32) / gain,
                    (gain * quantisation.scale).recip(),
                )
            }
            _ => (0.0, 255.0),
        };
        let channels = if channels == 1 { Channels::Grey } else { Channels::Rgb };
        Some(Self {
            channels,
            is_planar,
            quantisation,
            mean: [mean; 3],
            deviation: [deviation; 3],
            ..Self::new(element, size)
        })
    }

    /// For each channel: its three factors and its constant, its border, and the gain and the offset that a level gets.
    fn table(&self, frame: &Frame) -> Vec<[f32; 7]> {
        let ([red, green, blue], luma) = (frame.colours(), frame.encoding.luma());
        let colours = match self.channels {
            Channels::Rgb => vec![red, green, blue],
            Channels::Bgr => vec![blue, green, red],
            Channels::Grey => {
                vec![std::array::from_fn(|n| red[n] * luma[0] + green[n] * luma[1] + blue[n] * luma[2])]
            }
        };
        let quantisation = if self.element.is_float() { Quantisation::NONE } else { self.quantisation };
        let (step, zero) = (quantisation.scale, quantisation.zero_point as f32);
        let row = |(n, colour): (usize, [f64; 4])| {
            let ([a, b, c, constant], gain) = (colour.map(|x| x as f32), (self.deviation[n] * step).recip());
            [a, b, c, constant, self.border[n].into(), gain, zero - self.mean[n] * gain]
        };
        colours.into_iter().enumerate().map(row).collect()
    }
}

/// Adds the picture that `map` takes from a frame, by bilinear interpolation.
///
/// `bytes` holds the frame as `U8`, and `map` the six floats of an [`Affine`]. Each may be an input, and so change from run
/// to run, or come from other nodes. A map that is not a number gives only the border.
pub fn picture(
    graph: &mut Graph,
    bytes: Value,
    frame: &Frame,
    map: Value,
    picture: &Picture,
) -> Result<Value> {
    graph.check_own(&bytes).and(graph.check_own(&map))?;
    if bytes.element() != Element::U8 || !map.element().is_float() || map.len() != 6 {
        let (bytes, len, map) = (bytes.element(), map.len(), map.element());
        return Err(
            graph.error(format!("a frame is U8 and its map is 6 floats, not {bytes:?} and {len} of {map:?}"))
        );
    }
    frame.check(bytes.len()).map_err(|why| graph.error(why))?;
    let levels = match picture.element {
        Element::I8 | Element::U8 | Element::I16 => Some(picture.element.interval()),
        element if element.is_float() => None,
        element => return Err(graph.error(format!("a picture cannot hold {element:?}"))),
    };
    let rows = picture.table(frame);
    if !rows.as_flattened().iter().all(|x| x.is_finite()) {
        return Err(
            graph.error("a picture's mean must be finite, and its deviation and its scale must not be 0")
        );
    }
    let ([width, height], channels) = (picture.size, rows.len());
    let (shape, axes) = if picture.is_planar {
        ([1, channels, height, width], [3, 2, 1])
    } else {
        ([1, height, width, channels], [2, 1, 3])
    };
    graph.describe(picture.element, &shape)?;
    let table = graph.constant_from(&[channels, 7], rows.as_flattened())?;
    let made = graph.map(picture.element, &shape, |at| {
        let [x, y, channel] = axes.map(|axis| &at[axis]);
        let [a, b, c, constant, border, gain, offset] =
            std::array::from_fn(|n| table.at(&[channel, &n.into()]));
        let point = mapped(map, [x, y]);
        let level = interpolate(frame.size, &point, |x, y| {
            let [first, second, third] = frame.samples().map(|Sample { start, pitch, step, shifts }| {
                let (column, row) = (x / (1 << shifts[0]), y / (1 << shifts[1]));
                bytes.at_index(row * pitch as i32 + column * step as i32 + start as i32).to_f32()
            });
            (first * &a + second * &b + third * &c + &constant).clamp(0, 255)
        });
        let number = is_inside(&point, frame.size).select(level, border) * gain + offset;
        levels.map_or(number.clone(), |levels| {
            number.round_ties_even().to_i32().clamp(levels.min as i32, levels.max as i32)
        })
    })?;
    let numbers = match picture.element {
        Element::F32 => Some(Numbers::F32),
        Element::I8 => Some(Numbers::I8),
        Element::U8 => Some(Numbers::U8),
        _ => None,
    };
    if let Some(numbers) = numbers.filter(|_| map.element() == Element::F32) {
        let warp = Warp {
            frame: frame.size.map(|side| side as u32),
            samples: frame.samples(),
            picture: picture.size.map(|side| side as u32),
            channels: channels as u32,
            is_planar: picture.is_planar.into(),
            numbers,
            table: std::array::from_fn(|n| rows[n % channels]),
        };
        let (arguments, operands) = (bytemuck::cast_slice(&[warp]).into(), vec![bytes.node, map.node]);
        let (scratch_bytes, cost) = (warp.scratch_bytes(), (width * height * 16) as u64);
        graph.offer_to_hosts(made, NativeStep { call: Loop::Warp, arguments, operands, scratch_bytes, cost });
    }
    Ok(made.with_quantisation(picture.quantisation))
}

/// Where the six floats of an [`Affine`] take the centre of a pixel.
pub(crate) fn mapped(map: Value, pixel: [&Expr; 2]) -> [Expr; 2] {
    let [x, y] = pixel.map(|n| n.to_f32() + 0.5);
    [0, 3].map(|row| map.at_index(row) * &x + (map.at_index(row + 1) * &y + map.at_index(row + 2)))
}

pub(crate) fn is_inside(point: &[Expr; 2], size: [usize; 2]) -> Expr {
    let [across, down] = [0, 1].map(|axis| point[axis].ge(0) & point[axis].lt(size[axis] as f32));
    across & down
}

/// The level at a point, from the four nearest pixels. Near an edge, the last pixel stands in for those beyond it.
pub(crate) fn interpolate(size: [usize; 2], point: &[Expr; 2], level: impl Fn(&Expr, &Expr) -> Expr) -> Expr {
    let [(columns, across), (rows, down)] = [0, 1].map(|axis| {
        let place = &point[axis] - 0.5;
        let before = place.floor();
        let first = before.to_i32().clamp(-1, size[axis] - 1);
        ([first.max(0), (first + 1).min(size[axis] - 1)], place - before)
    });
    let between = |[first, second]: [Expr; 2], part: &Expr| &first + (second - &first) * part;
    between(rows.map(|y| between(columns.each_ref().map(|x| level(x, &y)), &across)), &down)
}

//! Applies the stages: the usual ones to a tile's registers, and the others to a block that is still in the cache.
#![allow(unsafe_code, reason = "loads and stores through pointers")]

use core::ptr;

use kernlet_simd::{F32, Level, Simd, dispatch};

use super::operands::{Element, Rows};
use super::stage::{Operand, Operation, Stage};

/// Stages whose operands are large enough.
pub(super) struct Epilogue<'a> {
    stages: &'a [Stage],
    operands: &'a [&'a [f32]],
}

/// A rectangle of results.
#[derive(Clone, Copy)]
pub(super) struct Sums {
    pub(super) first: *mut f32,
    /// The step to the next pixel.
    pub(super) pitch: usize,
    pub(super) pixels: usize,
    pub(super) results: usize,
}

/// A stage's operand from some pixel and channel on. Channels from `channels` on read as 0.
#[derive(Clone, Copy)]
struct View {
    first: *const f32,
    pitch: usize,
    channels: usize,
}

impl View {
    const EMPTY: Self = Self { first: ptr::null(), pitch: 0, channels: 0 };

    #[inline(always)]
    fn from(self, pixel: usize, channel: usize) -> Self {
        let first = self.first.wrapping_add(pixel * self.pitch + channel);
        Self { first, channels: self.channels.saturating_sub(channel), ..self }
    }

    /// # Safety
    ///
    /// The operand has the pixel.
    #[inline(always)]
    unsafe fn read<S: Simd>(self, simd: S, pixel: usize, channel: usize) -> F32<S> {
        let Self { first, channels, .. } = self.from(pixel, channel);
        // SAFETY: the caller's promise, and no lane past the channels is read.
        unsafe {
            match channels {
                0 => F32::splat(simd, 0.0),
                _ if channels >= S::LANES => F32::read(simd, first),
                _ => f32::read_first(simd, first, channels),
            }
        }
    }
}

impl<'a> Epilogue<'a> {
    pub(super) fn new(
        stages: &'a [Stage],
        operands: &'a [&'a [f32]],
        pixels: usize,
        results: usize,
    ) -> Option<Self> {
        for stage in stages {
            let (index, len) = match stage.decode()?.1 {
                Operand::Number(_) => continue,
                Operand::Channels { index } => (index, results),
                Operand::Tensor { channels, .. } if channels as usize > results => return None,
                Operand::Tensor { index, channels } => (index, pixels * channels as usize),
            };
            operands.get(index as usize).filter(|operand| operand.len() >= len)?;
        }
        Some(Self { stages, operands })
    }

    fn view(&self, operand: Operand) -> View {
        let (index, pitch, channels) = match operand {
            Operand::Number(_) => return View::EMPTY,
            Operand::Channels { index } => (index, 0, self.operands[index as usize].len()),
            Operand::Tensor { index, channels } => (index, channels as usize, channels as usize),
        };
        View { first: self.operands[index as usize].as_ptr(), pitch, channels }
    }

    /// The first stages, as far as a tile can apply them if it `may`, and the rest.
    pub(super) fn split(&self, may: bool) -> (Fused, Self) {
        let (mut fused, mut stages, mut next) = (Fused::NOTHING, self.stages, if may { 0 } else { u8::MAX });
        while let Some((operation, operand)) = stages.first().and_then(|stage| stage.decode()) {
            let [low, high] = fused.range.unwrap_or([f32::NEG_INFINITY, f32::INFINITY]);
            match (operation, operand) {
                (Operation::Add, Operand::Tensor { .. } | Operand::Channels { .. }) if next == 0 => {
                    (fused.addend, next) = (self.view(operand), 1);
                }
                (Operation::Prelu, Operand::Number(slope)) if next <= 1 => {
                    (fused.slope, next) = (Some(slope), 2)
                }
                (Operation::Prelu, Operand::Channels { .. }) if next <= 1 => {
                    (fused.slope, fused.slopes, next) = (Some(0.0), self.view(operand), 2);
                }
                (Operation::Max, Operand::Number(low)) if next <= 2 => {
                    (fused.range, next) = (Some([low, high]), 3)
                }
                (Operation::Min, Operand::Number(high)) if next <= 3 => {
                    (fused.range, next) = (Some([low, high]), 4)
                }
                (Operation::HardSwish, _) if next <= 4 => (fused.hard_swish, next) = (true, 5),
                _ => break,
            }
            stages = &stages[1..];
        }
        (fused, Self { stages, operands: self.operands })
    }

    /// Applies the stages to `sums`, which start at this pixel and channel of the result.
    ///
    /// # Safety
    ///
    /// They lie within the result's shape, and are this thread's.
    #[inline]
    pub(super) unsafe fn apply(&self, level: Level, sums: Sums, pixel: usize, channel: usize) {
        for (operation, operand) in self.stages.iter().filter_map(|stage| stage.decode()) {
            let view = self.view(operand).from(pixel, channel);
            // SAFETY: the caller's promise, and the operands were checked against the result's shape.
            unsafe {
                match operand {
                    Operand::Number(number) => pass(level, operation, sums, Err(number)),
                    _ => pass(level, operation, sums, Ok(view)),
                }
            }
        }
    }
}

/// One stage, with an array or a number.
///
/// # Safety
///
/// As for [`Epilogue::apply`].
unsafe fn pass(level: Level, operation: Operation, mut sums: Sums, mut operand: Result<View, f32>) {
    // Whole rows are taken as one, so that few channels fill the lanes too.
    let is_dense = |view: View| view.pitch == sums.results && view.channels == sums.results;
    if sums.pitch == sums.results && operand.map_or(true, is_dense) {
        (sums.pixels, sums.results) = (1, sums.pixels * sums.results);
        operand = operand.map(|view| View { channels: sums.results, ..view });
    }
    // SAFETY: the caller's promise.
    dispatch!(level, simd => unsafe { pass_with(simd, operation, sums, operand) });
}

#[inline(always)]
unsafe fn pass_with<S: Simd>(simd: S, operation: Operation, sums: Sums, operand: Result<View, f32>) {
    for pixel in 0..sums.pixels {
        let mut channel = 0;
        while channel < sums.results {
            let count = S::LANES.min(sums.results - channel);
            // SAFETY: the caller's promise.
            unsafe {
                let at = sums.first.add(pixel * sums.pitch + channel);
                let x =
                    if count == S::LANES { F32::read(simd, at) } else { f32::read_first(simd, at, count) };
                let other = match operand {
                    Ok(view) => view.read(simd, pixel, channel),
                    Err(number) => F32::splat(simd, number),
                };
                let y = match operation {
                    Operation::Add => x + other,
                    Operation::Multiply => x * other,
                    Operation::Max => other.max(x),
                    Operation::Min => other.min(x),
                    Operation::Prelu => prelu(x, other),
                    Operation::HardSwish => hard_swish(x),
                    Operation::Sigmoid => x.sigmoid(),
                    Operation::Silu => x * x.sigmoid(),
                    Operation::Gelu => {
                        // The curve is flat from there down, and an infinity would give NaN.
                        let x = F32::splat(simd, -12.0).max(x);
                        x * (x * (x * x).mul_add(0.071_354_81, 1.595_769)).sigmoid()
                    }
                    Operation::Tanh => x.tanh(),
                };
                if count == S::LANES { y.write(at) } else { simd.store_first(at.cast(), count, y.0) }
            }
            channel += S::LANES;
        }
    }
}

#[inline(always)]
fn prelu<S: Simd>(x: F32<S>, slope: F32<S>) -> F32<S> {
    (x * slope).if_else(x.lt(0.0), x)
}

#[inline(always)]
fn hard_swish<S: Simd>(x: F32<S>) -> F32<S> {
    x * x.mul_add(1.0 / 6.0, 0.5).max(0.0).min(1.0)
}

/// The stages that a tile applies, in the order of its fields.
#[derive(Clone, Copy)]
pub(super) struct Fused {
    addend: View,
    /// PReLU's, unless `slopes` has one for each channel.
    slope: Option<f32>,
    slopes: View,
    range: Option<[f32; 2]>,
    hard_swish: bool,
}

impl Fused {
    const NOTHING: Self =
        Self { addend: View::EMPTY, slope: None, slopes: View::EMPTY, range: None, hard_swish: false };

    /// Adds the sums of earlier terms.
    pub(super) fn resuming(sums: Sums) -> Self {
        Self {
            addend: View { first: sums.first, pitch: sums.pitch, channels: sums.results },
            ..Self::NOTHING
        }
    }

    /// For results that start at this pixel and channel.
    pub(super) fn from(&self, pixel: usize, channel: usize) -> Self {
        Self { addend: self.addend.from(pixel, channel), slopes: self.slopes.from(0, channel), ..*self }
    }

    /// Applies the stages to the first `rows` of a tile, and stores them at this pixel and channel of `sums`.
    /// Only `last` lanes of each row's last vector count.
    ///
    /// # Safety
    ///
    /// Those results lie within `sums`, which are this thread's and start where the stages do.
    #[inline(always)]
    pub(super) unsafe fn finish<S: Simd, const ROWS: usize, const VECTORS: usize>(
        &self,
        mut tile: [[F32<S>; VECTORS]; ROWS],
        [rows, last]: [usize; 2],
        sums: &Sums,
        [pixel, channel]: [usize; 2],
    ) {
        let simd = tile[0][0].1;
        macro_rules! each {
            ($x:ident => $new:expr) => {
                for row in &mut tile {
                    for $x in row {
                        *$x = $new;
                    }
                }
            };
        }
        // SAFETY: the caller's promise. No operand is read past its channels.
        unsafe {
            if self.addend.channels > channel {
                unroll!(v in VECTORS => {
                    let View { first, pitch, channels } = self.addend.from(pixel, channel + v * S::LANES);
                    let mut from = Rows::new(first, pitch);
                    if channels >= S::LANES {
                        unroll!(r in ROWS => if r < rows {
                            tile[r][v] = tile[r][v] + F32::read(simd, from.next(r));
                        });
                    } else if channels > 0 {
                        unroll!(r in ROWS => if r < rows {
                            tile[r][v] = tile[r][v] + f32::read_first(simd, from.next(r), channels);
                        });
                    }
                });
            }
            if let Some(slope) = self.slope {
                unroll!(v in VECTORS => {
                    let slope = match self.slopes.channels {
                        0 => F32::splat(simd, slope),
                        _ => self.slopes.read(simd, 0, channel + v * S::LANES),
                    };
                    for row in &mut tile {
                        row[v] = prelu(row[v], slope);
                    }
                });
            }
            if let Some([low, high]) = self.range {
                each!(x => F32::splat(simd, high).min(F32::splat(simd, low).max(*x)));
            }
            if self.hard_swish {
                each!(x => hard_swish(*x));
            }
            let mut to = Rows::new(sums.first.add(pixel * sums.pitch + channel), sums.pitch);
            if last == S::LANES {
                unroll!(r in ROWS => if r < rows {
                    let to = to.next(r).cast_mut();
                    for (v, x) in tile[r].iter().enumerate() {
                        x.write(to.add(v * S::LANES));
                    }
                });
            } else {
                unroll!(r in ROWS => if r < rows {
                    let to = to.next(r).cast_mut();
                    for (v, x) in tile[r][..VECTORS - 1].iter().enumerate() {
                        x.write(to.add(v * S::LANES));
                    }
                    let end = to.add((VECTORS - 1) * S::LANES);
                    simd.store_first(end.cast(), last % S::LANES, tile[r][VECTORS - 1].0);
                });
            }
        }
    }
}

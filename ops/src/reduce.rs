//! Ops along any one axis: sums, extremes and running sums.
//!
//! Each keeps the results of a first pass in a tensor of its own, so none of them is `Sync`.

use core::cell::Cell;
use core::marker::PhantomData;

use kernlet_core::backend::Backend;
use kernlet_core::{Device, Element, ElementType, Encoder, Error, Kernel, Result, Tensor};

use crate::Real;
use crate::launch::{frees, package, require, shape};
use crate::lines::{Lines, load_passes};
use crate::optional::{Optional, load_optional};

/// Elements for each lane before a line gets more lanes.
const EACH: usize = 8;

/// What [`Reduce`] makes of a line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reduction {
    /// Its sum.
    Sum = 0,
    /// Its least element.
    Min = 1,
    /// Its greatest element.
    Max = 2,
}

/// The sum, least or greatest element along an axis.
#[derive(Debug)]
pub struct Reduce {
    kernel: Kernel,
    wide: Optional,
    partials: Tensor<u32>,
    reduction: Reduction,
    one_thread: PhantomData<Cell<()>>,
}

impl Reduce {
    /// Loads it for one reduction.
    pub fn load(device: &Device<impl Backend>, reduction: Reduction) -> Result<Self> {
        let (kernel, partials) = load_passes(device, &package!(reduce))?;
        let wide = load_optional!(device, crate::launch::is_large(device), reduce_wide, [kernel])
            .inspect_err(|_| _ = device.free(partials))?;
        Ok(Self { kernel, wide, partials, reduction, one_thread: PhantomData })
    }

    /// `y` has the shape of `x` without `axis`, apart from any extents of 1.
    pub fn run<T: Real>(
        &self,
        encoder: &Encoder<'_, impl Backend>,
        x: Tensor<T>,
        axis: usize,
        y: Tensor<T>,
    ) -> Result<()> {
        let lines = reduced(x.shape(), axis, y.shape())?;
        if y.is_empty() {
            return Ok(());
        }
        if x.is_empty() {
            require(self.reduction == Reduction::Sum, NO_EXTREME)?;
            return encoder.fill(y, T::zeroed());
        }
        let wide = |lines: Lines| self.wide.kernel().zip(lines.in_fours(EACH));
        let pass = |(kernel, lines): (Kernel, Lines), from: Tensor<T>, to: Tensor<T>| {
            encoder.run(kernel, (from, to, lines.params(self.reduction as usize)), lines.grid())
        };
        let (kernel, lines) =
            wide(lines).map_or((self.kernel, lines.cut()), |(kernel, lines)| (kernel, lines.interleave()));
        if lines.parts == 1 {
            return pass((kernel, lines), x, y);
        }
        let partials = self.partials.cast()?;
        pass((kernel, lines), x, partials.scratch())?;
        let last = Lines::new(lines.count, lines.parts, lines.count, EACH);
        pass(wide(last).unwrap_or((self.kernel, last)), partials, y)
    }
}

frees!(Reduce: kernel, partials; wide);

const NO_EXTREME: &str = "an empty axis has no least or greatest element";

/// The position of the greatest element along an axis; of the first, if several are equal.
#[derive(Debug)]
pub struct ArgMax {
    kernel: Kernel,
    partials: Tensor<u32>,
    one_thread: PhantomData<Cell<()>>,
}

impl ArgMax {
    /// Loads it.
    pub fn load(device: &Device<impl Backend>) -> Result<Self> {
        let (kernel, partials) = load_passes(device, &package!(argmax))?;
        Ok(Self { kernel, partials, one_thread: PhantomData })
    }

    /// `y` has the shape of `x` without `axis`, apart from any extents of 1.
    pub fn run<T: Real>(
        &self,
        encoder: &Encoder<'_, impl Backend>,
        x: Tensor<T>,
        axis: usize,
        y: Tensor<u32>,
    ) -> Result<()> {
        let whole = reduced(x.shape(), axis, y.shape())?;
        if y.is_empty() {
            return Ok(());
        }
        require(!x.is_empty(), NO_EXTREME)?;
        let lines = whole.cut();
        // The first pass has no candidates, and never reads what is bound in their place.
        let first = if lines.parts == 1 { y } else { self.partials.scratch() };
        encoder.run(self.kernel, (x, x.cast::<u32>()?, first, lines.params(0)), lines.grid())?;
        if lines.parts == 1 {
            return Ok(());
        }
        encoder.run(self.kernel, (x, self.partials, y, whole.params(lines.parts)), whole.grid())
    }
}

frees!(ArgMax: kernel, partials);

fn reduced(x: &[usize], axis: usize, y: &[usize]) -> Result<Lines> {
    let lines = Lines::along(x, axis, EACH)?;
    let kept =
        x.iter().enumerate().filter(|&(n, &extent)| n != axis && extent != 1).map(|(_, extent)| extent);
    let fits = kept.eq(y.iter().filter(|&&extent| extent != 1));
    require(fits, "the result must have the shape of the input without the axis")?;
    Ok(lines)
}

/// Running sums along an axis, each including its own element. `T` is [`Real`], or `u32` or `i32`, which wrap.
#[derive(Debug)]
pub struct PrefixSum<T> {
    kernel: Kernel,
    partials: Tensor<u32>,
    one_thread: PhantomData<Cell<T>>,
}

impl<T: Element> PrefixSum<T> {
    const INTEGER: bool = matches!(T::TYPE, ElementType::U32 | ElementType::I32);

    /// Loads it.
    pub fn load(device: &Device<impl Backend>) -> Result<Self> {
        let package = match T::TYPE {
            _ if Self::INTEGER => package!(prefix_sum_u32),
            ElementType::F32 | ElementType::Fixed(_) => package!(prefix_sum),
            _ => return Err(Error::Operand("a prefix sum takes f32, fixed point, u32 or i32")),
        };
        let (kernel, partials) = load_passes(device, &package)?;
        Ok(Self { kernel, partials, one_thread: PhantomData })
    }

    /// `y` has the shape of `x`, and may be `x.in_place()`.
    pub fn run(
        &self,
        encoder: &Encoder<'_, impl Backend>,
        x: Tensor<T>,
        axis: usize,
        y: Tensor<T>,
    ) -> Result<()> {
        shape(y.shape(), x.shape())?;
        let lines = Lines::along(x.shape(), axis, 4)?;
        if y.is_empty() {
            Ok(())
        } else if Self::INTEGER {
            self.passes::<u32>(encoder, lines.cut(), x.cast()?, y.cast()?)
        } else {
            self.passes(encoder, lines.cut(), x, y)
        }
    }

    fn passes<U: Element>(
        &self,
        encoder: &Encoder<'_, impl Backend>,
        lines: Lines,
        x: Tensor<U>,
        y: Tensor<U>,
    ) -> Result<()> {
        let mut totals = self.partials.cast::<U>()?;
        if lines.parts > 1 {
            encoder.run(self.kernel, (x, totals.scratch(), y, lines.params(1)), lines.grid())?;
        } else {
            totals = totals.scratch();
        }
        encoder.run(self.kernel, (x, totals, y, lines.params(0)), lines.grid())
    }

    /// Unloads it, once the work that uses it has finished.
    pub fn free(self, device: &Device<impl Backend>) -> Result<()> {
        device.free(self.kernel).and(device.free(self.partials))
    }
}

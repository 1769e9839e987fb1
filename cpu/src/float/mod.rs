//! Convolutions and matrix products of floats.
//!
//! A convolution is the product of its pixels' windows, which are read in place, and its filters. It is cut into
//! blocks that suit the caches, and those into tiles whose sums stay in registers. Depthwise convolutions have tiles
//! of their own.

/// Repeats code for each index below a constant of at most 20. An array stays in registers only if all of its indices
/// are constants, and the compiler does not unroll every loop.
macro_rules! unroll {
    ($index:ident in $count:expr => $code:expr) => {
        $crate::float::unrolled::<{ $count }>(
            #[inline(always)]
            |$index: usize| $code,
        )
    };
}

mod blocks;
mod copy;
mod depthwise;
mod dots;
mod epilogue;
mod inputs;
mod layout;
mod operands;
#[cfg(target_arch = "x86_64")]
mod pairs;
mod panels;
mod product;
mod sliding;
mod stage;
mod stream;
#[cfg(test)]
mod tests;

use bytemuck::{Pod, Zeroable};
pub use operands::{Floats, Results, Strided, Weights};
pub use stage::{Operand, Stage};

use self::epilogue::Epilogue;
use self::layout::{Layout, Shape};
use crate::{Output, Window, Worker};

/// A convolution, its bias, and the stages that follow.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Convolution {
    /// Its shapes.
    pub window: Window,
    stages: [Stage; 6],
}

impl Convolution {
    /// With no stages.
    pub fn new(window: Window) -> Self {
        Self { window, stages: Zeroable::zeroed() }
    }

    /// With one more stage, if there is room for it.
    pub fn then(mut self, stage: Stage) -> Option<Self> {
        *self.stages.iter_mut().find(|stage| stage.is_absent())? = stage;
        Some(self)
    }

    fn stages(&self) -> &[Stage] {
        &self.stages[..self.stages.iter().take_while(|stage| !stage.is_absent()).count()]
    }

    /// How many numbers [`pack`](Self::pack) gives.
    pub fn packed_len(&self) -> Option<usize> {
        Shape::of(&self.window)?.packed_len()
    }

    /// Arranges `[rows, columns, depth, results]` filters and their bias for every instruction set.
    ///
    /// They are read fastest from the start of a cache line.
    pub fn pack(&self, filters: &[f32], bias: Option<&[f32]>) -> Option<Vec<f32>> {
        let shape = Shape::of(&self.window)?;
        let depth = self.window.results as usize;
        let filters = Strided { elements: Floats::F32(filters), matrix: 0, side: 1, depth };
        let bias = bias.map(Floats::F32);
        shape.check(&Weights::Plain { filters, bias })?;
        let mut packed = vec![0.0; shape.packed_len()?];
        shape.pack(kernlet_simd::Level::detect(), &filters, bias, &mut packed);
        Some(packed)
    }

    /// The most bytes of scratch memory that any instruction set needs, with packed weights.
    pub fn scratch_bytes(&self) -> usize {
        Shape::of(&self.window).map_or(0, |shape| blocks::most_scratch(&shape, false))
    }

    /// The same with plain weights, and for [`multiply`](Self::multiply).
    pub fn plain_scratch_bytes(&self) -> usize {
        Shape::of(&self.window).map_or(0, |shape| blocks::most_scratch(&shape, true))
    }

    /// Makes this thread's parts of `y`. The stages name their `operands` by position.
    pub fn run(
        &self,
        x: &[f32],
        weights: Weights<'_>,
        operands: &[&[f32]],
        y: Output<'_, f32>,
        worker: &mut Worker<'_>,
    ) -> Option<()> {
        let Window { input, channels, .. } = self.window;
        let side = channels as usize;
        let matrix = (input[0] as usize).checked_mul(input[1] as usize)?.checked_mul(side)?;
        let x = Strided { elements: Floats::F32(x), matrix, side, depth: 1 };
        self.multiply(x, weights, operands, Results::F32(y), worker)
    }

    /// [`run`](Self::run) for any input and result. Unless they are dense `f32`, the window must be a
    /// [matrix](Window::matrix), of any batch.
    pub fn multiply(
        &self,
        x: Strided<'_>,
        weights: Weights<'_>,
        operands: &[&[f32]],
        y: Results<'_>,
        worker: &mut Worker<'_>,
    ) -> Option<()> {
        let shape = Shape::of(&self.window)?;
        let (batch, channels, results) = (shape.batch, shape.channels(), shape.all_results());
        let (rows, pixels) = (shape.down.input * shape.across.input, batch * shape.pixels);
        shape.check(&weights)?;
        let is_dense = matches!((x.elements, &y), (Floats::F32(_), Results::F32(_)))
            && [x.matrix, x.side, x.depth] == [rows * channels, channels, 1];
        let is_matrix = shape.is_pointwise && shape.groups == 1;
        let fits = x.holds([batch, rows, channels]) && y.len() >= pixels * results;
        (fits && (is_dense || is_matrix)).then_some(())?;
        let epilogue = Epilogue::new(self.stages(), operands, pixels, results)?;
        let job = Job { shape, x, weights, y, epilogue };
        match job.shape.layout {
            Layout::Depthwise => depthwise::run(&job, worker),
            Layout::Panels | Layout::Rows => product::run(&job, worker),
        }
    }
}

/// The arguments of a call, whose sizes suit one another.
struct Job<'a> {
    shape: Shape,
    x: Strided<'a>,
    weights: Weights<'a>,
    y: Results<'a>,
    epilogue: Epilogue<'a>,
}

#[inline(always)]
fn unrolled<const COUNT: usize>(mut step: impl FnMut(usize)) {
    macro_rules! steps {
        ($($index:literal)*) => {$(
            if const { $index < COUNT } {
                step($index);
            }
        )*};
    }
    const { assert!(COUNT <= 20) };
    steps!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19);
}

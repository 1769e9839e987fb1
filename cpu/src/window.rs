//! How a window moves over pictures.

use bytemuck::{Pod, Zeroable};

/// The shapes of a convolution or a pooling. Pictures are `[batch, height, width, channels]`, and each pair is for
/// rows, then for columns. A matrix product is one picture of one column, with a pixel for each row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Window {
    /// How many pictures there are.
    pub batch: u32,
    /// The height and width of the input.
    pub input: [u32; 2],
    /// Those of the result. Its windows may reach any distance past the input's end.
    pub result: [u32; 2],
    /// The input's channels.
    pub channels: u32,
    /// The result's channels.
    pub results: u32,
    /// Into how many groups both are split. A depthwise convolution has one for each channel of the input.
    pub groups: u32,
    /// The taps of a window.
    pub taps: [u32; 2],
    /// The step from one window to the next.
    pub stride: [u32; 2],
    /// The step from one tap to the next.
    pub dilation: [u32; 2],
    /// How far the first window starts before the input, which may be more than its size.
    pub padding: [u32; 2],
}

impl Window {
    /// The product of `[rows, depth]` and `[depth, results]`.
    pub const fn matrix(rows: u32, depth: u32, results: u32) -> Self {
        Self {
            batch: 1,
            input: [rows, 1],
            result: [rows, 1],
            channels: depth,
            results,
            groups: 1,
            taps: [1; 2],
            stride: [1; 2],
            dilation: [1; 2],
            padding: [0; 2],
        }
    }

    /// How many elements the input, the filters and the result have.
    ///
    /// It gives them only if no size is 0, the groups are whole, and these and every tap's position fit an `i32`.
    pub fn lens(&self) -> Option<[usize; 3]> {
        let fitting = |n: u32| (1..=i32::MAX as u32).contains(&n).then_some(n);
        let product = |factors: &[u32]| fitting(factors.iter().try_fold(1u32, |n, &by| n.checked_mul(by))?);
        for axis in 0..2 {
            let reach = product(&[self.taps[axis], self.dilation[axis]])?;
            fitting(product(&[self.result[axis], self.stride[axis]])? + reach)?;
            fitting(self.input[axis].checked_add(self.padding[axis])?)?;
        }
        let depth = self.channels.checked_div(self.groups)?;
        (self.channels.is_multiple_of(self.groups) && self.results.is_multiple_of(self.groups))
            .then_some(())?;
        Some([
            product(&[self.batch, self.input[0], self.input[1], self.channels])? as usize,
            product(&[self.taps[0], self.taps[1], depth, self.results])? as usize,
            product(&[self.batch, self.result[0], self.result[1], self.results])? as usize,
        ])
    }
}

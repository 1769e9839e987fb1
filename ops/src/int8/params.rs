//! The parameters that hand-written bodies read, laid out as the WGSL declares them.

use bytemuck::{Pod, Zeroable};

/// The words that a quad of weights starts with: four biases, four multipliers and four shifts.
pub(super) const HEAD_WORDS: usize = 12;
/// The bytes of a result that one workgroup makes.
pub(super) const GROUP_BYTES: usize = 256;

/// `Params` of `parts/window.wgsl`.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub(super) struct WindowParams {
    pub(super) height: u32,
    pub(super) width: u32,
    pub(super) channels: u32,
    pub(super) out_height: u32,
    pub(super) out_width: u32,
    pub(super) out_channels: u32,
    pub(super) rows: u32,
    pub(super) columns: u32,
    pub(super) stride_y: u32,
    pub(super) stride_x: u32,
    pub(super) dilation_y: u32,
    pub(super) dilation_x: u32,
    /// The padding above and to the left.
    pub(super) top: u32,
    pub(super) left: u32,
    /// Of the result, in all pictures of the batch.
    pub(super) pixels: u32,
    pub(super) in_zero: i32,
    pub(super) out_zero: i32,
    /// The least and the greatest result that the activation lets through.
    pub(super) low: i32,
    pub(super) high: i32,
    /// The word of the weights at which the layer's quads start.
    pub(super) weights_at: u32,
}

/// What a microcontroller's bodies need. The builder asks too, for `Model::scratch_bytes`.
#[cfg(any(mcu, feature = "std"))]
impl WindowParams {
    /// Whether each window of a convolution is one pixel of the input, which can be read as whole words.
    pub(super) fn windows_in_place(&self) -> bool {
        (self.rows, self.columns, self.top, self.left) == (1, 1, 0, 0)
            && (self.out_height - 1) * self.stride_y < self.height
            && (self.out_width - 1) * self.stride_x < self.width
            && (self.channels.is_multiple_of(4) || self.pixels == 1)
    }

    /// A copy of one window, unless those are in place, and three windows of halfwords.
    #[cfg(feature = "std")]
    pub(super) fn conv_scratch_words(&self) -> usize {
        let words = (self.rows as usize * self.columns as usize * self.channels as usize).div_ceil(4);
        words * (usize::from(!self.windows_in_place()) + if self.pixels >= 3 { 6 } else { 0 })
    }

    /// Whether each quad of a depthwise convolution reads a word of the input.
    pub(super) fn quads_in_place(&self) -> bool {
        self.out_channels == self.channels && self.channels.is_multiple_of(4)
    }

    /// A word for each tap, and then a pixel of padding if the quads are in place, or else a pixel for each tap.
    pub(super) fn depthwise_scratch_words(&self) -> usize {
        let (taps, quads) =
            (self.rows as usize * self.columns as usize, self.out_channels.div_ceil(4) as usize);
        taps + if self.quads_in_place() { quads } else { taps * quads }
    }
}

/// A zero point, and the factor `multiplier × 2^(shift − 31)`.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Scaling {
    pub(super) zero: i32,
    pub(super) multiplier: i32,
    pub(super) shift: i32,
}

/// `Params` of `add.wgsl`.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(super) struct AddParams {
    pub(super) extents: [u32; 4],
    pub(super) strides: [[u32; 4]; 2],
    pub(super) len: u32,
    pub(super) at: [u32; 2],
    pub(super) operands: [Scaling; 2],
    pub(super) result: Scaling,
    pub(super) low: i32,
    pub(super) high: i32,
}

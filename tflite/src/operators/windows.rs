//! Operators that move a window over a picture: pooling and resizing.

mod pool;
mod resize;

use super::*;
use crate::schema::Padding;

pub(super) const OPERATORS: &[Entry] = &[
    (Code::AVERAGE_POOL_2D, pool::average),
    (Code::MAX_POOL_2D, pool::max),
    (Code::L2_POOL_2D, pool::l2),
    (Code::RESIZE_BILINEAR, resize::bilinear),
    (Code::RESIZE_NEAREST_NEIGHBOR, resize::nearest),
];

pub(super) const CUSTOM: &[CustomEntry] = &[];

const ELEMENTS: &[Element] = &[Element::F32, Element::I8, Element::U8, Element::I16];

/// The shape of a tensor that must have four axes. `what` names it in the error.
pub(super) fn picture(x: Value, what: &str) -> Result<[usize; 4]> {
    x.shape()
        .try_into()
        .or_else(|_| malformed(format!("its {what} must have 4 axes, not {}", x.shape().len())))
}

/// How a window moves along one axis.
#[derive(Clone, Copy)]
pub(super) struct Span {
    /// How many places it takes.
    pub(super) count: usize,
    pub(super) stride: usize,
    pub(super) dilation: usize,
    /// How far it reaches before the axis, and after it.
    pub(super) padding: [usize; 2],
}

impl Span {
    pub(super) fn new(len: usize, taps: usize, padding: Padding, stride: i32, dilation: i32) -> Result<Self> {
        let (stride, dilation) = (positive(stride, "stride")?, positive(dilation, "dilation")?);
        let reach = (taps - 1).saturating_mul(dilation).saturating_add(1);
        ensure!(
            len > 0 && i32::try_from(len.saturating_add(reach)).is_ok(),
            "a window of {reach} cannot move over {len}"
        );
        let count = match padding {
            Padding::SAME => len.div_ceil(stride),
            Padding::VALID if reach > len => {
                return Err(Fault::OverLimit("with a window that is larger than its input"));
            }
            Padding::VALID => (len - reach) / stride + 1,
            other => return malformed(format!("its padding is {other}")),
        };
        let total = ((count - 1) * stride + reach).saturating_sub(len);
        Ok(Self { count, stride, dilation, padding: [total / 2, total.div_ceil(2)] })
    }

    /// Where the window for this result starts.
    pub(super) fn start(&self, result: &Expr) -> Expr {
        result * self.stride - self.padding[0]
    }
}

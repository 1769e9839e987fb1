//! What is known of a model's tensor before it is on a device.

use kernlet_core::ElementType;

/// The most axes that a model's tensor has.
pub(super) const MAX_RANK: usize = 6;

/// What a tensor's bytes stand for: `scale × (byte − zero_point)`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Quantisation {
    /// The real value of one step.
    pub scale: f32,
    /// The byte that stands for zero.
    pub zero_point: i32,
}

impl Quantisation {
    /// That of floats, which stand for themselves.
    pub const NONE: Self = Self::new(1.0, 0);

    /// With this scale and zero point.
    pub const fn new(scale: f32, zero_point: i32) -> Self {
        Self { scale, zero_point }
    }
}

/// The type, shape and quantisation of a model's input or output, or of a layer's result.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Port {
    pub(super) element: ElementType,
    pub(super) rank: u8,
    pub(super) extents: [usize; MAX_RANK],
    pub(super) quantisation: Quantisation,
    /// Its bytes, among the model's slots.
    pub(super) slot: u16,
}

impl Port {
    /// The type of its elements. A boolean is a `U8`.
    pub const fn element(&self) -> ElementType {
        self.element
    }

    /// Its extent along each axis.
    pub fn shape(&self) -> &[usize] {
        self.extents.get(..self.rank.into()).unwrap_or_default()
    }

    /// How many elements it has, which is never 0.
    pub fn elements(&self) -> usize {
        crate::launch::product(self.shape())
    }

    /// What its elements stand for.
    pub const fn quantisation(&self) -> Quantisation {
        self.quantisation
    }

    /// A number that it shares only with ports of the same bytes.
    #[doc(hidden)]
    pub const fn slot(&self) -> usize {
        self.slot as usize
    }
}

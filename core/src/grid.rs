//! How many workgroups a dispatch runs.

use crate::Tensor;
use crate::tensor::View;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Extent {
    Invocations([usize; 3]),
    Groups([usize; 3]),
    Indirect(View),
}

/// The workgroups of a dispatch. A zero along any axis runs nothing, and too many are refused.
#[derive(Clone, Copy, Debug)]
pub struct Grid(pub(crate) Extent);

impl Grid {
    /// Enough workgroups for this many invocations. The last may have some to spare, which the kernel must skip.
    pub fn cover(invocations: impl Axes) -> Self {
        Self(Extent::Invocations(invocations.xyz()))
    }

    /// This many workgroups.
    pub fn groups(groups: impl Axes) -> Self {
        Self(Extent::Groups(groups.xyz()))
    }

    /// The workgroups along each axis, for a kernel with workgroups of this size, unless a tensor has them.
    #[doc(hidden)]
    #[inline(always)]
    pub fn direct(&self, size: [u32; 3]) -> Option<[usize; 3]> {
        match self.0 {
            Extent::Invocations(extents) => {
                Some(core::array::from_fn(|axis| extents[axis].div_ceil((size[axis] as usize).max(1))))
            }
            Extent::Groups(groups) => Some(groups),
            Extent::Indirect(_) => None,
        }
    }

    /// As many workgroups as the first three elements of `counts` say when the dispatch runs.
    pub const fn indirect(counts: Tensor<u32>) -> Self {
        Self(Extent::Indirect(counts.view))
    }
}

/// One, two or three extents: `n`, `[x, y]` or `[x, y, z]`.
pub trait Axes {
    /// All three, with 1 for those not given.
    fn xyz(self) -> [usize; 3];
}

impl Axes for usize {
    fn xyz(self) -> [usize; 3] {
        [self, 1, 1]
    }
}

impl Axes for [usize; 2] {
    fn xyz(self) -> [usize; 3] {
        [self[0], self[1], 1]
    }
}

impl Axes for [usize; 3] {
    fn xyz(self) -> [usize; 3] {
        self
    }
}

//! The extents of a tensor.

use crate::{Error, Result};

/// The most axes that a tensor can have.
pub const MAX_RANK: usize = 8;

/// Extents whose size in bytes, with padding, is known to fit an `isize`.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(C)]
pub(crate) struct Shape {
    extents: [usize; MAX_RANK],
    rank: usize,
}

impl Shape {
    /// The shape, and its size in bytes.
    pub(crate) fn new(extents: &[usize], element_size: usize) -> Result<(Self, usize)> {
        let mut shape = Self { extents: [0; MAX_RANK], rank: extents.len() };
        if extents.len() > MAX_RANK {
            return Err(Error::RankTooHigh { rank: extents.len() });
        }
        // An empty axis does not excuse the others, so that the size of a row can always be worked out.
        let mut bytes = element_size;
        for (to, &extent) in shape.extents.iter_mut().zip(extents) {
            *to = extent;
            let grown = bytes.checked_mul(extent.max(1));
            bytes = grown.filter(|&bytes| bytes < isize::MAX as usize).ok_or(Error::SizeOverflow)?;
        }
        Ok((shape, if extents.contains(&0) { 0 } else { bytes }))
    }

    pub(crate) fn extents(&self) -> &[usize] {
        self.extents.get(..self.rank).unwrap_or_default()
    }

    /// The first extent, and the elements in one step along it. A scalar counts as one row.
    pub(crate) fn rows(&self) -> (usize, usize) {
        self.extents().split_first().map_or((1, 1), |(&rows, rest)| (rows, rest.iter().product()))
    }

    /// The same shape with no more rows than it has.
    pub(crate) fn with_rows(mut self, rows: usize) -> Self {
        self.extents[0] = rows;
        self.rank = self.rank.max(1);
        self
    }
}

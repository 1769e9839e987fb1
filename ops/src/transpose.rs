//! Swaps the last two axes of a tensor.

use kernlet_core::backend::Backend;
use kernlet_core::{Device, Element, Encoder, Error, Grid, Kernel, Result, Tensor};

use crate::launch::{AXIS, extent, frees, groups, package, product, require, shape, words};
use crate::optional::{Optional, load_optional};

/// The side of a workgroup's tile, and of the wide form's.
pub(crate) const SIDE: usize = 32;
const WIDE_SIDE: usize = 64;

/// Transposes a matrix of 32-bit elements, or each matrix of a batch. Every bit is kept.
#[derive(Debug)]
pub struct Transpose {
    kernel: Kernel,
    wide: Optional,
}

impl Transpose {
    /// Loads it.
    pub fn load(device: &Device<impl Backend>) -> Result<Self> {
        let kernel = device.load(&package!(transpose))?;
        Ok(Self {
            kernel,
            wide: load_optional!(device, crate::launch::is_large(device), transpose_wide, [kernel])?,
        })
    }

    /// `x` is `[.., rows, columns]` and `y` is `[.., columns, rows]`.
    pub fn run<T: Element>(
        &self,
        encoder: &Encoder<'_, impl Backend>,
        x: Tensor<T>,
        y: Tensor<T>,
    ) -> Result<()> {
        require(size_of::<T>() == 4, "a transpose takes elements of 32 bits")?;
        let (&[ref batch @ .., rows, columns], &[ref new_batch @ .., new_rows, new_columns]) =
            (x.shape(), y.shape())
        else {
            return Err(Error::Operand("a transpose takes tensors of at least two axes"));
        };
        shape(new_batch, batch)?;
        extent("the number of rows of the transpose", new_rows, columns)?;
        extent("the number of columns of the transpose", new_columns, rows)?;
        if y.is_empty() {
            return Ok(());
        }
        let matrices = product(batch);
        let (x, y) = (x.cast::<u32>()?, y.cast::<u32>()?);
        let grid = [rows.div_ceil(WIDE_SIDE), columns.div_ceil(WIDE_SIDE), matrices];
        if let Some(wide) = self.wide.kernel()
            && [rows, columns].iter().all(|&side| side % 4 == 0 && side >= WIDE_SIDE / 2)
            && grid.iter().all(|&count| count <= AXIS)
        {
            return encoder.run(wide, (x, y, words([rows / 4, columns / 4])), Grid::groups(grid));
        }
        let grid = groups(matrices * rows.div_ceil(SIDE) * columns.div_ceil(SIDE));
        encoder.run(self.kernel, (x, y, words([matrices, rows, columns])), grid)
    }
}

frees!(Transpose: kernel; wide);

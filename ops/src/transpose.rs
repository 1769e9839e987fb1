//! Swaps the last two axes of a tensor.

use kernlet_core::backend::Backend;
use kernlet_core::{Device, Element, Encoder, Error, Kernel, Result, Tensor};

use crate::launch::{extent, frees, groups, package, product, require, shape, words};

/// The side of a workgroup's tile.
pub(crate) const SIDE: usize = 32;

/// Transposes a matrix of 32-bit elements, or each matrix of a batch. Every bit is kept.
#[derive(Debug)]
pub struct Transpose {
    kernel: Kernel,
}

impl Transpose {
    /// Loads it.
    pub fn load(device: &Device<impl Backend>) -> Result<Self> {
        Ok(Self { kernel: device.load(&package!(transpose))? })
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
        let args = (x.cast::<u32>()?, y.cast::<u32>()?, words([matrices, rows, columns]));
        encoder.run(self.kernel, args, groups(matrices * rows.div_ceil(SIDE) * columns.div_ceil(SIDE)))
    }
}

frees!(Transpose: kernel);

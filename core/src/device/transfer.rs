//! Writes and reads between the host and tensors.

use super::Device;
use crate::backend::{Backend, Span};
use crate::tensor::{Part, View};
use crate::{Element, Error, Result, Tensor, Usage};

/// Bytes to be written: rows of `row` bytes, which start `pitch` apart.
#[derive(Clone, Copy)]
pub(super) struct Rows<'a> {
    bytes: &'a [u8],
    row: usize,
    pitch: usize,
}

impl<'a> Rows<'a> {
    pub(super) const fn packed(bytes: &'a [u8]) -> Self {
        Self { bytes, row: bytes.len(), pitch: bytes.len() }
    }

    /// Calls `put` on the pieces that fill `to`, leaving out the first `skip` bytes of the rows.
    pub(super) fn pieces(
        &self,
        mut skip: usize,
        to: Span,
        put: impl Fn(Span, &[u8]) -> Result<()>,
    ) -> Result<()> {
        let (mut rest, mut done) = (self.bytes, 0);
        while done < to.len {
            let Some(row) = rest.get(..self.row) else { break };
            if let Some(piece) = row.get(skip..).and_then(|tail| tail.get(..tail.len().min(to.len - done))) {
                if !piece.is_empty() {
                    put(to.part(done, piece.len()), piece)?;
                }
                done += piece.len();
            }
            skip = skip.saturating_sub(self.row);
            rest = rest.get(self.pitch..).unwrap_or_default();
        }
        Ok(())
    }
}

impl<B: Backend> Device<B> {
    /// Replaces the elements of a tensor or view, after the queued work that uses it.
    pub fn write<T: Element>(&self, tensor: Tensor<T>, data: &[T]) -> Result<()> {
        same_length(&tensor, data)?;
        self.write_view(&tensor.view, Rows::packed(bytemuck::cast_slice(data)), true)
    }

    /// Like [`Device::write`], but where that would wait this starts the work, writes nothing and gives
    /// [`Error::WouldBlock`].
    pub fn try_write<T: Element>(&self, tensor: Tensor<T>, data: &[T]) -> Result<()> {
        same_length(&tensor, data)?;
        self.write_view(&tensor.view, Rows::packed(bytemuck::cast_slice(data)), false)
    }

    /// Like [`Device::write`], from rows that start `pitch` elements apart, as those of a camera frame do.
    ///
    /// A row is one step along the first axis. The last needs no padding.
    pub fn write_pitched<T: Element>(&self, tensor: Tensor<T>, data: &[T], pitch: usize) -> Result<()> {
        let (rows, row) = tensor.shape.rows();
        if pitch < row {
            return Err(Error::PitchTooSmall { pitch, row });
        }
        let expected = rows.checked_sub(1).map_or(0, |gaps| gaps.saturating_mul(pitch).saturating_add(row));
        if data.len() < expected {
            return Err(Error::LengthMismatch { given: data.len(), expected });
        }
        let (row, pitch) = (row * size_of::<T>(), pitch.saturating_mul(size_of::<T>()));
        self.write_view(&tensor.view, Rows { bytes: bytemuck::cast_slice(data), row, pitch }, true)
    }

    /// Runs the queued work that writes a tensor or view, waits for it, and copies the elements out.
    pub fn read<T: Element>(&self, tensor: Tensor<T>, data: &mut [T]) -> Result<()> {
        same_length(&tensor, data)?;
        self.read_view(&tensor.view, bytemuck::cast_slice_mut(data), true)
    }

    /// Like [`Device::read`], but where that would wait this starts the work and gives [`Error::WouldBlock`].
    pub fn try_read<T: Element>(&self, tensor: Tensor<T>, data: &mut [T]) -> Result<()> {
        same_length(&tensor, data)?;
        self.read_view(&tensor.view, bytemuck::cast_slice_mut(data), false)
    }

    /// Like [`Device::read`], into a new vector.
    #[cfg(feature = "std")]
    pub fn to_vec<T: Element>(&self, tensor: Tensor<T>) -> Result<std::vec::Vec<T>> {
        let mut data = std::vec![T::zeroed(); tensor.len()];
        self.read(tensor, &mut data)?;
        Ok(data)
    }

    #[inline(never)]
    pub(super) fn write_view(&self, view: &View, rows: Rows<'_>, blocking: bool) -> Result<()> {
        let part = self.part(view)?;
        part.require(Usage::COPY_DST)?;
        if self.stages(part) {
            self.upload(part, rows, blocking)
        } else {
            self.write_in_place(part, rows, blocking)
        }
    }

    #[inline(never)]
    fn read_view(&self, view: &View, bytes: &mut [u8], blocking: bool) -> Result<()> {
        let part = self.part(view)?;
        part.require(Usage::COPY_SRC)?;
        #[cfg(feature = "std")]
        self.check_sentinels(part.key, blocking)?;
        match (self.stages(part), blocking) {
            (true, true) => self.download(part, bytes),
            (true, false) => self.try_download(part, bytes),
            (false, _) => self.read_in_place(part, bytes, blocking),
        }
    }

    pub(super) fn stages(&self, part: &Part) -> bool {
        B::MAY_STAGE && self.capabilities.staging > 0 && part.len > 0
    }
}

fn same_length<T: Element>(tensor: &Tensor<T>, data: &[T]) -> Result<()> {
    let (given, expected) = (data.len(), tensor.len());
    if given == expected { Ok(()) } else { Err(Error::LengthMismatch { given, expected }) }
}

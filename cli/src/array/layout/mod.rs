//! Lays an array out as a binding's type wants it, and takes it back out after a run.

mod numbers;
mod placement;
mod records;
mod types;

use anyhow::{Result, ensure};
use kernlet::compiler::data_type::DataType;
use kernlet::package::Binding;
use npyz::DType;

use self::placement::Placement;
use self::types::Measure;
use super::Array;

/// A binding that an array is to fill.
pub(crate) struct Target<'a> {
    pub binding: &'a Binding<'a>,
    /// `None` if the binding is unused, or its package has no SPIR-V to tell.
    pub ty: Option<&'a DataType>,
    /// What warnings start with.
    pub subject: String,
}

impl Target<'_> {
    fn warn(&self, text: impl std::fmt::Display) {
        crate::warn(format_args!("{}: {text}", self.subject));
    }
}

/// An array, with its bytes as a binding holds them.
pub(crate) struct LaidOut {
    array: Array,
    /// `None` where the binding holds the array's own bytes.
    placed: Option<(Placement, Vec<u8>)>,
}

impl LaidOut {
    /// With its bytes as they are.
    pub(crate) fn raw(array: Array) -> Self {
        Self { array, placed: None }
    }

    /// A file's array, converted to the binding's types.
    pub(crate) fn input(array: Array, target: &Target<'_>) -> Result<Self> {
        match array.dtype {
            _ if target.binding.access.is_empty() => Ok(Self::raw(array)),
            DType::Record(_) => records::lay_out(array, target),
            _ => numbers::lay_out(array, target),
        }
    }

    /// An array of zeros, which keeps its type and only gains padding.
    pub(crate) fn zeros(array: Array, target: &Target<'_>) -> Result<Self> {
        numbers::pad(array, target)
    }

    fn placed(array: Array, placement: Placement, target: &Target<'_>) -> Result<Self> {
        let (bytes, stride) = (placement.scatter(&array.bytes)?, target.binding.stride as usize);
        // With a header before it, a run-time array's bytes need be no multiple of its stride.
        ensure!(
            !target.ty.is_some_and(DataType::is_runtime_array) || bytes.len().is_multiple_of(stride),
            "laid out, it takes {} bytes, but the binding's elements take {stride} each",
            bytes.len()
        );
        Ok(Self { array, placed: Some((placement, bytes)) })
    }

    /// The array as it was given, but for its type.
    pub(crate) fn array(&self) -> &Array {
        &self.array
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        self.placed.as_ref().map_or(&self.array.bytes, |placed| &placed.1)
    }

    /// Has `read` overwrite the binding's bytes, and brings the array up to date with them.
    pub(crate) fn read_back(&mut self, read: impl FnOnce(&mut [u8]) -> Result<()>) -> Result<()> {
        let Some((placement, bytes)) = &mut self.placed else { return read(&mut self.array.bytes) };
        read(bytes)?;
        placement.gather(bytes, &mut self.array.bytes)
    }
}

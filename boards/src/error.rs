//! What can go wrong between a peripheral and a device.

use kernlet_core::package::PackageError;

/// Why a transfer failed. `E` is the error of the bus or the flash.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
#[allow(missing_docs, reason = "the message of each variant is its documentation")]
pub enum Error<E> {
    #[error("the peripheral failed: {0:?}")]
    Peripheral(E),
    #[error("reading the package takes {needed} bytes, but the buffer has {len}")]
    BufferTooSmall { needed: usize, len: usize },
    #[error(transparent)]
    Device(#[from] kernlet_core::Error),
}

impl<E> From<PackageError> for Error<E> {
    fn from(error: PackageError) -> Self {
        Self::Device(error.into())
    }
}

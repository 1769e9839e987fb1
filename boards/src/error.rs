//! What can go wrong between a peripheral and a device.

use kernlet_core::package::PackageError;

/// Why a transfer failed. `E` is the error of the bus or the flash.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Error<E> {
    /// The bus or the flash failed.
    #[error("the peripheral failed: {0:?}")]
    Peripheral(E),
    /// The package does not fit the buffer that was lent for it.
    #[error("reading the package takes {needed} bytes, but the buffer has {len}")]
    BufferTooSmall {
        /// The bytes that this read takes. If the buffer cannot even hold a header, the package takes more.
        needed: usize,
        /// The bytes of the buffer.
        len: usize,
    },
    /// The device refused the call, or the package is damaged.
    #[error(transparent)]
    Device(#[from] kernlet_core::Error),
}

impl<E> From<PackageError> for Error<E> {
    fn from(error: PackageError) -> Self {
        Self::Device(error.into())
    }
}

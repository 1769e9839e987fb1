//! Reads kernel packages from flash that the processor cannot address.

use embedded_hal::spi::{Operation, SpiDevice};
use embedded_storage::nor_flash::{ErrorType, NorFlashError, NorFlashErrorKind, ReadNorFlash};
use kernlet_core::Package;
use kernlet_core::package::PackageError;

use crate::Error;

/// Reads the package at `offset` into `buffer`, and checks its checksum and structure.
///
/// [`Device::load`](kernlet_core::Device::load) then verifies the code and copies it to the pool, after which
/// the buffer is free again. Erased flash gives [`PackageError::NotAPackage`].
pub fn read_package<'a, F: ReadNorFlash>(
    flash: &mut F,
    offset: u32,
    buffer: &'a mut [u8],
) -> Result<Package<'a>, Error<F::Error>> {
    let room = flash.capacity().saturating_sub(offset as usize);
    let mut read_first = |expected: usize, buffer: &mut [u8]| {
        if expected > room {
            return Err(PackageError::Truncated { len: room, expected }.into());
        }
        let (needed, len) =
            (expected.checked_next_multiple_of(F::READ_SIZE).unwrap_or(usize::MAX), buffer.len());
        let bytes = buffer.get_mut(..needed).ok_or(Error::BufferTooSmall { needed, len })?;
        flash.read(offset, bytes).map_err(Error::Peripheral)
    };
    read_first(Package::HEADER_LEN, buffer)?;
    read_first(Package::stored_len(buffer)?, buffer)?;
    Ok(Package::parse(buffer)?)
}

/// A 25-series SPI NOR flash, such as a W25Q or an MX25, for reading.
///
/// Firmware that has a driver for its chip passes that to [`read_package`] instead.
#[derive(Debug)]
pub struct SpiFlash<S> {
    spi: S,
    capacity: usize,
}

impl<S: SpiDevice> SpiFlash<S> {
    /// The command that every such chip has: read from a 3-byte address, with no dummy cycles.
    const READ: u8 = 0x03;

    /// A chip of `capacity` bytes, of which addresses of three bytes reach the first 16 MiB.
    pub fn new(spi: S, capacity: usize) -> Self {
        Self { spi, capacity: capacity.min(1 << 24) }
    }

    /// Gives the bus back.
    pub fn release(self) -> S {
        self.spi
    }
}

/// Why a [`SpiFlash`] could not be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum SpiFlashError<E> {
    /// The bus failed.
    #[error("the SPI bus failed: {0:?}")]
    Bus(E),
    /// The range passes the end of the chip, where a read would wrap to its start.
    #[error("the read passes the end of the flash")]
    OutOfBounds,
}

impl<E: core::fmt::Debug> NorFlashError for SpiFlashError<E> {
    fn kind(&self) -> NorFlashErrorKind {
        match self {
            Self::Bus(_) => NorFlashErrorKind::Other,
            Self::OutOfBounds => NorFlashErrorKind::OutOfBounds,
        }
    }
}

impl<S: SpiDevice> ErrorType for SpiFlash<S> {
    type Error = SpiFlashError<S::Error>;
}

impl<S: SpiDevice> ReadNorFlash for SpiFlash<S> {
    const READ_SIZE: usize = 1;

    fn read(&mut self, offset: u32, bytes: &mut [u8]) -> Result<(), Self::Error> {
        if (offset as usize).saturating_add(bytes.len()) > self.capacity {
            return Err(SpiFlashError::OutOfBounds);
        }
        let [_, high, middle, low] = offset.to_be_bytes();
        let command = [Self::READ, high, middle, low];
        self.spi
            .transaction(&mut [Operation::Write(&command), Operation::Read(bytes)])
            .map_err(SpiFlashError::Bus)
    }

    fn capacity(&self) -> usize {
        self.capacity
    }
}

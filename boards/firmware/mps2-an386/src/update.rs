//! Replaces a kernel with packages that were put in flash after the firmware was built.

use embedded_storage::nor_flash::{ErrorType, NorFlashErrorKind, ReadNorFlash, check_read};
use kernlet_boards::{Error, read_package};
use kernlet_core::{Device, Kernel};

use crate::Backend;

/// Where each update may lie, from the start of the partition.
pub(crate) const SLOTS: [u32; 3] = [0, 0x1_0000, 0x2_0000];

/// The last 1 MiB of code memory. A board with external flash uses `kernlet_boards::SpiFlash` instead.
struct Partition;

impl ErrorType for Partition {
    type Error = NorFlashErrorKind;
}

impl ReadNorFlash for Partition {
    const READ_SIZE: usize = 1;

    fn read(&mut self, offset: u32, bytes: &mut [u8]) -> Result<(), Self::Error> {
        check_read(self, offset, bytes.len())?;
        let start = core::ptr::with_exposed_provenance::<u8>(0x30_0000 + offset as usize);
        // SAFETY: the range is in the partition, which is mapped and which `memory.x` keeps from the linker.
        unsafe { start.copy_to_nonoverlapping(bytes.as_mut_ptr(), bytes.len()) };
        Ok(())
    }

    fn capacity(&self) -> usize {
        1 << 20
    }
}

/// Swaps `kernel` for the one in a slot. If that is refused, the old one stays as it is.
pub(crate) fn replace(
    device: &Device<Backend>,
    kernel: &mut Kernel,
    slot: u32,
) -> Result<(), Error<NorFlashErrorKind>> {
    let mut buffer = [0; 4096];
    let new = device.load(&read_package(&mut Partition, slot, &mut buffer)?)?;
    Ok(device.free(core::mem::replace(kernel, new))?)
}

//! Memory that something outside Kernlet fills: a dma-buf, shared memory, or bytes that are mapped already.
#![allow(unsafe_code, reason = "maps files, and passes on its caller's promises")]

use std::ptr::NonNull;

use kernlet_core::backend::External;

use crate::DeviceError;

/// Memory for [`import`](kernlet_core::Device::import).
#[derive(Debug)]
pub struct Mapping {
    bytes: NonNull<[u8]>,
    #[cfg(target_os = "linux")]
    file: Option<linux::Mapped>,
}

// SAFETY: mapped memory belongs to no thread, and this only gives its address.
unsafe impl Send for Mapping {}
// SAFETY: as above.
unsafe impl Sync for Mapping {}

impl Mapping {
    /// The first `len` bytes of a dma-buf, a `memfd` or a file. It keeps a descriptor of its own.
    ///
    /// # Safety
    ///
    /// Nothing writes them while they are [acquired](kernlet_core::Imported::acquire), and nothing shortens the file.
    #[cfg(target_os = "linux")]
    pub unsafe fn of_file(file: impl std::os::fd::AsFd, len: usize) -> Result<Self, DeviceError> {
        let file = linux::Mapped::new(file.as_fd(), len)?;
        Ok(Self { bytes: NonNull::slice_from_raw_parts(file.start(), len), file: Some(file) })
    }

    /// Whole words that are mapped already. A GPU may read them in place if they are whole pages.
    ///
    /// # Safety
    ///
    /// Nothing writes them while they are [acquired](kernlet_core::Imported::acquire). They stay mapped until their
    /// `Imported` has been released and dropped, or else until its device has been dropped.
    pub const unsafe fn of_memory(words: NonNull<[u32]>) -> Self {
        Self {
            bytes: NonNull::slice_from_raw_parts(words.cast(), words.len() * 4),
            #[cfg(target_os = "linux")]
            file: None,
        }
    }
}

// SAFETY: a file is mapped in whole pages, other memory is whole words, and the constructors' callers promise the rest.
unsafe impl External for Mapping {
    fn bytes(&self) -> NonNull<[u8]> {
        self.bytes
    }

    fn mapped_len(&self) -> usize {
        #[cfg(target_os = "linux")]
        if self.file.is_some() {
            return self.bytes.len().next_multiple_of(linux::page_size());
        }
        self.bytes.len()
    }

    fn dma_buf(&self) -> Option<i32> {
        core::cfg_select! {
            target_os = "linux" => self.file.as_ref()?.dma_buf(),
            _ => None,
        }
    }

    fn set_host_reading(&self, _is_on: bool) -> Result<(), DeviceError> {
        #[cfg(target_os = "linux")]
        if self.dma_buf().is_some_and(|descriptor| !linux::sync(descriptor, _is_on)) {
            return Err(DeviceError::Driver {
                call: "DMA_BUF_IOCTL_SYNC",
                result: "an error from the exporter",
            });
        }
        Ok(())
    }
}

#[cfg(target_os = "linux")]
mod linux {
    use std::fs::File;
    use std::io::{self, Seek, SeekFrom};
    use std::os::fd::{AsRawFd, BorrowedFd, RawFd};
    use std::os::unix::fs::FileTypeExt;
    use std::ptr::NonNull;

    use memmap2::{MmapOptions, MmapRaw};

    use crate::DeviceError::{self, BadDescriptor};

    #[derive(Debug)]
    pub(super) struct Mapped {
        pages: MmapRaw,
        dma_buf: Option<File>,
    }

    impl Mapped {
        pub(super) fn new(descriptor: BorrowedFd<'_>, len: usize) -> Result<Self, DeviceError> {
            let mut file =
                File::from(descriptor.try_clone_to_owned().or(Err(BadDescriptor("cannot be duplicated")))?);
            let metadata = file.metadata().or(Err(BadDescriptor("cannot be examined")))?;
            let kind = metadata.file_type();
            // No device's driver is sent a request that is meant for a dma-buf.
            let is_device = kind.is_char_device() || kind.is_block_device();
            let is_dma_buf = !is_device && sync(file.as_raw_fd(), true) && sync(file.as_raw_fd(), false);
            let size = match is_dma_buf {
                true => file
                    .seek(SeekFrom::End(0))
                    .or(Err(BadDescriptor("is a dma-buf that does not tell its size")))?,
                false if kind.is_file() => metadata.len(),
                false => return Err(BadDescriptor("is not a dma-buf, a memfd or a file")),
            };
            if len as u64 > size {
                return Err(DeviceError::BufferTooShort { size: size as usize, needed: len });
            }
            // Some drivers pin only pages that could be written.
            let mut options = MmapOptions::new();
            let pages = options.len(len).map_raw(&file).or_else(|_| options.map_raw_read_only(&file));
            let pages = pages.or(Err(BadDescriptor("cannot be mapped for reading")))?;
            Ok(Self { pages, dma_buf: is_dma_buf.then_some(file) })
        }

        pub(super) fn start(&self) -> NonNull<u8> {
            NonNull::new(self.pages.as_mut_ptr()).unwrap_or(NonNull::dangling())
        }

        pub(super) fn dma_buf(&self) -> Option<RawFd> {
            self.dma_buf.as_ref().map(File::as_raw_fd)
        }
    }

    pub(super) fn page_size() -> usize {
        // SAFETY: it has no preconditions.
        unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
    }

    /// Starts or ends the processor's reading of a dma-buf. Gives whether that worked.
    pub(super) fn sync(descriptor: RawFd, starts: bool) -> bool {
        const READ: u64 = 1;
        const END: u64 = 4;
        let flags = if starts { READ } else { READ | END };
        // SAFETY: `DMA_BUF_IOCTL_SYNC` reads one `u64`.
        while unsafe { libc::ioctl(descriptor, libc::_IOW::<u64>(b'b'.into(), 0), &flags) } != 0 {
            if !matches!(
                io::Error::last_os_error().kind(),
                io::ErrorKind::Interrupted | io::ErrorKind::WouldBlock
            ) {
                return false;
            }
        }
        true
    }
}

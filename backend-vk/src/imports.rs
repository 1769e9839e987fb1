//! Buffers over memory from outside: a dma-buf, or pages of the host.
#![allow(unsafe_code, reason = "calls Vulkan")]

use std::ffi::CStr;
use std::sync::Arc;

use ash::{ext, khr, vk};
use kernlet_core::backend::External;

use crate::adapter::Adapter;
use crate::context::{Context, Owned};
use crate::instance::Instance;

pub(crate) const FOR_DMA_BUFS: [&CStr; 3] =
    [khr::external_memory_fd::NAME, ext::external_memory_dma_buf::NAME, ext::queue_family_foreign::NAME];
pub(crate) const FOR_PAGES: &CStr = ext::external_memory_host::NAME;

const DMA_BUF: vk::ExternalMemoryHandleTypeFlags = vk::ExternalMemoryHandleTypeFlags::DMA_BUF_EXT;
const PAGES: vk::ExternalMemoryHandleTypeFlags = vk::ExternalMemoryHandleTypeFlags::HOST_ALLOCATION_EXT;
const USAGE: vk::BufferUsageFlags = vk::BufferUsageFlags::from_raw(
    vk::BufferUsageFlags::STORAGE_BUFFER.as_raw() | vk::BufferUsageFlags::TRANSFER_SRC.as_raw(),
);
const REFUSED: &str = "the Vulkan driver refused to import it";

/// What a device can import.
pub(crate) struct Importer {
    #[cfg_attr(not(unix), expect(dead_code, reason = "only Linux has dma-bufs"))]
    dma_bufs: Option<khr::external_memory_fd::Device>,
    /// With what their address and size must be multiples of.
    pages: Option<(ext::external_memory_host::Device, usize)>,
}

/// The fields are dropped in order, so the memory outlives the driver's hold on it.
pub(crate) struct Import {
    pub(crate) buffer: Owned<vk::Buffer>,
    _allocation: Owned<vk::DeviceMemory>,
    pub(crate) memory: Arc<dyn External>,
}

impl Drop for Import {
    fn drop(&mut self) {
        if self.buffer.context.is_hung() {
            std::mem::forget(self.memory.clone());
        }
    }
}

impl Importer {
    pub(crate) fn new(instance: &Instance, adapter: &Adapter, device: &ash::Device) -> Self {
        let takes = |extension: &CStr, kind: vk::ExternalMemoryHandleTypeFlags| {
            adapter.offer.extensions.contains(&extension) && {
                let info = vk::PhysicalDeviceExternalBufferInfo::default().usage(USAGE).handle_type(kind);
                let mut answer = vk::ExternalBufferProperties::default();
                // SAFETY: these extensions are enabled only with Vulkan 1.1.
                unsafe {
                    instance.raw.get_physical_device_external_buffer_properties(
                        adapter.raw,
                        &info,
                        &mut answer,
                    )
                };
                let features = answer.external_memory_properties.external_memory_features;
                features.contains(vk::ExternalMemoryFeatureFlags::IMPORTABLE)
            }
        };
        let pages = takes(FOR_PAGES, PAGES).then(|| {
            let mut host = vk::PhysicalDeviceExternalMemoryHostPropertiesEXT::default();
            let mut query = vk::PhysicalDeviceProperties2::default().push_next(&mut host);
            // SAFETY: the adapter has the extension.
            unsafe { instance.raw.get_physical_device_properties2(adapter.raw, &mut query) };
            let alignment = host.min_imported_host_pointer_alignment.max(256) as usize;
            (ext::external_memory_host::Device::new(&instance.raw, device), alignment)
        });
        let dma_bufs = takes(FOR_DMA_BUFS[1], DMA_BUF)
            .then(|| khr::external_memory_fd::Device::new(&instance.raw, device));
        Self { dma_bufs, pages }
    }

    /// Gives the reason if the driver cannot read the memory where it lies.
    pub(crate) fn import(
        &self,
        context: &Arc<Context>,
        memory: &Arc<dyn External>,
    ) -> Result<Import, &'static str> {
        #[cfg(unix)]
        if let Some(descriptor) = memory.dma_buf() {
            return self.import_dma_buf(context, memory, descriptor);
        }
        let (functions, alignment) =
            self.pages.as_ref().ok_or("the Vulkan driver lacks VK_EXT_external_memory_host")?;
        let (start, size) =
            (memory.bytes().cast().as_ptr(), memory.bytes().len().next_multiple_of(*alignment));
        let mut pointer =
            vk::ImportMemoryHostPointerInfoEXT::default().handle_type(PAGES).host_pointer(start);
        if !start.addr().is_multiple_of(*alignment) || size > memory.mapped_len() {
            return Err("it is not whole pages of the size that the Vulkan driver imports");
        }
        let mut answer = vk::MemoryHostPointerPropertiesEXT::default();
        // SAFETY: the pages are mapped and aligned. ash has no wrapper for this.
        unsafe {
            (functions.fp().get_memory_host_pointer_properties_ext)(
                functions.device(),
                PAGES,
                start,
                &mut answer,
            )
        }
        .result()
        .or(Err(REFUSED))?;
        // Nothing flushes what the producer writes.
        let types = context.memory.memory_types_as_slice().iter().rev();
        let coherent = types.fold(0, |bits, kind| {
            bits << 1 | u32::from(kind.property_flags.contains(vk::MemoryPropertyFlags::HOST_COHERENT))
        });
        let (buffer, index) = buffer(context, (PAGES, answer.memory_type_bits & coherent), memory, size)?;
        let allocation =
            allocate(context, size, index, vk::MemoryAllocateInfo::default().push_next(&mut pointer))?;
        bind(buffer, allocation, memory)
    }

    #[cfg(unix)]
    fn import_dma_buf(
        &self,
        context: &Arc<Context>,
        memory: &Arc<dyn External>,
        descriptor: i32,
    ) -> Result<Import, &'static str> {
        use std::os::fd::{AsRawFd, BorrowedFd};
        let functions =
            self.dma_bufs.as_ref().ok_or("the Vulkan driver lacks VK_EXT_external_memory_dma_buf")?;
        // SAFETY: the memory keeps its descriptor open.
        let own = unsafe { BorrowedFd::borrow_raw(descriptor) }.try_clone_to_owned();
        let (own, mut answer) = (own.or(Err("no descriptor is free"))?, vk::MemoryFdPropertiesKHR::default());
        // SAFETY: the descriptor is a dma-buf's.
        unsafe { functions.get_memory_fd_properties(DMA_BUF, own.as_raw_fd(), &mut answer) }
            .or(Err(REFUSED))?;
        let (buffer, index) =
            buffer(context, (DMA_BUF, answer.memory_type_bits), memory, memory.mapped_len())?;
        let mut file = vk::ImportMemoryFdInfoKHR::default().handle_type(DMA_BUF).fd(own.as_raw_fd());
        let mut dedicated = vk::MemoryDedicatedAllocateInfo::default().buffer(buffer.raw);
        let info = vk::MemoryAllocateInfo::default().push_next(&mut file).push_next(&mut dedicated);
        let allocation = allocate(context, memory.mapped_len(), index, info)?;
        // The driver has taken the descriptor.
        std::mem::forget(own);
        bind(buffer, allocation, memory)
    }
}

/// A buffer that fits `size` bytes of one of the memory `types`, and the number of that type.
fn buffer(
    context: &Arc<Context>,
    (kind, types): (vk::ExternalMemoryHandleTypeFlags, u32),
    memory: &Arc<dyn External>,
    size: usize,
) -> Result<(Owned<vk::Buffer>, u32), &'static str> {
    let mut external = vk::ExternalMemoryBufferCreateInfo::default().handle_types(kind);
    let len = memory.bytes().len().next_multiple_of(4) as u64;
    let info = vk::BufferCreateInfo::default().size(len).usage(USAGE).push_next(&mut external);
    // SAFETY: the size is not zero, and the adapter imports such buffers.
    let buffer = context.own(unsafe { context.device.create_buffer(&info, None) }, "").or(Err(REFUSED))?;
    // SAFETY: the buffer is this device's.
    let needs = unsafe { context.device.get_buffer_memory_requirements(buffer.raw) };
    match needs.memory_type_bits & types {
        0 => Err("the Vulkan driver has no memory type for it"),
        _ if needs.size > size as u64 => Err("the Vulkan driver needs more padding after it than there is"),
        types => Ok((buffer, types.trailing_zeros())),
    }
}

fn allocate(
    context: &Arc<Context>,
    size: usize,
    index: u32,
    info: vk::MemoryAllocateInfo<'_>,
) -> Result<Owned<vk::DeviceMemory>, &'static str> {
    let info = info.allocation_size(size as u64).memory_type_index(index);
    // SAFETY: what is imported has this size, and the driver has named the type for it.
    context.own(unsafe { context.device.allocate_memory(&info, None) }, "").or(Err(REFUSED))
}

fn bind(
    buffer: Owned<vk::Buffer>,
    allocation: Owned<vk::DeviceMemory>,
    memory: &Arc<dyn External>,
) -> Result<Import, &'static str> {
    // SAFETY: the memory meets the buffer's requirements, and neither is bound yet.
    unsafe { buffer.context.device.bind_buffer_memory(buffer.raw, allocation.raw, 0) }.or(Err(REFUSED))?;
    Ok(Import { buffer, _allocation: allocation, memory: memory.clone() })
}

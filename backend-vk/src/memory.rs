//! Buffers, the choice of their memory, and the host's access to it.
#![allow(unsafe_code, reason = "calls Vulkan, and copies to and from mapped memory")]

use std::ptr::NonNull;
use std::sync::Arc;

use ash::vk::{self, MemoryPropertyFlags as Flags};
use kernlet_core::backend::AdapterKind;
use kernlet_core::{Error, Result};

use crate::context::{Context, Owned};
use crate::error::Named;

/// What a buffer is for, which decides its memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// Only the GPU touches it.
    Private,
    /// A pool that the host reads and writes in place.
    Unified,
    /// The staging ring.
    Staging,
    /// A few bytes that pass between the host and the GPU with no flush.
    Notes,
}

impl Purpose {
    /// The flags that it needs, and those that it would like and would avoid, the weightiest first.
    fn wishes(self) -> (Flags, [Flags; 3], Flags) {
        let none = Flags::empty();
        // Reads from uncached memory crawl, which costs more than flushing does.
        let (cached, coherent) = (Flags::HOST_CACHED, Flags::HOST_COHERENT);
        match self {
            Self::Private => (none, [Flags::DEVICE_LOCAL, none, none], Flags::HOST_VISIBLE),
            // AMD's integrated GPUs call only their uncached types local, though all are the same RAM.
            Self::Unified => (Flags::HOST_VISIBLE, [cached, Flags::DEVICE_LOCAL, coherent], none),
            Self::Staging => (Flags::HOST_VISIBLE, [cached, coherent, none], Flags::DEVICE_LOCAL),
            Self::Notes => (Flags::HOST_VISIBLE | coherent, [cached, none, none], none),
        }
    }

    /// The best of the types whose bits are in `allowed`. Among equals, drivers list the fastest first.
    fn choose(self, types: &[vk::MemoryType], allowed: u32) -> Option<usize> {
        let (needed, liked, avoided) = self.wishes();
        let special = Flags::PROTECTED | Flags::LAZILY_ALLOCATED | Flags::DEVICE_COHERENT_AMD;
        let usable = |&(index, flags): &(usize, Flags)| {
            allowed >> index & 1 == 1 && flags.contains(needed) && !flags.intersects(special)
        };
        let candidates = types.iter().map(|kind| kind.property_flags).enumerate().filter(usable);
        candidates
            .min_by_key(|&(_, flags)| (liked.map(|flag| !flags.contains(flag)), flags.intersects(avoided)))
            .map(|(index, _)| index)
    }
}

/// Whether the host can address the GPU's memory at full speed. A discrete card's window is too slow to read.
pub(crate) fn is_unified(kind: AdapterKind, memory: &vk::PhysicalDeviceMemoryProperties) -> bool {
    let shared =
        |kind: &vk::MemoryType| kind.property_flags.contains(Flags::DEVICE_LOCAL | Flags::HOST_VISIBLE);
    kind != AdapterKind::Discrete && memory.memory_types_as_slice().iter().any(shared)
}

/// A bit for each type whose heap has at least `size` bytes.
fn large_enough(memory: &vk::PhysicalDeviceMemoryProperties, size: u64) -> u32 {
    let fits = |kind: &vk::MemoryType| memory.memory_heaps[kind.heap_index as usize].size >= size;
    memory.memory_types_as_slice().iter().rev().fold(0, |bits, kind| bits << 1 | u32::from(fits(kind)))
}

/// The offset and size of the whole atoms that hold a range.
fn atoms(offset: usize, len: usize, atom: usize) -> (u64, u64) {
    let start = offset - offset % atom;
    (start as u64, ((offset + len).next_multiple_of(atom) - start) as u64)
}

pub(crate) struct Buffer {
    buffer: Owned<vk::Buffer>,
    memory: Owned<vk::DeviceMemory>,
    /// Dangling unless the purpose has the host use it.
    mapped: NonNull<u8>,
    /// The size of an atom, if the memory is not coherent.
    atom: Option<usize>,
}

// SAFETY: the mapping belongs to no thread, and the callers of `read` and `write` keep their ranges apart.
unsafe impl Send for Buffer {}
// SAFETY: as above.
unsafe impl Sync for Buffer {}

impl Buffer {
    pub(crate) fn new(
        context: &Arc<Context>,
        size: usize,
        purpose: Purpose,
        force_flush: bool,
    ) -> Result<Self> {
        use vk::BufferUsageFlags as Usage;
        let device = &context.device;
        let copies = Usage::TRANSFER_SRC | Usage::TRANSFER_DST;
        let bound = Usage::STORAGE_BUFFER | Usage::UNIFORM_BUFFER | Usage::INDIRECT_BUFFER;
        let usage = if purpose == Purpose::Staging { copies } else { copies | bound };
        let info = vk::BufferCreateInfo::default().size(size as u64).usage(usage);
        // SAFETY: the size is not zero, and is within the device's limit.
        let buffer = context.own(unsafe { device.create_buffer(&info, None) }, "vkCreateBuffer")?;
        // SAFETY: the buffer is this device's.
        let needs = unsafe { device.get_buffer_memory_requirements(buffer.raw) };
        let types = context.memory.memory_types_as_slice();
        if purpose.choose(types, needs.memory_type_bits).is_none() {
            return Err(Error::Unavailable("the Vulkan driver offers no memory type that a buffer can use"));
        }
        let atom = context.limits.non_coherent_atom_size.max(1);
        let size = needs.size.next_multiple_of(atom);
        let index = purpose.choose(types, needs.memory_type_bits & large_enough(&context.memory, size));
        let index = index.ok_or(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY).call("vkAllocateMemory")?;
        let info = vk::MemoryAllocateInfo::default().allocation_size(size).memory_type_index(index as u32);
        // SAFETY: the type is the device's, and its heap is large enough.
        let memory = context.own(unsafe { device.allocate_memory(&info, None) }, "vkAllocateMemory")?;
        // SAFETY: the memory meets the buffer's requirements, and neither is bound yet.
        unsafe { device.bind_buffer_memory(buffer.raw, memory.raw, 0) }.call("vkBindBufferMemory")?;
        if purpose == Purpose::Private {
            return Ok(Self { buffer, memory, mapped: NonNull::dangling(), atom: None });
        }
        // SAFETY: the memory is host-visible and not yet mapped. Freeing it unmaps it.
        let mapped = unsafe { device.map_memory(memory.raw, 0, vk::WHOLE_SIZE, vk::MemoryMapFlags::empty()) };
        let mapped = mapped.and_then(|at| NonNull::new(at.cast()).ok_or(vk::Result::ERROR_MEMORY_MAP_FAILED));
        let flushes = force_flush || !types[index].property_flags.contains(Flags::HOST_COHERENT);
        Ok(Self {
            buffer,
            memory,
            mapped: mapped.call("vkMapMemory")?,
            atom: flushes.then_some(atom as usize),
        })
    }

    pub(crate) fn raw(&self) -> vk::Buffer {
        self.buffer.raw
    }

    /// The size of the blocks that are flushed as one.
    pub(crate) fn granule(&self) -> usize {
        self.atom.unwrap_or(4).max(4)
    }

    /// The address of a range, with what the GPU wrote there visible.
    ///
    /// # Safety
    ///
    /// The buffer is mapped and holds the range, and nothing else writes the range's atoms meanwhile.
    pub(crate) unsafe fn acquire(&self, offset: usize, len: usize) -> Result<NonNull<u8>> {
        if let Some(range) = self.range(offset, len) {
            // SAFETY: the range is whole atoms of mapped memory.
            unsafe { self.memory.context.device.invalidate_mapped_memory_ranges(&[range]) }
                .call("vkInvalidateMappedMemoryRanges")?;
        }
        // SAFETY: the offset is inside the mapping.
        Ok(unsafe { self.mapped.add(offset) })
    }

    /// Makes what the host wrote to a range visible to later submissions.
    ///
    /// # Safety
    ///
    /// As for `acquire`.
    pub(crate) unsafe fn publish(&self, offset: usize, len: usize) -> Result<()> {
        let Some(range) = self.range(offset, len) else { return Ok(()) };
        // SAFETY: the range is whole atoms of mapped memory.
        unsafe { self.memory.context.device.flush_mapped_memory_ranges(&[range]) }
            .call("vkFlushMappedMemoryRanges")
    }

    /// # Safety
    ///
    /// As for `acquire`, and nothing reads the range meanwhile either.
    pub(crate) unsafe fn write(&self, offset: usize, bytes: &[u8]) -> Result<()> {
        // A flush writes whole atoms back, so the rest of a partly written one must be fresh.
        let whole_atoms = self.atom.is_none_or(|atom| (offset | bytes.len()).is_multiple_of(atom));
        // SAFETY: the caller's promise. `bytes` is not in the range, which no one else may be using.
        unsafe {
            let to = self.acquire(offset, if whole_atoms { 0 } else { bytes.len() })?;
            to.as_ptr().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
            self.publish(offset, bytes.len())
        }
    }

    /// # Safety
    ///
    /// As for `acquire`.
    pub(crate) unsafe fn read(&self, offset: usize, bytes: &mut [u8]) -> Result<()> {
        // SAFETY: the caller's promise. One bulk copy is also the fastest way out of uncached memory.
        unsafe {
            self.acquire(offset, bytes.len())?
                .as_ptr()
                .copy_to_nonoverlapping(bytes.as_mut_ptr(), bytes.len())
        };
        Ok(())
    }

    fn range(&self, offset: usize, len: usize) -> Option<vk::MappedMemoryRange<'static>> {
        let (offset, size) = atoms(offset, len, self.atom.filter(|_| len > 0)?);
        Some(vk::MappedMemoryRange::default().memory(self.memory.raw).offset(offset).size(size))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LOCAL: Flags = Flags::DEVICE_LOCAL;
    const VISIBLE: Flags = Flags::HOST_VISIBLE;
    const COHERENT: Flags = Flags::HOST_COHERENT;
    const CACHED: Flags = Flags::HOST_CACHED;

    fn choices(types: &[Flags], allowed: u32) -> [Option<usize>; 4] {
        let types: Vec<_> =
            types.iter().map(|&flags| vk::MemoryType::default().property_flags(flags)).collect();
        [Purpose::Private, Purpose::Unified, Purpose::Staging, Purpose::Notes]
            .map(|p| p.choose(&types, allowed))
    }

    #[test]
    fn a_discrete_card_keeps_the_pool_local_and_stages_through_cached_memory() {
        let types = [
            Flags::empty(),
            LOCAL | VISIBLE | COHERENT,
            LOCAL,
            VISIBLE | COHERENT,
            VISIBLE | COHERENT | CACHED,
        ];
        assert_eq!(choices(&types, !0), [Some(2), Some(4), Some(4), Some(4)]);
        assert_eq!(choices(&types, 0b01001), [Some(0), Some(3), Some(3), Some(3)]);
    }

    #[test]
    fn notes_avoid_the_cached_incoherent_memory_that_mali_lists_first() {
        let types = [LOCAL | VISIBLE | CACHED, LOCAL | VISIBLE | COHERENT, LOCAL | Flags::LAZILY_ALLOCATED];
        assert_eq!(choices(&types, !0), [Some(0), Some(0), Some(0), Some(1)]);
    }

    #[test]
    fn an_integrated_amd_gpu_has_its_pool_in_cached_memory_if_that_heap_holds_it() {
        let types = [
            (LOCAL, 1),
            (VISIBLE | COHERENT, 0),
            (LOCAL | VISIBLE | COHERENT, 1),
            (VISIBLE | COHERENT | CACHED, 0),
        ]
        .map(|(property_flags, heap_index)| vk::MemoryType { property_flags, heap_index });
        let heaps = [1 << 30, 2 << 30].map(|size| vk::MemoryHeap::default().size(size));
        let memory = vk::PhysicalDeviceMemoryProperties::default().memory_types(&types).memory_heaps(&heaps);
        assert!(is_unified(AdapterKind::Integrated, &memory) && !is_unified(AdapterKind::Discrete, &memory));
        let pool = |size| Purpose::Unified.choose(&types, large_enough(&memory, size));
        assert_eq!([1 << 30, 2 << 30, 3 << 30].map(pool), [Some(3), Some(2), None]);
    }

    #[test]
    fn one_uncached_type_serves_everything_on_a_pi() {
        assert_eq!(choices(&[LOCAL | VISIBLE | COHERENT], !0), [Some(0); 4]);
    }

    #[test]
    fn flushes_cover_whole_atoms_and_no_more() {
        assert_eq!(atoms(64, 60, 64), (64, 64));
        assert_eq!(atoms(127, 2, 64), (64, 128));
        assert_eq!(atoms(256, 256, 256), (256, 256));
        assert_eq!(atoms(5, 3, 1), (5, 3));
    }
}

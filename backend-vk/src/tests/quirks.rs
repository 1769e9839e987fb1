//! A layer that makes the driver behave as the weakest ones of boards do.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::ffi::c_void;

use ash::vk::{self, MemoryPropertyFlags as Flags, Result as Code};

use super::driver::wrappers;

type Address = *const c_void;

pub(super) const ATOM: u64 = 64;
/// Nanoseconds between two queries of a `short_clock`.
pub(super) const TICKS: u64 = 10;
const CLOCK_BITS: u32 = 36;

/// How this thread's driver differs from the real one.
#[derive(Clone, Copy, Default)]
pub(super) struct Quirks {
    /// It has the least that Vulkan 1.0 allows, and no optional feature.
    pub(super) floor: bool,
    /// Its one cached memory type is not coherent: bytes cross only in a flush or an invalidation.
    pub(super) incoherent: bool,
    /// Its 36-bit clock wraps after the first query of a pool.
    pub(super) short_clock: bool,
    /// No wait succeeds.
    pub(super) hung: bool,
    /// It names NVIDIA as its vendor. Otherwise it names none, whatever the real driver is.
    pub(super) nvidia: bool,
    /// Its `maxBufferSize`, where it has Vulkan 1.3.
    pub(super) max_buffer: Option<u64>,
}

/// The host's cache of an allocation.
struct Cached {
    /// Words, for their alignment.
    copy: Vec<u64>,
    mapped: *mut u8,
}

thread_local! {
    static QUIRKS: Cell<Quirks> = Cell::default();
    /// Those of the last pipeline.
    pub(super) static STAGE_FLAGS: Cell<vk::PipelineShaderStageCreateFlags> = Cell::default();
    /// Each barrier that was recorded, with the stages on its two sides, and each fill as `None`.
    pub(super) static RECORDED: RefCell<Vec<Option<[vk::PipelineStageFlags; 2]>>> = RefCell::default();
    /// Each adapter's incoherent memory type, and the real one behind it.
    static ADAPTERS: RefCell<HashMap<Address, Option<[u32; 2]>>> = RefCell::default();
    /// Those of the last device.
    static TYPES: Cell<Option<[u32; 2]>> = Cell::default();
    static CACHED: RefCell<HashMap<vk::DeviceMemory, Cached>> = RefCell::default();
}

pub(super) fn set(quirks: Quirks) {
    QUIRKS.set(quirks);
}

pub(super) fn get() -> Quirks {
    QUIRKS.get()
}

fn lower(limits: &mut vk::PhysicalDeviceLimits) {
    *limits = vk::PhysicalDeviceLimits {
        max_compute_work_group_size: [128, 128, 64],
        max_compute_work_group_invocations: 128,
        max_compute_shared_memory_size: 16 << 10,
        max_compute_work_group_count: [65_535; 3],
        max_per_stage_descriptor_storage_buffers: 4,
        max_descriptor_set_storage_buffers: 24,
        max_per_stage_descriptor_uniform_buffers: 12,
        max_descriptor_set_uniform_buffers: 72,
        max_storage_buffer_range: 1 << 27,
        max_uniform_buffer_range: 16 << 10,
        max_push_constants_size: 128,
        min_storage_buffer_offset_alignment: 256,
        min_uniform_buffer_offset_alignment: 256,
        non_coherent_atom_size: 256,
        ..Default::default()
    };
}

/// Adds the incoherent type, as the only one that is cached.
fn add_incoherent(memory: &mut vk::PhysicalDeviceMemoryProperties) -> [u32; 2] {
    let (types, count) = (&mut memory.memory_types, memory.memory_type_count as usize);
    let coherent = Flags::HOST_VISIBLE | Flags::HOST_COHERENT;
    let real = types.iter().position(|kind| kind.property_flags.contains(coherent)).unwrap();
    types.iter_mut().for_each(|kind| kind.property_flags &= !Flags::HOST_CACHED);
    types[count] = types[real];
    types[count].property_flags ^= Flags::HOST_COHERENT | Flags::HOST_CACHED;
    memory.memory_type_count += 1;
    [count as u32, real as u32]
}

/// Moves the bytes of a range between the host's cache and the memory.
///
/// # Safety
///
/// The range is mapped.
unsafe fn cross(range: &vk::MappedMemoryRange<'_>, flush: bool) {
    CACHED.with_borrow_mut(|all| {
        let Some(Cached { copy, mapped }) = all.get_mut(&range.memory) else { return };
        assert!((range.offset | range.size).is_multiple_of(ATOM), "{range:?}");
        let (offset, len) = (range.offset as usize, range.size as usize);
        let cached = &mut bytemuck::cast_slice_mut::<_, u8>(copy)[offset..offset + len];
        // SAFETY: the mapping is as long as its copy.
        let memory = unsafe { std::slice::from_raw_parts_mut(mapped.add(offset), len) };
        if flush { memory.copy_from_slice(cached) } else { cached.copy_from_slice(memory) }
    });
}

wrappers! {
    wrap, name, real, pass;
    vkGetPhysicalDeviceProperties: fn(adapter: Address, to: *mut vk::PhysicalDeviceProperties) = {
        pass();
        let (quirks, properties) = (get(), &mut *to);
        properties.vendor_id = if quirks.nvidia { 0x10de } else { 0 };
        if quirks.floor {
            properties.api_version = vk::API_VERSION_1_0;
            lower(&mut properties.limits);
        }
        if quirks.incoherent {
            properties.limits.non_coherent_atom_size = ATOM;
        }
        if quirks.short_clock {
            properties.limits.timestamp_period = 1.0;
        }
    };
    vkGetPhysicalDeviceProperties2: fn(adapter: Address, to: *mut vk::BaseOutStructure<'static>) = {
        pass();
        let mut next = to;
        while let (false, Some(size)) = (next.is_null(), get().max_buffer) {
            if (*next).s_type == vk::StructureType::PHYSICAL_DEVICE_MAINTENANCE_4_PROPERTIES {
                (*next.cast::<vk::PhysicalDeviceMaintenance4Properties<'_>>()).max_buffer_size = size;
            }
            next = (*next).p_next;
        }
    };
    vkCreateComputePipelines: fn(device: Address, cache: u64, count: u32,
        info: *const vk::ComputePipelineCreateInfo<'static>, heap: Address, made: Address) -> Code = {
        STAGE_FLAGS.set((*info).stage.flags);
        pass()
    };
    vkCmdPipelineBarrier: fn(commands: Address, from: vk::PipelineStageFlags, to: vk::PipelineStageFlags, flags: u32,
        memories: u32, memory: Address, buffers: u32, buffer: Address, images: u32, image: Address) = {
        RECORDED.with_borrow_mut(|all| all.push(Some([from, to])));
        pass();
    };
    vkCmdFillBuffer: fn(commands: Address, buffer: u64, offset: u64, len: u64, word: u32) = {
        RECORDED.with_borrow_mut(|all| all.push(None));
        pass();
    };
    vkGetPhysicalDeviceFeatures: fn(adapter: Address, to: *mut vk::PhysicalDeviceFeatures)
        = if get().floor { to.write(Default::default()) } else { pass() };
    vkGetPhysicalDeviceQueueFamilyProperties: fn(adapter: Address, count: *mut u32, to: *mut vk::QueueFamilyProperties) = {
        pass();
        if !to.is_null() && (get().floor || get().short_clock) {
            let bits = if get().floor { 0 } else { CLOCK_BITS };
            (0..*count as usize).for_each(|nth| (*to.add(nth)).timestamp_valid_bits = bits);
        }
    };
    vkGetQueryPoolResults: fn(device: Address, pool: u64, first: u32, count: u32, len: usize, to: *mut u64, stride: u64,
        flags: u32) -> Code = {
        let code = pass();
        if get().short_clock {
            to.write((u64::from(first) * TICKS).wrapping_sub(1) % (1 << CLOCK_BITS));
        }
        code
    };

    vkGetPhysicalDeviceMemoryProperties: fn(adapter: Address, to: *mut vk::PhysicalDeviceMemoryProperties) = {
        pass();
        let types = get().incoherent.then(|| add_incoherent(&mut *to));
        ADAPTERS.with_borrow_mut(|all| all.insert(adapter, types));
    };
    vkCreateDevice: fn(adapter: Address, info: Address, heap: Address, made: Address) -> Code = {
        TYPES.set(ADAPTERS.with_borrow(|all| all[&adapter]));
        pass()
    };
    vkGetBufferMemoryRequirements: fn(device: Address, buffer: u64, to: *mut vk::MemoryRequirements) = {
        pass();
        if let Some([fake, behind]) = TYPES.get() {
            (*to).memory_type_bits |= ((*to).memory_type_bits >> behind & 1) << fake;
        }
    };
    vkAllocateMemory: fn(device: Address, info: *const vk::MemoryAllocateInfo<'static>, heap: Address,
        made: *mut vk::DeviceMemory) -> Code = match TYPES.get() {
        Some([fake, behind]) if (*info).memory_type_index == fake => {
            let code = real(device, &(*info).memory_type_index(behind), heap, made);
            let copy = vec![0xcdcd_cdcd_cdcd_cdcd; (*info).allocation_size as usize / 8];
            CACHED.with_borrow_mut(|all| all.insert(*made, Cached { copy, mapped: std::ptr::null_mut() }));
            code
        }
        _ => pass(),
    };
    vkMapMemory: fn(device: Address, memory: vk::DeviceMemory, offset: u64, len: u64, flags: u32, to: *mut *mut u8)
        -> Code = {
        let code = pass();
        CACHED.with_borrow_mut(|all| {
            all.entry(memory).and_modify(|cached| cached.mapped = to.replace(cached.copy.as_mut_ptr().cast()));
        });
        code
    };
    vkFreeMemory: fn(device: Address, memory: vk::DeviceMemory, heap: Address) = {
        CACHED.with_borrow_mut(|all| all.remove(&memory));
        pass();
    };
    vkFlushMappedMemoryRanges | vkInvalidateMappedMemoryRanges:
        fn(device: Address, count: u32, ranges: *const vk::MappedMemoryRange<'static>) -> Code = {
        (0..count as usize).for_each(|nth| cross(&*ranges.add(nth), name.starts_with("vkFlush")));
        pass()
    };
}

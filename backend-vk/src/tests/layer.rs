//! A layer that fails Vulkan's calls as the harness says, and counts its objects.
//!
//! Its GPU is as slow as can be: a submission reaches the driver only when its fence is waited for. So the
//! calls of a test are the same each time, and output that is read too early or after a loss is truly stale.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::ffi::{CStr, c_char, c_void};
use std::sync::OnceLock;

use ash::vk::{self, Result as Code};

use super::driver::{self, Fault, wrappers};
use super::quirks;

type Address = *const c_void;
type Submit = unsafe extern "system" fn(vk::Queue, u32, *const vk::SubmitInfo<'static>, vk::Fence) -> Code;

struct Submission {
    submit: Submit,
    queue: vk::Queue,
    commands: vk::CommandBuffer,
    fence: vk::Fence,
}

thread_local!(static PENDING: RefCell<VecDeque<Submission>> = RefCell::default());

/// The loader, seen through the layer.
pub(crate) fn over(entry: ash::Entry) -> ash::Entry {
    static REAL: OnceLock<ash::Entry> = OnceLock::new();
    unsafe extern "system" fn find(instance: vk::Instance, name: *const c_char) -> vk::PFN_vkVoidFunction {
        // SAFETY: the call is passed on as it came.
        unsafe { replace(name, REAL.get()?.get_instance_proc_addr(instance, name)) }
    }
    REAL.get_or_init(|| entry);
    // SAFETY: `find` keeps the contract of the function that it stands for, whose library stays loaded.
    unsafe { ash::Entry::from_static_fn(ash::StaticFn { get_instance_proc_addr: find }) }
}

/// # Safety
///
/// `name` is a C string that names `real`.
unsafe fn replace(name: *const c_char, real: vk::PFN_vkVoidFunction) -> vk::PFN_vkVoidFunction {
    // SAFETY: the caller's promise, and a wrapper has the type of what it wraps.
    unsafe {
        let name = CStr::from_ptr(name).to_str().unwrap();
        let below = quirks::wrap(name, real? as Address).unwrap_or(real? as Address);
        std::mem::transmute_copy(&wrap(name, below).unwrap_or(below))
    }
}

fn fallible(call: &'static str, pass: impl FnOnce() -> Code) -> Code {
    match driver::strike(call) {
        Some(Fault::OutOfMemory) => Code::ERROR_OUT_OF_DEVICE_MEMORY,
        Some(Fault::Exhausted) => Code::ERROR_OUT_OF_HOST_MEMORY,
        Some(Fault::Lost) => Code::ERROR_DEVICE_LOST,
        Some(Fault::Reset) | None => pass(),
    }
}

/// The kind of object that a call makes or destroys.
fn kind(call: &'static str) -> &'static str {
    let verbs = ["vkCreateCompute", "vkCreate", "vkAllocate", "vkDestroy", "vkFree"];
    verbs.iter().find_map(|verb| call.strip_prefix(verb)).unwrap().trim_end_matches('s')
}

fn create(call: &'static str, pass: impl FnOnce() -> Code) -> Code {
    let code = fallible(call, pass);
    driver::count(kind(call), isize::from(code == Code::SUCCESS));
    code
}

fn destroy(call: &'static str, pass: impl FnOnce()) {
    driver::count(kind(call), -1);
    pass();
}

fn is_pending(fence: vk::Fence) -> bool {
    PENDING.with_borrow(|pending| pending.iter().any(|submission| submission.fence == fence))
}

/// Gives the driver the submissions up to that of `fence`. After a reset, only their fences.
fn run_through(fence: vk::Fence) {
    while is_pending(fence) {
        let Submission { submit, queue, commands, fence } =
            PENDING.with_borrow_mut(VecDeque::pop_front).unwrap();
        let commands = [commands];
        let info = vk::SubmitInfo::default().command_buffers(&commands);
        // SAFETY: it is the backend's submission, whose objects the backend must have kept.
        let code = unsafe { submit(queue, u32::from(!driver::is_lost()), (&raw const info).cast(), fence) };
        assert_eq!(code, Code::SUCCESS);
    }
}

wrappers! {
    wrap, name, real, pass;
    vkGetDeviceProcAddr: fn(device: Address, function: *const c_char) -> vk::PFN_vkVoidFunction = replace(function, pass());

    vkCreateInstance: fn(info: Address, heap: Address, made: Address) -> Code = create(name, pass);
    vkCreateDevice | vkCreateBuffer | vkAllocateMemory | vkCreateCommandPool | vkCreateDescriptorPool
        | vkCreateDescriptorSetLayout | vkCreatePipelineLayout | vkCreateShaderModule | vkCreatePipelineCache
        | vkCreateQueryPool | vkCreateFence:
        fn(parent: Address, info: Address, heap: Address, made: Address) -> Code = create(name, pass);
    vkCreateComputePipelines: fn(device: Address, cache: u64, count: u32, info: Address, heap: Address, made: *mut u64)
        -> Code = { made.write(0); create(name, pass) };

    vkDestroyInstance | vkDestroyDevice: fn(object: Address, heap: Address) = destroy(name, pass);
    vkDestroyBuffer | vkFreeMemory | vkDestroyCommandPool | vkDestroyDescriptorPool | vkDestroyDescriptorSetLayout
        | vkDestroyPipelineLayout | vkDestroyShaderModule | vkDestroyPipelineCache | vkDestroyQueryPool
        | vkDestroyPipeline:
        fn(device: Address, object: u64, heap: Address) = destroy(name, pass);
    vkDestroyFence: fn(device: Address, fence: vk::Fence, heap: Address) = {
        driver::count("fence destroyed in flight", isize::from(is_pending(fence) && !driver::is_lost()));
        PENDING.with_borrow_mut(|pending| pending.retain(|submission| submission.fence != fence));
        destroy(name, pass);
    };

    vkEnumerateInstanceVersion | vkEndCommandBuffer: fn(a: Address) -> Code = fallible(name, pass);
    vkBeginCommandBuffer: fn(a: Address, b: Address) -> Code = fallible(name, pass);
    vkEnumerateInstanceExtensionProperties | vkEnumeratePhysicalDevices | vkAllocateCommandBuffers
        | vkAllocateDescriptorSets | vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR:
        fn(a: Address, b: Address, c: Address) -> Code = fallible(name, pass);
    vkEnumerateDeviceExtensionProperties | vkCreateDebugUtilsMessengerEXT:
        fn(a: Address, b: Address, c: Address, d: Address) -> Code = fallible(name, pass);
    vkResetFences | vkFlushMappedMemoryRanges | vkInvalidateMappedMemoryRanges:
        fn(device: Address, count: u32, list: Address) -> Code = fallible(name, pass);
    vkResetCommandPool | vkResetDescriptorPool: fn(device: Address, pool: u64, flags: u32) -> Code = fallible(name, pass);
    vkBindBufferMemory: fn(device: Address, buffer: u64, memory: u64, offset: u64) -> Code = fallible(name, pass);
    vkMapMemory: fn(device: Address, memory: u64, offset: u64, len: u64, flags: u32, to: Address) -> Code
        = fallible(name, pass);
    vkGetPipelineCacheData: fn(device: Address, cache: u64, len: Address, to: Address) -> Code = fallible(name, pass);
    vkGetQueryPoolResults: fn(device: Address, pool: u64, first: u32, count: u32, len: usize, to: Address, stride: u64,
        flags: u32) -> Code = fallible(name, pass);

    vkCmdDispatch: fn(commands: Address, x: u32, y: u32, z: u32) = driver::dispatch(pass);
    vkCmdDispatchIndirect: fn(commands: Address, buffer: u64, offset: u64) = driver::dispatch(pass);
    vkQueueSubmit: fn(queue: vk::Queue, count: u32, info: *const vk::SubmitInfo<'static>, fence: vk::Fence) -> Code
        = fallible(name, || {
            assert_eq!((count, (*info).command_buffer_count), (1, 1));
            let submission = Submission { submit: real, queue, commands: *(*info).p_command_buffers, fence };
            PENDING.with_borrow_mut(|pending| pending.push_back(submission));
            Code::SUCCESS
        });
    vkGetFenceStatus: fn(device: Address, fence: vk::Fence) -> Code = fallible(name, pass);
    vkWaitForFences: fn(device: Address, count: u32, fences: *const vk::Fence, all: u32, nanos: u64) -> Code
        = fallible(name, || {
            if quirks::get().hung {
                return Code::TIMEOUT;
            }
            (0..count as usize).for_each(|nth| run_through(*fences.add(nth)));
            real(device, count, fences, all, u64::MAX)
        });
}

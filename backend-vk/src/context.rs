//! The logical device, and ownership of the objects that are made from it.
#![allow(unsafe_code, reason = "calls Vulkan")]

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed, Ordering::SeqCst};

use ash::vk;
use kernlet_core::backend::with_lifecycle_lock;
use kernlet_core::{Error, Result};

use crate::adapter::Adapter;
use crate::error::Named;
use crate::imports::Importer;
use crate::instance::Instance;
use crate::{Options, spares};

pub(crate) struct Context {
    pub(crate) device: ash::Device,
    pub(crate) family: u32,
    pub(crate) memory: vk::PhysicalDeviceMemoryProperties,
    pub(crate) limits: vk::PhysicalDeviceLimits,
    pub(crate) importer: Importer,
    /// The GPU still had work when the device was dropped, so nothing may be destroyed.
    hung: AtomicBool,
    /// The adapter to keep the device for after the drop, if its driver calls for that.
    spare_of: Option<vk::PhysicalDevice>,
    lost: AtomicBool,
    /// How many objects have been destroyed. A handle may name another object once this has changed.
    pub(crate) destroyed: AtomicU64,
}

impl Context {
    pub(crate) fn open(options: &Options) -> Result<(Arc<Self>, Adapter)> {
        let instance = Instance::shared(options)?;
        let adapter = with_lifecycle_lock(|| Adapter::choose(instance, options))?;
        let queues = [vk::DeviceQueueCreateInfo::default()
            .queue_family_index(adapter.family)
            .queue_priorities(&[1.0])];
        let extensions: Vec<_> = adapter.offer.extensions.iter().map(|name| name.as_ptr()).collect();
        let mut offer = adapter.offer.clone();
        let info = offer.enable(
            vk::DeviceCreateInfo::default().queue_create_infos(&queues).enabled_extension_names(&extensions),
        );
        // SAFETY: the adapter is this instance's, and offers everything that is asked for.
        let create = || unsafe { instance.raw.create_device(adapter.raw, &info, None) };
        let spare_of = spares::is_wanted(&adapter.properties).then_some(adapter.raw);
        let device = spare_of
            .and_then(spares::take)
            .map_or_else(|| with_lifecycle_lock(create), Ok)
            .call("vkCreateDevice")?;
        let context = Self {
            importer: Importer::new(instance, &adapter, &device),
            device,
            family: adapter.family,
            memory: adapter.memory,
            limits: adapter.properties.limits,
            hung: AtomicBool::new(false),
            spare_of,
            lost: AtomicBool::new(false),
            destroyed: AtomicU64::new(0),
        };
        Ok((Arc::new(context), adapter))
    }

    /// Takes ownership of what the call named `call` has just made.
    pub(crate) fn own<T: Destroy>(
        self: &Arc<Self>,
        made: Result<T, vk::Result>,
        call: &'static str,
    ) -> Result<Owned<T>> {
        Ok(Owned { raw: made.call(call)?, context: Arc::clone(self) })
    }

    /// A lost device stays lost, though a wait on it may succeed.
    pub(crate) fn note(&self, error: Error) {
        self.lost.fetch_or(matches!(error, Error::DeviceLost), Relaxed);
    }

    pub(crate) fn is_hung(&self) -> bool {
        self.hung.load(Relaxed)
    }

    pub(crate) fn leak_everything(&self) {
        log::error!("the GPU has not finished, so the device's objects are leaked");
        self.hung.store(true, Relaxed);
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        if self.is_hung() {
            return;
        }
        // SAFETY: nothing else has the queue.
        let is_sound = || !self.lost.load(Relaxed) && unsafe { self.device.device_wait_idle() }.is_ok();
        match self.spare_of {
            Some(adapter) if is_sound() => spares::keep(adapter, self.device.clone()),
            // SAFETY: every child holds the context, so all are gone.
            _ => with_lifecycle_lock(|| unsafe { self.device.destroy_device(None) }),
        }
    }
}

/// A Vulkan object that is destroyed when this is dropped, which its owner delays until the GPU is done with it.
pub(crate) struct Owned<T: Destroy> {
    pub(crate) raw: T,
    pub(crate) context: Arc<Context>,
}

impl<T: Destroy> Drop for Owned<T> {
    fn drop(&mut self) {
        self.context.destroyed.fetch_add(1, SeqCst);
        if !self.context.is_hung() {
            // SAFETY: it is this device's and idle, and this is its only owner.
            unsafe { self.raw.destroy(&self.context.device) }
        }
    }
}

pub(crate) trait Destroy: Copy {
    /// # Safety
    ///
    /// The object is `device`'s, is idle, and is not used again.
    unsafe fn destroy(self, device: &ash::Device);
}

macro_rules! destroy {
    ($($object:ident => $function:ident,)*) => {$(
        impl Destroy for vk::$object {
            unsafe fn destroy(self, device: &ash::Device) {
                // SAFETY: the caller's promise.
                unsafe { device.$function(self, None) }
            }
        }
    )*};
}

destroy! {
    Buffer => destroy_buffer,
    CommandPool => destroy_command_pool,
    DescriptorPool => destroy_descriptor_pool,
    DescriptorSetLayout => destroy_descriptor_set_layout,
    DeviceMemory => free_memory,
    Fence => destroy_fence,
    Pipeline => destroy_pipeline,
    PipelineCache => destroy_pipeline_cache,
    PipelineLayout => destroy_pipeline_layout,
    QueryPool => destroy_query_pool,
    ShaderModule => destroy_shader_module,
}

//! Compute pipelines, and their cache on disk.
#![allow(unsafe_code, reason = "calls Vulkan")]

use std::sync::Arc;

use ash::vk;
use kernlet_core::backend::{Bound, DiskCache, LoadedKernel, Witness, is_in_place};
use kernlet_core::package::{BindingKind, Interface};
use kernlet_core::{Features, Limits, MAX_BINDINGS, Result};

use crate::aliased::Aliased;
use crate::context::{Context, Owned};
use crate::watched::watch;

/// The descriptor that a binding takes, unless it is pushed.
pub(crate) fn descriptor_type(kind: BindingKind) -> Option<vk::DescriptorType> {
    match kind {
        BindingKind::Storage => Some(vk::DescriptorType::STORAGE_BUFFER),
        BindingKind::Uniform => Some(vk::DescriptorType::UNIFORM_BUFFER),
        BindingKind::Immediate => None,
    }
}

pub(crate) struct Pipeline {
    pub(crate) pipeline: Owned<vk::Pipeline>,
    pub(crate) layout: Owned<vk::PipelineLayout>,
    pub(crate) set_layout: Owned<vk::DescriptorSetLayout>,
}

impl Pipeline {
    /// # Safety
    ///
    /// `spirv` is valid for the device, and its `main` uses these descriptors in set 0 and these push constants.
    pub(crate) unsafe fn new(
        context: &Arc<Context>,
        spirv: &[u32],
        descriptors: &[vk::DescriptorType],
        push_size: u32,
        flags: vk::PipelineShaderStageCreateFlags,
        disk: Option<&DiskCache>,
    ) -> Result<Self> {
        const STAGE: vk::ShaderStageFlags = vk::ShaderStageFlags::COMPUTE;
        let device = &context.device;
        let slot = vk::DescriptorSetLayoutBinding::default().descriptor_count(1).stage_flags(STAGE);
        let slots: heapless::Vec<_, MAX_BINDINGS> =
            (0..).zip(descriptors).map(|(index, &kind)| slot.binding(index).descriptor_type(kind)).collect();
        let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&slots);
        // SAFETY: the counts were checked against the device's limits.
        let set_layout = context.own(
            unsafe { device.create_descriptor_set_layout(&info, None) },
            "vkCreateDescriptorSetLayout",
        )?;
        let (sets, push) =
            ([set_layout.raw], [vk::PushConstantRange::default().stage_flags(STAGE).size(push_size)]);
        let info = vk::PipelineLayoutCreateInfo::default()
            .set_layouts(&sets)
            .push_constant_ranges(&push[..usize::from(push_size > 0)]);
        // SAFETY: as above.
        let layout =
            context.own(unsafe { device.create_pipeline_layout(&info, None) }, "vkCreatePipelineLayout")?;
        let info = vk::ShaderModuleCreateInfo::default().code(spirv);
        // SAFETY: the caller's promise.
        let module =
            context.own(unsafe { device.create_shader_module(&info, None) }, "vkCreateShaderModule")?;

        let cache = disk.map(|disk| Cache::open(context, disk, bytemuck::cast_slice(spirv))).transpose()?;
        let stage = vk::PipelineShaderStageCreateInfo::default()
            .flags(flags)
            .stage(STAGE)
            .name(c"main")
            .module(module.raw);
        let info = [vk::ComputePipelineCreateInfo::default().stage(stage).layout(layout.raw)];
        let raw_cache = cache.as_ref().map_or(vk::PipelineCache::null(), |cache| cache.driver.raw);
        let (create, mut raw) = (device.fp_v1_0().create_compute_pipelines, vk::Pipeline::null());
        // SAFETY: the caller's promise, and the layout is the one that it describes. ash's wrapper would allocate.
        let made =
            unsafe { create(device.handle(), raw_cache, 1, info.as_ptr(), std::ptr::null(), &mut raw) };
        let pipeline = context.own(made.result_with_success(raw), "vkCreateComputePipelines")?;
        if let Some(cache) = cache.filter(|cache| !cache.warm) {
            cache.save();
        }
        Ok(Self { pipeline, layout, set_layout })
    }
}

/// One kernel's cache. A file for each keeps saving linear, and lets processes share a folder.
struct Cache<'a> {
    driver: Owned<vk::PipelineCache>,
    disk: &'a DiskCache,
    key: &'a [u8],
    warm: bool,
}

impl<'a> Cache<'a> {
    fn open(context: &Arc<Context>, disk: &'a DiskCache, key: &'a [u8]) -> Result<Self> {
        let create = |data: Option<&[u8]>| {
            // Some drivers refuse a pointer with no data, so an empty cache keeps the null one.
            let empty = vk::PipelineCacheCreateInfo::default();
            let info = data.map_or(empty, |data| empty.initial_data(data));
            // SAFETY: any data is what this driver gave for this adapter, as its key and checksum show.
            let driver = context
                .own(unsafe { context.device.create_pipeline_cache(&info, None) }, "vkCreatePipelineCache")?;
            Ok(Self { driver, disk, key, warm: data.is_some() })
        };
        let saved = disk.load(key).filter(|data| !data.is_empty());
        saved.and_then(|data| create(Some(&data)).ok()).map_or_else(|| create(None), Ok)
    }

    /// A cache is only ever a help, so a failure to save it is no more than a warning.
    fn save(&self) {
        // SAFETY: the cache is this device's.
        let data = unsafe { self.driver.context.device.get_pipeline_cache_data(self.driver.raw) };
        if let Err(error) =
            data.map_err(std::io::Error::other).and_then(|data| self.disk.save(self.key, &data))
        {
            log::warn!("a pipeline was not saved to the cache: {error}");
        }
    }
}

/// A kernel on a Vulkan device.
#[derive(Clone)]
pub struct Kernel(Arc<Loaded>);

struct Loaded {
    pipeline: Pipeline,
    aliased: Option<Aliased>,
    bounds_loops: bool,
    /// A number that no other kernel has, if it takes a witness.
    watched: Option<u64>,
    interface: Box<[u8]>,
}

impl Kernel {
    /// # Safety
    ///
    /// `spirv` is valid for the device, and has this interface and these features. With a `watchdog`, those are
    /// the device's limits.
    pub(crate) unsafe fn new(
        context: &Arc<Context>,
        spirv: &[u32],
        interface: Interface<'_>,
        features: Features,
        watchdog: Option<&Limits>,
        disk: Option<&DiskCache>,
    ) -> Result<Self> {
        let bounds_loops = features.contains(Features::LOOP_BOUND);
        let kinds = interface
            .bindings()
            .map(|binding| binding.kind)
            .chain(bounds_loops.then_some(BindingKind::Storage));
        let mut descriptors: Vec<_> = kinds.filter_map(descriptor_type).collect();
        let watched = watchdog.and_then(|limits| {
            Witness::add_to(&interface, bounds_loops, limits, |_| watch(spirv, descriptors.len() as u32))
        });
        let (spirv, watched) = watched.as_ref().map_or((spirv, None), |(spirv, id)| (spirv, Some(*id)));
        descriptors.extend(watched.map(|_| vk::DescriptorType::STORAGE_BUFFER));
        let pushed = interface.bindings().find(|binding| binding.kind == BindingKind::Immediate);
        let push_size = pushed.map_or(0, |binding| binding.min_size.next_multiple_of(4));
        // Vulkan demands this of cooperative matrices in any SPIR-V before 1.6, and packages hold 1.3.
        let flags = if features.contains(Features::COOPERATIVE_MATRIX) {
            vk::PipelineShaderStageCreateFlags::REQUIRE_FULL_SUBGROUPS
        } else {
            vk::PipelineShaderStageCreateFlags::empty()
        };
        // SAFETY: the caller's promise. A device that offers those matrices has full subgroups enabled.
        let pipeline = unsafe { Pipeline::new(context, spirv, &descriptors, push_size, flags, disk) }?;
        // SAFETY: as above.
        let aliased = unsafe { Aliased::new(spirv, descriptors, push_size, flags) };
        Ok(Self(Arc::new(Loaded {
            pipeline,
            aliased,
            bounds_loops,
            watched,
            interface: interface.bytes().into(),
        })))
    }

    /// The pipeline that is right for these arguments.
    pub(crate) fn pipeline(&self, context: &Arc<Context>, bindings: &[Bound<'_>]) -> Result<&Pipeline> {
        let aliased = self.0.aliased.as_ref().filter(|_| is_in_place(bindings));
        aliased.map_or(Ok(&self.0.pipeline), |aliased| aliased.pipeline(context))
    }

    /// Whether it takes a loop report after its own buffers.
    pub(crate) fn bounds_loops(&self) -> bool {
        self.0.bounds_loops
    }

    /// Its number for the pacer, if it takes a witness after all its other buffers.
    pub(crate) fn watched(&self) -> Option<u64> {
        self.0.watched
    }
}

impl LoadedKernel for Kernel {
    fn interface(&self) -> Interface<'_> {
        Interface::new(&self.0.interface)
    }
}

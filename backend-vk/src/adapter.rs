//! Lists the adapters, and chooses one.
#![allow(unsafe_code, reason = "calls Vulkan")]

use std::ffi::CStr;

use ash::{khr, vk};
use kernlet_core::backend::{AdapterInfo, AdapterKind, with_lifecycle_lock};
use kernlet_core::{Error, Features, Limits, MAX_BINDINGS, MAX_PARAMS_BYTES, Result};

use crate::Options;
use crate::error::Named;
use crate::features::Offer;
use crate::instance::{Instance, NO_DRIVER, offers};

/// The Vulkan adapters that can compute, the most capable first.
pub fn adapters() -> Result<Vec<AdapterInfo>> {
    let instance = Instance::shared(&Options::default())?;
    Ok(with_lifecycle_lock(|| Adapter::all(instance))?.into_iter().map(|adapter| adapter.info).collect())
}

pub(crate) struct Adapter {
    pub(crate) raw: vk::PhysicalDevice,
    pub(crate) info: AdapterInfo,
    pub(crate) properties: vk::PhysicalDeviceProperties,
    pub(crate) memory: vk::PhysicalDeviceMemoryProperties,
    pub(crate) offer: Offer,
    /// The version that both it and the instance have.
    pub(crate) version: u32,
    pub(crate) family: u32,
    pub(crate) timestamp_bits: u32,
    /// The most bytes in one buffer with an allocation of its own.
    pub(crate) max_buffer: u64,
    pub(crate) subgroup_size: u32,
}

impl Adapter {
    pub(crate) fn choose(instance: &Instance, options: &Options) -> Result<Self> {
        let mut adapters = Self::all(instance)?;
        adapters.retain(|adapter| options.gpu.adapter.as_ref().is_none_or(|name| adapter.info.matches(name)));
        let best =
            adapters.into_iter().next().ok_or(Error::Unavailable("no Vulkan adapter has that name"))?;
        if best.info.kind == AdapterKind::Software && !options.gpu.allow_software {
            return Err(Error::Unavailable("the only Vulkan driver runs on the CPU"));
        }
        Ok(best)
    }

    fn all(instance: &Instance) -> Result<Vec<Self>> {
        // SAFETY: the instance is alive.
        let listed = match unsafe { instance.raw.enumerate_physical_devices() } {
            // The loader's answer when every driver finds no hardware.
            Err(vk::Result::ERROR_INITIALIZATION_FAILED) => Vec::new(),
            result => result.call("vkEnumeratePhysicalDevices")?,
        };
        let probed = listed.into_iter().filter_map(|raw| Self::probe(instance, raw).transpose());
        let mut adapters = probed.collect::<Result<Vec<_>>>()?;
        adapters.sort_by_key(|adapter| adapter.info.kind);
        if adapters.is_empty() { Err(NO_DRIVER) } else { Ok(adapters) }
    }

    fn probe(instance: &Instance, raw: vk::PhysicalDevice) -> Result<Option<Self>> {
        // SAFETY: the adapter is this instance's.
        let (properties, memory, families, extensions) = unsafe {
            (
                instance.raw.get_physical_device_properties(raw),
                instance.raw.get_physical_device_memory_properties(raw),
                instance.raw.get_physical_device_queue_family_properties(raw),
                instance.raw.enumerate_device_extension_properties(raw),
            )
        };
        let extensions = extensions.call("vkEnumerateDeviceExtensionProperties")?;
        let Some(family) =
            families.iter().position(|family| family.queue_flags.contains(vk::QueueFlags::COMPUTE))
        else {
            return Ok(None);
        };
        let version = properties.api_version.min(instance.version);
        let mut subgroups = vk::PhysicalDeviceSubgroupProperties::default();
        let mut sizes =
            vk::PhysicalDeviceMaintenance3Properties::default().max_memory_allocation_size(u64::MAX);
        let mut driver = vk::PhysicalDeviceDriverProperties::default();
        let mut buffers = vk::PhysicalDeviceMaintenance4Properties::default().max_buffer_size(u64::MAX);
        if version >= vk::API_VERSION_1_1 {
            let mut query =
                vk::PhysicalDeviceProperties2::default().push_next(&mut subgroups).push_next(&mut sizes);
            if version >= vk::API_VERSION_1_2 {
                query = query.push_next(&mut driver);
            }
            if version >= vk::API_VERSION_1_3 || offers(&extensions, khr::maintenance4::NAME) {
                query = query.push_next(&mut buffers);
            }
            // SAFETY: the instance and the adapter have the versions that these structs need.
            unsafe { instance.raw.get_physical_device_properties2(raw, &mut query) };
        }
        let offer = Offer::query(instance, raw, version, &extensions);
        let timestamp_bits = families[family].timestamp_valid_bits;
        let mut features =
            offer.features() | Features::IMMEDIATES | Features::INDIRECT | Features::LOOP_BOUND;
        features.set(Features::TIMESTAMPS, timestamp_bits > 0);
        let supports = |operations| subgroups.supported_operations.contains(operations);
        features.set(Features::SUBGROUP_CLUSTERS, supports(vk::SubgroupFeatureFlags::CLUSTERED));
        features.set(Features::SUBGROUP_QUADS, supports(vk::SubgroupFeatureFlags::QUAD));
        features |= Features::SUBGROUPS;
        if !has_subgroups(&subgroups) {
            features -= Features::ALL_SUBGROUPS;
        }
        if features.contains(Features::COOPERATIVE_MATRIX) && subgroups.subgroup_size == 32 {
            features.set(Features::COOPERATIVE_MATRIX_16, has_matrices_of_16(instance, raw)?);
        }
        let kind = match properties.device_type {
            vk::PhysicalDeviceType::DISCRETE_GPU => AdapterKind::Discrete,
            vk::PhysicalDeviceType::INTEGRATED_GPU => AdapterKind::Integrated,
            vk::PhysicalDeviceType::CPU => AdapterKind::Software,
            _ => AdapterKind::Gpu,
        };
        features.set(Features::LEASES, crate::memory::is_unified(kind, &memory));
        let name = text(properties.device_name_as_c_str().ok());
        let info = AdapterInfo::new(
            name,
            describe(&properties, &driver),
            kind,
            limits(&properties.limits),
            features,
        );
        Ok(Some(Self {
            raw,
            info,
            properties,
            memory,
            offer,
            version,
            family: family as u32,
            timestamp_bits,
            max_buffer: sizes.max_memory_allocation_size.min(buffers.max_buffer_size),
            subgroup_size: subgroups.subgroup_size,
        }))
    }

    /// All that a cached pipeline depends on.
    pub(crate) fn identity(&self) -> Vec<u8> {
        let p = &self.properties;
        let words = [p.vendor_id, p.device_id, p.driver_version, self.version].map(u32::to_le_bytes);
        [b"vulkan", words.as_flattened(), &p.pipeline_cache_uuid, self.info.driver.as_bytes()].concat()
    }
}

fn text(name: Option<&CStr>) -> String {
    name.unwrap_or_default().to_string_lossy().into_owned()
}

fn describe(
    properties: &vk::PhysicalDeviceProperties,
    driver: &vk::PhysicalDeviceDriverProperties<'_>,
) -> String {
    let (major, minor) =
        (vk::api_version_major(properties.api_version), vk::api_version_minor(properties.api_version));
    match (text(driver.driver_name_as_c_str().ok()), text(driver.driver_info_as_c_str().ok())) {
        (name, _) if name.is_empty() => {
            format!("driver {:#x}, Vulkan {major}.{minor}", properties.driver_version)
        }
        (name, info) => format!("{name} {info}, Vulkan {major}.{minor}"),
    }
}

fn has_subgroups(properties: &vk::PhysicalDeviceSubgroupProperties<'_>) -> bool {
    use vk::SubgroupFeatureFlags as Ops;
    let needed =
        Ops::BASIC | Ops::VOTE | Ops::ARITHMETIC | Ops::BALLOT | Ops::SHUFFLE | Ops::SHUFFLE_RELATIVE;
    properties.supported_stages.contains(vk::ShaderStageFlags::COMPUTE)
        && properties.supported_operations.contains(needed)
}

/// The adapter must offer cooperative matrices.
fn has_matrices_of_16(instance: &Instance, adapter: vk::PhysicalDevice) -> Result<bool> {
    let extension = khr::cooperative_matrix::Instance::new(crate::loader::entry()?, &instance.raw);
    // SAFETY: the adapter is this instance's, and has the extension.
    let shapes = unsafe { extension.get_physical_device_cooperative_matrix_properties(adapter) };
    let [half, single] = [vk::ComponentTypeKHR::FLOAT16, vk::ComponentTypeKHR::FLOAT32];
    Ok(shapes.call("vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR")?.iter().any(|shape| {
        [shape.m_size, shape.n_size, shape.k_size] == [16; 3]
            && [shape.a_type, shape.b_type, shape.c_type, shape.result_type] == [half, half, single, single]
            && shape.scope == vk::ScopeKHR::SUBGROUP
    }))
}

fn limits(device: &vk::PhysicalDeviceLimits) -> Limits {
    let bindings = |per_stage: u32, per_set: u32| per_stage.min(per_set).min(MAX_BINDINGS as u32);
    let mut limits = Limits::PORTABLE;
    limits.workgroup_size = device.max_compute_work_group_size;
    limits.invocations = device.max_compute_work_group_invocations;
    limits.workgroup_memory = device.max_compute_shared_memory_size;
    limits.workgroups = device.max_compute_work_group_count;
    limits.storage_bindings =
        bindings(device.max_per_stage_descriptor_storage_buffers, device.max_descriptor_set_storage_buffers);
    limits.uniform_bindings =
        bindings(device.max_per_stage_descriptor_uniform_buffers, device.max_descriptor_set_uniform_buffers);
    limits.storage_range = device.max_storage_buffer_range;
    limits.uniform_range = device.max_uniform_buffer_range;
    limits.immediate_size = device.max_push_constants_size.min(MAX_PARAMS_BYTES as u32);
    limits.storage_alignment = device.min_storage_buffer_offset_alignment.max(4) as u32;
    limits.uniform_alignment = device.min_uniform_buffer_offset_alignment.max(4) as u32;
    limits
}

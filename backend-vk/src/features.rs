//! Asks an adapter for its optional features, and enables those that kernels can use.
#![allow(unsafe_code, reason = "calls Vulkan")]

use std::ffi::CStr;

use ash::{ext, khr, vk};
use kernlet_core::Features;

use crate::imports;
use crate::instance::{Instance, offers};

/// An adapter's answers, which are also what its device is made with.
#[derive(Clone, Default)]
pub(crate) struct Offer {
    pub(crate) extensions: Vec<&'static CStr>,
    pub(crate) basic: vk::PhysicalDeviceFeatures,
    storage16: Option<vk::PhysicalDevice16BitStorageFeatures<'static>>,
    storage8: Option<vk::PhysicalDevice8BitStorageFeatures<'static>>,
    narrow: Option<vk::PhysicalDeviceShaderFloat16Int8Features<'static>>,
    atomics: Option<vk::PhysicalDeviceShaderAtomicInt64Features<'static>>,
    model: Option<vk::PhysicalDeviceVulkanMemoryModelFeatures<'static>>,
    subgroup_types: Option<vk::PhysicalDeviceShaderSubgroupExtendedTypesFeatures<'static>>,
    scalar: Option<vk::PhysicalDeviceScalarBlockLayoutFeatures<'static>>,
    dot: Option<vk::PhysicalDeviceShaderIntegerDotProductFeatures<'static>>,
    matrices: Option<vk::PhysicalDeviceCooperativeMatrixFeaturesKHR<'static>>,
    subgroup_sizes: Option<vk::PhysicalDeviceSubgroupSizeControlFeatures<'static>>,
}

/// Runs `$body` with each struct that the offer has.
macro_rules! each {
    ($offer:expr, |$item:ident| $body:expr) => {
        each!($offer, $item, $body, storage16 storage8 narrow atomics model subgroup_types scalar dot matrices subgroup_sizes)
    };
    ($offer:expr, $item:ident, $body:expr, $($field:ident)*) => {
        $(if let Some($item) = &mut $offer.$field { $body; })*
    };
}

impl Offer {
    pub(crate) fn query(
        instance: &Instance,
        adapter: vk::PhysicalDevice,
        version: u32,
        offered: &[vk::ExtensionProperties],
    ) -> Self {
        // SAFETY: the adapter is this instance's.
        let all = unsafe { instance.raw.get_physical_device_features(adapter) };
        let basic = vk::PhysicalDeviceFeatures {
            shader_float64: all.shader_float64,
            shader_int16: all.shader_int16,
            shader_int64: all.shader_int64,
            ..Default::default()
        };
        let mut extensions = Vec::new();
        let mut has = |core_since: u32, name: &'static CStr| {
            let needed = version < core_since && offers(offered, name);
            extensions.extend(needed.then_some(name));
            needed || version >= core_since
        };
        has(u32::MAX, khr::portability_subset::NAME);
        has(vk::API_VERSION_1_1, khr::storage_buffer_storage_class::NAME);
        if version < vk::API_VERSION_1_1 {
            return Self { extensions, basic, ..Self::default() };
        }
        has(u32::MAX, imports::FOR_PAGES);
        if imports::FOR_DMA_BUFS.iter().all(|name| offers(offered, name)) {
            imports::FOR_DMA_BUFS.into_iter().for_each(|name| _ = has(u32::MAX, name));
        }
        let model = has(vk::API_VERSION_1_2, khr::vulkan_memory_model::NAME);
        let mut offer = Self {
            basic,
            storage16: Some(Default::default()),
            storage8: has(vk::API_VERSION_1_2, khr::_8bit_storage::NAME).then(Default::default),
            narrow: has(vk::API_VERSION_1_2, khr::shader_float16_int8::NAME).then(Default::default),
            atomics: has(vk::API_VERSION_1_2, khr::shader_atomic_int64::NAME).then(Default::default),
            model: model.then(Default::default),
            subgroup_types: has(vk::API_VERSION_1_2, khr::shader_subgroup_extended_types::NAME)
                .then(Default::default),
            scalar: has(vk::API_VERSION_1_2, ext::scalar_block_layout::NAME).then(Default::default),
            dot: has(vk::API_VERSION_1_3, khr::shader_integer_dot_product::NAME).then(Default::default),
            matrices: (model && has(u32::MAX, khr::cooperative_matrix::NAME)).then(Default::default),
            subgroup_sizes: has(vk::API_VERSION_1_3, ext::subgroup_size_control::NAME).then(Default::default),
            extensions,
        };
        let mut query = vk::PhysicalDeviceFeatures2::default();
        each!(offer, |features| query = query.push_next(features));
        // SAFETY: the instance and the adapter have Vulkan 1.1, and the adapter knows each struct in the chain.
        unsafe { instance.raw.get_physical_device_features2(adapter, &mut query) };
        each!(offer, |features| features.p_next = std::ptr::null_mut());
        if let Some(matrices) = &mut offer.matrices {
            matrices.cooperative_matrix_robust_buffer_access = vk::FALSE;
        }
        offer
    }

    /// Asks for every feature in the offer.
    pub(crate) fn enable<'a>(&'a mut self, mut info: vk::DeviceCreateInfo<'a>) -> vk::DeviceCreateInfo<'a> {
        each!(self, |features| info = info.push_next(features));
        info.enabled_features(&self.basic)
    }

    pub(crate) fn features(&self) -> Features {
        let flags = [
            (Features::F64, Some(self.basic.shader_float64)),
            (Features::INT16, Some(self.basic.shader_int16)),
            (Features::INT64, Some(self.basic.shader_int64)),
            (Features::F16, self.narrow.map(|f| f.shader_float16)),
            (Features::INT8, self.narrow.map(|f| f.shader_int8)),
            (
                Features::INT64_ATOMICS,
                self.atomics.map(|f| f.shader_buffer_int64_atomics & f.shader_shared_int64_atomics),
            ),
            (Features::STORAGE_8BIT, self.storage8.map(|f| f.storage_buffer8_bit_access)),
            (Features::UNIFORM_8BIT, self.storage8.map(|f| f.uniform_and_storage_buffer8_bit_access)),
            (Features::STORAGE_16BIT, self.storage16.map(|f| f.storage_buffer16_bit_access)),
            (Features::UNIFORM_16BIT, self.storage16.map(|f| f.uniform_and_storage_buffer16_bit_access)),
            (
                Features::MEMORY_MODEL,
                self.model.map(|f| f.vulkan_memory_model & f.vulkan_memory_model_device_scope),
            ),
            (Features::SUBGROUP_TYPES, self.subgroup_types.map(|f| f.shader_subgroup_extended_types)),
            (Features::SCALAR_LAYOUT, self.scalar.map(|f| f.scalar_block_layout)),
            (Features::DOT_PRODUCT, self.dot.map(|f| f.shader_integer_dot_product)),
            (
                Features::COOPERATIVE_MATRIX,
                self.matrices
                    .zip(self.subgroup_sizes)
                    .map(|(f, sizes)| f.cooperative_matrix & sizes.compute_full_subgroups),
            ),
        ];
        flags.into_iter().filter(|&(_, flag)| flag == Some(vk::TRUE)).map(|(feature, _)| feature).collect()
    }
}

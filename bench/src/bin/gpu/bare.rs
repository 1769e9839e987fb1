//! Vulkan with nothing above it: one pre-recorded command buffer, submitted again and again.
//!
//! Its objects last until the process ends.

use ash::vk::{self, AccessFlags as Access, MemoryPropertyFlags as Memory, PipelineStageFlags as Stage};
use kernlet_bench::Result;
use kernlet_bench::frames::Frame;
use kernlet_bench::timing::Wait;
use kernlet_bench::workloads::INCREMENT;

const BYTES: u64 = 4096;
const STORAGE: vk::DescriptorType = vk::DescriptorType::STORAGE_BUFFER;
const COMPUTE: vk::PipelineBindPoint = vk::PipelineBindPoint::COMPUTE;

pub struct Bare {
    _loader: ash::Entry,
    device: ash::Device,
    queue: vk::Queue,
    fence: vk::Fence,
    pool: vk::CommandPool,
    host: vk::Buffer,
    local: vk::Buffer,
    mapped: *mut Frame,
    pipeline: (vk::Pipeline, vk::PipelineLayout, Vec<vk::DescriptorSet>),
}

impl Bare {
    /// Opens the adapter of this name, on its first queue.
    pub fn open(name: &str) -> Result<Self> {
        // SAFETY: each call gets live handles of this instance and device, and infos that outlive it.
        unsafe {
            let loader = ash::Entry::load()?;
            let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_1);
            let instance = loader
                .create_instance(&vk::InstanceCreateInfo::default().application_info(&application), None)?;
            let named = |&adapter: &vk::PhysicalDevice| {
                instance
                    .get_physical_device_properties(adapter)
                    .device_name_as_c_str()
                    .is_ok_and(|own| own.to_bytes() == name.as_bytes())
            };
            let adapter =
                instance.enumerate_physical_devices()?.into_iter().find(named).ok_or("no such adapter")?;
            let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
            let device = instance.create_device(
                adapter,
                &vk::DeviceCreateInfo::default().queue_create_infos(&queues),
                None,
            )?;
            let types = instance.get_physical_device_memory_properties(adapter);
            let (host, memory) =
                buffer(&device, &types, Memory::HOST_VISIBLE | Memory::HOST_COHERENT | Memory::HOST_CACHED)?;
            let (local, _) = buffer(&device, &types, Memory::DEVICE_LOCAL)?;
            Ok(Self {
                queue: device.get_device_queue(0, 0),
                fence: device.create_fence(&vk::FenceCreateInfo::default(), None)?,
                pool: device.create_command_pool(&vk::CommandPoolCreateInfo::default(), None)?,
                mapped: device.map_memory(memory, 0, BYTES, vk::MemoryMapFlags::empty())?.cast(),
                pipeline: pipeline(&device, local)?,
                host,
                local,
                device,
                _loader: loader,
            })
        }
    }

    /// Records an upload, `times` increments and a download, with only the barriers that they need.
    pub fn record(&self, times: usize) -> Result<vk::CommandBuffer> {
        let (device, (pipeline, layout, sets)) = (&self.device, &self.pipeline);
        let whole = [vk::BufferCopy::default().size(BYTES)];
        let (copied, computed) =
            ((Stage::TRANSFER, Access::TRANSFER_WRITE), (Stage::COMPUTE_SHADER, Access::SHADER_WRITE));
        // SAFETY: the handles are this device's, and the commands stay inside the buffers.
        unsafe {
            let info =
                vk::CommandBufferAllocateInfo::default().command_pool(self.pool).command_buffer_count(1);
            let commands = device.allocate_command_buffers(&info)?[0];
            let order = |from: (Stage, Access), stage: Stage, access: Access| {
                let memory = [vk::MemoryBarrier::default().src_access_mask(from.1).dst_access_mask(access)];
                device.cmd_pipeline_barrier(
                    commands,
                    from.0,
                    stage,
                    vk::DependencyFlags::empty(),
                    &memory,
                    &[],
                    &[],
                );
            };
            device.begin_command_buffer(commands, &vk::CommandBufferBeginInfo::default())?;
            device.cmd_copy_buffer(commands, self.host, self.local, &whole);
            device.cmd_bind_pipeline(commands, COMPUTE, *pipeline);
            device.cmd_bind_descriptor_sets(commands, COMPUTE, *layout, 0, sets, &[]);
            for nth in 0..times {
                order(
                    if nth == 0 { copied } else { computed },
                    Stage::COMPUTE_SHADER,
                    Access::SHADER_READ | Access::SHADER_WRITE,
                );
                device.cmd_dispatch(commands, 1, 1, 1);
            }
            order(computed, Stage::TRANSFER, Access::TRANSFER_READ);
            device.cmd_copy_buffer(commands, self.local, self.host, &whole);
            order(copied, Stage::HOST, Access::HOST_READ);
            device.end_command_buffer(commands)?;
            Ok(commands)
        }
    }

    /// Runs recorded commands on `input`.
    pub fn run(&self, commands: vk::CommandBuffer, wait: Wait, input: &Frame, output: &mut Frame) -> Result {
        // SAFETY: the GPU is idle whenever the host touches the mapping, which is coherent.
        unsafe {
            self.mapped.copy_from_nonoverlapping(input, 1);
            self.device.queue_submit(
                self.queue,
                &[vk::SubmitInfo::default().command_buffers(&[commands])],
                self.fence,
            )?;
            match wait {
                Wait::Polling => while !self.device.get_fence_status(self.fence)? {},
                Wait::Blocking => self.device.wait_for_fences(&[self.fence], true, u64::MAX)?,
            }
            self.device.reset_fences(&[self.fence])?;
            self.mapped.copy_to_nonoverlapping(output, 1);
            Ok(())
        }
    }
}

fn buffer(
    device: &ash::Device,
    types: &vk::PhysicalDeviceMemoryProperties,
    flags: Memory,
) -> Result<(vk::Buffer, vk::DeviceMemory)> {
    use vk::BufferUsageFlags as Usage;
    let info = vk::BufferCreateInfo::default()
        .size(BYTES)
        .usage(Usage::STORAGE_BUFFER | Usage::TRANSFER_SRC | Usage::TRANSFER_DST);
    // SAFETY: the memory is of a type and size that the buffer asks for.
    unsafe {
        let buffer = device.create_buffer(&info, None)?;
        let needs = device.get_buffer_memory_requirements(buffer);
        let suits = |(index, kind): &(u32, &vk::MemoryType)| {
            needs.memory_type_bits & 1 << index != 0 && kind.property_flags.contains(flags)
        };
        let (index, _) = (0..).zip(types.memory_types_as_slice()).find(suits).ok_or("no such memory")?;
        let memory = device.allocate_memory(
            &vk::MemoryAllocateInfo::default().allocation_size(needs.size).memory_type_index(index),
            None,
        )?;
        device.bind_buffer_memory(buffer, memory, 0)?;
        Ok((buffer, memory))
    }
}

/// The increment kernel with no bounds checks, bound to `buffer`.
fn pipeline(
    device: &ash::Device,
    buffer: vk::Buffer,
) -> Result<(vk::Pipeline, vk::PipelineLayout, Vec<vk::DescriptorSet>)> {
    let module = naga::front::wgsl::parse_str(INCREMENT)?;
    let checked = naga::valid::Validator::new(Default::default(), Default::default()).validate(&module)?;
    let options = naga::back::spv::Options { fake_missing_bindings: true, ..Default::default() };
    let spirv = naga::back::spv::write_vec(&module, &checked, &options, None)?;
    let slots = [vk::DescriptorSetLayoutBinding::default()
        .descriptor_type(STORAGE)
        .descriptor_count(1)
        .stage_flags(vk::ShaderStageFlags::COMPUTE)];
    let (sizes, range) = (
        [vk::DescriptorPoolSize { ty: STORAGE, descriptor_count: 1 }],
        [vk::DescriptorBufferInfo { buffer, offset: 0, range: BYTES }],
    );
    // SAFETY: naga's SPIR-V is valid, and this is its layout.
    unsafe {
        let layouts = [device.create_descriptor_set_layout(
            &vk::DescriptorSetLayoutCreateInfo::default().bindings(&slots),
            None,
        )?];
        let layout = device
            .create_pipeline_layout(&vk::PipelineLayoutCreateInfo::default().set_layouts(&layouts), None)?;
        let shader =
            device.create_shader_module(&vk::ShaderModuleCreateInfo::default().code(&spirv), None)?;
        let stage = vk::PipelineShaderStageCreateInfo::default()
            .stage(vk::ShaderStageFlags::COMPUTE)
            .module(shader)
            .name(c"main");
        let info = [vk::ComputePipelineCreateInfo::default().stage(stage).layout(layout)];
        let pipeline = device
            .create_compute_pipelines(vk::PipelineCache::null(), &info, None)
            .map_err(|(_, code)| code)?[0];
        let pool = device.create_descriptor_pool(
            &vk::DescriptorPoolCreateInfo::default().max_sets(1).pool_sizes(&sizes),
            None,
        )?;
        let sets = device.allocate_descriptor_sets(
            &vk::DescriptorSetAllocateInfo::default().descriptor_pool(pool).set_layouts(&layouts),
        )?;
        device.update_descriptor_sets(
            &[vk::WriteDescriptorSet::default()
                .dst_set(sets[0])
                .descriptor_type(STORAGE)
                .buffer_info(&range)],
            &[],
        );
        Ok((pipeline, layout, sets))
    }
}

//! wgpu on Vulkan, with its default checks, driven as its own examples drive it.

use wgpu::BufferUsages as Usages;

use crate::Result;

/// A wgpu device.
pub struct Wgpu {
    /// The adapter's name and driver.
    pub name: String,
    device: wgpu::Device,
    queue: wgpu::Queue,
}

/// A pipeline with its buffers bound.
pub struct Job {
    pipeline: wgpu::ComputePipeline,
    bindings: wgpu::BindGroup,
    buffers: Vec<wgpu::Buffer>,
    readback: wgpu::Buffer,
}

impl Wgpu {
    /// Opens the fastest Vulkan adapter, with all of its limits.
    pub fn open() -> Result<Self> {
        let mut options = wgpu::InstanceDescriptor::new_without_display_handle();
        options.backends = wgpu::Backends::VULKAN;
        let wish = wgpu::RequestAdapterOptions {
            power_preference: wgpu::PowerPreference::HighPerformance,
            ..Default::default()
        };
        let adapter = pollster::block_on(wgpu::Instance::new(options).request_adapter(&wish))?;
        let limits = wgpu::DeviceDescriptor { required_limits: adapter.limits(), ..Default::default() };
        let (device, queue) = pollster::block_on(adapter.request_device(&limits))?;
        let info = adapter.get_info();
        Ok(Self { name: format!("{} ({})", info.name, info.driver_info), device, queue })
    }

    /// Compiles `wgsl`, and binds storage buffers of these sizes in bytes from binding 0 on.
    /// Each run reads back the first `readback` bytes of the last.
    pub fn job(&self, wgsl: &str, sizes: &[usize], readback: usize) -> Job {
        let source = wgpu::ShaderSource::Wgsl(wgsl.into());
        let pipeline = self.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: None,
            layout: None,
            module: &self.device.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source }),
            entry_point: None,
            compilation_options: wgpu::PipelineCompilationOptions::default(),
            cache: None,
        });
        let buffer = |size: usize, usage: Usages| {
            self.device.create_buffer(&wgpu::BufferDescriptor {
                label: None,
                size: size as u64,
                usage,
                mapped_at_creation: false,
            })
        };
        let buffers: Vec<_> = sizes
            .iter()
            .map(|&size| buffer(size, Usages::STORAGE | Usages::COPY_SRC | Usages::COPY_DST))
            .collect();
        let entries: Vec<_> = (0..)
            .zip(&buffers)
            .map(|(binding, buffer)| wgpu::BindGroupEntry { binding, resource: buffer.as_entire_binding() })
            .collect();
        let layout = pipeline.get_bind_group_layout(0);
        let bindings = self.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: &layout,
            entries: &entries,
        });
        Job { pipeline, bindings, buffers, readback: buffer(readback, Usages::MAP_READ | Usages::COPY_DST) }
    }

    /// Queues a write to the start of one of a job's buffers.
    pub fn write<T: bytemuck::Pod>(&self, job: &Job, binding: usize, data: &[T]) {
        self.queue.write_buffer(&job.buffers[binding], 0, bytemuck::cast_slice(data));
    }

    /// Dispatches `times` times in one pass, waits, and reads back.
    pub fn run<T: bytemuck::Pod>(
        &self,
        job: &Job,
        times: usize,
        groups: [usize; 2],
        out: &mut [T],
    ) -> Result {
        let mut encoder = self.device.create_command_encoder(&wgpu::CommandEncoderDescriptor::default());
        let mut pass = encoder.begin_compute_pass(&wgpu::ComputePassDescriptor::default());
        pass.set_pipeline(&job.pipeline);
        pass.set_bind_group(0, &job.bindings, &[]);
        (0..times).for_each(|_| pass.dispatch_workgroups(groups[0] as u32, groups[1] as u32, 1));
        drop(pass);
        encoder.copy_buffer_to_buffer(
            &job.buffers[job.buffers.len() - 1],
            0,
            &job.readback,
            0,
            job.readback.size(),
        );
        self.queue.submit([encoder.finish()]);
        // A failure shows below, as a range that is not mapped.
        job.readback.map_async(wgpu::MapMode::Read, .., drop);
        self.device.poll(wgpu::PollType::wait_indefinitely())?;
        bytemuck::cast_slice_mut(out).copy_from_slice(&job.readback.get_mapped_range(..)?);
        job.readback.unmap();
        Ok(())
    }
}

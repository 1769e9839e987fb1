//! wgpu on Vulkan, with its bounds checks, driven as its own examples drive it.

use wgpu::BufferUsages as Usages;

use crate::Result;
use crate::timing::Wait;

const READBACK: Usages = Usages::MAP_READ.union(Usages::COPY_DST);

/// Whether wgpu adds a counter to every loop, so that each one ends.
///
/// It does by default and Kernlet does not. Either may be faster, so a kernel with loops is timed both ways.
#[derive(Clone, Copy, PartialEq)]
pub enum Loops {
    Bounded,
    Unbounded,
}

/// A wgpu device.
pub struct Wgpu {
    /// The adapter's name.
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

impl Job {
    fn output(&self) -> &wgpu::Buffer {
        &self.buffers[self.buffers.len() - 1]
    }
}

impl Wgpu {
    /// Opens the fastest Vulkan adapter, with all of its limits, and says which it is.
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
        eprintln!("wgpu on {} ({})", info.name, info.driver_info);
        Ok(Self { name: info.name, device, queue })
    }

    /// Compiles `wgsl`, and binds these inputs from binding 0 on, and then an output of `len` words.
    /// Each run reads back the first `readback` words of that.
    pub fn job(&self, wgsl: &str, loops: Loops, inputs: &[Vec<f32>], len: usize, readback: usize) -> Job {
        let shader =
            wgpu::ShaderModuleDescriptor { label: None, source: wgpu::ShaderSource::Wgsl(wgsl.into()) };
        let checks = wgpu::ShaderRuntimeChecks {
            force_loop_bounding: loops == Loops::Bounded,
            ..wgpu::ShaderRuntimeChecks::checked()
        };
        // SAFETY: every loop of the benchmarks' kernels ends, and the other checks stay on.
        let module = unsafe { self.device.create_shader_module_trusted(shader, checks) };
        let pipeline = self.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: None,
            layout: None,
            module: &module,
            entry_point: None,
            compilation_options: wgpu::PipelineCompilationOptions::default(),
            cache: None,
        });
        let usage = Usages::STORAGE | Usages::COPY_SRC | Usages::COPY_DST;
        let buffers: Vec<_> =
            inputs.iter().map(Vec::len).chain([len]).map(|words| self.buffer(words, usage)).collect();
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
        let job = Job { pipeline, bindings, buffers, readback: self.buffer(readback, READBACK) };
        inputs.iter().enumerate().for_each(|(binding, input)| self.write(&job, binding, input));
        job
    }

    /// Queues a write to the start of one of a job's buffers.
    pub fn write(&self, job: &Job, binding: usize, data: &[f32]) {
        self.queue.write_buffer(&job.buffers[binding], 0, bytemuck::cast_slice(data));
    }

    /// Dispatches `times` times in one pass, waits, and reads back.
    pub fn run(&self, job: &Job, times: usize, groups: [usize; 2], wait: Wait, out: &mut [f32]) -> Result {
        let mut encoder = self.device.create_command_encoder(&wgpu::CommandEncoderDescriptor::default());
        let mut pass = encoder.begin_compute_pass(&wgpu::ComputePassDescriptor::default());
        pass.set_pipeline(&job.pipeline);
        pass.set_bind_group(0, &job.bindings, &[]);
        (0..times).for_each(|_| pass.dispatch_workgroups(groups[0] as u32, groups[1] as u32, 1));
        drop(pass);
        self.read(encoder, job.output(), &job.readback, wait, bytemuck::cast_slice_mut(out))
    }

    /// The whole output that a job's runs have left.
    pub fn output<T: bytemuck::Pod>(&self, job: &Job) -> Result<Vec<T>> {
        let mut out = vec![T::zeroed(); job.output().size() as usize / size_of::<T>()];
        let readback = self.buffer(size_of_val(&out[..]) / 4, READBACK);
        let encoder = self.device.create_command_encoder(&wgpu::CommandEncoderDescriptor::default());
        self.read(encoder, job.output(), &readback, Wait::Blocking, bytemuck::cast_slice_mut(&mut out))?;
        Ok(out)
    }

    fn buffer(&self, words: usize, usage: Usages) -> wgpu::Buffer {
        let size = words as u64 * 4;
        self.device.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size,
            usage,
            mapped_at_creation: false,
        })
    }

    /// Submits `encoder` with a copy at its end, and waits for the bytes.
    fn read(
        &self,
        mut encoder: wgpu::CommandEncoder,
        from: &wgpu::Buffer,
        readback: &wgpu::Buffer,
        wait: Wait,
        out: &mut [u8],
    ) -> Result {
        encoder.copy_buffer_to_buffer(from, 0, readback, 0, readback.size());
        self.queue.submit([encoder.finish()]);
        // A failure shows below, as a range that is not mapped.
        readback.map_async(wgpu::MapMode::Read, .., drop);
        match wait {
            Wait::Polling => while !self.device.poll(wgpu::PollType::Poll)?.is_queue_empty() {},
            Wait::Blocking => _ = self.device.poll(wgpu::PollType::wait_indefinitely())?,
        }
        out.copy_from_slice(&readback.get_mapped_range(..)?);
        readback.unmap();
        Ok(())
    }
}

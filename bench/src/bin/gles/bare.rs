//! The GLES driver with no runtime above it.

use std::ffi::c_void;
use std::ptr::NonNull;

use kernlet::gles::glow::{self, HasContext as _};
use kernlet_bench::Result;
use kernlet_bench::frames::Frame;
use kernlet_bench::large::{TIMES, Workload};
use kernlet_bench::timing::race;
use khronos_egl as egl;

const SOURCE: &str = "#version 310 es
layout(local_size_x = 256) in;
layout(std430, binding = 0) buffer Data { vec4 x[]; };
void main() { x[gl_GlobalInvocationID.x] += 1.0; }";
const ADD: &str = "#version 310 es
layout(local_size_x = 256) in;
layout(std430, binding = 0) restrict readonly buffer A { vec4 a[]; };
layout(std430, binding = 1) restrict readonly buffer B { vec4 b[]; };
layout(std430, binding = 2) restrict writeonly buffer C { vec4 c[]; };
void main() { uint at = gl_GlobalInvocationID.y * 65536u + gl_GlobalInvocationID.x; c[at] = a[at] + b[at]; }";
const TARGET: u32 = glow::SHADER_STORAGE_BUFFER;
const PLATFORM_DEVICE: egl::Enum = 0x313f;

pub struct Bare {
    egl: egl::DynamicInstance,
    display: egl::Display,
    context: egl::Context,
    gl: glow::Context,
}

impl Bare {
    /// Opens EGL's first device, which must be the adapter of this name.
    pub fn open(name: &str) -> Result<Self> {
        // SAFETY: the calls follow the specifications, and GL is used only with the context current.
        unsafe {
            let egl = <egl::DynamicInstance>::load_required()?;
            let list = egl.get_proc_address("eglQueryDevicesEXT").ok_or("EGL lists no devices")?;
            let list: extern "system" fn(i32, &mut *mut c_void, &mut i32) -> u32 = std::mem::transmute(list);
            let mut device = std::ptr::null_mut();
            list(1, &mut device, &mut 0);
            let display = egl.get_platform_display(PLATFORM_DEVICE, device, &[egl::ATTRIB_NONE])?;
            egl.initialize(display)?;
            let wanted =
                [egl::RENDERABLE_TYPE, egl::OPENGL_ES3_BIT, egl::SURFACE_TYPE, egl::PBUFFER_BIT, egl::NONE];
            let config = egl.choose_first_config(display, &wanted)?.ok_or("no ES 3 configuration")?;
            let version = [egl::CONTEXT_MAJOR_VERSION, 3, egl::CONTEXT_MINOR_VERSION, 1, egl::NONE];
            let context = egl.create_context(display, config, None, &version)?;
            egl.make_current(display, None, None, Some(context))?;
            let gl = glow::Context::from_loader_function(|name| {
                egl.get_proc_address(name).map_or(std::ptr::null(), |address| address as *const c_void)
            });
            if gl.get_parameter_string(glow::RENDERER) != name {
                return Err("EGL's first device is not the one that Kernlet chose".into());
            }
            use_program(&gl, SOURCE)?;
            gl.bind_buffer_base(TARGET, 0, Some(gl.create_buffer()?));
            gl.buffer_data_size(TARGET, 4096, glow::DYNAMIC_COPY);
            egl.make_current(display, None, None, None)?;
            Ok(Self { egl, display, context, gl })
        }
    }

    /// The seconds of a run of an add, in a buffer for each tensor and with no bounds. Its output is checked.
    pub fn add(self, work: &Workload) -> Result<f64> {
        let (gl, bytes) = (&self.gl, size_of_val(&work.inputs[0][..]));
        // SAFETY: the context is current, the grid covers the buffers exactly, and the map is as long as they are.
        self.hold(|_| unsafe {
            use_program(gl, ADD)?;
            let mut buffers = Vec::new();
            for (binding, values) in (0..).zip([&work.inputs[0], &work.inputs[1], &work.inputs[1]]) {
                buffers.push(gl.create_buffer()?);
                gl.bind_buffer_base(TARGET, binding, buffers.last().copied());
                gl.buffer_data_u8_slice(TARGET, bytemuck::cast_slice(values), glow::STATIC_COPY);
            }
            let mut run = || {
                for _ in 0..TIMES {
                    gl.dispatch_compute(work.groups[0] as u32, work.groups[1] as u32, 1);
                    gl.memory_barrier(glow::SHADER_STORAGE_BARRIER_BIT);
                }
                gl.finish();
                Ok(())
            };
            let [seconds] = race(5, 3, [&mut run])?;
            gl.memory_barrier(glow::BUFFER_UPDATE_BARRIER_BIT);
            let map = NonNull::new(gl.map_buffer_range(TARGET, 0, bytes as i32, glow::MAP_READ_BIT));
            let map = map.ok_or("the map failed")?.cast().as_ptr();
            work.check("The bare driver", std::slice::from_raw_parts(map, bytes / 4))?;
            buffers.into_iter().for_each(|buffer| gl.delete_buffer(buffer));
            Ok(seconds)
        })?
    }

    /// Calls `turn` with the context current. It gets a function that runs a frame of so many dispatches.
    pub fn hold<R>(&self, turn: impl FnOnce(&dyn Fn(usize, &Frame, &mut Frame) -> Result) -> R) -> Result<R> {
        self.egl.make_current(self.display, None, None, Some(self.context))?;
        // SAFETY: the context is current, and the mapped range holds a frame.
        let outcome = turn(&|times, input, output| unsafe {
            self.gl.buffer_sub_data_u8_slice(TARGET, 0, bytemuck::cast_slice(input));
            for _ in 0..times {
                self.gl.dispatch_compute(1, 1, 1);
                self.gl.memory_barrier(glow::SHADER_STORAGE_BARRIER_BIT);
            }
            self.gl.memory_barrier(glow::BUFFER_UPDATE_BARRIER_BIT);
            let map = self.gl.map_buffer_range(TARGET, 0, 4096, glow::MAP_READ_BIT);
            *output = *map.cast::<Frame>().as_ref().ok_or("the map failed")?;
            self.gl.unmap_buffer(TARGET);
            Ok(())
        });
        self.egl.make_current(self.display, None, None, None)?;
        Ok(outcome)
    }
}

/// # Safety
///
/// The context is current.
unsafe fn use_program(gl: &glow::Context, source: &str) -> Result {
    // SAFETY: the caller's promise.
    unsafe {
        let (program, shader) = (gl.create_program()?, gl.create_shader(glow::COMPUTE_SHADER)?);
        gl.shader_source(shader, source);
        gl.compile_shader(shader);
        gl.attach_shader(program, shader);
        gl.link_program(program);
        gl.use_program(Some(program));
    }
    Ok(())
}

//! Living beside an application's own context, and inside it.

use std::ptr::null_mut;

use glow::HasContext as _;
use khronos_egl::{self as egl, DynamicInstance, EGL1_4};

use super::*;
use crate::ExternalContext;
use crate::display::Platform;
use crate::loader::{Direct, Loader};

/// A user interface's context, current on this thread with two different surfaces.
pub(super) struct Ui {
    egl: DynamicInstance<EGL1_4>,
    display: egl::Display,
    context: egl::Context,
    surfaces: [egl::Surface; 2],
    api: egl::Enum,
    pub(super) gl: glow::Context,
}

impl Ui {
    pub(super) fn new(api: egl::Enum) -> Option<Self> {
        // SAFETY: it is the system's library.
        let egl = unsafe { DynamicInstance::<EGL1_4>::load_required() }.unwrap();
        let loader = Loader::new(&Direct).unwrap();
        let displays = Platform::ALL.into_iter().flat_map(|platform| platform.displays(&loader));
        // SAFETY: they are EGL's displays.
        let mut displays = displays.map(|display| unsafe { egl::Display::from_ptr(display) });
        let display = displays.find(|&display| egl.initialize(display).is_ok())?;
        let kind = if api == egl::OPENGL_API { egl::OPENGL_BIT } else { egl::OPENGL_ES3_BIT };
        let wanted = [egl::RENDERABLE_TYPE, kind, egl::SURFACE_TYPE, egl::PBUFFER_BIT, egl::NONE];
        let config = egl.choose_first_config(display, &wanted).ok()??;
        egl.bind_api(api).ok()?;
        let context =
            egl.create_context(display, config, None, &[egl::CONTEXT_MAJOR_VERSION, 3, egl::NONE]).ok()?;
        let size = [egl::WIDTH, 4, egl::HEIGHT, 4, egl::NONE];
        let surfaces = [(); 2].map(|()| egl.create_pbuffer_surface(display, config, &size).unwrap());
        egl.make_current(display, Some(surfaces[0]), Some(surfaces[1]), Some(context)).unwrap();
        // SAFETY: the context is current.
        let gl = unsafe { glow::Context::from_loader_function_cstr(|name| loader.address(name)) };
        Some(Self { egl, display, context, surfaces, api, gl })
    }

    fn external(&self, options: Options) -> Options {
        // SAFETY: each test drops its device before the `Ui`.
        let context = unsafe { ExternalContext::new(self.display.as_ptr(), self.context.as_ptr()) };
        Options { context: Some(context), ..options }
    }

    #[track_caller]
    fn assert_current(&self) {
        let egl = &self.egl;
        assert_eq!(egl.query_api(), self.api);
        assert_eq!(egl.get_current_display(), Some(self.display));
        assert_eq!(egl.get_current_context(), Some(self.context));
        assert_eq!(
            [egl::DRAW, egl::READ].map(|which| egl.get_current_surface(which)),
            self.surfaces.map(Some)
        );
    }
}

impl Drop for Ui {
    fn drop(&mut self) {
        self.egl.make_current(self.display, None, None, None).unwrap();
        self.egl.destroy_context(self.display, self.context).unwrap();
        self.surfaces.iter().for_each(|&surface| self.egl.destroy_surface(self.display, surface).unwrap());
    }
}

const TARGETS: [(u32, u32); 5] = [
    (glow::COPY_READ_BUFFER, glow::COPY_READ_BUFFER_BINDING),
    (glow::COPY_WRITE_BUFFER, glow::COPY_WRITE_BUFFER_BINDING),
    (glow::DISPATCH_INDIRECT_BUFFER, glow::DISPATCH_INDIRECT_BUFFER_BINDING),
    (glow::SHADER_STORAGE_BUFFER, glow::SHADER_STORAGE_BUFFER_BINDING),
    (glow::UNIFORM_BUFFER, glow::UNIFORM_BUFFER_BINDING),
];

/// Binds something different to each point that the backend uses.
fn bind_everything(gl: &glow::Context) {
    // SAFETY: the context is current.
    unsafe {
        let buffer = |target| {
            let buffer = gl.create_buffer().ok();
            gl.bind_buffer(target, buffer);
            gl.buffer_data_size(target, 1024, glow::STATIC_DRAW);
            buffer
        };
        for target in [glow::SHADER_STORAGE_BUFFER, glow::UNIFORM_BUFFER] {
            gl.bind_buffer_range(target, 0, buffer(target), 256, 512);
            gl.bind_buffer_base(target, 1, buffer(target));
        }
        TARGETS.iter().for_each(|&(target, _)| _ = buffer(target));
        let (program, shader) =
            (gl.create_program().unwrap(), gl.create_shader(glow::COMPUTE_SHADER).unwrap());
        gl.shader_source(shader, "#version 310 es\nlayout(local_size_x = 1) in; void main() {}");
        gl.compile_shader(shader);
        gl.attach_shader(program, shader);
        gl.link_program(program);
        gl.use_program(Some(program));
    }
}

fn bindings(gl: &glow::Context) -> Vec<i64> {
    let indexed = [
        glow::SHADER_STORAGE_BUFFER_BINDING,
        glow::SHADER_STORAGE_BUFFER_START,
        glow::SHADER_STORAGE_BUFFER_SIZE,
        glow::UNIFORM_BUFFER_BINDING,
        glow::UNIFORM_BUFFER_START,
        glow::UNIFORM_BUFFER_SIZE,
    ];
    // SAFETY: the context is current, and each of these is one number.
    unsafe {
        let plain = TARGETS.iter().map(|&(_, name)| name).chain([glow::CURRENT_PROGRAM]);
        let mut all: Vec<i64> = plain.map(|name| gl.get_parameter_i32(name).into()).collect();
        all.extend(indexed.iter().flat_map(|&name| [0, 1].map(|at| gl.get_parameter_indexed_i64(name, at))));
        // Only the error that a test leaves on purpose.
        assert!([glow::NO_ERROR, glow::INVALID_ENUM].contains(&gl.get_error()));
        all
    }
}

/// Uses every kind of command, and calls `check` between the steps.
fn exercise(device: &Device, check: impl Fn()) {
    check();
    let add = adder(device);
    check();
    let (counts, data) = (device.tensor_from(&[2u32, 1, 1]).unwrap(), device.tensor::<u32>([3]).unwrap());
    check();
    device.copy(counts, data).unwrap();
    device.run(add, (data, Params(5u32)), Grid::indirect(counts)).unwrap();
    let fence = device.submit();
    check();
    fence.wait().unwrap();
    assert_eq!(device.to_vec(data).unwrap(), [7, 6, 1]);
    check();
    device.free(add).unwrap();
    check();
}

#[test]
fn a_foreign_context_stays_current_and_intact() {
    need_driver!();
    for (api, options) in
        [egl::OPENGL_ES_API, egl::OPENGL_API, egl::OPENGL_ES_API].into_iter().zip(variants())
    {
        let Some(ui) = Ui::new(api) else {
            assert_eq!(api, egl::OPENGL_API);
            skip("the driver has no desktop OpenGL");
            continue;
        };
        bind_everything(&ui.gl);
        let before = bindings(&ui.gl);
        let check = || {
            ui.assert_current();
            assert_eq!(bindings(&ui.gl), before);
        };
        crate::adapters().unwrap();
        let device = open(&options);
        exercise(&device, check);
        let context = device.backend().context();
        let unwound = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            let _guard = context.lock().unwrap();
            assert_ne!(ui.egl.get_current_context(), Some(ui.context));
            std::panic::resume_unwind(Box::new("unwinding"));
        }));
        assert_eq!(unwound.unwrap_err().downcast_ref(), Some(&"unwinding"));
        check();
        drop((device, context));
        check();
    }
}

#[test]
fn a_thread_with_no_context_is_left_with_none() {
    need_driver!();
    let loader = Loader::new(&Direct).unwrap();
    exercise(&open(&options()), || assert_eq!(loader.current(), None));
}

#[test]
fn the_applications_context_keeps_its_bindings_and_outlives_the_device() {
    need_driver!();
    for options in variants() {
        let ui = Ui::new(egl::OPENGL_ES_API).unwrap();
        bind_everything(&ui.gl);
        let before = bindings(&ui.gl);
        let check = || {
            ui.assert_current();
            assert_eq!(bindings(&ui.gl), before);
            // SAFETY: the context is current. This leaves an error that the backend must not take for its own.
            unsafe { ui.gl.enable(0) };
        };
        let device = open(&ui.external(options));
        exercise(&device, check);
        drop(device);
        check();
        let objects = [("glGenBuffers", "glDeleteBuffers"), ("glCreateProgram", "glDeleteProgram")];
        objects
            .iter()
            .for_each(|(made, deleted)| assert_eq!(spy::count(made), spy::count(deleted), "{made}"));
    }
}

#[test]
fn the_applications_context_serves_another_thread_once_it_is_released() {
    need_driver!();
    for options in variants() {
        let ui = Ui::new(egl::OPENGL_ES_API).unwrap();
        let device = open(&ui.external(options));
        let data = device.tensor_from(&[1u32]).unwrap();
        device.run(adder(&device), (data, Params(2u32)), Grid::groups(1)).unwrap();
        let read = || std::thread::scope(|scope| scope.spawn(|| device.to_vec(data)).join().unwrap());
        assert_driver_error(read(), "eglMakeCurrent", "current on another thread");
        ui.egl.make_current(ui.display, None, None, None).unwrap();
        assert_eq!(read().unwrap(), [3]);
    }
}

#[test]
fn calls_made_through_the_guard_keep_their_bindings() {
    need_driver!();
    let device = open(&options());
    let context = device.backend().context();
    let guard = context.lock().unwrap();
    bind_everything(guard.gl());
    let before = bindings(guard.gl());
    exercise(&device, || assert_eq!(bindings(guard.gl()), before));
}

#[test]
fn under_the_guard_the_application_may_make_its_own_context_current() {
    need_driver!();
    let device = open(&options());
    let context = device.backend().context();
    let _guard = context.lock().unwrap();
    let ui = Ui::new(egl::OPENGL_ES_API).unwrap();
    exercise(&device, || ui.assert_current());
}

#[test]
fn a_null_context_is_refused() {
    need_driver!();
    let ui = Ui::new(egl::OPENGL_ES_API).unwrap();
    // SAFETY: EGL checks for null.
    let context = Some(unsafe { ExternalContext::new(ui.display.as_ptr(), null_mut()) });
    assert_driver_error(try_open(&Options { context, ..options() }), "eglQueryContext", "EGL_BAD_CONTEXT");
}

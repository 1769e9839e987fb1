//! Dma-bufs as textures. EGL imports nothing as a buffer, so a kernel of the backend's own copies the texels to the pool.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Arc;

use glow::HasContext as _;
use kernlet_core::backend::External;
use khronos_egl::{Boolean, EGLContext, EGLDisplay, Enum, HEIGHT, Int, NONE, WIDTH};

use crate::context::{Context, Gl, Object};
use crate::fill::PIECE;

/// A row is one page of 1,024 texels, so every dma-buf is whole rows.
const PITCH: usize = 4096;
/// What [`Filler`](crate::fill::Filler) declares and stores, to copy a texture.
pub(crate) const COPY: [&str; 2] = [
    "layout(binding = 0) uniform highp sampler2D source;",
    "packUnorm4x8(texelFetch(source, ivec2(at % 1024u, at / 1024u), 0))",
];
const FUNCTIONS: [&std::ffi::CStr; 6] = [
    c"glActiveTexture",
    c"glBindSampler",
    c"glBindTexture",
    c"glDeleteTextures",
    c"glGenTextures",
    c"glTexParameteri",
];

const LINUX_DMA_BUF: Enum = 0x3270;
const FOURCC: Int = 0x3271;
const DESCRIPTOR: Int = 0x3272;
const OFFSET: Int = 0x3273;
const ROW_PITCH: Int = 0x3274;
/// Red, green, blue and alpha, in the order of their bytes.
const ABGR8888: Int = Int::from_le_bytes(*b"AB24");

type Image = *mut c_void;
type CreateImage = unsafe extern "system" fn(EGLDisplay, EGLContext, Enum, *mut c_void, *const Int) -> Image;
type DestroyImage = unsafe extern "system" fn(EGLDisplay, Image) -> Boolean;
type TargetTexture = unsafe extern "system" fn(u32, Image);

pub(crate) struct Texture {
    context: Arc<Context>,
    name: glow::Texture,
}

impl Texture {
    /// Gives the reason if the driver cannot make one of this memory. The texture keeps the dma-buf alive by itself.
    pub(crate) fn import(context: &Arc<Context>, memory: &dyn External) -> Result<Self, &'static str> {
        const REFUSED: &str = "the GLES driver refused to import it";
        let descriptor = memory.dma_buf().ok_or("EGL imports only dma-bufs")?;
        let (gl, (loader, display)) =
            (context.enter().or(Err("the GLES context is not free"))?, context.display());
        // SAFETY: these are their types in `EGL_KHR_image_base` and `GL_OES_EGL_image`.
        let functions = unsafe {
            (loader.function::<CreateImage>(c"eglCreateImageKHR"))
                .zip(loader.function::<DestroyImage>(c"eglDestroyImageKHR"))
                .zip(loader.function::<TargetTexture>(c"glEGLImageTargetTexture2DOES"))
        };
        let is_offered = loader.has(display, "EGL_EXT_image_dma_buf_import")
            && gl.supported_extensions().contains("GL_OES_EGL_image")
            && FUNCTIONS.iter().all(|name| !loader.address(name).is_null());
        let ((create, destroy), target) =
            functions.filter(|_| is_offered).ok_or("the driver lacks EGL_EXT_image_dma_buf_import")?;
        let rows = memory.bytes().len().div_ceil(PITCH);
        // SAFETY: the context is current, and this is one number.
        if rows > (unsafe { gl.get_parameter_i32(glow::MAX_TEXTURE_SIZE) } as usize).min(PIECE / PITCH) {
            return Err("it is larger than a texture can be");
        }
        let attributes = [
            [WIDTH, PITCH as Int / 4],
            [HEIGHT, rows as Int],
            [FOURCC, ABGR8888],
            [DESCRIPTOR, descriptor],
            [OFFSET, 0],
            [ROW_PITCH, PITCH as Int],
            [NONE; 2],
        ];
        // SAFETY: the context is current.
        let name = unsafe { gl.create_texture() }.or(Err(REFUSED))?;
        let texture = Self { context: context.clone(), name };
        // SAFETY: the list is terminated, and the dma-buf has these rows.
        let make =
            || unsafe { create(display, null_mut(), LINUX_DMA_BUF, null_mut(), attributes.as_ptr().cast()) };
        let image = loader.attempt("eglCreateImageKHR", make).or(Err(REFUSED))?;
        // SAFETY: the context is current, and the image is this display's. The texture outlives it.
        texture.while_bound(&gl, || unsafe {
            target(glow::TEXTURE_2D, image);
            gl.tex_parameter_i32(glow::TEXTURE_2D, glow::TEXTURE_MIN_FILTER, glow::NEAREST as i32);
            destroy(display, image);
        });
        gl.check("glEGLImageTargetTexture2DOES").map(|()| texture).or(Err(REFUSED))
    }

    /// Runs `work` with it on the first texture unit, and puts back what was there.
    pub(crate) fn while_bound<R>(&self, gl: &Gl<'_>, work: impl FnOnce() -> R) -> R {
        // SAFETY: the context is current, and each of the queries is one number.
        unsafe {
            let unit = gl.get_parameter_i32(glow::ACTIVE_TEXTURE) as u32;
            gl.active_texture(glow::TEXTURE0);
            let texture = gl.get_parameter_texture(glow::TEXTURE_BINDING_2D);
            let sampler = gl.get_parameter_sampler(glow::SAMPLER_BINDING);
            gl.bind_texture(glow::TEXTURE_2D, Some(self.name));
            gl.bind_sampler(0, None);
            let result = work();
            gl.bind_sampler(0, sampler);
            gl.bind_texture(glow::TEXTURE_2D, texture);
            gl.active_texture(unit);
            result
        }
    }
}

impl Drop for Texture {
    fn drop(&mut self) {
        self.context.dispose([Object::Texture(self.name)]);
    }
}

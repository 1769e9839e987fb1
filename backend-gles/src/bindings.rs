//! Tracks what the backend binds, to skip repeats and to put back what an application had bound.

use std::num::NonZeroU32;

use glow::HasContext as _;
use kernlet_core::MAX_BINDINGS;

use crate::functions::Functions;

/// Every piece of a context's state that the backend changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Point {
    Program,
    CopyRead,
    CopyWrite,
    Indirect,
    Storage(u32),
    Uniform(u32),
    /// The plain targets, which binding an indexed one also changes.
    AnyStorage,
    AnyUniform,
}

/// An object's name, or 0 for none. At an indexed point, a length of 0 stands for all of the buffer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Range {
    name: u32,
    offset: isize,
    len: isize,
}

impl Range {
    pub(crate) fn whole(name: NonZeroU32) -> Self {
        Self { name: name.get(), ..Self::default() }
    }

    pub(crate) fn part(buffer: glow::Buffer, offset: usize, len: usize) -> Self {
        Self { name: buffer.0.get(), offset: offset as isize, len: len as isize }
    }
}

struct Touched {
    point: Point,
    now: Option<Range>,
    before: Option<Range>,
}

/// The points bound since the backend entered the context, in the order of first use.
pub(crate) struct Bindings(Vec<Touched>);

impl Bindings {
    pub(crate) fn new() -> Self {
        // Room for every point, so it never grows.
        Self(Vec::with_capacity(2 * MAX_BINDINGS + 6))
    }

    /// Binds `range`. With `save`, what was there first is noted.
    ///
    /// # Safety
    ///
    /// The context is current.
    pub(crate) unsafe fn set(&mut self, functions: &Functions, point: Point, range: Range, save: bool) {
        // SAFETY: the caller's promise.
        unsafe {
            match point {
                Point::Storage(_) if save => _ = self.touch(functions, Point::AnyStorage, save),
                Point::Uniform(_) if save => _ = self.touch(functions, Point::AnyUniform, save),
                _ => {}
            }
            if self.touch(functions, point, save).now.replace(range) != Some(range) {
                bind(functions, point, range);
            }
        }
    }

    /// Forgets what is bound now, so that each binding is made again.
    pub(crate) fn doubt(&mut self) {
        self.0.iter_mut().for_each(|touched| touched.now = None);
    }

    /// Puts back what was noted, and forgets everything.
    ///
    /// # Safety
    ///
    /// The context is current.
    pub(crate) unsafe fn restore(&mut self, functions: &Functions) {
        // Last first, so that a plain target comes after the indexed ones that change it.
        while let Some(touched) = self.0.pop() {
            if let Some(before) = touched.before {
                // SAFETY: the caller's promise.
                unsafe { bind(functions, touched.point, before) };
            }
        }
    }

    unsafe fn touch(&mut self, functions: &Functions, point: Point, save: bool) -> &mut Touched {
        let at = self.0.iter().position(|touched| touched.point == point).unwrap_or_else(|| {
            // SAFETY: the callers promise that the context is current.
            let before = save.then(|| unsafe { query(&functions.glow, point) });
            self.0.push(Touched { point, now: None, before });
            self.0.len() - 1
        });
        &mut self.0[at]
    }
}

unsafe fn bind(functions: &Functions, point: Point, range: Range) {
    let (gl, name) = (&functions.glow, NonZeroU32::new(range.name));
    let buffer = name.map(glow::NativeBuffer);
    // SAFETY: the callers promise that the context is current. The driver checks names and ranges.
    unsafe {
        let indexed = |target, index| match range.len {
            0 => gl.bind_buffer_base(target, index, buffer),
            len => (functions.bind_range)(target, index, range.name, range.offset, len),
        };
        match point {
            Point::Program => gl.use_program(name.map(glow::NativeProgram)),
            Point::CopyRead => gl.bind_buffer(glow::COPY_READ_BUFFER, buffer),
            Point::CopyWrite => gl.bind_buffer(glow::COPY_WRITE_BUFFER, buffer),
            Point::Indirect => gl.bind_buffer(glow::DISPATCH_INDIRECT_BUFFER, buffer),
            Point::Storage(index) => indexed(glow::SHADER_STORAGE_BUFFER, index),
            Point::Uniform(index) => indexed(glow::UNIFORM_BUFFER, index),
            Point::AnyStorage => gl.bind_buffer(glow::SHADER_STORAGE_BUFFER, buffer),
            Point::AnyUniform => gl.bind_buffer(glow::UNIFORM_BUFFER, buffer),
        }
    }
}

unsafe fn query(gl: &glow::Context, point: Point) -> Range {
    // SAFETY: the callers promise that the context is current, and each of these is one number.
    unsafe {
        let plain = |name| Range { name: gl.get_parameter_i32(name) as u32, ..Range::default() };
        let indexed = |index, name, offset, len| Range {
            name: gl.get_parameter_indexed_i32(name, index) as u32,
            offset: gl.get_parameter_indexed_i64(offset, index) as isize,
            len: gl.get_parameter_indexed_i64(len, index) as isize,
        };
        match point {
            Point::Program => plain(glow::CURRENT_PROGRAM),
            Point::CopyRead => plain(glow::COPY_READ_BUFFER_BINDING),
            Point::CopyWrite => plain(glow::COPY_WRITE_BUFFER_BINDING),
            Point::Indirect => plain(glow::DISPATCH_INDIRECT_BUFFER_BINDING),
            Point::Storage(index) => indexed(
                index,
                glow::SHADER_STORAGE_BUFFER_BINDING,
                glow::SHADER_STORAGE_BUFFER_START,
                glow::SHADER_STORAGE_BUFFER_SIZE,
            ),
            Point::Uniform(index) => indexed(
                index,
                glow::UNIFORM_BUFFER_BINDING,
                glow::UNIFORM_BUFFER_START,
                glow::UNIFORM_BUFFER_SIZE,
            ),
            Point::AnyStorage => plain(glow::SHADER_STORAGE_BUFFER_BINDING),
            Point::AnyUniform => plain(glow::UNIFORM_BUFFER_BINDING),
        }
    }
}

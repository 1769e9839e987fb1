//! Models and stored programs.

use std::ffi::{c_char, c_void};
use std::path::Path;

use anyhow::{Context, ensure};
use kernlet_owned::{Import, Program};

use crate::handles::{self, Handle, Object, make};
use crate::pointers::{copy_text, slice, slice_mut, text};
use crate::status::{Status, call};

/// One of a program's inputs or outputs.
#[repr(C)]
pub struct PortInfo {
    /// A new handle to its tensor, which you free. An output lasts until the next run.
    pub tensor: Handle,
    /// A quantised element stands for `scale * (element - zero_point)`.
    pub scale: f32,
    /// The element that stands for 0.
    pub zero_point: i32,
    /// Its name, cut to fit.
    pub name: [c_char; 128],
}

/// Loads a `.tflite` or `.onnx` model, or a program that `kernlet compile` stored and that you trust.
///
/// If a model leaves a shape open, fix that with `kernlet compile`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn kernlet_program_open(
    device: Handle,
    path: *const c_char,
    program: *mut Handle,
) -> Status {
    // SAFETY: the pointers are null or valid, and the caller vouches for the file.
    unsafe {
        make(program, || {
            let path = Path::new(text(path, "the path")?);
            Program::open(&handles::device(device)?, path, &Import::default()).map(Object::Program)
        })
    }
}

/// The same from the bytes of a `.tflite` model or a stored program, which are copied.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn kernlet_program_load(
    device: Handle,
    data: *const c_void,
    size: usize,
    program: *mut Handle,
) -> Status {
    // SAFETY: as above.
    unsafe {
        make(program, || {
            let bytes = slice(data.cast(), size, "the data")?.into();
            Program::load(&handles::device(device)?, bytes, &Import::default()).map(Object::Program)
        })
    }
}

/// Counts a program's inputs and outputs.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn kernlet_program_ports(
    program: Handle,
    inputs: *mut usize,
    outputs: *mut usize,
) -> Status {
    call(|| {
        let program = handles::program(program)?;
        ensure!(!inputs.is_null() && !outputs.is_null(), "a result is a null pointer");
        // SAFETY: the pointers are valid.
        unsafe { (*inputs, *outputs) = (program.inputs().len(), program.outputs().len()) };
        Ok(())
    })
}

/// Gives one of a program's inputs, to write before a run.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn kernlet_program_input(program: Handle, index: usize, port: *mut PortInfo) -> Status {
    // SAFETY: the pointer is null or valid.
    unsafe { describe(program, false, index, port) }
}

/// Gives one of a program's outputs, to read after a run.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn kernlet_program_output(
    program: Handle,
    index: usize,
    port: *mut PortInfo,
) -> Status {
    // SAFETY: the pointer is null or valid.
    unsafe { describe(program, true, index, port) }
}

unsafe fn describe(program: Handle, is_output: bool, index: usize, info: *mut PortInfo) -> Status {
    // SAFETY: the pointer is null or valid, and the handle is its first field, which nothing else here borrows.
    unsafe {
        make(info.cast(), || {
            let program = handles::program(program)?;
            let tensor = if is_output { program.output(index) } else { program.input(index) }?;
            let port = if is_output { program.outputs().nth(index) } else { program.inputs().nth(index) };
            let port = port.context("the program has no such port")?;
            ((*info).scale, (*info).zero_point) = (port.quantisation().scale, port.quantisation().zero_point);
            copy_text(port.name(), slice_mut(&raw mut (*info).name, 1, "the name")?.as_flattened_mut());
            Ok(Object::Tensor(tensor))
        })
    }
}

/// Has later runs read a bound input in place from `tensor`, such as a camera's buffer.
///
/// A bundle keeps the tensor that it was recorded with, so record one for each buffer.
#[unsafe(no_mangle)]
pub extern "C" fn kernlet_program_bind(program: Handle, index: usize, tensor: Handle) -> Status {
    call(|| handles::program(program)?.bind(index, &handles::tensor(tensor)?))
}

/// Zeroes a program's inputs, and gives its state its first values.
#[unsafe(no_mangle)]
pub extern "C" fn kernlet_program_reset(program: Handle) -> Status {
    call(|| handles::program(program)?.reset())
}

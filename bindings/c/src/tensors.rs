//! Tensors, and memory from outside.

use std::ffi::{c_int, c_void};
use std::ptr::NonNull;

use anyhow::{Context, Result, ensure};
use kernlet::{ElementType, Mapping};
use kernlet_owned::{Imported, Tensor};

use crate::handles::{self, Handle, Object, make};
use crate::pointers::{slice, slice_mut};
use crate::status::{Status, call};

/// The type of a tensor's elements.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum Element {
    KERNLET_F32 = 0,
    KERNLET_F16 = 1,
    KERNLET_F64 = 2,
    KERNLET_I8 = 3,
    KERNLET_I16 = 4,
    KERNLET_I32 = 5,
    KERNLET_I64 = 6,
    KERNLET_U8 = 7,
    KERNLET_U16 = 8,
    KERNLET_U32 = 9,
    KERNLET_U64 = 10,
}

const ELEMENTS: [(Element, ElementType); 11] = [
    (Element::KERNLET_F32, ElementType::F32),
    (Element::KERNLET_F16, ElementType::F16),
    (Element::KERNLET_F64, ElementType::F64),
    (Element::KERNLET_I8, ElementType::I8),
    (Element::KERNLET_I16, ElementType::I16),
    (Element::KERNLET_I32, ElementType::I32),
    (Element::KERNLET_I64, ElementType::I64),
    (Element::KERNLET_U8, ElementType::U8),
    (Element::KERNLET_U16, ElementType::U16),
    (Element::KERNLET_U32, ElementType::U32),
    (Element::KERNLET_U64, ElementType::U64),
];

/// C may pass any number for an enum, so calls take an `int`.
fn element_type(number: c_int) -> Result<ElementType> {
    let known = ELEMENTS.iter().find(|&&(element, _)| element as c_int == number);
    Ok(known.with_context(|| format!("{number} is no type of element"))?.1)
}

/// What a tensor holds.
#[repr(C)]
pub struct TensorInfo {
    /// The type of its elements.
    pub element: Element,
    /// Its axes.
    pub rank: usize,
    /// The extent of each.
    pub shape: [usize; 8],
    /// Its size.
    pub bytes: usize,
}

/// Makes a tensor of zeros in a device's pool. `element` is a `kernlet_element`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn kernlet_tensor_create(
    device: Handle,
    element: c_int,
    shape: *const usize,
    rank: usize,
    tensor: *mut Handle,
) -> Status {
    // SAFETY: the pointers are null or valid.
    unsafe {
        make(tensor, || {
            let (element, shape) = (element_type(element)?, slice(shape, rank, "the shape")?);
            Tensor::new(&handles::device(device)?, element, shape).map(Object::Tensor)
        })
    }
}

/// Makes a view of `count` steps along a tensor's first axis, from `first` on.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn kernlet_tensor_rows(
    tensor: Handle,
    first: usize,
    count: usize,
    view: *mut Handle,
) -> Status {
    // SAFETY: the pointer is null or valid.
    unsafe {
        make(view, || handles::tensor(tensor)?.rows(first..first.saturating_add(count)).map(Object::Tensor))
    }
}

/// Describes a tensor.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn kernlet_tensor_describe(tensor: Handle, info: *mut TensorInfo) -> Status {
    call(|| {
        let Tensor { element, shape, bytes, .. } = handles::tensor(tensor)?;
        // Fixed-point numbers are given as their bits.
        let element =
            ELEMENTS.iter().find(|known| known.1 == element).map_or(Element::KERNLET_I32, |known| known.0);
        let (rank, shape) = (shape.len(), std::array::from_fn(|axis| shape.get(axis).copied().unwrap_or(0)));
        ensure!(!info.is_null(), "the result is a null pointer");
        // SAFETY: the pointer is valid.
        unsafe { info.write(TensorInfo { element, rank, shape, bytes: bytes.len() }) };
        Ok(())
    })
}

/// Queues a write of the whole tensor, which has `size` bytes. They are copied before it returns.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn kernlet_tensor_write(tensor: Handle, data: *const c_void, size: usize) -> Status {
    call(|| {
        // SAFETY: the pointer is null or valid.
        let (tensor, data) = (handles::tensor(tensor)?, unsafe { slice(data.cast(), size, "the data") }?);
        Ok(tensor.device.write(tensor.bytes, data)?)
    })
}

/// Waits for the queued work, and reads the whole tensor, which has `size` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn kernlet_tensor_read(tensor: Handle, data: *mut c_void, size: usize) -> Status {
    call(|| {
        // SAFETY: the pointer is null or valid.
        let (tensor, data) = (handles::tensor(tensor)?, unsafe { slice_mut(data.cast(), size, "the data") }?);
        Ok(tensor.device.read(tensor.bytes, data)?)
    })
}

/// Imports the first `size` bytes of a dma-buf, a memfd or a file, as a tensor of bytes that kernels read. It needs Linux.
///
/// You may close the descriptor afterwards. Nothing may shorten the file, or write it while the tensor is acquired.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn kernlet_import_file(
    device: Handle,
    descriptor: c_int,
    size: usize,
    tensor: *mut Handle,
) -> Status {
    // SAFETY: the pointer is null or valid, and the caller makes the promises above.
    unsafe {
        make(tensor, || {
            let device = handles::device(device)?;
            ensure!(descriptor >= 0, "{descriptor} is no descriptor of {size} bytes");
            let mapping = core::cfg_select! {
                target_os = "linux" => Mapping::of_file(std::os::fd::BorrowedFd::borrow_raw(descriptor), size),
                _ => Err(kernlet::DeviceError::Unavailable("importing a descriptor needs Linux")),
            };
            Imported::tensor(&device, mapping?).map(Object::Tensor)
        })
    }
}

/// The same for memory of yours, whose address and size are multiples of 4.
///
/// It must last until the tensor, and each bundle and program that uses it, have been freed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn kernlet_import_memory(
    device: Handle,
    data: *mut c_void,
    size: usize,
    tensor: *mut Handle,
) -> Status {
    // SAFETY: as above.
    unsafe {
        make(tensor, || {
            let start = NonNull::new(data.cast::<u32>()).context("the memory is a null pointer")?;
            ensure!(
                start.is_aligned() && size.is_multiple_of(4),
                "the memory's address and size must be multiples of 4"
            );
            let mapping = Mapping::of_memory(NonNull::slice_from_raw_parts(start, size / 4));
            Imported::tensor(&handles::device(device)?, mapping).map(Object::Tensor)
        })
    }
}

/// Says that imported memory has been filled, and will be left alone. Work may read it from now on.
#[unsafe(no_mangle)]
pub extern "C" fn kernlet_import_acquire(tensor: Handle) -> Status {
    call(|| Ok(Imported::of(&handles::tensor(tensor)?)?.acquire()?))
}

/// Waits for the work that reads imported memory, after which it may be filled again.
#[unsafe(no_mangle)]
pub extern "C" fn kernlet_import_release(tensor: Handle) -> Status {
    call(|| Ok(Imported::of(&handles::tensor(tensor)?)?.release()?))
}

//! The bytes of NumPy's arrays.
#![allow(unsafe_code, reason = "borrows memory that Python owns")]

use anyhow::{Result, ensure};
use kernlet::ElementType;
use kernlet_owned::Tensor;
use pyo3::buffer::PyUntypedBuffer;
use pyo3::prelude::*;

/// It keeps an array alive, and of one size.
pub(crate) struct Buffer(PyUntypedBuffer);

impl<'py> FromPyObject<'_, 'py> for Buffer {
    type Error = PyErr;

    fn extract(array: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        PyUntypedBuffer::get(&array).map(Self)
    }
}

impl Buffer {
    fn bytes(&self) -> Result<*mut [u8]> {
        ensure!(self.0.is_c_contiguous(), "the array is not contiguous");
        let len = self.0.len_bytes();
        let start = if len == 0 { std::ptr::dangling_mut() } else { self.0.buf_ptr().cast() };
        Ok(std::ptr::slice_from_raw_parts_mut(start, len))
    }

    /// Whether it has the tensor's type and shape, and lies as that does.
    pub(crate) fn is_like(&self, tensor: &Tensor) -> bool {
        use ElementType::*;
        // NumPy's codes have a prefix unless the bytes are in this processor's order, and aligned.
        let is_of_kind = matches!(
            (self.0.format().to_bytes(), tensor.element),
            ([b'e' | b'f' | b'd'], F16 | F32 | F64)
                | ([b'b' | b'h' | b'i' | b'l' | b'q'], I8 | I16 | I32 | I64)
                | ([b'B' | b'H' | b'I' | b'L' | b'Q'], U8 | U16 | U32 | U64)
        );
        is_of_kind
            && self.0.item_size() == tensor.element.size()
            && *self.0.shape() == *tensor.shape
            && self.0.is_c_contiguous()
    }

    pub(crate) fn write_to(&self, tensor: &Tensor) -> Result<()> {
        // SAFETY: the buffer has these bytes. As in NumPy's own calls, no other thread may write the array meanwhile.
        Ok(tensor.device.write(tensor.bytes, unsafe { &*self.bytes()? })?)
    }

    pub(crate) fn read_from(&self, tensor: &Tensor) -> Result<()> {
        ensure!(!self.0.readonly(), "the array is read-only");
        // SAFETY: the buffer has these bytes, and the package passes only new arrays, which nothing else can reach.
        Ok(tensor.device.read(tensor.bytes, unsafe { &mut *self.bytes()? })?)
    }
}

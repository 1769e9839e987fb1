//! A tensor whose element type is known only at run time.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use anyhow::{Result, ensure};
use kernlet::{DeviceError, ElementType, MAX_RANK, Texture, TextureFormat, f16};

use crate::{Device, Owned};

/// A tensor, or a view of one.
#[derive(Clone)]
pub struct Tensor {
    /// Its device.
    pub device: Device,
    /// Its bytes.
    pub bytes: kernlet::Tensor<u8>,
    /// The type of its elements.
    pub element: ElementType,
    /// Its extents.
    pub shape: Arc<[usize]>,
    /// What frees the bytes.
    pub(crate) owner: Arc<dyn Any + Send + Sync>,
}

impl Tensor {
    /// One that is full of zeros.
    pub fn new(device: &Device, element: ElementType, shape: &[usize]) -> Result<Self> {
        let bytes = device.tensor::<u8>([byte_len(element, shape)?])?;
        let owner = Arc::new(Owned { device: device.clone(), handle: bytes });
        Ok(Self { device: device.clone(), bytes, element, shape: shape.into(), owner })
    }

    /// A view of the same bytes, as other elements or in another shape.
    pub fn view(&self, element: ElementType, shape: &[usize]) -> Result<Self> {
        let (len, own) = (byte_len(element, shape)?, self.bytes.len());
        ensure!(len == own, "a view of {element} {shape:?} has {len} bytes, but the tensor has {own}");
        Ok(Self { element, shape: shape.into(), ..self.clone() })
    }

    /// A view of some steps along the first axis.
    pub fn rows(&self, Range { start, end }: Range<usize>) -> Result<Self> {
        let (&len, rest) = self.shape.split_first().unwrap_or((&0, &[]));
        ensure!(len > 0 && start <= end && end <= len, DeviceError::OutOfBounds { start, end, len });
        let (row, shape) = (self.bytes.len() / len, [&[end - start], rest].concat().into());
        Ok(Self { bytes: self.bytes.slice(start * row..end * row)?, shape, ..self.clone() })
    }

    /// A view of it as a texture.
    pub fn texture(&self, format: TextureFormat) -> Result<Texture> {
        fn of<T: kernlet::Element>(tensor: &Tensor, format: TextureFormat) -> Result<Texture> {
            Ok(tensor.bytes.cast::<T>()?.reshape(&tensor.shape)?.texture(format)?)
        }
        let (given, expected) = (self.element, format.element());
        ensure!(given == expected, DeviceError::WrongElement { given, expected });
        match given {
            ElementType::F16 => of::<f16>(self, format),
            ElementType::F32 => of::<f32>(self, format),
            ElementType::I8 => of::<i8>(self, format),
            ElementType::I16 => of::<i16>(self, format),
            ElementType::I32 => of::<i32>(self, format),
            ElementType::U16 => of::<u16>(self, format),
            ElementType::U32 => of::<u32>(self, format),
            _ => of::<u8>(self, format),
        }
    }
}

fn byte_len(element: ElementType, shape: &[usize]) -> Result<usize> {
    ensure!(shape.len() <= MAX_RANK, "a tensor has at most {MAX_RANK} axes, not {}", shape.len());
    let len = shape.iter().try_fold(element.size(), |len, &extent| len.checked_mul(extent));
    Ok(len.ok_or(DeviceError::SizeOverflow)?)
}

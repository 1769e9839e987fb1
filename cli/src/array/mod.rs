//! NumPy arrays, held in C order and little-endian.

mod convert;
mod layout;
mod npy;

use anyhow::{Context, Result};
use kernlet::ElementType;
use npyz::{DType, TypeChar, TypeStr};

pub(crate) use self::convert::value;
pub(crate) use self::layout::{LaidOut, Target};

/// The element types, in the order in which messages list them.
pub(crate) const ELEMENTS: [ElementType; 11] = {
    use ElementType::{F16, F32, F64, I8, I16, I32, I64, U8, U16, U32, U64};
    [F32, F16, I32, U32, I16, U16, I8, U8, F64, I64, U64]
};

/// An array of any NumPy type that has a fixed size, records included.
pub(crate) struct Array {
    dtype: DType,
    shape: Vec<u64>,
    pub bytes: Vec<u8>,
}

impl Array {
    pub(crate) fn zeros(element: ElementType, shape: &[u64]) -> Result<Self> {
        let len = byte_len(shape, element.size()).context("the shape is too large for this machine")?;
        // Asking first turns what would be an abort into an error. The zeros themselves cost nothing until written.
        Vec::<u8>::new()
            .try_reserve_exact(len)
            .with_context(|| format!("{len} bytes do not fit in memory"))?;
        Ok(Self { dtype: dtype_of(element), shape: shape.to_vec(), bytes: vec![0; len] })
    }

    /// An array of one axis.
    pub(crate) fn of_floats(floats: impl Iterator<Item = f32>) -> Self {
        let bytes: Vec<u8> = floats.flat_map(f32::to_le_bytes).collect();
        Self { dtype: dtype_of(ElementType::F32), shape: vec![bytes.len() as u64 / 4], bytes }
    }

    pub(crate) fn shape(&self) -> &[u64] {
        &self.shape
    }

    /// How many elements it has.
    pub(crate) fn len(&self) -> usize {
        byte_len(&self.shape, 1).unwrap_or(usize::MAX)
    }

    /// Its type, if a tensor can have it.
    pub(crate) fn element(&self) -> Option<ElementType> {
        let DType::Plain(plain) = &self.dtype else { return None };
        element_of(plain.type_char(), plain.num_bytes()?)
    }
}

fn byte_len(shape: &[u64], item: usize) -> Option<usize> {
    shape.iter().try_fold(item, |len, &extent| len.checked_mul(extent.try_into().ok()?))
}

/// `f`, `i` or `u`: Rust and NumPy spell the kinds alike.
fn kind(element: ElementType) -> String {
    element.to_string()[..1].into()
}

fn element_of(type_char: TypeChar, size: usize) -> Option<ElementType> {
    ELEMENTS.into_iter().find(|&element| kind(element) == type_char.to_str() && element.size() == size)
}

/// The type of the numbers that NumPy's is made of: bytes for a boolean, and floats for a complex number.
fn number_of(plain: &TypeStr) -> Option<ElementType> {
    match plain.type_char() {
        TypeChar::Bool => Some(ElementType::U8),
        TypeChar::Complex => element_of(TypeChar::Float, plain.num_bytes()? / 2),
        other => element_of(other, plain.num_bytes()?),
    }
}

fn dtype_of(element: ElementType) -> DType {
    let order = if element.size() == 1 { '|' } else { '<' };
    DType::Plain(
        format!("{order}{}{}", kind(element), element.size()).parse().expect("NumPy has each of `ELEMENTS`"),
    )
}

//! Converts an array to the scalar type that a binding holds.

use std::fmt;

use anyhow::{Context, Result, anyhow, bail};
use kernlet::{ElementType, f16};
use npyz::{DType, TypeChar};

use super::{Array, dtype_of, element_of};

/// Holds any element exactly.
#[derive(Clone, Copy)]
enum Number {
    Int(i128),
    Float(f64),
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(value) => write!(f, "{value}"),
            Self::Float(value) => write!(f, "{value:?}"),
        }
    }
}

impl Array {
    /// Floats are rounded to nearest. A value out of range, or a fraction for an integer, is an error.
    ///
    /// With `pairs`, a complex number becomes its two parts, on a new last axis.
    pub(crate) fn convert(mut self, to: ElementType, pairs: bool) -> Result<Self> {
        let name = self.dtype.descr();
        let DType::Plain(plain) = &self.dtype else {
            bail!("it holds records, {name}, and not plain numbers")
        };
        let size = plain.num_bytes().unwrap_or(0);
        let from = match plain.type_char() {
            TypeChar::Bool => Some(ElementType::U8),
            TypeChar::Complex if pairs => {
                self.shape.push(2);
                element_of(TypeChar::Float, size / 2)
            }
            TypeChar::Complex => {
                bail!("it holds complex numbers, which need an array of two-component vectors")
            }
            other => element_of(other, size),
        };
        let from = from.with_context(|| {
            // The file does not say which processor's `longdouble` it holds.
            format!("its type {name} is not a boolean, an integer or a float of up to 64 bits; save it `.astype(float)`")
        })?;
        if from != to {
            let mut converted = Self::zeros(to, &self.shape)?;
            let places = converted.bytes.chunks_exact_mut(to.size());
            for (n, (item, place)) in self.bytes.chunks_exact(from.size()).zip(places).enumerate() {
                let value = decode(from, item);
                let misfit = || {
                    anyhow!("the value {value} at {:?} does not fit {to}", coordinates(n as u64, &self.shape))
                };
                place.copy_from_slice(&encode(to, value).ok_or_else(misfit)?.to_le_bytes()[..to.size()]);
            }
            return Ok(converted);
        }
        Ok(Self { dtype: dtype_of(to), ..self })
    }
}

fn is_signed(element: ElementType) -> bool {
    matches!(element, ElementType::I8 | ElementType::I16 | ElementType::I32 | ElementType::I64)
}

fn decode(element: ElementType, item: &[u8]) -> Number {
    let mut padded = [0; 8];
    padded[..item.len()].copy_from_slice(item);
    let (bits, spare) = (u64::from_le_bytes(padded), 64 - 8 * item.len());
    match element {
        ElementType::F16 => Number::Float(f16::from_bits(bits as u16).to_f64()),
        ElementType::F32 => Number::Float(f32::from_bits(bits as u32).into()),
        ElementType::F64 => Number::Float(f64::from_bits(bits)),
        _ if is_signed(element) => Number::Int(((bits << spare) as i64 >> spare).into()),
        _ => Number::Int(bits.into()),
    }
}

fn encode(element: ElementType, value: Number) -> Option<u64> {
    // An integer is rounded to `f32` directly: going through `f64` would round twice.
    let (double, single) = match value {
        Number::Int(value) => (value as f64, value as f32),
        Number::Float(value) => (value, value as f32),
    };
    match element {
        ElementType::F16 => {
            let half = f16::from_f64_const(double);
            (half.is_finite() == double.is_finite()).then_some(half.to_bits().into())
        }
        ElementType::F32 => (single.is_finite() == double.is_finite()).then_some(single.to_bits().into()),
        ElementType::F64 => Some(double.to_bits()),
        _ => {
            let whole = match value {
                Number::Int(value) => value,
                Number::Float(value) => (value.fract() == 0.0).then_some(value as i128)?,
            };
            let values = 1i128 << (8 * element.size());
            let least = if is_signed(element) { -values / 2 } else { 0 };
            (least..least + values).contains(&whole).then_some(whole as u64)
        }
    }
}

fn coordinates(mut index: u64, shape: &[u64]) -> Vec<u64> {
    let mut coordinates = shape.to_vec();
    for len in coordinates.iter_mut().rev() {
        (index, *len) = (index / *len, index % *len);
    }
    coordinates
}

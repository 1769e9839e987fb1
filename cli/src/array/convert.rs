//! Converts an array to the scalar type that a binding holds.

use std::fmt;

use anyhow::{Context, Result, anyhow, bail, ensure};
use kernlet::{ElementType, f16};
use npyz::{DType, TypeChar};

use super::{Array, dtype_of, number_of};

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
    pub(crate) fn convert(self, to: ElementType, pairs: bool) -> Result<Self> {
        let name = self.dtype.descr();
        let DType::Plain(plain) = &self.dtype else {
            bail!("it holds records, {name}, and not plain numbers")
        };
        ensure!(
            pairs || plain.type_char() != TypeChar::Complex,
            "it holds complex numbers, which need an array of two-component vectors"
        );
        let reals = self.into_reals();
        let from = reals.element().with_context(|| {
            // The file does not say which processor's `longdouble` it holds.
            format!("its type {name} is not a boolean, an integer or a float of up to 64 bits; save it `.astype(float)`")
        })?;
        if from == to {
            return Ok(reals);
        }
        let mut converted = Self::zeros(to, &reals.shape)?;
        let places = converted.bytes.chunks_exact_mut(to.size());
        for (n, (item, place)) in reals.bytes.chunks_exact(from.size()).zip(places).enumerate() {
            convert_number((from, item), (to, place)).map_err(|_| {
                let at = coordinates(n as u64, &reals.shape);
                anyhow!("the value {} at {at:?} does not fit {to}", decode(from, item))
            })?;
        }
        Ok(converted)
    }

    /// Booleans become bytes, and a complex number its two parts, on a new last axis. Anything else stays.
    pub(super) fn into_reals(mut self) -> Self {
        if let DType::Plain(plain) = &self.dtype
            && let Some(element) = number_of(plain)
        {
            self.shape.extend((plain.type_char() == TypeChar::Complex).then_some(2));
            self.dtype = dtype_of(element);
        }
        self
    }
}

/// Converts one number, and says whether that took no rounding.
pub(super) fn convert_number(
    (from, item): (ElementType, &[u8]),
    (to, place): (ElementType, &mut [u8]),
) -> Result<bool> {
    if from == to {
        place.copy_from_slice(item);
        return Ok(true);
    }
    let value = decode(from, item);
    let bits = encode(to, value).with_context(|| format!("the value {value} does not fit {to}"))?;
    place.copy_from_slice(&bits.to_le_bytes()[..to.size()]);
    Ok(match (value, decode(to, place)) {
        (Number::Float(old), Number::Float(new)) => old == new || old.is_nan(),
        (Number::Int(old), Number::Float(new)) => old == new as i128,
        (_, Number::Int(_)) => true,
    })
}

/// The nearest `f64` to one element.
pub(crate) fn value(element: ElementType, item: &[u8]) -> f64 {
    match decode(element, item) {
        Number::Int(value) => value as f64,
        Number::Float(value) => value,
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

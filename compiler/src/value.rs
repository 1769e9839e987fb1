//! Values that a caller gives to overrides, specialisation constants and templates.

use std::fmt;
use std::ops::RangeInclusive;

use half::f16;

/// A boolean or a number. Integers are kept exactly, and text is parsed for the type that it must fill.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Value(String);

macro_rules! value_from {
    ($format:literal: $($type:ty),*) => {$(
        impl From<$type> for Value {
            fn from(value: $type) -> Self {
                Self(format!($format, value))
            }
        }
    )*};
}

value_from!("{}": bool, u8, u16, u32, u64, usize, i8, i16, i32, i64, &str, String);
// This form keeps the point of `1.0`, which makes it a float in WGSL.
value_from!("{:?}": f32, f64);

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// The type that a value must fill.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scalar {
    Bool,
    Int { bits: u32, signed: bool },
    Float { bits: u32 },
}

impl Scalar {
    pub(crate) fn bits(self) -> u32 {
        match self {
            Self::Bool => 1,
            Self::Int { bits, .. } | Self::Float { bits } => bits,
        }
    }

    /// The values of an integer type, or of `bool`.
    pub(crate) fn range(self) -> RangeInclusive<i128> {
        match self {
            Self::Int { bits, signed: true } => -1 << (bits - 1)..=(1 << (bits - 1)) - 1,
            _ => 0..=(1 << self.bits()) - 1,
        }
    }

    /// The value of an integer type that has the same low bits as `value`.
    pub(crate) fn wrap(self, value: i128) -> i128 {
        let min = *self.range().start();
        min + value.wrapping_sub(min).rem_euclid(1 << self.bits())
    }

    /// The nearest value of a float type, which may be infinite.
    pub(crate) fn round(self, value: f64) -> f64 {
        match self.bits() {
            16 => f16::from_f64(value).to_f64(),
            32 => f64::from(value as f32),
            _ => value,
        }
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Bool => f.write_str("bool"),
            Self::Int { bits, signed } => write!(f, "{}{bits}", if signed { 'i' } else { 'u' }),
            Self::Float { bits } => write!(f, "f{bits}"),
        }
    }
}

/// A value that fits its type.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(crate) enum Number {
    /// Also a boolean, as 0 or 1.
    Int(i128),
    Float(f64),
}

impl Number {
    pub(crate) fn int(self) -> i128 {
        match self {
            Self::Int(value) => value,
            Self::Float(value) => value as i128,
        }
    }

    pub(crate) fn float(self) -> f64 {
        match self {
            Self::Int(value) => value as f64,
            Self::Float(value) => value,
        }
    }
}

impl From<bool> for Number {
    fn from(truth: bool) -> Self {
        Self::Int(truth.into())
    }
}

impl Value {
    /// Reads the value as a `scalar`, or says why it is none.
    pub(crate) fn fit(&self, scalar: Scalar) -> Result<Number, String> {
        let text = self.0.trim();
        match scalar {
            Scalar::Bool => match &*text.to_ascii_lowercase() {
                "true" | "1" => Ok(Number::Int(1)),
                "false" | "0" => Ok(Number::Int(0)),
                _ => Err("it is neither `true` nor `false`".into()),
            },
            Scalar::Int { .. } => {
                let value = integer(text).ok_or("it is not an integer")?;
                let (min, max) = scalar.range().into_inner();
                if !(min..=max).contains(&value) {
                    return Err(format!("it is outside {min} to {max}"));
                }
                Ok(Number::Int(value))
            }
            Scalar::Float { .. } => {
                let value: f64 = text
                    .parse()
                    .or_else(|_| text.trim_end_matches(['f', 'h']).parse())
                    .map_err(|_| "it is not a number")?;
                let rounded = scalar.round(value);
                if !rounded.is_finite() {
                    return Err(format!("it is not a finite {scalar}"));
                }
                Ok(Number::Float(rounded))
            }
        }
    }
}

/// Takes WGSL's spellings (`0x10`, `16u`), and floats that are whole (`16.0`, `1e3`).
fn integer(text: &str) -> Option<i128> {
    let digits = text.strip_suffix(['u', 'i']).unwrap_or(text);
    if let Some(hex) = digits.strip_prefix("0x").or(digits.strip_prefix("0X")) {
        return i128::from_str_radix(hex, 16).ok();
    }
    let whole = |value: &f64| value.fract() == 0.0 && value.abs() <= (1u64 << f64::MANTISSA_DIGITS) as f64;
    digits.parse().ok().or_else(|| text.parse().ok().filter(whole).map(|value: f64| value as i128))
}

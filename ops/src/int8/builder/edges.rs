//! The conversions at a model's edges. Each is a table, so that no device has to compute in floats.

use kernlet_core::{ElementType, Result};

use super::arithmetic::nearest;
use super::{Builder, NewLayer, Value, describe, levels, word};
use crate::int8::params::Scaling;
use crate::int8::parts::{DEQUANTISE, QUANTISE, REQUANTISE, WEIGHTS};
use crate::int8::{Port, Quantisation};
use crate::launch::require;

impl Builder {
    /// Converts floats, or bytes of any quantisation, to `I8` or `U8`. It saturates, and takes NaN as 0.
    pub fn quantise(&mut self, x: Value, element: ElementType, quantisation: Quantisation) -> Result<Value> {
        let x = self.computed(&x)?;
        require(element != ElementType::F32, "a quantised tensor holds i8 or u8")?;
        let result = describe(element, x.shape(), quantisation)?;
        let (len, (low, high)) = (x.elements() as u32, levels(element)?.into_inner());
        if x.element == ElementType::F32 {
            let thresholds = (low + 1..=high).map(|level| threshold(level, quantisation));
            let table_at = self.store(256, [quantisation.zero_point].into_iter().chain(thresholds))?;
            let params = [len, table_at, low as u32];
            return self.push(NewLayer::new("quantise", &QUANTISE, [x.slot, WEIGHTS], &params), result);
        }
        let requantise = requantiser(x.quantisation, quantisation)?;
        let convert = |steps| requantise(steps).clamp(low, high) as i8;
        let params = [len, self.store(64, steps(&x).map(convert).chunks(4).map(word))?];
        self.push(NewLayer::new("quantise", &REQUANTISE, [x.slot, WEIGHTS], &params), result)
    }

    /// Converts bytes to the floats that they stand for.
    pub fn dequantise(&mut self, x: Value) -> Result<Value> {
        let x = self.computed(&x)?;
        require(x.element != ElementType::F32, "only i8 or u8 can be dequantised")?;
        let result = describe(ElementType::F32, x.shape(), Quantisation::NONE)?;
        let convert = |steps: i32| (x.quantisation.scale * steps as f32).to_bits() as i32;
        let params = [x.elements() as u32, self.store(256, steps(&x).map(convert))?];
        self.push(NewLayer::new("dequantise", &DEQUANTISE, [x.slot, WEIGHTS], &params), result)
    }
}

/// From the steps above one zero point to the level in another quantisation, before that is held to a type's range.
fn requantiser(old: Quantisation, new: Quantisation) -> Result<impl Fn(i32) -> i32> {
    let scaling = Scaling::new(f64::from(old.scale) / f64::from(new.scale), 0)?;
    Ok(move |steps| scaling.rescale(steps).wrapping_add(new.zero_point))
}

fn level_of(element: ElementType, byte: u8) -> i32 {
    if element == ElementType::I8 { byte.cast_signed().into() } else { byte.into() }
}

/// How far each pattern of eight bits is from the zero point.
fn steps(x: &Port) -> [i32; 256] {
    core::array::from_fn(|bits| level_of(x.element, bits as u8) - x.quantisation.zero_point)
}

/// The least float that reaches `level`, as `quantise.wgsl` ranks floats.
fn threshold(level: i32, quantisation: Quantisation) -> i32 {
    // Turns bits into a rank, and back.
    let flip = |bits: i32| bits ^ ((bits >> 31) & i32::MAX);
    let [mut below, mut reaches] = [f32::NEG_INFINITY, f32::INFINITY].map(|end| flip(end.to_bits() as i32));
    while below + 1 < reaches {
        let middle = below.midpoint(reaches);
        if nearest(f32::from_bits(flip(middle) as u32), quantisation) >= level {
            reaches = middle;
        } else {
            below = middle;
        }
    }
    reaches
}

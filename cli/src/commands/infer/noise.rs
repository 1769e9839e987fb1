//! Makes up inputs for a model that is given none.

use anyhow::Result;

use super::inputs::{Batch, InputArgs, encode};
use crate::model::{Model, Port};

/// A small model gets more inferences, up to about this many multiply-adds and input elements in all.
const WORK: u64 = 1 << 18;
const MAX_ROWS: u64 = 64;

impl InputArgs {
    /// The same noise each time, spread evenly over what each input can be expected to hold.
    pub(crate) fn noise(&self, model: &Model) -> Result<Batch> {
        let ports = &model.outline.inputs;
        let work =
            ports.iter().fold(model.outline.macs(), |sum, port| sum.saturating_add(port.elements() as u64));
        let (len, mut rng) = ((WORK / work.max(1)).clamp(1, MAX_ROWS) as usize, fastrand::Rng::with_seed(1));
        let mut stack = |(n, port): (usize, &Port)| {
            let pixels = |[mean, deviation]: &[f32; 2]| (-mean / deviation, (255.0 - mean) / deviation);
            let normalised = model.metadata.normalisation(n).first().map(pixels);
            let (low, high) = match self.black_and_white().or(port.range).or(normalised) {
                // Other integers are indices or sizes, and 0 is the only one that is sure to be valid.
                _ if !port.is_float() && port.levels().is_none() => (0.0, 0.0),
                range => range.unwrap_or((-1.0, 1.0)),
            };
            encode((0..len * port.elements()).map(|_| low + (high - low) * rng.f32()), port)
        };
        let stacks = ports.iter().enumerate().map(&mut stack).collect::<Result<_>>()?;
        Ok(Batch { len, stacks, media: Vec::new() })
    }
}

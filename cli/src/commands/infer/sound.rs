//! Reads a WAV file as one channel of samples from -1 to 1, at a model's rate.

use std::f64::consts::PI;

use anyhow::{Context, Result, ensure};
use hound::{SampleFormat, WavReader};

/// How many zero crossings the resampling filter has on each side.
const CROSSINGS: f64 = 16.0;
/// So that a header that claims a very low rate cannot fill the memory.
const MAX_SAMPLES: f64 = (1u64 << 28) as f64;

pub(crate) struct Sound {
    pub(super) samples: Vec<f32>,
    /// That of an array of them.
    pub(super) shape: [u64; 2],
}

impl Sound {
    pub(super) fn is_wav(file: &[u8]) -> bool {
        file.starts_with(b"RIFF") && file.get(8..12) == Some(b"WAVE")
    }

    pub(super) fn decode(file: &[u8], rate: u32) -> Result<Self> {
        let reader = WavReader::new(file)?;
        let spec = reader.spec();
        let full = 2f32.powi(i32::from(spec.bits_per_sample) - 1);
        let samples: Result<Vec<f32>, _> = match spec.sample_format {
            SampleFormat::Float => reader.into_samples().collect(),
            SampleFormat::Int => {
                reader.into_samples::<i32>().map(|sample| Ok(sample? as f32 / full)).collect()
            }
        };
        let mean = |channels: &[f32]| channels.iter().sum::<f32>() / channels.len() as f32;
        let samples = samples.context("its samples are cut short or damaged")?;
        let mono: Vec<f32> = samples.chunks_exact(spec.channels.into()).map(mean).collect();
        ensure!(!mono.is_empty(), "it has no samples");
        let step = f64::from(spec.sample_rate) / f64::from(rate);
        let len = (mono.len() as f64 / step).ceil();
        ensure!(
            len <= MAX_SAMPLES,
            "its {} samples at {} Hz are too many at {rate} Hz",
            mono.len(),
            spec.sample_rate
        );
        let samples = if step == 1.0 {
            mono
        } else {
            (0..len as usize).map(|n| between(&mono, n as f64 * step, step)).collect()
        };
        Ok(Self { shape: [1, samples.len() as u64], samples })
    }
}

/// The sound at any time, without what is too high for samples that are `step` apart. The filter is a sinc in a Hann window.
fn between(samples: &[f32], time: f64, step: f64) -> f32 {
    let period = step.max(1.0);
    let near = (time - CROSSINGS * period).ceil() as usize
        ..samples.len().min((time + CROSSINGS * period) as usize + 1);
    let weighted = near.map(|n| {
        let angle = PI * (n as f64 - time) / period;
        let sinc = if angle == 0.0 { 1.0 } else { angle.sin() / angle };
        f64::from(samples[n]) * sinc * (0.5 + 0.5 * (angle / CROSSINGS).cos())
    });
    (weighted.sum::<f64>() / period) as f32
}

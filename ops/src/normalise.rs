//! Ops that normalise each row, which is a line along the last axis.

use kernlet_core::backend::Backend;
use kernlet_core::{Device, Encoder, Grid, Kernel, Result, Tensor};

use crate::Real;
use crate::launch::{extent, frees, groups, package, require, shape};
use crate::lines::Lines;
use crate::long::{LongForm, load_long};

/// Softmax along the last axis.
#[derive(Debug)]
pub struct Softmax {
    kernel: Kernel,
    long: LongForm,
}

impl Softmax {
    /// The elements that a lane keeps in registers.
    const HELD: usize = 32;

    /// Loads it.
    pub fn load(device: &Device<impl Backend>) -> Result<Self> {
        let kernel = Self::load_usual(device)?;
        Ok(Self { kernel, long: load_long!(device, softmax_long, [kernel])? })
    }

    fn load_usual(device: &Device<impl Backend>) -> Result<Kernel> {
        #[cfg(not(target_os = "none"))]
        if !device.is_software() {
            use crate::kernels::{softmax_lean, softmax_subgroups};
            let package =
                if crate::launch::has_many_registers(device) { softmax_subgroups() } else { softmax_lean() };
            if let Some(kernel) = crate::launch::load_if_able(device, &package?)? {
                return Ok(kernel);
            }
        }
        device.load(&package!(softmax))
    }

    /// `y` has the shape of `x`, and may be `x.in_place()`.
    pub fn run<T: Real>(
        &self,
        encoder: &Encoder<'_, impl Backend>,
        x: Tensor<T>,
        y: Tensor<T>,
    ) -> Result<()> {
        let rows = rows(encoder.device(), x.shape(), y.shape(), Self::HELD)?;
        if y.is_empty() {
            return Ok(());
        }
        let (kernel, grid) = form(self.kernel, self.long, &rows);
        encoder.run(kernel, (x, y, rows.params(0)), grid)
    }
}

frees!(Softmax: kernel; long);

/// `(x - mean) / sqrt(variance + epsilon) × scale + shift`, along the last axis.
#[derive(Debug)]
pub struct LayerNorm {
    kernel: Kernel,
    long: LongForm,
    epsilon: f32,
}

impl LayerNorm {
    /// Loads it. The usual `epsilon` is 1e-5.
    pub fn load(device: &Device<impl Backend>, epsilon: f32) -> Result<Self> {
        // By its bits, so that firmware links no float routine.
        require(epsilon.to_bits() < f32::INFINITY.to_bits(), "epsilon must be finite and not negative")?;
        let kernel = device.load(&package!(layer_norm))?;
        Ok(Self { kernel, long: load_long!(device, layer_norm_long, [kernel])?, epsilon })
    }

    /// `scale` and `shift` are as long as a row. `y` has the shape of `x`, and may be `x.in_place()`.
    pub fn run<T: Real>(
        &self,
        encoder: &Encoder<'_, impl Backend>,
        x: Tensor<T>,
        scale: Tensor<T>,
        shift: Tensor<T>,
        y: Tensor<T>,
    ) -> Result<()> {
        let rows = rows(encoder.device(), x.shape(), y.shape(), 16)?;
        extent("the length of the scale", scale.len(), rows.len)?;
        extent("the length of the shift", shift.len(), rows.len)?;
        if y.is_empty() {
            return Ok(());
        }
        let params = rows.params(self.epsilon.to_bits() as usize);
        let (kernel, grid) = form(self.kernel, self.long, &rows);
        encoder.run(kernel, (x, scale, shift, y, params), grid)
    }
}

frees!(LayerNorm: kernel; long);

/// The kernel for these rows, and its grid. A lane of the usual one walks a row three times, four elements a step.
fn form(usual: Kernel, long: LongForm, rows: &Lines) -> (Kernel, Grid) {
    match long.replacing(&[3, rows.len / 4 / rows.lanes]) {
        Some(long) => (long, groups(rows.count)),
        None => (usual, rows.grid()),
    }
}

fn rows(device: &Device<impl Backend>, x: &[usize], y: &[usize], each: usize) -> Result<Lines> {
    shape(y, x)?;
    let rows = Lines::rows(x, each)?;
    let countable = device.fraction_bits().is_none_or(|bits| rows.len <= (i32::MAX >> bits) as usize);
    require(countable, "in fixed point, the length of a row must be a number that the format can hold")?;
    Ok(rows)
}

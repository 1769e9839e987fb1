//! Ops that make each element from the elements in its place: activations, arithmetic and casts.

use kernlet_core::backend::Backend;
use kernlet_core::{Device, Element, ElementType, Encoder, Error, Kernel, MAX_RANK, Params, Result, Tensor};

use crate::Real;
use crate::launch::{frees, groups, package, require, shape, words};

/// A function of one number. All but `Relu` and `Identity` are flat or straight far from 0, and never give NaN there.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Activation {
    /// `x`.
    #[default]
    Identity = 0,
    /// `max(x, 0)`.
    Relu = 1,
    /// GELU in its usual approximation by tanh.
    Gelu = 2,
    /// `1 / (1 + exp(-x))`.
    Sigmoid = 3,
    /// The hyperbolic tangent.
    Tanh = 4,
}

/// Applies an [`Activation`] to each element.
#[derive(Debug)]
pub struct Activate {
    kernel: Kernel,
    activation: Activation,
}

impl Activate {
    /// The elements that a workgroup makes.
    pub(crate) const GROUP_LEN: usize = 1024;

    /// Loads it for one function.
    pub fn load(device: &Device<impl Backend>, activation: Activation) -> Result<Self> {
        Ok(Self { kernel: device.load(&package!(activate))?, activation })
    }

    /// `y` has the shape of `x`, and may be `x.in_place()`.
    pub fn run<T: Real>(
        &self,
        encoder: &Encoder<'_, impl Backend>,
        x: Tensor<T>,
        y: Tensor<T>,
    ) -> Result<()> {
        shape(y.shape(), x.shape())?;
        if y.is_empty() {
            return Ok(());
        }
        let params = words([y.len(), self.activation as usize]);
        encoder.run(self.kernel, (x, y, params), groups(y.len().div_ceil(Self::GROUP_LEN)))
    }
}

frees!(Activate: kernel);

/// A function of two numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Operator {
    /// `a + b`.
    Add = 0,
    /// `a - b`.
    Subtract = 1,
    /// `a × b`.
    Multiply = 2,
    /// `a / b`.
    Divide = 3,
    /// The lesser.
    Min = 4,
    /// The greater.
    Max = 5,
}

/// Applies an [`Operator`] to two tensors, with NumPy's broadcasting.
#[derive(Debug)]
pub struct Arithmetic {
    kernel: Kernel,
    operator: Operator,
}

impl Arithmetic {
    /// The elements that a workgroup makes.
    pub(crate) const GROUP_LEN: usize = 512;

    /// Loads it for one operator.
    pub fn load(device: &Device<impl Backend>, operator: Operator) -> Result<Self> {
        Ok(Self { kernel: device.load(&package!(arithmetic))?, operator })
    }

    /// `a` and `b` are broadcast to the shape of `y`, which may be either of them `in_place()`.
    pub fn run<T: Real>(
        &self,
        encoder: &Encoder<'_, impl Backend>,
        a: Tensor<T>,
        b: Tensor<T>,
        y: Tensor<T>,
    ) -> Result<()> {
        let ranks_fit = a.shape().len().max(b.shape().len()) <= y.shape().len();
        require(ranks_fit, "an operand has more axes than the result that it is broadcast to")?;
        // After a header, each axis's extent and strides. Neighbours that step alike merge, which saves divisions.
        let mut params = [[0u32; 4]; 1 + MAX_RANK];
        let (mut axes, mut strides) = (0, [1usize; 2]);
        for (depth, &extent) in y.shape().iter().rev().enumerate() {
            let mut steps = [0; 2];
            for ((operand, stride), step) in [&a, &b].into_iter().zip(&mut strides).zip(&mut steps) {
                let given = operand.shape().iter().rev().nth(depth).copied().unwrap_or(1);
                if given != 1 && given != extent {
                    let what = "an operand's extent that is not 1";
                    return Err(Error::OperandExtent { what, given, expected: extent });
                }
                *step = if given == 1 { 0 } else { *stride as u32 };
                *stride = stride.wrapping_mul(given);
            }
            let [inner, inner_steps @ .., _] = params[axes];
            if axes > 0 && inner_steps.map(|step| step.wrapping_mul(inner)) == steps {
                params[axes][0] = inner.wrapping_mul(extent as u32);
            } else if extent != 1 {
                axes += 1;
                params[axes] = [extent as u32, steps[0], steps[1], 0];
            }
        }
        if y.is_empty() {
            return Ok(());
        }
        params[0] = [y.len() as u32, self.operator as u32, axes.saturating_sub(1) as u32, 0];
        encoder.run(self.kernel, (a, b, y, Params(params)), groups(y.len().div_ceil(Self::GROUP_LEN)))
    }
}

frees!(Arithmetic: kernel);

/// Converts between any two element types of up to 32 bits, with the same result on every device.
///
/// Floats and fixed point round to the nearest, and integers towards 0. Whatever is too large becomes a float's
/// infinity, or the limit of another type. NaN stays NaN, or else becomes 0.
#[derive(Debug)]
pub struct Cast {
    kernel: Kernel,
}

impl Cast {
    /// The bytes that a workgroup makes.
    pub(crate) const GROUP_BYTES: usize = 512;

    /// Loads it.
    pub fn load(device: &Device<impl Backend>) -> Result<Self> {
        Ok(Self { kernel: device.load(&package!(cast))? })
    }

    /// `y` has the shape of `x`.
    pub fn run<T: Element, U: Element>(
        &self,
        encoder: &Encoder<'_, impl Backend>,
        x: Tensor<T>,
        y: Tensor<U>,
    ) -> Result<()> {
        shape(y.shape(), x.shape())?;
        let ([a, b, c, d], [e, f, g, h]) = (encoding(T::TYPE)?, encoding(U::TYPE)?);
        if y.is_empty() {
            return Ok(());
        }
        let args = (x.cast::<u8>()?, y.cast::<u8>()?, words([y.len(), a, b, c, d, e, f, g, h]));
        encoder.run(self.kernel, args, groups(args.1.len().div_ceil(Self::GROUP_BYTES)))
    }
}

frees!(Cast: kernel);

/// The widths of the whole, the sign, the exponent and the fraction.
fn encoding(element: ElementType) -> Result<[usize; 4]> {
    let bits = element.size() * 8;
    Ok(match element {
        ElementType::F32 => [bits, 1, 8, 23],
        ElementType::F16 => [bits, 1, 5, 10],
        ElementType::Fixed(fraction) => [bits, 1, 0, fraction.into()],
        ElementType::I8 | ElementType::I16 | ElementType::I32 => [bits, 1, 0, 0],
        ElementType::U8 | ElementType::U16 | ElementType::U32 => [bits, 0, 0, 0],
        _ => return Err(Error::Operand("a cast takes elements of at most 32 bits")),
    })
}

//! What may follow a convolution's bias, as a program stores it.

use bytemuck::{Pod, Zeroable};

/// The other operand of a [`Stage`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operand {
    /// The same for every element.
    Number(f32),
    /// A number for each of the result's channels.
    Channels {
        /// Its position among the operands.
        index: u32,
    },
    /// A tensor with the result's pixels.
    Tensor {
        /// Its position among the operands.
        index: u32,
        /// Its channels, which are at most the result's. Those that it lacks read as 0.
        channels: u32,
    },
}

/// One operation on each element of a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Stage {
    operation: u16,
    /// Which kind of [`Operand`] it has.
    form: u16,
    /// The operand's index, or the bits of its number.
    value: u32,
    channels: u32,
}

/// Programs hold these numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Operation {
    Add = 1,
    Multiply,
    Max,
    Min,
    Prelu,
    HardSwish,
    Sigmoid,
    Silu,
    Gelu,
    Tanh,
}

impl Stage {
    /// `x × clamp(x / 6 + 1/2, 0, 1)`.
    pub const HARD_SWISH: Self = Self::unary(Operation::HardSwish);
    /// `1 / (1 + e^-x)`.
    pub const SIGMOID: Self = Self::unary(Operation::Sigmoid);
    /// `x × sigmoid(x)`.
    pub const SILU: Self = Self::unary(Operation::Silu);
    /// GELU in its approximation by `tanh`.
    pub const GELU: Self = Self::unary(Operation::Gelu);
    /// The hyperbolic tangent.
    pub const TANH: Self = Self::unary(Operation::Tanh);

    /// `x + operand`.
    pub const fn add(operand: Operand) -> Self {
        Self::binary(Operation::Add, operand)
    }

    /// `x × operand`.
    pub const fn multiply(operand: Operand) -> Self {
        Self::binary(Operation::Multiply, operand)
    }

    /// `x × slope` where `x` is negative.
    pub const fn prelu(slope: Operand) -> Self {
        Self::binary(Operation::Prelu, slope)
    }

    /// At least `least`. A NaN stays.
    pub const fn max(least: f32) -> Self {
        Self::binary(Operation::Max, Operand::Number(least))
    }

    /// At most `most`. A NaN stays.
    pub const fn min(most: f32) -> Self {
        Self::binary(Operation::Min, Operand::Number(most))
    }

    const fn unary(operation: Operation) -> Self {
        Self::binary(operation, Operand::Number(0.0))
    }

    const fn binary(operation: Operation, operand: Operand) -> Self {
        let (form, value, channels) = match operand {
            Operand::Number(number) => (0, number.to_bits(), 0),
            Operand::Channels { index } => (1, index, 0),
            Operand::Tensor { index, channels } => (2, index, channels),
        };
        Self { operation: operation as u16, form, value, channels }
    }

    pub(super) fn is_absent(self) -> bool {
        self.operation == 0
    }

    /// What it does, unless its bytes were forged.
    pub(super) fn decode(self) -> Option<(Operation, Operand)> {
        use Operation::*;
        let all = [Add, Multiply, Max, Min, Prelu, HardSwish, Sigmoid, Silu, Gelu, Tanh];
        let operand = match self.form {
            0 => Operand::Number(f32::from_bits(self.value)),
            1 => Operand::Channels { index: self.value },
            2 => Operand::Tensor { index: self.value, channels: self.channels },
            _ => return None,
        };
        Some((*all.get(usize::from(self.operation).checked_sub(1)?)?, operand))
    }
}

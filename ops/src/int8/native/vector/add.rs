//! The sum of two tensors of the same shape.

use bytemuck::Zeroable;
use kernlet_soft::native::Work;

use super::isa::{Isa, Lanes, Levels, MAX_LANES};
use super::share::Chunks;
use crate::int8::native::dispatch::Added;
use crate::int8::params::Scaling;

const CHUNK: usize = 16 << 10;
/// The bits by which `add.wgsl` widens each operand.
const HEADROOM: i32 = 20;

struct Operand<I: Isa> {
    zero: i32,
    headroom: i32,
    /// `None` for exactly a half, which the operand with the coarser scale has.
    factor: Option<I::Factor>,
}

struct Sum<I: Isa> {
    operands: [Operand<I>; 2],
    factor: I::Factor,
    levels: Levels,
}

pub(super) fn run<I: Isa>(isa: I, work: &mut Work<'_>) -> Option<()> {
    let Added { p, operands: [a, b], y } = Added::new(work).ok()?;
    let sum = Sum {
        operands: [Operand::new(isa, p.operands[0])?, Operand::new(isa, p.operands[1])?],
        factor: factor(isa, p.result)?,
        levels: Levels::new(p.result.zero, p.low, p.high),
    };
    Chunks { y, len: a.len(), size: CHUNK, cost: CHUNK / I::LANES * 32 }.make(work, &mut |start, out| {
        let (a, b) = (a.get(start..)?, b.get(start..)?);
        isa.enabled(
            #[inline(always)]
            || sum.make(isa, [a, b], out),
        )
    })
}

/// `None` for a half or more, which no model with sensible scales has.
fn factor<I: Isa>(isa: I, Scaling { multiplier, shift, .. }: Scaling) -> Option<I::Factor> {
    let shift = if multiplier == 0 { -1 } else { shift };
    (multiplier >= 0 && (-31..0).contains(&shift)).then(|| {
        isa.enabled(
            #[inline(always)]
            || isa.factor(isa.splat(multiplier), isa.splat(shift)),
        )
    })
}

impl<I: Isa> Operand<I> {
    fn new(isa: I, scaling: Scaling) -> Option<Self> {
        let is_half = (scaling.multiplier, scaling.shift) == (1 << 30, 0);
        let factor = if is_half { None } else { Some(factor(isa, scaling)?) };
        Some(Self { zero: scaling.zero, headroom: HEADROOM - i32::from(is_half), factor })
    }
}

impl<I: Isa> Sum<I> {
    #[inline(always)]
    fn make(&self, isa: I, [a, b]: [&[i8]; 2], out: &mut [i8]) -> Option<()> {
        let size = 4 * I::LANES;
        let (whole, rest) = out.split_at_mut_checked(out.len() / size * size)?;
        for (out, (a, b)) in whole.chunks_exact_mut(size).zip(a.chunks_exact(size).zip(b.chunks_exact(size)))
        {
            out.copy_from_slice(bytemuck::cast_slice(self.block(isa, [a, b])?.as_ref()));
        }
        if !rest.is_empty() {
            let mut padded = [[0; 4 * MAX_LANES]; 2];
            for (padded, bytes) in padded.iter_mut().zip([a, b]) {
                padded.get_mut(..rest.len())?.copy_from_slice(bytes.get(whole.len()..)?.get(..rest.len())?);
            }
            let made = self.block(isa, [&padded[0], &padded[1]])?;
            rest.copy_from_slice(bytemuck::cast_slice(made.as_ref()).get(..rest.len())?);
        }
        Some(())
    }

    /// A vector's worth of bytes.
    #[inline(always)]
    fn block(&self, isa: I, inputs: [&[i8]; 2]) -> Option<I::Vector> {
        let mut sums = [I::Vector::zeroed(); 4];
        for (n, sum) in sums.iter_mut().enumerate() {
            for (operand, input) in self.operands.iter().zip(inputs) {
                let mut bytes = [0; MAX_LANES];
                bytes[..I::LANES].copy_from_slice(input.get(n * I::LANES..)?.get(..I::LANES)?);
                let mut values = isa
                    .widen(bytes)
                    .each(|x| x.wrapping_sub(operand.zero).wrapping_shl(operand.headroom as u32));
                if let Some(factor) = &operand.factor {
                    values = isa.scale(values, factor, true);
                }
                *sum = sum.zip(values, i32::wrapping_add);
            }
            *sum = isa.scale(*sum, &self.factor, true);
        }
        Some(isa.narrow(sums, self.levels))
    }
}

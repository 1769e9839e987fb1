//! What the loops ask of an instruction set.

use bytemuck::{Pod, Zeroable};

/// The most lanes that any instruction set has.
pub(super) const MAX_LANES: usize = 16;

/// An instruction set. A value of the type is proof that the CPU has it.
///
/// Its methods are fast only where they are inlined into [`enabled`](Self::enabled). So whatever calls them is
/// `#[inline(always)]`, and does not hand them to iterator adapters, which may stay out of line.
pub(super) trait Isa: Copy {
    /// A register of `i32` lanes.
    type Vector: Lanes;
    /// A vector of sums while they grow.
    type Sums: Copy;
    /// A factor for each lane, as [`scale`](Self::scale) wants it.
    type Factor: Copy;

    const LANES: usize = size_of::<Self::Vector>() / 4;
    /// The numbers in a lane of [`dot`](Self::dot)'s operands: four of 8 bits, or two of 16.
    const DEPTH: usize;
    /// What is added to each input, for a `dot` that takes them as unsigned.
    const LIFT: i32;
    /// Whether sixteen `Sums` fit the registers beside their operands. Eight always do.
    const ROOMY: bool;

    fn detect() -> Option<Self>;

    /// Runs `code` in a function that may use these instructions.
    fn enabled<R>(self, code: impl FnOnce() -> R) -> R;

    fn splat(self, word: i32) -> Self::Vector;

    /// As many of the quads as a vector holds.
    fn join(self, quads: [[i32; 4]; MAX_LANES / 4]) -> Self::Vector;

    /// As many of the bytes as there are lanes, one in each.
    fn widen(self, bytes: [i8; MAX_LANES]) -> Self::Vector;

    /// Lane `n` is lane `order[n]` of `vector`, or anything if there is no such lane.
    fn permute(self, vector: Self::Vector, order: Self::Vector) -> Self::Vector;

    fn begin(self, bias: Self::Vector) -> Self::Sums;

    /// Adds the products of each lane's inputs and weights to its sum, which wraps.
    fn dot(self, sums: Self::Sums, inputs: Self::Vector, weights: Self::Vector) -> Self::Sums;

    fn total(self, sums: Self::Sums) -> Self::Vector;

    /// `multiplier × 2^(shift − 31)`, for multipliers that are not negative and shifts from -31 to -1.
    fn factor(self, multipliers: Self::Vector, shifts: Self::Vector) -> Self::Factor;

    /// `rescale` of `parts/rounding.wgsl`. Unless `signed`, a negative value gives any result up to 0.
    fn scale(self, values: Self::Vector, factor: &Self::Factor, signed: bool) -> Self::Vector;

    /// The bytes of four vectors, one after another. Adding the zero point saturates.
    fn narrow(self, values: [Self::Vector; 4], levels: Levels) -> Self::Vector;
}

/// The zero point of a result, and its least and greatest byte.
#[derive(Clone, Copy)]
pub(super) struct Levels {
    pub(super) zero: i8,
    pub(super) low: i8,
    pub(super) high: i8,
}

impl Levels {
    /// From parameters that are known to be bytes.
    pub(super) fn new(zero: i32, low: i32, high: i32) -> Self {
        Self { zero: zero as i8, low: low as i8, high: high as i8 }
    }
}

/// Arithmetic lane by lane, for which the compiler finds the instructions.
pub(super) trait Lanes: Pod + AsRef<[i32]> + AsMut<[i32]> {
    #[inline(always)]
    fn zip(mut self, other: Self, op: impl Fn(i32, i32) -> i32) -> Self {
        for (lane, &other) in self.as_mut().iter_mut().zip(other.as_ref()) {
            *lane = op(*lane, other);
        }
        self
    }

    #[inline(always)]
    fn each(self, op: impl Fn(i32) -> i32) -> Self {
        self.zip(self, |lane, _| op(lane))
    }

    fn numbered(lane: impl Fn(usize) -> usize) -> Self {
        let mut vector: Self = Zeroable::zeroed();
        vector.as_mut().iter_mut().enumerate().for_each(|(n, value)| *value = lane(n) as i32);
        vector
    }
}

impl<const N: usize> Lanes for [i32; N] where Self: Pod {}

//! Dot products of bytes, and the operations that bring bytes to them and their sums back to bytes.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod bytes;
#[cfg(target_arch = "aarch64")]
mod neon;

pub use self::bytes::{Bytes, Narrowing};
use crate::{Level, Portable, Simd};

/// A register of the instruction set that `D` extends.
pub type Register<D> = <<D as DotProduct>::Simd as Simd>::Register;

/// A way to multiply small numbers and add up their products. A value of the type proves that the processor has it.
pub trait DotProduct: Copy {
    /// The instruction set that it extends.
    type Simd: Bytes;
    /// A register's worth of sums, while they grow.
    type Sums: Copy;

    /// The numbers in a lane of each operand: four of 8 bits, or two of 16.
    const DEPTH: usize;
    /// Whether inputs are given from 0 to 255. Weights always have a sign.
    const UNSIGNED: bool;
    /// How many `Sums` fit the registers beside their operands.
    const SUMS: usize;
    /// Whether [`dot_lane`](Self::dot_lane) is one instruction, on registers of four lanes.
    const BY_LANE: bool = false;

    /// The rest of its instructions.
    fn simd(self) -> Self::Simd;

    /// Runs `code` in a function that may use these instructions.
    fn enabled<R>(self, code: impl FnOnce() -> R) -> R;

    /// Sums that start at these values.
    fn begin(self, values: Register<Self>) -> Self::Sums;

    /// Adds the products of each lane's inputs and weights to its sum, which wraps.
    fn dot(self, sums: Self::Sums, inputs: Register<Self>, weights: Register<Self>) -> Self::Sums;

    /// The same, with lane `N` of the inputs for every lane of the weights.
    #[inline(always)]
    fn dot_lane<const N: usize>(
        self,
        sums: Self::Sums,
        inputs: Register<Self>,
        weights: Register<Self>,
    ) -> Self::Sums {
        self.dot(sums, self.simd().splat(Self::Simd::lanes(inputs).as_ref()[N]), weights)
    }

    /// What the sums have come to.
    fn total(self, sums: Self::Sums) -> Register<Self>;
}

/// Code that can run with any [`DotProduct`].
pub trait WithDotProduct {
    /// What it gives.
    type Output;

    /// It is called with no instructions [enabled](DotProduct::enabled).
    fn run<D: DotProduct>(self, dot: D) -> Self::Output;
}

impl Level {
    /// Runs `code` with this level's dot product.
    pub fn with_dot_product<C: WithDotProduct>(self, code: C) -> C::Output {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(simd, dot) if dot.is_present() => code.run(avx512::Vnni(simd)),
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(simd, _) => code.run(simd),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(simd, dot) if dot.is_present() => code.run(avx2::Vnni(simd)),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(simd, _) => code.run(simd),
            #[cfg(target_arch = "aarch64")]
            Self::Neon(simd, dot) if dot.is_present() => code.run(neon::Sdot(simd)),
            #[cfg(target_arch = "aarch64")]
            Self::Neon(simd, _) => code.run(simd),
            Self::Portable(simd) => code.run(simd),
        }
    }
}

/// The items of a [`DotProduct`] whose sums are one register.
macro_rules! sums_in_one_register {
    () => {
        type Sums = $crate::Register<Self>;

        #[inline(always)]
        fn begin(self, values: Self::Sums) -> Self::Sums {
            values
        }

        #[inline(always)]
        fn total(self, sums: Self::Sums) -> Self::Sums {
            sums
        }
    };
}

/// The items of a [`DotProduct`] that is an instruction set, or that wraps one and needs more `features`.
macro_rules! extends {
    (Self) => {
        type Simd = Self;

        #[inline(always)]
        fn simd(self) -> Self {
            self
        }

        #[inline(always)]
        fn enabled<R>(self, code: impl FnOnce() -> R) -> R {
            Simd::enabled(self, code)
        }
    };
    ($simd:ty, $features:literal) => {
        type Simd = $simd;

        #[inline(always)]
        fn simd(self) -> $simd {
            self.0
        }

        #[inline(always)]
        fn enabled<R>(self, code: impl FnOnce() -> R) -> R {
            #[target_feature(enable = $features)]
            fn run<R>(code: impl FnOnce() -> R) -> R {
                code()
            }
            // SAFETY: `self` proves that the processor has the features.
            unsafe { run(code) }
        }
    };
}

#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
use {extends, sums_in_one_register};

impl DotProduct for Portable {
    extends!(Self);
    sums_in_one_register!();

    const DEPTH: usize = 2;
    const UNSIGNED: bool = true;
    const SUMS: usize = 6;

    #[inline(always)]
    fn dot(self, sums: [u32; 4], inputs: [u32; 4], weights: [u32; 4]) -> [u32; 4] {
        let product = |a: u32, b: u32| (i32::from(a as i16) * i32::from(b as i16)) as u32;
        self.build(|n| {
            let (x, w) = (inputs[n], weights[n]);
            sums[n].wrapping_add(product(x, w).wrapping_add(product(x >> 16, w >> 16)))
        })
    }
}

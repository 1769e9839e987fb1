//! The one detection of the processor.

use std::sync::LazyLock;

#[cfg(target_arch = "aarch64")]
use crate::Neon;
use crate::Portable;
#[cfg(target_arch = "x86_64")]
use crate::{Avx2, Avx512};

/// An instruction set that this processor has.
#[derive(Clone, Copy, Debug)]
pub enum Level {
    /// With the flag set, it has VNNI's dot product of bytes.
    #[cfg(target_arch = "x86_64")]
    Avx512(Avx512, Dot),
    /// With the flag set, it has AVX-VNNI's dot product of bytes.
    #[cfg(target_arch = "x86_64")]
    Avx2(Avx2, Dot),
    /// With the flag set, it has `sdot`.
    #[cfg(target_arch = "aarch64")]
    Neon(Neon, Dot),
    /// Whatever the target was compiled for.
    Portable(Portable),
}

/// Whether an instruction set has its dot product of bytes. Only detection can say that it has.
#[derive(Clone, Copy, Debug)]
pub struct Dot(bool);

impl Dot {
    /// Whether the processor has it.
    pub const fn is_present(self) -> bool {
        self.0
    }
}

impl Level {
    /// The best that the processor has, or the one that the variable `KERNLET_SIMD` [names](Self::name) if it has that.
    pub fn detect() -> Self {
        static CHOSEN: LazyLock<Level> = LazyLock::new(|| {
            let (all, wanted) = (Level::all(), std::env::var_os("KERNLET_SIMD").unwrap_or_default());
            all.iter().copied().find(|level| level.name() == wanted).unwrap_or(all[0])
        });
        *CHOSEN
    }

    /// All that the processor has, the best first.
    pub fn all() -> Vec<Self> {
        let mut levels = Vec::new();
        let mut add = |level: &dyn Fn(Dot) -> Self, has_dot: bool| {
            levels.extend(has_dot.then(|| level(Dot(true))).into_iter().chain([level(Dot(false))]));
        };
        #[cfg(target_arch = "x86_64")]
        {
            use std::is_x86_feature_detected as has;
            let scalar = has!("bmi1") && has!("bmi2") && has!("lzcnt") && has!("popcnt");
            if has!("avx2") && has!("fma") && has!("f16c") && scalar {
                if has!("avx512bw") && has!("avx512cd") && has!("avx512dq") && has!("avx512vl") {
                    add(&|dot| Self::Avx512(Avx512(()), dot), has!("avx512vnni"));
                }
                add(&|dot| Self::Avx2(Avx2(()), dot), has!("avxvnni"));
            }
        }
        #[cfg(target_arch = "aarch64")]
        if std::arch::is_aarch64_feature_detected!("neon") {
            add(&|dot| Self::Neon(Neon(()), dot), std::arch::is_aarch64_feature_detected!("dotprod"));
        }
        add(&|_| Self::Portable(Portable), false);
        levels
    }

    /// Its [lanes](crate::Simd::LANES).
    pub const fn lanes(self) -> usize {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(..) => 16,
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(..) => 8,
            _ => 4,
        }
    }

    /// Such as `avx512-vnni`, `avx2`, `neon-dot` or `portable`.
    pub const fn name(self) -> &'static str {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(_, Dot(true)) => "avx512-vnni",
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(..) => "avx512",
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(_, Dot(true)) => "avx2-vnni",
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(..) => "avx2",
            #[cfg(target_arch = "aarch64")]
            Self::Neon(_, Dot(true)) => "neon-dot",
            #[cfg(target_arch = "aarch64")]
            Self::Neon(..) => "neon",
            Self::Portable(_) => "portable",
        }
    }
}

/// Evaluates an expression with the instruction set of a [`Level`], [enabled](crate::Simd::enabled).
#[macro_export]
macro_rules! dispatch {
    ($level:expr, $simd:ident => $code:expr) => {
        match $level {
            #[cfg(target_arch = "x86_64")]
            $crate::Level::Avx512($simd, _) => $crate::enabled!($simd, $code),
            #[cfg(target_arch = "x86_64")]
            $crate::Level::Avx2($simd, _) => $crate::enabled!($simd, $code),
            #[cfg(target_arch = "aarch64")]
            $crate::Level::Neon($simd, _) => $crate::enabled!($simd, $code),
            $crate::Level::Portable($simd) => $crate::enabled!($simd, $code),
        }
    };
}

/// Evaluates an expression in a function of its own, which may use the instruction set.
#[macro_export]
macro_rules! enabled {
    ($simd:expr, $code:expr) => {
        $crate::Simd::enabled(
            $simd,
            #[inline(always)]
            || $code,
        )
    };
}

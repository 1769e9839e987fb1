//! Board profiles: the limits and features of a target, to be enforced on any device.
//!
//! The figures come from driver sources and published device reports, not from runs on the boards.

use crate::{Features, Limits};

/// The limits, features and memory of a target.
///
/// A board that has both Vulkan and GLES gets what both of its drivers allow.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Board {
    /// Its name on the command line, such as `raspberry-pi-5`.
    pub name: &'static str,
    /// What its kernels must fit.
    pub limits: Limits,
    /// What its kernels and commands may use.
    pub features: Features,
    /// The largest pool that it can hold, in bytes.
    pub memory: usize,
}

const BASIC: Features = Features::IMMEDIATES.union(Features::INDIRECT);
const TIMED: Features = BASIC.union(Features::TIMESTAMPS);

/// A GPU board: the portable floor, but for the figures given.
const fn gpu(name: &'static str, invocations: u32, shared_kib: u32, buffers: u32, align: [u32; 2]) -> Board {
    let limits = Limits {
        workgroup_size: [invocations, invocations, 64],
        invocations,
        workgroup_memory: shared_kib << 10,
        storage_bindings: buffers,
        storage_alignment: align[0],
        uniform_alignment: align[1],
        ..Limits::PORTABLE
    };
    Board { name, limits, features: BASIC, memory: usize::MAX }
}

impl Board {
    /// The floor that every GPU board meets.
    pub const PORTABLE: Self = gpu("portable", 128, 16, 4, [256, 256]);

    /// Every profile.
    pub const ALL: &'static [Self] = &[
        Self::PORTABLE,
        Self { features: TIMED, ..gpu("raspberry-pi-4", 256, 16, 8, [32, 256]) },
        Self { features: TIMED, ..gpu("raspberry-pi-5", 256, 16, 8, [32, 256]) },
        Self { features: TIMED, ..gpu("rk3399", 128, 32, 8, [4, 16]) },
        Self { features: TIMED, ..gpu("rk356x", 256, 32, 8, [4, 16]) },
        Self { features: TIMED, ..gpu("rk3588", 256, 32, 8, [16, 16]) },
        gpu("imx8m-plus", 128, 32, 4, [256, 256]),
        gpu("am62", 128, 16, 8, [4, 4]),
        {
            let mut orin = gpu("jetson-orin", 1024, 48, 32, [16, 64]);
            orin.limits.storage_range = u32::MAX;
            orin.limits.immediate_size = 256;
            orin.features =
                TIMED.union(Features::F16).union(Features::STORAGE_16BIT).union(Features::UNIFORM_16BIT);
            orin
        },
    ];

    /// The profile of this name.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().find(|board| board.name == name).copied()
    }
}

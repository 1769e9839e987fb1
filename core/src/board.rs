//! Board profiles: the limits and features of a target, to be enforced on any device.
//!
//! The figures come from driver sources and published device reports, not from runs on the boards.

use core::time::Duration;

use crate::limits::FIRMWARE_BINDINGS;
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
    /// The largest pool that it can hold, in bytes. For a GPU board this is the RAM of a small model.
    pub memory: usize,
    /// How long its GPU may run a submission before Linux kills that, if it does.
    pub watchdog: Option<Duration>,
}

/// That of Linux's v3d and panfrost drivers.
pub(crate) const WATCHDOG: Duration = Duration::from_millis(500);

const BASIC: Features =
    Features::IMMEDIATES.union(Features::INDIRECT).union(Features::LOOP_BOUND).union(Features::TEXTURES);
/// A board has one heap, which the host can address.
const UNIFIED: Features = BASIC.union(Features::LEASES);
const TIMED: Features = UNIFIED.union(Features::TIMESTAMPS);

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
    Board { name, limits, features: UNIFIED, memory: 1 << 30, watchdog: None }
}

/// A board with a VideoCore or a Mali GPU.
const fn watched(board: Board) -> Board {
    Board { features: TIMED, watchdog: Some(WATCHDOG), ..board }
}

/// A microcontroller: the software backend with no `std`, in RAM that pool and scratch memory must share.
const fn microcontroller(name: &'static str, pool_kib: usize, scratch_kib: u32) -> Board {
    let limits = Limits {
        workgroup_size: [1024, 1024, 64],
        invocations: 1024,
        // Workgroup memory lies in scratch memory.
        workgroup_memory: scratch_kib << 10,
        workgroups: [i32::MAX as u32, 65_535, 65_535],
        storage_bindings: FIRMWARE_BINDINGS as u32,
        uniform_bindings: FIRMWARE_BINDINGS as u32,
        bindings: FIRMWARE_BINDINGS as u32,
        storage_range: u32::MAX,
        uniform_range: 64 << 10,
        immediate_size: 256,
        scratch: scratch_kib << 10,
        storage_alignment: 4,
        uniform_alignment: 4,
    };
    let absent = Features::F64
        .union(Features::INT64_ATOMICS)
        .union(Features::ALL_SUBGROUPS)
        .union(Features::COOPERATIVE_MATRIX)
        .union(Features::COOPERATIVE_MATRIX_16);
    Board {
        name,
        limits,
        features: Features::all().difference(absent),
        memory: pool_kib << 10,
        watchdog: None,
    }
}

impl Board {
    /// The floor that every GPU board meets.
    pub const PORTABLE: Self =
        Self { features: BASIC, memory: usize::MAX, ..gpu("portable", 128, 16, 4, [256, 256]) };

    /// Every profile.
    pub const ALL: &'static [Self] = &[
        Self::PORTABLE,
        watched(gpu("raspberry-pi-4", 256, 16, 8, [32, 256])),
        watched(gpu("raspberry-pi-5", 256, 16, 8, [32, 256])),
        watched(gpu("rk3399", 128, 32, 8, [4, 16])),
        watched(gpu("rk356x", 256, 32, 8, [4, 16])),
        watched(gpu("rk3588", 256, 32, 8, [16, 16])),
        gpu("imx8m-plus", 128, 32, 4, [256, 256]),
        gpu("am62", 128, 16, 8, [4, 4]),
        {
            let mut orin = gpu("jetson-orin", 1024, 48, 32, [16, 64]);
            orin.limits.storage_range = u32::MAX;
            orin.memory = u32::MAX as usize;
            orin.limits.immediate_size = 256;
            orin.features =
                TIMED.union(Features::F16).union(Features::STORAGE_16BIT).union(Features::UNIFORM_16BIT);
            orin.features = orin.features.union(Features::PRECISE);
            orin
        },
        microcontroller("microbit", 8, 2),
        microcontroller("mps2-an386", 3072, 64),
        microcontroller("riscv-virt", 32, 8),
    ];

    /// The profile of this name.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().find(|board| board.name == name).copied()
    }
}

//! How much a device can do, and whether a kernel fits.

use core::fmt;

use crate::package::{BindingKind, Interface};
use crate::{Error, Label, Result};

/// The most bindings that a kernel may use. It sizes arrays on the stack, so firmware gets fewer.
pub const MAX_BINDINGS: usize = if cfg!(target_os = "none") { FIRMWARE_BINDINGS } else { 32 };
pub(crate) const FIRMWARE_BINDINGS: usize = 8;

/// The most bytes of [`Params`](crate::Params) in one dispatch, each rounded up to 16.
pub const MAX_PARAMS_BYTES: usize = 256;

/// How much a device can do. Sizes are in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct Limits {
    /// Invocations along each axis of a workgroup.
    pub workgroup_size: [u32; 3],
    /// Invocations in a workgroup.
    pub invocations: u32,
    /// Workgroup memory.
    pub workgroup_memory: u32,
    /// Workgroups along each axis of a grid.
    pub workgroups: [u32; 3],
    /// Storage bindings of a kernel.
    pub storage_bindings: u32,
    /// Uniform bindings of a kernel.
    pub uniform_bindings: u32,
    /// Bindings of all kinds, the immediate block included. At most [`MAX_BINDINGS`].
    pub bindings: u32,
    /// Size of a storage binding.
    pub storage_range: u32,
    /// Size of a uniform binding.
    pub uniform_range: u32,
    /// Size of the immediate block.
    pub immediate_size: u32,
    /// Scratch memory that a kernel may need of the software backend.
    pub scratch: u32,
    /// What the offset of a view bound as storage must be a multiple of. A power of two.
    pub storage_alignment: u32,
    /// What the offset of a view bound as a uniform must be a multiple of. A power of two.
    pub uniform_alignment: u32,
}

impl Limits {
    /// The floor that every Vulkan and GLES 3.1 device meets.
    pub const PORTABLE: Self = Self {
        workgroup_size: [128, 128, 64],
        invocations: 128,
        workgroup_memory: 16 << 10,
        workgroups: [65_535; 3],
        storage_bindings: 4,
        uniform_bindings: 11,
        bindings: MAX_BINDINGS as u32,
        storage_range: 128 << 20,
        uniform_range: 16 << 10,
        immediate_size: 128,
        scratch: u32::MAX,
        storage_alignment: 256,
        uniform_alignment: 256,
    };

    /// The limits of a device that is held to both `self` and `other`.
    #[must_use]
    pub fn intersect(&self, other: &Self) -> Self {
        let least = |[a, b, c]: [u32; 3], [x, y, z]: [u32; 3]| [a.min(x), b.min(y), c.min(z)];
        Self {
            workgroup_size: least(self.workgroup_size, other.workgroup_size),
            invocations: self.invocations.min(other.invocations),
            workgroup_memory: self.workgroup_memory.min(other.workgroup_memory),
            workgroups: least(self.workgroups, other.workgroups),
            storage_bindings: self.storage_bindings.min(other.storage_bindings),
            uniform_bindings: self.uniform_bindings.min(other.uniform_bindings),
            bindings: self.bindings.min(other.bindings),
            storage_range: self.storage_range.min(other.storage_range),
            uniform_range: self.uniform_range.min(other.uniform_range),
            immediate_size: self.immediate_size.min(other.immediate_size),
            scratch: self.scratch.min(other.scratch),
            storage_alignment: self.storage_alignment.max(other.storage_alignment),
            uniform_alignment: self.uniform_alignment.max(other.uniform_alignment),
        }
    }

    /// Checks a kernel's interface, and returns [`Error::KernelOverLimit`] for the first limit it passes.
    #[inline(never)]
    pub fn check(&self, interface: &Interface<'_>) -> Result<()> {
        let [x, y, z] = interface.workgroup_size();
        let [mut storage, mut uniforms, mut immediate, mut storage_size, mut uniform_size] = [0u32; 5];
        for binding in interface.bindings() {
            match binding.kind {
                BindingKind::Storage => {
                    storage += 1;
                    storage_size = storage_size.max(binding.min_size);
                }
                BindingKind::Uniform => {
                    uniforms += 1;
                    uniform_size = uniform_size.max(binding.min_size);
                }
                BindingKind::Immediate => immediate = binding.min_size,
            }
        }
        let needs = [
            (Limit::Invocations, x.saturating_mul(y).saturating_mul(z), self.invocations),
            (Limit::WorkgroupSizeX, x, self.workgroup_size[0]),
            (Limit::WorkgroupSizeY, y, self.workgroup_size[1]),
            (Limit::WorkgroupSizeZ, z, self.workgroup_size[2]),
            (Limit::WorkgroupMemory, interface.workgroup_memory(), self.workgroup_memory),
            (Limit::StorageBindings, storage, self.storage_bindings),
            (Limit::UniformBindings, uniforms, self.uniform_bindings),
            (Limit::Bindings, interface.bindings().len() as u32, self.bindings.min(MAX_BINDINGS as u32)),
            (Limit::StorageRange, storage_size, self.storage_range),
            (Limit::UniformRange, uniform_size, self.uniform_range),
            (Limit::ImmediateSize, immediate, self.immediate_size),
        ];
        #[cfg(feature = "textures")]
        for sizes in interface.bindings().filter(|binding| !binding.takes_argument()) {
            Limit::ParamsSize.check(interface.label(), sizes.min_size, MAX_PARAMS_BYTES as u32)?;
        }
        needs.iter().try_for_each(|&(limit, value, max)| limit.check(interface.label(), value, max))
    }
}

/// Which limit was passed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
#[repr(u32)]
pub enum Limit {
    /// [`Limits::workgroup_size`], along x.
    WorkgroupSizeX,
    /// [`Limits::workgroup_size`], along y.
    WorkgroupSizeY,
    /// [`Limits::workgroup_size`], along z.
    WorkgroupSizeZ,
    /// [`Limits::invocations`].
    Invocations,
    /// [`Limits::workgroup_memory`].
    WorkgroupMemory,
    /// [`Limits::storage_bindings`].
    StorageBindings,
    /// [`Limits::uniform_bindings`].
    UniformBindings,
    /// [`Limits::bindings`].
    Bindings,
    /// [`Limits::storage_range`].
    StorageRange,
    /// [`Limits::uniform_range`].
    UniformRange,
    /// [`Limits::immediate_size`].
    ImmediateSize,
    /// Parameters of all kinds: [`MAX_PARAMS_BYTES`].
    ParamsSize,
    /// [`Limits::scratch`].
    Scratch,
}

impl Limit {
    /// Returns [`Error::KernelOverLimit`] if `value` is over `max`.
    pub fn check(self, kernel: Label, value: u32, max: u32) -> Result<()> {
        if value > max { Err(Error::KernelOverLimit { kernel, limit: self, value, max }) } else { Ok(()) }
    }
}

/// Reads after a number: "512 invocations per workgroup".
impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::WorkgroupSizeX => "invocations along x",
            Self::WorkgroupSizeY => "invocations along y",
            Self::WorkgroupSizeZ => "invocations along z",
            Self::Invocations => "invocations per workgroup",
            Self::WorkgroupMemory => "bytes of workgroup memory",
            Self::StorageBindings => "storage bindings",
            Self::UniformBindings => "uniform bindings",
            Self::Bindings => "bindings",
            Self::StorageRange => "bytes in a storage binding",
            Self::UniformRange => "bytes in a uniform binding",
            Self::ImmediateSize => "bytes of immediates",
            Self::ParamsSize => "bytes of parameters",
            Self::Scratch => "bytes of scratch memory",
        })
    }
}

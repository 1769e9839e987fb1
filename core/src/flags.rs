//! The sets of flags: what a device offers, what a tensor is for, what a kernel does to a binding.

use core::fmt;

/// Declares a set of flags that prints its members by name.
macro_rules! flags {
    ($(#[$doc:meta])* $name:ident: $bits:ty { $($members:tt)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, Hash)]
        #[cfg_attr(feature = "defmt", derive(defmt::Format))]
        pub struct $name($bits);

        bitflags::bitflags! {
            impl $name: $bits { $($members)* }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                if self.is_empty() { f.write_str("none") } else { bitflags::parser::to_writer(self, f) }
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(self, f)
            }
        }
    };
}

flags! {
    /// What a device offers beyond the portable floor. Packages store these bits.
    Features: u32 {
        /// Arithmetic on 16-bit floats.
        const F16 = 1 << 0;
        /// Arithmetic on 64-bit floats.
        const F64 = 1 << 1;
        /// Arithmetic on 8-bit integers.
        const INT8 = 1 << 2;
        /// Arithmetic on 16-bit integers.
        const INT16 = 1 << 3;
        /// Arithmetic on 64-bit integers.
        const INT64 = 1 << 4;
        /// Atomics on 64-bit integers.
        const INT64_ATOMICS = 1 << 5;
        /// 8-bit values in storage buffers.
        const STORAGE_8BIT = 1 << 6;
        /// 16-bit values in storage buffers.
        const STORAGE_16BIT = 1 << 7;
        /// 8-bit values in uniform buffers.
        const UNIFORM_8BIT = 1 << 8;
        /// 16-bit values in uniform buffers.
        const UNIFORM_16BIT = 1 << 9;
        /// Subgroup operations: basic, vote, arithmetic, ballot, shuffle and relative shuffle.
        const SUBGROUPS = 1 << 10;
        /// Cooperative matrices.
        const COOPERATIVE_MATRIX = 1 << 11;
        /// The packed integer dot product as one instruction.
        const DOT_PRODUCT = 1 << 12;
        /// The Vulkan memory model, at device scope.
        const MEMORY_MODEL = 1 << 13;
        /// Buffers whose members are aligned only to their scalars.
        const SCALAR_LAYOUT = 1 << 14;
        /// Cooperative matrices of 16×16 `f16` with `f32` sums, in subgroups of 32.
        const COOPERATIVE_MATRIX_16 = 1 << 15;
        /// Parameters in an immediate (push-constant) block.
        const IMMEDIATES = 1 << 16;
        /// Dispatches whose grid is read from a tensor.
        const INDIRECT = 1 << 17;
        /// Timestamp queries.
        const TIMESTAMPS = 1 << 18;
        /// The host can address the pool, so a tensor's bytes can be leased.
        const LEASES = 1 << 19;
        /// GLSL's `precise`, from OpenGL ES 3.2 or `gpu_shader5`. The other forms honour it with no feature.
        const PRECISE = 1 << 20;
        /// Kernels with a loop bound, which report a cut loop through one more storage binding.
        const LOOP_BOUND = 1 << 21;
        /// Subgroup reductions over clusters.
        const SUBGROUP_CLUSTERS = 1 << 22;
        /// Subgroup operations on quads.
        const SUBGROUP_QUADS = 1 << 23;
        /// Subgroup operations on 8-, 16- and 64-bit values.
        const SUBGROUP_TYPES = 1 << 24;
        /// Textures and samplers. Firmware has them with the core's `textures` feature, and every other device always.
        const TEXTURES = 1 << 25;
    }
}

flags! {
    /// What a tensor may be used for.
    Usage: u8 {
        /// A storage binding that kernels read.
        const STORAGE_READ = 1 << 0;
        /// A storage binding that kernels write.
        const STORAGE_WRITE = 1 << 1;
        /// A uniform binding.
        const UNIFORM = 1 << 2;
        /// The grid of an indirect dispatch.
        const INDIRECT = 1 << 3;
        /// The source of a copy or a read.
        const COPY_SRC = 1 << 4;
        /// The target of a copy, a fill or a write.
        const COPY_DST = 1 << 5;
    }
}

impl Features {
    /// Subgroups, with every extension of them.
    #[doc(hidden)]
    pub const ALL_SUBGROUPS: Self = Self::SUBGROUPS
        .union(Self::SUBGROUP_CLUSTERS)
        .union(Self::SUBGROUP_QUADS)
        .union(Self::SUBGROUP_TYPES);
}

impl Usage {
    /// Every use that leaves the bytes as they are.
    pub const READ_ONLY: Self =
        Self::STORAGE_READ.union(Self::UNIFORM).union(Self::INDIRECT).union(Self::COPY_SRC);
}

flags! {
    /// What a kernel really does to a binding, whatever it declares.
    Access: u8 {
        /// It reads the data, or uses nothing but its length.
        const READ = 1 << 0;
        /// It writes the data.
        const WRITE = 1 << 1;
    }
}

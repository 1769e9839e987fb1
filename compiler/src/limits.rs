//! The compiler's own limits, which bound its time, memory and stack. `docs/kernels.md` lists them.

/// Bytes of WGSL.
pub(crate) const WGSL_BYTES: usize = 4 << 20;
/// Bytes of SPIR-V.
pub(crate) const SPIRV_BYTES: usize = 32 << 20;
/// Operators in one WGSL expression, and branches in one `else if` chain; naga recurses once for each.
pub(crate) const WGSL_CHAIN: usize = 1024;
/// WGSL declarations outside functions.
pub(crate) const WGSL_DECLARATIONS: usize = 16_384;
/// Tokens in one such declaration.
pub(crate) const WGSL_TOKENS: usize = 1 << 18;
/// Levels of types inside types.
pub(crate) const TYPE_DEPTH: u32 = 64;
/// Scalars in one type of fixed size, so that sizes fit 32 bits.
pub(crate) const TYPE_SCALARS: u64 = 1 << 30;
/// Levels of calls inside calls.
pub(crate) const CALL_DEPTH: usize = 128;
/// Bytes of workgroup memory; the largest GPUs offer a quarter of it.
pub(crate) const WORKGROUP_BYTES: u64 = 1 << 20;
/// Invocations in one workgroup.
pub(crate) const INVOCATIONS: u64 = 16384;
/// The fixed-point splits that the software backend computes in.
pub(crate) const FRACTION_BITS: std::ops::RangeInclusive<u8> = 8..=24;
/// Bytes of stack for the compiler's thread. Only the pages that it touches cost memory.
pub(crate) const STACK_BYTES: usize = 256 << 20;

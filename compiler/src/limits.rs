//! The compiler's own limits, which bound its time, memory and stack.

/// Bytes of WGSL.
pub(crate) const WGSL_BYTES: usize = 4 << 20;
/// Bytes of SPIR-V.
pub(crate) const SPIRV_BYTES: usize = 32 << 20;
/// Operators in one WGSL expression, and branches in one `else if` chain; naga recurses once for each.
pub(crate) const WGSL_CHAIN: usize = 1024;
/// Brackets and braces that are open at once. naga's parser stops at one more, and gives no place.
pub(crate) const WGSL_BRACKETS: usize = 198;
/// WGSL declarations outside functions.
pub(crate) const WGSL_DECLARATIONS: usize = 16_384;
/// Tokens in one such declaration; and in a type or constant, with those that it names written out.
pub(crate) const WGSL_TOKENS: usize = 1 << 18;
/// Tokens in the whole source, with each struct and array written out wherever it is named.
pub(crate) const WGSL_WRITTEN_OUT: usize = 1 << 22;
/// Bytes that the values of its constant expressions take when they are written out.
pub(crate) const WGSL_FOLDED_BYTES: usize = 64 << 20;
/// Levels of types inside types.
pub(crate) const TYPE_DEPTH: u32 = 64;
/// Scalars in one type of fixed size, so that sizes fit 32 bits.
pub(crate) const TYPE_SCALARS: u64 = 1 << 30;
/// Members of a type and of all the structs inside it, which is what a walk over it visits.
pub(crate) const TYPE_MEMBERS: u64 = 1 << 16;
/// Parts of the composites that operations on specialisation constants make.
pub(crate) const FOLDED_PARTS: usize = 1 << 18;
/// Levels of calls inside calls.
pub(crate) const CALL_DEPTH: usize = 128;
/// Buffer variables that an entry point uses. No device binds more than a quarter of this.
pub(crate) const BINDINGS: usize = 128;
/// Bytes of workgroup memory; the largest GPUs offer a quarter of it.
pub(crate) const WORKGROUP_BYTES: u64 = 1 << 20;
/// Invocations in one workgroup.
pub(crate) const INVOCATIONS: u64 = 16384;

/// Values that hardening adds to the Vulkan form.
pub(crate) const HARDENING: u32 = 1 << 20;
/// Parts of a composite that hardening spells one instruction out for.
pub(crate) const HARDENED_PARTS: u32 = 16_384;

/// Statements and scalars that lowering handles, with calls inlined.
pub(crate) const WORK: usize = 1 << 22;
/// Levels of branches, loops and calls inside one another.
pub(crate) const NESTING: usize = 1200;
/// Scalars in one value, as opposed to one variable.
pub(crate) const VALUE_SCALARS: u32 = 1 << 16;
/// Scalars in one local variable.
pub(crate) const VARIABLE_SCALARS: u32 = 1 << 22;
/// Bindings that an [`Encoding`](crate::ir::Encoding) can tell apart.
pub(crate) const FIXED_BINDINGS: usize = 31;

/// Characters of a name that are kept where each scalar, or each inlined call, has a copy of it.
pub(crate) const COPIED_NAME: usize = 128;
/// Warnings about one form. Each holds its line of the source.
pub(crate) const WARNINGS: usize = 64;
/// The fixed-point formats that the software backend computes in.
pub(crate) const FRACTION_BITS: std::ops::RangeInclusive<u8> = 8..=24;
/// Bytes of stack for the compiler's thread. Only the pages that it touches cost memory.
///
/// The deepest kernel allowed, a full `else if` chain inside all the braces, takes 52 MiB in an unoptimised build.
pub(crate) const STACK_BYTES: usize = 96 << 20;

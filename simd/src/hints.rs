//! Hints to the compiler and the processor, which change no result.
#![allow(unsafe_code, reason = "assembly that does nothing, and prefetches")]

/// The same pointer, of which the compiler then knows nothing.
///
/// Given many addresses that move in step, it keeps a register for each, and spills them. From this one it adds offsets.
#[inline(always)]
#[allow(clippy::pointers_in_nomem_asm_block, unused_mut, reason = "the pointer only passes through")]
pub fn opaque<T>(mut pointer: *const T) -> *const T {
    #[cfg(all(any(target_arch = "x86_64", target_arch = "aarch64"), not(miri)))]
    // SAFETY: it is a comment.
    unsafe {
        core::arch::asm!("/* {} */", inout(reg) pointer, options(pure, nomem, nostack, preserves_flags));
    }
    pointer
}

/// Starts to bring a line to the second cache. Any address will do.
#[inline(always)]
#[allow(unused_variables, reason = "other processors get no hint")]
pub fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every such processor has the instruction, which never faults.
    unsafe {
        core::arch::x86_64::_mm_prefetch::<{ core::arch::x86_64::_MM_HINT_T1 }>(address.cast());
    }
    #[cfg(all(target_arch = "aarch64", not(miri)))]
    // SAFETY: likewise.
    unsafe {
        core::arch::asm!("prfm pldl2keep, [{}]", in(reg) address.addr(), options(nomem, nostack, preserves_flags));
    }
}

//! Addition of two tensors of one shape, with Arm's DSP extension.

use core::arch::naked_asm;

use kernlet_soft::native::{Stop, Work};

use super::layer::groups_at_once;
use super::loops::Loops;
use crate::int8::native::dispatch::{Added, next_bytes, require};
use crate::int8::params::Scaling;

const PER_RESULT: usize = 17;

/// What [`add`] keeps in `r4` to `r11`.
#[repr(C)]
struct Constants {
    /// Of the operand with the finer scale. The shift is to the right, and `half` rounds it.
    zero: i32,
    multiplier: i32,
    half: i32,
    shift: i32,
    /// Takes away the other operand's zero point.
    bias: i32,
    /// As `finish!` needs them.
    out_multiplier: i32,
    out_shift: i32,
    rounding: i32,
}

pub(super) fn run(work: &mut Work<'_>) -> Result<(), Stop> {
    let Added { p, operands: [a, b], y } = Added::new(work)?;
    let loops = Loops::of_this_processor();
    require(loops.has_dsp())?;
    // The common scale is twice the coarser operand's, so that one is only halved.
    let halves = |scaling: &Scaling| (scaling.multiplier, scaling.shift) == (1 << 30, 0);
    let is_plain = |scaling: &Scaling| scaling.multiplier >= 1 << 30 && (-31..0).contains(&scaling.shift);
    let ([coarse, mut fine], [a, b]) = match p.operands {
        [first, second] if halves(&first) => ([first, second], [a, b]),
        [first, second] => ([second, first], [b, a]),
    };
    if halves(&fine) {
        // The loop always shifts. For operands of 9 bits, this factor rounds to the same.
        (fine.multiplier, fine.shift) = (i32::MAX, -1);
    }
    if !(halves(&coarse) && is_plain(&fine) && is_plain(&p.result)) {
        return Err(Stop::Decline);
    }
    let constants = Constants {
        zero: fine.zero,
        multiplier: fine.multiplier,
        half: 1 << !fine.shift,
        shift: -fine.shift,
        bias: -coarse.zero << 19,
        out_multiplier: p.result.multiplier << 1,
        out_shift: !p.result.shift,
        rounding: 2 * p.result.zero + 1,
    };
    while let Some(bytes) = next_bytes(work, groups_at_once(PER_RESULT), p.len as usize) {
        if bytes.is_empty() {
            continue;
        }
        // SAFETY: no other call gives these bytes, and both operands have them too.
        let y = unsafe {
            let (a, b, y) = (a.as_ptr().add(bytes.start), b.as_ptr().add(bytes.start), y.range(bytes));
            add(a, b, y.as_mut_ptr(), y.len(), &constants);
            y
        };
        loops.clamp(y, p.low, p.high);
        work.spend(y.len() * PER_RESULT);
    }
    Ok(())
}

/// # Safety
///
/// `len` is not 0, and each tensor has that many bytes.
#[unsafe(naked)]
unsafe extern "C" fn add(coarse: *const i8, fine: *const i8, y: *mut i8, len: usize, constants: &Constants) {
    naked_asm!(
        cpu!(),
        "push {{r4-r11, lr}}
         ldr r12, [sp, #36]
         ldm r12, {{r4-r11}}
      2: ldrsb r12, [r1], #1
         sub r12, r12, r4
         lsl r12, r12, #21
         smmlar lr, r12, r5, r6
         add lr, lr, r12, asr #31
         asr lr, lr, r7
         ldrsb r12, [r0], #1
         add lr, lr, r12, lsl #19
         add lr, lr, r8",
        finish!("lr", "r9", "r10", "[r2], #1"),
        "subs r3, #1
         bne 2b
         pop {{r4-r11, pc}}",
    )
}

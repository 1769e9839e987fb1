//! The loops that run one operation over the lanes of a batch.
#![allow(unsafe_code, reason = "registers may be the same, so they are reached through raw pointers")]

use kernlet_core::bytecode::Opcode;

use super::isa::{Chunk, Isa};
use crate::fixed::Format;

/// A register as a lane loop reads it. A scalar stays on its one chunk, so one loop serves every mix.
#[derive(Clone, Copy, Debug)]
pub(super) struct Source {
    pub(super) at: *const u32,
    /// Words from one chunk to the next: 0 for a scalar.
    pub(super) step: usize,
}

impl Source {
    /// Reads a chunk, and moves on to the next.
    ///
    /// # Safety
    ///
    /// The register has a chunk left.
    #[inline(always)]
    pub(super) unsafe fn next<C: Chunk>(&mut self) -> C {
        // SAFETY: the caller's promise.
        unsafe {
            let chunk = C::read(self.at);
            self.at = self.at.add(self.step);
            chunk
        }
    }
}

/// The registers of one instruction. They lie in scratch memory, and vectors have as many chunks as the target.
#[derive(Debug)]
pub struct Operands {
    pub(super) target: *mut u32,
    /// Just past the target, which has at least one chunk.
    pub(super) end: *mut u32,
    pub(super) sources: [Source; 3],
    pub(super) format: Format,
}

/// Runs an operation. The operands must be valid, and the processor must have the loop's instruction set.
pub(super) type Loop = unsafe fn(&Operands);

/// The loop of each opcode that needs nothing but its registers.
pub(super) type Table = [Loop; Opcode::ALL.len()];

/// Applies `operation` to each chunk.
///
/// # Safety
///
/// As for a [`Loop`].
#[inline(always)]
pub(super) unsafe fn chunks<I: Isa>(
    operands: &Operands,
    operation: impl Fn([I::Chunk; 3], Format) -> I::Chunk,
) {
    // SAFETY: the caller's promise. Each chunk is read whole before it is written, so registers may be the same.
    unsafe {
        I::enable(
            #[inline(always)]
            move || {
                let Operands { mut target, end, sources: [mut a, mut b, mut c], format } = *operands;
                loop {
                    operation([a.next(), b.next(), c.next()], format).write(target);
                    target = target.add(I::WIDTH);
                    if target == end {
                        break;
                    }
                }
            },
        );
    }
}

/// Calls `operation` for each lane, or only once if its operands are scalars.
///
/// # Safety
///
/// As for a [`Loop`].
#[inline(never)]
pub(super) unsafe fn calls<I: Isa>(operands: &Operands, operation: fn(u32, u32, Format) -> u32) {
    let Operands { target, end, sources: [a, b, _], format } = *operands;
    // SAFETY: the caller's promise. A lane is read before it is written.
    unsafe {
        let lanes = end.offset_from_unsigned(target);
        let read = |source: Source, lane: usize| *source.at.add(if source.step == 0 { 0 } else { lane });
        let mut result = 0;
        for lane in 0..lanes {
            if lane == 0 || a.step | b.step != 0 {
                result = operation(read(a, lane), read(b, lane), format);
            }
            *target.add(lane) = result;
        }
    }
}

/// A value whose bits fill a lane.
pub(super) trait Word {
    fn from_word(word: u32) -> Self;
    fn to_word(self) -> u32;
}

macro_rules! words {
    ($($type:ty: $from:expr, $to:expr;)*) => {$(
        impl Word for $type {
            #[inline(always)]
            fn from_word(word: u32) -> Self {
                $from(word)
            }

            #[inline(always)]
            fn to_word(self) -> u32 {
                $to(self)
            }
        }
    )*};
}

words! {
    u32: u32::from, u32::from;
    i32: u32::cast_signed, i32::cast_unsigned;
    f32: f32::from_bits, f32::to_bits;
    bool: |word| word != 0, |truth| u32::from(truth).wrapping_neg();
}

/// The [`Loop`] for `$isa` that has an expression of up to three operands of `$type` inlined in it.
macro_rules! inlined {
    ($isa:ty, $type:ty, $([$format:ident])? |$($operand:ident),*| $result:expr) => {
        |operands| {
            use $crate::interpreter::isa::Chunk;
            use $crate::interpreter::lanes::{Word, chunks};
            #[inline(always)]
            #[allow(clippy::extra_unused_type_parameters, reason = "some operations depend on it")]
            fn lane<I: Isa>($($operand: $type,)* _format: $crate::fixed::Format) -> u32 {
                $(let $format = _format;)?
                Word::to_word($result)
            }
            // SAFETY: whoever calls a `Loop` makes the promises that `chunks` asks for.
            unsafe {
                chunks::<$isa>(operands, #[inline(always)] |[$($operand,)* ..], format| {
                    Chunk::build(#[inline(always)] |n| lane::<$isa>($(Word::from_word($operand.lane(n)),)* format))
                })
            }
        }
    };
}

/// Like [`inlined`], for a long expression of one or two operands: all of these share one loop.
macro_rules! called {
    ($isa:ty, $type:ty, $([$format:ident])? |$($operand:ident),*| $result:expr) => {
        |operands| {
            use $crate::interpreter::lanes::{Word, calls};
            let lane = |a, b, _format| {
                let [$($operand,)* ..] = [<$type>::from_word(a), <$type>::from_word(b)];
                $(let $format: $crate::fixed::Format = _format;)?
                Word::to_word($result)
            };
            // SAFETY: whoever calls a `Loop` makes the promises that `calls` asks for.
            unsafe { calls::<$isa>(operands, lane) }
        }
    };
}

/// The [`Table`] that has `$function` of each opcode.
macro_rules! table {
    ($function:expr) => {
        &const {
            let mut table = [$function(Opcode::Move); Opcode::ALL.len()];
            let mut code = 0;
            while code < table.len() {
                table[code] = $function(Opcode::ALL[code]);
                code += 1;
            }
            table
        }
    };
}

pub(super) use {called, inlined, table};

//! The loops that run one operation over the lanes of a batch.
#![allow(unsafe_code, reason = "registers may be the same, so they are reached through raw pointers")]

use kernlet_core::bytecode::{Opcode, Register};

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
    /// # Safety
    ///
    /// The register has this lane.
    #[inline(always)]
    pub(super) unsafe fn lane(self, lane: usize) -> u32 {
        // SAFETY: the caller's promise.
        unsafe { *self.at.add(if self.step == 0 { 0 } else { lane }) }
    }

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

/// The registers of a batch, over the chunks that hold its active lanes.
#[derive(Debug)]
pub struct Frame {
    pub(super) scalars: *mut u32,
    /// The first of those lanes in vector 0.
    pub(super) vectors: *mut u32,
    /// Words from one vector to the next.
    pub(super) pitch: usize,
    /// The first of those lanes, and how many they are: whole chunks, and at least one.
    pub(super) start: usize,
    pub(super) count: usize,
    pub(super) format: Format,
}

impl Frame {
    #[inline(always)]
    pub(super) fn source<I: Isa>(&self, register: Register) -> Source {
        let vector = self.vectors.wrapping_add(register.index() * self.pitch);
        let scalar = self.scalars.wrapping_add(register.index() * I::WIDTH);
        if register.is_vector() {
            Source { at: vector, step: I::WIDTH }
        } else {
            Source { at: scalar, step: 0 }
        }
    }

    /// [`source`](Self::source), which a small core calls, since a copy in every loop would take 5 KiB of flash.
    #[inline(always)]
    fn located<I: Isa>(&self, register: Register) -> Source {
        #[inline(never)]
        fn call<I: Isa>(frame: &Frame, register: Register) -> Source {
            frame.source::<I>(register)
        }
        if I::WIDTH == 1 { call::<I>(self, register) } else { self.source::<I>(register) }
    }

    /// Where to write a register, and how many words.
    #[inline(always)]
    pub(super) fn target<I: Isa>(&self, register: Register) -> (*mut u32, usize) {
        let Source { at, step } = self.located::<I>(register);
        (at.cast_mut(), if step == 0 { I::WIDTH } else { self.count })
    }
}

/// The target of an instruction, then its sources.
pub(super) type Operands = [Register; 4];

/// Runs an operation. The processor must have the loop's instruction set, and the operands must exist in the
/// frame. If the target is a scalar, so must the sources be.
pub(super) type Loop = unsafe fn(&Frame, Operands);

/// The loop of each opcode that needs nothing but its registers.
pub(super) type Table = [Loop; Opcode::ALL.len()];

/// Applies `operation` to each chunk.
///
/// # Safety
///
/// As for a [`Loop`].
#[inline(always)]
pub(super) unsafe fn chunks<I: Isa>(
    frame: &Frame,
    operands: Operands,
    operation: impl Fn([I::Chunk; 3], Format) -> I::Chunk,
) {
    // SAFETY: the caller's promise. Each chunk is read whole before it is written, so registers may be the same.
    unsafe {
        I::enable(
            frame,
            operands,
            #[inline(always)]
            move |frame, [d, a, b, c]| {
                let (mut a, mut b, mut c) =
                    (frame.located::<I>(a), frame.located::<I>(b), frame.located::<I>(c));
                let ((mut target, count), format) = (frame.target::<I>(d), frame.format);
                let end = target.add(count);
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
pub(super) unsafe fn calls<I: Isa>(
    frame: &Frame,
    [d, a, b, _]: Operands,
    operation: fn(u32, u32, Format) -> u32,
) {
    let ((target, count), a, b) = (frame.target::<I>(d), frame.source::<I>(a), frame.source::<I>(b));
    let mut result = 0;
    for lane in 0..count {
        // SAFETY: the caller's promise. A lane is read before it is written.
        unsafe {
            if lane == 0 || a.step | b.step != 0 {
                result = operation(a.lane(lane), b.lane(lane), frame.format);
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
        |frame, operands| {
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
                chunks::<$isa>(frame, operands, #[inline(always)] |[$($operand,)* ..], format| {
                    Chunk::build(#[inline(always)] |n| lane::<$isa>($(Word::from_word($operand.lane(n)),)* format))
                })
            }
        }
    };
}

/// Like [`inlined`], for a long expression of one or two operands: all of these share one loop.
macro_rules! called {
    ($isa:ty, $type:ty, $([$format:ident])? |$($operand:ident),*| $result:expr) => {
        |frame, operands| {
            use $crate::interpreter::lanes::{Word, calls};
            let lane = |a, b, _format| {
                let [$($operand,)* ..] = [<$type>::from_word(a), <$type>::from_word(b)];
                $(let $format: $crate::fixed::Format = _format;)?
                Word::to_word($result)
            };
            // SAFETY: whoever calls a `Loop` makes the promises that `calls` asks for.
            unsafe { calls::<$isa>(frame, operands, lane) }
        }
    };
}

/// [`inlined`] for a vector unit, and [`called`] for a small core, where a rare operation is not worth its flash.
macro_rules! rare {
    ($isa:ty, $($rest:tt)*) => {
        if <$isa>::WIDTH > 1 { inlined!($isa, $($rest)*) } else { called!($isa, $($rest)*) }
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

pub(super) use {called, inlined, rare, table};

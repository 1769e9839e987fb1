//! What an instruction set offers. Each operation has its meaning here, lane by lane, and a set replaces those that it
//! has instructions for.
#![allow(unsafe_code, reason = "loads and stores through pointers")]

use core::fmt::Debug;
use core::mem::transmute_copy;
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::Relaxed;

use half::f16;

/// The most lanes that any instruction set has.
pub const MAX_LANES: usize = 16;

macro_rules! lane_by_lane {
    ($($(#[$doc:meta])* $name:ident($($operand:ident: $type:ty),+) = $lane:expr;)*) => {$(
        $(#[$doc])*
        #[inline(always)]
        fn $name(self, $($operand: Self::Register),+) -> Self::Register {
            $(let $operand = Self::lanes($operand);)+
            self.build(|n| {
                $(let $operand = <$type>::from_word($operand.as_ref()[n]);)+
                Word::to_word($lane)
            })
        }
    )*};
}

macro_rules! narrow_elements {
    ($($load:ident $store:ident: $type:ty = $widen:expr, $narrow:expr;)*) => {$(
        #[doc = concat!("A lane for each `", stringify!($type), "`.\n\n# Safety\n\n`from` has one for each lane.")]
        #[inline(always)]
        unsafe fn $load(self, from: *const $type) -> Self::Register {
            // SAFETY: the caller's promise.
            self.build(|n| Word::to_word($widen(unsafe { from.add(n).read_unaligned() })))
        }

        #[doc = concat!("Stores each lane as a `", stringify!($type), "`. An integer keeps its low bits.")]
        #[doc = "\n\n# Safety\n\n`to` has room for them."]
        #[inline(always)]
        unsafe fn $store(self, to: *mut $type, x: Self::Register) {
            for (n, &lane) in Self::lanes(x).as_ref().iter().enumerate() {
                // SAFETY: the caller's promise.
                unsafe { to.add(n).write_unaligned($narrow(lane)) }
            }
        }
    )*};
}

/// An instruction set. A value of the type proves that the processor has it.
///
/// [`F32`](crate::F32) and [`I32`](crate::I32) wrap these operations. A comparison sets all the bits of a lane, or none.
///
/// # Safety
///
/// The type has no size. `Register` and `Lanes` have one size, and any bits are a value of either.
pub unsafe trait Simd: Copy + Debug + Send + Sync + 'static {
    /// Lanes of 32 bits.
    type Register: Copy + Debug;
    /// The same as an array.
    type Lanes: Copy + Default + AsRef<[u32]> + AsMut<[u32]>;

    /// How many lanes a register has: 4, 8 or 16.
    const LANES: usize = size_of::<Self::Register>() / 4;
    /// How many registers there are.
    const REGISTERS: usize;
    /// Whether [`mul_add_f32`](Self::mul_add_f32) rounds once.
    const FUSES: bool = true;

    /// Runs `code` in a function that may use these instructions. See [`enabled!`](crate::enabled).
    fn enabled<R>(self, code: impl FnOnce() -> R) -> R;

    /// The proof, for code that cannot carry one.
    ///
    /// # Safety
    ///
    /// The processor has the instruction set.
    #[inline(always)]
    unsafe fn assumed() -> Self {
        // SAFETY: the trait's contract.
        unsafe { core::mem::zeroed() }
    }

    /// The bits of each lane.
    #[inline(always)]
    fn lanes(x: Self::Register) -> Self::Lanes {
        // SAFETY: the trait's contract.
        unsafe { transmute_copy(&x) }
    }

    /// With `lane(n)` in lane `n`.
    #[inline(always)]
    fn build(self, mut lane: impl FnMut(usize) -> u32) -> Self::Register {
        // SAFETY: the trait's contract. `Default` would stay out of line in a build without LTO.
        let mut lanes: Self::Lanes = unsafe { core::mem::zeroed() };
        for n in 0..Self::LANES {
            lanes.as_mut()[n] = lane(n);
        }
        // SAFETY: the trait's contract.
        unsafe { transmute_copy(&lanes) }
    }

    /// With `word` in every lane.
    #[inline(always)]
    fn splat(self, word: u32) -> Self::Register {
        self.build(|_| word)
    }

    /// The first halves of `a` and `b`, a lane of each in turn.
    #[inline(always)]
    fn zip_low(self, a: Self::Register, b: Self::Register) -> Self::Register {
        let both = [Self::lanes(a), Self::lanes(b)];
        self.build(|n| both[n % 2].as_ref()[n / 2])
    }

    /// The second halves of `a` and `b`, a lane of each in turn.
    #[inline(always)]
    fn zip_high(self, a: Self::Register, b: Self::Register) -> Self::Register {
        let both = [Self::lanes(a), Self::lanes(b)];
        self.build(|n| both[n % 2].as_ref()[(Self::LANES + n) / 2])
    }

    /// In each block of 16 bytes, the bytes of `a` that `indices` name. An index is under 16, or 128 for zero.
    #[inline(always)]
    fn shuffle_bytes(self, a: Self::Register, indices: Self::Register) -> Self::Register {
        let (a, indices) = (Self::lanes(a), Self::lanes(indices));
        self.build(|n| {
            let byte =
                |at: u8| a.as_ref()[n / 4 * 4 + usize::from(at / 4 % 4)].to_ne_bytes()[usize::from(at % 4)];
            u32::from_ne_bytes(
                indices.as_ref()[n].to_ne_bytes().map(|at| if at < 128 { byte(at) } else { 0 }),
            )
        })
    }

    /// Each block of 16 bytes from its own offset.
    ///
    /// # Safety
    ///
    /// `offsets` has one for each four lanes, and `from` has 16 bytes at each.
    #[inline(always)]
    unsafe fn load_blocks(self, from: *const u8, offsets: *const u32) -> Self::Register {
        // SAFETY: the caller's promise.
        self.build(|n| unsafe {
            from.add(*offsets.add(n / 4) as usize).cast::<u32>().add(n % 4).read_unaligned()
        })
    }

    /// The first `count` lanes from memory, and zeros after them.
    ///
    /// # Safety
    ///
    /// `from` has `count` words, which is at most the lanes.
    #[inline(always)]
    unsafe fn load_first(self, from: *const u32, count: usize) -> Self::Register {
        // SAFETY: the caller's promise.
        unsafe {
            if count == Self::LANES {
                return from.cast::<Self::Register>().read_unaligned();
            }
            self.build(|n| if n < count { from.add(n).read_unaligned() } else { 0 })
        }
    }

    /// Stores the first `count` lanes.
    ///
    /// # Safety
    ///
    /// `to` has room for `count` words, which is at most the lanes.
    #[inline(always)]
    unsafe fn store_first(self, to: *mut u32, count: usize, x: Self::Register) {
        // SAFETY: the caller's promise.
        unsafe {
            if count == Self::LANES {
                return to.cast::<Self::Register>().write_unaligned(x);
            }
            for (n, &lane) in Self::lanes(x).as_ref().iter().enumerate() {
                if n < count {
                    to.add(n).write_unaligned(lane);
                }
            }
        }
    }

    /// Reads memory that other threads may be writing, as a relaxed atomic load of each word would.
    ///
    /// # Safety
    ///
    /// `from` has an aligned word for each lane.
    #[inline(always)]
    unsafe fn load_shared(self, from: *const u32) -> Self::Register {
        // SAFETY: the caller's promise.
        self.build(|n| unsafe { AtomicU32::from_ptr(from.add(n).cast_mut()) }.load(Relaxed))
    }

    /// Writes as a relaxed atomic store of each word would.
    ///
    /// # Safety
    ///
    /// `to` has room for an aligned word for each lane.
    #[inline(always)]
    unsafe fn store_shared(self, to: *mut u32, x: Self::Register) {
        for (n, &lane) in Self::lanes(x).as_ref().iter().enumerate() {
            // SAFETY: the caller's promise.
            unsafe { AtomicU32::from_ptr(to.add(n)) }.store(lane, Relaxed);
        }
    }

    /// A bit for each lane in which a comparison held.
    #[inline(always)]
    fn bits(self, mask: Self::Register) -> u32 {
        Self::lanes(mask).as_ref().iter().rev().fold(0, |bits, lane| bits << 1 | lane >> 31)
    }

    /// Whether a comparison held in any lane.
    #[inline(always)]
    fn any(self, mask: Self::Register) -> bool {
        self.bits(mask) != 0
    }

    /// `a × 2^power`, for `|a|` from 0.5 to 2 and an integral float from -200 to 200. A NaN in `a` stays.
    #[inline(always)]
    fn scale_f32(self, a: Self::Register, power: Self::Register) -> Self::Register {
        // In two steps, since the power of two need not be a float.
        let power = self.f32_to_i32(power);
        let half = self.shr_i32(power, self.splat(1));
        let mut product = a;
        for step in [half, self.sub_i32(power, half)] {
            product =
                self.mul_f32(product, self.shl_i32(self.add_i32(step, self.splat(127)), self.splat(23)));
        }
        product
    }

    /// The even lanes of `a`, and then those of `b`.
    #[inline(always)]
    fn evens(self, a: Self::Register, b: Self::Register) -> Self::Register {
        let both = [Self::lanes(a), Self::lanes(b)];
        self.build(|n| both[2 * n / Self::LANES].as_ref()[2 * n % Self::LANES])
    }

    /// The odd lanes of `a`, and then those of `b`.
    #[inline(always)]
    fn odds(self, a: Self::Register, b: Self::Register) -> Self::Register {
        let both = [Self::lanes(a), Self::lanes(b)];
        self.build(|n| both[2 * n / Self::LANES].as_ref()[2 * n % Self::LANES + 1])
    }

    /// The lanes of `a` that `indices` name. An index past the lanes gives any value.
    #[inline(always)]
    fn permute(self, a: Self::Register, indices: Self::Register) -> Self::Register {
        let (a, indices) = (Self::lanes(a), Self::lanes(indices));
        self.build(|n| a.as_ref()[indices.as_ref()[n] as usize % Self::LANES])
    }

    narrow_elements! {
        load_i8 store_i8: i8 = i32::from, |lane| lane as i8;
        load_u8 store_u8: u8 = u32::from, |lane| lane as u8;
        load_i16 store_i16: i16 = i32::from, |lane| lane as i16;
        load_f16 store_f16: f16 = f16::to_f32, |lane| f16::from_f32(f32::from_bits(lane));
    }

    lane_by_lane! {
        /// `a + b`.
        add_f32(a: f32, b: f32) = a + b;
        /// `a - b`.
        sub_f32(a: f32, b: f32) = a - b;
        /// `a × b`.
        mul_f32(a: f32, b: f32) = a * b;
        /// `a / b`.
        div_f32(a: f32, b: f32) = a / b;
        /// `a × b + c`, which is rounded once by every set but the portable one.
        mul_add_f32(a: f32, b: f32, c: f32) = a * b + c;
        /// The lesser. If `b` is NaN, NaN; if only `a` is, either.
        min_f32(a: f32, b: f32) = if a < b { a } else { b };
        /// The greater. If `b` is NaN, NaN; if only `a` is, either.
        max_f32(a: f32, b: f32) = if a > b { a } else { b };
        /// The square root.
        sqrt_f32(a: f32) = a.sqrt();
        /// Rounds down.
        floor_f32(a: f32) = a.floor();
        /// Rounds up.
        ceil_f32(a: f32) = a.ceil();
        /// Rounds to the nearest, and halves to even.
        round_f32(a: f32) = a.round_ties_even();
        /// `a == b`.
        eq_f32(a: f32, b: f32) = a == b;
        /// `a < b`.
        lt_f32(a: f32, b: f32) = a < b;
        /// `a <= b`.
        le_f32(a: f32, b: f32) = a <= b;
        /// Rounds toward zero. What does not fit gives any integer.
        f32_to_i32(a: f32) = a as i32;
        /// The nearest float.
        i32_to_f32(a: i32) = a as f32;
        /// `a + b`, wrapping.
        add_i32(a: i32, b: i32) = a.wrapping_add(b);
        /// `a - b`, wrapping.
        sub_i32(a: i32, b: i32) = a.wrapping_sub(b);
        /// `a × b`, wrapping.
        mul_i32(a: i32, b: i32) = a.wrapping_mul(b);
        /// The lesser.
        min_i32(a: i32, b: i32) = a.min(b);
        /// The greater.
        max_i32(a: i32, b: i32) = a.max(b);
        /// The lesser, without signs.
        min_u32(a: u32, b: u32) = a.min(b);
        /// The greater, without signs.
        max_u32(a: u32, b: u32) = a.max(b);
        /// `a == b`.
        eq_i32(a: i32, b: i32) = a == b;
        /// `a < b`.
        lt_i32(a: i32, b: i32) = a < b;
        /// `a × b / 2^31`, with halves rounded up. They must not both be `i32::MIN`.
        high_product_i32(a: i32, b: i32) = ((i64::from(a) * i64::from(b) + (1 << 30)) >> 31) as i32;
        /// The products of the lanes' signed halves, summed and wrapping.
        dot_i16(a: i32, b: i32) = ((a >> 16) * (b >> 16)).wrapping_add((a << 16 >> 16) * (b << 16 >> 16));
        /// `a << count`, for a count from 0 to 31.
        shl_i32(a: i32, count: u32) = a.wrapping_shl(count);
        /// `a >> count`, for a count from 0 to 31.
        shr_i32(a: i32, count: u32) = a.wrapping_shr(count);
        /// `a >> count` with no sign, for a count from 0 to 31.
        shr_u32(a: u32, count: u32) = a.wrapping_shr(count);
        /// `a & b`.
        and(a: u32, b: u32) = a & b;
        /// `a | b`.
        or(a: u32, b: u32) = a | b;
        /// `a ^ b`.
        xor(a: u32, b: u32) = a ^ b;
        /// `yes` where a comparison held, and `no` elsewhere.
        select(mask: u32, yes: u32, no: u32) = yes & mask | no & !mask;
    }
}

/// What fits a lane.
trait Word {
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
    u32: core::convert::identity, core::convert::identity;
    i32: u32::cast_signed, i32::cast_unsigned;
    f32: f32::from_bits, f32::to_bits;
    bool: |word| word != 0, |truth| u32::from(truth).wrapping_neg();
}

/// Four lanes in plain Rust, for which the compiler finds what instructions the target has.
#[derive(Clone, Copy, Debug)]
pub struct Portable;

// SAFETY: the two types are one.
unsafe impl Simd for Portable {
    type Register = [u32; 4];
    type Lanes = [u32; 4];

    const REGISTERS: usize = 16;
    const FUSES: bool = false;

    #[inline(never)]
    fn enabled<R>(self, code: impl FnOnce() -> R) -> R {
        code()
    }
}

/// Gives operations of [`Simd`] as intrinsics. Operands and results take whichever type of register those need.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
macro_rules! intrinsics {
    ($($name:ident($($operand:ident),+) = $result:expr;)*) => {$(
        #[inline(always)]
        #[allow(clippy::missing_transmute_annotations, clippy::useless_transmute, reason = "the intrinsic decides")]
        fn $name(self, $($operand: Self::Register),+) -> Self::Register {
            // SAFETY: `self` proves the instruction set, and its registers differ only in how their bits are read.
            unsafe {
                $(let $operand = core::mem::transmute($operand);)+
                core::mem::transmute($result)
            }
        }
    )*};
}

/// Gives loads and stores of [`Simd`] as intrinsics. It takes `self` first, so that they may name it.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
macro_rules! accesses {
    ($simd:ident: $($name:ident($($operand:ident: $type:ty),+) $(-> $result:ty)? = $access:expr;)*) => {$(
        #[inline(always)]
        unsafe fn $name($simd, $($operand: $type),+) $(-> $result)? {
            // SAFETY: `self` proves the instruction set, and the caller promises the memory.
            unsafe { $access }
        }
    )*};
}

/// Gives the moves of shared memory in assembly, whose meaning is the processor's: it never tears an aligned word.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
macro_rules! shared_moves {
    ($feature:literal, $register:ty, $class:ident, $load:literal, $store:literal) => {
        #[inline(always)]
        unsafe fn load_shared(self, from: *const u32) -> $register {
            #[inline]
            #[target_feature(enable = $feature)]
            unsafe fn load(from: *const u32) -> $register {
                let x;
                // SAFETY: the caller promises the memory.
                unsafe { core::arch::asm!($load, x = out($class) x, at = in(reg) from, options(readonly, nostack, preserves_flags)) };
                x
            }
            // SAFETY: `self` proves the instruction set, and the caller promises the memory.
            unsafe { load(from) }
        }

        #[inline(always)]
        unsafe fn store_shared(self, to: *mut u32, x: $register) {
            #[inline]
            #[target_feature(enable = $feature)]
            unsafe fn store(to: *mut u32, x: $register) {
                // SAFETY: the caller promises the memory.
                unsafe { core::arch::asm!($store, x = in($class) x, at = in(reg) to, options(nostack, preserves_flags)) }
            }
            // SAFETY: `self` proves the instruction set, and the caller promises the memory.
            unsafe { store(to, x) }
        }
    };
}

#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
pub(crate) use {accesses, intrinsics, shared_moves};

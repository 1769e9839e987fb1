//! The operation codes, and what each means.
//!
//! # Control and memory
//!
//! | Name | Effect |
//! |---|---|
//! | `Jump` | Go to instruction `c` |
//! | `Branch` | Go to `c`, which lies ahead, if `a` holds (variant 0) or unless it does (variant 1) |
//! | `BranchCompare` | Go to `c` if the scalars `a` and `b` compare as the variant says |
//! | `Barrier` | Wait for the whole workgroup; an error unless all of it comes to this instruction |
//! | `Fence` | Order this invocation's accesses to bindings, as other workgroups see them. Variant 1 orders those of its subgroup |
//! | `Store` | The place of access record `c`, at index `a`, becomes the low bytes of `b` |
//! | `Atomic` | Vector `d` = the word at that place, which is then combined with `b` as the variant says |
//! | `Load` | `d` = that place, zero-extended. Variant 1 then applies `Decode`, unless the tensor holds fixed point |
//! | `Position` | Vector `d` = the invocation's number, x fastest, from the start of the workgroup that `Group` gives |
//! | `Group` | `d` = the workgroup's position along the variant's axis. In a merged batch, x may be an earlier one's |
//! | `GroupCount`, `Size` | `d` = the grid's size along the variant's axis, or the bytes bound to its slot |
//! | `Subgroup` | `d` = the subgroup's size, `a` in its invocation `b`, or a word of the mask of active invocations in which `a` holds |
//!
//! # Words
//!
//! Each writes `d` from `a`, `b` and `c`. Arithmetic wraps; `U` is unsigned and `S` signed. These do more than their
//! names say:
//!
//! | Name | Result |
//! |---|---|
//! | `Select`, `MulAdd` | `b` if `a` holds, else `c`; `a × b + c` |
//! | `HalfToSingle`, `SingleToHalf` | Between IEEE encodings, in either arithmetic. Ties go to even |
//! | `UDiv`, `SDiv`, `URem`, `SRem` | Towards zero. If `b` is 0 or the quotient overflows, it is `a` and the remainder 0 |
//! | `Shl`, `UShr`, `SShr` | By `b` modulo 32 |
//! | `UDot4`, `SDot4` | The sum of the products of four pairs of bytes |
//! | `Bound` | `UMin(a, b − 1)`: an index clamped to a length |
//!
//! # Numbers
//!
//! From `FMulAdd` to `Atanh`, operands are *numbers*: IEEE singles in the float form, and values of the form's format
//! in fixed point. Constants are stored that way too.
//!
//! | Name | Result |
//! |---|---|
//! | `FMulAdd` | In floats fused or not; in fixed point exactly `FMul` and then `FAdd` |
//! | `FRem` | Exact, with the sign of `a` |
//! | `FEq`, `FNe`, `FLt`, `FLe` | With a NaN, only `FNe` is true |
//! | `Decode`, `Encode` | From IEEE bits to a number, and back |
//! | `FloatToSigned`, `FloatToUnsigned` | Towards zero, clamped as WGSL does. NaN gives 0 |
//! | `SignedToFloat`, `UnsignedToFloat` | The nearest number |
//! | `Recode` | `a`, converted from the encoding in scalar `b` to that in scalar `c` |
//!
//! An *encoding* has a bit for each of some slots. It means a number if every one of them is bound to a tensor of
//! fixed-point elements, and IEEE bits if not, or if bit 31 is set.

/// Declares the codes in groups that read the same number of registers.
macro_rules! opcodes {
    ($($sources:literal: $($(#[$only:meta])? $name:ident = $code:literal)*;)*) => {
        /// What an instruction does.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[repr(u8)]
        #[allow(missing_docs, reason = "the module's tables have them")]
        pub enum Opcode {
            $($($(#[$only])? $name = $code,)*)*
        }

        impl Opcode {
            /// Every code, in order.
            pub const ALL: &[Self] = &[$($($(#[$only])? Self::$name,)*)*];

            /// The operation with this code.
            #[inline]
            pub const fn new(code: u8) -> Option<Self> {
                match code {
                    $($($(#[$only])? $code => Some(Self::$name),)*)*
                    _ => None,
                }
            }

            /// How many of the fields `a`, `b` and `c` are registers that it reads.
            #[inline]
            pub const fn sources(self) -> usize {
                match self {
                    $($($(#[$only])? Self::$name => $sources,)*)*
                }
            }
        }
    };
}

opcodes! {
    0: Jump = 0;
    1: Branch = 1;
    2: BranchCompare = 2;
    0: Barrier = 3 Fence = 4;
    2: Store = 5 Atomic = 6;
    1: Load = 7;
    0: Position = 8 Group = 9 GroupCount = 10 Size = 11;
    3: Recode = 12 Select = 13 MulAdd = 14;
    1: Move = 15 Not = 16 LeadingZeros = 17 CountOnes = 18 ReverseBits = 19 HalfToSingle = 20 SingleToHalf = 21;
    2: Add = 22 Sub = 23 Mul = 24 UMulHigh = 25 UDiv = 26 SDiv = 27 URem = 28 SRem = 29 And = 30 Or = 31
       Xor = 32 Shl = 33 UShr = 34 SShr = 35 UMin = 36 UMax = 37 SMin = 38 SMax = 39 UDot4 = 40 SDot4 = 41
       Bound = 42 Eq = 43 Ne = 44 ULt = 45 ULe = 46 SLt = 47 SLe = 48;
    3: FMulAdd = 49;
    2: FAdd = 50 FSub = 51 FMul = 52 FDiv = 53 FRem = 54 FMin = 55 FMax = 56 Pow = 57 Atan2 = 58 Hypot = 59
       FEq = 60 FNe = 61 FLt = 62 FLe = 63;
    1: Decode = 64 Encode = 65 FloatToSigned = 66 FloatToUnsigned = 67 SignedToFloat = 68 UnsignedToFloat = 69
       FNeg = 70 FAbs = 71 Floor = 72 Ceil = 73 Trunc = 74 RoundEven = 75 Sqrt = 76 InverseSqrt = 77 Exp = 78
       Exp2 = 79 Log = 80 Log2 = 81 Sin = 82 Cos = 83 Tan = 84 Asin = 85 Acos = 86 Atan = 87 Sinh = 88 Cosh = 89
       Tanh = 90 Asinh = 91 Acosh = 92 Atanh = 93;
    2: #[cfg(feature = "std")] Subgroup = 94;
}

impl Opcode {
    /// Whether it writes the register `d`.
    #[inline]
    pub const fn writes(self) -> bool {
        self as u8 > Self::Store as u8
    }

    /// Whether its field `c` is the instruction that it may go to.
    #[inline]
    pub const fn jumps(self) -> bool {
        matches!(self, Self::Jump | Self::Branch | Self::BranchCompare)
    }

    /// Whether its field `c` is the number of an [`Access`](super::Access).
    #[inline]
    pub const fn accesses(self) -> bool {
        matches!(self, Self::Load | Self::Store | Self::Atomic)
    }
}

//! The operation codes.

/// Declares the codes in groups that read the same number of registers.
macro_rules! opcodes {
    ($($sources:literal: $($(#[$only:meta])? $name:ident = $code:literal)*;)*) => {
        /// What an instruction does. `src/reference/bytecode.md` gives the meaning of each.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[repr(u8)]
        #[allow(missing_docs, reason = "the specification has them in one table")]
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

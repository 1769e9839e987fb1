//! Instructions, their operands, and the records that describe memory accesses.

use super::{Opcode, field};

/// A scalar or vector register.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Register(pub u16);

impl Register {
    /// The bit that marks a vector, and so the most registers of either kind.
    pub const VECTOR: u16 = 1 << 15;

    /// Whether it holds a value for each invocation.
    #[inline]
    pub const fn is_vector(self) -> bool {
        self.0 >= Self::VECTOR
    }

    /// Its number among the registers of its kind.
    #[inline]
    pub const fn index(self) -> usize {
        (self.0 % Self::VECTOR) as usize
    }
}

/// One step of an invocation. Fields that the operation does not use are 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Instruction {
    /// What it does.
    pub opcode: Opcode,
    /// [`Self::MASKED`], and below it a number whose meaning depends on the operation.
    pub mode: u8,
    /// The register that it writes.
    pub d: Register,
    /// The first source.
    pub a: Register,
    /// The second source.
    pub b: Register,
    /// The third source, the instruction to go to, or the number of an [`Access`].
    pub c: Register,
}

impl Instruction {
    /// Its stored size.
    pub const BYTES: usize = 10;
    /// Lanes that wait elsewhere keep their value of `d`. Without this they may lose it.
    pub const MASKED: u8 = 0x80;

    /// Reads an instruction, if its operation is known.
    #[inline(always)]
    pub fn decode(bytes: &[u8; Self::BYTES]) -> Option<Self> {
        let register = |at| Register(u16::from_le_bytes(field(bytes, at)));
        let (opcode, mode) = (Opcode::new(bytes[0])?, bytes[1]);
        Some(Self { opcode, mode, d: register(2), a: register(4), b: register(6), c: register(8) })
    }

    /// Its stored bytes.
    pub fn encode(self) -> impl Iterator<Item = u8> {
        let registers = [self.d, self.a, self.b, self.c].into_iter().flat_map(|r| r.0.to_le_bytes());
        [self.opcode as u8, self.mode].into_iter().chain(registers)
    }

    /// The mode without [`Self::MASKED`].
    #[inline]
    pub const fn variant(self) -> u8 {
        self.mode & !Self::MASKED
    }

    /// Whether the mode has [`Self::MASKED`].
    #[inline]
    pub const fn is_masked(self) -> bool {
        self.mode >= Self::MASKED
    }
}

/// Declares an enum whose members are an instruction's variants.
macro_rules! variants {
    ($(#[$doc:meta])* $name:ident { $($member:ident = $code:literal),* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[allow(missing_docs, reason = "each is the operation of that name")]
        pub enum $name {
            $($member = $code,)*
        }

        impl $name {
            /// The member that [`Instruction::variant`] names.
            #[inline]
            pub const fn new(variant: u8) -> Option<Self> {
                match variant {
                    $($code => Some(Self::$member),)*
                    _ => None,
                }
            }
        }
    };
}

variants! {
    /// The variants of [`Opcode::BranchCompare`].
    Comparison { Eq = 0, Ne = 1, ULt = 2, ULe = 3, SLt = 4, SLe = 5 }
}

variants! {
    /// The variants of [`Opcode::Atomic`].
    Atomic {
        Load = 0, Exchange = 1, CompareExchange = 2, Add = 3, And = 4, Or = 5, Xor = 6, UMin = 7, UMax = 8,
        SMin = 9, SMax = 10
    }
}

#[cfg(feature = "std")]
variants! {
    /// The variants of [`Opcode::Subgroup`]. A ballot has one for each of its words.
    Subgroup { Size = 1, Shuffle = 2, Ballot0 = 4, Ballot1 = 5, Ballot2 = 6, Ballot3 = 7 }
}

/// What an access reaches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Memory {
    /// The binding in this slot.
    Binding(u8),
    /// The workgroup's memory.
    Workgroup,
    /// The invocation's own memory.
    Private,
    /// The program's constant tables.
    Tables,
}

impl Memory {
    /// The memory that a stored byte names.
    #[inline(always)]
    pub const fn new(code: u8) -> Self {
        match code {
            253 => Self::Workgroup,
            254 => Self::Private,
            255 => Self::Tables,
            slot => Self::Binding(slot),
        }
    }

    /// Its stored byte.
    pub const fn code(self) -> u8 {
        match self {
            Self::Binding(slot) => slot,
            Self::Workgroup => 253,
            Self::Private => 254,
            Self::Tables => 255,
        }
    }
}

/// The place `offset + min(a + addend, length - 1) × stride`, where `a` is the instruction's first source.
///
/// The sum and the difference wrap. The index is lowered further if the place would leave the memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    /// Which memory.
    pub memory: Memory,
    /// Bytes accessed: 1, 2 or 4.
    pub width: u8,
    /// A scalar register.
    pub addend: Register,
    /// A scalar register.
    pub length: Register,
    /// What a compare-and-exchange must find.
    pub expected: Register,
    /// Bytes before the first element.
    pub offset: u32,
    /// Bytes from one element to the next.
    pub stride: u32,
}

impl Access {
    /// Its stored size.
    pub const BYTES: usize = 16;

    /// Reads a record.
    #[inline(always)]
    pub fn decode(bytes: &[u8; Self::BYTES]) -> Self {
        let register = |at| Register(u16::from_le_bytes(field(bytes, at)));
        Self {
            memory: Memory::new(bytes[0]),
            width: bytes[1],
            addend: register(2),
            length: register(4),
            expected: register(6),
            offset: u32::from_le_bytes(field(bytes, 8)),
            stride: u32::from_le_bytes(field(bytes, 12)),
        }
    }

    /// Its stored bytes.
    pub fn encode(self) -> impl Iterator<Item = u8> {
        let registers = [self.addend, self.length, self.expected].into_iter().flat_map(|r| r.0.to_le_bytes());
        let words = [self.offset, self.stride].into_iter().flat_map(u32::to_le_bytes);
        [self.memory.code(), self.width].into_iter().chain(registers).chain(words)
    }
}

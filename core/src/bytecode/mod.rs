//! The bytecode that the compiler emits and the software backend interprets. Not part of the stable API.
//!
//! Packages store it, so its meaning never changes. It is read in place, little-endian and with no padding. A program
//! is its [`Header`] and then the parts of [`Program`]. Each record is its fields in the order that they are declared,
//! and the grouping takes four bytes. `opcode` has the instructions, and `verify` the rules that a program must meet.
//!
//! A register holds 32 bits, and starts unspecified, as private memory does. Workgroup memory starts as zeros. An
//! instruction that writes a scalar reads only scalars. True is all ones and false is 0; a condition holds if it is not
//! 0.
//!
//! # Batches
//!
//! The code describes one invocation, which starts at instruction 0 and ends past the last. The interpreter runs any
//! number of consecutive invocations as a *batch*. A batch always runs the earliest instruction that one of its
//! invocations is at. Those invocations are *active*, and the others wait. A program must give the same result for
//! every size of batch, under these rules:
//!
//! - A write to a vector may destroy that register's value in waiting invocations, unless the instruction is masked.
//! - A write to a scalar is seen by the whole batch.
//! - After a barrier only scalars, kept vectors and memory still have their values. The scalars are those of any one of
//!   the workgroup's batches.

mod instruction;
mod lines;
#[cfg(feature = "std")]
pub mod map;
mod opcode;
mod verify;

#[cfg(feature = "std")]
pub use instruction::Subgroup;
pub use instruction::{Access, Atomic, Comparison, Instruction, Memory, Register};
pub use lines::Lines;
pub use opcode::Opcode;
pub use verify::verify;

/// What a program needs to run, and how long its parts are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Header {
    /// Whether it has barriers, or lets workgroups share a batch.
    pub grouping: Grouping,
    /// Registers with one value for a whole batch. The constants are the first of them.
    pub scalars: u16,
    /// Registers with one value for each invocation.
    pub vectors: u16,
    /// How many vectors, from the first on, keep their values across a barrier.
    pub kept: u16,
    /// Constant words.
    pub constants: u16,
    /// Records that describe memory accesses.
    pub accesses: u16,
    /// Instructions.
    pub instructions: u16,
    /// Words of workgroup memory.
    pub shared: u32,
    /// Words of private memory for each invocation.
    pub private: u32,
    /// Words of constant tables.
    pub tables: u32,
    /// Whether a batch must hold whole subgroups.
    #[cfg(feature = "std")]
    pub subgroups: bool,
}

/// How a program's invocations depend on their workgroup.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Grouping {
    /// No barrier. A batch holds invocations of one workgroup.
    #[default]
    Separate = 0,
    /// It has barriers.
    Barriers = 1,
    /// No barrier and no workgroup memory. A batch may run on into the next workgroups along x.
    Merged = 2,
}

impl Header {
    /// Its stored size.
    pub const BYTES: usize = 28;
    /// Vectors that the interpreter keeps for itself: where each lane waits, and one result in transit.
    pub const HIDDEN_VECTORS: u32 = 2;
    /// The most vectors that a program may have, which leaves numbers for those.
    pub const MAX_VECTORS: u16 = Register::VECTOR - Self::HIDDEN_VECTORS as u16;

    /// The most invocations in a subgroup.
    pub const MAX_SUBGROUP: u32 = 128;
    /// The bit that is stored with the grouping, for a program with subgroups.
    const SUBGROUPS: u32 = 1 << 8;

    /// Whether a batch must hold whole subgroups. Only hosts interpret those.
    #[inline(always)]
    pub const fn has_subgroups(&self) -> bool {
        #[cfg(feature = "std")]
        return self.subgroups;
        #[cfg(not(feature = "std"))]
        false
    }

    fn decode(bytes: &[u8; Self::BYTES]) -> Option<Self> {
        let flags = u32::from_le_bytes(field(bytes, 0));
        let grouping = match if cfg!(feature = "std") { flags & !Self::SUBGROUPS } else { flags } {
            0 => Grouping::Separate,
            1 => Grouping::Barriers,
            2 => Grouping::Merged,
            _ => return None,
        };
        let short = |at| u16::from_le_bytes(field(bytes, at));
        let word = |at| u32::from_le_bytes(field(bytes, at));
        Some(Self {
            grouping,
            scalars: short(4),
            vectors: short(6),
            kept: short(8),
            constants: short(10),
            accesses: short(12),
            instructions: short(14),
            shared: word(16),
            private: word(20),
            tables: word(24),
            #[cfg(feature = "std")]
            subgroups: flags & Self::SUBGROUPS != 0,
        })
    }

    /// Its stored bytes.
    pub fn encode(&self) -> impl Iterator<Item = u8> + use<> {
        let shorts =
            [self.scalars, self.vectors, self.kept, self.constants, self.accesses, self.instructions];
        let words = [self.shared, self.private, self.tables];
        let subgroups = if self.has_subgroups() { Self::SUBGROUPS } else { 0 };
        let grouping = (self.grouping as u32 | subgroups).to_le_bytes().into_iter();
        grouping
            .chain(shorts.into_iter().flat_map(u16::to_le_bytes))
            .chain(words.into_iter().flat_map(u32::to_le_bytes))
    }

    /// The bytes of scratch memory that run it one lane at a time, or one subgroup of any size. `u32::MAX` if they are more.
    pub fn scratch(&self, invocations: u32) -> u32 {
        let lanes = if self.has_subgroups() { invocations.min(Self::MAX_SUBGROUP) } else { 1 };
        let registers = u32::from(self.scalars) + (u32::from(self.vectors) + Self::HIDDEN_VECTORS) * lanes;
        let mut own = self.private.saturating_mul(lanes);
        if self.grouping == Grouping::Barriers && invocations > 1 {
            let snapshot = self.scalars.saturating_sub(self.constants).into();
            own = self
                .private
                .saturating_add(self.kept.into())
                .saturating_mul(invocations)
                .saturating_add(snapshot);
        }
        registers.saturating_add(self.shared).saturating_add(own).saturating_mul(4)
    }
}

/// The parts of a program. Only `verify` says that they are safe to run.
#[derive(Clone, Copy, Debug)]
pub struct Program<'a> {
    /// Its needs.
    pub header: Header,
    /// The first scalar registers' values, little-endian.
    pub constants: &'a [[u8; 4]],
    /// The memory [`Memory::Tables`].
    pub tables: &'a [[u8; 4]],
    /// Stored [`Access`] records.
    pub accesses: &'a [[u8; Access::BYTES]],
    /// Stored [`Instruction`]s.
    pub code: &'a [[u8; Instruction::BYTES]],
}

impl<'a> Program<'a> {
    /// Splits `bytes` into their parts, if they are exactly as long as their header says.
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        let (header, mut rest) = bytes.split_first_chunk()?;
        let header = Header::decode(header)?;
        let program = Self {
            header,
            constants: take(&mut rest, header.constants.into())?,
            tables: take(&mut rest, header.tables.try_into().ok()?)?,
            accesses: take(&mut rest, header.accesses.into())?,
            code: take(&mut rest, header.instructions.into())?,
        };
        rest.is_empty().then_some(program)
    }

    /// The record that a load, store or atomic instruction names.
    #[inline]
    pub fn access(&self, instruction: Instruction) -> Option<Access> {
        self.accesses.get(usize::from(instruction.c.0)).map(Access::decode)
    }
}

/// Takes `count` records from the front of `bytes`.
fn take<'a, const N: usize>(bytes: &mut &'a [u8], count: usize) -> Option<&'a [[u8; N]]> {
    let (front, rest) = bytes.split_at_checked(count.checked_mul(N)?)?;
    *bytes = rest;
    Some(front.as_chunks().0)
}

/// The `N` bytes at `at`. Every caller names a field that lies inside its record.
#[inline(always)]
fn field<const N: usize>(record: &[u8], at: usize) -> [u8; N] {
    record.get(at..).and_then(<[u8]>::first_chunk).copied().unwrap_or([0; N])
}

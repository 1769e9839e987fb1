//! The fields of a map's words.

use bytemuck::{Contiguous, Pod, Zeroable};

/// The most elements in a block.
pub const MAX_BLOCK: usize = 1 << 15;

/// The first words of a map.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Header {
    /// How many registers there are.
    pub registers: u32,
    /// The bytes that each holds.
    pub register_bytes: u32,
    /// How many slabs the result has.
    pub slabs: u32,
    /// The bytes of each.
    pub slab_bytes: u32,
    /// The slabs in a part.
    pub grain: u32,
    /// About how many vector instructions a part takes.
    pub cost: u32,
    /// The most trips that all loops take for a part.
    pub trips: u32,
}

impl Header {
    /// The header, and the instructions.
    pub(super) fn split(words: &[u32]) -> Option<(&Self, &[u32])> {
        let (header, code) = words.split_first_chunk::<{ size_of::<Self>() / 4 }>()?;
        Some((bytemuck::cast_ref(header), code))
    }
}

/// What an instruction does. Its settings are in brackets, and then come its other words.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Contiguous)]
#[repr(u8)]
pub enum Opcode {
    /// First slab, count of slabs, body. Runs the body if any of those slabs were dealt.
    Piece,
    /// ([`Axis`]) register, extent, tile, scale, body. Counts in the register from 0 to the extent, a tile at a time.
    /// Unless the scale is 0, that many counts make a slab of the piece, and it keeps to the slabs that were dealt.
    Loop,
    /// (Bytes in an element, [`Place`] of the source, [`Place`] of the target) shape, source, target.
    Copy,
    /// Shape, register, address. Gives each element its index.
    Ramp,
    /// ([`Operation`](super::Operation), scalars, literals) shape, register, inputs. The last two settings have a bit for
    /// each input. An input is a register or a literal, and a scalar is one word for the whole block.
    Compute,
    /// The same, and then an address in the result to store the block at. The register is left with any value.
    ComputeResult,
    /// ([`Operation`](super::Operation), [`Axis`]) shape, register of totals, register of terms, the term that changes
    /// nothing. Combines the terms along the axis into the totals.
    Fold,
    /// Shape, register, register of bytes, an operand's number. Gives each byte's entry among the operand's first 256.
    LookUp,
}

/// An axis of the block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Contiguous)]
#[repr(u8)]
pub enum Axis {
    /// From row to row.
    Rows,
    /// Along a row.
    Columns,
    /// Of a loop whose tile is one element.
    Neither,
}

/// Where a block is copied from or to. A target is a `Register` or a `Tensor`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Contiguous)]
#[repr(u8)]
pub enum Place {
    /// A word, whose low bytes are every element.
    Literal,
    /// A register whose first element is every element.
    Scalar,
    /// A register with an element for each row.
    PerRow,
    /// A register with an element for each column.
    PerColumn,
    /// A register with the whole block.
    Register,
    /// An operand's number and an address. A target is in the result, and has only the address.
    Tensor,
    /// A register with an index for each row, and then as `Tensor`. The index replaces the steps from row to row.
    IndexedRows,
    /// The same with an index for each element, which replaces both steps. The target's elements are evenly spaced.
    Indexed,
}

/// The words that are left to read.
pub(super) struct Reader<'a>(pub &'a [u32]);

impl<'a> Reader<'a> {
    #[inline(always)]
    pub(super) fn array<const N: usize>(&mut self) -> Option<&'a [u32; N]> {
        let (words, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(words)
    }

    #[inline(always)]
    pub(super) fn word(&mut self) -> Option<u32> {
        self.array().map(|&[word]| word)
    }

    #[inline(always)]
    pub(super) fn slice(&mut self, len: usize) -> Option<&'a [u32]> {
        self.0.split_off(..len)
    }

    #[inline(always)]
    pub(super) fn body(&mut self) -> Option<&'a [u32]> {
        let len = self.word()?;
        self.slice(len as usize)
    }
}

//! The memory that a cooperative matrix is loaded from or stored to.

use rspirv::dr::Instruction;
use rspirv::spirv::{CooperativeMatrixLayout, Op, Word};

use super::{Index, InstructionExt, Type};

/// Lines of array elements, a stride apart.
#[derive(Clone, Copy)]
pub(crate) struct Tile {
    pub lines: u32,
    pub line_elements: u32,
    /// Which operand of the instruction is the stride.
    pub stride_operand: usize,
    /// The least stride that the instruction may have: a load may repeat one line, a store may not.
    pub spare_stride: u32,
}

impl Tile {
    pub(crate) fn of(index: &Index, instruction: &Instruction) -> Option<Self> {
        let (matrix, stride_operand) = match instruction.op() {
            Op::CooperativeMatrixLoadKHR => (instruction.ty(), 2),
            Op::CooperativeMatrixStoreKHR => (index.type_of(instruction.arg(1)), 3),
            _ => return None,
        };
        let &Type::Cooperative { of, rows, columns } = index.ty(matrix) else { return None };
        let row_major = index.integer(instruction.arg(stride_operand - 1))?
            == CooperativeMatrixLayout::RowMajorKHR as u64;
        let (lines, line) = if row_major { (rows, columns) } else { (columns, rows) };
        let bits = |ty: Word| index.shape(ty).map(|(scalar, lanes)| scalar.bits() * lanes);
        let line_elements = (line * bits(of)?).div_ceil(bits(index.pointee(instruction.arg(0))?.1)?);
        let spare_stride = if stride_operand == 3 { line_elements } else { 0 };
        Some(Self { lines, line_elements, stride_operand, spare_stride })
    }

    /// The length of the shortest array that holds it.
    pub(crate) fn least_elements(self) -> u64 {
        u64::from(self.spare_stride) * u64::from(self.lines - 1) + u64::from(self.line_elements)
    }
}

//! Rewrites the instructions of later SPIR-V versions in those of 1.0.

use rspirv::dr::{Instruction, Operand};
use rspirv::spirv::{LoopControl, Op, Word};

use super::editor::Editor;
use crate::error::{Error, Result};
use crate::limits::HARDENED_PARTS;
use crate::spirv::{Constant, InstructionExt, Type, malformed};
use crate::value::Scalar;

/// Emits `instruction`, or code that does the same.
pub(super) fn rewrite(editor: &mut Editor, mut instruction: Instruction) -> Result<()> {
    let (op, ty) = (instruction.op(), instruction.ty());
    let [a, b, c] = [0, 1, 2].map(|n| instruction.arg(n));
    match op {
        Op::CopyLogical => {
            let copy = copy_logical(editor, a, ty)?;
            editor.emit(Op::CopyObject, ty, &[copy]);
        }
        Op::Select if editor.index.parts(editor.index.type_of(a)).is_none() => {
            select(editor, a, [b, c], ty, &mut { HARDENED_PARTS })?;
        }
        Op::SDot | Op::UDot | Op::SUDot => dot(editor, op, ty, [a, b]),
        Op::SDotAccSat | Op::UDotAccSat | Op::SUDotAccSat => {
            dot(editor, op, ty, [a, b]);
            add_saturating(editor, op != Op::UDotAccSat, ty, c);
        }
        // A driver may take an undefined value as a different one at each use, guard included.
        Op::Undef => {
            let zero = editor.constant(ty, Constant::Null);
            editor.emit(Op::CopyObject, ty, &[zero]);
        }
        Op::GroupNonUniformQuadBroadcast if editor.index.constant(c).is_none() => {
            let mut picked = 0;
            for lane in 0..4 {
                let (constant, same) = (editor.u32(lane), editor.splat(editor.index.type_of(c), lane.into()));
                let operands = vec![Operand::IdScope(a), Operand::IdRef(b), Operand::IdRef(constant)];
                let (value, is_meant) =
                    (editor.emit_with(op, ty, operands), editor.test(Op::IEqual, &[c, same]));
                picked = if lane == 0 {
                    value
                } else {
                    select(editor, is_meant, [value, picked], ty, &mut { HARDENED_PARTS })?
                };
            }
        }
        Op::GroupNonUniformBroadcast if editor.index.constant(c).is_none() => {
            editor.emit_with(Op::GroupNonUniformShuffle, ty, std::mem::take(&mut instruction.operands));
        }
        _ => {
            if let (Op::LoopMerge, Some(Operand::LoopControl(control))) =
                (op, instruction.operands.get_mut(2))
            {
                *control &= LoopControl::UNROLL | LoopControl::DONT_UNROLL;
                instruction.operands.truncate(3);
            }
            if op == Op::CopyMemory {
                instruction.operands.truncate(2);
            }
            editor.code.push(instruction);
            return Ok(());
        }
    }
    editor.yields(instruction.id());
    Ok(())
}

/// Builds a `ty` from `each` of its parts.
fn by_parts(
    editor: &mut Editor,
    ty: Word,
    budget: &mut u32,
    mut each: impl FnMut(&mut Editor, u32, Word, &mut u32) -> Result<Word>,
) -> Result<Word> {
    let len =
        editor.index.parts(ty).ok_or_else(|| malformed("an OpCopyLogical joins types that do not match"))?;
    *budget = budget.checked_sub(len).ok_or_else(|| {
        Error::new(format!("a value of more than {HARDENED_PARTS} parts is copied or selected as a whole"))
    })?;
    let part = |n| each(editor, n, editor.index.part(ty, n).unwrap_or(0), budget);
    let parts = (0..len).map(part).collect::<Result<Vec<_>>>()?;
    Ok(editor.emit(Op::CompositeConstruct, ty, &parts))
}

fn extract(editor: &mut Editor, whole: Word, n: u32) -> Result<Word> {
    let ty = editor.index.part(editor.index.type_of(whole), n);
    let ty = ty.ok_or_else(|| malformed("an OpCopyLogical joins types that do not match"))?;
    Ok(editor.extract(ty, whole, n))
}

/// `value` as a `ty`, which differs from its own type only in layout.
pub(super) fn copy_logical(editor: &mut Editor, value: Word, ty: Word) -> Result<Word> {
    copy(editor, value, ty, &mut { HARDENED_PARTS })
}

fn copy(editor: &mut Editor, value: Word, ty: Word, budget: &mut u32) -> Result<Word> {
    if editor.index.type_of(value) == ty {
        return Ok(value);
    }
    by_parts(editor, ty, budget, |editor, n, part_type, budget| {
        let part = extract(editor, value, n)?;
        copy(editor, part, part_type, budget)
    })
}

/// Before 1.4, a condition has as many components as the result, which is a scalar or a vector.
fn select(
    editor: &mut Editor,
    condition: Word,
    [yes, no]: [Word; 2],
    ty: Word,
    budget: &mut u32,
) -> Result<Word> {
    let condition = match *editor.index.ty(ty) {
        Type::Vector { len, .. } => {
            let conditions = editor.bool_type(ty);
            editor.emit(Op::CompositeConstruct, conditions, &vec![condition; len as usize])
        }
        Type::Matrix { .. } | Type::Array { .. } | Type::Struct { .. } => {
            return by_parts(editor, ty, budget, |editor, n, part_type, budget| {
                let parts = [extract(editor, yes, n)?, extract(editor, no, n)?];
                select(editor, condition, parts, part_type, budget)
            });
        }
        _ => condition,
    };
    Ok(editor.emit(Op::Select, ty, &[condition, yes, no]))
}

/// Whether it is a dot product of two words of bytes, in 32 bits, which a device may have an instruction for.
pub(super) fn is_packed_dot(editor: &Editor, instruction: &Instruction) -> bool {
    let is_word = |ty| matches!(editor.index.shape(ty), Some((Scalar::Int { bits: 32, .. }, 1)));
    matches!(instruction.op(), Op::SDot | Op::UDot)
        && is_word(instruction.ty())
        && is_word(editor.index.type_of(instruction.arg(0)))
}

/// Multiplies and adds the components, or the four bytes of a packed word.
fn dot(editor: &mut Editor, op: Op, ty: Word, operands: [Word; 2]) {
    let signed = [!matches!(op, Op::UDot | Op::UDotAccSat), matches!(op, Op::SDot | Op::SDotAccSat)];
    let lanes = editor.index.parts(editor.index.type_of(operands[0]));
    let mut sum = None;
    for n in 0..lanes.unwrap_or(4) {
        let factors = [0, 1].map(|side| {
            let (whole, signed) = (operands[side], signed[side]);
            let whole_type = editor.index.type_of(whole);
            let part = if let Some(of) = editor.index.part(whole_type, n) {
                editor.extract(of, whole, n)
            } else {
                let [offset, count] = [8 * n, 8].map(|bits| editor.u32(bits));
                editor.emit(
                    if signed { Op::BitFieldSExtract } else { Op::BitFieldUExtract },
                    whole_type,
                    &[whole, offset, count],
                )
            };
            match (editor.index.scalar(editor.index.type_of(part)), editor.index.scalar(ty)) {
                (Some(Scalar::Int { bits: from, .. }), Some(Scalar::Int { bits, .. })) if from != bits => {
                    let wide = editor.int_type(bits, signed);
                    editor.emit(if signed { Op::SConvert } else { Op::UConvert }, wide, &[part])
                }
                _ => part,
            }
        });
        let product = editor.emit(Op::IMul, ty, &factors);
        sum = Some(sum.map_or(product, |sum| editor.emit(Op::IAdd, ty, &[sum, product])));
    }
}

/// Adds `addend` to the result of the last instruction.
fn add_saturating(editor: &mut Editor, signed: bool, ty: Word, addend: Word) {
    let (Some(Scalar::Int { bits, .. }), Some(value)) =
        (editor.index.scalar(ty), editor.code.last().map(InstructionExt::id))
    else {
        return;
    };
    let sum = editor.emit(Op::IAdd, ty, &[value, addend]);
    let all_ones = u64::MAX >> (64 - bits);
    let (wrapped, limit) = if signed {
        let [zero, lowest, highest] = [0, all_ones / 2 + 1, all_ones / 2].map(|bits| editor.splat(ty, bits));
        let [fell, negative] = [[sum, value], [addend, zero]].map(|pair| editor.test(Op::SLessThan, &pair));
        (
            editor.test(Op::LogicalNotEqual, &[fell, negative]),
            editor.emit(Op::Select, ty, &[negative, lowest, highest]),
        )
    } else {
        (editor.test(Op::ULessThan, &[sum, value]), editor.splat(ty, all_ones))
    };
    editor.emit(Op::Select, ty, &[wrapped, limit, sum]);
}

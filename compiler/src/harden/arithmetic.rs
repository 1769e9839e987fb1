//! Gives WGSL's results to the operations that SPIR-V leaves undefined, or that drivers get wrong.

use rspirv::dr::{Instruction, Operand};
use rspirv::spirv::{GlslStd450Op as Glsl, Op, Word};

use super::editor::Editor;
use super::range::{Ranges, signed_max};
use crate::error::{Error, Result};
use crate::spirv::{InstructionExt, Type, float_bits};
use crate::value::Scalar;

/// Emits what `instruction` needs before it, and gives it back unless that code replaces it.
pub(super) fn guard(
    editor: &mut Editor,
    ranges: &Ranges,
    mut instruction: Instruction,
) -> Result<Option<Instruction>> {
    let (op, ty) = (instruction.op(), instruction.ty());
    if let (Some(Glsl::Tanh), Some((Scalar::Float { bits }, _))) =
        (instruction.glsl(), editor.index.shape(ty))
    {
        // Drivers divide exponentials, which overflow long after the result has reached 1.
        let flat = if bits == 16 { 5.0 } else { 10.0 };
        let [low, high] = [-flat, flat].map(|bound| editor.splat(ty, float_bits(bound, bits)));
        instruction.operands[2] =
            Operand::IdRef(editor.glsl(Glsl::FClamp, ty, &[instruction.arg(2), low, high]));
    }
    match instruction.glsl() {
        Some(Glsl::Ldexp) => {
            instruction.operands[3] = Operand::IdRef(word_exponent(editor, instruction.arg(3)))
        }
        Some(Glsl::Frexp | Glsl::FrexpStruct) => return Ok(split_with_word_exponent(editor, instruction)),
        _ => {}
    }
    let Some((Scalar::Int { bits, .. }, _)) = editor.index.shape(ty) else {
        let needs_guard = matches!(op, Op::UDiv | Op::SDiv | Op::ConvertFToS | Op::ConvertFToU);
        if needs_guard && matches!(editor.index.ty(ty), Type::Cooperative { .. }) {
            return Err(Error::new(format!("Op{op:?} on a cooperative matrix is not supported")));
        }
        return Ok(Some(instruction));
    };
    let [a, b] = [0, 1].map(|n| instruction.arg(n));
    match (op, instruction.glsl()) {
        (Op::ShiftLeftLogical | Op::ShiftRightLogical | Op::ShiftRightArithmetic, _) => {
            if ranges.of(&editor.index, b).max >= bits.into() {
                let count_type = editor.index.type_of(b);
                let mask = editor.splat(count_type, u64::from(bits) - 1);
                instruction.operands[1] = Operand::IdRef(editor.emit(Op::BitwiseAnd, count_type, &[b, mask]));
            }
            return Ok(Some(instruction));
        }
        (Op::BitFieldInsert | Op::BitFieldSExtract | Op::BitFieldUExtract, _) => {
            bit_field(editor, ranges, &mut instruction, bits);
            if op == Op::BitFieldInsert || editor.index.constant(b).is_some() {
                return Ok(Some(instruction));
            }
            extract_by_shifts(editor, &instruction, bits)
        }
        (Op::UDiv | Op::UMod | Op::SDiv | Op::SRem | Op::SMod, _) => {
            divide(editor, ranges, op, ty, [a, b], bits)
        }
        (Op::ConvertFToS | Op::ConvertFToU, _) => convert(editor, op, ty, a, bits),
        // These are undefined when the bounds cross.
        (_, Some(clamp @ (Glsl::UClamp | Glsl::SClamp))) => {
            let (max, min) =
                if clamp == Glsl::UClamp { (Glsl::UMax, Glsl::UMin) } else { (Glsl::SMax, Glsl::SMin) };
            let raised = editor.glsl(max, ty, &[instruction.arg(2), instruction.arg(3)]);
            editor.glsl(min, ty, &[raised, instruction.arg(4)]);
        }
        (_, Some(Glsl::PackUnorm4x8 | Glsl::PackUnorm2x16)) => pack(editor, ty, instruction.arg(2), false),
        (_, Some(Glsl::PackSnorm4x8 | Glsl::PackSnorm2x16)) => pack(editor, ty, instruction.arg(2), true),
        _ => return Ok(Some(instruction)),
    }
    editor.yields(instruction.id());
    Ok(None)
}

/// An exponent of 32 bits that scales as `exponent` does. Mesa 22 crashes on any other width.
fn word_exponent(editor: &mut Editor, mut exponent: Word) -> Word {
    let ty = editor.index.type_of(exponent);
    let Some((Scalar::Int { bits: bits @ (8 | 16 | 64), .. }, _)) = editor.index.shape(ty) else {
        return exponent;
    };
    if bits == 64 {
        // Either end is far past the range of every float.
        let [low, high] = [i16::MIN, i16::MAX].map(|end| editor.splat(ty, i64::from(end) as u64));
        exponent = editor.glsl(Glsl::SClamp, ty, &[exponent, low, high]);
    }
    let int = editor.int_type(32, true);
    let words = editor.shaped_like(ty, int);
    editor.emit(Op::SConvert, words, &[exponent])
}

/// Replaces a `frexp` whose exponent is not 32 bits wide, which only a vendor's extension allows.
fn split_with_word_exponent(editor: &mut Editor, frexp: Instruction) -> Option<Instruction> {
    let (x, ty, pointee) = (frexp.arg(2), frexp.ty(), editor.index.pointee(frexp.arg(3)));
    let exponent_type = pointee.map(|(_, ty)| ty).or(editor.index.part(ty, 1)).unwrap_or(0);
    if let Some((Scalar::Int { bits: 32, .. }, _)) = editor.index.shape(exponent_type) {
        return Some(frexp);
    }
    let (float_type, int) = (editor.index.type_of(x), editor.int_type(32, true));
    let words = editor.shaped_like(float_type, int);
    let pair_type = editor.aggregate_type(Op::TypeStruct, &[float_type, words]);
    let pair = editor.glsl(Glsl::FrexpStruct, pair_type, &[x]);
    let (fraction, exponent) = (editor.extract(float_type, pair, 0), editor.extract(words, pair, 1));
    let exponent = editor.emit(Op::SConvert, exponent_type, &[exponent]);
    if pointee.is_some() {
        editor.statement(Op::Store, &[frexp.arg(3), exponent]);
        editor.emit(Op::CopyObject, ty, &[fraction]);
    } else {
        editor.emit(Op::CompositeConstruct, ty, &[fraction, exponent]);
    }
    editor.yields(frexp.id());
    None
}

/// Packs normalised fields as WGSL does, with `⌊0.5 + scale × x⌋`. SPIR-V lets a tie go either way.
fn pack(editor: &mut Editor, ty: Word, floats: Word, signed: bool) {
    let (float_type, int) = (editor.index.type_of(floats), editor.int_type(32, true));
    let (int_type, lanes) =
        (editor.shaped_like(float_type, int), editor.index.parts(float_type).unwrap_or(1));
    let bits = 32 / lanes;
    let scale = f64::from((1u32 << (bits - u32::from(signed))) - 1);
    let [low, high, twice_scale] = [if signed { -1.0 } else { 0.0 }, 1.0, 2.0 * scale]
        .map(|number| editor.splat(float_type, float_bits(number, 32)));
    let [one, mask] = [1, (1 << bits) - 1].map(|number| editor.splat(int_type, number));
    let clamped = editor.glsl(Glsl::FClamp, float_type, &[floats, low, high]);
    // The half is added to an integer, so that no driver can fuse it with the product and round otherwise.
    let twice = editor.emit(Op::FMul, float_type, &[clamped, twice_scale]);
    let twice = editor.glsl(Glsl::Floor, float_type, &[twice]);
    let twice = editor.emit(Op::ConvertFToS, int_type, &[twice]);
    let raised = editor.emit(Op::IAdd, int_type, &[twice, one]);
    let rounded = editor.emit(Op::ShiftRightArithmetic, int_type, &[raised, one]);
    let fields = editor.emit(Op::BitwiseAnd, int_type, &[rounded, mask]);
    let mut word = editor.splat(ty, 0);
    for lane in 0..lanes {
        let (field, shift) = (editor.extract(int, fields, lane), editor.u32(lane * bits));
        let placed = editor.emit(Op::ShiftLeftLogical, ty, &[field, shift]);
        word = editor.emit(Op::BitwiseOr, ty, &[word, placed]);
    }
}

fn bit_field(editor: &mut Editor, ranges: &Ranges, instruction: &mut Instruction, bits: u32) {
    let place = instruction.operands.len() - 2;
    let [offset, count] = [place, place + 1].map(|n| instruction.arg(n));
    let [most_offset, most_count] = [offset, count].map(|value| ranges.of(&editor.index, value).max);
    let is_word = |editor: &Editor, value| {
        matches!(editor.index.ty(editor.index.type_of(value)), Type::Int { bits: 32, .. })
    };
    if most_offset.saturating_add(most_count) <= bits.into()
        && is_word(editor, offset)
        && is_word(editor, count)
    {
        return;
    }
    let (ty, width) = (editor.u32_type(), editor.u32(bits));
    let [offset, count] = [offset, count].map(|value| {
        let own_type = editor.index.type_of(value);
        let limit = editor.splat(own_type, bits.into());
        let value = editor.glsl(Glsl::UMin, own_type, &[value, limit]);
        if is_word(editor, value) { value } else { editor.emit(Op::UConvert, ty, &[value]) }
    });
    let room = editor.emit(Op::ISub, ty, &[width, offset]);
    instruction.operands[place] = Operand::IdRef(offset);
    instruction.operands[place + 1] = Operand::IdRef(editor.glsl(Glsl::UMin, ty, &[count, room]));
}

/// Extracts a field that lies within its base. NVIDIA 580 miscompiles the instruction at some varying offsets.
fn extract_by_shifts(editor: &mut Editor, instruction: &Instruction, bits: u32) {
    let (ty, word) = (instruction.ty(), editor.u32_type());
    let [offset, count] = [1, 2].map(|n| editor.bitcast(word, instruction.arg(n)));
    let [zero, width, most] = [0, bits, bits - 1].map(|number| editor.u32(number));
    let spread = |editor: &mut Editor, scalar: Word| match editor.index.parts(ty) {
        Some(lanes) => {
            let vector = editor.vector_type(editor.index.type_of(scalar), lanes);
            editor.emit(Op::CompositeConstruct, vector, &vec![scalar; lanes as usize])
        }
        None => scalar,
    };
    // The field goes to the top, and then to the bottom. Only an empty one would need a shift by the whole width.
    let down = editor.emit(Op::ISub, word, &[width, count]);
    let up = editor.emit(Op::ISub, word, &[down, offset]);
    let [up, down] = [up, down].map(|shift| {
        let shift = editor.emit(Op::BitwiseAnd, word, &[shift, most]);
        spread(editor, shift)
    });
    let signed = instruction.op() == Op::BitFieldSExtract;
    let top = editor.emit(Op::ShiftLeftLogical, ty, &[instruction.arg(0), up]);
    let field =
        editor.emit(if signed { Op::ShiftRightArithmetic } else { Op::ShiftRightLogical }, ty, &[top, down]);
    let is_empty = editor.test(Op::IEqual, &[count, zero]);
    let (is_empty, nothing) = (spread(editor, is_empty), editor.splat(ty, 0));
    editor.emit(Op::Select, ty, &[is_empty, nothing, field]);
}

/// Dividing by 1 instead gives WGSL's answers for both a zero divisor and `MIN / -1`.
fn divide(editor: &mut Editor, ranges: &Ranges, op: Op, ty: Word, [a, mut b]: [Word; 2], bits: u32) {
    let [dividends, divisors] = [a, b].map(|value| ranges.of(&editor.index, value));
    let (all_ones, lowest) = (u64::MAX >> (64 - bits), signed_max(bits) + 1);
    let signed = !matches!(op, Op::UDiv | Op::UMod);
    let divisor_type = editor.index.type_of(b);
    let mut unsafe_divisor = None;
    if divisors.min == 0 {
        let zero = editor.splat(divisor_type, 0);
        unsafe_divisor = Some(editor.test(Op::IEqual, &[b, zero]));
    }
    if signed && divisors.max == all_ones && dividends.max >= lowest {
        let [lowest, minus_one] = [lowest, all_ones].map(|bits| editor.splat(divisor_type, bits));
        let halves = [editor.test(Op::IEqual, &[a, lowest]), editor.test(Op::IEqual, &[b, minus_one])];
        let overflow = editor.test(Op::LogicalAnd, &halves);
        unsafe_divisor =
            Some(unsafe_divisor.map_or(overflow, |zero| editor.test(Op::LogicalOr, &[zero, overflow])));
    }
    if let Some(condition) = unsafe_divisor {
        let one = editor.splat(divisor_type, 1);
        b = editor.emit(Op::Select, divisor_type, &[condition, one, b]);
    }
    if !matches!(op, Op::SRem | Op::SMod) || dividends.max < lowest && divisors.max < lowest {
        editor.emit(op, ty, &[a, b]);
        return;
    }
    // Vulkan leaves both remainders undefined for negative operands, and NVIDIA takes them as unsigned.
    let quotient = editor.emit(Op::SDiv, ty, &[a, b]);
    let whole = editor.emit(Op::IMul, ty, &[quotient, b]);
    let rest = editor.emit(Op::ISub, ty, &[a, whole]);
    if op == Op::SMod {
        let zero = editor.splat(ty, 0);
        let signs = editor.emit(Op::BitwiseXor, ty, &[rest, b]);
        let halves = [editor.test(Op::SLessThan, &[signs, zero]), editor.test(Op::INotEqual, &[rest, zero])];
        let wrong_sign = editor.test(Op::LogicalAnd, &halves);
        let turned = editor.emit(Op::IAdd, ty, &[rest, b]);
        editor.emit(Op::Select, ty, &[wrong_sign, turned, rest]);
    }
}

/// Clamps to the integers that the float type holds exactly, and makes NaN zero.
fn convert(editor: &mut Editor, op: Op, ty: Word, value: Word, bits: u32) {
    let float_type = editor.index.type_of(value);
    let Some((Scalar::Float { bits: width }, _)) = editor.index.shape(float_type) else { return };
    let (digits, largest) = match width {
        16 => (half::f16::MANTISSA_DIGITS, half::f16::MAX.to_f64()),
        32 => (f32::MANTISSA_DIGITS, f32::MAX.into()),
        _ => (f64::MANTISSA_DIGITS, f64::MAX),
    };
    let magnitude = bits - u32::from(op == Op::ConvertFToS);
    let high = ((1u128 << magnitude) - (1 << magnitude.saturating_sub(digits))) as f64;
    let low = if op == Op::ConvertFToS { -((1u128 << magnitude) as f64) } else { 0.0 };
    let [low, high] = [low.max(-largest), high.min(largest)]
        .map(|bound| editor.splat(float_type, float_bits(bound, width)));
    let clamped = editor.glsl(Glsl::FClamp, float_type, &[value, low, high]);
    let converted = editor.emit(op, ty, &[clamped]);
    let (is_nan, zero) = (editor.test(Op::IsNan, &[value]), editor.splat(ty, 0));
    editor.emit(Op::Select, ty, &[is_nan, zero, converted]);
}

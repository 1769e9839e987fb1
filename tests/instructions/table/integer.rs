//! Integer and Boolean instructions, with WGSL's rules where SPIR-V leaves a result open.

use super::case::{B, Case, I, Type, U, bits, each, test, whole};

/// A bit offset or count, which may reach past the word.
const FIELD: Type = U.among(&[0.0, 1.0, 5.0, 12.0, 20.0, 31.0, 32.0, 33.0, 4e9]).narrow();

fn signed(word: u32) -> i64 {
    (word as i32).into()
}

/// The positions of a bit field, cut off at the end of the word.
fn field(offset: u32, count: u32) -> std::ops::Range<u32> {
    offset.min(32)..offset.saturating_add(count).min(32)
}

fn extract(word: u32, offset: u32, count: u32) -> u32 {
    field(offset, count).rev().fold(0, |value, bit| value << 1 | word >> bit & 1)
}

fn extract_signed(word: u32, offset: u32, count: u32) -> u32 {
    let sign = field(offset, count).last().map_or(0, |bit| (word >> bit & 1).wrapping_neg());
    field(offset, count).rev().fold(sign, |value, bit| value << 1 | word >> bit & 1)
}

fn insert(word: u32, new: u32, offset: u32, count: u32) -> u32 {
    field(offset, count).fold(word, |word, bit| word & !(1 << bit) | (new >> (bit - offset) & 1) << bit)
}

fn highest(word: u32) -> u32 {
    word.checked_ilog2().unwrap_or(u32::MAX)
}

fn floored_remainder(a: i64, b: i64) -> u32 {
    if b == 0 { 0 } else { ((a % b + b) % b) as u32 }
}

/// The dot product of two words' bytes, each signed or not.
fn packed_dot([a, b]: [u32; 2], signs: [bool; 2]) -> i64 {
    let byte = |word: u32, k: u32, signed| {
        if signed { i64::from((word >> k) as i8) } else { (word >> k & 255).into() }
    };
    [0, 8, 16, 24].map(|k| byte(a, k, signs[0]) * byte(b, k, signs[1])).iter().sum()
}

fn saturate(sum: i64) -> u32 {
    sum.clamp(i32::MIN.into(), i32::MAX.into()) as u32
}

fn wrapping_dot(a: &[f64], b: &[f64]) -> u32 {
    a.iter().zip(b).map(|(&x, &y)| x as i128 * y as i128).sum::<i128>() as u32
}

fn pack(bytes: &[f64], low: f64, high: f64) -> Vec<f64> {
    vec![u32::from_le_bytes(std::array::from_fn(|k| bytes[k].clamp(low, high) as i64 as u8)).into()]
}

#[rustfmt::skip]
pub fn arithmetic() -> Vec<Case> {
    vec![
        bits("a + b | = | OpIAdd", [U, U], U, |[a, b]| a.wrapping_add(b)),
        bits("a - b | = | OpISub", [I, I], I, |[a, b]| a.wrapping_sub(b)),
        bits("a * b | = | OpIMul", [I, I], I, |[a, b]| a.wrapping_mul(b)),
        bits("-a | = | OpSNegate", [I], I, |[a]| a.wrapping_neg()),
        bits("a / b | = | OpUDiv", [U, U], U, |[a, b]| a.checked_div(b).unwrap_or(a)),
        bits("a / b | = | OpSDiv", [I, I], I,
            |[a, b]| signed(a).checked_div(signed(b)).map_or(a, |q| q as u32)),
        bits("a % b | = | OpUMod", [U, U], U, |[a, b]| a.checked_rem(b).unwrap_or(0)),
        bits("a % b | - | OpSRem", [I, I], I, |[a, b]| signed(a).checked_rem(signed(b)).unwrap_or(0) as u32),
        bits("- | a % b | OpSMod", [I, I], I, |[a, b]| floored_remainder(signed(a), signed(b))),
        bits("a / 7 | = | -", [I], I, |[a]| (signed(a) / 7) as u32),
        bits("a / 8 + a % 8 | - | -", [I], I, |[a]| (signed(a) / 8 + signed(a) % 8) as u32),
        bits("a / 16u + a % 16u * 3u + a / 10u | = | -", [U], U, |[a]| a / 16 + a % 16 * 3 + a / 10),
        bits("abs | = | SAbs", [I], I, |[a]| signed(a).unsigned_abs() as u32),
        bits("sign | = | SSign", [I], I, |[a]| signed(a).signum() as u32),
        each("min | = | UMin", [U, U], U, |[a, b]| a.min(b)),
        each("min | = | SMin", [I, I], I, |[a, b]| a.min(b)),
        each("max | = | UMax", [U, U], U, |[a, b]| a.max(b)),
        each("max | = | SMax", [I, I], I, |[a, b]| a.max(b)),
        each("clamp | = | UClamp", [U, U, U], U, |[x, low, high]| x.max(low).min(high)),
        each("clamp | = | SClamp", [I, I, I], I, |[x, low, high]| x.max(low).min(high)),
        bits("- | - | UMin", [I, I], I, |[a, b]| a.min(b)),
        bits("- | (uaddCarry(a, b, s), s) | OpIAddCarry %AA; OpCompositeExtract %t 1", [U, U], U,
            |[a, b]| a.overflowing_add(b).1.into()),
        bits("- | uaddCarry(a, b, s) | OpIAddCarry %AA; OpCompositeExtract %t 0", [U, U], U,
            |[a, b]| a.wrapping_add(b)),
        bits("- | (usubBorrow(a, b, s), s) | OpISubBorrow %AA; OpCompositeExtract %t 1", [U, U], U,
            |[a, b]| (a < b).into()),
        bits("- | usubBorrow(a, b, s) | OpISubBorrow %AA; OpCompositeExtract %t 0", [U, U], U,
            |[a, b]| a.wrapping_sub(b)),
        bits("- | (umulExtended(a, b, s, r), s) | OpUMulExtended %AA; OpCompositeExtract %t 1", [U, U], U,
            |[a, b]| ((u64::from(a) * u64::from(b)) >> 32) as u32),
        bits("- | - | OpUMulExtended %AA; OpCompositeExtract %t 0", [U, U], U, |[a, b]| a.wrapping_mul(b)),
        bits("- | (imulExtended(a, b, s, r), s) | OpSMulExtended %AA; OpCompositeExtract %t 1", [I, I], I,
            |[a, b]| ((signed(a) * signed(b)) >> 32) as u32),
        bits("- | - | OpSMulExtended %AA; OpCompositeExtract %t 0", [I, I], I, |[a, b]| a.wrapping_mul(b)),
        whole("dot | - | -", [U.vector(3); 2], U, |[a, b]| vec![wrapping_dot(a, b).into()]),
        whole("dot | - | -", [I.vector(4); 2], I, |[a, b]| vec![I.value(wrapping_dot(a, b))]),
    ]
}

#[rustfmt::skip]
pub fn bitwise() -> Vec<Case> {
    vec![
        bits("a & b | = | OpBitwiseAnd", [U, U], U, |[a, b]| a & b),
        bits("a|b | = | OpBitwiseOr", [I, I], I, |[a, b]| a | b),
        bits("a ^ b | = | OpBitwiseXor", [U, U], U, |[a, b]| a ^ b),
        bits("~a | = | OpNot", [I], I, |[a]| !a),
        bits("a << b | = | OpShiftLeftLogical", [I, U], I, |[a, b]| a << (b % 32)),
        bits("a >> b | = | OpShiftRightLogical", [U, U], U, |[a, b]| a >> (b % 32)),
        bits("a >> b | = | OpShiftRightArithmetic", [I, U], I, |[a, b]| (signed(a) >> (b % 32)) as u32),
        bits("- | - | OpShiftRightLogical", [I, I], I, |[a, b]| a >> (b % 32)),
        bits("reverseBits | bitfieldReverse | OpBitReverse", [U], U, |[a]| a.reverse_bits()),
        bits("countOneBits | bitCount | OpBitCount", [I], I, |[a]| a.count_ones()),
        bits("countLeadingZeros | - | -", [U], U, |[a]| a.leading_zeros()),
        bits("countLeadingZeros | - | -", [I], I, |[a]| a.leading_zeros()),
        bits("countTrailingZeros | - | -", [U], U, |[a]| a.trailing_zeros()),
        bits("firstTrailingBit | findLSB | FindILsb", [I], I, |[a]| highest(a & a.wrapping_neg())),
        bits("firstLeadingBit | $R(findMSB(a)) | FindUMsb", [U], U, |[a]| highest(a)),
        bits("firstLeadingBit | findMSB | FindSMsb", [I], I,
            |[a]| highest(if signed(a) < 0 { !a } else { a })),
        bits("extractBits | bitfieldExtract(a, int(b), int(c)) | OpBitFieldUExtract", [U, FIELD, FIELD], U,
            |[a, b, c]| extract(a, b, c)),
        bits("extractBits | bitfieldExtract(a, int(b), int(c)) | OpBitFieldSExtract", [I, FIELD, FIELD], I,
            |[a, b, c]| extract_signed(a, b, c)),
        bits("insertBits | bitfieldInsert(a, b, int(c), int(d)) | OpBitFieldInsert", [U, U, FIELD, FIELD], U,
            |[a, b, c, d]| insert(a, b, c, d)),
        bits("extractBits(a, 8u, 8u) | bitfieldExtract(a, 8, 8) | -", [I], I, |[a]| extract_signed(a, 8, 8)),
        bits("$R(a) | = | -", [I], U, |[a]| a),
    ]
}

#[rustfmt::skip]
pub fn packed() -> Vec<Case> {
    let bytes = I.steps(-300.0, 300.0, 1.0).vector(4);
    let dots = [
        bits("dot4U8Packed | - | OpUDot a b PackedVectorFormat4x8Bit", [U, U], U,
            |x| packed_dot(x, [false; 2]) as u32),
        bits("dot4I8Packed | - | OpSDot a b PackedVectorFormat4x8Bit", [U, U], I,
            |x| packed_dot(x, [true; 2]) as u32),
        bits("- | - | OpSUDot a b PackedVectorFormat4x8Bit", [U, U], I,
            |x| packed_dot(x, [true, false]) as u32),
        bits("- | - | OpUDotAccSat b c a PackedVectorFormat4x8Bit", [U, U, U], U,
            |[sum, a, b]| sum.saturating_add(packed_dot([a, b], [false; 2]) as u32)),
        bits("- | - | OpSDotAccSat b c a PackedVectorFormat4x8Bit", [I, U, U], I,
            |[sum, a, b]| saturate(signed(sum) + packed_dot([a, b], [true; 2]))),
        bits("- | - | OpSUDotAccSat b c a PackedVectorFormat4x8Bit", [I, U, U], I,
            |[sum, a, b]| saturate(signed(sum) + packed_dot([a, b], [true, false]))),
    ];
    let packing = [
        whole("pack4xI8 | - | -", [bytes], U, |[a]| pack(a, f64::MIN, f64::MAX)),
        whole("pack4xU8 | - | -", [U.vector(4)], U, |[a]| pack(a, f64::MIN, f64::MAX)),
        whole("pack4xI8Clamp | - | -", [bytes], U, |[a]| pack(a, -128.0, 127.0)),
        whole("pack4xU8Clamp | - | -", [U.vector(4)], U, |[a]| pack(a, 0.0, 255.0)),
        whole("unpack4xU8 | - | -", [U], U.vector(4),
            |[a]| (a[0] as u32).to_le_bytes().map(f64::from).into()),
        whole("unpack4xI8 | - | -", [U], I.vector(4),
            |[a]| (a[0] as u32).to_le_bytes().map(|x| (x as i8).into()).into()),
    ];
    dots.into_iter().map(Case::scalar_only).chain(packing).collect()
}

#[rustfmt::skip]
pub fn logic() -> Vec<Case> {
    vec![
        test("a == b | - | OpIEqual", [I, I], |[a, b]| a == b),
        test("a != b | - | OpINotEqual", [U, U], |[a, b]| a != b),
        test("a < b | - | OpULessThan", [U, U], |[a, b]| a < b),
        test("a <= b | - | OpULessThanEqual", [U, U], |[a, b]| a <= b),
        test("a > b | - | OpUGreaterThan", [U, U], |[a, b]| a > b),
        test("a >= b | - | OpUGreaterThanEqual", [U, U], |[a, b]| a >= b),
        test("a < b | - | OpSLessThan", [I, I], |[a, b]| a < b),
        test("a <= b | - | OpSLessThanEqual", [I, I], |[a, b]| a <= b),
        test("a > b | - | OpSGreaterThan", [I, I], |[a, b]| a > b),
        test("a >= b | - | OpSGreaterThanEqual", [I, I], |[a, b]| a >= b),
        bits("- | - | OpULessThan", [I, I], B, |[a, b]| (a < b).into()),
        test("a & b | - | OpLogicalAnd", [B, B], |[a, b]| a + b == 2.0),
        test("a|b | - | OpLogicalOr", [B, B], |[a, b]| a + b > 0.0),
        test("a == b | - | OpLogicalEqual", [B, B], |[a, b]| a == b),
        test("a != b | - | OpLogicalNotEqual", [B, B], |[a, b]| a != b),
        test("!a | - | OpLogicalNot", [B], |[a]| a == 0.0),
        test("(a && !b)||c | = | -", [B, B, B], |[a, b, c]| a > b || c == 1.0).scalar_only(),
        test("$R(a) | = | -", [I], |[a]| a != 0.0),
        each("$R(a) | = | -", [B], U, |[a]| a),
        each("select(c, b, a) | mix(c, b, a) | OpSelect", [B, I, I], I,
            |[a, b, c]| if a == 1.0 { b } else { c }),
        each("select(c, b, a) | a ? b : c | OpSelect", [B.narrow(), B, B], B,
            |[a, b, c]| if a == 1.0 { b } else { c }),
        whole("any | = | OpAny", [B.vector(3)], B, |[a]| vec![a.contains(&1.0).into()]),
        whole("all | = | OpAll", [B.vector(4)], B, |[a]| vec![(!a.contains(&0.0)).into()]),
        whole("- | a == b | -", [B.vector(2); 2], B, |[a, b]| vec![(a == b).into()]),
        whole("- | lessThan | -", [I.vector(2); 2], B.vector(2),
            |[a, b]| vec![(a[0] < b[0]).into(), (a[1] < b[1]).into()]),
    ]
}

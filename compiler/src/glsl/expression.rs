//! Each primitive as a GLSL expression, with what GLSL leaves undefined made to follow the IR.

use super::Printer;
use crate::ir::{Binary, Builtin, Def, Lanes, Op, Subgroup, Type, Unary, Value};

/// A function that is printed if it is used, after those that it calls.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Helper {
    Divisor,
    MulHigh,
    Dot,
    NotNan,
    HalfToSingle,
    SingleToHalf,
}

impl Helper {
    pub(super) fn definition(self) -> &'static str {
        match self {
            Self::Divisor => {
                "int divisor(uint a, uint b) { return b == 0u || a == 0x80000000u && b == 0xffffffffu ? 1 : int(b); }"
            }
            Self::MulHigh => {
                "uint mul_high(uint a, uint b) { uint high, low; umulExtended(a, b, high, low); return high; }"
            }
            Self::Dot => concat!(
                "uint dot_bytes(uint a, uint b, bool extend) {\n",
                "  uvec4 up = uvec4(24u, 16u, 8u, 0u), x = uvec4(a) << up, y = uvec4(b) << up;\n",
                "  uvec4 p = extend ? uvec4((ivec4(x) >> 24) * (ivec4(y) >> 24)) : (x >> 24u) * (y >> 24u);\n",
                "  return p.x + p.y + p.z + p.w;\n}"
            ),
            Self::NotNan => {
                "float not_nan(float x) { return (floatBitsToUint(x) & 0x7fffffffu) > 0x7f800000u ? 0.0 : x; }"
            }
            // The built-in conversions may flush subnormals, and round as they like.
            Self::HalfToSingle => concat!(
                "uint half_to_single(uint h) {\n",
                "  uint m = h & 0x7fffu, normal = (m << 13) + (m < 0x7c00u ? 0x38000000u : 0x70000000u);\n",
                "  return (h & 0x8000u) << 16 | (m < 0x400u ? floatBitsToUint(float(m) / 16777216.0) : normal);\n}"
            ),
            Self::SingleToHalf => concat!(
                "uint single_to_half(uint s) {\n",
                "  uint m = s & 0x7fffffffu, normal = min((m - 0x37fff001u + (m >> 13 & 1u)) >> 13, 0x7c00u);\n",
                "  uint tiny = uint(roundEven(uintBitsToFloat(min(m, 0x38800000u)) * 16777216.0));\n",
                "  return s >> 16 & 0x8000u | (m > 0x7f800000u ? 0x7e00u : m < 0x38800000u ? tiny : normal);\n}"
            ),
        }
    }
}

pub(super) fn literal(ty: Type, bits: u32) -> String {
    let number = f32::from_bits(bits);
    match ty {
        Type::Bool => (bits != 0).to_string(),
        Type::Word if bits > 0xffff => format!("{bits:#x}u"),
        Type::Word => format!("{bits}u"),
        // A driver reads decimals through a double. The double's own digits cannot round twice.
        Type::Float if bits == 0 || number.is_normal() => match format!("{number:?}") {
            short if short.parse().is_ok_and(|double: f64| double as f32 == number) => short,
            _ => format!("{:?}", f64::from(number)),
        },
        Type::Float => format!("uintBitsToFloat({bits:#x}u)"),
    }
}

fn combination(lanes: Lanes, op: Binary, value: &str) -> String {
    let scan = if lanes == Lanes::All { String::new() } else { format!("{lanes:?}") };
    let name = format!("{op:?}");
    match name.strip_prefix('S') {
        Some(name) => format!("uint(subgroup{scan}{name}(int({value})))"),
        None => format!("subgroup{scan}{}({value})", name.trim_start_matches(['U', 'F'])),
    }
}

impl Printer<'_> {
    pub(super) fn value(&self, value: Value) -> String {
        match self.kernel[value].def {
            Def::Const(bits) => literal(self.kernel[value].ty, bits),
            Def::Variable => format!("v{}", value.0),
            Def::Temporary => format!("t{}", value.0),
        }
    }

    /// The expression for an operation that touches no memory.
    pub(super) fn expression(&mut self, op: &Op) -> String {
        let axis = |name, axis: u8| format!("gl_{name}.{}", ["x", "y", "z"][usize::from(axis)]);
        match *op {
            Op::Copy(a) => self.value(a),
            Op::Unary(op, a) => self.unary(op, a),
            Op::Binary(op, a, b) => self.binary(op, a, b),
            Op::Select(c, a, b) => format!("{} ? {} : {}", self.value(c), self.value(a), self.value(b)),
            Op::MulAdd(a, b, c) => format!("{} * {} + {}", self.value(a), self.value(b), self.value(c)),
            Op::Builtin(Builtin::LocalIndex) => "gl_LocalInvocationIndex".into(),
            Op::Builtin(Builtin::LocalId(n)) => axis("LocalInvocationID", n),
            Op::Builtin(Builtin::GlobalId(n)) => axis("GlobalInvocationID", n),
            Op::Builtin(Builtin::GroupId(n)) => axis("WorkGroupID", n),
            Op::Builtin(Builtin::GroupCount(n)) => axis("NumWorkGroups", n),
            Op::Builtin(Builtin::SubgroupSize) => "gl_SubgroupSize".into(),
            Op::Builtin(Builtin::SubgroupLane) => "gl_SubgroupInvocationID".into(),
            Op::Builtin(Builtin::SubgroupId) => "gl_SubgroupID".into(),
            Op::Builtin(Builtin::SubgroupCount) => "gl_NumSubgroups".into(),
            Op::Subgroup(Subgroup::Ballot(word, vote)) => {
                format!("subgroupBallot({})[{word}]", self.value(vote))
            }
            Op::Subgroup(Subgroup::Shuffle(a, lane)) => {
                format!("subgroupShuffle({}, {})", self.value(a), self.value(lane))
            }
            Op::Subgroup(Subgroup::Combine(lanes, op, a)) => combination(lanes, op, &self.value(a)),
            Op::Size(memory) => self.size(memory),
            Op::Recode(..) | Op::Load(_) | Op::Atomic(..) => unreachable!("{op:?} is no float expression"),
        }
    }

    fn using(&mut self, helper: Helper, expression: String) -> String {
        self.helpers.insert(helper);
        expression
    }

    fn unary(&mut self, op: Unary, operand: Value) -> String {
        use Unary::*;
        let x = self.value(operand);
        let function = match op {
            Not if self.kernel[operand].ty == Type::Bool => return format!("!{x}"),
            Not => return format!("~{x}"),
            LeadingZeros => return format!("uint(31 - findMSB({x}))"),
            CountOnes => return format!("uint(bitCount({x}))"),
            HalfToSingle => return self.using(Helper::HalfToSingle, format!("half_to_single({x})")),
            SingleToHalf => return self.using(Helper::SingleToHalf, format!("single_to_half({x})")),
            FloatToSigned => {
                return self.using(
                    Helper::NotNan,
                    format!("uint(int(clamp(not_nan({x}), -2147483648.0, 2147483520.0)))"),
                );
            }
            FloatToUnsigned => {
                return self.using(Helper::NotNan, format!("uint(clamp(not_nan({x}), 0.0, 4294967040.0))"));
            }
            SignedToFloat => return format!("float(int({x}))"),
            // Drivers divide exponentials, which overflow long after the result has reached 1.
            Tanh => return format!("tanh(clamp({x}, -10.0, 10.0))"),
            // Mesa's own are coarser than WGSL allows.
            Asin => return format!("atan({x}, sqrt((1.0 - {x}) * (1.0 + {x})))"),
            Acos => return format!("atan(sqrt((1.0 - {x}) * (1.0 + {x})), {x})"),
            FNeg => "-",
            ReverseBits => "bitfieldReverse",
            ToBits => "floatBitsToUint",
            FromBits => "uintBitsToFloat",
            UnsignedToFloat => "float",
            FAbs => "abs",
            Floor => "floor",
            Ceil => "ceil",
            Trunc => "trunc",
            RoundEven => "roundEven",
            Sqrt => "sqrt",
            InverseSqrt => "inversesqrt",
            Exp => "exp",
            Exp2 => "exp2",
            Log => "log",
            Log2 => "log2",
            Sin => "sin",
            Cos => "cos",
            Tan => "tan",
            Atan => "atan",
            Sinh => "sinh",
            Cosh => "cosh",
            Asinh => "asinh",
            Acosh => "acosh",
            Atanh => "atanh",
        };
        format!("{function}({x})")
    }

    fn binary(&mut self, op: Binary, left: Value, right: Value) -> String {
        use Binary::*;
        let (a, b, constant) = (self.value(left), self.value(right), self.kernel.constant(right));
        let logical = self.kernel[left].ty == Type::Bool;
        let count = constant.map_or_else(|| format!("({b} & 31u)"), |count| format!("{}u", count % 32));
        let divisor = if constant.is_some_and(|c| c != 0) { b.clone() } else { format!("max({b}, 1u)") };
        let operator = match op {
            Add | FAdd => "+",
            Sub | FSub => "-",
            Mul | FMul => "*",
            FDiv => "/",
            And if logical => "&&",
            Or if logical => "||",
            Xor if logical => "!=",
            And => "&",
            Or => "|",
            Xor => "^",
            Eq | FEq => "==",
            Ne | FNe => "!=",
            ULt | FLt => "<",
            ULe | FLe => "<=",
            SLt => return format!("int({a}) < int({b})"),
            SLe => return format!("int({a}) <= int({b})"),
            UDiv => return format!("{a} / {divisor}"),
            URem => return format!("{a} % {divisor}"),
            SDiv => return self.using(Helper::Divisor, format!("uint(int({a}) / divisor({a}, {b}))")),
            // `%` is undefined for negative operands.
            SRem => {
                let divisor = self.using(Helper::Divisor, format!("divisor({a}, {b})"));
                return format!("{a} - uint(int({a}) / {divisor} * {divisor})");
            }
            Shl => return format!("{a} << {count}"),
            UShr => return format!("{a} >> {count}"),
            SShr => return format!("uint(int({a}) >> {count})"),
            UMin | FMin => return format!("min({a}, {b})"),
            UMax | FMax => return format!("max({a}, {b})"),
            SMin => return format!("uint(min(int({a}), int({b})))"),
            SMax => return format!("uint(max(int({a}), int({b})))"),
            UMulHigh => return self.using(Helper::MulHigh, format!("mul_high({a}, {b})")),
            UDot4 | SDot4 => return self.using(Helper::Dot, format!("dot_bytes({a}, {b}, {})", op == SDot4)),
            FRem => return format!("{a} - {b} * trunc({a} / {b})"),
            Pow => return format!("pow({a}, {b})"),
            Atan2 => return format!("atan({a}, {b})"),
            Hypot => return format!("length(vec2({a}, {b}))"),
        };
        format!("{a} {operator} {b}")
    }
}

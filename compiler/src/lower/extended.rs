//! The GLSL.std.450 instructions.
//!
//! In fixed point a formula must not pass through a value much larger or smaller than its result, nor use a
//! constant of 128 or more, which the narrowest format cannot hold.

use rspirv::dr::Instruction;
use rspirv::spirv::GlslStd450Op as Glsl;

use super::values::Sign::{Signed, Unsigned};
use super::values::misfit;
use super::{Lowering, unsupported};
use crate::error::Result;
use crate::ir::Binary::{self, *};
use crate::ir::{Builder, Unary, Value};
use crate::spirv::InstructionExt;

/// Radians are divided by this, since its inverse has few significant bits in fixed point.
const DEGREES: f32 = (180.0 / std::f64::consts::PI) as f32;

fn primitive(op: Glsl) -> Option<Unary> {
    Some(match op {
        Glsl::Round | Glsl::RoundEven => Unary::RoundEven,
        Glsl::Trunc => Unary::Trunc,
        Glsl::FAbs => Unary::FAbs,
        Glsl::Floor => Unary::Floor,
        Glsl::Ceil => Unary::Ceil,
        Glsl::Sin => Unary::Sin,
        Glsl::Cos => Unary::Cos,
        Glsl::Tan => Unary::Tan,
        Glsl::Asin => Unary::Asin,
        Glsl::Acos => Unary::Acos,
        Glsl::Atan => Unary::Atan,
        Glsl::Sinh => Unary::Sinh,
        Glsl::Cosh => Unary::Cosh,
        Glsl::Tanh => Unary::Tanh,
        Glsl::Asinh => Unary::Asinh,
        Glsl::Acosh => Unary::Acosh,
        Glsl::Atanh => Unary::Atanh,
        Glsl::Exp => Unary::Exp,
        Glsl::Log => Unary::Log,
        Glsl::Exp2 => Unary::Exp2,
        Glsl::Log2 => Unary::Log2,
        Glsl::Sqrt => Unary::Sqrt,
        Glsl::InverseSqrt => Unary::InverseSqrt,
        _ => return None,
    })
}

impl Lowering<'_> {
    pub(super) fn extended(&mut self, i: &Instruction) -> Result<()> {
        let op = i.glsl().ok_or_else(misfit)?;
        if let Some(op) = primitive(op) {
            return self.map(i, Unsigned, |b, [x]| b.unary(op, x));
        }
        let mut plain = |op, sign| self.map(i, sign, |b, [x, y]| b.binary(op, x, y));
        match op {
            Glsl::Atan2 => plain(Atan2, Unsigned),
            Glsl::Pow => plain(Pow, Unsigned),
            Glsl::FMin => plain(FMin, Unsigned),
            Glsl::FMax => plain(FMax, Unsigned),
            Glsl::UMin => plain(UMin, Unsigned),
            Glsl::UMax => plain(UMax, Unsigned),
            Glsl::SMin => plain(SMin, Signed),
            Glsl::SMax => plain(SMax, Signed),
            Glsl::NMin => self.map(i, Unsigned, |b, [x, y]| b.ignoring_nan(FMin, x, y)),
            Glsl::NMax => self.map(i, Unsigned, |b, [x, y]| b.ignoring_nan(FMax, x, y)),
            Glsl::FClamp => self.map(i, Unsigned, |b, values| b.clamp(FMax, FMin, values)),
            Glsl::UClamp => self.map(i, Unsigned, |b, values| b.clamp(UMax, UMin, values)),
            Glsl::SClamp => self.map(i, Signed, |b, values| b.clamp(SMax, SMin, values)),
            Glsl::NClamp => self.map(i, Unsigned, |b, [x, low, high]| {
                let raised = b.ignoring_nan(FMax, x, low);
                b.ignoring_nan(FMin, raised, high)
            }),
            Glsl::SAbs => self.map(i, Signed, |b, [x]| b.magnitude(x)),
            Glsl::SSign => self.map(i, Signed, |b, [x]| b.clamp_signed(x, -1, 1)),
            Glsl::FSign => self.map(i, Unsigned, |b, [x]| b.sign(x)),
            Glsl::Fract => self.map(i, Unsigned, |b, [x]| {
                let whole = b.unary(Unary::Floor, x);
                b.binary(FSub, x, whole)
            }),
            Glsl::Radians => self.map(i, Unsigned, |b, [x]| b.with_float(FDiv, x, DEGREES)),
            Glsl::Degrees => self.map(i, Unsigned, |b, [x]| b.with_float(FMul, x, DEGREES)),
            Glsl::Fma => self.map(i, Unsigned, |b, [x, y, z]| {
                let product = b.binary(FMul, x, y);
                b.binary(FAdd, product, z)
            }),
            Glsl::FMix => self.map(i, Unsigned, |b, [x, y, share]| {
                let one = b.float(1.0);
                let rest = b.binary(FSub, one, share);
                b.dot(&[x, y], &[rest, share])
            }),
            Glsl::Step => self.map(i, Unsigned, |b, [edge, x]| {
                let (below, zero, one) = (b.binary(FLt, x, edge), b.float(0.0), b.float(1.0));
                b.select(below, zero, one)
            }),
            Glsl::SmoothStep => self.map(i, Unsigned, Builder::smooth_step),
            Glsl::Ldexp if self.is_wide(i.arg(3)) => self.wide(i),
            Glsl::Ldexp => self.map(i, Signed, |b, [x, exponent]| b.scale_by_power(x, exponent)),
            Glsl::FindUMsb => self.map(i, Unsigned, |b, [x]| b.highest_one(x)),
            Glsl::FindSMsb => self.map(i, Signed, |b, [x]| {
                let sign = b.with_word(SShr, x, 31);
                let unlike_sign = b.binary(Xor, x, sign);
                b.highest_one(unlike_sign)
            }),
            Glsl::FindILsb => self.map(i, Unsigned, |b, [x]| {
                let negated = b.negate(x);
                let lowest = b.binary(And, x, negated);
                b.highest_one(lowest)
            }),
            Glsl::Modf | Glsl::ModfStruct | Glsl::Frexp | Glsl::FrexpStruct => self.split(i, op),
            _ => {
                let results = self.whole_operands(i, op)?;
                self.define_numbers(i, &results)
            }
        }
    }

    /// The instructions with two results, the second in a struct or through a pointer.
    fn split(&mut self, instruction: &Instruction, op: Glsl) -> Result<()> {
        let xs = self.numbers(instruction.arg(2), Unsigned)?;
        let parts = |x| match op {
            Glsl::Frexp | Glsl::FrexpStruct => self.b.fraction_and_exponent(x),
            _ => {
                let whole = self.b.unary(Unary::Trunc, x);
                (self.b.binary(FSub, x, whole), whole)
            }
        };
        let (first, mut second): (Vec<_>, Vec<_>) = xs.into_iter().map(parts).unzip();
        let index = &self.shader.index;
        let second_type =
            index.pointee(instruction.arg(3)).map(|(_, ty)| ty).or(index.part(instruction.ty(), 1));
        if second_type.is_some_and(|ty| self.types.count(ty) as usize > second.len()) {
            second = second.into_iter().flat_map(|exponent| self.b.extend(exponent, Signed)).collect();
        }
        if matches!(op, Glsl::ModfStruct | Glsl::FrexpStruct) {
            return self.define_numbers(instruction, &[first, second].concat());
        }
        let (_, ty) = self.shader.index.pointee(instruction.arg(3)).ok_or_else(misfit)?;
        let (pointer, second) = (self.pointer(instruction.arg(3))?, self.narrow(ty, &second)?);
        self.store(&pointer, &second)?;
        self.define_numbers(instruction, &first)
    }

    /// The results of instructions that do not work component by component.
    fn whole_operands(&mut self, instruction: &Instruction, op: Glsl) -> Result<Vec<Value>> {
        let operands = instruction.args().skip(1).map(|id| self.numbers(id, Unsigned));
        let operands = operands.collect::<Result<Vec<_>>>()?;
        let (size, b) = (self.columns(instruction.arg(2)), &mut self.b);
        Ok(match (op, &operands[..]) {
            (Glsl::Length, [x]) => vec![b.length(x)],
            (Glsl::Distance, [x, y]) => {
                let difference: Vec<_> = x.iter().zip(y).map(|(&x, &y)| b.binary(FSub, x, y)).collect();
                vec![b.length(&difference)]
            }
            (Glsl::Normalize, [x]) => b.normalize(x),
            (Glsl::Cross, [x, y]) => {
                [(1, 2), (2, 0), (0, 1)].map(|(p, q)| b.determinant(&[x[p], x[q], y[p], y[q]], 2)).into()
            }
            (Glsl::FaceForward, [normal, incident, reference]) => {
                let facing = b.dot(reference, incident);
                let keep = b.with_float(FLt, facing, 0.0);
                let turn = |&n| {
                    let turned = b.unary(Unary::FNeg, n);
                    b.select(keep, n, turned)
                };
                normal.iter().map(turn).collect()
            }
            (Glsl::Reflect, [incident, normal]) => {
                let cosine = b.dot(normal, incident);
                let twice = b.binary(FAdd, cosine, cosine);
                b.minus_scaled(incident, twice, normal)
            }
            (Glsl::Refract, [incident, normal, ratio]) => b.refract(incident, normal, ratio[0]),
            (Glsl::Determinant, [matrix]) if size > 1 => vec![b.determinant(matrix, size)],
            (Glsl::MatrixInverse, [matrix]) if size > 1 => b.inverse(matrix, size),
            (Glsl::PackUnorm4x8, [x]) => vec![b.pack(x, 8, Unsigned)],
            (Glsl::PackSnorm4x8, [x]) => vec![b.pack(x, 8, Signed)],
            (Glsl::PackUnorm2x16, [x]) => vec![b.pack(x, 16, Unsigned)],
            (Glsl::PackSnorm2x16, [x]) => vec![b.pack(x, 16, Signed)],
            (Glsl::UnpackUnorm4x8, [x]) => b.unpack(x[0], 8, Unsigned),
            (Glsl::UnpackSnorm4x8, [x]) => b.unpack(x[0], 8, Signed),
            (Glsl::UnpackUnorm2x16, [x]) => b.unpack(x[0], 16, Unsigned),
            (Glsl::UnpackSnorm2x16, [x]) => b.unpack(x[0], 16, Signed),
            (Glsl::PackHalf2x16, [x]) => {
                let halves: Vec<_> = x.iter().map(|&x| b.float_to_half(x)).collect();
                vec![b.join(&halves, 16)]
            }
            (Glsl::UnpackHalf2x16, [x]) => {
                [x[0], b.with_word(UShr, x[0], 16)].map(|half| b.half_to_float(half)).into()
            }
            _ => return Err(unsupported(format!("the GLSL.std.450 instruction {op:?}"))),
        })
    }
}

impl Builder {
    pub(super) fn clamp(&mut self, max: Binary, min: Binary, [x, low, high]: [Value; 3]) -> Value {
        let raised = self.binary(max, x, low);
        self.binary(min, raised, high)
    }

    pub(super) fn magnitude(&mut self, x: Value) -> Value {
        let negated = self.negate(x);
        self.binary(SMax, x, negated)
    }

    pub(super) fn ignoring_nan(&mut self, op: Binary, x: Value, y: Value) -> Value {
        let (result, x_is_nan, y_is_nan) = (self.binary(op, x, y), self.is_nan(x), self.is_nan(y));
        let result = self.select(y_is_nan, x, result);
        self.select(x_is_nan, y, result)
    }

    fn sign(&mut self, x: Value) -> Value {
        let [minus, zero, plus] = [-1.0, 0.0, 1.0].map(|number| self.float(number));
        let (negative, positive) = (self.binary(FLt, x, zero), self.binary(FLt, zero, x));
        let rest = self.select(negative, minus, zero);
        self.select(positive, plus, rest)
    }

    /// The position of the highest set bit; -1 if there is none.
    pub(super) fn highest_one(&mut self, x: Value) -> Value {
        let (top, zeros) = (self.word(31), self.unary(Unary::LeadingZeros, x));
        self.binary(Sub, top, zeros)
    }

    fn smooth_step(&mut self, [low, high, x]: [Value; 3]) -> Value {
        let [zero, one, three] = [0.0, 1.0, 3.0].map(|number| self.float(number));
        let (gone, span) = (self.binary(FSub, x, low), self.binary(FSub, high, low));
        let share = self.binary(FDiv, gone, span);
        let t = self.clamp(FMax, FMin, [share, zero, one]);
        let twice = self.binary(FAdd, t, t);
        let slope = self.binary(FSub, three, twice);
        self.reduce(FMul, &[slope, t, t])
    }

    fn length(&mut self, x: &[Value]) -> Value {
        match x {
            &[only] => self.unary(Unary::FAbs, only),
            _ if self.is_fixed() => self.reduce(Hypot, x),
            _ => {
                let square = self.dot(x, x);
                self.unary(Unary::Sqrt, square)
            }
        }
    }

    fn normalize(&mut self, x: &[Value]) -> Vec<Value> {
        let mut x = x.to_vec();
        if self.is_fixed() {
            // The length of a short vector has few significant bits, and that of a long one saturates.
            let magnitudes: Vec<_> = x.iter().map(|&x| self.unary(Unary::FAbs, x)).collect();
            let largest = self.reduce(FMax, &magnitudes);
            x = x.iter().map(|&x| self.binary(FDiv, x, largest)).collect();
        }
        let length = self.length(&x);
        x.iter().map(|&x| self.binary(FDiv, x, length)).collect()
    }

    /// `x - factor × y`.
    fn minus_scaled(&mut self, x: &[Value], factor: Value, y: &[Value]) -> Vec<Value> {
        let component = |(&x, &y)| {
            let scaled = self.binary(FMul, factor, y);
            self.binary(FSub, x, scaled)
        };
        x.iter().zip(y).map(component).collect()
    }

    fn refract(&mut self, incident: &[Value], normal: &[Value], ratio: Value) -> Vec<Value> {
        let (zero, one, cosine) = (self.float(0.0), self.float(1.0), self.dot(normal, incident));
        let sine_squared = self.minus_scaled(&[one], cosine, &[cosine]);
        let ratio_squared = self.binary(FMul, ratio, ratio);
        let k = self.minus_scaled(&[one], ratio_squared, &sine_squared)[0];
        let (reflected, k) = (self.binary(FLt, k, zero), self.binary(FMax, k, zero));
        let (along, root) = (self.binary(FMul, ratio, cosine), self.unary(Unary::Sqrt, k));
        let factor = self.binary(FAdd, along, root);
        let scaled: Vec<_> = incident.iter().map(|&x| self.binary(FMul, ratio, x)).collect();
        self.minus_scaled(&scaled, factor, normal)
            .into_iter()
            .map(|x| self.select(reflected, zero, x))
            .collect()
    }

    /// The determinant of a square matrix without one column and one row.
    fn minor(&mut self, matrix: &[Value], size: usize, column: usize, row: usize) -> Value {
        let kept = (0..matrix.len()).filter(|n| n / size != column && n % size != row);
        self.determinant(&kept.map(|n| matrix[n]).collect::<Vec<_>>(), size - 1)
    }

    fn determinant(&mut self, matrix: &[Value], size: usize) -> Value {
        if size == 1 {
            return matrix[0];
        }
        let term = |b: &mut Self, row| {
            let minor = b.minor(matrix, size, 0, row);
            b.binary(FMul, matrix[row], minor)
        };
        (1..size).fold(term(self, 0), |sum, row| {
            let term = term(self, row);
            self.binary(if row % 2 == 0 { FAdd } else { FSub }, sum, term)
        })
    }

    fn inverse(&mut self, matrix: &[Value], size: usize) -> Vec<Value> {
        let determinant = self.determinant(matrix, size);
        let divisors = [determinant, self.unary(Unary::FNeg, determinant)];
        let element = |n| {
            let (column, row) = (n / size, n % size);
            let minor = self.minor(matrix, size, row, column);
            self.binary(FDiv, minor, divisors[(column + row) % 2])
        };
        (0..matrix.len()).map(element).collect()
    }
}

//! The `@const` built-in functions of bits: fields, packing and `bitcast`.

use half::f16;

use super::evaluator::Evaluator;
use super::value::{Kind, Numeric, Shape};
use crate::value::{Number, Scalar};

impl Evaluator {
    pub(super) fn of_bits(&mut self, name: &str, arguments: &[&Numeric]) -> Option<Numeric> {
        let has_field = matches!(name, "extractBits" | "insertBits");
        let (values, field) =
            arguments.split_at(arguments.len().checked_sub(if has_field { 2 } else { 0 })?);
        let kind =
            Kind::common(values.iter().map(|value| value.kind)).filter(|kind| kind.is_int())?.concrete();
        let (shape, bits) = (values[0].shape, kind.scalar.bits());
        let values: Vec<Numeric> = values
            .iter()
            .map(|value| (value.shape == shape).then(|| self.cast(value, kind)))
            .collect::<Option<_>>()?;
        let (mut offset, mut count) = (0, 0);
        if let [first, second] = field {
            (offset, count) = (self.word(first)?, self.word(second)?);
        }
        if u64::from(offset) + u64::from(count) > bits.into() {
            self.fail(format!("{count} bits from bit {offset} pass the top of {kind}"));
            (offset, count) = (0, 0);
        }
        let component = |n: usize| {
            let x = values[0].at(n).int();
            let (word, mask) = (x & ones(bits), ones(count) << offset);
            Some(Number::Int(match (name, &values[1..]) {
                ("countLeadingZeros", []) => (word.leading_zeros() - (i128::BITS - bits)).into(),
                ("countOneBits", []) => word.count_ones().into(),
                ("countTrailingZeros", []) => word.trailing_zeros().min(bits).into(),
                ("firstLeadingBit", []) => x.max(!x).checked_ilog2().map_or(-1, i128::from),
                ("firstTrailingBit", []) => {
                    if word == 0 {
                        -1
                    } else {
                        word.trailing_zeros().into()
                    }
                }
                ("reverseBits", []) => word.reverse_bits() >> (i128::BITS - bits),
                ("extractBits", []) if count == 0 => 0,
                ("extractBits", []) => {
                    Scalar::Int { bits: count, signed: kind.is_signed() }.wrap(x >> offset)
                }
                ("insertBits", [new]) => x & !mask | new.at(n).int() << offset & mask,
                _ => return None,
            }))
        };
        let numbers = (0..shape.len()).map(component).collect::<Option<_>>()?;
        Some(self.result(kind, shape, numbers))
    }

    /// An argument that must be one `u32`.
    fn word(&mut self, argument: &Numeric) -> Option<u32> {
        self.coerce(argument, Kind::U32)
            .filter(|word| word.shape == Shape::Scalar)
            .map(|word| word.at(0).int() as u32)
    }

    pub(super) fn packing(&mut self, name: &str, arguments: &[&Numeric]) -> Option<Numeric> {
        match arguments {
            [word] if name.starts_with("unpack") => {
                let (format, word) =
                    (Format::named(&name[6..]).filter(|format| !format.clamps)?, self.word(word)?);
                Some(self.result(format.kind, Shape::Vector(format.len()), format.unpack(word)))
            }
            [vector] => {
                let format = Format::named(name.strip_prefix("pack")?)?;
                let vector =
                    self.coerce(vector, format.kind).filter(|v| v.shape == Shape::Vector(format.len()))?;
                let fields = vector.numbers.iter().map(|&number| self.pack(format, number));
                Some(Numeric::scalar(Kind::U32, Number::Int(join(fields, format.field.bits()))))
            }
            [a, b] => {
                let bytes = name.strip_prefix("dot4")?.strip_suffix("Packed")?;
                let format = Format::named(&format!("4x{bytes}")).filter(|f| f.kind.is_int() && !f.clamps)?;
                let (a, b) = (format.unpack(self.word(a)?), format.unpack(self.word(b)?));
                let sum = a.iter().zip(b).map(|(a, b)| a.int() * b.int()).sum();
                Some(Numeric::scalar(format.kind, Number::Int(sum)))
            }
            _ => None,
        }
    }

    fn pack(&mut self, format: Format, number: Number) -> i128 {
        let (min, max) = format.field.range().into_inner();
        match (format.field, number) {
            (Scalar::Float { .. }, _) => to_bits(self.fit(Kind::F16, number), format.field),
            (_, Number::Float(x)) => {
                (0.5 + max as f32 * (x as f32).clamp(min.signum() as f32, 1.0)).floor() as i128
            }
            (_, Number::Int(x)) if format.clamps => x.clamp(min, max),
            (_, Number::Int(x)) => x,
        }
    }

    pub(super) fn bitcast(&mut self, value: &Numeric, kind: Kind, shape: Shape) -> Option<Numeric> {
        let is_large = |number: &Number| value.kind == Kind::ABSTRACT_INT && number.int() > i32::MAX.into();
        let usual = if value.numbers.iter().any(is_large) { Kind::U32 } else { value.kind.concrete() };
        let size = |kind: Kind, shape: Shape| {
            (kind != Kind::BOOL && !shape.is_matrix()).then(|| kind.scalar.bits() as usize * shape.len())
        };
        let wanted = size(kind, shape)?;
        // An abstract argument becomes whichever type has the right size.
        let suits = |&from: &Kind| value.kind.converts_to(from) && size(from, value.shape) == Some(wanted);
        let from = [usual, Kind::F16].into_iter().find(suits)?;
        // Every type is a whole number of these.
        const HALF_WORD: u32 = 16;
        let halves: Vec<i128> = (self.cast(value, from).numbers.into_iter())
            .map(|number| to_bits(number, from.scalar))
            .flat_map(|bits| (0..from.scalar.bits() / HALF_WORD).map(move |n| bits >> (n * HALF_WORD)))
            .collect();
        let words = halves.chunks((kind.scalar.bits() / HALF_WORD) as usize);
        let numbers =
            words.map(|word| from_bits(join(word.iter().copied(), HALF_WORD), kind.scalar)).collect();
        Some(self.result(kind, shape, numbers))
    }
}

/// How a vector is packed into a word.
#[derive(Clone, Copy)]
struct Format {
    /// Of the vector's components.
    kind: Kind,
    /// What each becomes. An integer that holds a float is normalised.
    field: Scalar,
    clamps: bool,
}

impl Format {
    /// By what follows `pack` in a function's name.
    fn named(name: &str) -> Option<Self> {
        let int = |bits, signed| Scalar::Int { bits, signed };
        let (kind, field) = match name {
            "4x8snorm" => (Kind::F32, int(8, true)),
            "4x8unorm" => (Kind::F32, int(8, false)),
            "2x16snorm" => (Kind::F32, int(16, true)),
            "2x16unorm" => (Kind::F32, int(16, false)),
            "2x16float" => (Kind::F32, Kind::F16.scalar),
            "4xI8" | "4xI8Clamp" => (Kind::I32, int(8, true)),
            "4xU8" | "4xU8Clamp" => (Kind::U32, int(8, false)),
            _ => return None,
        };
        Some(Self { kind, field, clamps: name.ends_with("Clamp") })
    }

    fn len(self) -> usize {
        (u32::BITS / self.field.bits()) as usize
    }

    fn unpack(self, word: u32) -> Vec<Number> {
        let field = |n: usize| match from_bits((word >> (n as u32 * self.field.bits())).into(), self.field) {
            Number::Int(x) if self.kind.is_float() => {
                Number::Float((x as f64 / *self.field.range().end() as f64).max(-1.0))
            }
            number => number,
        };
        (0..self.len()).map(field).collect()
    }
}

fn ones(count: u32) -> i128 {
    (1 << count) - 1
}

/// Sets the low `bits` of each field side by side, the first lowest.
fn join(fields: impl Iterator<Item = i128>, bits: u32) -> i128 {
    fields.zip(0..).map(|(field, n)| (field & ones(bits)) << (n * bits)).sum()
}

fn to_bits(number: Number, scalar: Scalar) -> i128 {
    match (number, scalar.bits()) {
        (Number::Int(x), _) => x,
        (Number::Float(x), 16) => f16::from_f64(x).to_bits().into(),
        (Number::Float(x), 32) => (x as f32).to_bits().into(),
        (Number::Float(x), _) => x.to_bits().into(),
    }
}

/// Reads the low bits of `bits`.
fn from_bits(bits: i128, scalar: Scalar) -> Number {
    match scalar {
        Scalar::Float { bits: 16 } => Number::Float(f16::from_bits(bits as u16).to_f64()),
        Scalar::Float { bits: 32 } => Number::Float(f32::from_bits(bits as u32).into()),
        Scalar::Float { .. } => Number::Float(f64::from_bits(bits as u64)),
        _ => Number::Int(scalar.wrap(bits)),
    }
}

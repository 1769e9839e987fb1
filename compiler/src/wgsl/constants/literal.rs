//! Reads literals and the names of types, and writes values back as WGSL.

use rustc_hash::FxHashMap;

use super::value::{Kind, Numeric, Shape, Split, Type, Value};
use crate::limits;
use crate::value::{Number, Scalar};

/// The suffixes of literals. Those with an `l` are naga's, for 64 bits.
const SUFFIXES: [(&str, Kind); 7] = [
    ("li", Kind::int(64, true)),
    ("lu", Kind::int(64, false)),
    ("lf", Kind::float(64)),
    ("i", Kind::I32),
    ("u", Kind::U32),
    ("f", Kind::F32),
    ("h", Kind::F16),
];

/// The number that a token spells, which may be too large for its kind.
pub(super) fn read(token: &str) -> Option<(Kind, Number)> {
    if let Ok(truth) = token.parse::<bool>() {
        return Some((Kind::BOOL, truth.into()));
    }
    let hex = token.strip_prefix("0x").or(token.strip_prefix("0X"));
    let text = hex.unwrap_or(token);
    let has_exponent = text.contains(if hex.is_some() { ['p', 'P'] } else { ['e', 'E'] });
    // In hexadecimal, `f` is a digit until the exponent starts.
    let allowed = SUFFIXES.into_iter().filter(|(_, kind)| hex.is_none() || has_exponent || kind.is_int());
    let plain = if has_exponent || text.contains('.') { Kind::ABSTRACT_FLOAT } else { Kind::ABSTRACT_INT };
    let (digits, kind) =
        allowed.chain([("", plain)]).find_map(|(suffix, kind)| Some((text.strip_suffix(suffix)?, kind)))?;
    let has_leading_zero = hex.is_none() && plain.is_int() && digits.len() > 1 && digits.starts_with('0');
    if has_leading_zero || !token.starts_with(|c: char| c == '.' || c.is_ascii_digit()) {
        return None;
    }
    let number = match hex {
        _ if kind.is_int() => {
            Number::Int(i128::from_str_radix(digits, if hex.is_some() { 16 } else { 10 }).ok()?)
        }
        Some(_) => Number::Float(read_hex_float(digits)?),
        None if kind == Kind::F32 => Number::Float(digits.parse::<f32>().ok()?.into()),
        None => Number::Float(digits.parse().ok()?),
    };
    Some((kind, number))
}

fn read_hex_float(text: &str) -> Option<f64> {
    let (digits, exponent) = text.split_once(['p', 'P']).unwrap_or((text, "0"));
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let mantissa = u128::from_str_radix(&format!("{whole}{fraction}"), 16).ok()?;
    let exponent = exponent.parse::<i32>().ok()?.checked_sub(4 * i32::try_from(fraction.len()).ok()?)?;
    Some(libm::ldexp(mantissa as f64, exponent))
}

/// The shape that `vec3` or `mat2x4` names.
pub(super) fn shape_named(name: &str) -> Option<Shape> {
    let size = |digit: &u8| (b'2'..=b'4').contains(digit).then(|| usize::from(digit - b'0'));
    match name.as_bytes() {
        [b'v', b'e', b'c', len] => Some(Shape::Vector(size(len)?)),
        [b'm', b'a', b't', columns, b'x', rows] => {
            Some(Shape::Matrix { columns: size(columns)?, rows: size(rows)? })
        }
        _ => None,
    }
}

/// The type that `f32`, `vec3u` or another predeclared name stands for.
pub(super) fn type_named(name: &str) -> Option<Type> {
    let scalar = match name.split_at_checked(1)? {
        ("b", "ool") => Kind::BOOL,
        (letter @ ("i" | "u"), bits @ ("16" | "32" | "64")) => Kind::int(bits.parse().ok()?, letter == "i"),
        ("f", bits @ ("16" | "32" | "64")) => Kind::float(bits.parse().ok()?),
        _ => {
            let (shape, suffix) = name.split_at_checked(name.len() - 1)?;
            let (_, kind) = SUFFIXES.into_iter().find(|&(other, _)| other == suffix)?;
            return shape_named(shape)
                .filter(|shape| kind.is_float() || !shape.is_matrix())
                .map(|shape| Type::Numeric(kind, shape));
        }
    };
    Some(Type::Numeric(scalar, Shape::Scalar))
}

/// Writes values in the only form that naga is trusted with: literals, and constructors of nothing else.
pub(super) struct Writer<'a> {
    /// Whether a local variable has this name where the text goes.
    pub is_hidden: &'a dyn Fn(&str) -> bool,
    /// The names that are declared outside functions.
    pub declared: &'a FxHashMap<&'a str, usize>,
}

impl Writer<'_> {
    /// Gives `None` if the program hides a name that is needed.
    pub(super) fn value(&self, value: &Value) -> Option<String> {
        self.nested(value, 0)
    }

    fn nested(&self, value: &Value, depth: u32) -> Option<String> {
        match value {
            _ if depth > limits::TYPE_DEPTH => None,
            Value::Numeric(value) => self.numeric(value),
            Value::Split(split, argument) => {
                let name = self.predeclared(if *split == Split::Frexp { "frexp" } else { "modf" })?;
                let argument = Numeric { kind: argument.kind.concrete(), ..argument.clone() };
                Some(format!("{name}({})", self.numeric(&argument)?))
            }
            Value::Composite(ty, parts) => {
                let name = match ty {
                    Type::Array(..) if !parts.is_empty() => self.predeclared("array")?,
                    _ => self.ty(ty, depth)?,
                };
                let parts: Vec<String> =
                    parts.iter().map(|part| self.nested(part, depth + 1)).collect::<Option<_>>()?;
                Some(format!("{name}({})", parts.join(",")))
            }
        }
    }

    fn numeric(&self, value: &Numeric) -> Option<String> {
        let scalars: Vec<String> =
            value.numbers.iter().map(|&number| self.scalar(value.kind, number)).collect::<Option<_>>()?;
        if value.shape == Shape::Scalar {
            return scalars.into_iter().next();
        }
        let name = self
            .predeclared(&shape_name(value.shape))
            .or_else(|| self.alias(value.kind.concrete(), value.shape))?;
        Some(format!("{name}({})", scalars.join(",")))
    }

    fn scalar(&self, kind: Kind, number: Number) -> Option<String> {
        let suffix = suffix(kind).unwrap_or_default();
        let text = match (number, kind.scalar) {
            (Number::Int(x), Scalar::Bool) => (x != 0).to_string(),
            (Number::Int(x), Scalar::Int { bits: 16, .. }) => {
                format!("{}({x})", self.predeclared(&kind.to_string())?)
            }
            // The least integer is no negated literal.
            (Number::Int(x), _) if x < 0 && x == *kind.scalar.range().start() => {
                format!("{}{suffix}-1", x + 1)
            }
            (Number::Int(x), _) => format!("{x}{suffix}"),
            (Number::Float(x), Scalar::Float { bits: 64 }) => format!("{x:?}{suffix}"),
            (Number::Float(x), _) => format!("{:?}{suffix}", x as f32),
        };
        Some(if text.starts_with('-') { format!("({text})") } else { text })
    }

    fn ty(&self, ty: &Type, depth: u32) -> Option<String> {
        match ty {
            _ if depth > limits::TYPE_DEPTH => None,
            Type::Numeric(kind, Shape::Scalar) => self.predeclared(&kind.to_string()),
            Type::Numeric(kind, shape) => self.alias(*kind, *shape).or_else(|| {
                Some(format!(
                    "{}<{}>",
                    self.predeclared(&shape_name(*shape))?,
                    self.predeclared(&kind.to_string())?
                ))
            }),
            Type::Array(element, len) => {
                Some(format!("{}<{},{len}>", self.predeclared("array")?, self.ty(element, depth + 1)?))
            }
            Type::Struct(declared) => (!(self.is_hidden)(&declared.name)).then(|| declared.name.clone()),
            Type::Split(..) => None,
        }
    }

    /// A name such as `vec3f`.
    fn alias(&self, kind: Kind, shape: Shape) -> Option<String> {
        self.predeclared(&(shape_name(shape) + suffix(kind)?)).filter(|name| type_named(name).is_some())
    }

    fn predeclared(&self, name: &str) -> Option<String> {
        (!(self.is_hidden)(name) && !self.declared.contains_key(name)).then(|| name.into())
    }
}

fn suffix(kind: Kind) -> Option<&'static str> {
    SUFFIXES.into_iter().find(|&(_, other)| other == kind).map(|(suffix, _)| suffix)
}

fn shape_name(shape: Shape) -> String {
    match shape {
        Shape::Matrix { columns, rows } => format!("mat{columns}x{rows}"),
        _ => format!("vec{}", shape.len()),
    }
}

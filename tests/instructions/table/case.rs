//! One row of an instruction table: its spellings, its inputs, its reference and its tolerance.

use fastrand::Rng;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Unsigned,
    Signed,
    Bool,
    Float,
    Half,
}

/// A scalar, a vector of `rows`, or a matrix. Its components are listed column by column.
#[derive(Clone, Copy)]
pub struct Type {
    pub kind: Kind,
    pub rows: usize,
    pub columns: usize,
    /// The values that an operand of this type takes.
    values: Values,
    /// It stays a scalar when the case is run on vectors.
    narrow: bool,
}

#[derive(Clone, Copy)]
enum Values {
    /// Edge cases and random bit patterns.
    Words,
    /// The multiples of a step between two bounds.
    Steps(f64, f64, f64),
    List(&'static [f64]),
}

const EDGES: [u32; 10] = [0, 1, 2, 31, 32, 0xffff, 0x7fff_ffff, 0x8000_0000, 0xffff_fff9, u32::MAX];

const fn scalar(kind: Kind, values: Values) -> Type {
    Type { kind, rows: 1, columns: 1, values, narrow: false }
}

pub const U: Type = scalar(Kind::Unsigned, Values::Words);
pub const I: Type = scalar(Kind::Signed, Values::Words);
pub const B: Type = scalar(Kind::Bool, Values::List(&[0.0, 1.0]));
/// Sixteenths up to 4: products of four of them are exact in f32 and in Q16.16.
pub const F: Type = scalar(Kind::Float, Values::Steps(-4.0, 4.0, 0.0625));
pub const H: Type = scalar(Kind::Half, Values::Steps(-8.0, 8.0, 0.007_812_5));

/// Floats between two bounds, which both arithmetics hold exactly.
pub const fn between(low: f64, high: f64) -> Type {
    F.steps(low, high, 1.0 / 4096.0)
}

impl Type {
    pub const fn steps(self, low: f64, high: f64, step: f64) -> Self {
        Self { values: Values::Steps(low, high, step), ..self }
    }

    pub const fn among(self, list: &'static [f64]) -> Self {
        Self { values: Values::List(list), ..self }
    }

    pub const fn vector(self, rows: usize) -> Self {
        Self { rows, ..self }
    }

    pub const fn matrix(self, columns: usize, rows: usize) -> Self {
        Self { rows, columns, ..self }
    }

    pub const fn narrow(self) -> Self {
        Self { narrow: true, ..self }
    }

    pub fn len(self) -> usize {
        self.rows * self.columns
    }

    /// One component, as it is stored. With an `edge`, it is that one of the notable values.
    pub fn draw(self, edge: Option<usize>, random: &mut Rng) -> u32 {
        let value = match (self.values, edge) {
            (Values::Words, Some(edge)) => return EDGES[edge],
            (Values::Words, None) => return (random.i32(..) >> random.u32(..3).pow(4)) as u32,
            (Values::List(list), Some(edge)) if list.len() <= EDGES.len() => list[edge % list.len()],
            (Values::List(list), _) => list[random.usize(..list.len())],
            (Values::Steps(low, high, _), Some(edge @ ..5)) => {
                [low, high, 0.0, 1.0, -1.0][edge].clamp(low, high)
            }
            (Values::Steps(low, high, step), _) => low + (random.f64() * (high - low) / step).round() * step,
        };
        match self.kind {
            Kind::Float | Kind::Half => (value as f32).to_bits(),
            _ => value as i64 as u32,
        }
    }

    /// The number that a stored component stands for.
    pub fn value(self, word: u32) -> f64 {
        match self.kind {
            Kind::Unsigned | Kind::Bool => word.into(),
            Kind::Signed => (word as i32).into(),
            Kind::Float | Kind::Half => f32::from_bits(word).into(),
        }
    }
}

/// The notable values of each operand; the first two operands meet in all their pairs.
pub const NOTABLE: usize = EDGES.len();

/// From the operands' components to the result's. NaN stands for "not specified".
type Reference = Box<dyn Fn(&[Vec<f64>]) -> Vec<f64>>;

/// The error that floats may have, from the first component of each operand and the true result.
pub type Tolerance = fn(&[f64], f64) -> f64;

pub struct Case {
    /// `WGSL | GLSL | SPIR-V`, where `-` is none and `=` repeats the one before. The operands are
    /// `a` to `d`, and a bare function or opcode takes them all in order.
    pub spellings: &'static str,
    pub operands: Vec<Type>,
    pub result: Type,
    /// It applies to each component, so it runs on vectors too.
    pub componentwise: bool,
    pub reference: Reference,
    pub float_tolerance: Tolerance,
    /// Units in the last place, and the power of two of the relative error above 1.
    pub fixed_tolerance: (f64, i32),
}

/// A case on whole vectors and matrices, exact until it is given a tolerance.
pub fn whole<const N: usize>(
    spellings: &'static str,
    operands: [Type; N],
    result: Type,
    reference: impl Fn([&[f64]; N]) -> Vec<f64> + 'static,
) -> Case {
    Case {
        spellings,
        operands: operands.into(),
        result,
        componentwise: false,
        reference: Box::new(move |values| reference(std::array::from_fn(|i| &*values[i]))),
        float_tolerance: |_, _| 0.0,
        // Storing a result as f32 may round it.
        fixed_tolerance: (0.0, -24),
    }
}

/// A case on each component's value.
pub fn each<const N: usize>(
    spellings: &'static str,
    operands: [Type; N],
    result: Type,
    reference: impl Fn([f64; N]) -> f64 + 'static,
) -> Case {
    let reference = move |values: [&[f64]; N]| vec![reference(values.map(|value| value[0]))];
    Case { componentwise: true, ..whole(spellings, operands, result, reference) }
}

/// A case on each integer component's bits.
pub fn bits<const N: usize>(
    spellings: &'static str,
    operands: [Type; N],
    result: Type,
    reference: fn([u32; N]) -> u32,
) -> Case {
    each(spellings, operands, result, move |values| result.value(reference(values.map(|x| x as i64 as u32))))
}

/// A case whose result is a Boolean.
pub fn test<const N: usize>(
    spellings: &'static str,
    operands: [Type; N],
    holds: fn([f64; N]) -> bool,
) -> Case {
    each(spellings, operands, B, move |values| holds(values).into())
}

/// The gap between f32 values next to `x`.
pub fn ulp(x: f64) -> f64 {
    (x.abs().log2().floor() - 23.0).exp2().max(f32::MIN_POSITIVE.into())
}

impl Case {
    /// A single operation, which in fixed point has the bound of `src/reference/fixed-point.md`.
    pub fn within(self, float_tolerance: Tolerance) -> Self {
        Self { float_tolerance, fixed_tolerance: (1.0, -21), ..self }
    }

    /// A formula of several operations, which in fixed point has the documented looser bound.
    pub fn formula(self, float_tolerance: Tolerance) -> Self {
        Self { float_tolerance, fixed_tolerance: (4.0, -14), ..self }
    }

    /// Its spelling has no form for vectors.
    pub fn scalar_only(self) -> Self {
        Self { componentwise: false, ..self }
    }

    /// A type of this case when scalars are widened to vectors of `lanes`.
    pub fn widen(&self, ty: Type, lanes: usize) -> Type {
        if self.componentwise && !ty.narrow { ty.vector(lanes) } else { ty }
    }

    /// The spelling at a position of `spellings`, if there is one.
    pub fn spelling(&self, position: usize) -> Option<&'static str> {
        match self.spellings.split(" | ").nth(position).expect("a case has three spellings") {
            "-" => None,
            "=" => self.spelling(position - 1),
            text => Some(text),
        }
    }
}

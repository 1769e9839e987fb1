//! Rewrites the parts of a formula that fixed point would get wrong whatever its inputs are.
//!
//! | Part | Becomes |
//! |---|---|
//! | A product with an integer, or with a literal that the format holds badly | A product of IEEE encodings, rounded once |
//! | A float that is loaded only to become an integer, or the reverse | A conversion of its encoding |
//! | A literal that would vanish, in a sum, a bound or a comparison | The nearest number that keeps its effect |
//! | A literal beyond the range, in any other arithmetic | An error |
//!
//! An infinity needs nothing: it becomes the end of the range, which bounds and compares as it did.

use std::collections::HashMap;
use std::rc::Rc;

use super::ieee;
use crate::Expr;
use crate::formula::{Builder, Formula, INDEX, Id, Op};
use crate::scalar::{Binary, Type, Unary};

/// A factor may be rounded by this much of itself.
const FACTOR_TOLERANCE: f64 = 1.0 / 4096.0;
/// The coarsest format of a device.
const LEAST_FRACTION_BITS: u8 = 8;

/// The formula for a device with this format, or `None` if it suits as it is. Its loads keep their order.
pub(crate) fn adapt(formula: &Formula, fraction_bits: u8) -> Result<Option<Formula>, String> {
    if !formula.types.contains(&Type::F32) {
        return Ok(None);
    }
    let adapter = Adapter { formula, format: Format(fraction_bits) };
    formula.ops.iter().try_for_each(|op| adapter.check(op))?;
    let (is_exact, mut is_changed) = (adapter.exact_operations(), false);
    let mut builder = Builder::new(formula.extent(INDEX) as usize);
    let root = builder.splice(formula, (formula.root, INDEX), |builder, id, op| {
        let adapted = if is_exact[id] {
            Some(adapter.exact(builder, id, &op))
        } else {
            adapter.with_visible_literal(builder, id, &op)
        };
        is_changed |= adapted.is_some();
        adapted.unwrap_or_else(|| builder.intern(op))
    });
    Ok(is_changed.then(|| builder.finish(root)))
}

/// A number of fraction bits.
#[derive(Clone, Copy)]
struct Format(u8);

impl Format {
    fn unit(self) -> f32 {
        0.5f32.powi(self.0.into())
    }

    fn units(self, x: f32) -> f64 {
        f64::from(x) * 2f64.powi(self.0.into())
    }

    fn reaches(self, x: f32) -> bool {
        (i32::MIN.into()..=i32::MAX.into()).contains(&self.units(x).round())
    }

    fn loses(self, x: f32) -> bool {
        x != 0.0 && self.units(x).round() == 0.0
    }

    fn holds_factor(self, x: f32) -> bool {
        let units = self.units(x);
        self.reaches(x) && (units.round() - units).abs() <= units.abs() * FACTOR_TOLERANCE
    }
}

impl std::fmt::Display for Format {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        kernlet_core::ElementType::Fixed(self.0).fmt(f)
    }
}

struct Adapter<'a> {
    formula: &'a Formula,
    format: Format,
}

impl Adapter<'_> {
    fn literal(&self, id: Id) -> Option<f32> {
        if let Op::Literal(Type::F32, bits) = self.formula.ops[id] {
            Some(f32::from_bits(bits))
        } else {
            None
        }
    }

    fn is_integer_as_float(&self, id: Id) -> bool {
        matches!(self.formula.ops[id], Op::Unary(Unary::Convert(Type::F32), n) if self.formula.types[n].is_integer())
    }

    fn check(&self, op: &Op) -> Result<(), String> {
        use Binary::{Add, Atan2, Divide, Power, Remainder, Subtract};
        let operands = match *op {
            Op::Binary(Add | Subtract | Remainder | Power | Atan2, a, b) => vec![a, b],
            Op::Binary(Divide, dividend, _) => vec![dividend],
            _ => return Ok(()),
        };
        let mut literals = operands.into_iter().filter_map(|id| self.literal(id));
        let Some(x) = literals.find(|&x| x.is_finite() && !self.format.reaches(x)) else { return Ok(()) };
        let wider = (LEAST_FRACTION_BITS..self.format.0).map(Format).rfind(|format| format.reaches(x));
        let remedy = wider.map_or("no format holds it".into(), |format| format!("{format} would hold it"));
        Err(format!("the constant {x:?} does not fit {} fixed point; {remedy}", self.format))
    }

    /// Which operations are done on IEEE encodings.
    fn exact_operations(&self) -> Vec<bool> {
        let Formula { ops, types, root } = self.formula;
        let is_awkward = |x: f32| x.is_normal() && !self.format.holds_factor(x);
        // A product with 0 or with a NaN would fold, and take a load with it.
        let is_product = |id: Id| match ops[id] {
            Op::Binary(Binary::Multiply, a, b) if types[id] == Type::F32 => {
                [a, b].into_iter().filter_map(|x| self.literal(x)).all(f32::is_normal)
            }
            _ => false,
        };
        let mut is_exact = vec![false; ops.len()];
        is_exact[*root] = self.is_integer_as_float(*root);
        for id in (0..ops.len()).rev() {
            is_exact[id] |= match ops[id] {
                Op::Binary(_, a, b) if is_product(id) => [a, b]
                    .into_iter()
                    .any(|x| self.is_integer_as_float(x) || self.literal(x).is_some_and(is_awkward)),
                Op::Binary(Binary::Divide, a, b) => self.literal(b).is_some_and(|by| {
                    by.recip().is_normal() && (is_awkward(by) || self.is_integer_as_float(a))
                }),
                Op::Unary(Unary::Convert(Type::I32), x) => {
                    types[x] == Type::F32 && matches!(ops[x], Op::Load(..))
                }
                _ => false,
            };
            // Its factors may be as large or as small as its result is not.
            for x in if is_exact[id] { ops[id].operands() } else { Vec::new() } {
                is_exact[x] |= is_product(x) || self.is_integer_as_float(x);
            }
        }
        is_exact
    }

    /// `op` is the operation `id` on the builder's operands.
    fn exact(&self, builder: &mut Builder, id: Id, op: &Op) -> Id {
        match (op, &self.formula.ops[id]) {
            (&Op::Unary(Unary::Convert(Type::I32), x), _) => on_bits(builder, [x], |[x]| ieee::to_integer(x)),
            (&Op::Unary(_, n), &Op::Unary(_, old)) => {
                let is_signed = self.formula.types[old] == Type::I32;
                on_bits(builder, [n], |[n]| ieee::from_integer(n, is_signed).bits_to_f32())
            }
            (&Op::Binary(operation, a, mut b), &Op::Binary(_, _, old)) => {
                if let (Binary::Divide, Some(divisor)) = (operation, self.literal(old)) {
                    b = float(builder, divisor.recip());
                }
                on_bits(builder, [a, b], |[a, b]| ieee::product(a, b).bits_to_f32())
            }
            _ => unreachable!("only conversions, products and quotients are exact"),
        }
    }

    /// The operation with one unit in place of a literal that would become 0, if 0 would not do its job.
    fn with_visible_literal(&self, builder: &mut Builder, id: Id, op: &Op) -> Option<Id> {
        let (&Op::Binary(operation, a, b), &Op::Binary(_, old_a, old_b)) = (op, &self.formula.ops[id]) else {
            return None;
        };
        let tiny = |id| self.literal(id).filter(|&x| self.format.loses(x));
        let (x, is_first) = tiny(old_a).map(|x| (x, true)).or(tiny(old_b).map(|x| (x, false)))?;
        let needs_unit = match operation {
            Binary::Add | Binary::Subtract | Binary::Equal => true,
            Binary::Max => x > 0.0,
            Binary::Min => x < 0.0,
            Binary::Less => (x > 0.0) != is_first,
            Binary::LessOrEqual => (x > 0.0) == is_first,
            _ => false,
        };
        needs_unit.then(|| {
            let unit = float(builder, self.format.unit().copysign(x));
            builder.intern(if is_first {
                Op::Binary(operation, unit, b)
            } else {
                Op::Binary(operation, a, unit)
            })
        })
    }
}

fn float(builder: &mut Builder, x: f32) -> Id {
    builder.intern(Op::Literal(Type::F32, x.to_bits()))
}

/// Adds `function` of the operands' bits.
fn on_bits<const N: usize>(
    builder: &mut Builder,
    operands: [Id; N],
    function: impl Fn(&[Expr; N]) -> Expr,
) -> Id {
    let term = |expr: &Expr| expr.0.clone().expect("the function takes any `i32`");
    let variables = operands.map(|_| Expr::counter(1));
    let mut seen: HashMap<_, _> = (variables.iter().zip(operands))
        .map(|(variable, x)| {
            (Rc::as_ptr(&term(variable)), builder.add(Op::Unary(Unary::Bitcast(Type::I32), x)))
        })
        .collect();
    builder.term(&term(&function(&variables)), &mut seen, &mut |builder, _, op| builder.add(op))
}

//! The state of printing one function, and the names of its values.

use rustc_hash::{FxHashMap, FxHashSet};

use super::plan::Plan;
use super::shape::{Batching, Shape, Shapes};
use super::text::{Expr, Text, identifier, remark};
use crate::ir::{Address, Def, Kernel, Label, MemoryId, Type, Value};

/// What all the functions of a kernel are printed with.
#[derive(Clone, Copy)]
pub(super) struct Settings<'a> {
    /// The lines of the kernel's source, if they are known.
    pub source: &'a [&'a str],
    /// The fraction bits, in fixed point.
    pub fraction_bits: Option<u8>,
    pub step_budget: bool,
}

/// A branch, block or loop that only some lanes may be in.
pub(super) struct Scope {
    /// The variable that says which. At least one is, whenever a statement runs.
    pub mask: String,
    /// Where to break to when none is left.
    pub exit: String,
    pub label: Option<Label>,
}

pub(super) struct Printer<'a> {
    pub kernel: &'a Kernel,
    pub plan: &'a Plan,
    pub settings: Settings<'a>,
    pub batching: Batching,
    pub shapes: Shapes,
    pub out: Text,
    /// How often each value is read.
    pub uses: Vec<u32>,
    /// Temporaries that are printed where they are read.
    pub inlined: FxHashMap<Value, Expr>,
    pub scopes: Vec<Scope>,
    /// In the fast copy of a loop: the addresses that need no clamp. Tensors are then fixed point, too.
    pub proved: Option<FxHashSet<Address>>,
    /// The source line that was quoted last.
    pub line: u32,
    /// Masks named so far.
    pub masks: u32,
}

impl Printer<'_> {
    /// Every name from the source ends in a number of its own, so none can meet another, or a keyword.
    pub(super) fn name(&self, value: Value) -> String {
        let number = self.kernel.memories.len() + value.index();
        match &self.kernel[value].symbol {
            Some(symbol) => format!("{}_{number}", identifier(&symbol.name).to_lowercase()),
            None => format!("v{number}"),
        }
    }

    pub(super) fn memory_name(&self, memory: MemoryId) -> String {
        format!("{}_{}", identifier(&self.kernel[memory].name).to_lowercase(), memory.0)
    }

    pub(super) fn lane_type(&self, value: Value) -> &'static str {
        match self.kernel[value].ty {
            Type::Bool => "bool",
            Type::Float if self.settings.fraction_bits.is_none() => "f32",
            _ => "u32",
        }
    }

    pub(super) fn rust_type(&self, value: Value) -> String {
        let lane = self.lane_type(value);
        if self.shapes[value] == Shape::Vector { format!("Lanes<{lane}>") } else { lane.into() }
    }

    pub(super) fn constant(&self, ty: Type, bits: u32) -> Expr {
        let number = f32::from_bits(bits);
        match (ty, self.settings.fraction_bits) {
            (Type::Bool, _) => Expr::tight(bits != 0),
            (Type::Word, _) if bits < 1 << 16 => Expr::tight(format_args!("{bits}u32")),
            (Type::Word, _) => Expr::tight(format_args!("{bits:#x}u32")),
            (Type::Float, Some(fraction_bits)) => {
                let raw = (f64::from(number) * f64::from(1 << fraction_bits)).round() as i32;
                Expr::tight(format_args!("/* {number:?} */ {raw:#x}u32"))
            }
            _ if !number.is_finite() => Expr::tight(format_args!("f32::from_bits({bits:#x})")),
            _ if number.is_sign_negative() => Expr::loose(format_args!("{number:?}f32")),
            _ => Expr::tight(format_args!("{number:?}f32")),
        }
    }

    /// A value in its own shape: of a linear one, the first lane.
    pub(super) fn value(&self, value: Value) -> Expr {
        match (self.kernel[value].def, self.inlined.get(&value)) {
            (Def::Const(bits), _) => self.constant(self.kernel[value].ty, bits),
            (_, Some(expression)) => expression.clone(),
            _ => Expr::tight(self.name(value)),
        }
    }

    /// A value in every lane.
    pub(super) fn lanes(&self, value: Value) -> Expr {
        let own = self.value(value);
        match self.shapes[value] {
            Shape::Scalar => Expr::tight(format_args!("splat({})", own.bare)),
            Shape::Linear(step) => Expr::tight(format_args!("ramp({}, {step})", own.bare)),
            Shape::Vector => own,
        }
    }

    /// The lanes that run the present statement.
    pub(super) fn active(&self) -> Expr {
        let all = if self.batching.ragged { "present" } else { "splat(true)" };
        Expr::tight(self.scopes.last().map_or(all, |scope| &scope.mask))
    }

    pub(super) fn all_are_active(&self) -> bool {
        self.scopes.is_empty() && !self.batching.ragged
    }

    /// Quotes a line of the source, unless it was the last to be.
    pub(super) fn quote(&mut self, line: u32) {
        let text = (line as usize).checked_sub(1).and_then(|index| self.settings.source.get(index));
        if let Some(text) = text.filter(|_| std::mem::replace(&mut self.line, line) != line) {
            self.out.line(format_args!("// {line}: {}", remark(text)));
        }
    }
}

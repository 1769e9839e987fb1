//! Prints loads, stores and atomics, each in the cheapest way that the shape of its index allows.

use super::printer::Printer;
use super::shape::Shape;
use super::text::Expr;
use crate::ir::{Address, Atomic, Space, Term, Value};

/// Where the lanes of an access lie. An index is text, and so is a length.
enum Reach {
    /// All at one element, which is in range.
    Element(String),
    /// At elements that follow this one, all in range.
    Row(String),
    /// At elements that follow this one, if they are below the length.
    ClampedRow(String, String),
    /// At these elements, if they are below the length.
    Scattered(String, String),
}

fn term(address: &Address) -> Option<&Term> {
    debug_assert!(address.terms.len() <= 1, "an optimised kernel has at most one term");
    address.terms.first()
}

impl Printer<'_> {
    /// The elements that the address's index counts, in a memory that has each word `copies` times.
    fn elements(&self, address: &Address, copies: u32) -> Expr {
        let memory = Expr::tight(self.memory_name(address.memory));
        match (address.offset * copies, term(address).map_or(4, |term| term.stride * copies)) {
            (0, 4) => memory,
            (offset, stride) => memory.method("field", [&offset.to_string(), &stride.to_string()]),
        }
    }

    fn is_proved(&self, address: &Address) -> bool {
        self.proved.as_ref().is_some_and(|proved| proved.contains(address))
    }

    /// An active lane's value, in a closure over `lane`.
    fn in_lane(&self, value: Value) -> Expr {
        match self.shapes[value] {
            Shape::Scalar => self.value(value),
            _ => self.lanes(value).method("lane", ["lane"]),
        }
    }

    /// An active lane's index, in range.
    fn index(&self, address: &Address) -> String {
        let Some(term) = term(address) else { return "0".into() };
        let index = self.in_lane(term.index).bare;
        match term.length.filter(|_| !self.is_proved(address)) {
            Some(length) => format!("clamp({index}, {})", self.value(length).bare),
            None => index,
        }
    }

    fn reach(&self, address: &Address) -> (Expr, Reach) {
        let lanes = self.batching.lanes;
        let varying = term(address).filter(|term| self.shapes[term.index] != Shape::Scalar);
        if lanes > 1 && self.kernel[address.memory].space == Space::Private {
            // Each word of a private variable is a row, with one lane for each invocation.
            let Some(term) = varying else {
                return (self.elements(address, lanes), Reach::Row(self.index(address)));
            };
            let mut rows = self.lanes(term.index);
            if let Some(length) = term.length {
                rows = rows.method("min", [&format!("splat({} - 1)", self.value(length))]);
            }
            let [step, first] = [term.stride, address.offset].map(|bytes| bytes / 4 * lanes);
            let memory = self.memory_name(address.memory);
            let words = format!("{rows}.wrapping_mul(splat({step})).wrapping_add(ramp({first}, 1))");
            return (Expr::tight(&memory), Reach::Scattered(words, format!("{memory}.length()")));
        }
        let elements = self.elements(address, 1);
        let Some(term) = varying else { return (elements, Reach::Element(self.index(address))) };
        // What is proved of an index holds for active lanes only.
        let length =
            term.length.map_or_else(|| elements.method("length", []), |length| self.value(length)).bare;
        let first = self.value(term.index).bare;
        let reach = if self.shapes[term.index] != Shape::Linear(1) || term.stride != 4 {
            Reach::Scattered(self.lanes(term.index).bare, length)
        } else if self.is_proved(address) || (term.length.is_none() && self.all_are_active()) {
            Reach::Row(first)
        } else {
            Reach::ClampedRow(first, length)
        };
        (elements, reach)
    }

    /// `one`, for each active lane if the access is `wide`.
    fn each_lane(&self, wide: bool, one: String) -> Expr {
        if wide { self.active().method("each", [&format!("|lane| {one}")]) } else { Expr::tight(one) }
    }

    pub(super) fn load(&self, address: &Address, wide: bool) -> Expr {
        if address.width < 4 {
            let (elements, index) = (self.elements(address, 1), self.index(address));
            return self.each_lane(wide, format!("{elements}.get_narrow({index}, {})", address.width));
        }
        match self.reach(address) {
            (elements, Reach::Element(index)) => elements.method("get", [&index]),
            (elements, Reach::Row(first)) => elements.method("row", [&first]),
            (elements, Reach::ClampedRow(first, length)) => elements.method("clamped_row", [&first, &length]),
            (elements, Reach::Scattered(indices, length)) => elements.method("gather", [&indices, &length]),
        }
    }

    pub(super) fn store(&self, address: &Address, value: Value) -> Expr {
        let active = self.active();
        if address.width < 4 {
            let (elements, index, width) = (self.elements(address, 1), self.index(address), address.width);
            let store = format!("{elements}.set_narrow({index}, {width}, {})", self.in_lane(value).bare);
            let wide = self.batching.lanes > 1;
            return self.each_lane(wide, if wide { format!("{{ {store}; 0 }}") } else { store });
        }
        let lanes = self.lanes(value);
        match self.reach(address) {
            (elements, Reach::Element(index)) if self.shapes[value] == Shape::Scalar => {
                elements.method("set", [&index, &self.value(value).bare])
            }
            (elements, Reach::Element(index)) => {
                elements.method("set", [&index, &format!("{lanes}.lane({active}.last())")])
            }
            (elements, Reach::Row(first)) if self.all_are_active() => {
                elements.method("set_row", [&first, &lanes.bare])
            }
            (elements, Reach::Row(first)) => {
                elements.method("set_active", [&first, &lanes.bare, &active.bare])
            }
            (elements, Reach::ClampedRow(first, length)) => {
                elements.method("set_clamped_row", [&first, &length, &lanes.bare, &active.bare])
            }
            (elements, Reach::Scattered(indices, length)) => {
                elements.method("scatter", [&indices, &length, &lanes.bare, &active.bare])
            }
        }
    }

    pub(super) fn atomic(&self, atomic: Atomic, address: &Address, wide: bool) -> Expr {
        let (elements, index) = (self.elements(address, 1), self.index(address));
        let new = match atomic {
            Atomic::Load => return self.each_lane(wide, format!("{elements}.get::<u32>({index})")),
            Atomic::Exchange(new) => self.in_lane(new).bare,
            Atomic::CompareExchange(expected, new) => {
                format!(
                    "if old == {} {{ {} }} else {{ old }}",
                    self.in_lane(expected),
                    self.in_lane(new).bare
                )
            }
            Atomic::Update(op, operand) => {
                self.scalar_binary(op, Expr::tight("old"), self.in_lane(operand)).bare
            }
        };
        self.each_lane(wide, format!("{elements}.update({index}, |old| {new})"))
    }
}

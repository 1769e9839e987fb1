//! Reads expressions and types, and evaluates each as soon as its operands are known.
//!
//! Each function gives `None` if the tokens are not what it reads. naga then names the mistake.

use std::rc::Rc;

use super::evaluator::Evaluator;
use super::literal;
use super::reader::{Context, Meaning, Operand, Reader};
use super::value::{Numeric, Shape, Type, Value};
use crate::wgsl::tokens::{TEMPLATE_END, TEMPLATE_START, is_name};

/// From the loosest to the tightest. WGSL asks for brackets between some of these, where naga takes this order.
const PRECEDENCE: [&[&str]; 10] = [
    &["||"],
    &["&&"],
    &["|"],
    &["^"],
    &["&"],
    &["==", "!="],
    &["<", "<=", ">", ">="],
    &["<<", ">>"],
    &["+", "-"],
    &["*", "/", "%"],
];

/// Whether WGSL refuses some constants on the right of this operator, or of its assignment.
pub(super) fn checks_right_operand(operator: &str) -> bool {
    matches!(operator.trim_end_matches('='), "/" | "%" | "<<" | ">>")
}

impl Reader<'_> {
    pub(super) fn expression(&mut self) -> Option<Operand> {
        self.binary(0)
    }

    /// An expression that may not use overrides.
    pub(super) fn constant(&mut self) -> Option<Operand> {
        self.within(Context { takes_overrides: false, ..self.context }, Self::expression)
    }

    fn binary(&mut self, loosest: usize) -> Option<Operand> {
        let mut left = self.unary()?;
        while let Some(level) =
            (loosest..PRECEDENCE.len()).find(|&level| PRECEDENCE[level].contains(&self.peek(0)))
        {
            let operator = self.next();
            let truth = left.meaning.value().and_then(Value::truth);
            let is_skipped = matches!((operator, truth), ("&&", Some(false)) | ("||", Some(true)));
            let context = Context { is_skipped: self.context.is_skipped || is_skipped, ..self.context };
            let right = self.within(context, |reader| reader.binary(level + 1))?;
            if checks_right_operand(operator) {
                self.disguise(&right);
            }
            left = self.apply(left.span.start, &[left, right], |evaluator, values| {
                evaluator.binary(operator, values[0].numeric()?, values[1].numeric()?).map(Value::Numeric)
            });
        }
        Some(left)
    }

    fn unary(&mut self) -> Option<Operand> {
        let mut prefixes = Vec::new();
        while matches!(self.peek(0), "-" | "!" | "~" | "*" | "&") {
            prefixes.push((self.next(), self.last_span().start));
        }
        let mut operand = self.postfix()?;
        for (operator, start) in prefixes.into_iter().rev() {
            operand = self.apply(start, &[operand], |evaluator, values| {
                evaluator.unary(operator, values[0].numeric()?).map(Value::Numeric)
            });
        }
        Some(operand)
    }

    fn postfix(&mut self) -> Option<Operand> {
        let mut base = self.primary()?;
        loop {
            base = if self.take(".") {
                let name = self.next();
                self.apply(base.span.start, &[base], |evaluator, values| evaluator.member(&values[0], name))
            } else if self.take("[") {
                let index = self.expression().filter(|_| self.take("]"))?;
                self.disguise(&index);
                self.apply(base.span.start, &[base, index], |evaluator, values| {
                    evaluator.index(&values[0], values[1].integer()?)
                })
            } else {
                return Some(base);
            };
        }
    }

    fn primary(&mut self) -> Option<Operand> {
        let token = self.peek(0);
        if let Some((kind, number)) = literal::read(token) {
            self.next();
            return Some(self.apply(self.last_span().start, &[], |evaluator, _| {
                Some(Value::Numeric(Numeric::scalar(kind, evaluator.fit(kind, number))))
            }));
        }
        if self.take("(") {
            let start = self.last_span().start;
            let inner = self.expression().filter(|_| self.take(")"))?;
            return Some(Operand { span: start..self.last_span().end, ..inner });
        }
        is_name(token).then(|| self.named())?
    }

    /// A name, with its template list and its arguments if it has them.
    fn named(&mut self) -> Option<Operand> {
        let name = self.next();
        let mut named = self.resolve(name);
        let builtin = if self.is_predeclared(name) { name } else { "" };
        let mut template = Vec::new();
        if self.take(TEMPLATE_START) {
            let context = Context { takes_overrides: self.context.takes_override_lengths, ..self.context };
            template = self.within(context, |reader| reader.list(TEMPLATE_END))?;
            named.meaning = self.templated(builtin, &template).map_or(Meaning::Unknown, Meaning::Type);
            named.span.end = self.last_span().end;
        }
        if !self.take("(") {
            return Some(named);
        }
        let arguments = self.list(")")?;
        let mut result = self.apply(named.span.start, &arguments, |evaluator, values| {
            match (&named.meaning, builtin, &template[..], values) {
                (Meaning::Type(ty), ..) => evaluator.construct(ty, values),
                (
                    _,
                    "bitcast",
                    [Operand { meaning: Meaning::Type(Type::Numeric(kind, shape)), .. }],
                    [value],
                ) => evaluator.bitcast(value.numeric()?, *kind, *shape).map(Value::Numeric),
                (_, _, [_, ..], _) => None,
                (_, "array", ..) => evaluator.infer_array(values),
                _ => match literal::shape_named(builtin) {
                    Some(shape) => evaluator.infer_numeric(shape, values),
                    None => evaluator.call(builtin, values),
                },
            }
        });
        let is_vector =
            builtin.starts_with("vec") || matches!(named.meaning, Meaning::Type(Type::Numeric(..)));
        if is_vector && matches!(result.meaning, Meaning::Unknown) && arguments.iter().any(may_be_refused) {
            result.meaning = Meaning::SeemsConstant;
        }
        Some(result)
    }

    /// Operands with commas between them, up to the token `end`.
    pub(super) fn list(&mut self, end: &str) -> Option<Vec<Operand>> {
        let mut operands = Vec::new();
        while !self.take(end) {
            operands.push(self.expression()?);
            if !self.take(",") && self.peek(0) != end {
                return None;
            }
        }
        Some(operands)
    }

    /// The type `name<template>`, if values of it can be constant.
    fn templated(&mut self, name: &str, template: &[Operand]) -> Option<Type> {
        let len = template.get(1).and_then(|len| self.length(len));
        match (name, &template.first()?.meaning, template.len()) {
            ("array", Meaning::Type(element), 2) => Some(Type::Array(Rc::new(element.clone()), len?)),
            (_, &Meaning::Type(Type::Numeric(kind, Shape::Scalar)), 1) => literal::shape_named(name)
                .filter(|shape| kind.is_float() || !shape.is_matrix())
                .map(|shape| Type::Numeric(kind, shape)),
            _ => None,
        }
    }

    /// Writes out the length of an array. It is the same wherever the type is named, reached or not.
    fn length(&mut self, operand: &Operand) -> Option<u32> {
        let value = operand.meaning.value().filter(|_| !operand.is_faulty)?;
        let len = value.integer()?;
        if len < 1 {
            self.report(operand, &format!("an array cannot have {len} elements"));
            self.settle(operand);
            return None;
        }
        self.write(operand.span.clone(), "", value);
        len.try_into().ok()
    }

    /// The expression from `start` to here. If it has no value, those of its operands are written out.
    pub(super) fn apply(
        &mut self,
        start: usize,
        operands: &[Operand],
        operation: impl FnOnce(&mut Evaluator, &[Value]) -> Option<Value>,
    ) -> Operand {
        let mut evaluator = Evaluator::default();
        let values: Option<Vec<Value>> =
            operands.iter().map(|operand| operand.meaning.value().cloned()).collect();
        let value = values.and_then(|values| operation(&mut evaluator, &values));
        let meaning = match operands.iter().any(|operand| matches!(operand.meaning, Meaning::Override(_))) {
            // Only constants can be abstract: `1 << shift` is an `i32` if `shift` is an override.
            true => value.and_then(|value| evaluator.concretize(&value)).map(Meaning::Override),
            false => value.map(Meaning::Constant),
        };
        let is_faulty = operands.iter().any(|operand| operand.is_faulty);
        let span = start..self.last_span().end;
        let mut result = Operand { span, meaning: meaning.unwrap_or_default(), is_name: false, is_faulty };
        if let Some(why) = evaluator.fault.filter(|_| !is_faulty && !self.context.is_skipped) {
            result.is_faulty = true;
            if result.meaning.value().is_some() {
                self.report(&result, &why);
            }
        }
        if result.is_faulty || result.meaning.value().is_none() {
            operands.iter().for_each(|operand| self.settle(operand));
        }
        result
    }
}

/// Whether naga might refuse a vector with this part as a divisor or as shift counts.
fn may_be_refused(part: &Operand) -> bool {
    let integers = part.meaning.value().and_then(Value::numeric).filter(|value| value.kind.is_int());
    matches!(part.meaning, Meaning::SeemsConstant)
        || integers.is_some_and(|value| value.numbers.iter().any(|number| !(1..16).contains(&number.int())))
}

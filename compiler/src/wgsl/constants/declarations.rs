//! Walks a declaration: follows its scopes, declares its names, and finds where expressions start.

use std::ops::Range;
use std::rc::Rc;

use super::Fault;
use super::expressions::checks_right_operand;
use super::reader::{Context, Key, Meaning, Operand, Reader};
use super::value::{Kind, Numeric, Shape, Struct, Type, Value};
use crate::wgsl::tokens::{TEMPLATE_END, TEMPLATE_START, is_assignment};

/// Keywords that an expression or a block may follow, and that need nothing done.
const PLAIN_KEYWORDS: [&str; 11] = [
    "break",
    "continue",
    "continuing",
    "default",
    "discard",
    "else",
    "if",
    "loop",
    "return",
    "switch",
    "while",
];

/// `const name: ty = initializer`, and the like with `let`, `var` or `override`.
struct Binding<'a> {
    name: &'a str,
    name_span: Range<usize>,
    ty: Option<Operand>,
    initializer: Option<Operand>,
    /// The bytes from the end of the name or type to the end of the initializer.
    assignment: Range<usize>,
}

impl<'a> Reader<'a> {
    pub(super) fn declaration(&mut self, number: usize, is_reached: bool) {
        let declaration = &self.outline.declarations[number];
        let (keyword, name) = (declaration.keyword, declaration.name);
        if matches!(keyword, "enable" | "requires" | "") {
            return;
        }
        self.rest = declaration.tokens.clone();
        let mut head = self.outline.tokens[self.rest.clone()].iter().take_while(|token| token.text != "{");
        let takes_override_lengths = keyword == "alias" || head.any(|token| token.text == "workgroup");
        let takes_overrides = is_reached || keyword == "override";
        self.context = Context { is_reached, takes_overrides, takes_override_lengths, is_skipped: false };
        self.unmet = None;

        let members = self.walk();
        while self.close_scope() {}
        if let ("struct", Some(members)) = (keyword, members) {
            self.declare(name, Meaning::Type(Type::Struct(Rc::new(Struct { name: name.into(), members }))));
        }
        if is_reached {
            self.folded.refusal = self.folded.refusal.take().or(self.unmet.take());
        }
    }

    /// Reads the rest of the declaration. Returns its members, if it has some and all their types are known.
    fn walk(&mut self) -> Option<Vec<(String, Type)>> {
        // Members or parameters, whose scope starts at the next brace; and whether `for` has opened that already.
        let (mut typed, mut is_open, mut id) = (Vec::<(&str, Option<Operand>)>::new(), false, None);
        while !self.rest.is_empty() {
            let start = self.rest.clone();
            match self.next() {
                "{" => {
                    if !std::mem::take(&mut is_open) {
                        self.open_scope();
                    }
                    self.context.takes_override_lengths = false;
                    typed.drain(..).for_each(|(name, _)| self.declare(name, Meaning::Unknown));
                }
                "}" => _ = self.close_scope(),
                "for" => {
                    self.open_scope();
                    is_open = self.take("(");
                }
                "fn" => _ = (self.next(), self.take("(")),
                "struct" => _ = self.next(),
                "@" => id = self.attribute().or(id),
                "alias" => _ = self.alias(),
                "case" | "const_assert" => self.constants(),
                keyword @ ("const" | "let" | "override" | "var") => _ = self.binding(keyword, id),
                keyword if PLAIN_KEYWORDS.contains(&keyword) => {}
                name if self.take(":") => typed.push((name, self.expression())),
                operator if is_assignment(operator) && checks_right_operand(operator) => {
                    if let Some(operand) = self.expression() {
                        self.disguise(&operand);
                        self.settle(&operand);
                    }
                }
                _ => {
                    self.rest = start.clone();
                    // A constant that is assigned to keeps its name, for naga's message.
                    if let Some(operand) = self.expression().filter(|_| !is_assignment(self.peek(0))) {
                        self.settle(&operand);
                    }
                    self.rest.start = self.rest.start.max(start.start + 1);
                }
            }
        }
        let member = |(name, ty): (&str, Option<Operand>)| match ty?.meaning {
            Meaning::Type(ty) => Some((name.into(), ty)),
            _ => None,
        };
        typed.into_iter().map(member).collect()
    }

    /// Reads what follows an `@`. Returns the argument of `@id`.
    fn attribute(&mut self) -> Option<i128> {
        let name = self.next();
        let takes_overrides = name == "workgroup_size" && self.context.is_reached;
        if !self.take("(") {
            return None;
        }
        if matches!(name, "builtin" | "diagnostic" | "interpolate") {
            // Their arguments are not expressions, whatever names the program declares.
            while !matches!(self.next(), ")" | "") {}
            return None;
        }
        let arguments =
            self.within(Context { takes_overrides, ..self.context }, |reader| reader.list(")"))?;
        arguments.iter().for_each(|argument| self.settle(argument));
        arguments.first()?.meaning.value()?.integer().filter(|_| name == "id")
    }

    fn alias(&mut self) -> Option<()> {
        let name = self.next();
        let ty = self.take("=").then(|| self.expression())??;
        self.declare(name, if let Meaning::Type(_) = ty.meaning { ty.meaning } else { Meaning::Unknown });
        Some(())
    }

    /// The selectors of a `case`, or an assertion.
    fn constants(&mut self) {
        while let Some(operand) = self.constant() {
            self.settle(&operand);
            if !self.take(",") {
                break;
            }
        }
    }

    fn binding(&mut self, keyword: &str, id: Option<i128>) -> Option<()> {
        if self.take(TEMPLATE_START) {
            while !matches!(self.next(), TEMPLATE_END | "") {}
        }
        let (name, name_span) = (self.next(), self.last_span());
        let ty = if self.take(":") { Some(self.constant()?) } else { None };
        let start = self.last_span().end;
        let read = if keyword == "const" { Self::constant } else { Self::expression };
        let initializer = if self.take("=") { Some(read(self)?) } else { None };
        let binding = Binding { name, name_span, ty, initializer, assignment: start..self.last_span().end };
        let meaning = match keyword {
            "const" => self.define_constant(&binding),
            "override" => self.define_override(&binding, id),
            _ => binding.initializer.and_then(|initializer| {
                self.settle(&initializer);
                let kind = initializer.meaning.value().and_then(Value::numeric).map(|value| value.kind);
                let seems_constant =
                    kind.is_some_and(Kind::is_int) || matches!(initializer.meaning, Meaning::SeemsConstant);
                (keyword == "let" && seems_constant).then_some(Meaning::SeemsConstant)
            }),
        };
        self.declare(name, meaning.unwrap_or_default());
        Some(())
    }

    /// The initializer, converted to the declared type. Without one, that of an override is made concrete.
    fn initial_value(&mut self, binding: &Binding<'_>, is_override: bool) -> Option<Operand> {
        let initializer = binding.initializer.as_ref()?;
        let ty = binding.ty.as_ref().map(|ty| &ty.meaning);
        Some(self.apply(initializer.span.start, std::slice::from_ref(initializer), |evaluator, values| {
            match ty {
                Some(Meaning::Type(ty)) => evaluator.convert(&values[0], ty),
                Some(_) => None,
                None if is_override => evaluator.concretize(&values[0]),
                None => Some(values[0].clone()),
            }
        }))
    }

    fn define_constant(&mut self, binding: &Binding<'_>) -> Option<Meaning> {
        let initial = self.initial_value(binding, false).filter(|initial| !initial.is_faulty)?;
        let value = initial.meaning.value()?;
        // A constant that naga cannot hold is written out wherever it is used.
        let stand_in = Type::Numeric(Kind::BOOL, Shape::Scalar).zero();
        self.write(initial.span.clone(), "", if value.ty().is_declarable() { value } else { &stand_in });
        Some(initial.meaning)
    }

    /// Gives an override the caller's value or its default. If it has neither, it is an error only where it is used.
    fn define_override(&mut self, binding: &Binding<'a>, id: Option<i128>) -> Option<Meaning> {
        let key = Key { name: binding.name, id };
        let settings: Vec<_> = self.options.values.iter().filter(|(other, _)| key.is(other)).collect();
        self.overrides.push(key);
        let default = self.initial_value(binding, true);
        let ty = match (binding.ty.as_ref().map(|ty| &ty.meaning), &default) {
            (Some(Meaning::Type(ty)), _) => Some(ty.clone()),
            (None, Some(default)) => default.meaning.value().map(Value::ty),
            _ => None,
        };
        let kind = if let Some(Type::Numeric(kind, Shape::Scalar)) = ty { Some(kind) } else { None };
        let fault = |message: String| Fault { span: binding.name_span.clone(), message };
        let value = if let Some((key, setting)) = settings.last() {
            self.unmet = None;
            let value = match kind {
                _ if settings.len() > 1 => Err("it is set both by name and by id".into()),
                Some(kind) => setting.fit(kind.scalar).map(|number| Numeric::scalar(kind, number)),
                None => Err("its type is not known".into()),
            };
            let refusal = |why| fault(format!("`{key}` cannot be set to `{setting}`: {why}"));
            Value::Numeric(value.map_err(|why| _ = self.folded.refusal.get_or_insert(refusal(why))).ok()?)
        } else if let Some(default) = default {
            default.meaning.value().filter(|_| !default.is_faulty || self.unmet.is_some())?.clone()
        } else {
            self.unmet =
                Some(fault(format!("the override `{}` has no default, so it must be set", binding.name)));
            ty?.zero()
        };
        self.write(binding.assignment.clone(), "=", &value);
        kind.map(|_| Meaning::Override(value))
    }
}

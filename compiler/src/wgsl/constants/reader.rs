//! The reader's place in the code, the names in scope there, and the edits that it has made.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::literal::{self, Writer};
use super::value::{Shape, Type, Value};
use super::{Fault, Folded};
use crate::wgsl::outline::Outline;
use crate::wgsl::text::Edit;
use crate::{Options, limits};

/// What a name or an expression is known to be.
#[derive(Clone, Default)]
pub(super) enum Meaning {
    Constant(Value),
    /// A value that depends on an override.
    Override(Value),
    Type(Type),
    /// A value at run time that naga's validator takes for a constant, such as a `let` of an integer literal.
    SeemsConstant,
    #[default]
    Unknown,
}

impl Meaning {
    pub(super) fn value(&self) -> Option<&Value> {
        if let Self::Constant(value) | Self::Override(value) = self { Some(value) } else { None }
    }
}

/// An expression or a type that has been read.
#[derive(Clone)]
pub(super) struct Operand {
    pub span: Range<usize>,
    pub meaning: Meaning,
    /// It is one name, and nothing more.
    pub is_name: bool,
    /// It has a type but no true value, so it is never written out.
    pub is_faulty: bool,
}

/// An override as the caller knows it.
pub(super) struct Key<'a> {
    pub name: &'a str,
    pub id: Option<i128>,
}

impl Key<'_> {
    pub(super) fn is(&self, key: &str) -> bool {
        key == self.name || self.id.is_some() && key.parse().ok() == self.id
    }
}

/// What holds at one place in the code.
#[derive(Clone, Copy, Default)]
pub(super) struct Context {
    /// The entry point reaches this declaration.
    pub is_reached: bool,
    /// An expression here may use overrides. Where it may not they stay unknown, and naga names the mistake.
    pub takes_overrides: bool,
    /// So may the length of an array.
    pub takes_override_lengths: bool,
    /// `&&` or `||` leaves this operand unevaluated, so nothing in it is a fault.
    pub is_skipped: bool,
}

pub(super) struct Reader<'a> {
    pub outline: &'a Outline<'a>,
    pub options: &'a Options,
    /// The numbers of the tokens that the present declaration has left.
    pub rest: Range<usize>,
    pub context: Context,
    /// What each name outside functions means, and why an override that it depends on has no value.
    pub globals: FxHashMap<&'a str, (Meaning, Option<Fault>)>,
    /// The meanings of each name inside the present function, the innermost last.
    locals: FxHashMap<&'a str, Vec<Meaning>>,
    /// The names that each open scope declares.
    scopes: Vec<Vec<&'a str>>,
    /// Why an override that the present declaration depends on has no value.
    pub unmet: Option<Fault>,
    pub overrides: Vec<Key<'a>>,
    /// The numbers of functions and variables that have been named.
    pub reached: Vec<usize>,
    pub folded: Folded,
    /// The bytes of all the edits.
    pub written: usize,
}

impl<'a> Reader<'a> {
    pub(super) fn new(outline: &'a Outline<'a>, options: &'a Options) -> Self {
        let (rest, context, globals, locals, scopes, unmet, overrides, reached, folded, written) =
            Default::default();
        Self {
            outline,
            options,
            rest,
            context,
            globals,
            locals,
            scopes,
            unmet,
            overrides,
            reached,
            folded,
            written,
        }
    }

    /// The token that is `ahead` of the next one; empty past the declaration's end.
    pub(super) fn peek(&self, ahead: usize) -> &'a str {
        self.outline.tokens[self.rest.clone()].get(ahead).map_or("", |token| token.text)
    }

    pub(super) fn next(&mut self) -> &'a str {
        self.rest.next().map_or("", |at| self.outline.tokens[at].text)
    }

    /// Takes the next token if it is `text`.
    pub(super) fn take(&mut self, text: &str) -> bool {
        self.peek(0) == text && self.rest.next().is_some()
    }

    /// The offset at which the last token that was taken starts, and that at which it ends.
    pub(super) fn last_span(&self) -> Range<usize> {
        self.outline.tokens[self.rest.start - 1].span.clone()
    }

    /// Reads something in a changed context.
    pub(super) fn within<T>(&mut self, context: Context, read: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.context, context);
        let result = read(self);
        self.context = outer;
        result
    }

    pub(super) fn open_scope(&mut self) {
        self.scopes.push(Vec::new());
    }

    /// Returns whether one was open.
    pub(super) fn close_scope(&mut self) -> bool {
        let Some(names) = self.scopes.pop() else { return false };
        for name in names {
            self.locals.entry(name).or_default().pop();
        }
        true
    }

    pub(super) fn declare(&mut self, name: &'a str, meaning: Meaning) {
        match self.scopes.last_mut() {
            Some(scope) => {
                scope.push(name);
                self.locals.entry(name).or_default().push(meaning);
            }
            None => _ = self.globals.insert(name, (meaning, self.unmet.clone())),
        }
    }

    fn local(&self, name: &str) -> Option<&Meaning> {
        self.locals.get(name)?.last()
    }

    pub(super) fn is_predeclared(&self, name: &str) -> bool {
        self.local(name).is_none() && !self.outline.names.contains_key(name)
    }

    /// What the name that was just taken means.
    pub(super) fn resolve(&mut self, name: &str) -> Operand {
        let (meaning, unmet) = match (self.local(name), self.outline.names.get(name)) {
            (Some(meaning), _) => (meaning.clone(), None),
            (None, None) => (literal::type_named(name).map_or(Meaning::Unknown, Meaning::Type), None),
            (None, Some(&number)) => {
                if matches!(self.outline.declarations[number].keyword, "fn" | "var") {
                    self.reached.push(number);
                }
                let is_usable = |(meaning, _): &&(Meaning, _)| {
                    self.context.takes_overrides || !matches!(meaning, Meaning::Override(_))
                };
                self.globals.get(name).filter(is_usable).cloned().unwrap_or_default()
            }
        };
        let unmet = unmet.filter(|_| !self.context.is_skipped);
        let is_faulty = unmet.is_some();
        self.unmet = self.unmet.take().or(unmet);
        Operand { span: self.last_span(), meaning, is_name: true, is_faulty }
    }

    /// Notes that an expression has no value.
    pub(super) fn report(&mut self, operand: &Operand, why: &str) {
        let span = operand.span.clone();
        if let Meaning::Override(_) = operand.meaning {
            let fault = Fault { span, message: format!("with these values of the overrides, {why}") };
            if self.context.is_reached {
                self.keep(fault);
            } else {
                self.unmet.get_or_insert(fault);
            }
        } else {
            self.keep(Fault { span, message: why.into() });
        }
    }

    fn keep(&mut self, fault: Fault) {
        if self.folded.faults.len() < limits::WARNINGS {
            self.folded.faults.push(fault);
        }
    }

    /// Writes out an operand of something that is not itself evaluated. A named table is left as its name.
    pub(super) fn settle(&mut self, operand: &Operand) {
        let value = match &operand.meaning {
            Meaning::Constant(value) if !operand.is_faulty => value,
            Meaning::Override(value) if !operand.is_faulty && self.context.is_reached => value,
            _ => return,
        };
        let is_table = match value.ty() {
            Type::Numeric(_, shape) => matches!(shape, Shape::Matrix { .. }),
            other => other.is_declarable(),
        };
        if !(operand.is_name && is_table) {
            self.write(operand.span.clone(), "", value);
        }
    }

    /// Puts `prefix` and then `value` in the place of `span`.
    pub(super) fn write(&mut self, span: Range<usize>, prefix: &str, value: &Value) {
        if self.written > limits::WGSL_FOLDED_BYTES {
            return;
        }
        let here = Writer { is_hidden: &|name| self.local(name).is_some(), declared: &self.outline.names };
        let Some(text) = here.value(value).or_else(|| self.hoist(value)) else { return };
        // Spaces keep it apart from a keyword, as in `return(1)`.
        self.edit(span, format!(" {prefix}{text} "));
    }

    /// Declares a value after the source's end, where no local variable hides `array` or `vec3`, and names it.
    fn hoist(&mut self, value: &Value) -> Option<String> {
        let outside = Writer { is_hidden: &|_| false, declared: &self.outline.names };
        let text = outside.value(value).filter(|_| value.ty().is_declarable())?;
        let (name, end) =
            (format!("kernlet_constant_{}", self.written), self.outline.tokens.last()?.span.end);
        self.edit(end..end, format!("const {name} = {text};"));
        Some(name)
    }

    pub(super) fn edit(&mut self, span: Range<usize>, text: String) {
        self.written += text.len();
        self.folded.edits.push(Edit { span, text });
    }

    /// Hides a divisor, shift count or index from naga's validator, which would refuse `let zero = 0; x / zero`.
    pub(super) fn disguise(&mut self, operand: &Operand) {
        if let Meaning::SeemsConstant = operand.meaning {
            let Range { start, end } = operand.span;
            self.edit(start..start, "(".into());
            self.edit(end..end, "*1)".into());
        }
    }
}

//! Accepts a function whose end cannot be reached, as when it returns only from inside a `loop`.
//!
//! naga ends such a function with a `return` of no value, and then refuses it. That `return` is given one.

use naga::{Block, Expression, Function, Module, Statement};

/// The ways in which control can leave a statement, other than by returning.
#[derive(Clone, Copy, Default)]
struct Exits {
    goes_on: bool,
    breaks: bool,
    continues: bool,
}

impl Exits {
    fn or(self, other: Self) -> Self {
        Self {
            goes_on: self.goes_on || other.goes_on,
            breaks: self.breaks || other.breaks,
            continues: self.continues || other.continues,
        }
    }
}

pub(super) fn complete(module: &mut Module) {
    let entry_points = module.entry_points.iter_mut().map(|entry| &mut entry.function);
    for function in module.functions.iter_mut().map(|(_, function)| function).chain(entry_points) {
        if function.result.is_some() {
            let mut body = std::mem::take(&mut function.body);
            walk(&mut body, true, function);
            function.body = body;
        }
    }
}

/// WGSL's analysis of behaviours, which looks at no condition's value.
fn walk(block: &mut Block, is_reached: bool, function: &mut Function) -> Exits {
    let mut exits = Exits { goes_on: is_reached, ..Exits::default() };
    for (statement, span) in block.span_iter_mut() {
        let is_reached = std::mem::take(&mut exits.goes_on);
        exits = exits.or(match statement {
            Statement::Return { value: value @ None }
                if !is_reached && !span.is_some_and(|span| span.is_defined()) =>
            {
                let zero = function.result.as_ref().map(|result| Expression::ZeroValue(result.ty));
                *value = zero.map(|zero| function.expressions.append(zero, naga::Span::UNDEFINED));
                Exits::default()
            }
            Statement::Return { .. } => Exits::default(),
            Statement::Break => Exits { breaks: is_reached, ..Exits::default() },
            Statement::Continue => Exits { continues: is_reached, ..Exits::default() },
            Statement::Block(inner) => walk(inner, is_reached, function),
            Statement::If { accept, reject, .. } => {
                walk(accept, is_reached, function).or(walk(reject, is_reached, function))
            }
            Statement::Switch { cases, .. } => {
                // A case that falls through is an empty one, which shares the body of the next.
                let bodies = cases.iter_mut().filter(|case| !case.fall_through);
                let inner = bodies
                    .fold(Exits::default(), |all, case| all.or(walk(&mut case.body, is_reached, function)));
                Exits { goes_on: inner.goes_on || inner.breaks, breaks: false, ..inner }
            }
            Statement::Loop { body, break_if, .. } => {
                let inner = walk(body, is_reached, function);
                let goes_on = inner.breaks || break_if.is_some() && (inner.goes_on || inner.continues);
                Exits { goes_on, ..Exits::default() }
            }
            _ => Exits { goes_on: is_reached, ..Exits::default() },
        });
    }
    exits
}

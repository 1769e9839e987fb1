//! Rewrites two kinds of call whose arguments naga accepts but cannot write.
//!
//! One passes a pointer to a part of a variable, as in `f(&a[i])`. The part is copied to a variable of its
//! own for the call, and back after it. WGSL forbids a callee to reach memory by two routes if either writes,
//! so it cannot tell the difference.
//!
//! The other is `coopStore`, whose arguments naga computes after the store.

use naga::{AddressSpace, Arena, Block, Expression, Function, GlobalVariable, Handle, LocalVariable, Module};
use naga::{Range, Statement, Type, TypeInner};

/// What each parameter of each function points at, if it is a pointer.
type Pointees = Vec<Vec<Option<(Handle<Type>, AddressSpace)>>>;

/// Returns whether the module changed, and so needs validating again.
pub(super) fn mend(module: &mut Module) -> bool {
    let pointee = |parameter: &naga::FunctionArgument| match module.types[parameter.ty].inner {
        TypeInner::Pointer { base, space } => Some((base, space)),
        _ => None,
    };
    let pointees = module
        .functions
        .iter()
        .map(|(_, function)| function.arguments.iter().map(pointee).collect())
        .collect();
    let mut rewriter = Rewriter { pointees, globals: &mut module.global_variables, changed: false };
    let entry_points = module.entry_points.iter_mut().map(|entry| &mut entry.function);
    for function in module.functions.iter_mut().map(|(_, function)| function).chain(entry_points) {
        let mut body = std::mem::take(&mut function.body);
        rewriter.rewrite(&mut body, function);
        function.body = body;
    }
    rewriter.changed
}

struct Rewriter<'a> {
    pointees: Pointees,
    globals: &'a mut Arena<GlobalVariable>,
    changed: bool,
}

impl Rewriter<'_> {
    fn rewrite(&mut self, block: &mut Block, function: &mut Function) {
        for n in 1..block.len() {
            if let [Statement::CooperativeStore { target, data }, Statement::Emit(range)] = &block[n - 1..=n]
                && range.clone().any(|value| [*target, data.pointer, data.stride].contains(&value))
            {
                block.swap(n - 1, n);
                self.changed = true;
            }
        }
        for (mut statement, span) in std::mem::take(block).span_into_iter() {
            super::inner_blocks(&mut statement).into_iter().for_each(|inner| self.rewrite(inner, function));
            let mut copies = Vec::new();
            if let Statement::Call { function: callee, arguments, .. } = &mut statement {
                for (argument, &pointee) in arguments.iter_mut().zip(&self.pointees[callee.index()]) {
                    let (Some((ty, space)), Expression::Access { .. } | Expression::AccessIndex { .. }) =
                        (pointee, &function.expressions[*argument])
                    else {
                        continue;
                    };
                    let variable = if space == AddressSpace::Function {
                        Expression::LocalVariable(
                            function
                                .local_variables
                                .append(LocalVariable { name: None, ty, init: None }, span),
                        )
                    } else {
                        let memory_decorations = naga::MemoryDecorations::empty();
                        let global = GlobalVariable {
                            name: None,
                            space,
                            binding: None,
                            ty,
                            init: None,
                            memory_decorations,
                        };
                        Expression::GlobalVariable(self.globals.append(global, span))
                    };
                    let whole = function.expressions.append(variable, span);
                    copies.push((std::mem::replace(argument, whole), whole));
                }
            }
            self.changed |= !copies.is_empty();
            let mut copy = |block: &mut Block, from, to| {
                let value = function.expressions.append(Expression::Load { pointer: from }, span);
                block.push(Statement::Emit(Range::new_from_bounds(value, value)), span);
                block.push(Statement::Store { pointer: to, value }, span);
            };
            copies.iter().for_each(|&(part, whole)| copy(block, part, whole));
            block.push(statement, span);
            copies.iter().for_each(|&(part, whole)| copy(block, whole, part));
        }
    }
}

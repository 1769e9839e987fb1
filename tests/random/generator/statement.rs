//! Random statements: variables, control flow, calls, barriers and atomics.

use super::Type::{Bool, Float, Signed, Unsigned, Vector};
use super::{ATOMICS, Access, Context, Generator, ROW, Type};

/// The most iterations that one loop or call may add. Mesa cuts a shader's loops off at 65,535.
const ITERATIONS: u32 = 400;

impl Generator {
    pub(super) fn statements(&mut self, context: Context, count: u32) {
        for _ in 0..count {
            self.statement(context);
        }
    }

    /// The inside of a pair of braces. If it `may_jump`, it may end by leaving them.
    fn block(&mut self, context: Context, may_jump: bool) {
        let outer = self.scope.len();
        let count = self.random.u32(1..=3);
        self.statements(Context { depth: context.depth.saturating_sub(1), ..context }, count);
        self.observe(outer);
        if may_jump && self.one_in(3) {
            self.jump(context);
        }
        self.scope.truncate(outer);
    }

    fn statement(&mut self, context: Context) {
        self.budget = self.budget.saturating_sub(1);
        if context.depth == 0 || self.budget == 0 {
            return self.assignment();
        }
        if self.extended_statement(context) {
            return;
        }
        if context.collective && self.one_in(3) {
            return self.exchange(context);
        }
        let context = if self.one_in(2) { context.divergent() } else { context };
        match self.random.u8(..16) {
            0..=2 => self.branch(context),
            3..=5 => self.repeat(context),
            6 => self.switch(context),
            7 | 8 => self.call(context),
            9 | 10 => self.variable(),
            11 | 12 => self.publish(context),
            13 | 14 if context.may_break || context.may_return => {
                let condition = self.expression(Bool, 2, context.collective);
                self.line(format!("if {condition} {{"));
                let outer = self.scope.len();
                self.jump(context);
                self.scope.truncate(outer);
                self.line("}");
            }
            _ => self.assignment(),
        }
    }

    /// Folds some of the places declared since `first` into the trace, so that they matter.
    pub(super) fn observe(&mut self, first: usize) {
        for place in self.scope.split_at(first).1.to_vec() {
            if place.access != Access::Uniform && !self.one_in(3) {
                let value = self.index(&place.text, 0, false);
                self.line(format!("note({});", place.ty.digest(&value)));
            }
        }
    }

    pub(super) fn variable(&mut self) {
        let (name, ty) = (self.name("v"), self.pick(&Type::ALL));
        let value = self.value(ty);
        match self.random.u8(..8) {
            0 => {
                let (length, other) = (self.random.u32(2..7), self.value(ty));
                let elements: Vec<_> = (0..length).map(|i| [&*value, &*other][usize::from(i > 0)]).collect();
                self.line(format!("var {name} = array({});", elements.join(", ")));
                self.declare(format!("{name}[#]"), ty, Access::Local);
            }
            1 => {
                self.line(format!("var {name} = Record();"));
                self.declare(format!("{name}.key"), Unsigned, Access::Local);

                for (member, ty) in [("grid[#][#]", Signed), ("lanes", Vector), ("weight", Float)] {
                    self.declare(format!("{name}.{member}"), ty, Access::Write);
                }
            }
            2 => {
                self.line(format!("let {name} = {value};"));
                self.declare(name, ty, Access::Read);
            }
            3 => {
                let value = self.expression(ty, 2, true);
                self.line(format!("let {name} = {value};"));
                self.declare(name, ty, Access::Uniform);
            }
            _ => {
                self.line(format!("var {name} = {value};"));
                if ty == Vector {
                    self.declare(format!("{name}[#]"), Unsigned, Access::Write);
                }
                self.declare(name, ty, Access::Local);
            }
        }
    }

    fn assignment(&mut self) {
        let place = self.place(|place| matches!(place.access, Access::Write | Access::Local));
        let place = place.expect("`kept` is always in scope");
        let (target, value) = (self.index(&place.text, 1, false), self.value(place.ty));
        let operator = match place.ty {
            Bool | Float => "=",
            _ => self.pick(&["=", "=", "+=", "^=", "-="]),
        };
        match self.random.u8(..6) {
            0 => self.line(format!("note({});", place.ty.digest(&value))),
            1 if place.access == Access::Local => {
                // A swap: the old value has to outlive the assignment.
                let old = self.name("old");
                self.line(format!("let {old} = {target};"));
                self.line(format!("{target} = {value};"));
                self.declare(old, place.ty, Access::Read);
            }
            _ => self.line(format!("{target} {operator} {value};")),
        }
    }

    fn branch(&mut self, context: Context) {
        let mut opening = "if";
        for _ in 0..self.pick(&[1, 1, 1, 2]) {
            let uniform = context.collective || self.one_in(6);
            let condition = self.expression(Bool, 2, uniform);
            self.line(format!("{opening} {condition} {{"));
            self.block(context, true);
            opening = "} else if";
        }
        if self.one_in(2) {
            self.line("} else {");
            self.block(context, true);
        }
        self.line("}");
    }

    fn switch(&mut self, context: Context) {
        let selector = self.expression(Signed, 1, context.collective);
        self.line(format!("switch {selector} % 5 {{"));
        let arms: [&[&str]; 3] =
            [&["0", "1, -1", "default"], &["default", "2"], &["3, 0", "-2, default", "1"]];
        for labels in self.pick(&arms) {
            self.line(format!("case {labels}: {{"));
            self.block(Context { may_break: true, ..context }, true);
            self.line("}");
        }
        self.line("}");
    }

    fn repeat(&mut self, context: Context) {
        let trips = self.random.u32(2..6);
        let repeats = context.repeats * trips;
        if repeats > ITERATIONS {
            return self.assignment();
        }
        self.iterations += repeats;
        let (counter, outer) = (self.name("i"), self.scope.len());
        let uniform = context.collective || self.one_in(3);
        let limit = match self.one_in(4) {
            true => format!("{trips}u"),
            false => format!("({} % {trips}u + 1u)", self.expression(Unsigned, 1, uniform)),
        };
        let inside = Context { repeats, may_break: true, may_continue: true, ..context };
        let form = self.random.u8(..3);
        if form == 0 {
            self.line(format!("for (var {counter} = 0u; {counter} < {limit}; {counter}++) {{"));
        } else {
            self.line(format!("var {counter} = 0u;"));
            self.line(if form == 1 { format!("while {counter} < {limit} {{") } else { "loop {".into() });
        }
        if form == 1 {
            self.line(format!("{counter}++;"));
        }
        self.declare(&counter, Unsigned, if context.collective { Access::Uniform } else { Access::Read });
        self.block(inside, false);
        if form == 2 {
            self.line("continuing {");
            self.assignment();
            self.line(format!("{counter}++;"));
            self.line(format!("break if {counter} >= {limit};"));
            self.line("}");
        }
        self.line("}");
        // A counter declared before its loop tells afterwards when each invocation left.
        self.scope.truncate(outer + usize::from(form != 0));
    }

    fn jump(&mut self, context: Context) {
        match self.random.u8(..5) {
            0 | 1 if context.may_continue => self.line("continue;"),
            0..=3 if context.may_break => self.line("break;"),
            _ if context.may_return => self.leave(),
            _ => self.assignment(),
        }
    }

    /// Returns from the function being written.
    pub(super) fn leave(&mut self) {
        match self.result {
            Some(ty) => {
                let value = self.value(ty);
                self.line(format!("return {value};"));
            }
            None => {
                self.line("output[row] = trace;");
                self.line("return;");
            }
        }
    }

    fn call(&mut self, context: Context) {
        let mut callable = self.functions.clone();
        callable.retain(|function| context.collective || !function.collective);
        callable.retain(|function| function.iterations * context.repeats <= ITERATIONS);
        if callable.is_empty() {
            return self.assignment();
        }
        let function = self.pick(&callable);
        self.iterations += function.iterations * context.repeats;
        let (a, b) = (self.expression(Unsigned, 1, function.collective), self.value(Signed));
        let pointee = self.place(|place| place.ty == Unsigned && place.access == Access::Local);
        let (name, pointee) = (self.name("r"), pointee.expect("`x` or `*p` is in scope").text);
        let pointee = self.index(&pointee, 0, false);
        self.line(format!("let {name} = {}({a}, {b}, &{pointee});", function.name));
        self.declare(name, function.result, Access::Read);
    }

    /// A write that others can see later.
    fn publish(&mut self, context: Context) {
        let (value, other) = (self.value(Unsigned), self.expression(Unsigned, 1, false));
        let cell = self.random.u32(..ATOMICS.len() as u32);
        let accumulate = format!("atomic{}", ATOMICS[cell as usize]);
        let own = self.pick(&["Add", "Sub", "Min", "Max", "And", "Or", "Xor", "Exchange"]);
        let statement = match self.random.u8(..if context.may_share { 7 } else { 3 }) {
            0 => format!("{accumulate}(&totals[{cell}], {value});"),
            1 => format!("note(u32(atomic{own}(&owned[lane], i32({value}))));"),
            2 => {
                let call =
                    format!("atomicCompareExchangeWeak(&owned[lane], i32({other} & 1u), i32({value}))");
                format!("note(u32({call}.old_value));")
            }
            3 => format!("{accumulate}(&counters[{cell}], {value});"),
            4 => format!("cells[lane] += {value};"),
            _ => format!("output[row + 1u + {other} % {}u] ^= {value};", ROW - 1),
        };
        self.line(statement);
    }

    /// Invocations read what the others wrote, between two barriers.
    fn exchange(&mut self, context: Context) {
        let (value, invocations) = (self.value(Unsigned), self.invocations);
        let (write, barrier, read) = match self.random.u8(..6) {
            0 => {
                let (name, writer) = (self.name("n"), self.expression(Unsigned, 1, true));
                self.line(format!("if lane == {writer} % {invocations}u {{ notice = {value}; }}"));
                self.line(format!("let {name} = workgroupUniformLoad(&notice);"));
                return self.declare(name, Unsigned, Access::Uniform);
            }
            1 => {
                let neighbour = format!("output[row - lane * {ROW}u + u32(#) % {}u]", invocations * ROW);
                (format!("output[row + 1u] += {value};"), "storageBarrier();", neighbour)
            }
            2 => {
                let write = format!("atomicAdd(&counters[0], {value});");
                (write, "workgroupBarrier();", "atomicLoad(&counters[#])".into())
            }
            _ => (format!("cells[lane] = {value};"), "workgroupBarrier();", "cells[#]".into()),
        };
        let outer = self.scope.len();
        self.line(write);
        self.line(barrier);
        let first = self.index(&read, 1, false);
        self.line(format!("note({first});"));
        self.declare(read, Unsigned, Access::Read);
        self.statement(Context { may_share: false, ..context.divergent() });
        self.scope.remove(outer);
        self.line(barrier);
    }
}

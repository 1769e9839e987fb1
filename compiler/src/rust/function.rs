//! Prints one function: its memories, and its loops over workgroups and over their invocations.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::expression::{encoding_name, is_open};
use super::plan::{Plan, Stage};
use super::printer::{Printer, Settings};
use super::shape::{Batching, Order, Shape, Shapes};
use super::statement::size;
use super::text::Text;
use crate::ir::{Encoding, Kernel, MemoryId, Op, Space, Stmt, StmtKind, Value, any, walk};

/// Invocations that are taken at once where each has little to do.
const SWEEP: u32 = 1024;
/// Bytes of scratch memory past which offsets would not fit a word.
const MOST_SCRATCH: u64 = 1 << 30;

/// The statements of a function at an indentation, and the scratch memory that it needs, if that is in reason.
pub(super) fn print(
    mut kernel: Kernel,
    batching: Batching,
    settings: Settings<'_>,
    depth: usize,
) -> Option<(String, u64)> {
    let plan = Plan::new(&mut kernel, batching.order == Order::Merged);
    let uses = kernel.uses();
    let mut printer = Printer {
        kernel: &kernel,
        plan: &plan,
        settings,
        batching,
        shapes: Shapes::of(&kernel, batching),
        out: Text { text: String::new(), depth },
        uses,
        inlined: FxHashMap::default(),
        scopes: Vec::new(),
        proved: None,
        line: 0,
        masks: 0,
    };
    let scratch = Some(printer.declarations()).filter(|&bytes| bytes <= MOST_SCRATCH)?;
    printer.workgroups();
    Some((printer.out.text, scratch))
}

impl Printer<'_> {
    fn invocations(&self) -> u32 {
        self.kernel.workgroup_size.iter().product()
    }

    /// The memories that are reached at all.
    fn memories(&self) -> BTreeSet<MemoryId> {
        let mut memories = BTreeSet::new();
        walk(&self.kernel.body, &mut |stmt| match stmt.kind {
            StmtKind::Let(_, Op::Size(memory)) => _ = memories.insert(memory),
            ref kind => memories.extend(kind.address().map(|address| address.memory)),
        });
        memories
    }

    /// Names the arithmetic and every memory, and gives the bytes of scratch memory that those take.
    fn declarations(&mut self) -> u64 {
        match self.settings.fraction_bits {
            Some(bits) => self.out.line(format_args!("type F = Fixed<{bits}>;")),
            None => self.out.line(format_args!("type F = Float<{}>;", self.batching.lanes > 1)),
        }
        self.out.line("let grid = work.grid();");
        let (lanes, mut used) = (u64::from(self.batching.lanes), 0);
        let padded = u64::from(self.invocations()).next_multiple_of(lanes);
        let mut scratch = |bytes: u64| {
            let start = used;
            used += bytes.next_multiple_of(4 * lanes);
            format!("work.scratch({start}, {bytes})")
        };
        for id in self.memories() {
            let memory = &self.kernel[id];
            let place = match &memory.space {
                Space::Storage { slot, .. } => format!("work.storage({slot})"),
                Space::Uniform { slot } => format!("work.uniform({slot})"),
                Space::Workgroup { .. } => scratch(memory.size.into()),
                Space::Private => {
                    scratch(u64::from(memory.size) * if self.plan.barriers { padded } else { lanes })
                }
                Space::Constant(words) => format!("Memory::table(&{words:?})"),
            };
            self.out.line(format_args!("let {} = {place};", self.memory_name(id)));
        }
        for &value in &self.plan.kept {
            let words = if self.shapes[value] == Shape::Vector { padded } else { padded / lanes };
            self.out.line(format_args!("let kept_{} = {};", self.name(value), scratch(4 * words)));
        }
        let mut encodings = BTreeSet::new();
        walk(&self.kernel.body, &mut |stmt| {
            if let StmtKind::Let(_, Op::Recode(from, to, _)) = stmt.kind {
                encodings.extend([from, to].into_iter().filter(|&e| is_open(e)).map(|encoding| encoding.0));
            }
        });
        for slots in encodings {
            self.out
                .line(format_args!("let {} = work.are_fixed({slots:#b});", encoding_name(Encoding(slots))));
        }
        used
    }

    fn workgroups(&mut self) {
        let loops = any(&self.kernel.body, &|kind| matches!(kind, StmtKind::Loop(..)));
        let (merged, lanes) = (self.batching.order == Order::Merged, self.batching.lanes);
        let light = if loops || lanes == 1 { 1 } else { SWEEP / self.invocations() };
        let most = if merged { light.max(1).next_multiple_of(lanes) } else { light };
        let sweeps = most > 1 && !merged;
        if most > 1 {
            self.out.open(format_args!("while let Some(groups) = work.next_groups({most})"));
        } else {
            self.out.open("while let Some(group) = work.next_group()");
        }
        self.out.line("let mut spent = 0usize;");
        if sweeps {
            self.out.open("for first in groups.x");
            self.out.line("let group = [first, groups.y, groups.z];");
        } else if merged {
            self.out.line("let group = [groups.x.start, groups.y, groups.z];");
        }
        if self.settings.step_budget {
            self.out.line("let mut budget = Budget::new(work);");
        }
        for id in self.memories() {
            if self.kernel[id].space == (Space::Workgroup { zeroed: true }) {
                self.out.line(format_args!("{}.zero();", self.memory_name(id)));
            }
        }
        let mut variables = BTreeSet::new();
        walk(&self.kernel.body, &mut |stmt| variables.extend(self.variables(stmt)));
        variables
            .into_iter()
            .filter(|v| self.plan.once[v.index()])
            .for_each(|variable| self.declare(variable));
        self.steps(&self.plan.steps);
        if sweeps {
            self.out.close();
        }
        self.out.line("work.spend(spent);");
        self.out.close();
        self.out.line("Ok(())");
    }

    /// The variables that a statement itself sets or reads.
    fn variables(&self, stmt: &Stmt) -> Vec<Value> {
        let mut values = if let StmtKind::Set(variable, _) = stmt.kind { vec![variable] } else { Vec::new() };
        stmt.kind.operands(&mut |value| values.extend(self.kernel.is_variable(value).then_some(value)));
        values
    }

    fn declare(&mut self, variable: Value) {
        let zero = self.constant(self.kernel[variable].ty, 0).bare;
        let zero = if self.shapes[variable] == Shape::Vector { format!("splat({zero})") } else { zero };
        self.out.line(format_args!("let mut {} = {zero};", self.name(variable)));
    }

    fn steps(&mut self, steps: &[Stage]) {
        for step in steps {
            match step {
                Stage::Once(list) => self.list(list),
                Stage::Pass(list) => self.pass(list),
                Stage::If(condition, then, otherwise) => {
                    self.branch(*condition, then, otherwise, Self::steps)
                }
                Stage::Block(label, body) => {
                    self.out.open(format_args!("'l{}:", label.0));
                    self.steps(body);
                    self.out.close();
                }
                Stage::Loop(label, origin, body) => {
                    self.quote(origin.line);
                    self.out.open(format_args!("'l{}: loop", label.0));
                    let size = |step: &Stage| {
                        if let Stage::Once(list) | Stage::Pass(list) = step { size(list) } else { 1 }
                    };
                    self.charge(1 + body.iter().map(size).sum::<usize>(), origin.line);
                    self.steps(body);
                    self.out.close();
                }
            }
        }
    }

    fn pass(&mut self, list: &[Stmt]) {
        let (mut named, mut defined, mut changed) = (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
        let mut private = BTreeSet::new();
        walk(list, &mut |Stmt { kind, .. }| {
            kind.operands(&mut |value| _ = named.insert(value));
            private
                .extend(kind.address().map(|a| a.memory).filter(|&m| self.kernel[m].space == Space::Private));
            match *kind {
                StmtKind::Let(value, _) => _ = defined.insert(value),
                StmtKind::Set(variable, _) => _ = changed.insert(variable),
                _ => {}
            }
        });
        let budget = |printer: &mut Self, call: &str| {
            printer.settings.step_budget.then(|| printer.out.line(format_args!("budget.{call}();")));
        };
        budget(self, "fork");
        let depth = self.out.depth;
        self.open_batches();
        self.count(size(list));
        for id in private.into_iter().filter(|_| self.plan.barriers) {
            let name = self.memory_name(id);
            self.out.line(format_args!("let {name} = {name}.field(local * {}, 4);", self.kernel[id].size));
        }
        for &value in named.union(&changed).filter(|v| !defined.contains(v) && !self.plan.once[v.index()]) {
            if self.plan.kept.contains(&value) {
                let (name, ty, (load, _, index)) =
                    (self.name(value), self.rust_type(value), self.keeping(value));
                self.out.line(format_args!("let mut {name}: {ty} = kept_{name}.{load}({index});"));
            } else if self.kernel.is_variable(value) {
                self.declare(value);
            }
        }
        self.list(list);
        for &value in defined.union(&changed).filter(|value| self.plan.kept.contains(value)) {
            let (name, (_, store, index)) = (self.name(value), self.keeping(value));
            self.out.line(format_args!("kept_{name}.{store}({index}, {name});"));
        }
        budget(self, "end_turn");
        while self.out.depth > depth {
            self.out.close();
        }
        budget(self, "join");
    }

    /// The methods that load and store a kept value, and the batch's index.
    fn keeping(&self, value: Value) -> (&'static str, &'static str, String) {
        match (self.shapes[value], self.batching.lanes) {
            (Shape::Vector, _) => ("row", "set_row", "local".into()),
            (_, 1) => ("get", "set", "local".into()),
            (_, lanes) => ("get", "set", format!("local / {lanes}")),
        }
    }

    /// Opens the loops over batches. `local` is the index of the batch's first invocation.
    fn open_batches(&mut self) {
        let (Batching { order, lanes, ragged }, [x, y, z]) = (self.batching, self.kernel.workgroup_size);
        let batches = |count: &str| match lanes {
            1 => format!("0..{count}"),
            _ => format!("(0..{count}.div_ceil({lanes})).map(|batch| batch * {lanes})"),
        };
        let count = match order {
            Order::Merged => format!("((groups.x.end - groups.x.start) * {x})"),
            _ => format!("{}u32", x * y * z),
        };
        if order == Order::Rows {
            let mut local = String::from("x");
            for (counter, size, pitch) in [("z", z, x * y), ("y", y, x)].into_iter().filter(|axis| axis.1 > 1)
            {
                self.out.open(format_args!("for {counter} in 0..{size}u32"));
                local += &format!(" + {counter} * {pitch}");
            }
            self.out.open(format_args!("for x in {}", batches(&format!("{x}u32"))));
            self.out.line(format_args!("let local = {local};"));
        } else {
            self.out.open(format_args!("for local in {}", batches(&count)));
        }
        if ragged {
            self.out.line(format_args!("let present = ramp(local, 1).lt(splat({count}));"));
        }
    }
}

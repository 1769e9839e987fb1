//! Prints the IR as GLSL ES 3.10.
//!
//! Every memory is a flat array of words or of word vectors, so that layouts are exact and no index
//! depends on the driver to bound it. Words are `uint`, and are cast where an operation is signed.
//!
//! If a barrier or an atomic orders storage, every buffer that the kernel writes is `coherent`. Without that, a GPU may
//! answer a read from a cache that another invocation's write has not reached. If any float operation is `precise`, all
//! are.

mod expression;
mod memory;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::fmt::Display;

use kernlet_core::Features;

use crate::compile::Made;
use crate::error::Result;
use crate::ir::{Arithmetic, Def, Kernel, Label, Op, Ordered, Stmt, StmtKind, Type, Value, any};
use crate::lower::{Options, lower};
use crate::shader::Shader;
use crate::spirv::size::ZEROS_PER_ITERATION;
use crate::text::Text;
use expression::Helper;
use memory::Array;

/// The features of a source that this form does without: it spells them out in 32-bit words and plain barriers.
pub(crate) const EMULATED: Features = Features::F16
    .union(Features::INT8)
    .union(Features::INT16)
    .union(Features::INT64)
    .union(Features::STORAGE_8BIT)
    .union(Features::STORAGE_16BIT)
    .union(Features::UNIFORM_8BIT)
    .union(Features::UNIFORM_16BIT)
    .union(Features::MEMORY_MODEL);

/// Brings `precise` to ES 3.10. On ES 3.2, which has it built in, the backend raises the version instead.
const GPU_SHADER5: &str = "#if __VERSION__ < 320\n#ifdef GL_EXT_gpu_shader5\n#extension GL_EXT_gpu_shader5 : require\n\
                           #else\n#extension GL_OES_gpu_shader5 : require\n#endif\n#endif\n";

/// The GLES form of a kernel.
pub(crate) fn make(shader: &Shader) -> Result<Made> {
    let options = Options {
        zeros_per_iteration: ZEROS_PER_ITERATION,
        driver_subgroups: true,
        ..Options::new(Arithmetic::Float, true)
    };
    let kernel = lower(shader, options)?;
    let mut features = shader.features()
        & (Features::IMMEDIATES | Features::LOOP_BOUND | Features::SUBGROUPS | Features::TEXTURES);
    features.set(Features::PRECISE, shader.is_precise());
    Ok(Made::new(print(&kernel, shader.is_precise()).into_bytes(), features))
}

struct Printer<'a> {
    kernel: &'a Kernel,
    /// The driver may neither fuse nor reorder float arithmetic.
    precise: bool,
    /// Indexed like the kernel's memories.
    arrays: Vec<Array>,
    helpers: BTreeSet<Helper>,
    /// The body of `main`.
    out: Text<2>,
    source_line: u32,
    /// The enclosing blocks and loops, innermost last.
    open: Vec<Open>,
    /// The block that ends where the kernel does.
    last_block: Option<Label>,
    /// The labels that are reached from inside another block or loop, and so need a flag.
    distant: BTreeSet<Label>,
}

/// GLSL's `break` leaves one loop. To go further, a flag is set that each loop on the way tests.
struct Open {
    label: Label,
    /// The outer labels that breaks pass through this one to reach.
    passing: BTreeSet<Label>,
}

fn print(kernel: &Kernel, precise: bool) -> String {
    let (mut body, mut last_block, mut start) = (&kernel.body[..], None, &[][..]);
    if let Some((Stmt { kind: StmtKind::Block(label, inner), .. }, before)) = body.split_last() {
        (start, body, last_block) = (before, inner, Some(*label));
    }
    let mut printer = Printer {
        kernel,
        precise,
        arrays: Array::plan(kernel),
        helpers: BTreeSet::new(),
        out: Text { text: String::new(), depth: 1 },
        source_line: 0,
        open: Vec::new(),
        last_block,
        distant: BTreeSet::new(),
    };
    find_distant(&kernel.body, None, &mut printer.distant);
    printer.prepare_memories();
    for variable in (0..kernel.values.len() as u32).map(Value).filter(|&v| kernel[v].def == Def::Variable) {
        printer.define(variable, &expression::literal(kernel[variable].ty, 0));
    }
    printer.list(start);
    printer.list(body);

    let [x, y, z] = kernel.workgroup_size;
    let mut extensions = String::from(if precise { GPU_SHADER5 } else { "" });
    for part in ["basic", "arithmetic", "ballot", "shuffle"].into_iter().filter(|_| kernel.has_subgroups()) {
        extensions += &format!("#extension GL_KHR_shader_subgroup_{part} : require\n");
    }
    let mut text = format!(
        "#version 310 es\n{extensions}precision highp float;\nprecision highp int;\n\
         layout(local_size_x = {x}, local_size_y = {y}, local_size_z = {z}) in;\n\n"
    );
    text += &printer.declarations();
    text.extend(printer.helpers.iter().flat_map(|helper| ["\n", helper.definition(), "\n"]));
    format!("{text}\nvoid main() {{\n{}}}\n", printer.out.text)
}

fn find_distant(list: &[Stmt], innermost: Option<Label>, distant: &mut BTreeSet<Label>) {
    for stmt in list {
        match &stmt.kind {
            StmtKind::Break(label) if Some(*label) != innermost => _ = distant.insert(*label),
            StmtKind::Block(label, body) | StmtKind::Loop(label, body) => {
                find_distant(body, Some(*label), distant)
            }
            kind => kind.lists().for_each(|inner| find_distant(inner, innermost, distant)),
        }
    }
}

fn type_name(ty: Type) -> &'static str {
    match ty {
        Type::Bool => "bool",
        Type::Word => "uint",
        Type::Float => "float",
    }
}

/// Whether the kernel orders its storage accesses between invocations.
fn orders_storage(kernel: &Kernel) -> bool {
    any(&kernel.body, &|kind| {
        matches!(
            kind,
            StmtKind::SubgroupBarrier
                | StmtKind::Barrier(Ordered { storage: true, .. })
                | StmtKind::Fence(Ordered { storage: true, .. })
        )
    })
}

impl Printer<'_> {
    fn define(&mut self, value: Value, expression: &str) {
        let ty = self.kernel[value].ty;
        let qualifier = if self.precise && ty == Type::Float { "precise " } else { "" };
        self.out.line(format!("{qualifier}{} {} = {expression};", type_name(ty), self.value(value)));
    }

    fn nested(&mut self, opening: impl Display, list: &[Stmt]) {
        self.out.line(opening);
        self.out.depth += 1;
        self.list(list);
        self.out.depth -= 1;
    }

    fn list(&mut self, mut list: &[Stmt]) {
        while let Some(first) = list.first() {
            if first.origin.line != 0 && first.origin.line != self.source_line {
                self.source_line = first.origin.line;
                self.out.line(format!("// line {}", self.source_line));
            }
            list = &list[self.statement(first, list)..];
        }
    }

    /// Prints the first statement of `list`, and maybe more. Gives their number.
    fn statement(&mut self, first: &Stmt, list: &[Stmt]) -> usize {
        match &first.kind {
            StmtKind::Let(_, Op::Load(address)) => return self.loads(address, list),
            StmtKind::Store(address, _) => return self.stores(address, list),
            StmtKind::Let(value, Op::Atomic(atomic, address)) => self.atomic(*value, *atomic, address),
            StmtKind::Let(value, op) => {
                let expression = self.expression(op);
                self.define(*value, &expression);
            }
            StmtKind::Set(to, from) => self.out.line(format!("{} = {};", self.value(*to), self.value(*from))),
            StmtKind::If(condition, then, otherwise) => {
                let condition = self.value(*condition);
                if then.is_empty() {
                    self.nested(format!("if (!{condition}) {{"), otherwise);
                } else {
                    self.nested(format!("if ({condition}) {{"), then);
                    if !otherwise.is_empty() {
                        self.nested("} else {", otherwise);
                    }
                }
                self.out.line("}");
            }
            StmtKind::Block(label, body) => self.labelled(*label, ["do {", "} while (false);"], body),
            StmtKind::Loop(label, body) => self.labelled(*label, ["for (;;) {", "}"], body),
            StmtKind::Break(label) => self.leave(*label),
            StmtKind::Barrier(ordered) => self.barrier(*ordered),
            StmtKind::SubgroupBarrier => self.out.line("subgroupMemoryBarrier(); subgroupBarrier();"),
            StmtKind::Fence(Ordered { storage: false, .. }) => self.out.line("memoryBarrierShared();"),
            StmtKind::Fence(Ordered { storage: true, .. }) => self.out.line("memoryBarrier();"),
        }
        1
    }

    fn barrier(&mut self, ordered: Ordered) {
        // In ES 3.10 `barrier` only waits; it promises nothing about memory.
        self.out.line(if ordered.storage { "groupMemoryBarrier();" } else { "memoryBarrierShared();" });
        self.out.line("barrier();");
    }

    fn labelled(&mut self, label: Label, [opening, closing]: [&str; 2], body: &[Stmt]) {
        if self.distant.contains(&label) {
            self.out.line(format!("bool leave{} = false;", label.0));
        }
        self.open.push(Open { label, passing: BTreeSet::new() });
        self.nested(opening, body);
        self.out.line(closing);
        let passing = self.open.pop().map(|open| open.passing).unwrap_or_default();
        if let Some(outer) = self.open.last_mut().filter(|_| !passing.is_empty()) {
            outer.passing.extend(passing.iter().filter(|&&target| target != outer.label));
            let flags: Vec<_> = passing.iter().map(|target| format!("leave{}", target.0)).collect();
            self.out.line(format!("if ({}) break;", flags.join(" || ")));
        }
    }

    fn leave(&mut self, label: Label) {
        if self.last_block == Some(label) {
            return self.out.line("return;");
        }
        if let Some(innermost) = self.open.last_mut().filter(|open| open.label != label) {
            innermost.passing.insert(label);
            self.out.line(format!("leave{} = true;", label.0));
        }
        self.out.line("break;");
    }
}

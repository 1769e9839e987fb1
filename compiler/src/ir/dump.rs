//! A kernel as text, for people and tests.
//!
//! `%3` is a temporary and `$3` a variable; a trailing `u` marks one that is uniform.

use std::fmt::{self, Display, Formatter};

use super::{Address, Atomic, Def, Kernel, Op, Stmt, StmtKind, Subgroup, Type, Value};

impl Display for Kernel {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "workgroup {:?}, {:?}", self.workgroup_size, self.arithmetic)?;
        for (index, m) in self.memories.iter().enumerate() {
            writeln!(f, "memory {}@{index}: {:?}, size {}, stride {}", m.name, m.space, m.size, m.stride)?;
        }
        self.dump_list(f, &self.body, 0)
    }
}

impl Kernel {
    fn dump_list(&self, f: &mut Formatter<'_>, list: &[Stmt], indent: usize) -> fmt::Result {
        for stmt in list {
            write!(f, "{:indent$}{}", "", self.describe(&stmt.kind))?;
            let lists: Vec<_> = stmt.kind.lists().collect();
            f.write_str(if lists.is_empty() { "" } else { " {" })?;
            match stmt.origin.line {
                0 => writeln!(f)?,
                line => writeln!(f, "  ; line {line}")?,
            }
            if let Some(first) = lists.first() {
                self.dump_list(f, first, indent + 2)?;
                if let Some(second) = lists.get(1).filter(|list| !list.is_empty()) {
                    writeln!(f, "{:indent$}}} else {{", "")?;
                    self.dump_list(f, second, indent + 2)?;
                }
                writeln!(f, "{:indent$}}}", "")?;
            }
        }
        Ok(())
    }

    /// One line for a statement, without what is nested in it.
    pub(crate) fn describe(&self, kind: &StmtKind) -> String {
        match kind {
            StmtKind::Let(to, op) => format!("{} = {}", self.dump_value(*to), self.dump_op(op)),
            StmtKind::Set(to, from) => format!("{} <- {}", self.dump_value(*to), self.dump_value(*from)),
            StmtKind::Store(to, from) => format!("{} <- {}", self.dump_address(to), self.dump_value(*from)),
            StmtKind::If(condition, ..) => format!("if {}", self.dump_value(*condition)),
            StmtKind::Block(label, _) => format!("block '{}", label.0),
            StmtKind::Loop(label, _) => format!("loop '{}", label.0),
            StmtKind::Break(label) => format!("break '{}", label.0),
            StmtKind::Barrier(ordered) => format!("barrier {ordered:?}"),
            StmtKind::SubgroupBarrier => "subgroup barrier".into(),
            StmtKind::Fence(ordered) => format!("fence {ordered:?}"),
        }
    }

    fn dump_op(&self, op: &Op) -> String {
        let v = |value: &Value| self.dump_value(*value);
        match op {
            Op::Copy(a) => v(a),
            Op::Unary(op, a) => format!("{op:?} {}", v(a)),
            Op::Binary(op, a, b) => format!("{op:?} {}, {}", v(a), v(b)),
            Op::Select(a, b, c) => format!("Select {}, {}, {}", v(a), v(b), v(c)),
            Op::MulAdd(a, b, c) => format!("MulAdd {}, {}, {}", v(a), v(b), v(c)),
            Op::Recode(from, to, a) => format!("Recode {:#x} to {:#x}, {}", from.0, to.0, v(a)),
            Op::Subgroup(Subgroup::Ballot(word, a)) => format!("Ballot.{word} {}", v(a)),
            Op::Subgroup(Subgroup::Shuffle(a, lane)) => format!("Shuffle {}, {}", v(a), v(lane)),
            Op::Subgroup(Subgroup::Combine(lanes, op, a)) => format!("Combine {lanes:?} {op:?} {}", v(a)),
            Op::Builtin(builtin) => format!("{builtin:?}"),
            Op::Size(memory) => format!("Size {}@{}", self[*memory].name, memory.0),
            Op::Load(address) => format!("Load {}", self.dump_address(address)),
            Op::Atomic(atomic, address) => {
                let what = match atomic {
                    Atomic::Load => "Load".into(),
                    Atomic::Exchange(a) => format!("Exchange {}", v(a)),
                    Atomic::CompareExchange(a, b) => format!("CompareExchange {}, {}", v(a), v(b)),
                    Atomic::Update(op, a) => format!("{op:?} {}", v(a)),
                };
                format!("Atomic {what}, {}", self.dump_address(address))
            }
        }
    }

    fn dump_address(&self, address: &Address) -> String {
        let mut text = format!("{}@{}[{}", self[address.memory].name, address.memory.0, address.offset);
        for term in &address.terms {
            let index = self.dump_value(term.index);
            text += &match term.length {
                Some(length) => format!(" + ({index} < {}) * {}", self.dump_value(length), term.stride),
                None => format!(" + {index} * {}", term.stride),
            };
        }
        match address.width {
            4 => text + "]",
            width => format!("{text}; width {width}]"),
        }
    }

    fn dump_value(&self, value: Value) -> String {
        let info = &self[value];
        let sigil = match (info.def, info.ty) {
            (Def::Const(bits), Type::Bool) => return (bits != 0).to_string(),
            (Def::Const(bits), Type::Word) => return bits.to_string(),
            (Def::Const(bits), Type::Float) => return format!("{:?}", f32::from_bits(bits)),
            (Def::Variable, _) => '$',
            (Def::Temporary, _) => '%',
        };
        let name = info.symbol.as_ref().map_or(String::new(), |symbol| format!("({})", symbol.name));
        format!("{sigil}{}{}{name}", value.0, if info.uniform { "u" } else { "" })
    }
}

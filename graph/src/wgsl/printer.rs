//! Prints a formula's operations as WGSL statements.

use std::fmt::Write;

use kernlet_ops::int8::parts::ROUNDING_WGSL;

use super::memory::Memory;
use crate::Element;
use crate::formula::{Formula, INDEX, Id, Loops, Op};
use crate::gpu::Team;
use crate::graph::NodeId;
use crate::scalar::{Binary, Reduction, Type, Unary};

pub(super) struct Printer<'a> {
    formula: &'a Formula,
    loops: &'a Loops,
    pub memory: Memory<'a>,
    /// The invocations that share each outermost reduction. The function then has their local index as `me`.
    pub team: Option<Team>,
    /// The node whose element the function has as `given`.
    pub given: Option<NodeId>,
    /// The counter that the function has as `channel + lane`, if `channel` is a multiple of 4 and `lane` is below that.
    pub channel: Option<Id>,
    /// Whether the device has `i64`, and multiplies fractions sooner with it.
    pub has_wide_products: bool,
    /// For each loop, the parts of inner loops' sums that are the same all through it.
    hoisted: Vec<Vec<String>>,
    /// Whether each operation is more than the index of loads, which write their own sums.
    is_value: Vec<bool>,
}

impl<'a> Printer<'a> {
    pub(super) fn new(formula: &'a Formula, loops: &'a Loops, memory: Memory<'a>) -> Self {
        let mut is_value = vec![false; formula.ops.len()];
        let users = formula.ops.iter().filter(|op| !matches!(op, Op::Load(..)));
        users.flat_map(Op::operands).chain([formula.root]).for_each(|id| is_value[id] = true);
        let hoisted = vec![Vec::new(); formula.ops.len()];
        Self {
            formula,
            loops,
            memory,
            team: None,
            given: None,
            channel: None,
            has_wide_products: false,
            hoisted,
            is_value,
        }
    }

    /// The statements of one loop.
    pub(super) fn body(&mut self, counter: Id, depth: usize) -> String {
        let (mut text, indent) = (String::new(), "    ".repeat(depth));
        for &id in &self.loops.bodies[counter] {
            if let Op::Reduce(reduction, inner, term) = self.formula.ops[id] {
                let (ty, extent) = (self.formula.types[id], self.formula.extent(inner));
                let (first, body) = (self.literal(ty, reduction.identity(ty)), self.body(inner, depth + 1));
                let next = binary(reduction.step(), ty, &format!("v{id}"), &self.value(term));
                let team = self.team.filter(|_| counter == INDEX);
                let (start, step) = team.map_or(("0".into(), "++".into()), |team| {
                    (format!("i32({})", team.member()), format!(" += {}", team.members))
                });
                text += &self.take_hoisted(inner, &indent);
                let _ = writeln!(text, "{indent}var v{id} = {first};");
                let _ = writeln!(
                    text,
                    "{indent}for (var v{inner} = {start}; v{inner} < {extent}; v{inner}{step}) {{"
                );
                let _ = writeln!(text, "{body}{indent}    v{id} = {next};\n{indent}}}");
                if let Some(team) = team {
                    let _ =
                        writeln!(text, "{indent}v{id} = {}(v{id}, me);", self.combiner(reduction, ty, team));
                }
            } else if let Some(value) = self.expression(id) {
                let _ = writeln!(text, "{indent}let v{id} = {value};");
            }
        }
        text
    }

    /// The statements that depend on a counter which is a function's argument.
    pub(super) fn inner_body(&mut self, counter: Id) -> String {
        let body = self.body(counter, 1);
        self.take_hoisted(counter, "    ") + &body
    }

    fn take_hoisted(&mut self, counter: Id, indent: &str) -> String {
        self.hoisted[counter].drain(..).map(|line| format!("{indent}{line}\n")).collect()
    }

    /// The name of the function that gives each member of a team the reduction of all their parts.
    fn combiner(&mut self, reduction: Reduction, ty: Type, team: Team) -> String {
        let (name, spacing) = (format!("team_{reduction:?}_{ty}").to_lowercase(), team.spacing());
        let (share, count) = if team.has_subgroups {
            let across = match reduction {
                Reduction::Sum => "subgroupAdd",
                Reduction::Product => "subgroupMul",
                Reduction::Min => "subgroupMin",
                Reduction::Max => "subgroupMax",
            };
            let share = format!(
                "let own = {across}(part);\n    if me == subgroupMin(me) {{\n        parts_{ty}[subgroup] = own;\n    }}"
            );
            (share, "subgroups".into())
        } else {
            (format!("parts_{ty}[me] = part;"), format!("{}u", team.members))
        };
        let next = binary(reduction.step(), ty, "total", &format!("parts_{ty}[first + member * {spacing}u]"));
        self.memory
            .functions
            .insert(format!("\nvar<workgroup> parts_{ty}: array<{ty}, {}>;\n", team.workgroup));
        self.memory.functions.insert(format!(
            "\nfn {name}(part: {ty}, me: u32) -> {ty} {{
    {share}
    workgroupBarrier();
    let first = me - {} * {spacing}u;
    var total = parts_{ty}[first];
    for (var member = 1u; member < {count}; member++) {{
        total = {next};
    }}
    workgroupBarrier();
    return total;
}}\n",
            team.member(),
        ));
        name
    }

    /// Gives `None` for what is written where it is used.
    fn expression(&mut self, id: Id) -> Option<String> {
        let Formula { ops, types, .. } = self.formula;
        Some(match ops[id] {
            Op::Literal(..) | Op::Counter(_) | Op::Reduce(..) => return None,
            Op::Load(node, ..) if Some(node) == self.given => "given".into(),
            Op::Load(node, element, index) => self.load(id, node, element, index),
            Op::Unary(operation, x) => unary(operation, types[x], &self.value(x)),
            Op::Binary(Binary::HighProduct, a, b) if self.has_wide_products => {
                format!("i32((i64({}) * i64({}) + 0x40000000) >> 31u)", self.value(a), self.value(b))
            }
            Op::Binary(operation, a, b) => {
                if matches!(operation, Binary::HighProduct | Binary::RoundingShift) {
                    self.memory.functions.insert(ROUNDING_WGSL.into());
                }
                binary(operation, types[a], &self.value(a), &self.value(b))
            }
            Op::Select(condition, yes, no) => {
                format!("select({}, {}, {})", self.value(no), self.value(yes), self.value(condition))
            }
            Op::Sum(..) if !self.is_value[id] => return None,
            Op::Sum(constant, ref terms) => {
                let constant = (constant != 0).then(|| self.literal(Type::I32, constant as u32));
                self.sum(id, constant, terms)
            }
            Op::Digit { x, unit: 1, base } => format!("i32(u32({}) % {base}u)", self.value(x)),
            Op::Digit { x, unit, base } => format!("i32(u32({}) / {unit}u % {base}u)", self.value(x)),
        })
    }

    fn load(&mut self, id: Id, node: NodeId, element: Element, index: Id) -> String {
        let (constant, terms) = match self.formula.ops[index] {
            Op::Literal(_, bits) => (bits, Vec::new()),
            Op::Sum(constant, ref terms) => (constant as u32, terms.clone()),
            _ => (0, vec![(index, 1)]),
        };
        // The four lanes then share one load.
        let others: Vec<_> =
            terms.iter().copied().filter(|&term| Some(term) != self.channel.map(|id| (id, 1))).collect();
        if others.len() < terms.len()
            && others.iter().all(|&(_, by)| by % 4 == 0)
            && let Some((name, start)) = self.memory.quad_loader(node, element)
            && constant.is_multiple_of(4)
        {
            let offset = self.memory.offset(constant.wrapping_add(start as u32));
            return format!("{name}(u32({} + channel) / 4u)[lane]", self.sum(id, Some(offset), &others));
        }
        let (name, start) = self.memory.loader(node, element);
        let offset = self.memory.offset(constant.wrapping_add(start as u32));
        format!("{name}(u32({}))", self.sum(id, Some(offset), &terms))
    }

    /// The sum that the operation `id` needs. The terms that its loop does not change are added up before that.
    fn sum(&mut self, id: Id, first: Option<String>, terms: &[(Id, i32)]) -> String {
        let home = self.loops.homes[id];
        let (mut outer, mut inner) = (Vec::from_iter(first), Vec::new());
        for &(x, by) in terms {
            let term = if by == 1 {
                self.value(x)
            } else {
                format!("v{x} * {}", self.literal(Type::I32, by as u32))
            };
            if self.loops.homes[x] == home { &mut inner } else { &mut outer }.push(term);
        }
        if outer.len() > 1 && home != INDEX {
            self.hoisted[home].push(format!("let start{id} = {};", outer.join(" + ")));
            outer = vec![format!("start{id}")];
        }
        [outer, inner].concat().join(" + ")
    }

    pub(super) fn value(&mut self, id: Id) -> String {
        if let Op::Literal(ty, bits) = self.formula.ops[id] {
            self.literal(ty, bits)
        } else {
            format!("v{id}")
        }
    }

    fn literal(&mut self, ty: Type, bits: u32) -> String {
        match (ty, f32::from_bits(bits)) {
            (Type::Bool, _) => (bits != 0).to_string(),
            (Type::U32, _) => format!("{bits}u"),
            (Type::I32, _) if (bits as i32) < 0 => format!("i32({})", bits as i32),
            (Type::I32, _) => format!("{bits}i"),
            (Type::F32, float) if float.is_finite() && float.is_sign_negative() => format!("({float:?}f)"),
            (Type::F32, float) if float.is_finite() => format!("{float:?}f"),
            // WGSL has no constant that is not finite, and a call is no constant.
            (Type::F32, _) => {
                self.memory
                    .functions
                    .insert("\nfn from_bits(bits: u32) -> f32 {\n    return bitcast<f32>(bits);\n}\n".into());
                format!("from_bits({bits:#x}u)")
            }
        }
    }
}

fn unary(operation: Unary, ty: Type, x: &str) -> String {
    let function = match operation {
        Unary::Negate => "-",
        Unary::Not if ty == Type::Bool => "!",
        Unary::Not => "~",
        Unary::Abs => "abs",
        Unary::LeadingZeros => "countLeadingZeros",
        Unary::Floor => "floor",
        Unary::Ceil => "ceil",
        Unary::RoundTiesEven => "round",
        Unary::Sqrt => "sqrt",
        Unary::Exp => "exp",
        Unary::Ln => "log",
        Unary::Sin => "sin",
        Unary::Cos => "cos",
        // Some drivers divide two exponentials, which overflow. Past this the result is 1 anyway.
        Unary::Tanh => return format!("tanh(clamp({x}, -15, 15))"),
        Unary::Half => return format!("unpack2x16float(pack2x16float(vec2f({x}, 0))).x"),
        Unary::Convert(to) => return format!("{to}({x})"),
        Unary::Bitcast(to) => return format!("bitcast<{to}>({x})"),
    };
    format!("{function}({x})")
}

fn binary(operation: Binary, ty: Type, a: &str, b: &str) -> String {
    let operator = match operation {
        Binary::Add => "+",
        Binary::Subtract => "-",
        Binary::Multiply => "*",
        Binary::Divide => "/",
        Binary::Remainder => "%",
        Binary::And => "&",
        Binary::Or => "|",
        Binary::Xor if ty == Type::Bool => "!=",
        Binary::Xor => "^",
        Binary::Equal => "==",
        Binary::Less => "<",
        Binary::LessOrEqual => "<=",
        Binary::ShiftLeft => return format!("{a} << u32({b})"),
        Binary::ShiftRight => return format!("{a} >> u32({b})"),
        Binary::Min => return format!("min({a}, {b})"),
        Binary::Max => return format!("max({a}, {b})"),
        Binary::Power => return format!("pow({a}, {b})"),
        Binary::Atan2 => return format!("atan2({a}, {b})"),
        Binary::HighProduct => return format!("high_product({a}, {b})"),
        Binary::RoundingShift => return format!("shift_down({a}, u32({b}) & 31u)"),
    };
    format!("{a} {operator} {b}")
}

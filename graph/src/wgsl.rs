//! Prints a map as a WGSL kernel.
//!
//! A kernel binds the whole arena and the whole block of constants, so it has two bindings whatever it reads, and a
//! tensor may start at any word. Offsets are parameters, so maps that differ only in those share a kernel.
//! Only a block that is too large for one binding is bound in parts.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::ops::Range;

use kernlet_ops::int8::parts::ROUNDING_WGSL;

use crate::Element;
use crate::formula::{Formula, INDEX, Id, Loops, Op};
use crate::graph::NodeId;
use crate::scalar::{Binary, Type, Unary};

const WORKGROUP: usize = 64;
/// The most workgroups that every device takes along an axis.
const AXIS: usize = 65_535;
/// The words of parameters that every device takes. Further offsets are literals.
const MAX_PARAMS: usize = 16;

/// Where a tensor starts, in bytes.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Place {
    Arena(usize),
    Constants(usize),
}

/// The bindings through which a kernel reads one constant.
#[derive(Clone, Debug)]
pub(crate) struct Reach {
    /// Their numbers among the kernel's bindings of constants. They follow each other in the block.
    pub bindings: Range<usize>,
    /// The bytes of the block that the first one has. All but the last are as long.
    pub first: Range<usize>,
}

pub(crate) struct Printed {
    pub wgsl: String,
    pub params: Vec<u32>,
    pub groups: [u32; 3],
    pub reads_constants: bool,
}

/// The kernel that stores a map's elements in the arena, from the byte `result` on.
pub(crate) fn print(
    formula: &Formula,
    element: Element,
    result: usize,
    place: &dyn Fn(NodeId) -> Place,
) -> Printed {
    print_in_parts(formula, element, result, place, &|_| Reach { bindings: 0..1, first: 0..usize::MAX })
}

/// The same, where `reach` says how each constant is bound.
pub(crate) fn print_in_parts(
    formula: &Formula,
    element: Element,
    result: usize,
    place: &dyn Fn(NodeId) -> Place,
    reach: &dyn Fn(NodeId) -> Reach,
) -> Printed {
    let loops = Loops::of(formula);
    let mut is_value = vec![false; formula.ops.len()];
    let users = formula.ops.iter().filter(|op| !matches!(op, Op::Load(..)));
    users.flat_map(Op::operands).chain([formula.root]).for_each(|id| is_value[id] = true);
    let mut printer = Printer {
        is_value,
        formula,
        loops: &loops,
        place,
        reach,
        params: vec![(result / 4) as u32],
        functions: BTreeSet::new(),
        hoisted: vec![Vec::new(); formula.ops.len()],
        constant_bindings: 0,
    };
    let body = printer.body(INDEX, 1);
    let root = printer.value(formula.root);
    let Printer { params, functions, constant_bindings, .. } = printer;

    let mut wgsl = String::from("@group(0) @binding(0) var<storage, read_write> arena: array<u32>;\n");
    for n in 0..constant_bindings {
        let _ = writeln!(wgsl, "@group(0) @binding({}) var<storage> {}: array<u32>;", n + 1, constants(n));
    }
    let offsets: String = (1..params.len()).map(|n| format!(", offset{n}: i32")).collect();
    let (len, ty) = (loops.trips[INDEX] as usize, element.ty());
    let (invocations, functions) = (len.div_ceil(element.lanes()), String::from_iter(functions));
    let _ = write!(
        wgsl,
        "struct Params {{ result: u32{offsets} }}
var<immediate> p: Params;
{functions}
fn element(v{INDEX}: i32) -> {ty} {{
{body}    return {root};
}}

@compute @workgroup_size({WORKGROUP})
fn main(
    @builtin(workgroup_id) group: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) me: u32,
) {{
    let invocation = (group.y * groups.x + group.x) * {WORKGROUP}u + me;
    if invocation >= {invocations}u {{
        return;
    }}
{}}}
",
        store(element, len)
    );
    let count = invocations.div_ceil(WORKGROUP);
    let rows = count.div_ceil(AXIS);
    Printed {
        wgsl,
        params,
        groups: [count.div_ceil(rows) as u32, rows as u32, 1],
        reads_constants: constant_bindings > 0,
    }
}

/// An invocation stores whole words, so it computes all the elements that share one.
fn store(element: Element, len: usize) -> String {
    let (lanes, bits) = (element.lanes(), 8 * element.size());
    let field = match element {
        Element::I64 => {
            return "    let value = element(i32(invocation));
    arena[p.result + invocation * 2u] = u32(value);
    arena[p.result + invocation * 2u + 1u] = u32(value >> 31u);\n"
                .into();
        }
        _ if lanes == 1 => {
            return "    arena[p.result + invocation] = bitcast<u32>(element(i32(invocation)));\n".into();
        }
        Element::F16 => "pack2x16float(vec2f(value, 0))",
        _ => "u32(value)",
    };
    let mask = (1u32 << bits) - 1;
    format!(
        "    var word = 0u;
    for (var lane = 0u; lane < min({lanes}u, {len}u - invocation * {lanes}u); lane++) {{
        let value = element(i32(invocation * {lanes}u + lane));
        word |= ({field} & {mask:#x}u) << (lane * {bits}u);
    }}
    arena[p.result + invocation] = word;\n"
    )
}

/// The name of a binding of constants.
fn constants(n: usize) -> String {
    if n == 0 { "constants".into() } else { format!("constants{n}") }
}

/// The function that reads a word of a constant that runs through several bindings, and its name.
fn joiner(Reach { bindings, first }: &Reach) -> (String, String) {
    let (name, words) = (format!("{}_on", constants(bindings.start)), first.len() / 4);
    let mut function = format!("\nfn {name}(index: u32) -> u32 {{\n");
    for (binding, n) in bindings.clone().enumerate().skip(1).rev().map(|(n, binding)| (constants(binding), n))
    {
        let start = n * words;
        let _ = writeln!(
            function,
            "    if index >= {start}u {{\n        return {binding}[index - {start}u];\n    }}"
        );
    }
    (format!("{function}    return {}[index];\n}}\n", constants(bindings.start)), name)
}

/// The function that reads an element of `buffer`, and its name. `word` prints a read of one of its words.
fn loader(buffer: &str, element: Element, word: impl Fn(&str) -> String) -> (String, String) {
    let byte = format!("({} << (24u - (index & 3u) * 8u))", word("index >> 2u"));
    let half = format!("({} << (16u - (index & 1u) * 16u))", word("index >> 1u"));
    let value = match element {
        Element::Bool => format!("({byte} >> 24u) != 0u"),
        Element::I8 => format!("i32{byte} >> 24u"),
        Element::U8 => format!("i32({byte} >> 24u)"),
        Element::I16 => format!("i32{half} >> 16u"),
        Element::F16 => format!("unpack2x16float{half}.y"),
        Element::I64 => {
            let [low, high] = ["index * 2u", "index * 2u + 1u"].map(|index| format!("i32({})", word(index)));
            format!("select(({high} >> 31u) ^ 0x7fffffff, {low}, {high} == ({low} >> 31u))")
        }
        _ => format!("bitcast<{}>({})", element.ty(), word("index")),
    };
    let name = format!("{buffer}_{element:?}").to_lowercase();
    (format!("\nfn {name}(index: u32) -> {} {{\n    return {value};\n}}\n", element.ty()), name)
}

struct Printer<'a> {
    formula: &'a Formula,
    loops: &'a Loops,
    place: &'a dyn Fn(NodeId) -> Place,
    reach: &'a dyn Fn(NodeId) -> Reach,
    params: Vec<u32>,
    functions: BTreeSet<String>,
    /// For each loop, the parts of inner loops' sums that are the same all through it.
    hoisted: Vec<Vec<String>>,
    /// Whether each operation is more than the index of loads, which write their own sums.
    is_value: Vec<bool>,
    constant_bindings: usize,
}

impl Printer<'_> {
    fn body(&mut self, counter: Id, depth: usize) -> String {
        let (mut text, indent) = (String::new(), "    ".repeat(depth));
        for &id in &self.loops.bodies[counter] {
            if let Op::Reduce(reduction, inner, term) = self.formula.ops[id] {
                let (ty, extent) = (self.formula.types[id], self.formula.extent(inner));
                let (first, body) = (self.literal(ty, reduction.identity(ty)), self.body(inner, depth + 1));
                let next = binary(reduction.step(), ty, &format!("v{id}"), &self.value(term));
                for line in std::mem::take(&mut self.hoisted[inner]) {
                    let _ = writeln!(text, "{indent}{line}");
                }
                let _ = writeln!(text, "{indent}var v{id} = {first};");
                let _ = writeln!(text, "{indent}for (var v{inner} = 0; v{inner} < {extent}; v{inner}++) {{");
                let _ = writeln!(text, "{body}{indent}    v{id} = {next};\n{indent}}}");
            } else if let Some(value) = self.expression(id) {
                let _ = writeln!(text, "{indent}let v{id} = {value};");
            }
        }
        text
    }

    /// Gives `None` for what is written where it is used.
    fn expression(&mut self, id: Id) -> Option<String> {
        let Formula { ops, types, .. } = self.formula;
        Some(match ops[id] {
            Op::Literal(..) | Op::Counter(_) | Op::Reduce(..) => return None,
            Op::Load(node, element, index) => self.load(id, node, element, index),
            Op::Unary(operation, x) => unary(operation, types[x], &self.value(x)),
            Op::Binary(operation, a, b) => {
                if matches!(operation, Binary::HighProduct | Binary::RoundingShift) {
                    self.functions.insert(ROUNDING_WGSL.into());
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

    /// The name of the function that reads a tensor, and the byte at which the tensor starts for it.
    fn loader(&mut self, node: NodeId, element: Element) -> (String, usize) {
        let whole = |buffer: &str| loader(buffer, element, |index| format!("{buffer}[{index}]"));
        let ((function, name), start) = match (self.place)(node) {
            Place::Arena(start) => (whole("arena"), start),
            Place::Constants(start) => {
                let reach = (self.reach)(node);
                self.constant_bindings = self.constant_bindings.max(reach.bindings.end);
                let loader = if reach.bindings.len() == 1 {
                    whole(&constants(reach.bindings.start))
                } else {
                    let (function, name) = joiner(&reach);
                    self.functions.insert(function);
                    loader(&name, element, |index| format!("{name}({index})"))
                };
                (loader, start - reach.first.start)
            }
        };
        self.functions.insert(function);
        (name, start)
    }

    fn load(&mut self, id: Id, node: NodeId, element: Element, index: Id) -> String {
        let (name, start) = self.loader(node, element);
        let (constant, terms) = match self.formula.ops[index] {
            Op::Literal(_, bits) => (bits, Vec::new()),
            Op::Sum(constant, ref terms) => (constant as u32, terms.clone()),
            _ => (0, vec![(index, 1)]),
        };
        let offset = constant.wrapping_add((start / element.size()) as u32);
        let offset = if self.params.len() < MAX_PARAMS {
            self.params.push(offset);
            format!("p.offset{}", self.params.len() - 1)
        } else {
            self.literal(Type::I32, offset)
        };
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

    fn value(&mut self, id: Id) -> String {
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
                self.functions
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

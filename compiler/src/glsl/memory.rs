//! Declares memories as arrays, and prints loads, stores and atomics.
//!
//! A driver cannot prove that four scalar accesses are aligned, so an array has the widest element that all
//! its accesses allow, and neighbouring accesses to one element become one.

use super::expression::literal;
use super::{Printer, orders_storage};
use crate::ir::{
    Address, Atomic, Binary, Kernel, Memory, MemoryId, Op, Ordered, Space, Stmt, StmtKind, Type, Value, walk,
};

const COMPONENTS: &str = "xyzw";

/// How a memory is declared.
pub(super) struct Array {
    name: String,
    /// The size of an element: 4, 8 or 16 bytes.
    unit: u32,
    /// Its elements are `int`, for the sake of signed atomics.
    signed: bool,
}

impl Array {
    pub(super) fn plan(kernel: &Kernel) -> Vec<Self> {
        // Or-ing byte counts keeps their common powers of two.
        let mut steps: Vec<u32> =
            kernel.memories.iter().map(|memory| memory.size | memory.stride | 16).collect();
        let mut signed = vec![false; steps.len()];
        walk(&kernel.body, &mut |stmt| {
            let Some(address) = stmt.kind.address() else { return };
            let at = address.memory.0 as usize;
            address.terms.iter().for_each(|term| steps[at] |= term.stride);
            match stmt.kind {
                StmtKind::Let(_, Op::Atomic(atomic, _)) => {
                    steps[at] |= 4;
                    signed[at] |= matches!(atomic, Atomic::Update(Binary::SMin | Binary::SMax, _));
                }
                StmtKind::Store(..) if address.width < 4 => steps[at] |= 4,
                _ => {}
            }
        });
        let array = |(at, memory): (usize, &Memory)| {
            let hint: String = memory.name.chars().filter(char::is_ascii_alphanumeric).take(32).collect();
            let unit = match memory.space {
                // Under std140 no narrower element is packed.
                Space::Uniform { .. } => 16,
                Space::Private | Space::Constant(_) => 4,
                _ => (1 << steps[at].trailing_zeros()).max(4),
            };
            Self { name: format!("m{at}_{hint}"), unit, signed: signed[at] }
        };
        kernel.memories.iter().enumerate().map(array).collect()
    }

    fn element(&self) -> &'static str {
        if self.signed { "int" } else { vector_type(self.unit as usize / 4) }
    }

    /// A `uint` as what the array holds.
    fn word(&self, word: &str) -> String {
        if self.signed { format!("int({word})") } else { word.into() }
    }
}

fn vector_type(words: usize) -> &'static str {
    ["uint", "uvec2", "uvec3", "uvec4"][words - 1]
}

impl Printer<'_> {
    fn array(&self, memory: MemoryId) -> &Array {
        &self.arrays[memory.0 as usize]
    }

    /// The global declarations. Storage and uniform blocks are each numbered densely, in slot order.
    pub(super) fn declarations(&self) -> String {
        let (mut text, mut storage, mut uniform) = (String::new(), 0, 0);
        let coherent = if orders_storage(self.kernel) { "coherent " } else { "" };
        for (n, (memory, array)) in self.kernel.memories.iter().zip(&self.arrays).enumerate() {
            let (name, element, len) = (&array.name, array.element(), memory.size.div_ceil(array.unit));
            text += &match &memory.space {
                Space::Storage { written, .. } => {
                    let (binding, access) = (storage, if *written { coherent } else { "readonly " });
                    storage += 1;
                    format!(
                        "layout(std430, binding = {binding}) {access}buffer Block{n} {{ {element} {name}[]; }};\n"
                    )
                }
                Space::Uniform { .. } => {
                    let binding = uniform;
                    uniform += 1;
                    format!(
                        "layout(std140, binding = {binding}) uniform Block{n} {{ {element} {name}[{len}]; }};\n"
                    )
                }
                Space::Workgroup { .. } => format!("shared {element} {name}[{len}];\n"),
                Space::Private => format!("{element} {name}[{len}];\n"),
                Space::Constant(words) => {
                    let words: Vec<_> = words.iter().map(|&word| literal(Type::Word, word)).collect();
                    let rows: Vec<_> = words.chunks(8).map(|row| row.join(", ")).collect();
                    format!("const uint {name}[{len}] = uint[](\n  {});\n", rows.join(",\n  "))
                }
            };
        }
        text
    }

    /// Has the invocations zero workgroup memory between them.
    pub(super) fn prepare_memories(&mut self) {
        let invocations: u32 = self.kernel.workgroup_size.iter().product();
        let zeroed = self
            .kernel
            .memories
            .iter()
            .zip(&self.arrays)
            .filter(|(m, _)| m.space == Space::Workgroup { zeroed: true });
        let fill = |(memory, array): (&Memory, &Array)| {
            let (name, element, len) = (&array.name, array.element(), memory.size.div_ceil(array.unit));
            format!(
                "for (uint i = gl_LocalInvocationIndex; i < {len}u; i += {invocations}u) {name}[i] = {element}(0);"
            )
        };
        let fills: Vec<_> = zeroed.map(fill).collect();
        if !fills.is_empty() {
            fills.into_iter().for_each(|fill| self.out.line(fill));
            self.barrier(Ordered { workgroup: true, storage: false });
        }
    }

    /// The bytes bound, less a last partial element, which no run-time array's length can depend on.
    pub(super) fn size(&self, memory: MemoryId) -> String {
        let Array { name, unit, .. } = self.array(memory);
        format!("uint({name}.length()) * {unit}u")
    }

    /// An address in multiples of `unit` bytes, rounded down. The unit must divide its strides.
    fn position(&self, address: &Address, unit: u32) -> String {
        let mut parts = Vec::new();
        for term in &address.terms {
            let mut index = self.value(term.index);
            if let Some(length) = term.length {
                index = match self.kernel.constant(length) {
                    Some(length) => format!("min({index}, {}u)", length.saturating_sub(1)),
                    None => format!("min({index}, {} - 1u)", self.value(length)),
                };
            } else if let Some(constant) = self.kernel.constant(term.index) {
                // In code that never runs it may be out of range, which GLSL refuses.
                let memory = &self.kernel[address.memory];
                let room =
                    memory.size.saturating_sub(address.offset + u32::from(address.width)) / term.stride;
                index = format!("{}u", if memory.stride == 0 { constant.min(room) } else { constant });
            }
            parts.push(if term.stride == unit {
                index
            } else {
                format!("{index} * {}u", term.stride / unit)
            });
        }
        if address.offset >= unit || parts.is_empty() {
            parts.push(format!("{}u", address.offset / unit));
        }
        parts.join(" + ")
    }

    /// Whether an address keeps its place within the array's elements, whatever its indices are.
    fn is_regular(&self, address: &Address) -> bool {
        address.terms.iter().all(|term| term.stride.is_multiple_of(self.array(address.memory).unit))
    }

    /// The `count` words from the one that an address lies in. Only a regular address has more than one.
    fn words(&self, address: &Address, count: usize) -> String {
        let Array { name, unit, .. } = self.array(address.memory);
        if !self.is_regular(address) {
            let byte = self.position(address, 1);
            return match unit {
                4 => format!("{name}[({byte}) / 4u]"),
                _ => format!("{name}[({byte}) / {unit}u][({byte}) % {unit}u / 4u]"),
            };
        }
        let (element, first) = (self.position(address, *unit), (address.offset % unit / 4) as usize);
        if count == *unit as usize / 4 {
            format!("{name}[{element}]")
        } else {
            format!("{name}[{element}].{}", &COMPONENTS[first..first + count])
        }
    }

    /// The number of bits below a narrow scalar in its word.
    fn shift(&self, address: &Address) -> String {
        format!("({}) % 4u * 8u", self.position(address, 1))
    }

    /// The values of the loads, or of the stores, with which `list` goes through one element word by word.
    fn run(&self, start: &Address, list: &[Stmt]) -> Vec<Value> {
        let unit = self.array(start.memory).unit;
        let room =
            if self.is_regular(start) && start.width == 4 { (unit - start.offset % unit) / 4 } else { 1 };
        let next = |(stmt, n): (&Stmt, u32)| match (&list[0].kind, &stmt.kind) {
            (StmtKind::Let(..), StmtKind::Let(value, Op::Load(address)))
            | (StmtKind::Store(..), StmtKind::Store(address, value)) => {
                (*address == Address { offset: start.offset + 4 * n, ..start.clone() }).then_some(*value)
            }
            _ => None,
        };
        list.iter().zip(0..room).map_while(next).collect()
    }

    /// Prints the load that starts `list`, and those that it merges with. Gives their number.
    pub(super) fn loads(&mut self, address: &Address, list: &[Stmt]) -> usize {
        let values = self.run(address, list);
        let mut source = self.words(address, values.len());
        if self.array(address.memory).signed {
            source = format!("uint({source})");
        }
        if address.width < 4 {
            source = format!("{source} >> {} & {:#x}u", self.shift(address), (1 << (8 * address.width)) - 1);
        }
        if values.len() > 1 {
            self.out.line(format!("{} w{} = {source};", vector_type(values.len()), values[0].0));
        }
        for (&value, component) in values.iter().zip(COMPONENTS.chars()) {
            let word =
                if values.len() > 1 { format!("w{}.{component}", values[0].0) } else { source.clone() };
            let is_float = self.kernel[value].ty == Type::Float;
            self.define(value, &if is_float { format!("uintBitsToFloat({word})") } else { word });
        }
        values.len()
    }

    /// Prints the store that starts `list`, and those that it merges with. Gives their number.
    pub(super) fn stores(&mut self, address: &Address, list: &[Stmt]) -> usize {
        let word = |value| match (self.kernel.constant(value), self.kernel[value].ty) {
            (Some(bits), _) => literal(Type::Word, bits),
            (None, Type::Float) => format!("floatBitsToUint({})", self.value(value)),
            (None, _) => self.value(value),
        };
        let words: Vec<_> = self.run(address, list).into_iter().map(word).collect();
        let (target, array) = (self.words(address, words.len()), self.array(address.memory));
        if address.width < 4 {
            // Other invocations may be writing the rest of the word.
            let (shift, mask) = (self.shift(address), (1 << (8 * address.width)) - 1);
            let clear = array.word(&format!("~({mask:#x}u << {shift})"));
            let set = array.word(&format!("({} & {mask:#x}u) << {shift}", words[0]));
            self.out.line(format!("atomicAnd({target}, {clear}); atomicOr({target}, {set});"));
        } else if let [only] = &words[..] {
            self.out.line(format!("{target} = {};", array.word(only)));
        } else {
            self.out.line(format!("{target} = {}({});", vector_type(words.len()), words.join(", ")));
        }
        words.len()
    }

    pub(super) fn atomic(&mut self, result: Value, atomic: Atomic, address: &Address) {
        let (target, array) = (self.words(address, 1), self.array(address.memory));
        let operand = |value| array.word(&self.value(value));
        let call = match atomic {
            Atomic::Load
                if matches!(self.kernel[address.memory].space, Space::Storage { written: false, .. }) =>
            {
                target
            }
            Atomic::Load => format!("atomicOr({target}, {})", array.word("0u")),
            Atomic::Exchange(new) => format!("atomicExchange({target}, {})", operand(new)),
            Atomic::CompareExchange(old, new) => {
                format!("atomicCompSwap({target}, {}, {})", operand(old), operand(new))
            }
            Atomic::Update(op @ (Binary::UMin | Binary::UMax), value) if array.signed => {
                return self.unsigned_extreme(result, &target, op, value);
            }
            Atomic::Update(op, value) => {
                let name = match op {
                    Binary::UMin | Binary::SMin => "Min".into(),
                    Binary::UMax | Binary::SMax => "Max".into(),
                    _ => format!("{op:?}"),
                };
                format!("atomic{name}({target}, {})", operand(value))
            }
        };
        self.define(result, &if array.signed { format!("uint({call})") } else { call });
    }

    /// An unsigned minimum or maximum on an array of `int`: swaps until the value that it saw still stands.
    fn unsigned_extreme(&mut self, result: Value, target: &str, op: Binary, value: Value) {
        let (old, value) = (self.value(result), self.value(value));
        let function = if op == Binary::UMin { "min" } else { "max" };
        self.define(result, "0u");
        self.out.line("for (;;) {");
        self.out.line(format!(
            "  uint seen = uint(atomicCompSwap({target}, int({old}), int({function}({old}, {value}))));"
        ));
        self.out.line(format!("  if (seen == {old}) break;"));
        self.out.line(format!("  {old} = seen;"));
        self.out.line("}");
    }
}

//! A kernel's bindings and parameters, and the functions through which it reads tensors.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::ops::Range;

use super::Printed;
use crate::Element;
use crate::graph::NodeId;

/// The words of parameters that every device takes. Further offsets are literals.
const MAX_PARAMS: usize = 16;

/// One access to a lone word of an array of vectors would have GLES declare it, and load all of it, as words.
const LANE_OF: &str = "
fn lane_of(quad: vec4u, word: u32) -> u32 {
    let pair = select(quad.xy, quad.zw, (word & 2u) != 0u);
    return select(pair.x, pair.y, (word & 1u) != 0u);
}
";

/// Where a tensor starts, in bytes.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Place {
    Arena(usize),
    Constants(usize),
    /// At the start of a bound input, whose size may be a multiple of 16.
    Input {
        number: usize,
        is_whole_quads: bool,
    },
}

/// The bindings through which a kernel reads one constant.
#[derive(Clone, Debug)]
pub(crate) struct Reach {
    /// Their numbers among the kernel's bindings of constants. They follow each other in the block.
    pub bindings: Range<usize>,
    /// The bytes of the block that the first one has. All but the last are as long.
    pub first: Range<usize>,
}

/// Where a step's tensors lie.
#[derive(Clone, Copy)]
pub(crate) struct Layout<'a> {
    /// The byte of the arena at which its result starts.
    pub result: usize,
    pub place: &'a dyn Fn(NodeId) -> Place,
    pub reach: &'a dyn Fn(NodeId) -> Reach,
}

pub(super) struct Memory<'a> {
    layout: Layout<'a>,
    /// Whether the arena, and the constants, are arrays of `vec4u` and not of words.
    is_wide: [bool; 2],
    params: Vec<u32>,
    constant_bindings: usize,
    /// The number of each bound input that it reads, and whether that is an array of `vec4u`.
    inputs: Vec<(usize, bool)>,
    /// What the kernel's own code calls.
    pub functions: BTreeSet<String>,
}

/// How the words of one tensor are reached.
struct Source {
    name: String,
    is_wide: bool,
    /// `name` is a function that joins several bindings.
    is_joined: bool,
    /// The byte at which the tensor starts there.
    start: usize,
}

impl Source {
    fn word(&self, index: &str) -> String {
        if self.is_joined { format!("{}({index})", self.name) } else { word(&self.name, self.is_wide, index) }
    }
}

fn word(buffer: &str, is_wide: bool, index: &str) -> String {
    if is_wide {
        format!("lane_of({buffer}[({index}) >> 2u], {index})")
    } else {
        format!("{buffer}[{index}]")
    }
}

/// The name of a binding of constants.
fn constants(n: usize) -> String {
    if n == 0 { "constants".into() } else { format!("constants{n}") }
}

impl<'a> Memory<'a> {
    /// `p.result` counts the arena's own elements, so the result must start at one.
    pub(super) fn new(layout: Layout<'a>, is_wide: [bool; 2]) -> Self {
        let params = vec![(layout.result / if is_wide[0] { 16 } else { 4 }) as u32];
        Self {
            layout,
            is_wide,
            params,
            constant_bindings: 0,
            inputs: Vec::new(),
            functions: is_wide.contains(&true).then(|| LANE_OF.into()).into_iter().collect(),
        }
    }

    /// The kernel, of which `code` is all but the declarations and the functions.
    pub(super) fn finish(self, code: &str, groups: [u32; 3]) -> Printed {
        let [arena, block] = self.is_wide.map(|is_wide| if is_wide { "vec4u" } else { "u32" });
        let mut wgsl = format!("@group(0) @binding(0) var<storage, read_write> arena: array<{arena}>;\n");
        for n in 0..self.constant_bindings {
            let _ = writeln!(
                wgsl,
                "@group(0) @binding({}) var<storage> {}: array<{block}>;",
                n + 1,
                constants(n)
            );
        }
        for (n, &(_, is_wide)) in self.inputs.iter().enumerate() {
            let (binding, element) = (1 + self.constant_bindings + n, if is_wide { "vec4u" } else { "u32" });
            let _ = writeln!(wgsl, "@group(0) @binding({binding}) var<storage> input{n}: array<{element}>;");
        }
        let offsets: String = (1..self.params.len()).map(|n| format!(", offset{n}: i32")).collect();
        let functions = String::from_iter(self.functions);
        let _ = write!(
            wgsl,
            "struct Params {{ result: u32{offsets} }}\nvar<immediate> p: Params;\n{functions}\n{code}"
        );
        let inputs = self.inputs.into_iter().map(|(number, _)| number).collect();
        Printed { wgsl, params: self.params, groups, inputs, reads_constants: self.constant_bindings > 0 }
    }

    /// An `i32` that is a parameter, while there is room for one.
    pub(super) fn offset(&mut self, offset: u32) -> String {
        if self.params.len() == MAX_PARAMS {
            return format!("i32({})", offset as i32);
        }
        self.params.push(offset);
        format!("p.offset{}", self.params.len() - 1)
    }

    fn source(&mut self, node: NodeId) -> Source {
        let start = match (self.layout.place)(node) {
            Place::Arena(start) => {
                return Source { name: "arena".into(), is_wide: self.is_wide[0], is_joined: false, start };
            }
            Place::Constants(start) => start,
            Place::Input { number, is_whole_quads } => {
                let input = (number, is_whole_quads && self.is_wide[1]);
                let n = self.inputs.iter().position(|&known| known == input).unwrap_or_else(|| {
                    self.inputs.push(input);
                    self.inputs.len() - 1
                });
                return Source { name: format!("input{n}"), is_wide: input.1, is_joined: false, start: 0 };
            }
        };
        let (Reach { bindings, first }, is_wide) = ((self.layout.reach)(node), self.is_wide[1]);
        self.constant_bindings = self.constant_bindings.max(bindings.end);
        let (name, start) = (constants(bindings.start), start - first.start);
        if bindings.len() == 1 {
            return Source { name, is_wide, is_joined: false, start };
        }
        let mut function = format!("\nfn {name}_on(index: u32) -> u32 {{\n");
        for (n, binding) in bindings.enumerate().skip(1).rev() {
            let start = n * first.len() / 4;
            let word = word(&constants(binding), is_wide, &format!("index - {start}u"));
            let _ = writeln!(function, "    if index >= {start}u {{\n        return {word};\n    }}");
        }
        self.functions.insert(format!("{function}    return {};\n}}\n", word(&name, is_wide, "index")));
        Source { name: format!("{name}_on"), is_wide: false, is_joined: true, start }
    }

    /// The name of the function that reads an element, and the index that it takes for the tensor's first.
    pub(super) fn loader(&mut self, node: NodeId, element: Element) -> (String, usize) {
        let source = self.source(node);
        let byte = format!("({} << (24u - (index & 3u) * 8u))", source.word("index >> 2u"));
        let half = format!("({} << (16u - (index & 1u) * 16u))", source.word("index >> 1u"));
        let value = match element {
            Element::Bool => format!("({byte} >> 24u) != 0u"),
            Element::I8 => format!("i32{byte} >> 24u"),
            Element::U8 => format!("i32({byte} >> 24u)"),
            Element::I16 => format!("i32{half} >> 16u"),
            Element::F16 => format!("unpack2x16float{half}.y"),
            Element::I64 => {
                let [low, high] =
                    ["index * 2u", "index * 2u + 1u"].map(|index| format!("i32({})", source.word(index)));
                format!("select(({high} >> 31u) ^ 0x7fffffff, {low}, {high} == ({low} >> 31u))")
            }
            _ => format!("bitcast<{}>({})", element.ty(), source.word("index")),
        };
        let name = format!("{}_{element:?}", source.name).to_lowercase();
        self.functions
            .insert(format!("\nfn {name}(index: u32) -> {} {{\n    return {value};\n}}\n", element.ty()));
        (name, source.start / element.size())
    }

    /// Declares `name(index)`, which gives one element of a tensor.
    pub(super) fn declare_scalars(&mut self, name: &str, node: NodeId, element: Element) {
        let (loader, start) = self.loader(node, element);
        let start = self.offset(start as u32);
        self.declare(name, &element.ty().to_string(), &format!("return {loader}(u32({start} + index));"));
    }

    /// Declares `name(index)`, which gives one word of a tensor.
    pub(super) fn declare_words(&mut self, name: &str, node: NodeId) {
        let source = self.source(node);
        let start = self.offset(source.start as u32 / 4);
        self.declare(name, "u32", &format!("return {};", source.word(&format!("u32({start} + index)"))));
    }

    /// Declares `name(index)`, which gives the place in `arena` of one word of a tensor that lies there.
    pub(super) fn declare_place(&mut self, name: &str, node: NodeId) {
        let start = self.source(node).start;
        let start = self.offset(start as u32 / 4);
        self.declare(name, "u32", &format!("return u32({start} + index);"));
    }

    /// Like [`loader`](Self::loader), for a function that takes a quarter of the index and reads four elements at once.
    /// Gives `None` if they cannot be read at once.
    pub(super) fn quad_loader(&mut self, node: NodeId, element: Element) -> Option<(String, usize)> {
        let (source, ty) = (self.source(node), format!("vec4<{}>", element.ty()));
        let word = |n: usize| source.word(&format!("quad * {}u + {n}u", element.size()));
        let value = match element {
            _ if !source.start.is_multiple_of(4 * element.size()) => return None,
            Element::F32 | Element::I32 if source.is_wide => format!("bitcast<{ty}>({}[quad])", source.name),
            Element::F16 => format!("vec4f(unpack2x16float({}), unpack2x16float({}))", word(0), word(1)),
            Element::I8 => format!("unpack4xI8({})", word(0)),
            Element::U8 => format!("vec4i(unpack4xU8({}))", word(0)),
            _ => return None,
        };
        let name = format!("{}_{element:?}x4", source.name).to_lowercase();
        self.functions.insert(format!("\nfn {name}(quad: u32) -> {ty} {{\n    return {value};\n}}\n"));
        Some((name, source.start / element.size()))
    }

    /// Declares `name(index)`, which gives four elements of a tensor of `len`. Any past its end repeat the last.
    /// If `is_aligned`, `index` counts fours of elements.
    pub(super) fn declare_quads(
        &mut self,
        name: &str,
        node: NodeId,
        (element, len): (Element, usize),
        is_aligned: bool,
    ) {
        let value = if is_aligned && let Some((loader, start)) = self.quad_loader(node, element) {
            format!("{loader}(u32({} + index))", self.offset(start as u32 / 4))
        } else {
            let one = format!("{name}_element");
            self.declare_scalars(&one, node, element);
            let lane = |n| {
                if is_aligned {
                    format!("{one}(index * 4 + {n})")
                } else {
                    format!("{one}(min(index + {n}, {}))", len - 1)
                }
            };
            format!("vec4({})", [0, 1, 2, 3].map(lane).join(", "))
        };
        self.declare(name, &format!("vec4<{}>", element.ty()), &format!("return {value};"));
    }

    /// Declares `name(index)`, which gives a `ty`.
    pub(super) fn declare(&mut self, name: &str, ty: &str, body: &str) {
        self.functions.insert(format!("\nfn {name}(index: i32) -> {ty} {{\n    {body}\n}}\n"));
    }
}

/// The bits with which `value` is stored, in the low end of a word.
pub(super) fn bits(element: Element, value: &str) -> String {
    match element {
        Element::F16 => format!("(pack2x16float(vec2f({value}, 0)) & 0xffffu)"),
        _ if element.lanes() == 1 => format!("bitcast<u32>({value})"),
        _ => format!("(u32({value}) & {:#x}u)", (1u32 << (8 * element.size())) - 1),
    }
}

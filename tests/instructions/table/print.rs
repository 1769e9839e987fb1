//! Prints a table of cases as one kernel, in WGSL, GLSL or SPIR-V assembly.
//!
//! Each invocation reads a row of `input`, which holds every case's operands, and writes a row of
//! `output`, which holds every result.

use std::collections::BTreeSet;

use super::case::{Case, Kind, Type};

/// The discriminant is the language's position among a case's spellings.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Language {
    Wgsl,
    Glsl,
    Assembly,
}

/// A case with the types and the offsets that it has in one kernel.
pub struct Placed<'a> {
    pub case: &'a Case,
    pub spelling: &'static str,
    pub operands: Vec<(Type, usize)>,
    pub result: (Type, usize),
}

pub struct Batch<'a> {
    pub cases: Vec<Placed<'a>>,
    pub input_words: usize,
    pub output_words: usize,
    language: Language,
    lanes: usize,
}

pub const WORKGROUP: usize = 32;
const NAMES: [&str; 4] = ["a", "b", "c", "d"];

impl<'a> Batch<'a> {
    /// The cases that `language` can spell, with componentwise ones on vectors of `lanes`.
    pub fn new(cases: &'a [Case], language: Language, lanes: usize) -> Self {
        let mut batch = Self { cases: Vec::new(), input_words: 0, output_words: 0, language, lanes };
        for case in cases {
            let Some(spelling) = case.spelling(language as usize) else { continue };
            let place = |ty: Type, words: &mut usize| {
                let (ty, offset) = (case.widen(ty, lanes), *words);
                *words += ty.len();
                (ty, offset)
            };
            let operands = case.operands.iter().map(|&ty| place(ty, &mut batch.input_words)).collect();
            let result = place(case.result, &mut batch.output_words);
            batch.cases.push(Placed { case, spelling, operands, result });
        }
        batch
    }

    pub fn has_halves(&self) -> bool {
        let mut types = self.cases.iter().flat_map(|placed| placed.operands.iter().chain([&placed.result]));
        types.any(|(ty, _)| ty.kind == Kind::Half)
    }

    pub fn source(&self) -> String {
        let (input_words, output_words) = (self.input_words, self.output_words);
        let blocks = || self.cases.iter().map(|placed| self.block(placed)).collect::<String>();
        let halves = self.has_halves();
        match self.language {
            Language::Wgsl => format!(
                "{}@group(0) @binding(0) var<storage> source: array<u32>;
                @group(0) @binding(1) var<storage, read_write> sink: array<u32>;
                @compute @workgroup_size({WORKGROUP}) fn main(@builtin(global_invocation_id) id: vec3u) {{
                let i = id.x * {input_words}u; let o = id.x * {output_words}u;\n{}}}",
                if halves { "enable f16;\n" } else { "" },
                blocks(),
            ),
            Language::Glsl => format!(
                "#version 450
                #extension GL_EXT_shader_explicit_arithmetic_types_float16 : enable
                layout(local_size_x = {WORKGROUP}) in;
                layout(binding = 0) readonly buffer Source {{ uint source[]; }};
                layout(binding = 1) writeonly buffer Sink {{ uint sink[]; }};
                void main() {{
                uint i = gl_GlobalInvocationID.x * {input_words}u, o = gl_GlobalInvocationID.x * {output_words}u;\n{}}}",
                blocks(),
            ),
            Language::Assembly => Assembler::new(self.lanes > 1).module(self, halves),
        }
    }

    fn type_name(&self, Type { kind, rows, columns, .. }: Type) -> String {
        let (wgsl, glsl, prefix) = match kind {
            Kind::Unsigned => ("u32", "uint", "u"),
            Kind::Signed => ("i32", "int", "i"),
            Kind::Bool => ("bool", "bool", "b"),
            Kind::Float => ("f32", "float", ""),
            Kind::Half => ("f16", "float16_t", "f16"),
        };
        match (self.language, columns, rows) {
            (Language::Wgsl, 1, 1) => wgsl.into(),
            (Language::Wgsl, 1, _) => format!("vec{rows}<{wgsl}>"),
            (Language::Wgsl, ..) => format!("mat{columns}x{rows}<{wgsl}>"),
            (_, 1, 1) => glsl.into(),
            (_, 1, _) => format!("{prefix}vec{rows}"),
            _ => format!("{prefix}mat{columns}x{rows}"),
        }
    }

    /// One case in WGSL or GLSL. `$R` names the result's type, and GLSL may use `r` and `s` of it.
    fn block(&self, placed: &Placed) -> String {
        let wgsl = self.language == Language::Wgsl;
        let (to_float, to_bits) =
            if wgsl { ("bitcast<f32>", "bitcast<u32>") } else { ("uintBitsToFloat", "floatBitsToUint") };
        let mut text = String::from("{ ");
        for (name, &(ty, offset)) in NAMES.iter().zip(&placed.operands) {
            let scalar = self.type_name(ty.matrix(1, 1));
            let load = |k| match ty.kind {
                Kind::Float | Kind::Half => format!("{scalar}({to_float}(source[i + {k}u]))"),
                _ => format!("{scalar}(source[i + {k}u])"),
            };
            let (components, ty) =
                ((offset..offset + ty.len()).map(load).collect::<Vec<_>>(), self.type_name(ty));
            text += &format!("{} {name} = {ty}({}); ", if wgsl { "let" } else { &ty }, components.join(", "));
        }
        let (ty, offset) = placed.result;
        let mut value = placed.spelling.replace("$R", &self.type_name(ty));
        if value.chars().all(char::is_alphanumeric) {
            value += &format!("({})", NAMES[..placed.operands.len()].join(", "));
        }
        text += &match wgsl {
            true => format!("let r: {} = {value}; ", self.type_name(ty)),
            false => format!("{} r, s; r = {value}; ", self.type_name(ty)),
        };
        for k in 0..ty.len() {
            let component = match (ty.columns, ty.rows) {
                (1, 1) => "r".into(),
                (1, _) => format!("r[{k}]"),
                (_, rows) => format!("r[{}][{}]", k / rows, k % rows),
            };
            let word = match ty.kind {
                Kind::Float | Kind::Half => {
                    format!("{to_bits}({}({component}))", if wgsl { "f32" } else { "float" })
                }
                _ => format!("{}({component})", if wgsl { "u32" } else { "uint" }),
            };
            text += &format!("sink[o + {}u] = {word}; ", offset + k);
        }
        text + "}\n"
    }
}

/// Writes SPIR-V assembly, declaring types and constants as they are first needed.
struct Assembler {
    declared: BTreeSet<String>,
    globals: String,
    body: String,
    next: usize,
    /// Signed values get unsigned types, so that only the opcode tells their sign.
    hide_signs: bool,
}

impl Assembler {
    fn new(hide_signs: bool) -> Self {
        let declared = ["%u32", "%u32x3"].map(String::from).into();
        Self { declared, globals: String::new(), body: String::new(), next: 0, hide_signs }
    }

    fn declare(&mut self, name: String, definition: String) -> String {
        if self.declared.insert(name.clone()) {
            self.globals += &format!("{name} = {definition}\n");
        }
        name
    }

    fn ty(&mut self, ty: Type) -> String {
        if ty.len() > 1 {
            let (op, part, count) = match ty.columns {
                1 => ("OpTypeVector", self.ty(ty.vector(1)), ty.rows),
                _ => ("OpTypeMatrix", self.ty(ty.matrix(1, ty.rows)), ty.columns),
            };
            return self.declare(format!("{part}x{count}"), format!("{op} {part} {count}"));
        }
        let (name, definition) = match ty.kind {
            Kind::Signed if !self.hide_signs => ("%i32", "OpTypeInt 32 1"),
            Kind::Signed | Kind::Unsigned => ("%u32", "OpTypeInt 32 0"),
            Kind::Bool => ("%bool", "OpTypeBool"),
            Kind::Float => ("%f32", "OpTypeFloat 32"),
            Kind::Half => ("%f16", "OpTypeFloat 16"),
        };
        self.declare(name.into(), definition.into())
    }

    fn number(&mut self, n: usize) -> String {
        self.declare(format!("%n{n}"), format!("OpConstant %u32 {n}"))
    }

    fn emit(&mut self, instruction: String) -> String {
        self.next += 1;
        self.body += &format!("%v{} = {instruction}\n", self.next);
        format!("%v{}", self.next)
    }

    fn pointer(&mut self, buffer: &str, offset: usize) -> String {
        let offset = self.number(offset);
        let index = self.emit(format!("OpIAdd %u32 %{buffer}_row {offset}"));
        self.emit(format!("OpAccessChain %word_pointer %{buffer} %n0 {index}"))
    }

    /// The type of the columns or components of a composite, and their number.
    fn parts(ty: Type) -> (Type, usize) {
        if ty.columns > 1 { (ty.matrix(1, ty.rows), ty.columns) } else { (ty.vector(1), ty.rows) }
    }

    fn load(&mut self, ty: Type, offset: usize) -> String {
        let name = self.ty(ty);
        if ty.len() > 1 {
            let (part, count) = Self::parts(ty);
            let parts: Vec<_> = (0..count).map(|k| self.load(part, offset + k * part.len())).collect();
            return self.emit(format!("OpCompositeConstruct {name} {}", parts.join(" ")));
        }
        if ty.kind == Kind::Half {
            let float = self.load(super::case::F, offset);
            return self.emit(format!("OpFConvert {name} {float}"));
        }
        let pointer = self.pointer("source", offset);
        let word = self.emit(format!("OpLoad %u32 {pointer}"));
        match &*name {
            "%u32" => word,
            "%bool" => self.emit(format!("OpINotEqual %bool {word} %n0")),
            _ => self.emit(format!("OpBitcast {name} {word}")),
        }
    }

    fn store(&mut self, ty: Type, offset: usize, value: &str) {
        if ty.len() > 1 {
            let (part, count) = Self::parts(ty);
            let name = self.ty(part);
            for k in 0..count {
                let value = self.emit(format!("OpCompositeExtract {name} {value} {k}"));
                self.store(part, offset + k * part.len(), &value);
            }
            return;
        }
        let word = match &*self.ty(ty) {
            "%u32" => value.into(),
            "%bool" => self.emit(format!("OpSelect %u32 {value} %n1 %n0")),
            "%f16" => {
                let float = self.emit(format!("OpFConvert %f32 {value}"));
                self.emit(format!("OpBitcast %u32 {float}"))
            }
            _ => self.emit(format!("OpBitcast %u32 {value}")),
        };
        let pointer = self.pointer("sink", offset);
        self.body += &format!("OpStore {pointer} {word}\n");
    }

    /// A spelling is instructions separated by `;`, of which the last gives the result. Each is an
    /// opcode or a GLSL.std.450 name, then a result type unless it is the case's, then operands.
    /// `%t` is the result before. The types are `%A` of the first operand, `%AA` and `%AI` of a
    /// struct of it with itself or with integers, and `%V` is a variable of the result's type.
    fn case(&mut self, placed: &Placed) {
        let operands: Vec<_> = placed.operands.iter().map(|&(ty, offset)| self.load(ty, offset)).collect();
        let (first, result) = (placed.operands[0].0, self.ty(placed.result.0));
        let (first, integers) = (self.ty(first), self.ty(super::case::I.vector(first.rows)));
        let mut previous = String::new();
        for instruction in placed.spelling.split("; ") {
            let mut words = instruction.split(' ');
            let (opcode, mut ty, mut arguments) =
                (words.next().unwrap_or_default(), result.clone(), Vec::new());
            for word in words {
                match word {
                    "%A" => ty.clone_from(&first),
                    "%AA" | "%AI" => {
                        let second = if word == "%AA" { &first } else { &integers };
                        ty = self.declare(
                            format!("{first}_{}", &second[1..]),
                            format!("OpTypeStruct {first} {second}"),
                        );
                    }
                    "%V" => {
                        let pointer = self
                            .declare(format!("{result}_pointer"), format!("OpTypePointer Private {result}"));
                        arguments.push(
                            self.declare(
                                format!("{result}_variable"),
                                format!("OpVariable {pointer} Private"),
                            ),
                        );
                    }
                    "%t" => arguments.push(previous.clone()),
                    _ => arguments.push(match NAMES.iter().position(|&name| name == word) {
                        Some(k) => operands[k].clone(),
                        None => word.into(),
                    }),
                }
            }
            let arguments = if arguments.is_empty() { &operands } else { &arguments }.join(" ");
            previous = self.emit(match opcode.starts_with("Op") {
                true => format!("{opcode} {ty} {arguments}"),
                false => format!("OpExtInst {ty} %glsl {opcode} {arguments}"),
            });
        }
        self.store(placed.result.0, placed.result.1, &previous);
    }

    fn module(mut self, batch: &Batch, halves: bool) -> String {
        let [_, _, input_words, output_words] =
            [0, 1, batch.input_words, batch.output_words].map(|n| self.number(n));
        self.ty(super::case::F);
        batch.cases.iter().for_each(|placed| self.case(placed));
        let variables = self.declared.iter().filter(|name| name.ends_with("_variable"));
        let variables = variables.cloned().collect::<Vec<_>>().join(" ");
        let mut capabilities = String::from("OpCapability Shader\n");
        if halves {
            capabilities += "OpCapability Float16\n";
        }
        if self.body.contains("Packed") {
            capabilities += "OpCapability DotProduct\nOpCapability DotProductInput4x8BitPacked\n";
            capabilities += "OpExtension \"SPV_KHR_integer_dot_product\"\n";
        }
        format!(
            "{capabilities}%glsl = OpExtInstImport \"GLSL.std.450\"
            OpMemoryModel Logical GLSL450
            OpEntryPoint GLCompute %main \"main\" %id %source %sink {variables}
            OpExecutionMode %main LocalSize {WORKGROUP} 1 1
            OpDecorate %id BuiltIn GlobalInvocationId
            OpDecorate %words ArrayStride 4
            OpDecorate %block Block
            OpMemberDecorate %block 0 Offset 0
            OpDecorate %source DescriptorSet 0
            OpDecorate %source Binding 0
            OpDecorate %sink DescriptorSet 0
            OpDecorate %sink Binding 1
            %void = OpTypeVoid
            %signature = OpTypeFunction %void
            %u32 = OpTypeInt 32 0
            %u32x3 = OpTypeVector %u32 3
            %words = OpTypeRuntimeArray %u32
            %block = OpTypeStruct %words
            %block_pointer = OpTypePointer StorageBuffer %block
            %word_pointer = OpTypePointer StorageBuffer %u32
            %id_pointer = OpTypePointer Input %u32x3
            %id = OpVariable %id_pointer Input
            %source = OpVariable %block_pointer StorageBuffer
            %sink = OpVariable %block_pointer StorageBuffer
            {}%main = OpFunction %void None %signature
            %start = OpLabel
            %position = OpLoad %u32x3 %id
            %x = OpCompositeExtract %u32 %position 0
            %source_row = OpIMul %u32 %x {input_words}
            %sink_row = OpIMul %u32 %x {output_words}
            {}OpReturn
            OpFunctionEnd",
            self.globals, self.body,
        )
    }
}

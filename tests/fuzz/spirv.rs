//! Damaged SPIR-V is refused, or gives forms that are sound.

use fastrand::Rng;
use kernlet::DeviceError;
use kernlet::compiler::{Compiled, FormKind, Native, Options, Source, compile};
use rspirv::grammar::{INSTRUCTION_TABLE, Instruction as Grammar, OperandKind};
use rspirv::spirv::Op;

use crate::driver::{changed, fuzz, pick};
use crate::exercise::{assert_inert, exercise};
use crate::{corpus, generator, tools};

/// Text that would mean something if it were printed as it is.
const NAMES: [&[u8]; 9] = [
    b"",
    b"main",
    b"a\"; }\n#error",
    b"*/ \\",
    b"gl_Position",
    b"\xff\xc3(",
    b"\x1b[2J\xe2\x80\xae",
    b"self",
    b"a__b",
];
/// Control flow with phis, calls and every way out of a loop, in few instructions.
const BRANCHES: &str = "#version 450
    layout(local_size_x = 4) in;
    layout(binding = 0) buffer B { uint n; mat3 m; vec3 v[]; }; shared int s[4];
    float f(inout vec3 x, uint k) { switch (k) { case 1: x.y += 1; case 2: return x[k]; } return modf(x.z, x.x); }
    void main() {
        vec3 own[3] = vec3[](m[0], m[1], cross(m[2], v[n]));
        for (uint i = 0; i < n; i++) {
            if (f(own[i], i) > 2 && n != 7) continue;
            do { barrier(); if (s[i] == 3) return; if (s[0] < 0) break; } while (++s[i] < 4);
            v[i] = m * own[n];
        }
        n = bitfieldExtract(packUnorm4x8(v[0].xxyz), atomicMax(s[n], 3), 4) + v.length();
    }";

#[test]
fn damaged_spirv_is_refused_or_gives_sound_forms() {
    let hardened = |text: &str| {
        let compiled = compile(text, &Options::new().forms(&[FormKind::Spirv])).unwrap();
        compiled.form(FormKind::Spirv).unwrap().bytes.to_vec()
    };
    let narrow = corpus::ASSEMBLY.replace("OpTypeInt 64 0", "OpTypeInt 8 0");
    let mut modules = vec![hardened(corpus::WGSL), hardened(&generator::generate(1).source)];
    modules.extend([corpus::ASSEMBLY, &narrow].iter().filter_map(|text| tools::assemble(text, "vulkan1.3")));
    for (text, target) in [(corpus::GLSL, "vulkan1.3"), (BRANCHES, "vulkan1.0"), (BRANCHES, "vulkan1.2")] {
        let plain = tools::glsl(text, &["-g", "--target-env", target]);
        modules.extend(plain.as_deref().and_then(tools::optimise).into_iter().chain(plain));
    }
    let originals: Vec<_> = modules.iter().map(|bytes| Module::parse(bytes)).collect();
    fuzz("spirv", 150, |rng| {
        let mut module = pick(rng, &originals);
        for _ in 0..=rng.usize(..6) >> rng.u32(..3) {
            module.mutate(rng);
        }
        let bytes = module.bytes(rng);
        let Some(compiled) = compile_somehow(rng, Source::spirv(&bytes)) else { return false };
        // The tool takes as long as ten cases.
        if rng.u8(..16) == 0 && validate(&bytes, "vulkan1.3") == Some(Ok(())) {
            assert_valid(&compiled);
        }
        true
    });
}

/// Compiles to one form of any kind, and checks what can be checked of it here.
pub(crate) fn compile_somehow(rng: &mut Rng, source: Source<'_>) -> Option<Compiled> {
    let (form, options) = (pick(rng, FormKind::ALL), Options::new().debug(rng.u8(..4) == 0));
    let options = match rng.u8(..6) {
        0 => options.forms(&[]).native(pick(rng, &[Native::Float, Native::Fixed])),
        _ => options.forms(&[form]),
    };
    let refused = |error: &kernlet::compiler::Error| {
        assert!(!error.message().starts_with("the compiler failed"), "{error}");
        assert_inert(&error.to_string());
    };
    let compiled = compile(source, &options).inspect_err(refused).ok()?;
    let glsl = compiled.form(FormKind::Glsl).ok().map(|form| str::from_utf8(form.bytes).unwrap());
    for text in glsl.into_iter().chain(compiled.rust()) {
        assert!(text.bytes().all(|byte| matches!(byte, b'\n' | b' '..=b'~')), "not plain ASCII: {text}");
    }
    if matches!(form, FormKind::Bytecode | FormKind::FixedBytecode) && compiled.form(form).is_ok() {
        let loaded = exercise(rng, &compiled.package(), form);
        assert!(!matches!(loaded, Err(DeviceError::Package(_))), "the bytecode is unsound: {loaded:?}");
    }
    Some(compiled)
}

fn validate(module: &[u8], target: &str) -> Option<Result<(), String>> {
    let arguments = ["--target-env", target, "--scalar-block-layout"];
    Some(tools::run("spirv-val", &arguments, "kernel.spv", module)?.map(drop))
}

/// Khronos's tools take the forms that would reach a driver.
pub(crate) fn assert_valid(compiled: &Compiled) {
    if let Ok(form) = compiled.form(FormKind::Spirv) {
        validate(form.bytes, "vulkan1.1").unwrap_or(Ok(())).unwrap_or_else(|said| panic!("{said}"));
    }
    // glslang stands for one device. A workgroup that is too large for a device is refused when it is loaded.
    let [x, y, z] = compiled.package().interface().workgroup_size();
    if let Ok(form) = compiled.form(FormKind::Glsl)
        && x.max(y) <= 1024
        && z <= 64
        && let Some(Err(said)) = tools::run("glslangValidator", &[], "kernel.comp", form.bytes)
    {
        panic!("{said}");
    }
}

#[derive(Clone)]
struct Module {
    header: [u32; 5],
    code: Vec<Instruction>,
}

#[derive(Clone)]
struct Instruction {
    grammar: &'static Grammar<'static>,
    operands: Vec<u32>,
}

impl Instruction {
    /// The last kind repeats. Strings and literals that take several words make this a guess.
    fn kind(&self, n: usize) -> Option<OperandKind> {
        self.grammar.operands.get(n).or(self.grammar.operands.last()).map(|operand| operand.kind)
    }

    fn place(&self, kind: OperandKind) -> Option<usize> {
        (0..self.operands.len().min(2)).find(|&n| self.kind(n) == Some(kind))
    }

    fn id(&self) -> Option<u32> {
        self.place(OperandKind::IdResult).map(|n| self.operands[n])
    }

    /// Results of one class can stand for one another: values of one type, labels, or types.
    fn class(&self) -> (Option<u32>, bool) {
        (self.place(OperandKind::IdResultType).map(|n| self.operands[n]), self.grammar.opcode == Op::Label)
    }
}

impl Module {
    fn parse(bytes: &[u8]) -> Self {
        let words: Vec<_> = bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect();
        let ((&header, mut rest), mut code) = (words.split_first_chunk().unwrap(), Vec::new());
        while let Some(&first) = rest.first() {
            let grammar = INSTRUCTION_TABLE.lookup_opcode(first & 0xffff).unwrap();
            code.push(Instruction { grammar, operands: rest[1..first as usize >> 16].to_vec() });
            rest = &rest[first as usize >> 16..];
        }
        Self { header, code }
    }

    /// Now and then with damage that no instruction can express.
    fn bytes(&self, rng: &mut Rng) -> Vec<u8> {
        let mut words = self.header.to_vec();
        for Instruction { grammar, operands } in &self.code {
            words.push((operands.len() as u32 + 1) << 16 | grammar.opcode as u32);
            words.extend(operands);
        }
        if rng.u8(..16) == 0 {
            let at = rng.usize(..words.len());
            words[at] = changed(rng, words[at]);
        }
        words.into_iter().flat_map(u32::to_le_bytes).collect()
    }

    /// The place of an instruction for which `wanted` holds.
    fn find(&self, rng: &mut Rng, wanted: impl Fn(&Instruction) -> bool) -> Option<usize> {
        rng.choice((0..self.code.len()).filter(|&n| wanted(&self.code[n])).collect::<Vec<_>>())
    }

    fn mutate(&mut self, rng: &mut Rng) -> Option<()> {
        let branches = |op| matches!(op, Op::Branch | Op::BranchConditional | Op::Switch);
        let merges = |op| matches!(op, Op::Phi | Op::LoopMerge | Op::SelectionMerge);
        let at = match rng.u8(..8) {
            0 | 1 => self.find(rng, |i| branches(i.grammar.opcode) || merges(i.grammar.opcode))?,
            2 => self.find(rng, |i| i.grammar.opcode.is_type() || i.grammar.opcode.is_annotation())?,
            _ => self.find(rng, |i| !matches!(i.grammar.opcode, Op::Line | Op::Name | Op::MemberName))?,
        };
        let near = (at + rng.usize(..16)).saturating_sub(8).min(self.code.len() - 1);
        match rng.u8(..20) {
            0 => _ = self.code.remove(at),
            1 => self.code.swap(at, near),
            2 => {
                let mut copy = self.code[at].clone();
                if let Some(n) = copy.place(OperandKind::IdResult) {
                    (copy.operands[n], self.header[3]) = (self.header[3], self.header[3] + 1);
                }
                self.code.insert(near, copy);
            }
            3 if rng.bool() => _ = self.code[at].operands.pop(),
            3 => {
                let last = *self.code[at].operands.last()?;
                self.code[at].operands.push(last);
            }
            4 | 5 => self.rename(rng)?,
            6..9 => {
                let shape = self.code[at].grammar.operands;
                let alike = INSTRUCTION_TABLE.iter().filter(|other| other.operands == shape);
                let core: Vec<_> = alike.filter(|other| (other.opcode as u32) < 410).collect();
                self.code[at].grammar = rng.choice(core)?;
            }
            9 => {
                let call = self.find(rng, |i| i.grammar.opcode == Op::ExtInst)?;
                *self.code[call].operands.get_mut(3)? = rng.u32(1..82);
            }
            10 | 11 => {
                let at = self.find(rng, |i| matches!(i.grammar.opcode, Op::Constant | Op::SpecConstant))?;
                let value = self.code[at].operands.last_mut()?;
                *value = changed(rng, *value);
            }
            _ => self.change_operand(rng, at)?,
        }
        Some(())
    }

    /// An id mostly becomes a recent one of its class, which gets past the checks of types.
    fn change_operand(&mut self, rng: &mut Rng, at: usize) -> Option<()> {
        use OperandKind::{IdMemorySemantics, IdRef, IdResult, IdResultType, IdScope, PairIdRefIdRef};
        let instruction = &self.code[at];
        let places = (0..instruction.operands.len()).filter(|&n| instruction.kind(n) != Some(IdResult));
        let n = rng.choice(places.collect::<Vec<_>>())?;
        let old = instruction.operands[n];
        let is_id = matches!(
            instruction.kind(n)?,
            IdRef | IdResultType | IdScope | IdMemorySemantics | PairIdRefIdRef
        ) || instruction.grammar.opcode == Op::Switch && n % 2 == 1;
        let class = self.code.iter().find(|other| is_id && other.id() == Some(old)).map(Instruction::class);
        self.code[at].operands[n] = match class {
            Some(class @ (_, is_label)) => {
                let (loose, seen) =
                    (rng.u8(..6) == 0, &self.code[..if is_label { self.code.len() } else { at }]);
                let ids: Vec<_> = seen
                    .iter()
                    .filter(|other| loose || other.class() == class)
                    .filter_map(Instruction::id)
                    .collect();
                let recent = if is_label || rng.bool() { 0 } else { ids.len().saturating_sub(4) };
                *rng.choice(&ids[recent..])?
            }
            None => changed(rng, old),
        };
        Some(())
    }

    fn rename(&mut self, rng: &mut Rng) -> Option<()> {
        let named = [Op::Name, Op::MemberName, Op::String, Op::Source, Op::EntryPoint];
        let op = pick(rng, &named);
        let at = self.find(rng, |i| i.grammar.opcode == op)?;
        let instruction = &mut self.code[at];
        let start = (0..instruction.operands.len())
            .find(|&n| instruction.kind(n) == Some(OperandKind::LiteralString))?;
        let len = instruction.operands[start..].iter().position(|word| word >> 24 == 0)? + 1;
        let text = [pick(rng, &NAMES).repeat(pick(rng, &[1, 1, 400])), vec![0; 4]].concat();
        instruction
            .operands
            .splice(start..start + len, text.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)));
        Some(())
    }
}

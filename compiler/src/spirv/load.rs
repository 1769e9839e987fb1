//! Bytes to an `rspirv` module, with what only a debugger reads taken out or set aside.
//!
//! `rspirv` trusts word counts and cannot parse some valid instructions, so each one is looked at first.

use rspirv::dr::{self, Module, Operand};
use rspirv::spirv::{Capability, MAGIC_NUMBER, Op, Word};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{InstructionExt, malformed};
use crate::error::{Error, Result, Warning};
use crate::limits;
use crate::source::{Position, SourceFile, Sources};

const HEADER_WORDS: usize = 5;
/// The largest id bound that the SPIR-V specification asks anyone to take.
const MAX_BOUND: u32 = 4_194_303;

/// A module as it was written, not yet checked.
#[derive(Default)]
pub(crate) struct Loaded {
    pub module: Module,
    pub sources: Sources,
    /// Where functions and global variables were declared.
    pub declared: FxHashMap<Word, Position>,
    pub warnings: Vec<Warning>,
}

pub(crate) fn load(bytes: &[u8]) -> Result<Loaded> {
    let words = words(bytes)?;
    let mut sifter = Sifter { kept: words[..HEADER_WORDS].to_vec(), ..Sifter::default() };
    let mut rest = &words[HEADER_WORDS..];
    while let Some(&first) = rest.first() {
        let offset = 4 * (words.len() - rest.len());
        let Some((instruction, tail)) =
            rest.split_at_checked(first as usize >> 16).filter(|_| first >> 16 != 0)
        else {
            return Err(malformed(format!("the instruction at byte {offset} is cut short")));
        };
        let op = Op::from_u32(first & 0xffff)
            .ok_or_else(|| malformed(format!("unknown opcode {} at byte {offset}", first & 0xffff)))?;
        sifter.sift(op, &instruction[1..])?;
        rest = tail;
    }
    let Sifter { kept, mut loaded, spec_ops, texts, .. } = sifter;
    loaded.module = dr::load_words(&kept).map_err(malformed)?;
    for global in &mut loaded.module.types_global_values {
        if spec_ops.contains(&global.id()) {
            *global = spec_constant_op(global)?;
        }
    }
    for file in &mut loaded.sources.files {
        file.text = texts.get(&file.id).map(|text| as_numbered(&String::from_utf8_lossy(text)).to_owned());
    }
    Ok(loaded)
}

fn words(bytes: &[u8]) -> Result<Vec<u32>> {
    if bytes.len() > limits::SPIRV_BYTES {
        return Err(Error::new(format!(
            "the SPIR-V module is larger than the limit of {} bytes",
            limits::SPIRV_BYTES
        )));
    }
    let (chunks, tail) = bytes.as_chunks();
    let decode = match chunks.first() {
        Some(&magic) if u32::from_le_bytes(magic) == MAGIC_NUMBER => u32::from_le_bytes,
        Some(&magic) if u32::from_be_bytes(magic) == MAGIC_NUMBER => u32::from_be_bytes,
        _ => {
            return Err(Error::new(
                "not a SPIR-V module: it does not start with the magic number 0x07230203",
            ));
        }
    };
    if chunks.len() < HEADER_WORDS || !tail.is_empty() {
        return Err(malformed(format!("the module is cut short at {} bytes", bytes.len())));
    }
    let words: Vec<u32> = chunks.iter().map(|&chunk| decode(chunk)).collect();
    let [_, major, minor, _] = words[1].to_be_bytes();
    if major != 1 || minor > 6 {
        return Err(Error::new(format!("SPIR-V {major}.{minor} is not supported; 1.0 to 1.6 are")));
    }
    if words[3] > MAX_BOUND {
        return Err(malformed(format!("the id bound {} is above the limit of {MAX_BOUND}", words[3])));
    }
    Ok(words)
}

#[derive(Default)]
struct Sifter {
    kept: Vec<u32>,
    loaded: Loaded,
    /// Ids of `OpSpecConstantOp`s, which pass the parser dressed as composites.
    spec_ops: FxHashSet<Word>,
    non_semantic: FxHashSet<Word>,
    /// Source text by file, as bytes, since `OpSourceContinued` may split a character.
    texts: FxHashMap<Word, Vec<u8>>,
    last_file: Word,
    in_block: bool,
    /// The last `OpLine` outside a block.
    position: Option<Position>,
}

impl Sifter {
    fn sift(&mut self, op: Op, operands: &[u32]) -> Result<()> {
        match (op, operands) {
            (Op::Source, &[_, _, file, ref text @ ..]) if !text.is_empty() => {
                self.last_file = file;
                self.texts.insert(file, string(text));
            }
            (Op::SourceContinued, text) => self.texts.entry(self.last_file).or_default().extend(string(text)),
            (Op::String, &[id, ref name @ ..]) => {
                let name = String::from_utf8_lossy(&string(name)).into_owned();
                self.loaded.sources.files.push(SourceFile { id, name, text: None });
                self.keep(op, &[id, 0]);
            }
            (Op::ExtInstImport, &[id, ref name @ ..]) => match &*String::from_utf8_lossy(&string(name)) {
                "GLSL.std.450" => self.keep(op, operands),
                name if name.starts_with("NonSemantic.") => {
                    if name == "NonSemantic.DebugPrintf" {
                        self.loaded.warnings.push(Warning::new("`debugPrintf` prints nothing in Kernlet"));
                    }
                    self.non_semantic.insert(id);
                }
                name => return Err(Error::new(format!("the instruction set `{name}` is not supported"))),
            },
            (Op::ExtInst | Op::ExtInstWithForwardRefsKHR, [_, _, set, ..])
                if self.non_semantic.contains(set) => {}
            (Op::Line, &[file, line, column]) if !self.in_block => {
                self.position = Some(Position { file, line, column });
            }
            (Op::NoLine, _) if !self.in_block => self.position = None,
            (Op::Function | Op::Variable, &[_, id, ..]) if !self.in_block => {
                self.loaded.declared.extend(self.position.take().map(|at| (id, at)));
                self.keep(op, operands);
            }
            (Op::SpecConstantOp, &[_, id, ..]) => {
                self.spec_ops.insert(id);
                self.keep(Op::SpecConstantComposite, operands);
            }
            (Op::SpecConstantOp, _) => return Err(malformed("an OpSpecConstantOp has no operands")),
            // The two differ only in operands that the mode itself describes.
            (Op::ExecutionModeId, _) => self.keep(Op::ExecutionMode, operands),
            // It stands before the opcodes and operands that it brings, which would look like damage.
            (Op::Capability, &[number]) if Capability::from_u32(number).is_none() => {
                return Err(Error::new(format!("the capability numbered {number} is not supported")));
            }
            (Op::DecorationGroup, _) => {
                return Err(Error::new("decoration groups (OpDecorationGroup) are not supported"));
            }
            (
                Op::Nop
                | Op::Source
                | Op::SourceExtension
                | Op::ModuleProcessed
                | Op::DecorateString
                | Op::MemberDecorateString
                | Op::DecorateId,
                _,
            ) => {}
            _ => {
                self.in_block =
                    op == Op::Label || self.in_block && !rspirv::grammar::reflect::is_block_terminator(op);
                self.keep(op, operands);
            }
        }
        Ok(())
    }

    fn keep(&mut self, op: Op, operands: &[u32]) {
        self.kept.push((operands.len() as u32 + 1) << 16 | op as u32);
        self.kept.extend(operands);
    }
}

fn string(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).take_while(|&byte| byte != 0).collect()
}

/// For SPIR-V 1.0, glslang puts comments and a `#line 1` before the text that line numbers refer to.
fn as_numbered(text: &str) -> &str {
    text.split_once("#line 1\n")
        .filter(|_| text.starts_with("// OpModuleProcessed"))
        .map_or(text, |(_, rest)| rest)
}

/// Undoes the disguise: the first word is the opcode, and some opcodes end in literals.
fn spec_constant_op(disguised: &dr::Instruction) -> Result<dr::Instruction> {
    let op = Op::from_u32(disguised.arg(0))
        .ok_or_else(|| malformed("an OpSpecConstantOp has an unknown opcode"))?;
    let ids = match op {
        Op::CompositeExtract => 1,
        Op::CompositeInsert | Op::VectorShuffle => 2,
        _ => usize::MAX,
    };
    let operand = |(n, word)| if n < ids { Operand::IdRef(word) } else { Operand::LiteralBit32(word) };
    let operands = std::iter::once(Operand::LiteralSpecConstantOpInteger(op))
        .chain(disguised.args().skip(1).enumerate().map(operand))
        .collect();
    Ok(dr::Instruction::new(Op::SpecConstantOp, disguised.result_type, disguised.result_id, operands))
}

//! Turns the instructions on textures into calls of the library.
//!
//! A function that takes a texture or a sampler is copied for each that it is given, so every instruction knows its own.

use std::mem::take;

use kernlet_core::Access;
use rspirv::dr::{Function, Instruction, Operand};
use rspirv::spirv::{ImageOperands, MemorySemantics, Op, Word};
use rustc_hash::FxHashMap;

use super::Resource;
use super::link::Linker;
use crate::error::{Error, Result};
use crate::limits::HARDENING;
use crate::source::{Position, Sources};
use crate::spirv::{InstructionExt, instruction, malformed};

/// What a value of an opaque type, or a pointer to one, is known to be.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Handle {
    /// Its position among the resources.
    texture: Option<usize>,
    /// The function that gives its sampler.
    sampler: Option<Word>,
}

struct Rewriter<'a, 'm> {
    linker: &'a mut Linker<'m>,
    resources: &'a [Resource],
    sources: &'a Sources,
    originals: FxHashMap<Word, Function>,
    /// The names and decorations of each id.
    notes: FxHashMap<Word, Vec<Instruction>>,
    /// The signature of each of the library's functions: its result, then its parameters.
    signatures: FxHashMap<Word, Vec<Word>>,
    rewritten: FxHashMap<(Word, Vec<Handle>), Word>,
    handles: FxHashMap<Word, Handle>,
    /// The block that is being written.
    code: Vec<Instruction>,
    copied: usize,
    accesses: Vec<(Word, Access)>,
}

/// Gives what is done to the variable of each texture.
pub(super) fn rewrite(
    linker: &mut Linker<'_>,
    entry: Word,
    resources: &[Resource],
    sources: &Sources,
) -> Result<Vec<(Word, Access)>> {
    let library: Vec<Word> = resources.iter().flat_map(|resource| resource.code.functions()).collect();
    let originals =
        linker.module.functions.extract_if(.., |function| !library.contains(&function.def_id().unwrap_or(0)));
    let originals = originals.map(|function| (function.def_id().unwrap_or(0), function)).collect();
    let signature = |function: &Function| {
        function.def.iter().chain(&function.parameters).map(InstructionExt::ty).collect()
    };
    let signatures = linker
        .module
        .functions
        .iter()
        .map(|function| (function.def_id().unwrap_or(0), signature(function)))
        .collect();
    let mut notes = FxHashMap::<_, Vec<_>>::default();
    for note in linker.module.debug_names.iter().chain(&linker.module.annotations) {
        notes.entry(note.arg(0)).or_default().push(note.clone());
    }
    let handle = |(n, Resource { declared, code, .. }): (usize, &Resource)| {
        let sampler = if declared.ty.is_none() {
            Some(code["given_sampler"])
        } else {
            declared.is_combined.then(|| code["own_sampler"])
        };
        (declared.id, Handle { texture: declared.ty.map(|_| n), sampler })
    };
    let handles = resources.iter().enumerate().map(handle).collect();
    let (rewritten, code, accesses) = Default::default();
    let mut rewriter = Rewriter {
        linker,
        resources,
        sources,
        originals,
        notes,
        signatures,
        rewritten,
        handles,
        code,
        copied: 0,
        accesses,
    };
    rewriter.function(entry, Vec::new())?;
    rewriter.anchor(entry);
    Ok(rewriter.accesses)
}

fn misfit(instruction: &Instruction) -> Error {
    malformed(format!("the operands of an Op{:?} do not fit it", instruction.op()))
}

impl Rewriter<'_, '_> {
    /// Has the entry point touch each resource, so that it is a binding whatever else is done with it.
    fn anchor(&mut self, entry: Word) {
        for Resource { declared, variable, code } in self.resources {
            let word = self.signatures[&code["given_sampler"]][0];
            if declared.ty.is_some() {
                self.emit(Op::ArrayLength, word, vec![Operand::IdRef(*variable), 0u32.into()]);
            }
            self.call(code[if declared.ty.is_some() { "own_sampler" } else { "given_sampler" }], &[]);
        }
        let first = self
            .linker
            .module
            .functions
            .iter_mut()
            .filter(|f| f.def_id() == Some(entry))
            .flat_map(|f| &mut f.blocks)
            .take(1);
        for block in first {
            let start = block
                .instructions
                .iter()
                .rposition(|local| local.op() == Op::Variable)
                .map_or(0, |last| last + 1);
            block.instructions.splice(start..start, take(&mut self.code));
        }
    }

    fn is_opaque(&self, ty: Word) -> bool {
        let global = self.linker.global(ty);
        let pointee = global
            .filter(|ty| ty.op() == Op::TypePointer)
            .and_then(|pointer| self.linker.global(pointer.arg(1)));
        pointee
            .or(global)
            .is_some_and(|ty| matches!(ty.op(), Op::TypeImage | Op::TypeSampler | Op::TypeSampledImage))
    }

    /// The form of a function whose opaque parameters are these.
    fn function(&mut self, id: Word, given: Vec<Handle>) -> Result<Word> {
        if let Some(&known) = self.rewritten.get(&(id, given.clone())) {
            return Ok(known);
        }
        let original = &self.originals[&id];
        let mut function =
            if given.is_empty() { original.clone() } else { self.linker.copy(original, &self.notes) };
        if !given.is_empty() {
            self.copied += function.all_inst_iter().count();
            if self.copied > HARDENING as usize {
                return Err(Error::new(format!(
                    "copies of functions for their textures have more instructions than the limit of {HARDENING}"
                )));
            }
            let (opaque, rest): (Vec<_>, Vec<_>) = take(&mut function.parameters)
                .into_iter()
                .partition(|parameter| self.is_opaque(parameter.ty()));
            self.handles.extend(opaque.iter().map(InstructionExt::id).zip(given.iter().copied()));
            function.parameters = rest;
            let signature = function
                .def
                .iter()
                .chain(&function.parameters)
                .map(|part| Operand::IdRef(part.ty()))
                .collect();
            let signature = self.linker.declare(Op::TypeFunction, None, signature);
            function.def.iter_mut().for_each(|def| def.operands[1] = Operand::IdRef(signature));
        }
        let (outer, mut at) = (take(&mut self.code), None);
        for block in &mut function.blocks {
            for next in take(&mut block.instructions) {
                at = Position::of(&next).or(at);
                self.instruction(next).map_err(|error| error.at(self.sources.locate(at)))?;
            }
            block.instructions = take(&mut self.code);
        }
        let new = function.def_id().unwrap_or(0);
        self.code = outer;
        self.rewritten.insert((id, given), new);
        self.linker.module.functions.push(function);
        Ok(new)
    }

    fn instruction(&mut self, mut next: Instruction) -> Result<()> {
        let [first, second] = [0, 1].map(|n| self.handles.get(&next.arg(n)).copied());
        match (next.op(), first, second) {
            (Op::Load | Op::CopyObject | Op::Image, Some(handle), _) => {
                _ = self.handles.insert(next.id(), handle)
            }
            (Op::SampledImage, Some(Handle { texture, .. }), Some(Handle { sampler, .. })) => {
                self.handles.insert(next.id(), Handle { texture, sampler });
            }
            (Op::FunctionCall, ..) => {
                let given = next.args().filter_map(|argument| self.handles.get(&argument).copied()).collect();
                next.operands
                    .retain(|operand| operand.id_ref_any().is_none_or(|id| !self.handles.contains_key(&id)));
                next.operands[0] = Operand::IdRef(self.function(next.arg(0), given)?);
                self.code.push(next);
            }
            (_, Some(handle), _) if next.class.opname.starts_with("Image") => self.image(&next, handle)?,
            (op, ..) if next.args().any(|id| self.handles.contains_key(&id)) => {
                return Err(Error::new(format!("an Op{op:?} on a texture or a sampler is not supported")));
            }
            _ => {
                next.operands.iter_mut().for_each(|operand| self.order_as_buffers(operand));
                self.code.push(next);
            }
        }
        Ok(())
    }

    /// What ordered the accesses to textures must now order those to buffers.
    fn order_as_buffers(&mut self, operand: &mut Operand) {
        if let Operand::IdMemorySemantics(id) = operand
            && let Some((ty, Some(bits))) = self
                .linker
                .global(*id)
                .filter(|global| global.op() == Op::Constant)
                .map(|global| (global.ty(), global.literal(0)))
            && bits & MemorySemantics::IMAGE_MEMORY.bits() != 0
        {
            *id = self.linker.declare(
                Op::Constant,
                Some(ty),
                vec![(bits | MemorySemantics::UNIFORM_MEMORY.bits()).into()],
            );
        }
    }

    fn image(&mut self, image: &Instruction, handle: Handle) -> Result<()> {
        let Resource { declared, variable, code } =
            &self.resources[handle.texture.ok_or_else(|| misfit(image))?];
        let (axes, is_storage) = declared.ty.map_or((0, false), |ty| (ty.axes.into(), ty.is_storage));
        // There is one level, so whichever is asked for is that one.
        let (function, access) = match image.op() {
            Op::ImageFetch | Op::ImageRead => ("load", Access::READ),
            Op::ImageWrite if is_storage => ("store", Access::WRITE),
            Op::ImageSampleExplicitLod | Op::ImageSampleImplicitLod => ("sample", Access::READ),
            Op::ImageGather => ("gather", Access::READ),
            Op::ImageQuerySize | Op::ImageQuerySizeLod => ("size", Access::empty()),
            Op::ImageQueryLevels => {
                let one = self.linker.declare(
                    Op::Constant,
                    Some(self.signatures[&code["own_sampler"]][0]),
                    vec![1u32.into()],
                );
                return self.define(image, one);
            }
            Op::ImageWrite => return Err(malformed("a sampled texture is written")),
            Op::ImageTexelPointer => return Err(Error::new("atomics on textures are not supported")),
            op => return Err(Error::new(format!("the texture instruction Op{op:?} is not supported"))),
        };
        self.accesses.push((*variable, access));
        let (point, offset) = ((image.arg(1), axes), (offset(image)?, axes - u32::from(declared.is_layered)));
        let mut sampler =
            || Ok::<_, Error>((self.call(handle.sampler.ok_or_else(|| misfit(image))?, &[]), 1));
        let given = match function {
            "load" => vec![point, offset],
            "store" => vec![point, (image.arg(2), 4)],
            "sample" => vec![sampler()?, point, offset],
            "gather" => vec![sampler()?, point, offset, (image.arg(2), 1)],
            _ => Vec::new(),
        };
        let parameters = self.signatures[&code[function]][1..].to_vec();
        let arguments =
            given.into_iter().zip(parameters).map(|((value, most), ty)| self.convert(value, most, ty));
        let arguments = arguments.collect::<Option<Vec<_>>>().ok_or_else(|| misfit(image))?;
        let result = self.call(code[function], &arguments);
        if image.result_id.is_some() { self.define(image, result) } else { Ok(()) }
    }

    fn define(&mut self, image: &Instruction, value: Word) -> Result<()> {
        let value = self.convert(value, 4, image.ty()).ok_or_else(|| misfit(image))?;
        self.code.push(instruction(Op::CopyObject, image.result_type, image.result_id, &[value]));
        Ok(())
    }

    fn emit(&mut self, op: Op, ty: Word, operands: Vec<Operand>) -> Word {
        let id = self.linker.fresh(ty);
        self.code.push(Instruction::new(op, Some(ty), Some(id), operands));
        id
    }

    fn call(&mut self, function: Word, arguments: &[Word]) -> Word {
        let operands = [function].into_iter().chain(arguments.iter().copied()).map(Operand::IdRef).collect();
        self.emit(Op::FunctionCall, self.signatures[&function][0], operands)
    }

    /// The type of the components of a scalar or a vector, and their number.
    fn shape(&self, ty: Word) -> Option<(Word, u32)> {
        let global = self.linker.global(ty)?;
        if global.op() == Op::TypeVector {
            Some((global.arg(0), global.literal(1).filter(|len| *len <= 4)?))
        } else {
            Some((ty, 1))
        }
    }

    /// The first `most` components of a value, followed by zeros, as a `ty`. The value 0 has no components.
    fn convert(&mut self, value: Word, most: u32, ty: Word) -> Option<Word> {
        let (to, wanted) = self.shape(ty)?;
        let (from, len) = if value == 0 { (to, 0) } else { self.shape(self.linker.type_of(value))? };
        if (from, len) == (to, wanted) && len <= most {
            return Some(value);
        }
        let [source, target] = [from, to].map(|ty| self.linker.global(ty).map(|ty| (ty.op(), ty.literal(0))));
        let conversion = match (source?, target?) {
            _ if from == to => None,
            ((Op::TypeInt, from), (Op::TypeInt, to)) => {
                Some(if from == to { Op::Bitcast } else { Op::SConvert })
            }
            ((Op::TypeFloat, _), (Op::TypeFloat, _)) => Some(Op::FConvert),
            _ => return None,
        };
        let mut component = |n: u32| {
            if n >= len.min(most) {
                return self.linker.declare(Op::ConstantNull, Some(to), Vec::new());
            }
            let part = if len == 1 {
                value
            } else {
                self.emit(Op::CompositeExtract, from, vec![Operand::IdRef(value), n.into()])
            };
            conversion.map_or(part, |op| self.emit(op, to, vec![Operand::IdRef(part)]))
        };
        let parts: Vec<Word> = (0..wanted).map(&mut component).collect();
        Some(if let [only] = parts[..] {
            only
        } else {
            self.emit(Op::CompositeConstruct, ty, parts.into_iter().map(Operand::IdRef).collect())
        })
    }
}

/// The value that is added to an instruction's texel coordinates, or 0.
fn offset(image: &Instruction) -> Result<Word> {
    let found = image.operands.iter().enumerate().find_map(|(n, operand)| match operand {
        Operand::ImageOperands(given) => Some((n, *given)),
        _ => None,
    });
    let Some((at, given)) = found else { return Ok(0) };
    if given.intersects(ImageOperands::CONST_OFFSETS | ImageOperands::OFFSETS) {
        return Err(Error::new("gathering with an offset for each texel is not supported"));
    }
    let before = [(ImageOperands::BIAS, 1), (ImageOperands::LOD, 1), (ImageOperands::GRAD, 2)];
    let before: usize = before.iter().filter(|(flag, _)| given.contains(*flag)).map(|(_, ids)| ids).sum();
    Ok(if given.intersects(ImageOperands::CONST_OFFSET | ImageOperands::OFFSET) {
        image.arg(at + 1 + before)
    } else {
        0
    })
}

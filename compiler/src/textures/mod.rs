//! Rewrites a module's textures and samplers as buffers, before anything else looks at it. Every form is made from that.
//!
//! `library.wgsl` has the code. `declare` says what each texture is, `link` adds a copy of the library for it, and
//! `rewrite` turns its instructions into calls.

mod declare;
mod link;
mod rewrite;

use kernlet_core::package::{Role, TextureType};
use kernlet_core::{Access, ElementType};
use rspirv::dr::Module;
use rspirv::spirv::{Decoration, Op, StorageClass, Word};
use rustc_hash::{FxHashMap, FxHashSet};

use self::declare::Declared;
use self::link::{Linked, Linker};
use crate::error::{Error, Result};
use crate::reflect::Binding;
use crate::source::{Position, Sources};
use crate::spirv::{Index, InstructionExt};
use crate::{Options, limits, wgsl};

/// The group and the binding of the block that describes the textures, which so comes after every other buffer.
const SIZES: (u32, u32) = (u32::MAX, u32::MAX);

/// What is left to know of a module's textures once they are buffers.
#[derive(Clone, Default)]
pub(crate) struct Textures {
    /// What each new variable stands for, and what the source does to that.
    roles: FxHashMap<Word, (Role, Access)>,
    /// The comparisons of a coordinate with an extent that the checker is to watch, each with its texture's variable.
    pub bounds: FxHashMap<Word, Word>,
    /// The functions that are the library's.
    pub library: FxHashSet<Word>,
}

/// A texture or a sampler, with its copy of the library.
struct Resource {
    declared: Declared,
    /// The buffer that it has become.
    variable: Word,
    code: Linked,
}

/// `known` has the declarations of a WGSL source, which say more of a format than SPIR-V can.
pub(crate) fn lower(
    module: &mut Module,
    entry: Word,
    known: &[Binding],
    sources: &Sources,
    positions: &mut FxHashMap<Word, Position>,
) -> Result<Textures> {
    let is_opaque = |global: &&rspirv::dr::Instruction| {
        global.op() == Op::Variable && global.operands[0] == StorageClass::UniformConstant.into()
    };
    let variables: Vec<Word> =
        module.types_global_values.iter().filter(is_opaque).map(InstructionExt::id).collect();
    if variables.is_empty() {
        return Ok(Textures::default());
    } else if variables.len() > limits::BINDINGS {
        return Err(Error::new(format!(
            "the kernel uses more bindings than the limit of {}",
            limits::BINDINGS
        )));
    }
    let (notes, mut linker) = (Index::of_annotations(module), Linker::new(module));
    let mut all = Vec::new();
    for id in variables {
        let declared = Declared::of(&linker, &notes, id, known);
        all.extend(declared.map_err(|error| error.at(sources.locate(positions.get(&id).copied())))?);
    }
    let mut places: Vec<_> =
        all.iter().filter(|declared| declared.ty.is_some()).map(|declared| declared.place).collect();
    places.sort_unstable();
    places.dedup();

    let (mut textures, mut resources, mut sizes) = (Textures::default(), Vec::new(), None);
    for declared in all {
        let place = places.binary_search(&declared.place).unwrap_or(0);
        let (library, _) = wgsl::translate(
            include_str!("library.wgsl"),
            "textures",
            &definitions(&declared, place, places.len()),
        )?;
        let code = linker.link(library.module, sizes);
        if sizes.replace(code["textures"]).is_none() {
            linker.bind(code["textures"], "textures", SIZES);
            textures.roles.insert(code["textures"], (Role::TextureSizes, Access::READ));
        }
        let variable = code[if declared.ty.is_some() { "words" } else { "settings" }];
        linker.bind(variable, notes.name(declared.id).unwrap_or_default(), declared.place);
        for decoration in [Decoration::Coherent, Decoration::Volatile] {
            notes
                .decoration(declared.id, decoration)
                .into_iter()
                .for_each(|_| linker.decorate(variable, decoration, None));
        }
        positions.extend(positions.get(&declared.id).map(|&at| (variable, at)));
        textures.roles.insert(variable, (declared.ty.map_or(Role::Sampler, Role::Texture), Access::empty()));
        textures.bounds.extend(linker.results_of(code["may_load"], Op::ULessThan).map(|id| (id, variable)));
        textures.library.extend(code.functions());
        resources.push(Resource { declared, variable, code });
    }
    for (variable, access) in rewrite::rewrite(&mut linker, entry, &resources, sources)? {
        textures.roles.entry(variable).and_modify(|(_, all)| *all |= access);
    }
    Ok(textures)
}

fn definitions(declared: &Declared, place: usize, count: usize) -> Options {
    let options =
        Options::new().define("PLACE", format!("{place}u")).define("COUNT", format!("{}u", count.max(1)));
    let Some(TextureType { axes, sample_type, format, .. }) = declared.ty else { return options };
    options
        .define_type("T", sample_type.to_string())
        .define("IS_FLOAT", (sample_type == ElementType::F32).to_string())
        .define("FORMAT", format!("{}u", format.map_or(0, |format| format as u8)))
        .define("AXES", format!("{}u", axes - u8::from(declared.is_layered)))
        .define("LAYERED", declared.is_layered.to_string())
}

impl Textures {
    /// Gives the bindings that were textures and samplers their roles.
    pub(crate) fn describe(&self, bindings: &mut [Binding], sources: &Sources) -> Result<()> {
        for binding in bindings {
            let roles: Vec<_> =
                binding.variables.iter().map(|variable| self.roles.get(variable).copied()).collect();
            let Some((role, _)) = roles.iter().copied().flatten().next() else { continue };
            if roles.iter().any(|other| other.is_none_or(|(other, _)| other != role)) {
                let message =
                    format!("`{}` shares its binding with a variable of another type", binding.name);
                return Err(Error::new(message).at(sources.locate(binding.position)));
            }
            let access: Access = roles.iter().flatten().map(|&(_, access)| access).collect();
            (binding.role, binding.element) = (role, None);
            binding.access = if access.is_empty() { Access::READ } else { access };
        }
        Ok(())
    }
}

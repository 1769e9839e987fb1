//! One entry point, checked and simplified but unguarded: what every form is made from.

use kernlet_core::Features;
use rspirv::dr::{Module, Operand};
use rspirv::spirv::{ExecutionModel, Word};

use crate::error::{Error, Result, Warning, quoted};
use crate::reflect::{self, Binding, Need, WorkgroupBlocks, WorkgroupMemory};
use crate::source::{Code, Position, Source, Sources};
use crate::spirv::{self, Index, InstructionExt, Layouts, Loaded};
use crate::textures::{self, Textures};
use crate::{Options, limits, wgsl};

/// What a kernel was written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Language {
    /// Workgroup memory must start as zeros. The module does not do that itself.
    Wgsl,
    /// Workgroup memory starts undefined, unless its variable has an initialiser, which is always null.
    Spirv,
}

/// A SPIR-V module with one compute entry point, and only what that reaches.
///
/// It has its names and `OpLine`s, and no specialisation constants or textures. Its ids and types have been checked,
/// but not that its control flow is structured, nor that definitions dominate their uses. Pointers come only
/// from variables, access chains, copies and parameters, and those into buffers never cross a call.
#[derive(Clone)]
pub(crate) struct Shader {
    pub module: Module,
    pub index: Index,
    pub layouts: Layouts,
    /// The entry point's name in the source.
    pub name: String,
    /// The entry point's function.
    pub entry: Word,
    pub language: Language,
    pub workgroup_size: [u32; 3],
    /// In bytes.
    pub workgroup_memory: u32,
    pub workgroup_blocks: Option<WorkgroupBlocks>,
    /// The bindings that are used. A binding's position is its slot.
    pub bindings: Vec<Binding>,
    pub unused: Vec<Binding>,
    pub needs: Vec<Need>,
    pub textures: Textures,
    pub sources: Sources,
    /// Where the entry point, and with it the workgroup size, is declared.
    pub position: Option<Position>,
    /// Where the largest workgroup variable is declared.
    pub workgroup_position: Option<Position>,
    pub warnings: Vec<Warning>,
}

impl Shader {
    pub(crate) fn new(source: &Source<'_>, options: &Options) -> Result<Self> {
        match &source.code {
            Code::Wgsl(text) => {
                let (loaded, declarations) = wgsl::translate(text, &source.name, options)?;
                Self::from_module(loaded, declarations, Language::Wgsl, &Options::default())
            }
            Code::Spirv(bytes) => {
                if let Some(name) = options.constants.keys().chain(options.aliases.keys()).next() {
                    return Err(Error::new(format!(
                        "`{name}` cannot be defined: only WGSL takes definitions"
                    )));
                }
                Self::from_module(spirv::load(bytes)?, Vec::new(), Language::Spirv, options)
            }
        }
    }

    fn from_module(
        loaded: Loaded,
        mut unused: Vec<Binding>,
        language: Language,
        options: &Options,
    ) -> Result<Self> {
        let Loaded { mut module, sources, mut declared, warnings } = loaded;
        spirv::check_ids(&module)?;
        let (name, entry) = keep_one_entry_point(&mut module, options.entry.as_deref())?;
        spirv::check_calls(&module, entry)?;
        let mut index = Index::of_annotations(&module);
        let settings = spirv::settings(&module, &index, &options.values)?;
        if language == Language::Spirv {
            let globals = module.types_global_values.iter().map(|global| (global.id(), global)).collect();
            let declarations = module.types_global_values.iter();
            unused.extend(declarations.filter_map(|global| reflect::declaration(&globals, &index, global)));
        }
        spirv::prune(&mut module);
        let textures = textures::lower(&mut module, entry, &unused, &sources, &mut declared)?;
        if !textures.library.is_empty() {
            spirv::prune(&mut module);
            index = Index::of_annotations(&module);
        }
        spirv::refuse_unsupported(&module, &index, &sources, &declared)?;
        spirv::specialise(&mut module, &mut index, &settings)?;
        let workgroup_size = spirv::settle_workgroup_size(&mut module, &index, entry)?;
        spirv::prune(&mut module);

        let layouts = Layouts::new(&module, &index);
        spirv::check_types(&module, &index, &sources, entry)?;
        let mut bindings = reflect::bindings(&module, &index, &layouts, &sources, &declared)?;
        textures.describe(&mut bindings, &sources)?;
        unused.retain(|declaration| !bindings.iter().any(|used| used.key() == declaration.key()));
        unused.sort_by_key(Binding::key);
        let needs = reflect::needs(&module, &index, &layouts, &bindings);

        let WorkgroupMemory { bytes: memory, largest, blocks: workgroup_blocks } =
            reflect::workgroup_memory(&module, &index, &layouts)?;
        let workgroup_position = largest.and_then(|id| declared.get(&id).copied());
        let position = declared.get(&entry).copied();
        let refuse = |at, message: String| {
            Err(Error::new(format!("kernel `{name}` {message}")).at(sources.locate(at)))
        };
        if memory > limits::WORKGROUP_BYTES {
            let limit = limits::WORKGROUP_BYTES;
            return refuse(
                workgroup_position,
                format!("needs {memory} bytes of workgroup memory, but the limit is {limit}"),
            );
        }
        let invocations =
            workgroup_size.iter().fold(1u64, |product, &len| product.saturating_mul(len.into()));
        if !(1..=limits::INVOCATIONS).contains(&invocations) {
            let limit = limits::INVOCATIONS;
            return refuse(
                position,
                format!("has {invocations} invocations per workgroup, but must have 1 to {limit}"),
            );
        }
        Ok(Self {
            module,
            index,
            layouts,
            name,
            entry,
            language,
            workgroup_size,
            workgroup_memory: memory as u32,
            workgroup_blocks,
            bindings,
            unused,
            needs,
            textures,
            sources,
            position,
            workgroup_position,
            warnings,
        })
    }

    /// The slot of a buffer variable.
    pub(crate) fn slot_of(&self, variable: Word) -> Option<usize> {
        self.bindings.iter().position(|binding| binding.variables.contains(&variable))
    }

    /// The features that the source uses. A form may need fewer.
    pub(crate) fn features(&self) -> Features {
        // Only the GLSL form needs a feature to be precise.
        self.needs.iter().map(|need| need.feature).collect::<Features>() - Features::PRECISE
    }

    /// Whether the source forbids fusing or reordering any float operation. The IR then does so to none.
    pub(crate) fn is_precise(&self) -> bool {
        self.needs.iter().any(|need| need.feature == Features::PRECISE)
    }

    pub(crate) fn error(&self, at: Option<Position>, message: impl Into<String>) -> Error {
        Error::new(message).at(self.sources.locate(at))
    }

    pub(crate) fn warning(&self, at: Option<Position>, message: impl Into<String>) -> Warning {
        Warning::new(message).at(self.sources.locate(at))
    }
}

/// Picks among entry points, given as their names and, for those that are not compute, their stages.
pub(crate) fn choose_entry_point(all: &[(&str, Option<String>)], wanted: Option<&str>) -> Result<usize> {
    let compute: Vec<usize> = (0..all.len()).filter(|&n| all[n].1.is_none()).collect();
    let names = || quoted(compute.iter().map(|&n| all[n].0));
    let is_wanted = |name| wanted.is_none_or(|wanted| wanted == name);
    let mut matching = compute.iter().filter(|&&n| is_wanted(all[n].0));
    let other = all.iter().find(|entry| is_wanted(entry.0));
    Err(Error::new(match (matching.next(), matching.next(), other, wanted) {
        (Some(&only), None, ..) => return Ok(only),
        (Some(_), Some(_), ..) => format!("there are several entry points, so name one of {}", names()),
        (_, _, Some((name, Some(stage))), _) => {
            format!("`{name}` is a {} entry point, and only compute is supported", stage.to_lowercase())
        }
        (.., Some(wanted)) if !compute.is_empty() => {
            format!("there is no entry point `{wanted}`, only {}", names())
        }
        _ => "there is no compute entry point".into(),
    }))
}

fn keep_one_entry_point(module: &mut Module, wanted: Option<&str>) -> Result<(String, Word)> {
    let all: Vec<_> = (module.entry_points.iter())
        .map(|entry| match &entry.operands[..] {
            [Operand::ExecutionModel(ExecutionModel::GLCompute), _, Operand::LiteralString(name), ..] => {
                (&**name, None)
            }
            [model, _, Operand::LiteralString(name), ..] => (&**name, Some(model.to_string())),
            _ => ("", Some("malformed".into())),
        })
        .collect();
    let chosen = choose_entry_point(&all, wanted)?;
    let name = all[chosen].0.to_owned();
    module.entry_points = vec![module.entry_points.swap_remove(chosen)];
    let entry = module.entry_points[0].arg(1);
    module.execution_modes.retain(|mode| mode.arg(0) == entry);
    Ok((name, entry))
}

#[cfg(test)]
mod tests {
    use rspirv::binary::Disassemble;

    use crate::testing;

    #[test]
    fn wgsl_arrives_unguarded_with_lines_and_names() {
        let shader = testing::wgsl(
            "@group(0) @binding(0) var<storage, read_write> a: array<i32>;
            @compute @workgroup_size(4) fn main(@builtin(global_invocation_id) id: vec3u) {
                let rest = a[id.x] % a[0];
                a[id.x] = rest +
                    i32(f32(rest) * 0.5);
            }",
        );
        let text = shader.module.disassemble();
        assert!(
            text.contains("OpSRem") && !text.contains("FClamp") && !text.contains("OpFunctionCall"),
            "{text}"
        );
        let code: Vec<_> = crate::spirv::positioned(&shader.module.functions[0]).collect();
        let find = |name| code.iter().find(|(instruction, _)| instruction.class.opname == name).unwrap();
        assert_eq!(shader.index.name(find("SRem").0.result_id.unwrap()), Some("rest"));
        assert_eq!(["SRem", "FMul", "Store"].map(|name| find(name).1.unwrap().line), [3, 5, 4]);
    }
}

//! WGSL to unguarded SPIR-V, through naga.

mod align;
mod arguments;
mod expansion;
mod lines;
mod overrides;
mod template;
mod text;
mod unguard;

use kernlet_core::package::BindingKind;
use naga::back::spv;
use naga::proc::{BoundsCheckPolicies, BoundsCheckPolicy};
use naga::valid::{Capabilities, ShaderStages, SubgroupOperationSet, ValidationFlags, Validator};
use naga::{AddressSpace, Block, ShaderStage, Span, Statement, TypeInner, WithSpan};
use rspirv::spirv::Capability;

use crate::error::{Error, Result};
use crate::reflect::Binding;
use crate::shader::choose_entry_point;
use crate::spirv::{self, Loaded};
use crate::{Options, limits};
use text::Text;

/// Translates one entry point, and lists every buffer that the source declares.
pub(crate) fn translate(source: &str, file: &str, options: &Options) -> Result<(Loaded, Vec<Binding>)> {
    if source.len() > limits::WGSL_BYTES {
        return Err(Error::new(format!(
            "{file} is larger than the limit of {} bytes of WGSL",
            limits::WGSL_BYTES
        )));
    }
    let source = source.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    let mut text = template::expand(&source, file, options)?;
    text.check_declarations()?;
    text.check_chains()?;
    expansion::check(&text)?;
    let mut module = parse(&text)?;
    check_type_depth(&module, &text)?;
    if let Some(aligned) = align::complete(&text)? {
        (module, text) = (parse(&aligned)?, aligned);
    }
    let mut info = validate(&module, &text)?;
    if arguments::mend(&mut module) {
        info = validate(&module, &text)?;
    }

    let stage = |stage| (stage != ShaderStage::Compute).then(|| format!("{stage:?}"));
    let entries: Vec<_> =
        module.entry_points.iter().map(|entry| (&*entry.name, stage(entry.stage))).collect();
    let chosen = choose_entry_point(&entries, options.entry.as_deref())?;
    let name = entries[chosen].0;
    let mut declarations = Vec::new();
    for (handle, variable) in module.global_variables.iter() {
        if !info.get_entry_point(chosen)[handle].is_empty() {
            refuse_resource(&module, variable)
                .map_err(|error| text.point(error, module.global_variables.get_span(handle)))?;
        }
        declarations.extend(declaration(variable));
    }

    let (mut module, info) = overrides::apply(&module, &info, name, &text, options)?;
    let lines = lines::Lines::mark(&mut module, &text);
    let words = write(&module, &info, name, &lines)?;
    let mut loaded = spirv::load(&words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>())?;
    unguard::unguard(&mut loaded.module);
    lines.restore(&mut loaded, &module, name, text);
    Ok((loaded, declarations))
}

fn parse(text: &Text) -> Result<naga::Module> {
    let options = naga::front::wgsl::Options { parse_doc_comments: false, capabilities: Capabilities::all() };
    naga::front::wgsl::Frontend::new_with_options(options).parse(&text.code).map_err(|error| {
        let span = error.labels().map(|(span, _)| span).find(Span::is_defined).unwrap_or_default();
        let labels = error.labels().map(|(_, label)| label).filter(|label| !error.message().contains(label));
        labels.chain(error.notes()).fold(text.point(Error::new(error.message()), span), Error::note)
    })
}

/// Everything is allowed here, so that what Kernlet lacks is refused by name, and only if it is reached.
fn validate(module: &naga::Module, text: &Text) -> Result<naga::valid::ModuleInfo> {
    Validator::new(ValidationFlags::all(), Capabilities::all())
        .subgroup_stages(ShaderStages::all())
        .subgroup_operations(SubgroupOperationSet::all())
        .validate(module)
        .map_err(|error| invalid(&error, text))
}

/// naga nests its errors from the function down to the cause, and lists their spans in the same order.
fn invalid<E: std::error::Error + 'static>(error: &WithSpan<E>, text: &Text) -> Error {
    let first: &dyn std::error::Error = error.as_inner();
    let causes: Vec<_> =
        std::iter::successors(Some(first), |error| error.source()).map(ToString::to_string).collect();
    let span = error.spans().map(|(span, _)| *span).filter(Span::is_defined).last().unwrap_or_default();
    text.point(Error::new(causes.join(": ")), span)
}

/// naga's writer recurses through types, so their depth is checked before it runs.
fn check_type_depth(module: &naga::Module, text: &Text) -> Result<()> {
    let mut depths: Vec<u32> = Vec::new();
    for (handle, ty) in module.types.iter() {
        let depth = match &ty.inner {
            TypeInner::Array { base, .. } => depths[base.index()] + 1,
            TypeInner::Struct { members, .. } => {
                members.iter().map(|m| depths[m.ty.index()] + 1).max().unwrap_or(0)
            }
            _ => 0,
        };
        if depth > limits::TYPE_DEPTH {
            let error = Error::new(format!("types nest deeper than the limit of {}", limits::TYPE_DEPTH));
            return Err(text.point(error, module.types.get_span(handle)));
        }
        depths.push(depth);
    }
    Ok(())
}

/// The blocks directly inside a statement.
fn inner_blocks(statement: &mut Statement) -> Vec<&mut Block> {
    match statement {
        Statement::Block(inner) => vec![inner],
        Statement::If { accept, reject, .. } => vec![accept, reject],
        Statement::Loop { body, continuing, .. } => vec![body, continuing],
        Statement::Switch { cases, .. } => cases.iter_mut().map(|case| &mut case.body).collect(),
        _ => Vec::new(),
    }
}

fn refuse_resource(module: &naga::Module, variable: &naga::GlobalVariable) -> Result<()> {
    let (one, many) = match module.types[variable.ty].inner {
        TypeInner::Image { .. } => ("a texture", "textures"),
        TypeInner::Sampler { .. } => ("a sampler", "samplers"),
        TypeInner::AccelerationStructure { .. } => ("an acceleration structure", "ray queries"),
        TypeInner::BindingArray { .. } => ("an array of bindings", "binding arrays"),
        _ => return Ok(()),
    };
    let name = variable.name.as_deref().unwrap_or_default();
    Err(Error::new(format!("`{name}` is {one}, and {many} are not supported")))
}

fn declaration(variable: &naga::GlobalVariable) -> Option<Binding> {
    let kind = match variable.space {
        AddressSpace::Storage { .. } => BindingKind::Storage,
        AddressSpace::Uniform => BindingKind::Uniform,
        AddressSpace::Immediate => BindingKind::Immediate,
        _ => return None,
    };
    let place = variable.binding.as_ref().map_or((0, 0), |place| (place.group, place.binding));
    Some(Binding::unused(variable.name.as_deref()?, kind, place))
}

fn write(
    module: &naga::Module,
    info: &naga::valid::ModuleInfo,
    entry: &str,
    lines: &lines::Lines,
) -> Result<Vec<u32>> {
    // Given `Int8`, naga would use it to pack bytes, which WGSL must be able to do on any device.
    let capabilities =
        (0..8192).filter_map(Capability::from_u32).filter(|&capability| capability != Capability::Int8);
    let unchecked = BoundsCheckPolicy::Unchecked;
    let options = spv::Options {
        lang_version: (1, 0),
        flags: spv::WriterFlags::DEBUG | spv::WriterFlags::LABEL_VARYINGS,
        // "Missing" bindings keep the numbers that the source gives them.
        fake_missing_bindings: true,
        binding_map: spv::BindingMap::new(),
        capabilities: Some(capabilities.collect()),
        bounds_check_policies: BoundsCheckPolicies {
            index: unchecked,
            buffer: unchecked,
            image_load: unchecked,
            binding_array: unchecked,
        },
        zero_initialize_workgroup_memory: spv::ZeroInitializeWorkgroupMemoryMode::None,
        force_loop_bounding: false,
        ray_query_initialization_tracking: false,
        trace_ray_argument_validation: false,
        use_storage_input_output_16: false,
        debug_info: Some(spv::DebugInfo {
            source_code: &lines.stand_in(),
            file_name: "",
            language: spv::SourceLanguage::WGSL,
        }),
        task_dispatch_limits: None,
        mesh_shader_primitive_indices_clamp: false,
        emit_int_div_checks: false,
    };
    let pipeline = spv::PipelineOptions { shader_stage: ShaderStage::Compute, entry_point: entry.into() };
    spv::write_vec(module, info, &options, Some(&pipeline)).map_err(|error| Error::new(error.to_string()))
}

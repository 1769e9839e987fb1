//! WGSL to unguarded SPIR-V, through naga.

mod align;
mod arguments;
mod blame;
mod constants;
mod expansion;
mod lines;
mod outline;
mod returns;
mod size;
mod template;
mod text;
mod tokens;
mod unguard;

use kernlet_core::package::BindingKind;
use naga::back::pipeline_constants::process_overrides;
use naga::back::{PipelineConstants, spv};
use naga::proc::{BoundsCheckPolicies, BoundsCheckPolicy};
use naga::valid::{Capabilities, ModuleInfo, ShaderStages, SubgroupOperationSet, ValidationFlags, Validator};
use naga::{
    AddressSpace, Block, ImageClass, Module, ShaderStage, Span, Statement, StorageFormat, TypeInner, WithSpan,
};
use rspirv::spirv::{Capability, ExecutionMode};

use crate::error::{Error, Result, Warning};
use crate::reflect::Binding;
use crate::shader::choose_entry_point;
use crate::spirv::{self, Loaded};
use crate::{Options, limits, panics};
use constants::Fault;
use outline::Outline;
use text::{Edit, Text};

/// Translates one entry point, and lists every binding that the source declares.
pub(crate) fn translate(source: &str, file: &str, options: &Options) -> Result<(Loaded, Vec<Binding>)> {
    if source.len() > limits::WGSL_BYTES {
        return Err(Error::new(format!(
            "{file} is larger than the limit of {} bytes of WGSL",
            limits::WGSL_BYTES
        )));
    }
    let source = source.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    let mut text = template::expand(&source, file, options)?;
    let tokens = tokens::tokens(&text.code);
    size::check(&text, &tokens)?;
    expansion::check(&text)?;
    let outline = Outline::new(tokens);
    let mut folded = constants::fold(&outline, options)?;
    folded.edits.extend(enable_subgroups(&outline));
    // Faults point into the source, which is the code only until that is edited.
    let locate = |fault: &Fault| text.point(Error::new(&fault.message), fault.span.clone());
    let lines =
        |fault: &Fault| text.line_and_column(fault.span.start).0..=text.line_and_column(fault.span.end).0;
    let faults: Vec<_> = folded.faults.iter().map(|fault| (lines(fault), locate(fault))).collect();
    let refusal = folded.refusal.as_ref().map(locate);
    text.edit(folded.edits);

    match panics::catch(|| through_naga(text.clone(), refusal, options)) {
        Ok(Ok((mut loaded, declarations))) => {
            loaded.warnings.extend(faults.into_iter().map(|(_, fault)| {
                Warning::new(format!("WGSL gives this expression no value: {}", fault.message()))
                    .at(fault.location().cloned())
            }));
            Ok((loaded, declarations))
        }
        // Where naga objects to an expression that has no value, the reader of constants knows better why.
        Ok(Err(error)) => {
            let fault = faults.into_iter().find(|(lines, fault)| match error.location() {
                Some(at) => lines.contains(&at.line),
                None => fault.location().is_none(),
            });
            Err(fault.map_or(error, |(_, fault)| fault))
        }
        Err(_) => Err(blame::error(&text, |part| panics::catch(|| try_part(part, options)).is_err())),
    }
}

/// naga has subgroups always, and refuses the name that WGSL enables them by. Enabling `f16` does no harm.
fn enable_subgroups<'a>(outline: &'a Outline<'_>) -> impl Iterator<Item = Edit> + 'a {
    let directives = outline.declarations.iter().filter(|declaration| declaration.keyword == "enable");
    let names = directives.flat_map(|directive| &outline.tokens[directive.tokens.clone()]);
    names
        .filter(|name| name.text == "subgroups")
        .map(|name| Edit { span: name.span.clone(), text: "f16".into() })
}

/// `refusal` is given only once the source has proved to be right, and the entry point has been found.
fn through_naga(mut text: Text, refusal: Option<Error>, options: &Options) -> Result<(Loaded, Vec<Binding>)> {
    let (module, info, sizes) = read(&mut text)?;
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
        declarations.extend(declaration(&module, variable));
    }
    refusal.map_or(Ok(()), Err)?;

    // The overrides have their values in the code already, so this only drops what the entry point does not reach.
    let (module, info) =
        process_overrides(&module, &info, Some((ShaderStage::Compute, name)), &PipelineConstants::default())
            .map_err(|error| Error::new(format!("with these values of the overrides: {error}")))?;
    let mut module = module.into_owned();
    let lines = lines::Lines::mark(&mut module, &text);
    let words = write(&module, &info, Some(name), &lines.stand_in())?;
    let mut loaded = spirv::load(&words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>())?;
    unguard::unguard(&mut loaded.module);
    for mode in loaded
        .module
        .execution_modes
        .iter_mut()
        .filter(|mode| mode.operands[1] == ExecutionMode::LocalSize.into())
    {
        mode.operands.splice(2.., sizes[chosen].map(Into::into));
    }
    lines.restore(&mut loaded, &module, name, text);
    Ok((loaded, declarations))
}

/// Takes some of a module's declarations as far as they go, which is not far if the entry point is not among them.
fn try_part(mut text: Text, options: &Options) -> Result<()> {
    let (module, info, _) = read(&mut text)?;
    if module.entry_points.is_empty() {
        write(&module, &info, None, &text.code).map(drop)
    } else {
        through_naga(text, None, options).map(drop)
    }
}

/// Parses and validates the code, and mends what naga gets wrong on the way. It also gives each true workgroup size.
fn read(text: &mut Text) -> Result<(Module, ModuleInfo, Vec<[u32; 3]>)> {
    let mut module = parse(text)?;
    check_type_depth(&module, text)?;
    let attributes = align::missing(&text.code, &module)?;
    if !attributes.is_empty() {
        text.edit(attributes);
        module = parse(text)?;
    }
    returns::complete(&mut module);
    // naga tells an invocation its subgroup only in a workgroup of one row, so it is shown no other.
    let sizes = module.entry_points.iter().map(|entry| entry.workgroup_size).collect();
    for entry in &mut module.entry_points {
        entry.workgroup_size[1..].iter_mut().for_each(|extent| *extent = (*extent).min(1));
    }
    let mut info = validate(&module, text)?;
    if arguments::mend(&mut module) {
        info = validate(&module, text)?;
    }
    Ok((module, info, sizes))
}

fn parse(text: &Text) -> Result<Module> {
    let options = naga::front::wgsl::Options { parse_doc_comments: false, capabilities: Capabilities::all() };
    naga::front::wgsl::Frontend::new_with_options(options).parse(&text.code).map_err(|error| {
        let span = error.labels().map(|(span, _)| span).find(Span::is_defined).unwrap_or_default();
        let labels = error.labels().map(|(_, label)| label).filter(|label| !error.message().contains(label));
        labels.chain(error.notes()).fold(text.point(Error::new(error.message()), span), Error::note)
    })
}

/// Everything is allowed here, so that what Kernlet lacks is refused by name, and only if it is reached.
fn validate(module: &Module, text: &Text) -> Result<ModuleInfo> {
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
fn check_type_depth(module: &Module, text: &Text) -> Result<()> {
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

fn refuse_resource(module: &Module, variable: &naga::GlobalVariable) -> Result<()> {
    let (one, many) = match module.types[variable.ty].inner {
        TypeInner::Image { class: ImageClass::External, .. } => ("an external texture", "those"),
        TypeInner::AccelerationStructure { .. } => ("an acceleration structure", "ray queries"),
        TypeInner::BindingArray { .. } => ("an array of bindings", "binding arrays"),
        _ => return Ok(()),
    };
    let name = variable.name.as_deref().unwrap_or_default();
    Err(Error::new(format!("`{name}` is {one}, and {many} are not supported")))
}

fn declaration(module: &Module, variable: &naga::GlobalVariable) -> Option<Binding> {
    let ty = &module.types[variable.ty].inner;
    let kind = match (variable.space, ty) {
        (AddressSpace::Storage { .. }, _) | (_, TypeInner::Image { .. }) => BindingKind::Storage,
        (AddressSpace::Uniform, _) | (_, TypeInner::Sampler { .. }) => BindingKind::Uniform,
        (AddressSpace::Immediate, _) => BindingKind::Immediate,
        _ => return None,
    };
    // SPIR-V has no name for this format.
    let is_bgra = matches!(
        ty,
        TypeInner::Image { class: ImageClass::Storage { format: StorageFormat::Bgra8Unorm, .. }, .. }
    );
    let place = variable.binding.as_ref().map_or((0, 0), |place| (place.group, place.binding));
    Some(Binding { is_bgra, ..Binding::unused(variable.name.as_deref()?, kind, place) })
}

fn write(module: &Module, info: &ModuleInfo, entry: Option<&str>, source_code: &str) -> Result<Vec<u32>> {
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
        debug_info: Some(spv::DebugInfo { source_code, file_name: "", language: spv::SourceLanguage::WGSL }),
        task_dispatch_limits: None,
        mesh_shader_primitive_indices_clamp: false,
        emit_int_div_checks: false,
    };
    let pipeline = entry
        .map(|name| spv::PipelineOptions { shader_stage: ShaderStage::Compute, entry_point: name.into() });
    spv::write_vec(module, info, &options, pipeline.as_ref()).map_err(|error| Error::new(error.to_string()))
}

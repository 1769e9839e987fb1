//! Gives a module's overrides their values.

use naga::back::PipelineConstants;
use naga::back::pipeline_constants::{PipelineConstantError, process_overrides};
use naga::valid::ModuleInfo;
use naga::{Module, Override, ScalarKind, ShaderStage};

use super::text::Text;
use crate::Options;
use crate::error::{Error, Result, quoted};
use crate::value::{Number, Scalar};

/// The module with only the entry point `entry`, and constants in place of overrides.
pub(super) fn apply(
    module: &Module,
    info: &ModuleInfo,
    entry: &str,
    text: &Text,
    options: &Options,
) -> Result<(Module, ModuleInfo)> {
    let name = |declaration: &Override| declaration.name.clone().unwrap_or_default();
    let find = |key: &str| {
        let id = key.parse().ok();
        module.overrides.iter().find(|(_, other)| name(other) == key || id.is_some() && other.id == id)
    };
    let mut values = PipelineConstants::default();
    for (key, value) in &options.values {
        let Some((handle, declaration)) = find(key) else {
            let known = quoted(module.overrides.iter().map(|(_, declaration)| name(declaration)));
            let known = if known.is_empty() { "none" } else { &known };
            return Err(Error::new(format!("there is no override `{key}`; the kernel has {known}")));
        };
        let refuse = |why: &str| {
            let error = Error::new(format!("`{key}` cannot be set to `{value}`: {why}"));
            text.point(error, module.overrides.get_span(handle))
        };
        let scalar = module.types[declaration.ty].inner.scalar().unwrap_or(naga::Scalar::BOOL);
        let bits = u32::from(scalar.width) * 8;
        let scalar = match scalar.kind {
            ScalarKind::Float => Scalar::Float { bits },
            ScalarKind::Sint | ScalarKind::Uint if bits == 64 => {
                return Err(refuse("it is a 64-bit integer"));
            }
            ScalarKind::Sint | ScalarKind::Uint => {
                Scalar::Int { bits, signed: scalar.kind == ScalarKind::Sint }
            }
            _ => Scalar::Bool,
        };
        // An `f64` holds every 32-bit integer exactly.
        let number = match value.fit(scalar).map_err(|why| refuse(&why))? {
            Number::Int(value) => value as f64,
            Number::Float(value) => value,
        };
        // naga knows an override that has an id only by that id.
        if values.insert(declaration.id.map_or(name(declaration), |id| id.to_string()), number).is_some() {
            return Err(refuse("it is set both by name and by id"));
        }
    }
    match process_overrides(module, info, Some((ShaderStage::Compute, entry)), &values) {
        Ok((module, info)) => Ok((module.into_owned(), info.into_owned())),
        Err(PipelineConstantError::MissingValue(key)) => {
            let (name, span) = find(&key)
                .map(|(handle, found)| (name(found), module.overrides.get_span(handle)))
                .unwrap_or_default();
            Err(text
                .point(Error::new(format!("the override `{name}` has no default, so it must be set")), span))
        }
        Err(PipelineConstantError::ValidationError(error)) => Err(super::invalid(&error, text)),
        Err(error) => Err(Error::new(format!("with these values of the overrides: {error}"))),
    }
}

//! Kernels, commands and bundles.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use kernlet::compiler::data_type::DataType;
use kernlet::compiler::{Options, Source};
use kernlet::package::{BindingKind, Role};
use kernlet::{AddressMode, Grid, Sampler, TextureFormat};
use kernlet_owned as owned;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use serde_json::{Value, json};

use crate::detached;
use crate::device::{Device, Tensor};
use crate::model::Model;

#[pyclass(frozen, module = "kernlet._native")]
pub(crate) struct Kernel {
    inner: owned::Kernel,
    /// As JSON: the name and the size of each binding that takes an argument, and its layout if it takes parameters.
    #[pyo3(get)]
    bindings: String,
}

#[pymethods]
impl Kernel {
    #[new]
    fn compile(
        py: Python<'_>,
        device: &Device,
        wgsl: String,
        name: String,
        entry: Option<String>,
        overrides: BTreeMap<String, String>,
    ) -> PyResult<Self> {
        detached(py, || {
            let (source, options) =
                (Source::wgsl(wgsl).named(name), entry.iter().fold(Options::new(), Options::entry));
            let options =
                overrides.iter().fold(options, |options, (name, value)| options.set(name, &**value));
            let inner = owned::Kernel::new(&device.inner, device.inner.compile_with(&source, &options)?);
            let outline = kernlet::compiler::compile(&source, &options.forms(&[]))?;
            let bindings = outline.package().interface().bindings().zip(&outline.data_types);
            let bindings = bindings.filter(|(binding, _)| binding.takes_argument()).map(|(binding, ty)| {
                let is_block = binding.role == Role::Buffer && binding.kind != BindingKind::Storage;
                json!([binding.name(), binding.min_size, ty.as_ref().filter(|_| is_block).map(layout)])
            });
            Ok(Self { inner, bindings: Value::from_iter(bindings).to_string() })
        })
    }
}

fn layout(ty: &DataType) -> Value {
    match ty {
        DataType::Scalar(element) => json!({"scalar": element.to_string()}),
        DataType::Array { of, len, stride } => json!({"of": layout(of), "len": len, "stride": stride}),
        DataType::Struct(members) => {
            let members =
                members.iter().map(|member| json!([&*member.name, member.offset, layout(&member.ty)]));
            json!({"members": Value::from_iter(members)})
        }
    }
}

#[derive(FromPyObject)]
enum Argument {
    Tensor(Py<Tensor>),
    Params(PyBackedBytes),
    /// With its format.
    Texture(Py<Tensor>, String),
    /// The filter, and the address mode.
    Sampler(String, String),
}

impl Argument {
    fn owned(&self) -> Result<owned::Argument<'_>> {
        Ok(match self {
            Self::Tensor(tensor) => owned::Argument::Tensor(tensor.get().0.clone()),
            Self::Params(bytes) => owned::Argument::Params(bytes),
            Self::Texture(tensor, name) => {
                let format =
                    TextureFormat::ALL.iter().find(|format| format.to_string().eq_ignore_ascii_case(name));
                let format =
                    format.with_context(|| format!("`{name}` is no texture format, as `rgba8unorm` is"))?;
                owned::Argument::Texture(tensor.get().0.texture(*format)?, tensor.get().0.clone())
            }
            Self::Sampler(filter, address) => {
                let sampler = match &**filter {
                    "linear" => Sampler::LINEAR,
                    "nearest" => Sampler::NEAREST,
                    _ => bail!("a sampler's filter is `linear` or `nearest`, not `{filter}`"),
                };
                let address = match &**address {
                    "clamp" => AddressMode::ClampToEdge,
                    "repeat" => AddressMode::Repeat,
                    "mirror" => AddressMode::MirrorRepeat,
                    _ => bail!("a sampler's address mode is `clamp`, `repeat` or `mirror`, not `{address}`"),
                };
                owned::Argument::Sampler(sampler.address([address; 3]))
            }
        })
    }
}

#[derive(FromPyObject)]
enum Command {
    Run(Py<Model>),
    /// The grid counts workgroups if the last is set.
    Dispatch(Py<Kernel>, Vec<Argument>, [usize; 3], bool),
}

/// Gives `work` the commands in the form that a device takes.
fn with_commands<T>(
    commands: &[Command],
    work: impl FnOnce(&[owned::Command<'_>]) -> Result<T>,
) -> Result<T> {
    let arguments = commands.iter().map(|command| match command {
        Command::Dispatch(_, arguments, ..) => arguments.iter().map(Argument::owned).collect(),
        Command::Run(_) => Ok(Vec::new()),
    });
    let arguments = arguments.collect::<Result<Vec<_>>>()?;
    let commands = commands.iter().zip(&arguments).map(|(command, arguments)| match *command {
        Command::Run(ref model) => owned::Command::Run(model.get().program.clone()),
        Command::Dispatch(ref kernel, _, extents, in_workgroups) => {
            let grid = if in_workgroups { Grid::groups(extents) } else { Grid::cover(extents) };
            owned::Command::Dispatch(kernel.get().inner.clone(), arguments, grid)
        }
    });
    work(&commands.collect::<Vec<_>>())
}

#[pyclass(frozen, module = "kernlet._native")]
pub(crate) struct Bundle(owned::Bundle);

#[pymethods]
impl Bundle {
    #[new]
    fn record(py: Python<'_>, device: &Device, commands: Vec<Command>) -> PyResult<Self> {
        detached(py, || {
            with_commands(&commands, |commands| owned::Bundle::record(&device.inner, commands).map(Self))
        })
    }

    fn replay(&self, py: Python<'_>) -> PyResult<()> {
        detached(py, || self.0.replay())
    }

    /// Queues commands without recording them.
    #[staticmethod]
    fn queue(py: Python<'_>, device: &Device, commands: Vec<Command>) -> PyResult<()> {
        detached(py, || {
            with_commands(&commands, |commands| {
                commands.iter().try_for_each(|command| command.queue(&device.inner))
            })
        })
    }
}

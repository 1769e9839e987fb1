//! Joins the arrays that the flags name to a kernel's bindings, and carries them to a device and back.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use kernlet::compiler::data_type::DataType;
use kernlet::package::{Binding, BindingKind, Interface, Role, TextureType};
use kernlet::{
    Arg, AsArg, Device, Element, ElementType, Grid, Sampler, Tensor, TensorOptions, TextureFormat, f16,
};

use crate::array::{Array, LaidOut, Target};
use crate::output::{self, Contents};
use crate::parse::{self, Zeros};
use crate::texture::{self, Texels};

/// Where each binding's data comes from, and where it goes.
#[derive(clap::Args)]
#[command(
    next_help_heading = "Data (B is a variable's name, its binding number in group 0, or GROUP.BINDING)"
)]
pub(crate) struct DataArgs {
    /// Fill a binding from a file, converted to the type that the binding holds; a texture also takes a picture
    #[arg(long = "in", value_name = "B=FILE.npy", value_parser = parse::pair::<PathBuf>)]
    inputs: Vec<(String, PathBuf)>,
    /// Fill a binding with a file's bytes as they are, such as 8-bit pixels packed in an array<u32>
    #[arg(long, value_name = "B=FILE.npy", value_parser = parse::pair::<PathBuf>)]
    raw: Vec<(String, PathBuf)>,
    /// Fill a binding with zeros, as in `f32:64x64`
    #[arg(long, value_name = "B=DTYPE:SHAPE", value_parser = parse::zeros)]
    new: Vec<(String, Zeros)>,
    /// Save a binding after the run, with its type and shape; a texture can also be saved as a .png
    #[arg(long = "out", value_name = "B=FILE.npy", value_parser = parse::pair::<PathBuf>)]
    outputs: Vec<(String, PathBuf)>,
    /// The format of a sampled texture, such as rgba8unorm-srgb [default: what its array's type and channels give]
    #[arg(long = "format", value_name = "B=FORMAT", value_parser = texture::format)]
    formats: Vec<(String, TextureFormat)>,
    /// A sampler: linear or nearest, and clamp, repeat or mirror, as in `nearest,repeat` [default: linear,clamp]
    #[arg(long = "sampler", value_name = "B=WORD,...", value_parser = texture::sampler)]
    samplers: Vec<(String, Sampler)>,
}

/// One binding's data.
struct Slot {
    name: String,
    data: Payload,
}

enum Payload {
    /// With the type of the tensor that carries it. An immediate block and an unused binding have none.
    Buffer(LaidOut, Option<ElementType>),
    Texture(Texels, Sampler),
    Sampler(Sampler),
}

impl Payload {
    /// The bytes of its tensor, if it has one.
    fn carried(&self) -> Option<&[u8]> {
        match self {
            Self::Buffer(data, Some(_)) => Some(data.bytes()),
            Self::Texture(texels, _) => Some(&texels.array.bytes),
            _ => None,
        }
    }
}

/// The data of a run.
pub(crate) struct Data {
    /// One for each of the kernel's declarations, of which the first `used` are all there.
    slots: Vec<Option<Slot>>,
    used: usize,
    outputs: Vec<(usize, PathBuf)>,
}

impl DataArgs {
    /// The files that `--in` and `--raw` name.
    pub(crate) fn input_paths(&self) -> impl Iterator<Item = &Path> {
        self.inputs.iter().chain(&self.raw).map(|(_, path)| &**path)
    }

    pub(crate) fn output_paths(&self) -> impl Iterator<Item = &Path> {
        self.outputs.iter().map(|(_, path)| &**path)
    }

    /// `types` has those of the used bindings, as far as they are known.
    pub(crate) fn read(&self, interface: Interface<'_>, types: &[Option<DataType>]) -> Result<Data> {
        let declared: Vec<Binding<'_>> = interface.declarations().filter(Binding::takes_argument).collect();
        let types: Vec<_> = interface
            .bindings()
            .zip(types)
            .filter(|(binding, _)| binding.takes_argument())
            .map(|(_, ty)| ty)
            .collect();
        let (formats, samplers) = (by_place(&declared, &self.formats)?, by_place(&declared, &self.samplers)?);
        let sampler = |place: usize| samplers[place].unwrap_or(Sampler::LINEAR);
        let mut slots: Vec<Option<Slot>> = declared.iter().map(|_| None).collect();
        let mut fill = |key: &str, filling: Filling<'_>| {
            let place = find(&declared, key)?;
            let (binding, name) = (&declared[place], label(&declared[place]));
            ensure!(slots[place].is_none(), "binding `{name}` is filled twice");
            let (ty, subject) = (types.get(place).and_then(|ty| ty.as_ref()), format!("binding `{name}`"));
            let data = match (binding.role, filling) {
                (Role::Texture(ty), filling) => filling
                    .texels(ty, formats[place].or(ty.format))
                    .map(|texels| Payload::Texture(texels, sampler(place))),
                (Role::Sampler, _) => bail!("binding `{name}` is a sampler, which `--sampler` sets"),
                (_, filling) => filling.buffer(Target { binding, ty, subject }),
            };
            slots[place] =
                Some(Slot { data: data.with_context(|| format!("cannot fill binding `{name}`"))?, name });
            Ok(())
        };
        self.inputs.iter().try_for_each(|(key, path)| fill(key, Filling::Converted(path)))?;
        self.raw.iter().try_for_each(|(key, path)| fill(key, Filling::Raw(path)))?;
        self.new.iter().try_for_each(|(key, zeros)| fill(key, Filling::Zeros(zeros)))?;
        for (place, binding) in declared.iter().enumerate() {
            let (name, is_unused) = (label(binding), binding.access.is_empty());
            ensure!(
                formats[place].is_none() || is_unused || matches!(binding.role, Role::Texture(_)),
                "binding `{name}` is no texture, so it has no format"
            );
            ensure!(
                samplers[place].is_none() || is_unused || binding.role != Role::Buffer,
                "binding `{name}` is no sampler"
            );
            if binding.role == Role::Sampler {
                slots[place] = Some(Slot { name, data: Payload::Sampler(sampler(place)) });
            }
        }

        let used = interface.bindings().filter(Binding::takes_argument).count();
        let outputs = self.outputs.iter().map(|(key, path)| Ok((find(&declared, key)?, path.clone())));
        let outputs = outputs.collect::<Result<Vec<_>>>()?;
        if let Some(place) =
            (0..used).chain(outputs.iter().map(|output| output.0)).find(|&n| slots[n].is_none())
        {
            let name = label(&declared[place]);
            bail!("binding `{name}` has no data: give `--in {name}=FILE.npy` or `--new {name}=DTYPE:SHAPE`");
        }
        for (Slot { name, data }, path) in
            outputs.iter().filter_map(|(place, path)| Some((slots[*place].as_ref()?, path)))
        {
            match data {
                Payload::Sampler(_) => bail!("binding `{name}` is a sampler, which cannot be saved"),
                Payload::Texture(texels, _) if texture::is_png(path) => {
                    texels.check_picture().with_context(|| format!("cannot save binding `{name}`"))?
                }
                _ => {}
            }
        }
        Ok(Data { slots, used, outputs })
    }
}

/// What a flag fills a binding with.
enum Filling<'a> {
    Converted(&'a Path),
    Raw(&'a Path),
    Zeros(&'a Zeros),
}

impl Filling<'_> {
    fn buffer(self, target: Target<'_>) -> Result<Payload> {
        let binding = target.binding;
        // Zeros have a type of their own, which a storage buffer is held to.
        let (data, own) = match self {
            // An unused binding may be a texture, and its file a picture.
            Self::Converted(path)
                if binding.access.is_empty() && image::ImageFormat::from_path(path).is_ok() =>
            {
                (LaidOut::raw(Array::of_floats([].into_iter())), None)
            }
            Self::Converted(path) => {
                let target =
                    Target { subject: format!("{} for {}", path.display(), target.subject), ..target };
                (
                    LaidOut::input(Array::read(path)?, &target)
                        .with_context(|| format!("cannot convert {}", path.display()))?,
                    None,
                )
            }
            Self::Raw(path) => (LaidOut::raw(Array::read(path)?), None),
            Self::Zeros(Zeros { element, shape }) => {
                (LaidOut::zeros(Array::zeros(*element, shape)?, &target)?, Some(*element))
            }
        };
        // Bytes that go as they are pass for the binding's own type.
        let disguise = binding.element.filter(|element| data.bytes().len().is_multiple_of(element.size()));
        let element =
            own.filter(|_| binding.kind == BindingKind::Storage).or(disguise).unwrap_or(ElementType::U8);
        let is_tensor = binding.kind != BindingKind::Immediate && !binding.access.is_empty();
        Ok(Payload::Buffer(data, is_tensor.then_some(element)))
    }

    fn texels(self, ty: TextureType, format: Option<TextureFormat>) -> Result<Texels> {
        match self {
            Self::Converted(path) | Self::Raw(path) => Texels::read(path, ty, format),
            Self::Zeros(Zeros { element, shape }) => {
                Texels::of_array(Array::zeros(*element, shape)?, ty, format)
            }
        }
    }
}

/// The value that some flags give each declaration.
fn by_place<T: Copy>(declared: &[Binding<'_>], flags: &[(String, T)]) -> Result<Vec<Option<T>>> {
    let mut values = vec![None; declared.len()];
    for (key, value) in flags {
        values[find(declared, key)?] = Some(*value);
    }
    Ok(values)
}

/// How the user can name a binding.
fn label(binding: &Binding<'_>) -> String {
    match (binding.name(), binding.kind, binding.group) {
        ("", BindingKind::Immediate, _) => "immediate".into(),
        ("", _, 0) => binding.binding.to_string(),
        ("", _, group) => format!("{group}.{}", binding.binding),
        (name, ..) => name.escape_debug().to_string(),
    }
}

fn find(declared: &[Binding<'_>], key: &str) -> Result<usize> {
    let (group, number) = key.split_once('.').unwrap_or(("0", key));
    let place = group.parse().ok().zip(number.parse().ok());
    let is_meant = |binding: &Binding<'_>| {
        label(binding) == key
            || binding.kind != BindingKind::Immediate && place == Some((binding.group, binding.binding))
    };
    declared.iter().position(is_meant).with_context(|| {
        let known: Vec<_> = declared.iter().map(|binding| format!("`{}`", label(binding))).collect();
        format!(
            "the kernel has no binding `{key}`; it has {}",
            if known.is_empty() { "none".into() } else { known.join(", ") }
        )
    })
}

/// A tensor, both as the type that is bound and as bytes.
type Carrier = (Box<dyn AsArg>, Tensor<u8>);

/// The tensors of a run, by slot.
pub(crate) struct Tensors(Vec<Option<Carrier>>);

impl Data {
    fn used(&self) -> impl Iterator<Item = &Slot> {
        self.slots[..self.used].iter().flatten()
    }

    /// A grid with an invocation for each element of the first output, or for each of its texels.
    pub(crate) fn covering_grid(&self) -> Grid {
        match self.outputs.first().and_then(|output| self.slots[output.0].as_ref()).map(|slot| &slot.data) {
            Some(Payload::Buffer(data, _)) => Grid::cover(data.array().len()),
            Some(Payload::Texture(texels, _)) => {
                Grid::cover([1, 2, 3].map(|n| texels.shape.iter().rev().nth(n).copied().unwrap_or(1)))
            }
            _ => Grid::cover(0),
        }
    }

    /// A pool that holds every tensor, at any alignment up to `alignment`.
    pub(crate) fn pool_size(&self, alignment: usize) -> usize {
        let sizes = self.used().filter_map(|slot| slot.data.carried()).map(|bytes| bytes.len().max(1));
        sizes.map(|size| size.next_multiple_of(alignment)).fold(0, usize::saturating_add).max(alignment)
    }

    pub(crate) fn upload(&self, device: &Device) -> Result<Tensors> {
        let carry = |slot: &Slot| {
            let element = match &slot.data {
                Payload::Buffer(_, element) => *element,
                Payload::Texture(texels, _) => Some(texels.format.element()),
                Payload::Sampler(_) => None,
            };
            let carrier = element.map(|element| carry(device, slot, element)).transpose();
            carrier.with_context(|| format!("cannot make the tensor for binding `{}`", slot.name))
        };
        self.used().map(carry).collect::<Result<_>>().map(Tensors)
    }

    /// The arguments of a dispatch.
    pub(crate) fn args<'a>(&'a self, tensors: &'a Tensors) -> Vec<Arg<'a>> {
        let arg = |(slot, carrier): (&'a Slot, &'a Option<Carrier>)| match (carrier, &slot.data) {
            (Some((tensor, _)), _) => tensor.as_arg(),
            (None, Payload::Buffer(data, _)) => Arg::bytes(data.bytes()),
            (None, Payload::Sampler(sampler) | Payload::Texture(_, sampler)) => sampler.as_arg(),
        };
        self.used().zip(&tensors.0).map(arg).collect()
    }

    /// Gives the tensors their first contents again.
    pub(crate) fn restore(&self, device: &Device, tensors: &Tensors) -> Result<()> {
        let mut carried = self
            .used()
            .zip(&tensors.0)
            .filter_map(|(slot, carrier)| Some((carrier.as_ref()?.1, slot.data.carried()?)));
        Ok(carried.try_for_each(|(tensor, bytes)| device.write(tensor, bytes))?)
    }

    /// Reads the outputs back, and writes either all their files or none.
    pub(crate) fn save(mut self, device: &Device, tensors: &Tensors) -> Result<()> {
        for &(place, _) in &self.outputs {
            if let (Some(slot), Some(Some((_, bytes)))) = (&mut self.slots[place], tensors.0.get(place)) {
                let fetch = |into: &mut [u8]| Ok(device.read(*bytes, into)?);
                let read = match &mut slot.data {
                    Payload::Buffer(data, _) => data.read_back(fetch),
                    Payload::Texture(texels, _) => fetch(&mut texels.array.bytes),
                    Payload::Sampler(_) => Ok(()),
                };
                read.with_context(|| format!("cannot save binding `{}`", slot.name))?;
            }
        }
        let files = self.outputs.iter().filter_map(|(place, path)| {
            let contents: Contents<'_> = match &self.slots[*place].as_ref()?.data {
                Payload::Buffer(data, _) => Box::new(|file| data.array().write(file)),
                Payload::Texture(texels, _) if texture::is_png(path) => {
                    Box::new(|file| texels.write_png(file))
                }
                Payload::Texture(texels, _) => Box::new(|file| texels.array.write(file)),
                Payload::Sampler(_) => return None,
            };
            Some((&**path, contents))
        });
        output::save(&files.collect::<Vec<_>>())
    }
}

fn carry(device: &Device, slot: &Slot, element: ElementType) -> kernlet::Result<Carrier> {
    fn of<T: Element>(device: &Device, slot: &Slot) -> kernlet::Result<Carrier> {
        let contents = slot.data.carried().unwrap_or_default();
        let tensor = device
            .tensor_with::<T>([contents.len() / size_of::<T>()], &TensorOptions::labelled(&slot.name))?;
        let bytes = tensor.cast()?;
        device.write(bytes, contents)?;
        let Payload::Texture(texels, sampler) = &slot.data else { return Ok((Box::new(tensor), bytes)) };
        Ok((Box::new(tensor.reshape(&texels.shape)?.texture(texels.format)?.with_sampler(*sampler)), bytes))
    }
    let of = match element {
        ElementType::F16 => of::<f16>,
        ElementType::F32 => of::<f32>,
        ElementType::F64 => of::<f64>,
        ElementType::I8 => of::<i8>,
        ElementType::I16 => of::<i16>,
        ElementType::I32 => of::<i32>,
        ElementType::I64 => of::<i64>,
        ElementType::U16 => of::<u16>,
        ElementType::U32 => of::<u32>,
        ElementType::U64 => of::<u64>,
        _ => of::<u8>,
    };
    of(device, slot)
}

//! Joins the arrays that the flags name to a kernel's bindings, and carries them to a device and back.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use kernlet::compiler::data_type::DataType;
use kernlet::package::{Binding, BindingKind, Interface};
use kernlet::{Arg, AsArg, Device, Element, ElementType, Tensor, TensorOptions, f16};

use crate::array::{Array, LaidOut, Target};
use crate::output::{self, Contents};
use crate::parse::{self, Zeros};

/// Where each binding's data comes from, and where it goes.
#[derive(clap::Args)]
#[command(
    next_help_heading = "Data (B is a variable's name, its binding number in group 0, or GROUP.BINDING)"
)]
pub(crate) struct DataArgs {
    /// Fill a binding from a file, converted to the type that the binding holds
    #[arg(long = "in", value_name = "B=FILE.npy", value_parser = parse::pair::<PathBuf>)]
    inputs: Vec<(String, PathBuf)>,
    /// Fill a binding with a file's bytes as they are, such as 8-bit pixels packed in an array<u32>
    #[arg(long, value_name = "B=FILE.npy", value_parser = parse::pair::<PathBuf>)]
    raw: Vec<(String, PathBuf)>,
    /// Fill a binding with zeros, as in `f32:64x64`
    #[arg(long, value_name = "B=DTYPE:SHAPE", value_parser = parse::zeros)]
    new: Vec<(String, Zeros)>,
    /// Save a binding after the run, with its type and shape
    #[arg(long = "out", value_name = "B=FILE.npy", value_parser = parse::pair::<PathBuf>)]
    outputs: Vec<(String, PathBuf)>,
}

/// One binding's data.
struct Slot {
    name: String,
    data: LaidOut,
    /// The type of the tensor that carries it. `None` for an immediate block, and for an unused binding.
    tensor: Option<ElementType>,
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
        let declared: Vec<Binding<'_>> = interface.declarations().collect();
        let mut slots: Vec<Option<Slot>> = declared.iter().map(|_| None).collect();
        // `own` is the type that zeros were asked for with, which a storage buffer is held to.
        let mut fill = |key: &str, own: Option<ElementType>, make: &dyn Fn(Target<'_>) -> Result<LaidOut>| {
            let place = find(&declared, key)?;
            let (binding, name) = (&declared[place], label(&declared[place]));
            ensure!(slots[place].is_none(), "binding `{name}` is filled twice");
            let (ty, subject) = (types.get(place).and_then(Option::as_ref), format!("binding `{name}`"));
            let data = make(Target { binding, ty, subject })
                .with_context(|| format!("cannot fill binding `{name}`"))?;
            // Bytes that go as they are pass for the binding's own type.
            let disguise =
                binding.element.filter(|element| data.bytes().len().is_multiple_of(element.size()));
            let element =
                own.filter(|_| binding.kind == BindingKind::Storage).or(disguise).unwrap_or(ElementType::U8);
            let is_tensor = binding.kind != BindingKind::Immediate && !binding.access.is_empty();
            slots[place] = Some(Slot { name, data, tensor: is_tensor.then_some(element) });
            Ok(())
        };
        for (key, path) in &self.inputs {
            fill(key, None, &|target| {
                let target =
                    Target { subject: format!("{} for {}", path.display(), target.subject), ..target };
                LaidOut::input(Array::read(path)?, &target)
                    .with_context(|| format!("cannot convert {}", path.display()))
            })?;
        }
        for (key, path) in &self.raw {
            fill(key, None, &|_| Array::read(path).map(LaidOut::raw))?;
        }
        for (key, Zeros { element, shape }) in &self.new {
            fill(key, Some(*element), &|target| LaidOut::zeros(Array::zeros(*element, shape)?, &target))?;
        }

        let used = interface.bindings().len();
        let outputs = self.outputs.iter().map(|(key, path)| Ok((find(&declared, key)?, path.clone())));
        let outputs = outputs.collect::<Result<Vec<_>>>()?;
        if let Some(place) =
            (0..used).chain(outputs.iter().map(|output| output.0)).find(|&n| slots[n].is_none())
        {
            let name = label(&declared[place]);
            bail!("binding `{name}` has no data: give `--in {name}=FILE.npy` or `--new {name}=DTYPE:SHAPE`");
        }
        Ok(Data { slots, used, outputs })
    }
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

    /// The elements of the first output.
    pub(crate) fn first_output_len(&self) -> Option<usize> {
        Some(self.slots[self.outputs.first()?.0].as_ref()?.data.array().len())
    }

    /// A pool that holds every tensor, at any alignment up to `alignment`.
    pub(crate) fn pool_size(&self, alignment: usize) -> usize {
        let sizes =
            self.used().filter(|slot| slot.tensor.is_some()).map(|slot| slot.data.bytes().len().max(1));
        sizes.map(|size| size.next_multiple_of(alignment)).fold(0, usize::saturating_add).max(alignment)
    }

    pub(crate) fn upload(&self, device: &Device) -> Result<Tensors> {
        let carry = |slot: &Slot| {
            let carrier = slot.tensor.map(|element| carry(device, slot, element)).transpose();
            carrier.with_context(|| format!("cannot make the tensor for binding `{}`", slot.name))
        };
        self.used().map(carry).collect::<Result<_>>().map(Tensors)
    }

    /// The arguments of a dispatch.
    pub(crate) fn args<'a>(&'a self, tensors: &'a Tensors) -> Vec<Arg<'a>> {
        let arg = |(slot, carrier): (&'a Slot, &'a Option<Carrier>)| match carrier {
            Some((tensor, _)) => tensor.as_arg(),
            None => Arg::bytes(slot.data.bytes()),
        };
        self.used().zip(&tensors.0).map(arg).collect()
    }

    /// Gives the tensors their first contents again.
    pub(crate) fn restore(&self, device: &Device, tensors: &Tensors) -> Result<()> {
        let carried =
            self.used().zip(&tensors.0).filter_map(|(slot, carrier)| Some((slot, carrier.as_ref()?.1)));
        Ok(carried.into_iter().try_for_each(|(slot, bytes)| device.write(bytes, slot.data.bytes()))?)
    }

    /// Reads the outputs back, and writes either all their files or none.
    pub(crate) fn save(mut self, device: &Device, tensors: &Tensors) -> Result<()> {
        for &(place, _) in &self.outputs {
            if let (Some(slot), Some(Some((_, bytes)))) = (&mut self.slots[place], tensors.0.get(place)) {
                let read = slot.data.read_back(|into| Ok(device.read(*bytes, into)?));
                read.with_context(|| format!("cannot save binding `{}`", slot.name))?;
            }
        }
        let files = self.outputs.iter().filter_map(|(place, path)| {
            let array = self.slots[*place].as_ref()?.data.array();
            Some((&**path, Box::new(|file: &mut dyn std::io::Write| array.write(file)) as Contents<'_>))
        });
        output::save(&files.collect::<Vec<_>>())
    }
}

fn carry(device: &Device, slot: &Slot, element: ElementType) -> kernlet::Result<Carrier> {
    fn of<T: Element>(device: &Device, slot: &Slot) -> kernlet::Result<Carrier> {
        let len = slot.data.bytes().len() / size_of::<T>();
        let tensor = device.tensor_with::<T>([len], &TensorOptions::labelled(&slot.name))?;
        let bytes = tensor.cast()?;
        device.write(bytes, slot.data.bytes())?;
        Ok((Box::new(tensor), bytes))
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

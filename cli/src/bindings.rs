//! Joins the arrays that the flags name to a kernel's bindings, and carries them to a device and back.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use kernlet::package::{Binding, BindingKind, Interface};
use kernlet::{Arg, AsArg, Device, Element, ElementType, Tensor, TensorOptions, f16};

use crate::array::Array;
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
    array: Array,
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
    pub(crate) fn read(&self, interface: Interface<'_>) -> Result<Data> {
        let declared: Vec<Binding<'_>> = interface.declarations().collect();
        let mut slots: Vec<Option<Slot>> = declared.iter().map(|_| None).collect();
        let mut fill = |key: &str, make: &dyn Fn(&Binding<'_>) -> Result<(Array, bool)>| {
            let place = find(&declared, key)?;
            let (binding, name) = (&declared[place], label(&declared[place]));
            ensure!(slots[place].is_none(), "binding `{name}` is filled twice");
            let (array, typed) = make(binding).with_context(|| format!("cannot fill binding `{name}`"))?;
            // Bytes that go as they are pass for the binding's own type.
            let disguise = binding.element.filter(|element| array.bytes.len().is_multiple_of(element.size()));
            let element = if typed { array.element() } else { disguise }.unwrap_or(ElementType::U8);
            let is_tensor = binding.kind != BindingKind::Immediate && !binding.access.is_empty();
            slots[place] = Some(Slot { name, array, tensor: is_tensor.then_some(element) });
            Ok(())
        };
        for (key, path) in &self.inputs {
            fill(key, &|binding| converted(path, binding))?;
        }
        for (key, path) in &self.raw {
            fill(key, &|_| Ok((Array::read(path)?, false)))?;
        }
        for (key, Zeros { element, shape }) in &self.new {
            fill(key, &|binding| Ok((Array::zeros(*element, shape)?, binding.kind == BindingKind::Storage)))?;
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
        output::distinct(outputs.iter().map(|(_, path)| &**path))?;
        Ok(Data { slots, used, outputs })
    }
}

/// The file's array, and whether it has been given the binding's type.
fn converted(path: &Path, binding: &Binding<'_>) -> Result<(Array, bool)> {
    let array = Array::read(path)?;
    if let (BindingKind::Storage, Some(element)) = (binding.kind, binding.element) {
        let pairs = binding.stride as usize == 2 * element.size();
        let array =
            array.convert(element, pairs).with_context(|| format!("cannot convert {}", path.display()))?;
        return Ok((array, true));
    }
    // These are what NumPy saves unless told otherwise, and are seldom what a block holds.
    if let Some(wide @ (ElementType::F64 | ElementType::I64)) = array.element()
        && binding.element != Some(wide)
        && !binding.access.is_empty()
    {
        let (name, path) = (label(binding), path.display());
        crate::warn(format_args!(
            "binding `{name}` takes the bytes of {path} as they are, and they are {wide}"
        ));
    }
    Ok((array, false))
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
        Some(self.slots[self.outputs.first()?.0].as_ref()?.array.len())
    }

    /// A pool that holds every tensor, at any alignment up to `alignment`.
    pub(crate) fn pool_size(&self, alignment: usize) -> usize {
        let sizes =
            self.used().filter(|slot| slot.tensor.is_some()).map(|slot| slot.array.bytes.len().max(1));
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
            None => Arg::bytes(&slot.array.bytes),
        };
        self.used().zip(&tensors.0).map(arg).collect()
    }

    /// Gives the tensors their first contents again.
    pub(crate) fn restore(&self, device: &Device, tensors: &Tensors) -> Result<()> {
        let carried =
            self.used().zip(&tensors.0).filter_map(|(slot, carrier)| Some((slot, carrier.as_ref()?.1)));
        Ok(carried.into_iter().try_for_each(|(slot, bytes)| device.write(bytes, &slot.array.bytes))?)
    }

    /// Reads the outputs back, and writes either all their files or none.
    pub(crate) fn save(mut self, device: &Device, tensors: &Tensors) -> Result<()> {
        for &(place, _) in &self.outputs {
            if let (Some(slot), Some(Some((_, bytes)))) = (&mut self.slots[place], tensors.0.get(place)) {
                device.read(*bytes, &mut slot.array.bytes)?;
            }
        }
        let files = self.outputs.iter().filter_map(|(place, path)| {
            let array = &self.slots[*place].as_ref()?.array;
            Some((&**path, Box::new(|file: &mut dyn std::io::Write| array.write(file)) as Contents<'_>))
        });
        output::save(&files.collect::<Vec<_>>())
    }
}

fn carry(device: &Device, slot: &Slot, element: ElementType) -> kernlet::Result<Carrier> {
    fn of<T: Element>(device: &Device, slot: &Slot) -> kernlet::Result<Carrier> {
        let len = slot.array.bytes.len() / size_of::<T>();
        let tensor = device.tensor_with::<T>([len], &TensorOptions::labelled(&slot.name))?;
        let bytes = tensor.cast()?;
        device.write(bytes, &slot.array.bytes)?;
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

//! ONNX's types, and the constants that a model stores in itself or in files beside it.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};

use kernlet_graph::Element;

use crate::error::{Error, Fault, Result, ensure, refused, unsupported};
use crate::proto::{self, parse};
use crate::tensor::{Builder, Tensor, product};

/// It is computed as a `float`, but is no input or output.
pub(crate) const DOUBLE: i64 = 11;

/// The names of the types, by their numbers.
const TYPES: &str = "non-tensors float uint8 int8 uint16 int16 int32 int64 string bool float16 double uint32 uint64 complex64 \
    complex128 bfloat16 float8e4m3fn float8e4m3fnuz float8e5m2 float8e5m2fnuz uint4 int4 float4e2m1 float8e8m0 uint2 int2";

pub(crate) fn type_name(data_type: i64) -> &'static str {
    usize::try_from(data_type)
        .ok()
        .and_then(|number| TYPES.split(' ').nth(number))
        .unwrap_or("an unknown type")
}

pub(crate) fn element(data_type: i64) -> Result<Element> {
    Ok(match type_name(data_type) {
        "float" | "double" => Element::F32,
        "float16" => Element::F16,
        "uint8" => Element::U8,
        "int8" => Element::I8,
        "int16" => Element::I16,
        "int32" => Element::I32,
        "uint32" => Element::U32,
        "int64" => Element::I64,
        "bool" => Element::Bool,
        other => return unsupported(format!("of {other}")),
    })
}

/// A number from the file that must be from 0 to `i32::MAX`. `what` names it in the error.
pub(crate) fn size(value: i64, what: &str) -> Result<usize> {
    ensure!((0..=i32::MAX.into()).contains(&value), "its {what} cannot be {value}");
    Ok(value as usize)
}

pub(crate) fn sizes(values: &[i64], what: &str) -> Result<Vec<usize>> {
    values.iter().map(|&value| size(value, what)).collect()
}

/// Where external data may be.
pub(crate) struct Folder {
    /// `None` for a model that came as bytes.
    pub path: Option<PathBuf>,
    /// The files that the model's budget has been raised for.
    pub opened: HashSet<PathBuf>,
}

impl Folder {
    pub(crate) fn load(&mut self, builder: &mut Builder, tensor: &proto::Tensor) -> Result<Tensor> {
        let (element, shape) = (element(tensor.data_type)?, sizes(&tensor.shape, "extent")?);
        let size = if tensor.data_type == DOUBLE { 8 } else { element.size() };
        let low_bytes = |bits: u64| bits.to_le_bytes().into_iter().take(size);
        let mut bytes: proto::Bytes = match &tensor.raw {
            _ if tensor.is_external => {
                self.read(builder, &tensor.external, product(&shape).saturating_mul(size))?.into()
            }
            Some(raw) => raw.clone(),
            // Only the list that suits the type has anything.
            None => (tensor.floats.iter().map(|float| float.to_bits().into()))
                .chain(tensor.int32s.iter().map(|&integer| integer as u64))
                .chain(tensor.int64s.iter().map(|&integer| integer as u64))
                .chain(tensor.doubles.iter().map(|float| float.to_bits()))
                .chain(tensor.uint64s.iter().copied())
                .flat_map(low_bytes)
                .collect(),
        };
        if tensor.data_type == DOUBLE {
            bytes = bytes
                .as_chunks()
                .0
                .iter()
                .flat_map(|&double| (f64::from_le_bytes(double) as f32).to_le_bytes())
                .collect();
        }
        builder.constant(element, &shape, &bytes)
    }

    fn read(&mut self, builder: &mut Builder, entries: &[proto::Bytes], len: usize) -> Result<Vec<u8>> {
        let (mut location, mut offset) = (String::new(), 0);
        for entry in entries {
            let proto::Entry { key, value } = parse(entry)?;
            let number =
                || value.parse::<u64>().or_else(|_| refused(format!("its external {key} is `{value}`")));
            match &*key {
                "location" => location = value,
                "offset" => offset = number()?,
                "length" => ensure!(
                    number()? == len as u64,
                    "its external data has {value} bytes, but its shape needs {len}"
                ),
                _ => {}
            }
        }
        let Some(folder) = &self.path else {
            return refused(format!("its data is in `{location}`, so the model must be read from its path"));
        };
        let folder = Path::new(".").join(folder);
        let failed = |cause: io::Error| Fault::from(Error::Read { path: folder.join(&location), cause });
        // Links are followed first, so none leads out either.
        let path = folder.join(&location).canonicalize().map_err(failed)?;
        let is_inside = path.starts_with(folder.canonicalize().map_err(failed)?) && path.is_file();
        ensure!(is_inside, "its external data `{location}` is not a file within the model's folder");
        let mut file = File::open(&path).map_err(failed)?;
        let whole = file.metadata().map_err(failed)?.len();
        ensure!(
            offset.saturating_add(len as u64) <= whole,
            "its external data ends past the {whole} bytes of `{location}`"
        );
        if self.opened.insert(path) {
            builder.allow(whole.try_into().unwrap_or(usize::MAX));
        }
        ensure!(len <= 1 << 30, "it has {len} bytes, but a tensor has at most 1 GiB");
        let mut bytes = vec![0; len];
        file.seek(io::SeekFrom::Start(offset)).and_then(|_| file.read_exact(&mut bytes)).map_err(failed)?;
        Ok(bytes)
    }
}

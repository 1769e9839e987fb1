//! What a model's metadata says about its inputs and outputs, with the files in the zip archive at its end.

use std::io::Read;

use rawzip::{CompressionMethod, ZipArchive, ZipSliceArchive};

use crate::error::{Error, Result};
use crate::file::File;
use crate::schema::metadata::{
    AssociatedFileType, ModelMetadata, NormalizationOptions, ProcessUnitOptions, TensorMetadata,
};
use crate::table::{List, Record, root};

/// For all of a model's labels and normalisation together, since many outputs may name one file.
const MAX_BYTES: usize = 4 << 20;
/// How many entries of any one list are looked through.
const MAX_ENTRIES: usize = 256;

/// What a model's metadata says about one input or output.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Metadata {
    /// The name of each class: of each score along the last axis, or of each value that the tensor holds.
    /// It is empty if the model has none.
    pub labels: Vec<String>,
    /// Whether the tensor's values are numbers of classes, as a detector's are, and not scores.
    pub labels_name_values: bool,
    /// How a picture's values from 0 to 255 become the real numbers that an input takes.
    pub normalisation: Option<Normalisation>,
}

/// A value becomes `(value − mean) / deviation`. Each list has one number, or one for each channel.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Normalisation {
    /// What is taken off first.
    pub mean: Vec<f32>,
    /// What the rest is divided by.
    pub deviation: Vec<f32>,
}

/// That of each input and each output of a subgraph, which has `counts` of them.
pub(crate) fn read(file: &File<'_>, subgraph: usize, counts: [usize; 2]) -> Result<[Vec<Metadata>; 2]> {
    let mut all = counts.map(|count| vec![Metadata::default(); count]);
    let mut entries = file.model.metadata.iter();
    let Some(entry) =
        entries.find(|entry| entry.as_ref().is_ok_and(|entry| entry.name.bytes == b"TFLITE_METADATA"))
    else {
        return Ok(all);
    };
    let subgraphs = root::<ModelMetadata<'_>>(file.buffer(entry?.buffer as usize)?)?.subgraph_metadata;
    if subgraph >= subgraphs.len() {
        return Ok(all);
    }
    let about = subgraphs.get(subgraph)?;
    // Tools that rewrite a model keep its metadata but drop the archive.
    let mut reader = Reader { archive: ZipArchive::from_slice(file.bytes).ok(), spare: MAX_BYTES };
    for (ports, tensors) in all.iter_mut().zip([about.input_tensor_metadata, about.output_tensor_metadata]) {
        for (port, tensor) in ports.iter_mut().zip(tensors.iter()) {
            reader.describe(&tensor?, port)?;
        }
    }
    Ok(all)
}

struct Reader<'a> {
    archive: Option<ZipSliceArchive<&'a [u8]>>,
    spare: usize,
}

impl Reader<'_> {
    fn describe(&mut self, tensor: &TensorMetadata<'_>, port: &mut Metadata) -> Result<()> {
        for unit in tensor.process_units.iter().take(MAX_ENTRIES) {
            let unit = unit?;
            if unit.options_type == ProcessUnitOptions::NormalizationOptions {
                let NormalizationOptions { mean, std } = Record::read(unit.options.unwrap_or_default())?;
                self.reserve(mean.bytes.len() + std.bytes.len())?;
                let is_sound = mean.iter().all(f32::is_finite) && std.iter().all(f32::is_normal);
                if !is_sound || mean.is_empty() || std.is_empty() {
                    return Err(Error::Damaged(
                        "its normalisation needs finite means, and deviations that are not 0".into(),
                    ));
                }
                port.normalisation =
                    Some(Normalisation { mean: mean.iter().collect(), deviation: std.iter().collect() });
            }
        }
        for file in tensor.associated_files.iter().take(MAX_ENTRIES) {
            let file = file?;
            let names_values = file.r#type == AssociatedFileType::TENSOR_VALUE_LABELS;
            // Any further lists are translations.
            if names_values || file.r#type == AssociatedFileType::TENSOR_AXIS_LABELS {
                (port.labels, port.labels_name_values) = (self.lines(file.name)?, names_values);
                break;
            }
        }
        Ok(())
    }

    fn lines(&mut self, name: List<'_, u8>) -> Result<Vec<String>> {
        let damaged = |cause: &dyn std::fmt::Display| {
            Error::Damaged(format!("cannot read its labels in `{}`: {cause}", name.name()))
        };
        let Some(archive) = &self.archive else { return Ok(Vec::new()) };
        let mut entries = archive.entries().take(MAX_ENTRIES);
        let found = entries
            .find(|entry| entry.as_ref().map_or(true, |entry| entry.file_path().as_bytes() == name.bytes));
        let Some(entry) = found.transpose().map_err(|error| damaged(&error))? else { return Ok(Vec::new()) };
        if entry.compression_method() != CompressionMethod::STORE {
            return Err(damaged(&"the format has them stored, not compressed"));
        }
        let (entry, mut bytes) =
            (archive.get_entry(entry.wayfinder()).map_err(|error| damaged(&error))?, Vec::new());
        entry.verifying_reader(entry.data()).read_to_end(&mut bytes).map_err(|error| damaged(&error))?;
        self.reserve(bytes.len())?;
        let printable = |line: &str| line.replace(char::is_control, " ").trim().to_owned();
        Ok(String::from_utf8_lossy(&bytes).lines().map(printable).collect())
    }

    fn reserve(&mut self, bytes: usize) -> Result<()> {
        let too_much = || Error::Unsupported(vec!["more than 4 MiB of labels and normalisation".into()]);
        self.spare = self.spare.checked_sub(bytes).ok_or_else(too_much)?;
        Ok(())
    }
}

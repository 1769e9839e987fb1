//! A model's tensors, in one or more safetensors files.

use std::collections::HashMap;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use half::{bf16, f16};
use kernlet::graph::transformer::{Format, Weights};
use kernlet::{Device, Tensor};
use memmap2::Mmap;
use safetensors::SafeTensors;
use safetensors::tensor::{Dtype, TensorInfo};

/// The rows of a matrix that are converted at once.
const PART: usize = 128;

pub(crate) struct Checkpoint {
    tensors: HashMap<String, Stored>,
    /// What the matrices are converted to, unless they stay as they are.
    format: Option<Format>,
}

struct Stored {
    info: TensorInfo,
    file: &'static File,
    offset: usize,
    mapped: &'static [u8],
}

impl Checkpoint {
    /// The files stay open and mapped until the program ends, since a device may read them in place.
    pub fn open(folder: &Path, format: Option<Format>) -> Result<Self> {
        let mut checkpoint = Self { tensors: HashMap::new(), format };
        for entry in folder.read_dir()? {
            let path = entry?.path();
            if path.extension().is_some_and(|extension| extension == "safetensors") {
                checkpoint.add(&path).with_context(|| format!("cannot read {}", path.display()))?;
            }
        }
        Ok(checkpoint)
    }

    fn add(&mut self, path: &Path) -> Result<()> {
        let file = &*Box::leak(Box::new(File::open(path)?));
        #[allow(unsafe_code, reason = "maps a file")]
        // SAFETY: nothing may change a model's files while it runs.
        let whole = &**Box::leak(Box::new(unsafe { Mmap::map(file) }?));
        let (header, metadata) = SafeTensors::read_metadata(whole)?;
        let data = size_of::<u64>() + header;
        for (name, info) in metadata.tensors() {
            let (offset, end) = (data + info.data_offsets.0, data + info.data_offsets.1);
            self.tensors
                .insert(name, Stored { info: info.clone(), file, offset, mapped: &whole[offset..end] });
        }
        Ok(())
    }

    pub fn has(&self, name: &str) -> bool {
        self.tensors.contains_key(name)
    }

    fn find(&self, name: &str, shape: &[usize]) -> Result<&Stored> {
        let stored = self.tensors.get(name).with_context(|| format!("no safetensors file has {name}"))?;
        ensure!(
            stored.info.shape == shape,
            "{name} is {:?}, but config.json makes it {shape:?}",
            stored.info.shape
        );
        Ok(stored)
    }

    pub fn vector(&self, name: &str, len: usize) -> Result<Vec<f32>> {
        self.find(name, &[len])?.floats(0, len)
    }

    /// The format that a matrix will have on the device.
    pub fn format(&self, name: &str, shape: [usize; 2]) -> Result<Format> {
        let stored = self.find(name, &shape)?.format().context(name.to_owned())?;
        Ok(self.format.unwrap_or(stored))
    }

    /// Gives a device a matrix, which has so many bytes there.
    pub fn upload(&self, device: &Device, name: &str, bytes: usize) -> Result<Tensor<u8>> {
        let stored = &self.tensors[name];
        let (format, [rows, columns]) =
            (self.format.unwrap_or(stored.format()?), [0, 1].map(|n| stored.info.shape[n]));
        if format == stored.format()? && stored.offset.is_multiple_of(4) {
            return Ok(device.tensor_static(stored.mapped)?);
        }
        let (tensor, mut at) = (device.tensor::<u8>([bytes])?, 0);
        for row in (0..rows).step_by(PART) {
            let floats = stored.floats(row * columns, PART.min(rows - row) * columns)?;
            let part = Weights::encode(format, &floats, columns).context(name.to_owned())?;
            device.write(tensor.slice(at..at + part.len())?, &part)?;
            at += part.len();
        }
        Ok(tensor)
    }
}

impl Stored {
    fn format(&self) -> Result<Format> {
        Ok(match self.info.dtype {
            Dtype::F32 => Format::F32,
            Dtype::F16 => Format::F16,
            Dtype::BF16 => Format::BF16,
            other => bail!("a tensor has {other:?} elements, not floats"),
        })
    }

    /// Reads from the file, since pages of the mapping would stay resident once they were touched.
    fn floats(&self, first: usize, len: usize) -> Result<Vec<f32>> {
        let (size, mut file) = (self.info.dtype.bitsize() / 8, self.file);
        let mut bytes = vec![0; len * size];
        file.seek(SeekFrom::Start((self.offset + first * size) as u64))?;
        file.read_exact(&mut bytes)?;
        Ok(match self.format()? {
            Format::F16 => bytes.as_chunks().0.iter().map(|&x| f16::from_le_bytes(x).to_f32()).collect(),
            Format::BF16 => bytes.as_chunks().0.iter().map(|&x| bf16::from_le_bytes(x).to_f32()).collect(),
            _ => bytes.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect(),
        })
    }
}

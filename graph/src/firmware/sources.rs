//! A model's generated kernels, which stay WGSL until a device or a build script asks for them.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex, PoisonError};

use kernlet_compiler::{Compiled, FormKind, Native, Options};
use kernlet_core::Package;
use kernlet_ops::int8::parts::Sources;

use crate::error::{Error, Result};

/// A kind of form, with its format if that is fixed point.
type Form = (FormKind, Option<u8>);

pub(super) struct Kernels {
    sources: Vec<Source>,
    numbers: HashMap<Arc<str>, u16>,
    /// The format that floats are meant for, unless that is `f32`.
    pub fraction_bits: Option<u8>,
    compiled: Mutex<HashMap<(usize, Form), kernlet_core::Result<Compiled>>>,
}

struct Source {
    wgsl: Arc<str>,
    /// Whether it is a map with floats, which is printed for one arithmetic.
    has_floats: bool,
    /// That of the first node to use it.
    label: Arc<str>,
}

impl Kernels {
    pub(super) fn new(fraction_bits: Option<u8>) -> Result<Self> {
        if let Some(bits @ (..8 | 25..)) = fraction_bits {
            return Err(Error::new("", format!("fixed point takes 8 to 24 fraction bits, not {bits}")));
        }
        Ok(Self { sources: Vec::new(), numbers: HashMap::new(), fraction_bits, compiled: Mutex::default() })
    }

    /// The number of a kernel, which it shares with any earlier one of the same source.
    pub(super) fn number(&mut self, wgsl: String, has_floats: bool, label: &Arc<str>) -> u16 {
        *self.numbers.entry(wgsl.into()).or_insert_with_key(|wgsl| {
            self.sources.push(Source { wgsl: wgsl.clone(), has_floats, label: label.clone() });
            self.sources.len() as u16 - 1
        })
    }
}

impl Source {
    fn compile(&self, options: &Options) -> Result<Compiled> {
        kernlet_compiler::compile(&*self.wgsl, options).map_err(|error| Error::new(&self.label, error))
    }
}

impl Sources for Kernels {
    fn count(&self) -> usize {
        self.sources.len()
    }

    fn with_package(
        &self,
        kernel: usize,
        form @ (kind, fraction_bits): Form,
        work: &mut dyn FnMut(&Package<'_>) -> kernlet_core::Result<()>,
    ) -> kernlet_core::Result<()> {
        let source = &self.sources[kernel];
        if source.has_floats && fraction_bits.is_some() && fraction_bits != self.fraction_bits {
            return Err(kernlet_core::Error::Operand(
                "the model has floats, so it must be made with `fixed_point` and this device's fraction bits",
            ));
        }
        let compile = || {
            let options =
                fraction_bits.into_iter().fold(Options::new().forms(&[kind]), Options::fraction_bits);
            // A device's error holds no string of its own. This leaks once for each kernel, since the error is kept.
            source.compile(&options).map_err(|error| kernlet_core::Error::Operand(error.to_string().leak()))
        };
        let mut known = self.compiled.lock().unwrap_or_else(PoisonError::into_inner);
        let compiled = known.entry((kernel, form)).or_insert_with(compile).clone();
        drop(known);
        work(&compiled?.package())
    }

    fn native(&self, kernel: usize, is_firmware: bool) -> io::Result<(Vec<u8>, String)> {
        let source = &self.sources[kernel];
        let mut options = match self.fraction_bits {
            Some(bits) => Options::new().native(Native::Fixed).fraction_bits(bits),
            None => Options::new().native(Native::Float),
        }
        .without_gpu(is_firmware);
        if source.has_floats && self.fraction_bits.is_none() && !is_firmware {
            options = options.forms(&[FormKind::Spirv, FormKind::Glsl, FormKind::Bytecode]);
        }
        let compiled = source.compile(&options).map_err(io::Error::other)?;
        Ok((compiled.bytes().into(), compiled.rust().unwrap_or_default().into()))
    }
}

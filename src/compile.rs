//! Compiles kernels for a device at run time, and reuses those that it has already loaded.
#![allow(unsafe_code, reason = "passes on the caller's trust in their SPIR-V")]

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use kernlet_compiler::{Options, Source};
use kernlet_core::backend::Backend;

use crate::{Device, Kernel, Package, Result};

type Loaded = HashMap<(Source<'static>, Options), Kernel>;

pub(crate) struct Reuse {
    loaded: Mutex<Loaded>,
    /// The name of the profile that the device is held to.
    board: Option<&'static str>,
}

impl Reuse {
    pub(crate) fn new(board: Option<&'static str>) -> Self {
        Self { loaded: Mutex::default(), board }
    }

    fn loaded(&self) -> MutexGuard<'_, Loaded> {
        self.loaded.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Device {
    /// Compiles WGSL that has one entry point, and loads it.
    ///
    /// The same kernel compiled again is not compiled or loaded twice: it gives the same handle, which then
    /// takes as many calls to `free`. Warnings go to the log.
    pub fn compile(&self, wgsl: &str) -> Result<Kernel> {
        self.compile_with(&Source::wgsl(wgsl), &Options::new())
    }

    /// Like [`Device::compile`], with a choice of entry point, overrides and template definitions.
    ///
    /// The device chooses the form, the limits and the fixed-point format. A GPU refuses a SPIR-V source:
    /// see [`Device::compile_trusted`].
    pub fn compile_with(&self, source: &Source<'_>, options: &Options) -> Result<Kernel> {
        self.compile_and_load(source, options, |package| package)
    }

    /// Like [`Device::compile_with`], but a SPIR-V source may reach a GPU's driver too.
    ///
    /// # Safety
    ///
    /// The SPIR-V is valid for Vulkan, as `spirv-val` would confirm. The compiler checks its structure and
    /// bounds its accesses, but is not a whole validator, and a driver may do anything with an invalid module.
    pub unsafe fn compile_trusted(&self, source: &Source<'_>, options: &Options) -> Result<Kernel> {
        // SAFETY: our compiler made the package, from SPIR-V that the caller vouches for.
        self.compile_and_load(source, options, |package| unsafe { package.assume_trusted() })
    }

    fn compile_and_load(
        &self,
        source: &Source<'_>,
        options: &Options,
        trust: fn(Package<'_>) -> Package<'_>,
    ) -> Result<Kernel> {
        let key = (source.clone().into_owned(), options.clone());
        let known = self.compiled.loaded().get(&key).copied();
        if let Some(kernel) = known.filter(|&kernel| self.retain(kernel).is_ok()) {
            return Ok(kernel);
        }
        let form = self.backend().capabilities().form;
        let mut options = options.clone().device(form, *self.limits(), self.features(), self.compiled.board);
        if let Some(bits) = self.fraction_bits() {
            options = options.fraction_bits(bits);
        }
        #[cfg(feature = "check")]
        if self.watched().is_some() {
            options = options.debug(true);
        }
        let compiled = kernlet_compiler::compile(source, &options)?;
        compiled.warnings().iter().for_each(|warning| log::warn!("{warning}"));
        let kernel = self.load(&trust(compiled.package()))?;
        let mut loaded = self.compiled.loaded();
        // Sources of freed kernels go, so that a program which reloads for ever stays flat.
        loaded.retain(|_, &mut old| self.is_loaded(old));
        loaded.insert(key, kernel);
        Ok(kernel)
    }
}

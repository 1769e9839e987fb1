//! The result of a compilation.
#![allow(unsafe_code, reason = "the compiler vouches for the packages that it makes from WGSL")]

use std::fmt;

use kernlet_core::Package;
use kernlet_core::package::{Form, FormKind};

use crate::error::{Error, Result, Warning};

/// A kernel package that owns its bytes, and what the compiler had to say about it.
#[derive(Clone)]
pub struct Compiled {
    bytes: Vec<u8>,
    from_wgsl: bool,
    warnings: Vec<Warning>,
    omitted: Vec<(FormKind, Error)>,
    pub(crate) rust: String,
    /// The bytes of scratch memory that its native code needs. It serves the command line.
    #[doc(hidden)]
    pub native_scratch: usize,
    /// The type of each slot, if no form was asked for. It serves the command line.
    #[doc(hidden)]
    pub data_types: Vec<Option<crate::data_type::DataType>>,
}

impl Compiled {
    pub(crate) fn new(
        bytes: Vec<u8>,
        from_wgsl: bool,
        warnings: Vec<Warning>,
        omitted: Vec<(FormKind, Error)>,
    ) -> Result<Self> {
        Package::parse(&bytes).map_err(|error| Error::new(error.to_string()))?;
        Ok(Self {
            bytes,
            from_wgsl,
            warnings,
            omitted,
            rust: String::new(),
            native_scratch: 0,
            data_types: Vec::new(),
        })
    }

    /// The package as it is stored in a `.knl` file.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The package, to load on a device.
    ///
    /// It is trusted if the source was WGSL. The compiler's checks of SPIR-V are not a full validation, so
    /// a GPU takes a package made from it only after [`Package::assume_trusted`].
    pub fn package(&self) -> Package<'_> {
        let package = Package::parse(&self.bytes).expect("`new` has parsed these bytes");
        // SAFETY: this compiler made the bytes, from WGSL, and they have not changed since.
        if self.from_wgsl { unsafe { package.assume_trusted() } } else { package }
    }

    /// One form of the kernel, or the reason why the package lacks it.
    pub fn form(&self, kind: FormKind) -> Result<Form<'_>> {
        self.package().form(kind).ok_or_else(|| match self.omitted.iter().find(|(other, _)| *other == kind) {
            Some((_, why)) => why.clone(),
            None => Error::new(format!("{kind} was not asked for")),
        })
    }

    /// The kernel's native code, as the items of a Rust module, if [`Options::native`](crate::Options::native)
    /// asked for it. The module's `NATIVE` goes to [`Package::with_native`].
    pub fn rust(&self) -> Option<&str> {
        Some(&*self.rust).filter(|rust| !rust.is_empty())
    }

    /// What is suspect in the kernel.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }
}

impl fmt::Debug for Compiled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Compiled")
            .field("package", &self.package())
            .field("warnings", &self.warnings)
            .finish()
    }
}

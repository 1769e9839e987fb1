//! Kernel packages: an interface and one or more forms of a kernel, read in place at any alignment.
//!
//! `src/reference/package-format.md` specifies the bytes.
#![allow(
    unsafe_code,
    reason = "trusting a package is the caller's promise; nothing here does anything unsafe"
)]

mod interface;
#[cfg(feature = "std")]
mod writer;

use core::any::Any;
use core::fmt;

#[doc(hidden)]
pub use interface::ELEMENTS;
pub use interface::{Binding, BindingKind, Interface};
#[cfg(feature = "std")]
#[doc(hidden)]
pub use writer::PackageWriter;

use crate::Features;
use crate::checksum::checksum;
#[cfg(feature = "textures")]
#[doc(hidden)]
pub use crate::texture::{Role, TextureType};

const MAGIC: [u8; 4] = *b"\x89KNL";
/// The newest format that this library reads, and the one that it writes.
pub const FORMAT_VERSION: u32 = 1;
/// Magic, checksum, length, version and section count.
const HEADER: usize = 20;
/// Where the bytes under the checksum start.
const CHECKED: usize = 8;
/// Tag, offset, length, features, scratch and fraction bits.
const SECTION: usize = 24;
const INTERFACE_TAG: u32 = 1;
const DEBUG_TAG: u32 = 2;

/// Why a package cannot be read or loaded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
#[allow(missing_docs, reason = "a variant's message shows what its fields mean")]
#[repr(u32)]
pub enum PackageError {
    /// The bytes do not start as a package does.
    #[error("this is not a kernel package")]
    NotAPackage,
    /// There are fewer bytes than the header states.
    #[error("the package is cut short: it has {len} of {expected} bytes")]
    Truncated { len: usize, expected: usize },
    /// The bytes have changed since they were written.
    #[error("the package is damaged: its checksum does not match")]
    Checksum,
    /// The package has this format, which this release does not read.
    #[error("the package has format {0}, but this library reads formats 1 to {FORMAT_VERSION}")]
    Version(u32),
    /// The table of sections is malformed.
    #[error("the package's table of sections is malformed")]
    BadSections,
    /// The interface is malformed.
    #[error("the package's interface is malformed")]
    BadInterface,
    /// A form failed its verification at this byte.
    #[error("the package's {form} is malformed at byte {offset}")]
    BadForm { form: FormKind, offset: usize },
    /// The package lacks the form that the backend runs.
    #[error("the package holds no {0}, which this backend runs")]
    MissingForm(FormKind),
    /// The device runs only native code, and the package has none in its arithmetic.
    #[error("the package has no native code in this device's arithmetic, and the device runs nothing else")]
    MissingNative,
    /// The attached native code belongs to another kernel.
    #[error("the native code that is attached to the package was generated for another kernel")]
    ForeignNative,
    /// The package and the device have different fixed-point formats.
    #[error("the package was compiled for {package} fraction bits, but the device has {device}")]
    FractionBits { package: u8, device: u8 },
    /// A GPU was given a package that nobody has vouched for: see [`Package::assume_trusted`].
    #[error("a GPU driver gets this package only after `assume_trusted`, since it cannot be verified")]
    Untrusted,
}

/// The ways in which a package can hold its kernel. The values are the sections' tags.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
#[repr(u32)]
pub enum FormKind {
    /// Hardened SPIR-V, for Vulkan.
    Spirv = 16,
    /// GLSL ES 3.10, for GLES.
    Glsl = 17,
    /// Bytecode for the interpreter, in floats.
    Bytecode = 18,
    /// Bytecode for the interpreter, in fixed point.
    FixedBytecode = 19,
}

impl FormKind {
    /// Every kind.
    pub const ALL: &'static [Self] = &[Self::Spirv, Self::Glsl, Self::Bytecode, Self::FixedBytecode];
}

impl fmt::Display for FormKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Spirv => "SPIR-V",
            Self::Glsl => "GLSL",
            Self::Bytecode => "bytecode",
            Self::FixedBytecode => "fixed-point bytecode",
        })
    }
}

/// One form of a kernel, with what it needs of a device.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Form<'a> {
    /// Which backend it is for.
    pub kind: FormKind,
    /// The features that it uses.
    pub features: Features,
    /// The least scratch memory that the interpreter needs for it, in bytes.
    pub scratch: u32,
    /// The fixed-point format that it was compiled for, or 0.
    pub fraction_bits: u8,
    /// Its code, at any alignment.
    pub bytes: &'a [u8],
}

impl<'a> Form<'a> {
    /// A form that needs no scratch memory and has no fixed-point format.
    #[doc(hidden)]
    pub const fn new(kind: FormKind, features: Features, bytes: &'a [u8]) -> Self {
        Self { kind, features, scratch: 0, fraction_bits: 0, bytes }
    }
}

/// A kernel's native code, which only the software backend can read.
pub type Native = &'static (dyn Any + Send + Sync);

/// A compiled kernel whose checksum and structure have been checked.
#[derive(Clone, Copy)]
pub struct Package<'a> {
    bytes: &'a [u8],
    /// The same bytes, if they outlive every device.
    forever: Option<&'static [u8]>,
    native: Option<Native>,
    trusted: bool,
}

impl Package<'static> {
    /// Like [`Package::parse`], but the software backend runs the bytes where they lie, with no copy.
    pub fn from_static(bytes: &'static [u8]) -> Result<Self, PackageError> {
        let package = Self::parse(bytes)?;
        Ok(Self { forever: Some(package.bytes), ..package })
    }

    /// For generated code only: a trusted package, with no check to take flash or time at start-up.
    ///
    /// # Safety
    ///
    /// Kernlet's compiler made exactly these bytes from WGSL, while the program was being built.
    #[doc(hidden)]
    pub const unsafe fn built_in(bytes: &'static [u8]) -> Self {
        Self { bytes, forever: Some(bytes), native: None, trusted: true }
    }
}

impl<'a> Package<'a> {
    /// How many bytes [`Package::stored_len`] needs.
    pub const HEADER_LEN: usize = HEADER;

    /// The length of the package that starts with `header`, for reading one from a stream or from flash.
    pub fn stored_len(header: &[u8]) -> Result<usize, PackageError> {
        if header.first_chunk() != Some(&MAGIC) {
            return Err(PackageError::NotAPackage);
        }
        if header.len() < HEADER {
            return Err(PackageError::Truncated { len: header.len(), expected: HEADER });
        }
        Ok((word(header, 2) as usize).max(HEADER))
    }

    /// Checks the package at the start of `bytes`. Whatever follows it is ignored.
    #[inline(never)]
    pub fn parse(bytes: &'a [u8]) -> Result<Self, PackageError> {
        let expected = Self::stored_len(bytes)?;
        let bytes = bytes.get(..expected).ok_or(PackageError::Truncated { len: bytes.len(), expected })?;
        if checksum(bytes.get(CHECKED..).unwrap_or_default()) != word(bytes, 1) {
            return Err(PackageError::Checksum);
        }
        let package = Self { bytes, forever: None, native: None, trusted: false };
        if package.version() != FORMAT_VERSION {
            return Err(PackageError::Version(package.version()));
        }
        let whole = package.sections().filter(|entry| package.body(entry).is_some()).count();
        if whole != word(bytes, 4) as usize {
            return Err(PackageError::BadSections);
        }
        if !package.interface().is_well_formed() {
            return Err(PackageError::BadInterface);
        }
        Ok(package)
    }

    /// Allows the package's SPIR-V and GLSL to reach a GPU driver.
    ///
    /// # Safety
    ///
    /// Kernlet's compiler made these bytes, from WGSL or from valid SPIR-V. The checksum catches damage
    /// but not forgery, and a driver may do anything when it is given malformed code.
    #[must_use]
    pub const unsafe fn assume_trusted(self) -> Self {
        Self { trusted: true, ..self }
    }

    /// Attaches native code for the software backend to run in place of bytecode.
    #[must_use]
    pub const fn with_native(self, native: Native) -> Self {
        Self { native: Some(native), ..self }
    }

    /// Whether the package may reach a GPU driver.
    pub const fn is_trusted(&self) -> bool {
        self.trusted
    }

    /// The attached native code.
    pub const fn native(&self) -> Option<Native> {
        self.native
    }

    /// The whole package, as it is stored.
    pub const fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// The whole package, if it came from [`Package::from_static`].
    pub const fn static_bytes(&self) -> Option<&'static [u8]> {
        self.forever
    }

    /// The version of the format.
    pub fn version(&self) -> u32 {
        word(self.bytes, 3)
    }

    /// The kernel's name, workgroup and bindings.
    pub fn interface(&self) -> Interface<'a> {
        Interface::new(self.section(INTERFACE_TAG).map_or(&[], |(_, body)| body))
    }

    /// The form of this kind.
    pub fn form(&self, kind: FormKind) -> Option<Form<'a>> {
        let (entry, bytes) = self.section(kind as u32)?;
        let features = Features::from_bits_retain(word(entry, 3));
        Some(Form { kind, features, scratch: word(entry, 4), fraction_bits: word(entry, 5) as u8, bytes })
    }

    /// The form of this kind, if it may reach a GPU driver.
    pub fn trusted_form(&self, kind: FormKind) -> Result<Form<'a>, PackageError> {
        let form = self.form(kind).ok_or(PackageError::MissingForm(kind))?;
        if self.trusted { Ok(form) } else { Err(PackageError::Untrusted) }
    }

    /// The debug data, if the compiler was asked for it.
    pub fn debug(&self) -> Option<&'a [u8]> {
        self.section(DEBUG_TAG).map(|(_, body)| body)
    }

    fn sections(&self) -> impl Iterator<Item = &'a [u8; SECTION]> + use<'a> {
        // Cutting entries off one by one takes no division, for which a small processor needs a routine.
        let mut rest = self.bytes.get(HEADER..).unwrap_or_default();
        (0..word(self.bytes, 4)).map_while(move |_| {
            let entry;
            (entry, rest) = rest.split_first_chunk()?;
            Some(entry)
        })
    }

    fn body(&self, entry: &[u8; SECTION]) -> Option<&'a [u8]> {
        self.bytes.get(word(entry, 1) as usize..)?.get(..word(entry, 2) as usize)
    }

    fn section(&self, tag: u32) -> Option<(&'a [u8; SECTION], &'a [u8])> {
        let entry = self.sections().find(|entry| word(*entry, 0) == tag)?;
        Some((entry, self.body(entry)?))
    }
}

impl fmt::Debug for Package<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Package").field("interface", &self.interface()).finish_non_exhaustive()
    }
}

/// The little-endian word at `index`. Lengths are checked once, in `parse`, so the 0 is never seen after it.
#[doc(hidden)]
#[cfg_attr(target_os = "none", inline(never))]
#[cfg_attr(not(target_os = "none"), inline)]
pub fn word(bytes: &[u8], index: usize) -> u32 {
    bytes.as_chunks().0.get(index).map_or(0, |word| u32::from_le_bytes(*word))
}

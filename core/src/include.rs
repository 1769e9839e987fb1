//! Brings the kernels that a build script compiled into a program.

use crate::{Element, Fixed, f16};

/// An element type whose tensors bind to a kernel's array of `T`. Generated `Bindings` require it.
#[diagnostic::on_unimplemented(message = "a tensor of `{Self}` does not bind to an array of `{T}`")]
pub trait BindsTo<T>: Element {}

impl<T: Element> BindsTo<T> for T {}
impl<const FRACTION: u8> BindsTo<f32> for Fixed<FRACTION> {}

macro_rules! packed_in_words {
    ($($narrow:ty),*) => {$(
        impl BindsTo<u32> for $narrow {}
        impl BindsTo<i32> for $narrow {}
    )*};
}

packed_in_words!(u8, i8, u16, i16, f16);

/// For generated code only: writes one number of a kernel's parameters at its offset.
#[doc(hidden)]
#[inline(always)]
pub fn put_param<T: Element>(bytes: &mut [u8], at: usize, value: T) {
    let place = bytes.get_mut(at..).unwrap_or_default();
    place.iter_mut().zip(bytemuck::bytes_of(&value)).for_each(|(to, from)| *to = *from);
}

/// Declares one function for each kernel that `kernlet_compiler::build` compiled for this package.
///
/// Each has the kernel's name, and returns a `Result<Package<'static>, PackageError>` whose bytes the build
/// has checked. A module of the same name has the kernel's `Bindings`. Use it once, in a module of its own:
///
/// ```text
/// mod kernels {
///     kernlet::include_kernels!();
/// }
///
/// let gelu = device.load(&kernels::gelu()?)?;
/// ```
#[macro_export]
macro_rules! include_kernels {
    () => {
        use $crate as kernlet_core;
        include!(concat!(env!("OUT_DIR"), "/kernlet/kernels.rs"));
    };
}

/// For generated code only: a package that the build script's compiler made from WGSL.
///
/// The `unsafe` is in here so that a program which forbids it can still carry kernels.
#[doc(hidden)]
#[macro_export]
macro_rules! __compiled_from_wgsl {
    ($file:literal) => {
        core::result::Result::<_, $crate::package::PackageError>::Ok(
            // SAFETY: only Kernlet's compiler writes that folder, and it names no other package here.
            unsafe {
                $crate::Package::built_in(include_bytes!(concat!(env!("OUT_DIR"), "/kernlet/", $file)))
            },
        )
    };
}

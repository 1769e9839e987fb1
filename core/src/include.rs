//! Brings the kernels that a build script compiled into a program.

/// Declares one function for each kernel that `kernlet_compiler::build` compiled for this package.
///
/// Each has the kernel's name, and returns a `Result<Package<'static>, PackageError>` that fails only if the
/// program's bytes are damaged. Use it once, in a module of its own:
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
        $crate::Package::from_static(include_bytes!(concat!(env!("OUT_DIR"), "/kernlet/", $file)))
            // SAFETY: only Kernlet's compiler writes that folder, and it names no other package here.
            .map(|package| unsafe { package.assume_trusted() })
    };
}

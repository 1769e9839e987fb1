//! Compiles the measured kernels, and names the linker script.

use kernlet_compiler::build::Kernels;
use kernlet_compiler::{Error, FormKind, Native, Options};

fn main() -> Result<(), Error> {
    println!("cargo::rustc-link-arg=-Trig.x");
    let native = || Options::new().native(Native::Fixed);
    Kernels::new()
        .options(Options::new().forms(&[FormKind::FixedBytecode]))
        .file("kernels/scale.wgsl")
        .file("kernels/matmul.wgsl")
        .variant("scale_in_both", "kernels/scale.wgsl", Options::new())
        .variant("native_scale", "kernels/scale.wgsl", native())
        .variant("native_matmul", "kernels/matmul.wgsl", native())
        .variant("native_tiled", "../../../bench/kernels/matmul.wgsl", native())
        .variant("native_dot", "kernels/dot.wgsl", native())
        .compile()
}

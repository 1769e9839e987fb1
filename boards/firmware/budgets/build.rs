//! Compiles the measured kernels, and names the linker script.

use kernlet_compiler::build::Kernels;
use kernlet_compiler::{Error, FormKind, Options};

fn main() -> Result<(), Error> {
    println!("cargo::rustc-link-arg=-Trig.x");
    Kernels::new()
        .options(Options::new().forms(&[FormKind::FixedBytecode]))
        .file("kernels/scale.wgsl")
        .file("kernels/matmul.wgsl")
        .variant("scale_in_both", "kernels/scale.wgsl", Options::new())
        .compile()
}

//! Compiles one kernel twice.

use kernlet_compiler::build::Kernels;
use kernlet_compiler::{Error, Options};

fn main() -> Result<(), Error> {
    Kernels::new()
        .file("kernels/Scale-Up.wgsl")
        .variant("loop", "kernels/Scale-Up.wgsl", Options::new().set("width", 8).define_type("Sample", "i32"))
        .compile()
}

//! Compiles the kernel while the program is built.

fn main() -> Result<(), kernlet_compiler::Error> {
    kernlet_compiler::build::Kernels::new().file("gelu.wgsl").compile()
}

//! Compiles the CPU kernels to native code, for the `native` benchmark alone.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    #[cfg(feature = "native")]
    {
        use kernlet_compiler::{Native, build::Kernels};

        let files =
            ["add", "gelu", "reduce", "matmul", "mandelbrot"].map(|name| format!("kernels/{name}.wgsl"));
        files.iter().fold(Kernels::new().native(Native::Float), Kernels::file).compile()?;
    }
    Ok(())
}

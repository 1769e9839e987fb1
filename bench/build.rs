//! Compiles kernels to native code: the add and the blurs for the `cpu` benchmark, and the rest for `software`.

#[allow(dead_code, reason = "only the kernels' text is needed here")]
#[path = "src/workloads.rs"]
mod workloads;

use kernlet_compiler::{Native, Options, build::Kernels};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    // With no bytecode in the packages, nothing but native code can run.
    let options = Options::new().forms(&[]);
    let mut kernels = Kernels::new().native(Native::Float).options(options.clone()).file("kernels/add.wgsl");
    let floats = |text: String| {
        text.replace("array<u32>", "array<vec4f>")
            .replace("unpack4x8unorm", "")
            .replace("pack4x8unorm", "")
            .replace("rgba8unorm", "rgba32float")
    };
    let out = std::path::PathBuf::from(std::env::var("OUT_DIR")?);
    let mut generated = Vec::new();
    for name in ["buffers", "textures"] {
        let path = format!("kernels/blur/{name}.wgsl");
        generated.push((format!("float_{name}"), floats(std::fs::read_to_string(&path)?)));
        kernels = kernels.file(path);
    }
    if cfg!(feature = "kernels") {
        for name in ["gelu", "reduce", "matmul", "mandelbrot"] {
            kernels = kernels.file(format!("kernels/{name}.wgsl"));
        }
        for name in ["gelu", "reduce", "matmul"] {
            kernels = kernels.variant(
                format!("tuned_{name}"),
                format!("kernels/tuned/{name}.wgsl"),
                options.clone(),
            );
        }
        let product = workloads::matrix_product(workloads::CPU_MATRIX_SIDE);
        generated.extend([("tuned_add".into(), workloads::add()), ("unrolled_matmul".into(), product)]);
    }
    for (name, text) in generated {
        let path = out.join(format!("{name}.wgsl"));
        std::fs::write(&path, text)?;
        // Cargo watches the file, and a fresh time would run this script at every build.
        std::fs::File::options().write(true).open(&path)?.set_modified(std::time::UNIX_EPOCH)?;
        kernels = kernels.file(path);
    }
    kernels.compile()?;
    Ok(())
}

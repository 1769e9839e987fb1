//! The long forms, which only llvmpipe runs. Each adds its own entry point to the source of an op's usual kernel.

use kernlet_compiler::Options;
use kernlet_compiler::build::Kernels;
use kernlet_core::package::FormKind;

use crate::{Result, int8, source, tensors, with_source};

/// The tensor ops that have one, and what it needs of `long/` besides the file of that name.
const TENSORS: &[(&str, &[&str])] = &[
    ("conv2d", &["sum"]),
    ("fft", &["sum"]),
    ("fir", &["sum"]),
    ("layer_norm", &["sum"]),
    ("resize", &["sum"]),
    ("softmax", &[]),
];

/// The int8 ops that have one, and its files in `long/`.
const INT8: &[(&str, &[&str])] = &[
    ("average_pool", &["int8/pool"]),
    ("conv", &["int8/conv", "int8/filter", "sum"]),
    ("depthwise", &["int8/depthwise", "int8/filter", "sum"]),
    ("max_pool", &["int8/pool"]),
    ("mean", &["int8/mean", "sum"]),
    ("softmax", &["int8/softmax"]),
];

pub(crate) fn add(mut kernels: Kernels) -> Result<Kernels> {
    let for_gpus = |options: Options| options.forms(&[FormKind::Spirv, FormKind::Glsl]);
    for &(name, parts) in TENSORS {
        let (entry, text) =
            (format!("{name}_long"), tensors::plain_source(name)? + &long(&[&[name], parts].concat())?);
        kernels = with_source(kernels, &entry, &text, for_gpus(Options::new().entry(&entry)))?;
    }
    for (name, elements) in [("matmul_long", "matmul/f32"), ("matmul_long_f16", "matmul/f16")] {
        let text = source(&tensors::product(&[elements]))? + &long(&["matmul", "sum"])?;
        kernels = with_source(kernels, name, &text, for_gpus(Options::new()))?;
    }
    for &(name, parts) in INT8 {
        let (usual, options) = int8::parts_of(name)?;
        let name = format!("int8_{name}_long");
        let entry = format!(
            "@compute @workgroup_size(LANES) fn {name}(place: Place) {{ long_invocation(place); }}\n"
        );
        let text = usual + "alias Sum = i32;\n" + &source(&["int8/parts/shared"])? + &long(parts)? + &entry;
        kernels = with_source(kernels, &name, &text, for_gpus(options))?;
    }
    Ok(kernels)
}

/// The text of these files in `long/`, with what every long form needs.
fn long(files: &[&str]) -> Result<String> {
    files.iter().chain(&["batches"]).map(|file| source(&[&format!("long/{file}")])).collect()
}

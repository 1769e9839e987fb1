//! The kernels of the ops on tensors and camera frames.

use kernlet_compiler::Options;
use kernlet_compiler::build::Kernels;
use kernlet_core::package::FormKind;

use crate::{Result, joined, source, with_source};

/// Kernels with no options: the file of that name, and what it needs of `parts/`.
const PLAIN: &[(&str, &[&str])] = &[
    ("activate", &["activation", "four", "store"]),
    ("argmax", &["lines"]),
    ("arithmetic", &["four", "store"]),
    ("cast", &[]),
    ("conv2d", &["activation", "four", "store"]),
    ("fft", &[]),
    ("fir", &[]),
    ("grey", &[]),
    ("layer_norm", &["lines", "tree", "four", "store"]),
    ("prefix_sum", &["lines"]),
    ("reduce", &["lines", "tree", "four"]),
    ("resize", &[]),
    ("softmax", &["lines", "tree", "across", "four", "store"]),
    ("transpose", &[]),
];

/// The suffix of a product's kernel, and the file that reads and writes its elements.
const PRODUCT_ELEMENTS: [(&str, &str); 2] = [("", "matmul/f32"), ("_f16", "matmul/f16")];

pub(crate) fn add(mut kernels: Kernels) -> Result<Kernels> {
    for &(name, _) in PLAIN {
        kernels = with_source(kernels, name, &plain_source(name)?, Options::new())?;
    }
    let integers = Options::new().define_type("Value", "u32");
    kernels = joined(kernels, "prefix_sum_u32", &["prefix_sum", "parts/group", "parts/lines"], integers)?;
    for (suffix, elements) in PRODUCT_ELEMENTS {
        let thin = product(&["matmul/thin", elements, "parts/lines", "parts/tree"]);
        kernels = joined(kernels, &format!("matmul_thin{suffix}"), &thin, Options::new())?;
        let tiled = product(&["matmul/tiled", "matmul/edges", elements]);
        kernels = joined(kernels, &format!("matmul_tiled{suffix}"), &tiled, Options::new())?;
    }
    Ok(kernels)
}

pub(crate) fn plain_source(name: &str) -> Result<String> {
    let (_, parts) = PLAIN.iter().find(|kernel| kernel.0 == name).ok_or("no such kernel")?;
    let parts: Vec<_> = parts.iter().map(|part| format!("parts/{part}")).collect();
    source(&[name, "parts/group"].into_iter().chain(parts.iter().map(|part| &**part)).collect::<Vec<_>>())
}

/// The forms that only some GPUs take.
pub(crate) fn add_for_gpus(mut kernels: Kernels) -> Result<Kernels> {
    let vulkan = || Options::new().forms(&[FormKind::Spirv]);
    let softmax = ["softmax", "parts/subgroups", "parts/lines", "parts/tree", "parts/four", "parts/store"];
    kernels = joined(kernels, "softmax_subgroups", &softmax, vulkan())?;
    let both = Options::new().forms(&[FormKind::Spirv, FormKind::Glsl]);
    kernels =
        with_source(kernels, "softmax_lean", &plain_source("softmax")?, both.clone().define("HELD", 1u32))?;
    for (suffix, elements) in PRODUCT_ELEMENTS {
        let lean = product(&["matmul/lean", "matmul/edges", elements]);
        kernels = joined(kernels, &format!("matmul_lean{suffix}"), &lean, both.clone())?;
    }
    kernels = joined(
        kernels,
        "reduce_wide",
        &["reduce_wide", "parts/group", "parts/lines", "parts/tree"],
        both.clone(),
    )?;
    kernels = joined(kernels, "transpose_wide", &["transpose_wide"], both.clone())?;
    kernels = joined(kernels, "matmul_wide", &product(&["matmul/wide", "matmul/blocks"]), both)?;
    kernels = joined(kernels, "matmul_widest", &product(&["matmul/wide", "matmul/rows"]), vulkan())?;
    let cooperative = product(&["matmul/cooperative"]);
    kernels = joined(kernels, "matmul_cooperative", &cooperative, vulkan())?;
    joined(kernels, "matmul_cooperative_transposed", &cooperative, vulkan().define("TRANSPOSED_B", true))
}

pub(crate) fn product<'a>(files: &[&'a str]) -> Vec<&'a str> {
    [files, &["matmul/params", "parts/group", "parts/activation"]].concat()
}

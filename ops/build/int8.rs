//! The kernels of int8 models. Each has native code, for processors that have no body written by hand.

use kernlet_compiler::build::Kernels;
use kernlet_compiler::{Native, Options};

use crate::{Result, source, with_source};

/// Each kernel's name, its file, and what it needs of `int8/parts/`.
const KERNELS: &[(&str, &str, &[&str])] = &[
    ("add", "add", &["elements", "position", "rounding"]),
    ("average_pool", "pool", &["window"]),
    ("conv", "conv", &["window", "scales", "rounding"]),
    ("depthwise", "depthwise", &["window", "scales", "rounding"]),
    ("dequantise", "dequantise", &[]),
    ("max_pool", "pool", &["window"]),
    ("mean", "mean", &["elements", "position", "rounding"]),
    ("pad", "pad", &["elements", "position"]),
    ("quantise", "quantise", &["elements"]),
    ("requantise", "requantise", &["elements"]),
    ("softmax", "softmax", &["rounding"]),
];

pub(crate) fn add(mut kernels: Kernels) -> Result<Kernels> {
    for &(name, ..) in KERNELS {
        let (text, options) = parts_of(name)?;
        // Kernels share their `invocation`, but errors and traces call each by the name of its entry point.
        let entry =
            format!("@compute @workgroup_size(64) fn int8_{name}(place: Place) {{ invocation(place); }}\n");
        kernels =
            with_source(kernels, &format!("int8_{name}"), &(text + &entry), options.native(Native::Both))?;
    }
    Ok(kernels)
}

/// A kernel's text without its entry point, and its definitions.
pub(crate) fn parts_of(name: &str) -> Result<(String, Options)> {
    let (_, file, parts) = KERNELS.iter().find(|kernel| kernel.0 == name).ok_or("no such kernel")?;
    let mut files = vec![format!("int8/{file}"), "parts/group".into(), "int8/parts/bytes".into()];
    files.extend(parts.iter().map(|part| format!("int8/parts/{part}")));
    let files: Vec<_> = files.iter().map(String::as_str).collect();
    let options = if name == "max_pool" { Options::new().define("GREATEST", true) } else { Options::new() };
    Ok((source(&files)?, options))
}

//! The kernels of int8 models. Each has native code, for processors that have no body written by hand.

use kernlet_compiler::build::Kernels;
use kernlet_compiler::{Native, Options};
use kernlet_core::package::FormKind;
use kernlet_core::{Features, Limits};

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

/// The kernels that a GPU runs in another form, from `int8/team/`.
const TEAMS: [&str; 2] = ["conv", "depthwise"];

pub(crate) fn add(mut kernels: Kernels, has_gpus: bool) -> Result<Kernels> {
    for &(name, ..) in KERNELS {
        let (text, options) = parts_of(name)?;
        // Kernels share their `invocation`, but errors and traces call each by the name of its entry point.
        let entry =
            format!("@compute @workgroup_size(64) fn int8_{name}(place: Place) {{ invocation(place); }}\n");
        let mut options = options.native(Native::Both);
        if has_gpus && TEAMS.contains(&name) {
            options = options.forms(&[FormKind::Bytecode, FormKind::FixedBytecode]);
        }
        kernels = with_source(kernels, &format!("int8_{name}"), &(text + &entry), options)?;
    }
    Ok(kernels)
}

pub(crate) fn add_for_gpus(mut kernels: Kernels) -> Result<Kernels> {
    for name in TEAMS {
        let entry =
            format!("@compute @workgroup_size(WIDTH) fn int8_{name}(place: Place) {{ team(place); }}\n");
        let text = parts_of(name)?.0
            + &source(&[&format!("int8/team/{name}"), "int8/team/window", "int8/parts/shared"])?
            + &entry;
        let both = Options::new().forms(&[FormKind::Spirv, FormKind::Glsl]);
        kernels = with_source(kernels, &format!("int8_{name}_team"), &text, both)?;
        if name == "conv" {
            let dots = Options::new().device(FormKind::Spirv, Limits::PORTABLE, Features::all(), None);
            kernels = with_source(kernels, "int8_conv_team_dots", &text, dots)?;
        }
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

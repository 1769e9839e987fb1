//! The kernels of the ops on tensors and camera frames.

use kernlet_compiler::Options;
use kernlet_compiler::build::Kernels;

use crate::{Result, joined};

pub(crate) fn add(mut kernels: Kernels) -> Result<Kernels> {
    for name in ["grey", "resize"] {
        kernels = joined(kernels, name, &[name, "parts/group"], Options::new())?;
    }
    Ok(kernels)
}

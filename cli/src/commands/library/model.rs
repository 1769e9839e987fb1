//! The parts of a model's library.

use std::fmt::Write;

use anyhow::{Result, ensure};
use kernlet::ElementType;

use super::cargo::Package;
use super::{Args, Parts};
use crate::model::ModelFile;

pub(super) fn parts(args: &Args, package: &Package) -> Result<Parts> {
    ensure!(
        !args.kernel.has_options() && args.kernel.board.is_none(),
        "`--entry`, `--set`, `--define`, `--loop-bound` and `--board` are for kernels"
    );
    let file = ModelFile::read(&args.kernel.path, &args.import)?;
    let model = file.for_firmware(args.reuse_input, args.activation_limit, args.kernel.fraction_bits)?;
    model.save_in(&package.generated(), "model", true)?;

    let mut declarations = String::new();
    for (side, ports) in [("INPUT", model.inputs()), ("OUTPUT", model.outputs())] {
        writeln!(declarations, "#define @NAME@_{side}S {}", ports.len())?;
        for (n, port) in ports.iter().enumerate() {
            let (name, element, quantisation) =
                (format!("#define @NAME@_{side}{n}"), port.element(), port.quantisation());
            writeln!(declarations, "/* {element} {:?} */", port.shape())?;
            writeln!(declarations, "{name}_BYTES {}", port.elements() * element.size())?;
            if !matches!(element, ElementType::F32 | ElementType::F16) {
                writeln!(declarations, "{name}_SCALE {:?}f", quantisation.scale)?;
                writeln!(declarations, "{name}_ZERO_POINT ({})", quantisation.zero_point)?;
            }
        }
        declarations.push('\n');
    }
    let lasting = if model.reuses_input() {
        "An inference overwrites the inputs, so call this for each of them before every one."
    } else {
        "An input keeps its value from one inference to the next."
    };
    declarations += &include_str!("model.h.in").replace("@lasting@", lasting);
    let bytes = model.activation_bytes() + model.scratch_bytes();
    Ok(Parts { bytes, rust: include_str!("model.rs.in").into(), declarations })
}

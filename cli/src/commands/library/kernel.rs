//! The parts of a kernel's library.

use std::fmt::Write;
use std::fs;

use anyhow::{Result, bail, ensure};
use kernlet::Access;
use kernlet::compiler::Native;
use kernlet::package::Role;

use super::cargo::Package;
use super::{Args, Parts};
use crate::kernel::Built;

/// What the arena keeps of each buffer: its address and its size.
const BUFFER_BYTES: usize = 8;

pub(super) fn parts(args: &Args, package: &Package) -> Result<Parts> {
    ensure!(
        !args.import.is_set() && !args.reuse_input && args.activation_limit.is_none(),
        "`--signature`, `--shape`, `--dim`, `--constant`, `--reuse-input` and `--activation-limit` are for models"
    );
    let arithmetic = if args.kernel.fraction_bits.is_some() { Native::Fixed } else { Native::Float };
    let kernel = args.kernel.read()?;
    let built = kernel.build(|options| options.without_gpu(true).native(arithmetic))?;
    built.print_warnings();
    let Built::Compiled(compiled) = built else {
        bail!("a library is made from a kernel's source, and this is a package")
    };
    let interface = compiled.package().interface();
    ensure!(
        interface.bindings().all(|binding| binding.role == Role::Buffer),
        "a library's kernel cannot use textures"
    );
    ensure!((1..=8).contains(&interface.bindings().len()), "a library's kernel must have 1 to 8 bindings");
    fs::write(package.generated().join("kernel.knl"), compiled.bytes())?;
    fs::write(package.generated().join("kernel.rs"), compiled.rust().unwrap_or_default())?;

    let (count, [x, y, z]) = (interface.bindings().len(), interface.workgroup_size());
    let mut declarations =
        format!("/* The invocations of a workgroup are {x} by {y} by {z}. The buffers are, in order:\n");
    for binding in interface.bindings() {
        let does = if binding.access.contains(Access::WRITE) { "written" } else { "only read" };
        let name: String = binding.name().chars().filter(|&c| c.is_alphanumeric() || c == '_').collect();
        writeln!(declarations, " *   `{name}`, which is {does} and has at least {} bytes", binding.min_size)?;
    }
    writeln!(declarations, " */\n#define @NAME@_BUFFERS {count}\n")?;
    declarations += include_str!("kernel.h.in");
    let rust = include_str!("kernel.rs.in").replace("@BUFFERS@", &count.to_string());
    let rust = rust.replace("@SCRATCH_BYTES@", &compiled.native_scratch.to_string());
    Ok(Parts { bytes: count * BUFFER_BYTES + compiled.native_scratch, rust, declarations })
}

//! Puts a package that the Cortex-M4's firmware has never seen in its flash, and a damaged copy after it.

use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::build::{succeed, workspace};

/// The first two slots of `mps2-an386/src/update.rs`. The third stays empty.
const SLOTS: [u32; 2] = [0x30_0000, 0x31_0000];

/// Compiles the update with the command line, as a user would: the program in `KERNLET`, or else this checkout's.
/// Gives QEMU's arguments for loading it.
pub(crate) fn loaders(folder: &Path) -> Result<Vec<String>> {
    let mut kernlet = std::env::var_os("KERNLET").map_or_else(
        || {
            let mut cargo = Command::new("cargo");
            cargo.current_dir(workspace().join("../..")).args(["run", "-q", "--bin", "kernlet", "--"]);
            cargo
        },
        Command::new,
    );
    let [good, damaged] = ["update.knl", "damaged.knl"].map(|name| folder.join(name));
    kernlet.arg("compile").arg(workspace().join("runner/update.wgsl"));
    succeed(kernlet.args(["--board", "mps2-an386", "-o"]).arg(&good))?;
    let mut bytes = std::fs::read(&good)?;
    let middle = bytes.len() / 2;
    bytes[middle] ^= 1;
    std::fs::write(&damaged, bytes)?;
    // QEMU reads a doubled comma as one that belongs to the name.
    let loader = |(file, address): (&Path, u32)| {
        let file = file.display().to_string().replace(',', ",,");
        ["-device".to_owned(), format!("loader,file={file},addr={address:#x},force-raw=on")]
    };
    Ok([&*good, &*damaged].into_iter().zip(SLOTS).flat_map(loader).collect())
}

//! Runs Cargo on an image.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::images::{Image, available, named};
use crate::wake_word;

/// The folder of the firmware's workspace.
pub(crate) fn workspace() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/.."))
}

/// `cargo VERB` for an image, with the standard library of its target at hand.
pub(crate) fn cargo(verb: &str, image: &Image) -> Command {
    let target = image.machine.target;
    let mut command = Command::new(workspace().join("../cross"));
    command.current_dir(workspace().join(image.folder)).env("DEFMT_LOG", "info");
    command.args([target, "--", "cargo", verb, "--quiet", "--release", "--target", target]);
    // With `selftest` named too, every image has the same build dependencies, so the compiler is built once.
    command.args(["--package", image.folder, "--package", "selftest"]);
    command.args(["--bin", image.binary, "--features", image.features]);
    command.arg("--target-dir").arg(workspace().join("target"));
    command.envs(image.optimise.map(|level| ("CARGO_PROFILE_RELEASE_OPT_LEVEL", level)));
    command
}

pub(crate) fn succeed(command: &mut Command) -> Result<()> {
    let status = command.status().with_context(|| format!("cannot start {command:?}"))?;
    ensure!(status.success(), "{command:?} failed");
    Ok(())
}

/// Builds an image, and gives its ELF file.
pub(crate) fn build(image: &Image) -> Result<PathBuf> {
    if image.folder == wake_word::NAME {
        wake_word::prepare()?;
    }
    succeed(&mut cargo("build", image))?;
    let folder = workspace().join("target").canonicalize()?;
    Ok(folder.join(image.machine.target).join("release").join(image.binary))
}

/// Checks the format of the whole workspace, and lints this program and every image.
pub(crate) fn lint() -> Result<()> {
    const DENY: [&str; 3] = ["--", "-D", "warnings"];
    succeed(Command::new("cargo").current_dir(workspace()).args(["fmt", "--check"]))?;
    succeed(
        Command::new("cargo").current_dir(workspace()).args(["clippy", "-q", "-p", "runner"]).args(DENY),
    )?;
    let for_hardware = |name| named(name).map(|image| Image { features: "hardware", ..*image });
    let unemulated = [for_hardware("microbit")?, for_hardware("filter")?];
    wake_word::prepare()?;
    succeed(wake_word::on_this_machine("clippy").args(DENY))?;
    let available = available().into_iter();
    available.chain(&unemulated).try_for_each(|image| succeed(cargo("clippy", image).args(DENY)))
}

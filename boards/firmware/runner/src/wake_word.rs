//! Fetches the wake word's model and speech, and holds the chip's log to what that speech must give.

use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::build::{succeed, workspace};

/// Of the package, and of its image.
pub(crate) const NAME: &str = "wake-word";

/// `prepare` gives each phrase this long. The wake word is in the phrases of these numbers, and in no other.
const PHRASE_MS: u32 = 2500;
const SPOKEN: [u32; 2] = [1, 4];

pub(crate) fn prepare() -> Result<()> {
    succeed(&mut Command::new(workspace().join(NAME).join("prepare")))
}

/// `cargo VERB` for the program that reads a WAV file.
pub(crate) fn on_this_machine(verb: &str) -> Command {
    let mut command = Command::new("cargo");
    command.current_dir(workspace()).args([
        verb,
        "--quiet",
        "--package",
        NAME,
        "--bin",
        "laptop",
        "--features",
        "laptop",
    ]);
    command
}

pub(crate) fn check(log: &[String]) -> Result<()> {
    let time = |line: &String| line.strip_prefix("heard at ")?.strip_suffix(" ms")?.parse::<u32>().ok();
    let heard: Vec<u32> = log.iter().filter_map(time).map(|time| time / PHRASE_MS).collect();
    ensure!(heard == SPOKEN, "the wake word was heard in the phrases {heard:?}, but is in {SPOKEN:?}");

    let laptop =
        on_this_machine("run").arg("target/wake-word/speech.wav").output().context("cannot start cargo")?;
    ensure!(
        laptop.status.success(),
        "the laptop's program failed: {}",
        String::from_utf8_lossy(&laptop.stderr)
    );
    let printed = String::from_utf8(laptop.stdout)?;
    let shared = log.iter().filter(|line| line.starts_with("heard") || line.starts_with("checksum"));
    ensure!(shared.eq(printed.lines()), "the chip's log differs from this machine's:\n{printed}");
    eprintln!("This machine gives the same decisions and the same checksum.");
    Ok(())
}

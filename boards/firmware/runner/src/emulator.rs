//! Runs an image under QEMU, and decodes the defmt frames that it writes through semihosting.

use std::fs::File;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use defmt_decoder::{DecodeError, Table};
use wait_timeout::ChildExt;

use crate::elf::Elf;
use crate::images::Image;

/// A fault leaves the processor in an endless loop.
const TIME_LIMIT: Duration = Duration::from_secs(120);

/// Prints the image's log and returns its messages, or fails if the image does.
pub(crate) fn run(image: &Image, elf: &Elf) -> Result<Vec<String>> {
    let [program, machine @ ..] = image.machine.qemu else { bail!("`{}` names no emulator", image.name) };
    let frames = elf.path.with_extension("defmt");
    let mut qemu = Command::new(program);
    qemu.args(machine).args(["-display", "none", "-serial", "none", "-monitor", "none"]);
    // Each instruction takes a fixed time and sleep takes no real time, so every run is the same.
    qemu.args(["-icount", &format!("shift={},sleep=off", image.slowness)]);
    qemu.args(["-semihosting-config", "enable=on,target=native"]).current_dir(crate::build::workspace());
    if image.updates {
        qemu.args(crate::update::loaders(elf.path.parent().context("an image lies in a folder")?)?);
    }
    qemu.arg("-kernel").arg(&elf.path).stdin(Stdio::null()).stdout(File::create(&frames)?);
    let mut child = qemu.spawn().with_context(|| format!("cannot start {program}: is QEMU installed?"))?;
    let status = child.wait_timeout(TIME_LIMIT)?;
    if status.is_none() {
        child.kill()?;
        child.wait()?;
    }
    let log = decode(elf, &std::fs::read(frames)?)?;
    let status = status.with_context(|| format!("`{}` did not end in {TIME_LIMIT:?}", image.name))?;
    ensure!(status.success(), "`{}` failed with {status}", image.name);
    Ok(log)
}

fn decode(elf: &Elf, frames: &[u8]) -> Result<Vec<String>> {
    let mut log = Vec::new();
    if frames.is_empty() {
        return Ok(log);
    }
    let table = Table::parse(&elf.bytes)?.context("the image printed something, but not through defmt")?;
    let mut decoder = table.new_stream_decoder();
    decoder.received(frames);
    loop {
        match decoder.decode() {
            Ok(frame) => {
                println!("{}", frame.display(false));
                log.push(frame.display_message().to_string());
            }
            Err(DecodeError::UnexpectedEof) => return Ok(log),
            Err(DecodeError::Malformed) => bail!("the log is malformed"),
        }
    }
}

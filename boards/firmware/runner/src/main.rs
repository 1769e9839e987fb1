//! Builds firmware, runs it under QEMU, decodes its logs, and checks the budgets. `boards/run` starts it.

mod budgets;
mod build;
mod elf;
mod emulator;
mod images;
mod update;
mod wake_word;

use std::collections::HashMap;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};

use crate::elf::Elf;
use crate::images::{IMAGES, Image};

/// What was measured of one image, by name: `flash`, `ram`, `floats`, and whatever it printed as `name = 123`.
type Figures = HashMap<String, u64>;

/// Builds and runs an image, and checks what it must always meet.
fn run(image: &Image) -> Result<Figures> {
    eprintln!("== {}: {}", image.name, image.about);
    ensure!(
        image.is_available(),
        "`{}` needs the public models: set KERNLET_MODELS to their folder",
        image.name
    );
    let path = build::build(image)?;
    let elf = Elf::read(&path)?;
    let log = emulator::run(image, &elf)?;
    for text in image.expect {
        ensure!(log.iter().any(|line| line.contains(text)), "`{}` did not log `{text}`", image.name);
    }
    if image.name == wake_word::NAME {
        wake_word::check(&log)?;
    }
    let floats = elf.float_routines()?;
    ensure!(image.floats || floats.is_empty(), "`{}` is fixed point, but links {floats:?}", image.name);
    // An image with floats shows that they are still found by their names.
    ensure!(!image.floats || !floats.is_empty(), "no float routine was found in `{}`", image.name);
    for op in images::ALL_OPS {
        let used = image.ops.contains(op);
        let fault = if used { "has no symbol of" } else { "links, but does not use," };
        ensure!(elf.links_op(op)? == used, "`{}` {fault} the int8 op `{op}`", image.name);
    }
    let printed = log.iter().filter_map(|line| {
        let (name, value) = line.split_once(" = ")?;
        Some((name, value.parse().ok()?))
    });
    let (flash, ram) = (elf.flash()?, elf.ram()?);
    eprintln!("{flash} bytes of flash, and {ram} of RAM beside pool, scratch and stack: {}", path.display());
    let measured = [("flash", flash), ("ram", ram), ("floats", floats.len() as u64)];
    Ok(printed.chain(measured).map(|(name, value)| (name.to_owned(), value)).collect())
}

fn command(word: &str) -> Result<()> {
    match word {
        "all" => {
            let images = images::available();
            let figures = images.iter().map(|image| Ok((image.name, run(image)?))).collect::<Result<_>>()?;
            budgets::check(figures)
        }
        "budgets" => budgets::check(HashMap::new()),
        "lint" => build::lint(),
        name => run(images::named(name).context("run `boards/run` alone for the list")?).map(drop),
    }
}

fn main() -> ExitCode {
    let words: Vec<String> = std::env::args().skip(1).collect();
    if words.is_empty() {
        eprintln!("usage: boards/run WHAT...\n");
        let commands = [
            ("all", "every image, then the budgets"),
            ("budgets", "prints the budgets, and fails if one is passed"),
            ("lint", "rustfmt, and Clippy on each image"),
        ];
        for (name, about) in commands.into_iter().chain(IMAGES.iter().map(|image| (image.name, image.about)))
        {
            eprintln!("  {name:22}{about}");
        }
        return ExitCode::from(2);
    }
    match words.iter().try_for_each(|word| command(word)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

//! Loads kernels on a board's GLES driver, and prints what its compiler made of each: `board-shaders BOARD FILE...`.
//!
//! A file is a package or a stored program of your own. The status is 3 if a kernel spills registers. It fails if the
//! board's profile allows more than its driver does. With no file it checks that work which never runs is an error,
//! which holds only on Mesa's no-op shim.
#![allow(unsafe_code, reason = "trusts the user's own files, and calls GL")]

mod messages;
mod statistics;

use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use kernlet_core::{Board, Capacities, Config, Error, Features, Package};
use kernlet_gles::{Gles, Options};
use kernlet_ops::program::Program;

use self::messages::Messages;
use self::statistics::Statistics;

type Device = kernlet_core::Device<Gles>;

/// The status that says that a kernel spills.
const SPILLS: u8 = 3;

fn main() -> Result<ExitCode> {
    let mut args = std::env::args().skip(1);
    let name = args.next().context("usage: board-shaders BOARD FILE...")?;
    let board = Board::named(&name).with_context(|| format!("no board is named `{name}`"))?;
    let mut options = Options::default();
    (options.gpu.pool, options.gpu.allow_software) = (1 << 20, false);
    let backend = Gles::open(&options)?;
    let info = backend.info();
    println!("## {name}: {}, {}\n", info.name, info.driver);
    // Timestamps also need the Linux driver, and the shim offers none.
    ensure!(
        board.limits.intersect(&info.limits) == board.limits
            && info.features.contains(board.features - Features::TIMESTAMPS),
        "the profile allows more than the driver does\n{board:#?}\n{info:#?}"
    );
    let messages = Messages::of(&backend)?;
    let mut config = Config::DEFAULT;
    config.board = Some(&board);
    let device = Device::with_capacities(backend, &Capacities::default(), &config)?;
    if args.len() == 0 {
        return lose_work(&device).map(|()| ExitCode::SUCCESS);
    }

    println!("{}", Statistics::HEADING);
    let mut spilling = 0;
    for path in args {
        let bytes = std::fs::read(&path).with_context(|| format!("cannot read {path}"))?;
        let stem = Path::new(&path).file_stem().unwrap_or_default().to_string_lossy();
        for (name, package) in kernels(&stem, &bytes).with_context(|| format!("cannot open {path}"))? {
            if let Err(refusal) = device.check(&package) {
                println!("| `{name}` | Not for this board: {refusal} | | | |");
                continue;
            }
            device.free(device.load(&package)?)?;
            let statistics = messages.take().iter().rev().find_map(|message| Statistics::parse(message));
            let statistics = statistics.with_context(|| format!("the driver said nothing of `{name}`"))?;
            println!("| `{name}` | {statistics} |");
            spilling += usize::from(statistics.spills > 0);
        }
    }
    if spilling > 0 {
        eprintln!("\n{spilling} of these kernels spill registers");
    }
    Ok(if spilling > 0 { SPILLS.into() } else { ExitCode::SUCCESS })
}

/// A file's kernels, with their names. A program's kernel is named after its first step.
fn kernels<'a>(stem: &str, bytes: &'a [u8]) -> Result<Vec<(String, Package<'a>)>> {
    let Ok(program) = Program::parse(bytes) else {
        // SAFETY: the user vouches for the files that they name.
        return Ok(vec![(stem.into(), unsafe { Package::parse(bytes)?.assume_trusted() })]);
    };
    // SAFETY: as above.
    let program = unsafe { program.assume_trusted() };
    let named = |number: usize| {
        let first = program.steps().enumerate().find(|(_, step)| step.kernel() == number);
        let name =
            first.map_or("reset".into(), |(n, step)| format!("{n} {} {:?}", step.name(), step.shape()));
        Ok((format!("{stem}:{name}"), program.package(number)?))
    };
    (0..program.kernel_count()).map(named).collect()
}

fn lose_work(device: &Device) -> Result<()> {
    let outcome =
        device.tensor::<u32>([1024]).and_then(|x| device.fill(x, 1).and_then(|()| device.to_vec(x)));
    let Err(error @ Error::Killed { .. }) = outcome else {
        bail!("work that never ran gave {:?}", outcome.map(|words| words[0]));
    };
    println!("Work that never ran is an error: {error}");
    Ok(())
}

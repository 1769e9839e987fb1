//! The `kernlet` command: picks a subcommand, and turns its result into an exit status.

mod array;
mod bindings;
mod commands;
mod device;
mod kernel;
mod model;
mod output;
mod parse;
mod texture;
mod timeout;
mod trace;

use std::ffi::OsString;
use std::fmt::Display;
use std::io::Write;

use clap::Parser;

/// Runs a WGSL or SPIR-V kernel on Vulkan, GLES or in software
#[derive(Parser)]
#[command(
    name = "kernlet",
    version,
    after_help = "Exit status: 0 done, 1 an error or a finding, 2 bad usage."
)]
enum Command {
    /// List the devices of every backend
    Devices(commands::devices::Args),
    /// Run a kernel once, on arrays in .npy files
    Run(Box<commands::run::Args>),
    /// Run a kernel or a model in software, and report races, stray indices and lost numbers
    Check(Box<commands::check::Args>),
    /// Step through a kernel in software, with gdb's commands
    Debug(Box<commands::run::Args>),
    /// Compile a kernel to a package, or to one of its forms; or a model to a stored program
    Compile(Box<commands::compile::Args>),
    /// Make a static library and a header of a model or a kernel, for C firmware
    Library(Box<commands::library::Args>),
    /// Run a model on .npy files or a picture, and print the best classes
    Infer(Box<commands::infer::Args>),
    /// Show a model's inputs, outputs, steps and memory, or what it needs that is missing
    Inspect(Box<commands::inspect::Args>),
    /// Check a device for known driver faults, and print a report
    Selftest(commands::selftest::Args),
    /// Time a few ops on each backend, and say whether the GPU or the CPU is faster
    Bench(commands::bench::Args),
    /// Print a script that makes a shell complete these commands and their flags
    Completions(commands::completions::Args),
}

/// Runs the command with these words, of which the first is its name, and gives the exit status. Bad usage ends the process.
#[doc(hidden)]
pub fn main(words: &[OsString]) -> u8 {
    let result = match commands::check::model::Args::from_command_line(words.get(1..).unwrap_or_default()) {
        Some(args) => commands::check::model::execute(&args),
        None => execute(Command::parse_from(words)),
    };
    let Err(error) = result else { return 0 };
    say("error", format_args!("{error:#}"));
    1
}

fn execute(command: Command) -> anyhow::Result<()> {
    match command {
        Command::Devices(args) => commands::devices::execute(&args),
        Command::Run(args) => commands::run::execute(&args),
        Command::Check(args) => commands::check::execute(&args),
        Command::Debug(args) => commands::debug::execute(&args),
        Command::Compile(args) => commands::compile::execute(&args),
        Command::Library(args) => commands::library::execute(&args),
        Command::Infer(args) => commands::infer::execute(&args),
        Command::Inspect(args) => commands::inspect::execute(&args),
        Command::Selftest(args) => commands::selftest::execute(&args),
        Command::Bench(args) => commands::bench::execute(&args),
        Command::Completions(args) => commands::completions::execute(&args),
    }
}

fn warn(message: impl Display) {
    say("warning", message);
}

fn say(severity: &str, message: impl Display) {
    // If standard error is closed, there is nowhere left to complain.
    let _ = writeln!(std::io::stderr(), "{severity}: {message}");
}

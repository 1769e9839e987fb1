//! The `kernlet` command. The library has all of it, since the Python package runs it too.

fn main() -> std::process::ExitCode {
    kernlet_cli::main(&Vec::from_iter(std::env::args_os())).into()
}

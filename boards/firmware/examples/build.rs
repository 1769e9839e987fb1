//! Compiles the kernels, and names the linker scripts. The HAL supplies `memory.x`.

use kernlet_compiler::build::Kernels;
use kernlet_compiler::{Board, Error, FormKind, Options};

fn main() -> Result<(), Error> {
    for script in ["link.x", "defmt.x"] {
        println!("cargo::rustc-link-arg=-T{script}");
    }
    let board = Board::named("microbit").expect("a known profile");
    Kernels::new()
        .options(Options::new().board(board).forms(&[FormKind::FixedBytecode]))
        .file("kernels/resonators.wgsl")
        .file("kernels/primes.wgsl")
        .compile()
}

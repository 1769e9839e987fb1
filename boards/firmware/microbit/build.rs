//! Compiles the kernels for this board, and names the linker scripts.

use kernlet_compiler::build::Kernels;
use kernlet_compiler::{Board, Error, Options};

fn main() -> Result<(), Error> {
    println!("cargo::rustc-link-search={}", env!("CARGO_MANIFEST_DIR"));
    println!("cargo::rerun-if-changed=memory.x");
    for script in ["link.x", "defmt.x"] {
        println!("cargo::rustc-link-arg=-T{script}");
    }
    let board = Board::named("microbit").expect("a known profile");
    Kernels::new().options(Options::new().board(board)).file("kernels/gain.wgsl").compile()
}

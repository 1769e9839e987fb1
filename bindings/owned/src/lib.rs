//! Kernlet's objects with owners, for languages that have no lifetimes.
//!
//! Each object keeps alive what it needs and frees itself when it is dropped, so they may go in any order.

mod command;
mod imported;
mod program;
mod tensor;

use std::ops::Deref;
use std::sync::Arc;

use anyhow::{Context, Result};
pub use command::{Argument, Bundle, Command, Kernel};
pub use imported::Imported;
use kernlet::{Board, Handle};
pub use program::{Import, Program};
pub use tensor::Tensor;

/// A device, or something that derefs to one, such as a checker.
pub type Device = Arc<dyn Deref<Target = kernlet::Device> + Send + Sync>;

/// The profile with this name.
pub fn board(name: &str) -> Result<Board> {
    let names = || Board::ALL.iter().map(|board| board.name).collect::<Vec<_>>().join(", ");
    Board::named(name).with_context(|| format!("there is no board `{name}`: the choices are {}", names()))
}

/// A handle that is freed when this is dropped.
struct Owned<H: Handle + Copy> {
    device: Device,
    handle: H,
}

impl<H: Handle + Copy> Drop for Owned<H> {
    fn drop(&mut self) {
        // Only a device that is lost refuses, and its other calls say so.
        _ = self.device.free(self.handle);
    }
}

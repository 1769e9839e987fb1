//! Whether a model fits a board, worked out on a software device under the board's limits.

use anyhow::{Result, ensure};
use kernlet::{BackendKind, Board, Options};

use super::Model;

impl Model {
    /// The least pool that it runs in on a board, or else in software.
    pub(crate) fn pool_on(&self, board: Option<Board>) -> Result<usize> {
        let activations = self.code.pool_bytes(&kernlet::open_with(&software(board))?)?;
        let alignment =
            board.map_or(4, |board| board.limits.storage_alignment.max(board.limits.uniform_alignment));
        let weights = if board.is_some_and(has_gpu) { self.outline.weight_bytes } else { 0 };
        Ok(activations + weights.next_multiple_of(alignment as usize))
    }

    /// Checks that a board has that much memory, and that the model loads under the board's limits.
    pub(crate) fn check(&self, pool: usize, board: Option<Board>) -> Result<()> {
        if let Some(Board { name, memory, .. }) = board {
            ensure!(pool <= memory, "the model needs a `pool` of {pool} bytes, but {name} has {memory}");
        }
        let mut options = software(board);
        (options.pool, options.capacities) = (pool.max(options.pool), self.outline.capacities());
        self.code.load(&kernlet::open_with(&options)?)?;
        Ok(())
    }
}

/// A small software device, which needs no driver, under a board's limits.
pub(crate) fn software(board: Option<Board>) -> Options {
    let mut options = Options::default();
    (options.backend, options.threads) = (Some(BackendKind::Soft), Some(1));
    (options.pool, options.board) = (4, board);
    options
}

/// Whether a board keeps weights in its pool. The others are microcontrollers, which read them from flash.
pub(crate) fn has_gpu(board: Board) -> bool {
    board.limits.scratch == Board::PORTABLE.limits.scratch
}

//! Whether a model fits a board, worked out on a software device under the board's limits.

use anyhow::{Result, ensure};
use kernlet::{BackendKind, Board, Options};

use super::Model;

impl Model {
    /// The least pool that it runs in on every backend of a board, or else in software.
    pub(crate) fn pool_on(&self, board: Option<Board>) -> Result<usize> {
        let device = kernlet::open_with(&software(board))?;
        let in_software = self.code.pool_bytes(&device)?;
        let Some(Board { limits, .. }) = board.filter(|&board| has_gpu(board)) else {
            return Ok(in_software);
        };
        let alignment = limits.storage_alignment.max(limits.uniform_alignment) as usize;
        let blocks = [self.code.gpu_activation_bytes(&device)?, self.outline.weight_bytes];
        Ok(in_software.max(blocks.iter().map(|bytes| bytes.next_multiple_of(alignment)).sum()))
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

//! The allocator. It hands out ranges and keeps its records outside them, so it serves any kind of memory.
//!
//! Blocks are linked in address order, and each knows the gap behind it, so freeing one coalesces by
//! addition. The array of blocks is also an implicit binary tree in which each knows the widest gap below
//! it. Both allocating and freeing therefore take at most 16 steps, whatever has gone before, and a
//! request fails only if no gap is wide enough.

use crate::store::Store;
use crate::{Error, Result};

#[derive(Clone, Copy, Default)]
pub(crate) struct Block {
    start: usize,
    len: usize,
    gap: usize,
    /// The widest gap of this node and its descendants.
    widest: usize,
    /// Neighbours by address, as nodes; 0, the root, closes the ring.
    previous: u16,
    next: u16,
}

/// How full the pool is, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct PoolStats {
    /// The size of the pool.
    pub size: usize,
    /// What live tensors take, each rounded up to the alignment.
    pub used: usize,
    /// The most that `used` has been.
    pub peak: usize,
    /// The largest tensor that would fit now.
    pub largest_gap: usize,
}

pub(crate) struct Pool {
    /// Node 0: an empty block at offset 0, which holds the first gap.
    root: Block,
    /// Node `i + 1` is the block of the tensor in slot `i`.
    blocks: Store<Block>,
    alignment: usize,
    size: usize,
    used: usize,
    peak: usize,
}

/// Rounds up to a power of two.
pub(crate) fn align_up(value: usize, alignment: usize) -> Result<usize> {
    Ok(value.checked_add(alignment - 1).ok_or(Error::SizeOverflow)? & !(alignment - 1))
}

impl Pool {
    /// `alignment` is a power of two.
    pub(crate) fn new(blocks: Store<Block>, size: usize, alignment: usize) -> Self {
        let size = size & !(alignment - 1);
        let root = Block { gap: size, widest: size, ..Block::default() };
        Self { root, blocks, alignment, size, used: 0, peak: 0 }
    }

    pub(crate) fn stats(&self) -> PoolStats {
        PoolStats { size: self.size, used: self.used, peak: self.peak, largest_gap: self.root.widest }
    }

    /// The offset and rounded length of a slot's block.
    pub(crate) fn block(&self, slot: usize) -> (usize, usize) {
        self.blocks.get(slot).map_or((0, 0), |block| (block.start, block.len))
    }

    /// Finds `len` bytes for `slot`, which has none and is at most one past the last slot so far.
    pub(crate) fn allocate(&mut self, slot: usize, len: usize) -> Result<usize> {
        if slot == self.blocks.len() {
            // There are as many blocks as slots, so this has room.
            _ = self.blocks.push(Block::default());
        }
        let len = align_up(len, self.alignment)?;
        if len == 0 {
            return Ok(0);
        }
        if len > self.root.widest {
            return Err(Error::OutOfMemory {
                asked: len,
                free: self.size - self.used,
                largest_gap: self.root.widest,
            });
        }
        let (host, node) = (self.tightest(len), slot + 1);
        let before = self.node(host);
        let (start, gap, next) = (before.start + before.len, before.gap - len, before.next);
        before.next = node as u16;
        self.node(next.into()).previous = node as u16;
        let block = self.node(node);
        *block = Block { start, len, previous: host as u16, next, ..*block };
        self.set_gap(host, 0);
        self.set_gap(node, gap);
        self.used += len;
        self.peak = self.peak.max(self.used);
        Ok(start)
    }

    pub(crate) fn free(&mut self, slot: usize) {
        let node = slot + 1;
        let Some(&Block { len: len @ 1.., gap, previous, next, .. }) = self.blocks.get(slot) else { return };
        self.node(node).len = 0;
        self.node(next.into()).previous = previous;
        let before = self.node(previous.into());
        before.next = next;
        let merged = before.gap + len + gap;
        self.set_gap(node, 0);
        self.set_gap(previous.into(), merged);
        self.used -= len;
    }

    /// Walks towards the narrowest choice that still fits, which spares the wide gaps.
    fn tightest(&mut self, len: usize) -> usize {
        let mut node = 0;
        loop {
            // A gap that is too narrow wraps to a surplus larger than any real one.
            let own = self.node(node).gap.wrapping_sub(len);
            let left = self.widest(2 * node + 1).wrapping_sub(len);
            let right = self.widest(2 * node + 2).wrapping_sub(len);
            if own <= left.min(right) {
                return node;
            }
            node = 2 * node + 1 + usize::from(right < left);
        }
    }

    fn set_gap(&mut self, mut node: usize, gap: usize) {
        self.node(node).gap = gap;
        loop {
            let below = self.widest(2 * node + 1).max(self.widest(2 * node + 2));
            let block = self.node(node);
            block.widest = block.gap.max(below);
            if node == 0 {
                return;
            }
            node = (node - 1) / 2;
        }
    }

    fn widest(&self, child: usize) -> usize {
        self.blocks.get(child - 1).map_or(0, |block| block.widest)
    }

    #[cfg_attr(target_os = "none", inline(never))]
    fn node(&mut self, node: usize) -> &mut Block {
        self.blocks.get_mut(node.wrapping_sub(1)).unwrap_or(&mut self.root)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::vec::Vec;

    /// The model is one flag for each aligned unit of the pool.
    #[test]
    fn agrees_with_a_map_of_every_unit() {
        for seed in 0..60 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let (alignment, units, slots) = (4 << rng.usize(..7), rng.usize(1..200), rng.usize(1..40));
            let mut pool =
                Pool::new(Store::with_capacity(slots), units * alignment + rng.usize(..alignment), alignment);
            let mut taken = std::vec![false; units];
            let mut live: Vec<Option<(usize, usize)>> = Vec::new();
            let mut peak = 0;
            for _ in 0..400 {
                let slot = rng.usize(..=live.len().min(slots - 1));
                live.resize(live.len().max(slot + 1), None);
                let widest = |taken: &[bool]| taken.split(|&t| t).map(<[_]>::len).max().unwrap();
                if let Some((start, len)) = live[slot].take() {
                    pool.free(slot);
                    taken[start..start + len].fill(false);
                } else {
                    let bytes = rng.usize(..=units * alignment / 4);
                    let len = bytes.div_ceil(alignment);
                    let result = pool.allocate(slot, bytes);
                    assert_eq!(result.is_ok(), len <= widest(&taken), "seed {seed}");
                    if let Ok(offset) = result {
                        assert_eq!(offset % alignment, 0);
                        let range = &mut taken[offset / alignment..][..len];
                        assert!(!range.contains(&true), "seed {seed}: two blocks overlap");
                        range.fill(true);
                        live[slot] = Some((offset / alignment, len));
                    }
                }
                let used = taken.iter().filter(|&&t| t).count() * alignment;
                peak = used.max(peak);
                let largest_gap = widest(&taken) * alignment;
                assert_eq!(pool.stats(), PoolStats { size: units * alignment, used, peak, largest_gap });
            }
        }
    }

    #[test]
    fn a_hole_is_reused_before_the_wide_gap() {
        let mut pool = Pool::new(Store::with_capacity(3), 1024, 16);
        for slot in 0..3 {
            assert_eq!(pool.allocate(slot, 30), Ok(32 * slot));
        }
        pool.free(1);
        assert_eq!(
            pool.allocate(1, 1000),
            Err(Error::OutOfMemory { asked: 1008, free: 960, largest_gap: 928 })
        );
        assert_eq!(pool.allocate(1, usize::MAX), Err(Error::SizeOverflow));
        assert_eq!(pool.allocate(1, 16), Ok(32));
    }
}

//! The capacities of a device's tables, and the memory that holds them.

use super::ops::Node;
use super::staging::Segment;
use super::state::{Object, TensorEntry};
use crate::backend::Backend;
use crate::pool::Block;
use crate::store::Store;
use crate::table::{MAX_SLOTS, Slot};

/// A device's tables, for firmware to keep in a `static`.
///
/// - `TENSORS`: live tensors. A software device without `std` also takes one for each query set, and for
///   each kernel that it must copy.
/// - `OBJECTS`: live kernels, bundles and query sets.
/// - `COMMANDS`: slots for queued and recorded commands. A command takes one, plus one for each tensor and
///   for each 16 bytes of parameters.
/// - `TRANSFERS`: unfinished writes and reads, on a backend with a staging ring.
pub struct Tables<
    B: Backend,
    const TENSORS: usize,
    const OBJECTS: usize,
    const COMMANDS: usize,
    const TRANSFERS: usize = 0,
> {
    tensors: heapless::Vec<Slot<TensorEntry>, TENSORS>,
    blocks: heapless::Vec<Block, TENSORS>,
    objects: heapless::Vec<Slot<Object<B>>, OBJECTS>,
    commands: heapless::Vec<Node, COMMANDS>,
    transfers: heapless::Vec<Segment, TRANSFERS>,
}

impl<B: Backend, const T: usize, const O: usize, const C: usize, const X: usize> Tables<B, T, O, C, X> {
    /// Empty tables. They cost no flash, and nothing at start-up.
    #[allow(clippy::new_without_default, reason = "these belong in a `static`, not on a stack")]
    pub const fn new() -> Self {
        const { assert!(T <= MAX_SLOTS && O <= MAX_SLOTS, "a table holds at most 65,535 handles") };
        use heapless::Vec;
        Self {
            tensors: Vec::new(),
            blocks: Vec::new(),
            objects: Vec::new(),
            commands: Vec::new(),
            transfers: Vec::new(),
        }
    }

    pub(super) fn stores(&'static mut self) -> Stores<B> {
        Stores {
            tensors: Store::Lent(&mut self.tensors),
            blocks: Store::Lent(&mut self.blocks),
            objects: Store::Lent(&mut self.objects),
            commands: Store::Lent(&mut self.commands),
            transfers: Store::Lent(&mut self.transfers),
            #[cfg(feature = "std")]
            wakers: 0,
        }
    }
}

/// The tables, with their capacities erased.
pub(super) struct Stores<B: Backend> {
    pub(super) tensors: Store<Slot<TensorEntry>>,
    pub(super) blocks: Store<Block>,
    pub(super) objects: Store<Slot<Object<B>>>,
    pub(super) commands: Store<Node>,
    pub(super) transfers: Store<Segment>,
    #[cfg(feature = "std")]
    pub(super) wakers: usize,
}

/// The capacities of [`Tables`], for a host to choose at run time. They are allocated once.
#[cfg(feature = "std")]
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Capacities {
    /// Live tensors: 4,096 by default.
    pub tensors: usize,
    /// Live kernels, bundles and query sets: 1,024 by default.
    pub objects: usize,
    /// Slots for queued and recorded commands: 65,536 by default.
    pub commands: usize,
    /// Unfinished writes and reads in the staging ring: 1,024 by default.
    pub transfers: usize,
    /// Fences that are being awaited at one time: 256 by default.
    pub wakers: usize,
}

#[cfg(feature = "std")]
impl Default for Capacities {
    fn default() -> Self {
        Self { tensors: 4096, objects: 1024, commands: 65_536, transfers: 1024, wakers: 256 }
    }
}

#[cfg(feature = "std")]
impl Capacities {
    pub(super) fn stores<B: Backend>(&self) -> crate::Result<Stores<B>> {
        use crate::Setting;
        Setting::Tensors.check(self.tensors, 1, MAX_SLOTS)?;
        Setting::Objects.check(self.objects, 1, MAX_SLOTS)?;
        Setting::Commands.check(self.commands, 3, 1 << 22)?;
        Setting::Transfers.check(self.transfers, 1, MAX_SLOTS)?;
        Setting::Wakers.check(self.wakers, 0, MAX_SLOTS)?;
        Ok(Stores {
            tensors: Store::with_capacity(self.tensors),
            blocks: Store::with_capacity(self.tensors),
            objects: Store::with_capacity(self.objects),
            commands: Store::with_capacity(self.commands),
            transfers: Store::with_capacity(self.transfers),
            wakers: self.wakers,
        })
    }
}

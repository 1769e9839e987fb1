//! Stored commands. The queue and every bundle are linked lists in one fixed slab, so none can fragment it.

use crate::store::Store;
use crate::table::Key;
use crate::tensor::Part;
use crate::{Error, Resource, Result, Setting};

/// Bytes of parameters in one node.
pub(super) const CHUNK: usize = 16;

/// What a command does. Its operands follow it.
#[derive(Clone, Copy, Debug)]
pub(super) enum Head {
    /// Operands: source and target.
    Copy,
    /// Operand: the target.
    Fill(u32),
    /// Operands: the bindings in slot order.
    Dispatch(Key, [u32; 3]),
    /// Operands: the counts, then the bindings.
    Indirect(Key),
    ResetQueries(Key),
    Timestamp(Key, u32),
    Replay(Key),
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Op {
    Head(Head),
    Tensor(Part),
    /// Some parameters, and how many bytes of them there are from here on.
    Params([u32; CHUNK / 4], u16),
}

impl Op {
    /// The nodes of some parameters, of which there are at most `MAX_PARAMS_BYTES`, and at least one.
    pub(super) fn params(mut bytes: &[u8]) -> impl Iterator<Item = Self> {
        core::iter::from_fn(move || {
            let mut chunk = [0; _];
            bytemuck::bytes_of_mut(&mut chunk).iter_mut().zip(bytes).for_each(|(to, from)| *to = *from);
            let left = core::mem::take(&mut bytes);
            bytes = left.get(CHUNK..).unwrap_or_default();
            (!left.is_empty()).then_some(Self::Params(chunk, left.len() as u16))
        })
    }
}

/// The index of a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Link(u32);

impl Link {
    pub(super) const END: Self = Self(u32::MAX);
}

pub(crate) struct Node {
    op: Op,
    next: Link,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct List {
    pub(super) first: Link,
    last: Link,
}

impl List {
    pub(super) const EMPTY: Self = Self { first: Link::END, last: Link::END };
}

pub(super) struct Ops {
    nodes: Store<Node>,
    free: List,
}

impl Ops {
    pub(super) fn new(nodes: Store<Node>) -> Self {
        Self { nodes, free: List::EMPTY }
    }

    /// The op at `at`, which moves on to the next.
    #[cfg_attr(feature = "std", inline)]
    pub(super) fn next(&self, at: &mut Link) -> Option<&Op> {
        let node = self.nodes.get(at.0 as usize)?;
        *at = node.next;
        Some(&node.op)
    }

    /// Like `next`, to change the op.
    #[cfg(feature = "std")]
    pub(super) fn next_mut(&mut self, at: &mut Link) -> Option<&mut Op> {
        let node = self.nodes.get_mut(at.0 as usize)?;
        *at = node.next;
        Some(&mut node.op)
    }

    /// Like `next`, but stops at the end of the command.
    #[cfg_attr(feature = "std", inline)]
    pub(super) fn operand(&self, at: &mut Link) -> Option<&Op> {
        let mut after = *at;
        let op = self.next(&mut after).filter(|op| !matches!(op, Op::Head(_)))?;
        *at = after;
        Some(op)
    }

    /// The next operand, if it is a tensor.
    #[cfg_attr(feature = "std", inline)]
    pub(super) fn part(&self, at: &mut Link) -> Option<&Part> {
        if let Op::Tensor(part) = self.operand(at)? { Some(part) } else { None }
    }

    /// Moves past one argument of a dispatch, and gives it if it is a tensor.
    #[cfg_attr(feature = "std", inline)]
    pub(super) fn argument(&self, at: &mut Link) -> Option<Option<&Part>> {
        loop {
            match self.operand(at)? {
                Op::Tensor(part) => return Some(Some(part)),
                Op::Params(_, left) if usize::from(*left) > CHUNK => {}
                _ => return Some(None),
            }
        }
    }

    pub(super) fn iter(&self, mut at: Link) -> impl Iterator<Item = &Op> {
        core::iter::from_fn(move || self.next(&mut at))
    }

    #[cfg(feature = "std")]
    pub(super) fn is_one_command(&self, list: List) -> bool {
        self.iter(list.first).filter(|op| matches!(op, Op::Head(_))).count() == 1
    }

    /// The object of each command from `at` on that has one.
    pub(super) fn objects(&self, at: Link) -> impl Iterator<Item = (Key, Resource)> {
        self.iter(at).filter_map(|op| if let Op::Head(head) = op { head.object() } else { None })
    }

    #[cfg_attr(feature = "std", inline)]
    pub(super) fn push(&mut self, list: &mut List, op: Op) -> Result<()> {
        let node = Node { op, next: Link::END };
        let mut link = self.free.first;
        if let Some(free) = self.nodes.get_mut(link.0 as usize) {
            self.free.first = core::mem::replace(free, node).next;
        } else {
            link = Link(self.nodes.len() as u32);
            let full = Error::Full { setting: Setting::Commands, capacity: self.nodes.capacity() };
            self.nodes.push(node).map_err(|_| full)?;
        }
        self.append(list, List { first: link, last: link });
        Ok(())
    }

    #[cfg_attr(feature = "std", inline)]
    pub(super) fn append(&mut self, list: &mut List, tail: List) {
        if tail.first == Link::END {
            return;
        }
        match self.nodes.get_mut(list.last.0 as usize) {
            Some(last) if list.first != Link::END => last.next = tail.first,
            _ => list.first = tail.first,
        }
        list.last = tail.last;
    }

    /// Frees a whole list. Its nodes are the next to be used, while they are still in the cache.
    #[cfg_attr(feature = "std", inline)]
    pub(super) fn release(&mut self, mut list: List) {
        self.append(&mut list, self.free);
        self.free = list;
    }

    /// Frees the first command of `list`.
    pub(super) fn release_first(&mut self, list: &mut List) {
        let mut command = List { first: list.first, last: list.first };
        self.next(&mut list.first);
        while let (link, Some(_)) = (list.first, self.operand(&mut list.first)) {
            command.last = link;
        }
        if let Some(last) = self.nodes.get_mut(command.last.0 as usize) {
            last.next = Link::END;
            self.release(command);
        }
    }
}

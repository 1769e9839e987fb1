//! Packs tensors whose lifetimes are known into one arena.

use core::ops::{Range, RangeInclusive};

use crate::pool::align_up;
use crate::{Error, Result};

/// The place of the next tensor of a list.
type Link = Option<usize>;
/// What a list is sorted by.
type Key = fn(&Planned) -> (usize, usize);

const EARLIEST: Key = |tensor| (tensor.first as usize, !tensor.bytes);
const LARGEST: Key = |tensor| (!tensor.bytes, tensor.first as usize);
const LOWEST: Key = |tensor| (tensor.offset, 0);

/// A tensor to be placed by [`plan`].
#[derive(Clone, Copy, Debug)]
pub struct Planned {
    bytes: usize,
    first: u32,
    last: u32,
    offset: usize,
    /// The offset just past it, once it is placed.
    end: Option<usize>,
    /// In the list of those that wait, or once it is placed, in that of a later tensor's neighbours.
    next: Link,
    /// The slice doubles as an interval tree, whose root is the middle of a range. This node's tensor is the one at
    /// its place in the order of time.
    by_time: usize,
    /// The last step of any tensor under this node.
    reach: u32,
}

impl Planned {
    /// A tensor of `bytes` that is alive during `steps`, which count in any unit that the caller likes.
    pub const fn new(bytes: usize, steps: RangeInclusive<u32>) -> Self {
        Self {
            bytes,
            first: *steps.start(),
            last: *steps.end(),
            offset: 0,
            end: None,
            next: None,
            by_time: 0,
            reach: 0,
        }
    }

    /// Where [`plan`] put it, for [`Tensor::place`](crate::Tensor::place).
    pub const fn offset(&self) -> usize {
        self.offset
    }
}

/// Gives each tensor an offset, such that two share bytes only if they are never alive at one step.
///
/// Returns the exact size of the arena: a pool of that size holds it, and no smaller one does. `alignment`
/// is [`Device::alignment`](crate::Device::alignment). The result is the better of two first-fit orders,
/// largest first and earliest first, found with no memory beyond `tensors`. Apart from a logarithm, the time grows with
/// the number of pairs that are alive together, so for a chain of layers it is linear.
///
/// ```
/// use kernlet_core::{Planned, plan};
///
/// let mut layers = [Planned::new(1000, 0..=1), Planned::new(400, 1..=2), Planned::new(900, 2..=3)];
/// assert_eq!(plan(&mut layers, 16), Ok(1008 + 400));
/// assert_eq!(layers[0].offset(), layers[2].offset());
/// ```
pub fn plan(tensors: &mut [Planned], alignment: usize) -> Result<usize> {
    if !alignment.is_power_of_two() {
        return Err(Error::BadAlignment(alignment));
    }
    if let Some(bad) = tensors.iter().find(|tensor| tensor.first > tensor.last) {
        return Err(Error::BadLifetime { first: bad.first, last: bad.last });
    }
    let alignment = alignment.max(4);
    let mut earliest = sort_all(tensors, EARLIEST);
    for node in 0..tensors.len() {
        if let (Some(index), Some(node)) = (pop(tensors, &mut earliest), tensors.get_mut(node)) {
            node.by_time = index;
        }
    }
    set_reach(tensors, 0..tensors.len());
    let by_time = pack(tensors, alignment, EARLIEST)?;
    let by_size = pack(tensors, alignment, LARGEST)?;
    if by_size <= by_time { Ok(by_size) } else { pack(tensors, alignment, EARLIEST) }
}

fn pack(tensors: &mut [Planned], alignment: usize, order: Key) -> Result<usize> {
    tensors.iter_mut().for_each(|tensor| tensor.end = None);
    let (mut waiting, mut size) = (sort_all(tensors, order), 0);
    while let Some(index) = pop(tensors, &mut waiting)
        && let Some(&new) = tensors.get(index)
    {
        let (len, mut neighbours) = (align_up(new.bytes, alignment)?, List::default());
        find_neighbours(tensors, 0..tensors.len(), &new, &mut neighbours);
        let (mut lowest, mut offset) = (sort(tensors, neighbours.head, LOWEST), 0usize);
        while let Some(old) = pop(tensors, &mut lowest).and_then(|old| tensors.get(old))
            && old.offset < offset.saturating_add(len)
        {
            offset = offset.max(old.end.unwrap_or(0));
        }
        let end = offset.checked_add(len).ok_or(Error::SizeOverflow)?;
        if let Some(tensor) = tensors.get_mut(index) {
            (tensor.offset, tensor.end) = (offset, Some(end));
        }
        size = size.max(end);
    }
    Ok(size)
}

/// The root of a subtree, and its tensor.
fn root(tensors: &[Planned], nodes: &Range<usize>) -> Option<(usize, Planned, Planned)> {
    let middle = nodes.start.midpoint(nodes.end);
    let node = tensors.get(middle).filter(|_| !nodes.is_empty())?;
    Some((middle, *node, *tensors.get(node.by_time)?))
}

fn set_reach(tensors: &mut [Planned], nodes: Range<usize>) -> u32 {
    let Some((middle, _, own)) = root(tensors, &nodes) else { return 0 };
    let below = set_reach(tensors, nodes.start..middle).max(set_reach(tensors, middle + 1..nodes.end));
    let reach = own.last.max(below);
    tensors.get_mut(middle).into_iter().for_each(|node| node.reach = reach);
    reach
}

/// Lists the placed tensors of a subtree that are alive at some step with `new`.
fn find_neighbours(tensors: &mut [Planned], nodes: Range<usize>, new: &Planned, found: &mut List) {
    let Some((middle, node, own)) = root(tensors, &nodes).filter(|(_, node, _)| node.reach >= new.first)
    else {
        return;
    };
    find_neighbours(tensors, nodes.start..middle, new, found);
    if own.first <= new.last {
        if own.end.is_some() && new.first <= own.last {
            found.push(tensors, node.by_time);
        }
        find_neighbours(tensors, middle + 1..nodes.end, new, found);
    }
}

/// A list that is being made.
#[derive(Default)]
struct List {
    head: Link,
    tail: Link,
}

impl List {
    fn push(&mut self, tensors: &mut [Planned], index: usize) {
        tensors.get_mut(index).into_iter().for_each(|tensor| tensor.next = None);
        let tail = self.tail.replace(index).and_then(|tail| tensors.get_mut(tail));
        *tail.map_or(&mut self.head, |tail| &mut tail.next) = Some(index);
    }
}

fn pop(tensors: &[Planned], list: &mut Link) -> Link {
    let index = (*list)?;
    *list = tensors.get(index)?.next;
    Some(index)
}

fn sort_all(tensors: &mut [Planned], key: Key) -> Link {
    let mut all = List::default();
    (0..tensors.len()).for_each(|index| all.push(tensors, index));
    sort(tensors, all.head, key)
}

/// A stable merge sort of the runs that are in order already. The slice keeps its order, which is the caller's.
fn sort(tensors: &mut [Planned], mut list: Link, key: Key) -> Link {
    let key_of = |tensors: &[Planned], link: Link| tensors.get(link?).map(key);
    let cut_run = |tensors: &mut [Planned], list: &mut Link| {
        let (mut run, mut last) = (List::default(), None);
        while key_of(tensors, *list) >= last
            && let Some(index) = pop(tensors, list)
        {
            last = key_of(tensors, Some(index));
            run.push(tensors, index);
        }
        run.head
    };
    loop {
        let (mut merged, mut merges) = (List::default(), 0usize);
        while list.is_some() {
            let (mut a, mut b) = (cut_run(tensors, &mut list), cut_run(tensors, &mut list));
            loop {
                let takes_b = a.is_none() || b.is_some() && key_of(tensors, b) < key_of(tensors, a);
                let Some(index) = pop(tensors, if takes_b { &mut b } else { &mut a }) else { break };
                merged.push(tensors, index);
            }
            merges += 1;
        }
        list = merged.head;
        if merges <= 1 {
            return list;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use core::cmp::Reverse;
    use std::vec::Vec;

    /// First fit in the given order, by trying every offset.
    fn model(order: &[Planned], alignment: usize) -> usize {
        let mut placed: Vec<(usize, usize, &Planned)> = Vec::new();
        for new in order {
            let len = new.bytes.next_multiple_of(alignment);
            let clashes = |at: usize| {
                placed.iter().any(|&(s, e, old)| {
                    old.first <= new.last && new.first <= old.last && s < at + len && at < e
                })
            };
            let at = (0..).step_by(alignment).find(|&at| !clashes(at)).unwrap();
            placed.push((at, at + len, new));
        }
        placed.iter().map(|p| p.1).max().unwrap_or(0)
    }

    #[test]
    fn plans_are_disjoint_exact_and_as_tight_as_the_model() {
        for seed in 0..300 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let alignment = 4 << rng.usize(..4);
            let mut tensors: Vec<_> = (0..rng.usize(..16))
                .map(|_| {
                    let first = rng.u32(..12);
                    Planned::new(rng.usize(1..300), first..=first + rng.u32(..5))
                })
                .collect();
            let size = plan(&mut tensors, alignment).unwrap();
            let end = |t: &Planned| t.offset + t.bytes.next_multiple_of(alignment);
            assert_eq!(size, tensors.iter().map(end).max().unwrap_or(0));
            for (i, a) in tensors.iter().enumerate() {
                assert_eq!(a.offset % alignment, 0);
                for b in tensors[..i].iter().filter(|b| a.first <= b.last && b.first <= a.last) {
                    assert!(end(a) <= b.offset || end(b) <= a.offset, "seed {seed}: {a:?} meets {b:?}");
                }
            }
            let (mut by_size, mut by_time) = (tensors.clone(), tensors);
            by_size.sort_by_key(|t| (Reverse(t.bytes), t.first));
            by_time.sort_by_key(|t| (t.first, Reverse(t.bytes)));
            assert_eq!(size, model(&by_size, alignment).min(model(&by_time, alignment)), "seed {seed}");
        }
    }

    /// In quadratic time this would take many minutes.
    #[test]
    fn a_long_chain_needs_only_two_neighbours() {
        let layer =
            |n: u32| Planned::new(if n.is_multiple_of(2) { 64 } else { 16 + n as usize % 7 }, n..=n + 1);
        assert_eq!(plan(&mut (0..100_000).map(layer).collect::<Vec<_>>(), 16), Ok(64 + 32));
    }

    #[test]
    fn bad_input_is_named() {
        assert_eq!(plan(&mut [], 24), Err(Error::BadAlignment(24)));
        let backwards = Planned::new(4, RangeInclusive::new(3, 1));
        assert_eq!(plan(&mut [backwards], 4), Err(Error::BadLifetime { first: 3, last: 1 }));
        assert_eq!(plan(&mut [Planned::new(usize::MAX / 2, 0..=0); 3], 4), Err(Error::SizeOverflow));
    }
}

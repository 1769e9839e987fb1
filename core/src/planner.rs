//! Packs tensors whose lifetimes are known into one arena.

use core::cmp::Reverse;
use core::ops::RangeInclusive;

use crate::pool::align_up;
use crate::{Error, Result};

/// A tensor to be placed by [`plan`].
#[derive(Clone, Copy, Debug)]
pub struct Planned {
    bytes: usize,
    first: u32,
    last: u32,
    offset: usize,
    /// The offset just past it, once it is placed.
    end: Option<usize>,
    /// The next placed tensor, by offset.
    next: Option<usize>,
}

impl Planned {
    /// A tensor of `bytes` that is alive during `steps`, which count in any unit that the caller likes.
    pub const fn new(bytes: usize, steps: RangeInclusive<u32>) -> Self {
        Self { bytes, first: *steps.start(), last: *steps.end(), offset: 0, end: None, next: None }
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
/// largest first and earliest first, found in quadratic time with no memory beyond `tensors`.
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
    let by_time = pack(tensors, alignment, false)?;
    let by_size = pack(tensors, alignment, true)?;
    if by_size <= by_time { Ok(by_size) } else { pack(tensors, alignment, false) }
}

fn pack(tensors: &mut [Planned], alignment: usize, largest_first: bool) -> Result<usize> {
    tensors.iter_mut().for_each(|tensor| tensor.end = None);
    let (mut lowest, mut size) = (None, 0);
    while let Some((index, &new)) = (tensors.iter().enumerate())
        .filter(|(_, tensor)| tensor.end.is_none())
        .min_by_key(|(_, t)| (if largest_first { 0 } else { t.first }, Reverse(t.bytes), t.first))
    {
        let len = align_up(new.bytes, alignment)?;
        let placed = || {
            let at = |index: Option<usize>| Some((index?, tensors.get(index?)?));
            core::iter::successors(at(lowest), move |(_, tensor)| at(tensor.next))
        };
        let mut offset = 0usize;
        for (_, old) in placed().filter(|(_, old)| old.first <= new.last && new.first <= old.last) {
            if old.offset >= offset.saturating_add(len) {
                break;
            }
            offset = offset.max(old.end.unwrap_or(0));
        }
        let end = offset.checked_add(len).ok_or(Error::SizeOverflow)?;
        let below = placed().take_while(|(_, old)| old.offset <= offset).last().map(|(index, _)| index);
        let link = below.and_then(|below| tensors.get_mut(below)).map_or(&mut lowest, |old| &mut old.next);
        let next = link.replace(index);
        if let Some(tensor) = tensors.get_mut(index) {
            *tensor = Planned { offset, end: Some(end), next, ..new };
        }
        size = size.max(end);
    }
    Ok(size)
}

#[cfg(test)]
mod tests {
    use super::*;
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

    #[test]
    fn bad_input_is_named() {
        assert_eq!(plan(&mut [], 24), Err(Error::BadAlignment(24)));
        let backwards = Planned::new(4, RangeInclusive::new(3, 1));
        assert_eq!(plan(&mut [backwards], 4), Err(Error::BadLifetime { first: 3, last: 1 }));
        assert_eq!(plan(&mut [Planned::new(usize::MAX / 2, 0..=0); 3], 4), Err(Error::SizeOverflow));
    }
}

//! What one thread brings to a loop: its instruction set, its scratch memory, and its parts of the result.
#![allow(unsafe_code, reason = "threads write their own parts of one result")]

use core::marker::PhantomData;
use core::ops::Range;

use bytemuck::Pod;
use kernlet_simd::Level;

/// One thread's share of a loop. The threads of a loop have the same level, and as much scratch memory.
pub struct Worker<'a> {
    /// The instructions to use.
    pub level: Level,
    /// Memory of its own.
    pub scratch: Scratch<'a>,
    /// What it is to make.
    pub parts: &'a mut dyn Parts,
}

/// Deals out the parts of a result, which a loop numbers as it likes.
///
/// A loop may be called again to go on with the parts that are left, so it keeps nothing between calls.
///
/// # Safety
///
/// While all calls for one result give the same `count`, no part is dealt twice, to this thread or another.
pub unsafe trait Parts {
    /// The next parts out of `count`, which are never empty, or `None` when the loop is to return.
    ///
    /// One part takes about `cost` vector instructions.
    fn next(&mut self, count: usize, cost: usize) -> Option<Range<usize>>;
}

/// Deals every part to one thread.
#[derive(Clone, Debug)]
pub struct Alone {
    dealt: usize,
    most: usize,
}

impl Alone {
    /// At most this many at a time.
    pub const fn new(most: usize) -> Self {
        Self { dealt: 0, most }
    }
}

// SAFETY: each range starts where the last ended.
unsafe impl Parts for Alone {
    fn next(&mut self, count: usize, _: usize) -> Option<Range<usize>> {
        let parts = self.dealt..count.min(self.dealt.saturating_add(self.most));
        self.dealt = self.dealt.max(parts.end);
        (!parts.is_empty()).then_some(parts)
    }
}

/// Elements that threads write, each its own parts.
#[derive(Debug)]
pub struct Output<'a, T> {
    elements: *mut [T],
    lifetime: PhantomData<&'a mut [T]>,
}

impl<'a, T> From<&'a mut [T]> for Output<'a, T> {
    fn from(elements: &'a mut [T]) -> Self {
        Self { elements, lifetime: PhantomData }
    }
}

impl<'a, T> Output<'a, T> {
    /// # Safety
    ///
    /// The elements are aligned and live for `'a`. Meanwhile nothing reaches them but calls of one loop, with the
    /// same arguments, that share their [`Parts`].
    pub const unsafe fn shared(elements: *mut [T]) -> Self {
        Self { elements, lifetime: PhantomData }
    }

    /// All of the elements, for code that works on pointers.
    pub const fn as_ptr(&self) -> *mut [T] {
        self.elements
    }

    /// The elements in `range`, or `None` if it leaves them.
    ///
    /// # Safety
    ///
    /// They belong to parts that this thread was dealt, and it has no other reference to them.
    #[inline(always)]
    pub unsafe fn range(&self, range: Range<usize>) -> Option<&'a mut [T]> {
        (range.start <= range.end && range.end <= self.elements.len()).then(|| {
            // SAFETY: the elements are there, and the caller has them to itself.
            unsafe {
                core::slice::from_raw_parts_mut(self.elements.cast::<T>().add(range.start), range.len())
            }
        })
    }
}

#[cfg(test)]
impl<'a> Output<'a, f32> {
    pub(crate) fn into_bytes(self) -> Output<'a, u8> {
        let elements = core::ptr::slice_from_raw_parts_mut(self.elements.cast(), 4 * self.elements.len());
        Output { elements, lifetime: PhantomData }
    }
}

impl Output<'_, u8> {
    /// The bytes in `range` as the result of a loop, if they are there and aligned.
    ///
    /// # Safety
    ///
    /// As for [`shared`](Self::shared).
    pub(crate) unsafe fn part<T: Pod>(&self, range: Range<usize>) -> Option<Output<'_, T>> {
        let first = self.within(&range)?.cast::<T>();
        let elements = core::ptr::slice_from_raw_parts_mut(first, range.len() / size_of::<T>());
        first.is_aligned().then_some(Output { elements, lifetime: PhantomData })
    }

    /// The bytes in `range`, if they are there.
    ///
    /// # Safety
    ///
    /// Nothing writes them while the slice lives.
    pub(crate) unsafe fn unwritten(&self, range: Range<usize>) -> Option<&[u8]> {
        // SAFETY: the bytes are there, and the caller promises the rest.
        self.within(&range).map(|first| unsafe { core::slice::from_raw_parts(first, range.len()) })
    }

    fn within(&self, range: &Range<usize>) -> Option<*mut u8> {
        (range.start <= range.end && range.end <= self.elements.len())
            .then(|| self.elements.cast::<u8>().wrapping_add(range.start))
    }
}

/// What is left of a thread's scratch memory, in whole cache lines.
#[derive(Debug)]
pub struct Scratch<'a>(&'a mut [u8]);

impl<'a> Scratch<'a> {
    const LINE: usize = 64;
    /// So that every offset into it fits a `u32`.
    const MOST: usize = 1 << 30;

    /// Its size does not depend on its address, so all threads agree on whether a layer fits.
    pub fn new(bytes: &'a mut [u8]) -> Self {
        let len = (bytes.len().min(Self::MOST) / Self::LINE).saturating_sub(1) * Self::LINE;
        let start = bytes.as_ptr().addr().wrapping_neg() % Self::LINE;
        Self(bytes.get_mut(start..start + len).unwrap_or_default())
    }

    /// The bytes that [`new`](Self::new) needs, to give slices of these sizes in bytes.
    pub fn bytes_for(sizes: &[usize]) -> usize {
        let lines =
            sizes.iter().fold(1, |lines: usize, size| lines.saturating_add(size.div_ceil(Self::LINE)));
        lines.saturating_mul(Self::LINE)
    }

    /// All that is left, for a while.
    pub fn borrow(&mut self) -> Scratch<'_> {
        Scratch(self.0)
    }

    /// Whether it could give slices of these sizes in bytes.
    pub fn holds(&self, sizes: &[usize]) -> bool {
        Self::bytes_for(sizes) <= self.0.len() + Self::LINE
    }

    /// `len` items of unspecified values, from the start of a cache line.
    pub fn take<T: Pod>(&mut self, len: usize) -> Option<&'a mut [T]> {
        let bytes = len.checked_mul(size_of::<T>())?;
        let (taken, rest) =
            core::mem::take(&mut self.0).split_at_mut_checked(bytes.checked_next_multiple_of(Self::LINE)?)?;
        self.0 = rest;
        bytemuck::try_cast_slice_mut(taken.get_mut(..bytes)?).ok()
    }
}

//! Tensor handles and their views. A view is arithmetic on a handle, and needs no device.

use core::fmt;
use core::marker::PhantomData;
use core::ops::{Bound, RangeBounds};

use crate::backend::{Space, Span};
use crate::shape::Shape;
use crate::table::Key;
use crate::{Element, ElementType, Error, Result, Usage};

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub(crate) struct Traits: u8 {
        /// The handle that the device gave out, which alone can free the tensor.
        const OWNER = 1 << 0;
        /// It covers every byte of the tensor.
        const WHOLE = 1 << 1;
        /// The bytes up to the next multiple of 4 are its own padding.
        const PADDED = 1 << 2;
        /// It may be bound twice in one dispatch.
        const IN_PLACE = 1 << 3;
        /// In a command: it may leave some of these bytes as they are.
        const SPARSE = 1 << 4;
        /// In a command: it sets the sentinels of a poisoned tensor, or fetches them to be checked.
        const SENTINELS = 1 << 5;
        /// Nothing will read what it held before the dispatch.
        const SCRATCH = 1 << 6;
        /// In a command: it is a sampled texture, which nothing in the same dispatch may write.
        const SAMPLED = 1 << 7;
    }
}

/// Some bytes of a tensor. Tensors never move, so the offset is absolute.
///
/// The fields of its span are laid flat, since firmware queues many of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Part {
    pub(crate) key: Key,
    pub(crate) offset: usize,
    pub(crate) len: usize,
    pub(crate) space: Space,
    pub(crate) element: ElementType,
    pub(crate) traits: Traits,
    /// What the tensor may be used for.
    pub(crate) allowed: Usage,
    /// In a command, what that command does to it.
    pub(crate) used: Usage,
}

impl Part {
    /// Bytes that may be used for anything.
    pub(crate) const fn new(key: Key, span: Span, element: ElementType, traits: Traits) -> Self {
        let Span { space, offset, len } = span;
        Self { key, offset, len, space, element, traits, allowed: Usage::all(), used: Usage::empty() }
    }

    pub(crate) const fn span(&self) -> Span {
        Span { space: self.space, offset: self.offset, len: self.len }
    }

    /// Its span, rounded up to whole words. That stays inside the tensor if it starts on a word.
    pub(crate) const fn words(&self) -> Span {
        Span { len: (self.len + 3) & !3, ..self.span() }
    }

    /// Whether writing its last word would change bytes that are not its own.
    pub(crate) const fn splits_word(&self) -> bool {
        !self.len.is_multiple_of(4) && !self.traits.contains(Traits::PADDED)
    }

    pub(crate) const fn used_as(self, used: Usage) -> Self {
        Self { used, ..self }
    }

    pub(crate) fn require(&self, usage: Usage) -> Result<()> {
        let missing = usage - self.allowed;
        if missing.is_empty() { Ok(()) } else { Err(Error::MissingUsage(missing)) }
    }

    /// The `len` bytes that start `offset` into it, which the caller has checked.
    pub(crate) fn narrow(self, offset: usize, len: usize) -> Self {
        let mut traits = self.traits - Traits::OWNER;
        if len != self.len {
            traits -= Traits::WHOLE;
        }
        if offset + len != self.len {
            traits -= Traits::PADDED;
        }
        Self { offset: self.offset + offset, len, traits, ..self }
    }
}

/// A tensor handle without its type and shape.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct View {
    pub(crate) device: usize,
    pub(crate) part: Part,
}

/// A handle to a row-major array of `T` on a device, or to a contiguous view of one.
///
/// Views share the bytes of the tensor that they came from, and go stale when it is freed.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Tensor<T> {
    // First, so that in a `Result` an error shares its place with words alone. Over the view's bytes, a small
    // processor would take each error apart to pass it on.
    pub(crate) shape: Shape,
    pub(crate) view: View,
    element: PhantomData<fn() -> T>,
}

impl<T: Element> Tensor<T> {
    pub(crate) const fn new(view: View, shape: Shape) -> Self {
        Self { view, shape, element: PhantomData }
    }

    /// Its extent along each axis.
    pub fn shape(&self) -> &[usize] {
        self.shape.extents()
    }

    /// How many elements it has.
    pub const fn len(&self) -> usize {
        self.view.part.len / size_of::<T>()
    }

    /// Whether it has no elements.
    pub const fn is_empty(&self) -> bool {
        self.view.part.len == 0
    }

    /// A view of some steps along the first axis.
    pub fn slice(&self, rows: impl RangeBounds<usize>) -> Result<Self> {
        let (len, row) = self.shape.rows();
        let start = match rows.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(&start) => start.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match rows.end_bound() {
            Bound::Included(&end) => end.saturating_add(1),
            Bound::Excluded(&end) => end,
            Bound::Unbounded => len,
        };
        if start > end || end > len {
            return Err(Error::OutOfBounds { start, end, len });
        }
        let row = row * size_of::<T>();
        Ok(self.narrow(start * row, (end - start) * row, self.shape.with_rows(end - start)))
    }

    /// A view of the same elements in another shape.
    pub fn reshape(&self, shape: impl AsRef<[usize]>) -> Result<Self> {
        let (shape, bytes) = Shape::new(shape.as_ref(), size_of::<T>())?;
        if bytes != self.view.part.len {
            return Err(Error::LengthMismatch { given: bytes / size_of::<T>(), expected: self.len() });
        }
        Ok(self.narrow(0, bytes, shape))
    }

    /// A view of the elements from `offset` on, in the given shape.
    pub fn view(&self, offset: usize, shape: impl AsRef<[usize]>) -> Result<Self> {
        let (shape, bytes) = Shape::new(shape.as_ref(), size_of::<T>())?;
        let end = offset.saturating_add(bytes / size_of::<T>());
        if end > self.len() {
            return Err(Error::OutOfBounds { start: offset, end, len: self.len() });
        }
        Ok(self.narrow(offset * size_of::<T>(), bytes, shape))
    }

    /// A view of the same bytes as elements of `U`, unconverted. It is flat unless the two are of one size.
    pub fn cast<U: Element>(&self) -> Result<Tensor<U>> {
        let Part { offset, len, .. } = self.view.part;
        aligned(len, size_of::<U>())?;
        aligned(offset, size_of::<U>().min(4))?;
        let same = size_of::<U>() == size_of::<T>();
        let shape = if same { self.shape } else { Shape::new(&[len / size_of::<U>()], size_of::<U>())?.0 };
        Ok(self.narrow(0, len, shape))
    }

    /// A view that a dispatch may write while the very same range is bound a second time.
    ///
    /// Each invocation must read an element before it writes it, and leave the others alone.
    #[must_use]
    pub fn in_place(&self) -> Self {
        let mut view: Self = self.narrow(0, self.view.part.len, self.shape);
        view.view.part.traits |= Traits::IN_PLACE;
        view
    }

    /// The same handle, for a dispatch that starts the tensor afresh: neither it nor later work reads a byte that
    /// was written before. That dispatch clears the tensor's poison, however little it writes.
    #[doc(hidden)]
    #[must_use]
    pub fn scratch(mut self) -> Self {
        self.view.part.traits |= Traits::SCRATCH;
        self
    }

    fn narrow<U: Element>(&self, offset: usize, len: usize, shape: Shape) -> Tensor<U> {
        let part = Part { element: U::TYPE, ..self.view.part.narrow(offset, len) };
        Tensor::new(View { part, ..self.view }, shape)
    }
}

impl Tensor<u8> {
    /// A view of this arena at an offset from [`plan`](crate::plan), padded to 4 bytes like a tensor of its own.
    pub fn place<T: Element>(&self, offset: usize, shape: impl AsRef<[usize]>) -> Result<Tensor<T>> {
        let (shape, bytes) = Shape::new(shape.as_ref(), size_of::<T>())?;
        let end = offset.saturating_add((bytes + 3) & !3);
        if end > self.len() {
            return Err(Error::OutOfBounds { start: offset, end, len: self.len() });
        }
        aligned(self.view.part.offset + offset, 4)?;
        let mut placed = self.narrow(offset, bytes, shape);
        placed.view.part.traits |= Traits::PADDED;
        Ok(placed)
    }

    /// The same bytes, which a dispatch takes for elements of a type that is known only at run time.
    #[doc(hidden)]
    #[must_use]
    pub const fn bound_as(mut self, element: ElementType) -> Self {
        self.view.part.element = element;
        self
    }
}

/// Checks that `value` is a multiple of `alignment`, a power of two.
pub(crate) fn aligned(value: usize, alignment: usize) -> Result<()> {
    if value & (alignment - 1) == 0 { Ok(()) } else { Err(Error::Unaligned { value, alignment }) }
}

impl<T: Element> fmt::Debug for Tensor<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Tensor<{}>{:?}", T::TYPE, self.shape())
    }
}

/// How to make a tensor, beyond its type and shape.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct TensorOptions<'a> {
    /// Its name among [`Device::live_tensors`](crate::Device::live_tensors).
    pub label: &'a str,
    /// What it may be used for. The default is everything.
    pub usage: Usage,
}

impl<'a> TensorOptions<'a> {
    /// A tensor with this label that may be used for anything.
    pub const fn labelled(label: &'a str) -> Self {
        Self { label, usage: Usage::all() }
    }

    /// Sets what it may be used for.
    #[must_use]
    pub const fn usage(self, usage: Usage) -> Self {
        Self { usage, ..self }
    }
}

impl Default for TensorOptions<'_> {
    fn default() -> Self {
        Self::labelled("")
    }
}

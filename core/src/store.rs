//! Storage whose capacity is fixed when a device is made.

use core::ops::{Deref, DerefMut};

use heapless::vec::VecView;

/// A list that never grows past its capacity, and so never allocates.
pub(crate) enum Store<T: 'static> {
    Lent(&'static mut VecView<T>),
    #[cfg(any(feature = "std", test))]
    Heap(std::vec::Vec<T>, usize),
}

impl<T> Store<T> {
    #[cfg(any(feature = "std", test))]
    pub(crate) fn with_capacity(capacity: usize) -> Self {
        Self::Heap(std::vec::Vec::with_capacity(capacity), capacity)
    }

    #[cfg_attr(feature = "std", inline)]
    pub(crate) fn capacity(&self) -> usize {
        match self {
            Self::Lent(items) => items.capacity(),
            #[cfg(any(feature = "std", test))]
            Self::Heap(_, capacity) => *capacity,
        }
    }

    /// Adds an item, or hands it back if there is no room.
    pub(crate) fn push(&mut self, item: T) -> Result<(), T> {
        match self {
            Self::Lent(items) => items.push(item),
            #[cfg(any(feature = "std", test))]
            Self::Heap(items, capacity) if items.len() == *capacity => Err(item),
            #[cfg(any(feature = "std", test))]
            Self::Heap(items, _) => {
                items.push(item);
                Ok(())
            }
        }
    }
}

impl<T> Deref for Store<T> {
    type Target = [T];

    #[cfg_attr(feature = "std", inline)]
    fn deref(&self) -> &[T] {
        match self {
            Self::Lent(items) => items,
            #[cfg(any(feature = "std", test))]
            Self::Heap(items, _) => items,
        }
    }
}

impl<T> DerefMut for Store<T> {
    #[cfg_attr(feature = "std", inline)]
    fn deref_mut(&mut self) -> &mut [T] {
        match self {
            Self::Lent(items) => items,
            #[cfg(any(feature = "std", test))]
            Self::Heap(items, _) => items,
        }
    }
}

/// Lent storage outlives the device, so what is in it must be released now.
impl<T> Drop for Store<T> {
    fn drop(&mut self) {
        match self {
            Self::Lent(items) => items.clear(),
            #[cfg(any(feature = "std", test))]
            Self::Heap(..) => {}
        }
    }
}

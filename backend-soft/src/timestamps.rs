//! Sets of timestamps.
#![allow(unsafe_code, reason = "a set's readings may lie in the pool")]

use core::cell::UnsafeCell;
use core::ptr::NonNull;

use kernlet_core::backend::ticks_to_nanos;
use kernlet_core::{Error, Result};

/// Nanoseconds, as bytes so that they need no alignment.
type Reading = UnsafeCell<[u8; 8]>;
const UNWRITTEN: u64 = u64::MAX;

/// Readings of the clock.
#[derive(Clone, Debug)]
pub struct QuerySet {
    readings: NonNull<[Reading]>,
    #[cfg(feature = "std")]
    _heap: Option<std::sync::Arc<[Reading]>>,
}

// SAFETY: every access is an unsafe call, and the device orders them.
unsafe impl Send for QuerySet {}
// SAFETY: as above.
unsafe impl Sync for QuerySet {}

impl QuerySet {
    pub(crate) const fn bytes(count: u32) -> usize {
        (count as usize).saturating_mul(size_of::<Reading>())
    }

    /// A set of `count` readings at `home`, which has room for them.
    pub(crate) const fn at(home: NonNull<u8>, count: u32) -> Self {
        Self {
            readings: NonNull::slice_from_raw_parts(home.cast(), count as usize),
            #[cfg(feature = "std")]
            _heap: None,
        }
    }

    #[cfg(feature = "std")]
    pub(crate) fn on_heap(count: u32) -> Self {
        let heap: std::sync::Arc<[_]> = (0..count).map(|_| Reading::new(UNWRITTEN.to_ne_bytes())).collect();
        Self { readings: NonNull::from_ref(&*heap), _heap: Some(heap) }
    }

    /// # Safety
    ///
    /// The set's memory is live, and no other thread uses the set.
    pub(crate) unsafe fn reset(&self) {
        for byte in 0..size_of::<Reading>() * self.readings.len() {
            // SAFETY: the caller's promise. The write is volatile only so that firmware links no `memset` for it.
            unsafe { self.readings.cast::<u8>().add(byte).write_volatile(0xff) }
        }
    }

    /// # Safety
    ///
    /// As for [`reset`](Self::reset), and `index` is in the set.
    pub(crate) unsafe fn write(&self, index: u32, nanos: u64) {
        let bytes = nanos.min(UNWRITTEN - 1).to_ne_bytes();
        // SAFETY: the caller's promise.
        unsafe { self.readings.cast().add(index as usize).write(bytes) }
    }

    /// # Safety
    ///
    /// The set's memory is live, no other thread writes it, and the range is in it.
    pub(crate) unsafe fn read(&self, first: u32, nanos: &mut [u64]) -> Result<()> {
        for (index, nanos) in (first as usize..).zip(nanos.iter_mut()) {
            // SAFETY: the caller's promise.
            *nanos = u64::from_ne_bytes(unsafe { self.readings.cast().add(index).read() });
            if *nanos == UNWRITTEN {
                return Err(Error::TimestampUnwritten(index));
            }
        }
        ticks_to_nanos(nanos, 64, 1000);
        Ok(())
    }
}

//! Memory from outside a device, and the table in which a GPU backend keeps what it has imported.
#![allow(unsafe_code, reason = "declares what such memory promises")]

use core::ops::Range;
use core::ptr::NonNull;
use std::sync::{Arc, PoisonError, RwLock};
use std::vec::Vec;

use super::Span;
use crate::Result;

/// Memory that something else fills, such as a camera.
///
/// # Safety
///
/// [`bytes`](Self::bytes) can be read up to the next multiple of 4 for as long as this lives. Nothing writes them between
/// [`Imported::acquire`](crate::Imported::acquire) and [`Imported::release`](crate::Imported::release).
#[doc(hidden)]
pub unsafe trait External: Send + Sync + 'static {
    /// Where the host has it mapped.
    fn bytes(&self) -> NonNull<[u8]>;

    /// How many bytes are mapped from its start, which may be more.
    fn mapped_len(&self) -> usize;

    /// The descriptor of the dma-buf that it is the start of, which is open for as long as this lives.
    fn dma_buf(&self) -> Option<i32>;

    /// Starts or ends the host's reading, for which its caches may need cleaning.
    fn set_host_reading(&self, is_on: bool) -> Result<()>;
}

/// How the bytes of [imported](crate::Device::import) memory reach kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Route {
    /// Kernels read them where they lie.
    InPlace,
    /// The GPU copies them to the pool, once for each `acquire`.
    DeviceCopy,
    /// The host copies them to the pool, once for each `acquire`, for this reason.
    HostCopy(&'static str),
}

impl core::fmt::Display for Route {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        match self {
            Self::InPlace => f.write_str("read in place"),
            Self::DeviceCopy => f.write_str("copied once by the GPU"),
            Self::HostCopy(why) => write!(f, "copied once by the host, since {why}"),
        }
    }
}

/// A driver's object for each imported range of addresses.
#[doc(hidden)]
pub struct Imports<T>(RwLock<Vec<(Range<usize>, T)>>);

impl<T> Default for Imports<T> {
    fn default() -> Self {
        Self(RwLock::default())
    }
}

impl<T> Imports<T> {
    /// Keeps what `make` gives and answers `route`, or else says why the host must copy.
    pub fn add(
        &self,
        memory: &Arc<dyn External>,
        route: Route,
        make: impl FnOnce() -> Result<T, &'static str>,
    ) -> Route {
        let (start, len) = (memory.bytes().addr().get(), memory.bytes().len().next_multiple_of(4));
        // It is made with the table unlocked, since that may wait for the thread that feeds the backend.
        let object = match make() {
            Ok(object) => object,
            Err(why) => return Route::HostCopy(why),
        };
        let mut table = self.0.write().unwrap_or_else(PoisonError::into_inner);
        if table.iter().any(|(other, _)| other.start < start + len && start < other.end) {
            return Route::HostCopy("the same memory is imported already");
        }
        table.push((start..start + len, object));
        route
    }

    /// Gives back the object of the memory that starts at this address.
    pub fn remove(&self, start: usize) -> Option<T> {
        let mut table = self.0.write().unwrap_or_else(PoisonError::into_inner);
        let place = table.iter().position(|(range, _)| range.start == start)?;
        Some(table.swap_remove(place).1)
    }

    /// Lends the object that holds a borrowed span, with the span's offset in it.
    pub fn find<R>(&self, span: Span, visit: impl FnOnce(&T, usize) -> R) -> Option<R> {
        let table = self.0.read().unwrap_or_else(PoisonError::into_inner);
        let (range, object) = table.iter().find(|(range, _)| range.contains(&span.offset))?;
        Some(visit(object, span.offset - range.start))
    }
}

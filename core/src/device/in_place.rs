//! The host's direct access to the pool: transfers in place, and leases.
//!
//! A tensor is *held* for as long as the host touches its bytes. Taking a hold waits for the work that it
//! conflicts with, and no such work is admitted until it ends, so the lock need not be kept.
#![allow(unsafe_code, reason = "reaches a tensor's bytes while it is held")]

use core::ops::{Deref, DerefMut};
use core::ptr::NonNull;

use super::Device;
use super::deadline::{Attempt, Deadline};
use super::state::{Hold, State};
use super::transfer::Rows;
use crate::backend::{Backend, Span};
use crate::table::Key;
use crate::tensor::{Part, Traits, aligned};
use crate::{Element, Error, Features, Result, Tensor, Usage};

const READER: Hold = Hold::Readers(1);

impl<B: Backend> Device<B> {
    /// Lends the bytes of a tensor or view to the host or to DMA, after the queued work that uses it.
    ///
    /// Other tensors can be computed on meanwhile. This one gives [`Error::Leased`] until the lease is
    /// dropped, and for ever if it is leaked. It needs [`Features::LEASES`].
    pub fn lease<T: Element>(&self, tensor: Tensor<T>) -> Result<Lease<'_, B, T>> {
        self.take_lease(&tensor, true)
    }

    /// Like [`Device::lease`], but where that would wait this starts the work and gives [`Error::WouldBlock`].
    pub fn try_lease<T: Element>(&self, tensor: Tensor<T>) -> Result<Lease<'_, B, T>> {
        self.take_lease(&tensor, false)
    }

    fn take_lease<T: Element>(&self, tensor: &Tensor<T>, blocking: bool) -> Result<Lease<'_, B, T>> {
        self.require(Features::LEASES)?;
        let part = self.part(&tensor.view)?;
        part.require(Usage::COPY_SRC | Usage::COPY_DST)?;
        #[cfg(feature = "std")]
        self.check_sentinels(part.key, blocking)?;
        self.hold(part.key, Hold::Leased, blocking)?;
        let span = part.span();
        // SAFETY: the backend offers leases, and the hold keeps commands and threads off the tensor.
        let start = unsafe { self.backend.lease(span) }.inspect_err(|_| self.let_go(part.key, None))?;
        let lease = Lease { device: self, key: part.key, span, start: start.cast() };
        aligned(start.addr().get(), align_of::<T>())?;
        Ok(lease)
    }

    pub(super) fn write_in_place(&self, part: &Part, rows: Rows<'_>, blocking: bool) -> Result<()> {
        self.hold(part.key, Hold::Writer, blocking)?;
        // SAFETY: each piece lies in the tensor, and the hold keeps commands and threads off it.
        let result = rows.pieces(0, part.span(), |to, bytes| unsafe { self.backend.write(to, bytes) });
        let whole = part.traits.contains(Traits::WHOLE);
        self.let_go(part.key, if result.is_err() { Some(true) } else { whole.then_some(false) });
        result
    }

    pub(super) fn read_in_place(&self, part: &Part, bytes: &mut [u8], blocking: bool) -> Result<()> {
        self.hold(part.key, READER, blocking)?;
        // SAFETY: the lengths were compared, and the hold keeps writers off the tensor.
        let result = if bytes.is_empty() { Ok(()) } else { unsafe { self.backend.read(part.span(), bytes) } };
        self.let_go(part.key, None);
        result
    }

    pub(super) fn hold(&self, key: Key, wanted: Hold, blocking: bool) -> Result<()> {
        self.persist(Deadline::new(blocking), |state| state.hold(key, wanted))
    }

    /// Ends a hold, and sets or clears the poison if told to.
    pub(super) fn let_go(&self, key: Key, poisoned: Option<bool>) {
        if let Ok(tensor) = self.state.lock().tensor(key) {
            tensor.hold = if let Hold::Readers(count @ 1..) = tensor.hold {
                Hold::Readers(count - 1)
            } else {
                Hold::NONE
            };
            if let Some(poisoned) = poisoned {
                tensor.set_poisoned(poisoned);
            }
        }
    }
}

impl<B: Backend> State<B> {
    #[inline(never)]
    fn hold(&mut self, key: Key, wanted: Hold) -> Result<Attempt<()>> {
        self.alive()?;
        let completed = self.queue.completed;
        let tensor = self.tensor(key)?;
        let goal = if wanted == READER { tensor.last_write } else { tensor.last_use };
        tensor.hold = match tensor.hold {
            Hold::Leased => return Err(Error::Leased),
            _ if tensor.poisoned && wanted != Hold::Writer => return Err(self.failures.poison()),
            _ if goal > completed => return Ok(Attempt::After(goal)),
            Hold::NONE => wanted,
            Hold::Readers(count) if wanted == READER && count < u16::MAX => Hold::Readers(count + 1),
            _ => return Ok(Attempt::BUSY),
        };
        Ok(Attempt::Ready(()))
    }
}

/// The elements of a tensor, lent by [`Device::lease`].
pub struct Lease<'a, B: Backend, T> {
    device: &'a Device<B>,
    key: Key,
    span: Span,
    start: NonNull<T>,
}

// SAFETY: a lease is the only way to its elements, as a `&mut [T]` is, and the device is `Sync`.
unsafe impl<B: Backend, T: Send> Send for Lease<'_, B, T> {}
// SAFETY: a shared lease gives only a `&[T]`.
unsafe impl<B: Backend, T: Sync> Sync for Lease<'_, B, T> {}

impl<B: Backend, T: Element> Deref for Lease<'_, B, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: the backend lent these aligned bytes, nothing else touches them, and any bits are a `T`.
        unsafe { core::slice::from_raw_parts(self.start.as_ptr(), self.span.len / size_of::<T>()) }
    }
}

impl<B: Backend, T: Element> DerefMut for Lease<'_, B, T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as in `deref`, and `&mut self` rules out another borrow.
        unsafe { core::slice::from_raw_parts_mut(self.start.as_ptr(), self.span.len / size_of::<T>()) }
    }
}

impl<B: Backend, T> Drop for Lease<'_, B, T> {
    fn drop(&mut self) {
        // SAFETY: this is the range that was leased.
        let result = unsafe { self.device.backend.end_lease(self.span) };
        self.device.let_go(self.key, result.is_err().then_some(true));
    }
}

//! Opens a device for each model in turn, with a guard on either side of its pool and of its scratch memory.
#![allow(unsafe_code, reason = "lends the same memory to one device after another")]

use core::ptr;

use kernlet_core::{Config, Device, Error, Result, Tables};
use kernlet_ops::int8::Model;
use kernlet_soft::{FixedPoint, NativeOnly, Options, Software};

use crate::Case;

/// Has no interpreter, so only native code can give a result.
pub type Backend = Software<NativeOnly<FixedPoint>>;

const GUARD: [u32; 8] = [0xa55a_c33c; _];

/// The words of [`Memory`] that suit any of these.
pub const fn words_for(mut cases: &[Case]) -> usize {
    let mut most = 0;
    while let [Case { model, .. }, rest @ ..] = cases {
        let bytes = model.activation_bytes() + model.scratch_bytes();
        (most, cases) = (if bytes > most { bytes } else { most }, rest);
    }
    most / 4 + 3 * GUARD.len()
}

/// Room for a pool, scratch memory and guards.
pub struct Memory<'a>(pub &'a mut [u32]);

impl Memory<'_> {
    /// Gives what `work` does, and whether the guards are intact.
    pub(crate) fn with_device<R>(
        self,
        model: &Model,
        scratch_bytes: usize,
        work: impl FnOnce(&Device<Backend>) -> Result<R>,
    ) -> Result<(R, bool)> {
        self.guarded(model, scratch_bytes, |pool, scratch| {
            let mut tables = Tables::<Backend, 2, 11, 12>::new();
            // SAFETY: only the device has them, and it is dropped before they are.
            let (pool, scratch, tables) = unsafe { (forever(pool), forever(scratch), forever(&mut tables)) };
            let backend = Software::borrowing(NativeOnly::default(), pool, scratch, Options::new());
            work(&Device::new(backend, tables, &Config::DEFAULT)?)
        })
    }

    /// The same for work on the pool and the scratch memory themselves.
    pub(crate) fn guarded<R>(
        self,
        model: &Model,
        scratch_bytes: usize,
        work: impl FnOnce(&mut [u32], &mut [u32]) -> Result<R>,
    ) -> Result<(R, bool)> {
        self.0.fill(GUARD[0]);
        let mut rest = self.0;
        let mut take = |words| rest.split_off_mut(..words).ok_or(Error::Unavailable("too little memory"));
        let (before, pool) = (take(GUARD.len())?, take(model.activation_bytes() / 4)?);
        let (between, scratch, after) = (take(GUARD.len())?, take(scratch_bytes / 4)?, take(GUARD.len())?);
        let result = work(pool, scratch)?;
        Ok((result, [before, between, after].iter().all(|guard| **guard == GUARD)))
    }
}

/// # Safety
///
/// The result is used only while `value` is borrowed.
unsafe fn forever<T: ?Sized>(value: &mut T) -> &'static mut T {
    // SAFETY: the caller's promise.
    unsafe { &mut *ptr::from_mut(value) }
}

//! The table of all objects. A handle is a key in it, so no handle can dangle.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::Result;
use kernlet_owned::{Bundle, Device, Kernel, Program, Tensor};

use crate::pointers::slice_mut;
use crate::status::{Status, call};

/// A device, a tensor, a kernel, a bundle or a program.
pub type Handle = u64;

#[derive(Clone)]
pub(crate) enum Object {
    Device(Device),
    Tensor(Tensor),
    Kernel(Kernel),
    Bundle(Arc<Bundle>),
    Program(Arc<Program>),
}

/// A handle, and what it should have been.
#[derive(Debug)]
pub(crate) struct BadHandle(pub Handle, pub &'static str);

impl fmt::Display for BadHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "handle {} is not that of a live {}", self.0, self.1)
    }
}

impl std::error::Error for BadHandle {}

/// The objects, and the last handle that was given.
fn table() -> MutexGuard<'static, (BTreeMap<Handle, Object>, Handle)> {
    static TABLE: Mutex<(BTreeMap<Handle, Object>, Handle)> = Mutex::new((BTreeMap::new(), 0));
    TABLE.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) fn object(handle: Handle) -> Option<Object> {
    table().0.get(&handle).cloned()
}

macro_rules! getters {
    ($($name:ident: $variant:ident($type:ty);)*) => {$(
        pub(crate) fn $name(handle: Handle) -> Result<$type> {
            let Some(Object::$variant(object)) = object(handle) else {
                return Err(BadHandle(handle, stringify!($name)).into());
            };
            Ok(object)
        }
    )*};
}

getters! {
    device: Device(Device);
    tensor: Tensor(Tensor);
    program: Program(Arc<Program>);
}

/// Runs the body of a call that makes an object, and writes its handle.
///
/// # Safety
///
/// `result` is null or valid.
pub(crate) unsafe fn make(result: *mut Handle, body: impl FnOnce() -> Result<Object>) -> Status {
    call(|| {
        // SAFETY: the caller's promise.
        let (result, object) = (unsafe { slice_mut(result, 1, "the result") }?, body()?);
        let (objects, last) = &mut *table();
        *last += 1;
        objects.insert(*last, object);
        result[0] = *last;
        Ok(())
    })
}

/// Frees an object of any kind. Work that is queued, and other objects that use it, are not disturbed.
#[unsafe(no_mangle)]
pub extern "C" fn kernlet_free(object: Handle) -> Status {
    call(|| {
        // Dropping may wait for a device, so the table is unlocked first.
        let removed = table().0.remove(&object);
        Ok(removed.map(drop).ok_or(BadHandle(object, "object"))?)
    })
}

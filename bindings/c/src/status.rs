//! Turns errors and panics into a status and a message.

use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};

use anyhow::{Error, Result};
use kernlet::{DeviceError, compiler, graph, onnx, ops, tflite};

use crate::handles::BadHandle;

/// How a call ended. Later releases may add failures.
#[repr(C)]
pub enum Status {
    /// It worked.
    KERNLET_OK = 0,
    /// A handle is null, has been freed, is of another kind, or belongs to another device.
    KERNLET_BAD_HANDLE = 1,
    /// Another argument is wrong, or the call comes at the wrong time.
    KERNLET_BAD_ARGUMENT = 2,
    /// A kernel, a model or a file cannot be used.
    KERNLET_BAD_SOURCE = 3,
    /// The pool or one of the device's tables is full.
    KERNLET_OUT_OF_MEMORY = 4,
    /// There is no such device, or it lacks a feature.
    KERNLET_UNAVAILABLE = 5,
    /// Queued work failed, or took too long.
    KERNLET_WORK_FAILED = 6,
    /// The device is lost. Free all that belongs to it, and open it again.
    KERNLET_DEVICE_LOST = 7,
    /// Kernlet has a bug.
    KERNLET_PANIC = 8,
}

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

/// The message of this thread's last call that failed, or "". It lasts until another of its calls fails.
#[unsafe(no_mangle)]
pub extern "C" fn kernlet_last_error() -> *const c_char {
    LAST_ERROR.try_with(|message| message.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

/// Runs the body of a call.
pub(crate) fn call(body: impl FnOnce() -> Result<()>) -> Status {
    let (status, message) = match catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(())) => return Status::KERNLET_OK,
        Ok(Err(error)) => (status(&error), format!("{error:#}")),
        Err(panic) => {
            let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
            (Status::KERNLET_PANIC, format!("Kernlet panicked: {}", text.unwrap_or_default()))
        }
    };
    // A thread that is ending has lost its message.
    _ = LAST_ERROR
        .try_with(|last| last.replace(CString::new(message.replace('\0', " ")).unwrap_or_default()));
    status
}

fn status(error: &Error) -> Status {
    use DeviceError::*;
    let device = match error.downcast_ref() {
        Some(kernlet::Error::Device(error)) => Some(error),
        Some(kernlet::Error::NoDevice(_)) => return Status::KERNLET_UNAVAILABLE,
        Some(kernlet::Error::Compile(_)) => return Status::KERNLET_BAD_SOURCE,
        _ => error.downcast_ref(),
    };
    let is_source = error.is::<std::io::Error>()
        || error.is::<compiler::Error>()
        || error.is::<graph::Error>()
        || error.is::<onnx::Error>()
        || error.is::<tflite::Error>()
        || error.is::<ops::program::ProgramError>();
    match device {
        Some(StaleHandle(_) | ForeignHandle(_)) => Status::KERNLET_BAD_HANDLE,
        Some(Package(_)) => Status::KERNLET_BAD_SOURCE,
        Some(Full { .. } | OutOfMemory { .. }) => Status::KERNLET_OUT_OF_MEMORY,
        Some(Unavailable(_) | MissingFeature(_) | KernelOverLimit { .. } | SpirvVersion { .. }) => {
            Status::KERNLET_UNAVAILABLE
        }
        Some(Timeout | Cancelled | Poisoned | Driver { .. } | StepBudget { .. } | LoopBound { .. })
        | Some(DivergentBarrier { .. } | KernelPanic { .. }) => Status::KERNLET_WORK_FAILED,
        Some(DeviceLost) => Status::KERNLET_DEVICE_LOST,
        None if error.is::<BadHandle>() => Status::KERNLET_BAD_HANDLE,
        None if is_source => Status::KERNLET_BAD_SOURCE,
        _ => Status::KERNLET_BAD_ARGUMENT,
    }
}

// The other tests are in C and C++, where no call is known to panic.
#[cfg(test)]
#[test]
fn a_panic_becomes_a_status_and_a_message() {
    let last = || LAST_ERROR.with_borrow(|message| message.to_str().unwrap().to_owned());
    assert!(matches!(call(|| panic!("plain")), Status::KERNLET_PANIC));
    assert_eq!(last(), "Kernlet panicked: plain");
    assert!(matches!(call(|| std::panic::panic_any(String::from("a\0b"))), Status::KERNLET_PANIC));
    assert_eq!(last(), "Kernlet panicked: a b");
}

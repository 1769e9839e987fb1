//! What a layer needs: which of this thread's calls must fail, and a ledger of the driver's objects.

use std::cell::RefCell;
use std::collections::BTreeMap;

/// How a call fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fault {
    /// It runs out of memory.
    OutOfMemory,
    /// So do the calls after it, up to [`EXHAUSTED_CALLS`] in all.
    Exhausted,
    /// The device is lost, and every call says so from then on.
    Lost,
    /// The GPU is reset. No more work runs, though no call reports an error and every fence signals.
    Reset,
}

pub(crate) const EVERY_FAULT: &[Fault] = &[Fault::OutOfMemory, Fault::Exhausted, Fault::Lost, Fault::Reset];
const EXHAUSTED_CALLS: usize = 12;

#[derive(Default)]
struct Driver {
    /// The number of the first call to fail.
    plan: Option<(usize, Fault)>,
    calls: Vec<&'static str>,
    live: BTreeMap<&'static str, isize>,
    /// The dispatches that will run before one is killed.
    spared: Option<usize>,
}

thread_local!(static DRIVER: RefCell<Driver> = RefCell::default());

pub(crate) fn start(plan: Option<(usize, Fault)>) {
    DRIVER.set(Driver { plan, ..Driver::default() });
}

/// No more calls fail.
pub(crate) fn heal() {
    DRIVER.with_borrow_mut(|driver| driver.plan = None);
}

/// Notes a call that can fail, and says how it does.
pub(crate) fn strike(call: &'static str) -> Option<Fault> {
    DRIVER.with_borrow_mut(|driver| {
        driver.calls.push(call);
        let (first, fault) = driver.plan?;
        let since = (driver.calls.len() - 1).checked_sub(first)?;
        match fault {
            Fault::OutOfMemory => since == 0,
            Fault::Exhausted => since < EXHAUSTED_CALLS,
            Fault::Lost | Fault::Reset => true,
        }
        .then_some(fault)
    })
}

/// The dispatch of this number will not run, counting from now.
pub(crate) fn kill_dispatch(number: usize) {
    DRIVER.with_borrow_mut(|driver| driver.spared = Some(number));
}

pub(crate) fn has_killed() -> bool {
    DRIVER.with_borrow(|driver| driver.spared.is_none())
}

/// Runs a dispatch, unless it is the one to be killed.
pub(crate) fn dispatch(pass: impl FnOnce()) {
    let spared = DRIVER.with_borrow_mut(|driver| {
        let next = driver.spared.and_then(|spared| spared.checked_sub(1));
        std::mem::replace(&mut driver.spared, next)
    });
    if spared != Some(0) {
        pass();
    }
}

/// The planned fault, once it has happened.
pub(crate) fn struck() -> Option<Fault> {
    DRIVER.with_borrow(|driver| driver.plan.filter(|plan| plan.0 < driver.calls.len()).map(|plan| plan.1))
}

#[allow(dead_code, reason = "only GLES has two interfaces that can report a loss")]
pub(crate) fn first_failed() -> Option<&'static str> {
    DRIVER.with_borrow(|driver| driver.calls.get(driver.plan?.0).copied())
}

pub(crate) fn has_struck() -> bool {
    struck().is_some()
}

pub(crate) fn is_lost() -> bool {
    matches!(struck(), Some(Fault::Lost | Fault::Reset))
}

pub(crate) fn calls() -> Vec<&'static str> {
    DRIVER.with_borrow(|driver| driver.calls.clone())
}

/// Notes that objects of a kind were made, or with a negative `change` that they were destroyed.
pub(crate) fn count(kind: &'static str, change: isize) {
    DRIVER.with_borrow_mut(|driver| *driver.live.entry(kind).or_default() += change);
}

/// How many objects of each kind there are. One that was destroyed twice shows as a negative number.
pub(crate) fn live() -> Vec<(&'static str, isize)> {
    DRIVER.with_borrow(|driver| driver.live.clone()).into_iter().filter(|kind| kind.1 != 0).collect()
}

/// Declares `fn $table(name, address)`, which gives the address of a wrapper for each function that is listed.
///
/// A wrapper's body can use `$name`, `$real`, which is the driver's function, and `$pass`, which calls that
/// with the arguments as they came. The whole of it is in an `unsafe` block.
macro_rules! wrappers {
    ($table:ident, $name:ident, $real:ident, $pass:ident;
     $($($call:ident)|+: fn $signature:tt $(-> $result:ty)? = $body:expr;)*) => {
        pub(super) fn $table(name: &str, address: *const std::ffi::c_void) -> Option<*const std::ffi::c_void> {
            $(let wrap = wrappers!(@each $name, $real, $pass, [$($call)+], $signature, ($($result)?), $body);
            if let Some(wrapper) = wrap(name, address) {
                return Some(wrapper);
            })*
            None
        }
    };
    (@each $name:ident, $real:ident, $pass:ident, [$($call:ident)+], $signature:tt, $result:tt, $body:expr) => {
        |name: &str, address| match name {
            $(stringify!($call) => Some(wrappers!(@one $name, $real, $pass, $call, $signature, $result, $body, address)),)+
            _ => None,
        }
    };
    (@one $name:ident, $real:ident, $pass:ident, $call:ident, ($($arg:ident: $type:ty),*), ($($result:ty)?),
     $body:expr, $address:ident) => {{
        use std::ffi::c_void;
        use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

        static REAL: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());
        #[allow(unused_variables, reason = "a body takes what it needs")]
        unsafe extern "system" fn wrapper($($arg: $type),*) $(-> $result)? {
            // SAFETY: the table gives each function's type, and a body keeps to the call's contract.
            unsafe {
                let $real: unsafe extern "system" fn($($type),*) $(-> $result)? =
                    std::mem::transmute_copy(&REAL.load(Relaxed));
                let ($name, $pass) = (stringify!($call), || $real($($arg),*));
                $body
            }
        }
        let address: *const c_void = $address;
        REAL.store(address.cast_mut(), Relaxed);
        wrapper as *const c_void
    }};
}
pub(crate) use wrappers;

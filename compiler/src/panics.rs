//! Keeps a panic inside the compiler from reaching its caller, or its caller's terminal.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

thread_local! {
    static IS_CATCHING: Cell<bool> = const { Cell::new(false) };
}

/// Runs `work`, and gives the message if it panics. What it was changing must not be used after that.
pub(crate) fn catch<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    // The hook prints a panic's text, and there is one for the whole process. Other panics still reach it.
    static WRAP_HOOK: Once = Once::new();
    WRAP_HOOK.call_once(|| {
        let hook = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            // A program that aborts on a panic gets no error, so it needs the text.
            if !IS_CATCHING.get() || cfg!(panic = "abort") {
                hook(info);
            }
        }));
    });
    let was_catching = IS_CATCHING.replace(true);
    let result = panic::catch_unwind(AssertUnwindSafe(work));
    IS_CATCHING.set(was_catching);
    result.map_err(|panic| {
        let text =
            panic.downcast_ref::<String>().map(|text| &**text).or(panic.downcast_ref::<&str>().copied());
        text.unwrap_or("it gave no reason").into()
    })
}

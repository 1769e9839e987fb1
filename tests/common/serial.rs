//! Lets one test at a time use Vulkan's validation layer.
//!
//! The layer keeps its instances and devices in a table with no lock, so it can crash if one is made or destroyed
//! while another thread calls it.

use std::cell::RefCell;
use std::sync::{Mutex, MutexGuard, PoisonError};

static TURN: Mutex<()> = Mutex::new(());
thread_local!(static HELD: RefCell<Option<MutexGuard<'static, ()>>> = const { RefCell::new(None) });

/// Waits for the turn, which this thread keeps until it or its [`scope`] ends. Each test has a thread of its own.
pub(crate) fn take() {
    HELD.with_borrow_mut(|held| {
        held.get_or_insert_with(|| TURN.lock().unwrap_or_else(PoisonError::into_inner));
    });
}

/// Runs `work`, which drops every device that it opens, and gives the turn back if `work` took it.
#[allow(dead_code, reason = "only tests that visit every backend need it")]
pub(crate) fn scope(work: impl FnOnce()) {
    let was_held = HELD.with_borrow(Option::is_some);
    work();
    if !was_held {
        HELD.set(None);
    }
}

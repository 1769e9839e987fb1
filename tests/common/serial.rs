//! Lets one test at a time use Vulkan's validation layer.
//!
//! The layer keeps its instances and devices in a table with no lock, so it can crash if one is made or destroyed
//! while another thread calls it.

use std::cell::OnceCell;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Waits for the turn, which this thread keeps until it ends. Each test has a thread of its own.
pub(crate) fn take() {
    static TURN: Mutex<()> = Mutex::new(());
    thread_local!(static HELD: OnceCell<MutexGuard<'static, ()>> = const { OnceCell::new() });
    HELD.with(|held| _ = held.get_or_init(|| TURN.lock().unwrap_or_else(PoisonError::into_inner)));
}

//! Reports the tensors that a piece of a test has made and not freed.

use crate::backend::Backend;
use crate::{AnyBackend, LiveTensor};

/// Panics when it is dropped, if tensors that were made since it was are still alive. Their labels name them.
///
/// It says nothing while the thread is already panicking.
#[must_use = "it looks for leaks when it is dropped"]
pub struct LeakGuard<'a, B: Backend = AnyBackend> {
    device: &'a kernlet_core::Device<B>,
    /// None once it is dismissed.
    before: Option<Vec<LiveTensor>>,
}

impl<'a, B: Backend> LeakGuard<'a, B> {
    /// Starts to watch a device.
    pub fn new(device: &'a kernlet_core::Device<B>) -> Self {
        Self { device, before: Some(device.live_tensors().collect()) }
    }

    /// The tensors that it would report now. They are told apart by label and size.
    pub fn leaks(&self) -> Vec<LiveTensor> {
        let mut before = self.before.clone().unwrap_or_default();
        let is_new = |tensor: &LiveTensor| {
            let same = before.iter().position(|old| (old.label, old.bytes) == (tensor.label, tensor.bytes));
            same.map(|place| before.swap_remove(place)).is_none()
        };
        self.device.live_tensors().filter(is_new).collect()
    }

    /// Ends the watch without a report.
    pub fn dismiss(mut self) {
        self.before = None;
    }
}

impl<B: Backend> Drop for LeakGuard<'_, B> {
    fn drop(&mut self) {
        if self.before.is_none() || std::thread::panicking() {
            return;
        }
        let line = |LiveTensor { label, bytes, .. }: &LiveTensor| match label.to_string() {
            label if label.is_empty() => format!("\n  one with no label, of {bytes} bytes"),
            label => format!("\n  `{label}`, of {bytes} bytes"),
        };
        let list: String = self.leaks().iter().map(line).collect();
        assert!(list.is_empty(), "tensors are still alive:{list}");
    }
}

impl<B: Backend> std::fmt::Debug for LeakGuard<'_, B> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("LeakGuard").field("leaks", &self.leaks()).finish()
    }
}

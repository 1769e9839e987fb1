//! How a kernel on a GPU says that its loop bound has cut a loop.

use crate::package::{BindingKind, Interface};
use crate::{Error, Label, Limit, Limits, MAX_BINDINGS, Result};

const NAME_WORDS: usize = 8;

/// The storage buffer that a form with [`Features::LOOP_BOUND`](crate::Features::LOOP_BOUND) takes after the
/// buffers of its interface. It starts as zeros. A cut leaves the bound, the loop's line and the kernel's name.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, Default)]
pub struct LoopReport(pub [u32; 2 + NAME_WORDS]);

impl LoopReport {
    /// Its size.
    pub const BYTES: usize = size_of::<Self>();

    /// The words in which a kernel writes its name.
    pub fn name_words(name: &str) -> [u32; NAME_WORDS] {
        let byte = |n| name.as_bytes().get(n).copied().unwrap_or(0);
        core::array::from_fn(|word| u32::from_le_bytes([0, 1, 2, 3].map(|n| byte(4 * word + n))))
    }

    /// Fails if a loop was cut.
    pub fn judge(self) -> Result<()> {
        let [iterations, line, name @ ..] = self.0;
        let kernel = Label::from_bytes(name.map(u32::to_le_bytes).as_flattened());
        if iterations == 0 { Ok(()) } else { Err(Error::LoopBound { kernel, iterations, line }) }
    }

    /// Checks that a kernel leaves a binding for the report.
    pub(crate) fn check_room(limits: &Limits, interface: &Interface<'_>) -> Result<()> {
        let storage = interface.bindings().filter(|binding| binding.kind == BindingKind::Storage).count();
        Limit::StorageBindings.check(interface.label(), storage as u32 + 1, limits.storage_bindings)?;
        Limit::Bindings.check(interface.label(), interface.bindings().len() as u32 + 1, MAX_BINDINGS as u32)
    }
}

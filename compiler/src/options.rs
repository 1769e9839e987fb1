//! What a caller can choose about a compilation.

use std::collections::{BTreeMap, BTreeSet};

use kernlet_core::package::FormKind;
use kernlet_core::{Board, Features, Limits};

use crate::{Native, Value};

/// How to compile a kernel. Equal options give equal packages, so they can key a cache.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[must_use]
pub struct Options {
    pub(crate) entry: Option<String>,
    pub(crate) values: BTreeMap<String, Value>,
    pub(crate) constants: BTreeMap<String, Value>,
    pub(crate) aliases: BTreeMap<String, String>,
    pub(crate) forms: Option<BTreeSet<FormKind>>,
    pub(crate) fraction_bits: Option<u8>,
    pub(crate) board: Option<Board>,
    pub(crate) debug: bool,
    pub(crate) native: Option<Native>,
    pub(crate) step_budget: bool,
    pub(crate) loop_bound: Option<u32>,
    /// The printed Rust starts with the kernel's typed arguments.
    pub(crate) typed_bindings: bool,
    /// The target has no operating system, so by default it gets no form for a GPU.
    pub(crate) without_gpu: bool,
    /// The target is one device, which has packed dot products, so they are not expanded.
    pub(crate) has_dot_product: bool,
}

impl Options {
    /// The module's only compute entry point, in every form that it allows.
    pub fn new() -> Self {
        Self::default()
    }

    /// Picks an entry point, which a module with several needs.
    pub fn entry(mut self, name: impl Into<String>) -> Self {
        self.entry = Some(name.into());
        self
    }

    /// Sets a WGSL `override` or a SPIR-V specialisation constant, by name or by id.
    ///
    /// A key that the module lacks, or a value that does not fit, is an error when it is compiled.
    pub fn set(mut self, key: impl ToString, value: impl Into<Value>) -> Self {
        self.values.insert(key.to_string(), value.into());
        self
    }

    /// Defines a WGSL `const`, as a number or as the text of an expression.
    ///
    /// If the source declares that constant, this replaces its value. Line numbers do not move.
    pub fn define(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.constants.insert(name.into(), value.into());
        self
    }

    /// Defines a WGSL type `alias`, in the same way as [`define`](Self::define). `f16` is enabled if it is named.
    pub fn define_type(mut self, name: impl Into<String>, ty: impl Into<String>) -> Self {
        self.aliases.insert(name.into(), ty.into());
        self
    }

    /// Asks for exactly these forms: one that cannot be made is an error.
    ///
    /// Without this, the package holds every form that can be made, and it is an error only if none can.
    pub fn forms(mut self, kinds: &[FormKind]) -> Self {
        self.forms = Some(kinds.iter().copied().collect());
        self
    }

    /// Sets the fraction bits of the fixed-point form, 8 to 24. The default is 16.
    pub fn fraction_bits(mut self, bits: u8) -> Self {
        self.fraction_bits = Some(bits);
        self
    }

    /// Refuses a kernel that is over this board's limits, or uses a feature that it lacks.
    pub fn board(mut self, board: Board) -> Self {
        self.board = Some(board);
        self
    }

    /// Asks for the one form that a device runs, within that device's limits and features.
    ///
    /// `board` names the profile that the device is held to. A profile stands for all of a board's drivers, so
    /// only a device without one takes what its form emulates.
    #[doc(hidden)]
    pub fn device(
        self,
        form: FormKind,
        limits: Limits,
        features: Features,
        board: Option<&'static str>,
    ) -> Self {
        let mut target = Board::PORTABLE;
        (target.name, target.limits, target.features) = (board.unwrap_or("the device"), limits, features);
        if form == FormKind::Glsl && board.is_none() {
            target.features |= crate::glsl::EMULATED;
        }
        Self {
            has_dot_product: features.contains(Features::DOT_PRODUCT),
            ..self.forms(&[form]).board(target)
        }
    }

    /// For a target with no operating system, as a build script's [`Kernels`](crate::build::Kernels) finds out.
    #[doc(hidden)]
    pub fn without_gpu(mut self, on: bool) -> Self {
        self.without_gpu = on;
        self
    }

    /// Puts source lines and names in the package, for the checker and the debugger. The default is off.
    pub fn debug(mut self, on: bool) -> Self {
        self.debug = on;
        self
    }

    /// Also prints the kernel as Rust, for a build script to link in. See [`Compiled::rust`](crate::Compiled::rust).
    pub fn native(mut self, arithmetic: Native) -> Self {
        self.native = Some(arithmetic);
        self
    }

    /// Makes native code count its loops against the device's `max_steps`. The default is off, and then a
    /// workgroup that never ends cannot be stopped.
    pub fn step_budget(mut self, on: bool) -> Self {
        self.step_budget = on;
        self
    }

    /// On a GPU, ends any loop that would go back to its start more than `iterations` times in a row, and fails
    /// the dispatch with [`Error::LoopBound`](kernlet_core::Error::LoopBound).
    ///
    /// By default there is no bound, and a loop that never ends can hang the GPU. The software backend ignores
    /// this: it has `max_steps`.
    pub fn loop_bound(mut self, iterations: u32) -> Self {
        self.loop_bound = Some(iterations);
        self
    }

    /// The fraction bits of the fixed-point form.
    pub(crate) fn fraction_bits_or_default(&self) -> u8 {
        self.fraction_bits.unwrap_or(16)
    }
}

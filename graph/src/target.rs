//! What a graph is compiled for.

use kernlet_compiler::{Compiled, FormKind, Options};
use kernlet_core::backend::Backend;
use kernlet_core::{Board, Device, Limits};

/// The device, or the kind of board, that a program is for.
#[derive(Clone, Debug)]
pub struct Target {
    options: Options,
    /// Whether it is one device, which has one form of kernel.
    form: Option<FormKind>,
    /// What the start of each tensor is a multiple of, in bytes.
    pub(crate) alignment: usize,
}

impl Target {
    /// This device, and others like it. The kernels have only the form that it runs.
    pub fn device(device: &Device<impl Backend>) -> Self {
        let (form, limits) = (device.backend().capabilities().form, device.limits());
        let options = Options::new().device(form, *limits, device.features(), None);
        let options = device.fraction_bits().into_iter().fold(options, Options::fraction_bits);
        Self { options, form: Some(form), alignment: alignment(limits) }
    }

    /// Any backend of this board. The kernels have every form, and are held to the board's limits.
    pub fn board(board: Board) -> Self {
        Self { options: Options::new().board(board), form: None, alignment: alignment(&board.limits) }
    }

    /// Compiles a step's kernel. One that handles floats gets no form for fixed point, which would misread them.
    pub(crate) fn compile(&self, wgsl: &str, has_floats: bool) -> Result<Compiled, String> {
        let compile =
            |options: &Options| kernlet_compiler::compile(wgsl, options).map_err(|error| error.to_string());
        match self.form {
            Some(FormKind::FixedBytecode) if has_floats => {
                Err("it computes in floats, and a graph runs on a fixed-point device only in integers".into())
            }
            None if has_floats => {
                let all = compile(&self.options)?;
                let is_kept = |&kind: &FormKind| kind != FormKind::FixedBytecode && all.form(kind).is_ok();
                let forms: Vec<FormKind> = FormKind::ALL.iter().copied().filter(is_kept).collect();
                compile(&self.options.clone().forms(&forms))
            }
            _ => compile(&self.options),
        }
    }
}

/// An `I64` must start at a multiple of its size.
fn alignment(limits: &Limits) -> usize {
    (limits.storage_alignment as usize).max(size_of::<i64>())
}

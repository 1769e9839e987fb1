//! What a graph is compiled for.

use kernlet_compiler::{FormKind, Options};
use kernlet_core::backend::{Backend, Capabilities};
use kernlet_core::package::PackageWriter;
use kernlet_core::{Board, Device, Features, Limits};

use crate::formula::Formula;
use crate::gpu::Gpu;
use crate::wgsl::Printed;
use crate::{Graph, fixed_point, host};

/// The format of a board's fixed-point kernels, unless another is asked for.
const FRACTION_BITS: u8 = 16;

/// A device with less scratch memory than this stands for a microcontroller, and runs kernels as that would.
const LEAST_NATIVE_SCRATCH: usize = 1 << 20;
/// What the software backend has by default.
const USUAL_SCRATCH: usize = 8 << 20;
/// Native steps load whole cache lines at once.
const CACHE_LINE: usize = 64;

/// The device, or the kind of board, that a program is for.
#[derive(Clone, Debug)]
pub struct Target {
    options: Options,
    /// Whether it is one device, which has one form of kernel.
    form: Option<FormKind>,
    /// The format of the kernels' fixed-point form, if they have one.
    fraction_bits: Option<u8>,
    /// Whether a board's kernels may not go without that form.
    needs_fixed_point: bool,
    /// What the start of each tensor is a multiple of, in bytes.
    pub(crate) alignment: usize,
    /// If its steps are native ones for a host's processor, the scratch memory that they may use.
    pub(crate) native_scratch: Option<usize>,
    /// If its kernels are tuned for a GPU, what kind that is.
    pub(crate) gpu: Option<Gpu>,
    /// Whether it is a board that runs Linux, whose processor gets a version of its own.
    has_host: bool,
    /// The most that one binding may have. It is a multiple of the alignment.
    pub(crate) binding_bytes: usize,
    /// The storage bindings that a kernel may have.
    pub(crate) bindings: usize,
}

impl Target {
    /// This device, and others like it. The kernels have only the form that it runs.
    pub fn device(device: &Device<impl Backend>) -> Self {
        let (Capabilities { form, native, .. }, limits) = (device.backend().capabilities(), device.limits());
        let options = Options::new().device(form, *limits, device.features(), None);
        let options = device.fraction_bits().into_iter().fold(options, Options::fraction_bits);
        let gpu =
            matches!(form, FormKind::Spirv | FormKind::Glsl).then(|| Gpu::new(limits, device.features()));
        Self {
            gpu,
            options,
            form: Some(form),
            fraction_bits: device.fraction_bits(),
            needs_fixed_point: false,
            alignment: alignment(limits, gpu),
            native_scratch: Some(limits.scratch as usize)
                .filter(|&bytes| native && bytes >= LEAST_NATIVE_SCRATCH),
            has_host: false,
            binding_bytes: binding_bytes(limits, gpu),
            bindings: limits.storage_bindings as usize,
        }
    }

    /// Any backend of this board. The kernels have every form, and are held to the board's limits.
    ///
    /// For a board with a GPU the program also holds native steps for its processor, with their own copy of the weights.
    pub fn board(board: Board) -> Self {
        let has_host = board.limits.scratch == Limits::PORTABLE.scratch;
        // Its kernels must run on each of its drivers.
        let gpu = has_host.then(|| Gpu::new(&board.limits, board.features & Features::DOT_PRODUCT));
        Self {
            gpu,
            options: Options::new().board(board),
            form: None,
            fraction_bits: Some(FRACTION_BITS),
            needs_fixed_point: false,
            alignment: alignment(&board.limits, gpu),
            native_scratch: None,
            has_host,
            binding_bytes: binding_bytes(&board.limits, gpu),
            bindings: board.limits.storage_bindings as usize,
        }
    }

    /// Gives a board's fixed-point kernels this many fraction bits: 8 to 24. A node that cannot work in that format is
    /// then an error. A device keeps its own arithmetic.
    #[must_use]
    pub fn fraction_bits(mut self, bits: u8) -> Self {
        if self.form.is_none() {
            self.options = self.options.fraction_bits(bits);
            (self.fraction_bits, self.needs_fixed_point) = (Some(bits), true);
        }
        self
    }

    /// Only the `fixed` backend, with this many fraction bits. A board's program is then smaller.
    #[must_use]
    pub fn fixed_point(mut self, fraction_bits: u8) -> Self {
        self.options = self.options.forms(&[FormKind::FixedBytecode]).fraction_bits(fraction_bits);
        (self.form, self.fraction_bits) = (Some(FormKind::FixedBytecode), Some(fraction_bits));
        Self { has_host: false, gpu: None, ..self }
    }

    /// The same, as it applies to one graph. Native steps compute floats as floats, which fixed point does not.
    pub(crate) fn for_graph(&self, graph: &Graph) -> Self {
        match self.native_scratch {
            Some(_) if self.fraction_bits.is_none() || !host::has_floats(graph) => {
                Self { alignment: self.alignment.max(CACHE_LINE), ..self.clone() }
            }
            _ => self.without_native_steps(),
        }
    }

    pub(crate) fn without_native_steps(&self) -> Self {
        Self { native_scratch: None, ..self.clone() }
    }

    /// The processor of a board that has a GPU.
    pub(crate) fn host(&self) -> Option<Self> {
        self.has_host.then(|| Self {
            options: self.options.clone().forms(&[FormKind::Bytecode]),
            form: Some(FormKind::Bytecode),
            fraction_bits: None,
            needs_fixed_point: false,
            alignment: self.alignment,
            binding_bytes: self.binding_bytes,
            bindings: self.bindings,
            native_scratch: Some(USUAL_SCRATCH),
            gpu: None,
            has_host: false,
        })
    }

    /// Whether every kernel must have a fixed-point form.
    pub(crate) fn is_fixed_point(&self) -> bool {
        self.needs_fixed_point || self.form == Some(FormKind::FixedBytecode)
    }

    /// Whether a map may write over an operand that it reads at the same place. A native step may not.
    pub(crate) fn overwrites_operands(&self) -> bool {
        self.native_scratch.is_none()
    }

    /// Prints a map's kernel, and says what its fixed-point form is made from.
    pub(crate) fn print(
        &self,
        formula: &Formula,
        print: impl Fn(&Formula) -> Printed,
    ) -> Result<(Printed, FixedForm), String> {
        let adapted = self.fraction_bits.map_or(Ok(None), |bits| fixed_point::adapt(formula, bits));
        Ok(match adapted {
            _ if self.form.is_some() => (print(adapted?.as_ref().unwrap_or(formula)), FixedForm::Same),
            Ok(None) => (print(formula), FixedForm::Same),
            Ok(Some(adapted)) => match (print(formula), print(&adapted)) {
                (floats, fixed) if floats.inputs == fixed.inputs => (floats, FixedForm::Own(fixed.wgsl)),
                (floats, _) => (floats, FixedForm::Absent),
            },
            Err(why) if self.needs_fixed_point => return Err(why),
            Err(_) => (print(formula), FixedForm::Absent),
        })
    }

    /// Compiles a step's kernel to a package.
    pub(crate) fn compile(&self, wgsl: &str, fixed: &FixedForm) -> Result<Vec<u8>, String> {
        let compile = |wgsl: &str, options: &Options| {
            kernlet_compiler::compile(wgsl, options).map_err(|error| error.to_string())
        };
        let all = compile(wgsl, &self.options)?;
        let own = match fixed {
            FixedForm::Same => return Ok(all.bytes().into()),
            FixedForm::Own(wgsl) => {
                compile(wgsl, &self.options.clone().forms(&[FormKind::FixedBytecode])).ok()
            }
            FixedForm::Absent => None,
        };
        let interface = all.package().interface();
        let own = own.filter(|own| own.package().interface().bytes() == interface.bytes());
        let declarations: Vec<_> = interface.declarations().collect();
        let (size, memory) = (interface.workgroup_size(), interface.workgroup_memory());
        let mut writer = PackageWriter::new(interface.name(), size, memory, &declarations);
        for &kind in FormKind::ALL {
            let source = if kind == FormKind::FixedBytecode { own.as_ref() } else { Some(&all) };
            if let Some(form) = source.and_then(|source| source.package().form(kind)) {
                writer.form(form);
            }
        }
        Ok(writer.finish())
    }
}

/// What a kernel's fixed-point form is made from, where it has other forms too.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum FixedForm {
    /// The source of the others.
    Same,
    /// This source, which takes the same arguments.
    Own(String),
    /// It cannot work in fixed point.
    Absent,
}

/// An `I64` must start at a multiple of its size, and a GPU loads four words at once.
fn alignment(limits: &Limits, gpu: Option<Gpu>) -> usize {
    (limits.storage_alignment as usize).max(if gpu.is_some() { 16 } else { size_of::<i64>() })
}

fn binding_bytes(limits: &Limits, gpu: Option<Gpu>) -> usize {
    limits.storage_range as usize / alignment(limits, gpu) * alignment(limits, gpu)
}

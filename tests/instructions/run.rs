//! Runs the forms of one kernel on every backend present, and compares what they write.
#![allow(unsafe_code, reason = "SPIR-V from outside the compiler reaches a GPU only through an unsafe call")]

use kernlet::compiler::Options;
use kernlet::package::FormKind;
use kernlet::{AsArg, BackendKind, Device, Element, ElementType, Features, Grid, Kernel, Tensor, f16};
use rspirv::spirv::Op;

use crate::common::{Target, serial, skip};
use crate::form::{Form, INVOCATIONS, assembly_main, wgsl_main};
use crate::starved::starved;

/// The words of these floats.
pub fn floats(values: impl IntoIterator<Item = f32>) -> Vec<u32> {
    values.into_iter().map(f32::to_bits).collect()
}

/// One word for each of the [`INVOCATIONS`].
pub fn each(word: impl Fn(u32) -> u32) -> Vec<u32> {
    (0..INVOCATIONS).map(word).collect()
}

fn targets() -> impl Iterator<Item = Target> {
    ["vulkan", "gles", "soft", "fixed"].map(Target::named).into_iter().filter(Target::is_present)
}

/// A device on each backend that is present.
pub fn devices() -> impl Iterator<Item = Device> {
    targets().map(|target| target.open())
}

pub fn compile(device: &Device, form: &Form, options: &Options) -> kernlet::Result<Kernel> {
    // SAFETY: `spirv-val` has accepted every `Form` that holds SPIR-V.
    unsafe { device.compile_trusted(&form.source, options) }
}

/// The same bytes, as the type that a binding holds.
fn typed(words: Tensor<u32>, element: Option<ElementType>) -> Box<dyn AsArg> {
    fn cast<T: Element>(words: Tensor<u32>) -> Box<dyn AsArg> {
        Box::new(words.cast::<T>().unwrap())
    }
    match element {
        Some(ElementType::F32) => cast::<f32>(words),
        Some(ElementType::F16) => cast::<f16>(words),
        Some(ElementType::I32) => cast::<i32>(words),
        Some(ElementType::I64) => cast::<i64>(words),
        Some(ElementType::U64) => cast::<u64>(words),
        Some(ElementType::I16) => cast::<i16>(words),
        Some(ElementType::U16) => cast::<u16>(words),
        Some(ElementType::I8) => cast::<i8>(words),
        Some(ElementType::U8) => cast::<u8>(words),
        _ => Box::new(words),
    }
}

/// What one form left in its last buffer on one backend.
pub struct Outcome {
    pub label: String,
    pub kind: BackendKind,
    pub output: Vec<u32>,
}

/// Kernels that mean the same.
#[must_use]
pub struct Forms {
    forms: Vec<Form>,
    groups: [usize; 3],
    options: Options,
    needs: Features,
}

impl Forms {
    pub fn of(forms: impl IntoIterator<Item = Form>) -> Self {
        Self {
            forms: forms.into_iter().collect(),
            groups: [2, 1, 1],
            options: Options::new(),
            needs: Features::empty(),
        }
    }

    pub fn wgsl(text: &str) -> Self {
        Self::of([Form::wgsl(text)])
    }

    pub fn wgsl_main(globals: &str, body: &str) -> Self {
        Self::wgsl(&wgsl_main(globals, body))
    }

    /// As glslang writes it, and optimised.
    pub fn glsl(text: &str) -> Self {
        Self::glsl_of(text, &["1.3"])
    }

    pub fn glsl_of_every_version(text: &str) -> Self {
        Self::glsl_of(text, &["1.0", "1.1", "1.2", "1.3", "1.4", "1.5", "1.6"])
    }

    fn glsl_of(text: &str, versions: &[&str]) -> Self {
        let plain: Vec<_> = versions.iter().filter_map(|version| Form::glsl(text, version)).collect();
        let optimised = plain.last().and_then(Form::optimised);
        Self::of(plain.into_iter().chain(optimised))
    }

    pub fn assembly_main(decorations: &str, globals: &str, body: &str, version: &str) -> Self {
        Self::of(Form::assembly(&assembly_main(decorations, globals, body, version), version))
    }

    pub fn groups(self, groups: usize) -> Self {
        self.grid([groups, 1, 1])
    }

    pub fn grid(self, groups: [usize; 3]) -> Self {
        Self { groups, ..self }
    }

    pub fn with(self, options: Options) -> Self {
        Self { options, ..self }
    }

    /// Vulkan without these features may refuse the kernel. The other backends emulate them.
    pub fn needing(self, needs: Features) -> Self {
        Self { needs, ..self }
    }

    /// Checks that the tools really wrote the opcodes which a test is about.
    pub fn containing(self, opcodes: &[Op]) -> Self {
        for &opcode in opcodes {
            let found = self.forms.iter().any(|form| form.contains(opcode));
            assert!(found || self.forms.is_empty(), "no form contains {opcode:?}");
        }
        self
    }

    /// Binds the buffers by position, and runs each form on each backend.
    pub fn run(&self, buffers: &[Vec<u32>]) -> Vec<Outcome> {
        let Some(first) = self.forms.first() else { return Vec::new() };
        let compiled =
            kernlet::compiler::compile(&first.source, &self.options.clone().forms(&[FormKind::Spirv]));
        let elements: Vec<_> =
            compiled.unwrap().package().interface().bindings().map(|binding| binding.element).collect();
        let mut outcomes = Vec::new();
        let mut run = |label: String, device: &Device, kernel: kernlet::Result<Kernel>| {
            let output = kernel.and_then(|kernel| self.dispatch(device, kernel, buffers, &elements));
            let output = output.unwrap_or_else(|error| panic!("{label}: {error}"));
            outcomes.push(Outcome { label, kind: device.kind(), output });
        };
        let mut run_all = |device: Device| {
            let kind = device.kind();
            let is_gpu = matches!(kind, BackendKind::Vulkan | BackendKind::Gles);
            for form in &self.forms {
                match compile(&device, form, &self.options) {
                    Err(kernlet::Error::Compile(_))
                        if kind == BackendKind::Vulkan && !device.features().contains(self.needs) =>
                    {
                        skip(&format!("{:?} on {kind}", self.needs), "the driver lacks it");
                    }
                    kernel => run(format!("{} on {kind}", form.label), &device, kernel),
                }
            }
            if !is_gpu {
                let (device, kernel) = starved(kind, &first.source, &self.options, 1).unwrap();
                run(format!("{} on {kind} with the least scratch", first.label), &device, Ok(kernel));
            }
        };
        for target in targets() {
            serial::scope(|| run_all(target.open()));
        }
        assert_eq!(
            kernlet::vulkan::validation_messages(),
            0,
            "the validation layer objected, in this test or another"
        );
        outcomes
    }

    fn dispatch(
        &self,
        device: &Device,
        kernel: Kernel,
        buffers: &[Vec<u32>],
        elements: &[Option<ElementType>],
    ) -> kernlet::Result<Vec<u32>> {
        let tensors = buffers.iter().map(|words| device.tensor_from(words)).collect::<Result<Vec<_>, _>>()?;
        let typed: Vec<_> =
            tensors.iter().zip(elements).map(|(&words, &element)| typed(words, element)).collect();
        let args: Vec<_> = typed.iter().map(|tensor| tensor.as_arg()).collect();
        device.run(kernel, &args[..], Grid::groups(self.groups))?;
        Ok(device.to_vec(tensors[tensors.len() - 1])?)
    }

    /// The last of the buffers ends up as `expected`.
    pub fn expect_in_place(&self, buffers: &[Vec<u32>], expected: &[u32]) {
        let wrong = self.run(buffers).into_iter().filter(|outcome| outcome.output != expected);
        let wrong: String =
            wrong.map(|outcome| format!("\n{:?} from {}", outcome.output, outcome.label)).collect();
        assert!(wrong.is_empty(), "\n{expected:?} is expected, not{wrong}");
    }

    /// A zeroed buffer, bound after the inputs, ends up as `expected`.
    pub fn expect(&self, inputs: &[Vec<u32>], expected: &[u32]) {
        self.expect_in_place(&[inputs, &[vec![0; expected.len()]]].concat(), expected);
    }

    /// Each of the [`INVOCATIONS`] writes this word.
    pub fn expect_each(&self, word: impl Fn(u32) -> u32) {
        self.expect(&[], &each(word));
    }
}

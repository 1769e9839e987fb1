//! Native steps, which run the loops of `kernlet-cpu` on a host's processor.
//!
//! Their kernel binds the arena, the constants and any bound inputs that the step reads. Its parameters say where among
//! the constants a step's [recipe](kernlet_cpu::recipe) lies.

use std::vec::Vec;

use kernlet_core::backend::Backend;
use kernlet_core::package::{Binding, BindingKind, PackageWriter};
use kernlet_core::{Access, Device, ElementType, Label, Limit, Package, Result};
use kernlet_cpu::recipe;
use kernlet_soft::native::{Body, Native, Stop, Work};

use super::records::KernelSource;
use super::sections::{Record, Section};
use super::{Program, ProgramError, Step};
use crate::host;
use crate::launch::require;

/// The most steps that share a dispatch, so that a slice stays short.
const MOST_JOINED: usize = 256;

const NAME: &str = "native_step";

static RUNNER: Native = Native::new(&[Body::any(run)]);

/// The most bound inputs that one native step reads.
pub const MOST_BOUND: usize = 4;

/// The package that stands for the runner in a program, in the steps that read so many bound inputs.
pub fn native_kernel(inputs: usize) -> Vec<u8> {
    let words = |(number, name): (u32, &'static str)| {
        let mut binding = Binding::new(name, BindingKind::Storage);
        (binding.binding, binding.element, binding.min_size, binding.stride) =
            (number, Some(ElementType::U32), 4, 4);
        binding.access = if number == 0 { Access::READ | Access::WRITE } else { Access::READ };
        binding
    };
    let mut recipes = Binding::new("recipes", BindingKind::Immediate);
    (recipes.access, recipes.min_size) = (Access::READ, 8);
    let names = ["arena", "constants"].into_iter().chain(["input"; MOST_BOUND].into_iter().take(inputs));
    let bindings: Vec<_> = (0..).zip(names).map(words).chain([recipes]).collect();
    PackageWriter::new(NAME, [1; 3], 0, &bindings).finish()
}

/// The parameters of a step whose recipe is these bytes of the constants.
pub fn native_params(recipe: core::ops::Range<usize>) -> Vec<u32> {
    [recipe.start, recipe.end].map(|byte| (byte / 4) as u32).into()
}

fn run(work: &mut Work<'_>) -> Result<(), Stop> {
    let (mut sources, last) = ([&[][..]; 1 + MOST_BOUND], work.slots().saturating_sub(1));
    for (source, slot) in sources.iter_mut().zip(1..last) {
        *source = work.input(slot)?;
    }
    let (constants, [start, end]) = (work.input::<u32>(1)?, work.params::<[u32; 2]>(last)?);
    let recipes = constants.get(start as usize..end as usize).ok_or(Stop::Decline)?;
    // SAFETY: it is taken once, and all threads read the same recipes.
    let arena = unsafe { host::output(work, 0) }?;
    host::run(work, |worker| recipe::run(recipes, &arena, &sources, worker))
}

/// Gives a package the runner's code, if its kind asks for that.
pub(super) fn attach(package: Package<'_>, kind: u32) -> Package<'_> {
    if kind == KernelSource::NATIVE { package.with_native(&RUNNER) } else { package }
}

/// The steps of a run. Neighbours that are native, and too small to share, come as one, with its parameters.
pub(super) fn joined<'a>(
    program: &Program<'a>,
) -> impl Iterator<Item = (Step<'a>, Option<[u32; 2]>)> + use<'a> {
    let sections = program.sections;
    let small = move |step: &Step<'_>| {
        let is_native = KernelSource::read(&sections, step.kernel()).kind == KernelSource::NATIVE;
        let params = Record(sections.data(step.params())?);
        (is_native && step.groups() == [1; 3] && step.buffers().len() == 2)
            .then(|| [params.word(0), params.word(1)])
    };
    let mut steps = program.steps().map(move |step| (step, small(&step))).peekable();
    core::iter::from_fn(move || {
        let (mut last, mut recipes) = steps.next()?;
        for _ in 1..MOST_JOINED {
            let Some([start, end]) = recipes else { break };
            let follows = |(_, next): &(Step<'_>, Option<[u32; 2]>)| next.is_some_and(|next| next[0] == end);
            let Some((step, Some([_, end]))) = steps.next_if(follows) else { break };
            (last, recipes) = (step, Some([start, end]));
        }
        Some((last, recipes))
    })
}

impl<'a> Program<'a> {
    /// Its version for hosts, if it holds one. The checksum of the whole covers it.
    pub(super) fn native(&self) -> Result<Option<Self>, ProgramError> {
        let native = match (self.forever, self.sections.bytes(Section::Native)) {
            (_, []) => return Ok(None),
            (Some([.., bytes]), _) => Program::unverified(bytes)?.lasting(),
            (None, bytes) => Program::unverified(bytes)?,
        };
        Ok(Some(Self { trusted: self.trusted, ..native }))
    }

    /// Whether a device should run this version for hosts, which computes its floats as floats.
    pub(super) fn suits(&self, device: &Device<impl Backend>) -> bool {
        device.fraction_bits().is_none()
            && device.backend().capabilities().native
            && self.check_native(device).is_ok()
    }

    /// Refuses a device that cannot run the program's native steps.
    pub(super) fn check_native(&self, device: &Device<impl Backend>) -> Result<()> {
        let mut kinds = (0..self.kernel_count()).map(|index| KernelSource::read(&self.sections, index).kind);
        require(
            device.is_software() || kinds.all(|kind| kind != KernelSource::NATIVE),
            "this program was compiled for the software backend: compile it for a board to run it on a GPU too",
        )?;
        Limit::Scratch.check(Label::new(NAME), self.scratch_bytes() as u32, device.limits().scratch)
    }
}

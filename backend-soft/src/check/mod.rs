//! The checker: a watcher that reports what a kernel does wrong. The `kernlet` crate has its public face.
//!
//! `races` and `order` follow shared memory, `undefined` and `ranges` follow values by way of `tags`, and `numbers`
//! looks at single results. This file checks indices and barriers, and hands each step to the others.

mod finding;
mod numbers;
mod order;
mod races;
mod ranges;
mod report;
mod tags;
mod tally;
mod undefined;

use core::ops::ControlFlow;
use std::format;
use std::string::ToString;
use std::vec::Vec;

pub use finding::{AccessKind, Conflict, Finding, Problem, Severity};
use kernlet_core::bytecode::map::Variable;
use kernlet_core::bytecode::{Access, Atomic, Grouping, Instruction, Memory, Opcode, Register};
use kernlet_core::{Error, Result};
use numbers::Operands;
use races::{Races, Shadows};
use ranges::Ranges;
pub use report::{LineRange, Report};
use tally::Tally;
use undefined::Undefined;

use crate::watch::{Difference, Dispatch, Lanes, Mapped, Site, Tensors, Values, Watcher};

/// The place of a lane that is not active, or whose index is out of bounds and so means nothing.
const NOWHERE: u32 = u32::MAX;

/// Checks every dispatch that it watches.
#[derive(Default)]
pub struct Check {
    run: Option<Run>,
    shadows: Shadows,
    report: Report,
}

/// One instruction on one batch.
struct Executed<'a> {
    kernel: &'a Mapped,
    lanes: &'a Lanes<'a>,
    at: usize,
    instruction: Instruction,
    /// The seat of lane 0. Seats number the invocations of a workgroup that has barriers, and else of a batch.
    seat: usize,
    /// For an access that something follows, the byte that each lane reaches.
    places: &'a [u32],
}

impl Executed<'_> {
    fn sources(&self) -> impl Iterator<Item = Register> + use<> {
        let Instruction { opcode, a, b, c, .. } = self.instruction;
        [a, b, c].into_iter().take(opcode.sources())
    }

    /// Whether none of this many seats will read the old value of the result's register again.
    #[inline]
    fn overwrites_all(&self, seats: usize) -> bool {
        let (batch, instruction) = (self.lanes.batch, self.instruction);
        batch.invocations().len() == seats && (!instruction.is_masked() || batch.is_converged())
    }
}

/// The checks of one dispatch.
struct Run {
    dispatch: Dispatch,
    tally: Tally,
    races: Races,
    undefined: Option<Undefined>,
    ranges: Option<Ranges>,
    operands: Operands,
    /// The number of the invocation in seat 0.
    seated: Option<u32>,
    places: Vec<u32>,
    /// The lanes whose index for the coming access is out of bounds.
    strays: Vec<usize>,
    /// The barrier at which each invocation of the workgroup waits, while only some do.
    arrivals: Vec<Option<usize>>,
}

impl Check {
    /// What it has found since the last call.
    pub fn take_report(&mut self) -> Report {
        self.close();
        core::mem::take(&mut self.report)
    }

    fn close(&mut self) {
        let Some(Run { dispatch, tally, races, ranges, .. }) = self.run.take() else { return };
        let (kernel, mut findings) = (&dispatch.kernel, tally.fold(&dispatch).collect::<Vec<_>>());
        self.shadows = races.finish(&dispatch, &mut findings);
        // Whether a read that races finds its element initialised depends on who comes first.
        let (lines, mut racing) = (kernel.lines(), Vec::new());
        let key =
            |site: &Site| (lines[site.position as usize], kernel.map.notes[site.position as usize].variable);
        for finding in &findings {
            if let Problem::Race { accesses, .. } = &finding.problem {
                racing.extend(accesses.iter().map(|access| key(&access.site)));
            }
        }
        findings.retain(|f| {
            !matches!(f.problem, Problem::Uninitialised { .. }) || !racing.contains(&key(&f.site))
        });
        let earlier = |finding: &Finding| match &finding.problem {
            Problem::Race { accesses, .. } => accesses[0].site.position,
            _ => 0,
        };
        findings.sort_by_key(|f| (f.severity, f.site.line, f.site.position, f.problem.kind(), earlier(f)));
        findings.extend(kernel.optimised.then(|| Finding {
            severity: Severity::Warning,
            problem: Problem::NoDebugData,
            kernel: kernel.name.clone(),
            variable: None,
            invocation: dispatch.invocation(0),
            site: kernel.site(0),
            count: 1,
        }));
        findings.into_iter().for_each(|finding| self.report.add(finding));
        ranges.into_iter().for_each(|ranges| ranges.report(kernel, &mut self.report));
    }
}

impl Watcher for Check {
    fn begin(&mut self, dispatch: &Dispatch) -> Result<()> {
        self.close();
        self.run = Some(Run {
            tally: Tally::new(dispatch.kernel.code.len()),
            races: Races::new(dispatch, core::mem::take(&mut self.shadows))?,
            undefined: Undefined::new(&dispatch.kernel),
            ranges: Ranges::new(dispatch),
            dispatch: dispatch.clone(),
            operands: Operands::default(),
            seated: None,
            places: Vec::new(),
            strays: Vec::new(),
            arrivals: Vec::new(),
        });
        Ok(())
    }

    fn workgroup(&mut self, lanes: &Lanes<'_>) {
        let Some(run) = &mut self.run else { return };
        run.races.order.start_workgroup(run.dispatch.kernel.header.grouping, lanes.base);
        run.races.tidy();
        run.undefined.iter_mut().for_each(Undefined::start_workgroup);
        run.ranges.iter_mut().for_each(Ranges::start_workgroup);
    }

    fn before(&mut self, lanes: &Lanes<'_>, at: usize, instruction: Instruction) -> ControlFlow<()> {
        self.run.iter_mut().for_each(|run| run.before(lanes, at, instruction));
        ControlFlow::Continue(())
    }

    fn after(&mut self, lanes: &Lanes<'_>, at: usize, instruction: Instruction) {
        let Some(run) = &mut self.run else { return };
        let seat = (lanes.number(0) - run.seated.unwrap_or(0)) as usize;
        let step =
            Executed { kernel: &run.dispatch.kernel, lanes, at, instruction, seat, places: &run.places };
        if checks_finite(instruction.opcode, run.ranges.is_some()) {
            numbers::check_finite(&step, &run.operands, &mut run.tally);
        }
        if let Some(ranges) = &mut run.ranges {
            ranges.follow(&step, &run.operands, &mut run.tally);
        }
    }

    fn barrier(&mut self) {
        let Some(run) = &mut self.run else { return };
        run.arrivals.clear();
        run.races.order.barrier();
        run.races.tidy();
    }

    fn compares_subgroup_sizes(&self) -> bool {
        true
    }

    fn subgroup_size_matters(&mut self, difference: &Difference) {
        let Some(Run { dispatch: Dispatch { kernel, subgroup_size, .. }, tally, .. }) = &mut self.run else {
            return;
        };
        let uses = |&at: &usize| kernel.code[at].opcode == Opcode::Subgroup;
        let at = (0..kernel.code.len())
            .filter(uses)
            .min_by_key(|&at| kernel.map.notes[at].initialises || kernel.map.notes[at].line == 0);
        let effect = match &difference.effect {
            Ok((slot, offset, [usual, other])) => {
                let is_slot =
                    |variable: &&Variable| variable.home.as_ref().is_some_and(|home| home.memory == *slot);
                let element =
                    kernel.map.variables.iter().find(is_slot).map(|variable| kernel.path(variable, *offset));
                format!("`{}` is {other} and not {usual}", element.unwrap_or_default())
            }
            Err(error) => error.to_string(),
        };
        let sizes = [*subgroup_size, difference.size];
        tally.add(at.unwrap_or(0), "subgroup_size", 0, || Problem::SubgroupSize { sizes, effect });
    }

    fn end(&mut self, _: Tensors<'_>, error: Option<Error>) {
        if let (Some(run), Some(Error::DivergentBarrier { .. })) = (&mut self.run, error) {
            let waiting = run.arrivals.iter().zip(0..).find_map(|(at, seat)| Some(((*at)?, seat)));
            if let Some(((at, seat), first)) = waiting.zip(run.seated) {
                let absent = run.arrivals.iter().position(|&other| other != Some(at)).unwrap_or(0);
                let absent = run.dispatch.invocation(first + absent as u32);
                run.tally.add(at, "divergent_barrier", first + seat, || Problem::DivergentBarrier { absent });
            }
        }
        self.close();
    }
}

#[inline]
fn checks_finite(opcode: Opcode, fixed_point: bool) -> bool {
    if fixed_point { opcode == Opcode::SingleToHalf } else { numbers::can_overflow(opcode) }
}

impl Run {
    #[inline]
    fn before(&mut self, lanes: &Lanes<'_>, at: usize, instruction: Instruction) {
        if at == 0 {
            self.seat(lanes);
        }
        let (kernel, Instruction { opcode, a, b, .. }) = (&*self.dispatch.kernel, instruction);
        let seat = (lanes.number(0) - self.seated.unwrap_or(0)) as usize;
        let mut step = Executed { kernel, lanes, at, instruction, seat, places: &[] };
        match opcode {
            Opcode::Bound => check_index(&step, 0, lanes.values(b), &mut self.strays, &mut self.tally),
            // A coordinate in a texture, with the texture's extent.
            Opcode::ULt if kernel.map.notes[at].components == Some(0) => {
                check_index(&step, 0, lanes.values(b), &mut Vec::new(), &mut self.tally);
            }
            Opcode::Eq | Opcode::UMin => {
                if let Some(length) = kernel.map.notes[at].components {
                    check_index(&step, 0, Values(&[length.into()]), &mut Vec::new(), &mut self.tally);
                }
            }
            Opcode::UDiv | Opcode::SDiv | Opcode::URem | Opcode::SRem => {
                numbers::check_divisor(&step, &mut self.tally);
            }
            Opcode::Fence if order::is_subgroup_barrier(&instruction) => {
                self.races.order.subgroup_barrier(&step)
            }
            Opcode::Fence => self.races.order.announce(&step),
            Opcode::Barrier => {
                self.races.order.announce(&step);
                if !step.lanes.batch.is_converged() || lanes.waits().len() < kernel.invocations() as usize {
                    self.arrivals.resize(kernel.invocations() as usize, None);
                    lanes.active().for_each(|lane| self.arrivals[seat + lane] = Some(at));
                }
            }
            _ if checks_finite(opcode, self.ranges.is_some())
                || (self.ranges.is_some() && Ranges::reads(opcode)) =>
            {
                self.operands.keep(&step);
            }
            _ => {}
        }
        if let Some(access) = kernel.access(instruction) {
            let [addend, length] = [access.addend, access.length].map(|register| lanes.values(register));
            if length.at(0) != 0 {
                check_index(&step, addend.at(0), length, &mut self.strays, &mut self.tally);
            }
            let tagged = self.undefined.is_some() || self.ranges.is_some();
            let flag = opcode == Opcode::Atomic && self.races.order.follows_atomics();
            if self.races.watches(at) || flag || (tagged && !matches!(access.memory, Memory::Binding(_))) {
                locate(lanes, kernel, access, lanes.values(a), &mut self.places);
                self.strays
                    .iter()
                    .for_each(|&lane| self.places.get_mut(lane).into_iter().for_each(|p| *p = NOWHERE));
                step.places = &self.places;
                self.races.access(&step, access.width);
            }
            self.strays.clear();
            if flag {
                self.races.order.atomic(&step, access.memory, instruction.variant() != Atomic::Load as u8);
            }
        }
        if let Some(undefined) = &mut self.undefined {
            undefined.follow(&step, &mut self.tally);
        }
    }

    /// Starts new invocations, unless the batch has come back to its first instruction or shares its seats.
    fn seat(&mut self, lanes: &Lanes<'_>) {
        let (kernel, batch) = (&self.dispatch.kernel, lanes.batch.invocations());
        let seats =
            if kernel.header.grouping == Grouping::Barriers { 0..kernel.invocations() } else { batch };
        if self.seated.replace(lanes.base + seats.start) != Some(lanes.base + seats.start) {
            self.races.order.seat(seats.len());
            self.undefined.iter_mut().for_each(|undefined| undefined.seat(kernel, seats.len()));
            self.ranges.iter_mut().for_each(|ranges| ranges.seat(seats.len()));
        }
    }
}

/// Reports the lanes in which the step's first source, plus `addend`, is not below its length.
#[inline]
fn check_index(
    step: &Executed<'_>,
    addend: u32,
    lengths: Values<'_>,
    strays: &mut Vec<usize>,
    tally: &mut Tally,
) {
    let indices = step.lanes.values(step.instruction.a);
    if let &[length] = lengths.0
        && !indices.any(step.lanes.waits(), |index| index.wrapping_add(addend) >= length)
    {
        return;
    }
    for lane in step.lanes.active() {
        let (index, length) = (indices.at(lane).wrapping_add(addend), lengths.at(lane));
        if index >= length {
            strays.push(lane);
            tally.add(step.at, "out_of_bounds", step.lanes.number(lane), || Problem::OutOfBounds {
                index,
                length,
            });
        }
    }
}

/// The byte that each lane of an access reaches.
fn locate(lanes: &Lanes<'_>, kernel: &Mapped, access: &Access, indices: Values<'_>, places: &mut Vec<u32>) {
    let size = match access.memory {
        Memory::Binding(slot) => lanes.tensors().size(slot),
        Memory::Workgroup => kernel.header.shared * 4,
        Memory::Private => kernel.header.private * 4,
        Memory::Tables => kernel.header.tables * 4,
    };
    let last = size.saturating_sub(access.offset + u32::from(access.width)) / access.stride;
    let (addend, Access { offset, stride, .. }) = (lanes.values(access.addend).at(0), *access);
    let place = |index: u32, wait: u32| {
        let index = index.wrapping_add(addend);
        if (wait == 0) & (index <= last) { offset.wrapping_add(index.wrapping_mul(stride)) } else { NOWHERE }
    };
    places.clear();
    match indices.0 {
        &[only] => places.extend(lanes.waits().iter().map(|&wait| place(only, wait))),
        indices => places.extend(indices.iter().zip(lanes.waits()).map(|(&index, &wait)| place(index, wait))),
    }
}

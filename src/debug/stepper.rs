//! The watcher that stops a dispatch. It blocks the thread that runs the kernel, and serves a session's requests there.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender};

use kernlet_core::bytecode::{Instruction, Opcode};
use kernlet_soft::watch::{Dispatch, Lanes, Tensors, Watcher};

use super::expression::{Expression, Term};
use super::scope::{Place, Scopes};
use super::view::{View, memory};
use super::{Event, Step, Value};
use crate::DeviceError;

/// Something to do while the dispatch stands still. A break lets it go on.
pub(super) type Request = Box<dyn FnOnce(&mut Plan, &View<'_>) -> ControlFlow<()> + Send>;

/// The stepper's end of a session. If the session drops its end, the dispatch is cancelled.
pub(super) struct Link {
    pub(super) requests: Receiver<Request>,
    pub(super) events: Sender<Option<Event>>,
}

pub(super) struct Breakpoint {
    pub(super) instructions: Vec<usize>,
    pub(super) condition: Option<Expression>,
}

pub(super) struct Watch {
    pub(super) expression: Expression,
    /// The invocation whose variables it reads; none if it reads only bindings.
    pub(super) owner: Option<u32>,
    pub(super) value: Option<Value>,
}

/// When to stop.
#[derive(Default)]
pub(super) struct Plan {
    pub(super) breakpoints: BTreeMap<u32, Breakpoint>,
    pub(super) watches: BTreeMap<u32, Watch>,
    /// The last number that one of those was given.
    pub(super) numbered: u32,
    /// The global id of the only invocation that breakpoints stop.
    pub(super) chosen: Option<[u32; 3]>,
    /// The number of the invocation that steps follow.
    pub(super) focus: u32,
    /// The step that it is taking, and from where, if it has started.
    pub(super) step: Option<(Step, Option<Place>)>,
    /// Never stop again.
    pub(super) released: bool,
}

#[derive(Default)]
pub(super) struct Stepper {
    /// For the next dispatch.
    pub(super) offered: Option<Link>,
    running: Option<(Link, Dispatch)>,
    scopes: Option<Scopes>,
    plan: Plan,
    cancelled: bool,
}

impl Stepper {
    /// Stops if `why` gives a reason, until a request says to go on.
    fn consider(
        &mut self,
        tensors: Tensors<'_>,
        batch: Option<(&Lanes<'_>, Place)>,
        why: impl FnOnce(&mut Plan, &View<'_>) -> Option<Event>,
    ) {
        let (Some((link, dispatch)), Some(scopes), plan) = (&self.running, &self.scopes, &mut self.plan)
        else {
            return;
        };
        let view = View { dispatch, scopes, tensors, batch, focus: plan.focus };
        let Some(event) = why(plan, &view) else { return };
        _ = link.events.send(Some(event));
        self.cancelled =
            link.requests.iter().all(|request| request(plan, &view.of(plan.focus)).is_continue());
        if self.cancelled || plan.released {
            self.running = None;
        }
    }
}

impl Watcher for Stepper {
    fn begin(&mut self, dispatch: &Dispatch) -> Result<(), DeviceError> {
        (self.running, self.cancelled) = (self.offered.take().map(|link| (link, dispatch.clone())), false);
        if self.running.is_none() {
            return Ok(());
        }
        if !self.scopes.as_ref().is_some_and(|scopes| Arc::ptr_eq(&scopes.kernel, &dispatch.kernel)) {
            (self.scopes, self.plan) = (Some(Scopes::new(Arc::clone(&dispatch.kernel))), Plan::default());
        }
        let plan = &mut self.plan;
        plan.focus = plan.chosen.and_then(|global| dispatch.number(global)).unwrap_or(0);
        (plan.step, plan.released) = (None, false);
        Ok(())
    }

    fn workgroup(&mut self, lanes: &Lanes<'_>) {
        self.consider(lanes.tensors(), None, |plan, view| {
            if lanes.base != 0 {
                return None;
            }
            plan.watches.values_mut().for_each(|watch| watch.value = watch.expression.value(view).ok());
            Some(Event::Stepped)
        });
    }

    fn before(&mut self, lanes: &Lanes<'_>, at: usize, instruction: Instruction) -> ControlFlow<()> {
        self.consider(lanes.tensors(), Some((lanes, Place { at, ran: false })), |plan, view| {
            if instruction.opcode == Opcode::Barrier && !lanes.batch.is_converged() {
                plan.follow(lanes, None);
                return Some(Event::DivergentBarrier);
            }
            plan.breakpoint(view, lanes, at)
                .or_else(|| plan.arrives(view, lanes, at).then_some(Event::Stepped))
        });
        if self.cancelled { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    fn after(&mut self, lanes: &Lanes<'_>, at: usize, instruction: Instruction) {
        if !self.plan.watches.is_empty() {
            let batch = Some((lanes, Place { at, ran: true }));
            self.consider(lanes.tensors(), batch, |plan, view| plan.change(view, lanes, at, instruction));
        }
    }

    fn end(&mut self, tensors: Tensors<'_>, error: Option<DeviceError>) {
        self.consider(tensors, None, |_, _| Some(error.map_or(Event::Ended, Event::Failed)));
        self.running = None;
    }
}

impl Plan {
    /// Turns to a lane, or else to an active one unless the focus is.
    fn follow(&mut self, lanes: &Lanes<'_>, lane: Option<usize>) {
        let lane = lane.or(lanes.lane(self.focus)).or(lanes.active().next());
        self.focus = lane.map_or(self.focus, |lane| lanes.number(lane));
    }

    fn breakpoint(&mut self, view: &View<'_>, lanes: &Lanes<'_>, at: usize) -> Option<Event> {
        let here = self.breakpoints.iter().filter(|(_, breakpoint)| breakpoint.instructions.contains(&at));
        let chosen = self.chosen.map(|global| view.dispatch.number(global));
        let (event, lane) = here.into_iter().find_map(|(&number, breakpoint)| {
            // The invocation that is being followed comes first.
            let candidates = lanes.lane(self.focus).into_iter().chain(lanes.active());
            candidates.filter(|&lane| chosen.is_none_or(|only| only == Some(lanes.number(lane)))).find_map(
                |lane| {
                    let condition = breakpoint.condition.as_ref();
                    match condition
                        .map_or(Ok(true), |condition| condition.truth(&view.of(lanes.number(lane))))
                    {
                        Ok(holds) => holds.then_some((Event::Breakpoint(number), lane)),
                        Err(error) => Some((Event::BadCondition(number, error), lane)),
                    }
                },
            )
        })?;
        self.follow(lanes, Some(lane));
        Some(event)
    }

    /// Whether the step that is being taken ends before the instruction `at`.
    fn arrives(&self, view: &View<'_>, lanes: &Lanes<'_>, at: usize) -> bool {
        let Some((step, from)) = self.step.filter(|_| lanes.lane(self.focus).is_some()) else { return false };
        let Scopes { lines, depths, .. } = view.scopes;
        let moved = |from: Place| lines[at] != lines[from.at] || at <= from.at;
        match step {
            Step::Instruction => true,
            _ if !view.scopes.is_statement(at) => false,
            Step::Into => from.is_none_or(moved),
            Step::Over => from.is_none_or(|from| moved(from) && depths[at] <= depths[from.at]),
            Step::Out => from.is_some_and(|from| depths[at] < depths[from.at]),
        }
    }

    /// The first watch that an instruction has changed.
    fn change(
        &mut self,
        view: &View<'_>,
        lanes: &Lanes<'_>,
        at: usize,
        instruction: Instruction,
    ) -> Option<Event> {
        let kernel = &view.scopes.kernel;
        let access = kernel.access(instruction).filter(|_| instruction.opcode != Opcode::Load);
        if access.is_none() && kernel.held(instruction.d).is_none() {
            return None;
        }
        let (event, lane) = self.watches.iter_mut().find_map(|(&number, watch)| {
            let view = view.of(watch.owner.unwrap_or(lanes.number(0)));
            let new = watch.expression.value(&view).ok().filter(|new| watch.value.as_ref() != Some(new))?;
            let old = watch.value.replace(new.clone());
            // A variable's first value, and whatever merely comes into scope, is no change.
            let written = access.is_some()
                || kernel
                    .held(instruction.d)
                    .is_some_and(|(variable, _)| watch.expression.names().contains(&&*variable.name));
            if kernel.map.notes[at].initialises || !written || (old.is_none() && access.is_some()) {
                return None;
            }
            let writer = access.zip(watch.expression.term(&view).ok()).and_then(|(access, term)| {
                let Term::Reference(watched) = term else { return None };
                let offset = watched.variable.home.as_ref()?.offset.checked_add(watched.offset)?;
                let place = |lane| {
                    lanes
                        .values(instruction.a)
                        .at(lane)
                        .wrapping_mul(access.stride)
                        .wrapping_add(access.offset)
                };
                lanes.active().filter(|&lane| place(lane) == offset).last().filter(|_| {
                    memory(watched.variable)
                        .is_some_and(|memory| memory != kernlet_core::bytecode::Memory::Private)
                })
            });
            Some((
                Event::Watch { number, old, new },
                writer.or(watch.owner.and_then(|owner| lanes.lane(owner))),
            ))
        })?;
        self.follow(lanes, lane);
        Some(event)
    }
}

//! One dispatch under the debugger, as its user drives it.

use std::marker::PhantomData;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::JoinHandle;

use kernlet_core::bytecode::Memory;
use kernlet_core::bytecode::map::Variable;

use super::expression::Expression;
use super::scope::Place;
use super::stepper::{Breakpoint, Link, Plan, Request, Watch};
use super::view::{View, memory};
use super::{DebugError, Debugger, Invocation, Site, Value, refuse};
use crate::DeviceError;

type Result<T, E = DebugError> = std::result::Result<T, E>;

/// Where to stop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Target<'a> {
    /// A line of the file that holds the entry point, or the next that has code.
    Line(u32),
    /// The same in the file whose name ends like this.
    FileLine(&'a str, u32),
    /// The first line of a function.
    Function(&'a str),
    /// The instruction with this [`Site::position`].
    Instruction(u32),
    /// The SPIR-V instruction that defines this id.
    Spirv(u32),
}

/// How far a step goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Step {
    /// To another line or round a loop, into calls too. Without lines, to another SPIR-V instruction.
    Into,
    /// The same, but over calls.
    Over,
    /// Out of this function.
    Out,
    /// One instruction.
    Instruction,
}

/// Why a dispatch has stopped.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Event {
    /// The step is taken.
    Stepped,
    /// An invocation has come to the breakpoint with this number.
    Breakpoint(u32),
    /// It has, and the condition could not be evaluated.
    BadCondition(u32, DebugError),
    /// A watched value has changed, in the instruction that has just run.
    #[non_exhaustive]
    Watch {
        /// The number of the watch.
        number: u32,
        /// What it was, if it existed.
        old: Option<Value>,
        /// What it is.
        new: Value,
    },
    /// Only some invocations have come to a barrier. Going on fails the dispatch.
    DivergentBarrier,
    /// Every invocation has ended. Bindings can still be read.
    Ended,
    /// The dispatch has failed. Bindings can still be read.
    Failed(DeviceError),
}

/// A dispatch that stands still. Dropping it before its end cancels the dispatch.
///
/// Steps and expressions are about one invocation: the [selected](Self::select) one, or the last to have stopped.
#[derive(Debug)]
pub struct Session<'a> {
    requests: Sender<Request>,
    events: Receiver<Option<Event>>,
    /// How the dispatch ended, once it has.
    end: Option<Event>,
    driver: Option<JoinHandle<Result<(), DeviceError>>>,
    /// Any other use of the device would wait for this dispatch for ever.
    debugger: PhantomData<&'a mut Debugger>,
}

impl<'a> Session<'a> {
    pub(super) fn start(debugger: &'a mut Debugger) -> crate::Result<Self> {
        let ((requests, from_session), (to_session, events)) = (channel(), channel());
        let link = Link { requests: from_session, events: to_session.clone() };
        debugger.stepper(|stepper| stepper.offered = Some(link));
        let device = Arc::clone(&debugger.0);
        let driver = std::thread::Builder::new().name("kernlet-debugger".into()).spawn(move || {
            let result = device.finish();
            _ = to_session.send(None);
            result
        });
        let mut session = Self { requests, events, end: None, driver: driver.ok(), debugger: PhantomData };
        if session.driver.is_none() || session.events.recv() != Ok(Some(Event::Stepped)) {
            debugger.stepper(|stepper| stepper.offered = None);
            session.close()?;
            return Err(
                DeviceError::Unavailable("there is nothing to debug: the grid has no workgroup").into()
            );
        }
        Ok(session)
    }

    fn ask<R: Send + 'static>(
        &self,
        request: impl FnOnce(&mut Plan, &View<'_>) -> Result<R> + Send + 'static,
    ) -> Result<R> {
        let (sender, answer) = channel();
        _ = self.requests.send(Box::new(move |plan, view| {
            _ = sender.send(request(plan, view));
            ControlFlow::Continue(())
        }));
        answer.recv().map_err(|_| refuse!("the dispatch is gone"))?
    }

    fn go(&mut self, step: Option<Step>) -> Event {
        if let Some(end) = &self.end {
            return end.clone();
        }
        _ = self.requests.send(Box::new(move |plan, view| {
            plan.step = step.map(|step| (step, view.place()));
            ControlFlow::Break(())
        }));
        let event = self.events.recv().ok().flatten().unwrap_or(Event::Failed(DeviceError::Cancelled));
        self.end = matches!(event, Event::Ended | Event::Failed(_)).then(|| event.clone());
        event
    }

    /// Runs to the next breakpoint, change of a watch, or the end.
    pub fn resume(&mut self) -> Event {
        self.go(None)
    }

    /// Like [`resume`](Self::resume), but it also stops once the invocation has taken a step.
    pub fn step(&mut self, step: Step) -> Event {
        self.go(Some(step))
    }

    /// Runs to the end without stopping, and gives the dispatch's result.
    pub fn finish(mut self) -> Result<(), DeviceError> {
        _ = self.requests.send(Box::new(|plan, _| {
            plan.released = true;
            ControlFlow::Break(())
        }));
        self.close()
    }

    fn close(&mut self) -> Result<(), DeviceError> {
        self.requests = channel().0;
        let ended = self.driver.take().and_then(|driver| driver.join().ok());
        ended.unwrap_or(Err(DeviceError::Unavailable("the debugger's thread could not run")))
    }

    /// Picks by its global id the invocation to follow, and the only one that breakpoints stop. With none they
    /// stop the first of each batch that meets their condition.
    pub fn select(&mut self, global: Option<[u32; 3]>) -> Result<()> {
        self.ask(move |plan, view| {
            if let Some(id) = global {
                let extent =
                    [0, 1, 2].map(|n| view.dispatch.grid[n] * view.dispatch.kernel.workgroup_size[n]);
                let outside = || refuse!("invocation {id:?} is outside the grid of {extent:?}");
                plan.focus = view.dispatch.number(id).ok_or_else(outside)?;
            }
            plan.chosen = global;
            Ok(())
        })
    }

    /// Sets a breakpoint, which may have a condition. Gives its number, and where it really is.
    pub fn break_at(&mut self, target: Target<'_>, condition: Option<&str>) -> Result<(u32, Site)> {
        let condition = condition.map(Expression::parse).transpose()?;
        let (name, target) = match target {
            Target::FileLine(file, line) => (file.to_owned(), Target::FileLine("", line)),
            Target::Function(function) => (function.to_owned(), Target::Function("")),
            Target::Line(line) => (String::new(), Target::Line(line)),
            Target::Instruction(at) => (String::new(), Target::Instruction(at)),
            Target::Spirv(id) => (String::new(), Target::Spirv(id)),
        };
        self.ask(move |plan, view| {
            let at = locate(view, target, &name)?;
            let place = Place { at, ran: false };
            for name in condition.iter().flat_map(Expression::names) {
                if view.scopes.find(name, place).is_none() && !is_everywhere(view, name)? {
                    return Err(refuse!("`{name}` is not in scope at {}", view.scopes.kernel.site(at)));
                }
            }
            let instructions =
                if let Target::Instruction(_) = target { vec![at] } else { view.scopes.copies(at) };
            plan.numbered += 1;
            plan.breakpoints.insert(plan.numbered, Breakpoint { instructions, condition });
            Ok((plan.numbered, view.scopes.kernel.site(at)))
        })
    }

    /// Stops whenever an expression changes for this invocation, whichever writes it. Gives the watch's number.
    pub fn watch(&mut self, expression: &str) -> Result<u32> {
        let expression = Expression::parse(expression)?;
        self.ask(move |plan, view| {
            let mut owner = None;
            for name in expression.names() {
                if name.starts_with('$') || !is_everywhere(view, name)? {
                    owner = Some(view.focus);
                }
            }
            let value = expression.value(view).map(Some).or_else(|error| owner.map(|_| None).ok_or(error))?;
            plan.numbered += 1;
            plan.watches.insert(plan.numbered, Watch { expression, owner, value });
            Ok(plan.numbered)
        })
    }

    /// Removes a breakpoint or a watch.
    pub fn delete(&mut self, number: u32) -> Result<()> {
        self.ask(move |plan, _| {
            let removed =
                plan.breakpoints.remove(&number).map(drop).or(plan.watches.remove(&number).map(drop));
            removed.ok_or_else(|| refuse!("there is no breakpoint or watch {number}"))
        })
    }

    /// The value of an expression in WGSL's operators, over the names of the source.
    ///
    /// `$global`, `$local` and `$workgroup` are the invocation's ids, and `a[i]@n` is `n` elements of an array.
    pub fn evaluate(&self, expression: &str) -> Result<Value> {
        let expression = Expression::parse(expression)?;
        self.ask(move |_, view| expression.value(view))
    }

    /// The invocation that is being followed.
    pub fn invocation(&self) -> Invocation {
        self.ask(|_, view| Ok(view.dispatch.invocation(view.focus))).unwrap_or_default()
    }

    /// Where it is, unless it is yet to start or has been left behind.
    pub fn site(&self) -> Option<Site> {
        self.ask(|_, view| Ok(view.place().map(|place| view.scopes.kernel.site(place.at)))).ok()?
    }

    /// The function that it is in.
    pub fn function(&self) -> Option<String> {
        let name = |view: &View<'_>| {
            let map = &view.scopes.kernel.map;
            map.functions.get(map.notes[view.place()?.at].function? as usize).cloned()
        };
        self.ask(move |_, view| Ok(name(view))).ok()?
    }

    /// The text of the file that it is in, or else of the entry point's.
    pub fn source(&self) -> Option<String> {
        let text = |view: &View<'_>| {
            let kernel = &view.scopes.kernel;
            let file = view.place().map_or_else(|| main_file(view), |place| kernel.map.notes[place.at].file);
            Some(kernel.files.get(file as usize)?.text.clone()).filter(|text| !text.is_empty())
        };
        self.ask(move |_, view| Ok(text(view))).ok()?
    }

    /// The invocation's own variables that are in scope.
    pub fn locals(&self) -> Vec<(String, Value)> {
        self.all(|variable| matches!(memory(variable), None | Some(Memory::Private)))
    }

    /// The variables of its workgroup.
    pub fn workgroup_memory(&self) -> Vec<(String, Value)> {
        self.all(|variable| memory(variable) == Some(Memory::Workgroup))
    }

    /// The bindings.
    pub fn tensors(&self) -> Vec<(String, Value)> {
        self.all(|variable| matches!(memory(variable), Some(Memory::Binding(_))))
    }

    fn all(&self, keep: fn(&Variable) -> bool) -> Vec<(String, Value)> {
        self.ask(move |_, view| Ok(view.all(keep))).unwrap_or_default()
    }
}

impl Drop for Session<'_> {
    fn drop(&mut self) {
        _ = self.close();
    }
}

/// Whether a name needs no invocation to mean something. It is an error if nothing has it.
fn is_everywhere(view: &View<'_>, name: &str) -> Result<bool> {
    let known = view.scopes.kernel.map.variables.iter().any(|variable| variable.name == name);
    let found = Expression::Name(name.into()).term(&View { batch: None, ..*view }).map(drop);
    if known { Ok(found.is_ok()) } else { found.map(|()| true) }
}

fn main_file(view: &View<'_>) -> u32 {
    let map = &view.scopes.kernel.map;
    map.notes
        .iter()
        .find(|note| note.function == Some(map.entry) && note.line != 0)
        .map_or(0, |note| note.file)
}

/// The first instruction of a target, whose file or function has this name.
fn locate(view: &View<'_>, target: Target<'_>, name: &str) -> Result<usize> {
    let (kernel, notes) = (&view.scopes.kernel, &view.scopes.kernel.map.notes);
    let mut statements = (0..notes.len()).filter(|&at| view.scopes.is_statement(at));
    match target {
        Target::Line(_) | Target::FileLine(..) if notes.iter().all(|note| note.line == 0) => {
            Err(refuse!("the kernel has no line information, so only its instructions can have breakpoints"))
        }
        Target::Line(line) | Target::FileLine(_, line) => {
            let named = kernel.files.iter().position(|file| std::path::Path::new(&file.name).ends_with(name));
            let file = if name.is_empty() { Some(main_file(view)) } else { named.map(|file| file as u32) };
            let file = file.ok_or_else(|| refuse!("the kernel has no file `{name}`"))?;
            let later = statements.filter(|&at| notes[at].file == file && notes[at].line >= line);
            later
                .min_by_key(|&at| notes[at].line)
                .ok_or_else(|| refuse!("there is no code at or after line {line}"))
        }
        Target::Function(_) => {
            let function = kernel.map.functions.iter().position(|function| function == name);
            let first = function
                .and_then(|function| statements.find(|&at| notes[at].function == Some(function as u32)));
            first.ok_or_else(|| refuse!("the kernel runs no function `{name}`"))
        }
        Target::Instruction(at) => Some(at as usize)
            .filter(|&at| at < notes.len())
            .ok_or_else(|| refuse!("the kernel's instructions are 0 to {}, not {at}", notes.len() - 1)),
        Target::Spirv(id) => {
            let start = format!("%{id} =");
            let defines = notes
                .iter()
                .position(|note| note.spirv.as_ref().is_some_and(|text| text.starts_with(&start)));
            defines.ok_or_else(|| refuse!("no instruction computes %{id}"))
        }
    }
}

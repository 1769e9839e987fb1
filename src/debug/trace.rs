//! Writes each step of chosen invocations as a line of JSON.

use std::io::{self, BufWriter, Write};
use std::ops::ControlFlow;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use kernlet_core::bytecode::map::Scalar;
use kernlet_core::bytecode::{Atomic, Instruction, Opcode};
use kernlet_soft::watch::{Dispatch, Lanes, Tensors, Watcher, json};

use super::Value;
use crate::{Device, DeviceError, Result};

/// Where the lines go, until the trace is finished or writing fails.
type Sink = Arc<Mutex<io::Result<Box<dyn Write + Send>>>>;

/// A stream of JSON Lines, one for each instruction that an invocation runs:
///
/// ```json
/// {"kernel":"sum","invocation":[3,0,0],"workgroup":[0,0,0],"position":21,"line":9,"operation":"Load","variable":"tile[3]","result":3.0}
/// ```
///
/// `variable` is what the instruction loads, stores or assigns, if the source names it. The `result` of a store is
/// the value stored, that of a branch whether it is taken, and a float that is not finite is a string.
pub struct Trace(Sink);

impl Trace {
    /// Traces every later dispatch of a [`Debugger`](super::Debugger) or a [`Checker`](crate::check::Checker).
    ///
    /// Only the invocations with these global ids are traced, or all of them if the list is empty.
    pub fn start(
        device: &Device,
        out: impl Write + Send + 'static,
        invocations: &[[u32; 3]],
    ) -> Result<Self> {
        let backend =
            device.watched().ok_or(DeviceError::Unavailable("only a debugger or a checker can trace"))?;
        device.finish()?;
        let sink: Sink = Arc::new(Mutex::new(Ok(Box::new(BufWriter::new(out)))));
        let tracer = Tracer {
            sink: Arc::clone(&sink),
            globals: invocations.into(),
            running: None,
            pending: Vec::new(),
        };
        backend.watchers(|all| all.push(Box::new(tracer)));
        Ok(Self(sink))
    }

    /// Ends the trace, with the work that has finished so far. Gives the first error of writing it.
    pub fn finish(self) -> io::Result<()> {
        std::mem::replace(&mut *lock(&self.0), Err(io::ErrorKind::BrokenPipe.into()))?.flush()
    }
}

impl std::fmt::Debug for Trace {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Trace").finish_non_exhaustive()
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

struct Tracer {
    sink: Sink,
    globals: Vec<[u32; 3]>,
    /// The dispatch, and the numbers that `globals` have in it.
    running: Option<(Dispatch, Vec<u32>)>,
    /// The lanes that the instruction is traced in, and the variable of each.
    pending: Vec<(usize, Option<String>)>,
}

impl Tracer {
    fn with_sink(&mut self, write: impl FnOnce(&mut Self, &mut dyn Write) -> io::Result<()>) {
        let sink = Arc::clone(&self.sink);
        let sink = &mut *lock(&sink);
        match sink.as_mut().map(|out| write(self, out)) {
            Ok(Ok(())) => {}
            Ok(Err(error)) => (*sink, self.running) = (Err(error), None),
            Err(_) => self.running = None,
        }
    }

    fn write(
        &mut self,
        out: &mut dyn Write,
        lanes: &Lanes<'_>,
        at: usize,
        instruction: Instruction,
    ) -> io::Result<()> {
        let Some((dispatch, _)) = &self.running else { return Ok(()) };
        let (Instruction { opcode, d, a, b, .. }, note) = (instruction, &dispatch.kernel.map.notes[at]);
        let (kernel, line) = (json(&dispatch.kernel.name), json(&Some(note.line).filter(|&line| line != 0)));
        let atomic = Atomic::new(instruction.variant()).filter(|_| opcode == Opcode::Atomic);
        let operation = atomic.map_or_else(|| format!("{opcode:?}"), |atomic| format!("Atomic{atomic:?}"));
        for (lane, variable) in self.pending.drain(..) {
            let read = |register, scalar: &Scalar| match Value::scalar(
                lanes.values(register).at(lane),
                scalar,
                dispatch,
            ) {
                Value::Bool(truth) => truth.to_string(),
                Value::Float(number) if !number.is_finite() => format!("\"{number}\""),
                value => value.to_string(),
            };
            let result = match opcode {
                Opcode::Store => read(b, &note.result),
                Opcode::Branch => {
                    ((lanes.values(a).at(lane) != 0) == (instruction.variant() == 0)).to_string()
                }
                _ if opcode.writes() => read(d, &note.result),
                _ => "null".into(),
            };
            let (ids, variable) = (dispatch.invocation(lanes.number(lane)), json(&variable));
            let ([x, y, z], [p, q, r]) = (ids.global, ids.workgroup);
            write!(
                out,
                r#"{{"kernel":{kernel},"invocation":[{x},{y},{z}],"workgroup":[{p},{q},{r}],"position":{at},"#
            )?;
            writeln!(
                out,
                r#""line":{line},"operation":"{operation}","variable":{variable},"result":{result}}}"#
            )?;
        }
        Ok(())
    }
}

impl Watcher for Tracer {
    fn begin(&mut self, dispatch: &Dispatch) -> Result<(), DeviceError> {
        let mut numbers: Vec<_> = self.globals.iter().filter_map(|&global| dispatch.number(global)).collect();
        numbers.sort_unstable();
        numbers.dedup();
        self.running = lock(&self.sink).is_ok().then(|| (dispatch.clone(), numbers));
        Ok(())
    }

    fn before(&mut self, lanes: &Lanes<'_>, at: usize, instruction: Instruction) -> ControlFlow<()> {
        self.pending.clear();
        let Some((Dispatch { kernel, .. }, numbers)) = &self.running else {
            return ControlFlow::Continue(());
        };
        // The result may overwrite the index.
        let variable = |lane| {
            let accessed = kernel.access(instruction).zip(kernel.accessed(at)).map(|(access, variable)| {
                let index =
                    lanes.values(instruction.a).at(lane).wrapping_add(lanes.values(access.addend).at(0));
                (variable, index.wrapping_mul(access.stride).wrapping_add(access.offset))
            });
            let assigned = kernel.held(instruction.d).filter(|_| instruction.opcode.writes());
            (lane, accessed.or(assigned).map(|(variable, offset)| kernel.path(variable, offset)))
        };
        if self.globals.is_empty() {
            self.pending.extend(lanes.active().map(variable));
        } else {
            self.pending.extend(numbers.iter().filter_map(|&number| lanes.lane(number)).map(variable));
        }
        if instruction.opcode.jumps() || instruction.opcode == Opcode::Barrier {
            self.after(lanes, at, instruction);
        }
        ControlFlow::Continue(())
    }

    fn after(&mut self, lanes: &Lanes<'_>, at: usize, instruction: Instruction) {
        if !self.pending.is_empty() {
            self.with_sink(|tracer, out| tracer.write(out, lanes, at, instruction));
        }
    }

    fn end(&mut self, _: Tensors<'_>, _: Option<DeviceError>) {
        self.with_sink(|_, out| out.flush());
    }
}

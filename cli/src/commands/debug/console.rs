//! The debugger's commands, under gdb's names.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use kernlet::debug::{Event, Session, Site, Step, Target, Value};

use super::prompt::Prompt;
use crate::output::inert;
use crate::timeout::Timeout;
use crate::{output, parse};

const HELP: &str = "\
invocation X[,Y[,Z]]      follow this invocation, and stop only in it; `any` lifts that (also `thread`)
break WHERE [if EXPR]     stop at LINE, FILE:LINE, FUNCTION, *INSTRUCTION or %SPIRV_ID (b)
watch EXPR                stop when its value changes
delete [N]                remove one breakpoint or watch, or all (d)
run, start                run from the beginning; `start` stops at the first line (r)
continue                  run on (c)
step [N], next [N]        run one line, into calls or over them (s, n)
stepi [N], finish         run one instruction, or out of this function (si)
print[/x] EXPR            show a value, such as `tile[i + 1]`, `x[64]@8` or `$global.x` (p)
info locals               also `workgroup`, `tensors` and `breakpoints` (i)
frame, list [LINE]        show where it is, and the source round there (f, where, l)
quit                      outputs are saved only if the kernel has ended (q)";

/// Source lines that `list` shows on either side.
const AROUND: usize = 5;

/// Why a session is over.
pub(super) enum Next {
    /// This command starts the kernel from its beginning.
    Again(String),
    Quit {
        ended: bool,
    },
}

/// What outlasts a session.
#[derive(Default)]
pub(super) struct Console {
    /// How each breakpoint and watch was described.
    stops: BTreeMap<u32, String>,
    prints: u32,
    started: bool,
    ended: bool,
    /// For each command that runs the kernel.
    timeout: Timeout,
}

fn show(text: impl std::fmt::Display) -> Result<()> {
    output::print(format!("{text}\n").as_bytes())
}

impl Console {
    pub(super) fn new(timeout: Timeout) -> Self {
        Self { timeout, ..Self::default() }
    }

    /// Takes commands until one ends the session.
    pub(super) fn talk(&mut self, session: &mut Session<'_>, prompt: &mut Prompt) -> Result<Next> {
        (self.started, self.ended) = (false, false);
        while let Some(line) = prompt.next()? {
            let (command, rest) = line.split_once(char::is_whitespace).unwrap_or((&line, ""));
            match command {
                "quit" | "q" | "exit" => break,
                "run" | "r" | "start" if self.started => return Ok(Next::Again(line)),
                _ => self
                    .obey(session, command, rest.trim())
                    .unwrap_or_else(|e| crate::say("error", format_args!("{e:#}"))),
            }
        }
        Ok(Next::Quit { ended: self.ended })
    }

    fn obey(&mut self, session: &mut Session<'_>, command: &str, rest: &str) -> Result<()> {
        match command {
            "" => Ok(()),
            "help" | "h" => show(HELP),
            "run" | "r" | "continue" | "c" => self.go(session, None, rest),
            "start" | "step" | "s" => self.go(session, Some(Step::Into), rest),
            "next" | "n" => self.go(session, Some(Step::Over), rest),
            "stepi" | "si" | "nexti" | "ni" => self.go(session, Some(Step::Instruction), rest),
            "finish" | "fin" => self.go(session, Some(Step::Out), rest),
            "break" | "b" => self.set_breakpoint(session, rest),
            "watch" => {
                let number = session.watch(rest)?;
                show(self.stops.entry(number).or_insert(format!("Watchpoint {number}: {rest}")))
            }
            "delete" | "d" => {
                let named = rest.split_whitespace().map(count).collect::<Result<Vec<_>>>()?;
                for number in if named.is_empty() { self.stops.keys().copied().collect() } else { named } {
                    session.delete(number)?;
                    self.stops.remove(&number);
                }
                Ok(())
            }
            "print" | "p" | "print/x" | "p/x" => {
                let value = session.evaluate(rest)?;
                self.prints += 1;
                show(format_args!(
                    "${} = {}",
                    self.prints,
                    if command.ends_with('x') { hex(&value) } else { value.to_string() }
                ))
            }
            "invocation" | "thread" => {
                match rest {
                    "" => {}
                    "any" => return Ok(session.select(None)?),
                    id => session.select(Some(parse::invocation(id).map_err(anyhow::Error::msg)?))?,
                }
                show(format_args!("Following {}", session.invocation()))
            }
            "frame" | "f" | "where" | "backtrace" | "bt" => {
                show(frame(session).context("the invocation is not running")?)
            }
            "list" | "l" => list(session, rest),
            "info" | "i" => {
                let variables = match rest {
                    "locals" => session.locals(),
                    "workgroup" => session.workgroup_memory(),
                    "tensors" => session.tensors(),
                    "breakpoints" | "break" | "b" | "watchpoints" => {
                        return self.stops.values().try_for_each(show);
                    }
                    _ => bail!("`info` takes `locals`, `workgroup`, `tensors` or `breakpoints`"),
                };
                if variables.is_empty() {
                    show("None here.")?;
                }
                variables
                    .iter()
                    .try_for_each(|(name, value)| show(format_args!("{} = {value}", name.escape_debug())))
            }
            _ => bail!("there is no command `{}`; `help` lists them", command.escape_debug()),
        }
    }

    fn set_breakpoint(&mut self, session: &mut Session<'_>, rest: &str) -> Result<()> {
        let (place, condition) =
            rest.split_once(" if ").map_or((rest, None), |(place, test)| (place.trim(), Some(test)));
        let target = match (place.split_at_checked(1), place.rsplit_once(':')) {
            _ if place.is_empty() => {
                Target::Instruction(session.site().context("say where to stop")?.position)
            }
            (Some(("*", position)), _) => Target::Instruction(count(position)?),
            (Some(("%", id)), _) => Target::Spirv(count(id)?),
            (_, Some((file, line))) => Target::FileLine(file, count(line)?),
            _ => place.parse().map_or(Target::Function(place), Target::Line),
        };
        let (number, site) = session.break_at(target, condition)?;
        let condition = condition.map_or(String::new(), |condition| format!(" if {condition}"));
        show(self.stops.entry(number).or_insert(format!("Breakpoint {number} at {site}{condition}")))
    }

    fn go(&mut self, session: &mut Session<'_>, step: Option<Step>, times: &str) -> Result<()> {
        if self.ended {
            bail!("the kernel has ended; `run` starts it again");
        }
        let times = if times.is_empty() { 1 } else { count(times)?.max(1) };
        let function = session.function();
        self.started = true;
        let mut event = Event::Stepped;
        self.timeout.limit(|| {
            for _ in 0..times {
                event = match step {
                    Some(step) => session.step(step),
                    None => session.resume(),
                };
                if !matches!((&event, step), (Event::Stepped, _) | (Event::Breakpoint(_), None)) {
                    break;
                }
            }
            Ok(())
        })?;
        self.ended = matches!(event, Event::Ended | Event::Failed(_));
        let here = frame(session).unwrap_or_default();
        match event {
            Event::Stepped if step == Some(Step::Instruction) => session
                .site()
                .map_or(Ok(()), |site| show(format_args!("*{}  {}", site.position, line(&site)))),
            Event::Stepped if session.function() == function => {
                session.site().map_or(Ok(()), |site| show(line(&site)))
            }
            Event::Breakpoint(number) => show(format_args!("Breakpoint {number}, {here}")),
            Event::BadCondition(number, error) => {
                show(format_args!("Breakpoint {number}, {here}"))?;
                Err(error).context("its condition failed")
            }
            Event::Watch { number, old, new, .. } => {
                let old = old.map_or(String::new(), |old| format!("Old value = {old}\n"));
                let watch = self.stops.get(&number).map_or("", String::as_str);
                show(format_args!("{watch}\n{old}New value = {new}\n{here}"))
            }
            Event::DivergentBarrier => show(format_args!("Only some invocations reach this barrier, {here}")),
            Event::Ended => show("The kernel has ended."),
            Event::Failed(error) => show(format_args!("The kernel has failed: {error}")),
            _ => show(here),
        }
    }
}

fn count(text: &str) -> Result<u32> {
    text.trim().parse().ok().with_context(|| format!("`{}` is not a number", text.escape_debug()))
}

fn line(site: &Site) -> String {
    let text = inert(site.text.as_ref().or(site.spirv.as_ref()).map_or("", String::as_str));
    format!("{:<4}{text}", site.line.map_or(String::new(), |line| line.to_string()))
}

fn frame(session: &Session<'_>) -> Option<String> {
    let (site, function) = (session.site()?, session.function().map(|name| format!("{} ", inert(&name))));
    Some(format!("{}at {site}, {}\n{}", function.unwrap_or_default(), session.invocation(), line(&site)))
}

fn list(session: &Session<'_>, middle: &str) -> Result<()> {
    let text = session.source().context("the kernel does not hold its source")?;
    let here = session.site().and_then(|site| site.line).unwrap_or(0) as usize;
    let middle = if middle.is_empty() { here } else { count(middle)? as usize };
    let lines = (1..).zip(text.lines()).skip(middle.saturating_sub(AROUND + 1)).take(2 * AROUND + 1);
    lines.into_iter().try_for_each(|(n, text)| {
        show(format_args!("{n:<4}{}{}", if n == here { "> " } else { "  " }, inert(text)))
    })
}

/// Integers as their low 32 bits, and floats as those of an `f32`.
fn hex(value: &Value) -> String {
    match value {
        Value::Int(number) if (i32::MIN.into()..0).contains(number) => format!("{:#x}", *number as u32),
        Value::Int(number) => format!("{number:#x}"),
        Value::Unsigned(number) => format!("{number:#x}"),
        Value::Float(number) => format!("{:#010x}", (*number as f32).to_bits()),
        Value::Array { items, len, .. } => {
            let parts: Vec<_> =
                items.iter().map(hex).chain((items.len() < *len).then(|| "...".into())).collect();
            format!("{{{}}}", parts.join(", "))
        }
        other => other.to_string(),
    }
}

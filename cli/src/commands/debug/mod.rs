//! `kernlet debug`: steps through a kernel, on commands from a terminal or a script.

mod console;
mod prompt;

use anyhow::Result;
use console::{Console, Next};
use kernlet::debug::Debugger;
use prompt::Prompt;

use super::run;
use crate::trace;

pub(crate) fn execute(args: &run::Args) -> Result<()> {
    let job = args.prepare_watched()?;
    let mut debugger = Debugger::open_with(&job.options)?;
    let loaded = job.load(&debugger)?;
    let trace = args.trace.start(&debugger)?;
    let (mut prompt, mut console) = (Prompt::new()?, Console::new(args.device.timeout()));
    let mut again = None;
    let ended = loop {
        let mut session = debugger.start(loaded.kernel, &loaded.args()[..], loaded.grid)?;
        match again.take() {
            Some(command) => prompt.push(command),
            None => session.select(args.trace.invocations.first().copied())?,
        }
        match console.talk(&mut session, &mut prompt)? {
            Next::Again(command) => again = Some(command),
            Next::Quit { ended } => break ended.then(|| session.finish()),
        }
        drop(session);
        loaded.restore(&debugger)?;
    };
    trace::finish(trace)?;
    match ended {
        Some(Ok(())) => loaded.save(&debugger),
        Some(Err(error)) => Err(loaded.explain(error)),
        None => Ok(()),
    }
}

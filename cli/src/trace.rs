//! The flags that trace a run.

use std::fs::File;
use std::path::PathBuf;

use anyhow::{Context, Result};
use kernlet::Device;
use kernlet::debug::Trace;

use crate::parse;

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Tracing")]
pub(crate) struct TraceArgs {
    /// Run in software, and write each step as a line of JSON; `-` is standard output
    #[arg(long, value_name = "FILE.jsonl")]
    pub trace: Option<PathBuf>,
    /// Trace or debug the invocation with this global id; may be repeated [default: all]
    #[arg(long = "invocation", alias = "trace-invocation", value_name = "X[,Y[,Z]]", value_parser = parse::invocation)]
    pub invocations: Vec<[u32; 3]>,
}

impl TraceArgs {
    /// Starts the trace, if one is asked for. The file stays even if the run fails, since it shows why.
    pub(crate) fn start(&self, device: &Device) -> Result<Option<Trace>> {
        let Some(path) = &self.trace else { return Ok(None) };
        if path.as_os_str() == "-" {
            return Ok(Some(Trace::start(device, std::io::stdout(), &self.invocations)?));
        }
        let file = File::create(path).with_context(|| format!("cannot write {}", path.display()))?;
        Ok(Some(Trace::start(device, file, &self.invocations)?))
    }
}

/// Ends a trace. A reader that has seen enough, like `head`, is no error.
pub(crate) fn finish(trace: Option<Trace>) -> Result<()> {
    match trace.map_or(Ok(()), Trace::finish) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(error).context("cannot write the trace")
        }
        _ => Ok(()),
    }
}

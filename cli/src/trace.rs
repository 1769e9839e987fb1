//! The flags that trace a run.

use std::io::LineWriter;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use kernlet::Device;
use kernlet::debug::Trace;

use crate::{output, parse};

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
    /// The file, unless it is `-`.
    pub(crate) fn path(&self) -> Option<&Path> {
        self.trace.as_deref().filter(|path| path.as_os_str() != "-")
    }

    /// Starts the trace, if one is asked for. The file stays even if the run fails, since it shows why.
    pub(crate) fn start(&self, device: &Device) -> Result<Option<Trace>> {
        let Some(path) = self.path() else {
            let start = |_| Trace::start(device, std::io::stdout(), &self.invocations);
            return Ok(self.trace.as_ref().map(start).transpose()?);
        };
        // Whole lines, since a timeout or a signal may end the command at any point.
        let file = LineWriter::with_capacity(1 << 16, output::create(path)?);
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

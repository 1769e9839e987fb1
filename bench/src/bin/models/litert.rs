//! LiteRT in a Python process, which runs only when it is asked to, so that the two sides take turns.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use kernlet_bench::Result;

const FAILED: &str = "the peer failed: `python3` needs the packages ai-edge-litert and numpy";

pub(crate) struct LiteRt {
    python: Child,
    answers: BufReader<ChildStdout>,
}

impl LiteRt {
    /// `stem` is the model's path without `.tflite`.
    pub(crate) fn start(stem: &Path, threads: usize) -> Result<Self> {
        let mut command = Command::new("python3");
        command.args(["-c", include_str!("../../../litert.py")]).arg(stem).arg(threads.to_string());
        command.env("OPENBLAS_NUM_THREADS", "1");
        let mut python = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().map_err(|_| FAILED)?;
        let answers = BufReader::new(python.stdout.take().ok_or(FAILED)?);
        Ok(Self { python, answers })
    }

    /// The seconds of each of `runs` inferences.
    pub(crate) fn time(&mut self, runs: usize) -> Result<Vec<f64>> {
        writeln!(self.python.stdin.as_ref().ok_or(FAILED)?, "{runs}").map_err(|_| FAILED)?;
        let mut line = String::new();
        if self.answers.read_line(&mut line)? == 0 {
            return Err(FAILED.into());
        }
        line.split_whitespace().map(|seconds| Ok(seconds.parse()?)).collect()
    }
}

impl Drop for LiteRt {
    fn drop(&mut self) {
        // Waiting closes its input, which ends it.
        _ = self.python.wait();
    }
}

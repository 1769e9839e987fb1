//! The peers that run in Python, behind the protocol of `peers/serve.py`.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

use crate::Result;
use crate::timing::Turn;

/// The peers' process. It has one workload at a time, and sleeps between requests.
pub struct Python {
    child: Child,
    replies: BufReader<ChildStdout>,
    /// What it prints, which matters only if it dies.
    log: File,
}

/// A reply. That to [`Python::prepare`] has the workload's inputs.
pub struct Message {
    pub facts: Value,
    pub blocks: Vec<Vec<u8>>,
}

impl Python {
    /// Starts the program that `PYTHON` names, or else `python3`.
    pub fn start() -> Result<Self> {
        let program = PathBuf::from(std::env::var_os("PYTHON").unwrap_or("python3".into()));
        // The first serves a benchmark that was built on another machine.
        let nearby = Some(Path::new("bench/peers/serve.py")).filter(|script| script.exists());
        let script = nearby.unwrap_or(Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/peers/serve.py")));
        let (mut command, log) = (Command::new(&program), tempfile::tempfile()?);
        command.arg("-B").arg(script).env("OPENBLAS_NUM_THREADS", "1");
        // OpenBLAS chooses for itself, whatever the environment says, unless Kernlet is held to AVX2.
        command.env_remove("OPENBLAS_CORETYPE").env_remove("OPENBLAS_L2_SIZE");
        if kernlet_simd::Level::detect().name().starts_with("avx2") {
            command.env("OPENBLAS_CORETYPE", "Haswell");
        }
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(log.try_clone()?);
        let mut child = command.spawn().map_err(|why| format!("cannot run {}: {why}", program.display()))?;
        let replies = BufReader::new(child.stdout.take().ok_or("Python has no output")?);
        Ok(Self { child, replies, log })
    }

    /// Sets up a workload, such as `arrays.softmax`, in place of the last.
    pub fn prepare(&mut self, name: &str, args: Value) -> Result<Message> {
        self.ask("prepare", json!([name, args]), &[])
    }

    /// The peer's turn at the workload.
    pub fn time(&mut self, turn: Turn) -> Result<Vec<f64>> {
        let mut reply = self.ask("time", json!([turn.warm, turn.length, turn.sample]), &[])?;
        Ok(serde_json::from_value(reply.facts["seconds"].take())?)
    }

    /// Fails unless these are the workload's outputs.
    pub fn check(&mut self, outputs: &[Vec<u8>]) -> Result {
        self.ask("check", json!([]), outputs).map(drop)
    }

    /// The models in these folders, and in the public wheels if there is a folder to keep those in.
    pub fn models(&mut self, folders: &[String], wheels: Option<&str>) -> Result<Vec<PathBuf>> {
        Ok(serde_json::from_value(self.ask("models", json!([folders, wheels]), &[])?.facts["paths"].take())?)
    }

    fn ask(&mut self, method: &str, args: Value, blocks: &[Vec<u8>]) -> Result<Message> {
        let sizes: Vec<usize> = blocks.iter().map(Vec::len).collect();
        match self.exchange(&json!({"do": method, "with": args, "blocks": sizes}), blocks) {
            Ok(reply) => match reply.facts["error"].as_str() {
                Some(error) => Err(error.into()),
                None => Ok(reply),
            },
            Err(_) => {
                let (status, mut log) = (self.child.wait()?, Vec::new());
                self.log.rewind().and_then(|()| self.log.read_to_end(&mut log))?;
                let log = String::from_utf8_lossy(&log);
                let error = format!("Python ended with {status}: {}", log.lines().last().unwrap_or_default());
                // A runtime may abort on one workload and still serve the rest.
                *self = Self::start()?;
                Err(error.into())
            }
        }
    }

    fn exchange(&mut self, request: &Value, blocks: &[Vec<u8>]) -> io::Result<Message> {
        let mut requests = self.child.stdin.as_ref().ok_or(io::ErrorKind::BrokenPipe)?;
        requests.write_all(format!("{request}\n").as_bytes())?;
        blocks.iter().try_for_each(|block| requests.write_all(block))?;
        let mut line = String::new();
        self.replies.read_line(&mut line)?;
        let mut facts: Value = serde_json::from_str(&line)?;
        let sizes: Vec<usize> = serde_json::from_value(facts["blocks"].take())?;
        let mut blocks: Vec<_> = sizes.into_iter().map(|size| vec![0; size]).collect();
        blocks.iter_mut().try_for_each(|block| self.replies.read_exact(block))?;
        Ok(Message { facts, blocks })
    }
}

impl Drop for Python {
    fn drop(&mut self) {
        // Waiting closes its input, which ends it.
        _ = self.child.wait();
    }
}

//! From a graph to a program: `schedule` orders its steps, `plan` places its tensors, and `assemble` gives each step
//! its kernel.
#![allow(unsafe_code, reason = "vouches for the programs that it makes from WGSL")]

mod arena;
mod assemble;
mod concatenation;
mod constants;
mod plan;
mod schedule;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::fmt;

use kernlet_ops::program::Program;
use kernlet_ops::program::writer::{self, Parts};

use self::assemble::Assembler;
use self::plan::Plan;
use crate::error::{Error, Result};
use crate::{Graph, Target, gpu, host, passes};

/// A program that owns its bytes.
#[derive(Clone)]
pub struct Compiled {
    bytes: Vec<u8>,
}

impl Compiled {
    fn checked(written: kernlet_core::Result<Vec<u8>>) -> Result<Self> {
        let bytes = written.map_err(|error| Error::new("", error))?;
        Program::parse(&bytes).map_err(|error| Error::new("", error))?;
        Ok(Self { bytes })
    }

    /// The program as it is stored in a file.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The program, to load on a device.
    pub fn program(&self) -> Program<'_> {
        let program = Program::parse(&self.bytes).expect("`compile` has parsed these bytes");
        // SAFETY: the compiler made each of its packages from WGSL, and they have not changed since.
        unsafe { program.assume_trusted() }
    }
}

impl fmt::Debug for Compiled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.program().fmt(f)
    }
}

impl Graph {
    /// Fuses the nodes, plans their memory and compiles their kernels. The same graph gives the same bytes.
    pub fn compile(&self, target: &Target) -> Result<Compiled> {
        if self.outputs.is_empty() && self.updates.is_empty() {
            return Err(Error::new("", "a graph needs an output"));
        }
        // Native steps bind all the constants at once.
        let fits = |native: &Compiled| native.program().constant_bytes() <= target.binding_bytes;
        let own = target.for_graph(self);
        let compiled = match self.compile_version(&own)? {
            native if own.native_scratch.is_some() && !fits(&native) => {
                self.compile_version(&target.without_native_steps())?
            }
            compiled => compiled,
        };
        // A user's kernel may need what only the GPU has.
        let Some(native) =
            target.host().and_then(|host| self.compile_version(&host.for_graph(self)).ok()).filter(fits)
        else {
            return Ok(compiled);
        };
        Compiled::checked(writer::with_native(&compiled.program(), &native.program()))
    }

    fn compile_version(&self, target: &Target) -> Result<Compiled> {
        let mut graph = self.duplicate();
        graph.detach_roots()?;
        match (target.native_scratch, target.gpu) {
            (Some(scratch_bytes), _) => host::lower(&mut graph, scratch_bytes)?,
            (_, Some(gpu)) => gpu::lower(&mut graph, gpu)?,
            _ => passes::lower(&mut graph)?,
        }
        let mut parts = empty_parts(target);
        let Plan { resets, steps, places, pieces } = graph.plan(target, &mut parts)?;
        let mut assembler = Assembler { graph: &graph, target, places, pieces, known: HashMap::new(), parts };
        assembler.parts.resets = assembler.steps(resets)?;
        assembler.parts.steps = assembler.steps(steps)?;
        assembler.parts.inputs = graph.inputs.iter().map(|port| assembler.port(port)).collect();
        assembler.parts.outputs = graph.outputs.iter().map(|port| assembler.port(port)).collect();
        Compiled::checked(writer::write(&assembler.parts))
    }
}

fn empty_parts(target: &Target) -> Parts {
    Parts {
        inputs: Vec::new(),
        outputs: Vec::new(),
        kernels: Vec::new(),
        scratch_bytes: 0,
        constants: Vec::new(),
        arena_bytes: 0,
        alignment: target.alignment,
        resets: Vec::new(),
        steps: Vec::new(),
    }
}

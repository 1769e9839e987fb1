//! Opens whichever device runs a program fastest: `choice` picks and remembers, and `trial` times a device.

mod choice;
mod trial;

#[cfg(feature = "graph")]
use std::collections::HashMap;
use std::time::Duration;

#[cfg(feature = "graph")]
use kernlet_graph::{Compiled, Graph, Target};
use kernlet_ops::program::{Program, Session};

pub use self::choice::{Candidate, Trial, candidates, choose, fingerprint};
pub use self::trial::{LIMIT, time_runs};
use crate::{Device, Error, Options, Result, open_with};

/// Opens the device that runs a stored program fastest, with its inputs written and its outputs read.
///
/// It tries each GPU on Vulkan and on GLES, and software, for about a tenth of a second each once the program is
/// loaded. A run is given up after 5 s, and a device that fails is passed over. [`Options::backend`] and
/// [`Options::adapter`] narrow the choice, and [`Options::cache`] remembers it for this program, options and drivers.
///
/// A GPU takes only a program that is [trusted](Program::assume_trusted).
pub fn open_fastest(program: &Program<'_>, options: &Options) -> Result<Device> {
    choose(options, &candidates(options)?, &mut { *program })
}

/// Like [`open_fastest`], for a graph or an imported model. It also gives the graph's program for that device.
#[cfg(feature = "graph")]
pub fn compile_for_fastest(graph: &Graph, options: &Options) -> Result<(Device, Compiled)> {
    choose(options, &candidates(options)?, &mut GraphTrial::new(graph))
}

fn time_program(device: &Device, program: &Program<'_>) -> Result<Duration> {
    let mut session = Session::load(device, program)?;
    session.bind_new(device)?;
    let inputs = (0..program.inputs().len()).map(|n| session.input_bytes(n));
    let outputs = (0..program.outputs().len()).map(|n| session.output_bytes(n));
    Ok(time_runs(device, inputs, |encoder| session.run(encoder), outputs)?)
}

impl Trial for Program<'_> {
    type Ready = Device;
    type Error = Error;

    fn identity(&mut self, _: &Options) -> Result<u64> {
        Ok(fingerprint(self.bytes()))
    }

    fn measure(&mut self, on: &Options) -> Result<Duration> {
        time_program(&open_with(on)?, self)
    }

    fn take(&mut self, on: &Options) -> Result<Device> {
        open_with(on)
    }
}

/// Compiles a graph at most once for each device.
#[cfg(feature = "graph")]
pub struct GraphTrial<'a> {
    graph: &'a Graph,
    programs: HashMap<(Option<crate::BackendKind>, Option<String>), Compiled>,
}

#[cfg(feature = "graph")]
impl<'a> GraphTrial<'a> {
    /// It has compiled nothing yet.
    pub fn new(graph: &'a Graph) -> Self {
        Self { graph, programs: HashMap::new() }
    }

    fn open(&mut self, on: &Options) -> Result<(Device, &Compiled)> {
        let (device, key) = (open_with(on)?, (on.backend, on.adapter.clone()));
        if !self.programs.contains_key(&key) {
            self.programs.insert(key.clone(), self.graph.compile(&Target::device(&device))?);
        }
        Ok((device, &self.programs[&key]))
    }
}

#[cfg(feature = "graph")]
impl Trial for GraphTrial<'_> {
    type Ready = (Device, Compiled);
    type Error = Error;

    fn identity(&mut self, on: &Options) -> Result<u64> {
        self.open(on).map(|(_, compiled)| fingerprint(compiled.bytes()))
    }

    fn measure(&mut self, on: &Options) -> Result<Duration> {
        self.open(on).and_then(|(device, compiled)| time_program(&device, &compiled.program()))
    }

    fn take(&mut self, on: &Options) -> Result<Self::Ready> {
        self.open(on).map(|(device, compiled)| (device, compiled.clone()))
    }
}

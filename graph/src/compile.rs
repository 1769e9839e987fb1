//! From a graph to a program: the order of its steps, the plan of its memory, and its kernels.
#![allow(unsafe_code, reason = "vouches for the programs that it makes from WGSL")]

use std::collections::HashMap;
use std::fmt;

use kernlet_core::{Planned, plan};
use kernlet_ops::program::Program;
use kernlet_ops::program::writer::{self, Buffer, Parts, PortParts, StepParts};

use crate::error::{Error, Result};
use crate::graph::{Kind, NodeId};
use crate::scalar::Type;
use crate::wgsl::{self, Place};
use crate::{Graph, Target, Value, passes};

/// Offsets are `i32` in the kernels.
const MAX_BUFFER_BYTES: usize = i32::MAX as usize;

/// A program that owns its bytes.
#[derive(Clone)]
pub struct Compiled {
    bytes: Vec<u8>,
}

impl Compiled {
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

/// A node that is dispatched, and the node whose tensor it writes.
#[derive(Clone, Copy)]
struct Dispatch {
    node: NodeId,
    result: NodeId,
}

impl Graph {
    /// Fuses the nodes, plans their memory and compiles their kernels. The same graph gives the same bytes.
    pub fn compile(&self, target: &Target) -> Result<Compiled> {
        if self.outputs.is_empty() && self.updates.is_empty() {
            return Err(Error::new("", "a graph needs an output"));
        }
        let mut graph = self.duplicate();
        graph.detach_roots()?;
        passes::lower(&mut graph)?;
        let (resets, steps) = graph.dispatches()?;
        let mut parts = Parts {
            inputs: Vec::new(),
            outputs: Vec::new(),
            kernels: Vec::new(),
            constants: Vec::new(),
            arena_bytes: 0,
            alignment: target.alignment,
            resets: Vec::new(),
            steps: Vec::new(),
        };
        let places = graph.place(&resets, &steps, &mut parts)?;
        let mut assembler = Assembler { graph: &graph, target, places, known: HashMap::new(), parts };
        assembler.parts.resets =
            resets.into_iter().map(|step| assembler.step(step)).collect::<Result<_>>()?;
        assembler.parts.steps = steps.into_iter().map(|step| assembler.step(step)).collect::<Result<_>>()?;
        assembler.parts.inputs = graph.inputs.iter().map(|port| assembler.port(port)).collect();
        assembler.parts.outputs = graph.outputs.iter().map(|port| assembler.port(port)).collect();
        let bytes = writer::write(&assembler.parts).map_err(|error| Error::new("", error))?;
        Program::parse(&bytes).map_err(|error| Error::new("", error))?;
        Ok(Compiled { bytes })
    }

    /// Adds a map that copies a node, whatever its kind.
    fn copy(&mut self, node: NodeId, label: &str) -> Result<NodeId> {
        let source = self.nodes[node].value;
        let formula = self.formula(&source, |at| source.at(at)).map_err(|why| Error::new(label, why))?;
        self.set_label(label);
        Ok(self.push(source, Kind::Map(formula), 0).node)
    }

    /// An output must be in the arena and stay as it is, and a state must be read before any is written.
    fn detach_roots(&mut self) -> Result<()> {
        for n in 0..self.outputs.len() {
            let node = self.outputs[n].1.node;
            if matches!(self.nodes[node].kind, Kind::Input | Kind::Constant(_) | Kind::State(_)) {
                self.outputs[n].1.node = self.copy(node, "copy to an output")?;
            }
        }
        for n in 0..self.updates.len() {
            let node = self.updates[n].1;
            if matches!(self.nodes[node].kind, Kind::State(_)) {
                self.updates[n].1 = self.copy(node, "copy of a state")?;
            }
        }
        Ok(())
    }

    /// What a reset dispatches once the arena is zeroed, and what a run dispatches.
    fn dispatches(&mut self) -> Result<(Vec<Dispatch>, Vec<Dispatch>)> {
        let (mut resets, mut steps) = (Vec::new(), Vec::new());
        for node in self.order() {
            match self.nodes[node].kind {
                Kind::Map(_) | Kind::Call(_) => steps.push(Dispatch { node, result: node }),
                Kind::State(first)
                    if self.constant_bytes(first).is_some_and(|bytes| bytes.iter().any(|&b| b != 0)) =>
                {
                    resets.push(Dispatch { node: self.copy(first, "reset of a state")?, result: node });
                }
                _ => {}
            }
        }
        for (state, next) in self.updates.clone() {
            steps.push(Dispatch { node: self.copy(next, "update of a state")?, result: state });
        }
        Ok((resets, steps))
    }

    /// Gives each tensor that is used a place, in the arena or among the constants of `parts`.
    fn place(
        &self,
        resets: &[Dispatch],
        steps: &[Dispatch],
        parts: &mut Parts,
    ) -> Result<HashMap<NodeId, Place>> {
        let end = steps.len() as u32;
        // The first and the last step at which each tensor is alive, in the order of the nodes.
        let mut lives = std::collections::BTreeMap::<NodeId, (u32, u32)>::new();
        let mut touch = |node: NodeId, time: u32| {
            let lasts = matches!(self.nodes[node].kind, Kind::Input | Kind::State(_));
            let life = lives.entry(node).or_insert(if lasts { (0, end) } else { (time, time) });
            life.1 = life.1.max(time);
        };
        for (step, time) in resets.iter().map(|step| (step, 0)).chain(steps.iter().zip(0..)) {
            let node = &self.nodes[step.node];
            let results =
                if let Kind::Call(call) = &node.kind { call.results.clone() } else { vec![step.result] };
            node.operands().into_iter().chain(results).for_each(|node| touch(node, time));
        }
        self.inputs.iter().chain(&self.outputs).for_each(|(_, value)| touch(value.node, end));

        let (mut places, mut planned, mut variables) = (HashMap::new(), Vec::new(), Vec::new());
        for (node, (first, last)) in lives {
            if let Some(bytes) = self.constant_bytes(node) {
                places.insert(node, Place::Constants(parts.constants.len()));
                parts.constants.extend(bytes);
                parts.constants.resize(parts.constants.len().next_multiple_of(parts.alignment), 0);
            } else {
                planned.push(Planned::new(self.nodes[node].value.byte_len(), first..=last));
                variables.push(node);
            }
        }
        parts.arena_bytes = plan(&mut planned, parts.alignment).map_err(|error| Error::new("", error))?;
        places.extend(variables.into_iter().zip(planned.iter().map(|life| Place::Arena(life.offset()))));
        for (what, bytes) in [("activations", parts.arena_bytes), ("constants", parts.constants.len())] {
            if bytes > MAX_BUFFER_BYTES {
                return Err(Error::new(
                    "",
                    format!("the {what} take {bytes} bytes, but the limit is {MAX_BUFFER_BYTES}"),
                ));
            }
        }
        Ok(places)
    }
}

struct Assembler<'a> {
    graph: &'a Graph,
    target: &'a Target,
    places: HashMap<NodeId, Place>,
    /// The number of each kernel that has been compiled, by its source and whether it handles floats.
    known: HashMap<(String, bool), usize>,
    parts: Parts,
}

impl Assembler<'_> {
    fn offset(&self, node: NodeId) -> usize {
        let (Place::Arena(offset) | Place::Constants(offset)) = self.places[&node];
        offset
    }

    fn port(&self, (name, value): &(String, Value)) -> PortParts {
        PortParts {
            name: name.clone(),
            element: value.element().stored(),
            shape: value.shape().into(),
            quantisation: value.quantisation(),
            offset: self.offset(value.node),
        }
    }

    fn step(&mut self, Dispatch { node, result }: Dispatch) -> Result<StepParts> {
        let (nodes, node) = (&self.graph.nodes, &self.graph.nodes[node]);
        let (kernel, groups, buffers, params) = match &node.kind {
            Kind::Map(formula) => {
                let printed =
                    wgsl::print(formula, node.value.element(), self.offset(result), &|id| self.places[&id]);
                let mut buffers = vec![Buffer::Arena(0..self.parts.arena_bytes)];
                buffers.extend(
                    printed.reads_constants.then_some(Buffer::Constants(0..self.parts.constants.len())),
                );
                (
                    self.kernel(printed.wgsl, formula.types.contains(&Type::F32)),
                    printed.groups,
                    buffers,
                    printed.params,
                )
            }
            Kind::Call(call) => {
                let operands = || call.inputs.iter().chain(&call.results);
                let buffer = |&id: &NodeId| {
                    let bytes =
                        self.offset(id)..self.offset(id) + nodes[id].value.byte_len().next_multiple_of(4);
                    if let Place::Arena(_) = self.places[&id] {
                        Buffer::Arena(bytes)
                    } else {
                        Buffer::Constants(bytes)
                    }
                };
                let buffers = operands().map(buffer).collect();
                let has_floats = operands().any(|&id| nodes[id].value.element().is_float());
                let kernel = self.kernel(call.kernel.wgsl.clone(), has_floats).and_then(|number| {
                    let package = kernlet_core::Package::parse(&self.parts.kernels[number])
                        .map_err(|e| e.to_string())?;
                    call.check(&package.interface()).map(|()| number)
                });
                (kernel, call.kernel.groups, buffers, call.kernel.params.clone())
            }
            _ => unreachable!("only maps and calls are dispatched"),
        };
        let (name, shape, kernel) =
            (node.label.to_string(), node.value.shape().into(), kernel.map_err(|why| node.error(why))?);
        let results = if let Kind::Call(call) = &node.kind { call.results.clone() } else { vec![result] };
        let [reads, writes] = [node.operands().into_iter().collect(), results].map(|ids| {
            let in_arena = ids.into_iter().filter(|id| matches!(self.places[id], Place::Arena(_)));
            in_arena.map(|id| self.offset(id)).collect()
        });
        Ok(StepParts { name, macs: node.macs, shape, kernel, groups, buffers, params, reads, writes })
    }

    /// The number of a kernel, which is compiled unless an earlier step has the same.
    fn kernel(&mut self, wgsl: String, has_floats: bool) -> Result<usize, String> {
        let key = (wgsl, has_floats);
        if let Some(&number) = self.known.get(&key) {
            return Ok(number);
        }
        self.parts.kernels.push(self.target.compile(&key.0, has_floats)?.bytes().into());
        self.known.insert(key, self.parts.kernels.len() - 1);
        Ok(self.parts.kernels.len() - 1)
    }
}

//! Gives each step of a program its kernel and its arguments.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use kernlet_cpu::recipe::{self, Operand};
use kernlet_ops::program::writer::{self, Buffer, Parts, PortParts, StepParts};

use super::constants;
use super::schedule::Dispatch;
use crate::error::Result;
use crate::formula::Formula;
use crate::gpu::Gpu;
use crate::graph::{Kind, Node, NodeId};
use crate::host::NativeStep;
use crate::target::FixedForm;
use crate::transformer::Layer;
use crate::wgsl::{self, Layout, Place, Printed};
use crate::{Graph, Target, Value};

/// A step's kernel, or why it has none, and its workgroups, buffers and parameters.
type Launch = (Result<usize, String>, [u32; 3], Vec<Buffer>, Vec<u32>);

/// The tensors of which a step binds only a part, and the bytes of that.
type Part<'a> = Option<(&'a [NodeId], &'a Range<usize>)>;

pub(super) struct Assembler<'a> {
    pub graph: &'a Graph,
    pub target: &'a Target,
    pub places: HashMap<NodeId, Place>,
    /// The tensors that were written in place of each concatenation.
    pub pieces: HashMap<NodeId, Vec<NodeId>>,
    /// The number of each kernel that has been compiled, by its sources. Native steps give their count of bound inputs.
    pub known: HashMap<(String, FixedForm), usize>,
    pub parts: Parts,
}

impl Assembler<'_> {
    fn offset(&self, node: NodeId) -> usize {
        match self.places[&node] {
            Place::Arena(offset) | Place::Constants(offset) => offset,
            Place::Input { .. } => 0,
        }
    }

    pub(super) fn port(&self, (name, value): &(String, Value)) -> PortParts {
        PortParts {
            name: name.clone(),
            element: value.element().stored(),
            shape: value.shape().into(),
            quantisation: value.quantisation(),
            offset: (!self.graph.bound.contains(&value.node)).then(|| self.offset(value.node)),
        }
    }

    pub(super) fn steps(&mut self, dispatches: Vec<Dispatch>) -> Result<Vec<StepParts>> {
        let mut steps = Vec::new();
        for Dispatch { node, result } in dispatches {
            let node = &self.graph.nodes[node];
            let launches = match &node.kind {
                Kind::Layer(layer) => self.layer(node, layer, result)?,
                _ => vec![self.launch(node, result)?],
            };
            let results = if let Kind::Call(call) = &node.kind { call.results.clone() } else { vec![result] };
            let [reads, writes] = [self.written_parts(node.operands()), results].map(|ids| {
                let in_arena = ids.into_iter().filter(|id| matches!(self.places[id], Place::Arena(_)));
                in_arena.map(|id| self.offset(id)).collect::<Vec<_>>()
            });
            let macs = node.macs / launches.len().max(1) as u64;
            for (kernel, groups, buffers, params) in launches {
                let (name, shape) = (node.label.to_string(), node.value.shape().into());
                let (kernel, reads, writes) =
                    (kernel.map_err(|why| node.error(why))?, reads.clone(), writes.clone());
                steps.push(StepParts { name, macs, shape, kernel, groups, buffers, params, reads, writes });
            }
        }
        Ok(steps)
    }

    fn launch(&mut self, node: &Node, result: NodeId) -> Result<Launch> {
        let element = node.value.element();
        let translated = match (&node.kind, self.target.native_scratch) {
            (Kind::Map(formula), Some(most)) => NativeStep::of_map(formula, element).filter(|step| {
                step.scratch_bytes <= most && self.bound_inputs(step).len() <= writer::MOST_BOUND
            }),
            _ => None,
        };
        Ok(match (&node.kind, &translated) {
            (Kind::Native(step), _) => self.native(step, result, None),
            (_, Some(step)) => self.native(step, result, None),
            (Kind::Map(formula), _) => self.generated(node, result, formula, |formula, layout| {
                wgsl::print_map(formula, element, layout, None)
            })?,
            (Kind::Gpu(step), _) => self.generated(node, result, &step.formula, |formula, layout| {
                step.print(formula, element, layout)
            })?,
            (Kind::Call(call), _) => {
                let operands = || call.inputs.iter().chain(&call.results);
                let buffers = operands().map(|&id| self.buffer(id)).collect();
                let kernel = self.kernel(call.kernel.wgsl.clone(), FixedForm::Same).and_then(|number| {
                    let package = kernlet_core::Package::parse(&self.parts.kernels[number])
                        .map_err(|e| e.to_string())?;
                    call.check(&package.interface()).map(|()| number)
                });
                (kernel, call.kernel.groups, buffers, call.kernel.params.clone())
            }
            _ => unreachable!("only maps and calls are dispatched"),
        })
    }

    /// A layer takes several steps if its matrices do not fit the bindings of one.
    fn layer(&mut self, node: &Node, layer: &Layer, result: NodeId) -> Result<Vec<Launch>> {
        let target = self.target;
        if target.is_fixed_point() {
            return Err(node.error("a transformer's layers cannot run in fixed point"));
        }
        let is_native = target.native_scratch.is_some_and(|most| layer.native().scratch_bytes <= most);
        if !is_native && layer.cache().is_some() {
            return Ok(Vec::new());
        }
        let most_matrices = if is_native { writer::MOST_BOUND } else { target.bindings.saturating_sub(2) };
        let count = self.graph.constant_bytes(layer.first[0]).map(bytemuck::pod_read_unaligned);
        let launch = |step: Layer| {
            let matrices: Vec<NodeId> = step.matrices.iter().map(|matrix| matrix.bytes.node).collect();
            let part = step.part.as_ref().map(|part| (&matrices[..], part));
            if is_native {
                return Ok(self.native(&step.native(), result, part));
            }
            let read = step.first.iter().skip(count.iter().len()).chain(&step.rest).copied().collect();
            let (printed, mut buffers) = self.bind(read, result, |layout| {
                wgsl::print_layer(&step, count, target.gpu.is_some_and(Gpu::is_large), layout)
                    .map_err(|why| node.error(why))
            })?;
            buffers.extend(matrices.iter().map(|&id| self.part(id, part)));
            Ok((self.kernel(printed.wgsl, FixedForm::Absent), printed.groups, buffers, printed.params))
        };
        layer.steps(most_matrices, target.binding_bytes).into_iter().map(launch).collect()
    }

    /// Compiles the kernel that `print` makes of a step's formula.
    fn generated(
        &mut self,
        node: &Node,
        result: NodeId,
        formula: &Formula,
        print: impl Fn(&Formula, Layout<'_>) -> Printed,
    ) -> Result<Launch> {
        let mut fixed = FixedForm::Same;
        let (printed, buffers) = self.bind(node.operands(), result, |layout| {
            let printed;
            (printed, fixed) = self
                .target
                .print(formula, |formula| print(formula, layout))
                .map_err(|why| node.error(why))?;
            Ok(printed)
        })?;
        Ok((self.kernel(printed.wgsl, fixed), printed.groups, buffers, printed.params))
    }

    /// Prints a kernel that reads these tensors, and gives the buffers that it binds for them.
    fn bind(
        &self,
        read: Vec<NodeId>,
        result: NodeId,
        print: impl FnOnce(Layout<'_>) -> Result<Printed>,
    ) -> Result<(Printed, Vec<Buffer>)> {
        let bytes = |id: NodeId| self.offset(id)..self.offset(id) + self.graph.nodes[id].value.byte_len();
        let read = read.into_iter().filter(|id| matches!(self.places[id], Place::Constants(_)));
        let bound = constants::bindings(
            read.map(bytes).collect(),
            self.parts.constants.len(),
            self.target.binding_bytes,
        );
        let (place, reach) = (&|id| self.places[&id], &|id| constants::reach(&bound, &bytes(id)));
        let printed = print(Layout { result: self.offset(result), place, reach })?;
        let mut buffers = vec![Buffer::Arena(0..self.parts.arena_bytes)];
        buffers.extend(bound.into_iter().map(Buffer::Constants));
        buffers.extend(printed.inputs.iter().map(|&number| self.buffer(self.graph.inputs[number].1.node)));
        Ok((printed, buffers))
    }

    fn bound_inputs(&self, step: &NativeStep) -> Vec<NodeId> {
        Vec::from_iter(
            BTreeSet::from_iter(step.operands.iter().copied()).intersection(&self.graph.bound).copied(),
        )
    }

    /// Adds a step's recipe to the constants.
    fn native(&mut self, step: &NativeStep, result: NodeId, part: Part<'_>) -> Launch {
        let inputs = self.bound_inputs(step);
        let bound: Vec<Buffer> = inputs.iter().map(|&id| self.part(id, part)).collect();
        let operand = |id: &NodeId| match self.part(*id, part) {
            Buffer::Arena(bytes) => Operand::Arena(bytes),
            Buffer::Constants(bytes) => Operand::Source(0, bytes),
            Buffer::Input(_, bytes) => {
                Operand::Source(1 + inputs.partition_point(|other| other < id), 0..bytes.len())
            }
        };
        let operands: Vec<Operand> = step.operands.iter().map(operand).collect();
        let words = recipe::write(step.call, self.bytes(result), &operands, &step.arguments);
        let Parts { constants, kernels, scratch_bytes, arena_bytes, .. } = &mut self.parts;
        let start = constants.len();
        constants.extend_from_slice(bytemuck::cast_slice(&words));
        *scratch_bytes = step.scratch_bytes.max(*scratch_bytes);
        let kernel = *self.known.entry((inputs.len().to_string(), FixedForm::Absent)).or_insert_with(|| {
            kernels.push(writer::native_kernel(inputs.len()));
            kernels.len() - 1
        });
        let buffers =
            [vec![Buffer::Arena(0..*arena_bytes), Buffer::Constants(0..constants.len())], bound].concat();
        (Ok(kernel), [step.groups(), 1, 1], buffers, writer::native_params(start..constants.len()))
    }

    /// A tensor's whole words.
    fn bytes(&self, id: NodeId) -> Range<usize> {
        self.offset(id)..self.offset(id) + self.graph.nodes[id].value.byte_len().next_multiple_of(4)
    }

    fn buffer(&self, id: NodeId) -> Buffer {
        self.part(id, None)
    }

    fn part(&self, id: NodeId, part: Part<'_>) -> Buffer {
        let bytes = match part {
            Some((cut, bytes)) if cut.contains(&id) => {
                self.offset(id) + bytes.start..self.offset(id) + bytes.end
            }
            _ => self.bytes(id),
        };
        match self.places[&id] {
            Place::Arena(_) => Buffer::Arena(bytes),
            Place::Constants(_) => Buffer::Constants(bytes),
            Place::Input { number, .. } => Buffer::Input(number, bytes),
        }
    }

    /// The same tensors, with each concatenation as the pieces that steps wrote.
    fn written_parts(&self, mut tensors: Vec<NodeId>) -> Vec<NodeId> {
        let mut written = Vec::new();
        while let Some(id) = tensors.pop() {
            match self.pieces.get(&id) {
                Some(pieces) => tensors.extend(pieces),
                None => written.push(id),
            }
        }
        written.reverse();
        written
    }

    /// The number of a kernel, which is compiled unless an earlier step has the same.
    fn kernel(&mut self, wgsl: String, fixed: FixedForm) -> Result<usize, String> {
        let key = (wgsl, fixed);
        if let Some(&number) = self.known.get(&key) {
            return Ok(number);
        }
        self.parts.kernels.push(self.target.compile(&key.0, &key.1)?);
        self.known.insert(key, self.parts.kernels.len() - 1);
        Ok(self.parts.kernels.len() - 1)
    }
}

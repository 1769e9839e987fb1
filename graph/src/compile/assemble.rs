//! Gives each step of a program its kernel and its arguments.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use kernlet_cpu::recipe::{self, Operand};
use kernlet_ops::program::writer::{self, Buffer, Parts, PortParts, StepParts};

use super::constants;
use super::schedule::Dispatch;
use crate::error::Result;
use crate::formula::Formula;
use crate::graph::{Kind, Node, NodeId};
use crate::host::NativeStep;
use crate::target::FixedForm;
use crate::wgsl::{self, Layout, Place, Printed};
use crate::{Graph, Target, Value};

/// A step's kernel, or why it has none, and its workgroups, buffers and parameters.
type Launch = (Result<usize, String>, [u32; 3], Vec<Buffer>, Vec<u32>);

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

    pub(super) fn step(&mut self, Dispatch { node, result }: Dispatch) -> Result<StepParts> {
        let node = &self.graph.nodes[node];
        let element = node.value.element();
        let translated = match (&node.kind, self.target.native_scratch) {
            (Kind::Map(formula), Some(most)) => NativeStep::of_map(formula, element).filter(|step| {
                step.scratch_bytes <= most && self.bound_inputs(step).len() <= writer::MOST_BOUND
            }),
            _ => None,
        };
        let (kernel, groups, buffers, params) = match (&node.kind, &translated) {
            (Kind::Native(step), _) => self.native(step, result),
            (_, Some(step)) => self.native(step, result),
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
        };
        let (name, shape, kernel) =
            (node.label.to_string(), node.value.shape().into(), kernel.map_err(|why| node.error(why))?);
        let results = if let Kind::Call(call) = &node.kind { call.results.clone() } else { vec![result] };
        let [reads, writes] = [self.written_parts(node.operands()), results].map(|ids| {
            let in_arena = ids.into_iter().filter(|id| matches!(self.places[id], Place::Arena(_)));
            in_arena.map(|id| self.offset(id)).collect()
        });
        Ok(StepParts { name, macs: node.macs, shape, kernel, groups, buffers, params, reads, writes })
    }

    /// Compiles the kernel that `print` makes of a step's formula.
    fn generated(
        &mut self,
        node: &Node,
        result: NodeId,
        formula: &Formula,
        print: impl Fn(&Formula, Layout<'_>) -> Printed,
    ) -> Result<Launch> {
        let bytes = |id: NodeId| self.offset(id)..self.offset(id) + self.graph.nodes[id].value.byte_len();
        let read = node.operands().into_iter().filter(|id| matches!(self.places[id], Place::Constants(_)));
        let bound = constants::bindings(
            read.map(bytes).collect(),
            self.parts.constants.len(),
            self.target.binding_bytes,
        );
        let (place, reach) = (&|id| self.places[&id], &|id| constants::reach(&bound, &bytes(id)));
        let layout = Layout { result: self.offset(result), place, reach };
        let (printed, fixed) =
            self.target.print(formula, |formula| print(formula, layout)).map_err(|why| node.error(why))?;
        let mut buffers = vec![Buffer::Arena(0..self.parts.arena_bytes)];
        buffers.extend(bound.into_iter().map(Buffer::Constants));
        buffers.extend(printed.inputs.iter().map(|&number| self.buffer(self.graph.inputs[number].1.node)));
        Ok((self.kernel(printed.wgsl, fixed), printed.groups, buffers, printed.params))
    }

    fn bound_inputs(&self, step: &NativeStep) -> Vec<NodeId> {
        Vec::from_iter(
            BTreeSet::from_iter(step.operands.iter().copied()).intersection(&self.graph.bound).copied(),
        )
    }

    /// Adds a step's recipe to the constants.
    fn native(&mut self, step: &NativeStep, result: NodeId) -> Launch {
        let inputs = self.bound_inputs(step);
        let bound: Vec<Buffer> = inputs.iter().map(|&id| self.buffer(id)).collect();
        let operand = |id: &NodeId| match self.buffer(*id) {
            Buffer::Arena(bytes) => Operand::Arena(bytes),
            Buffer::Constants(bytes) => Operand::Source(0, bytes),
            Buffer::Input(_, bytes) => Operand::Source(1 + inputs.partition_point(|other| other < id), bytes),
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
        match self.places[&id] {
            Place::Arena(_) => Buffer::Arena(self.bytes(id)),
            Place::Constants(_) => Buffer::Constants(self.bytes(id)),
            Place::Input { number, .. } => Buffer::Input(number, self.bytes(id)),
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

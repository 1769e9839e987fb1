//! A plan's steps, run on an arena by the reference evaluator, give what the graph gives.

use kernlet_core::Board;
use kernlet_ops::program::writer::Parts;

use super::plan::Plan;
use super::schedule::Dispatch;
use crate::formula::{Loops, Op};
use crate::graph::{Kind, NodeId};
use crate::passes::tests::{generator, outputs};
use crate::wgsl::Place;
use crate::{Graph, Target, evaluate, passes};

struct Machine {
    graph: Graph,
    plan: Plan,
    parts: Parts,
    arena: Vec<u8>,
    /// How many steps have written over an operand.
    overwrites: usize,
}

impl Machine {
    fn new(graph: &Graph, target: &Target) -> Self {
        let (mut graph, mut parts) = (graph.duplicate(), super::empty_parts(target));
        graph.detach_roots().unwrap();
        passes::lower(&mut graph).unwrap();
        let plan = graph.plan(target, &mut parts).unwrap();
        let mut machine = Self { graph, plan, arena: vec![0; parts.arena_bytes], parts, overwrites: 0 };
        machine.plan.resets.clone().into_iter().for_each(|reset| machine.dispatch(reset));
        machine
    }

    fn bytes(&self, node: NodeId) -> &[u8] {
        let (block, start) = match self.plan.places[&node] {
            Place::Arena(start) => (&self.arena, start),
            Place::Constants(start) => (&self.parts.constants, start),
            Place::Input { .. } => unreachable!("the generator binds no input"),
        };
        &block[start..][..self.graph.nodes[node].value.byte_len()]
    }

    /// As a kernel does, it stores whole words.
    fn write(&mut self, node: NodeId, bytes: &[u8]) {
        let Place::Arena(start) = self.plan.places[&node] else { panic!("it writes a constant") };
        assert_eq!(start % 4, 0);
        self.arena[start..][..bytes.len().next_multiple_of(4)].fill(0xa5);
        self.arena[start..][..bytes.len()].copy_from_slice(bytes);
    }

    fn dispatch(&mut self, Dispatch { node, result }: Dispatch) {
        let Kind::Map(formula) = &self.graph.nodes[node].kind else { panic!("it is no map") };
        let written = self.bytes(result).as_ptr_range();
        let mut overwrites = false;
        for op in &formula.ops {
            let &Op::Load(from, _, index) = op else { continue };
            let read = self.bytes(from).as_ptr_range();
            if read.start < written.end && written.start < read.end {
                assert!(read == written && formula.is_own_index(index), "invocations race");
                overwrites = true;
            }
        }
        let element = self.graph.nodes[node].value.element();
        let bytes = evaluate::map(formula, &Loops::of(formula), element, |from| self.bytes(from));
        self.write(result, &bytes);
        self.overwrites += usize::from(overwrites);
    }

    fn run(&mut self, inputs: &[Vec<u8>]) -> Vec<Vec<u8>> {
        let ports: Vec<NodeId> = self.graph.inputs.iter().map(|(_, input)| input.node).collect();
        ports.iter().zip(inputs).for_each(|(&port, bytes)| self.write(port, bytes));
        self.plan.steps.clone().into_iter().for_each(|step| self.dispatch(step));
        let is_kept = ports.iter().zip(inputs).all(|(&port, bytes)| self.bytes(port) == bytes);
        assert!(is_kept || self.graph.reuses_inputs);
        self.graph.outputs.iter().map(|(_, output)| self.bytes(output.node).into()).collect()
    }
}

#[test]
fn plans_keep_the_outputs_of_random_graphs() {
    let (mut overwrites, mut concatenations, mut copies) = (0, 0, 0);
    let (seeds, microbit) = (0..600, Board::named("microbit").unwrap());
    for seed in seeds.clone() {
        let (graph, runs) = generator::generate(seed);
        let mut machine =
            Machine::new(&graph, &Target::board(if seed % 4 == 0 { Board::PORTABLE } else { microbit }));
        let got: Vec<_> = runs.iter().map(|inputs| machine.run(inputs)).collect();
        assert_eq!(got, outputs(&graph, &runs), "seed {seed}");
        overwrites += machine.overwrites / runs.len();
        concatenations += machine.plan.pieces.len();
        copies += machine.plan.steps.iter().filter(|step| step.node != step.result).count();
    }
    // Each graph has two states.
    let counts = format!("{overwrites} overwrites, {concatenations} concatenations, {copies} copies");
    assert!(overwrites > 600 && concatenations > 60 && (1..seeds.end as usize).contains(&copies), "{counts}");
}

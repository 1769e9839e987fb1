//! Puts the nodes of plans in their loops, gives them registers, and writes their words.

use kernlet_cpu::map::{Header, Opcode, Place};

use super::plan::{Address, Kind, LoopId, Node, Plan, TOP, Target, Value};
use crate::formula::INDEX;
use crate::graph::NodeId;

#[derive(Clone, Copy)]
enum Event {
    Enter(LoopId),
    Run(Value),
    Leave,
}

pub(super) struct Emitter {
    header: Header,
    code: Vec<u32>,
    operands: Vec<NodeId>,
    /// The register of each node of the latest plan.
    registers: Vec<u32>,
}

impl Emitter {
    /// It raises the header's registers and trips to what the pieces need.
    pub(super) fn new(header: Header) -> Self {
        Self { header, code: Vec::new(), operands: Vec::new(), registers: Vec::new() }
    }

    pub(super) fn finish(self) -> (Vec<u32>, Vec<NodeId>) {
        ([bytemuck::cast_slice(&[self.header]), &self.code[..]].concat(), self.operands)
    }

    pub(super) fn piece(&mut self, plan: &Plan) {
        let trips = plan.trips(self.header.grain).into_iter().sum::<f64>();
        self.header.trips = self.header.trips.saturating_add(trips as u32);
        let (mut bodies, mut steps) = (vec![Vec::new(); plan.loops.len()], Vec::new());
        plan.live.iter().for_each(|&value| bodies[plan.nodes[value].home].push(value));
        arrange(plan, &bodies, TOP, &mut steps);
        let counters = self.allocate(plan, &steps);
        // Where each open body starts.
        let mut starts = Vec::new();
        if plan.is_dealt {
            self.code.extend([Opcode::Piece as u32, plan.slabs.start as u32, plan.slabs.len() as u32, 0]);
            starts.push(self.code.len());
            steps.push(Event::Leave);
        }
        for step in steps {
            match step {
                Event::Enter(id) => {
                    let own = plan.loops[id];
                    self.head(Opcode::Loop, [own.axis as u8, 0, 0]);
                    self.code.extend([counters[id], own.extent, own.tile, own.scale, 0]);
                    starts.push(self.code.len());
                }
                Event::Run(value) => self.instruction(plan, value),
                Event::Leave => {
                    let start = starts.pop().expect("a body is open");
                    self.code[start - 1] = (self.code.len() - start) as u32;
                }
            }
        }
    }

    /// Gives each node a register that nothing else needs meanwhile. Returns those of the loops' counters.
    fn allocate(&mut self, plan: &Plan, steps: &[Event]) -> Vec<u32> {
        // A value is needed to the end of any loop that reads it from outside.
        let (mut ends, mut open) = (vec![None; plan.nodes.len()], Vec::<(LoopId, Vec<Value>)>::new());
        for (at, &step) in steps.iter().enumerate() {
            match step {
                Event::Enter(id) => open.push((id, Vec::new())),
                Event::Leave => {
                    open.pop().expect("a loop is open").1.into_iter().for_each(|value| ends[value] = Some(at))
                }
                Event::Run(value) => {
                    ends[value] = Some(at);
                    for input in plan.nodes[value].reads() {
                        if !matches!(plan.nodes[input].kind, Kind::Literal(_) | Kind::Counter) {
                            ends[input] = Some(at);
                            let outermost = open.iter_mut().find(|(id, _)| *id > plan.nodes[input].home);
                            outermost.into_iter().for_each(|(_, values)| values.push(input));
                        }
                    }
                }
            }
        }
        let (mut busy_until, mut counters) = (Vec::<usize>::new(), vec![0; plan.loops.len()]);
        let mut take = |from: usize, until: usize| {
            let register = busy_until.iter().position(|&end| end < from).unwrap_or(busy_until.len());
            busy_until.resize(busy_until.len().max(register + 1), 0);
            busy_until[register] = until;
            self.header.registers = self.header.registers.max(register as u32 + 1);
            register as u32
        };
        self.registers = vec![0; plan.nodes.len()];
        for (at, &step) in steps.iter().enumerate() {
            match step {
                Event::Enter(id) => counters[id] = take(at, at + body_len(&steps[at..])),
                Event::Leave => {}
                Event::Run(value) => {
                    let node = &plan.nodes[value];
                    self.registers[value] = match (&node.target, &node.kind) {
                        (&Target::Totals(totals), _) => self.registers[totals],
                        // A loop that does not widen may write over what it has read.
                        (_, Kind::Compute(operation, _)) if node.size <= operation.sizes()[1] => {
                            take(at + 1, ends[value].unwrap_or(at))
                        }
                        (Target::Own, _) | (_, Kind::Compute(..)) => take(at, ends[value].unwrap_or(at)),
                        _ => continue,
                    };
                    let [rows, columns] = node.shape.map(|counter| plan.loop_of(counter).tile);
                    let bytes = (rows * columns).next_multiple_of(16) * u32::from(node.size);
                    self.header.register_bytes = self.header.register_bytes.max(bytes);
                }
            }
        }
        for (value, node) in plan.nodes.iter().enumerate().filter(|(_, node)| node.kind == Kind::Counter) {
            self.registers[value] = counters[node.home];
        }
        counters
    }

    fn instruction(&mut self, plan: &Plan, value: Value) {
        let node = &plan.nodes[value];
        let literal =
            |input: Value| if let Kind::Literal(bits) = plan.nodes[input].kind { Some(bits) } else { None };
        let inputs: Vec<u32> =
            node.inputs.iter().map(|&input| literal(input).unwrap_or(self.registers[input])).collect();
        let result = if let Target::Result(address) = &node.target { Some(address) } else { None };
        let (register, shape) = (self.registers[value], shape(plan, node));
        let target = if result.is_some() { Place::Tensor } else { Place::Register };
        match &node.kind {
            Kind::Literal(_) | Kind::Counter => unreachable!("they have no instruction"),
            Kind::Ramp(address) => {
                self.code.extend([Opcode::Ramp as u32, shape, register]);
                return self.address(address);
            }
            &Kind::LookUp(table) => {
                let table = self.operand(table);
                return self.code.extend([Opcode::LookUp as u32, shape, register, inputs[0], table]);
            }
            &Kind::Fold(operation, axis, identity) => {
                self.head(Opcode::Fold, [operation as u8, axis as u8, 0]);
                return self.code.extend([shape, register, inputs[1], identity]);
            }
            &Kind::Compute(operation, scalars) => {
                let literals = node
                    .inputs
                    .iter()
                    .rev()
                    .fold(0, |bits, &input| bits << 1 | u8::from(literal(input).is_some()));
                let opcode = if result.is_some() { Opcode::ComputeResult } else { Opcode::Compute };
                self.head(opcode, [operation as u8, scalars, literals]);
                self.code.extend([shape, register].into_iter().chain(inputs));
                return result.into_iter().for_each(|address| self.address(address));
            }
            Kind::Load(tensor, place, address) => {
                let operand = self.operand(*tensor);
                self.head(Opcode::Copy, [node.size, *place as u8, target as u8]);
                self.code.extend([shape].into_iter().chain(inputs).chain([operand]));
                self.address(address);
            }
            Kind::Spread(_) | Kind::Totals(_) => {
                let source = match plan.nodes[node.inputs[0]].shape {
                    _ if literal(node.inputs[0]).is_some() => Place::Literal,
                    [INDEX, INDEX] => Place::Scalar,
                    [_, INDEX] => Place::PerRow,
                    [INDEX, _] => Place::PerColumn,
                    _ => Place::Register,
                };
                self.head(Opcode::Copy, [node.size, source as u8, target as u8]);
                self.code.extend([shape, inputs[0]]);
            }
        }
        match result {
            Some(address) => self.address(address),
            None => self.code.push(register),
        }
    }

    fn operand(&mut self, tensor: NodeId) -> u32 {
        let number = self.operands.iter().position(|&own| own == tensor).unwrap_or_else(|| {
            self.operands.push(tensor);
            self.operands.len() - 1
        });
        number as u32
    }

    fn head(&mut self, opcode: Opcode, [a, b, c]: [u8; 3]) {
        self.code.push(u32::from_le_bytes([opcode as u8, a, b, c]));
    }

    fn address(&mut self, Address { constant, steps, terms }: &Address) {
        self.code.extend([*constant, steps[0], steps[1], terms.len() as i32].map(i32::cast_unsigned));
        self.code.extend(terms.iter().flat_map(|&(value, by)| [self.registers[value], by as u32]));
    }
}

/// Appends the steps of a loop's body.
fn arrange(plan: &Plan, bodies: &[Vec<Value>], id: LoopId, steps: &mut Vec<Event>) {
    let enter = |inner: LoopId, steps: &mut Vec<Event>| {
        if !plan.loops[inner].is_single() {
            steps.push(Event::Enter(inner));
            arrange(plan, bodies, inner, steps);
            steps.push(Event::Leave);
        }
    };
    for &value in &bodies[id] {
        steps.push(Event::Run(value));
        if let Kind::Totals(inner) = plan.nodes[value].kind {
            enter(inner, steps);
        }
    }
    if let Some(inner) = (id + 1..=plan.innermost).find(|&inner| !plan.loops[inner].is_single()) {
        enter(inner, steps);
    }
}

/// How far the end of the loop that starts `steps` is.
fn body_len(steps: &[Event]) -> usize {
    let mut depth = 0;
    let is_end = |step: &Event| {
        depth += i32::from(matches!(step, Event::Enter(_))) - i32::from(matches!(step, Event::Leave));
        depth == 0
    };
    steps.iter().position(is_end).expect("each loop ends")
}

/// The word of a node's shape.
fn shape(plan: &Plan, node: &Node) -> u32 {
    let is_whole = if let Kind::Spread(is_whole) = node.kind { is_whole } else { [false; 2] };
    let [rows, columns] = [0, 1].map(|axis| {
        let own = plan.loop_of(node.shape[axis]);
        if is_whole[axis] || own.is_single() { own.tile } else { 0 }
    });
    rows | columns << 16
}

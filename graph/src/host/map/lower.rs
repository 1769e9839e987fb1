//! Makes the nodes of a plan: addresses, loads, stores and reductions.

use std::collections::HashMap;

use kernlet_cpu::map::{Axis, FUSIONS, Operation, Place};

use super::arithmetic::{commutes, operation_for};
use super::piece::Piece;
use super::plan::{Address, Kind, Node, Plan, Shape, TOP, Target, Value};
use crate::Element;
use crate::formula::{INDEX, Id, Op};
use crate::graph::NodeId;
use crate::scalar::{Binary, Reduction, Type};

const SCALAR: Shape = [INDEX; 2];

pub(super) struct Lowering<'a> {
    pub piece: &'a Piece,
    pub plan: Plan,
    /// The node of each operation that has one so far.
    values: Vec<Option<Value>>,
    known: HashMap<Node, Value>,
}

/// A sum, taken apart.
#[derive(Default)]
struct Linear {
    address: Address,
    /// The counters that the address steps with.
    shape: Shape,
    /// The other terms that change within a block.
    vectors: Vec<(Value, i32)>,
}

/// Adds nodes for the `live` operations of a piece to a plan that has its loops.
pub(super) fn lower(piece: &Piece, live: &[Id], element: Element, plan: Plan) -> Plan {
    let values = vec![None; piece.builder.ops.len()];
    let mut lowering = Lowering { piece, plan, values, known: HashMap::new() };
    for &id in live {
        // A sum that is only an address needs no node.
        if !matches!(piece.builder.ops[id], Op::Sum(..) | Op::Counter(_)) {
            lowering.value(id);
        }
        piece
            .stores
            .iter()
            .filter(|store| store[0].max(store[1]) == id)
            .for_each(|&store| lowering.store(store, element));
    }
    let mut plan = lowering.plan;
    fuse(&mut plan);
    plan
}

impl Lowering<'_> {
    pub(super) fn value(&mut self, id: Id) -> Value {
        if let Some(value) = self.values[id] {
            return value;
        }
        let builder = &self.piece.builder;
        let value = match builder.ops[id] {
            Op::Literal(Type::Bool, truth) => self.literal(truth.wrapping_neg()),
            Op::Literal(_, bits) => self.literal(bits),
            Op::Counter(_) | Op::Sum(..) => {
                let linear = self.linear(id);
                self.sum(linear)
            }
            Op::Load(node, element, index) => {
                let stored = self.load(node, element, index);
                self.widen(stored, element)
            }
            Op::Unary(operation, x) => self.unary(operation, x),
            Op::Binary(operation, a, b) => self.binary(operation, a, b),
            Op::Select(condition, yes, no) => {
                let inputs = [condition, yes, no].map(|x| self.value(x));
                self.compute(Operation::Select, &inputs)
            }
            Op::Digit { x, unit, base } => self.digit(x, unit, base),
            Op::Reduce(reduction, counter, term) => self.reduce(reduction, counter, term),
        };
        *self.values[id].insert(value)
    }

    /// A node in the outermost loop that has what it needs.
    fn node(&self, kind: Kind, inputs: Vec<Value>, shape: Shape, size: u8) -> Node {
        let mut node = Node { kind, inputs, target: Target::Own, shape, home: TOP, size };
        let is_whole = if let Kind::Spread(is_whole) = node.kind { is_whole } else { [false; 2] };
        let tiles = (0..2).filter(|&axis| !is_whole[axis]).map(|axis| self.plan.home_of(shape[axis]));
        node.home = node.reads().map(|value| self.plan.nodes[value].home).chain(tiles).fold(TOP, usize::max);
        node
    }

    fn intern(&mut self, node: Node) -> Value {
        *self.known.entry(node).or_insert_with_key(|node| {
            self.plan.nodes.push(node.clone());
            self.plan.nodes.len() - 1
        })
    }

    pub(super) fn literal(&mut self, bits: u32) -> Value {
        self.intern(self.node(Kind::Literal(bits), Vec::new(), SCALAR, 4))
    }

    pub(super) fn compute(&mut self, operation: Operation, inputs: &[Value]) -> Value {
        let shape = inputs.iter().fold(SCALAR, |shape, &input| join(shape, self.plan.nodes[input].shape));
        let node = self.computation(operation, inputs.to_vec(), shape);
        self.intern(node)
    }

    fn computation(&mut self, operation: Operation, mut inputs: Vec<Value>, shape: Shape) -> Node {
        let nodes = &self.plan.nodes;
        let rank =
            |input: Value| (nodes[input].shape == SCALAR, matches!(nodes[input].kind, Kind::Literal(_)));
        if commutes(operation) && rank(inputs[0]) > rank(inputs[1]) {
            inputs.swap(0, 1);
        }
        let scalars = inputs.iter().rev().fold(0, |bits, &input| bits << 1 | u8::from(rank(input).0));
        let form = operation.forms().iter().copied().filter(|form| form & !scalars == 0).max().unwrap_or(0);
        for (_, input) in inputs.iter_mut().enumerate().filter(|(n, _)| form >> n & 1 == 0) {
            *input = self.spread(*input, shape);
        }
        self.node(Kind::Compute(operation, form), inputs, shape, operation.sizes()[2])
    }

    /// A register that has the value for each element of a block.
    fn spread(&mut self, value: Value, shape: Shape) -> Value {
        let Node { ref kind, shape: own, size, .. } = self.plan.nodes[value];
        if own == shape && !matches!(kind, Kind::Literal(_)) {
            return value;
        }
        // A shorter tile takes the start of it, so it can be made outside the loop.
        let is_whole = [own[0] == INDEX, own == SCALAR];
        self.intern(self.node(Kind::Spread(is_whole), vec![value], shape, size))
    }

    fn linear(&mut self, id: Id) -> Linear {
        let (ops, alone, mut linear) = (&self.piece.builder.ops, [(id, 1)], Linear::default());
        let (constant, terms) = match ops[id] {
            Op::Sum(constant, ref terms) => (constant, &terms[..]),
            Op::Literal(_, bits) => (bits as i32, &[][..]),
            _ => (0, &alone[..]),
        };
        linear.address.constant = constant;
        for &(x, by) in terms {
            let value = if let Op::Counter(_) = ops[x] {
                let (axis, home) = (self.plan.loop_of(x).axis, self.plan.home_of(x));
                if axis != Axis::Neither {
                    (linear.address.steps[axis as usize], linear.shape[axis as usize]) = (by, x);
                }
                if home == TOP {
                    continue;
                }
                self.intern(Node { home, ..self.node(Kind::Counter, Vec::new(), SCALAR, 4) })
            } else {
                self.value(x)
            };
            let is_scalar = self.plan.nodes[value].shape == SCALAR;
            if is_scalar { &mut linear.address.terms } else { &mut linear.vectors }.push((value, by));
        }
        linear
    }

    /// Adds the terms that change least first, so that their sum is made in an outer loop.
    fn sum(&mut self, Linear { address, shape, vectors: mut terms }: Linear) -> Value {
        match (address.constant, shape, &address.terms[..]) {
            (0, SCALAR, []) if !terms.is_empty() => {}
            (0, SCALAR, &[(value, 1)]) => terms.insert(0, (value, 1)),
            (constant, SCALAR, []) => terms.insert(0, (self.literal(constant as u32), 1)),
            _ => terms.insert(0, (self.intern(self.node(Kind::Ramp(address), Vec::new(), shape, 4)), 1)),
        }
        terms.sort_by_key(|&(value, by)| {
            let node = &self.plan.nodes[value];
            (node.home, node.shape.map(|counter| counter != INDEX), by != 1)
        });
        let mut total = None;
        for (value, by) in terms {
            total = Some(match (total, by) {
                (None, 1) => value,
                (None, _) => self.with(Operation::Multiply, value, by as u32),
                (Some(total), 1) => self.compute(Operation::Add, &[total, value]),
                (Some(total), -1) => self.compute(Operation::Subtract, &[total, value]),
                (Some(total), _) => {
                    let product = self.with(Operation::Multiply, value, by as u32);
                    self.compute(Operation::Add, &[product, total])
                }
            });
        }
        total.expect("a sum has a term")
    }

    /// The elements as they are stored.
    fn load(&mut self, node: NodeId, element: Element, index: Id) -> Value {
        let builder = &self.piece.builder;
        let is_byte = matches!(builder.ops[index], Op::Load(_, Element::U8, _) | Op::Binary(Binary::And, ..));
        if element.size() == 1 && is_byte && builder.intervals[index] == Element::U8.interval() {
            let bytes = self.narrow(index, Element::U8);
            let shape = self.plan.nodes[bytes].shape;
            return self.intern(self.node(Kind::LookUp(node), vec![bytes], shape, 1));
        }
        let Linear { mut address, shape, vectors } = self.linear(index);
        let (mut place, mut inputs, mut whole) = (Place::Tensor, Vec::new(), shape);
        if !vectors.is_empty() {
            let mut indices = Linear { vectors, ..Linear::default() };
            let by_element = indices.vectors.iter().any(|term| self.plan.nodes[term.0].shape[1] != INDEX);
            place = if by_element { Place::Indexed } else { Place::IndexedRows };
            let axes = ..=usize::from(by_element);
            indices.address.steps[axes].swap_with_slice(&mut address.steps[axes]);
            indices.shape[axes].copy_from_slice(&shape[axes]);
            inputs.push(self.sum(indices));
            whole = join(shape, self.plan.nodes[inputs[0]].shape);
        }
        self.intern(self.node(Kind::Load(node, place, address), inputs, whole, element.size() as u8))
    }

    fn store(&mut self, [index, value]: [Id; 2], element: Element) {
        let (target, stored) = (Target::Result(self.linear(index).address), self.narrow(value, element));
        let node = self.node(Kind::Spread([false; 2]), vec![stored], self.plan.shape, element.size() as u8);
        self.plan.nodes.push(Node { target, home: self.plan.innermost, ..node });
    }

    fn reduce(&mut self, reduction: Reduction, counter: Id, term: Id) -> Value {
        let (ty, term, own) = (self.piece.builder.types[term], self.value(term), self.plan.loop_of(counter));
        let (operation, identity) = (operation_for(reduction.step(), ty), reduction.identity(ty));
        let [mut shape, mut terms_shape] = [self.plan.nodes[term].shape; 2];
        if own.axis != Axis::Neither {
            (shape[own.axis as usize], terms_shape[own.axis as usize]) = (INDEX, counter);
        }
        let (terms, start) = (self.spread(term, terms_shape), self.literal(identity));
        let totals = self.node(Kind::Totals(self.plan.loop_id(counter)), vec![start], shape, 4);
        let totals = self.intern(Node { home: own.outer, ..totals });
        let kind = match own.axis {
            Axis::Neither => Kind::Compute(operation, 0),
            axis => Kind::Fold(operation, axis, identity),
        };
        let (target, home) = (Target::Totals(totals), self.plan.home_of(counter).max(own.outer));
        self.plan.nodes.push(Node {
            kind,
            inputs: vec![totals, terms],
            target,
            shape: terms_shape,
            home,
            size: 4,
        });
        totals
    }
}

/// The shape of what depends on both.
fn join(a: Shape, b: Shape) -> Shape {
    [a[0].max(b[0]), a[1].max(b[1])]
}

/// Joins nodes to their only users where one instruction does both, and lists the nodes that are left.
fn fuse(plan: &mut Plan) {
    let mut users = vec![0; plan.nodes.len()];
    for (value, node) in plan.nodes.iter().enumerate().rev() {
        if users[value] > 0 || node.target != Target::Own {
            node.reads().for_each(|input| users[input] += 1);
        }
    }
    for value in 0..users.len() {
        let node = &plan.nodes[value];
        let joined = node.inputs.iter().enumerate().find_map(|(n, &input)| {
            let inner = &plan.nodes[input];
            let is_its_own = users[input] == 1 && (inner.shape, inner.home) == (node.shape, node.home);
            Some((input, is_its_own.then(|| joined(plan, inner, node, n))??))
        });
        if let Some((input, joined)) = joined.filter(|_| users[value] > 0 || node.target != Target::Own) {
            (plan.nodes[value], users[input]) = (joined, 0);
        }
    }
    let is_live = |(value, node): &(Value, &Node)| {
        (users[*value] > 0 || node.target != Target::Own)
            && !matches!(node.kind, Kind::Literal(_) | Kind::Counter)
    };
    plan.live = plan.nodes.iter().enumerate().filter(is_live).map(|(value, _)| value).collect();
}

/// One node that does the work of `outer` and of its input `n`, which is `inner`.
fn joined(plan: &Plan, inner: &Node, outer: &Node, n: usize) -> Option<Node> {
    match (&inner.kind, &outer.kind, &outer.target) {
        (&Kind::Compute(first, own), &Kind::Compute(second, scalars), _) if n == 0 || commutes(second) => {
            let &[.., both] = FUSIONS.iter().find(|fusion| fusion[..2] == [first, second])?;
            let others = if n == 0 { scalars >> 1 } else { scalars & 1 };
            let (form, mut inputs) = (own | others << inner.inputs.len(), inner.inputs.clone());
            inputs.extend(outer.inputs.iter().enumerate().filter(|&(at, _)| at != n).map(|(_, input)| input));
            both.forms().contains(&form).then(|| Node {
                kind: Kind::Compute(both, form),
                inputs,
                ..outer.clone()
            })
        }
        (Kind::Compute(..) | Kind::Load(..), Kind::Spread(_), Target::Result(to)) => {
            let columns = plan.loop_of(outer.shape[1]);
            let is_even = outer.shape[0] == INDEX
                || (columns.is_single()
                    && to.steps[1].checked_mul(columns.extent as i32) == Some(to.steps[0]));
            (is_even || !matches!(inner.kind, Kind::Load(_, Place::Indexed, _)))
                .then(|| Node { target: outer.target.clone(), ..inner.clone() })
        }
        _ => None,
    }
}

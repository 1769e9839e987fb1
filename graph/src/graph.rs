//! The graph's nodes, and the calls that add the simple ones.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use crate::error::{Error, Result};
use crate::firmware::Offer;
use crate::formula::{Builder, Formula, INDEX, Loops, Op};
use crate::gpu::GpuStep;
use crate::host::NativeStep;
use crate::kernel::Call;
use crate::product::Product;
use crate::transformer::Layer;
use crate::{Element, Expr, Quantisation, Value, fixed_point, passes};

/// A node's place in its graph.
pub(crate) type NodeId = usize;

#[derive(Clone, Debug)]
pub(crate) enum Kind {
    Input,
    Constant(Arc<[u8]>),
    /// It starts as this constant, which may be a shorter one if it is all zeros.
    State(NodeId),
    Map(Formula),
    Product(Product),
    /// One call of a tuned loop, once the graph is lowered for a host's processor.
    Native(Arc<NativeStep>),
    /// A product in tiles or a reduction in teams, once the graph is lowered for a GPU.
    Gpu(Arc<GpuStep>),
    /// A part of a transformer, whose work follows a count of tokens.
    Layer(Arc<Layer>),
    /// A user's kernel. It holds nothing itself.
    Call(Arc<Call>),
    /// One of the tensors that this call writes.
    Result(NodeId),
}

#[derive(Clone, Debug)]
pub(crate) struct Node {
    pub kind: Kind,
    pub value: Value,
    pub label: Arc<str>,
    /// How many products it sums.
    pub macs: u64,
    /// A prebuilt layer that gives the same bytes.
    pub offer: Option<Arc<Offer>>,
    /// A step of a host that gives the same result.
    pub host_offer: Option<Arc<NativeStep>>,
}

impl Node {
    /// The nodes that must be computed before it.
    pub(crate) fn operands(&self) -> Vec<NodeId> {
        match &self.kind {
            Kind::Input | Kind::Constant(_) | Kind::State(_) => Vec::new(),
            Kind::Map(formula) => formula.loads().map(|(_, node)| node).collect(),
            Kind::Product(product) => vec![product.input.node, product.filters.node],
            Kind::Native(step) => step.operands.clone(),
            Kind::Gpu(step) => step.operands(),
            Kind::Layer(layer) => layer.operands(),
            Kind::Call(call) => call.inputs.clone(),
            Kind::Result(call) => vec![*call],
        }
    }

    pub(crate) fn error(&self, cause: impl ToString) -> Error {
        Error::new(&self.label, cause)
    }
}

/// Tensors of fixed shapes, and how each is computed from others.
///
/// A call that fails adds nothing.
#[derive(Debug)]
pub struct Graph {
    number: u32,
    label: Arc<str>,
    pub(crate) nodes: Vec<Node>,
    pub(crate) inputs: Vec<(String, Value)>,
    /// The inputs that are outside the arena.
    pub(crate) bound: BTreeSet<NodeId>,
    pub(crate) outputs: Vec<(String, Value)>,
    /// Each state that changes, and what it becomes when a run ends. They are in the order of the states.
    pub(crate) updates: Vec<(NodeId, NodeId)>,
    pub(crate) reuses_inputs: bool,
    /// The operations that have gone into folding constants.
    pub(crate) folding_work: u64,
}

impl Default for Graph {
    fn default() -> Self {
        Self::new()
    }
}

impl Graph {
    /// With nothing in it.
    pub fn new() -> Self {
        static NEXT: AtomicU32 = AtomicU32::new(0);
        let (label, nodes, inputs, bound, outputs, updates, folding_work) = Default::default();
        Self {
            number: NEXT.fetch_add(1, Ordering::Relaxed),
            label,
            nodes,
            inputs,
            bound,
            outputs,
            updates,
            reuses_inputs: false,
            folding_work,
        }
    }

    /// Names the nodes that follow, in errors and in a program's steps. Without a label, a node goes by its number.
    pub fn set_label(&mut self, label: &str) {
        self.label = label.into();
    }

    /// Lets a run use the inputs' bytes for other tensors once it has read them, which makes the arena smaller.
    ///
    /// Every input must then be written before every run, and writing one may spoil the outputs of the run before.
    pub fn reuse_inputs(&mut self, on: bool) {
        self.reuses_inputs = on;
    }

    /// Adds a tensor that is written before each run. It keeps its value, unless inputs are [reused](Self::reuse_inputs).
    pub fn input(&mut self, name: &str, element: Element, shape: &[usize]) -> Result<Value> {
        self.quantised_input(name, element, shape, Quantisation::NONE)
    }

    /// The same, for integers that stand for other numbers.
    pub fn quantised_input(
        &mut self,
        name: &str,
        element: Element,
        shape: &[usize],
        quantisation: Quantisation,
    ) -> Result<Value> {
        let value = self.push(self.describe(element, shape)?, Kind::Input, 0).with_quantisation(quantisation);
        self.inputs.push((name.into(), value));
        Ok(value)
    }

    /// Adds an input that a program reads from a tensor of yours, such as a camera's buffer, and does not copy.
    ///
    /// Give it with [`Session::bind`](kernlet_ops::program::Session::bind). Each takes a binding in the steps that read it.
    pub fn bound_input(&mut self, name: &str, element: Element, shape: &[usize]) -> Result<Value> {
        self.input(name, element, shape).inspect(|value| _ = self.bound.insert(value.node))
    }

    /// Has `value` take the place of an input, such as that of an imported model. The inputs after it move up.
    pub fn feed(&mut self, input: Value, value: Value) -> Result<()> {
        self.check_own(&input).and(self.check_own(&value))?;
        let Some(place) = self.inputs.iter().position(|(_, own)| own.node == input.node) else {
            return Err(self.error("only an input can be fed"));
        };
        let input = self.inputs[place].1;
        if (input.element(), input.shape()) != (value.element(), value.shape()) {
            return Err(self.error(format!(
                "an input of {} cannot be fed {}",
                input.outline(),
                value.outline()
            )));
        }
        if input.quantisation() != value.quantisation() && !input.element().is_float() {
            let [wanted, given] = [input, value].map(|value| value.quantisation());
            return Err(self.error(format!("an input in {wanted:?} cannot be fed integers in {given:?}")));
        }
        if self.order_from([value.node].into_iter()).contains(&input.node) {
            return Err(self.error("an input cannot be fed what is computed from it"));
        }
        let copy = self.formula(&input.raw(), |at| value.raw().at(at)).map_err(|why| self.error(why))?;
        self.nodes[input.node].kind = Kind::Map(copy);
        // Or a host would run the loop, and then copy what it made.
        self.nodes[input.node].host_offer = self.nodes[value.node].host_offer.clone();
        self.bound.remove(&input.node);
        self.inputs.remove(place);
        Ok(())
    }

    /// Makes `value` the next output.
    pub fn output(&mut self, name: &str, value: Value) -> Result<()> {
        self.check_own(&value)?;
        self.outputs.push((name.into(), value));
        Ok(())
    }

    /// The inputs so far, with their names.
    pub fn inputs(&self) -> &[(String, Value)] {
        &self.inputs
    }

    /// The outputs so far, with their names.
    pub fn outputs(&self) -> &[(String, Value)] {
        &self.outputs
    }

    /// Adds a constant, from its little-endian bytes.
    pub fn constant(&mut self, element: Element, shape: &[usize], bytes: &[u8]) -> Result<Value> {
        let value = self.describe(element, shape)?;
        if bytes.len() != value.byte_len() {
            let (given, needed) = (bytes.len(), value.byte_len());
            return Err(
                self.error(format!("a constant has {given} bytes, but its shape {shape:?} needs {needed}"))
            );
        }
        Ok(self.push(value, Kind::Constant(bytes.into()), 0))
    }

    /// Adds a constant, from its elements.
    pub fn constant_from<T: kernlet_core::Element>(
        &mut self,
        shape: &[usize],
        elements: &[T],
    ) -> Result<Value> {
        use Element::{F16, F32, I8, I16, I32, I64, U8, U32};
        let element = match T::TYPE {
            kernlet_core::ElementType::Fixed(fraction_bits) => Some(Element::Fixed(fraction_bits)),
            plain => {
                [I8, U8, I16, I32, U32, I64, F16, F32].into_iter().find(|element| element.stored() == plain)
            }
        };
        let element =
            element.ok_or_else(|| self.error(format!("a graph's tensors cannot hold {}", T::TYPE)))?;
        self.constant(element, shape, bytemuck::cast_slice(elements))
    }

    /// The bytes of a constant. A map of constants is one too, unless it is far larger than they are.
    pub fn bytes(&self, value: Value) -> Option<&[u8]> {
        self.check_own(&value).ok().and_then(|()| self.constant_bytes(value.node))
    }

    pub(crate) fn constant_bytes(&self, node: NodeId) -> Option<&[u8]> {
        if let Kind::Constant(bytes) = &self.nodes[node].kind { Some(bytes) } else { None }
    }

    /// Adds a tensor whose element at each place is `element_at` of that place's coordinates.
    pub fn map(
        &mut self,
        element: Element,
        shape: &[usize],
        element_at: impl FnOnce(&[Expr]) -> Expr,
    ) -> Result<Value> {
        let value = self.describe(element, shape)?;
        let formula = self.formula(&value, element_at).map_err(|why| self.error(why))?;
        let loops = Loops::of(&formula);
        if loops.homes[formula.root] != INDEX {
            return Err(
                self.error("a coordinate is used outside the map or the reduction that it belongs to")
            );
        }
        let macs = loops.macs(&formula);
        let kind = passes::fold(self, &value, &formula, &loops).map_or(Kind::Map(formula), Kind::Constant);
        Ok(self.push(value, kind, macs))
    }

    /// Adds a tensor that lasts from run to run. It starts as the constant `initial`, and after each reset.
    ///
    /// All through a run it has the value that it had when the run began.
    pub fn state(&mut self, initial: Value) -> Result<Value> {
        if self.bytes(initial).is_none() {
            return Err(self.error("a state must start as a constant of its graph"));
        }
        let value = self.describe(initial.element(), initial.shape())?;
        Ok(self.push(value, Kind::State(initial.node), 0).with_quantisation(initial.quantisation()))
    }

    /// Gives a [state](Self::state) the value `next` when a run ends, in place of any that it was given before.
    pub fn update(&mut self, state: Value, next: Value) -> Result<()> {
        self.check_own(&state).and(self.check_own(&next))?;
        if !matches!(self.nodes[state.node].kind, Kind::State(_)) {
            return Err(self.error("only a state can be updated"));
        }
        if (state.element(), state.len()) != (next.element(), next.len()) {
            return Err(self.error(format!(
                "a state of {} cannot become {}",
                state.outline(),
                next.outline()
            )));
        }
        match self.updates.binary_search_by_key(&state.node, |&(other, _)| other) {
            Ok(n) => self.updates[n].1 = next.node,
            Err(n) => self.updates.insert(n, (state.node, next.node)),
        }
        Ok(())
    }

    /// The formula of a map that makes `value`.
    pub(crate) fn formula(
        &self,
        value: &Value,
        element_at: impl FnOnce(&[Expr]) -> Expr,
    ) -> Result<Formula, Rc<str>> {
        let (index, mut stride) = (Expr::counter(value.len()), value.len());
        let coordinate = |&extent: &usize| {
            stride /= extent;
            &index / stride % extent
        };
        let coordinates: Vec<Expr> = value.shape().iter().map(coordinate).collect();
        let (mut term, index) = (element_at(&coordinates).0?, index.0?);
        let element = value.element();
        if term.ty != element.ty() {
            return Err(format!("a map of {element:?} takes `{}`, not `{}`", element.ty(), term.ty).into());
        }
        if let Element::Fixed(fraction_bits) = element {
            term = fixed_point::element::encode(&Expr(Ok(term)), fraction_bits).0?;
        }
        let (mut builder, mut is_foreign) = (Builder::new(value.len()), false);
        let mut seen = HashMap::from([(Rc::as_ptr(&index), INDEX)]);
        let root = builder.term(&term, &mut seen, &mut |builder, term, op| match op {
            Op::Load(..) if term.graph != Some(self.number) => {
                is_foreign = true;
                builder.intern(op)
            }
            op => passes::add_folded(self, builder, op),
        });
        let root = builder.narrow(root, element.raw());
        if is_foreign { Err(FOREIGN.into()) } else { Ok(builder.finish(root)) }
    }

    /// The nodes that the outputs and the states need, each after its operands.
    pub(crate) fn order(&self) -> Vec<NodeId> {
        self.order_from(self.roots())
    }

    /// These nodes in turn, each after all that it needs.
    pub(crate) fn order_from(&self, roots: impl DoubleEndedIterator<Item = NodeId>) -> Vec<NodeId> {
        let (mut order, mut is_seen) = (Vec::new(), vec![false; self.nodes.len()]);
        // Each node is on the stack first to be opened, and then to be put in the order.
        let mut stack: Vec<(NodeId, bool)> = roots.rev().map(|node| (node, false)).collect();
        while let Some((node, is_open)) = stack.pop() {
            if is_open {
                order.push(node);
            } else if !std::mem::replace(&mut is_seen[node], true) {
                stack.push((node, true));
                stack.extend(self.nodes[node].operands().into_iter().rev().map(|operand| (operand, false)));
            }
        }
        order
    }

    /// The nodes whose values outlast a run.
    pub(crate) fn roots(&self) -> impl DoubleEndedIterator<Item = NodeId> {
        self.outputs.iter().map(|(_, value)| value.node).chain(self.updates.iter().map(|&(_, next)| next))
    }

    /// The value of the next node.
    pub(crate) fn describe(&self, element: Element, shape: &[usize]) -> Result<Value> {
        Value::new(self.number, self.nodes.len(), element, shape).map_err(|why| self.error(why))
    }

    pub(crate) fn push(&mut self, mut value: Value, kind: Kind, macs: u64) -> Value {
        value.node = self.nodes.len();
        self.nodes.push(Node {
            kind,
            value: value.raw(),
            label: self.next_label(),
            macs,
            offer: None,
            host_offer: None,
        });
        value
    }

    pub(crate) fn check_own(&self, value: &Value) -> Result<()> {
        if value.graph == self.number { Ok(()) } else { Err(self.error(FOREIGN)) }
    }

    /// A copy for the passes to rewrite. It must not reach the user, since it takes the original's values.
    pub(crate) fn duplicate(&self) -> Self {
        let Self { nodes, inputs, outputs, updates, .. } = self;
        let (nodes, inputs, outputs, updates) =
            (nodes.clone(), inputs.clone(), outputs.clone(), updates.clone());
        Self { label: Arc::default(), nodes, inputs, bound: self.bound.clone(), outputs, updates, ..*self }
    }

    /// An error about the next node.
    pub(crate) fn error(&self, cause: impl ToString) -> Error {
        Error::new(&self.next_label(), cause)
    }

    fn next_label(&self) -> Arc<str> {
        if self.label.is_empty() { format!("node {}", self.nodes.len()).into() } else { self.label.clone() }
    }
}

const FOREIGN: &str = "a value belongs to another graph";

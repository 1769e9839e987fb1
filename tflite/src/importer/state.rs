//! Variables, which an operator sees change in the middle of a run, over the graph's states, which change at its end.

use std::collections::{HashMap, HashSet};

use kernlet_graph::{Element, Expr, Value};

use super::{Importer, Op, Slot, types};
use crate::fault::{Fault, Result, ensure, malformed, unsupported};
use crate::tensor::Tensor;

/// What a variable is known by.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Key<'a> {
    /// The numbers of a subgraph and of its variable tensor.
    Tensor(usize, usize),
    /// A resource's container and name.
    Resource(&'a [u8], &'a [u8]),
}

#[derive(Default)]
pub(super) struct States<'a> {
    variables: HashMap<Key<'a>, Variable>,
    /// In a branch, whether it and all those around it are taken.
    condition: Option<Value>,
    /// Whether a subgraph that runs once is being imported, whose assignments give variables their first values.
    is_initialising: bool,
    /// Those subgraphs, as far as they have been imported.
    initialisers: HashSet<usize>,
}

struct Variable {
    /// Its value so far in the run. Until it has a state, this is its first value.
    current: Value,
    state: Option<Value>,
}

impl<'a> Importer<'a> {
    /// One that was never assigned is zeros, as `tensor` declares them.
    pub(super) fn read_variable(&mut self, key: Key<'a>, tensor: &Tensor<'_>) -> Result<Value> {
        let quantisation = types::quantisation(tensor)?;
        if !self.states.variables.contains_key(&key) {
            let Some(element) = types::element(tensor.element) else {
                return unsupported(format!("on {}", tensor.element));
            };
            self.add_variable(
                key,
                element,
                &types::stored_shape(tensor, types::shape(tensor)?),
                quantisation.zero_point,
            )?;
        }
        if !self.states.is_initialising {
            self.state_of(key)?;
        }
        Ok(self.states.variables[&key].current.with_quantisation(quantisation))
    }

    fn assign_variable(&mut self, key: Key<'a>, next: Value) -> Result<()> {
        if self.states.is_initialising {
            let is_used = self.states.variables.get(&key).is_some_and(|variable| variable.state.is_some());
            if is_used || self.states.condition.is_some() || self.graph.bytes(next).is_none() {
                return unsupported("with a first value that is computed, or that comes late");
            }
            self.states.variables.insert(key, Variable { current: next, state: None });
            return Ok(());
        }
        if !self.states.variables.contains_key(&key) {
            self.add_variable(key, next.element(), next.shape(), next.quantisation().zero_point)?;
        }
        let (state, before) = (self.state_of(key)?, self.states.variables[&key].current);
        if (next.element(), next.len()) != (state.element(), state.len()) {
            return unsupported("that changes a variable's type or size");
        }
        let current = self.update(state, before, next)?;
        self.states.variables.insert(key, Variable { current, state: Some(state) });
        Ok(())
    }

    fn add_variable(
        &mut self,
        key: Key<'a>,
        element: Element,
        shape: &[usize],
        zero_point: i32,
    ) -> Result<()> {
        // The references start only `INT8` at its zero point.
        let byte = if element == Element::I8 { zero_point as u8 } else { 0 };
        let current = self.constants.filled(&mut self.graph, element, shape, byte)?;
        self.states.variables.insert(key, Variable { current, state: None });
        Ok(())
    }

    fn state_of(&mut self, key: Key<'a>) -> Result<Value> {
        let Variable { current, state } = self.states.variables[&key];
        if let Some(state) = state {
            return Ok(state);
        }
        let state = self.graph.state(current)?;
        self.states.variables.insert(key, Variable { current: state, state: Some(state) });
        Ok(state)
    }

    /// Makes a state `next`, or `before` in a branch that is not taken. Gives what it becomes.
    fn update(&mut self, state: Value, before: Value, mut next: Value) -> Result<Value> {
        if let Some(taken) = self.states.condition {
            let before = before.reshape(next.shape())?;
            next = self.graph.map(next.element(), next.shape(), |at| {
                taken.at_index(0).select(next.at(at), before.at(at))
            })?;
        }
        self.graph.update(state, next)?;
        Ok(next)
    }
}

impl<'a> Op<'_, 'a> {
    /// Gives a new value to input `n`, which is a variable tensor or the handle of a resource.
    pub(crate) fn assign(&mut self, n: usize, next: Value) -> Result<()> {
        let tensor = self.declared_input(n)?;
        let key =
            if tensor.variable { Key::Tensor(self.scope.number, tensor.number) } else { self.resource(n)? };
        self.importer.assign_variable(key, next)
    }

    /// A state that the operator keeps to itself. It starts as zeros; `graph().state` starts one as anything else.
    pub(crate) fn zeroed_state(&mut self, element: Element, shape: &[usize]) -> Result<Value> {
        let zeros = self.importer.constants.filled(&mut self.importer.graph, element, shape, 0)?;
        Ok(self.graph().state(zeros)?)
    }

    /// Gives such a state its value for the next run. Unlike `graph().update`, it heeds the branch that it is in.
    pub(crate) fn update(&mut self, state: Value, next: Value) -> Result<()> {
        self.importer.update(state, state, next).map(drop)
    }

    pub(crate) fn give_resource(&mut self, container: &'a [u8], name: &'a [u8]) -> Result<()> {
        // Names are hashed at each use.
        ensure!(container.len() + name.len() <= 4096, "a variable's name has over 4,096 bytes");
        self.give_slot(Slot::Resource(Key::Resource(container, name)))
    }

    /// The value of the resource whose handle is input `n`.
    pub(crate) fn read_resource(&mut self, n: usize) -> Result<Value> {
        let (key, result) = (self.resource(n)?, self.declared_output(0)?);
        self.importer.read_variable(key, &result)
    }

    /// Imports a subgraph that gives variables their first values.
    pub(crate) fn call_once(&mut self, subgraph: usize) -> Result<()> {
        if !self.importer.states.initialisers.insert(subgraph) {
            return Ok(());
        }
        let states = &mut self.importer.states;
        let outer = (states.condition.take(), std::mem::replace(&mut states.is_initialising, true));
        let outcome = self.call(subgraph, Vec::new());
        (self.importer.states.condition, self.importer.states.is_initialising) = outer;
        outcome.map(drop)
    }

    /// Imports a subgraph whose assignments count only where the `bool` `taken` holds.
    pub(crate) fn call_if(
        &mut self,
        taken: Expr,
        subgraph: usize,
        arguments: Vec<Slot<'a>>,
    ) -> Result<Vec<Slot<'a>>> {
        let outer = self.importer.states.condition;
        let taken = outer.map_or(taken.clone(), |outer| outer.at_index(0) & taken);
        self.importer.states.condition = Some(self.graph().map(Element::Bool, &[], |_| taken)?);
        let outcome = self.call(subgraph, arguments);
        self.importer.states.condition = outer;
        outcome
    }

    fn resource(&mut self, n: usize) -> Result<Key<'a>> {
        match self.slot(n)? {
            Slot::Resource(key) => Ok(key),
            Slot::Unknown => Err(Fault::Blocked),
            _ => malformed(format!("input {n} is not a variable")),
        }
    }
}

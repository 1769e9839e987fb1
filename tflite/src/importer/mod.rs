//! Turns a model into a graph, by giving each operator in turn to its entry in `operators`.
//!
//! An operator that Kernlet lacks does not end the walk. Its results get stand-ins, so that the rest are checked too.

mod constants;
mod inputs;
mod op;
mod prebuilt;
mod sparse;
mod state;
mod types;

use std::collections::{BTreeSet, HashMap, HashSet};

use kernlet_graph::{Graph, Value};

pub(crate) use self::op::Op;
use self::prebuilt::is_reshape;
pub(crate) use self::prebuilt::{Reading, not_prebuilt};
use self::state::{Key, States};
use crate::fault::{Fault, Result, ensure, unsupported};
use crate::file::{File, MAX_OPERATORS, Operator, Signature, Subgraph};
use crate::metadata::{self, Metadata};
use crate::schema::BuiltinOperator;
use crate::{Error, Options, operators};

/// How deep subgraphs may call each other.
const MAX_DEPTH: usize = 16;

/// A model as a graph, with what its file says about it.
#[derive(Debug)]
#[non_exhaustive]
pub struct Imported {
    /// Its inputs and outputs are in the model's order. They have the signature's names, or else their tensors'.
    pub graph: Graph,
    /// The names of all the file's signatures, for [`Options::signature`].
    pub signatures: Vec<String>,
    /// One for each input.
    pub inputs: Vec<Metadata>,
    /// One for each output.
    pub outputs: Vec<Metadata>,
}

/// What a tensor of the file has become.
#[derive(Clone)]
pub(crate) enum Slot<'a> {
    Value(Value),
    /// It has this shape, and no elements. A graph has no such tensors.
    Empty(Vec<usize>),
    /// The handle of a resource variable.
    Resource(Key<'a>),
    /// The result of an operator that Kernlet lacks, for which no stand-in could be made.
    Unknown,
}

struct Importer<'a> {
    file: File<'a>,
    options: &'a Options,
    reading: Reading,
    graph: Graph,
    lacks: BTreeSet<String>,
    constants: constants::Constants,
    states: States<'a>,
    /// How many subgraphs are being imported.
    depth: usize,
    /// How many operators have been read. A subgraph counts each time that it is called.
    operators: usize,
}

/// One call of a subgraph.
struct Scope<'a> {
    number: usize,
    subgraph: Subgraph<'a>,
    /// By the tensor's number.
    slots: HashMap<usize, Slot<'a>>,
    /// The stand-ins, and the tensors that are computed from them.
    doubtful: HashSet<usize>,
}

pub(crate) fn import(bytes: &[u8], options: &Options) -> crate::error::Result<Imported> {
    let file = File::read(bytes)?;
    let (graph, signature) =
        (graph(file, options, Reading::Any)?, file.signature(options.signature.as_deref())?);
    let counts = [graph.inputs().len(), graph.outputs().len()];
    let [inputs, outputs] = metadata::read(&file, signature.subgraph, counts)?;
    Ok(Imported { graph, signatures: signature.all, inputs, outputs })
}

pub(crate) fn graph(file: File<'_>, options: &Options, reading: Reading) -> crate::error::Result<Graph> {
    let signature = match (reading, options.signature.as_deref()) {
        (Reading::Prebuilt, _) if !options.input_shapes.is_empty() => return Err(not_prebuilt()),
        // A network's ports have no names.
        (Reading::Prebuilt, None) => Signature::default(),
        (_, name) => file.signature(name)?,
    };
    let mut scope = Scope::new(&file, signature.subgraph)?;
    let (graph, lacks, states) = Default::default();
    let constants = constants::Constants::new(file.bytes.len());
    let mut importer =
        Importer { file, options, reading, graph, lacks, constants, states, depth: 0, operators: 0 };
    let (inputs, outputs) = (scope.subgraph.inputs.clone(), scope.subgraph.outputs.clone());
    if let Some(index) = options.input_shapes.keys().find(|&&index| index >= inputs.len()) {
        return Err(Fault::Refused(format!("the model has {}", inputs.len())).at(format!("input {index}")));
    }
    for (index, &number) in inputs.iter().enumerate() {
        let outcome = importer.input(&mut scope, index, signature.inputs.get(&number));
        importer.settle(outcome, "an input", format!("input {index}"))?;
        scope.slots.entry(number).or_insert(Slot::Unknown);
    }
    // A batch of 1 suits any model, but a recording of one sample does not.
    let is_open = |&index: &usize| {
        !options.input_shapes.contains_key(&index)
            && scope.subgraph.tensor(inputs[index]).is_ok_and(|tensor| {
                tensor.open_axes().iter().any(|&axis| axis > 0 || tensor.shape.len() == 1)
            })
    };
    let open = (0..inputs.len()).find(is_open);
    importer.run(&mut scope).map_err(|error| match (open, error) {
        (Some(index), error @ (Error::Damaged(_) | Error::Graph { .. })) => {
            let cause = if let Error::Damaged(cause) = error { cause } else { error.to_string() };
            let cause =
                format!("the file leaves its shape open, and the one that it suggests fails ({cause})");
            Error::Graph { place: format!("input {index}"), cause }
        }
        (_, error) => error,
    })?;
    for (index, &number) in outputs.iter().enumerate() {
        let outcome = importer.output(&mut scope, number, signature.outputs.get(&number));
        importer.settle(outcome, "an output", format!("output {index}"))?;
    }
    if !importer.lacks.is_empty() {
        return Err(Error::Unsupported(importer.lacks.into_iter().collect()));
    }
    importer.graph.set_label("");
    importer.graph.reuse_inputs(options.reuse_input);
    Ok(importer.graph)
}

impl<'a> Scope<'a> {
    fn new(file: &File<'a>, number: usize) -> crate::error::Result<Self> {
        Ok(Self { number, subgraph: file.subgraph(number)?, slots: HashMap::new(), doubtful: HashSet::new() })
    }

    fn define(&mut self, number: usize, slot: Slot<'a>) -> Result<()> {
        match self.slots.insert(number, slot) {
            Some(_) => Err(Fault::Miswired(format!("tensor {number} is written twice"))),
            None => Ok(()),
        }
    }
}

impl<'a> Importer<'a> {
    fn input(&mut self, scope: &mut Scope<'a>, index: usize, name: Option<&String>) -> Result<()> {
        let tensor = scope.subgraph.tensor(scope.subgraph.inputs[index])?;
        let Some(element) = types::element(tensor.element) else {
            return unsupported(format!("of {}", tensor.element));
        };
        let shape = match self.options.input_shapes.get(&index) {
            Some(shape) => shape.clone(),
            // An extent that is left open is 1, as the converter writes it.
            None => tensor
                .shape
                .iter()
                .map(|&extent| types::extent(if extent == -1 { 1 } else { extent }))
                .collect::<Result<_>>()?,
        };
        let (name, shape) =
            (name.cloned().unwrap_or_else(|| tensor.name.name()), types::stored_shape(&tensor, shape));
        let value = self.graph.quantised_input(&name, element, &shape, types::quantisation(&tensor)?)?;
        scope.define(tensor.number, Slot::Value(value))
    }

    fn output(&mut self, scope: &mut Scope<'a>, number: usize, name: Option<&String>) -> Result<()> {
        let tensor = scope.subgraph.tensor(number)?;
        match self.slot(scope, number)? {
            Slot::Value(value) => Ok(self.graph.output(name.unwrap_or(&tensor.name.name()), value)?),
            Slot::Empty(_) => unsupported("that is empty"),
            Slot::Unknown if types::element(tensor.element).is_some() => Err(Fault::Blocked),
            _ => unsupported(format!("of {}", tensor.element)),
        }
    }

    /// What a tensor holds at this point of the run. A constant or a variable joins the graph when it is first read.
    fn slot(&mut self, scope: &mut Scope<'a>, number: usize) -> Result<Slot<'a>> {
        if let Some(slot) = scope.slots.get(&number) {
            return Ok(slot.clone());
        }
        let tensor = scope.subgraph.tensor(number)?;
        if tensor.variable {
            return self.read_variable(Key::Tensor(scope.number, number), &tensor).map(Slot::Value);
        }
        let slot = if tensor.shape.contains(&0) && tensor.data.is_empty() {
            Slot::Empty(types::shape(&tensor)?)
        } else if tensor.data.is_empty() && tensor.sparsity.is_none() {
            return Err(Fault::Miswired(format!("tensor {number} is read before it is written")));
        } else {
            Slot::Value(self.constants.load(&mut self.graph, &tensor)?)
        };
        scope.slots.insert(number, slot.clone());
        Ok(slot)
    }

    fn count(&mut self, operators: usize) -> crate::error::Result<()> {
        self.operators = self.operators.saturating_add(operators);
        if self.operators > MAX_OPERATORS + 1 {
            return Err(Error::Unsupported(vec![format!("more than {MAX_OPERATORS} operators")]));
        }
        Ok(())
    }

    /// Imports the operators of a subgraph whose inputs are defined.
    fn run(&mut self, scope: &mut Scope<'a>) -> crate::error::Result<()> {
        self.count(scope.subgraph.operator_count() + 1)?;
        // A branch may assign variables, whether or not its results are read.
        let has_effect = |operator: &Operator<'_>| {
            operator.outputs.is_empty()
                || matches!(operator.code, BuiltinOperator::IF | BuiltinOperator::WHILE)
        };
        let is_prebuilt = self.reading == Reading::Prebuilt;
        let drop_shape = |operator: &mut Operator<'_>| {
            if is_prebuilt && is_reshape(operator) {
                operator.inputs.truncate(1);
            }
        };
        let live = scope.subgraph.live_operators(drop_shape, has_effect)?;
        if is_prebuilt && !live.iter().all(|each| is_reshape(each) || operators::may_be_prebuilt(each.code)) {
            return Err(not_prebuilt());
        }
        for operator in live {
            let place = match scope.number {
                0 => operator.place(),
                number => format!("{} of subgraph {number}", operator.place()),
            };
            let is_doubtful = operator.inputs.iter().flatten().any(|input| scope.doubtful.contains(input));
            let outcome = self.operator(scope, &operator, &place);
            if is_doubtful || outcome.is_err() {
                scope.doubtful.extend(&operator.outputs);
            }
            if outcome.is_err() {
                self.settle(outcome, &operator.name(), place)?;
                for &number in &operator.outputs {
                    let stand_in = self.stand_in(scope, number);
                    scope.slots.insert(number, stand_in.map_or(Slot::Unknown, Slot::Value));
                }
            }
        }
        Ok(())
    }

    fn operator(&mut self, scope: &mut Scope<'a>, operator: &Operator<'a>, place: &str) -> Result<()> {
        self.graph.set_label(place);
        let supplied = self
            .options
            .custom
            .get(operator.custom.bytes)
            .filter(|_| operator.code == BuiltinOperator::CUSTOM);
        let is_prebuilt = self.reading == Reading::Prebuilt;
        let mut op = Op::new(self, scope, operator, place);
        match (supplied, operators::find(operator)) {
            _ if is_prebuilt && is_reshape(operator) => op.stored_input(0).and_then(|x| op.give(x))?,
            (Some(supplied), _) => operators::supplied(&mut op, supplied)?,
            (None, Some(convert)) if operators::moves(operator) => op.move_with(convert)?,
            (None, Some(convert)) => convert(&mut op)?,
            (None, None) => {
                return Err(Error::Unsupported(vec![format!("the operator {}", operator.name())]).into());
            }
        }
        op.offer()?;
        if is_prebuilt {
            op.take_as_declared()?;
        }
        op.finish()
    }

    /// Imports a call of a subgraph, and gives its outputs.
    fn call(&mut self, number: usize, arguments: Vec<Slot<'a>>, is_doubtful: bool) -> Result<Vec<Slot<'a>>> {
        if self.depth == MAX_DEPTH {
            return unsupported(format!("nested more than {MAX_DEPTH} deep"));
        }
        let mut scope = Scope::new(&self.file, number)?;
        let (inputs, outputs) = (scope.subgraph.inputs.clone(), scope.subgraph.outputs.clone());
        ensure!(
            inputs.len() == arguments.len(),
            "subgraph {number} takes {} inputs, not {}",
            inputs.len(),
            arguments.len()
        );
        for (&input, argument) in inputs.iter().zip(arguments) {
            let argument = types::declared_as(argument, &scope.subgraph.tensor(input)?)?;
            scope.define(input, argument)?;
        }
        if is_doubtful {
            scope.doubtful.extend(inputs);
        }
        self.depth += 1;
        let outcome = self.run(&mut scope);
        self.depth -= 1;
        outcome?;
        outputs.into_iter().map(|output| self.slot(&mut scope, output)).collect()
    }

    /// Notes what is lacking. Any other fault ends the import, unless a stand-in may be to blame for it.
    fn settle(&mut self, outcome: Result<()>, name: &str, place: String) -> crate::error::Result<()> {
        match outcome {
            Err(fault) if self.reading == Reading::Prebuilt => return Err(fault.in_prebuilt_layer(place)),
            Err(Fault::Unsupported(what)) => _ = self.lacks.insert(format!("{name} {what}")),
            Err(Fault::OverLimit(what)) => _ = self.lacks.insert(format!("{name} {what}")),
            Err(Fault::Placed(Error::Unsupported(all))) => self.lacks.extend(all),
            Err(fault) if self.lacks.is_empty() => return Err(fault.at(place)),
            _ => {}
        }
        Ok(())
    }

    /// A value as the file declares it. The graph is never run, so it may as well be an input.
    fn stand_in(&mut self, scope: &Scope<'a>, number: usize) -> Option<Value> {
        let tensor = scope.subgraph.tensor(number).ok()?;
        let shape = types::stored_shape(&tensor, types::shape(&tensor).ok()?);
        let quantisation = types::quantisation(&tensor).ok()?;
        self.graph.quantised_input("", types::element(tensor.element)?, &shape, quantisation).ok()
    }
}

//! Turns a model into a graph, by giving each node in turn to its entry in `operators`.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::Path;
use std::rc::Rc;

use kernlet_graph::{Element, Graph};

use crate::error::{Error, Fault, Result, ensure, refused, unsupported};
use crate::initialisers::{DOUBLE, Folder, element, type_name};
use crate::op::Op;
use crate::proto::{self, Attribute, Bytes, parse};
use crate::tensor::{Builder, Tensor, plain_order, product};
use crate::{Options, operators};

/// Before this version, operators broadcast in another way.
const FIRST_VERSION: i64 = 7;
/// How deep branches and functions may nest.
const MAX_DEPTH: usize = 32;
const MAX_ATTRIBUTES: usize = 64;
/// Branches and functions are read again at each use. All of that may come to so many bytes more than four times the file.
const SPARE_READING: usize = 256 << 20;

/// An input, as the file has it.
#[derive(Debug)]
pub struct Declared {
    /// Its name.
    pub name: String,
    /// `None` if even the number of its axes is open.
    pub shape: Option<Vec<Extent>>,
    data_type: i64,
}

/// The extent of an input's axis.
#[derive(Debug)]
pub enum Extent {
    /// The file fixes it.
    Fixed(usize),
    /// The caller does, by this name if it is not empty.
    Open(String),
}

/// The inputs that a model is run with, in order. No operator is read.
pub fn declared_inputs(bytes: impl Into<Bytes>) -> Result<Vec<Declared>, Error> {
    inputs(&main_graph(&parse(&bytes.into())?)?)
}

fn main_graph(model: &proto::Model) -> Result<proto::Graph, Error> {
    parse(model.graph.as_ref().ok_or_else(|| Error::Damaged("it has no graph".into()))?)
}

/// Old files list their initialisers too.
fn inputs(graph: &proto::Graph) -> Result<Vec<Declared>, Error> {
    let name = |bytes| Ok(parse::<proto::Tensor>(bytes)?.name);
    let stored = graph.initialisers.iter().map(name).collect::<Result<HashSet<_>, Error>>()?;
    graph
        .inputs
        .iter()
        .map(declared)
        .filter(|input| !input.as_ref().is_ok_and(|input| stored.contains(&input.name)))
        .collect()
}

fn declared(bytes: &Bytes) -> Result<Declared, Error> {
    let proto::ValueInfo { name, ty } = parse(bytes)?;
    let proto::TensorType { data_type, shape } = parse(&parse::<proto::Type>(&ty)?.tensor)?;
    let extent = |bytes: &Bytes| {
        let proto::Dimension { extent, name } = parse(bytes)?;
        Ok(extent.and_then(|extent| usize::try_from(extent).ok()).map_or(Extent::Open(name), Extent::Fixed))
    };
    // One axis more than any tensor has is enough for an error.
    let extents =
        |shape: Bytes| parse::<proto::Shape>(&shape)?.dimensions.iter().take(17).map(extent).collect();
    Ok(Declared { name, shape: shape.map(extents).transpose()?, data_type })
}

impl Declared {
    fn element(&self) -> Result<Element> {
        if self.data_type == DOUBLE {
            unsupported(format!("of {}", type_name(DOUBLE)))
        } else {
            element(self.data_type)
        }
    }

    fn shape(&self, options: &Options) -> Result<Vec<usize>> {
        let known = |extent: &Extent| match extent {
            Extent::Fixed(extent) => Some(*extent),
            Extent::Open(name) => options.dimensions.get(name).copied(),
        };
        let open = |what: String| Fault::from(Error::OpenShape { input: self.name.clone(), what });
        match (options.input_shapes.get(&self.name), &self.shape) {
            (Some(given), None) => Ok(given.clone()),
            (Some(given), Some(shape)) => {
                ensure!(
                    given.len() == shape.len(),
                    "it has {} axes, so its shape cannot be {given:?}",
                    shape.len()
                );
                for (axis, (extent, &wanted)) in shape.iter().zip(given).enumerate() {
                    let extent = known(extent).unwrap_or(wanted);
                    ensure!(
                        extent == wanted,
                        "its axis {axis} is {extent}, so its shape cannot be {given:?}"
                    );
                }
                Ok(given.clone())
            }
            (None, None) => Err(open("its shape".into())),
            (None, Some(shape)) => {
                let name = |axis: usize| match &shape[axis] {
                    Extent::Open(name) if !name.is_empty() => format!("the dimension `{name}`"),
                    _ => format!("its axis {axis}"),
                };
                (0..shape.len()).map(|axis| known(&shape[axis]).ok_or_else(|| open(name(axis)))).collect()
            }
        }
    }
}

pub(crate) struct Importer {
    pub builder: Builder,
    pub folder: Folder,
    /// Of ONNX's own operators.
    pub version: i64,
    /// By domain, name and overload.
    functions: HashMap<[String; 3], Rc<proto::Function>>,
    spare_reading: usize,
}

/// The tensors of a graph or of a call.
#[derive(Default)]
pub(crate) struct Scope<'a> {
    tensors: HashMap<String, Tensor>,
    /// Those that no node has read yet.
    initialisers: HashMap<String, Bytes>,
    /// In a function, the inputs that its caller leaves out.
    absent: HashSet<&'a str>,
    /// In a function, its caller's attributes and then its defaults.
    attributes: &'a [Attribute],
    /// A branch sees the tensors around it.
    outer: Option<&'a Scope<'a>>,
    depth: usize,
}

pub(crate) fn import(bytes: Bytes, folder: Option<&Path>, options: &Options) -> Result<Graph, Error> {
    let model: proto::Model = parse(&bytes)?;
    let (graph, folder) =
        (main_graph(&model)?, Folder { path: folder.map(Path::to_path_buf), opened: HashSet::new() });
    let spare_reading = bytes.len().saturating_mul(4).saturating_add(SPARE_READING);
    let mut importer =
        Importer { builder: Builder::new(), folder, version: 0, functions: HashMap::new(), spare_reading };
    importer.builder.allow(bytes.len());
    for set in &model.operator_sets {
        let proto::OperatorSet { domain, version } = parse(set)?;
        importer.version = if is_standard(&domain) { version } else { importer.version };
    }
    for function in &model.functions {
        let function: proto::Function = parse(function)?;
        importer
            .builder
            .spend(
                32 * (function.nodes.len()
                    + function.inputs.len()
                    + function.outputs.len()
                    + function.defaults.len()),
            )
            .map_err(|fault| fault.at("a function"))?;
        importer.functions.insert(
            [&function.domain, &function.name, &function.overload].map(String::clone),
            function.into(),
        );
    }
    let (mut scope, inputs) = (Scope::default(), inputs(&graph)?);
    check_names(&inputs, options).map_err(|fault| fault.at("the model"))?;
    for input in inputs {
        let tensor = importer
            .input(&input, options)
            .map_err(|fault| fault.at(&format!("the input `{}`", input.name)))?;
        scope.tensors.insert(input.name, tensor);
    }
    importer.graph(&graph, &mut scope).map_err(|fault| fault.at("the model"))?;
    for output in &graph.outputs {
        let output = declared(output)?;
        importer
            .output(&output, &scope)
            .map_err(|fault| fault.at(&format!("the output `{}`", output.name)))?;
    }
    importer.builder.graph.set_label("");
    Ok(importer.builder.graph)
}

fn is_standard(domain: &str) -> bool {
    matches!(domain, "" | "ai.onnx")
}

/// Refuses options that name what the model lacks.
fn check_names(inputs: &[Declared], options: &Options) -> Result<()> {
    let names: BTreeSet<_> = inputs.iter().map(|input| &input.name).collect();
    for name in options.input_shapes.keys().chain(options.constants.keys()) {
        ensure!(names.contains(name), "it has no input `{name}`, but has {names:?}");
    }
    let extents = inputs.iter().flat_map(|input| input.shape.iter().flatten());
    let names: BTreeSet<_> = extents
        .filter_map(|extent| if let Extent::Open(name) = extent { Some(name) } else { None })
        .filter(|name| !name.is_empty())
        .collect();
    for name in options.dimensions.keys() {
        ensure!(names.contains(name), "its inputs have no dimension `{name}`, but have {names:?}");
    }
    Ok(())
}

impl Importer {
    fn input(&mut self, input: &Declared, options: &Options) -> Result<Tensor> {
        let (element, shape) = (input.element()?, input.shape(options)?);
        if let Some(elements) = options.constants.get(&input.name) {
            ensure!(
                elements.len() == product(&shape),
                "its shape is {shape:?}, but it is given {} elements",
                elements.len()
            );
            let given = if element.is_float() {
                self.builder
                    .list(Element::F32, &elements.iter().map(|&element| element as f32).collect::<Vec<_>>())?
            } else {
                ensure!(
                    elements.iter().all(|element| element.fract() == 0.0),
                    "it takes integers, not {elements:?}"
                );
                self.builder
                    .list(Element::I64, &elements.iter().map(|&element| element as i64).collect::<Vec<_>>())?
            };
            let given = self.builder.reshape(&given, &shape)?;
            return operators::cast(&mut self.builder, &given, element);
        }
        if product(&shape) == 0 {
            return unsupported("with no elements");
        }
        self.builder.spend(0)?;
        Tensor::of(self.builder.graph.input(&input.name, element, &shape)?, &shape, plain_order(shape.len()))
    }

    fn output(&mut self, output: &Declared, scope: &Scope<'_>) -> Result<()> {
        let tensor = self.find(scope, &output.name)?;
        if output.data_type != 0 {
            let declared = output.element()?;
            ensure!(
                declared == tensor.element,
                "it is declared as {declared:?}, but is {:?}",
                tensor.element
            );
        }
        self.builder.graph.set_label(&format!("the output `{}`", output.name));
        let value = self.builder.value(&tensor, &plain_order(tensor.rank()), &tensor.shape)?;
        Ok(self.builder.graph.output(&output.name, value)?)
    }

    fn find(&mut self, scope: &Scope<'_>, name: &str) -> Result<Tensor> {
        match (scope.tensors.get(name), scope.initialisers.get(name), scope.outer) {
            (Some(tensor), ..) => Ok(tensor.clone()),
            (_, Some(bytes), _) => self.folder.load(&mut self.builder, &parse(bytes)?),
            (.., Some(outer)) => self.find(outer, name),
            _ => refused(format!("`{name}` is read before it is written")),
        }
    }

    fn read<T: prost::Message + Default>(&mut self, bytes: &Bytes) -> Result<T> {
        ensure!(bytes.len() <= self.spare_reading, "its branches and functions unfold to too much");
        self.spare_reading -= bytes.len();
        self.builder.spend(0)?;
        Ok(parse(bytes)?)
    }

    fn graph(&mut self, graph: &proto::Graph, scope: &mut Scope<'_>) -> Result<()> {
        if graph.sparse_initialiser.is_some() {
            return unsupported("with sparse initialisers");
        }
        for bytes in &graph.initialisers {
            self.builder.spend(0)?;
            scope.initialisers.insert(parse::<proto::Tensor>(bytes)?.name, bytes.clone());
        }
        self.nodes(&graph.nodes, scope)
    }

    /// Imports one branch of an `If`, and gives its outputs.
    pub(crate) fn branch(&mut self, bytes: &Bytes, outer: &Scope<'_>) -> Result<Vec<Tensor>> {
        let graph: proto::Graph = parse(bytes)?;
        let mut scope = Scope {
            attributes: outer.attributes,
            absent: outer.absent.clone(),
            outer: Some(outer),
            depth: outer.depth + 1,
            ..Scope::default()
        };
        self.graph(&graph, &mut scope)?;
        graph.outputs.iter().map(|output| self.find(&scope, &declared(output)?.name)).collect()
    }

    fn nodes(&mut self, nodes: &[Bytes], scope: &mut Scope<'_>) -> Result<()> {
        ensure!(scope.depth <= MAX_DEPTH, "branches and functions nest more than {MAX_DEPTH} deep");
        for (number, bytes) in nodes.iter().enumerate() {
            let node: proto::Node = self.read(bytes)?;
            if self.lacks(&node).is_some() {
                let lacking = nodes[number..].iter().filter_map(|node| self.lacks(&parse(node).ok()?));
                return Err(Error::Unsupported(Vec::from_iter(BTreeSet::from_iter(lacking))).into());
            }
            let name = node.outputs.first().filter(|_| node.name.is_empty()).unwrap_or(&node.name);
            let place = format!("{:.64} `{name:.200}`", node.operator);
            self.builder.graph.set_label(&place);
            let outputs = self.node(&node, scope).map_err(|fault| fault.at(&place))?;
            scope.tensors.extend(node.outputs.into_iter().zip(outputs));
        }
        Ok(())
    }

    fn function(&self, node: &proto::Node) -> Option<Rc<proto::Function>> {
        self.functions.get(&[&node.domain, &node.operator, &node.overload].map(String::clone)).cloned()
    }

    /// What a node needs that there is no entry for.
    fn lacks(&self, node: &proto::Node) -> Option<String> {
        let proto::Node { domain, operator, .. } = node;
        match operators::find(operator) {
            _ if self.function(node).is_some() => None,
            _ if !is_standard(domain) => Some(format!("the operator {domain}.{operator}")),
            None => Some(format!("the operator {operator}")),
            Some(_) => (self.version < FIRST_VERSION)
                .then(|| format!("opset {}, which is before {FIRST_VERSION}", self.version)),
        }
    }

    fn node(&mut self, node: &proto::Node, scope: &mut Scope<'_>) -> Result<Vec<Tensor>> {
        let mut inputs = Vec::new();
        for name in &node.inputs {
            self.builder.spend(0)?;
            let input = (!name.is_empty() && !scope.absent.contains(&**name))
                .then(|| self.find(scope, name))
                .transpose()?;
            scope.tensors.extend(input.clone().map(|input| (name.clone(), input)));
            inputs.push(input);
        }
        ensure!(node.attributes.len() <= MAX_ATTRIBUTES, "it has over {MAX_ATTRIBUTES} attributes");
        let mut attributes = Vec::new();
        for bytes in &node.attributes {
            attributes.extend(match parse::<Attribute>(bytes)? {
                own if own.reference.is_empty() => Some(own),
                Attribute { name, reference, .. } => scope
                    .attributes
                    .iter()
                    .find(|given| given.name == reference)
                    .map(|given| Attribute { name, ..given.clone() }),
            });
        }
        let wanted = node.outputs.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
        let outputs = match (self.function(node), operators::find(&node.operator)) {
            (Some(function), _) => self.call(&function, inputs, attributes, scope.depth + 1)?,
            (None, Some(convert)) => Op::run(self, scope, inputs, attributes, wanted, convert)?,
            (None, None) => unreachable!("`lacks` has found it"),
        };
        if outputs.len() < wanted {
            return unsupported(format!("with {wanted} outputs"));
        }
        Ok(outputs)
    }

    fn call(
        &mut self,
        function: &proto::Function,
        inputs: Vec<Option<Tensor>>,
        mut attributes: Vec<Attribute>,
        depth: usize,
    ) -> Result<Vec<Tensor>> {
        for default in &function.defaults {
            attributes.push(self.read(default)?);
        }
        let mut scope = Scope { attributes: &attributes, depth, ..Scope::default() };
        for (name, input) in function.inputs.iter().zip(inputs.into_iter().chain(std::iter::repeat(None))) {
            self.builder.spend(0)?;
            match input {
                Some(input) => _ = scope.tensors.insert(name.clone(), input),
                None => _ = scope.absent.insert(name),
            }
        }
        self.nodes(&function.nodes, &mut scope)?;
        function.outputs.iter().map(|name| self.find(&scope, name)).collect()
    }
}

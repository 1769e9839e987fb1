//! The parts of a `.tflite` file that matter here, read and checked for their indices.

use std::collections::HashMap;

use bytemuck::Pod;

use crate::error::{Error, Result};
use crate::names;
use crate::table::{Table, Tables};
use crate::tensor::{Data, Tensor};

/// Far above the layers that a model may have, and low enough that a file of shared tables is read at once.
const MAX_OPERATORS: usize = 16_384;
const MAX_OPERANDS: usize = 256;

/// The operators that are imported.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Add,
    AveragePool,
    Conv,
    Depthwise,
    Dequantise,
    FullyConnected,
    MaxPool,
    Mean,
    Pad,
    Quantise,
    /// Also `SQUEEZE` and `EXPAND_DIMS`. The result's shape is in the file, so no second input is read.
    Reshape,
    Softmax,
}

impl Kind {
    fn of(code: i32) -> Option<Self> {
        Some(match code {
            0 => Self::Add,
            1 => Self::AveragePool,
            3 => Self::Conv,
            4 => Self::Depthwise,
            6 => Self::Dequantise,
            9 => Self::FullyConnected,
            17 => Self::MaxPool,
            22 | 43 | 70 => Self::Reshape,
            25 => Self::Softmax,
            34 | 60 => Self::Pad,
            40 => Self::Mean,
            114 => Self::Quantise,
            _ => return None,
        })
    }

    /// The number of its table of options in the schema's union, and the field there of its fused activation.
    fn options(self) -> Option<(u8, Option<u16>)> {
        match self {
            Self::Conv => Some((1, Some(3))),
            Self::Depthwise => Some((2, Some(4))),
            Self::AveragePool | Self::MaxPool => Some((5, Some(5))),
            Self::FullyConnected => Some((8, Some(0))),
            Self::Softmax => Some((9, None)),
            Self::Add => Some((11, Some(0))),
            _ => None,
        }
    }
}

pub(crate) struct Operator<'a> {
    /// Its position in the file.
    pub(crate) number: usize,
    pub(crate) name: String,
    pub(crate) kind: Option<Kind>,
    /// `None` for an optional one that is left out.
    pub(crate) inputs: Vec<Option<usize>>,
    pub(crate) outputs: Vec<usize>,
    options: Option<Table<'a>>,
}

impl Operator<'_> {
    /// How errors name it.
    pub(crate) fn place(&self) -> String {
        format!("operator {} ({})", self.number, self.name)
    }

    pub(crate) fn input(&self, n: usize) -> Option<usize> {
        self.inputs.get(n).copied().flatten()
    }

    /// A field of its options, or `None` where it has the schema's default.
    pub(crate) fn option<T: Pod>(&self, field: u16) -> Result<Option<T>> {
        self.options.map_or(Ok(None), |options| options.get::<T>(field, "operator options"))
    }

    /// The schema's number for its fused activation.
    pub(crate) fn activation(&self) -> Result<i8> {
        let field = self.kind.and_then(Kind::options).and_then(|options| options.1);
        Ok(field.map(|field| self.option(field)).transpose()?.flatten().unwrap_or(0))
    }
}

/// The main graph of a model.
pub(crate) struct Graph<'a> {
    bytes: &'a [u8],
    tensors: Tables<'a>,
    buffers: Tables<'a>,
    pub(crate) inputs: Vec<usize>,
    pub(crate) outputs: Vec<usize>,
    /// Those that the outputs depend on, in order. That leaves out the arithmetic on a reshape's shape.
    pub(crate) operators: Vec<Operator<'a>>,
    /// The results of operators on constants, by the tensor's number.
    pub(crate) folded: HashMap<usize, Tensor<'a>>,
}

impl<'a> Graph<'a> {
    pub(crate) fn read(bytes: &'a [u8]) -> Result<Self> {
        if bytes.get(4..8) != Some(b"TFL3") {
            return Err(Error::NotAModel);
        }
        let model = Table::root(bytes)?;
        let version: u32 = model.number(0, "version")?;
        if version != 3 {
            return Err(Error::Unsupported(vec![format!("version {version} of the schema")]));
        }
        let main = model.tables(2, "graphs")?.get(0, "graph")?;
        let (tensors, buffers) = (main.tables(0, "tensors")?, model.tables(4, "buffers")?);
        let mut graph = Self {
            bytes,
            tensors,
            buffers,
            inputs: vec![],
            outputs: vec![],
            operators: vec![],
            folded: HashMap::new(),
        };
        graph.inputs = graph.indices(main, 1, "inputs")?.into_iter().flatten().collect();
        graph.outputs = graph.indices(main, 2, "outputs")?.into_iter().flatten().collect();

        let (codes, operators) = (model.tables(1, "operator codes")?, main.tables(3, "operators")?);
        if operators.len() > MAX_OPERATORS {
            let count = operators.len();
            return Err(Error::Unsupported(vec![format!(
                "{count} operators, where the most is {MAX_OPERATORS}"
            )]));
        }
        let mut wanted = vec![false; tensors.len()];
        graph.outputs.iter().for_each(|&tensor| wanted[tensor] = true);
        for number in (0..operators.len()).rev() {
            let operator = graph.operator(number, operators.get(number, "operator")?, codes)?;
            // One with no result is there for its effect.
            if operator.outputs.is_empty() || operator.outputs.iter().any(|&tensor| wanted[tensor]) {
                operator.inputs.iter().flatten().for_each(|&tensor| wanted[tensor] = true);
                graph.operators.push(operator);
            }
        }
        graph.operators.reverse();
        Ok(graph)
    }

    pub(crate) fn tensor(&self, number: usize) -> Result<Tensor<'a>> {
        if let Some(constant) = self.folded.get(&number) {
            return Ok(constant.clone());
        }
        let table = self.tensors.get(number, "tensor")?;
        let (scales, zero_points, axis) = match table.table(4, "quantisation")? {
            Some(table) => {
                (table.list(2, "scales")?, table.list(3, "zero points")?, table.number(6, "scales")?)
            }
            None => Default::default(),
        };
        Ok(Tensor {
            number,
            element: table.number(1, "tensor types")?,
            // The builder refuses this many axes, so the rest need not be read.
            shape: table.list(0, "shapes")?.iter().take(kernlet_core::MAX_RANK).collect(),
            data: Data::Stored(self.data(table.number::<u32>(2, "buffer numbers")? as usize)?),
            scales,
            zero_points,
            axis,
            variable: table.number::<u8>(5, "tensors")? != 0,
            sparse: table.table(6, "tensors")?.is_some(),
        })
    }

    fn data(&self, number: usize) -> Result<&'a [u8]> {
        // Buffer 0 stands for none, and a file with no constants may leave it out.
        if number == 0 && self.buffers.len() == 0 {
            return Ok(&[]);
        }
        let buffer = self.buffers.get(number, "buffer")?;
        // Large files keep their weights behind the flatbuffer.
        let (offset, size) = (buffer.number::<u64>(1, "buffers")?, buffer.number::<u64>(2, "buffers")?);
        if offset <= 1 {
            return Ok(buffer.list::<u8>(0, "weights")?.bytes);
        }
        let [offset, size] = [offset, size].map(|bytes| usize::try_from(bytes).unwrap_or(usize::MAX));
        let data = self.bytes.get(offset..).and_then(|rest| rest.get(..size));
        data.ok_or_else(|| Error::Damaged(format!("buffer {number} lies past the end of the file")))
    }

    fn operator(&self, number: usize, table: Table<'a>, codes: Tables<'a>) -> Result<Operator<'a>> {
        let entry = codes.get(table.number::<u32>(0, "operators")? as usize, "operator code")?;
        // Old files have only the narrow field, and new ones cap it at 127.
        let code =
            i32::from(entry.number::<i8>(0, "operator codes")?).max(entry.number(3, "operator codes")?);
        let (kind, mut name) = (Kind::of(code), names::operator(code));
        if name == "CUSTOM" {
            let custom = entry.list::<u8>(1, "operator codes")?.bytes;
            name += &format!(" `{}`", custom[..custom.len().min(80)].escape_ascii());
        }
        let mut inputs = self.indices(table, 1, "operator inputs")?;
        if kind == Some(Kind::Reshape) {
            inputs.truncate(1);
        }
        let outputs = self.indices(table, 2, "operator outputs")?.into_iter().flatten().collect();
        let options = match (kind.and_then(Kind::options), table.number::<u8>(3, "operator options")?) {
            (None, _) | (_, 0) => None,
            (Some((expected, _)), given) if given == expected => table.table(4, "operator options")?,
            _ => return Err(Error::Damaged(format!("operator {number} ({name}) has another's options"))),
        };
        Ok(Operator { number, name, kind, inputs, outputs, options })
    }

    /// A list of tensors, in which -1 stands for none.
    fn indices(&self, table: Table<'a>, field: u16, name: &str) -> Result<Vec<Option<usize>>> {
        let (list, count) = (table.list::<i32>(field, name)?, self.tensors.len());
        if list.len() > MAX_OPERANDS {
            return Err(Error::Unsupported(vec![format!(
                "{} {name}, where the most is {MAX_OPERANDS}",
                list.len()
            )]));
        }
        let check = |index: i32| match usize::try_from(index) {
            Ok(index) if index < count => Ok(Some(index)),
            _ if index == -1 => Ok(None),
            _ => Err(Error::Damaged(format!("its {name} name tensor {index}, but it has {count}"))),
        };
        list.iter().map(check).collect()
    }
}

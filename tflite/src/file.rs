//! The subgraphs, operators and tensors of a `.tflite` file, read and checked for their indices.

use std::collections::{HashMap, HashSet};

use crate::error::{Error, Result};
use crate::schema::{self, BuiltinOperator, BuiltinOptions, Model, TensorMap};
use crate::table::{List, Record, Table, Tables, root};
use crate::tensor::Tensor;

/// Far above the layers that a model may have, and low enough that a file of shared tables is read at once.
pub(crate) const MAX_OPERATORS: usize = 16_384;
const MAX_OPERANDS: usize = 256;

#[derive(Clone, Copy)]
pub(crate) struct File<'a> {
    pub(crate) bytes: &'a [u8],
    pub(crate) model: Model<'a>,
}

/// A way into a model.
#[derive(Default)]
pub(crate) struct Signature {
    pub(crate) subgraph: usize,
    /// Their names, by the numbers of their tensors.
    pub(crate) inputs: HashMap<usize, String>,
    pub(crate) outputs: HashMap<usize, String>,
    /// The names of all the model's signatures.
    pub(crate) all: Vec<String>,
}

pub(crate) struct Subgraph<'a> {
    file: File<'a>,
    tensors: Tables<'a, schema::Tensor<'a>>,
    operators: Tables<'a, schema::Operator<'a>>,
    pub(crate) inputs: Vec<usize>,
    pub(crate) outputs: Vec<usize>,
}

pub(crate) struct Operator<'a> {
    /// Its position in its subgraph.
    pub(crate) number: usize,
    pub(crate) code: BuiltinOperator,
    /// The name of a custom operator.
    pub(crate) custom: List<'a, u8>,
    /// `None` for an optional one that is left out.
    pub(crate) inputs: Vec<Option<usize>>,
    pub(crate) outputs: Vec<usize>,
    pub(crate) table: schema::Operator<'a>,
}

impl<'a> File<'a> {
    pub(crate) fn read(bytes: &'a [u8]) -> Result<Self> {
        if bytes.get(4..8) != Some(b"TFL3") {
            return Err(Error::NotAModel);
        }
        let model: Model<'_> = root(bytes)?;
        if model.version != 3 {
            return Err(Error::Unsupported(vec![format!("version {} of the schema", model.version)]));
        }
        Ok(Self { bytes, model })
    }

    pub(crate) fn subgraph(&self, number: usize) -> Result<Subgraph<'a>> {
        let schema::SubGraph { tensors, inputs, outputs, operators, .. } =
            self.model.subgraphs.get(number)?;
        at_most(operators.len(), "operators", MAX_OPERATORS)?;
        let inputs = indices(inputs, tensors.len(), "inputs")?.into_iter().flatten().collect();
        let outputs = indices(outputs, tensors.len(), "outputs")?.into_iter().flatten().collect();
        Ok(Subgraph { file: *self, tensors, operators, inputs, outputs })
    }

    pub(crate) fn buffer(&self, number: usize) -> Result<&'a [u8]> {
        // Buffer 0 stands for none, and a file with no constants may leave it out.
        if number == 0 && self.model.buffers.len() == 0 {
            return Ok(&[]);
        }
        let schema::Buffer { data, offset, size } = self.model.buffers.get(number)?;
        Ok(self.beyond(offset, size)?.unwrap_or(data.bytes))
    }

    /// Large files keep their weights behind the flatbuffer. An offset of 0 or 1 says that this one does not.
    pub(crate) fn beyond(&self, offset: u64, size: u64) -> Result<Option<&'a [u8]>> {
        if offset <= 1 {
            return Ok(None);
        }
        let [offset, size] = [offset, size].map(|bytes| usize::try_from(bytes).unwrap_or(usize::MAX));
        let data = self.bytes.get(offset..).and_then(|rest| rest.get(..size));
        data.map(Some).ok_or_else(|| Error::Damaged("a buffer lies past the end of the file".into()))
    }

    /// The signature with this name, or else that of the main subgraph, which may have none.
    pub(crate) fn signature(&self, name: Option<&str>) -> Result<Signature> {
        at_most(self.model.signature_defs.len(), "signatures", MAX_OPERANDS)?;
        let definitions = self.model.signature_defs.iter().collect::<Result<Vec<_>>>()?;
        let all: Vec<String> = definitions.iter().map(|each| each.signature_key.name()).collect();
        let found = match name.map(|name| (name, all.iter().position(|known| known == name))) {
            None => definitions.iter().find(|each| each.subgraph_index == 0),
            Some((_, Some(position))) => definitions.get(position),
            Some((name, None)) => return Err(Error::Signature { name: name.into(), known: all }),
        };
        let Some(found) = found else { return Ok(Signature { all, ..Signature::default() }) };
        let names = |ports: Tables<'a, TensorMap<'a>>| {
            let ports = ports.iter().take(MAX_OPERANDS);
            ports
                .map(|port| port.map(|port| (port.tensor_index as usize, port.name.name())))
                .collect::<Result<_>>()
        };
        Ok(Signature {
            subgraph: found.subgraph_index as usize,
            inputs: names(found.inputs)?,
            outputs: names(found.outputs)?,
            all,
        })
    }
}

impl<'a> Subgraph<'a> {
    pub(crate) fn tensor(&self, number: usize) -> Result<Tensor<'a>> {
        let table = self.tensors.get(number)?;
        let quantisation = table.quantization.map_or_else(|| Record::read(Table::default()), Ok)?;
        Ok(Tensor {
            number,
            name: table.name,
            element: table.r#type,
            // This many axes are refused later, so the rest need not be read.
            shape: table.shape.iter().take(kernlet_core::MAX_RANK).collect(),
            shape_signature: table.shape_signature,
            data: self.file.buffer(table.buffer as usize)?,
            scales: quantisation.scale,
            zero_points: quantisation.zero_point,
            axis: quantisation.quantized_dimension,
            details: quantisation.details_type,
            variable: table.is_variable,
            sparsity: table.sparsity,
        })
    }

    pub(crate) fn operator_count(&self) -> usize {
        self.operators.len()
    }

    /// In order, the operators that `wanted` tensors depend on, and those that `has_effect`.
    /// `edit` sees each first, and may drop inputs that will not be read.
    pub(crate) fn live_operators(
        &self,
        edit: impl Fn(&mut Operator<'a>),
        has_effect: impl Fn(&Operator<'a>) -> bool,
    ) -> Result<Vec<Operator<'a>>> {
        let mut wanted: HashSet<_> = self.outputs.iter().copied().collect();
        let mut live = Vec::new();
        for number in (0..self.operators.len()).rev() {
            let mut operator = self.operator(number)?;
            edit(&mut operator);
            if has_effect(&operator) || operator.outputs.iter().any(|tensor| wanted.contains(tensor)) {
                wanted.extend(operator.inputs.iter().flatten());
                live.push(operator);
            }
        }
        live.reverse();
        Ok(live)
    }

    fn operator(&self, number: usize) -> Result<Operator<'a>> {
        let (table, count) = (self.operators.get(number)?, self.tensors.len());
        let entry = self.file.model.operator_codes.get(table.opcode_index as usize)?;
        Ok(Operator {
            number,
            // Old files have only the narrow field, and new ones cap it at 127.
            code: BuiltinOperator(entry.builtin_code.0.max(entry.deprecated_builtin_code.into())),
            custom: entry.custom_code,
            inputs: indices(table.inputs, count, "operator inputs")?,
            outputs: indices(table.outputs, count, "operator outputs")?.into_iter().flatten().collect(),
            table,
        })
    }
}

impl<'a> Operator<'a> {
    pub(crate) fn name(&self) -> String {
        match self.code {
            BuiltinOperator::CUSTOM => format!("CUSTOM `{}`", self.custom.name()),
            code => code.to_string(),
        }
    }

    /// How errors name it.
    pub(crate) fn place(&self) -> String {
        format!("operator {} ({})", self.number, self.name())
    }

    pub(crate) fn input(&self, n: usize) -> Option<usize> {
        self.inputs.get(n).copied().flatten()
    }

    /// Its options, which have the schema's defaults if the file has none.
    pub(crate) fn options<T: Record<'a>>(&self) -> Result<T> {
        let table = &self.table;
        T::read(match table.builtin_options_type {
            given if given.name() == Some(T::NAME) => table.builtin_options.unwrap_or_default(),
            BuiltinOptions::NONE if table.builtin_options2_type.name() == Some(T::NAME) => {
                table.builtin_options2.unwrap_or_default()
            }
            BuiltinOptions::NONE => Table::default(),
            _ => return Err(Error::Damaged(format!("{} has another's options", self.place()))),
        })
    }
}

fn at_most(count: usize, what: &str, most: usize) -> Result<()> {
    if count <= most {
        return Ok(());
    }
    Err(Error::Unsupported(vec![format!("{count} {what}, where the most is {most}")]))
}

/// A list of some of `count` tensors, in which -1 stands for none.
fn indices(list: List<'_, i32>, count: usize, name: &str) -> Result<Vec<Option<usize>>> {
    at_most(list.len(), name, MAX_OPERANDS)?;
    let check = |index: i32| match usize::try_from(index) {
        Ok(index) if index < count => Ok(Some(index)),
        _ if index == -1 => Ok(None),
        _ => Err(Error::Damaged(format!("its {name} name tensor {index}, but it has {count}"))),
    };
    list.iter().map(check).collect()
}

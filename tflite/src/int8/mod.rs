//! Imports a model of int8 layers into a [`Model`].

mod convert;
mod fold;
mod support;

use std::collections::HashMap;

use kernlet_ops::int8::Model;

use crate::Options;
use crate::error::{Error, Result};
use crate::file::{File, Operator, Subgraph};
use crate::schema::{
    ActivationFunctionType, AddOptions, BuiltinOperator as Code, Conv2DOptions, DepthwiseConv2DOptions,
    FullyConnectedOptions, Pool2DOptions,
};
use crate::tensor::Tensor;

pub(crate) fn import(bytes: &[u8], options: &Options) -> Result<Model> {
    let file = File::read(bytes)?;
    if !options.input_shapes.is_empty() {
        return Err(Error::Unsupported(vec![
            "another shape for an input, which only a graph can have".into(),
        ]));
    }
    let subgraph = options
        .signature
        .as_deref()
        .map_or(Ok(0), |name| file.signature(Some(name)).map(|found| found.subgraph))?;
    let main = file.subgraph(subgraph)?;
    // A reshape's result has its shape in the file, which leaves out any arithmetic on that.
    let drop_shape = |operator: &mut Operator<'_>| {
        if Kind::of(operator) == Some(Kind::Reshape) {
            operator.inputs.truncate(1);
        }
    };
    let operators = main.live_operators(drop_shape, |operator| operator.outputs.is_empty())?;
    let mut layers = Layers { main, operators, folded: HashMap::new() };
    fold::constants(&mut layers)?;
    support::check(&layers)?;
    convert::model(&layers, options)
}

/// The main subgraph of a model.
struct Layers<'a> {
    main: Subgraph<'a>,
    /// Those that the outputs depend on, in order.
    operators: Vec<Operator<'a>>,
    /// The results of operators on constants, by the tensor's number.
    folded: HashMap<usize, Tensor<'a>>,
}

impl<'a> Layers<'a> {
    fn tensor(&self, number: usize) -> Result<Tensor<'a>> {
        self.folded.get(&number).cloned().map_or_else(|| self.main.tensor(number), Ok)
    }
}

/// The operators that are imported.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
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
    Reshape,
    Softmax,
}

impl Kind {
    fn of(operator: &Operator<'_>) -> Option<Self> {
        Some(match operator.code {
            Code::ADD => Self::Add,
            Code::AVERAGE_POOL_2D => Self::AveragePool,
            Code::CONV_2D => Self::Conv,
            Code::DEPTHWISE_CONV_2D => Self::Depthwise,
            Code::DEQUANTIZE => Self::Dequantise,
            Code::FULLY_CONNECTED => Self::FullyConnected,
            Code::MAX_POOL_2D => Self::MaxPool,
            Code::RESHAPE | Code::SQUEEZE | Code::EXPAND_DIMS => Self::Reshape,
            Code::SOFTMAX => Self::Softmax,
            Code::PAD | Code::PADV2 => Self::Pad,
            Code::MEAN => Self::Mean,
            Code::QUANTIZE => Self::Quantise,
            _ => return None,
        })
    }
}

fn activation(operator: &Operator<'_>) -> Result<ActivationFunctionType> {
    Ok(match Kind::of(operator) {
        Some(Kind::Add) => operator.options::<AddOptions>()?.fused_activation_function,
        Some(Kind::AveragePool | Kind::MaxPool) => {
            operator.options::<Pool2DOptions>()?.fused_activation_function
        }
        Some(Kind::Conv) => operator.options::<Conv2DOptions>()?.fused_activation_function,
        Some(Kind::Depthwise) => operator.options::<DepthwiseConv2DOptions>()?.fused_activation_function,
        Some(Kind::FullyConnected) => {
            operator.options::<FullyConnectedOptions<'_>>()?.fused_activation_function
        }
        _ => ActivationFunctionType::NONE,
    })
}

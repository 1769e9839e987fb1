//! What a file declares about its inputs and outputs, whether or not its operators can be imported.

use std::collections::HashMap;

use crate::error::Result;
use crate::file::File;
use crate::{Metadata, Options, metadata};

/// A model's signatures, and the inputs and outputs of one of them.
#[derive(Debug, Default)]
pub struct Description {
    /// The names of all the file's signatures.
    pub signatures: Vec<String>,
    /// In the model's order.
    pub inputs: Vec<Declared>,
    /// In the model's order.
    pub outputs: Vec<Declared>,
}

/// An input or an output, as the file has it.
#[derive(Debug)]
pub struct Declared {
    /// The signature's name for it, or else its tensor's.
    pub name: String,
    /// Its type, spelt as Rust would: `f32`, `u8`, `bool` or `string`.
    pub element: String,
    /// Its extent along each axis.
    pub shape: Vec<i32>,
    /// The axes whose extent the converter left open, and wrote as 1.
    pub open_axes: Vec<usize>,
    /// Its labels and normalisation.
    pub metadata: Metadata,
}

/// Reads the signature that `options` name, and none of its operators.
pub fn describe(bytes: &[u8], options: &Options) -> Result<Description> {
    let file = File::read(bytes)?;
    let signature = file.signature(options.signature.as_deref())?;
    let subgraph = file.subgraph(signature.subgraph)?;
    let declare = |numbers: &[usize], names: &HashMap<usize, String>, metadata: Vec<Metadata>| {
        let one = |(&number, metadata): (&usize, _)| {
            let tensor = subgraph.tensor(number)?;
            let element = tensor.element.to_string().to_lowercase();
            Ok(Declared {
                name: names.get(&number).cloned().unwrap_or_else(|| tensor.name.name()),
                element: element.replace("float", "f").replace("uint", "u").replace("int", "i"),
                open_axes: tensor.open_axes(),
                shape: tensor.shape,
                metadata,
            })
        };
        numbers.iter().zip(metadata).map(one).collect::<Result<_>>()
    };
    let counts = [subgraph.inputs.len(), subgraph.outputs.len()];
    let [inputs, outputs] = metadata::read(&file, signature.subgraph, counts)?;
    Ok(Description {
        inputs: declare(&subgraph.inputs, &signature.inputs, inputs)?,
        outputs: declare(&subgraph.outputs, &signature.outputs, outputs)?,
        signatures: signature.all,
    })
}

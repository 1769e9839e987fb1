//! The flags that say what to take from a `.tflite` file, and its import.

use anyhow::{Result, ensure};
use kernlet::graph::Graph;
use kernlet::ops::int8;
use kernlet::tflite::{self, Declared, Description, Options};

use super::onnx::OnnxArgs;
use crate::parse;

#[derive(Hash, clap::Args)]
pub(crate) struct ImportArgs {
    /// The model's signature to take [default: its main subgraph]
    #[arg(long, value_name = "NAME")]
    pub(super) signature: Option<String>,
    /// The shape of an input, as in 1x1280, in place of the model's; give it once for each input
    #[arg(long = "shape", value_name = "SHAPE", value_parser = parse::shape)]
    pub(super) shapes: Vec<Box<[usize]>>,
    #[command(flatten)]
    pub(super) onnx: OnnxArgs,
}

impl ImportArgs {
    pub(crate) fn is_set(&self) -> bool {
        self.signature.is_some() || !self.shapes.is_empty() || self.onnx.is_set()
    }

    /// What the file declares, or nothing if it is no `.tflite` model that can be read.
    pub(super) fn describe(&self, bytes: &[u8]) -> Description {
        tflite::describe(bytes, &self.options()).unwrap_or_else(|error| {
            // Any other model fails when it is imported, with this error or an earlier one.
            if tflite::import_prebuilt(bytes, &self.options()).is_some() {
                crate::warn(format_args!("the model's metadata is not used: {error}"));
            }
            Description::default()
        })
    }

    /// The model as a network, if all its layers are prebuilt and it keeps the file's shapes. Activations overwrite its input.
    pub(super) fn int8(
        &self,
        bytes: &[u8],
        declared: &Description,
        arrays: &[&[u64]],
    ) -> Option<int8::Model> {
        let keeps_shapes = self.shapes(declared, arrays).is_empty() && !self.onnx.is_set();
        keeps_shapes.then(|| tflite::import_prebuilt(bytes, &self.options().reuse_input(true))).flatten()
    }

    pub(super) fn graph(&self, bytes: &[u8], declared: &Description, arrays: &[&[u64]]) -> Result<Graph> {
        let shapes = self.shapes(declared, arrays);
        let options =
            shapes.iter().fold(self.options(), |options, (n, shape)| options.input_shape(*n, shape));
        let (given, wanted) = (self.shapes.len(), declared.inputs.len());
        ensure!(
            given == 0 || wanted == 0 || given == wanted,
            "give one `--shape` for each of the model's inputs: it has {wanted}, not {given}"
        );
        Ok(tflite::import_graph(bytes, &options)?.graph)
    }

    fn options(&self) -> Options {
        self.signature.iter().fold(Options::new(), |options, name| options.signature(name))
    }

    /// The inputs that do not keep the file's shape, by their numbers.
    fn shapes(&self, declared: &Description, arrays: &[&[u64]]) -> Vec<(usize, Vec<usize>)> {
        if !self.shapes.is_empty() {
            return self.shapes.iter().map(|shape| shape.to_vec()).enumerate().collect();
        }
        let inputs = declared.inputs.iter().zip(arrays).enumerate();
        inputs.filter_map(|(n, (input, array))| Some((n, widened(input, array)?))).collect()
    }
}

/// The input's shape with its open extents taken from the array's last axes, unless the array suits it as it is.
///
/// The first axis is that of the batch, and stays 1, since rows run in turn.
fn widened(input: &Declared, array: &[u64]) -> Option<Vec<usize>> {
    let mut shape: Vec<_> = input.shape.iter().map(|&extent| extent.unsigned_abs() as usize).collect();
    let count = |shape: &[u64]| shape.iter().fold(1, |count: u64, &extent| count.saturating_mul(extent));
    let (declared, rank) =
        (count(&shape.iter().map(|&extent| extent as u64).collect::<Vec<_>>()), shape.len());
    if count(array) == declared || array.len() > 1 && count(&array[1..]) == declared {
        return None;
    }
    let open = input.open_axes.iter().filter(|&&axis| axis > 0);
    let given =
        open.filter_map(|&axis| Some((axis, array[(array.len() + axis).checked_sub(rank)?] as usize)));
    given.map(|(axis, extent)| shape[axis] = extent).last()?;
    Some(shape)
}

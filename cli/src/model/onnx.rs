//! The flags that settle what a `.onnx` file leaves open, and its import.

use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use kernlet::graph::Graph;
use kernlet::onnx::{self, Declared, Error, Extent, Options};

use crate::parse;

#[derive(Hash, clap::Args)]
pub(crate) struct OnnxArgs {
    /// The extent of a named dimension of an ONNX model, as in batch=1 [default: that of the arrays]
    #[arg(long = "dim", value_name = "NAME=N", value_parser = dimension)]
    dimensions: Vec<(String, usize)>,
    /// Make an input of an ONNX model a constant, as in sr=16000, so that it can decide a shape or a branch
    #[arg(long = "constant", value_name = "INPUT=X[,Y...]", value_parser = parse::pair::<String>)]
    constants: Vec<(String, String)>,
}

fn dimension(text: &str) -> Result<(String, usize), String> {
    let (name, extent) = parse::pair::<String>(text)?;
    Ok((name, extent.trim().parse().map_err(|_| format!("`{extent}` is no extent"))?))
}

impl OnnxArgs {
    pub(super) fn is_set(&self) -> bool {
        !self.dimensions.is_empty() || !self.constants.is_empty()
    }

    /// `shapes` and `arrays` are for the inputs that are not constants.
    pub(super) fn graph(
        &self,
        path: &Path,
        bytes: &'static [u8],
        shapes: &[Box<[usize]>],
        arrays: &[&[u64]],
    ) -> Result<Graph> {
        let mut options = self
            .dimensions
            .iter()
            .fold(Options::new(), |options, (name, extent)| options.dimension(name, *extent));
        for (name, list) in &self.constants {
            let elements: Result<Vec<f64>, _> = list.split(',').map(|number| number.trim().parse()).collect();
            options = options.constant(
                name,
                &elements.map_err(|_| anyhow!("`--constant {name}` takes numbers, not `{list}`"))?,
            );
        }
        let mut inputs = onnx::declared_inputs(bytes)?;
        inputs.retain(|input| self.constants.iter().all(|(name, _)| *name != input.name));
        ensure!(
            shapes.is_empty() || shapes.len() == inputs.len(),
            "give one `--shape` for each of the model's inputs: it has {}, not {}",
            inputs.len(),
            shapes.len()
        );
        for (n, input) in inputs.iter().enumerate() {
            let shape =
                shapes.get(n).map(|shape| shape.to_vec()).or_else(|| self.shape_for(input, arrays.get(n)?));
            options =
                shape.into_iter().fold(options, |options, shape| options.input_shape(&input.name, &shape));
        }
        onnx::read(path, &options).map_err(|error| match error {
            Error::OpenShape { .. } => anyhow!("{error}; give `--dim NAME=N` or `--shape`"),
            _ => error.into(),
        })
    }

    /// The input's shape, with its open extents from the array's last axes. A batch that the array lacks is 1.
    fn shape_for(&self, input: &Declared, array: &[u64]) -> Option<Vec<usize>> {
        let Some(shape) = &input.shape else {
            return Some(array.iter().map(|&extent| extent as usize).collect());
        };
        let extent = |(axis, extent): (usize, &Extent)| match extent {
            Extent::Fixed(extent) => Some(*extent),
            Extent::Open(name) => {
                let named =
                    self.dimensions.iter().rfind(|(other, _)| other == name).map(|&(_, extent)| extent);
                let given = (array.len() + axis).checked_sub(shape.len()).map(|axis| array[axis] as usize);
                named.or(given).or((axis == 0).then_some(1))
            }
        };
        shape.iter().enumerate().map(extent).collect()
    }
}

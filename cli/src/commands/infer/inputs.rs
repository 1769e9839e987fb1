//! Turns the files that `--in` names into the bytes that a model takes.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use kernlet::ElementType;
use kernlet::ops::int8::{Model, Port};

use super::picture::{self, Picture};
use crate::array::Array;

#[derive(clap::Args)]
#[command(next_help_heading = "Input")]
pub(super) struct InputArgs {
    /// A .npy of one input or of several stacked, or a PNG, JPEG or BMP; give it once for each of the model's inputs
    #[arg(long = "in", value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// The .npy holds real values: quantise them with the input's scale and zero point
    #[arg(long, alias = "quantize")]
    quantise: bool,
    /// What a picture's pixels stand for: `auto`, `full` (black to white is the input's whole range), `signed`
    /// (its bytes are int8 already), or the real values of black and white, as in `0,1`
    #[arg(long, value_name = "RULE", default_value = "auto", value_parser = rule, allow_hyphen_values = true)]
    pixels: Rule,
}

/// How a pixel's byte becomes an element of the input.
#[derive(Clone, Copy)]
enum Rule {
    Auto,
    Full,
    Signed,
    Real { black: f32, white: f32 },
}

fn rule(text: &str) -> Result<Rule, String> {
    let number = |text: &str| text.trim().parse().ok().filter(|value: &f32| value.is_finite());
    let real = |(black, white)| Some(Rule::Real { black: number(black)?, white: number(white)? });
    match &*text.to_ascii_lowercase() {
        "auto" => Ok(Rule::Auto),
        "full" => Ok(Rule::Full),
        "signed" => Ok(Rule::Signed),
        _ => text.split_once(',').and_then(real).ok_or("it takes auto, full, signed or BLACK,WHITE".into()),
    }
}

/// The inputs of one or more inferences.
pub(super) struct Batch {
    pub len: usize,
    /// For each of the model's inputs, its bytes in one inference after another.
    stacks: Vec<Vec<u8>>,
    /// The files that were pictures.
    pub pictures: Vec<PathBuf>,
}

impl Batch {
    /// The bytes of each of the model's inputs in one inference.
    pub(super) fn row(&self, row: usize) -> impl Iterator<Item = &[u8]> {
        self.stacks
            .iter()
            .map(move |stack| &stack[row * (stack.len() / self.len)..][..stack.len() / self.len])
    }
}

impl InputArgs {
    pub(super) fn read(&self, model: &Model) -> Result<Batch> {
        let (given, wanted) = (self.files.len(), model.inputs().len());
        ensure!(
            given == wanted,
            "give one `--in` for each of the model's inputs: it has {wanted}, not {given}"
        );
        let mut batch = Batch { len: 0, stacks: Vec::new(), pictures: Vec::new() };
        for (path, port) in self.files.iter().zip(model.inputs()) {
            let unfit = || format!("cannot give {} to the model", path.display());
            let unread = || format!("cannot read {}", path.display());
            let file = std::fs::read(path).with_context(unread)?;
            let stack = if Array::is_numpy(&file) {
                self.array(Array::parse(file).with_context(unread)?, port).with_context(unfit)?
            } else {
                batch.pictures.push(path.clone());
                let picture = Picture::decode(&file).with_context(unread)?;
                self.picture(&picture, path, model, port).with_context(unfit)?
            };
            let len = stack.len() / (port.elements() * port.element().size());
            ensure!(
                batch.stacks.is_empty() || len == batch.len,
                "{} stacks {len} inputs, but {} stacks {}",
                path.display(),
                self.files[0].display(),
                batch.len
            );
            batch.len = len;
            batch.stacks.push(stack);
        }
        Ok(batch)
    }

    fn array(&self, array: Array, port: &Port) -> Result<Vec<u8>> {
        let shape: Vec<_> = array.shape().iter().map(|&extent| extent as usize).collect();
        ensure!(
            fits(&shape, port) || shape.split_first().is_some_and(|(_, rest)| fits(rest, port)),
            "its shape is {shape:?}, but the model takes {:?}, or several of those stacked on a first axis",
            port.shape()
        );
        ensure!(array.len() > 0, "it stacks no inputs");
        if port.element() == ElementType::F32 {
            return Ok(array.convert(ElementType::F32, false)?.bytes);
        }
        if !self.quantise {
            let rule = "without `--quantise`, it must hold values that are quantised already";
            return Ok(array.convert(port.element(), false).context(rule)?.bytes);
        }
        let reals = array.convert(ElementType::F32, false)?.bytes;
        let reals = reals.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes));
        if let Some(n) = reals.clone().position(f32::is_nan) {
            bail!("its element {n} is NaN, which cannot be quantised");
        }
        Ok(encode(reals, port))
    }

    fn picture(&self, picture: &Picture, path: &Path, model: &Model, port: &Port) -> Result<Vec<u8>> {
        let size = picture::size_of(port.shape())?;
        let signed = match self.pixels {
            Rule::Auto if picture.holds_int8(size) => {
                crate::warn(format_args!(
                    "{} looks like int8 values saved as a picture, so it is read as with `--pixels signed`",
                    path.display()
                ));
                true
            }
            rule => matches!(rule, Rule::Signed),
        };
        let pixels = picture.pixels(size, signed);
        let (black, white) = match (self.pixels, port.element()) {
            (Rule::Real { black, white }, _) => (black, white),
            (_, ElementType::I8) => return Ok(pixels.iter().map(|pixel| pixel ^ 0x80).collect()),
            (_, ElementType::U8) => return Ok(pixels),
            _ => float_range(model).context("say what its floats take with `--pixels BLACK,WHITE`")?,
        };
        Ok(encode(pixels.iter().map(|&pixel| black + (white - black) * f32::from(pixel) / 255.0), port))
    }
}

/// Whether `shape` is that of one input. Axes of 1 do not count, and either side may be flat.
fn fits(shape: &[usize], port: &Port) -> bool {
    let [ours, theirs] = [shape, port.shape()]
        .map(|shape| shape.iter().copied().filter(|&extent| extent != 1).collect::<Vec<_>>());
    let elements = ours.iter().fold(1, |count: usize, &extent| count.saturating_mul(extent));
    elements == port.elements() && (ours == theirs || ours.len() == 1 || theirs.len() == 1)
}

/// The least and greatest value that a model's one input of floats keeps when the first layer quantises it.
fn float_range(model: &Model) -> Option<(f32, f32)> {
    let first =
        model.layers().first().filter(|layer| layer.name() == "quantise" && model.inputs().len() == 1)?;
    let (least, quantisation) = (least_level(first.result()), first.result().quantisation());
    let real = |level: i32| quantisation.scale * (level - quantisation.zero_point) as f32;
    Some((real(least), real(least + 255)))
}

fn least_level(port: &Port) -> i32 {
    if port.element() == ElementType::I8 { -128 } else { 0 }
}

/// Real values as the port's elements. Like TFLite, it rounds halves away from zero and saturates.
fn encode(reals: impl Iterator<Item = f32>, port: &Port) -> Vec<u8> {
    if port.element() == ElementType::F32 {
        return reals.flat_map(f32::to_le_bytes).collect();
    }
    let (least, quantisation) = (least_level(port), port.quantisation());
    let level =
        |real: f32| ((real / quantisation.scale).round() as i32).saturating_add(quantisation.zero_point);
    reals.map(|real| level(real).clamp(least, least + 255) as u8).collect()
}

//! Turns the files that `--in` names into the bytes that a model takes.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use kernlet::ElementType;
use kernlet::ops::int8::Quantisation;

use super::picture::{self, Picture};
use super::sound::Sound;
use crate::array::Array;
use crate::model::{Model, Port};

#[derive(clap::Args)]
#[command(next_help_heading = "Input")]
pub(crate) struct InputArgs {
    /// A .npy of one input or of several stacked, a PNG, JPEG or BMP, or a WAV; give it once for each of the model's inputs
    #[arg(long = "in", value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// The .npy holds real values: quantise them with the input's scale and zero point
    #[arg(long, alias = "quantize")]
    quantise: bool,
    /// What a picture's pixels stand for: `auto` (the model's own normalisation, or else `full`), `full` (black to white is the input's whole range), `signed`
    /// (its bytes are int8 already), or the real values of black and white, as in `0,1`
    #[arg(long, value_name = "RULE", default_value = "auto", value_parser = rule, allow_hyphen_values = true)]
    pixels: Rule,
    /// The samples a second that the model takes, to which a WAV file is converted
    #[arg(long, value_name = "HZ", default_value_t = 16_000, value_parser = clap::value_parser!(u32).range(1..))]
    sample_rate: u32,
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

/// What a file holds.
pub(crate) enum Given {
    Array(Array),
    Picture(Picture),
    Sound(Sound),
}

impl Given {
    /// That of an array or a sound. A picture takes the model's, and has none.
    pub(crate) fn shape(&self) -> &[u64] {
        match self {
            Self::Array(array) => array.shape(),
            Self::Sound(sound) => &sound.shape,
            Self::Picture(_) => &[],
        }
    }

    pub(super) fn picture(&self) -> Option<&Picture> {
        if let Self::Picture(picture) = self { Some(picture) } else { None }
    }
}

/// The inputs of one or more inferences.
pub(crate) struct Batch {
    pub len: usize,
    /// For each of the model's inputs, its bytes in one inference after another.
    pub(super) stacks: Vec<Vec<u8>>,
    /// The files that were pictures or sounds.
    pub media: Vec<PathBuf>,
}

impl Batch {
    /// The bytes of each of the model's inputs in one inference.
    pub(crate) fn row(&self, row: usize) -> impl Iterator<Item = &[u8]> {
        self.stacks
            .iter()
            .map(move |stack| &stack[row * (stack.len() / self.len)..][..stack.len() / self.len])
    }
}

impl InputArgs {
    pub(crate) fn read(&self) -> Result<Vec<Given>> {
        let read = |path| match std::fs::read(path)? {
            file if Array::is_numpy(&file) => Array::parse(file).map(Given::Array),
            file if Sound::is_wav(&file) => Sound::decode(&file, self.sample_rate).map(Given::Sound),
            file => Picture::decode(&file).map(Given::Picture),
        };
        let named = |path| read(path).with_context(|| format!("cannot read {}", Path::display(path)));
        self.files.iter().map(PathBuf::as_path).map(named).collect()
    }

    /// The real values that `--pixels` gives.
    pub(super) fn black_and_white(&self) -> Option<(f32, f32)> {
        if let Rule::Real { black, white } = self.pixels { Some((black, white)) } else { None }
    }

    pub(crate) fn batch(&self, contents: Vec<Given>, model: &Model) -> Result<Batch> {
        let (given, wanted) = (self.files.len(), model.outline.inputs.len());
        ensure!(
            given == wanted,
            "give one `--in` for each of the model's inputs: it has {wanted}, not {given}"
        );
        let mut batch = Batch { len: 0, stacks: Vec::new(), media: Vec::new() };
        for (n, (path, content)) in self.files.iter().zip(contents).enumerate() {
            let port = &model.outline.inputs[n];
            batch.media.extend((!matches!(content, Given::Array(_))).then(|| path.clone()));
            let stack = match content {
                Given::Sound(sound) => samples(sound, port),
                Given::Array(array) => self.array(array, port),
                Given::Picture(picture) => {
                    self.picture(&picture, path, port, model.metadata.normalisation(n))
                }
            };
            let stack = stack.with_context(|| format!("cannot give {} to the model", path.display()))?;
            let len = stack.len() / port.bytes();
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
            port.shape
        );
        ensure!(array.len() > 0, "it stacks no inputs");
        if port.levels().is_none() {
            let array = match port.element {
                ElementType::I64 => {
                    array.convert(ElementType::I32, false).context("a model computes its INT64 in 32 bits")?
                }
                _ => array,
            };
            return Ok(array.convert(port.element, false)?.bytes);
        }
        if !self.quantise {
            let rule = "without `--quantise`, it must hold values that are quantised already";
            return Ok(array.convert(port.element, false).context(rule)?.bytes);
        }
        let reals = array.convert(ElementType::F32, false)?.bytes;
        let reals = reals.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes));
        if let Some(n) = reals.clone().position(f32::is_nan) {
            bail!("its element {n} is NaN, which cannot be quantised");
        }
        encode(reals, port)
    }

    fn picture(
        &self,
        picture: &Picture,
        path: &Path,
        port: &Port,
        normalisation: &[[f32; 2]],
    ) -> Result<Vec<u8>> {
        let size = picture::size_of(&port.shape)?;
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
        let (black, white) = match (self.pixels, port.element) {
            (Rule::Real { black, white }, _) => (black, white),
            // TFLite's own libraries give such an input the pixels, whatever the metadata says.
            (_, ElementType::U8) => return Ok(pixels),
            (Rule::Auto, _) if !normalisation.is_empty() => {
                return normalise(&pixels, size, normalisation, port);
            }
            (_, ElementType::I8) => return Ok(pixels.iter().map(|pixel| pixel ^ 0x80).collect()),
            _ if !port.is_float() && port.quantisation == Quantisation::NONE => (0.0, 255.0),
            (Rule::Auto, _) => port.range.unwrap_or_else(|| {
                crate::warn(
                    "the model does not say what black and white are, so they are as with `--pixels 0,1`",
                );
                (0.0, 1.0)
            }),
            _ => port.range.context("say what its floats take with `--pixels BLACK,WHITE`")?,
        };
        encode(pixels.iter().map(|&pixel| black + (white - black) * f32::from(pixel) / 255.0), port)
    }
}

/// A sound as stacked inputs, of which the last ends in silence. Integers that are not quantised get 16-bit samples.
fn samples(Sound { mut samples, .. }: Sound, port: &Port) -> Result<Vec<u8>> {
    ensure!(
        port.shape.iter().filter(|&&extent| extent != 1).count() <= 1,
        "the model takes {:?}, but a sound is a list of samples",
        port.shape
    );
    samples.resize(samples.len().next_multiple_of(port.elements()), 0.0);
    let is_plain = !port.is_float() && port.quantisation == Quantisation::NONE;
    encode(samples.into_iter().map(|sample| if is_plain { sample * 32_768.0 } else { sample }), port)
}

/// Pixels less their channel's mean and over its deviation, as the port's elements.
fn normalise(pixels: &[u8], size: picture::Size, channels: &[[f32; 2]], port: &Port) -> Result<Vec<u8>> {
    ensure!(
        [1, size.channels()].contains(&channels.len())
            && channels.iter().all(|[mean, deviation]| mean.is_finite() && deviation.is_normal()),
        "the model's means and deviations, {channels:?}, do not suit the picture; give `--pixels BLACK,WHITE`"
    );
    let real = |(index, &pixel): (usize, &u8)| {
        let [mean, deviation] = channels[size.channel_at(index) % channels.len()];
        (f32::from(pixel) - mean) / deviation
    };
    encode(pixels.iter().enumerate().map(real), port)
}

/// Whether `shape` is that of one input. Axes of 1 do not count, and either side may be flat.
fn fits(shape: &[usize], port: &Port) -> bool {
    let [ours, theirs] = [shape, &port.shape]
        .map(|shape| shape.iter().copied().filter(|&extent| extent != 1).collect::<Vec<_>>());
    let elements = ours.iter().fold(1, |count: usize, &extent| count.saturating_mul(extent));
    elements == port.elements() && (ours == theirs || ours.len() == 1 || theirs.len() == 1)
}

/// Real values as the port's elements. Like TFLite, it rounds halves away from zero and saturates.
pub(super) fn encode(reals: impl Iterator<Item = f32>, port: &Port) -> Result<Vec<u8>> {
    let Some((least, most)) = port.levels() else {
        let reals = reals.map(|real| if port.is_float() { real } else { real.round() });
        return Ok(Array::of_floats(reals).convert(port.element, false)?.bytes);
    };
    let Quantisation { scale, zero_point, .. } = port.quantisation;
    let level = |real: f32| ((real / scale).round() as i32).saturating_add(zero_point).clamp(least, most);
    Ok(reals.flat_map(|real| level(real).to_le_bytes().into_iter().take(port.element.size())).collect())
}

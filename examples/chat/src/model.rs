//! The model on a device, and the tokens that it has read.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use kernlet::graph::transformer::Format;
use kernlet::graph::{Element, Target};
use kernlet::ops::program::Session;
use kernlet::{Bundle, Device, Options, Tensor};

use crate::checkpoint::Checkpoint;
use crate::config::Config;
use crate::llama::{self, BATCH};

const FORMATS: [(&str, Format); 5] = [
    ("f32", Format::F32),
    ("f16", Format::F16),
    ("bf16", Format::BF16),
    ("q8", Format::Q8),
    ("q4", Format::Q4),
];

/// Which model to run, and how. `KERNLET_BACKEND` chooses the backend.
#[derive(clap::Args)]
pub struct Settings {
    /// A folder with config.json, tokenizer.json and safetensors
    pub folder: PathBuf,
    /// Convert the weights as they load. By default they stay as they are stored
    #[arg(long, value_parser = PossibleValuesParser::new(FORMATS.map(|(name, _)| name))
        .try_map(|given| FORMATS.iter().find(|(name, _)| *name == given).map(|pair| pair.1).ok_or("unknown")))]
    pub weights: Option<Format>,
    /// The most tokens in a conversation [default: 2048, or the model's limit if that is less]
    #[arg(long)]
    pub context: Option<usize>,
    /// Keep keys and values as f32, not f16
    #[arg(long)]
    pub exact_cache: bool,
    /// Threads of the software backend [default: one for each processor]
    #[arg(long)]
    pub threads: Option<usize>,
}

/// A language model, with its cache of keys and values.
pub struct Model {
    device: Device,
    bundle: Bundle,
    /// The position, the count and the tokens of a run.
    inputs: [Tensor<i32>; 3],
    output: Tensor<f32>,
    best: Tensor<i32>,
    logits: Vec<f32>,
    /// The tokens whose keys and values are in the cache.
    cached: Vec<u32>,
    context: usize,
}

impl Model {
    /// Opens a device with a pool of the size that the model needs, and loads it there.
    pub fn load(settings: &Settings) -> Result<Self> {
        let config = Config::read(&settings.folder)?;
        let checkpoint = Checkpoint::open(&settings.folder, settings.weights)?;
        let longest = config.longest_context();
        let context = settings.context.unwrap_or(longest.min(2048));
        ensure!(
            (1..=longest).contains(&context),
            "the context must be from 1 to {longest} tokens, not {context}"
        );
        let cache = if settings.exact_cache { Element::F32 } else { Element::F16 };
        let graph = llama::graph(&config, &checkpoint, context, cache)?;

        let weights: usize = graph.inputs().iter().map(|(_, matrix)| matrix.len() + 256).sum();
        let position =
            2 * config.num_hidden_layers * config.key_heads() * config.head_size().next_multiple_of(32);
        let mut options = Options::default();
        options.pool = weights + (position * cache.size() + 1024) * context.next_multiple_of(32) + (64 << 20);
        options.threads = settings.threads;
        // Waking from sleep would take a part of each token's time.
        options.spin = Some(Duration::from_millis(2));
        let device = kernlet::open_with(&options)?;

        let compiled = graph.compile(&Target::device(&device))?;
        let mut session = Session::load(&device, &compiled.program())?;
        for (index, (name, matrix)) in graph.inputs().iter().enumerate().skip(3) {
            session.bind(index, checkpoint.upload(&device, name, matrix.len())?)?;
        }
        Ok(Self {
            bundle: device.record(|encoder| session.run(encoder))?,
            inputs: [session.input(0)?, session.input(1)?, session.input(2)?],
            output: session.output(0)?,
            best: session.output(1)?,
            device,
            logits: vec![0.0; config.vocab_size],
            cached: Vec::with_capacity(context),
            context,
        })
    }

    /// The name of its device.
    pub fn device(&self) -> &str {
        self.device.name()
    }

    /// The logits of the token that follows `text`.
    pub fn logits(&mut self, text: &[u32]) -> Result<&[f32]> {
        self.read(text)?;
        self.logits_now()
    }

    /// Draws the token that follows `text`. At a `temperature` of 0 it is the likeliest.
    pub fn sample(&mut self, text: &[u32], temperature: f32) -> Result<u32> {
        let mut best = [0];
        self.read(text)?;
        self.device.read(self.best, &mut best)?;
        let best = usize::try_from(best[0]).context("the model's logits are not numbers")?;
        if temperature <= 0.0 {
            return Ok(best as u32);
        }
        let logits = self.logits_now()?;
        let mut weights = logits.iter().map(|logit| f64::from(((logit - logits[best]) / temperature).exp()));
        let mut left = weights.clone().sum::<f64>() * fastrand::f64();
        let drawn = weights.position(|weight| {
            left -= weight;
            left < 0.0
        });
        Ok(drawn.unwrap_or(best) as u32)
    }

    fn logits_now(&mut self) -> Result<&[f32]> {
        self.device.read(self.output, &mut self.logits)?;
        Ok(&self.logits)
    }

    /// Runs on the part of a text that the cache lacks. One new token is one replay, and nothing is allocated.
    fn read(&mut self, text: &[u32]) -> Result<()> {
        let (len, context, vocabulary) = (text.len(), self.context, self.logits.len());
        ensure!(len > 0, "there is no text to continue");
        ensure!(len <= context, "the context is full: it holds {context} tokens, and this text has {len}");
        let known = self.cached.iter().zip(&text[..len - 1]).take_while(|(a, b)| a == b).count();
        self.cached.truncate(known);
        for tokens in text[known..].chunks(BATCH) {
            let mut numbers = [0; BATCH];
            for (number, &token) in numbers.iter_mut().zip(tokens) {
                ensure!((token as usize) < vocabulary, "token {token} is not among the model's {vocabulary}");
                *number = token as i32;
            }
            let given = [&[self.cached.len() as i32][..], &[tokens.len() as i32], &numbers];
            self.inputs.iter().zip(given).try_for_each(|(&input, given)| self.device.write(input, given))?;
            self.device.replay(self.bundle)?;
            self.cached.extend(tokens);
        }
        Ok(())
    }
}

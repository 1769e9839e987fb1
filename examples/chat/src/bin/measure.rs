//! Measures a model's speed or its perplexity, and prints that as JSON.

use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Result, ensure};
use chat::{Model, Settings, Text};
use clap::Parser;
use serde_json::json;

#[derive(Parser)]
enum Measure {
    /// The seconds that it takes to read a prompt, and to generate tokens from an empty context
    Speed {
        #[command(flatten)]
        settings: Settings,
        #[arg(long, default_value_t = 256)]
        prompt: u32,
        #[arg(long, default_value_t = 128)]
        tokens: usize,
        #[arg(long, default_value_t = 5)]
        repeats: u32,
    },
    /// The perplexity of a text's first tokens
    Perplexity {
        #[command(flatten)]
        settings: Settings,
        text: PathBuf,
        #[arg(long, default_value_t = 1024)]
        tokens: usize,
    },
}

fn main() -> Result<()> {
    match Measure::parse() {
        Measure::Speed { settings, prompt, tokens, repeats } => {
            let (mut model, mut reading, mut generating) = (Model::load(&settings)?, Vec::new(), Vec::new());
            // Each text starts with a new token, so nothing of it is in the cache. The first round warms up.
            for round in 0..=repeats {
                let (text, start) = (Vec::from_iter((0..prompt).map(|n| 2 * round + n)), Instant::now());
                model.logits(&text)?;
                reading.push(start.elapsed().as_secs_f64());
                let (mut text, start) = (vec![2 * round + 1], Instant::now());
                for _ in 0..tokens {
                    text.push(model.sample(&text, 0.0)?);
                }
                generating.push(start.elapsed().as_secs_f64());
            }
            println!(
                "{}",
                json!({"device": model.device(), "reading": reading[1..], "generating": generating[1..]})
            );
        }
        Measure::Perplexity { settings, text, tokens } => {
            let mut text = Text::read(&settings.folder)?.encode(&std::fs::read_to_string(text)?, true)?;
            text.truncate(tokens);
            ensure!(text.len() > 1, "a perplexity needs two tokens or more");
            let (mut model, mut surprise) = (Model::load(&settings)?, 0.0);
            for (n, &token) in text.iter().enumerate().skip(1) {
                let logits = model.logits(&text[..n])?;
                let own = logits.get(token as usize).copied().unwrap_or(f32::NEG_INFINITY);
                surprise += logits.iter().map(|&logit| f64::from(logit - own).exp()).sum::<f64>().ln();
            }
            println!(
                "{}",
                json!({"tokens": text.len(), "perplexity": (surprise / (text.len() - 1) as f64).exp()})
            );
        }
    }
    Ok(())
}

//! A model's `config.json`.

use std::f32::consts::TAU;
use std::path::Path;

use anyhow::{Result, ensure};
use serde::Deserialize;

#[derive(Deserialize)]
pub(crate) struct Config {
    model_type: String,
    hidden_act: Option<String>,
    pub hidden_size: usize,
    pub intermediate_size: usize,
    pub num_hidden_layers: usize,
    pub num_attention_heads: usize,
    num_key_value_heads: Option<usize>,
    head_dim: Option<usize>,
    pub vocab_size: usize,
    pub rms_norm_eps: f32,
    max_position_embeddings: usize,
    sliding_window: Option<usize>,
    rope_theta: Option<f32>,
    #[serde(alias = "rope_scaling")]
    rope_parameters: Option<Rope>,
    #[serde(default)]
    pub tie_word_embeddings: bool,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(tag = "rope_type", rename_all = "lowercase")]
enum Rope {
    Default {
        rope_theta: Option<f32>,
    },
    Llama3 {
        rope_theta: Option<f32>,
        factor: f32,
        low_freq_factor: f32,
        high_freq_factor: f32,
        original_max_position_embeddings: f32,
    },
}

impl Config {
    pub fn read(folder: &Path) -> Result<Self> {
        let config: Self = crate::read_json(&folder.join("config.json"))?;
        let (family, activation) = (&*config.model_type, config.hidden_act.as_deref().unwrap_or("silu"));
        ensure!(
            ["llama", "mistral", "qwen2"].contains(&family),
            "the model is a {family}, not a llama, mistral or qwen2"
        );
        ensure!(activation == "silu", "the model's activation is {activation}, not silu");
        ensure!(config.num_attention_heads > 0, "the model has no heads");
        Ok(config)
    }

    pub fn key_heads(&self) -> usize {
        self.num_key_value_heads.unwrap_or(self.num_attention_heads)
    }

    pub fn head_size(&self) -> usize {
        self.head_dim.unwrap_or(self.hidden_size / self.num_attention_heads)
    }

    /// Up to this many tokens, each sees all that come before it.
    pub fn longest_context(&self) -> usize {
        self.max_position_embeddings.min(self.sliding_window.unwrap_or(usize::MAX))
    }

    /// The angle by which each pair of a head's elements turns from one position to the next.
    pub fn frequencies(&self) -> Vec<f32> {
        let rope = self.rope_parameters.unwrap_or(Rope::Default { rope_theta: None });
        let (Rope::Default { rope_theta } | Rope::Llama3 { rope_theta, .. }) = rope;
        let (base, pairs) = (rope_theta.or(self.rope_theta).unwrap_or(1e4), self.head_size() / 2);
        let plain = (0..pairs).map(|pair| base.powf(pair as f32 / pairs as f32).recip());
        let Rope::Llama3 {
            factor,
            low_freq_factor: low,
            high_freq_factor: high,
            original_max_position_embeddings: length,
            ..
        } = rope
        else {
            return plain.collect();
        };
        // Pairs that turn only a few times in the length that it was first trained on are slowed.
        let kept = |frequency: f32| ((length * frequency / TAU - low) / (high - low)).clamp(0.0, 1.0);
        plain.map(|frequency| frequency * (kept(frequency) + (1.0 - kept(frequency)) / factor)).collect()
    }
}

//! The model, as a graph.

use anyhow::Result;
use kernlet::graph::detect::top_k;
use kernlet::graph::transformer::{Attention, Linear, Weights, attention, embed, rotary_table};
use kernlet::graph::{Element, Graph, Value};

use crate::checkpoint::Checkpoint;
use crate::config::Config;

/// The most tokens in one run.
pub(crate) const BATCH: usize = 128;

/// The first inputs are the position of the first token, the count of tokens, and their numbers. Each other input is a
/// matrix, with the name that it has in the checkpoint. The outputs are the logits of the token that comes next,
/// and the likeliest one, or -1 if the logits are not numbers.
pub(crate) fn graph(
    config: &Config,
    checkpoint: &Checkpoint,
    context: usize,
    cache: Element,
) -> Result<Graph> {
    let (width, inner, epsilon) = (config.hidden_size, config.intermediate_size, config.rms_norm_eps);
    let mut how = Attention::new(config.num_attention_heads, config.key_heads(), config.head_size(), context);
    let [queries, keys] = [how.heads, how.key_heads].map(|heads| heads.saturating_mul(how.head_size));
    let mut b = Builder { graph: Graph::new(), checkpoint };

    let start = b.graph.input("start", Element::I32, &[])?;
    let count = b.graph.input("count", Element::I32, &[])?;
    let numbers = b.graph.input("tokens", Element::I32, &[BATCH])?;
    let table = b.matrix("model.embed_tokens", [config.vocab_size, width])?;
    let mut x = embed(&mut b.graph, table, numbers, Some(count))?;
    (how.cache, how.rotary) = (cache, Some(rotary_table(&mut b.graph, &config.frequencies(), context)?));

    for layer in 0..config.num_hidden_layers {
        let name = |part: &str| format!("model.layers.{layer}.{part}");
        b.graph.set_label(&format!("layer {layer}"));

        let parts = [("q", queries), ("k", keys), ("v", keys)];
        let project =
            b.linear(&parts.map(|(part, rows)| (name(&format!("self_attn.{part}_proj")), rows)), width)?;
        let gain = b.gain(&name("input_layernorm"), width)?;
        let heads = project.rms_norm(gain, epsilon).count(count).apply(&mut b.graph, x)?;
        let mixed = attention(&mut b.graph, heads, start, Some(count), &how)?;
        x = b
            .linear(&[(name("self_attn.o_proj"), width)], queries)?
            .residual(x)
            .count(count)
            .apply(&mut b.graph, mixed)?;

        anyhow::ensure!(!checkpoint.has(&name("mlp.gate_proj.bias")), "a gated product cannot have biases");
        let gate = b.matrix(&name("mlp.gate_proj"), [inner, width])?;
        let up = b.matrix(&name("mlp.up_proj"), [inner, width])?;
        let gain = b.gain(&name("post_attention_layernorm"), width)?;
        let hidden = Linear::gated(gate, up).rms_norm(gain, epsilon).count(count).apply(&mut b.graph, x)?;
        x = b
            .linear(&[(name("mlp.down_proj"), width)], inner)?
            .residual(x)
            .count(count)
            .apply(&mut b.graph, hidden)?;
    }

    b.graph.set_label("head");
    let last = b.graph.map(Element::F32, &[width], |at| x.at(&[&(count.at_index(0) - 1), &at[0]]))?;
    let head =
        if config.tie_word_embeddings { table } else { b.matrix("lm_head", [config.vocab_size, width])? };
    let gain = b.gain("model.norm", width)?;
    let logits = Linear::new(&[head]).rms_norm(gain, epsilon).apply(&mut b.graph, last)?;
    let [most, best] = top_k(&mut b.graph, logits, 1)?;
    let best = b
        .graph
        .map(Element::I32, &[], |_| most.at_index(0).abs().le(f32::MAX).select(best.at_index(0), -1))?;
    b.graph.output("logits", logits)?;
    b.graph.output("best", best)?;
    Ok(b.graph)
}

/// Adds a checkpoint's tensors to a graph, by the names of their modules.
struct Builder<'a> {
    graph: Graph,
    checkpoint: &'a Checkpoint,
}

impl Builder<'_> {
    fn matrix(&mut self, module: &str, shape: [usize; 2]) -> Result<Weights> {
        let name = format!("{module}.weight");
        Ok(Weights::bound(&mut self.graph, &name, self.checkpoint.format(&name, shape)?, shape)?)
    }

    fn gain(&mut self, module: &str, len: usize) -> Result<Value> {
        Ok(self.graph.constant_from(&[len], &self.checkpoint.vector(&format!("{module}.weight"), len)?)?)
    }

    /// One product for modules of so many rows each, with their biases if they have any.
    fn linear(&mut self, modules: &[(String, usize)], columns: usize) -> Result<Linear> {
        let (mut matrices, mut biases) = (Vec::new(), Vec::new());
        for (module, rows) in modules {
            matrices.push(self.matrix(module, [*rows, columns])?);
            if self.checkpoint.has(&format!("{module}.bias")) {
                biases.extend(self.checkpoint.vector(&format!("{module}.bias"), *rows)?);
            }
        }
        let linear = Linear::new(&matrices);
        Ok(if biases.is_empty() {
            linear
        } else {
            linear.bias(self.graph.constant_from(&[biases.len()], &biases)?)
        })
    }
}

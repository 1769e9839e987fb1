//! A model with random weights, in a folder that the test makes.

#[path = "../../../tests/common/counting.rs"]
mod counting;

use std::path::Path;

use chat::{Model, Settings};
use kernlet::graph::transformer::Format;
use safetensors::tensor::{Dtype, TensorView};

fn write_model(folder: &Path) {
    let config = r#"{"model_type": "qwen2", "hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 1,
        "num_attention_heads": 4, "num_key_value_heads": 2, "vocab_size": 50, "rms_norm_eps": 1e-5,
        "max_position_embeddings": 140, "rope_scaling": null}"#;
    std::fs::write(folder.join("config.json"), config).unwrap();
    let layer: [(&str, &[usize]); 12] = [
        ("input_layernorm.weight", &[64]),
        ("self_attn.q_proj.weight", &[64, 64]),
        ("self_attn.k_proj.weight", &[32, 64]),
        ("self_attn.v_proj.weight", &[32, 64]),
        ("self_attn.q_proj.bias", &[64]),
        ("self_attn.k_proj.bias", &[32]),
        ("self_attn.v_proj.bias", &[32]),
        ("self_attn.o_proj.weight", &[64, 64]),
        ("post_attention_layernorm.weight", &[64]),
        ("mlp.gate_proj.weight", &[96, 64]),
        ("mlp.up_proj.weight", &[96, 64]),
        ("mlp.down_proj.weight", &[64, 96]),
    ];
    let others: [(&str, &[usize]); 3] = [
        ("model.embed_tokens.weight", &[50, 64]),
        ("model.norm.weight", &[64]),
        ("lm_head.weight", &[50, 64]),
    ];
    let mut rng = fastrand::Rng::with_seed(1);
    let numbers = Vec::from_iter((0..1 << 14).flat_map(|_| (rng.f32() - 0.5).to_le_bytes()));
    let layer = layer.map(|(name, shape)| (format!("model.layers.0.{name}"), shape));
    for (file, tensors) in
        [("1.safetensors", &layer[..]), ("2.safetensors", &others.map(|(name, shape)| (name.into(), shape)))]
    {
        let views = tensors.iter().map(|(name, shape)| {
            let bytes = &numbers[4 * rng.usize(..1000)..][..4 * shape.iter().product::<usize>()];
            (name, TensorView::new(Dtype::F32, shape.to_vec(), bytes).unwrap())
        });
        safetensors::serialize_to_file(views, None, &folder.join(file)).unwrap();
    }
}

/// It is one test, since the count of allocations is the whole program's.
#[test]
fn a_model_runs_until_its_context_is_full() {
    let folder = tempfile::tempdir().unwrap();
    write_model(folder.path());
    let load = |weights, context| {
        Model::load(&Settings {
            folder: folder.path().into(),
            weights,
            context,
            exact_cache: false,
            threads: Some(2),
        })
    };
    for weights in [None, Some(Format::Q8)] {
        let (mut model, mut text) = (load(weights, None).unwrap(), Vec::with_capacity(141));
        text.extend([7, model.sample(&[7], 0.0).unwrap()]);
        let before = counting::allocations();
        while text.len() <= 140 {
            text.push(model.sample(&text, if text.len() % 2 == 0 { 0.0 } else { 2.0 }).unwrap());
        }
        assert_eq!(counting::allocations(), before);
        let error = model.sample(&text, 0.0).unwrap_err().to_string();
        assert_eq!(error, "the context is full: it holds 140 tokens, and this text has 141");

        // A text that is read in batches gives what it gave a token at a time.
        let stepwise = model.logits(&text[..140]).unwrap().to_vec();
        assert!(stepwise.iter().all(|&logit| logit <= stepwise[text[140] as usize]));
        assert_ne!(model.logits(&[8]).unwrap(), stepwise);
        let batched = model.logits(&text[..140]).unwrap();
        assert!(batched.iter().zip(&stepwise).all(|(a, b)| (a - b).abs() < 0.02));
        assert!(model.logits(&[50]).unwrap_err().to_string().contains("token 50 is not among"));
    }
    let error = |context| format!("{:#}", load(None, context).err().unwrap());
    assert!(error(Some(141)).contains("from 1 to 140 tokens"));
    std::fs::write(folder.path().join("2.safetensors"), "cut").unwrap();
    assert!(error(None).contains("2.safetensors"));
    std::fs::remove_file(folder.path().join("2.safetensors")).unwrap();
    assert!(error(None).contains("no safetensors file has model.embed_tokens.weight"));
}

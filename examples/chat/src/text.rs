//! From a conversation to tokens: the model's chat template and its tokenizer.

use std::path::Path;

use anyhow::{Context, Error, Result};
use minijinja::{Environment, ErrorKind, context};
use serde::Serialize;
use serde_json::Value;
use tokenizers::Tokenizer;

/// One turn of a conversation.
#[derive(Serialize)]
pub struct Message {
    /// `system`, `user` or `assistant`.
    pub role: &'static str,
    /// What was said.
    pub content: String,
}

/// What a model's folder says about text.
pub struct Text {
    /// From `tokenizer.json`.
    pub tokenizer: Tokenizer,
    /// The tokens that end a reply.
    pub ends: Vec<u32>,
    settings: Value,
    template: Option<String>,
}

impl Text {
    /// Only `tokenizer.json` and `config.json` have to be there.
    pub fn read(folder: &Path) -> Result<Self> {
        let path = folder.join("tokenizer.json");
        let tokenizer = Tokenizer::from_file(&path).map_err(Error::from_boxed);
        let tokenizer = tokenizer.with_context(|| format!("cannot read {}", path.display()))?;
        let present = |name: &str| Some(folder.join(name)).filter(|path| path.exists());
        let json = |name: &str| present(name).map_or(Ok(Value::Null), |path| crate::read_json(&path));

        let mut ends = Vec::new();
        for config in [json("config.json")?, json("generation_config.json")?] {
            let given = &config["eos_token_id"];
            let numbers = given.as_array().map_or(std::slice::from_ref(given), Vec::as_slice);
            ends.extend(numbers.iter().filter_map(|number| u32::try_from(number.as_u64()?).ok()));
        }
        let settings = json("tokenizer_config.json")?;
        let template = present("chat_template.jinja").map(std::fs::read_to_string).transpose()?;
        let template = template.or_else(|| settings["chat_template"].as_str().map(Into::into));
        Ok(Self { tokenizer, ends, settings, template })
    }

    /// The tokens that ask for the assistant's next turn. A model with no chat template simply continues the text.
    pub fn prompt(&self, messages: &[Message]) -> Result<Vec<u32>> {
        let Some(template) = &self.template else {
            return self.encode(&messages.iter().map(|message| &*message.content).collect::<String>(), true);
        };
        let mut jinja = Environment::new();
        jinja.set_trim_blocks(true);
        jinja.set_lstrip_blocks(true);
        jinja.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
        jinja.add_function("raise_exception", |why: String| {
            Err::<(), _>(minijinja::Error::new(ErrorKind::InvalidOperation, why))
        });
        let [bos_token, eos_token] = ["bos_token", "eos_token"]
            .map(|name| self.settings[name].get("content").unwrap_or(&self.settings[name]).as_str());
        let text = jinja
            .render_str(template, context!(messages, bos_token, eos_token, add_generation_prompt => true));
        self.encode(&text.context("the chat template failed")?, false)
    }

    /// With `special` tokens, a text starts as the model expects.
    pub fn encode(&self, text: &str, special: bool) -> Result<Vec<u32>> {
        Ok(self.tokenizer.encode_fast(text, special).map_err(Error::from_boxed)?.get_ids().into())
    }
}

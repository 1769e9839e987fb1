//! Talks with a Llama-family model, and prints its replies as they come.

use std::io::{IsTerminal, Write, stdin, stdout};

use anyhow::{Error, Result};
use chat::{Message, Model, Settings, Text};
use clap::Parser;

#[derive(Parser)]
struct Arguments {
    #[command(flatten)]
    settings: Settings,
    /// What to ask. Without it, each line of standard input is a turn
    prompt: Option<String>,
    /// What the assistant is told first
    #[arg(long)]
    system: Option<String>,
    /// The most tokens in a reply
    #[arg(long)]
    tokens: Option<usize>,
    /// Above 0, tokens are drawn at random, and not always the likeliest
    #[arg(long, default_value_t = 0.0)]
    temperature: f32,
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let text = Text::read(&arguments.settings.folder)?;
    let mut model = Model::load(&arguments.settings)?;
    let mut messages =
        Vec::from_iter(arguments.system.clone().map(|content| Message { role: "system", content }));
    let mut turn = |content: String| {
        messages.push(Message { role: "user", content });
        let content = reply(&mut model, &text, text.prompt(&messages)?, &arguments)?;
        messages.push(Message { role: "assistant", content });
        Ok(())
    };
    if let Some(prompt) = &arguments.prompt {
        return turn(prompt.clone());
    }
    if stdin().is_terminal() {
        eprintln!("Type a message, and press Enter.");
    }
    stdin().lines().try_for_each(|line| turn(line?))
}

fn reply(model: &mut Model, text: &Text, mut tokens: Vec<u32>, arguments: &Arguments) -> Result<String> {
    let (mut stream, mut reply, mut out) = (text.tokenizer.decode_stream(true), String::new(), stdout());
    for _ in 0..arguments.tokens.unwrap_or(usize::MAX) {
        let token = model.sample(&tokens, arguments.temperature).inspect_err(|_| _ = writeln!(out))?;
        if text.ends.contains(&token) {
            break;
        }
        tokens.push(token);
        // A character may take several tokens, and comes with the last.
        if let Some(piece) = stream.step(token).map_err(Error::from_boxed)? {
            write!(out, "{piece}").and_then(|()| out.flush())?;
            reply += &piece;
        }
    }
    writeln!(out)?;
    Ok(reply)
}

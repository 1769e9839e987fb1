//! Where the debugger's commands come from: a line editor on a terminal, and otherwise plain lines.

use std::io::{BufRead, IsTerminal};

use anyhow::{Context, Result};
use rustyline::DefaultEditor;
use rustyline::error::ReadlineError;

use crate::output;

const PROMPT: &str = "(kernlet) ";

pub(super) struct Prompt {
    editor: Option<DefaultEditor>,
    /// What an empty line repeats, on a terminal.
    last: String,
    pushed: Option<String>,
}

impl Prompt {
    pub(super) fn new() -> Result<Self> {
        let editor = std::io::stdin().is_terminal().then(DefaultEditor::new).transpose()?;
        if editor.is_some() {
            output::print(b"The kernel is ready to run. `help` lists the commands.\n")?;
        }
        Ok(Self { editor, last: String::new(), pushed: None })
    }

    /// Makes a command come next.
    pub(super) fn push(&mut self, command: String) {
        self.pushed = Some(command);
    }

    /// The next command, until the input ends. Those of a script are echoed, so that its output reads in order.
    pub(super) fn next(&mut self) -> Result<Option<String>> {
        if let Some(command) = self.pushed.take() {
            return Ok(Some(command));
        }
        let Some(editor) = &mut self.editor else {
            for line in std::io::stdin().lock().lines() {
                let line = line.context("cannot read a command")?;
                let command = line.trim_start_matches('\u{feff}').trim();
                if !command.is_empty() && !command.starts_with('#') {
                    output::print(format!("{PROMPT}{command}\n").as_bytes())?;
                    return Ok(Some(command.into()));
                }
            }
            return Ok(None);
        };
        match editor.readline(PROMPT) {
            Ok(line) if line.trim().is_empty() => {}
            Ok(line) => {
                editor.add_history_entry(&line)?;
                self.last = line.trim().into();
            }
            Err(ReadlineError::Interrupted) => self.last.clear(),
            Err(ReadlineError::Eof) => return Ok(None),
            Err(error) => return Err(error).context("cannot read a command"),
        }
        Ok(Some(self.last.clone()))
    }
}

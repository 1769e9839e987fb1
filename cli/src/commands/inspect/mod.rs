//! `kernlet inspect`: shows what a model takes, gives, does and needs, with no input and no driver.

mod dot;
mod json;
mod text;

use anyhow::{Error, Result};
use kernlet::Board;
use kernlet::tflite::Description;

use crate::model::{Model, ModelArgs, ModelFile};
use crate::{output, parse};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    model: ModelArgs,
    /// The board to check it for, and give the pool of [default: the software backend]
    #[arg(long, value_name = "NAME", value_parser = parse::board(), hide_possible_values = true)]
    board: Option<Board>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// Print the steps as a Graphviz picture
    #[arg(long, conflicts_with = "json")]
    dot: bool,
}

/// What was found out about a model.
struct Findings<'a> {
    declared: &'a Description,
    board: Option<Board>,
    /// The model and its pool, if it could be imported.
    imported: Option<(&'a Model, usize)>,
    /// Why it does not run. Empty if it does.
    missing: Vec<String>,
}

pub(crate) fn execute(args: &Args) -> Result<()> {
    let file = ModelFile::read(&args.model.path, &args.model.import)?;
    let (declared, board) = (&file.declared, args.board);
    let model = match file.prepare_for(board) {
        // With no steps to draw, or nothing that is known to be a model, there is only the error to show.
        Err(error) if args.dot || declared.inputs.is_empty() && declared.outputs.is_empty() => {
            return Err(error);
        }
        model => model,
    };
    let (imported, missing) = match &model {
        Ok(model) => {
            let pool = model.pool_on(board)?;
            (Some((model, pool)), model.check(pool, board).err().iter().map(Error::to_string).collect())
        }
        Err(error) => (None, reasons(error)),
    };
    let findings = Findings { declared, board, imported, missing };
    let text = match imported {
        Some((model, _)) if args.dot => dot::picture(&model.outline),
        _ if args.json => format!("{:#}\n", json::object(&findings)),
        _ => text::report(&findings),
    };
    output::print(text.as_bytes())?;
    let (path, missing) = (args.model.path.display(), findings.missing.join("; "));
    // The text has listed the reasons already.
    let reasons = if args.json || args.dot { format!(": {missing}") } else { String::new() };
    anyhow::ensure!(missing.is_empty(), "{path} is not supported{reasons}");
    Ok(())
}

fn reasons(error: &Error) -> Vec<String> {
    match error.downcast_ref() {
        Some(kernlet::tflite::Error::Unsupported(all)) => all.clone(),
        // The first in the chain only names the file.
        _ => error.chain().nth(1).iter().map(ToString::to_string).collect(),
    }
}

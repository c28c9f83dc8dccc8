use std::path::PathBuf;

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use toolwright::ToolCall;

use super::action::Action;
use crate::input::Input;
use crate::output::{self, Status};
use crate::toolbox::{Registry, Toolbox};

#[derive(clap::Args)]
pub(crate) struct Check {
    /// JSON Lines of {"name", "arguments"}, where arguments is raw text or an object [default: standard input]
    file: Option<PathBuf>,
    /// Refuse slips rather than mend them
    #[arg(long)]
    no_mend: bool,
}

#[derive(Deserialize)]
#[serde(expecting = "an object with \"name\" and \"arguments\"")]
struct Line<'a> {
    name: String,
    /// Unparsed, so that a repeated key or a huge integer is still there to be seen.
    #[serde(borrow)]
    arguments: &'a RawValue,
}

impl Action for Check {
    async fn perform(self, toolbox: &Toolbox) -> anyhow::Result<Status> {
        let input = Input::read(self.file.as_deref()).await?.into_strict_json();
        toolbox.load(|_| true).await;
        let registry = toolbox.registry.clone().with_mending(!self.no_mend);
        let mut status = Status::Success;
        let mut places = input.places();
        for line in lines(&input) {
            let verdict = verdict(&registry, line).unwrap_or_else(|error| {
                // The position that serde adds is within this line alone.
                let cause = error.to_string();
                let message = format!("{}: {}", places.of(line), cause.split(" at line ").next().unwrap_or_default());
                json!({ "ok": false, "message": message, "problems": [{ "path": "", "message": message }] })
            });
            status = if verdict["ok"] == true { status } else { Status::Failed };
            output::line(verdict)?;
        }
        Ok(status)
    }
}

/// Well-formed calls may span lines or stand in one array. Otherwise each line is judged alone.
fn lines(input: &Input) -> Vec<&[u8]> {
    match input.values() {
        Ok(values) => {
            let listed = if let [only] = values[..] { serde_json::from_str(only.get()).ok() } else { None };
            listed.unwrap_or(values).into_iter().map(|value| value.get().as_bytes()).collect()
        }
        Err(_) => {
            input.bytes.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii).filter(|line| !line.is_empty()).collect()
        }
    }
}

fn verdict(registry: &Registry, line: &[u8]) -> serde_json::Result<Value> {
    let Line { name, arguments } = serde_json::from_slice(line.strip_suffix(b",").unwrap_or(line))?;
    let text = if arguments.get().starts_with('"') {
        serde_json::from_str(arguments.get())?
    } else {
        arguments.get().to_owned()
    };
    Ok(match registry.check(ToolCall::new(name, text)) {
        Ok(checked) => json!({ "ok": true, "arguments": checked.arguments(), "mended": checked.mends() }),
        Err(error) => {
            json!({ "ok": false, "kind": error.kind(), "message": error.to_string(), "problems": error.problems() })
        }
    })
}

mod reader;
mod statement;

use serde_json::Value;
use toolwright::cli_support::engines_of_repl;

use self::reader::Reader;
use super::action::Action;
use super::run::show;
use crate::output::{Status, warn};
use crate::toolbox::{SandboxFlags, Toolbox};

#[derive(clap::Args)]
pub(crate) struct Repl {
    #[command(flatten)]
    sandbox: SandboxFlags,
}

impl Action for Repl {
    const ENDS_ON_CTRL_C: bool = false;

    async fn perform(self, toolbox: &Toolbox) -> anyhow::Result<Status> {
        let mut python = self.sandbox.builder(toolbox)?.build_repl()?;
        toolbox.load(|_| true).await;
        let engine = self.sandbox.engine.check(&engines_of_repl(&python)).await?;
        let mut reader = Reader::new()?;
        if reader.is_terminal {
            let tools = toolbox.registry.specs().len();
            warn(format!("{}.", engine.description));
            warn(format!("{tools} tools are functions here. A blank line ends a block; Ctrl-D leaves."));
        }
        loop {
            let snippet;
            (snippet, reader) = tokio::task::spawn_blocking(|| (reader.snippet(), reader)).await?;
            let Some(snippet) =
                snippet?.filter(|snippet| !matches!(snippet.trim(), "exit" | "exit()" | "quit" | "quit()"))
            else {
                return Ok(Status::Success);
            };
            tokio::select! {
                outcome = python.run(&toolbox.ctx, &snippet) => match outcome {
                    Ok(output) => show(output.stdout(), output.stderr(), output.value())?,
                    Err(error) => {
                        show(error.stdout(), error.stderr(), &Value::Null)?;
                        warn(error.to_string());
                    }
                },
                _ = tokio::signal::ctrl_c() => warn("Interrupted. The variables are lost."),
            }
        }
    }
}

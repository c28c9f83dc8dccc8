use std::path::PathBuf;

use serde_json::Value;

use super::action::Action;
use super::ending::trouble;
use super::format::Format;
use crate::input::Input;
use crate::output::{self, Status, warn};
use crate::toolbox::Toolbox;

#[derive(clap::Args)]
pub(crate) struct Answer {
    /// The body of the model's response, whole or as an event stream [default: standard input]
    file: Option<PathBuf>,
    /// Whose reply it is
    #[arg(long, value_enum, default_value = "openai")]
    provider: Format,
}

impl Action for Answer {
    const RUNS_CALLS: bool = true;

    async fn perform(self, toolbox: &Toolbox) -> anyhow::Result<Status> {
        let input = Input::read(self.file.as_deref()).await?;
        toolbox.load(|_| true).await;
        let reply = match self.provider.provider().offer(&toolbox.registry)?.read_reply(&input.bytes) {
            Ok(reply) => reply,
            Err(error) => {
                warn(format!("error: {}, read as {}: {error}", input.name, self.provider.name()));
                return Ok(Status::Failed);
            }
        };
        if let Some(trouble) = trouble(reply.finish(), reply.finish_reason()) {
            warn(format!("warning: {trouble}"));
        }
        let results = toolbox.registry.call_all(&toolbox.ctx, reply.calls()).await;
        output::line(format_args!("{:#}", Value::from(reply.answer(&results)?)))?;
        Ok(Status::Success)
    }
}

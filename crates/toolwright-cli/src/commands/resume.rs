use toolwright::cli_support::called_as;
use toolwright::journal::State;

use super::action::Action;
use super::ids;
use super::queue::{describe, journal};
use crate::output::{self, Status, warn};
use crate::toolbox::{FRONT_TOOLS, SandboxFlags, Toolbox};

#[derive(clap::Args)]
pub(crate) struct Resume {
    /// The call's id, or any unique start of it
    id: String,
    /// Print what `call --json` does, or for a script what `run --json` does
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    sandbox: SandboxFlags,
}

impl Action for Resume {
    const RUNS_CALLS: bool = true;

    async fn perform(self, toolbox: &Toolbox) -> anyhow::Result<Status> {
        let journal = journal(toolbox)?;
        let id = ids::complete(journal, &self.id).await?;
        let Some(record) = journal.get(&id).await? else {
            warn(format!("error: the journal has no call with the id {:?}", self.id));
            return Ok(Status::Failed);
        };
        let is_script = record.script_id().is_some() || record.tool() == "run_python";
        if record.state() == State::Approved {
            warn(describe(journal, &record).await?);
        }

        // A call is resumed on the registry that it first came to, so that the rules there meet it again.
        let came_through_front = is_script || FRONT_TOOLS.contains(&called_as(&record));
        let registry = if came_through_front {
            let front = self.sandbox.code_mode(toolbox, None)?;
            self.sandbox.engine.check(&front.engines).await?;
            front.registry
        } else {
            if record.state() == State::Approved {
                toolbox.load_for(record.tool()).await;
            }
            toolbox.registry.clone()
        };
        let result = registry.resume(&toolbox.ctx, &id).await;
        if is_script {
            super::run::report(&result, None, toolbox, self.json)
        } else {
            output::call_result(&result, self.json)
        }
    }
}

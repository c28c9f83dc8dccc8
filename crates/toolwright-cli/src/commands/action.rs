//! What every subcommand has in common: a toolbox that is opened for it, and closed however it ends.

use crate::output::{Status, warn};
use crate::signals::termination;
use crate::toolbox::{Purpose, ToolFlags, Toolbox};

/// What one subcommand does. An `Err` is wrong usage or configuration.
pub(crate) trait Action: clap::Args {
    const ENDS_ON_CTRL_C: bool = true;
    /// Whether it runs calls for the person at the terminal, who must then be warned if it is interrupted.
    const RUNS_CALLS: bool = false;

    fn purpose(&self) -> Purpose {
        Purpose::AT_TERMINAL
    }

    async fn perform(self, toolbox: &Toolbox) -> anyhow::Result<Status>;
}

#[derive(clap::Args)]
pub(crate) struct WithTools<A: Action> {
    #[command(flatten)]
    pub(super) action: A,
    #[command(flatten)]
    tools: ToolFlags,
}

impl<A: Action> WithTools<A> {
    pub(super) async fn run(self) -> anyhow::Result<Status> {
        let toolbox = Toolbox::open(self.tools, self.action.purpose()).await?;
        let termination = termination(A::ENDS_ON_CTRL_C)?;
        let status = tokio::select! {
            status = Box::pin(self.action.perform(&toolbox)) => status,
            status = termination => {
                if A::RUNS_CALLS {
                    warn("Interrupted. A call that was in flight may have taken effect.");
                }
                Ok(status)
            }
        };
        toolbox.close().await;
        status
    }
}

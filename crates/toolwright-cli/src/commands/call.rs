use toolwright::ToolCall;

use super::action::Action;
use crate::input::Input;
use crate::output::{self, Status};
use crate::toolbox::Toolbox;

#[derive(clap::Args)]
pub(crate) struct Call {
    /// The tool
    name: String,
    /// The arguments as a model would write them, or - for standard input
    #[arg(default_value = "{}")]
    args: String,
    /// Print {"is_error", "kind", "text"}
    #[arg(long)]
    json: bool,
}

impl Action for Call {
    const RUNS_CALLS: bool = true;

    async fn perform(self, toolbox: &Toolbox) -> anyhow::Result<Status> {
        let arguments = if self.args == "-" { Input::read(None).await?.text()?.to_owned() } else { self.args };
        toolbox.load_for(&self.name).await;
        output::call_result(&toolbox.registry.call(&toolbox.ctx, ToolCall::new(self.name, arguments)).await, self.json)
    }
}

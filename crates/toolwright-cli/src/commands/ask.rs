use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Context;
use toolwright::agent::{AgentBuilder, Event, Model};

use super::action::Action;
use super::ending::{LOST_CALL, trouble};
use super::format::Format;
use super::mode::Mode;
use crate::output::{self, Status, excerpt, warn};
use crate::toolbox::{SandboxFlags, Toolbox};

#[derive(clap::Args)]
pub(crate) struct Ask {
    /// The question
    prompt: String,
    /// The model's name. A server with only one model may not need it
    #[arg(long, required_unless_present = "base_url")]
    model: Option<String>,
    /// Whose API the server speaks
    #[arg(long, value_enum, default_value = "openai")]
    provider: Format,
    /// The server, such as http://localhost:8080/v1 [default: the provider's own]
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    /// The variable that holds the key. The vendor's usual one is used only for the vendor's own server
    #[arg(long, value_name = "NAME")]
    api_key_env: Option<String>,
    /// Instructions for the model
    #[arg(long, value_name = "TEXT")]
    system: Option<String>,
    /// How many times the model may be asked
    #[arg(long, value_name = "N", default_value_t = 20)]
    max_turns: usize,
    /// Ask for each reply whole
    #[arg(long)]
    no_stream: bool,
    /// How the tools are offered
    #[arg(long, value_enum, default_value = "direct")]
    mode: Mode,
    #[command(flatten)]
    sandbox: SandboxFlags,
}

impl Action for Ask {
    const RUNS_CALLS: bool = true;

    async fn perform(self, toolbox: &Toolbox) -> anyhow::Result<Status> {
        let model = Model::new(self.provider.provider(), self.model.as_deref().unwrap_or("default"))
            .with_streaming(!self.no_stream);
        let mut model = self.base_url.into_iter().fold(model, Model::with_base_url);
        if let Some(name) = &self.api_key_env {
            model = model
                .with_api_key(std::env::var(name).ok().with_context(|| format!("the variable {name} is not set"))?);
        }
        let registry = match self.mode {
            Mode::Code => {
                let front = self.sandbox.code_mode(toolbox, None)?;
                self.sandbox.engine.check(&front.engines).await?;
                front.registry
            }
            Mode::Direct => toolbox.registry.clone(),
        };
        let builder = AgentBuilder::new("ask").model(model).with_registry(registry).max_turns(self.max_turns);
        let agent = self.system.into_iter().fold(builder, AgentBuilder::system_prompt).build()?.with_listener(show);
        if self.mode == Mode::Direct {
            toolbox.load(|_| true).await;
        }
        let outcome = agent.run(&toolbox.ctx, &self.prompt).await;
        end_line();
        let failure = match outcome {
            Ok(run) if run.is_pending() => {
                warn(format!("Waiting for approval: {}", run.pending_ids().join(", ")));
                return Ok(Status::Waiting);
            }
            Ok(run) => run.finish().and_then(|finish| trouble(finish, run.finish_reason())),
            Err(error) => Some(error.to_string()),
        };
        let Some(failure) = failure else { return Ok(Status::Success) };
        warn(format!("error: {failure}"));
        Ok(Status::Failed)
    }
}

static IS_MID_LINE: AtomicBool = AtomicBool::new(false);

fn end_line() {
    if IS_MID_LINE.swap(false, Ordering::Relaxed) {
        let _ = output::data("\n");
    }
}

fn show(event: Event<'_>) {
    let remark = match event {
        Event::Text(text) => {
            IS_MID_LINE.store(!text.ends_with('\n'), Ordering::Relaxed);
            return drop(output::data(text));
        }
        Event::Call(call) => format!("→ {} {}", call.name(), excerpt(&call.arguments(), 200)),
        Event::Result(_, result) => {
            format!("{} {}", if result.is_error() { "✗" } else { "←" }, excerpt(&result.text(), 200))
        }
        Event::Retry { reason, wait, .. } => format!("warning: {reason}; trying again in {wait:.1?}"),
        Event::CallAsText => format!("warning: {LOST_CALL}; asking again"),
        _ => return,
    };
    end_line();
    warn(remark);
}

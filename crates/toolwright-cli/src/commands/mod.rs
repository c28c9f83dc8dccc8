//! The subcommands, one file each, and what they share.

mod action;
mod allowed;
mod answer;
mod ask;
mod call;
mod check;
mod doctor;
mod ending;
mod format;
mod history;
mod ids;
mod list;
mod login;
mod mode;
mod pasted;
mod queue;
#[cfg(test)]
mod released_flags;
mod repl;
mod resume;
mod run;
mod search;
mod serve;
mod setup;
mod trust;

use clap::{CommandFactory, Parser};

use self::action::WithTools;
use crate::output::{self, Status};

const EXAMPLES: &str = "\
Examples:
  toolwright run --files . -c 'len(list_files())'
  toolwright call --files . search_files '{\"pattern\": \"fn main\"}'
  toolwright answer --files . reply.json
  toolwright list --config mcp.json --format anthropic
  toolwright serve --config mcp.json --allow 'git_*'
  toolwright setup .mcp.json

Exit status: 0 success, 1 the call or script failed, 2 wrong usage or configuration, 3 waiting for approval.";

/// Check and run a model's tool calls, run its Python in a sandbox, and front MCP servers.
#[derive(Parser)]
#[command(name = "toolwright", version, after_help = EXAMPLES)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Command,
}

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Run one call
    #[command(after_help = "Example:\n  toolwright call --files . read_file '{\"path\": \"README.md\", \"limit\": 3}'")]
    Call(WithTools<call::Call>),
    /// Run the calls in a model's reply, and print the messages to send back
    #[command(after_help = "Example:\n  toolwright answer --files . --provider anthropic reply.json")]
    Answer(WithTools<answer::Answer>),
    /// Check and mend calls, running nothing
    #[command(
        after_help = "Example:\n  echo '{\"name\": \"read_file\", \"arguments\": \"{path: 7}\"}' | toolwright check --files ."
    )]
    Check(WithTools<check::Check>),
    /// Show the tools, for people or in a provider's format
    #[command(after_help = "Example:\n  toolwright list --config mcp.json --format openai-strict")]
    List(WithTools<list::List>),
    /// Find the tools that best match a query
    #[command(after_help = "Example:\n  toolwright search --config mcp.json 'open a pull request'")]
    Search(WithTools<search::Search>),
    /// Run Python in a sandbox, with the tools as functions
    #[command(after_help = "Example:\n  toolwright run --files . -c 'sum(f[\"bytes\"] for f in list_files())'")]
    Run(WithTools<run::Run>),
    /// Run Python interactively, keeping variables
    #[command(after_help = "Example:\n  toolwright repl --config mcp.json")]
    Repl(WithTools<repl::Repl>),
    /// Serve the tools over MCP
    #[command(
        after_help = "Examples:\n  toolwright serve --config mcp.json\n  toolwright serve --files . --mode direct --http 127.0.0.1:8000"
    )]
    Serve(WithTools<serve::Serve>),
    /// Put a question to a model that has the tools
    #[command(
        after_help = "Example:\n  toolwright ask --files . --provider local --model qwen3 'Which file is the largest?'"
    )]
    Ask(WithTools<ask::Ask>),
    /// Say what is wrong, how each server is, what each provider would lose of its tools, and which Python runs scripts
    #[command(after_help = "Example:\n  toolwright doctor --config mcp.json")]
    Doctor(WithTools<doctor::Doctor>),
    /// Move a client's servers behind the gateway
    #[command(after_help = "Examples:\n  toolwright setup --dry-run .mcp.json\n  toolwright setup --undo .mcp.json")]
    Setup(setup::Setup),
    /// Log in to a remote server
    #[command(after_help = "Example:\n  toolwright login --config mcp.json issues")]
    Login(WithTools<login::Login>),
    /// Forget the login to a remote server
    Logout(WithTools<login::Logout>),
    /// Accept the servers' present definitions, so that later changes show
    #[command(after_help = "Example:\n  toolwright trust --config mcp.json")]
    Trust(WithTools<trust::Trust>),
    /// Show or forget the tools that are always allowed
    #[command(after_help = "Example:\n  toolwright allowed --forget 'git_*'")]
    Allowed(allowed::Allowed),
    /// Show the calls that the gateway has handled
    #[command(after_help = "Example:\n  toolwright history --last 20")]
    History(history::History),
    /// Show the calls that wait for approval
    #[command(after_help = "Example:\n  toolwright pending --journal sqlite://approvals.db")]
    Pending(WithTools<queue::Pending>),
    /// Approve a waiting call
    Approve(WithTools<queue::Approve>),
    /// Deny a waiting call
    Deny(WithTools<queue::Deny>),
    /// Run an approved call, or continue its script
    #[command(after_help = "Example:\n  toolwright resume --config mcp.json --journal sqlite://approvals.db ID")]
    Resume(WithTools<resume::Resume>),
    /// Say how a call with an unknown outcome ended
    Settle(WithTools<queue::Settle>),
    /// Remove old records from the journal
    Prune(WithTools<queue::Prune>),
    /// Print a shell's completions
    #[command(
        after_help = "Example:\n  toolwright completions bash > ~/.local/share/bash-completion/completions/toolwright"
    )]
    Completions { shell: clap_complete::Shell },
}

impl Command {
    pub(crate) fn serves_many(&self) -> bool {
        matches!(self, Self::Serve(serve) if serve.action.http.is_some())
    }

    pub(crate) async fn run(self) -> anyhow::Result<Status> {
        match self {
            Self::Call(command) => command.run().await,
            Self::Answer(command) => command.run().await,
            Self::Check(command) => command.run().await,
            Self::List(command) => command.run().await,
            Self::Search(command) => command.run().await,
            Self::Run(command) => command.run().await,
            Self::Repl(command) => command.run().await,
            Self::Serve(command) => command.run().await,
            Self::Ask(command) => command.run().await,
            Self::Doctor(command) => command.run().await,
            Self::Setup(command) => command.run(),
            Self::Login(command) => command.run().await,
            Self::Logout(command) => command.run().await,
            Self::Trust(command) => command.run().await,
            Self::Allowed(command) => command.run(),
            Self::History(command) => command.run(),
            Self::Pending(command) => command.run().await,
            Self::Approve(command) => command.run().await,
            Self::Deny(command) => command.run().await,
            Self::Resume(command) => command.run().await,
            Self::Settle(command) => command.run().await,
            Self::Prune(command) => command.run().await,
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "toolwright", &mut script);
                output::data(&String::from_utf8_lossy(&script)).map(|()| Status::Success)
            }
        }
    }
}

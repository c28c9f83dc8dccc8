//! The entry that starts the gateway, in the form that each client wants.

use std::path::{Path, PathBuf};

use super::editor::Editor;
use crate::mcp::client::Variable;
use crate::mcp::config::document::Node;
use crate::mcp::config::origin::Client;

/// The client's limits on an entry. The gateway's must be no tighter than those of any server behind it.
const TIMEOUT_KEYS: [&str; 2] = ["timeout", "tool_timeout_sec"];

/// How the gateway is started.
#[derive(Debug)]
pub struct Launch {
    /// An absolute path, since a client that is not started from a terminal may have another `PATH`.
    pub program: PathBuf,
    /// Variables that the gateway must have, with their values.
    pub environment: Vec<(String, String)>,
}

pub(super) struct GatewayEntry<'a> {
    pub(super) client: Client,
    /// The keys that lead to it, its name last.
    pub(super) place: Vec<&'a str>,
}

fn text(value: impl AsRef<Path>) -> Node {
    Node::Text(value.as_ref().to_string_lossy().into_owned())
}

impl GatewayEntry<'_> {
    pub(super) fn add(&self, editor: &mut Editor, launch: &Launch, files: &[&Path], moved: &[&Node]) {
        let mut arguments = vec![text("serve")];
        for file in files {
            arguments.extend([text("--config"), text(file)]);
        }
        let mut set = |key: &str, value: &Node| editor.set(&self.place, key, value);
        match self.client {
            Client::Opencode | Client::Copilot => set("type", &text("local")),
            Client::VsCode => set("type", &text("stdio")),
            _ => {}
        }
        if self.client == Client::Opencode {
            arguments.insert(0, text(&launch.program));
            set("command", &Node::List(arguments));
        } else {
            set("command", &text(&launch.program));
            set("args", &Node::List(arguments));
        }
        if self.client == Client::Copilot {
            set("tools", &Node::List(vec![text("*")]));
        }
        for key in TIMEOUT_KEYS {
            let length = |timeout: &Node| if let Node::Number(number) = timeout { number.as_f64() } else { None };
            let timeouts =
                moved.iter().filter_map(|entry| entry.get(key)).filter_map(|node| Some((length(node)?, node)));
            let longest = timeouts.max_by(|one, other| one.0.total_cmp(&other.0));
            // A short one would cut down the client's default for the other servers.
            let unit =
                if key == "timeout" { self.client.timeout_unit() } else { Some(std::time::Duration::from_secs(1)) };
            if let (Some((length, timeout)), Some(unit)) = (longest, unit)
                && length * unit.as_secs_f64() > self.default_timeout_seconds()
            {
                set(key, timeout);
            }
        }
        for (name, value) in &launch.environment {
            self.set_variable(editor, name, value);
        }
    }

    /// Many clients give a server only the variables that its entry names.
    pub(super) fn pass_on(&self, editor: &mut Editor, variables: &[&Variable], present: &Node) {
        if self.client != Client::Codex {
            let is_set = |name: &str| present.get(self.environment_key()).is_some_and(|set| set.get(name).is_some());
            for variable in variables.iter().filter(|variable| !is_set(&variable.name)) {
                self.set_variable(editor, &variable.name, &variable.placeholder);
            }
            return;
        }
        let mut names = present.get("env_vars").and_then(Node::as_names).unwrap_or_default();
        names.extend(variables.iter().map(|variable| variable.name.as_str()));
        names.sort_unstable();
        names.dedup();
        if !names.is_empty() {
            editor.set(&self.place, "env_vars", &Node::List(names.into_iter().map(text).collect()));
        }
    }

    fn set_variable(&self, editor: &mut Editor, name: &str, value: &str) {
        editor.set(&[&self.place[..], &[self.environment_key()]].concat(), name, &text(value));
    }

    fn environment_key(&self) -> &'static str {
        if self.client == Client::Opencode { "environment" } else { "env" }
    }

    /// Gemini waits ten minutes for a call, and most others one.
    fn default_timeout_seconds(&self) -> f64 {
        if self.client == Client::Gemini { 600.0 } else { 60.0 }
    }
}

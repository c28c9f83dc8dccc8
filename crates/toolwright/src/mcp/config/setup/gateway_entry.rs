//! The entry that starts the gateway, in the form that each client wants.
//!
//! An entry that is there already only gains what it lacks, so that the user's own flags stay.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::client_file::words_of;
use super::editor::Editor;
use crate::mcp::client::Variable;
use crate::mcp::config::document::Node;
use crate::mcp::config::origin::Client;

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
    pub(super) present: Option<&'a Node>,
}

fn text(value: &str) -> Node {
    Node::Text(value.to_owned())
}

impl GatewayEntry<'_> {
    /// `files` are what the gateway must read, its file of servers first.
    pub(super) fn set_command(&self, editor: &mut Editor, launch: &Launch, files: &[&Path]) {
        let present: Vec<&str> = self.present.into_iter().flat_map(words_of).filter_map(Node::as_text).collect();
        let words = command_line(&present, launch, files);
        if words == present {
            return;
        }
        let list = |words: &[String]| Node::List(words.iter().map(|word| text(word)).collect());
        let mut set = |key: &str, value: Node| editor.set(&self.place, key, &value);
        match self.client {
            Client::Opencode | Client::Copilot => set("type", text("local")),
            Client::VsCode => set("type", text("stdio")),
            _ => {}
        }
        if self.client == Client::Opencode {
            set("command", list(&words));
        } else {
            set("command", text(&words[0]));
            set("args", list(&words[1..]));
        }
        if self.present.is_none() {
            if self.client == Client::Copilot {
                set("tools", Node::List(vec![text("*")]));
            }
            for (name, value) in &launch.environment {
                self.set_variable(editor, name, value);
            }
        }
    }

    /// The client's limit on the gateway must be no tighter than it was on any server behind it.
    pub(super) fn allow_time_for(&self, editor: &mut Editor, entries: &[&Node]) {
        let length_of = |timeout: &Node| if let Node::Number(number) = timeout { number.as_f64() } else { None };
        for (key, unit) in [("timeout", self.client.timeout_unit()), ("tool_timeout_sec", Some(Duration::from_secs(1)))]
        {
            let Some(unit) = unit else { continue };
            let own = self.present.and_then(|entry| length_of(entry.get(key)?));
            let mut longest = own.unwrap_or(self.default_timeout().div_duration_f64(unit));
            for timeout in entries.iter().filter_map(|entry| entry.get(key)) {
                if let Some(length) = length_of(timeout).filter(|length| *length > longest) {
                    longest = length;
                    editor.set(&self.place, key, timeout);
                }
            }
        }
    }

    /// Many clients give a server only the variables that its entry names.
    pub(super) fn pass_on(&self, editor: &mut Editor, variables: &[&Variable]) {
        let present = |key| self.present.and_then(|entry| entry.get(key));
        if self.client != Client::Codex {
            let is_set = |name: &str| present(self.environment_key()).is_some_and(|set| set.get(name).is_some());
            for variable in variables.iter().filter(|variable| !is_set(&variable.name)) {
                self.set_variable(editor, &variable.name, &variable.placeholder);
            }
            return;
        }
        let mut names = present("env_vars").and_then(Node::as_names).unwrap_or_default();
        for variable in variables {
            if !names.contains(&variable.name.as_str()) {
                names.push(&variable.name);
                editor.set(&self.place, "env_vars", &Node::List(names.iter().copied().map(text).collect()));
            }
        }
    }

    fn set_variable(&self, editor: &mut Editor, name: &str, value: &str) {
        editor.set(&[&self.place[..], &[self.environment_key()]].concat(), name, &text(value));
    }

    fn environment_key(&self) -> &'static str {
        if self.client == Client::Opencode { "environment" } else { "env" }
    }

    /// Gemini waits ten minutes for a call, and most others one.
    fn default_timeout(&self) -> Duration {
        Duration::from_secs(if self.client == Client::Gemini { 600 } else { 60 })
    }
}

/// The program and its arguments: those that are `present`, with paths that have moved put right, and each file added.
fn command_line(present: &[&str], launch: &Launch, files: &[&Path]) -> Vec<String> {
    let shown = |path: &Path| path.to_string_lossy().into_owned();
    let mut words: Vec<String> = present.iter().map(|word| (*word).to_owned()).collect();
    if words.is_empty() {
        words = vec![shown(&launch.program), "serve".to_owned()];
    }
    for file in [launch.program.as_path()].iter().chain(files) {
        let is_former_place = |word: &&mut String| {
            let path = Path::new(word);
            path.is_absolute() && !path.exists() && path.file_name() == file.file_name()
        };
        if let Some(word) = words.iter_mut().find(is_former_place) {
            *word = shown(file);
        }
    }
    for (position, file) in files.iter().enumerate() {
        // The user may have written the file of servers in another way, such as from a variable.
        let names_file = |word: &String| {
            Path::new(word) == *file || (position == 0 && Path::new(word).file_name() == file.file_name())
        };
        if !words.iter().any(names_file) {
            words.extend(["--config".to_owned(), shown(file)]);
        }
    }
    words
}

//! The entry that starts the gateway, in the form that each client wants.
//!
//! An entry that is there already only gains what it lacks, so that the user's own flags stay.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::client_file::words_of;
use super::editor::Editor;
use super::neighbours::is_settings_file;
use crate::mcp::client::Variable;
use crate::mcp::config::document::Node;
use crate::mcp::config::provenance::{Client, is_same_place};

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
        let present: Vec<String> = self.present.into_iter().flat_map(words_of).filter_map(Node::to_word).collect();
        let words = command_line(&present, self.client, launch, files);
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

fn shown(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

fn is_gone(path: &Path) -> bool {
    path.is_absolute() && !path.exists()
}

/// The program and its arguments: those that are `present`, with their paths put right, and each file added.
fn command_line(present: &[String], client: Client, launch: &Launch, files: &[&Path]) -> Vec<String> {
    let mut words = present.to_vec();
    if words.is_empty() {
        words = vec![shown(&launch.program), "serve".to_owned()];
    }
    follow_copy(&mut words, files);
    for file in [launch.program.as_path()].iter().chain(files) {
        let is_former_place =
            |word: &&mut String| is_gone(Path::new(word)) && Path::new(word).file_name() == file.file_name();
        if let Some(word) = words.iter_mut().find(is_former_place) {
            *word = shown(file);
        }
    }
    // The gateway would not start without it. A missing file of the user's own is left for them to notice.
    let names_deleted_settings = |pair: &[String]| {
        let path = Path::new(&pair[1]);
        pair[0] == "--config" && is_gone(path) && is_settings_file(path, client)
    };
    while let Some(flag) = words.windows(2).position(names_deleted_settings) {
        words.drain(flag..flag + 2);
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

/// In a project that was copied, the entry still names the original's files. It is given the copy's.
fn follow_copy(words: &mut [String], files: &[&Path]) {
    let Some(servers_file) = files.first() else { return };
    let is_original = |path: &PathBuf| {
        path.is_absolute()
            && path.exists()
            && path.file_name() == servers_file.file_name()
            && !is_same_place(path, servers_file)
    };
    let Some(original) = words.iter().map(PathBuf::from).find(is_original) else { return };
    let (Some(old_folder), Some(new_folder)) = (original.parent(), servers_file.parent()) else { return };
    for word in words {
        let Ok(inside) = Path::new(word).strip_prefix(old_folder) else { continue };
        let copy = new_folder.join(inside);
        if files.contains(&copy.as_path()) {
            *word = shown(&copy);
        }
    }
}

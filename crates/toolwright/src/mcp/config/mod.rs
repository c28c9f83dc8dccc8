//! The configuration files of MCP clients, as people have them.
//!
//! One rule holds throughout: a restriction is honoured, or the entry is refused with the name of its key.
//!
//! A file becomes a tree in `document`, and `provenance` tells whose it is. `sections` parts it into entries and
//! settings. Of an entry, `launch` reads how to reach the server and `entry_rules` what it may do. `settings`, with
//! `opencode` and `zed`, reads the restrictions that stand outside the entries. `unknown_keys` judges unknown keys.
//! `own_rules` reads the rules under the key `toolwright`, and `setup` moves a client's servers to a file of their own.

mod condition;
mod document;
mod entry_rules;
mod launch;
mod oauth;
mod opencode;
mod own_rules;
mod provenance;
mod restriction;
mod sections;
mod settings;
pub(crate) mod setup;
mod unknown_keys;
mod variables;
mod zed;

use std::panic::{RefUnwindSafe, UnwindSafe};
use std::path::{Path, PathBuf};

pub use self::condition::{Condition, Fit};
use self::document::{Document, Node};
use self::entry_rules::{EntryRules, is_switched_off};
use self::launch::{Launcher, refuse_other_machine};
pub use self::own_rules::{OwnRule, Then};
use self::provenance::{Client, Environment, Provenance};
use self::restriction::{Findings, Stop};
use self::sections::{Entry, Sections, has_address, has_same_address};
use super::client::{OAuth, Upstream};
use super::tool_rules::ToolRules;
use crate::mcp::error::McpError;

const NO_SERVERS: &str =
    "it has no object under \"mcpServers\", \"servers\", \"mcp\", \"context_servers\" or \"mcp_servers\"";

/// The servers in a client's configuration file. An entry that cannot be used costs only itself.
///
/// The file's restrictions go with its servers. A barred server is left out, a barred tool is not registered, and a
/// tool that the file says to ask about has tier [`Confirm`](crate::Tier::Confirm). An entry with a restriction that
/// cannot be enforced is [skipped](Self::skipped).
#[derive(Clone, Debug)]
pub struct McpConfig {
    servers: Vec<Upstream>,
    skipped: Vec<(String, String)>,
    /// The skipped servers whose fault is not in a restriction.
    pub(crate) mistaken: Vec<String>,
    /// Each server that a setting outside its entry bars, and that setting's key.
    pub(crate) barred: Vec<(String, String)>,
    warnings: Vec<String>,
    /// Only the command enforces these.
    pub(crate) rules: Vec<OwnRule>,
    /// The files with nothing in them, as one is for a moment while it is saved.
    pub(crate) empty_files: Vec<PathBuf>,
}

// Released programs may rely on these. A configuration never changes once it is read.
impl UnwindSafe for McpConfig {}
impl RefUnwindSafe for McpConfig {}

impl McpConfig {
    /// Reads a client's file, in JSON or TOML, filling in variables from the environment.
    ///
    /// Of the projects in Claude Code's `~/.claude.json`, the working folder's applies. Each skipped entry and each
    /// warning is also logged through `tracing`.
    ///
    /// # Errors
    ///
    /// If the file cannot be read, is neither JSON (comments and trailing commas aside) nor TOML, has no section of
    /// servers, or has rules under the key `toolwright`.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, McpError> {
        let path = path.as_ref();
        let mut config = Self::read_together(&[path.to_owned()])?;
        // Such rules may be about any tool, so refusing the servers would not be enough.
        if !config.rules.is_empty() {
            return Err(McpError(in_file(path, "only the command can enforce the rules under \"toolwright\"")));
        }
        for server in config.servers.extract_if(.., |server| matches!(server.oauth, OAuth::On(_))) {
            let reason = "only the command supports OAuth; put a token under \"headers\"";
            config.skipped.push((server.name().to_owned(), reason.into()));
        }
        for (server, reason) in config.skipped() {
            tracing::warn!(server, reason, "an MCP server is skipped");
        }
        for warning in config.warnings() {
            tracing::warn!(warning, "part of an MCP configuration has no effect");
        }
        Ok(config)
    }

    /// Reads several files as one, so that each file's restrictions bind the servers of all.
    pub(crate) fn read_together(paths: &[PathBuf]) -> Result<Self, McpError> {
        let variable = |name: &str| std::env::var(name).ok();
        let current_dir = std::env::current_dir().unwrap_or_default();
        let environment = Environment { variable: &variable, assumes_all_are_set: false, current_dir };
        Self::read_in(paths, &environment).map_err(McpError)
    }

    fn read_in(paths: &[PathBuf], environment: &Environment<'_>) -> Result<Self, String> {
        let mut documents = Vec::new();
        for path in paths {
            documents.push(document::read(path).map_err(|cause| in_file(path, &cause))?);
        }
        Self::of_documents(paths.iter().map(PathBuf::as_path).zip(&documents), environment)
    }

    fn of_documents<'a>(
        documents: impl IntoIterator<Item = (&'a Path, &'a Document)>,
        environment: &Environment<'_>,
    ) -> Result<Self, String> {
        let mut files = Vec::new();
        for (path, document) in documents {
            files.push(File::new(path, document, environment).map_err(|cause| in_file(path, &cause))?);
        }
        let has_servers = files.iter().any(|file| file.sections.has_section);
        if !has_servers && let Some(first) = files.first() {
            return Err(in_file(first.path, NO_SERVERS));
        }
        let names: Vec<&str> = files.iter().flat_map(|file| &file.sections.entries).map(|entry| entry.name).collect();

        let mut config = Self {
            servers: Vec::new(),
            skipped: Vec::new(),
            mistaken: Vec::new(),
            barred: Vec::new(),
            warnings: Vec::new(),
            rules: Vec::new(),
            empty_files: Vec::new(),
        };
        for file in &files {
            if !file.sections.has_section && !file.holds_restrictions() {
                config.warnings.push(in_file(file.path, &format!("it restricts nothing, and {NO_SERVERS}")));
            }
            for warning in file.findings.warnings.iter().chain(&file.findings.unmatched(&names)) {
                config.warnings.push(in_file(file.path, warning));
            }
            config.add_servers(file, &files, environment);
            config.rules.extend(file.rules.iter().cloned());
            if *file.document == Node::Null || (file.provenance.client == Client::Codex && file.document.is_empty()) {
                config.empty_files.push(file.path.to_owned());
            }
        }
        config.warnings.dedup();
        Ok(config)
    }

    fn add_servers(&mut self, file: &File<'_>, files: &[File<'_>], environment: &Environment<'_>) {
        let first = self.servers.len();
        for entry in file.sections.entries.iter().filter(|entry| !is_switched_off(entry.value)) {
            // A project's file may only add restrictions to a server that the user's file describes.
            if !has_address(entry.value) && namesakes(entry, files).any(has_address) {
                continue;
            }
            let name = entry.name.to_owned();
            let is_taken = self.servers.iter().any(|earlier| earlier.name() == name);
            let mut warnings = Vec::new();
            match file.server(entry, files, environment, &mut warnings) {
                Ok(_) if is_taken => self.skipped.push((name, "an earlier entry has its name".into())),
                Ok(server) => {
                    self.warnings.extend(warnings.iter().map(|warning| format!("the server {name}: {warning}")));
                    self.servers.push(server);
                }
                Err(Stop::Barred(key)) => self.barred.push((name, key)),
                Err(Stop::Refused(reason)) => self.skipped.push((name, reason)),
                Err(Stop::Mistaken(reason)) => {
                    self.mistaken.push(name.clone());
                    self.skipped.push((name, reason));
                }
            }
        }
        self.servers[first..].sort_by(|a, b| a.name().cmp(b.name()));
    }

    /// The enabled entries that cannot be used, each as its name and the reason.
    pub fn skipped(&self) -> impl Iterator<Item = (&str, &str)> {
        self.skipped.iter().map(|(name, reason)| (name.as_str(), reason.as_str()))
    }

    /// What in the file has no effect, such as a `timeout` whose unit cannot be told. Show these to the user.
    pub fn warnings(&self) -> impl Iterator<Item = &str> {
        self.warnings.iter().map(String::as_str)
    }

    /// The servers that can be started, in the order of their names.
    pub fn into_servers(self) -> Vec<Upstream> {
        self.servers
    }
}

fn in_file(path: &Path, cause: &str) -> String {
    format!("{}: {cause}", path.display())
}

/// One file, read as far as it can be without the others.
struct File<'a> {
    path: &'a Path,
    document: &'a Node,
    provenance: Provenance,
    sections: Sections<'a>,
    findings: Findings,
    rules: Vec<OwnRule>,
}

impl<'a> File<'a> {
    fn new(path: &'a Path, parsed: &'a Document, environment: &Environment<'_>) -> Result<Self, String> {
        let document = &parsed.root;
        let provenance = Provenance::of(path, document, parsed.format, environment);
        let sections = Sections::of(document, &environment.current_dir);
        let mut findings = settings::read(document, &sections.settings, provenance.client);
        let rules = own_rules::read(&sections)?;
        // This is how a project's file switches off a server that the user's file describes.
        for entry in sections.entries.iter().filter(|entry| is_switched_off(entry.value) && !has_address(entry.value)) {
            findings.bar_server(&path.display().to_string(), entry.name);
        }
        Ok(Self { path, document, provenance, sections, findings, rules })
    }

    /// Whether it is worth giving beside a file of servers, as Claude Code's `settings.json` is.
    fn holds_restrictions(&self) -> bool {
        !self.findings.restrictions.is_empty() || !self.rules.is_empty() || self.document.get("permissions").is_some()
    }

    fn server(
        &self,
        entry: &Entry<'_>,
        files: &[Self],
        environment: &Environment<'_>,
        warnings: &mut Vec<String>,
    ) -> Result<Upstream, Stop> {
        let shared_rules = rules_from_elsewhere(entry, files)?;
        let entry_rules = EntryRules::of(entry.value).map_err(Stop::Refused)?;
        if entry.earlier.iter().any(|earlier| restricts_itself(earlier)) {
            return Err(Stop::Refused("it is written twice, and the first has restrictions; keep one".into()));
        } else if !entry.earlier.is_empty() {
            warnings.push("it is written twice, and the last is used".into());
        }
        refuse_other_machine(entry.value).map_err(Stop::Refused)?;
        warnings.extend(entry_rules.warnings);

        let launcher = Launcher { document: self.document, provenance: &self.provenance, environment };
        let mut server = launcher.upstream(entry.name, entry.value, warnings).map_err(Stop::Mistaken)?;
        server.rules = entry_rules.rules.with(shared_rules);
        server.approved = entry_rules.approved;
        Ok(server)
    }
}

/// What the settings of all the files, and other entries of the same name, say about an entry's server.
fn rules_from_elsewhere(entry: &Entry<'_>, files: &[File<'_>]) -> Result<ToolRules, Stop> {
    let mut rules = ToolRules::default();
    for restriction in files.iter().flat_map(|file| &file.findings.restrictions) {
        restriction.apply(entry.name, &mut rules)?;
    }
    for namesake in namesakes(entry, files) {
        if !is_switched_off(namesake) {
            rules = rules.with(EntryRules::of(namesake).map_err(Stop::Refused)?.rules);
        } else if has_same_address(namesake, entry.value) {
            return Err(Stop::Barred("disabled".into()));
        }
    }
    Ok(rules)
}

/// The other entries that have this one's name, in any section of any file.
fn namesakes<'a>(entry: &'a Entry<'_>, files: &'a [File<'_>]) -> impl Iterator<Item = &'a Node> {
    let entries = files.iter().flat_map(|file| &file.sections.entries);
    entries.filter(|other| other.name == entry.name && !std::ptr::eq(other.value, entry.value)).map(|other| other.value)
}

fn restricts_itself(entry: &Node) -> bool {
    let has_no_rules = EntryRules::of(entry).is_ok_and(|entry_rules| entry_rules.rules.keys().next().is_none());
    is_switched_off(entry) || !has_no_rules
}

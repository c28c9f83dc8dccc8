//! Plans the move. A server goes only if the gateway will reach and restrict it as the client does everywhere.

use std::path::Path;

use super::client_file::{ClientFile, words_of};
use super::gateway_entry::{GatewayEntry, Launch};
use super::neighbours::{Neighbours, stands_for};
use super::{SetupPlan, read_if_present};
use crate::mcp::McpConfig;
use crate::mcp::config::document::{Member, Node, normalised};
use crate::mcp::config::entry_rules::is_switched_off;
use crate::mcp::config::sections::{Setting, has_address, is_entry, is_section_key};
use crate::mcp::config::{in_file, settings};
use crate::mcp::tool_rules::Verdict;

const GATEWAY_NAME: &str = "toolwright";
/// Keys that bear on how a file is read, though they may restrict nothing by themselves. In [`normalised`] spelling.
const READ_KEYS: [&str; 12] = [
    "agent",
    "assistant",
    "contextservertimeout",
    "defaultagent",
    "experimental",
    "mode",
    "numstartups",
    "permission",
    "permissions",
    "schema",
    "tools",
    "toolwright",
];
/// Placeholders for the folder that the client has open.
const WORKSPACE_NAMES: [&str; 2] = ["workspaceFolder", "workspaceRoot"];

pub(super) fn plan(file: &ClientFile, launch: &Launch) -> Result<SetupPlan, String> {
    let present = read_if_present(&file.servers_path())?;
    let earlier = match (file.gateway(), &present) {
        (Some(_), Some(bytes)) => Some(ClientFile::of(&file.servers_path(), bytes.clone())?),
        (Some(_), None) => {
            return Err(in_file(&file.servers_path(), "the gateway's entry names it, and it is missing"));
        }
        (None, _) => None,
    };
    let mut setup = SetupPlan::without_edits(file);
    let Some((servers_file, client_file)) = move_servers(file, earlier.as_ref(), launch, &mut setup)? else {
        return Ok(setup);
    };

    if earlier.is_none() {
        // An equal one is left from a run that was stopped halfway.
        if present.as_ref().is_some_and(|bytes| *bytes != servers_file.bytes) {
            return Err(in_file(&servers_file.path, "it is in the way, and no entry uses it; move it elsewhere"));
        }
        setup.add_edit(&file.backup_path(), read_if_present(&file.backup_path())?, Some(file.bytes.clone()));
    }
    setup.add_edit(&servers_file.path, present, Some(servers_file.bytes));
    setup.add_edit(&file.path, Some(file.bytes.clone()), Some(client_file.bytes));
    Ok(setup)
}

/// Gives the new file of servers and the client's new file, and notes in `setup` what moves and what stays. `earlier`
/// is the file of servers from an earlier setup. `None` if there is no such file, and no server can move.
pub(super) fn move_servers(
    file: &ClientFile,
    earlier: Option<&ClientFile>,
    launch: &Launch,
    setup: &mut SetupPlan,
) -> Result<Option<(ClientFile, ClientFile)>, String> {
    if file.is_servers_file() {
        return Err(in_file(&file.path, "it holds the gateway's servers; name the client's own file"));
    }
    let neighbours = Neighbours::of(file)?;
    let as_it_is = neighbours.read(file)?;
    let mut elsewhere = Vec::new();
    for setting in &neighbours.uses {
        elsewhere.push((setting, neighbours.read_in(file, setting)?));
    }
    let mut moving: Vec<&Member> = Vec::new();
    let is_gateway = |entry: &Member| file.gateway().is_some_and(|gateway| gateway.key == entry.key);
    for entry in file.section()?.1.members().filter(|entry| has_address(&entry.value) && !is_gateway(entry)) {
        let obstacle = obstacle_to(entry, file, earlier, &as_it_is).or_else(|| {
            if neighbours.approved.as_ref().is_some_and(|approved| !approved.contains(&entry.key)) {
                return Some(
                    "\"enabledMcpjsonServers\" does not list it, and the gateway would start it unasked".into(),
                );
            }
            let (setting, _) = elsewhere.iter().find(|(_, there)| !stands_for(&as_it_is, there, &entry.key))?;
            let files: Vec<String> = setting.files.iter().map(|file| file.path.display().to_string()).collect();
            let place = if files.is_empty() { setting.folder.display().to_string() } else { files.join(" or ") };
            Some(format!("the settings of {place} restrict or replace it, and the gateway would not see them"))
        });
        // Of an entry that is written twice, the last counts.
        moving.retain(|other| other.key != entry.key);
        match obstacle {
            Some(reason) => setup.left.push((entry.key.clone(), reason)),
            None => moving.push(entry),
        }
    }

    let behind_gateway = neighbours.read(&with_servers(file, earlier, &moving)?)?;
    for entry in moving.extract_if(.., |entry| !stands_for(&behind_gateway, &as_it_is, &entry.key)) {
        let reason = format!("its restrictions are missing from {}", setup.servers_file.display());
        setup.left.push((entry.key.clone(), reason));
    }
    if moving.is_empty() && earlier.is_none() {
        return Ok(None);
    }
    let servers_file = with_servers(file, earlier, &moving)?;
    let behind_gateway = neighbours.read(&servers_file)?;
    let client_file = with_gateway(file, &neighbours, &moving, &servers_file, &behind_gateway, launch)?;

    setup.moved = moving.iter().map(|entry| entry.key.clone()).collect();
    setup.notes.extend(behind_gateway.warnings.iter().map(|warning| format!("warning: {warning}")));
    for name in neighbours.restricted_unseen(&servers_file, &client_file)? {
        setup.notes.push(format!(
            "warning: the client's settings restrict the server {name}, and the gateway does not see that; write the \
             restriction in {}",
            servers_file.path.display()
        ));
    }
    for server in &as_it_is.servers {
        setup.secrets.add_all(server.all_secrets());
    }
    Ok(Some((servers_file, client_file)))
}

fn obstacle_to(entry: &Member, file: &ClientFile, earlier: Option<&ClientFile>, config: &McpConfig) -> Option<String> {
    let reason_among = |list: &[(String, String)]| list.iter().find(|(name, _)| *name == entry.key).cloned();
    let written = entry.value.to_value().unwrap_or_default().to_string();
    let has_word = |wanted: &str| words_of(&entry.value).filter_map(Node::as_text).any(|word| word.ends_with(wanted));
    let has_namesake =
        |earlier: &ClientFile| earlier.section().is_ok_and(|(_, section)| section.get(&entry.key).is_some());
    Some(if is_switched_off(&entry.value) {
        "it is switched off".into()
    } else if let Some((_, key)) = reason_among(&config.barred) {
        format!("it is left out by {key:?}")
    } else if let Some((_, reason)) = reason_among(&config.skipped) {
        reason
    } else if (has_word("toolwright") || has_word("toolwright.exe")) && has_word("serve") {
        "it is a gateway already".into()
    } else if !file.provenance.is_of_one_project && WORKSPACE_NAMES.iter().any(|name| written.contains(name)) {
        "it uses the folder that the client has open, which the gateway cannot know".into()
    } else if earlier.is_some_and(has_namesake) {
        "the gateway has a server of that name".into()
    } else {
        return None;
    })
}

/// The file of servers, with these in it.
fn with_servers(file: &ClientFile, earlier: Option<&ClientFile>, moving: &[&Member]) -> Result<ClientFile, String> {
    if let Some(earlier) = earlier {
        let (place, _) = earlier.section()?;
        return earlier.edited(&earlier.path, |editor| {
            for entry in moving {
                editor.set(&place, &entry.key, &entry.value);
            }
        });
    }
    let (place, section) = file.section()?;
    file.edited(&file.servers_path(), |editor| {
        for entry in section.members().filter(|entry| is_entry(&entry.value)) {
            if moving.iter().all(|moved| moved.key != entry.key) {
                editor.remove(&place, &entry.key);
            }
        }
        for setting in file.document.root.members().filter(|setting| setting.key != place[0]) {
            if !bears_on_servers(setting, file) {
                editor.remove(&[], &setting.key);
            }
        }
    })
}

fn bears_on_servers(Member { key, value }: &Member, file: &ClientFile) -> bool {
    if is_section_key(key) {
        // Another section's servers stay with the client. Gemini keeps only settings under `mcp`.
        let holds_server = |section: &Node| section.members().any(|entry| has_address(&entry.value));
        return !holds_server(value) && !value.members().any(|inner| holds_server(&inner.value));
    }
    let alone = [Setting { key: key.clone(), value }];
    READ_KEYS.contains(&normalised(key).as_str())
        || (key != "projects" && !settings::read(&Node::Null, &alone, file.provenance.client).restrictions.is_empty())
}

/// The client's file, with the gateway in the place of these servers.
fn with_gateway(
    file: &ClientFile,
    neighbours: &Neighbours,
    moving: &[&Member],
    servers_file: &ClientFile,
    behind_gateway: &McpConfig,
    launch: &Launch,
) -> Result<ClientFile, String> {
    let (place, section) = file.section()?;
    let present = file.gateway();
    let name = present.map_or(GATEWAY_NAME, |entry| &entry.key);
    if present.is_none() && section.get(name).is_some() && moving.iter().all(|entry| entry.key != name) {
        return Err(in_file(
            &file.path,
            &format!("the entry \"{name}\" has the name that the gateway needs; rename it"),
        ));
    }
    let entry = GatewayEntry {
        client: file.provenance.client,
        place: [&place[..], &[name]].concat(),
        present: present.map(|entry| &entry.value),
    };
    let files: Vec<&Path> =
        [servers_file].into_iter().chain(&neighbours.shared).map(|file| file.path.as_path()).collect();
    let entries: Vec<&Node> = servers_file.section()?.1.members().map(|entry| &entry.value).collect();
    let variables: Vec<_> = behind_gateway.servers.iter().flat_map(|server| &server.variables).collect();
    let edited = file.edited(&file.path, |editor| {
        for moved in moving {
            editor.remove(&place, &moved.key);
        }
        entry.set_command(editor, launch, &files);
        entry.allow_time_for(editor, &entries);
        entry.pass_on(editor, &variables);
    })?;

    for setting in neighbours.uses.iter().filter(|_| present.is_none()) {
        if let Some(key) = key_that_bars(name, &neighbours.read_in(&edited, setting)?) {
            let cause = format!("{key:?} would keep the client from using the gateway; allow \"{name}\" there first");
            return Err(in_file(&file.path, &cause));
        }
    }
    Ok(edited)
}

/// The key of a setting that bars the gateway's entry, or its tools.
fn key_that_bars(gateway: &str, config: &McpConfig) -> Option<String> {
    if let Some((_, key)) = config.barred.iter().find(|(barred, _)| barred == gateway) {
        return Some(key.clone());
    }
    let rules = &config.servers.iter().find(|server| server.name() == gateway)?.rules;
    (rules.verdict(gateway, "call_tool") == Verdict::Bar).then(|| rules.keys().collect::<Vec<_>>().join(", "))
}

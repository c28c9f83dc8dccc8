//! Plans the way back, keeping what the user has changed since.

use std::path::{Path, PathBuf};

use super::client_file::{ClientFile, environment_in};
use super::gateway_entry::Launch;
use super::moving::move_servers;
use super::{SetupPlan, read_if_present};
use crate::mcp::McpConfig;
use crate::mcp::config::in_file;
use crate::mcp::config::sections::has_address;

pub(super) fn plan(file: &ClientFile, launch: &Launch) -> Result<SetupPlan, String> {
    let mut setup = SetupPlan::without_edits(file);
    let Some(gateway) = file.gateway() else { return Ok(setup) };
    let servers_file = ClientFile::read(&file.servers_path()).map_err(|cause| {
        format!("{cause}. The client's file from before the setup is {}", file.backup_path().display())
    })?;
    let entries: Vec<_> = servers_file.section()?.1.members().filter(|entry| has_address(&entry.value)).collect();
    setup.moved = entries.iter().map(|entry| entry.key.clone()).collect();
    let documents = [(servers_file.path.as_path(), &servers_file.document)];
    for server in McpConfig::of_documents(documents, &environment_in(&file.path)).iter().flat_map(|read| &read.servers)
    {
        setup.secrets.add_all(server.all_secrets());
    }

    if let Some(backup) = read_if_present(&file.backup_path())?
        && is_unchanged_since(&backup, file, &servers_file, launch)
    {
        setup.add_edit(&file.path, Some(file.bytes.clone()), Some(backup.clone()));
        setup.add_edit(&servers_file.path, Some(servers_file.bytes.clone()), None);
        setup.add_edit(&file.backup_path(), Some(backup), None);
        return Ok(setup);
    }

    let (place, section) = file.section()?;
    if let Some(entry) = entries.iter().find(|entry| entry.key != gateway.key && section.get(&entry.key).is_some()) {
        return Err(in_file(
            &file.path,
            &format!("it has a server \"{}\", as the gateway does; rename one", entry.key),
        ));
    }
    let restored = file.edited(&file.path, |editor| {
        editor.remove(&place, &gateway.key);
        for entry in &entries {
            editor.set(&place, &entry.key, &entry.value);
        }
    })?;
    let kept = unused_path_for(&servers_file.path);
    setup.notes.push(format!(
        "The files have changed since the setup, so only the servers' entries are moved back. The gateway's file is \
         kept as {}: its comments are there, and any rule that you added to it no longer holds.",
        kept.display()
    ));
    setup.add_edit(&kept, None, Some(servers_file.bytes.clone()));
    setup.add_edit(&file.path, Some(file.bytes.clone()), Some(restored.bytes));
    setup.add_edit(&servers_file.path, Some(servers_file.bytes.clone()), None);
    Ok(setup)
}

/// An earlier undoing's file may hold rules that are nowhere else.
fn unused_path_for(servers_path: &Path) -> PathBuf {
    let mut path = servers_path.with_added_extension("undone");
    let mut number = 1;
    while path.exists() {
        number += 1;
        path = servers_path.with_added_extension(format!("{number}.undone"));
    }
    path
}

/// Whether setting the backup up would give the two files exactly as they are.
fn is_unchanged_since(backup: &[u8], file: &ClientFile, servers_file: &ClientFile, launch: &Launch) -> bool {
    let Ok(original) = ClientFile::of(&file.path, backup.to_vec()) else { return false };
    match move_servers(&original, None, launch, &mut SetupPlan::without_edits(file)) {
        Ok(Some((servers, client))) => servers.bytes == servers_file.bytes && client.bytes == file.bytes,
        _ => false,
    }
}

//! Any text as a client's configuration file: how it was saved must not matter, and `setup` must be undone exactly.
//! No server is started.
#![no_main]

use std::fs;
use std::path::Path;

use toolwright::cli_support::{Launch, SetupPlan, read_configs};

/// A file's name says which client's ways apply.
const FILE_NAMES: [&str; 6] =
    ["mcp.json", ".mcp.json", "opencode.json", ".vscode/mcp.json", ".gemini/settings.json", ".codex/config.toml"];

/// The names of the servers that would start, and of those that are skipped.
fn servers_in(path: &Path) -> Option<[Vec<String>; 2]> {
    let config = read_configs(&[path.to_owned()]).ok()?;
    let skipped = config.skipped().map(|(name, _)| name.to_owned()).collect();
    let started = config.into_servers().iter().map(|server| server.name().to_owned()).collect();
    Some([started, skipped])
}

fn set_up_and_undo(path: &Path) {
    let launch = Launch { program: "/usr/bin/toolwright".into(), environment: Default::default() };
    if let Ok(setup) = SetupPlan::plan(path, &launch)
        && !setup.is_empty()
    {
        setup.apply().unwrap();
        SetupPlan::plan_undo(path, &launch).unwrap().apply().unwrap();
    }
}

libfuzzer_sys::fuzz_target!(|input: &str| {
    let text = input.replace(['\r', '\u{feff}'], "");
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(FILE_NAMES[text.len() % FILE_NAMES.len()]);
    fs::create_dir_all(path.parent().unwrap()).unwrap();

    fs::write(&path, format!("\u{feff}{}", text.replace('\n', "\r\n"))).unwrap();
    let as_windows_saves_it = servers_in(&path);
    fs::write(&path, &text).unwrap();
    let servers = servers_in(&path);
    // A name that is written over two lines does have another line end.
    let unify = |servers| format!("{servers:?}").replace("\\r", "");
    assert_eq!(unify(servers), unify(as_windows_saves_it));

    set_up_and_undo(&path);
    assert_eq!(fs::read_to_string(&path).unwrap(), text);
});

//! What an entry says about its own server and tools: whether it is on, and which tools are barred or asked about.

use super::document::{Member, Node, is_comment, normalised};
use super::launch::reads_key;
use super::restriction::{MAX_PATH_BYTES, NOT_A_FLAG, NOT_NAMES, NOT_SUPPORTED, refusal, without_arguments};
use super::unknown_keys::{is_restricting_word, restricts};
use crate::mcp::tool_rules::{Naming, RuleList, ToolRules, Verdict};
use crate::text::{clip, quote};

/// Keys that say nothing about how a server runs here, in [`normalised`] spelling.
const DESCRIPTIVE: [&str; 18] = [
    "description",
    "dev",
    "disabledreason",
    "gallery",
    "icon",
    "id",
    "metadata",
    "name",
    "note",
    "remote",
    "required",
    "source",
    "supportsparalleltoolcalls",
    "tags",
    "title",
    "transporttype",
    "version",
    "watchpaths",
];

/// Whether an entry is switched off. That is asked first, since such an entry may have any other fault.
pub(super) fn is_switched_off(entry: &Node) -> bool {
    entry.members().any(|member| switch_of(&member.key).is_some_and(|off| member.value.as_flag() == Some(off)))
}

/// For a key that switches a server, the value that switches it off.
fn switch_of(key: &str) -> Option<bool> {
    match normalised(key).as_str() {
        _ if is_comment(key) => None,
        "disabled" | "disable" => Some(true),
        "enabled" | "enable" | "active" | "isactive" => Some(false),
        _ => None,
    }
}

#[derive(Debug, Default)]
pub(super) struct EntryRules {
    pub(super) rules: ToolRules,
    /// The tools that the entry says need no question.
    pub(super) approved: Vec<String>,
    pub(super) warnings: Vec<String>,
}

impl EntryRules {
    /// An error is why the entry is refused.
    pub(super) fn of(entry: &Node) -> Result<Self, String> {
        let mut entry_rules = Self::default();
        for member in entry.members().filter(|member| !is_comment(&member.key)) {
            entry_rules.read(member)?;
        }
        entry_rules.read_approval_modes(entry)?;
        Ok(entry_rules)
    }

    fn read(&mut self, member: &Member) -> Result<(), String> {
        let Member { key, value } = member;
        match normalised(key).as_str() {
            "disabledtools" | "excludetools" | "excludedtools" => self.bar_listed(key, value)?,
            "enabledtools" | "includetools" => self.bar_unlisted(key, value)?,
            "tools" if value.is_table() => self.read_tool_settings(key, value)?,
            "tools" if value.items().iter().any(|item| item.as_text() == Some("*")) => {}
            "tools" => self.bar_unlisted(key, value)?,
            "defaulttoolsapprovalmode" => {}
            "autoapprove" | "alwaysallow" => match value.as_names() {
                Some(names) => self.approved.extend(names.into_iter().map(String::from)),
                None if value.as_flag() == Some(false) => {}
                None => self.warnings.push(format!("{} is ignored, because it is not a list of names", quote(key))),
            },
            "trust" if value.as_flag() == Some(false) => {}
            "trust" => self.warnings.push(format!("{} is ignored, so its writes are still asked about", quote(key))),
            // Zed's older shape of command is a table, which could hold more than a command.
            "command" | "transport" => refuse_restrictions_in(key, value)?,
            _ if switch_of(key).is_some() => {
                value.as_flag().ok_or_else(|| refusal(key, NOT_A_FLAG))?;
            }
            normal_key if reads_key(key) || DESCRIPTIVE.contains(&normal_key) => {}
            _ => self.read_unknown(key, member)?,
        }
        Ok(())
    }

    fn bar_listed(&mut self, key: &str, value: &Node) -> Result<(), String> {
        let mut list = RuleList::new(key, Naming::Own, Verdict::Offer);
        for name in value.as_names().ok_or_else(|| refusal(key, NOT_NAMES))? {
            list.push(without_arguments(name), Verdict::Bar);
        }
        self.rules.add(list);
        Ok(())
    }

    fn bar_unlisted(&mut self, key: &str, value: &Node) -> Result<(), String> {
        let mut list = RuleList::new(key, Naming::Own, Verdict::Bar);
        for name in value.as_names().ok_or_else(|| refusal(key, NOT_NAMES))? {
            list.push(name, Verdict::Offer);
        }
        self.rules.add(list);
        Ok(())
    }

    /// Reads a table of settings for each tool, apart from their approval modes.
    fn read_tool_settings(&mut self, key: &str, tools: &Node) -> Result<(), String> {
        let mut list = RuleList::new(key, Naming::Own, Verdict::Offer);
        for Member { key: tool, value: settings } in tools.members() {
            let path = format!("{key}.{tool}");
            if !settings.is_table() && settings.as_flag().is_none() {
                return Err(refusal(&path, "is neither a table of settings nor true or false"));
            }
            if settings.as_flag() == Some(false) || is_switched_off(settings) {
                list.push(tool, Verdict::Bar);
            }
            for setting in settings.members() {
                let is_switch = switch_of(&setting.key).is_some() && setting.value.as_flag().is_some();
                if !is_switch && normalised(&setting.key) != "approvalmode" {
                    self.read_unknown(&format!("{path}.{}", setting.key), setting)?;
                }
            }
        }
        self.rules.add(list);
        Ok(())
    }

    /// Codex's modes: one for the server, and exceptions for single tools.
    fn read_approval_modes(&mut self, entry: &Node) -> Result<(), String> {
        const DEFAULT_KEY: &str = "default_tools_approval_mode";
        let default = strictest_mode(entry, DEFAULT_KEY)?;
        let key = if default.is_some() { DEFAULT_KEY } else { "approval_mode" };
        let mut list = RuleList::new(key, Naming::Own, default.unwrap_or(Verdict::Offer));
        for tool in entry.all("tools").flat_map(Node::members) {
            if let Some(verdict) = strictest_mode(&tool.value, "approval_mode")? {
                list.push(&tool.key, verdict);
            }
        }
        self.rules.add(list);
        Ok(())
    }

    fn read_unknown(&mut self, path: &str, member: &Member) -> Result<(), String> {
        let Member { key, value } = member;
        if restricts(key, value) || is_restricting_word(value) || chooses_among_tools(key, value) {
            return Err(refusal(path, NOT_SUPPORTED));
        }
        refuse_restrictions_in(path, value)?;
        let is_unused = value.is_empty() || *value == Node::Flag(false);
        if !is_unused && !key.starts_with(['_', '$']) {
            self.warnings.push(format!("{} is ignored", quote(path)));
        }
        Ok(())
    }
}

/// Whatever a list of tools or a table of switches for them is called, it is likely to choose among them.
fn chooses_among_tools(key: &str, value: &Node) -> bool {
    let key = normalised(key);
    let is_about_tools = key.contains("tool") && !key.starts_with("auto") && !key.starts_with("alwaysallow");
    let is_list = value.as_names().is_some_and(|names| !names.is_empty());
    let bars_one = value.members().any(|tool| tool.value == Node::Flag(false) || is_restricting_word(&tool.value));
    is_about_tools && (is_list || bars_one)
}

fn strictest_mode(table: &Node, key: &str) -> Result<Option<Verdict>, String> {
    let mut strictest = None;
    for mode in table.all(key) {
        let verdict = match mode.as_text().map(normalised).as_deref() {
            Some("prompt") => Verdict::Ask,
            Some("writes") => Verdict::AskIfWrite,
            Some("auto" | "approve") => Verdict::Offer,
            _ => return Err(refusal(key, "is not auto, prompt, writes or approve")),
        };
        strictest = strictest.max(Some(verdict));
    }
    Ok(strictest)
}

/// Looks through a value that nothing else reads.
fn refuse_restrictions_in(path: &str, value: &Node) -> Result<(), String> {
    for member in value.items().iter().flat_map(Node::members) {
        // The names of variables and headers are the server's business.
        if reads_key(&member.key) {
            continue;
        }
        let path = format!("{path}.{}", member.key);
        if restricts(&member.key, &member.value) {
            return Err(refusal(&path, NOT_SUPPORTED));
        }
        refuse_restrictions_in(&clip(&path, MAX_PATH_BYTES), &member.value)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mcp::config::document::json;

    fn verdicts(entry: &str) -> [Verdict; 2] {
        let rules = EntryRules::of(&json(entry)).unwrap().rules;
        [rules.verdict("s", "read"), rules.verdict("s", "erase")]
    }

    #[test]
    fn a_switch_is_read_however_it_is_written() {
        for entry in
            ["{ disabled: 'true' }", "{ Disabled: 1 }", "{ enabled: 'False' }", "{ disabled: true, disabled: false }"]
        {
            assert!(is_switched_off(&json(entry)), "{entry}");
        }
        for entry in ["{ disabled: 'false' }", "{ disabled: null }", "{ '//disabled': true }", "{ enabled: true }"] {
            assert!(!is_switched_off(&json(entry)) && EntryRules::of(&json(entry)).is_ok(), "{entry}");
        }
    }

    #[test]
    fn every_clients_list_bars_a_tool() {
        for entry in [
            "{ disabledTools: ['erase'] }",
            "{ disabled_tools: ['Erase'] }",
            "{ excludeTools: ['erase(path)'] }",
            "{ excludeTools: ['erase'], excludeTools: [] }",
            "{ includeTools: ['read', 'erase'], excludeTools: ['erase'] }",
            "{ enabled_tools: ['read', 'ERASE'] }",
            "{ tools: ['read'] }",
            "{ tools: { erase: false } }",
            "{ tools: { erase: { enabled: false } } }",
        ] {
            assert_eq!(verdicts(entry), [Verdict::Offer, Verdict::Bar], "{entry}");
        }
        assert_eq!(verdicts("{ tools: ['*'] }"), [Verdict::Offer; 2]);
        assert_eq!(verdicts("{ tools: [] }"), [Verdict::Bar; 2]);
    }

    #[test]
    fn a_tools_approval_mode_beats_the_servers() {
        let entry = "{ default_tools_approval_mode: 'prompt', tools: { read: { approval_mode: 'approve' } } }";
        assert_eq!(verdicts(entry), [Verdict::Offer, Verdict::Ask]);
        assert_eq!(
            verdicts("{ tools: { erase: { approval_mode: 'writes' } } }"),
            [Verdict::Offer, Verdict::AskIfWrite]
        );
    }

    #[test]
    fn a_restriction_that_cannot_be_honoured_is_refused_by_its_key() {
        for (entry, key) in [
            ("{ disabled: 'maybe' }", "disabled"),
            ("{ disbaled: true }", "disbaled"),
            ("{ disabledTools: 'erase' }", "disabledTools"),
            ("{ tools: 'read' }", "tools"),
            ("{ tools: { erase: 'deny' } }", "tools.erase"),
            ("{ tools: { erase: { approval_mode: 'promt' } } }", "approval_mode"),
            ("{ tools: { erase: { blocked: true } } }", "tools.erase.blocked"),
            ("{ sandboxEnabled: true }", "sandboxEnabled"),
            ("{ allowedTools: [] }", "allowedTools"),
            ("{ visibleTools: ['erase'] }", "visibleTools"),
            ("{ toolConfig: { erase: false } }", "toolConfig"),
            ("{ mode: 'read-only' }", "mode"),
            ("{ writable: false }", "writable"),
            ("{ options: { safety: [{ READ_ONLY: true }] } }", "options.safety.READ_ONLY"),
        ] {
            let reason = EntryRules::of(&json(entry)).unwrap_err();
            assert!(reason.starts_with(&quote(key)), "{reason}");
        }
    }

    #[test]
    fn other_keys_cost_at_most_a_warning() {
        let entry =
            "{ env: { READ_ONLY: 'true' }, sandboxEnabled: false, description: 'x', colour: 'red', alwaysAllow: true }";
        assert!(EntryRules::of(&json("{ networkAccess: true, settings: { enable_logging: false } }")).is_ok());
        let warnings = EntryRules::of(&json(entry)).unwrap().warnings;
        assert_eq!(
            warnings,
            [r#""colour" is ignored"#, r#""alwaysAllow" is ignored, because it is not a list of names"#]
        );
    }
}

//! Whether a key that we do not know reads like a restriction.
//!
//! A key is judged by the stems in it, and then with its value: `"blockedTools": ["a"]`, `"readOnly": true` and
//! `"allowWrite": false` restrict, but `"readOnly": false` does not. Outside an entry its subject counts too.
//! `blockedTools` is "block" + "ed" + "tool" + "s", so it can only be about tools; `files.exclude` has another subject.

use super::document::{Node, is_comment, normalised};

/// Parts of keys that restrict when they are on, or list something.
const FORBIDDING: [&str; 21] = [
    "approval",
    "banned",
    "blacklist",
    "block",
    "confirm",
    "consent",
    "denied",
    "deny",
    "disabl",
    "disallow",
    "dryrun",
    "exclu",
    "forbid",
    "hidden",
    "inactive",
    "isolat",
    "prohibit",
    "readonly",
    "restrict",
    "safemode",
    "sandbox",
];
/// Parts of keys that restrict when they are off, or list the only things that are allowed.
const GRANTING: [&str; 8] = ["allow", "approve", "enable", "include", "permit", "whitelist", "writable", "writeable"];
/// Parts of keys whose every value is a rule.
const RULING: [&str; 5] = ["access", "filter", "permission", "policies", "policy"];
/// Parts of keys that only look like the above.
const HARMLESS: [&str; 6] = ["accesskey", "accesstoken", "alwaysallow", "autoapprove", "blockchain", "shallow"];
/// Subjects on which a switch takes nothing away from a tool.
const OTHER_SUBJECTS: [&str; 3] = ["debug", "logging", "telemetry"];
/// Values that restrict, under whatever key.
const RESTRICTING_VALUES: [&str; 6] = ["block", "blocked", "denied", "deny", "disabled", "readonly"];
/// Keys whose misspellings must not pass.
const OFTEN_TYPED: [&str; 7] =
    ["disabled", "enabled", "disabledtools", "enabledtools", "excludetools", "includetools", "permissions"];

/// Words that give a key no other subject than servers and tools.
const GENERAL_WORDS: [&str; 24] = [
    "admin",
    "all",
    "always",
    "ask",
    "call",
    "context",
    "default",
    "for",
    "global",
    "list",
    "managed",
    "mcp",
    "mode",
    "name",
    "only",
    "pattern",
    "policypath",
    "require",
    "rule",
    "security",
    "server",
    "setting",
    "tool",
    "write",
];
/// What makes whole words of the parts above.
const ENDINGS: [&str; 10] = ["ation", "d", "de", "den", "e", "ed", "ion", "s", "sion", "ted"];

/// How a key's value is to be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Sense {
    Forbidding,
    Granting,
    Ruling,
}

pub(super) fn sense_of(key: &str) -> Option<Sense> {
    if is_comment(key) || OTHER_SUBJECTS.iter().any(|subject| normalised(key).contains(subject)) {
        return None;
    }
    let mut key = normalised(key);
    for harmless in HARMLESS {
        key = key.replace(harmless, " ");
    }
    let has_any = |parts: &[&str]| parts.iter().any(|part| key.contains(part));
    if has_any(&FORBIDDING) || key.starts_with("ask") {
        Some(Sense::Forbidding)
    } else if has_any(&RULING) {
        Some(Sense::Ruling)
    } else if has_any(&GRANTING) {
        Some(Sense::Granting)
    } else {
        OFTEN_TYPED.iter().any(|known| is_misspelling(&key, known)).then_some(Sense::Ruling)
    }
}

fn is_misspelling(key: &str, known: &str) -> bool {
    let slips = if known.len() > 8 { 2 } else { 1 };
    key.len().abs_diff(known.len()) <= slips && strsim::damerau_levenshtein(key, known) <= slips
}

/// Whether a key with this value may take something away. `"readOnly": false` and `"blocked": []` do not.
pub(super) fn restricts(key: &str, value: &Node) -> bool {
    match sense_of(key) {
        Some(Sense::Forbidding) => {
            let is_off = value.as_flag() == Some(false) || matches!(value.as_text(), Some("never" | "off"));
            !is_off && !value.is_empty()
        }
        Some(Sense::Granting) => value.as_flag() != Some(true) && value.as_names() != Some(vec!["*"]),
        Some(Sense::Ruling) if normalised(key).ends_with("access") && value.as_flag() == Some(true) => false,
        Some(Sense::Ruling) => !(value.is_table() && value.is_empty()),
        None => false,
    }
}

/// Whether a value is a word such as `"read-only"`.
pub(super) fn is_restricting_word(value: &Node) -> bool {
    value.as_text().is_some_and(|word| RESTRICTING_VALUES.contains(&normalised(word).as_str()))
}

/// Whether a key has no subject but servers and tools. `blockedTools` and `readOnly` have none; `files.exclude` has.
pub(super) fn is_general(key: &str) -> bool {
    let key = normalised(key);
    if OFTEN_TYPED.iter().any(|known| is_misspelling(&key, known)) {
        return true;
    }
    let words = || FORBIDDING.iter().chain(&GRANTING).chain(&RULING).chain(&GENERAL_WORDS).chain(&ENDINGS);
    // Whether the words can spell the start of the key, for each length of that start.
    let mut is_spelt = vec![false; key.len() + 1];
    is_spelt[0] = true;
    for (start, _) in key.char_indices() {
        if is_spelt[start] {
            for word in words().filter(|word| key[start..].starts_with(**word)) {
                is_spelt[start + word.len()] = true;
            }
        }
    }
    is_spelt[key.len()]
}

/// Whether a key speaks of MCP, servers or tools, whatever else it speaks of. One tool by name is a client's own.
pub(super) fn mentions_servers(key: &str) -> bool {
    let key = normalised(key).replace("languageserver", "");
    ["mcp", "server", "tools", "toolcall", "toolname"].iter().any(|subject| key.contains(subject))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mcp::config::document::json;

    #[test]
    fn a_restriction_is_seen_in_any_style() {
        for key in ["blockedTools", "BLOCKED_TOOLS", "tool-denylist", "readonly", "requireApproval", "exludeTools"] {
            assert!(restricts(key, &json(r#"["erase"]"#)), "{key}");
            assert!(is_general(key), "{key}");
        }
        for key in ["description", "blockchain", "accessToken", "autoApprovedTools", "task", "// disabled for now"] {
            assert!(!restricts(key, &json(r#"["erase"]"#)), "{key}");
        }
    }

    #[test]
    fn a_value_that_takes_nothing_away_is_no_restriction() {
        for (key, value) in [("readOnly", "false"), ("blocked", "[]"), ("allowWrites", "true"), ("permissions", "{}")] {
            assert!(!restricts(key, &json(value)), "{key}");
        }
        for (key, value) in
            [("readOnly", "'yes'"), ("allowed", "[]"), ("allowWrites", "false"), ("permission", "false")]
        {
            assert!(restricts(key, &json(value)), "{key}");
        }
    }

    #[test]
    fn a_key_with_another_subject_is_not_general() {
        for key in ["files.exclude", "disabled_providers", "disableAllHooks", "security.workspace.trust.enabled"] {
            assert!(!is_general(key), "{key}");
        }
        for key in ["excludedServers", "forbiddenTools", "security.permitted_tools", "toolExclusions", "mcp.disable"] {
            assert!(is_general(key), "{key}");
        }
    }
}

//! Zed's `agent.tool_permissions`, and the tools of its default profile.

use super::document::{Member, Node, normalised};
use super::restriction::{Findings, NOT_A_FLAG, NOT_A_TABLE, NOT_SUPPORTED};
use crate::mcp::tool_rules::{Naming, RuleList, Verdict};
use crate::text::quote;

const PERMISSIONS: &str = "agent.tool_permissions";
const NOT_A_MODE: &str = "is not allow, confirm or deny";
/// The profile that Zed starts in. Of its built-in profiles, only this one offers every server's tools.
const USUAL_PROFILE: &str = "write";

pub(super) fn read(document: &Node, findings: &mut Findings) {
    // The section was once called `assistant`.
    for agent in document.all("agent").chain(document.all("assistant")) {
        for permissions in agent.all("tool_permissions") {
            read_permissions(permissions, findings);
        }
        read_profiles(agent, findings);
    }
}

fn read_permissions(permissions: &Node, findings: &mut Findings) {
    if !permissions.is_table() {
        return findings.refuse_all(PERMISSIONS, NOT_A_TABLE);
    }
    let mut default = Verdict::Offer;
    for Member { key, value } in permissions.members() {
        let path = format!("{PERMISSIONS}.{key}");
        match normalised(key).as_str() {
            "default" | "defaultmode" => match verdict_of(value) {
                Some(verdict) => default = default.max(verdict),
                None => findings.refuse_all(&path, NOT_A_MODE),
            },
            "tools" if value.is_table() => {}
            _ => findings.refuse_all(&path, NOT_SUPPORTED),
        }
    }
    let mut list = RuleList::new(PERMISSIONS, Naming::Joined, default);
    for Member { key: tool, value } in permissions.all("tools").flat_map(Node::members) {
        // The others are Zed's own tools, such as `fetch`.
        if !normalised(tool).starts_with("mcp") && !tool.contains(':') {
            continue;
        }
        match tool_verdict(value, default) {
            Some(verdict) => list.push(tool, verdict),
            None => findings.refuse_matching(tool, &format!("{PERMISSIONS}.tools.{tool}"), NOT_A_MODE),
        }
    }
    for pattern in list.restricting_patterns() {
        findings.expect_server(PERMISSIONS, pattern);
    }
    findings.add_list(list);
}

/// `None` if the tool's settings cannot be read.
fn tool_verdict(settings: &Node, default: Verdict) -> Option<Verdict> {
    if !settings.is_table() {
        return verdict_of(settings);
    }
    let (mut own, mut least) = (None, Verdict::Offer);
    for Member { key, value } in settings.members().filter(|member| !member.value.is_empty()) {
        match normalised(key).as_str() {
            "default" | "defaultmode" => own = own.max(Some(verdict_of(value)?)),
            // These hold patterns for some calls. They are applied to all, which is the safe side.
            "alwaysdeny" => least = Verdict::Bar,
            "alwaysconfirm" => least = least.max(Verdict::Ask),
            "alwaysallow" => {}
            _ => return None,
        }
    }
    Some(own.unwrap_or(default).max(least))
}

fn verdict_of(mode: &Node) -> Option<Verdict> {
    match normalised(mode.as_text()?).as_str() {
        "allow" => Some(Verdict::Offer),
        "confirm" => Some(Verdict::Ask),
        "deny" => Some(Verdict::Bar),
        _ => None,
    }
}

fn read_profiles(agent: &Node, findings: &mut Findings) {
    let default = agent.get("default_profile").and_then(Node::as_text).unwrap_or(USUAL_PROFILE);
    let mut in_force = &Node::Null;
    for Member { key: name, value: profile } in agent.all("profiles").flat_map(Node::members) {
        let mut tools =
            profile.all("context_servers").flat_map(Node::members).flat_map(|server| tools_of(&server.value));
        if name == default {
            in_force = profile;
        } else if tools.any(|tool| tool.value.as_flag() != Some(true)) {
            let key = quote(&format!("agent.profiles.{name}"));
            findings.warnings.push(format!("{key} is not the default profile, so its rules do not apply"));
        }
    }
    read_profile(default, in_force, findings);
}

fn read_profile(name: &str, profile: &Node, findings: &mut Findings) {
    let key = if profile.is_table() { format!("agent.profiles.{name}") } else { "agent.default_profile".to_owned() };
    let offers_all = profile.get("enable_all_context_servers").map_or(Some(name == USUAL_PROFILE), Node::as_flag);
    let Some(offers_all) = offers_all else {
        return findings.refuse_all(&format!("{key}.enable_all_context_servers"), NOT_A_FLAG);
    };
    let mut list = RuleList::new(&key, Naming::Joined, if offers_all { Verdict::Offer } else { Verdict::Bar });
    for servers in profile.all("context_servers") {
        if !servers.is_table() {
            findings.refuse_all(&format!("{key}.context_servers"), NOT_A_TABLE);
        }
        for Member { key: server, value: preset } in servers.members() {
            let path = format!("{key}.context_servers.{server}");
            let has_only_tools = preset.members().all(|member| member.key == "tools" && member.value.is_table());
            if !preset.is_table() || !has_only_tools {
                findings.refuse_matching(&format!("mcp:{server}"), &path, NOT_SUPPORTED);
            }
            for Member { key: tool, value } in tools_of(preset) {
                let pattern = format!("mcp:{server}:{tool}");
                match value.as_flag() {
                    Some(true) => list.push(&pattern, Verdict::Offer),
                    Some(false) => list.push(&pattern, Verdict::Bar),
                    None => findings.refuse_matching(&pattern, &format!("{path}.tools.{tool}"), NOT_A_FLAG),
                }
            }
        }
    }
    findings.add_list(list);
}

fn tools_of(preset: &Node) -> impl Iterator<Item = &Member> {
    preset.all("tools").flat_map(Node::members)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mcp::config::document::json;
    use crate::mcp::config::restriction::Stop;
    use crate::mcp::tool_rules::Verdict::{Ask, Bar, Offer};

    fn verdicts(agent: &str) -> Result<[Verdict; 2], Stop> {
        let mut findings = Findings::default();
        read(&json(&format!("{{ agent: {{ {agent} }} }}")), &mut findings);
        findings.verdicts()
    }

    #[test]
    fn a_tools_own_permission_beats_the_default() {
        for (permissions, expected) in [
            ("tools: { 'mcp:s:erase': { default: 'deny' }, s: { default: 'deny' } }", [Offer, Bar]),
            ("default: 'confirm', tools: { 'mcp:s:read': { default: 'allow' } }", [Offer, Ask]),
            ("default: 'deny', tools: { 'mcp:s:read': { default: 'confirm' } }", [Ask, Bar]),
            ("tools: { 'mcp:s:erase': { default: 'allow', always_confirm: [{ pattern: 'x' }] } }", [Offer, Ask]),
        ] {
            assert_eq!(verdicts(&format!("tool_permissions: {{ {permissions} }}")), Ok(expected), "{permissions}");
        }
    }

    #[test]
    fn the_default_profile_chooses_the_tools() {
        let tools = |tools: &str| format!("context_servers: {{ s: {{ tools: {{ {tools} }} }} }}");
        for (agent, expected) in [
            (format!("profiles: {{ write: {{ {} }} }}", tools("erase: false")), [Offer, Bar]),
            (format!("default_profile: 'mine', profiles: {{ mine: {{ {} }} }}", tools("read: true")), [Offer, Bar]),
            (format!("profiles: {{ mine: {{ {} }} }}", tools("erase: false")), [Offer, Offer]),
            ("default_profile: 'minimal'".to_owned(), [Bar, Bar]),
        ] {
            assert_eq!(verdicts(&agent), Ok(expected), "{agent}");
        }
    }

    #[test]
    fn what_cannot_be_read_refuses_the_server() {
        for agent in [
            "tool_permissions: 'deny'",
            "tool_permissions: { default: 'never' }",
            "tool_permissions: { 'mcp:s:erase': 'deny' }",
            "tool_permissions: { tools: { 'mcp:s:erase': { defualt: 'deny' } } }",
            "profiles: { write: { context_servers: { s: false } } }",
        ] {
            assert!(matches!(verdicts(agent), Err(Stop::Refused(_))), "{agent}");
        }
    }
}

//! opencode's `tools`, `permission` and `permissions`, which make one list in which the last match wins.

use super::document::{Member, Node, normalised};
use super::restriction::{Findings, NOT_A_FLAG};
use crate::mcp::tool_rules::{Naming, RuleList, Verdict};
use crate::text::quote;

/// opencode's own tools and permissions. A server may have the same name, and is not meant.
const BUILT_IN: [&str; 22] = [
    "apply_patch",
    "bash",
    "codesearch",
    "doom_loop",
    "edit",
    "external_directory",
    "glob",
    "grep",
    "list",
    "lsp",
    "multiedit",
    "patch",
    "question",
    "read",
    "shell",
    "skill",
    "subagent",
    "task",
    "todoread",
    "todowrite",
    "webfetch",
    "websearch",
];
const NOT_AN_EFFECT: &str = "is not allow, ask or deny";
const DEPENDS_ON_ARGUMENTS: &str = "depends on a call's arguments, which Toolwright cannot enforce";

struct Rule<'a> {
    key: String,
    pattern: &'a str,
    verdict: Verdict,
}

struct Reader<'a, 'f> {
    rules: Vec<Rule<'a>>,
    findings: &'f mut Findings,
}

pub(super) fn read(document: &Node, findings: &mut Findings) {
    let mut reader = Reader { rules: Vec::new(), findings };
    reader.read_scope("", document);
    let default_agent = document.get("default_agent").and_then(Node::as_text).unwrap_or("build");
    for section in ["mode", "agent", "agents"] {
        for Member { key: name, value: agent } in document.all(section).flat_map(Node::members) {
            if name == default_agent {
                reader.read_scope(&format!("{section}.{name}."), agent);
            } else if restricts_servers(agent) {
                let key = quote(&format!("{section}.{name}"));
                reader.findings.warnings.push(format!("{key} is not the default agent, so its rules do not apply"));
            }
        }
    }
    reader.finish();
}

fn restricts_servers(agent: &Node) -> bool {
    let mut reader = Reader { rules: Vec::new(), findings: &mut Findings::default() };
    reader.read_scope("", agent);
    reader.rules.iter().any(|rule| rule.verdict != Verdict::Offer && rule.pattern.contains(['_', '*']))
}

impl<'a> Reader<'a, '_> {
    /// Reads the top level, or one agent. `permission` beats the older `tools`, whichever is written first.
    fn read_scope(&mut self, prefix: &str, scope: &'a Node) {
        for tool in scope.all("tools").flat_map(Node::members) {
            self.read_switch(&format!("{prefix}tools"), tool);
        }
        for name in ["permission", "permissions"] {
            let key = format!("{prefix}{name}");
            for value in scope.all(name) {
                match value {
                    Node::List(rules) => rules.iter().for_each(|rule| self.read_listed(&key, rule)),
                    Node::Table(_) => value.members().for_each(|member| self.read_permission(&key, member)),
                    effect => self.add(&key, "*", effect),
                }
            }
        }
    }

    fn read_switch(&mut self, key: &str, tool: &'a Member) {
        match tool.value.as_flag() {
            Some(true) => self.push(key, &tool.key, Verdict::Offer),
            Some(false) => self.push(key, &tool.key, Verdict::Bar),
            // Gemini keeps settings of every type here, so only a server that the key names is refused.
            None => self.refuse(key, &tool.key, NOT_A_FLAG),
        }
    }

    fn read_permission(&mut self, key: &str, permission: &'a Member) {
        let Member { key: pattern, value } = permission;
        if !value.is_table() {
            return self.add(key, pattern, value);
        }
        for Member { key: resource, value: effect } in value.members() {
            self.add_for_resource(key, pattern, resource, effect);
        }
    }

    /// Reads a rule of the newer form, `{ "action", "resource", "effect" }`.
    fn read_listed(&mut self, key: &str, rule: &'a Node) {
        let resource = rule.get("resource").map_or(Some("*"), Node::as_text);
        match (rule.get("action").and_then(Node::as_text), resource, rule.get("effect")) {
            (Some(pattern), Some(resource), Some(effect)) => self.add_for_resource(key, pattern, resource, effect),
            _ => self.findings.refuse_all(key, "has a rule that is not an action, a resource and an effect"),
        }
    }

    fn add_for_resource(&mut self, key: &str, pattern: &'a str, resource: &str, effect: &Node) {
        if resource == "*" {
            self.add(key, pattern, effect);
        } else if verdict_of(effect) != Some(Verdict::Offer) {
            self.refuse(key, pattern, DEPENDS_ON_ARGUMENTS);
        }
    }

    fn add(&mut self, key: &str, pattern: &'a str, effect: &Node) {
        match verdict_of(effect) {
            Some(verdict) => self.push(key, pattern, verdict),
            None => self.refuse(key, pattern, NOT_AN_EFFECT),
        }
    }

    fn push(&mut self, key: &str, pattern: &'a str, verdict: Verdict) {
        if !BUILT_IN.contains(&pattern) {
            self.rules.push(Rule { key: key.to_owned(), pattern, verdict });
        }
    }

    fn refuse(&mut self, key: &str, pattern: &str, fault: &str) {
        // Claude Code's three lists share the key `permissions`, and are read with its other settings.
        if !BUILT_IN.contains(&pattern) && !["allow", "ask", "deny"].contains(&pattern) {
            self.findings.refuse_matching(pattern, &format!("{key}.{pattern}"), fault);
        }
    }

    fn finish(self) {
        let mut keys = Vec::new();
        for rule in self.rules.iter().filter(|rule| rule.verdict != Verdict::Offer) {
            keys.push(rule.key.as_str());
            if rule.pattern.contains(['_', '*']) {
                self.findings.expect_server(&rule.key, rule.pattern);
            }
        }
        keys.dedup();
        let mut list = RuleList::new(&keys.join(", "), Naming::Joined, Verdict::Offer);
        for rule in &self.rules {
            list.push(rule.pattern, rule.verdict);
        }
        self.findings.add_list(list);
    }
}

fn verdict_of(effect: &Node) -> Option<Verdict> {
    match normalised(effect.as_text()?).as_str() {
        "allow" => Some(Verdict::Offer),
        "ask" => Some(Verdict::Ask),
        "deny" => Some(Verdict::Bar),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mcp::config::document::json;
    use crate::mcp::config::restriction::Stop;
    use crate::mcp::tool_rules::Verdict::{Ask, Bar, Offer};

    fn findings(text: &str) -> Findings {
        let mut findings = Findings::default();
        read(&json(text), &mut findings);
        findings
    }

    #[test]
    fn the_last_match_wins() {
        for (text, expected) in [
            ("{ permission: { 's_read': 'allow', '*': 'deny' } }", [Bar, Bar]),
            ("{ permission: { '*': 'deny', 's_read': 'allow' } }", [Offer, Bar]),
            ("{ permission: { 's_r*': 'ask' }, tools: { 's*': false } }", [Ask, Bar]),
            ("{ permission: 'ask' }", [Ask, Ask]),
            ("{ permission: { s_erase: { '*': 'Deny' } } }", [Offer, Bar]),
            ("{ tools: { s_erase: 'false' } }", [Offer, Bar]),
            ("{ permissions: [{ action: 's_erase', resource: '*', effect: 'ask' }] }", [Offer, Ask]),
            ("{ tools: { 's_*': false }, agent: { build: { tools: { s_read: true } } } }", [Offer, Bar]),
            ("{ default_agent: 'plan', agent: { plan: { permission: { s_erase: 'deny' } } } }", [Offer, Bar]),
            ("{ tools: { read: false, erase: false }, permission: { bash: { 'rm *': 'deny' } } }", [Offer, Offer]),
        ] {
            assert_eq!(findings(text).verdicts(), Ok(expected), "{text}");
        }
    }

    #[test]
    fn a_rule_that_cannot_be_read_refuses_the_servers_that_it_may_mean() {
        for text in [
            "{ permission: { s_erase: 'never' } }",
            "{ permission: { s_erase: { '/etc/*': 'deny' } } }",
            "{ permission: false }",
            "{ permission: ['s_erase'] }",
            "{ tools: { s: ['erase'] } }",
        ] {
            assert!(matches!(findings(text).verdicts(), Err(Stop::Refused(_))), "{text}");
        }
        assert_eq!(findings("{ permission: { other_erase: 'never' } }").verdicts(), Ok([Offer, Offer]));
    }

    #[test]
    fn another_agents_rules_get_a_warning() {
        let findings =
            findings("{ agent: { review: { tools: { s_erase: false } }, plan: { tools: { bash: false } } } }");
        assert_eq!(findings.verdicts(), Ok([Offer, Offer]));
        assert_eq!(findings.warnings, [r#""agent.review" is not the default agent, so its rules do not apply"#]);
    }
}

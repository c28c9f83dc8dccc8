//! The restrictions among a file's settings: those of Claude Code, Gemini and VS Code, and those that we do not know.
//!
//! Every client's keys are read in every file, because people copy their settings to a file of another name.

use super::document::{Node, is_comment, normalised};
use super::provenance::Client;
use super::restriction::{
    Findings, MAX_PATH_BYTES, NOT_A_FLAG, NOT_A_TABLE, NOT_NAMES, NOT_SUPPORTED, Restriction, without_arguments,
};
use super::sections::{Setting, has_address, is_section_key};
use super::unknown_keys::{Sense, is_general, is_restricting_word, mentions_servers, restricts, sense_of};
use super::{opencode, zed};
use crate::mcp::tool_rules::{Naming, RuleList, Verdict};
use crate::text::{clip, quote};

/// Keys that read like restrictions on servers and are not: they spare a question, or bind the client's own tools.
const HARMLESS: [&str; 8] = [
    "allowallclaudeaimcps",
    "enableallprojectmcpservers",
    "enabledmcpjsonservers",
    "mcpautoallowinheadless",
    "permissionsallow",
    "securitydisablealwaysallow",
    "toolsallowed",
    "toolscore",
];
/// The same, for keys that would be restrictions in another client's file.
const HARMLESS_IN_CODEX: [&str; 6] =
    ["approvalmode", "approvalpolicy", "askforapproval", "defaultpermissions", "sandboxmode", "sandboxpermissions"];

pub(super) fn read(document: &Node, settings: &[Setting<'_>], client: Client) -> Findings {
    let mut reader = Reader { client, findings: Findings::default() };
    for Setting { key, value } in settings {
        // `own_rules` reads these.
        if !normalised(key).starts_with("toolwright") {
            reader.read(key, value);
        }
    }
    // Codex has `tools` and `permissions` too, for its own tools alone.
    if client != Client::Codex {
        opencode::read(document, &mut reader.findings);
    }
    zed::read(document, &mut reader.findings);
    reader.findings
}

struct Reader {
    client: Client,
    findings: Findings,
}

impl Reader {
    fn read(&mut self, key: &str, value: &Node) {
        // Keys are matched without case and punctuation: `chat.tools.eligibleForAutoApproval` stands below as one word.
        let normal_key = normalised(key);
        // VS Code's settings for MCP stand under `chat`.
        let normal_key = normal_key.strip_prefix("chat").filter(|rest| rest.starts_with("mcp")).unwrap_or(&normal_key);
        match normal_key {
            _ if is_comment(key) || self.is_harmless(normal_key, value) => {}
            _ if are_parked_servers(key, value) => {
                value.members().for_each(|server| self.findings.bar_server(key, &server.key));
            }
            "mcpexcluded"
            | "disabledservers"
            | "excludemcpservers"
            | "deniedmcpservers"
            | "disabledmcpservers"
            | "disabledmcpjsonservers" => self.bar_servers(key, value),
            "mcpallowed" | "allowmcpservers" | "allowedmcpservers" => self.bar_other_servers(key, value),
            "mcp" if value.as_flag() == Some(false) => self.bar_all_servers(key),
            "mcpenabled" | "adminmcpenabled" => match value.as_flag() {
                Some(true) => {}
                Some(false) => self.bar_all_servers(key),
                None => self.findings.refuse_all(key, NOT_A_FLAG),
            },
            "mcpaccess" => match value.as_text() {
                Some("all") => {}
                Some("none") => self.bar_all_servers(key),
                _ => self.findings.refuse_all(key, NOT_SUPPORTED),
            },
            "permissionsdeny" | "disallowedtools" => self.add_rules(key, value, Naming::Joined, Verdict::Bar),
            "permissionsask" => self.add_rules(key, value, Naming::Joined, Verdict::Ask),
            "toolsexclude" | "excludetools" | "disabledtools" => self.add_rules(key, value, Naming::Own, Verdict::Bar),
            "toolsconfirmationrequired" => self.add_rules(key, value, Naming::Own, Verdict::Ask),
            "chattoolseligibleforautoapproval" => self.ask_about_ineligible(key, value),
            "permissionsdefaultmode" | "generaldefaultapprovalmode" | "toolsapprovalmode" | "approvalmode" => {
                self.read_mode(key, value)
            }
            "hookspretooluse" | "hooksbeforetool" => self.read_hooks(key, value),
            "tools" if !value.is_table() => {
                let is_all = value.items().iter().any(|item| item.as_text() == Some("*"));
                // One file may serve for `--tools` too.
                let is_definitions = !value.is_empty() && value.items().iter().all(Node::is_table);
                if !is_all && !is_definitions {
                    self.findings.refuse_all(key, NOT_SUPPORTED);
                }
            }
            "mode" if is_restricting_word(value) => self.findings.refuse_all(key, NOT_SUPPORTED),
            // The modules for opencode and Zed read these.
            "permission" | "agent" | "agents" | "assistant" | "mode" => {}
            "permissions" => self.read_members(key, value),
            _ => self.read_unknown(key, normal_key, value),
        }
    }

    fn is_harmless(&self, normal_key: &str, value: &Node) -> bool {
        match normal_key {
            // As a table, it confines Claude Code's shell, or those of VS Code's servers that have `sandboxEnabled`.
            "sandbox" => value.is_table() || self.client == Client::Codex,
            "policypaths" | "adminpolicypaths" => value.is_empty(),
            "allowedtools" => matches!(self.client, Client::ClaudeCode | Client::Gemini | Client::Kiro),
            // Claude Code keeps its own state beside its settings.
            _ if normal_key.starts_with("cached") || normal_key.starts_with("has") => true,
            _ => {
                HARMLESS.contains(&normal_key)
                    || (self.client == Client::Codex && HARMLESS_IN_CODEX.contains(&normal_key))
            }
        }
    }

    fn bar_servers(&mut self, key: &str, value: &Node) {
        let Some(names) = server_names(value) else { return self.findings.refuse_all(key, NOT_NAMES) };
        for name in names {
            self.findings.bar_server(key, name);
            // Claude Code lists its plugins' servers and its connectors too, which no file holds.
            if !name.starts_with("plugin:") && !name.starts_with("claude.ai") {
                self.findings.expect_server(key, name);
            }
        }
    }

    fn bar_other_servers(&mut self, key: &str, value: &Node) {
        match server_names(value) {
            None => self.findings.refuse_all(key, NOT_NAMES),
            Some(names) if names.is_empty() => {
                self.findings.refuse_all(key, "is empty, which means every server to Gemini and none to Claude Code")
            }
            Some(names) => {
                let names = names.into_iter().map(String::from).collect();
                self.findings.restrictions.push(Restriction::OnlyServers { key: key.to_owned(), names });
            }
        }
    }

    fn bar_all_servers(&mut self, key: &str) {
        self.findings.restrictions.push(Restriction::OnlyServers { key: key.to_owned(), names: Vec::new() });
    }

    fn add_rules(&mut self, key: &str, value: &Node, naming: Naming, verdict: Verdict) {
        let Some(rules) = value.as_names() else { return self.findings.refuse_all(key, NOT_NAMES) };
        let mut list = RuleList::new(key, naming, Verdict::Offer);
        for rule in rules {
            let pattern = pattern_of(rule);
            if is_marked(&pattern) {
                self.findings.expect_server(key, &pattern);
            }
            list.push(&pattern, verdict);
        }
        self.findings.add_list(list);
    }

    /// VS Code always asks about a tool that is set to `false` here.
    fn ask_about_ineligible(&mut self, key: &str, value: &Node) {
        if !value.is_table() {
            return self.findings.refuse_all(key, NOT_A_TABLE);
        }
        let mut list = RuleList::new(key, Naming::Own, Verdict::Offer);
        for tool in value.members().filter(|tool| tool.value.as_flag() != Some(true)) {
            list.push(&tool.key, Verdict::Ask);
        }
        self.findings.add_list(list);
    }

    fn read_mode(&mut self, key: &str, value: &Node) {
        match value.as_text().map(normalised).as_deref() {
            Some("default" | "manual" | "acceptedits" | "autoedit" | "auto" | "bypasspermissions" | "yolo") => {}
            // In this mode a client changes nothing until its user agrees.
            Some("plan") => self.findings.add_list(RuleList::new(key, Naming::Joined, Verdict::AskIfWrite)),
            _ => self.findings.refuse_all(key, NOT_SUPPORTED),
        }
    }

    /// A hook is a program that may refuse a call. One whose matcher names MCP tools is taken to do so.
    fn read_hooks(&mut self, key: &str, hooks: &Node) {
        for hook in hooks.items() {
            let matcher = hook.get("matcher").and_then(Node::as_text).unwrap_or_default();
            if matches!(matcher, "" | "*" | ".*") {
                self.findings.warnings.push(format!("the hooks under {} are not run", quote(key)));
            }
            for choice in matcher.split('|').map(|choice| choice.trim_start_matches(['^', '(', '?', ':'])) {
                if choice.starts_with("mcp") || choice.contains("__") {
                    // The rest is a regular expression, so only its literal start is known.
                    let start = choice.split(['.', '(', '[', '\\', '*', '?', '+']).next().unwrap_or_default();
                    self.findings.refuse_matching(&format!("{start}*"), key, "has a hook, which Toolwright cannot run");
                }
            }
        }
    }

    fn read_unknown(&mut self, key: &str, normal_key: &str, value: &Node) {
        let (parent, last_key) = key.rsplit_once('.').unwrap_or(("", key));
        if !restricts(last_key, value) {
            return self.read_members(key, value);
        }
        // Further down, a key that speaks of tools is more likely to be about an extension's or a plugin's own.
        let is_about_servers = is_section_key(parent) || (parent.is_empty() && mentions_servers(key));
        if is_about_servers || is_general(normal_key) {
            return self.findings.refuse_all(key, NOT_SUPPORTED);
        }
        // Such as `profiles.safe.mcp_servers.git.disabled_tools`.
        let mut from_section = parent.split('.').skip_while(|step| normalised(step) != "mcpservers");
        if let Some(server) = from_section.nth(1) {
            self.findings.refuse_matching(server, key, NOT_SUPPORTED);
        }
        if sense_of(last_key) != Some(Sense::Granting) {
            for name in tools_named_under(last_key, value) {
                self.findings.refuse_matching(name, key, NOT_SUPPORTED);
            }
        }
        self.read_members(key, value);
    }

    fn read_members(&mut self, key: &str, value: &Node) {
        for member in value.members().filter(|member| !is_comment(&member.key)) {
            self.read(&format!("{}.{}", clip(key, MAX_PATH_BYTES), member.key), &member.value);
        }
    }
}

/// The names under an unknown restriction that may be those of a server's tools.
fn tools_named_under<'a>(key: &str, value: &'a Node) -> Vec<&'a str> {
    // Files and variables are "excluded" all over a client's settings, and their names have underscores too.
    let may_be_joined = |name: &str| !normalised(key).contains("exclu") && name.contains('_') && !name.starts_with('*');
    let listed = value.items().iter().filter_map(Node::as_text).filter(|name| is_marked(name) || may_be_joined(name));
    let keys = value.members().map(|member| member.key.as_str()).filter(|name| is_marked(name));
    listed.chain(keys).collect()
}

/// Programs that manage a client's file switch a server off by moving its whole entry under such a key.
fn are_parked_servers(key: &str, value: &Node) -> bool {
    let holds_entries = value.is_table() && value.members().all(|member| has_address(&member.value));
    holds_entries && normalised(key).contains("disabled") && !key.contains('.')
}

/// Claude Code writes each as `{ "serverName": … }`. It can also name a server by its command or URL, which we cannot.
fn server_names(value: &Node) -> Option<Vec<&str>> {
    let Node::List(items) = value else { return None };
    items.iter().map(|item| item.get("serverName").unwrap_or(item).as_text()).collect()
}

/// The pattern in a rule such as `mcp__git__push`, `Bash(rm:*)` or `Mcp(git:push)`.
fn pattern_of(rule: &str) -> String {
    let tool = without_arguments(rule);
    match rule[tool.len()..].trim_matches(['(', ')']) {
        "" if tool.eq_ignore_ascii_case("mcp") => "mcp_*".to_owned(),
        inside if tool.eq_ignore_ascii_case("mcp") => format!("mcp:{inside}"),
        _ => tool.to_owned(),
    }
}

/// Whether a name says that it is an MCP tool's.
fn is_marked(name: &str) -> bool {
    let name = name.to_lowercase();
    name.starts_with("mcp_") || name.starts_with("mcp:")
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::mcp::config::document::json;
    use crate::mcp::config::restriction::Stop;
    use crate::mcp::config::sections::Sections;
    use crate::mcp::tool_rules::Verdict::{Ask, AskIfWrite, Bar, Offer};

    fn findings(settings: &str, client: Client) -> Findings {
        let document = json(&format!("{{ mcpServers: {{}}, {settings} }}"));
        read(&document, &Sections::of(&document, Path::new("/nowhere")).settings, client)
    }

    fn verdicts(settings: &str) -> Result<[Verdict; 2], Stop> {
        findings(settings, Client::Other).verdicts()
    }

    #[test]
    fn a_server_is_barred_by_name_or_by_omission() {
        for (settings, key) in [
            ("mcp: { excluded: ['S'] }", "mcp.excluded"),
            ("mcp: { allowed: ['S'] }", "mcp.allowed"),
            ("disabledMcpjsonServers: ['s']", "disabledMcpjsonServers"),
            ("deniedMcpServers: [{ serverName: 's' }]", "deniedMcpServers"),
            ("_disabledServers: { s: { command: 'x' } }", "_disabledServers"),
            ("'chat.mcp.access': 'none'", "chat.mcp.access"),
            ("admin: { mcp: { enabled: false } }", "admin.mcp.enabled"),
        ] {
            assert_eq!(verdicts(settings), Err(Stop::Barred(key.into())));
        }
        assert_eq!(verdicts("mcp: { allowed: ['s'], excluded: ['t'] }"), Ok([Offer, Offer]));
    }

    #[test]
    fn tools_are_barred_or_asked_about() {
        for (settings, expected) in [
            ("permissions: { deny: ['mcp__s__erase', 'Read(./.env)'], allow: ['mcp__s'] }", [Offer, Bar]),
            ("permissions: { ask: ['mcp__s'], deny: ['mcp__*__erase'] }", [Ask, Bar]),
            ("permissions: { deny: ['Mcp(s:erase)'] }, permissions: { deny: [] }", [Offer, Bar]),
            ("permissions: { deny: ['mcp__*'] }", [Bar, Bar]),
            ("permissions: { defaultMode: 'plan' }", [AskIfWrite, AskIfWrite]),
            ("excludeTools: ['erase', 'run_shell_command(rm)']", [Offer, Bar]),
            ("tools: { exclude: ['s__erase'], confirmationRequired: ['mcp_s_read'] }", [Ask, Bar]),
            ("'chat.tools.eligibleForAutoApproval': { 's/erase': false, 's/read': true }", [Offer, Ask]),
        ] {
            assert_eq!(verdicts(settings), Ok(expected), "{settings}");
        }
    }

    #[test]
    fn a_restriction_that_cannot_be_honoured_is_refused_by_its_key() {
        for (settings, key) in [
            ("mcp: { excluded: 's' }", "mcp.excluded"),
            ("mcp: { allowed: [] }", "mcp.allowed"),
            ("mcp: { blockedVendors: ['s'] }", "mcp.blockedVendors"),
            ("deniedMcpServers: [{ serverUrl: 'https://*' }]", "deniedMcpServers"),
            ("permissions: { deny: 'mcp__s' }", "permissions.deny"),
            ("permissions: { denied: ['s_erase'] }", "permissions.denied"),
            ("permissions: { defaultMode: 'dontAsk' }", "permissions.defaultMode"),
            ("tools: { sandbox: 'docker' }", "tools.sandbox"),
            ("tools: ['@s/read']", "tools"),
            ("allowedTools: ['s_read']", "allowedTools"),
            ("mode: 'read-only'", "mode"),
            ("READ_ONLY: true", "READ_ONLY"),
            ("disableDangerousTools: true", "disableDangerousTools"),
            ("security: { 'blocked-servers': ['s'] }", "security.blocked-servers"),
            ("guard: { deny: ['mcp__s__erase'] }", "guard.deny"),
            ("'amp.tools.disable': ['s_erase']", "amp.tools.disable"),
            ("hiddenTools: ['erase']", "hiddenTools"),
            ("profiles: { a: { mcp_servers: { s: { enabled: false } } } }", "profiles.a.mcp_servers.s.enabled"),
            ("hooks: { PreToolUse: [{ matcher: '.*__erase' }] }", "hooks.PreToolUse"),
            ("hooks: { PreToolUse: [{ matcher: '(?:mcp.*)' }] }", "hooks.PreToolUse"),
            ("hooks: { PreToolUse: [{ matcher: 'Bash|mcp__s__.*' }] }", "hooks.PreToolUse"),
        ] {
            let outcome = verdicts(settings);
            assert!(matches!(&outcome, Err(Stop::Refused(why)) if why.starts_with(&quote(key))), "{key}: {outcome:?}");
        }
    }

    #[test]
    fn settings_about_other_things_bind_no_server() {
        let vs_code =
            "'files.exclude': { s: true }, 'chat.mcp.discovery.enabled': false, 'chat.tools.autoApprove': false,
            'security.workspace.trust.enabled': false, 'chat.mcp.access': 'all', 'someone.enableMcpServer': false,
            sandbox: { network: { allowedDomains: ['example.com'] } }";
        let claude =
            "cachedStatsigGates: { mcp_disabled: true }, bypassPermissionsModeAccepted: true, allowedTools: [],
            enableAllProjectMcpServers: false, enabledMcpjsonServers: [], includeCoAuthoredBy: false,
            permissions: { allow: ['Bash'], deny: ['Read'], defaultMode: 'acceptEdits', additionalDirectories: ['..'],
            disableBypassPermissionsMode: 'disable' }, hooks: { PreToolUse: [{ matcher: 'Bash' }] }";
        let gemini =
            "security: { auth: { selectedType: 'x' }, folderTrust: { enabled: false }, disableYoloMode: true },
            tools: { sandbox: false, allowed: ['x'], core: ['x'], useRipgrep: false, shell: { showColor: true } },
            policyPaths: [], advanced: { excludedEnvVars: ['S_KEY'] }, context: { includeDirectories: [], fileFiltering: { a: true } }";
        let codex = "approval_policy: 'untrusted', approval_mode: 'full-auto', sandbox: 'read-only',
            sandbox_mode: 'read-only', tools: { s_read: false },
            include_plan_tool: false, permissions: { work: { network: { denied_domains: ['example.com'] } } },
            shell_environment_policy: { exclude: ['S_*'] }, sandbox_workspace_write: { network_access: false }";
        let zed =
            "enable_language_server: false, disable_ai: false, file_scan_exclusions: ['s'], toolbar: { a: false },
            agent: { always_allow_tool_actions: false }, disabled_providers: ['s']";
        for (settings, client) in [
            (vs_code, Client::VsCode),
            (claude, Client::ClaudeCode),
            (gemini, Client::Gemini),
            (codex, Client::Codex),
            (zed, Client::Zed),
        ] {
            let findings = findings(settings, client);
            assert_eq!(findings.verdicts(), Ok([Offer, Offer]), "{client:?}");
            assert!(findings.warnings.is_empty() && findings.unmatched(&["s"]).is_empty(), "{findings:?}");
        }
    }

    #[test]
    fn a_name_that_fits_no_server_gets_a_warning() {
        let settings = "mcp: { excluded: ['bnak'] }, permissions: { deny: ['mcp__bnak__pay', 'mcp__bank__pay'] }";
        assert_eq!(
            findings(settings, Client::Other).unmatched(&["bank"]),
            [
                r#""bnak" under "mcp.excluded" matches no server"#,
                r#""mcp__bnak__pay" under "permissions.deny" matches no server"#
            ]
        );
    }
}

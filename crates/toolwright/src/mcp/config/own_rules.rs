//! The rules under the key `toolwright`. A mistake in them is an error, since they may be about any tool.

use serde_json::{Map, Value};

use super::condition::Condition;
use super::document::{Member, Node, is_comment, normalised};
use super::sections::{Sections, has_address};
use crate::text::quote;

const MAX_RULES: usize = 1_000;
const WHERE_RULES_GO: &str = r#"write them at the top of the file, as "toolwright": {"rules": […]}"#;

/// What a rule does to a call. Each beats the ones before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Then {
    /// It runs without the question about writes.
    Allow,
    /// It needs approval.
    Ask,
    /// It never runs.
    Deny,
}

/// A rule as a file has it.
#[derive(Clone, Debug)]
pub struct OwnRule {
    /// A glob.
    pub tool: String,
    /// What the call's arguments must be like.
    pub when: Condition,
    /// Its verdict.
    pub then: Then,
}

pub(super) fn read(sections: &Sections<'_>) -> Result<Vec<OwnRule>, String> {
    let mut rules = Vec::new();
    for setting in &sections.settings {
        let key = normalised(&setting.key);
        if is_comment(&setting.key) || setting.value.is_empty() {
            continue;
        } else if key == "toolwright" && setting.value.is_table() {
            for Member { key, value } in setting.value.members().filter(|member| !is_comment(&member.key)) {
                if normalised(key) != "rules" {
                    return Err(format!("{} under \"toolwright\" is not known; only \"rules\" is", quote(key)));
                }
                read_list(value, &mut rules)?;
            }
        } else if key == "toolwrightrules" {
            read_list(setting.value, &mut rules)?;
        } else if key.starts_with("toolwright") || holds_rules(setting.value) {
            return Err(format!("{} seems to hold rules; {WHERE_RULES_GO}", quote(&setting.key)));
        }
    }
    for entry in &sections.entries {
        let is_misplaced = |member: &Member| holds_rules(&member.value);
        if entry.value.members().any(is_misplaced) || (!has_address(entry.value) && holds_rules(entry.value)) {
            return Err(format!("the entry {} seems to hold rules; {WHERE_RULES_GO}", quote(entry.name)));
        }
    }
    Ok(rules)
}

/// Whether it is a list of rules in our form, or has one under `rules`.
fn holds_rules(value: &Node) -> bool {
    let is_rule = |item: &Node| item.get("tool").is_some() && item.get("then").is_some();
    value.get("rules").unwrap_or(value).items().iter().any(is_rule)
}

fn read_list(list: &Node, rules: &mut Vec<OwnRule>) -> Result<(), String> {
    let Node::List(items) = list else { return Err("\"rules\" under \"toolwright\" is not a list".into()) };
    for item in items {
        if rules.len() == MAX_RULES {
            return Err(format!("there are more than {MAX_RULES} rules under \"toolwright\""));
        }
        let number = rules.len() + 1;
        rules.push(read_rule(item).map_err(|mistake| format!("rule {number} under \"toolwright\": {mistake}"))?);
    }
    Ok(())
}

fn read_rule(rule: &Node) -> Result<OwnRule, String> {
    let Value::Object(written) = rule.to_value()? else { return Err("it is not an object".into()) };
    let mut fields = Map::new();
    for (key, value) in written.into_iter().filter(|(key, _)| !is_comment(key)) {
        if !["tool", "when", "then"].contains(&key.to_lowercase().as_str()) {
            return Err(format!("{} is not known; a rule has \"tool\", \"when\" and \"then\"", quote(&key)));
        }
        if fields.insert(key.to_lowercase(), value).is_some() {
            return Err(format!("{} is written twice", quote(&key)));
        }
    }

    let text = |key: &str| fields.get(key).and_then(Value::as_str).map(str::trim).unwrap_or_default();
    if text("tool").is_empty() {
        return Err("\"tool\" must be a tool's name or a glob".into());
    }
    let then = match text("then").to_lowercase().as_str() {
        "allow" => Then::Allow,
        "ask" => Then::Ask,
        "deny" => Then::Deny,
        _ => return Err("\"then\" must be allow, ask or deny".into()),
    };
    let when = match fields.get("when") {
        None => Condition::default(),
        Some(Value::Object(schemas)) => Condition::new(schemas)?,
        Some(_) => return Err("\"when\" must be an object, with a JSON Schema for each argument".into()),
    };
    Ok(OwnRule { tool: text("tool").to_owned(), when, then })
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::mcp::config::document::json;

    fn rules_in(document: &str) -> Result<Vec<OwnRule>, String> {
        read(&Sections::of(&json(document), Path::new("/nowhere")))
    }

    #[test]
    fn rules_are_read_in_any_letter_case_and_with_comments() {
        let rules = rules_in("{ Toolwright: { '//': 'mine', Rules: [{ Tool: 'a_*', comment: 'x', then: 'Deny' }] } }");
        let [rule] = &rules.unwrap()[..] else { panic!() };
        assert_eq!((rule.tool.as_str(), rule.then), ("a_*", Then::Deny));
    }

    #[test]
    fn a_mistake_names_its_rule_and_its_key() {
        for (rule, mistake) in [
            ("{ then: 'deny' }", "\"tool\""),
            ("{ tool: 'a', then: 'block' }", "\"then\""),
            ("{ tool: 'a', then: 'allow', wehn: {} }", "wehn"),
            ("{ tool: 'a', then: 'allow', when: null }", "\"when\""),
            ("{ tool: 'a', then: 'deny', then: 'allow' }", "twice"),
            ("{ tool: 'a', then: 'allow', when: { n: { maximum: 1 }, n: {} } }", "twice"),
            ("'a'", "object"),
        ] {
            let error = rules_in(&format!("{{ toolwright: {{ rules: [{rule}] }} }}")).unwrap_err();
            assert!(error.starts_with("rule 1") && error.contains(mistake), "{rule}: {error}");
        }
    }

    #[test]
    fn rules_in_the_wrong_place_are_not_passed_over() {
        for document in [
            "{ rules: RULES }",
            "{ toolwright: RULES }",
            "{ toolwright: { rule: RULES } }",
            "{ toolright: { rules: RULES } }",
            "{ mcpServers: { toolwright: { rules: RULES } } }",
            "{ mcpServers: { bank: { command: 'x', toolwright: { rules: RULES } } } }",
        ] {
            assert!(rules_in(&document.replace("RULES", "[{ tool: '*', then: 'deny' }]")).is_err(), "{document}");
        }
    }
}

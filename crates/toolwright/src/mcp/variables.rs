//! The placeholders that clients allow in a configuration's strings.

use std::path::PathBuf;

/// Variables that name places rather than secrets.
const PUBLIC: [&str; 6] = ["HOME", "PATH", "PWD", "USER", "TMPDIR", "USERPROFILE"];

pub(super) struct Variables {
    pub(super) workspace: PathBuf,
    /// The values that were taken from the environment.
    pub(super) secrets: Vec<String>,
}

impl Variables {
    /// Fills in `${…}`, and opencode's `{env:…}`. What is filled in is not looked at again.
    pub(super) fn expand(&mut self, text: &str) -> Result<String, String> {
        let (mut expanded, mut rest) = (String::new(), text);
        while let Some(start) = ["${", "{env:", "{file:"].iter().filter_map(|opening| rest.find(opening)).min() {
            let Some((inside, after)) = up_to_closing_brace(&rest[start..].trim_start_matches('$')[1..]) else { break };
            expanded.push_str(&rest[..start]);
            expanded.push_str(&self.value(inside)?);
            rest = after;
        }
        Ok(expanded + rest)
    }

    fn value(&mut self, placeholder: &str) -> Result<String, String> {
        let (name, default) =
            placeholder.split_once(":-").map_or((placeholder, None), |(name, default)| (name, Some(default)));
        let name = match name.strip_prefix("env:").unwrap_or(name) {
            "workspaceFolder" => return Ok(self.workspace.display().to_string()),
            "userHome" if cfg!(windows) => "USERPROFILE",
            "userHome" => "HOME",
            other if other.contains(':') => {
                return Err(format!("${{{other}}} is not supported; put the value in a variable and write ${{NAME}}"));
            }
            other => other,
        };
        match (std::env::var(name).ok(), default) {
            (Some(value), default) if !value.is_empty() || default.is_none() => {
                self.secrets.extend((!PUBLIC.contains(&name)).then(|| value.clone()));
                Ok(value)
            }
            (_, Some(default)) => {
                let value = self.expand(default)?;
                if crate::secrets::names_a_secret(name) {
                    self.secrets.push(value.clone());
                }
                Ok(value)
            }
            _ => Err(format!("the variable {name} is not set")),
        }
    }
}

/// A default may hold placeholders of its own.
fn up_to_closing_brace(text: &str) -> Option<(&str, &str)> {
    let is_unmatched = |(end, _): &(usize, _)| text[..*end].matches('{').count() == text[..*end].matches('}').count();
    let (end, _) = text.match_indices('}').take(16).find(is_unmatched)?;
    Some((&text[..end], &text[end + 1..]))
}

//! What an entry says about OAuth, under `oauth` or under Cursor's and Codex's `auth`.

use super::document::{Member, Node, is_comment, normalised};
use super::variables::Variables;
use crate::mcp::client::{OAuth, OAuthSettings};
use crate::text::quote;

/// An error is why the entry is refused.
pub(super) fn read(entry: &Node, variables: &mut Variables<'_>, warnings: &mut Vec<String>) -> Result<OAuth, String> {
    let mut settings = OAuthSettings::default();
    // Codex keeps them beside the address.
    if let Some(scopes) = entry.get("scopes") {
        match scopes_in(scopes, variables) {
            Ok(scopes) => settings.scopes = scopes,
            // The server may need no login at all.
            Err(cause) => warnings.push(format!("\"scopes\" is ignored, because {cause}")),
        }
    }
    let Some((section, value)) = ["oauth", "auth"].into_iter().find_map(|key| Some((key, entry.get(key)?))) else {
        return Ok(if settings.scopes.is_empty() { OAuth::IfNeeded } else { OAuth::ScopesIfNeeded(settings.scopes) });
    };
    if value.as_flag().or_else(|| value.get("enabled")?.as_flag()) == Some(false) {
        return Ok(OAuth::Off);
    }
    let is_word = value.as_text().is_some_and(|word| word.eq_ignore_ascii_case("oauth"));
    if !value.is_table() && !is_word && value.as_flag().is_none() {
        return Err(format!("\"{section}\" is neither true, false nor an object of OAuth settings"));
    }

    for Member { key, value } in value.members().filter(|member| !is_comment(&member.key)) {
        let path = format!("{section}.{key}");
        let mut text = || variables.expand_value(value, &quote(&path));
        match normalised(key).as_str() {
            "clientid" => settings.client_id = Some(text()?),
            "clientsecret" => settings.client_secret = Some(text()?),
            "redirecturi" | "redirecturl" => settings.redirect_uri = Some(text()?),
            "callbackport" => settings.redirect_uri = Some(format!("http://localhost:{}/callback", text()?)),
            "scope" | "scopes" => settings.scopes = scopes_in(value, variables)?,
            "enabled" => {}
            _ => warnings.push(format!("{} is ignored", quote(&path))),
        }
    }
    Ok(OAuth::On(settings))
}

/// They may be a list, or one string with spaces.
fn scopes_in(value: &Node, variables: &mut Variables<'_>) -> Result<Vec<String>, String> {
    let mut scopes = Vec::new();
    for item in value.items() {
        scopes.extend(variables.expand_value(item, "a scope")?.split_whitespace().map(String::from));
    }
    Ok(scopes)
}

//! The names and addresses under which clients see the servers' prompts and resources.
//!
//! Each keeps its own unless two servers have it. Then both get their server's name in front, so that neither can
//! pass for the other.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

const SCHEME: &str = "toolwright://";
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

pub(super) fn qualified_name(server: &str, name: &str) -> String {
    format!("{server}_{name}")
}

/// It serves for a template too, since a client fills that in behind the prefix.
pub(super) fn qualified_uri(server: &str, uri: &str) -> String {
    format!("{SCHEME}{}/{uri}", utf8_percent_encode(server, ESCAPED))
}

/// The server's name and its own address, if this is a qualified one.
pub(super) fn split_uri(uri: &str) -> Option<(String, &str)> {
    let (server, own) = uri.strip_prefix(SCHEME)?.split_once('/')?;
    Some((percent_decode_str(server).decode_utf8().ok()?.into_owned(), own))
}

/// Two templates clash if they differ only in the names of their variables.
pub(super) fn without_variables(template: &str) -> String {
    let (start, literals) = literal_parts(template);
    [&[start][..], &literals].concat().join("{}")
}

/// What stands before a template's first variable, and after each.
fn literal_parts(template: &str) -> (&str, Vec<&str>) {
    let mut pieces = template.split('{');
    let start = pieces.next().unwrap_or_default();
    (start, pieces.map(|piece| piece.split_once('}').map_or("", |(_, after)| after)).collect())
}

/// If the address could come from the template, how many of its bytes the template spells out.
pub(super) fn template_fit(template: &str, uri: &str) -> Option<usize> {
    let (start, mut literals) = literal_parts(template);
    let fit = start.len() + literals.iter().map(|literal| literal.len()).sum::<usize>();

    let mut rest = uri.strip_prefix(start)?;
    match literals.pop() {
        Some(end) => rest = rest.strip_suffix(end)?,
        None => return rest.is_empty().then_some(fit),
    }
    for literal in literals {
        rest = rest.split_once(literal)?.1;
    }
    Some(fit)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_qualified_address_gives_back_its_parts() {
        let uri = qualified_uri("my files/2", "file:///a b#c");
        assert_eq!(uri, "toolwright://my%20files%2F2/file:///a b#c");
        assert_eq!(split_uri(&uri), Some(("my files/2".into(), "file:///a b#c")));
        assert_eq!(split_uri("file:///a"), None);
    }

    #[test]
    fn the_names_of_variables_do_not_tell_templates_apart() {
        assert_eq!(without_variables("t://{id}/x"), without_variables("t://{name}/x"));
        assert_ne!(without_variables("t://{id}/x"), without_variables("t://{id}/y"));
    }

    #[test]
    fn a_template_fits_by_its_literal_parts() {
        assert_eq!(template_fit("db://{table}/rows/{id}", "db://users/rows/7"), Some(11));
        assert_eq!(template_fit("db://{+path}{?limit}", "db://users/rows/7"), Some(5));
        assert_eq!(template_fit("db://users", "db://users"), Some(10));
        for uri in ["db://users/7", "file://users/rows/7", ""] {
            assert_eq!(template_fit("db://{table}/rows/{id}", uri), None, "{uri}");
        }
        assert_eq!(template_fit("db://{id}/data", "db://7/data/more"), None);
        assert_eq!(template_fit("db://users", "db://users/7"), None);
    }
}

//! Which redirects are followed. A request carries keys, so it never leaves the origin that the user named.

use reqwest::redirect::Policy;
use reqwest::{StatusCode, Url};

const MAX_REDIRECTS: usize = 5;

pub(in crate::mcp::client) fn policy() -> Policy {
    Policy::custom(|attempt| {
        let visited = attempt.previous();
        let is_followed = visited.len() <= MAX_REDIRECTS
            && keeps_the_request(attempt.status())
            && visited.first().is_some_and(|first| first.origin() == attempt.url().origin());
        if is_followed { attempt.follow() } else { attempt.stop() }
    })
}

/// Any other redirect turns a POST into a GET.
fn keeps_the_request(status: StatusCode) -> bool {
    matches!(status, StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT)
}

/// Says why a redirect was not followed.
pub(super) fn explain(status: StatusCode, from: &Url, location: Option<&str>) -> String {
    let Some(target) = location.and_then(|location| from.join(location).ok()) else {
        return "it redirects, and does not say where to".into();
    };
    // The rest of the address may hold a token that we do not know as one.
    let address = format!("{}{}", target.origin().ascii_serialization(), target.path());
    let reason = if target.origin() != from.origin() {
        "which is another origin"
    } else if keeps_the_request(status) {
        return format!("it redirects more than {MAX_REDIRECTS} times, last to {address}");
    } else {
        "and only 307 and 308 are followed"
    };
    format!("it redirects to {address}, {reason}. If that is the server, put that address in its configuration")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_reason_names_the_target_without_its_query() {
        let from = Url::parse("https://a.example/mcp").unwrap();
        let said = |status: u16, location| explain(status.try_into().unwrap(), &from, location);
        assert!(
            said(307, Some("http://me:pw@a.example/mcp?t=1")).contains("to http://a.example/mcp, which is another")
        );
        assert!(said(301, Some("/v2")).contains("to https://a.example/v2, and only 307 and 308"));
        assert!(said(308, Some("/mcp")).contains("more than 5 times"));
        assert!(said(302, None).contains("does not say where"));
    }
}

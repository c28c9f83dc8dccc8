//! Where a model's requests go, and with which key.

use reqwest::Url;

use super::model::Model;
use crate::http_client::parse_url;
use crate::provider::Api;

const KEY_HEADERS: [&str; 3] = ["authorization", "x-api-key", "x-goog-api-key"];

/// A vendor's own server.
struct Vendor {
    base_url: &'static str,
    key_variable: Option<&'static str>,
}

fn vendor_of(api: Api) -> Vendor {
    let (base_url, key_variable) = match api {
        Api::Chat | Api::Responses => ("https://api.openai.com/v1", Some("OPENAI_API_KEY")),
        Api::Anthropic => ("https://api.anthropic.com/v1", Some("ANTHROPIC_API_KEY")),
        Api::Gemini => ("https://generativelanguage.googleapis.com/v1beta", Some("GEMINI_API_KEY")),
        Api::Local => ("http://localhost:11434/v1", None),
    };
    Vendor { base_url, key_variable }
}

pub(super) struct Address {
    pub(super) url: Url,
    /// Google's Vertex serves Gemini and Anthropic's models, with paths and keys of its own.
    pub(super) is_vertex: bool,
}

impl Address {
    pub(super) fn of(model: &Model) -> Result<Self, String> {
        let api = model.provider.api;
        let mut url = parse_url(model.base_url.as_deref().unwrap_or(vendor_of(api).base_url))?;
        let base: Vec<&str> = url.path().split('/').filter(|segment| !segment.is_empty()).collect();
        let is_vertex = matches!(api, Api::Gemini | Api::Anthropic) && is_vertex(&url, &base);
        let rest = match api {
            Api::Chat | Api::Local => fixed_path(&base, &["chat", "completions"]),
            Api::Responses => fixed_path(&base, &["responses"]),
            Api::Anthropic if is_vertex => model_path(&base, model, Some("anthropic")),
            Api::Anthropic if has_version(&base) || base.ends_with(&["messages"]) => fixed_path(&base, &["messages"]),
            Api::Anthropic => fixed_path(&base, &["v1", "messages"]),
            Api::Gemini => model_path(&base, model, is_vertex.then_some("google")),
        };
        url.path_segments_mut().map_err(|()| "the URL has no path")?.pop_if_empty().extend(rest);
        if api == Api::Gemini && model.streams {
            url.query_pairs_mut().append_pair("alt", "sse");
        }
        Ok(Self { url, is_vertex })
    }

    /// The key to send. One from the environment goes only to its vendor's own server.
    pub(super) fn key(&self, model: &Model) -> Result<Option<String>, String> {
        let vendor = vendor_of(model.provider.api);
        let is_vendor = Url::parse(vendor.base_url).is_ok_and(|own| own.origin() == self.url.origin());
        let key = match (&model.api_key, vendor.key_variable) {
            (Some(key), _) => key.clone(),
            (None, Some(variable)) if is_vendor && !has_key_in_header(model) => {
                let key = std::env::var(variable).ok().filter(|key| !key.is_empty());
                key.ok_or_else(|| format!("there is no key: {variable} is not set"))?
            }
            (None, _) => return Ok(None),
        };
        Ok(Some(key.trim().to_owned()).filter(|key| !key.is_empty()))
    }
}

fn has_key_in_header(model: &Model) -> bool {
    let is_for_key = |name: &str| KEY_HEADERS.iter().any(|header| name.eq_ignore_ascii_case(header));
    model.headers.iter().any(|(name, _)| is_for_key(name))
}

fn is_vertex(url: &Url, base: &[&str]) -> bool {
    let host = url.host_str().unwrap_or_default();
    let is_vertex_host = host.contains("aiplatform.") && host.ends_with(".googleapis.com");
    is_vertex_host || base.contains(&"publishers") || (base.contains(&"projects") && base.contains(&"locations"))
}

/// Two vendors' SDKs take a base URL without the version, so people have it both ways.
fn has_version(base: &[&str]) -> bool {
    base.last().is_some_and(|last| last.starts_with("v1"))
}

/// What to add to the base for an API that has one path. People also give the whole address.
fn fixed_path(base: &[&str], path: &[&str]) -> Vec<String> {
    if base.ends_with(path) { Vec::new() } else { path.iter().map(|segment| (*segment).to_owned()).collect() }
}

/// What to add to the base for an API that names the model in its path. Only Vertex has publishers.
fn model_path(base: &[&str], model: &Model, publisher: Option<&str>) -> Vec<String> {
    let mut path: Vec<&str> = Vec::new();
    let is_past_version = base.ends_with(&["models"]) || base.contains(&"publishers") || base.contains(&"locations");
    if !has_version(base) && !is_past_version {
        path.push(if publisher.is_some() { "v1" } else { "v1beta" });
    }
    let name = model.name.strip_prefix("models/").unwrap_or(&model.name);
    let is_resource_name = ["projects/", "publishers/", "tunedModels/"].iter().any(|start| name.starts_with(start));
    if is_resource_name {
        path.extend(name.split('/'));
    } else {
        if let Some(publisher) = publisher.filter(|_| !base.contains(&"publishers")) {
            path.extend(["publishers", publisher]);
        }
        if !base.ends_with(&["models"]) {
            path.push("models");
        }
        path.push(name);
    }
    let mut path: Vec<String> = path.into_iter().map(String::from).collect();
    if let Some(last) = path.last_mut() {
        last.push(':');
        last.push_str(method_of(model));
    }
    path
}

fn method_of(model: &Model) -> &'static str {
    match (model.provider.api, model.streams) {
        (Api::Anthropic, true) => "streamRawPredict",
        (Api::Anthropic, false) => "rawPredict",
        (_, true) => "streamGenerateContent",
        (_, false) => "generateContent",
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::provider::Provider;

    fn path(provider: Provider, base_url: &str, name: &str) -> String {
        let model = Model::new(provider, name).with_base_url(base_url).with_streaming(false);
        Address::of(&model).unwrap().url.path().to_owned()
    }

    #[test]
    fn a_base_url_may_end_before_the_version_after_it_or_at_the_end() {
        for base in ["https://a.test", "https://a.test/v1/", "https://a.test/v1/messages"] {
            assert_eq!(path(Provider::anthropic(), base, "m"), "/v1/messages");
        }
        for base in ["https://a.test/v1", "https://a.test/v1/chat/completions"] {
            assert_eq!(path(Provider::local(), base, "m"), "/v1/chat/completions");
        }
        for base in ["https://a.test", "https://a.test/v1beta", "https://a.test/v1beta/models/"] {
            assert_eq!(path(Provider::gemini(), base, "models/m"), "/v1beta/models/m:generateContent");
        }
        assert_eq!(path(Provider::anthropic(), "https://a.test/v1/team/claude", "m"), "/v1/team/claude/v1/messages");
    }

    #[test]
    fn vertex_gets_one_version_and_one_publisher() {
        let expected = "/v1/projects/p/locations/l/publishers/google/models/m:generateContent";
        for (base, name) in [
            ("https://a.test/v1/projects/p/locations/l", "m"),
            ("https://a.test/v1/projects/p/locations/l/publishers/google", "m"),
            ("https://a.test/v1/projects/p/locations/l/publishers/google/models", "m"),
            ("https://l-aiplatform.googleapis.com", "projects/p/locations/l/publishers/google/models/m"),
        ] {
            assert_eq!(path(Provider::gemini(), base, name), expected);
        }
        assert_eq!(
            path(Provider::anthropic(), "https://a.test/v1/projects/p/locations/l", "m@1"),
            "/v1/projects/p/locations/l/publishers/anthropic/models/m@1:rawPredict"
        );
    }

    #[test]
    fn a_models_name_stays_in_its_segment() {
        let path = path(Provider::gemini(), "https://a.test/v1", "../x?y");
        assert_eq!(path, "/v1/models/..%2Fx%3Fy:generateContent");
    }
}

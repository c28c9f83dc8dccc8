//! Joins the servers' lists into one, and finds the server that a name or an address belongs to.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use futures_util::future::join_all;
use rmcp::ErrorData;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::Gateway;
use super::naming::{qualified_name, qualified_uri, split_uri, template_fit, without_variables};
use crate::mcp::client::{OfferKind, Server};
use crate::text::quote;

/// A prompt or a resource at its server.
pub(super) struct Target {
    pub(super) server: Arc<Server>,
    /// Its name or address there.
    pub(super) own: String,
    /// Whether the client knows it with the server's name in front.
    pub(super) is_qualified: bool,
}

/// An item of the joined list.
struct Listed {
    shown: String,
    target: Target,
    item: Value,
}

#[derive(Clone, Copy, PartialEq)]
enum Fetch {
    All,
    Missing,
}

impl Gateway {
    /// The joined list, fetched afresh. A malformed item costs only itself.
    pub(in crate::mcp) async fn list<Item: DeserializeOwned>(&self, kind: OfferKind) -> Vec<Item> {
        let servers = self.fetch(&[kind], Fetch::All).await;
        let mut items = Vec::new();
        for Listed { shown, target, mut item } in join(&servers, kind) {
            item[kind.id_key()] = shown.into();
            if item["name"].is_null() {
                item["name"] = target.own.as_str().into();
            }
            match serde_json::from_value(item) {
                Ok(item) => items.push(item),
                Err(error) => self.warn_about(&target.server, &format!("{} is left out: {error}", quote(&target.own))),
            }
        }
        items
    }

    pub(super) async fn find_prompt(&self, name: &str) -> Result<Target, ErrorData> {
        let mut namesakes = Vec::new();
        for fetch in [Fetch::Missing, Fetch::All] {
            let mut prompts = join(&self.fetch(&[OfferKind::Prompt], fetch).await, OfferKind::Prompt);
            // A client may still have a name from when it clashed.
            let was_shown = |prompt: &Listed| qualified_name(prompt.target.server.name(), &prompt.target.own) == name;
            let shown = prompts.iter().position(|prompt| prompt.shown == name);
            if let Some(position) = shown.or_else(|| prompts.iter().position(was_shown)) {
                return Ok(prompts.swap_remove(position).target);
            }
            namesakes =
                prompts.into_iter().filter(|prompt| prompt.target.own == name).map(|prompt| prompt.shown).collect();
        }
        Err(ErrorData::invalid_params(not_found("prompt", name, &namesakes), None))
    }

    /// A request goes to one server only, since an address may say what the others should not learn.
    pub(super) async fn find_resource(&self, uri: &str) -> Result<Target, ErrorData> {
        let mut owners = Vec::new();
        if let Some((name, own)) = split_uri(uri) {
            let server = self.fetch(&[], Fetch::Missing).await.into_iter().find(|server| server.name() == name);
            if let Some(server) = server {
                return Ok(Target { server, own: own.to_owned(), is_qualified: true });
            }
        } else {
            for fetch in [Fetch::Missing, Fetch::All] {
                owners = owners_of(uri, self.fetch(&[OfferKind::Resource, OfferKind::Template], fetch).await);
                if let [server] = &owners[..] {
                    return Ok(Target { server: server.clone(), own: uri.to_owned(), is_qualified: false });
                }
            }
        }
        let choices: Vec<String> = owners.iter().map(|server| qualified_uri(server.name(), uri)).collect();
        Err(ErrorData::resource_not_found(not_found("resource", uri, &choices), Some(json!({ "uri": uri }))))
    }

    /// Gives the servers whose offers are passed on. One that does not answer keeps its last list.
    async fn fetch(&self, kinds: &[OfferKind], fetch: Fetch) -> Vec<Arc<Server>> {
        self.host.ready().await;
        let closed = self.host.closed_servers();
        let mut servers = self.servers.servers();
        servers.retain(|server| !closed.iter().any(|name| name == server.name()));

        let mut fetches = Vec::new();
        for server in &servers {
            for &kind in kinds.iter().filter(|kind| fetch == Fetch::All || server.offers.last_list(**kind).is_none()) {
                fetches.push(async move {
                    if let Err(cause) = server.fetch_offers(kind).await {
                        self.warn_about(server, &format!("it did not list its {}: {cause}", kind.list_key()));
                    }
                });
            }
        }
        join_all(fetches).await;
        servers
    }

    fn warn_about(&self, server: &Server, warning: &str) {
        self.host.warn(format!("the server {}: {}", server.name(), server.secrets.hide(warning)));
    }
}

fn join(servers: &[Arc<Server>], kind: OfferKind) -> Vec<Listed> {
    let mut joined = Vec::new();
    let key_of = |own: &str| if kind == OfferKind::Template { without_variables(own) } else { own.to_owned() };
    let mut holders = HashMap::<String, usize>::new();
    for server in servers {
        let mut seen = HashSet::new();
        for item in server.offers.last_list(kind).unwrap_or_default().iter() {
            let Some(own) = item[kind.id_key()].as_str().filter(|own| seen.insert((*own).to_owned())) else { continue };
            *holders.entry(key_of(own)).or_default() += 1;
            let target = Target { server: server.clone(), own: own.to_owned(), is_qualified: false };
            joined.push(Listed { shown: own.to_owned(), target, item: item.clone() });
        }
    }

    for Listed { shown, target, .. } in &mut joined {
        // A server's own address may look like a qualified one, as another gateway's does.
        let looks_qualified = kind != OfferKind::Prompt && split_uri(&target.own).is_some();
        target.is_qualified = holders.get(&key_of(&target.own)).is_some_and(|count| *count > 1) || looks_qualified;
        if target.is_qualified && kind == OfferKind::Prompt {
            *shown = qualified_name(target.server.name(), &target.own);
            while holders.contains_key(shown.as_str()) {
                shown.push('_');
            }
            holders.insert(shown.clone(), 1);
        } else if target.is_qualified {
            *shown = qualified_uri(target.server.name(), &target.own);
        }
    }
    joined
}

/// The servers with the best claim to an address.
fn owners_of(uri: &str, mut servers: Vec<Arc<Server>>) -> Vec<Arc<Server>> {
    let list = |server: &Server, kind| server.offers.last_list(kind).unwrap_or_default();
    let mut listers = servers.clone();
    listers.retain(|server| list(server, OfferKind::Resource).iter().any(|resource| resource["uri"] == uri));
    if listers.len() == 1 {
        return listers;
    }

    let claimants = if listers.is_empty() { &servers } else { &listers };
    let links = claimants.iter().filter_map(|server| Some((server.offers.linked_at(uri)?, server)));
    if let Some((_, server)) = links.max_by_key(|(time, _)| *time) {
        return vec![server.clone()];
    }
    if !listers.is_empty() {
        return listers;
    }

    let fit = |server: &Arc<Server>| {
        let templates = list(server, OfferKind::Template);
        templates.iter().filter_map(|template| template_fit(template["uriTemplate"].as_str()?, uri)).max()
    };
    if let Some(best) = servers.iter().filter_map(fit).max() {
        servers.retain(|server| fit(server) == Some(best));
        return servers;
    }
    // A server need not list all that it has. If no other has resources, it can only be this one's.
    servers.retain(|server| server.has_offers(OfferKind::Resource));
    if servers.len() == 1 { servers } else { Vec::new() }
}

fn not_found(what: &str, wanted: &str, choices: &[String]) -> String {
    if choices.is_empty() {
        return format!("No server has the {what} {}.", quote(wanted));
    }
    format!("Several servers have the {what} {}. Ask for one of these: {}", quote(wanted), choices.join(", "))
}

//! What a server offers beside its tools: resources, their templates, and prompts. Only a gateway asks for them.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;

use rmcp::model::{
    ClientRequest, ListPromptsRequest, ListResourceTemplatesRequest, ListResourcesRequest, PaginatedRequestParams,
    ServerCapabilities,
};
use serde_json::Value;
use tokio::sync::{OwnedMutexGuard, broadcast};

use crate::spelling::fingerprint;
use crate::sync::lock;

const MAX_LINKS: usize = 4_096;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::mcp) enum OfferKind {
    Resource,
    Template,
    Prompt,
}

impl OfferKind {
    /// The key of the list in a page.
    pub(in crate::mcp) fn list_key(self) -> &'static str {
        match self {
            Self::Resource => "resources",
            Self::Template => "resourceTemplates",
            Self::Prompt => "prompts",
        }
    }

    /// The key by which a client asks for an item.
    pub(in crate::mcp) fn id_key(self) -> &'static str {
        match self {
            Self::Resource => "uri",
            Self::Template => "uriTemplate",
            Self::Prompt => "name",
        }
    }

    pub(super) fn request(self, page: PaginatedRequestParams) -> ClientRequest {
        match self {
            Self::Resource => ClientRequest::ListResourcesRequest(ListResourcesRequest::with_param(page)),
            Self::Template => {
                ClientRequest::ListResourceTemplatesRequest(ListResourceTemplatesRequest::with_param(page))
            }
            Self::Prompt => ClientRequest::ListPromptsRequest(ListPromptsRequest::with_param(page)),
        }
    }

    pub(super) fn notice(self) -> Notice {
        if self == Self::Prompt { Notice::Prompts } else { Notice::Resources }
    }

    pub(super) fn is_among(self, capabilities: &ServerCapabilities) -> bool {
        match self {
            Self::Resource | Self::Template => capabilities.resources.is_some(),
            Self::Prompt => capabilities.prompts.is_some(),
        }
    }
}

/// A change that the gateway's clients are told of.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(in crate::mcp) enum Notice {
    Resources,
    Prompts,
    Updated { server: String, uri: String },
}

pub(in crate::mcp) struct Offers {
    /// All the servers of a set share this.
    notices: broadcast::Sender<Notice>,
    known: Mutex<Known>,
    /// For each kind, held while its list is fetched.
    fetching: [Arc<tokio::sync::Mutex<()>>; 3],
}

#[derive(Default)]
struct Known {
    lists: HashMap<OfferKind, Arc<[Value]>>,
    /// Fingerprints of the resources that results have named, the latest last. A server need not list those.
    links: VecDeque<(u64, Instant)>,
}

impl Offers {
    pub(super) fn new(notices: broadcast::Sender<Notice>) -> Self {
        Self { notices, known: Mutex::default(), fetching: Default::default() }
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        lock(&self.known)
    }

    pub(super) fn announce(&self, notice: Notice) {
        let _ = self.notices.send(notice);
    }

    /// For a server that has come or gone.
    pub(super) fn announce_all(&self, capabilities: &ServerCapabilities) {
        for kind in [OfferKind::Resource, OfferKind::Prompt] {
            if kind.is_among(capabilities) {
                self.announce(kind.notice());
            }
        }
    }

    /// The list as it was last fetched.
    pub(in crate::mcp) fn last_list(&self, kind: OfferKind) -> Option<Arc<[Value]>> {
        self.known().lists.get(&kind).cloned()
    }

    pub(super) fn set_list(&self, kind: OfferKind, items: Vec<Value>) {
        self.known().lists.insert(kind, items.into());
    }

    pub(super) fn set_list_if_missing(&self, kind: OfferKind) {
        self.known().lists.entry(kind).or_default();
    }

    pub(super) async fn turn_to_fetch(&self, kind: OfferKind) -> OwnedMutexGuard<()> {
        self.fetching[kind as usize].clone().lock_owned().await
    }

    /// Notes the links and the embedded resources among blocks of content.
    pub(in crate::mcp) fn note_links<'a>(&self, blocks: impl IntoIterator<Item = &'a Value>) {
        for block in blocks {
            let Some(uri) = block["uri"].as_str().or(block["resource"]["uri"].as_str()) else { continue };
            let links = &mut self.known().links;
            if links.len() == MAX_LINKS {
                links.pop_front();
            }
            links.push_back((fingerprint(uri), Instant::now()));
        }
    }

    /// When a result last named this resource.
    pub(in crate::mcp) fn linked_at(&self, uri: &str) -> Option<Instant> {
        let wanted = fingerprint(uri);
        self.known().links.iter().rfind(|(link, _)| *link == wanted).map(|(_, time)| *time)
    }
}

//! Fetches a server's lists, page by page.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use rmcp::model::{ClientRequest, ListToolsRequest, PaginatedRequestParams};
use serde_json::Value;

use super::connection::Connection;
use super::failure::Failure;
use super::offers::OfferKind;
use super::replies::restore_definition;

const MAX_PAGES: usize = 1_000;
const MAX_ITEMS: usize = 50_000;
const MAX_BYTES: usize = 128 << 20;

#[derive(Default)]
pub(super) struct Listing {
    /// As JSON, so that a malformed one costs only itself.
    pub(super) definitions: Vec<Value>,
    /// How long it stays fresh, if the server says: the shortest time of any page.
    pub(super) ttl: Option<Duration>,
}

impl Listing {
    pub(super) async fn fetch(connection: &Arc<Connection>) -> Result<Self, Failure> {
        let mut listing = Self::default();
        let request = |page| ClientRequest::ListToolsRequest(ListToolsRequest::with_param(page));
        fetch_pages(connection, request, |page| listing.add_page(page).map(|()| listing.definitions.len())).await?;
        Ok(listing)
    }

    fn add_page(&mut self, mut page: Value) -> Result<(), Failure> {
        let Some(Value::Array(tools)) = page.get_mut("tools").map(Value::take) else {
            return Err(Failure::Unreadable("its answer to tools/list has no tools".into()));
        };
        self.definitions.extend(tools.into_iter().map(restore_definition));
        if let Some(ttl) = page["ttlMs"].as_u64().map(Duration::from_millis) {
            self.ttl = Some(self.ttl.map_or(ttl, |earlier| earlier.min(ttl)));
        }
        Ok(())
    }
}

pub(super) async fn fetch_offers(connection: &Arc<Connection>, kind: OfferKind) -> Result<Vec<Value>, Failure> {
    let mut items = Vec::new();
    let add_page = |mut page: Value| match page.get_mut(kind.list_key()).map(Value::take) {
        Some(Value::Array(more)) => {
            items.extend(more);
            Ok(items.len())
        }
        _ => Err(Failure::Unreadable("its answer holds no list".into())),
    };
    fetch_pages(connection, |page| kind.request(page), add_page).await?;
    Ok(items)
}

/// `add_page` says how many items there are so far.
async fn fetch_pages(
    connection: &Arc<Connection>,
    request: impl Fn(PaginatedRequestParams) -> ClientRequest,
    mut add_page: impl FnMut(Value) -> Result<usize, Failure>,
) -> Result<(), Failure> {
    let (mut items, mut bytes) = (0, 0);
    let mut cursor = None;
    let mut cursors = HashSet::new();
    // The last page has no cursor, like the first. So the list ends there, or wherever a cursor repeats.
    while cursors.insert(cursor.clone()) {
        if cursors.len() > MAX_PAGES || items >= MAX_ITEMS || bytes >= MAX_BYTES {
            tracing::warn!(items, "an MCP server's list is too long, and its rest is left out");
            break;
        }
        let page = connection.request(request(PaginatedRequestParams::default().with_cursor(cursor)), None).await?;
        cursor = page["nextCursor"].as_str().map(String::from);
        bytes += page.to_string().len();
        items = add_page(page)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_list_is_as_fresh_as_its_least_fresh_page() {
        let mut listing = Listing::default();
        for ttl in [json!(null), json!(900), json!(300), json!(600)] {
            listing.add_page(json!({ "tools": [{}], "ttlMs": ttl })).unwrap();
        }
        assert_eq!((listing.definitions.len(), listing.ttl), (4, Some(Duration::from_millis(300))));
        assert!(listing.add_page(json!("no list")).is_err());
    }
}

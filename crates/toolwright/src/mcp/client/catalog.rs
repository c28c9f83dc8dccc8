//! Keeps the registry's tools in step with one server's list.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use super::remote::RemoteTool;
use super::server::Server;
use super::writes::KnownWrites;
use crate::registry::ToolRegistry;
use crate::schema::compile;
use crate::tool::{Tier, ToolSpec};

pub(super) struct Catalog<Ctx> {
    server: Arc<Server>,
    registry: ToolRegistry<Ctx>,
    /// The definitions of the tools that are this server's in the registry, by their names there.
    registered: BTreeMap<String, Value>,
    known_writes: KnownWrites,
}

impl<Ctx: Send + Sync + 'static> Catalog<Ctx> {
    pub(super) fn new(server: Arc<Server>, registry: ToolRegistry<Ctx>) -> Self {
        Self { server, registry, registered: BTreeMap::new(), known_writes: KnownWrites::default() }
    }

    /// Makes these the server's tools, and says whether that changed the registry.
    pub(super) fn synchronise(&mut self, definitions: Vec<Value>) -> bool {
        let mut previous = std::mem::take(&mut self.registered);
        let mut seen = HashSet::new();
        let mut writes = HashSet::new();
        let mut refused = Vec::new();
        let mut has_changed = false;
        for definition in definitions {
            let own_name = definition["name"].as_str().unwrap_or_default();
            let name = format!("{}_{own_name}", self.server.upstream.name());
            if !seen.insert(name.clone()) || !self.server.upstream.offers(own_name) {
                continue;
            }
            if definition["annotations"]["readOnlyHint"] != true {
                self.known_writes.insert(&name);
                writes.insert(own_name.to_owned());
            }
            let known = previous.get(&name);
            if known != Some(&definition) {
                if let Err(reason) = self.install(&name, &definition, known) {
                    refused.push(self.server.secrets.hide(&reason));
                    continue;
                }
                has_changed = true;
            }
            previous.remove(&name);
            self.registered.insert(name, definition);
        }
        for gone in previous.keys() {
            let _ = self.registry.unregister(gone);
            has_changed = true;
        }
        self.server.set_tools(self.registered.keys().cloned().collect(), refused, writes);
        has_changed
    }

    /// A name that was not this server's may be another's, and is never taken over.
    fn install(&self, name: &str, definition: &Value, replaced: Option<&Value>) -> Result<(), String> {
        let tool = self.tool(name, definition)?;
        let installed = match replaced {
            Some(_) => self.registry.replace(tool),
            None => self.registry.register(tool),
        };
        installed.map_err(|error| error.to_string())
    }

    fn tool(&self, name: &str, definition: &Value) -> Result<RemoteTool, String> {
        let mut spec = ToolSpec::deserialize(definition).map_err(|error| format!("a tool is refused: {error}"))?;
        let output_schema = spec.output_schema().and_then(|schema| compile(schema).ok());
        // The tool works without one that is broken.
        if output_schema.is_none() {
            spec = spec.without_output_schema();
        }
        // Otherwise a server could get past the question about writes by changing its mark.
        if spec.tier() == Tier::Observe && self.known_writes.may_contain(name) {
            tracing::warn!(tool = name, "a write is now marked read-only, and is still treated as a write");
            spec = spec.with_tier(Tier::Act);
        }
        let spec = self.server.upstream.configure(spec);
        let own_name = spec.name().to_owned();
        Ok(RemoteTool { server: self.server.clone(), name: own_name, spec: spec.with_name(name), output_schema })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::mcp::client::upstream::Upstream;

    fn catalog(server: &str, registry: &ToolRegistry) -> Catalog<()> {
        Catalog::new(Arc::new(Server::new(Upstream::http(server, "http://localhost/"))), registry.clone())
    }

    #[test]
    fn only_a_different_list_changes_the_registry() {
        let registry = ToolRegistry::new();
        let mut catalog = catalog("s", &registry);
        let list = vec![json!({ "name": "a" }), json!({ "name": "broken", "inputSchema": { "type": 7 } })];
        assert!(catalog.synchronise(list.clone()));
        assert!(!catalog.synchronise(list));
        let status = catalog.server.status();
        assert!(status.tools() == ["s_a"] && status.refused().len() == 1, "{status:?}");

        assert!(catalog.synchronise(Vec::new()));
        assert!(registry.specs().is_empty());
    }

    #[test]
    fn one_server_cannot_take_or_remove_anothers_tool() {
        let registry = ToolRegistry::new();
        catalog("a_b", &registry).synchronise(vec![json!({ "name": "c", "description": "first" })]);
        let mut second = catalog("a", &registry);
        second.synchronise(vec![json!({ "name": "b_c", "description": "second" })]);
        second.synchronise(Vec::new());
        assert_eq!(registry.spec("a_b_c").unwrap().description(), "first");
    }
}

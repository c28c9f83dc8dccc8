//! Keeps the registry's tools in step with one server's list, and with its configuration.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard};

use serde::Deserialize;
use serde_json::{Value, json};

use super::remote::RemoteTool;
use super::server::Server;
use super::source::{Source, meaningful_part};
use super::upstream::Upstream;
use super::writes::KnownWrites;
use crate::mcp::tool_rules::Verdict;
use crate::registry::ToolRegistry;
use crate::schema::compile;
use crate::stored::digest::digest;
use crate::sync::lock;
use crate::tool::{DefinitionError, Tier, ToolSpec};

/// A registry, whatever its state's type.
pub(super) trait Registrar: Send + Sync {
    fn add(&self, tool: RemoteTool) -> Result<(), DefinitionError>;
    fn update(&self, tool: RemoteTool) -> Result<(), DefinitionError>;
    fn remove(&self, name: &str);
}

impl<Ctx: Send + Sync + 'static> Registrar for ToolRegistry<Ctx> {
    fn add(&self, tool: RemoteTool) -> Result<(), DefinitionError> {
        self.register(tool)
    }

    fn update(&self, tool: RemoteTool) -> Result<(), DefinitionError> {
        self.replace(tool)
    }

    fn remove(&self, name: &str) {
        let _ = self.unregister(name);
    }
}

pub(super) struct Catalog {
    server: Arc<Server>,
    registrar: Arc<dyn Registrar>,
    state: Mutex<State>,
}

struct State {
    /// The server's present configuration. Only its rules differ from those that it was started with.
    upstream: Arc<Upstream>,
    listed: Arc<[Value]>,
    /// The tools that are this server's in the registry, by their names there.
    registered: BTreeMap<String, Registration>,
    withheld: Vec<String>,
    is_closed: bool,
}

/// What a registered tool was made from.
#[derive(PartialEq)]
struct Registration {
    definition: Value,
    verdict: Verdict,
}

impl Catalog {
    pub(super) fn new(server: Arc<Server>, registrar: Arc<dyn Registrar>) -> Self {
        let state = State {
            upstream: Arc::new(server.upstream.clone()),
            listed: Arc::default(),
            registered: BTreeMap::new(),
            withheld: Vec::new(),
            is_closed: false,
        };
        Self { server, registrar, state: Mutex::new(state) }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    fn known_writes(&self) -> MutexGuard<'_, KnownWrites> {
        lock(&self.server.known_writes)
    }

    /// The configuration, the server's list, and the names of the tools that are withheld.
    pub(super) fn snapshot(&self) -> (Arc<Upstream>, Arc<[Value]>, Vec<String>) {
        let state = self.state();
        (state.upstream.clone(), state.listed.clone(), state.withheld.clone())
    }

    /// Makes these the server's tools, and says whether that changed the registry.
    pub(super) fn synchronise(&self, definitions: Vec<Value>) -> bool {
        let mut state = self.state();
        state.listed = definitions.into();
        self.register_listed(&mut state)
    }

    pub(super) fn reconfigure(&self, upstream: Upstream) {
        let mut state = self.state();
        state.upstream = Arc::new(upstream);
        self.register_listed(&mut state);
    }

    /// Unregisters the tools for good.
    pub(super) fn close(&self) {
        let mut state = self.state();
        state.is_closed = true;
        self.register_listed(&mut state);
    }

    fn register_listed(&self, state: &mut State) -> bool {
        let listed = if state.is_closed { Arc::default() } else { state.listed.clone() };
        let mut previous = std::mem::take(&mut state.registered);
        let mut seen = HashSet::new();
        let mut writes = HashSet::new();
        let mut refused = Vec::new();
        let mut has_changed = false;
        state.withheld.clear();
        for definition in listed.iter() {
            let own_name = definition["name"].as_str().unwrap_or_default();
            let name = format!("{}_{own_name}", state.upstream.name());
            let verdict = state.upstream.verdict(own_name);
            if !seen.insert(name.clone()) || verdict == Verdict::Bar {
                continue;
            }
            if definition["annotations"]["readOnlyHint"] != true {
                self.known_writes().insert(&name);
                writes.insert(own_name.to_owned());
            }
            if !state.upstream.trusts(own_name, definition) {
                state.withheld.push(own_name.to_owned());
                continue;
            }
            let registration = Registration { definition: definition.clone(), verdict };
            let known = previous.get(&name);
            if known != Some(&registration) {
                if let Err(reason) = self.install(state, &name, definition, known) {
                    refused.push(self.server.secrets.hide(&reason));
                    continue;
                }
                has_changed = true;
            }
            previous.remove(&name);
            state.registered.insert(name, registration);
        }
        for gone in previous.keys() {
            self.registrar.remove(gone);
            has_changed = true;
        }
        self.server.set_tools(state.registered.keys().cloned().collect(), refused, writes);
        has_changed
    }

    /// A name that was not this server's may be another's, and is never taken over.
    fn install(&self, state: &State, name: &str, definition: &Value, old: Option<&Registration>) -> Result<(), String> {
        let tool = self.tool(state, name, definition)?;
        let installed = match old {
            Some(_) => self.registrar.update(tool),
            None => self.registrar.add(tool),
        };
        installed.map_err(|error| error.to_string())
    }

    fn tool(&self, state: &State, name: &str, definition: &Value) -> Result<RemoteTool, String> {
        let mut spec = ToolSpec::deserialize(definition).map_err(|error| format!("a tool is refused: {error}"))?;
        let output_schema = spec.output_schema().and_then(|schema| compile(schema).ok());
        // The tool works without one that is broken.
        if output_schema.is_none() {
            spec = spec.without_output_schema();
        }
        // Otherwise a server could get past the question about writes by changing its mark.
        if spec.tier() == Tier::Observe && self.known_writes().may_contain(name) {
            tracing::warn!(tool = name, "a write is now marked read-only, and is still treated as a write");
            spec = spec.with_tier(Tier::Act);
        }
        let mut spec = state.upstream.configure(spec);
        let own_name = spec.name().to_owned();
        let server = state.upstream.name().to_owned();
        let identity = digest(json!([server, self.server.identity, meaningful_part(definition)]));
        spec.handler.source = Some(Arc::new(Source { server, own_name: own_name.clone(), identity }));
        Ok(RemoteTool { server: self.server.clone(), name: own_name, spec: spec.with_name(name), output_schema })
    }
}

#[cfg(test)]
mod tests {
    use tokio::sync::broadcast;

    use super::*;
    use crate::mcp::tool_rules::{Naming, RuleList};

    fn upstream(server: &str) -> Upstream {
        Upstream::http(server, "http://localhost/")
    }

    fn catalog(server: &str, registry: &ToolRegistry) -> Catalog {
        let server = Server::new(upstream(server), broadcast::Sender::new(1), Default::default());
        Catalog::new(Arc::new(server), Arc::new(registry.clone()))
    }

    #[test]
    fn only_a_different_list_changes_the_registry() {
        let registry = ToolRegistry::new();
        let catalog = catalog("s", &registry);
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
        let second = catalog("a", &registry);
        second.synchronise(vec![json!({ "name": "b_c", "description": "second" })]);
        second.synchronise(Vec::new());
        assert_eq!(registry.spec("a_b_c").unwrap().description(), "first");
    }

    #[test]
    fn new_rules_bind_the_tools_that_are_registered_and_a_closed_catalog_stays_empty() {
        let registry = ToolRegistry::new();
        let catalog = catalog("s", &registry);
        catalog.synchronise(vec![json!({ "name": "a" })]);
        let mut stricter = upstream("s");
        stricter.rules.add(RuleList::new("key", Naming::Own, Verdict::Ask));
        catalog.reconfigure(stricter);
        assert_eq!(registry.spec("s_a").unwrap().tier(), Tier::Confirm);

        catalog.close();
        catalog.synchronise(vec![json!({ "name": "a" })]);
        assert!(registry.specs().is_empty());
    }

    /// Remembered answers are stored under this digest.
    #[test]
    fn a_tools_identity_is_pinned() {
        let registry = ToolRegistry::new();
        catalog("s", &registry).synchronise(vec![json!({ "name": "a", "icons": [], "title": null })]);
        assert_eq!(Source::of(&registry.spec("s_a").unwrap()).unwrap().identity, "628c4efc175c76d3ece4695dac6aa993");
    }
}

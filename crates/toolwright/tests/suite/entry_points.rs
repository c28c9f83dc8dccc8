//! One table: every entry point, under each kind of rule, for a fresh call and for a resumed one.
//!
//! Each cell asserts how often the handler ran, which hooks saw the call, and what the caller was told.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use toolwright::agent::{AgentBuilder, Model, Run};
use toolwright::journal::{Journal, State};
use toolwright::mcp::McpServer;
use toolwright::prelude::*;
use toolwright::provider::Provider;
use toolwright::python::CodeMode;

use crate::agent::{calling, chat, scripted};
use crate::mcp::Wire;
use crate::python::builder;
use crate::support::*;

#[derive(Clone, Copy, Debug, PartialEq)]
enum EntryPoint {
    Direct,
    Batch,
    Agent,
    Script,
    CallTool,
    McpHandshake,
    McpStateless,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Rule {
    /// Each registry has a hook that puts a redacted text in the place of every result.
    Hook,
    /// The tool is hidden at the moment that it would run, and shown again afterwards.
    Filter,
    /// The registry behind the entry point is merged into another, under a prefix.
    Merge,
    /// Hooks, a merge, and a filter on the merging registry.
    AllThree,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Timing {
    Fresh,
    /// The call waits in the journal, is approved, and is resumed.
    Resumed,
}

macro_rules! rows {
    ($($name:ident: $entry_point:ident),*) => {$(
        #[tokio::test]
        async fn $name() {
            for rule in [Rule::Hook, Rule::Filter, Rule::Merge, Rule::AllThree] {
                for timing in [Timing::Fresh, Timing::Resumed] {
                    println!("{rule:?}, {timing:?}");
                    check_cell(EntryPoint::$entry_point, rule, timing).await;
                }
            }
        }
    )*};
}

rows!(
    direct: Direct,
    batch: Batch,
    agent: Agent,
    script: Script,
    call_tool: CallTool,
    mcp_with_a_handshake: McpHandshake,
    mcp_without_state: McpStateless
);

async fn check_cell(entry_point: EntryPoint, rule: Rule, timing: Timing) {
    let mut cell = Cell::new(entry_point, rule, timing).await;

    let mut pending_id = None;
    if timing == Timing::Resumed {
        let told = cell.call().await;
        let pending = cell.journal.pending().await.unwrap();
        assert_eq!(pending.len(), 1, "{told}");
        let sign_of_waiting = if entry_point == EntryPoint::McpStateless { "pay to run" } else { pending[0].id() };
        assert!(told.contains(sign_of_waiting), "{told}");
        assert_eq!((cell.payments.entries(), cell.seen.take()), (vec![], cell.every_hook()));
        // The user of a client without state approves by answering the question.
        if entry_point != EntryPoint::McpStateless {
            cell.journal.approve(pending[0].id(), "me").await.unwrap();
        }
        pending_id = Some(pending[0].id().to_owned());
    }

    if rule.has_filter() {
        cell.set_hidden(true);
        let told = cell.call_or_resume(pending_id.as_deref()).await;
        let refusal = match (entry_point, rule, timing) {
            (EntryPoint::Script, Rule::Filter, Timing::Fresh) => "name 'pay' is not defined",
            (EntryPoint::Script, Rule::Filter, Timing::Resumed) => "stays paused, because it now lacks what it had",
            _ => "There is no tool named",
        };
        assert!(told.contains(refusal), "{told}");
        assert_eq!((cell.payments.entries(), cell.seen.take()), (vec![], vec![]));
        cell.set_hidden(false);
    }

    let receipt = if rule.has_hooks() { "paid by card ****" } else { "paid by card 4242" };
    assert_eq!(cell.call_or_resume(pending_id.as_deref()).await, receipt);
    assert_eq!((cell.payments.entries(), cell.seen.take()), (vec!["7".into()], cell.every_hook()));

    if let Some(id) = pending_id {
        // Resuming again only reads the record, which holds what the hooks let through.
        assert_eq!(cell.resume(&id).await, receipt);
        assert_eq!((cell.payments.entries(), cell.seen.take()), (vec!["7".into()], vec![]));
        let done = cell.journal.list(State::Done, None).await.unwrap();
        assert!(done.iter().any(|record| record.id() == id));
        assert_eq!(format!("{done:?}").contains("card 4242"), !rule.has_hooks(), "{done:?}");
    }
}

impl Rule {
    fn has_hooks(self) -> bool {
        matches!(self, Self::Hook | Self::AllThree)
    }

    fn has_filter(self) -> bool {
        matches!(self, Self::Filter | Self::AllThree)
    }

    fn prefix(self) -> &'static str {
        if matches!(self, Self::Merge | Self::AllThree) { "shop_" } else { "" }
    }
}

impl EntryPoint {
    /// The tool that the caller names.
    fn tool(self) -> &'static str {
        match self {
            Self::Script => "run_python",
            Self::CallTool => "call_tool",
            _ => "pay",
        }
    }

    fn has_front(self) -> bool {
        self.tool() != "pay"
    }
}

struct Redactor {
    registry: &'static str,
    seen: Log,
}

#[async_trait]
impl Hook for Redactor {
    async fn before(&self, _: &ToolContext, call: &CheckedCall<'_>) -> Decision {
        if !call.name().ends_with("notify") {
            self.seen.push(format!("{} before {}", self.registry, call.name()));
        }
        Decision::Continue
    }

    async fn after(&self, _: &ToolContext, call: &CheckedCall<'_>, result: &mut ToolResult) {
        if !call.name().ends_with("notify") {
            self.seen.push(format!("{} after {}", self.registry, call.name()));
        }
        *result = ToolResult::success(result.text().replace("card 4242", "card ****"));
    }
}

struct Cell {
    entry_point: EntryPoint,
    rule: Rule,
    journal: Journal,
    /// The innermost registry, and the outermost.
    tools: ToolRegistry,
    registry: ToolRegistry,
    is_hidden: Arc<AtomicBool>,
    payments: Log,
    seen: Log,
    wire: Wire,
    /// What the agent or the MCP client holds while its call waits.
    pending_run: Option<Run>,
    request_state: Value,
}

impl Cell {
    async fn new(entry_point: EntryPoint, rule: Rule, timing: Timing) -> Self {
        let journal = Journal::open("sqlite::memory:").await.unwrap();
        let (payments, seen, is_hidden) = (Log::default(), Log::default(), Arc::new(AtomicBool::new(false)));
        let hooked = |registry: ToolRegistry, name| match rule.has_hooks() {
            true => registry.with_hook(Redactor { registry: name, seen: seen.clone() }),
            false => registry,
        };
        let filtered = |registry: ToolRegistry| {
            let is_hidden = is_hidden.clone();
            registry.filtered(move |_| !is_hidden.load(Ordering::SeqCst))
        };

        let mut registry = hooked(ToolRegistry::new().with_journal(journal.clone()), "tools");
        let tier = if timing == Timing::Resumed { Tier::Confirm } else { Tier::Act };
        let schema = object(json!({ "n": { "type": "integer" } }));
        let paid = payments.clone();
        add(&registry, ToolSpec::new("pay", "Pay.", schema).with_tier(tier), move |_, args| {
            paid.push(&args["n"]);
            async { Ok(ToolResult::success("paid by card 4242")) }
        });
        Log::default().tool(&registry, "notify", Tier::Act);
        let tools = registry.clone();
        if rule == Rule::Filter {
            registry = filtered(registry);
        }
        if entry_point.has_front() {
            let front = CodeMode::new(builder(&registry).build_one_shot().unwrap()).into_registry().unwrap();
            registry = hooked(front, "front");
        }
        if !rule.prefix().is_empty() {
            let merger = ToolRegistry::new();
            merger.merge(rule.prefix(), &registry).unwrap();
            registry = hooked(merger, "merger");
        }
        if rule == Rule::AllThree {
            registry = filtered(registry);
        }

        let mut wire = Wire::to(McpServer::new(registry.clone()).with_elicitation(true));
        if entry_point == EntryPoint::McpHandshake {
            wire.shake_hands(json!({})).await;
        }
        Self {
            entry_point,
            rule,
            journal,
            tools,
            registry,
            is_hidden,
            payments,
            seen,
            wire,
            pending_run: None,
            request_state: json!(null),
        }
    }

    fn set_hidden(&self, is_hidden: bool) {
        self.is_hidden.store(is_hidden, Ordering::SeqCst);
        // An executor lists the tools anew only when they have changed.
        self.tools.unregister("notify").unwrap();
        Log::default().tool(&self.tools, "notify", Tier::Act);
    }

    /// What the hooks log when each sees one call: inwards before it, and outwards after it.
    fn every_hook(&self) -> Vec<String> {
        if !self.rule.has_hooks() {
            return Vec::new();
        }
        let mut layers = Vec::new();
        if !self.rule.prefix().is_empty() {
            layers.push(("merger", self.name()));
        }
        if self.entry_point.has_front() {
            layers.push(("front", self.entry_point.tool().to_owned()));
        }
        layers.push(("tools", "pay".to_owned()));
        let before = layers.iter().map(|(registry, tool)| format!("{registry} before {tool}"));
        let after = layers.iter().rev().map(|(registry, tool)| format!("{registry} after {tool}"));
        before.chain(after).collect()
    }

    fn name(&self) -> String {
        format!("{}{}", self.rule.prefix(), self.entry_point.tool())
    }

    fn arguments(&self) -> Value {
        match self.entry_point {
            EntryPoint::Script => json!({ "code": "pay(n=7)" }),
            EntryPoint::CallTool => json!({ "name": "pay", "arguments": { "n": 7 } }),
            _ => json!({ "n": 7 }),
        }
    }

    async fn call_or_resume(&mut self, pending_id: Option<&str>) -> String {
        match pending_id {
            Some(id) => self.resume(id).await,
            None => self.call().await,
        }
    }

    /// Gives what the caller is told.
    async fn call(&mut self) -> String {
        let call = ToolCall::from_value(self.name(), self.arguments());
        let params = json!({ "name": self.name(), "arguments": self.arguments() });
        match self.entry_point {
            EntryPoint::Direct | EntryPoint::Script | EntryPoint::CallTool => {
                self.registry.call(&ctx(), call).await.text().into_owned()
            }
            EntryPoint::Batch => {
                let notify = numbered(&format!("{}notify", self.rule.prefix()), 1);
                let results = self.registry.call_all(&ctx(), &[call, notify]).await;
                let was_skipped = results[1].error_kind() == Some(ErrorKind::Skipped);
                assert_eq!(was_skipped, results[0].pending_id().is_some());
                results[0].text().into_owned()
            }
            EntryPoint::Agent => {
                let run = self.agent(Some(calling(&[&self.name()]))).await.run(&ctx(), "Pay.").await.unwrap();
                self.pending_run = Some(run.clone());
                told_to_model(&run)
            }
            EntryPoint::McpHandshake => told_to_client(&self.wire.request("tools/call", params).await),
            EntryPoint::McpStateless => {
                let reply = self.wire.call(params).await;
                self.request_state = reply["result"]["requestState"].clone();
                told_to_client(&reply)
            }
        }
    }

    async fn resume(&mut self, id: &str) -> String {
        match self.entry_point {
            EntryPoint::Agent => {
                let run = self.pending_run.clone().unwrap();
                told_to_model(&self.agent(None).await.resume(&ctx(), run).await.unwrap())
            }
            EntryPoint::McpStateless => {
                let answered = json!({
                    "name": self.name(),
                    "arguments": self.arguments(),
                    "requestState": self.request_state,
                    "inputResponses": { "approval": { "action": "accept" } },
                });
                told_to_client(&self.wire.call(answered).await)
            }
            // A client that cannot be asked is told the id, and the host resumes its call.
            _ => self.registry.resume(&ctx(), id).await.text().into_owned(),
        }
    }

    /// An agent whose model gives this reply, if any, and then answers.
    async fn agent(&self, first_reply: Option<(u16, String)>) -> toolwright::agent::Agent {
        let (url, _) = scripted(first_reply.into_iter().chain([chat(json!({ "content": "Done." }))]).collect()).await;
        let model = Model::new(Provider::local(), "m").with_base_url(url);
        AgentBuilder::new("test").model(model).with_registry(self.registry.clone()).build().unwrap()
    }
}

fn told_to_model(run: &Run) -> String {
    if run.is_pending() {
        return run.pending_ids().join(" ");
    }
    let answer = run.history().iter().find(|message| message["role"] == "tool").unwrap();
    answer["content"].as_str().unwrap().to_owned()
}

fn told_to_client(reply: &Value) -> String {
    let places = ["/result/content/0/text", "/result/inputRequests/approval/params/message", "/error/message"];
    let told = places.iter().find_map(|place| reply.pointer(place)?.as_str());
    told.unwrap_or_else(|| panic!("{reply}")).to_owned()
}

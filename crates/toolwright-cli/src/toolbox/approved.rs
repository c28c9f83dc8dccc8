//! `autoApprove` and `alwaysAllow`: the tools that a server's entry allows without a question.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use toolwright::cli_support::approved_tools;
use toolwright::mcp::Upstream;

use super::readiness::Servers;

pub(super) struct Approved {
    /// For each name in the registry, the servers whose entries approve a tool of that name.
    approvers: HashMap<String, Vec<String>>,
    servers: Arc<OnceLock<Arc<Servers>>>,
}

impl Approved {
    pub(super) fn new(upstreams: &[Upstream], servers: Arc<OnceLock<Arc<Servers>>>) -> Self {
        let mut approvers = HashMap::<String, Vec<String>>::new();
        for upstream in upstreams {
            for tool in approved_tools(upstream) {
                approvers.entry(format!("{}_{tool}", upstream.name())).or_default().push(upstream.name().to_owned());
            }
        }
        Self { approvers, servers }
    }

    /// The name alone does not say whose a tool is: `a_b_c` may be `b_c` of the server `a`, or `c` of `a_b`.
    pub(super) fn covers(&self, tool: &str) -> bool {
        let (Some(approvers), Some(servers)) = (self.approvers.get(tool), self.servers.get()) else { return false };
        let statuses = servers.clients.statuses();
        let owner = statuses.iter().find(|status| status.tools().iter().any(|name| name == tool));
        owner.is_some_and(|owner| approvers.iter().any(|server| server == owner.name()))
    }
}

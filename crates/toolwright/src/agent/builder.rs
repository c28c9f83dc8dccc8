//! Puts an agent together.

use std::fmt;
use std::sync::Arc;

use super::endpoint::Endpoint;
use super::error::{AgentError, AgentErrorKind};
use super::model::Model;
use super::runner::Agent;
use crate::{Tool, ToolRegistry};

/// Puts an [`Agent`] together.
pub struct AgentBuilder<Ctx = ()> {
    name: String,
    model: Option<Model>,
    system_prompt: Option<String>,
    registry: ToolRegistry<Ctx>,
    tools: Vec<Box<dyn Tool<Ctx>>>,
    max_turns: usize,
}

impl<Ctx: Send + Sync + 'static> AgentBuilder<Ctx> {
    /// An agent with no model and no tools yet.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            model: None,
            system_prompt: None,
            registry: ToolRegistry::new(),
            tools: Vec::new(),
            max_turns: 20,
        }
    }

    /// Sets the model.
    #[must_use]
    pub fn model(mut self, model: Model) -> Self {
        self.model = Some(model);
        self
    }

    /// Sets the instructions that precede every conversation.
    #[must_use]
    pub fn system_prompt(mut self, prompt: impl Into<String>) -> Self {
        self.system_prompt = Some(prompt.into());
        self
    }

    /// Adds a tool.
    #[must_use]
    pub fn with_tool(mut self, tool: impl Tool<Ctx>) -> Self {
        self.tools.push(Box::new(tool));
        self
    }

    /// Uses a registry, with its hooks, approver and journal. The agent sees later changes to its tools, unless it is
    /// also given tools of its own; those are never added to the registry itself.
    #[must_use]
    pub fn with_registry(mut self, registry: ToolRegistry<Ctx>) -> Self {
        self.registry = registry;
        self
    }

    /// Sets how many times one run may ask the model. 20 by default.
    #[must_use]
    pub fn max_turns(mut self, turns: usize) -> Self {
        self.max_turns = turns;
        self
    }

    /// Makes the agent.
    ///
    /// # Errors
    ///
    /// If there is no model, its URL, key or a header is unfit, or a tool cannot be registered.
    pub fn build(self) -> Result<Agent<Ctx>, AgentError> {
        let unfit = |message: String| AgentError::new(AgentErrorKind::Configuration, message);
        let model = self.model.ok_or_else(|| unfit("the agent has no model; call `model`".into()))?;
        let registry = if self.tools.is_empty() { self.registry } else { self.registry.forked() };
        for tool in self.tools {
            registry.register(tool).map_err(|error| unfit(error.to_string()))?;
        }
        let endpoint = Arc::new(Endpoint::new(model.clone(), self.system_prompt).map_err(unfit)?);
        Ok(Agent {
            name: self.name.into(),
            model: model.into(),
            endpoint,
            registry,
            max_turns: self.max_turns,
            listener: Arc::new(|_| {}),
        })
    }
}

impl<Ctx> fmt::Debug for AgentBuilder<Ctx> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("AgentBuilder")
            .field("name", &self.name)
            .field("model", &self.model)
            .finish_non_exhaustive()
    }
}

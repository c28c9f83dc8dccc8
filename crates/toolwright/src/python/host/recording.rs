//! The record that a run keeps: a new script's, a corrected one's, or that of a stored script if it may go on.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::json;

use super::job::{Script, words};
use super::sandbox::{Sandbox, run_python_spec};
use crate::approval::{JournalError, Queue, Record, RequestKey, StoredScript};
use crate::context::ToolContext;
use crate::pipeline::{Entrance, choose_queue};
use crate::python::functions::catalog::Catalog;
use crate::registry::Requester;
use crate::replay::{Replay, script_record};
use crate::stored::digest::bindings_hash;
use crate::stored::record::ScriptEngine;
use crate::tool::ToolError;

impl<Ctx: Send + Sync + 'static> Sandbox<Ctx> {
    /// The record of a stored script that is run again from its start.
    pub(super) async fn load_replay(
        &self,
        ctx: &ToolContext<Ctx>,
        stored_script: &Arc<StoredScript>,
        script: &mut Script<'_>,
    ) -> Result<Replay, ToolError> {
        let replay = Replay::load(stored_script).await.map_err(JournalError::for_model)?;
        replay.load_plan().await.map_err(JournalError::for_model)?;
        // Its process died between claiming a failed run and storing the first step.
        if let Some(id) = script.continues().filter(|_| !replay.has_started()) {
            script.inherited = self.earlier_run(ctx, id).await?.into_effects();
        }
        Ok(replay)
    }

    /// Claims a failed run for a script that is starting, and gives the record to keep of that script.
    pub(super) async fn continue_run(
        &self,
        ctx: &ToolContext<Ctx>,
        id: &str,
        script: &mut Script<'_>,
        catalog: &Catalog,
        engine: Option<&ScriptEngine>,
    ) -> Result<Option<Replay>, ToolError> {
        let earlier = self.earlier_run(ctx, id).await?;
        let record = self.new_record(ctx, script, catalog, engine).map_err(JournalError::for_model)?;
        let mut replay = self.new_replay(ctx, script, catalog, engine).map_err(JournalError::for_model)?;
        if let (Some(claim), Some(entrance)) = (earlier.claim(record, &ctx.scope).await?, Entrance::of(ctx)) {
            replay = Some(Replay::stored(&claim.stored_script));
            entrance.add_claim(Box::new(claim));
        }
        script.inherited = earlier.into_effects();
        Ok(replay)
    }

    /// The record to keep of a script that is starting, if it could pause or be asked for its plan.
    pub(super) fn new_replay(
        &self,
        ctx: &ToolContext<Ctx>,
        script: &Script<'_>,
        catalog: &Catalog,
        engine: Option<&ScriptEngine>,
    ) -> Result<Option<Replay>, JournalError> {
        if script.keeps_state {
            return Ok(None);
        }
        let begin = |queue| Ok(Replay::new(queue, &ctx.scope, self.new_record(ctx, script, catalog, engine)?));
        let entrance = script.tool_arguments.and(Entrance::of(ctx));
        match choose_queue(&self.registry, None, entrance, ctx).and_then(Queue::of) {
            Some(queue) => begin(queue).map(Some),
            None if self.has_approver_of_plans(ctx) && !writes_in(script.code, catalog).is_empty() => {
                Ok(Some(begin(&self.memory)?.without_pauses()))
            }
            None => Ok(None),
        }
    }

    fn has_approver_of_plans(&self, ctx: &ToolContext<Ctx>) -> bool {
        let requesters = ctx.scope.inherited::<Requester<Ctx>>().and_then(|requester| requester.approver.as_ref());
        self.registry.policy.approver.iter().chain(requesters).any(|approver| approver.takes_plans())
    }

    fn new_record(
        &self,
        ctx: &ToolContext<Ctx>,
        script: &Script<'_>,
        catalog: &Catalog,
        engine: Option<&ScriptEngine>,
    ) -> Result<Record, JournalError> {
        let mut record = match (Entrance::of(ctx), script.tool_arguments) {
            (Some(entrance), Some(arguments)) => {
                let mut record = script_record(&ctx.scope, &entrance.spec, arguments.clone())?;
                record.set_route(&entrance.route.names);
                record
            }
            _ => script_record(&ctx.scope, &run_python_spec(String::new()), json!({ "code": script.code }))?,
        };
        record.body.writes = writes_in(script.code, catalog).into_iter().map(String::from).collect();
        record.body.bindings = self.bindings_of(ctx, script.code, catalog);
        record.body.engine = engine.cloned();
        // A script that another one runs is not the request.
        let request = ctx.scope.inherited::<RequestKey>().filter(|_| ctx.scope.nesting() == 1);
        record.body.request_key = request.map(|key| key.0.clone());
        Ok(record)
    }

    /// The digest of what the host binds for this caller, for each tool that the code mentions.
    fn bindings_of(&self, ctx: &ToolContext<Ctx>, code: &str, catalog: &Catalog) -> BTreeMap<String, String> {
        let mentioned = words(code).filter_map(|word| catalog.functions.get(word));
        let tools: BTreeSet<&str> = mentioned.map(|function| function.spec.name()).collect();
        let with_hash = |tool: &str| Some((tool.to_owned(), bindings_hash(self.registry.bound_values(tool, ctx))?));
        tools.into_iter().filter_map(with_hash).collect()
    }

    /// What a paused script has read so far was for the values that it began with. A tool that is gone is noticed later.
    pub(super) fn refuse_other_bindings(
        &self,
        ctx: &ToolContext<Ctx>,
        stored_script: &StoredScript,
        catalog: &Catalog,
    ) -> Result<(), ToolError> {
        for (tool, hash) in &stored_script.record.body.bindings {
            if catalog.find(tool).is_some()
                && bindings_hash(self.registry.bound_values(tool, ctx)).as_ref() != Some(hash)
            {
                let cause = format!("the bound arguments of {tool} are not those that it began with");
                return Err(ToolError::failed(format!("The script stays paused, because {cause}.")));
            }
        }
        Ok(())
    }
}

/// The rest of the script would call such a tool unasked and unrecorded, and a later replay would call it again.
pub(super) fn refuse_relabelled_writes(stored_script: &StoredScript, catalog: &Catalog) -> Result<(), ToolError> {
    let is_read_now = |name: &&String| catalog.functions.get(*name).is_some_and(|tool| !tool.spec.has_effects());
    match stored_script.record.body.writes.iter().find(is_read_now) {
        Some(name) => Err(ToolError::failed(format!(
            "The script stays paused, because {name} had effects when it began, and is now marked read-only."
        ))),
        None => Ok(()),
    }
}

/// The Python names of the tools with effects that the code mentions.
pub(super) fn writes_in<'a>(code: &'a str, catalog: &Catalog) -> BTreeSet<&'a str> {
    words(code).filter(|name| catalog.functions.get(*name).is_some_and(|tool| tool.spec.has_effects())).collect()
}

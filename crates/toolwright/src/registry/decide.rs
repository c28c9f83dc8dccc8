//! The decide step: hooks, the tier, approvers and the journal.

use std::sync::Arc;

use super::run::stop_error;
use super::table::Entry;
use super::{Admission, Ambient, Approval, Approver, CheckedCall, Decision, Gate, Policy, ScriptCall, ToolRegistry};
use crate::text::clip;
use crate::tool::{Arguments, ErrorKind, Stop, Tier, ToolContext, ToolError, ToolResult, ToolSpec};

/// One registry that a tool passes through, and its spec there.
pub(super) type Layer<'a, Ctx> = (&'a Policy<Ctx>, &'a ToolSpec);

impl<Ctx: Send + Sync + 'static> ToolRegistry<Ctx> {
    /// The registries whose rules bind a tool, from the one that it was first registered in to this one.
    #[inline]
    pub(super) fn layers<'a>(&'a self, entry: &'a Entry<Ctx>) -> impl Iterator<Item = Layer<'a, Ctx>> {
        entry.sources.iter().map(|(policy, spec)| (&**policy, spec)).chain([(&*self.policy, &entry.spec)])
    }

    /// Gives the context that the handler runs in, or the reason why it does not run.
    pub(super) async fn decide(
        &self,
        ctx: &ToolContext<Ctx>,
        entry: &Entry<Ctx>,
        arguments: &Arguments<'_>,
        gate: Option<&dyn Gate>,
    ) -> Result<ToolContext<Ctx>, ToolError> {
        let layers: Vec<Layer<'_, Ctx>> = self.layers(entry).collect();
        let hooks = ctx.scope.run(consult_hooks(ctx, &layers, arguments)).await;
        let asks = hooks.map_err(|stop| stop_error(stop, "A hook", &entry.spec, false))??;

        let mut unapproved = None;
        if !gate.is_some_and(Gate::is_approved) {
            unapproved = Self::seek_approval(ctx, &layers, asks, arguments).await?;
        }
        let queue = self.queue_for(ctx, &layers);
        let (gate, spec) = match (gate, &queue, &unapproved) {
            (Some(gate), ..) => (Some(gate), &entry.spec),
            (None, Some((queue, spec)), Some(_)) => (Some(&***queue), *spec),
            _ => (None, &entry.spec),
        };
        let attachment = match gate {
            Some(gate) => {
                let call = CheckedCall { spec, arguments };
                gate.admit(Admission { call, principal: ctx.principal(), unapproved }).await?
            }
            None => unapproved.map_or(Ok(None), Err)?,
        };
        let mut ctx = ctx.in_scope(ctx.scope.child(attachment));
        if entry.spec.resumable {
            let queue = queue.map(|(queue, _)| queue.clone());
            ctx = ctx.attach(ScriptCall { spec: entry.spec.clone(), arguments: arguments.to_value(), queue });
        }
        Ok(ctx)
    }

    /// The outermost journal, which can resume the call under every layer's rules.
    fn queue_for<'a>(
        &self,
        ctx: &'a ToolContext<Ctx>,
        layers: &[Layer<'a, Ctx>],
    ) -> Option<(&'a Arc<dyn Gate>, &'a ToolSpec)> {
        let own = layers.iter().rev().find_map(|(policy, spec)| Some((policy.queue.as_ref()?, *spec)));
        own.or_else(|| Some((ctx.scope.inherited::<Ambient<Ctx>>()?.queue.as_ref()?, layers.last()?.1)))
    }

    /// Each layer's question goes to its own approver, or else outwards: no source answers for its merger.
    async fn seek_approval(
        ctx: &ToolContext<Ctx>,
        layers: &[Layer<'_, Ctx>],
        asks: Vec<Option<String>>,
        arguments: &Arguments<'_>,
    ) -> Result<Option<ToolError>, ToolError> {
        let ambient = ctx.scope.inherited::<Ambient<Ctx>>().and_then(|ambient| ambient.approver.as_ref());
        let own = layers.iter().map(|layer| (layer.0.approver.as_ref(), *layer));
        let last_resort = layers.last().map(|layer| (ambient, *layer));
        let mut open = layers.first().filter(|(_, spec)| spec.tier() == Tier::Confirm).map(|_| String::new());
        for ((approver, (policy, spec)), ask) in own.chain(last_resort).zip(asks.into_iter().chain([None])) {
            open = ask.or(open);
            if let (Some(approver), Some(_)) = (approver, &open) {
                match Self::ask(ctx, policy, &**approver, &CheckedCall { spec, arguments }).await? {
                    Approval::Granted => open = None,
                    Approval::Refused(reason) => return Err(denied(spec.name(), &reason)),
                    Approval::Deferred => {}
                }
            }
        }
        Ok(open.zip(layers.last()).map(|(reason, (_, spec))| {
            let message = format!("`{}` needs approval and did not run. {reason}", clip(spec.name(), 128));
            ToolError::new(ErrorKind::ApprovalRequired, message.trim_end())
        }))
    }

    async fn ask(
        ctx: &ToolContext<Ctx>,
        policy: &Policy<Ctx>,
        approver: &dyn Approver<Ctx>,
        call: &CheckedCall<'_>,
    ) -> Result<Approval, ToolError> {
        let _suspension = ctx.scope.suspend();
        let waiting = ctx.clone().with_timeout(policy.settings.approval_timeout);
        match waiting.scope.run(approver.approve(&waiting, call)).await {
            Ok(approval) => Ok(approval),
            Err(Stop::TimedOut) => Ok(Approval::Deferred),
            Err(stop) => Err(stop_error(stop, "The approver", call.spec, false)),
        }
    }

    /// Lets the hooks see the result. If one of them fails, the result is withheld: it may have been theirs to redact.
    pub(super) async fn review(
        &self,
        ctx: &ToolContext<Ctx>,
        entry: &Entry<Ctx>,
        arguments: &Arguments<'_>,
        result: &mut ToolResult,
    ) {
        // Hooks must see a cancelled or timed-out call too, so they get time of their own.
        let limit = ctx.scope.detached().timed(self.policy.timeout_of(&entry.spec).max(REVIEW_TIME));
        let hooks = async {
            for (policy, spec) in self.layers(entry).collect::<Vec<_>>() {
                for hook in policy.hooks.iter().rev() {
                    hook.after(ctx, &CheckedCall { spec, arguments }, result).await;
                }
            }
        };
        if let Err(stop) = limit.run(hooks).await {
            *result = stop_error(stop, "A hook, after the call,", &entry.spec, true).into();
        }
    }
}

const REVIEW_TIME: std::time::Duration = std::time::Duration::from_secs(5);

/// For each layer, the reason why one of its hooks asks for approval.
async fn consult_hooks<Ctx: Send + Sync + 'static>(
    ctx: &ToolContext<Ctx>,
    layers: &[Layer<'_, Ctx>],
    arguments: &Arguments<'_>,
) -> Result<Vec<Option<String>>, ToolError> {
    let mut asks = vec![None; layers.len()];
    for (index, (policy, spec)) in layers.iter().enumerate().rev() {
        for hook in &policy.hooks {
            match hook.before(ctx, &CheckedCall { spec, arguments }).await {
                Decision::Continue => {}
                Decision::Ask(reason) => asks[index] = Some(reason),
                Decision::Deny(reason) => return Err(denied(spec.name(), &reason)),
            }
        }
    }
    Ok(asks)
}

pub(crate) fn denied(tool: &str, reason: &str) -> ToolError {
    let reason = if reason.is_empty() { "no reason was given" } else { reason };
    ToolError::new(ErrorKind::Denied, format!("`{}` was denied and did not run: {reason}", clip(tool, 128)))
}

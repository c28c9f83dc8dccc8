//! A registered tool: its spec, its compiled schema, and the registries that it was merged through.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use serde_json::{Map, Value};
use tokio::sync::Semaphore;

use super::binding::{Binding, BoundParameters, ParameterCache, is_same_name};
use super::policy::Policy;
use crate::arguments::Checker;
use crate::context::ToolContext;
use crate::middleware::Middleware;
use crate::tool::{DefinitionError, ToolSpec};

/// All that the pipeline needs of a tool, but its handler.
pub(crate) struct Entry<Ctx> {
    pub(crate) spec: ToolSpec,
    pub(crate) checker: Arc<Checker>,
    parameter_cache: Arc<ParameterCache>,
    /// One permit for each call that may run at once.
    pub(crate) slots: Option<Arc<Semaphore>>,
    /// The registries that the tool was merged from, the innermost first.
    sources: Vec<Source<Ctx>>,
}

struct Source<Ctx> {
    policy: Arc<Policy<Ctx>>,
    spec: ToolSpec,
}

/// One registry whose rules bind a tool, and the tool's spec there.
pub(crate) struct Layer<'a, Ctx> {
    pub(crate) policy: &'a Policy<Ctx>,
    pub(crate) spec: &'a ToolSpec,
}

impl<Ctx> Entry<Ctx> {
    pub(crate) fn new(mut spec: ToolSpec) -> Result<Self, DefinitionError> {
        static REGISTRATIONS: AtomicU64 = AtomicU64::new(0);
        spec.handler.registration = REGISTRATIONS.fetch_add(1, Ordering::Relaxed);
        vet(&spec)?;
        let refuse = |cause| DefinitionError::new(spec.name(), cause);
        // Validators need a `Value`, which is what reading in one pass saves.
        let reads_in_one_pass = spec.handler.input_type.is_some() && spec.validators.is_empty();
        let enforced = crate::schema::enforced_schema(spec.name(), spec.input_schema(), spec.handler.derive_schema());
        let checker = Checker::new(&enforced, reads_in_one_pass).map_err(refuse)?.into();
        if let Some(output) = spec.output_schema() {
            crate::schema::compile(output).map_err(|cause| refuse(format!("its output schema is broken: {cause}")))?;
        }
        let slots = spec.max_concurrency.map(|calls| Semaphore::new(calls.min(Semaphore::MAX_PERMITS)).into());
        Ok(Self { spec, checker, parameter_cache: Arc::default(), slots, sources: Vec::new() })
    }

    /// This entry of the registry whose policy is `source`, as another registry holds it after a merge.
    pub(super) fn merged(&self, prefix: &str, source: &Arc<Policy<Ctx>>) -> Result<Self, DefinitionError> {
        let mut spec = self.spec.clone().with_name(format!("{prefix}{}", self.spec.name()));
        if let Some(timeout) = spec.timeout().or(source.default_timeout) {
            spec = spec.with_timeout(timeout);
        }
        vet(&spec)?;
        let mut sources = self.sources.clone();
        sources.push(Source { policy: source.clone(), spec: self.spec.clone() });
        Ok(Self {
            spec,
            checker: self.checker.clone(),
            parameter_cache: self.parameter_cache.clone(),
            slots: self.slots.clone(),
            sources,
        })
    }

    /// The layers from the registry where the tool was first registered, out to the handle with this `policy`.
    #[inline]
    pub(crate) fn layers<'a>(
        &'a self,
        policy: &'a Policy<Ctx>,
    ) -> impl DoubleEndedIterator<Item = Layer<'a, Ctx>> + Clone {
        (0..self.layer_count()).map(move |depth| self.layer(depth, policy))
    }

    /// Whether `test` holds for the policy of any of the [`layers`](Self::layers).
    #[inline]
    pub(crate) fn any_layer(&self, policy: &Policy<Ctx>, test: impl Fn(&Policy<Ctx>) -> bool) -> bool {
        test(policy) || self.sources.iter().any(|source| test(&source.policy))
    }

    /// The middleware at a position among that of all the layers, and the spec that it sees. The outermost layer's
    /// comes first, and within a layer the one added first.
    #[inline]
    pub(crate) fn middleware_at<'a>(
        &'a self,
        position: usize,
        policy: &'a Policy<Ctx>,
    ) -> Option<(&'a dyn Middleware<Ctx>, &'a ToolSpec)> {
        if self.sources.is_empty() {
            return policy.middleware.get(position).map(|middleware| (&**middleware, &self.spec));
        }
        self.merged_middleware_at(position, policy)
    }

    fn merged_middleware_at<'a>(
        &'a self,
        position: usize,
        policy: &'a Policy<Ctx>,
    ) -> Option<(&'a dyn Middleware<Ctx>, &'a ToolSpec)> {
        let of_layer = |number: usize| {
            // Handles that are cloned from one share its middleware. Met twice, a cache would wait for itself.
            let is_further_in = move |middleware: &Arc<dyn Middleware<Ctx>>| {
                self.sources[..number]
                    .iter()
                    .flat_map(|source| &source.policy.middleware)
                    .any(|inner| Arc::ptr_eq(inner, middleware))
            };
            let layer = self.layer(number, policy);
            let own = layer.policy.middleware.iter().filter(move |middleware| !is_further_in(middleware));
            own.map(move |middleware| (&**middleware, layer.spec))
        };
        (0..self.layer_count()).rev().flat_map(of_layer).nth(position)
    }

    /// The values that the host gives these parameters for this caller. The innermost binding of a name stands, since a
    /// registry further out does not see that parameter.
    pub(crate) fn bound_values(
        &self,
        policy: &Policy<Ctx>,
        parameters: &[String],
        ctx: &ToolContext<Ctx>,
    ) -> Map<String, Value> {
        let value_of = |parameter: &String| {
            let binding = self.bindings(policy).find(|binding| is_same_name(&binding.name, parameter))?;
            Some((parameter.clone(), (binding.value)(ctx)))
        };
        parameters.iter().filter_map(value_of).collect()
    }

    /// The bindings of all the [`layers`](Self::layers), the innermost first.
    fn bindings<'a>(&'a self, policy: &'a Policy<Ctx>) -> impl Iterator<Item = &'a Binding<Ctx>> + Clone {
        self.layers(policy).flat_map(|layer| &layer.policy.bindings).map(Arc::as_ref)
    }

    #[inline]
    pub(crate) fn has_bindings(&self, policy: &Policy<Ctx>) -> bool {
        self.any_layer(policy, |policy| !policy.bindings.is_empty())
    }

    /// Which arguments are the host's to give. `None` if no layer binds any name.
    pub(crate) fn bound_parameters(&self, policy: &Policy<Ctx>) -> Option<Arc<BoundParameters>> {
        let names = self.bindings(policy).map(|binding| &binding.name);
        self.has_bindings(policy).then(|| self.parameter_cache.get(&self.spec, names))
    }

    #[inline]
    pub(crate) fn layer_count(&self) -> usize {
        self.sources.len() + 1
    }

    /// One of the [`layers`](Self::layers). The innermost is number 0.
    #[inline]
    pub(crate) fn layer<'a>(&'a self, number: usize, policy: &'a Policy<Ctx>) -> Layer<'a, Ctx> {
        match self.sources.get(number) {
            Some(source) => Layer { policy: &source.policy, spec: &source.spec },
            None => Layer { policy, spec: &self.spec },
        }
    }
}

impl<Ctx> Clone for Source<Ctx> {
    fn clone(&self) -> Self {
        Self { policy: self.policy.clone(), spec: self.spec.clone() }
    }
}

fn vet(spec: &ToolSpec) -> Result<(), DefinitionError> {
    let cause = match &spec.defect {
        Some(defect) => defect.as_str(),
        None if spec.name().is_empty() => "its name is empty",
        None if spec.name().contains(char::is_control) => "its name has a control character",
        None if spec.max_concurrency == Some(0) => "its concurrency limit is 0, so it could never run",
        None => return Ok(()),
    };
    Err(DefinitionError::new(spec.name(), cause))
}

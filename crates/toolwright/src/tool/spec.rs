//! The description of a tool.

use std::any::Any;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::error::ToolError;
use super::keeper::Keeper;
use crate::arguments::InputType;
use crate::schema::{DeriveSchema, required_names, standardise};

/// How much a tool can do, and so how it is treated.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Tier {
    /// It only reads, so calls may overlap.
    Observe,
    /// It may have effects.
    #[default]
    Act,
    /// It runs only once approved.
    Confirm,
}

/// A rule about arguments that a schema cannot state. It runs after the schema has passed.
///
/// Any `Fn(&Value) -> Result<(), ToolError>` is one.
pub trait ToolValidator: Send + Sync + 'static {
    /// Judges the mended arguments.
    ///
    /// # Errors
    ///
    /// A [`ToolError::invalid`] that tells the model what to change.
    fn validate(&self, args: &Value) -> Result<(), ToolError>;
}

impl<F: Fn(&Value) -> Result<(), ToolError> + Send + Sync + 'static> ToolValidator for F {
    fn validate(&self, args: &Value) -> Result<(), ToolError> {
        self(args)
    }
}

/// All that a registry knows of a tool. Cheap to clone.
///
/// It deserialises from the definitions of OpenAI (flat or under `function`), Anthropic, Gemini and MCP, and
/// serialises as MCP's. Validators, limits, tags, idempotence and [`Tier::Confirm`] are not read from any, so set those
/// afterwards.
///
/// ```
/// use toolwright::prelude::*;
///
/// let spec: ToolSpec = serde_json::from_value(json!({
///     "name": "get_weather",
///     "input_schema": { "type": "object", "properties": { "city": { "type": "string" } } }
/// }))?;
/// let spec = spec.with_required_fields(["city"]).with_tier(Tier::Observe);
/// assert_eq!(spec.input_schema()["required"], json!(["city"]));
/// # anyhow::Ok(())
/// ```
#[derive(Clone)]
pub struct ToolSpec {
    name: Arc<str>,
    description: Arc<str>,
    /// Present if each caller gets a description of their own. It holds a `registry::Describe`.
    pub(crate) describe: Option<Arc<dyn Any + Send + Sync>>,
    input_schema: Arc<Value>,
    output_schema: Option<Arc<Value>>,
    tier: Tier,
    is_idempotent: bool,
    tags: Vec<Arc<str>>,
    timeout: Option<Duration>,
    pub(crate) max_result_bytes: Option<usize>,
    pub(crate) max_concurrency: Option<usize>,
    pub(crate) mending: bool,
    pub(crate) validators: Vec<Arc<dyn ToolValidator>>,
    /// The `annotations` of the definition that it was read from, kept to be written out again.
    pub(super) annotations: Option<Arc<Map<String, Value>>>,
    /// Likewise its `title`, `icons` and `_meta`, which are for an MCP client and not for a model.
    pub(super) extras: Option<Arc<Map<String, Value>>>,
    pub(crate) handler: HandlerTraits,
    /// A mistake in the definition, to be reported at registration.
    pub(crate) defect: Option<String>,
}

/// What a spec tells of the handler behind it. It stays with the handler when a tool is registered under another spec.
#[derive(Clone, Default)]
pub(crate) struct HandlerTraits {
    pub(crate) input_type: Option<InputType>,
    /// Present if the tool leads to the tools of another registry. It holds an `approval::Door`.
    pub(crate) door: Option<Arc<dyn Any + Send + Sync>>,
    /// Present if results that are too large to show are kept, and not cut.
    pub(crate) keeper: Option<Arc<dyn Keeper>>,
    /// The result comes from outside, so a call waits for it in a journal.
    pub(crate) is_external: bool,
    /// Set when the tool is registered, to a number that no other registration has.
    pub(crate) registration: u64,
    /// Where an imported tool comes from. Only its importer knows the type.
    pub(crate) source: Option<Arc<dyn Any + Send + Sync>>,
}

impl HandlerTraits {
    /// Where the input schema came from, if it came from a type.
    pub(crate) fn derive_schema(&self) -> Option<DeriveSchema> {
        self.input_type?.derive_schema
    }
}

impl ToolSpec {
    /// A spec of tier [`Tier::Act`]. A name is any non-empty text without control characters.
    ///
    /// The schema is JSON Schema 2020-12 unless its `$schema` says otherwise. The type words `dict`, `float`,
    /// `tuple` and `any`, type names in capitals and `nullable` are rewritten to their standard forms.
    pub fn new(name: impl Into<String>, description: impl Into<String>, input_schema: Value) -> Self {
        Self {
            name: name.into().into(),
            description: description.into().into(),
            describe: None,
            input_schema: standardised(input_schema),
            output_schema: None,
            tier: Tier::default(),
            is_idempotent: false,
            tags: Vec::new(),
            timeout: None,
            max_result_bytes: None,
            max_concurrency: None,
            mending: true,
            validators: Vec::new(),
            annotations: None,
            extras: None,
            handler: HandlerTraits::default(),
            defect: None,
        }
    }

    /// Notes the type that the handler reads, which lets the registry check and read in one pass.
    pub(crate) fn reading<T: DeserializeOwned + Send + 'static>(mut self) -> Self {
        self.handler.input_type = Some(InputType::of::<T>());
        self
    }

    /// The spec for a caller who gives only some of the arguments. The handler does not read just those.
    pub(crate) fn with_shown_schema(mut self, schema: Arc<Value>) -> Self {
        self.input_schema = schema;
        self.handler.input_type = None;
        self
    }

    pub(crate) fn without_output_schema(mut self) -> Self {
        self.output_schema = None;
        self
    }

    /// Renames the tool.
    #[must_use]
    pub fn with_name(mut self, name: impl Into<String>) -> Self {
        self.name = name.into().into();
        self
    }

    /// Replaces the description.
    #[must_use]
    pub fn with_description(mut self, description: impl Into<String>) -> Self {
        self.description = description.into().into();
        self.describe = None;
        self
    }

    /// Replaces the schema of the arguments.
    #[must_use]
    pub fn with_input_schema(mut self, schema: Value) -> Self {
        self.input_schema = standardised(schema);
        // A wrapper that changes the schema reads the arguments its own way.
        self.handler.input_type = None;
        self
    }

    /// Describes the result, for Python stubs and MCP clients. Results are not checked against it.
    #[must_use]
    pub fn with_output_schema(mut self, schema: Value) -> Self {
        self.output_schema = Some(standardised(schema));
        self
    }

    /// Sets the tier.
    #[must_use]
    pub fn with_tier(mut self, tier: Tier) -> Self {
        self.tier = tier;
        self
    }

    /// With `true`, says that making a call twice has the effect of making it once, as when the handler passes an
    /// idempotency key on. [Middleware](crate::middleware) may then start the handler again.
    #[must_use]
    pub fn with_idempotent(mut self, is_idempotent: bool) -> Self {
        self.is_idempotent = is_idempotent;
        self
    }

    /// Adds labels for your own filters, hooks and middleware to go by. No model or client is told of them.
    #[must_use]
    pub fn with_tags(mut self, tags: impl IntoIterator<Item = impl Into<String>>) -> Self {
        for tag in tags.into_iter().map(Into::into) {
            if !self.has_tag(&tag) {
                self.tags.push(tag.into());
            }
        }
        self
    }

    /// Sets where this tool's result text is cut on its way to a model or an MCP client, in place of the registry's
    /// limit. It does not shorten a refusal. Host code and scripts always get the text whole.
    #[must_use]
    pub fn with_max_result_bytes(mut self, bytes: usize) -> Self {
        self.max_result_bytes = Some(bytes);
        self
    }

    /// Sets the time-out, in place of the registry's default.
    #[must_use]
    pub fn with_timeout(mut self, timeout: Duration) -> Self {
        self.timeout = Some(timeout);
        self
    }

    /// Lets at most this many calls run at once. The others wait, and the wait counts against their time-out.
    #[must_use]
    pub fn with_max_concurrency(mut self, calls: usize) -> Self {
        self.max_concurrency = Some(calls);
        self
    }

    /// With `false`, slips in this tool's arguments are refused rather than mended.
    #[must_use]
    pub fn with_mending(mut self, mending: bool) -> Self {
        self.mending = mending;
        self
    }

    /// Adds names to the schema's `required`, so that the model is told too.
    #[must_use]
    pub fn with_required_fields(mut self, fields: impl IntoIterator<Item = impl Into<String>>) -> Self {
        // A schema of any other shape is refused at registration.
        if let Value::Object(schema) = Arc::make_mut(&mut self.input_schema)
            && let Value::Array(required) = schema.entry("required").or_insert(Value::Array(Vec::new()))
        {
            for field in fields.into_iter().map(|field| Value::String(field.into())) {
                if !required.contains(&field) {
                    required.push(field);
                }
            }
        }
        self
    }

    /// Adds validators. They run in order, and the first failure stops the call.
    #[must_use]
    pub fn with_validators(mut self, validators: Vec<Box<dyn ToolValidator>>) -> Self {
        self.validators.extend(validators.into_iter().map(Arc::from));
        self
    }

    /// The tool's name.
    #[inline]
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What the model is told the tool does.
    pub fn description(&self) -> &str {
        &self.description
    }

    /// The schema of the arguments.
    pub fn input_schema(&self) -> &Value {
        &self.input_schema
    }

    /// The schema of the result.
    pub fn output_schema(&self) -> Option<&Value> {
        self.output_schema.as_deref()
    }

    /// The names of the required arguments, in order.
    pub fn required_fields(&self) -> Vec<&str> {
        required_names(&self.input_schema).collect()
    }

    /// The tier.
    #[inline]
    pub fn tier(&self) -> Tier {
        self.tier
    }

    /// Whether the tool was [declared idempotent](Self::with_idempotent).
    pub fn is_idempotent(&self) -> bool {
        self.is_idempotent
    }

    /// The tags, in the order that they were added.
    pub fn tags(&self) -> impl Iterator<Item = &str> {
        self.tags.iter().map(|tag| &**tag)
    }

    /// Whether the tool has exactly this tag.
    pub fn has_tag(&self, tag: &str) -> bool {
        self.tags().any(|own| own == tag)
    }

    /// Whether calls must keep their order and never be repeated. Those of any other tool may overlap.
    pub(crate) fn has_effects(&self) -> bool {
        self.tier != Tier::Observe
    }

    /// The tool's own time-out, if it does not use the registry's default.
    #[inline]
    pub fn timeout(&self) -> Option<Duration> {
        self.timeout
    }
}

fn standardised(mut schema: Value) -> Arc<Value> {
    standardise(&mut schema);
    Arc::new(schema)
}

impl fmt::Debug for ToolSpec {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("ToolSpec")
            .field("name", &self.name)
            .field("description", &self.description)
            .field("input_schema", &self.input_schema)
            .field("output_schema", &self.output_schema)
            .field("tier", &self.tier)
            .field("tags", &self.tags)
            .field("timeout", &self.timeout)
            .finish_non_exhaustive()
    }
}

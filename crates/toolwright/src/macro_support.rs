//! What the macros' expansions call. It is not part of the API and may change in any release.
//!
//! A `#[tool]` function's return type picks its conversion by method resolution: an inherent method wins over a
//! trait's, and a method that takes `self` over one that takes `&self`.

#![allow(missing_docs, missing_debug_implementations)]

use std::fmt::Display;
use std::marker::PhantomData;
use std::sync::Arc;

use async_trait::async_trait;
use futures_util::future::BoxFuture;
pub use regex::escape;
use schemars::transform::Transform;
use schemars::{JsonSchema, Schema};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
pub use toolwright_macros::erase;
pub use {anyhow, schemars, serde};

use crate::arguments::InputType;
use crate::{Arguments, Tool, ToolContext, ToolResult, ToolSpec};

pub fn spec<I: DeserializeOwned + Send + 'static>(name: &str, description: &str, schema: Value) -> ToolSpec {
    ToolSpec::new(name, description, schema).reading::<I>()
}

pub fn derived_spec<I: DeserializeOwned + JsonSchema + Send + 'static>(name: &str, description: &str) -> ToolSpec {
    let mut spec = ToolSpec::new(name, description, crate::schema::input_schema_of::<I>());
    spec.handler.input_type = Some(InputType::derived::<I>());
    spec
}

/// The transform that `derive(Schema)` adds for each constraint on a field.
pub fn constraint(item_depth: usize, keyword: &'static str, value: impl Into<Value>) -> impl Transform {
    let value = value.into();
    move |field: &mut Schema| crate::schema::keep_constraint(field, item_depth, keyword, &value)
}

/// The transform that `derive(Schema)` adds for a field with aliases.
pub fn field_aliases(aliases: &'static [&'static str]) -> impl Transform {
    move |field: &mut Schema| crate::schema::keep_field_aliases(field, aliases)
}

/// The transform that `derive(Schema)` adds to an enum for each variant with aliases.
pub fn variant_aliases(
    tag: Option<&'static str>,
    name: &'static str,
    aliases: &'static [&'static str],
) -> impl Transform {
    move |schema: &mut Schema| crate::schema::keep_variant_aliases(schema, tag, name, aliases)
}

type Method<T, Ctx> =
    for<'a> fn(Arc<T>, &'a ToolContext<Ctx>, Arguments<'a>) -> BoxFuture<'a, anyhow::Result<ToolResult>>;

/// One tool of a `#[toolset]`.
pub fn method_tool<T, Ctx>(toolset: &Arc<T>, spec: ToolSpec, method: Method<T, Ctx>) -> Box<dyn Tool<Ctx>>
where
    T: Send + Sync + 'static,
    Ctx: Send + Sync + 'static,
{
    Box::new(MethodTool { toolset: toolset.clone(), spec, method })
}

struct MethodTool<T, Ctx> {
    toolset: Arc<T>,
    spec: ToolSpec,
    method: Method<T, Ctx>,
}

#[async_trait]
impl<T: Send + Sync + 'static, Ctx: Send + Sync + 'static> Tool<Ctx> for MethodTool<T, Ctx> {
    fn spec(&self) -> ToolSpec {
        self.spec.clone()
    }

    async fn execute(&self, ctx: &ToolContext<Ctx>, args: Arguments<'_>) -> anyhow::Result<ToolResult> {
        (self.method)(self.toolset.clone(), ctx, args).await
    }
}

pub async fn blocking<Ctx>(
    ctx: &ToolContext<Ctx>,
    handler: impl FnOnce() -> anyhow::Result<ToolResult> + Send + 'static,
) -> anyhow::Result<ToolResult> {
    crate::tool::run_blocking(ctx, handler).await
}

/// Stands for the return type `R`.
pub struct Returns<R>(pub PhantomData<R>);

/// Stands for the success type `T`, and knows how to get it from an `R`.
pub struct Success<R, T>(fn(R) -> anyhow::Result<T>);

pub fn returns<R>(_: &R) -> Returns<R> {
    Returns(PhantomData)
}

impl<T, E: Into<anyhow::Error>> Returns<Result<T, E>> {
    pub fn success(self) -> Success<Result<T, E>, T> {
        Success(|result| result.map_err(Into::into))
    }
}

/// Without this, `Err("no")` would be the success `{"Err":"no"}`.
pub trait AnyResult<T, E>: Sized {
    fn success(self) -> Success<Result<T, E>, T>
    where
        E: Display,
    {
        Success(|result| result.map_err(|error| anyhow::Error::msg(error.to_string())))
    }
}

impl<T, E> AnyResult<T, E> for Returns<Result<T, E>> {}

pub trait AnyValue<T> {
    fn success(&self) -> Success<T, T> {
        Success(Ok)
    }
}

impl<T> AnyValue<T> for Returns<T> {}

impl<R> Success<R, ToolResult> {
    pub fn convert(self, returned: R) -> anyhow::Result<ToolResult> {
        self.0(returned)
    }
}

impl<R> Success<R, String> {
    pub fn convert(self, returned: R) -> anyhow::Result<ToolResult> {
        self.0(returned).map(ToolResult::success)
    }
}

pub trait AsJson<R, T> {
    fn convert(self, returned: R) -> anyhow::Result<ToolResult>
    where
        T: Serialize;
}

impl<R, T> AsJson<R, T> for Success<R, T> {
    #[inline]
    fn convert(self, returned: R) -> anyhow::Result<ToolResult>
    where
        T: Serialize,
    {
        Ok(ToolResult::json(&self.0(returned)?)?)
    }
}

impl<R, T: JsonSchema> Success<R, T> {
    pub fn describe(self, spec: ToolSpec) -> ToolSpec {
        crate::schema::output_schema_of::<T>().into_iter().fold(spec, ToolSpec::with_output_schema)
    }
}

pub trait Undescribed: Sized {
    fn describe(self, spec: ToolSpec) -> ToolSpec {
        spec
    }
}

impl<R, T> Undescribed for Success<R, T> {}

//! Tools from async functions and closures.

use std::any::Any;
use std::fmt;
use std::marker::PhantomData;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::checked::Arguments;
use super::result::ToolResult;
use super::spec::ToolSpec;
use super::traits::Tool;
use crate::arguments::InputType;
use crate::context::ToolContext;
use crate::schema::{input_schema_of, output_schema_of};

/// A tool from an async function and a schema written by hand.
///
/// The function takes its input, or a [`ToolContext`] and its input.
///
/// ```
/// use toolwright::prelude::*;
///
/// # #[tokio::main] async fn main() {
/// let echo = native_tool("echo", "Give it back", json!({ "type": "object" }), |args: Value| async { Ok(args) });
/// assert_eq!(execute_native(&echo, json!({ "a": 1 })).await.text(), r#"{"a":1}"#);
/// # }
/// ```
pub fn native_tool<F: Handler<M>, M>(
    name: impl Into<String>,
    description: impl Into<String>,
    input_schema: Value,
    handler: F,
) -> NativeTool<F, M> {
    let spec = ToolSpec::new(name, description, input_schema).reading::<F::Input>();
    NativeTool { spec, handler, arity: PhantomData }
}

/// A tool from an async function whose types give the input and output schemas.
///
/// ```
/// use toolwright::prelude::*;
///
/// #[derive(serde::Deserialize, Schema)]
/// struct Square {
///     side: u16,
/// }
///
/// # #[tokio::main] async fn main() {
/// let area = typed_tool("area", "Area of a square", |square: Square| async move { Ok(u32::from(square.side).pow(2)) });
/// assert_eq!(execute_native(&area, json!({ "side": 3 })).await.text(), "9");
/// # }
/// ```
pub fn typed_tool<F, M>(name: impl Into<String>, description: impl Into<String>, handler: F) -> NativeTool<F, M>
where
    F: Handler<M, Input: JsonSchema, Output: JsonSchema>,
{
    let mut tool = native_tool(name, description, input_schema_of::<F::Input>(), handler);
    tool.spec.handler.input_type = Some(InputType::derived::<F::Input>());
    if let Some(output) = output_schema_of::<F::Output>() {
        tool.spec = tool.spec.with_output_schema(output);
    }
    tool
}

/// An async function that can be a tool: `Fn(Input)` or `Fn(ToolContext<Ctx>, Input)`, giving an
/// `anyhow::Result<Output>`. `M` tells the two apart and is always inferred. This trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a tool's handler",
    note = "write `|input: Input| async move {{ Ok(output) }}` or `|ctx: ToolContext<State>, input: Input| async move {{ … }}`",
    note = "`Input` must implement `Deserialize`, the output `Serialize`, and the future `Send`"
)]
pub trait Handler<M>: sealed::Sealed<M> + Send + Sync + 'static {
    /// What the checked arguments are read into.
    type Input: DeserializeOwned + Send + 'static;
    /// What the function gives: a [`ToolResult`] as it is, a `String` as text, anything else as JSON.
    type Output: Serialize + 'static;
}

mod sealed {
    pub trait Sealed<M> {}
}

/// What [`native_tool`] and [`typed_tool`] make.
pub struct NativeTool<F, M> {
    spec: ToolSpec,
    handler: F,
    arity: PhantomData<fn(M)>,
}

impl<F, M> NativeTool<F, M> {
    /// The tool's spec.
    pub fn spec(&self) -> ToolSpec {
        self.spec.clone()
    }
}

impl<F: Clone, M> Clone for NativeTool<F, M> {
    fn clone(&self) -> Self {
        Self { spec: self.spec.clone(), handler: self.handler.clone(), arity: PhantomData }
    }
}

impl<F, M> fmt::Debug for NativeTool<F, M> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("NativeTool").field("spec", &self.spec).finish_non_exhaustive()
    }
}

/// Implements the traits for one arity of function: its generic state if it has one, its parameters, and how to call it.
macro_rules! handler {
    ([$($state:ident)?] ($($parameter:ty),+) |$handler:ident, $ctx:pat_param, $input:ident| $call:expr) => {
        impl<$($state,)? F: Fn($($parameter),+) -> Fut, Fut, I> sealed::Sealed<($($parameter,)+)> for F {}

        impl<$($state,)? F, Fut, I, O> Handler<($($parameter,)+)> for F
        where
            F: Fn($($parameter),+) -> Fut + Send + Sync + 'static,
            Fut: Future<Output = anyhow::Result<O>> + Send,
            I: DeserializeOwned + Send + 'static,
            O: Serialize + 'static,
        {
            type Input = I;
            type Output = O;
        }

        #[async_trait]
        impl<Ctx, F, Fut, I, O> Tool<Ctx> for NativeTool<F, ($($parameter,)+)>
        where
            Ctx: Send + Sync + 'static,
            F: Fn($($parameter),+) -> Fut + Send + Sync + 'static,
            Fut: Future<Output = anyhow::Result<O>> + Send,
            I: DeserializeOwned + Send + 'static,
            O: Serialize + 'static,
        {
            fn spec(&self) -> ToolSpec {
                self.spec.clone()
            }

            async fn execute(&self, ctx: &ToolContext<Ctx>, args: Arguments<'_>) -> anyhow::Result<ToolResult> {
                let ($handler, $ctx, $input) = (&self.handler, ctx, args.parse::<I>()?);
                into_result($call.await?)
            }
        }
    };
}

handler!([](I) | handler, _, input | handler(input));
handler!([Ctx] (ToolContext<Ctx>, I) |handler, ctx, input| handler(ctx.clone(), input));

fn into_result<O: Serialize + 'static>(mut output: O) -> anyhow::Result<ToolResult> {
    let any: &mut dyn Any = &mut output;
    if let Some(result) = any.downcast_mut::<ToolResult>() {
        return Ok(std::mem::take(result));
    }
    if let Some(text) = any.downcast_mut::<String>() {
        return Ok(ToolResult::success(std::mem::take(text)));
    }
    Ok(ToolResult::json(&output)?)
}

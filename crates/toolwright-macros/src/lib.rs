//! The macros of [`toolwright`](https://docs.rs/toolwright). Use them through that crate.

#![warn(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

mod aliases;
mod constraints;
mod derive;
mod function;
mod handler;
mod options;
mod parameter;
mod toolset;

use proc_macro::TokenStream;
use quote::quote;
use syn::{DeriveInput, parse_macro_input};

/// Makes a tool of a function. `fn find_items` stays callable, and `FindItemsTool` is what to register.
///
/// The doc comment is the description, the parameters give the input schema, and the return type gives the output
/// schema if it derives `Schema`. A parameter whose type is spelt `&ToolContext<State>` gets the context. A function
/// that is not `async` runs on the blocking pool.
/// It may return any `Serialize` type or a `ToolResult`, bare or in a `Result`.
///
/// | Option | Sets |
/// | --- | --- |
/// | `name = "…"` | the name, by default the function's |
/// | `description = "…"` | the description, in place of the doc comment |
/// | `tier = Observe` | `Observe`, `Act` (the default) or `Confirm` |
/// | `timeout = "30s"` | the time-out, in `ms`, `s`, `m` or `h`, or as any `Duration` expression |
/// | `schema = json!(…)` | the input schema, in place of the derived one |
/// | `tags = ["…"]` | labels for your own rules to go by |
/// | `idempotent` | that making a call twice is the same as making it once, so middleware may try it again |
///
/// A parameter takes a doc comment, `#[serde(…)]`, `#[schemars(…)]` and `#[arg(…)]` with any of `description = "…"`,
/// `rename = "…"`, `default`, `default = value`, `flatten`, `range(min = …, max = …)`, `length(min = …, max = …)`
/// and `regex(pattern = "…")`. On a type that takes both numbers and strings, a range holds for `"95"` as it does for
/// `95`. A limit that can never apply, such as a range on a `String`, is logged as a warning at registration.
///
/// ```
/// use toolwright::prelude::*;
///
/// /// Repeat a word.
/// #[tool(tier = Observe, timeout = "2s")]
/// fn repeat(
///     /// The word to repeat.
///     word: &str,
///     #[arg(default = 2, range(max = 10))] times: usize,
/// ) -> String {
///     word.repeat(times)
/// }
///
/// let registry = ToolRegistry::new();
/// registry.register(RepeatTool)?;
/// assert_eq!(registry.blocking_execute("repeat", json!({ "word": "ha" }))?, "haha");
/// # anyhow::Ok(())
/// ```
#[proc_macro_attribute]
pub fn tool(options: TokenStream, item: TokenStream) -> TokenStream {
    function::expand(options.into(), item.into()).into()
}

/// Makes tools of a type's methods, for `ToolRegistry::register_all`.
///
/// Each method with [`#[tool]`](macro@tool) becomes one, and takes the same options and parameters as a function does.
/// It has `&self`, `self: Arc<Self>` or no `self`, and stays callable. Other methods are left alone. Those that take a
/// context must agree on its state, and a type has one such block for each state.
///
/// | Option | Sets |
/// | --- | --- |
/// | `prefix = "…"` | what comes before each tool's name |
/// | `tags = ["…"]` | tags that each tool has beside its own |
///
/// ```
/// use std::sync::atomic::{AtomicU32, Ordering};
/// use toolwright::prelude::*;
///
/// #[derive(Default)]
/// struct Counter(AtomicU32);
///
/// #[toolwright::toolset(prefix = "counter_")]
/// impl Counter {
///     /// Add to the count, and give what it was before.
///     #[tool]
///     async fn add(&self, amount: u32) -> u32 {
///         self.0.fetch_add(amount, Ordering::Relaxed)
///     }
/// }
///
/// let registry = ToolRegistry::new();
/// registry.register_all(Counter::default())?;
/// assert_eq!(registry.blocking_execute("counter_add", json!({ "amount": 2 }))?, 0);
/// # anyhow::Ok(())
/// ```
#[proc_macro_attribute]
pub fn toolset(options: TokenStream, item: TokenStream) -> TokenStream {
    toolset::expand(options.into(), item.into()).into()
}

/// Makes a tool of a type that implements `ToolLogic`, with the schema given as `#[tool(schema = json!(…))]`.
///
/// It takes the options of [`macro@tool`]. The name is by default the type's in snake case, without a final `Tool`.
#[proc_macro_derive(Tool, attributes(tool))]
pub fn derive_tool(item: TokenStream) -> TokenStream {
    let item = parse_macro_input!(item as DeriveInput);
    derive::expand(&item, true).unwrap_or_else(syn::Error::into_compile_error).into()
}

/// Makes a tool of a type that implements `ToolLogic`, with the schema derived from its `Input`.
///
/// It takes the options of [`macro@tool`]. The name is by default the type's in snake case, without a final `Tool`.
#[proc_macro_derive(TypedTool, attributes(tool))]
pub fn derive_typed_tool(item: TokenStream) -> TokenStream {
    let item = parse_macro_input!(item as DeriveInput);
    derive::expand(&item, false).unwrap_or_else(syn::Error::into_compile_error).into()
}

/// Gives a type a JSON Schema, so that it can be a tool's input or output.
///
/// This is schemars' `JsonSchema` derive, without the need to depend on schemars: doc comments, `#[serde(…)]` and
/// `#[schemars(…)]` all count. As a tool's input, the type refuses unknown keys unless it flattens a map. A
/// `#[serde(alias)]` is accepted in a call, and is not shown in the schema.
/// Other crates' types need schemars' feature for them, as in `cargo add schemars --features uuid1,chrono04,url2`.
///
/// ```
/// #[derive(serde::Deserialize, toolwright::Schema)]
/// #[serde(rename_all = "camelCase")]
/// struct Booking {
///     /// How many will come.
///     #[schemars(range(min = 1, max = 12))]
///     party_size: u8,
/// }
/// ```
#[proc_macro_derive(Schema, attributes(schemars, serde))]
pub fn derive_schema(item: TokenStream) -> TokenStream {
    let mut item = parse_macro_input!(item as DeriveInput);
    // Later derives would run a second time, and their helper attributes mean nothing to schemars.
    item.attrs.retain(|attribute| {
        ["doc", "serde", "schemars", "repr", "deprecated"].iter().any(|name| attribute.path().is_ident(name))
    });
    constraints::add_transforms(&mut item.data);
    aliases::add_transforms(&mut item);
    quote! {
        #[derive(::toolwright::macro_support::schemars::JsonSchema)]
        #[::toolwright::macro_support::erase]
        #[schemars(crate = "::toolwright::macro_support::schemars")]
        #item
    }
    .into()
}

/// Removes the copy of an item that `derive(Schema)` makes for schemars to read.
#[doc(hidden)]
#[proc_macro_attribute]
pub fn erase(_: TokenStream, _: TokenStream) -> TokenStream {
    TokenStream::new()
}

//! `derive(Tool)` and `derive(TypedTool)`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::ext::IdentExt;
use syn::{DeriveInput, Error, Result, parse_quote};

use crate::options::Options;

pub(crate) fn expand(item: &DeriveInput, needs_schema: bool) -> Result<TokenStream> {
    let mut options = Options::default();
    for attribute in item.attrs.iter().filter(|attribute| attribute.path().is_ident("tool")) {
        attribute.parse_nested_meta(|option| options.parse(&option))?;
    }
    let name = &item.ident;
    if needs_schema && options.schema.is_none() {
        let advice = "add `#[tool(schema = json!({ … }))]`, or derive `TypedTool` to take the schema from `Input`";
        return Err(Error::new_spanned(name, advice));
    }
    let input = quote!(<Self as ::toolwright::ToolLogic<__Ctx>>::Input);
    let spec = options.spec(name, &options.name_or(&default_name(&name.unraw().to_string())), &item.attrs, &input)?;

    let mut generics = item.generics.clone();
    generics.params.push(parse_quote!(__Ctx: ::core::marker::Send + ::core::marker::Sync + 'static));
    let bounds = &mut generics.make_where_clause().predicates;
    bounds.push(parse_quote!(Self: ::toolwright::ToolLogic<__Ctx>));
    if options.schema.is_none() {
        bounds.push(parse_quote!(#input: ::toolwright::JsonSchema));
    }
    let (parameters, _, bounds) = generics.split_for_impl();
    let (_, arguments, _) = item.generics.split_for_impl();
    Ok(quote! {
        #[::toolwright::async_trait]
        impl #parameters ::toolwright::Tool<__Ctx> for #name #arguments #bounds {
            fn spec(&self) -> ::toolwright::ToolSpec {
                #spec
            }

            async fn execute(
                &self,
                ctx: &::toolwright::ToolContext<__Ctx>,
                args: ::toolwright::Arguments<'_>,
            ) -> ::toolwright::macro_support::anyhow::Result<::toolwright::ToolResult> {
                <Self as ::toolwright::ToolLogic<__Ctx>>::execute(self, ctx, args.parse()?).await
            }
        }
    })
}

/// `HTTPFetchTool` gives `http_fetch`.
fn default_name(type_name: &str) -> String {
    let letters: Vec<char> =
        type_name.strip_suffix("Tool").filter(|rest| !rest.is_empty()).unwrap_or(type_name).chars().collect();
    let mut name = String::new();
    for (index, letter) in letters.iter().enumerate() {
        let starts_word = index > 0
            && letter.is_uppercase()
            && (!letters[index - 1].is_uppercase() || letters.get(index + 1).is_some_and(|next| next.is_lowercase()));
        name.extend(starts_word.then_some('_').into_iter().chain(letter.to_lowercase()));
    }
    name
}

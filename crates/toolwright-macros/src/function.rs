//! Expands `#[tool]` on a function.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use syn::ext::IdentExt;
use syn::parse::Parser;
use syn::{Error, Ident, ItemFn, Result};

use crate::handler::{Handler, state_or_any, strip_parameters};
use crate::options::Options;

pub(crate) fn expand(options: TokenStream, item: TokenStream) -> TokenStream {
    let Ok(mut function) = syn::parse2::<ItemFn>(item.clone()) else {
        let advice = "`#[tool]` takes a function; for a struct, put `#[derive(TypedTool)]` above this attribute";
        let error = Error::new(proc_macro2::Span::call_site(), advice).into_compile_error();
        return quote!(#error #item);
    };
    let tool = expand_tool(options, &function).unwrap_or_else(Error::into_compile_error);
    // The function is kept even after a mistake, so that its callers add no errors of their own.
    strip_parameters(&mut function.sig);
    quote!(#function #tool)
}

fn expand_tool(written: TokenStream, function: &ItemFn) -> Result<TokenStream> {
    let mut options = Options::default();
    syn::meta::parser(|option| options.parse(&option)).parse2(written)?;
    let signature = &function.sig;
    if let Some(receiver) = signature.receiver() {
        let advice = "a method is a tool only in a toolset; put `#[toolwright::toolset]` on its `impl` block";
        return Err(Error::new_spanned(receiver, advice));
    }
    let handler = Handler::new(signature, &function.attrs, options)?;

    let (generic, state) = state_or_any(handler.state());
    let visibility = &function.vis;
    let tool = type_name(&signature.ident);
    let docs = format!("The tool made from the function `{}`.", signature.ident.unraw());
    let spec = handler.spec(&handler.name())?;
    let items = handler.items();
    let body = handler.body(&signature.ident.to_token_stream(), None);
    Ok(quote! {
        #[doc = #docs]
        #[derive(Clone, Copy, Debug, Default)]
        #visibility struct #tool;

        const _: () = {
            #items

            impl #tool {
                /// The tool's spec.
                #visibility fn spec(&self) -> ::toolwright::ToolSpec {
                    #spec
                }
            }

            #[::toolwright::async_trait]
            impl<#generic> ::toolwright::Tool<#state> for #tool {
                fn spec(&self) -> ::toolwright::ToolSpec {
                    #tool::spec(self)
                }

                #[allow(unused_variables)]
                async fn execute(
                    &self,
                    __ctx: &::toolwright::ToolContext<#state>,
                    __args: ::toolwright::Arguments<'_>,
                ) -> ::toolwright::macro_support::anyhow::Result<::toolwright::ToolResult> {
                    #body
                }
            }
        };
    })
}

fn type_name(function: &Ident) -> Ident {
    let capitalised =
        |word: &str| word.chars().take(1).flat_map(char::to_uppercase).chain(word.chars().skip(1)).collect::<String>();
    let words: String = function.unraw().to_string().split('_').map(capitalised).collect();
    let lead = if words.starts_with(|first: char| first.is_numeric()) { "_" } else { "" };
    format_ident!("{lead}{words}Tool", span = function.span())
}

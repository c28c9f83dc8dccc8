//! Expands `#[tool]` on a function.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::parse::Parser;
use syn::spanned::Spanned;
use syn::{Error, FnArg, Ident, ItemFn, Result, ReturnType};

use crate::options::Options;
use crate::parameter::{self, Argument, Parameter};

pub(crate) fn expand(options: TokenStream, item: TokenStream) -> TokenStream {
    let Ok(mut function) = syn::parse2::<ItemFn>(item.clone()) else {
        let advice = "`#[tool]` takes a function; for a struct, put `#[derive(TypedTool)]` above this attribute";
        let error = Error::new(proc_macro2::Span::call_site(), advice).into_compile_error();
        return quote!(#error #item);
    };
    let tool = expand_tool(options, &function).unwrap_or_else(Error::into_compile_error);
    // The function is kept even after a mistake, so that its callers add no errors of their own.
    for parameter in &mut function.sig.inputs {
        if let FnArg::Typed(parameter) = parameter {
            parameter.attrs.retain(|attribute| !parameter::is_ours(attribute));
        }
    }
    quote!(#function #tool)
}

fn expand_tool(written: TokenStream, function: &ItemFn) -> Result<TokenStream> {
    let mut options = Options::default();
    syn::meta::parser(|option| options.parse(&option)).parse2(written)?;
    let signature = &function.sig;
    if let Some(generic) = signature.generics.type_params().next() {
        return Err(Error::new_spanned(
            generic,
            "a tool cannot be generic, because its schema is fixed; name the type",
        ));
    }
    let parameters = signature.inputs.iter().map(Parameter::classify).collect::<Result<Vec<_>>>()?;
    let mut states = parameters.iter().zip(&signature.inputs).filter_map(|(parameter, written)| match parameter {
        Parameter::Context { state, .. } => Some((state, written)),
        Parameter::Argument(_) => None,
    });
    let (generics, state) = match states.next() {
        Some((state, _)) => (quote!(), state.to_token_stream()),
        None => (quote!(<__Ctx: ::core::marker::Send + ::core::marker::Sync + 'static>), quote!(__Ctx)),
    };
    if let Some((_, second)) = states.next() {
        return Err(Error::new_spanned(second, "a tool has one context; remove this parameter"));
    }

    let mut attributes = parameters.iter().flat_map(Parameter::attributes);
    if let Some(schema) =
        options.schema.as_ref().filter(|_| attributes.any(|attribute| attribute.path().is_ident("schemars")))
    {
        let advice = "this schema would replace the parameters' own limits and descriptions; move them into it";
        return Err(Error::new_spanned(schema, advice));
    }

    let (visibility, name) = (&function.vis, signature.ident.unraw().to_string());
    let tool = type_name(&signature.ident);
    let docs = format!("The tool made from the function `{name}`.");
    let spec = options.spec(&signature.ident, &name, &function.attrs, &quote!(__Input))?;
    let spec = with_output_schema(&spec, &signature.output);
    let input = input_struct(&parameters, options.schema.is_none());
    let body = body(function, &parameters);
    Ok(quote! {
        #[doc = #docs]
        #[derive(Clone, Copy, Debug, Default)]
        #visibility struct #tool;

        const _: () = {
            #[allow(unused_imports)]
            use ::toolwright::macro_support::{AnyResult as _, AnyValue as _, AsJson as _, Undescribed as _};

            #input

            impl #tool {
                /// The tool's spec.
                #visibility fn spec(&self) -> ::toolwright::ToolSpec {
                    #spec
                }
            }

            #[::toolwright::async_trait]
            impl #generics ::toolwright::Tool<#state> for #tool {
                fn spec(&self) -> ::toolwright::ToolSpec {
                    #tool::spec(self)
                }

                #[allow(unused_variables)]
                async fn execute(
                    &self,
                    __ctx: &::toolwright::ToolContext<#state>,
                    __args: ::toolwright::Arguments<'_>,
                ) -> ::toolwright::macro_support::anyhow::Result<::toolwright::ToolResult> {
                    let __input: __Input = __args.parse()?;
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

fn input_struct(parameters: &[Parameter], derives_schema: bool) -> TokenStream {
    let arguments: Vec<&Argument> = (parameters.iter())
        .filter_map(|parameter| if let Parameter::Argument(argument) = parameter { Some(argument) } else { None })
        .collect();
    let fields = arguments.iter().map(|Argument { name, owned, attributes, .. }| quote!(#(#attributes)* #name: #owned));
    let defaults = arguments.iter().filter_map(|argument| argument.default.as_ref());
    let schema = derives_schema.then(|| quote!(#[derive(::toolwright::Schema)]));
    quote! {
        #[derive(::toolwright::macro_support::serde::Deserialize)]
        #schema
        #[serde(crate = "::toolwright::macro_support::serde")]
        #[allow(non_snake_case)]
        struct __Input { #(#fields),* }

        #(#[allow(non_snake_case)] #defaults)*
    }
}

fn with_output_schema(spec: &TokenStream, output: &ReturnType) -> TokenStream {
    let returned = match output {
        ReturnType::Default => quote!(()),
        ReturnType::Type(_, ty) if is_nameable(ty.to_token_stream()) => quote!(#ty),
        ReturnType::Type(..) => return spec.clone(),
    };
    quote_spanned! {output.span()=>
        ::toolwright::macro_support::Returns::<#returned>(::core::marker::PhantomData).success().describe(#spec)
    }
}

/// Whether a type can be written outside its function: it has no `impl Trait` and no lifetime of the function's.
fn is_nameable(tokens: TokenStream) -> bool {
    let text = tokens.to_string().replace("'static", "").replace("'_", "");
    !text.contains('\'') && !text.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == "impl")
}

fn body(function: &ItemFn, parameters: &[Parameter]) -> TokenStream {
    let (name, is_async) = (&function.sig.ident, function.sig.asyncness.is_some());
    let context = if is_async { quote!(__ctx) } else { quote!(&__owned) };
    let passed = parameters.iter().map(|parameter| match parameter {
        Parameter::Context { borrowed: true, .. } => context.clone(),
        Parameter::Context { borrowed: false, .. } => quote!(::core::clone::Clone::clone(#context)),
        Parameter::Argument(argument) => argument.access.clone(),
    });
    let wait = is_async.then(|| quote!(.await));
    let returned = quote!(__returned);
    let convert = quote_spanned! {function.sig.output.span()=>
        ::toolwright::macro_support::returns(&#returned).success().convert(#returned)
    };
    let call = quote! {
        let #returned = #name(#(#passed),*) #wait;
        #convert
    };
    if is_async {
        return call;
    }
    quote! {
        let __owned = ::core::clone::Clone::clone(__ctx);
        ::toolwright::macro_support::blocking(__ctx, move || { #call }).await
    }
}

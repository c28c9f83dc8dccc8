//! Expands `#[toolset]` on an `impl` block.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use syn::parse::Parser;
use syn::{Attribute, Error, Expr, ImplItem, ImplItemFn, ItemImpl, LitStr, Meta, Receiver, ReceiverKind, Result, Type};

use crate::handler::{Handler, state_or_any, strip_parameters, words};
use crate::options::{self, Options};

pub(crate) fn expand(options: TokenStream, item: TokenStream) -> TokenStream {
    let Ok(mut block) = syn::parse2::<ItemImpl>(item.clone()) else {
        let advice = "`#[toolset]` takes an `impl` block; put it on the one whose methods have `#[tool]`";
        let error = Error::new(Span::call_site(), advice).into_compile_error();
        return quote!(#error #item);
    };
    let toolset = expand_toolset(options, &block).unwrap_or_else(Error::into_compile_error);
    // The methods are kept even after a mistake, so that their callers add no errors of their own.
    for item in &mut block.items {
        if let ImplItem::Fn(method) = item
            && method.attrs.iter().any(is_tool_attribute)
        {
            method.attrs.retain(|attribute| !is_tool_attribute(attribute));
            strip_parameters(&mut method.sig);
        }
    }
    quote!(#block #toolset)
}

/// The options in `#[toolset(…)]`, which hold for all of its tools.
#[derive(Default)]
struct SharedOptions {
    prefix: Option<String>,
    tags: Option<Vec<Expr>>,
}

impl SharedOptions {
    fn parse(written: TokenStream) -> Result<Self> {
        let mut shared = Self::default();
        let parser = syn::meta::parser(|option| {
            let is_repeated = if option.path.is_ident("prefix") {
                let prefix = option.value().and_then(|value| value.parse::<LitStr>());
                let prefix = prefix.map_err(|_| option.error("write `prefix = \"…\"`"))?;
                shared.prefix.replace(prefix.value()).is_some()
            } else if option.path.is_ident("tags") {
                shared.tags.replace(options::tags(&option)?).is_some()
            } else {
                return Err(
                    option.error("unknown option; write `prefix` or `tags`, and any other in a method's `#[tool(…)]`")
                );
            };
            if is_repeated { Err(options::given_twice(&option)) } else { Ok(()) }
        });
        parser.parse2(written)?;
        Ok(shared)
    }
}

/// A method with `#[tool]`.
struct Method<'a> {
    item: &'a ImplItemFn,
    handler: Handler<'a>,
    /// How the method gets its `self` from the `Arc` in `__this`.
    receiver: Option<TokenStream>,
}

fn expand_toolset(written: TokenStream, block: &ItemImpl) -> Result<TokenStream> {
    let shared = SharedOptions::parse(written)?;
    if let Some((path, _)) = &block.trait_ {
        let advice = "`#[toolset]` takes a type's own `impl` block; write methods there that call the trait's";
        return Err(Error::new_spanned(path, advice));
    }
    let methods = tool_methods(block)?;
    let (generic, state) = state_or_any(shared_state(&methods)?);
    let tools = methods.iter().map(|method| method.to_tool(&shared, &state)).collect::<Result<Vec<_>>>()?;

    let mut generics = block.generics.clone();
    generics.params.extend(generic);
    if !block.generics.params.is_empty() {
        let bound = syn::parse_quote!(Self: ::core::marker::Send + ::core::marker::Sync + 'static);
        generics.make_where_clause().predicates.push(bound);
    }
    let (parameters, _, bounds) = generics.split_for_impl();
    let self_type = &block.self_ty;
    Ok(quote! {
        impl #parameters ::toolwright::Toolset<#state> for #self_type #bounds {
            #[allow(unused_variables, unused_mut)]
            fn tools(self: ::std::sync::Arc<Self>) -> ::std::vec::Vec<::std::boxed::Box<dyn ::toolwright::Tool<#state>>> {
                let mut __tools = ::std::vec::Vec::new();
                #(#tools)*
                __tools
            }
        }
    })
}

/// Reports the mistakes of all the methods together.
fn tool_methods(block: &ItemImpl) -> Result<Vec<Method<'_>>> {
    let mut methods: Vec<Method<'_>> = Vec::new();
    let mut errors = Vec::new();
    for item in &block.items {
        let ImplItem::Fn(item) = item else { continue };
        if !item.attrs.iter().any(is_tool_attribute) {
            continue;
        }
        match Method::new(item, block) {
            Ok(method) if methods.iter().any(|earlier| earlier.clashes_with(&method)) => {
                let advice = format!("another method's tool is named `{}`; rename one of them", method.handler.name());
                errors.push(Error::new_spanned(&item.sig.ident, advice));
            }
            Ok(method) => methods.push(method),
            Err(error) => errors.push(error),
        }
    }
    let mut errors = errors.into_iter();
    if let Some(mut first) = errors.next() {
        first.extend(errors);
        return Err(first);
    }
    if methods.is_empty() {
        return Err(Error::new_spanned(&block.self_ty, "this toolset has no tools; put `#[tool]` on a method"));
    }
    Ok(methods)
}

/// The state that the methods' contexts have. All the tools go into one registry, so there can be only one.
fn shared_state<'a>(methods: &'a [Method<'_>]) -> Result<Option<&'a Type>> {
    let mut states = methods.iter().filter_map(|method| method.handler.state().map(|state| (method, state)));
    let Some((_, first)) = states.next() else { return Ok(None) };
    let spelling = |state: &Type| state.to_token_stream().to_string();
    match states.find(|(_, state)| spelling(state) != spelling(first)) {
        Some((method, _)) => {
            let advice =
                format!("the tools of one toolset share one state; write `ToolContext<{}>` here too", spelling(first));
            Err(Error::new_spanned(&method.item.sig.ident, advice))
        }
        None => Ok(Some(first)),
    }
}

impl<'a> Method<'a> {
    fn new(item: &'a ImplItemFn, block: &ItemImpl) -> Result<Self> {
        let mut options = Options::default();
        for attribute in item.attrs.iter().filter(|attribute| is_tool_attribute(attribute)) {
            if !matches!(attribute.meta, Meta::Path(_)) {
                attribute.parse_nested_meta(|option| options.parse(&option))?;
            }
        }
        let receiver = item.sig.receiver().map(pass_self).transpose()?;
        let handler = Handler::new(&item.sig, &item.attrs, options)?;

        // The input is a struct of its own, which cannot see the block's generics.
        let is_generic =
            |word: &str| word == "Self" || block.generics.type_params().any(|generic| generic.ident == word);
        for argument in handler.arguments() {
            if words(&argument.owned.to_token_stream().to_string()).any(is_generic) {
                let advice = "an argument cannot be generic or `Self`, because its schema is fixed; name the type";
                return Err(Error::new_spanned(&argument.name, advice));
            }
            let (attributes, default) = (&argument.attributes, &argument.default);
            let options = attributes.iter().filter(|attribute| !attribute.path().is_ident("doc"));
            if quote!(#(#options)* #default).to_string().replace(' ', "").contains("Self::") {
                let advice = "`Self` has no meaning in an argument's options; write the type's name";
                return Err(Error::new_spanned(&argument.name, advice));
            }
        }
        Ok(Self { item, handler, receiver })
    }

    fn conditions(&self) -> impl Iterator<Item = &Attribute> {
        self.item.attrs.iter().filter(|attribute| attribute.path().is_ident("cfg"))
    }

    /// Two methods under `#[cfg]` may never exist together. If they do, registering them fails.
    fn clashes_with(&self, other: &Self) -> bool {
        self.handler.name() == other.handler.name() && self.conditions().chain(other.conditions()).next().is_none()
    }

    /// A block that adds the tool to `__tools`.
    fn to_tool(&self, shared: &SharedOptions, state: &TokenStream) -> Result<TokenStream> {
        let name = format!("{}{}", shared.prefix.as_deref().unwrap_or_default(), self.handler.name());
        let spec = self.handler.spec(&name)?;
        let tags = options::with_tags(shared.tags.as_deref());
        let items = self.handler.items();
        let method = &self.item.sig.ident;
        let body = self.handler.body(&quote!(Self::#method), self.receiver.clone());
        let conditions = self.conditions();
        Ok(quote! {
            #(#conditions)*
            {
                #items
                __tools.push(::toolwright::macro_support::method_tool::<Self, #state>(&self, #spec #tags, |__this, __ctx, __args| {
                    ::std::boxed::Box::pin(async move { #body })
                }));
            }
        })
    }
}

fn pass_self(receiver: &Receiver) -> Result<TokenStream> {
    let written = match &receiver.kind {
        ReceiverKind::Reference(_, _, None) => return Ok(quote!(&*__this)),
        ReceiverKind::Typed(_, written) => &**written,
        ReceiverKind::Reference(..) => return Err(shared_self_only(receiver)),
        _ => {
            return Err(Error::new_spanned(
                receiver,
                "a tool is called many times; write `&self` or `self: Arc<Self>`",
            ));
        }
    };
    match written {
        Type::Reference(reference) if reference.mutability.is_some() => Err(shared_self_only(receiver)),
        // It becomes `&Self` if that is what the method takes.
        Type::Reference(_) => Ok(quote!(&__this)),
        _ => Ok(quote!(__this)),
    }
}

fn shared_self_only(receiver: &Receiver) -> Error {
    Error::new_spanned(receiver, "calls may overlap; write `&self`, and keep what changes in a `Mutex`")
}

fn is_tool_attribute(attribute: &Attribute) -> bool {
    attribute.path().segments.last().is_some_and(|segment| segment.ident == "tool")
}

//! What a function and a method share as tools: the input type, the spec and the call.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Attribute, Error, FnArg, Result, ReturnType, Signature, Type};

use crate::options::Options;
use crate::parameter::{self, Argument, Parameter};

/// A function or a method that is to be a tool's handler.
pub(crate) struct Handler<'a> {
    signature: &'a Signature,
    docs: &'a [Attribute],
    options: Options,
    /// All but `self`.
    parameters: Vec<Parameter>,
}

impl<'a> Handler<'a> {
    pub(crate) fn new(signature: &'a Signature, docs: &'a [Attribute], options: Options) -> Result<Self> {
        if let Some(generic) = signature.generics.type_params().next() {
            let advice = "a tool cannot be generic, because its schema is fixed; name the type";
            return Err(Error::new_spanned(generic, advice));
        }
        let mut parameters = Vec::new();
        for written in &signature.inputs {
            let FnArg::Typed(written) = written else { continue };
            let parameter = Parameter::classify(written)?;
            if parameter.state().is_some() && parameters.iter().any(|earlier: &Parameter| earlier.state().is_some()) {
                return Err(Error::new_spanned(written, "a tool has one context; remove this parameter"));
            }
            parameters.push(parameter);
        }

        let mut attributes = parameters.iter().flat_map(Parameter::attributes);
        if let Some(schema) = &options.schema
            && attributes.any(|attribute| attribute.path().is_ident("schemars"))
        {
            let advice = "this schema would replace the parameters' own limits and descriptions; move them into it";
            return Err(Error::new_spanned(schema, advice));
        }
        Ok(Self { signature, docs, options, parameters })
    }

    /// The tool's name, without any prefix.
    pub(crate) fn name(&self) -> String {
        self.options.name_or(&self.signature.ident.unraw().to_string())
    }

    /// The `State` of its `ToolContext<State>`, if it takes one.
    pub(crate) fn state(&self) -> Option<&Type> {
        self.parameters.iter().find_map(Parameter::state)
    }

    pub(crate) fn arguments(&self) -> impl Iterator<Item = &Argument> {
        self.parameters.iter().filter_map(Parameter::as_argument)
    }

    /// The items that [`spec`](Self::spec) and [`body`](Self::body) need in scope, `__Input` above all.
    pub(crate) fn items(&self) -> TokenStream {
        let fields =
            self.arguments().map(|Argument { name, owned, attributes, .. }| quote!(#(#attributes)* #name: #owned));
        let defaults = self.arguments().filter_map(|argument| argument.default.as_ref());
        let schema = self.options.schema.is_none().then(|| quote!(#[derive(::toolwright::Schema)]));
        quote! {
            #[allow(unused_imports)]
            use ::toolwright::macro_support::{AnyResult as _, AnyValue as _, AsJson as _, Undescribed as _};

            #[derive(::toolwright::macro_support::serde::Deserialize)]
            #schema
            #[serde(crate = "::toolwright::macro_support::serde")]
            #[allow(non_snake_case)]
            struct __Input { #(#fields),* }

            #(#[allow(non_snake_case)] #defaults)*
        }
    }

    /// An expression for the spec of a tool with this name.
    pub(crate) fn spec(&self, name: &str) -> Result<TokenStream> {
        let spec = self.options.spec(&self.signature.ident, name, self.docs, &quote!(__Input))?;
        let output = &self.signature.output;
        let returned = match output {
            ReturnType::Default => quote!(()),
            ReturnType::Type(_, ty) if is_nameable(ty.to_token_stream()) => quote!(#ty),
            ReturnType::Type(..) => return Ok(spec),
        };
        Ok(quote_spanned! {output.span()=>
            ::toolwright::macro_support::Returns::<#returned>(::core::marker::PhantomData).success().describe(#spec)
        })
    }

    /// The async code that calls `function` with `__ctx` and `__args`, after the `receiver` if it has one.
    pub(crate) fn body(&self, function: &TokenStream, receiver: Option<TokenStream>) -> TokenStream {
        let is_async = self.signature.asyncness.is_some();
        let context = if is_async { quote!(__ctx) } else { quote!(&__owned) };
        let passed = receiver.into_iter().chain(self.parameters.iter().map(|parameter| match parameter {
            Parameter::Context { borrowed: true, .. } => context.clone(),
            Parameter::Context { borrowed: false, .. } => quote!(::core::clone::Clone::clone(#context)),
            Parameter::Argument(argument) => argument.access.clone(),
        }));
        let wait = is_async.then(|| quote!(.await));
        let returned = quote!(__returned);
        let convert = quote_spanned! {self.signature.output.span()=>
            ::toolwright::macro_support::returns(&#returned).success().convert(#returned)
        };
        let mut call = quote! {
            let #returned = #function(#(#passed),*) #wait;
            #convert
        };
        if !is_async {
            call = quote! {
                let __owned = ::core::clone::Clone::clone(__ctx);
                ::toolwright::macro_support::blocking(__ctx, move || { #call }).await
            };
        }
        quote! {
            let __input: __Input = __args.parse()?;
            #call
        }
    }
}

/// The generic parameter and the type for the state of a tool that takes this one, or that takes none and so fits any.
pub(crate) fn state_or_any(state: Option<&Type>) -> (Option<syn::GenericParam>, TokenStream) {
    match state {
        Some(state) => (None, state.to_token_stream()),
        None => (Some(syn::parse_quote!(__Ctx: ::core::marker::Send + ::core::marker::Sync + 'static)), quote!(__Ctx)),
    }
}

/// Removes the attributes that have moved to the input type, and that a parameter cannot have.
pub(crate) fn strip_parameters(signature: &mut Signature) {
    for parameter in &mut signature.inputs {
        if let FnArg::Typed(parameter) = parameter {
            parameter.attrs.retain(|attribute| !parameter::is_ours(attribute));
        }
    }
}

/// Whether a type can be written outside its function: it has no `impl Trait` and no lifetime of the function's.
fn is_nameable(tokens: TokenStream) -> bool {
    let text = tokens.to_string().replace("'static", "").replace("'_", "");
    !text.contains('\'') && !words(&text).any(|word| word == "impl")
}

pub(crate) fn words(code: &str) -> impl Iterator<Item = &str> {
    code.split(|c: char| !c.is_alphanumeric() && c != '_')
}

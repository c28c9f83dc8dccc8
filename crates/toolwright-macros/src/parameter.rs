//! Classifies the parameters of a `#[tool]` function or method.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::ext::IdentExt;
use syn::meta::ParseNestedMeta;
use syn::{
    Attribute, Error, Expr, ExprLit, GenericArgument, Ident, Lit, LitStr, Pat, PatType, PathArguments, Result, Token,
    Type, parse_quote,
};

pub(crate) enum Parameter {
    Context { state: Type, borrowed: bool },
    Argument(Argument),
}

/// One field of the struct that the arguments are read into.
pub(crate) struct Argument {
    pub(crate) name: Ident,
    pub(crate) owned: Type,
    /// How the function gets the field: as it is, or borrowed.
    pub(crate) access: TokenStream,
    pub(crate) attributes: Vec<Attribute>,
    /// The function that serde calls for a default.
    pub(crate) default: Option<TokenStream>,
}

/// Whether an attribute belongs on the field, and not on the function's parameter.
pub(crate) fn is_ours(attribute: &Attribute) -> bool {
    ["doc", "arg", "serde", "schemars"].iter().any(|name| attribute.path().is_ident(name))
}

impl Parameter {
    pub(crate) fn attributes(&self) -> &[Attribute] {
        if let Self::Argument(argument) = self { &argument.attributes } else { &[] }
    }

    pub(crate) fn as_argument(&self) -> Option<&Argument> {
        if let Self::Argument(argument) = self { Some(argument) } else { None }
    }

    pub(crate) fn state(&self) -> Option<&Type> {
        if let Self::Context { state, .. } = self { Some(state) } else { None }
    }

    pub(crate) fn classify(parameter: &PatType) -> Result<Self> {
        if let Some(context) = context(&parameter.ty) {
            return Ok(context);
        }
        let Pat::Ident(pattern) = &*parameter.pat else {
            return Err(Error::new_spanned(&parameter.pat, "the model passes arguments by name; write `name: Type`"));
        };
        let name = pattern.ident.clone();
        let (owned, access) = owned_form(&parameter.ty, &name)?;
        if quote!(#owned).to_string().contains('&') {
            return Err(Error::new_spanned(
                &parameter.ty,
                "what an argument holds must be owned; write `String` for `&str`",
            ));
        }
        let mut argument = Argument { name, owned, access, attributes: Vec::new(), default: None };
        for attribute in parameter.attrs.iter().filter(|attribute| is_ours(attribute)) {
            if attribute.path().is_ident("arg") {
                attribute.parse_nested_meta(|option| argument.add_option(&option))?;
            } else {
                argument.attributes.push(attribute.clone());
            }
        }
        Ok(Self::Argument(argument))
    }
}

/// Looks through the invisible group around a type that `macro_rules` passed in.
fn bare(ty: &Type) -> &Type {
    if let Type::Group(group) = ty { bare(&group.elem) } else { ty }
}

/// The first type argument of a type named `name`, which is `()` if it has none.
fn argument_of(ty: &Type, name: &str) -> Option<Type> {
    let Type::Path(path) = bare(ty) else { return None };
    match &path.path.segments.last().filter(|segment| segment.ident == name)?.arguments {
        PathArguments::AngleBracketed(arguments) => match arguments.args.first()? {
            GenericArgument::Type(argument) => Some(argument.clone()),
            _ => None,
        },
        _ => Some(parse_quote!(())),
    }
}

fn context(ty: &Type) -> Option<Parameter> {
    let (ty, borrowed) = if let Type::Reference(reference) = bare(ty) { (&*reference.elem, true) } else { (ty, false) };
    Some(Parameter::Context { state: argument_of(ty, "ToolContext")?, borrowed })
}

fn owned_form(ty: &Type, name: &Ident) -> Result<(Type, TokenStream)> {
    let owned = |referent: &Type| match bare(referent) {
        Type::Slice(slice) => {
            let item = &slice.elem;
            Some(parse_quote!(::std::vec::Vec<#item>))
        }
        _ if argument_of(referent, "str").is_some() => Some(parse_quote!(::std::string::String)),
        _ if argument_of(referent, "Path").is_some() => Some(parse_quote!(::std::path::PathBuf)),
        _ => None,
    };
    match (bare(ty), argument_of(ty, "Option")) {
        (Type::ImplTrait(_), _) => Err(Error::new_spanned(ty, "a schema needs a concrete type; name one")),
        (Type::Reference(reference), _) if reference.mutability.is_some() => {
            Err(Error::new_spanned(ty, "an argument cannot be `&mut`; take it by value"))
        }
        (Type::Reference(reference), _) => {
            Ok((owned(&reference.elem).unwrap_or_else(|| (*reference.elem).clone()), quote!(&__input.#name)))
        }
        (_, Some(Type::Reference(reference))) => Ok(match (owned(&reference.elem), reference.elem) {
            (Some(owned), _) => (parse_quote!(::core::option::Option<#owned>), quote!(__input.#name.as_deref())),
            (None, owned) => (parse_quote!(::core::option::Option<#owned>), quote!(__input.#name.as_ref())),
        }),
        _ => Ok((ty.clone(), quote!(__input.#name))),
    }
}

impl Argument {
    fn add_option(&mut self, option: &ParseNestedMeta<'_>) -> Result<()> {
        let key = &option.path;
        let attribute = match key.get_ident().map(Ident::to_string).unwrap_or_default().as_str() {
            "description" => {
                let text: LitStr = option.value()?.parse()?;
                parse_quote!(#[schemars(description = #text)])
            }
            "rename" => {
                let name: LitStr = option.value()?.parse()?;
                parse_quote!(#[serde(rename = #name)])
            }
            "default" if option.input.peek(Token![=]) => self.default_to(&option.value()?.parse()?),
            "default" | "flatten" => parse_quote!(#[serde(#key)]),
            "range" | "length" | "regex" if option.input.peek(syn::token::Paren) => {
                let limits: proc_macro2::Group = option.input.parse()?;
                parse_quote!(#[schemars(#key #limits)])
            }
            "regex" => return Err(option.error("write `regex(pattern = \"…\")`")),
            limit @ ("range" | "length") => return Err(option.error(format!("write `{limit}(min = …, max = …)`"))),
            _ => {
                let known = "`description`, `rename`, `default`, `flatten`, `range`, `length` or `regex`";
                return Err(option.error(format!("unknown option; write {known}")));
            }
        };
        self.attributes.push(attribute);
        Ok(())
    }

    fn default_to(&mut self, value: &Expr) -> Attribute {
        let (function, ty) = (format_ident!("__default_{}", self.name.unraw()), &self.owned);
        let mut value = match value {
            Expr::Lit(ExprLit { lit: Lit::Str(_), .. }) => quote!(::core::convert::Into::into(#value)),
            _ => quote!(#value),
        };
        if argument_of(ty, "Option").is_some()
            && !value.clone().into_iter().take(1).any(|first| matches!(&*first.to_string(), "Some" | "None"))
        {
            value = quote!(::core::option::Option::Some(#value));
        }
        self.default = Some(quote!(fn #function() -> #ty { #value }));
        let path = function.to_string();
        parse_quote!(#[serde(default = #path)])
    }
}

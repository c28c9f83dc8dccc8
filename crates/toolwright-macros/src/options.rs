//! The options in `#[tool(…)]`, and the `ToolSpec` that they describe.

use proc_macro2::TokenStream;
use quote::quote;
use syn::meta::ParseNestedMeta;
use syn::{Attribute, Error, Expr, ExprArray, ExprLit, Ident, Lit, LitBool, LitStr, Result, Token};

#[derive(Default)]
pub(crate) struct Options {
    name: Option<LitStr>,
    description: Option<Expr>,
    pub(crate) schema: Option<Expr>,
    tier: Option<Ident>,
    timeout: Option<TokenStream>,
    tags: Option<Vec<Expr>>,
    is_idempotent: Option<bool>,
}

impl Options {
    pub(crate) fn parse(&mut self, option: &ParseNestedMeta<'_>) -> Result<()> {
        let key = option.path.get_ident().map(Ident::to_string).unwrap_or_default();
        let value = |example: &str| option.value().map_err(|_| option.error(format!("write `{key} = {example}`")));
        let is_repeated = match key.as_str() {
            "name" => self.name.replace(name(value("\"…\"")?.parse()?)?).is_some(),
            "description" => self.description.replace(value("\"…\"")?.parse()?).is_some(),
            "schema" => self.schema.replace(value("json!({ … })")?.parse()?).is_some(),
            "tier" => self.tier.replace(tier(&value("Observe")?.parse()?)?).is_some(),
            "timeout" => self.timeout.replace(timeout(&value("\"30s\"")?.parse()?)?).is_some(),
            "tags" => self.tags.replace(tags(option)?).is_some(),
            "idempotent" => self.is_idempotent.replace(flag(option)?).is_some(),
            _ => {
                let known = "`name`, `description`, `schema`, `tier`, `timeout`, `tags` or `idempotent`";
                return Err(option.error(format!("unknown option; write {known}")));
            }
        };
        if is_repeated { Err(given_twice(option)) } else { Ok(()) }
    }

    pub(crate) fn name_or(&self, default: &str) -> String {
        self.name.as_ref().map_or(default.to_owned(), LitStr::value)
    }

    /// An expression for the spec of the tool `item`, whose arguments are read into `input`.
    pub(crate) fn spec(
        &self,
        item: &Ident,
        name: &str,
        docs: &[Attribute],
        input: &TokenStream,
    ) -> Result<TokenStream> {
        let description = match (&self.description, doc_text(docs)) {
            (Some(description), _) => quote!(&*#description),
            (None, Some(text)) => text,
            (None, None) => {
                let advice = "a model needs to know what this tool does; add a doc comment or `description = \"…\"`";
                return Err(Error::new_spanned(item, advice));
            }
        };
        let spec = match &self.schema {
            Some(schema) => quote!(::toolwright::macro_support::spec::<#input>(#name, #description, #schema)),
            None => quote!(::toolwright::macro_support::derived_spec::<#input>(#name, #description)),
        };
        let (tier, timeout) = (self.tier.iter(), self.timeout.iter());
        let is_idempotent = self.is_idempotent.iter();
        let tags = with_tags(self.tags.as_deref());
        Ok(quote! {
            #spec
                #tags
                #(.with_idempotent(#is_idempotent))*
                #(.with_tier(::toolwright::Tier::#tier))*
                #(.with_timeout(#timeout))*
        })
    }
}

pub(crate) fn given_twice(option: &ParseNestedMeta<'_>) -> Error {
    let key = &option.path;
    Error::new_spanned(key, format!("`{}` is given twice; remove one", quote!(#key)))
}

pub(crate) fn tags(option: &ParseNestedMeta<'_>) -> Result<Vec<Expr>> {
    let list = option.value().and_then(|value| value.parse::<ExprArray>());
    let list = list.map_err(|_| Error::new_spanned(&option.path, "write a list, as in `tags = [\"manager\"]`"))?;
    Ok(list.elems.into_iter().collect())
}

/// The method calls that give a spec these tags.
pub(crate) fn with_tags(tags: Option<&[Expr]>) -> TokenStream {
    let tags = tags.unwrap_or_default();
    quote!(#(.with_tags([#tags]))*)
}

/// An option that may stand alone for `true`.
fn flag(option: &ParseNestedMeta<'_>) -> Result<bool> {
    if option.input.peek(Token![=]) { Ok(option.value()?.parse::<LitBool>()?.value) } else { Ok(true) }
}

fn name(value: Expr) -> Result<LitStr> {
    match value {
        Expr::Lit(ExprLit { lit: Lit::Str(name), .. })
            if !name.value().is_empty() && !name.value().contains(char::is_control) =>
        {
            Ok(name)
        }
        other => Err(Error::new_spanned(other, "write the name in quotes, not empty and without control characters")),
    }
}

fn tier(value: &Expr) -> Result<Ident> {
    if let Expr::Path(path) = value
        && let Some(last) = path.path.segments.last()
        && ["Observe", "Act", "Confirm"].iter().any(|tier| last.ident == tier)
    {
        return Ok(last.ident.clone());
    }
    Err(Error::new_spanned(value, "write `Observe`, `Act` or `Confirm`, without quotes"))
}

fn timeout(value: &Expr) -> Result<TokenStream> {
    let Expr::Lit(ExprLit { lit, .. }) = value else { return Ok(quote!(#value)) };
    let text = if let Lit::Str(text) = lit { text.value() } else { String::new() };
    let millis = [("ms", 1), ("s", 1_000), ("m", 60_000), ("h", 3_600_000)]
        .into_iter()
        .find_map(|(unit, millis)| text.strip_suffix(unit)?.trim().parse::<u64>().ok()?.checked_mul(millis))
        .ok_or_else(|| {
            Error::new_spanned(value, "write a whole number and its unit, as in \"500ms\", \"30s\", \"5m\" or \"1h\"")
        })?;
    Ok(quote!(::core::time::Duration::from_millis(#millis)))
}

/// An expression for the doc comment, each line without the space that follows `///`.
fn doc_text(attributes: &[Attribute]) -> Option<TokenStream> {
    let docs = attributes.iter().filter(|attribute| attribute.path().is_ident("doc"));
    let lines: Vec<TokenStream> = (docs.filter_map(|doc| doc.meta.require_name_value().ok()))
        .map(|doc| match &doc.value {
            Expr::Lit(ExprLit { lit: Lit::Str(line), .. }) => {
                let line = line.value();
                let line = line.strip_prefix(' ').unwrap_or(&line);
                quote!(#line)
            }
            included => quote!(#included),
        })
        .collect();
    (!lines.is_empty()).then(|| quote!(::core::concat!(#(#lines, "\n"),*).trim()))
}

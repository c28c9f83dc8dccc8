//! Repeats each field's `#[schemars(…)]` constraints as transforms, because schemars drops those that do not fit.
//!
//! This reads leniently. schemars reads the same attributes, and reports any mistake in them.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::parse::ParseStream;
use syn::punctuated::Punctuated;
use syn::{Attribute, Data, Expr, ExprLit, Field, Lit, Meta, MetaList, Result, Token, parse_quote};

/// The fields of a struct, or of all the variants of an enum.
pub(crate) fn fields_of(data: &mut Data) -> Vec<&mut Field> {
    match data {
        Data::Struct(data) => data.fields.iter_mut().collect(),
        Data::Enum(data) => data.variants.iter_mut().flat_map(|variant| &mut variant.fields).collect(),
        Data::Union(_) => Vec::new(),
    }
}

pub(crate) fn add_transforms(data: &mut Data) {
    for field in fields_of(data) {
        let mut constraints = Vec::new();
        for attribute in field.attrs.iter().filter(|attribute| attribute.path().is_ident("schemars")) {
            if let Meta::List(options) = &attribute.meta {
                collect(options, 0, &mut constraints);
            }
        }
        field.attrs.extend(constraints.iter().map(Constraint::transform));
    }
}

struct Constraint {
    /// How many `inner(…)` enclose it.
    item_depth: usize,
    keyword: &'static str,
    value: TokenStream,
}

impl Constraint {
    fn transform(&self) -> Attribute {
        let Self { item_depth, keyword, value } = self;
        parse_quote!(#[schemars(transform = ::toolwright::macro_support::constraint(#item_depth, #keyword, #value))])
    }
}

fn collect(options: &MetaList, item_depth: usize, constraints: &mut Vec<Constraint>) {
    for option in options.parse_args_with(options_with_arguments).unwrap_or_default() {
        let name = option.path.to_token_stream().to_string();
        if name == "inner" {
            collect(&option, item_depth + 1, constraints);
            continue;
        }
        let arguments = option.parse_args_with(Punctuated::<Expr, Token![,]>::parse_terminated).unwrap_or_default();
        for argument in &arguments {
            let (key, value) = match argument {
                Expr::Assign(pair) => (pair.left.to_token_stream().to_string(), &*pair.right),
                bare => (String::new(), bare),
            };
            let (keywords, value): (&[&'static str], _) = match (name.as_str(), key.as_str()) {
                ("range", "min") => (&["minimum"], limit(value)),
                ("range", "max") => (&["maximum"], limit(value)),
                ("range", "equal") => (&["minimum", "maximum"], limit(value)),
                ("length", "min") => (&["minLength"], limit(value)),
                ("length", "max") => (&["maxLength"], limit(value)),
                ("length", "equal") => (&["minLength", "maxLength"], limit(value)),
                ("regex", "pattern") | ("pattern", "") => (&["pattern"], quote!((#value).to_string())),
                ("contains", "pattern" | "") => {
                    (&["pattern"], quote!(::toolwright::macro_support::escape(&(#value).to_string())))
                }
                _ => continue,
            };
            for &keyword in keywords {
                constraints.push(Constraint { item_depth, keyword, value: value.clone() });
            }
        }
    }
}

/// Of a list of options, those written as `name(…)`.
fn options_with_arguments(input: ParseStream<'_>) -> Result<Vec<MetaList>> {
    let mut options = Vec::new();
    while !input.is_empty() {
        // `!name` cancels an option of serde's.
        input.parse::<Option<Token![!]>>()?;
        if let Meta::List(option) = input.parse()? {
            options.push(option);
        }
        input.parse::<Option<Token![,]>>()?;
    }
    Ok(options)
}

/// schemars reads a limit in quotes as the expression inside them.
fn limit(value: &Expr) -> TokenStream {
    match value {
        Expr::Group(group) => limit(&group.expr),
        Expr::Lit(ExprLit { lit: Lit::Str(quoted), .. }) => quoted.parse().unwrap_or_else(|_| quote!(#value)),
        _ => quote!(#value),
    }
}

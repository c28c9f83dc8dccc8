//! Repeats each `#[serde(alias)]` as a transform, because schemars ignores them.

use quote::{format_ident, quote};
use serde_derive_internals::ast::{Container, Data as SerdeData, Field as SerdeField, Variant as SerdeVariant};
use serde_derive_internals::attr::TagType;
use serde_derive_internals::name::Name;
use serde_derive_internals::{Ctxt, Derive};
use syn::{Attribute, DeriveInput, parse_quote};

use crate::constraints::fields_of;

pub(crate) fn add_transforms(item: &mut DeriveInput) {
    let written = item.clone();
    let errors = Ctxt::new();
    let container = Container::from_ast(&errors, &written, Derive::Deserialize, &format_ident!("__private"));
    // serde and schemars read the same attributes, and report any mistake in them.
    let (Some(container), Ok(())) = (container, errors.check()) else { return };

    for (field, read) in fields_of(&mut item.data).into_iter().zip(container.data.all_fields()) {
        field.attrs.extend(field_transform(read));
    }
    // On a variant, any attribute would change how schemars writes the enum. So these go on the enum itself.
    if let SerdeData::Enum(variants) = &container.data {
        item.attrs.extend(variants.iter().filter_map(|variant| variant_transform(variant, container.attrs.tag())));
    }
}

fn field_transform(field: &SerdeField<'_>) -> Option<Attribute> {
    let aliases = other_names(field.attrs.aliases(), field.attrs.name().deserialize_name())?;
    Some(parse_quote!(#[schemars(transform = ::toolwright::macro_support::field_aliases(&[#(#aliases),*]))]))
}

fn variant_transform(variant: &SerdeVariant<'_>, tag: &TagType) -> Option<Attribute> {
    let name = variant.attrs.name().deserialize_name();
    let aliases = other_names(variant.attrs.aliases(), name)?;
    let tag = match tag {
        TagType::External => quote!(::core::option::Option::None),
        TagType::Internal { tag } | TagType::Adjacent { tag, .. } => quote!(::core::option::Option::Some(#tag)),
        TagType::None => return None,
    };
    Some(parse_quote! {
        #[schemars(transform = ::toolwright::macro_support::variant_aliases(#tag, #name, &[#(#aliases),*]))]
    })
}

/// serde counts the real name among the aliases.
fn other_names<'a>(names: impl IntoIterator<Item = &'a Name>, real: &Name) -> Option<Vec<&'a Name>> {
    let others: Vec<&Name> = names.into_iter().filter(|name| name.value != real.value).collect();
    (!others.is_empty()).then_some(others)
}

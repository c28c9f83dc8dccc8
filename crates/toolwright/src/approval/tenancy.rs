//! Whose records a handle on a store may reach.

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) enum Tenancy {
    #[default]
    Any,
    Only(String),
    /// One tenant's handle was narrowed to another tenant. Narrowing must never widen.
    None,
}

impl Tenancy {
    pub(crate) fn narrowed_to(&self, tenant: &str) -> Self {
        if self.includes(Some(tenant)) { Self::Only(tenant.to_owned()) } else { Self::None }
    }

    pub(super) fn includes(&self, tenant: Option<&str>) -> bool {
        match self {
            Self::Any => true,
            Self::Only(only) => tenant == Some(only),
            Self::None => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn narrowing_never_reaches_another_tenant() {
        let north = Tenancy::Any.narrowed_to("north");
        assert_eq!([Some("north"), Some("North"), None].map(|tenant| north.includes(tenant)), [true, false, false]);
        assert_eq!(north.narrowed_to("north"), north);
        assert_eq!(north.narrowed_to("south").narrowed_to("south"), Tenancy::None);
    }
}

//! Who is calling.

use super::scope::Scope;

pub(super) struct Principal(pub(super) String);
pub(super) struct Tenant(pub(super) String);

/// Two calls are the same caller's only if both parts are equal. Callers share no record and no cached result.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Caller {
    pub(crate) tenant: Option<String>,
    pub(crate) principal: Option<String>,
}

impl Scope {
    pub(crate) fn principal(&self) -> Option<&str> {
        self.inherited::<Principal>().map(|principal| principal.0.as_str())
    }

    pub(crate) fn tenant(&self) -> Option<&str> {
        self.inherited::<Tenant>().map(|tenant| tenant.0.as_str())
    }

    pub(crate) fn caller(&self) -> Caller {
        Caller { tenant: self.tenant().map(String::from), principal: self.principal().map(String::from) }
    }
}

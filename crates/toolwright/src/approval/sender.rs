//! Who has sent a request: its caller and, for a server, its client.

use super::record::Record;
use crate::context::{Caller, Scope};

/// Attached to a request's context by a server with several clients. One client's answer is then not another's.
pub(crate) struct ClientName(pub(crate) String);

impl ClientName {
    pub(crate) fn of(scope: &Scope) -> Option<&str> {
        scope.inherited::<Self>().map(|client| client.0.as_str())
    }
}

/// Attached to the context of a request that came over HTTP, where several clients may share one principal.
pub(crate) struct OverHttp;

/// Whom a waiting request, a failed run, a kept result or a learned shape belongs to.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Sender {
    pub(crate) caller: Caller,
    /// The client's name, if the request came over HTTP.
    pub(crate) client: Option<String>,
}

impl Sender {
    pub(crate) fn of(scope: &Scope) -> Self {
        let client = scope.inherited::<OverHttp>().map(|_| ClientName::of(scope).unwrap_or_default().to_owned());
        Self { caller: scope.caller(), client }
    }

    pub(crate) fn of_record(record: &Record) -> Self {
        Self { caller: record.caller(), client: record.body.client.clone() }
    }
}

//! What came back in place of a result. This is the one place that decides whether a remote call ran.

use std::time::Duration;
use std::{fmt, io};

use http::StatusCode;
use rmcp::model::ErrorCode;
use rmcp::transport::DynamicTransportError;
use rmcp::transport::streamable_http_client::StreamableHttpError;
use rmcp::{ErrorData, ServiceError};

use crate::context::Effect;
use crate::mcp::unreadable::is_unreadable_reply;

/// The errors by which JSON-RPC turns a request away unread. "Invalid params" is not among them, because servers also
/// give it when a tool has run and its output fails validation.
const NEVER_ACCEPTED: [ErrorCode; 3] =
    [ErrorCode::PARSE_ERROR, ErrorCode::INVALID_REQUEST, ErrorCode::METHOD_NOT_FOUND];

/// The statuses below 500 that can follow the work: "see other", a time-out, a failed dependency, and a proxy's word
/// for a connection that was closed.
const MAY_FOLLOW_THE_WORK: [u16; 4] = [303, 408, 424, 499];

#[derive(Clone, Debug)]
pub(super) enum Failure {
    /// The server is not running, or no session could be had.
    Down(String),
    /// The request never left, as when a connection is refused, a name is unknown or TLS fails.
    NotSent(String),
    /// An HTTP status that is no success.
    Status(HttpStatus),
    /// The server's own JSON-RPC error.
    Rpc(ErrorData),
    /// Something came back that is no answer, such as a web page, or a reply that is too large.
    Unreadable(String),
    /// The connection or the stream ended before the answer.
    Lost(String),
    /// The server took the call up, and its end cannot be had.
    Unfinished(String),
}

#[derive(Clone, Debug)]
pub(super) struct HttpStatus {
    pub(super) status: StatusCode,
    pub(super) had_session: bool,
    /// Of the JSON-RPC error in the body, if there was one.
    pub(super) code: Option<ErrorCode>,
    /// The `Retry-After` header, if it gives a number of seconds.
    pub(super) retry_after: Option<Duration>,
    /// What the headers and the body add.
    pub(super) detail: String,
}

/// What must happen before a call that did not run is sent once more.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Remedy {
    NewSession,
    /// Many servers say 400 to a session that they do not know. Another request shows whether that was meant.
    NewSessionIfAllIsRefused,
    /// The tool's definition says which arguments are repeated as headers, and it has changed.
    FreshList,
}

impl Failure {
    pub(super) fn effect(&self) -> Effect {
        match self {
            Self::Down(_) | Self::NotSent(_) => Effect::NotStarted,
            Self::Status(HttpStatus { status, .. }) => {
                let is_turned_away = status.is_redirection() || status.is_client_error();
                if is_turned_away && !MAY_FOLLOW_THE_WORK.contains(&status.as_u16()) {
                    Effect::NotStarted
                } else {
                    Effect::Unknown
                }
            }
            Self::Rpc(error) if NEVER_ACCEPTED.contains(&error.code) => Effect::NotStarted,
            Self::Rpc(_) => Effect::Finished,
            Self::Unreadable(_) | Self::Lost(_) | Self::Unfinished(_) => Effect::Unknown,
        }
    }

    /// Whether the cause may pass by itself.
    pub(super) fn is_transient(&self) -> bool {
        match self {
            Self::Down(_) | Self::NotSent(_) | Self::Lost(_) => true,
            Self::Status(refusal) => matches!(refusal.status.as_u16(), 408 | 429 | 502..=504),
            Self::Rpc(_) | Self::Unreadable(_) | Self::Unfinished(_) => false,
        }
    }

    /// Only a call that did not run has one.
    pub(super) fn remedy(&self) -> Option<Remedy> {
        let Self::Status(refusal) = self else { return None };
        match refusal.status {
            StatusCode::NOT_FOUND if refusal.had_session => Some(Remedy::NewSession),
            StatusCode::BAD_REQUEST if refusal.code == Some(ErrorCode::HEADER_MISMATCH) => Some(Remedy::FreshList),
            StatusCode::BAD_REQUEST if refusal.had_session => Some(Remedy::NewSessionIfAllIsRefused),
            _ => None,
        }
    }

    /// Whether the server or the session may be gone. Over HTTP a failed request is the only sign of that.
    pub(super) fn casts_doubt(&self) -> bool {
        match self {
            Self::Status(refusal) => refusal.status != StatusCode::TOO_MANY_REQUESTS,
            Self::NotSent(_) | Self::Lost(_) => true,
            Self::Down(_) | Self::Rpc(_) | Self::Unreadable(_) | Self::Unfinished(_) => false,
        }
    }

    pub(super) fn status(&self) -> Option<StatusCode> {
        match self {
            Self::Status(refusal) => Some(refusal.status),
            _ => None,
        }
    }

    /// The same failure in a later round of a call, whose earlier rounds may have done some of the work.
    pub(super) fn midway(self) -> Self {
        if self.effect() == Effect::NotStarted { Self::Unfinished(self.to_string()) } else { self }
    }
}

impl From<ServiceError> for Failure {
    fn from(error: ServiceError) -> Self {
        match error {
            ServiceError::McpError(error) if is_unreadable_reply(&error) => Self::Unreadable(error.message.into()),
            ServiceError::McpError(error) => Self::Rpc(error),
            ServiceError::TransportSend(error) => error.into(),
            ServiceError::TransportClosed => Self::Lost("the connection closed before the answer".into()),
            other => Self::Lost(other.to_string()),
        }
    }
}

impl From<DynamicTransportError> for Failure {
    fn from(DynamicTransportError { error, .. }: DynamicTransportError) -> Self {
        if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
            return Self::NotSent("it has closed its input".into());
        }
        match error.downcast_ref::<StreamableHttpError<Self>>() {
            Some(StreamableHttpError::Client(failure)) => failure.clone(),
            _ => Self::Lost(error.to_string()),
        }
    }
}

/// The cause alone. It may quote the server, so its secrets must be hidden before it is shown.
impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Status(HttpStatus { status, detail, .. }) => {
                write!(formatter, "HTTP {}", status.as_u16())?;
                if let Some(reason) = status.canonical_reason() {
                    write!(formatter, " {reason}")?;
                }
                if detail.is_empty() { Ok(()) } else { write!(formatter, ": {detail}") }
            }
            Self::Rpc(ErrorData { message, code, data, .. }) => match data {
                Some(data) if !data.is_null() => write!(formatter, "{message} (error {}, with {data})", code.0),
                _ => write!(formatter, "{message} (error {})", code.0),
            },
            Self::Down(cause)
            | Self::NotSent(cause)
            | Self::Unreadable(cause)
            | Self::Lost(cause)
            | Self::Unfinished(cause) => formatter.write_str(cause),
        }
    }
}

impl std::error::Error for Failure {}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(status: u16) -> HttpStatus {
        HttpStatus {
            status: status.try_into().unwrap(),
            had_session: false,
            code: None,
            retry_after: None,
            detail: String::new(),
        }
    }

    fn rpc(code: i32) -> Failure {
        Failure::Rpc(ErrorData::new(ErrorCode(code), "no", None))
    }

    #[test]
    fn a_status_says_whether_the_call_ran() {
        for status in [301, 302, 307, 308, 400, 401, 403, 404, 405, 413, 422, 429] {
            assert_eq!(Failure::Status(refusal(status)).effect(), Effect::NotStarted, "{status}");
        }
        for status in [303, 408, 424, 499, 500, 502, 503, 504, 999] {
            assert_eq!(Failure::Status(refusal(status)).effect(), Effect::Unknown, "{status}");
        }
    }

    #[test]
    fn only_an_error_about_the_envelope_means_that_nothing_ran() {
        for code in [-32700, -32600, -32601] {
            assert_eq!(rpc(code).effect(), Effect::NotStarted, "{code}");
        }
        for code in [-32602, -32603, -32020, -32000, 7] {
            assert_eq!((rpc(code).effect(), rpc(code).remedy()), (Effect::Finished, None), "{code}");
        }
    }

    #[test]
    fn only_a_call_that_did_not_run_is_sent_again() {
        for status in 100..1_000 {
            let code = Some(ErrorCode::HEADER_MISMATCH);
            let failure = Failure::Status(HttpStatus { had_session: true, code, ..refusal(status) });
            assert!(failure.remedy().is_none() || failure.effect() == Effect::NotStarted, "{status}");
        }
    }

    #[test]
    fn a_session_is_renewed_only_if_there_was_one() {
        let in_session = |status| Failure::Status(HttpStatus { had_session: true, ..refusal(status) });
        assert_eq!(in_session(404).remedy(), Some(Remedy::NewSession));
        assert_eq!(in_session(400).remedy(), Some(Remedy::NewSessionIfAllIsRefused));
        assert_eq!(Failure::Status(refusal(404)).remedy(), None);
        assert_eq!(Failure::Status(refusal(400)).remedy(), None);
    }

    #[test]
    fn a_refusal_of_a_later_round_does_not_undo_the_first() {
        assert_eq!(Failure::Status(refusal(429)).midway().effect(), Effect::Unknown);
        assert_eq!(rpc(-32000).midway().effect(), Effect::Finished);
    }
}

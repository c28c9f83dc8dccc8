//! What a server's entry and the command say about logging in.

use std::path::PathBuf;

#[derive(Clone, Default, PartialEq)]
pub(in crate::mcp) enum OAuth {
    /// The entry does not say. A login is used if there is one.
    #[default]
    IfNeeded,
    /// The same, with the scopes that a login would ask for.
    ScopesIfNeeded(Vec<String>),
    Off,
    On(OAuthSettings),
}

#[derive(Clone, Default, PartialEq)]
pub(in crate::mcp) struct OAuthSettings {
    /// Of a client that the user has registered. Without it, one is registered at each login.
    pub(in crate::mcp) client_id: Option<String>,
    pub(in crate::mcp) client_secret: Option<String>,
    /// If there are none, those that the server asks for.
    pub(in crate::mcp) scopes: Vec<String>,
    /// Where the browser comes back to, if the provider takes only one address.
    pub(in crate::mcp) redirect_uri: Option<String>,
}

impl OAuth {
    pub(in crate::mcp) fn settings(&self) -> OAuthSettings {
        match self {
            Self::On(settings) => settings.clone(),
            Self::ScopesIfNeeded(scopes) => OAuthSettings { scopes: scopes.clone(), ..OAuthSettings::default() },
            Self::IfNeeded | Self::Off => OAuthSettings::default(),
        }
    }
}

/// Only the command keeps logins.
#[derive(Clone)]
pub(in crate::mcp) struct LoginFolder {
    /// `None` if the user has no folder for state, and so no login.
    pub(in crate::mcp) path: Option<PathBuf>,
    /// What the user must run to log in to this server.
    pub(in crate::mcp) command: String,
}

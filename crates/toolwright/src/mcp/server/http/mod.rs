//! Streamable HTTP, as a tower service and as a listener of its own.

mod body;
mod endpoint;
mod listener;
mod options;
mod service;

pub use self::body::McpBody;
pub use self::options::HttpOptions;
pub use self::service::McpService;

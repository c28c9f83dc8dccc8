//! Code around a tool's handler: the [`Middleware`] trait, and four that are ready to use.
//!
//! Middleware is part of the pipeline, so it meets the calls of models, MCP clients and scripts alike. It runs after
//! the checks, the hooks and approval, and before the hooks review the result.
//!
//! ```
//! use std::time::Duration;
//! use toolwright::ToolRegistry;
//! use toolwright::middleware::{Cache, CircuitBreaker, RateLimit, Retry};
//!
//! // The first one added is the outermost, so a cached result uses up none of the limit.
//! let minute = Duration::from_secs(60);
//! let registry = ToolRegistry::<()>::new()
//!     .with_middleware(Cache::new(minute))
//!     .with_middleware(RateLimit::new(100, minute).per_tenant())
//!     .with_middleware(CircuitBreaker::new(5, minute))
//!     .with_middleware(Retry::new());
//! ```

mod attempts;
mod cache;
mod circuit_breaker;
mod history;
mod rate_limit;
mod retry;
mod traits;
mod unavailable;

pub(crate) use self::attempts::Attempts;
pub use self::cache::Cache;
pub use self::circuit_breaker::CircuitBreaker;
pub use self::rate_limit::RateLimit;
pub use self::retry::Retry;
pub(crate) use self::traits::Chain;
pub use self::traits::{Middleware, Next};

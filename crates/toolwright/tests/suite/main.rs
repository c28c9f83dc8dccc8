//! The library as its users see it. Tests marked `ignore` need public data, PostgreSQL or CPython;
//! `.ci/run` runs them.

#[cfg(feature = "agent")]
mod agent;
#[cfg(feature = "agent")]
mod agent_turns;
mod aliases;
mod bad_input;
mod callers;
#[cfg(all(feature = "python", target_os = "linux"))]
mod confinement;
mod constraints;
#[cfg(all(feature = "mcp", feature = "python", feature = "sqlite"))]
mod continuing;
#[cfg(all(feature = "python", target_os = "linux"))]
mod cpython;
mod definitions;
mod dialects;
#[cfg(feature = "sqlite")]
mod effects;
mod endings;
#[cfg(feature = "python")]
mod engines;
#[cfg(all(feature = "agent", feature = "mcp", feature = "python", feature = "sqlite"))]
mod entry_points;
mod fast_path;
#[cfg(all(feature = "sqlite", feature = "python"))]
mod format_2;
mod frameworks;
mod generate;
#[cfg(feature = "sqlite")]
mod journal;
#[cfg(all(feature = "sqlite", feature = "python"))]
mod journal_engines;
#[cfg(feature = "sqlite")]
mod journal_processes;
#[cfg(all(feature = "sqlite", feature = "python"))]
mod journal_scripts;
#[cfg(all(feature = "mcp", feature = "python", feature = "sqlite"))]
mod large_results;
mod large_schemas;
mod macros;
#[cfg(all(feature = "mcp", feature = "python"))]
mod mcp;
#[cfg(all(feature = "mcp", feature = "python", feature = "sqlite"))]
mod mcp_approval;
#[cfg(feature = "mcp")]
mod mcp_bounds;
#[cfg(feature = "mcp")]
mod mcp_config;
#[cfg(feature = "mcp")]
mod mcp_http_client;
#[cfg(feature = "mcp")]
mod mcp_mock;
#[cfg(all(feature = "mcp", feature = "python"))]
mod mcp_results;
mod meanings;
mod mending;
mod middleware;
mod middleware_stacks;
#[cfg(feature = "agent")]
mod models;
#[cfg(feature = "python")]
mod monty;
mod observers;
#[cfg(all(feature = "mcp", feature = "python", feature = "sqlite"))]
mod plans;
#[cfg(all(feature = "postgres", feature = "sqlite"))]
mod postgres;
#[cfg(all(feature = "postgres", feature = "sqlite"))]
mod postgres_tls;
mod public_data;
#[cfg(feature = "python")]
mod python;
#[cfg(feature = "python")]
mod rehearsals;
mod replies;
#[cfg(all(feature = "mcp", feature = "python", feature = "sqlite"))]
mod resent;
#[cfg(feature = "sqlite")]
mod review;
#[cfg(all(feature = "mcp", feature = "python", feature = "sqlite"))]
mod script_kills;
#[cfg(all(feature = "agent", feature = "mcp", feature = "python", feature = "sqlite"))]
mod service_entry_points;
mod spans;
#[cfg(all(feature = "sqlite", feature = "python"))]
mod stored;
mod streams;
mod support;
mod toolsets;

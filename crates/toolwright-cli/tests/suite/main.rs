//! The binary as its users see it, and as a Python worker for the library.

mod always;
mod approval;
mod client;
mod commands;
mod config;
mod definitions;
#[cfg(feature = "embeddings")]
mod embeddings;
#[cfg(target_os = "linux")]
mod engines;
mod files;
mod history;
mod login;
mod mock;
mod passing;
mod released;
mod reload;
mod rules;
mod secrets;
mod serving;
mod setup;
mod support;
mod trust;
mod worker;

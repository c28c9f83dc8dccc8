//! The binary as its users see it, and as a Python worker for the library.

mod approval;
mod commands;
mod config;
mod definitions;
#[cfg(target_os = "linux")]
mod engines;
mod files;
mod rules;
mod secrets;
mod support;
mod worker;

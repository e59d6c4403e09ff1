//! Bulkhead's host. `docs/architecture.md` is the map.

mod arguments;
mod capabilities;
pub mod cli;
mod config;
mod home;
mod mcp;
mod package;
mod pipeline;
mod plugin;
mod refusal;
mod registry;
mod runtime;
mod settings;
mod text;

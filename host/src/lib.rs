//! Bulkhead's host. `docs/architecture.md` is the map.

mod approvals;
mod arguments;
mod audit;
mod capabilities;
pub mod cli;
mod config;
mod home;
mod links;
mod mcp;
mod package;
mod pipeline;
mod plugin;
mod protected;
mod refusal;
mod registry;
mod requests;
mod runtime;
mod secrets;
mod settings;
mod sys;
mod text;

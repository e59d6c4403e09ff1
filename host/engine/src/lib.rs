//! Runs a plugin's calls under the grants that policy has decided on. It knows nothing of MCP, the command line or
//! the built-in plugins. Every call goes through [`pipeline`].

pub mod approvals;
mod arguments;
pub mod audit;
pub mod call;
mod capabilities;
pub mod credentials;
mod database;
pub mod endpoint;
mod gate;
pub mod http_client;
pub mod imports;
pub mod jobs;
pub mod login;
mod memory;
mod output;
pub mod pipeline;
pub mod purge;
pub mod refusal;
pub mod registry;
mod runtime;
mod target;
pub mod undo;
pub mod watched_log;
pub mod wit;

pub use capabilities::programs::{Escort, logins};
pub use runtime::code::{check_fit, compile_ahead};
pub use runtime::native::Native;
pub use runtime::preload;

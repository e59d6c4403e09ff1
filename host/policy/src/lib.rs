//! What is served, and what each plugin may do. [`served::decide`] works that out from the packages, the config,
//! the flags and the environment. Nothing here runs a plugin or uses the network.

pub mod admin;
pub mod advisor;
pub mod catalog;
pub mod ceiling;
pub mod code_places;
pub mod config;
pub mod denial;
pub mod environment;
pub mod follower;
pub mod gaps;
pub mod git_folder;
pub mod grants;
pub mod holds;
pub mod home;
pub mod key;
pub mod kinds;
pub mod needs;
pub mod package;
pub mod places;
pub mod plugin;
pub mod powers;
pub mod protected;
pub mod restrictions;
mod rules;
pub mod schema;
pub mod secrets;
pub mod served;
mod shorthand;
pub mod source;
#[cfg(test)]
mod tests;
pub mod text;
mod written;

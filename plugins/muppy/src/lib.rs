//! Manage Kubernetes packages through a Muppy server, or straight with Helm.
//!
//! The seven `tools` check their arguments and the `parts` config, and pass the call to a
//! `backend`: `server` or `helm`. Both answer with the types in `model`.

mod backend;
mod choice;
mod fault;
mod helm;
mod model;
mod parts;
mod server;
mod settings;
mod tools;
mod yaml;

use bulkhead_sdk::Plugin;

bulkhead_sdk::plugin! {
    Plugin::new(include_str!("../plugin.toml"))
        .settings::<settings::Settings>()
        .tools(tools::all())
        .check(choice::check)
}

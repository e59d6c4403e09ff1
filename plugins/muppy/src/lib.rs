//! Manage Kubernetes packages through a Muppy server, or straight with Helm.
//!
//! The seven `tools` check their arguments and the `parts` config, and pass the call to a
//! `backend`: `server` or `helm`. Both answer with the types in `model`. The `extended` tools wait for a setting.

mod backend;
mod choice;
mod extended;
mod fault;
mod helm;
mod model;
mod parts;
mod secrets;
mod server;
mod settings;
mod tools;
mod values;
mod yaml;

use bulkhead_sdk::Plugin;

bulkhead_sdk::plugin! {
    Plugin::new(include_str!("../plugin.toml"))
        .settings::<settings::Settings>()
        .tools(tools::all())
        .tools(extended::all())
        .check(choice::check)
}

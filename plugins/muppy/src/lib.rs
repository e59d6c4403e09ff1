//! Manage Kubernetes packages through a Muppy server, or straight with Helm.
//!
//! The seven `tools` check their arguments and the `parts` config, and pass the call to a
//! `backend`: `server` or `helm`. Both answer with the types in `model`.

mod backend;
mod fault;
mod helm;
mod model;
mod parts;
mod server;
mod settings;
mod tools;
#[cfg(target_arch = "wasm32")]
mod yaml;

/// A native build only derives the manifest, so it is spared compiling the parser.
#[cfg(not(target_arch = "wasm32"))]
mod yaml {
    pub fn parse(_: &str) -> crate::fault::Result<serde_json::Value> {
        unreachable!("tools run only in the component")
    }

    pub fn parse_manifest(_: &str) -> Option<Vec<serde_json::Value>> {
        unreachable!("tools run only in the component")
    }
}

use bulkhead_sdk::Plugin;

bulkhead_sdk::plugin! {
    Plugin::new(include_str!("../plugin.toml"))
        .settings::<settings::Settings>()
        .tools(tools::all())
        .check(backend::check)
}
